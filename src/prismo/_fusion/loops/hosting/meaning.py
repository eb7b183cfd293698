"""A device's operations in terms of NumPy's, for Python and for C alike."""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from ...ir.maps import DType
from ...ir.operations import COMPARISONS
from ...targets.remote import Remote
from ..kinds import NUMBERS, NUMPY, PYTHON, Known, UnfitError
from ..numbers import FLOAT, OPERATORS

_FUNCTIONS = """acos acosh asin asinh atan atan2 atanh ceil copysign cos cosh exp expm1 floor hypot
    isfinite isinf isnan log log10 log1p log2 logical_and logical_not logical_or logical_xor maximum
    minimum sin sinh sqrt square tan tanh trunc""".split()
_UFUNCS = {getattr(np, name): name for name in (*OPERATORS, *_FUNCTIONS)}
_FOR_COMPLEX = frozenset("abs add equal multiply negative not_equal positive subtract".split())
_DIVISIONS = frozenset(("floor_divide", "standard_floor_divide", "rounded_floor_divide"))
REDUCTIONS = {"sum": "biuf", "max": "biuf", "min": "biuf", "any": "b", "all": "b", "mean": "f"}
"""The kinds of dtype for which each has NumPy's dtype on every device."""
PRODUCTS = "dot", "matmul"
ON_WHOLES = frozenset((*REDUCTIONS, *PRODUCTS, "norm"))
_SPELLINGS = {name: name for name in (*REDUCTIONS, *PRODUCTS)} | {
    name: _UFUNCS[f] for name, f in vars(np).items() if type(f) is np.ufunc and f in _UFUNCS
}
METHODS = frozenset((*REDUCTIONS, "copy", "dot", "item"))
SIZES = "shape", "size", "ndim"
ON_NUMBERS = frozenset(
    id(f)
    for f in (*vars(math).values(), bool, int, float, complex, builtins.round, divmod)
    if callable(f) and f is not math.__loader__
)
"""By their `id`, the functions that take a device's scalar as Python's number, if at all."""


class Algebra(Protocol):
    def apply(self, ufunc: np.ufunc, *operands: Any) -> Any: ...

    def require(self, flag: Any) -> None:
        """Leave unless it is a single true value."""


class Plan(NamedTuple):
    dtypes: tuple[DType, ...]
    """What the operands are cast to."""
    ufunc: np.ufunc
    way: Callable[..., Any] | None = None
    """Given an `Algebra` and those operands, if there is more to it than the ufunc."""


_known: dict[tuple[int, Any], Known] = {}


def known(remote: Remote, f: Any) -> Any:
    """What stands for one of the library's functions that have a meaning here, or else `f`."""
    key = id(f), (remote, remote.target.device())
    if key not in _known:
        for module in (np, *(module for module, _ in remote.target.modules())):
            scope = vars(module)
            names = [name for spelling, name in _SPELLINGS.items() if scope.get(spelling) is f]
            names += ["norm"] * (module.linalg.norm is f)
            if names and remote.target.accepts(f):
                _known[key] = Known(names[0], f)
    return _known.get(key, f)


@cache
def plan(remote: Remote, name: str, function: Any, *classes: type) -> Plan | str:
    """For operands whose elements have these classes; or why there is none."""
    kinds = tuple(NUMPY.get(cls, cls) for cls in classes)
    refusal = f"{name} of {' and '.join(cls.__name__ for cls in classes)} is left to the device"
    ufunc = getattr(np, name)
    if type(ufunc) is not np.ufunc or ufunc not in _UFUNCS or len(kinds) != ufunc.nin:
        return refusal
    if remote.has_numpy_s_scalars:
        return refusal
    found = remote.signature(name, function or OPERATORS[name], kinds)
    if found is None or any(dtype.type not in NUMPY for dtype in (*found.inputs, found.output)):
        return refusal
    dtypes, kind = found.inputs, found.inputs[0].kind
    if kind == "c" and name not in _FOR_COMPLEX:
        return refusal
    if found.compares_exactly and name in COMPARISONS:
        is_wide = any(cls in (np.int64, np.uint64) for cls in classes)
        place = int(NUMPY.get(classes[0], FLOAT).kind == "f")
        return Plan((FLOAT, FLOAT), ufunc, _below(ufunc, place, 2.0**53) if is_wide else None)
    if ufunc.resolve_dtypes((*dtypes, None))[-1] != found.output:
        return refusal
    if found.takes_scalar is not None:
        return Plan(dtypes, ufunc, _below(ufunc, classes.index(float), remote.largest_addend))
    if kind == "f" and found.op in _DIVISIONS:
        return Plan(dtypes, ufunc, _rounded if found.op.startswith("rounded") else _finite)
    if found.op == "rounded_remainder":
        return Plan(dtypes, ufunc, _rest)
    if found.op != name:
        return refusal
    return Plan(dtypes, ufunc, _shifted(ufunc, dtypes[1]) if name.endswith("_shift") else None)


