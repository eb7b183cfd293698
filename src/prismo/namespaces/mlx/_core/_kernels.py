"""Which MLX code computes each elementwise function, for each kind of dtype."""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType
from typing import Any, Literal

import mlx.core as mx
import numpy as np

from ... import _repairs
from . import _complex, _integer, _real
from ._compiler import Kernel, fused
from ._dtypes import TO_MLX, DType, float16, float32, int8
from ._window import copied

# In float16, these round as they would by way of float32.
_SAME_IN_HALVES = frozenset(
    getattr(mx, name)
    for name in """abs add divide equal greater greater_equal isnan less less_equal maximum minimum
        multiply negative not_equal square subtract""".split()
)


def _through_float32(kernel: Kernel) -> Kernel:
    def run(*operands: mx.array) -> mx.array:
        result = kernel(*(x.astype(mx.float32) for x in operands))
        return result.astype(mx.float16) if result.dtype == mx.float32 else result

    return run


class Kernels:
    """One function's kernels: for booleans, integers, real floats and complex floats.

    Without a kernel of their own, integers are computed as float32, and booleans as int8 or
    float32, as in NumPy; ``b=False`` refuses them. So is float16, which is then rounded, unless
    `h` is its kernel. `host` replaces NumPy's function for doubles.
    """

    def __init__(
        self,
        b: Kernel | Literal[False] | None = None,
        i: Kernel | None = None,
        f: Kernel | None = None,
        c: Kernel | None = None,
        *,
        h: Kernel | None = None,
        host: Callable[..., Any] | None = None,
    ) -> None:
        self.host = host
        self._chosen: dict[DType, tuple[DType, Kernel]] = {}
        h = h or (f if f is None or f in _SAME_IN_HALVES else _through_float32(f))
        for dtype in TO_MLX:
            options = {
                "b": [] if b is False else [(dtype, b), (int8, i), (float32, f)],
                "f": [(dtype, h if dtype is float16 else f)],
                "c": [(dtype, c)],
            }.get(dtype.kind, [(dtype, i), (float32, f)])
            for working, kernel in reversed(options):
                if kernel is not None:
                    self._chosen[dtype] = (working, kernel)
        # MLX's own functions take `stream=`, which is faster than making it the default.
        self.direct = {
            dtype: kernel
            for dtype, (working, kernel) in self._chosen.items()
            if working is dtype and not isinstance(kernel, FunctionType)
        }

    def choose(self, name: str, dtype: DType) -> tuple[DType, Kernel]:
        """The dtype to compute in, and the kernel."""
        chosen = self._chosen.get(dtype)
        if chosen is None:
            raise TypeError(f"{name} is not defined for {dtype}; cast with xp.astype first")
        return chosen


def _same(x: mx.array) -> mx.array:
    return copied(x)


def _as_float(x: mx.array) -> mx.array:
    return x.astype(mx.float32)


def _false(x: mx.array) -> mx.array:
    return mx.zeros(x.shape, mx.bool_)


def _true(x: mx.array) -> mx.array:
    return mx.ones(x.shape, mx.bool_)


def _zero(x: mx.array) -> mx.array:
    return mx.zeros_like(x)


def _everywhere(kernel: Kernel) -> Kernels:
    return Kernels(kernel, kernel, kernel, kernel)


def _logical(kernel: Kernel) -> Kernels:
    def on_numbers(*operands: mx.array) -> mx.array:
        return kernel(*(x != 0 for x in operands))

    return Kernels(kernel, on_numbers, on_numbers, on_numbers)


def _double_floor_divide(x1: Any, x2: Any) -> Any:
    # NumPy's own departs from the standard's special cases when an operand is infinite.
    if np.iscomplexobj(x1) or np.iscomplexobj(x2):
        raise TypeError("floor_divide is not defined for complex128")
    return _repairs.floor_divide(np, np.float64(x1), np.float64(x2), np.fmod)


