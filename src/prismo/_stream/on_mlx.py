"""The stream on MLX: on a Mac's GPU one kernel for a draw, and otherwise MLX's operations."""

import math
from typing import Any

import numpy as np

from ..namespaces import mlx as namespace
from ..namespaces.mlx._core import custom, fusion, interop
from . import gpu_source
from .distributions import Bits, Integers, Normal, Uniform
from .draw import PIECE, Draw, Shape

_HEADER = """\
#pragma clang fp contract(off)
typedef unsigned int u32; typedef unsigned long u64;
#define WORD(n) (u32)words[n + 1]
#define REAL(n) as_type<float>(words[n + 1])
#define MATH(name) metal::precise::name
"""
_TEMPLATE = """\
typedef {T} T;
const u64 block = thread_position_in_grid.x;
{body}
for (int k = 0; k < {count}; k++) if (first + k < size) out0[first + k] = values[k];
"""


def generate(xp: Any, draw: Draw, shape: Shape) -> Any:
    is_suited = 0 < math.prod(shape) < 2**31 and draw.distribution.dtype != "float64"
    if is_suited and not custom.why_not() and custom.passes("random numbers", _fault):
        result = xp.empty(shape, dtype=draw.distribution.dtype)
        if _fill(result, draw):
            return result
    return draw.fill(xp, PIECE, shape)


def _fill(result: Any, draw: Draw) -> bool:
    distribution = draw.distribution
    source = _TEMPLATE.format(
        T=gpu_source.c_type(distribution.dtype, "long"),
        body=gpu_source.body(distribution),
        count=distribution.per_block,
    )
    words, blocks = (
        gpu_source.words(draw, result.size),
        gpu_source.blocks(distribution, result.size),
    )
    grid = (blocks, 1, 1), (gpu_source.THREADS, 1, 1)
    return custom.run(custom.Source(_HEADER, source), words, [], [result], *grid)


def _fault() -> str | None:
    for distribution in (
        Bits("uint32"),
        Integers.between(-(2**50), 3**38, None),
        Uniform.between(-0.3, 1.9, None),
        Normal.around(0.5, 3, None),
    ):
        draw = Draw(distribution, 0x0123456789ABCDEF, 2**40 + 5)
        result = fusion.empty((61,), np.dtype(distribution.dtype))
        _fill(result, draw)
        found, right = (
            interop.to_numpy(x, None) for x in (result, draw.fill(namespace, PIECE, (61,)))
        )
        is_rounded = isinstance(distribution, Normal)
        if (wrong := ~(abs(found - right) < 2e-5) if is_rounded else found != right).any():
            return f"{found[wrong][0]} where MLX gives {right[wrong][0]}"
    return None
