"""A launch as the header and the source of an `mx.fast.metal_kernel`.

Its first input, `words`, holds a 1, the offsets of the pointers, the sizes and the scalars.
"""

import re
from collections.abc import Sequence

from ..ir.maps import DType
from ..ir.operations import OPERATIONS
from ..plan.kernels import Kernel
from .expressions import Dialect, c_type
from .gpu_elementwise import elementwise
from .gpu_reductions import reducing
from .gpu_source import Body, Language

_TYPES = """\
typedef unsigned char b8, u8; typedef unsigned short u16; typedef unsigned int u32;
typedef char i8; typedef short i16; typedef int i32; typedef long i64;
typedef unsigned long u64; typedef float f32;
"""
_METAL = Language(
    Dialect("MATH_", "as_type<float>(0x7f800000)", types=_TYPES),
    position="(I)thread_position_in_grid.{0}",
    block="threadgroup_position_in_grid.{0}",
    thread="thread_index_in_threadgroup",
    extent="(I)threads_per_grid.{0}",
    most_blocks=(2**31 - 1,) * 3,
    has_packs=False,  # Nothing says where in its buffer an array begins.
    complex_parts=("real", "imag"),
    renamed={("floor_divide", "f"): "standard_floor_divide"},
)
_PRELUDE = """\
#pragma clang fp contract(off)
#define INLINE inline __attribute__((always_inline))
#define UNROLL _Pragma("clang loop unroll(full)")
#define ROLLED
#define SHARED threadgroup
#define BARRIER metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup)
#define SHUFFLE(x, bit) metal::simd_shuffle_xor(x, (unsigned short)(bit))
"""
_CALL = re.compile(r"MATH_(\w+)f\(")
_EXACT = frozenset("ceil copysign fabs floor fma rint trunc".split())
# Metal lacks these. The first two divide out the rounding of a sum with 1, as Kahan showed.
_OWN = {
    "expm1": """\
INLINE float own_expm1(float x) {
    const float y = MATH_expf(x);
    if (y == 1) return x;
    return MATH_fabsf(x) < 1 ? (y - 1) * (x / MATH_logf(y)) : y - 1;
}
""",
    "log1p": """\
INLINE float own_log1p(float x) {
    const float y = 1 + x;
    if (y == 1) return x;
    return x < 1e9f ? MATH_logf(y) * (x / (y - 1)) : MATH_logf(y);
}
""",
    "hypot": """\
INLINE float own_hypot(float x, float y) {
    x = MATH_fabsf(x), y = MATH_fabsf(y);
    const float most = x > y ? x : y;
    const float scale = most > 0x1p50f ? 0x1p-70f : most < 0x1p-50f ? 0x1p90f : 1.0f;
    if (x > 3.40282347e38f || y > 3.40282347e38f) return x > 3.40282347e38f ? x : y;
    x *= scale, y *= scale;
    return MATH_sqrtf(x * x + y * y) / scale;
}
""",
    "nextafter": """\
INLINE float own_nextafter(float x, float y) {
    if (x != x || y != y || x == y) return x != x ? x : y;
    const int bits = as_type<int>(x == 0 ? MATH_copysignf(x, y) : x);
    return as_type<float>(bits + ((y > x) != (bits < 0) ? 1 : -1));
}
""",
}


def has_formulas(kernel: Kernel) -> bool:
    steps = kernel.program.steps
    return all(
        steps[args[op == "where"]][1].kind in OPERATIONS[op].formulas
        for op, _, args in steps
        if op in OPERATIONS
    )


def body_of(kernels: Sequence[Kernel]) -> Body:
    return (reducing if kernels[0].reduction else elementwise)(kernels, _METAL, True)


def emit(body: Body, buffers: Sequence[str]) -> list[str]:
    """The header's parts, and last the source. `buffers` has the name of each array's."""
    lines = ["typedef i32 I;"]
    # MLX declares an input of few elements in another address space.
    lines += [f"const auto p{k} = {name} + words[{1 + k}];" for k, name in enumerate(buffers)]
    count = 1 + len(buffers)
    lines += [f"const I n{k} = words[{count + k}];" for k in range(len(body.sizes))]
    count += len(body.sizes)
    for k, (dtype, _) in enumerate(body.scalars):
        lines.append(f"const {c_type(dtype)} s{k} = {_scalar(dtype, count)};")
        count += -(-dtype.itemsize // 4)
    parts = [*body.definitions, "\n".join([*lines, *body.lines, ""])]
    called = set(_CALL.findall("".join(parts)))
    own = [text for name, text in _OWN.items() if name in called]
    return [_CALL.sub(_spelt, part) for part in (_PRELUDE, *own, *parts)]


def _scalar(dtype: DType, word: int) -> str:
    if dtype.kind == "c":
        return f"pair_c64(as_type<float>(words[{word}]), as_type<float>(words[{word + 1}]))"
    if dtype.kind == "f":
        return f"as_type<float>(words[{word}])"
    wide = f"(u64)(u32)words[{word + 1}] << 32 | (u32)words[{word}]"
    return f"({c_type(dtype)})({wide if dtype.itemsize == 8 else f'words[{word}]'})"


def _spelt(call: re.Match[str]) -> str:
    """Even in its safe mode, Metal takes the fast form of a function unless told otherwise."""
    name = call[1]
    return (
        f"{'own_' if name in _OWN else 'metal::' if name in _EXACT else 'metal::precise::'}{name}("
    )
