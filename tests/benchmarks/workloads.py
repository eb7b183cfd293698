"""Functions that the tests count the launches of, and that the benchmarks time."""

import statistics
import time
from contextlib import suppress
from importlib import import_module

COURANT = 0.5


def poly(xp, x, y, z):
    return (2.5 * x + y * z) * (x - 0.5 * y) + z * z / (1 + x * x)


def wave(xp, x, y, z):
    return xp.exp(-x * x) * xp.sin(3 * y + z) + xp.sqrt(xp.abs(z))


def yee(xp, ex, ey, ez, hx, hy, hz):
    c = COURANT
    hx[:, :-1, :-1] -= c * ((ez[:, 1:, :-1] - ez[:, :-1, :-1]) - (ey[:, :-1, 1:] - ey[:, :-1, :-1]))
    hy[:-1, :, :-1] -= c * ((ex[:-1, :, 1:] - ex[:-1, :, :-1]) - (ez[1:, :, :-1] - ez[:-1, :, :-1]))
    hz[:-1, :-1, :] -= c * ((ey[1:, :-1, :] - ey[:-1, :-1, :]) - (ex[:-1, 1:, :] - ex[:-1, :-1, :]))
    ex[:, 1:, 1:] += c * ((hz[:, 1:, 1:] - hz[:, :-1, 1:]) - (hy[:, 1:, 1:] - hy[:, 1:, :-1]))
    ey[1:, :, 1:] += c * ((hx[1:, :, 1:] - hx[1:, :, :-1]) - (hz[1:, :, 1:] - hz[:-1, :, 1:]))
    ez[1:, 1:, :] += c * ((hy[1:, 1:, :] - hy[:-1, 1:, :]) - (hx[1:, 1:, :] - hx[1:, :-1, :]))
    return ex, ey, ez, hx, hy, hz


def softmax(xp, x):
    powers = xp.exp(x - xp.max(x, axis=-1, keepdims=True))
    return powers / xp.sum(powers, axis=-1, keepdims=True)


def squares(xp, x):
    return xp.sum(x * x + 1)


def roll(xp, u):
    total = -2 * u.ndim * u
    for axis in range(u.ndim):
        total = total + xp.roll(u, 1, axis=axis) + xp.roll(u, -1, axis=axis)
    return total


def yee_updates():
    """The Yee step as data: a target, its scale and four terms, each a field's number and a key."""
    low, high = slice(None, -1), slice(1, None)
    for own, other, kept, scale in ((3, 0, low, -COURANT), (0, 3, high, COURANT)):
        for axis in range(3):
            base = [slice(None) if n == axis else kept for n in range(3)]
            terms = [
                (other + field % 3, tuple(side if n == along % 3 else base[n] for n in range(3)))
                for field, along in ((axis + 2, axis + 1), (axis + 1, axis + 2))
                for side in (high, low)
            ]
            yield (own + axis, tuple(base)), scale, terms


def functional_yee(add, *fields):
    fields = list(fields)
    for (target, key), scale, terms in yee_updates():
        a1, a0, b1, b0 = (fields[field][part] for field, part in terms)
        fields[target] = add(fields[target], key, scale * ((a1 - a0) - (b1 - b0)))
    return fields


def wait_for_kernels():
    """From here on no kernel runs as bytecode, so that what is timed is the lasting speed."""
    with suppress(ModuleNotFoundError):  # A version that is timed beside this one may always wait.
        import_module("prismo._fusion.targets.cpu.handover").always_waits = True
        import_module("prismo._fusion.trace.tree").TREE.clear()


def median_times(calls, rounds, repeats=3, pause=0.0):
    """Each call's time. In each round it runs once to warm up, and is then timed."""
    times = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            time.sleep(pause)  # Some libraries' threads spin for a while after their work.
            call()
            start = time.perf_counter()
            for _ in range(repeats):
                call()
            times[name].append((time.perf_counter() - start) / repeats)
    return {name: statistics.median(taken) for name, taken in times.items()}