def planned(remote: Remote, name: str, function: Any, *classes: type) -> Plan:
    if isinstance(found := plan(remote, name, function, *classes), str):
        raise UnfitError(found)
    return found


def _below(ufunc: np.ufunc, place: int, limit: float) -> Callable[..., Any]:
    def way(algebra: Algebra, *operands: Any) -> Any:
        algebra.require(algebra.apply(np.less, algebra.apply(np.abs, operands[place]), limit))
        return algebra.apply(ufunc, *operands)

    return way


def _shifted(ufunc: np.ufunc, dtype: DType) -> Callable[..., Any]:
    """What a longer shift gives depends on the processor."""

    def way(algebra: Algebra, x: Any, count: Any) -> Any:
        algebra.require(algebra.apply(np.greater_equal, count, 0))
        algebra.require(algebra.apply(np.less, count, 8 * dtype.itemsize))
        return algebra.apply(ufunc, x, count)

    return way


def _finite(algebra: Algebra, x: Any, y: Any) -> Any:
    """For an infinity, the standard's quotient is not NumPy's."""
    for operand in x, y:
        algebra.require(algebra.apply(np.isfinite, operand))
    return algebra.apply(np.floor_divide, x, y)


def _rounded(algebra: Algebra, x: Any, y: Any) -> Any:
    return algebra.apply(np.floor, algebra.apply(np.divide, x, y))


def _rest(algebra: Algebra, x: Any, y: Any) -> Any:
    """What a rounded quotient leaves is the true remainder, if that quotient is the true one."""
    algebra.require(algebra.apply(np.greater, y, 0))
    algebra.require(algebra.apply(np.equal, _rounded(algebra, x, y), _finite(algebra, x, y)))
    return algebra.apply(np.remainder, x, y)


def check_reduction(remote: Remote, name: str, dtypes: list[DType], ranks: list[int]) -> None:
    """Also for a product or a norm, of whole arrays."""
    kinds = REDUCTIONS.get(name, "f")
    is_fit = len(dtypes) == 1 + (name in PRODUCTS) and len(set(dtypes)) == 1
    is_fit &= not remote.has_numpy_s_scalars
    if not (is_fit and dtypes[0].kind in kinds and all(0 < rank < 3 for rank in ranks)):
        raise UnfitError(f"this {name} is left to the device")


def own_numbers(remote: Remote) -> frozenset[type]:
    """The classes whose operations the device has no part in."""
    return frozenset(NUMBERS if remote.has_numpy_s_scalars else PYTHON)


def check_index(remote: Remote, cls: type) -> None:
    """With any other integer, a script's `numpy` may leave an element on the device."""
    if remote.has_numpy_s_scalars and cls not in (int, np.int32, np.int64):
        raise UnfitError(f"an index of {cls.__name__} is left to the device")


def check_store(source: DType, target: DType, is_single: bool) -> None:
    """A device's value is cast as C casts, which NumPy does too if the result is defined."""
    drops = source.kind == "c" and target.kind != "c"
    if drops or (source.kind == "f" and target.kind in "iu" and not is_single):
        raise UnfitError(f"a cast of {source} to {target} is left to the device")


def plain_class(remote: Remote, function: Any, dtype: DType) -> type:
    """The class of the number that one of the functions `ON_NUMBERS` makes of a scalar."""
    own: type = type(dtype.type(0).item())
    if function in (bool, int, float, complex):
        return own
    is_missing = function in (round, math.trunc) and not remote.scalars_are_indices
    if is_missing or function in (divmod, math.ldexp) or own in (bool, complex):
        raise UnfitError(f"{function.__name__} of a device's {dtype} is left to the device")
    return own if remote.scalars_are_indices else float


QUICK: dict[str, Callable[..., Any]] = {
    name: OPERATORS[name] for name in ("add", "subtract", "multiply", "divide", *COMPARISONS)
}
"""For real scalars of one dtype, these give the bits of the ufuncs."""
