"""Seeded random programs of chains, views and overlapping writes, fused and unfused."""

import numpy as np
import pytest

import prismo
from prismo._fusion.targets.cpu import launcher, wavefronts

from chain_programs import Program, arguments, check
from fusing import breaks, compare, launches, need_compiler
from support import namespace_or_skip


@pytest.mark.parametrize("seed", range(18))
def test_compiled(seed):
    need_compiler()
    shape = [(41,), (7, 37), (4, 5, 6)][seed // 6]
    dtype = ["float32", "int16", "float64", "int64", "uint8"][seed % 5]
    report = check(np, Program(seed, shape, 5), seed, shape, dtype)
    assert launches(report) >= 1
    assert not breaks(report)


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize("with_breaks", [False, True])
def test_plans(with_breaks):
    for seed in range(600):
        shape = [(9,), (5, 6), (3, 4, 5)][seed // 6 % 3]
        program = Program(seed, shape, 60 if seed % 20 == 0 else 9, with_breaks=with_breaks)
        report = check(np, program, seed, shape, "int32")
        assert launches(report) >= 1
        assert with_breaks or not breaks(report)


@pytest.mark.parametrize("seed", range(6))
def test_kernels_that_share_a_wavefront(seed, monkeypatch):
    need_compiler()
    for name, value in {"_GRAIN": 64, "_TILE_BYTES": 1 << 2 * seed}.items():
        monkeypatch.setattr(wavefronts, name, value)
    monkeypatch.setattr(launcher.pool, "thread_count", lambda: 3)
    lags, pack = [], wavefronts._packed

    def packed(wave, threads):
        lags.extend(ahead - behind for *_, ahead, behind in getattr(wave, "members", ()))
        return pack(wave, threads)

    monkeypatch.setattr(wavefronts, "_packed", packed)

    def steps(a, b, c):
        for _ in range(3):
            a[2:] -= b[:-2] - b[1:-1]
            b[:-1] += a[1:] * c[:-1]
            c[1:-1] = a[:-2] - b[2:]

    shape = [(3001,), (997, 5), (700, 3, 33)][seed % 3]
    check(np, Program(seed, shape, 6, shifts_only=True), 0, shape, "int32")
    compare(steps, lambda: arguments(np, seed // 3 * 3, shape, "int32"))
    assert max(lags) > 2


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
def test_arrays_large_enough_for_threads_and_wavefronts(shape):
    need_compiler()

    def steps(a, b, c):
        a[1:] -= b[:-1] * c[1:]
        b[:-1] += a[1:] - a[:-1]
        c[..., 1:] = a[..., :-1] + b[..., 1:]
        return a * b

    for seed in (0, 4, 5):
        assert not breaks(compare(steps, lambda seed=seed: arguments(np, seed, shape, "float32")))
