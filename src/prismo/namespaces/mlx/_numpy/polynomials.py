"""Polynomials whose coefficients run from the highest power down."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core._array import Array
from .._core._convert import common_dtype, to_array, unrounded
from .._core._dtypes import DOUBLES, float32, floating, uint64, working
from .._core._on_host import in_doubles, on_host
from .common import Function, as_array, has_double, setting, xp
from .host import in_singles, values_in
from .products import convolve
from .scalars import isscalar

__all__ = """poly poly1d polyadd polyder polydiv polyfit polyint polymul polysub polyval
    roots""".split()


def together(*values: Any) -> list[Any]:
    """As arrays. Beside a double, Python's floats keep all their digits."""
    given = [_coefficients(value) for value in values]
    arrays = [as_array(value) for value in given]
    return unrounded(given, arrays) if common_dtype(*arrays) in DOUBLES else arrays


def at_least_1d(x: Any) -> Any:
    return x if x.ndim else x[None]


def inexact(x: Any) -> Any:
    return to_array(x, floating(x._dtype))


def true_span(mask: Any) -> range:
    """From the first true element of a vector to the last. Only these two places are read."""
    if not mask.size:
        return range(0)
    places = xp.arange(mask.size)
    ends = [xp.min(xp.where(mask, places, mask.size)), xp.max(xp.where(mask, places + 1, 0))]
    return range(*setting("the degree of a polynomial", xp.stack(ends)).tolist())


def _is_poly(value: Any) -> bool:
    return isinstance(value, poly1d | np.poly1d)


def _coefficients(value: Any) -> Any:
    return value.coeffs if _is_poly(value) else value


def _like(result: Any, *given: Any) -> Any:
    return poly1d(result) if any(map(_is_poly, given)) else result


def _vector(x: Any) -> Any:
    if x.ndim > 1:
        raise ValueError(f"a polynomial's coefficients are a vector, and the shape is {x.shape}")
    return at_least_1d(x)


def _trimmed(x: Any) -> Any:
    """Without leading zeros, as a view; but one coefficient is always left."""
    x = _vector(x)
    span = true_span(x != 0)
    return x[span.start :] if span else xp.zeros(1, dtype=x.dtype)


def _lengthened(x: Any, length: int) -> Any:
    if len(x) >= length:
        return x
    return xp.concat([xp.zeros(length - len(x), dtype=x.dtype), x])


def _termwise(operation: Function, a1: Any, a2: Any) -> Any:
    a, b = map(at_least_1d, together(a1, a2))
    return _like(operation(_lengthened(a, len(b)), _lengthened(b, len(a))), a1, a2)


def polyadd(a1: Any, a2: Any) -> Any:
    """The sum of two polynomials."""
    return _termwise(operator.add, a1, a2)


def polysub(a1: Any, a2: Any) -> Any:
    """The difference of two polynomials."""
    return _termwise(operator.sub, a1, a2)


def polymul(a1: Any, a2: Any) -> Any:
    """The product of two polynomials."""
    return _like(convolve(*map(_trimmed, together(a1, a2))), a1, a2)


def polydiv(u: Any, v: Any) -> tuple[Any, Any]:
    """The quotient and the remainder."""
    rest, divisor = (inexact(_vector(x)) for x in together(u, v))
    if not (rest.size and divisor.size):
        raise IndexError("polydiv takes polynomials with at least one coefficient")
    dtype = common_dtype(rest, divisor)
    if dtype in DOUBLES:
        quotient, rest = in_doubles("polydiv", np.polydiv, rest, divisor)
        return _like(quotient, u, v), _like(rest, u, v)
    rest, divisor = to_array(rest, dtype, copy=True), to_array(divisor, dtype)
    steps = max(len(rest) - len(divisor) + 1, 0)
    for n in range(steps):  # The quotient takes the place of the terms that it cancels.
        rest[n] = factor = rest[n] / divisor[0]
        rest[n + 1 : n + len(divisor)] -= factor * divisor[1:]
    # A cancelled term is exactly 0, whatever the rounding, unless it is not finite.
    quotient, rest = _lengthened(rest[:steps], 1), xp.concat([rest[:steps] * 0, rest[steps:]])
    span = true_span(~(xp.abs(rest) <= 1e-8))  # NumPy's threshold.
    return _like(quotient, u, v), _like(rest[span.start if span else -1 :], u, v)


