"""The `numpy` that a script sees when it runs on a device. Its functions have NumPy's meaning."""

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, NamedTuple


class Facade(NamedTuple):
    numpy: ModuleType
    array_class: type
    obstacle: Callable[[], str | None]
    """Why nothing may be deferred just now, if that is so."""
    settle: Callable[[], None]
    """What has to follow each launch."""
    may_widen: Callable[[str, tuple[Any, ...], dict[str, Any]], bool]
    """Whether a call of this function or method may change the dtype of its first argument."""
    may_overflow: Callable[[Sequence[Any]], bool]
    """Whether a write to one of these values may find another too large for it, and so widen it."""
    is_extreme: Callable[[Any, str], bool]
    """Whether for this scalar's sake the operation of this name is done in doubles."""
    means_singles: Callable[[str, Sequence[Any], Sequence[Any]], bool | None]
    """Whether NumPy too gives singles, by operands and constants; None if those forbid kernels."""
    has_wide_elements: Callable[[Any], bool]
    """Whether the elements of this array of singles are given as doubles."""


FACADES: list[Facade] = []
"""The one that this process has, if any."""


def modules_for(cls: type) -> list[tuple[ModuleType, bool]]:
    return [(facade.numpy, False) for facade in FACADES if facade.array_class is cls]


def obstacle() -> str | None:
    return FACADES[0].obstacle() if FACADES else None
