"""Under ``prismo run``, which arrays of singles stand for the doubles that NumPy would have.

All do, but for those marked as meant. The mark is on the owner of the memory, so views share it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from types import FrameType

from . import _styles
from ._array import Array
from ._dtype_objects import PUBLIC, STAND_INS, DataType
from ._dtypes import DType, complex64, float32
from ._reinterpreting import owner_of


def pose_as_numpy(is_program: Callable[[FrameType], bool]) -> None:
    _styles.is_posing, _styles.is_program = True, is_program
    Array.dtype = property(lambda x: public(x._dtype, is_meant(x)))  # type: ignore[assignment, method-assign]


def name_doubles() -> None:
    _styles.names_doubles = True


def public(dtype: DType, is_meant: bool) -> DataType:
    is_standing_in = _styles.is_posing and not is_meant and dtype in STAND_INS
    return STAND_INS[dtype] if is_standing_in else PUBLIC[dtype]


def is_meant(x: Array) -> bool:
    """Whether it has singles, and would under NumPy too."""
    return _styles.is_posing and has_singles(x) and not stands_for_doubles(x)


def has_singles(x: Array) -> bool:
    return x._dtype is float32 or x._dtype is complex64


def stands_for_doubles(x: Array) -> bool:
    """A view of integers as singles does not."""
    if not (_styles.is_posing and (x._dtype is float32 or x._dtype is complex64)):
        return False
    if x._held is None and not has_singles(x := owner_of(x)):
        return False
    return not getattr(x, "_is_meant", False)


def declare(x: Array, is_meant: bool, sources: Iterable[object] = ()) -> Array:
    """Say which kind a result's singles are, unless it only shows the memory of a source."""
    if has_singles(x) and is_meant is stands_for_doubles(x):
        owner = owner_of(x)
        if not any(type(y) is Array and owner_of(y) is owner for y in sources):
            owner._is_meant = is_meant
    return x
