"""Seeded random programs of chains, views and overlapping writes, fused and unfused."""

import random

import numpy as np
import pytest

import prismo
from prismo._fusion.targets import sweeps

from fusing import breaks, compare, defined, launches, need_compiler
from support import namespace_or_skip

BINARY = ["{} + {}", "{} - {}", "{} * {}", "xp.maximum({}, {}) + 0", "xp.where({} > 2, {}, 1)"]


class Program:
    """Source for a function of three arrays. Each name's shape is known, so every line is valid."""

    def __init__(self, seed, shape, length, *, with_breaks=False, shifts_only=False):
        self.rng, self.shifts_only = random.Random(seed), shifts_only
        self.shapes = dict.fromkeys("abc", shape)
        self.lines = ["a += 1"]
        for n in range(length):
            self.lines.append(self.statement(f"t{n}", with_breaks))
        kept = self.rng.sample(sorted(self.shapes), 3)
        body = "\n    ".join([*self.lines, f"return {', '.join(kept)}"])
        self.source = f"def program(a, b, c):\n    xp = prismo.namespace_of(a)\n    {body}"
        self.function = defined(self.source, "program", {"prismo": prismo})

    def part(self, shape, may_broadcast):
        """A view with this shape, or one that broadcasts to it."""
        rng = self.rng
        names = [n for n, own in self.shapes.items() if min(np.subtract(own, shape)) >= 0]
        name, key = rng.choice(names), []
        for wanted, length in zip(shape, self.shapes[name], strict=True):
            if may_broadcast and not self.shifts_only and rng.random() < 0.1:
                wanted = 1
            step = 1 if self.shifts_only else rng.choice([1, 1, 1, 1, -1, 2])
            step = 1 if (wanted - 1) * step >= length else step
            reach = (wanted - 1) * abs(step)
            low = rng.randint(0, length - 1 - reach)
            key.append(
                f"{low}:{low + reach + 1}:{step}"
                if step > 0
                else f"{low + reach}:{low - 1 if low else ''}:-1"
            )
        is_whole = self.shapes[name] == shape and rng.random() < 0.6
        return name if is_whole else f"{name}[{', '.join(key)}]"

    def expression(self, shape, depth, may_broadcast=False):
        if depth == 0:
            return self.part(shape, may_broadcast)
        other = self.expression(shape, self.rng.randrange(depth), True)
        other = self.rng.choice([other, other, other, "3"])
        first = self.expression(shape, depth - 1, may_broadcast)
        formula = self.rng.choice(BINARY[:-1] if other == "3" else BINARY)
        return f"({formula.format(first, other)})"

    def statement(self, name, with_breaks):
        rng = self.rng
        shape = tuple(n - rng.choice([0, 0, 1, 2]) for n in self.shapes["a"])
        shape = rng.choice([shape, self.shapes["a"], self.shapes[rng.choice(list(self.shapes))]])
        kind = rng.choice(["new", "new", "view", "set", "update", "update", "break"])
        value = self.expression(shape, rng.randint(kind == "new", 2), kind in ("set", "update"))
        target = self.part(shape, False)
        if kind == "set":
            return f"{target}[...] = {value}"
        if kind == "update":
            return f"{target} {rng.choice('+-*')}= {value}"
        self.shapes[name] = shape
        if kind == "break" and with_breaks:
            forms = ["xp.roll({}, 1)", "xp.flip({})", "{0} - xp.max({0})", "xp.asarray({})"]
            return f"{name} = {rng.choice(forms).format(value)}"
        return f"{name} = {target if kind == 'view' else value}"


def arguments(xp, seed, shape, dtype):
    """Three arrays in assorted layouts, which may be one array or views of one."""
    rng = np.random.default_rng(seed)
    a, b, c = (xp.asarray(rng.integers(-3, 4, shape).astype(dtype)) for _ in range(3))
    wide = xp.asarray(rng.integers(-3, 4, (*shape[:-1], 2 * shape[-1])).astype(dtype))
    turned = xp.asarray(rng.integers(-3, 4, shape[::-1]).astype(dtype)).T
    choices = [
        [a, b, c],
        [a, b, c],
        [a, a, c],
        [wide[..., ::2], wide[..., 1::2], c],
        [wide[..., : shape[-1]], b, wide[..., 1 : shape[-1] + 1]],
        [turned, b[::-1], c],
    ]
    return choices[seed % len(choices)]


