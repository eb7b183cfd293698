"""Find the resonant frequency of a metal box, on any backend.

Maxwell's equations are stepped on a 3-D Yee grid. A short pulse rings the cavity, and the Fourier
transform of one probe's record shows its lowest mode, TM110. With `--absorbing`, the walls are
lined with a lossy layer, and the ringing dies away instead.

    python docs/examples/fdtd.py --target gpu --size 128 --plot cavity.png
"""

import argparse
import importlib.util
import math
import sys
import time
from pathlib import Path

import prismo

LIGHT_SPEED = 299_792_458.0  # m/s
LENGTH = 0.1  # m, of the longest side
COURANT = 0.57  # c dt / dx, just inside the 3-D limit of 1 / sqrt(3)
PERIODS = 24  # of the lowest mode, that the probe records
LOSS = 6.0  # at a wall, for each thickness of the absorbing layer that a wave travels


class Pulse:
    """A current along z in one cell. It has no mean, so it leaves no charge behind."""

    def __init__(self, cell, width):
        self.cell, self.width = cell, width

    def drive(self, ez, step):
        if abs(t := step / self.width - 4) < 4:
            ez[self.cell] += t * math.exp(-t * t)


class Probe:
    """A monitor of Ez in one cell. Its record stays on the device."""

    def __init__(self, xp, cell, steps):
        self.cell, self.record = cell, xp.zeros(steps, dtype=xp.float32)

    def sample(self, ez, step):
        self.record[step] = ez[self.cell]


class Cavity:
    """H is scaled by the impedance of free space, so both halves of a step look alike."""

    def __init__(self, xp, cells, source, monitor, absorbing=False):
        self.xp, self.cells, self.source, self.monitor = xp, cells, source, monitor
        self.steps_taken = 0
        nx, ny, nz = cells
        # The default dtype differs between backends, so portable code names it.
        self.ex = xp.zeros((nx, ny + 1, nz + 1), dtype=xp.float32)
        self.ey = xp.zeros((nx + 1, ny, nz + 1), dtype=xp.float32)
        self.ez = xp.zeros((nx + 1, ny + 1, nz), dtype=xp.float32)
        self.hx = xp.zeros((nx + 1, ny, nz), dtype=xp.float32)
        self.hy = xp.zeros((nx, ny + 1, nz), dtype=xp.float32)
        self.hz = xp.zeros((nx, ny, nz + 1), dtype=xp.float32)
        self.e_layers = [self.layer(e) for e in (self.ex, self.ey, self.ez) if absorbing]
        self.h_layers = [self.layer(h) for h in (self.hx, self.hy, self.hz) if absorbing]

    def layer(self, field):
        """A field, and for each axis the share of it that survives a step."""
        xp, thickness, shares = self.xp, max(self.cells) / 8, []
        for axis, (points, cells) in enumerate(zip(field.shape, self.cells, strict=True)):
            from_middle = xp.abs(xp.arange(points, dtype=xp.float32) - (points - 1) / 2)
            depth = xp.clip(1 - (cells / 2 - from_middle) / thickness, 0, 1)
            share = xp.exp(-LOSS * COURANT / thickness * depth**2)
            shares.append(xp.reshape(share, (points, *[1] * (2 - axis))))
        return field, *shares

    @prismo.fuse
    def step(self):
        ex, ey, ez, hx, hy, hz = self.ex, self.ey, self.ez, self.hx, self.hy, self.hz
        hx -= COURANT * ((ez[:, 1:, :] - ez[:, :-1, :]) - (ey[:, :, 1:] - ey[:, :, :-1]))
        hy -= COURANT * ((ex[:, :, 1:] - ex[:, :, :-1]) - (ez[1:, :, :] - ez[:-1, :, :]))
        hz -= COURANT * ((ey[1:, :, :] - ey[:-1, :, :]) - (ex[:, 1:, :] - ex[:, :-1, :]))
        absorb(self.h_layers)
        # E along a wall stays 0, which makes the wall a perfect conductor.
        ex[:, 1:-1, 1:-1] += COURANT * (
            (hz[:, 1:, 1:-1] - hz[:, :-1, 1:-1]) - (hy[:, 1:-1, 1:] - hy[:, 1:-1, :-1])
        )
        ey[1:-1, :, 1:-1] += COURANT * (
            (hx[1:-1, :, 1:] - hx[1:-1, :, :-1]) - (hz[1:, :, 1:-1] - hz[:-1, :, 1:-1])
        )
        ez[1:-1, 1:-1, :] += COURANT * (
            (hy[1:, 1:-1, :] - hy[:-1, 1:-1, :]) - (hx[1:-1, 1:, :] - hx[1:-1, :-1, :])
        )
        absorb(self.e_layers)
        self.source.drive(ez, self.steps_taken)
        self.monitor.sample(ez, self.steps_taken)
        self.steps_taken += 1

    def run(self, steps):
        """Return the seconds that it took."""
        prismo.synchronize(self.xp)
        start = last_report = time.perf_counter()
        for done in range(1, steps + 1):
            self.step()
            if time.perf_counter() - last_report > 2:
                prismo.synchronize(self.xp)
                last_report = time.perf_counter()
                left = (last_report - start) * (steps / done - 1)
                print(f"step {done} of {steps}, about {left:.0f} s left", file=sys.stderr)
        prismo.synchronize(self.xp)
        return time.perf_counter() - start


