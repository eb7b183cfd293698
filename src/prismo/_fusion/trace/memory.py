"""Finding the arrays that only the recorder still refers to, by their reference counts."""

from collections.abc import Iterable
from sys import getrefcount
from typing import Any

from ..targets.base import Target


def dropped(arrays: list[Any], target: Target, slots: Iterable[int]) -> tuple[int, ...]:
    """Those of these arrays, which own their memory, that nobody else can reach."""
    owners = _dropped_owners(arrays, target)
    return tuple([slot for slot in slots if id(arrays[slot]) in owners])


def count_dropped(arrays: list[Any], target: Target) -> int:
    """How many pieces of memory would be free without the recorder, of those that matter."""
    if not (sizes := _dropped_owners(arrays, target).values()):
        return 0
    largest = max([array.size for array in arrays])
    return sum([8 * size >= largest for size in sizes])


def _dropped_owners(arrays: list[Any], target: Target) -> dict[int, int]:
    """The size of each, by its `id`."""
    counts = list(map(getrefcount, arrays))
    bases = list(map(target.base, arrays))
    # For each owner, the references that this accounts for, and the place of one that leads to it.
    known: dict[int, list[int]] = {}
    for slot, identity in enumerate(map(id, bases)):
        if identity == _NONE:
            known.setdefault(id(arrays[slot]), [0, slot])[0] += 1
        else:  # The view refers to it, and so does `bases`.
            known.setdefault(identity, [0, slot])[0] += 2 if counts[slot] == ALONE else -_MANY
    cls: Any = target.array_class
    owners = [arrays[slot] if bases[slot] is None else bases[slot] for _, slot in known.values()]
    totals = list(map(getrefcount, owners))
    return {
        id(owner): owner.size
        for owner, total, (own, _) in zip(owners, totals, known.values(), strict=True)
        if total == ALONE + own and type(owner) is cls and target.base(owner) is None
    }


_NONE, _MANY = id(None), 1 << 40
(ALONE,) = map(getrefcount, [object()])
