"""Finding the arrays that only the recorder still refers to, by their reference counts."""

from collections import Counter
from collections.abc import Iterable, Sequence
from sys import getrefcount
from typing import Any
from weakref import getweakrefcount

from .. import costs
from ..ir.maps import Form
from ..ir.nodes import Node
from ..targets.base import Target


def dropped(arrays: list[Any], target: Target, slots: Iterable[int]) -> tuple[int, ...]:
    """Those of these arrays, which own their memory, that nobody else can reach."""
    owners = _dropped_owners(arrays, target)
    return tuple([slot for slot in slots if id(target.storage(arrays[slot])) in owners])


def spare(
    arrays: list[Any], target: Target, forms: Sequence[Form], wanted: Sequence[Node]
) -> tuple[int, ...]:
    """The slots of the dropped arrays that could be handed on as some of these values."""
    if target.wraps_storage or not target.traits.is_memory:
        return ()
    needed = [node.form() for node in wanted if node.size >= costs.SPARE]
    if not (needed and (slots := [n for n, form in enumerate(forms) if form in needed])):
        return ()
    found = {id(arrays[slot]): slot for slot in dropped(arrays, target, slots)}
    return tuple([slot for slot in found.values() if _is_as_new(arrays[slot], forms[slot])])


def _is_as_new(array: Any, form: Form) -> bool:
    """The function may have changed its flags or its shape since it was taken in."""
    is_same = array.dtype is form.dtype and (array.shape, array.strides) == form[1:3]
    is_plain = array.flags.writeable and array.dtype.isbuiltin == 1
    return is_same and is_plain and not getweakrefcount(array)


def count_dropped(arrays: list[Any], target: Target) -> int:
    """How many pieces of memory would be free without the recorder, of those that matter."""
    if not (sizes := _dropped_owners(arrays, target).values()):
        return 0
    largest = max([array.size for array in arrays])
    return sum([8 * size >= largest or size >= costs.WORTH_FREEING for size in sizes])


def _dropped_owners(arrays: list[Any], target: Target) -> dict[int, int]:
    """The size of each, by its `id`."""
    classes: Any = (target.array_class,)
    further = [0] * len(arrays)
    if target.wraps_storage:
        arrays, further = _unwrapped(arrays, target)
        classes = set(map(type, arrays))
    counts = list(map(getrefcount, arrays))
    bases = list(map(target.base, arrays))
    # For each owner, the references that this accounts for, and the place of one that leads to it.
    known: dict[int, list[int]] = {}
    for slot, identity in enumerate(map(id, bases)):
        if identity == _NONE:
            known.setdefault(id(arrays[slot]), [0, slot])[0] += 1 + further[slot]
        else:  # The view refers to it, and so does `bases`.
            is_alone = counts[slot] == ALONE + further[slot]
            known.setdefault(identity, [0, slot])[0] += 2 if is_alone else -_MANY
    owners = [arrays[slot] if bases[slot] is None else bases[slot] for _, slot in known.values()]
    totals = list(map(getrefcount, owners))
    return {
        id(owner): owner.size
        for owner, total, (own, _) in zip(owners, totals, known.values(), strict=True)
        if total == ALONE + own and type(owner) in classes and target.base(owner) is None
    }


def _unwrapped(arrays: list[Any], target: Target) -> tuple[list[Any], list[int]]:
    """Each array's storage, and how many references the recorder has to that beside the list's.

    The arrays that are held only by way of these come after them.
    """
    listed = {*map(id, arrays), _NONE}
    others = list({id(x): x for x in map(target.holder, arrays) if id(x) not in listed}.values())
    counts = [*map(getrefcount, arrays), *map(getrefcount, others)]
    pairs = list(zip(arrays + others, counts, strict=True))
    held = Counter(id(target.holder(x)) for x, count in pairs if count == ALONE)
    is_own = [target.storage(x) is x or count == ALONE + held[id(x)] for x, count in pairs]
    return [target.storage(x) for x, _ in pairs], list(map(int, is_own))


_NONE, _MANY = id(None), 1 << 40
(ALONE,) = map(getrefcount, [object()])
