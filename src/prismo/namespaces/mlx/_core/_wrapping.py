"""Integer arithmetic that wraps around in a compiled kernel, as it does in a single operation.

`mx.compile` writes C++, whose compiler assumes that no signed integer overflows, and so turns
``x + 1 > x`` into true. Unsigned integers do wrap.
"""

import mlx.core as mx

from ._compiler import Kernel, may_be_compiling

_TWINS = {mx.int32: mx.uint32, mx.int64: mx.uint64}
# C++ computes narrower integers as int32, where only a product of uint16 can overflow.
_UNSIGNED = _TWINS | {mx.uint16: mx.uint32}
_BLIND_TO_SIGN = frozenset(
    """add bitwise_and bitwise_left_shift bitwise_or bitwise_xor multiply negative pow square
    squared subtract""".split()
)


def carrier(name: str, dtype: mx.Dtype) -> mx.Dtype:
    """A dtype in which this function gives the same bits, unsigned if there is one.

    MLX ends a kernel at a depth of 11, casts included, so a chain should stay in that dtype.
    """
    return _TWINS.get(dtype, dtype) if name in _BLIND_TO_SIGN else dtype


def _wrapping(primitive: Kernel) -> Kernel:
    def run(*operands: mx.array) -> mx.array:
        if not may_be_compiling():
            return primitive(*operands)
        dtype = operands[0].dtype
        unsigned = _UNSIGNED.get(dtype, dtype)
        return primitive(*(x.astype(unsigned) for x in operands)).astype(dtype)

    return run


def _abs(x: mx.array) -> mx.array:
    return mx.where(x < 0, KERNELS["negative"](x), x)


KERNELS: dict[str, Kernel] = {
    "abs": _abs,
    "add": _wrapping(mx.add),
    "bitwise_left_shift": _wrapping(mx.left_shift),
    "multiply": _wrapping(mx.multiply),
    "negative": _wrapping(mx.negative),
    "pow": _wrapping(mx.power),
    "square": _wrapping(mx.square),
    "subtract": _wrapping(mx.subtract),
}
"""The functions that can overflow, for operands of one integer dtype."""
