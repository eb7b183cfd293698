"""Seeded random programs with every kind of operation, on views that overlap."""

import numpy as np
import pytest

import prismo
from prismo._fusion.targets.cpu import launcher, wavefronts

from fusing import need_compiler
from support import namespace_or_skip
from whole_programs import SHAPES, check


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize("first", range(0, 400, 100))
def test_plans(first):
    for seed in range(first, first + 100):
        check(np, seed, SHAPES[seed % 5], "int64", 30 if seed % 25 == 0 else 6)


@pytest.mark.parametrize("seed", range(15))
def test_compiled(seed):
    need_compiler()
    check(np, seed, SHAPES[seed % 5], ["int32", "int64", "int16"][seed % 3], 3)


@pytest.mark.parametrize("seed", range(6))
def test_in_wavefronts_on_several_threads(seed, monkeypatch):
    need_compiler()
    for name, value in {"_GRAIN": 64, "_TILE_BYTES": 1 << 2 * seed}.items():
        monkeypatch.setattr(wavefronts, name, value)
    monkeypatch.setattr(launcher.pool, "thread_count", lambda: 3)
    check(np, seed, [(900,), (150, 7), (90, 4, 33)][seed % 3], "int32", 4)


def test_on_mlx(monkeypatch):
    xp = namespace_or_skip("mlx")
    # Compiling takes it most of a second for each kernel.
    monkeypatch.setattr(pytest.importorskip("mlx.core"), "compile", lambda function: function)
    for seed in range(40):
        check(xp, seed, SHAPES[seed % 3], "int32", 4, is_standard=True)
    prismo.namespaces.mlx._core.fusion._compiled.cache_clear()
