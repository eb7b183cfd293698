"""Taking several arrays that are to meet, so that none is rounded on the way."""

from __future__ import annotations

from typing import Any

from .._core._convert import as_array, common_dtype, to_array, unrounded
from .._core._dtypes import DOUBLES, DType
from .common import check_cast


def together(values: Any, dtype: DType | None = None) -> list[Any]:
    """An array for each. Beside a double, or on their way to one, Python's floats are doubles."""
    if not hasattr(values, "__getitem__"):
        raise TypeError(f"the arrays must be in a sequence, not a {type(values).__name__!r}")
    given = list(values)
    arrays = list(map(as_array, given))
    if dtype in DOUBLES or common_dtype(*{x._dtype: x for x in arrays}.values()) in DOUBLES:
        return unrounded(given, arrays)  # type: ignore[no-any-return]
    return arrays


def cast_each(values: Any, dtype: DType, casting: str) -> list[Any]:
    """An array of this dtype for each, if the rule allows. Python's floats get there directly."""
    arrays = together(values)
    for x in arrays:
        check_cast(x.dtype, dtype, casting)
    pairs = zip(values, arrays, strict=True)
    return [to_array(given if _has_floats(given, x) else x, dtype) for given, x in pairs]


def _has_floats(given: Any, array: Any) -> bool:
    is_python = isinstance(given, list | tuple | float | complex)
    return is_python and array._dtype.kind in "fc"
