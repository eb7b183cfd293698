"""A program as a CUDA kernel over strided arrays, with the record of arguments that it takes."""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from ..plan.kernels import Kernel, Program
from ..plan.layout import Layout
from .expressions import Dialect, Expressions, c_type

MAX_AXES = 5
BLOCK = 256
# Eager code rounds a product before it adds to it.
OPTIONS = ("--fmad=false",)
HIP_OPTIONS = ("-ffp-contract=off",)  # hipRTC takes clang's options, and refuses NVRTC's.

_PRELUDE = "#define INLINE __device__ __forceinline__\n"
_TEMPLATE = """\
struct Array {{ char *data; i64 strides[{axes}]; }};
/* The axes are listed from the innermost out. */
struct Arguments {{ i64 size, ndim, shape[{axes}]; Array arrays[{arrays}]; char scalars[{size}]; }};
extern "C" __global__ void kernel(const Arguments given) {{
{scalars}\
    const i64 threads = (i64)gridDim.x * blockDim.x;
    for (i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x; i < given.size; i += threads) {{
        char *at[{arrays}];
        #pragma unroll
        for (int k = 0; k < {arrays}; k++) at[k] = given.arrays[k].data;
        i64 rest = i;
        #pragma unroll
        for (int axis = 0; axis < {axes}; axis++) {{
            if (axis >= given.ndim) break;
            /* A GPU divides 32-bit integers much faster. */
            const i64 length = given.shape[axis];
            const i64 outer = axis + 1 == given.ndim ? 0
                : given.size >> 32 ? rest / length : (u32)rest / (u32)length;
            const i64 index = rest - outer * length;
            #pragma unroll
            for (int k = 0; k < {arrays}; k++) at[k] += index * given.arrays[k].strides[axis];
            rest = outer;
        }}
{body}\
    }}
}}
"""


def emit(program: Program) -> list[str]:
    """Definitions, and last the kernel."""
    expressions = Expressions(program, Dialect("", through_signed=False))
    scalars, size = expressions.scalars("given.scalars", "memcpy")
    body, arrays = [], 0
    for n, (op, dtype, _) in enumerate(program.steps):
        if op == "load":
            body.append(expressions.load(n, f"*(const {c_type(dtype)} *)at[{arrays}]"))
            arrays += 1
        elif op != "scalar":
            body.append(expressions.statement(n))
    for k, n in enumerate(program.results, arrays):
        body.append(f"*({c_type(program.steps[n][1])} *)at[{k}] = v{n};")
    kernel = _TEMPLATE.format(
        axes=MAX_AXES,
        arrays=arrays + len(program.results),
        size=_padded(size),
        scalars="".join(f"    {line}\n" for line in scalars),
        body="".join(f"        {line}\n" for line in body),
    )
    return [_PRELUDE, *expressions.definitions(), kernel]


def arguments(kernel: Kernel) -> tuple[int, Callable[[list[int], list[bytes]], Any]] | None:
    """The number of blocks, and the maker of the one argument; None if there are too many axes."""
    layout = Layout(kernel)
    shape, strides = layout.merged()
    if len(shape) > MAX_AXES:
        return None
    unused = [0] * (MAX_AXES - len(shape))
    words = [layout.size, len(shape), *reversed(shape), *unused]
    first = len(words)
    for steps in strides:
        words += [0, *reversed(steps), *unused]
    accesses = [region.access for region in layout.regions]
    size = sum(dtype.itemsize for op, dtype, _ in kernel.program.steps if op == "scalar")
    packer = struct.Struct(f"{len(words)}q{_padded(size)}s")
    # CuPy passes a NumPy array of one record by value.
    dtype = np.dtype([("bytes", f"V{packer.size}")])

    def record(addresses: list[int], scalars: list[bytes]) -> Any:
        given = words.copy()
        given[first :: MAX_AXES + 1] = [addresses[a.slot] + a.offset for a in accesses]
        own = b"".join([n if isinstance(n, bytes) else scalars[n] for n in kernel.scalars])
        return np.frombuffer(packer.pack(*given, own), dtype)

    return min(-(-layout.size // BLOCK), 1 << 20), record


def _padded(size: int) -> int:
    return size // 8 * 8 + 8
