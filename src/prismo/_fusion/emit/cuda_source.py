"""A launch as a CUDA kernel, with the record of arguments that it takes."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..plan.kernels import Kernel
from .expressions import Dialect, c_type
from .gpu_elementwise import elementwise
from .gpu_reductions import reducing
from .gpu_source import Body, Language, block

MAX_ARGUMENT_BYTES = 4096
_CUDA = Language(
    Dialect("", "__int_as_float(0x7f800000)"),
    position="(I)blockIdx.{0} * (I)blockDim.{0} + (I)threadIdx.{0}",
    block="blockIdx.{0}",
    thread="threadIdx.x",
    extent="(I)gridDim.{0} * (I)blockDim.{0}",
    most_blocks=(2**31 - 1, 65535, 65535),
    has_packs=True,
    complex_parts=("re", "im"),
    renamed={},
)
_PRELUDE = """\
#define INLINE __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define SHARED __shared__
#define BARRIER __syncthreads()
#ifdef __HIP__
#define SHUFFLE(x, bit) __shfl_xor(x, bit)
#else
#define SHUFFLE(x, bit) __shfl_xor_sync(~0u, x, bit)
#endif
template <class T, int N> struct alignas(N * sizeof(T)) Pack { T at[N]; };
"""


def body_of(kernels: Sequence[Kernel], is_aligned: bool) -> Body:
    return (reducing if kernels[0].reduction else elementwise)(kernels, _CUDA, is_aligned)


def emit(body: Body) -> list[str]:
    """Definitions, and last the kernel."""
    fields = [
        (f"{'const ' * (not array.is_written)}{c_type(array.region.dtype)} *", f"p{k}")
        for k, array in enumerate(body.arrays)
    ]
    fields += [(f"{body.index_type} ", f"n{k}") for k in range(len(body.sizes))]
    fields += [(f"{c_type(dtype)} ", f"s{k}") for k, (dtype, _) in enumerate(body.scalars)]
    lines = [f"typedef {body.index_type} I;"]
    lines += [f"{kind}const {name} = given.{name};" for kind, name in fields]
    record = f"struct Arguments {{ {' '.join(f'{kind}{name};' for kind, name in fields)} }};"
    kernel = block('extern "C" __global__ void kernel(const Arguments given)', lines + body.lines)
    return [_PRELUDE, *body.definitions, "\n".join([record, *kernel, ""])]


def arguments(body: Body) -> tuple[int, Callable[[list[int], list[bytes]], Any]]:
    """The size of the one argument, and its maker."""
    form = f"={len(body.arrays)}Q{len(body.sizes)}{'i' if body.index_type == 'i32' else 'q'}"
    for dtype, _ in body.scalars:
        alignment = dtype.itemsize // (1 + (dtype.kind == "c"))
        form += f"{-struct.calcsize(form) % alignment}x{dtype.itemsize}s"
    packer = struct.Struct(f"{form}{-struct.calcsize(form) % 8}x")
    # CuPy passes a NumPy array of one record by value.
    record = np.dtype([("bytes", f"V{packer.size}")])
    places = [(array.region.access.slot, array.offset) for array in body.arrays]
    sizes, sources = body.sizes, [source for _, source in body.scalars]

    def make(addresses: list[int], scalars: list[bytes]) -> Any:
        pointers = [addresses[slot] + offset for slot, offset in places]
        values = [n if isinstance(n, bytes) else scalars[n] for n in sources]
        return np.frombuffer(packer.pack(*pointers, *sizes, *values), record)

    return packer.size, make
