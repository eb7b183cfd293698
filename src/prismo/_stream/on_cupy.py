"""The stream on CuPy: one kernel for a draw."""

from functools import lru_cache
from typing import Any

import numpy as np

from .._runtimes import cupy as runtime
from . import gpu_source
from .draw import Draw, Shape

_TEMPLATE = """\
typedef unsigned u32; typedef unsigned long long u64; typedef {T} T;
struct Words {{ u32 at[{words}]; }};
struct alignas({count} * sizeof(T)) Pack {{ T at[{count}]; }};
#define WORD(n) given.at[n]
#define REAL(n) {real}
#define MATH(name) name
extern "C" __global__ void draw(const Words given, T *out) {{
const u64 block = (u64)blockIdx.x * blockDim.x + threadIdx.x;
{body}
if (first + {count} <= size) {{
    Pack pack;
    for (int k = 0; k < {count}; k++) pack.at[k] = values[k];
    *(Pack *)(out + first) = pack;
}} else {{
    for (int k = 0; k < {count}; k++) if (first + k < size) out[first + k] = values[k];
}}
}}
"""
_REAL = {"float32": "__uint_as_float(WORD(n))", "float64": "__longlong_as_double(LONG(n))"}
# CuPy passes a NumPy array of one record by value.
_RECORD = np.dtype([("bytes", f"V{4 * gpu_source.WORDS}")])


def generate(xp: Any, draw: Draw, shape: Shape) -> Any:
    distribution = draw.distribution
    result = xp.empty(shape, dtype=distribution.dtype)
    if size := result.size:
        kernel = _kernel(distribution.dtype, distribution.per_block, gpu_source.body(distribution))
        words = np.frombuffer(gpu_source.words(draw, size), _RECORD)
        kernel((gpu_source.blocks(distribution, size),), (gpu_source.THREADS,), (words, result))
    return result


@lru_cache
def _kernel(dtype: str, count: int, body: str) -> Any:
    source = _TEMPLATE.format(
        T=gpu_source.c_type(dtype, "long long"),
        words=gpu_source.WORDS,
        count=count,
        real=_REAL.get(dtype, ""),
        body=body,
    )
    return runtime.exact_kernel(source, "draw")
