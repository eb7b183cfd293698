"""C that calls those of NumPy's functions that have no rule, on copies of their arrays."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from . import elementwise, views
from .boxing import FAILS
from .containers import Containers
from .kinds import NUMBERS, NUMPY, Fixed, UnfitError
from .objects import READ
from .values import Map, Number, Parts, Value, View, described

_COPYING = frozenset(
    """argsort bincount convolve correlate digitize fft fft2 fftshift ifft ifft2 ifftshift interp
    irfft irfft2 median pad repeat rfft rfft2 sort tile unique""".split()
)
"""These round alike for a vector with any stride."""
_NAMES = _COPYING | frozenset(
    """average eigvalsh einsum gradient kron matrix_power norm pinv polyval ptp sinc
    trapezoid vdot""".split()
)
"""None changes an argument, or warns but of a floating-point error or an array with no elements."""
_OF_MATH = frozenset(
    id(getattr(math, name))
    for name in "comb factorial gamma gcd hypot isclose isqrt lcm ldexp lgamma remainder".split()
)
_OPTIONS = frozenset(
    "abs_tol axes axis left minlength mode n norm ord period rel_tol right".split()
)
_WORK, _SAMPLE = 20_000, 4  # fuel, and elements along an axis


def _computed(like: Any, f: Any, /, *args: Any, **options: Any) -> Any:
    """It raises unless Python would have got a new result of this kind, with no warning."""
    with np.errstate(divide="raise", over="raise", invalid="raise"):
        result = f(*args, **options)
    if type(like) is np.ndarray:
        is_like = type(result) is np.ndarray and (result.dtype, result.ndim) == (
            like.dtype,
            like.ndim,
        )
        if not is_like or _is_view(result, args):
            raise UnfitError(FAILS)
    return result


def _is_view(result: Any, args: tuple[Any, ...]) -> bool:
    if result.base is None:
        return any(x is result for x in args)
    return any(type(x) is np.ndarray and np.may_share_memory(x, result) for x in args)


def _sample(x: Value) -> Any:
    if isinstance(x, Number):
        return next(iter(x.forms))(1) if x.literal is None else x.literal
    if isinstance(x, View | Map):
        return np.ones((_SAMPLE,) * len(x.shape), x.dtype)
    if (
        isinstance(x, Parts)
        and x.cls in (tuple, list)
        and not any(isinstance(y, View | Map) for y in x.items)
    ):
        return x.cls(map(_sample, x.items))
    if isinstance(x, Fixed) and (x.value is None or type(x.value) is str):
        return x.value
    raise UnfitError(f"it hands {described(x)} to NumPy")


class Library(Containers):
    def call(self, f: Value, args: list[Value], options: dict[str, Value], node: Any) -> Value:
        try:
            return super().call(f, args, options, node)
        except UnfitError:
            function: Any = f.value if isinstance(f, Fixed) else None
            is_numpy_s = type(function) is type(np.sum) and function.__name__ in _NAMES
            if not (is_numpy_s or id(function) in _OF_MATH) or not _OPTIONS.issuperset(options):
                raise
            if is_numpy_s and function.__name__ == "median" and args[2:]:
                raise  # It may be told to overwrite its array.
        return self._computed(function, args, options)

    def _computed(self, f: Any, args: list[Value], options: dict[str, Value]) -> Value:
        code, given = self.code, [*args, *options.values()]
        samples = [*map(_sample, given)]
        is_real = (isinstance(x, Number) and x.forms.keys() <= set(READ) for x in given)
        if id(f) in _OF_MATH and not all(is_real):
            raise UnfitError(f"{f.__name__} is compiled for real numbers")
        try:
            like = f(*samples[: len(args)], **dict(zip(options, samples[len(args) :], strict=True)))
        except Exception:
            like = None
        is_array = type(like) is np.ndarray and like.ndim > 0 and like.dtype.type in NUMPY
        if not (type(like) in READ or (is_array and not _is_view(like, tuple(samples)))):
            raise UnfitError(f"{f.__name__} is not compiled with these arguments")
        boxed = [self._argument(x, f.__name__ in _COPYING) for x in given]
        code.spend(str(_WORK))
        checks = () if id(f) in _OF_MATH else (_computed, like)
        called, *first = (self._given(Fixed(x)) for x in (*checks, f))
        result = self._result(called, [*first, *boxed], options)
        if not is_array:
            return self._unboxed(result, [type(like)])
        code.add(f"i64 {(shape := code.name())}[{like.ndim}];")
        code.leave_if(f"shape_fails({self._py}, {result}, {shape}, {like.ndim})", views.LAYOUT)
        lengths = [code.let("i64", f"{shape}[{axis}]") for axis in range(like.ndim)]
        self._copy(
            result, out := views.new(code, NUMBERS[like.dtype.type], lengths), is_inward=True
        )
        return out

    def _argument(self, x: Value, takes_any_stride: bool) -> str:
        if isinstance(x, View | Map):
            x = elementwise.stored(self.code, x)
            self.code.leave_if(f"{views.size(x.shape)} == 0", FAILS)
            if not (takes_any_stride and len(x.shape) == 1):
                self.code.leave_if(views.is_scattered(x), views.LAYOUT)
        return self._boxed(x)
