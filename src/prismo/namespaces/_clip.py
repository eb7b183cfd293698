"""The rule of `clip`, for every backend.

The result keeps the dtype of the array, as the standard asks, unless a bound is of a higher kind.
There the standard is silent, and all promote as in NumPy. An integer bound beyond the range of the
dtype either binds nothing, or can be met by no value and is refused.
"""

from numbers import Integral, Real
from typing import Any, Literal, TypeAlias

import numpy as np

Side: TypeAlias = Literal["min", "max"]
DType: TypeAlias = np.dtype[Any]

SIDES: tuple[Side, Side] = ("min", "max")
_RANK = {"b": 0, "u": 1, "i": 1, "O": 1, "f": 2, "c": 3}
_SCALARS = (int, float, complex, np.generic)


def as_bound(bound: Any, own: type | None = None, to_own: Any = None) -> Any:
    """None, a scalar, or an array of NumPy's or of the class `own`. Objects in it are integers."""
    if bound is None or isinstance(bound, _SCALARS):
        return bound
    if type(bound) is own:  # A scalar of the MLX namespace is a `Real` too.
        return bound
    is_list = isinstance(bound, list | tuple)
    is_on_host = not _holds(bound, own) if is_list else isinstance(bound, np.ndarray | Real | str)
    if to_own is not None and not is_on_host:
        return to_own(bound)
    values = np.asanyarray(bound)
    # NumPy makes objects of huge integers, and floats of 2**63 and -1 together.
    if values.dtype.kind == "O" or (is_list and values.dtype.kind == "f"):
        items = np.asarray(bound, object)
        if all(isinstance(item, Integral) for item in items.flat):
            return items
        if None in items:
            raise TypeError("a bound of clip is None as a whole, or holds only numbers")
        return values.astype(float) if values.dtype.kind == "O" else values
    return values


def _holds(items: Any, own: type | None) -> bool:
    return any(_holds(x, own) if isinstance(x, list | tuple) else type(x) is own for x in items)


def promotes(dtype: DType, *bounds: Any) -> bool:
    """Whether one of these, as `as_bound` gives them, is of a higher kind than this dtype."""
    kinds = [np.dtype(_like(bound)).kind for bound in bounds if bound is not None]
    for kind in kinds:
        if kind not in _RANK or (kind == "c" and dtype.kind != "c"):
            raise TypeError(f"the bounds of clip must be real numbers for an array of {dtype}")
    return any(_RANK[kind] > _RANK[dtype.kind] for kind in kinds)


def _like(bound: Any) -> Any:
    if hasattr(bound, "dtype"):
        return bound.dtype
    return next(cls for cls in (bool, int, float, complex) if isinstance(bound, cls))


def common(dtype: DType, *bounds: Any) -> DType:
    """What NumPy promotes them to. A Python scalar counts by its kind alone."""
    likes = (_like(bound) for bound in bounds if bound is not None)
    weak = (
        like(0) if isinstance(like, type) else 0 if like.kind == "O" else like for like in likes
    )
    return np.result_type(dtype, *weak)


def result_dtype(dtype: DType, *bounds: Any) -> DType:
    return common(dtype, *bounds) if promotes(dtype, *bounds) else dtype


def may_be_unmet(own: DType, dtype: DType, side: Side) -> bool:
    """Whether a bound of the dtype `own` can exclude every value of `dtype`."""
    if dtype.kind not in "iu" or own.kind not in "iu":
        return own.kind == "O" and dtype.kind in "iu"
    bound, array = np.iinfo(own), np.iinfo(dtype)
    return bound.max > array.max if side == "min" else bound.min < array.min


def _nearest(bound: int, limits: Any, side: Side) -> int:
    if bound > limits.max if side == "min" else bound < limits.min:
        raise OverflowError(
            f"no value of {limits.dtype} meets the bound {side}={bound} of clip; "
            "cast the array to a wider dtype first"
        )
    return int(min(max(bound, limits.min), limits.max))


def check_met(tightest: int, dtype: DType, side: Side) -> None:
    _nearest(tightest, np.iinfo(dtype), side)


def check(bound: Any, dtype: DType, side: Side) -> None:
    """Refuse an array that holds a bound which cannot be met. It is read only if it might."""
    if bound.size and may_be_unmet(bound.dtype, dtype, side):
        check_met(int(bound.max() if side == "min" else bound.min()), dtype, side)


def fitted(bound: Any, dtype: DType, side: Side) -> Any:
    """A scalar, or an array that NumPy's ufuncs take, in a dtype whose kind is no lower."""
    if isinstance(bound, _SCALARS):
        if dtype.kind not in "iu":
            return dtype.type(bound)
        return dtype.type(_nearest(int(bound), np.iinfo(dtype), side))  # type: ignore[arg-type]
    check(bound, dtype, side)
    if may_be_unmet(bound.dtype, dtype, "max" if side == "min" else "min"):
        # In the bound's own dtype, since int64 with uint64 gives floats.
        end = np.array(getattr(np.iinfo(dtype), side), bound.dtype)[()]
        nearer = np.maximum if side == "min" else np.minimum
        bound = nearer(bound, end, dtype=bound.dtype.newbyteorder("="))
    return bound.astype(dtype, copy=False) if hasattr(bound, "astype") else dtype.type(bound)


def within(limits: Any, low: Any, high: Any) -> list[Any]:
    """The bounds, with each Python integer fitted to an `iinfo`. `torch.compile` can trace it."""
    return [
        _nearest(bound, limits, side) if type(bound) is int else bound
        for bound, side in zip((low, high), SIDES, strict=True)
    ]