def _order(m: Any) -> int:
    if (order := int(m)) < 0:
        raise ValueError(f"the order of a derivative or integral cannot be negative, and is {m}")
    return order


def polyder(p: Any, m: int = 1) -> Any:
    """The derivative of order `m`."""
    (x,), order = together(p), _order(m)
    for _ in range(min(order, len(x) + 1)):
        # With int64, uint64 would make doubles.
        powers = xp.arange(len(x) - 1, 0, -1, dtype=float32 if x._dtype is uint64 else None)
        x = x[:-1] * powers
    return _like(x, p)


def polyint(p: Any, m: int = 1, k: Any = None) -> Any:
    """The integral of order `m`, with one constant `k` for every step or one for each."""
    order = _order(m)
    x, constants = together(p, 0 if k is None else k)
    if (constants := at_least_1d(constants)).size != 1 and len(constants) < order:
        raise ValueError(f"k has {len(constants)} constants, and the order {order} needs as many")
    for n in range(order):
        x = xp.concat([inexact(x) / xp.arange(len(x), 0, -1), constants[n % len(constants), None]])
    return _like(x, p)


def polyval(p: Any, x: Any) -> Any:
    """The value of a polynomial; at a `poly1d`, the composition of the two."""
    coefficients, points = together(p, x)
    total: Any = xp.zeros_like(points)
    if _is_poly(x):
        points, total = poly1d(points), 0
    for coefficient in coefficients:
        total = total * points + coefficient
    return total


def _solved(entry: str, function: Function, *args: Any) -> Any:
    """All of a function that rests on a factorisation. NumPy sets its matrix up in doubles."""
    given = [_coefficients(x) for x in args]
    if has_double(given):
        return in_doubles(entry, function, *given)
    return on_host(entry, lambda *values: in_singles(function(*values)), *given)


def roots(p: Any) -> Any:
    """The roots, which are real if all of them are."""
    return _solved("linalg.eigvals", np.roots, p)


def poly(seq_of_zeros: Any) -> Any:
    """The polynomial with these roots, or the characteristic polynomial of a matrix."""
    zeros = at_least_1d(*together(seq_of_zeros))
    if zeros.ndim > 1:
        return _solved("linalg.eigvals", np.poly, seq_of_zeros)
    if not zeros.size:
        return 1.0
    zeros = to_array(zeros, working(zeros._dtype))
    result = xp.zeros(len(zeros) + 1, dtype=zeros.dtype)
    result[0] = 1
    for n, zero in enumerate(zeros, 1):
        result[1 : n + 1] -= zero * result[:n]
    if zeros._dtype.kind == "c":
        is_real = xp.all(xp.sort(zeros) == xp.sort(xp.conj(zeros)))
        if setting("whether the roots are conjugate pairs", is_real):
            return xp.asarray(xp.real(result), copy=True)
    return result


def polyfit(
    x: Any, y: Any, deg: int, rcond: Any = None, full: bool = False, w: Any = None, cov: Any = False
) -> Any:
    """The least-squares polynomial of a degree, and on request its diagnostics or covariance."""

    def fit(x: Any, y: Any, w: Any) -> Any:
        return np.polyfit(x, y, *values_in((deg, rcond), "polyfit"), full, w, cov)  # type: ignore[call-overload]

    found = _solved("linalg.lstsq", fit, x, y, w)
    return (*found[:4], rcond) if full and rcond is not None else found


def _reflected(polynomial: Function, elementwise: Function) -> Function:
    """With an array on the left, a polynomial is only its coefficients, as in NumPy."""

    def method(self: poly1d, other: Any) -> Any:
        if isinstance(other, Array):
            return elementwise(other, self.coeffs)
        return polynomial(other, self)

    return method


