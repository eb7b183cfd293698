"""Find the resonant frequency of a metal box, on any backend.

Maxwell's equations are stepped on a 3-D Yee grid. A short pulse rings the cavity, and the Fourier
transform of one probe's record shows its lowest mode, TM110. From a size of about 30, the grid is
large enough for `prismo.fuse` to turn the time step into kernels.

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


@prismo.fuse
def advance(e, h):
    """One time step. H is scaled by the impedance of free space, so both halves look alike."""
    ex, ey, ez = e
    hx, hy, hz = h
    hx -= COURANT * ((ez[:, 1:, :] - ez[:, :-1, :]) - (ey[:, :, 1:] - ey[:, :, :-1]))
    hy -= COURANT * ((ex[:, :, 1:] - ex[:, :, :-1]) - (ez[1:, :, :] - ez[:-1, :, :]))
    hz -= COURANT * ((ey[1:, :, :] - ey[:-1, :, :]) - (ex[:, 1:, :] - ex[:, :-1, :]))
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


def simulate(xp, cells, steps, pulse_width):
    """Return the probe's record, the last Ez half-way up, and the seconds taken."""
    nx, ny, nz = cells
    e_shapes = (nx, ny + 1, nz + 1), (nx + 1, ny, nz + 1), (nx + 1, ny + 1, nz)
    h_shapes = (nx + 1, ny, nz), (nx, ny + 1, nz), (nx, ny, nz + 1)
    # The default dtype differs between backends, so portable code names it.
    e = [xp.zeros(shape, dtype=xp.float32) for shape in e_shapes]
    h = [xp.zeros(shape, dtype=xp.float32) for shape in h_shapes]
    record = xp.zeros(steps, dtype=xp.float32)
    ez = e[2]

    prismo.synchronize(xp)
    start = last_report = time.perf_counter()
    for step in range(steps):
        advance(e, h)
        # This pulse has no mean, so it leaves no charge behind.
        if abs(t := step / pulse_width - 4) < 4:
            ez[2 * nx // 5, 2 * ny // 5, nz // 4] += t * math.exp(-t * t)
        record[step] = ez[3 * nx // 5, 3 * ny // 5, nz // 2]
        if time.perf_counter() - last_report > 2:
            prismo.synchronize(xp)
            last_report = time.perf_counter()
            left = (last_report - start) * (steps / (step + 1) - 1)
            print(f"step {step + 1} of {steps}, about {left:.0f} s left", file=sys.stderr)
    prismo.synchronize(xp)
    return record, ez[:, :, nz // 2], time.perf_counter() - start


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
    return options, xp


def main():
    options, xp = parse_arguments()
    cells = (options.size, 3 * options.size // 4, options.size // 2)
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
        record, field, seconds = simulate(xp, cells, steps, steps_per_period / 4)
        frequencies, amplitudes = spectrum(xp, record, dt)
        found = lowest_peak(xp, frequencies, amplitudes)
        print(f"speed:     {math.prod(cells) * steps / seconds:.3g} cell updates per second")
        print(f"resonance: {found / 1e9:.4f} GHz")
        print(f"analytic:  {analytic / 1e9:.4f} GHz (difference {found / analytic - 1:+.2%})")
        if options.plot:
            plot(options.plot, field, sides, frequencies, amplitudes, analytic)
            print(f"plot:      {options.plot}")


if __name__ == "__main__":
    main()