KERNELS = {
    "abs": Kernels(_same, mx.abs, mx.abs, fused(_complex.abs)),
    "acos": Kernels(f=mx.arccos, c=fused(_complex.acos)),
    "acosh": Kernels(f=mx.arccosh, c=fused(_complex.acosh)),
    "add": _everywhere(mx.add),
    "asin": Kernels(f=mx.arcsin, c=fused(_complex.asin)),
    "asinh": Kernels(f=mx.arcsinh, c=fused(_complex.asinh)),
    "atan": Kernels(f=mx.arctan, c=fused(_complex.atan)),
    "atan2": Kernels(f=mx.arctan2),
    "atanh": Kernels(f=mx.arctanh, c=fused(_complex.atanh)),
    "bitwise_and": Kernels(mx.bitwise_and, mx.bitwise_and),
    "bitwise_invert": Kernels(mx.logical_not, _integer.invert),
    "bitwise_left_shift": Kernels(i=mx.left_shift),
    "bitwise_or": Kernels(mx.bitwise_or, mx.bitwise_or),
    "bitwise_right_shift": Kernels(i=mx.right_shift),
    "bitwise_xor": Kernels(mx.bitwise_xor, mx.bitwise_xor),
    "ceil": Kernels(_same, _same, mx.ceil),
    "conj": Kernels(i=_same, f=_same, c=mx.conjugate),
    "copysign": Kernels(f=fused(_real.copysign)),
    "cos": Kernels(f=mx.cos, c=fused(_complex.cos)),
    "cosh": Kernels(f=mx.cosh, c=fused(_complex.cosh)),
    "divide": Kernels(f=mx.divide, c=fused(_complex.divide)),
    "equal": _everywhere(mx.equal),
    "exp": Kernels(f=_real.exp, c=fused(_complex.exp)),
    "expm1": Kernels(f=mx.expm1, c=fused(_complex.expm1)),
    "floor": Kernels(_same, _same, mx.floor),
    "floor_divide": Kernels(
        i=fused(_integer.floor_divide), f=fused(_real.floor_divide), host=_double_floor_divide
    ),
    "greater": _everywhere(mx.greater),
    "greater_equal": _everywhere(mx.greater_equal),
    "hypot": Kernels(f=fused(_real.hypot)),
    "imag": Kernels(_zero, _zero, _zero, mx.imag),
    "isfinite": Kernels(_true, _true, _real.isfinite, _complex.isfinite),
    "isinf": Kernels(_false, _false, _real.isinf, _complex.isinf),
    "isnan": Kernels(_false, _false, mx.isnan, mx.isnan),
    "less": _everywhere(mx.less),
    "less_equal": _everywhere(mx.less_equal),
    "log": Kernels(f=mx.log, c=fused(_complex.log)),
    "log1p": Kernels(f=_real.log1p, c=fused(_complex.log1p)),
    "log2": Kernels(f=mx.log2, c=fused(_complex.log2)),
    "log10": Kernels(f=mx.log10, c=fused(_complex.log10)),
    "logaddexp": Kernels(f=_real.logaddexp),
    "logical_and": _logical(mx.logical_and),
    "logical_not": _logical(mx.logical_not),
    "logical_or": _logical(mx.logical_or),
    "logical_xor": _logical(mx.not_equal),
    "maximum": _everywhere(mx.maximum),
    "minimum": _everywhere(mx.minimum),
    "multiply": _everywhere(mx.multiply),
    "negative": Kernels(False, mx.negative, mx.negative, mx.negative),
    "nextafter": Kernels(f=fused(_real.nextafter), h=_real.nextafter),
    "not_equal": _everywhere(mx.not_equal),
    "positive": Kernels(False, _same, _same, _same),
    "pow": Kernels(i=_integer.pow, f=_real.pow, c=fused(_complex.pow)),
    "real": Kernels(_same, _same, _same, mx.real),
    "reciprocal": Kernels(
        i=fused(_integer.reciprocal), f=mx.reciprocal, c=fused(_complex.reciprocal)
    ),
    "remainder": Kernels(i=fused(_integer.remainder), f=fused(_real.remainder)),
    "round": Kernels(_as_float, _same, mx.round, mx.round),
    "sign": Kernels(False, mx.sign, fused(_real.sign), fused(_complex.sign)),
    "signbit": Kernels(f=_real.signbit),
    "sin": Kernels(f=_real.sin, c=fused(_complex.sin)),
    "sinh": Kernels(f=mx.sinh, c=fused(_complex.sinh)),
    "sqrt": Kernels(f=mx.sqrt, c=fused(_complex.sqrt)),
    "square": Kernels(i=mx.square, f=mx.square, c=mx.square),
    "subtract": Kernels(False, mx.subtract, mx.subtract, mx.subtract),
    "tan": Kernels(f=mx.tan, c=fused(_complex.tan)),
    "tanh": Kernels(f=mx.tanh, c=fused(_complex.tanh)),
    "trunc": Kernels(_same, _same, mx.trunc),
}

COMPARISONS = frozenset(("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"))


def _pow_by_scalar(x: mx.array, n: Any) -> mx.array | None:
    if x.dtype == mx.complex64:
        return _complex.pow_by_scalar(x, n)
    if n == 2:
        return mx.square(x)
    return None if x.dtype == mx.float32 else _integer.pow_by_scalar(x, n)


# When the second operand is a Python scalar its value is known, which can spare guards and waits.
# Each gives None if it has no shortcut for that value.
SCALAR_SHORTCUTS: dict[str, Callable[[mx.array, Any], mx.array | None]] = {
    "divide": _complex.divide_by_scalar,
    "floor_divide": _integer.by_safe_divisor(mx.floor_divide),
    "pow": _pow_by_scalar,
    "remainder": _integer.by_safe_divisor(mx.remainder),
}