def _times(a: Any, b: Any) -> Any:
    if isscalar(a) or np.isscalar(b):
        return poly1d(_coefficients(a) * _coefficients(b))
    return polymul(a, b)


def _over(a: Any, b: Any) -> Any:
    if isscalar(a) or np.isscalar(b):
        return poly1d(_coefficients(a) / _coefficients(b))
    return polydiv(*map(poly1d, together(a, b)))


class poly1d:
    """A polynomial from its coefficients, or with `r` from its roots. Calling it evaluates it.

    ``p[n]`` is the coefficient of the power `n`, and ``len(p)`` the degree.
    """

    __hash__ = None  # type: ignore[assignment]
    _coeffs: Any
    _variable: str

    def __init__(self, c_or_r: Any, r: bool = False, variable: str | None = None) -> None:
        if _is_poly(c_or_r):
            self._coeffs, own = as_array(c_or_r.coeffs), c_or_r.variable
        else:
            self._coeffs, own = _trimmed(as_array(poly(c_or_r) if r else c_or_r)), "x"
        self._variable = own if variable is None else variable

    @property
    def coeffs(self) -> Any:
        return self._coeffs

    @coeffs.setter
    def coeffs(self, value: Any) -> None:
        if value is not self._coeffs:  # ``p.coeffs += 1`` assigns the same array.
            raise AttributeError("a poly1d keeps its array of coefficients; assign to p.coeffs[:]")

    @property
    def order(self) -> int:
        return len(self._coeffs) - 1

    @property
    def roots(self) -> Any:
        return roots(self._coeffs)

    @property
    def variable(self) -> str:
        return self._variable

    c = coef = coefficients = coeffs
    o = order
    r = roots

    def deriv(self, m: int = 1) -> Any:
        """The derivative of order `m`."""
        return polyder(self, m)

    def integ(self, m: int = 1, k: Any = 0) -> Any:
        """The integral of order `m`, with the constants `k`."""
        return polyint(self, m, k)

    def __call__(self, val: Any) -> Any:
        return polyval(self, val)

    def __len__(self) -> int:
        return self.order

    def __iter__(self) -> Iterator[Any]:
        yield from self._coeffs

    def __getitem__(self, power: int) -> Any:
        if 0 <= power <= self.order:
            return self._coeffs[self.order - power]
        return self._coeffs.dtype(0)

    def __setitem__(self, power: int, value: Any) -> None:
        if (power := operator.index(power)) < 0:
            raise ValueError(f"a polynomial has no negative powers, such as {power}")
        coefficients = _lengthened(self._coeffs, power + 1)
        coefficients[-1 - power] = value
        self._coeffs = coefficients

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self._coeffs, dtype, copy=copy)

    def __repr__(self) -> str:
        return repr(np.poly1d(self._coeffs._host()))

    def __str__(self) -> str:
        return str(np.poly1d(self._coeffs._host(), variable=self._variable))

    def __eq__(self, other: object) -> Any:
        if isinstance(other, Array):
            return other == self._coeffs
        if not _is_poly(other):
            return NotImplemented
        a, b = together(self, other)
        return a.shape == b.shape and bool(xp.all(a == b))

    def __ne__(self, other: object) -> Any:
        if isinstance(other, Array):
            return other != self._coeffs
        return not self == other if _is_poly(other) else NotImplemented

    def __neg__(self) -> poly1d:
        return poly1d(-self._coeffs)

    def __pos__(self) -> poly1d:
        return self

    def __pow__(self, power: Any) -> poly1d:
        if not isscalar(power) or int(power) != power or power < 0:
            raise ValueError(f"a polynomial's power is an integer from 0 up, not {power!r}")
        result = poly1d(1)
        for _ in range(power):
            result = polymul(self, result)
        return result

    __add__, __radd__ = polyadd, _reflected(polyadd, operator.add)
    __sub__, __rsub__ = polysub, _reflected(polysub, operator.sub)
    __mul__, __rmul__ = _times, _reflected(_times, operator.mul)
    __truediv__, __rtruediv__ = _over, _reflected(_over, operator.truediv)
