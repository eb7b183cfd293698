"""A draw as one kernel, in the C++ that CUDA and Metal have in common. A thread makes one block.

The code around it defines `block`, `u32` and `u64`, the word ``WORD(n)`` of the arguments,
``REAL(n)`` for a float that begins at such a word, and ``MATH(name)``.
"""

import struct

import numpy as np

from . import philox
from .distributions import Distribution, Integers, Normal, Uniform
from .draw import Draw

THREADS = 256
WORDS = 14

_PHILOX = f"""\
u32 w[4] = {{(u32)block, (u32)(block >> 32), WORD(2), WORD(3)}};
for (u32 turn = 0; turn < {philox.ROUNDS}; turn++) {{
    const u64 p = (u64)w[0] * {philox.MULTIPLIERS[0]}u, q = (u64)w[2] * {philox.MULTIPLIERS[1]}u;
    w[0] = (u32)(q >> 32) ^ w[1] ^ (WORD(0) + turn * {philox.KEY_STEPS[0]}u), w[1] = (u32)q;
    w[2] = (u32)(p >> 32) ^ w[3] ^ (WORD(1) + turn * {philox.KEY_STEPS[1]}u), w[3] = (u32)p;
}}
"""
_WIDE = "((u64)w[2 * k + 1] << 32 | w[2 * k])"
_UNIT = {"float32": "(T)(w[k] >> 8) * 0x1p-24f", "float64": f"(T)({_WIDE} >> 11) * 0x1p-53"}
# The top half of a 128-bit product, as in `Integers.values`.
_INTEGERS = """\
const u64 low = w[2 * k], high = w[2 * k + 1], span_low = WORD(8), span_high = LONG(10);
const u64 middle = (low * span_low >> 32) + high * span_low;
const u64 carry = ((middle & 0xffffffffu) + low * span_high) >> 32;
values[k] = (T)((middle >> 32) + high * span_high + carry + LONG(6));"""
_UNIFORM = """\
const T scaled = {unit} * REAL(6), value = scaled + REAL(8);
values[k] = (value < REAL(10) ? value : REAL(10)) * REAL(12);"""
_NORMAL = """\
values[k] = {unit};
if (k % 2) {{
    const T radius = -MATH(sqrt)(MATH(log)(1 - values[k - 1]) * -2);
    const T angle = (values[k] - 0.5f) * (T){tau};
    values[k - 1] = radius * MATH(cos)(angle) * REAL(6) + REAL(8);
    values[k] = radius * MATH(sin)(angle) * REAL(6) + REAL(8);
}}"""


def body(distribution: Distribution) -> str:
    """It sets `values`, of the type `T`, the place of the `first`, and the draw's `size`."""
    unit, count = _UNIT.get(distribution.dtype), distribution.per_block
    match distribution:
        case Integers():
            each = _INTEGERS
        case Uniform():
            each = _UNIFORM.format(unit=unit)
        case Normal():
            tau = f"{2 * np.pi}{'f' * (distribution.dtype == 'float32')}"
            each = _NORMAL.format(unit=unit, tau=tau)
        case _:
            each = f"values[k] = {'w[k]' if count == 4 else _WIDE};"
    return (
        "#define LONG(n) ((u64)WORD(n + 1) << 32 | WORD(n))\n"
        f"const u64 first = block * {count}, size = LONG(4);\n"
        f"if (first >= size) return;\n{_PHILOX}T values[{count}];\n"
        f"for (int k = 0; k < {count}; k++) {{\n{each}\n}}\n"
    )


def words(draw: Draw, size: int) -> bytes:
    """The seed, the counter, the size, and then four parameters of eight bytes each."""
    distribution = draw.distribution
    real = "f4x" if distribution.dtype == "float32" else "d"
    match distribution:
        case Integers(low=low, span=span):
            rest = struct.pack("=3Q", low % 2**64, span % 2**32, span >> 32)
        case Uniform(least=least, width=width, greatest=greatest, halved=halved):
            rest = struct.pack(f"={real * 4}", width, least, greatest, 1 + halved)
        case Normal(mean=mean, std=std):
            # Adding -0.0 is the same as adding nothing, even to a zero.
            rest = struct.pack(f"={real * 2}", std, mean or -0.0)
        case _:
            rest = b""
    return (struct.pack("=3Q", draw.seed, draw.counter, size) + rest).ljust(4 * WORDS, b"\0")


def blocks(distribution: Distribution, size: int) -> int:
    """How many blocks of threads a draw takes."""
    return -(-size // (distribution.per_block * THREADS))


def c_type(dtype: str, long: str) -> str:
    """`long` is the name of the 64-bit integers."""
    kind, size = np.dtype(dtype).kind, np.dtype(dtype).itemsize
    if kind == "f":
        return "float" if size == 4 else "double"
    name = {1: "char", 2: "short", 4: "int", 8: long}[size]
    return f"{'signed' if kind == 'i' else 'unsigned'} {name}"