def check(xp, program, seed, shape, dtype):
    try:
        return compare(program.function, lambda: arguments(xp, seed, shape, dtype))
    except Exception as error:
        error.add_note(f"seed {seed}:\n{program.source}")
        raise


@pytest.mark.parametrize("seed", range(18))
def test_compiled(seed):
    need_compiler()
    shape = [(41,), (7, 37), (4, 5, 6)][seed // 6]
    dtype = ["float32", "int16", "float64", "int64", "uint8"][seed % 5]
    report = check(np, Program(seed, shape, 5), seed, shape, dtype)
    assert launches(report) >= 1
    assert not breaks(report)


@pytest.mark.usefixtures("interpreted", "capture")
@pytest.mark.parametrize("with_breaks", [False, True])
def test_plans(with_breaks):
    for seed in range(600):
        shape = [(9,), (5, 6), (3, 4, 5)][seed // 6 % 3]
        program = Program(seed, shape, 60 if seed % 20 == 0 else 9, with_breaks=with_breaks)
        report = check(np, program, seed, shape, "int32")
        assert launches(report) >= 1
        assert with_breaks or not breaks(report)


@pytest.mark.parametrize("seed", range(6))
def test_kernels_that_share_a_sweep(seed, monkeypatch):
    need_compiler()
    for name, value in {"_GRAIN": 64, "_TILE_BYTES": 1 << 2 * seed}.items():
        monkeypatch.setattr(sweeps, name, value)
    monkeypatch.setattr(sweeps.pool, "thread_count", lambda: 3)
    lags, pack = [], sweeps._packed

    def packed(sweep, threads):
        lags.extend(ahead - behind for *_, ahead, behind in getattr(sweep, "members", ()))
        return pack(sweep, threads)

    monkeypatch.setattr(sweeps, "_packed", packed)

    def steps(a, b, c):
        for _ in range(3):
            a[2:] -= b[:-2] - b[1:-1]
            b[:-1] += a[1:] * c[:-1]
            c[1:-1] = a[:-2] - b[2:]

    shape = [(3001,), (997, 5), (700, 3, 33)][seed % 3]
    check(np, Program(seed, shape, 6, shifts_only=True), 0, shape, "int32")
    compare(steps, lambda: arguments(np, seed // 3 * 3, shape, "int32"))
    assert max(lags) > 2


@pytest.mark.usefixtures("capture")
@pytest.mark.parametrize("with_breaks", [False, True])
def test_on_mlx(with_breaks, monkeypatch):
    xp, mx = namespace_or_skip("mlx"), pytest.importorskip("mlx.core")
    # Compiling takes MLX most of a second for each kernel. `test_on_mlx.py` does that.
    monkeypatch.setattr(mx, "compile", lambda function: function)
    for seed in range(150):
        shape = [(9,), (5, 6), (3, 4, 5)][seed // 6 % 3]
        report = check(xp, Program(seed, shape, 9, with_breaks=with_breaks), seed, shape, "int32")
        assert launches(report) >= 1
        assert with_breaks or not breaks(report)
    prismo.namespaces.mlx._core.fusion._compiled.cache_clear()


@pytest.mark.parametrize("shape", [(1_000_003,), (1201, 1000), (64, 130, 129)])
def test_arrays_large_enough_for_threads_and_sweeps(shape):
    need_compiler()

    def steps(a, b, c):
        a[1:] -= b[:-1] * c[1:]
        b[:-1] += a[1:] - a[:-1]
        c[..., 1:] = a[..., :-1] + b[..., 1:]
        return a * b

    for seed in (0, 4, 5):
        assert not breaks(compare(steps, lambda seed=seed: arguments(np, seed, shape, "float32")))