def absorb(layers):
    """E and H lose alike, so the layer's impedance is that of free space, and little reflects."""
    for field, along_x, along_y, along_z in layers:
        field *= along_x * along_y * along_z


def spectrum(xp, record, dt):
    """Return the frequencies and their amplitudes, the strongest scaled to 1."""
    n = record.shape[0]
    window = xp.sin(xp.linspace(0, math.pi, n, dtype=xp.float32)) ** 2
    # Padding with zeros samples the peak finely.
    padded = 1 << (32 * n).bit_length()
    amplitudes = xp.abs(xp.fft.rfft(record * window, n=padded))
    return xp.fft.rfftfreq(padded, d=dt, dtype=xp.float32), amplitudes / xp.max(amplitudes)


def lowest_peak(xp, frequencies, amplitudes):
    """The frequency of the first maximum that stands well above the window's side lobes."""
    middle = amplitudes[1:-1]
    peaks = (middle > 0.1) & (middle >= amplitudes[:-2]) & (middle > amplitudes[2:])
    return float(frequencies[1 + int(xp.argmax(xp.astype(peaks, xp.int8)))])


def plot(path, field, sides, frequencies, amplitudes, analytic):
    from matplotlib.figure import Figure

    field, frequencies, amplitudes = map(prismo.to_numpy, (field, frequencies, amplitudes))
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    image = left.imshow(
        field.T / abs(field).max(),
        origin="lower",
        extent=(0, 100 * sides[0], 0, 100 * sides[1]),
        cmap="RdBu_r",
        vmin=-1,
        vmax=1,
        interpolation="bilinear",
    )
    left.set(title="Ez half-way up, at the last step", xlabel="x (cm)", ylabel="y (cm)")
    figure.colorbar(image, label="relative field")
    shown = frequencies < 2.5 * analytic
    right.semilogy(frequencies[shown] / 1e9, amplitudes[shown], label="probe")
    right.axvline(analytic / 1e9, color="black", linestyle=":", label="TM110, analytic")
    right.set(title="Spectrum", xlabel="frequency (GHz)", ylabel="amplitude", ylim=(1e-4, 2))
    right.legend()
    figure.savefig(path, dpi=120)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--target", help="numpy, mlx, metal, cuda:0, gpu, ... (default: $PRISMO_DEVICE, or numpy)")
    add("--size", type=int, default=40, help="cells along the longest side (default: 40)")
    add("--absorbing", action="store_true", help="line the walls with a lossy layer")
    add("--plot", type=Path, metavar="FILE", help="draw the field and the spectrum")
    options = parser.parse_args()
    if options.size < 8:
        parser.error("--size must be at least 8 for the grid to resolve the mode")
    if options.plot:
        options.plot = options.plot.expanduser()
        if importlib.util.find_spec("matplotlib") is None:
            parser.error("--plot needs matplotlib; run: pip install matplotlib")
        from matplotlib.backend_bases import FigureCanvasBase

        if options.plot.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
            parser.error(f"--plot: {options.plot} needs an ending such as .png, .svg or .pdf")
        if not options.plot.parent.is_dir():
            parser.error(f"--plot: there is no folder {options.plot.parent}")
    try:
        xp = prismo.namespace(options.target)
    except ValueError as error:
        parser.error(str(error))
    if xp.__name__.endswith("dask"):
        parser.error("Dask would keep every time step in its graph; choose another target")
    if xp.__name__.endswith("jax"):
        parser.error("JAX's arrays cannot be updated in place; choose another target")
    return options, xp


def main():
    options, xp = parse_arguments()
    cells = nx, ny, nz = options.size, 3 * options.size // 4, options.size // 2
    dx = LENGTH / options.size
    dt = COURANT * dx / LIGHT_SPEED
    sides = [n * dx for n in cells]
    analytic = LIGHT_SPEED / 2 * math.hypot(1 / sides[0], 1 / sides[1])
    steps_per_period = 1 / (analytic * dt)
    steps = round(PERIODS * steps_per_period)

    print(f"device:    {prismo.device_of(xp)} ({xp.__name__})")
    print(f"grid:      {' x '.join(map(str, cells))} cells, {steps} steps", flush=True)
    # Inside `use`, operators run on the chosen GPU too.
    with prismo.use(xp):
        source = Pulse((2 * nx // 5, 2 * ny // 5, nz // 4), steps_per_period / 4)
        probe = Probe(xp, (3 * nx // 5, 3 * ny // 5, nz // 2), steps)
        cavity = Cavity(xp, cells, source, probe, options.absorbing)
        seconds = cavity.run(steps)
        print(f"speed:     {math.prod(cells) * steps / seconds:.3g} cell updates per second")
        sizes = xp.abs(probe.record)
        ringing = float(xp.max(sizes[3 * steps // 4 :]) / xp.max(sizes))
        print(f"ringing:   {ringing:.2g} of the probe's peak is left in the last quarter")
        frequencies, amplitudes = spectrum(xp, probe.record, dt)
        if not options.absorbing:
            found = lowest_peak(xp, frequencies, amplitudes)
            print(f"resonance: {found / 1e9:.4f} GHz")
            print(f"analytic:  {analytic / 1e9:.4f} GHz (difference {found / analytic - 1:+.2%})")
        if options.plot:
            plot(options.plot, cavity.ez[:, :, nz // 2], sides, frequencies, amplitudes, analytic)
            print(f"plot:      {options.plot}")


if __name__ == "__main__":
    main()
