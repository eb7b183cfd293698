"""Reading and writing through masks, lists and arrays of indices."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from . import elementwise, masks, nests, views
from .code import Code
from .kinds import NONE, UnfitError
from .numbers import INT
from .numpy_loops import WARNS
from .rules import WRITERS
from .values import Map, Number, Parts, Value, View

_MOST_COPIED = 1 << 14  # elements: `add.at` in Python takes no longer than a copy of more


class _Places(NamedTuple):
    offsets: View
    """In bytes, for each element of the indices."""
    rest: View
    """What lies at offset 0, along the axes that are sliced."""
    first: int
    """Where NumPy puts the axes of the indices among those."""

    def order(self) -> list[int]:
        """For each axis that NumPy shows, which it is if those of the indices come first."""
        count = len(self.offsets.shape)
        others = list(range(count, count + len(self.rest.shape)))
        return [*others[: self.first], *range(count), *others[self.first :]]


def _parts(key: Value) -> tuple[Value, ...]:
    return key.items if isinstance(key, Parts) and key.cls is tuple else (key,)


def _is_array(x: Value) -> bool:
    return isinstance(x, View | Map) or elementwise.is_list(x)


def is_advanced(key: Value) -> bool:
    return any(map(_is_array, _parts(key)))


def _only(x: View, key: Value, kinds: str) -> Any:
    """The one array in a key, if it is of these kinds and takes all the axes."""
    index, *others = _parts(key)
    if others or not isinstance(index, View | Map) or index.dtype.kind not in kinds:
        return None
    return index if len(x.shape) == (len(index.shape) if kinds == "b" else 1) else None


def _checked(code: Code, index: str, length: str) -> str:
    place = code.let("u64", f"{index} < 0 ? {index} + {length} : {index}")
    code.leave_if(f"{place} >= (u64){length}", views.OUT_OF_RANGE)
    return f"(i64){place}"


def _indices(code: Code, given: Value, length: str) -> View:
    x = elementwise.stored(code, given)
    if x.dtype.kind == "b" and len(x.shape) == 1:
        code.leave_if(f"{x.shape[0]} != {length}", "a mask has another shape than its array")
        return masks.places(code, x)
    if x.dtype.kind not in "iu" or x.dtype == np.uint64:
        raise UnfitError(f"{x.dtype} with {len(x.shape)} axes is not compiled as an index")
    views.require_c_order(code, x)
    return x


def _located(code: Code, x: View, key: Value) -> _Places:
    parts = _parts(key)
    basic = Parts(tuple, tuple(views.WHOLE if _is_array(part) else part for part in parts))
    view, axis = views.indexed(code, x, basic), 0
    arrays: dict[int, View] = {}
    starts: dict[int, int] = {}  # Beside arrays, an integer counts as one of them.
    for number, part in enumerate(parts):
        if _is_array(part) or isinstance(part, Number):
            starts[number] = axis
        if _is_array(part):
            arrays[axis] = _indices(code, part, view.shape[axis])
        if part == views.ELLIPSIS:
            axis += len(x.shape) + 1 - sum(other != NONE for other in parts)
        elif not isinstance(part, Number):
            axis += 1
    shape = elementwise.broadcast(code, [index.shape for index in arrays.values()])

    def offset(*texts: str) -> str:
        pairs = zip(arrays, texts, strict=True)
        return " + ".join(
            f"{_checked(code, text, view.shape[n])} * {view.strides[n]}" for n, text in pairs
        )

    offsets = nests.copied(code, nests.Gather(INT, shape, offset, (*arrays.values(),)), False)
    rest = views.permuted(view, [n for n in range(len(view.shape)) if n not in arrays])
    are_neighbours = max(starts) - min(starts) < len(starts)
    return _Places(offsets, rest, starts[min(starts)] if are_neighbours else 0)


def _part(code: Code, x: View, places: list[str]) -> View:
    """What lies at these indices along its first axes."""
    count = len(places)
    data = code.let("char *", nests.address(views.permuted(x, range(count)), places))
    return replace(x, data=data, shape=x.shape[count:], strides=x.strides[count:])


def _at(code: Code, found: _Places, places: list[str]) -> View:
    offset = nests.element(code, found.offsets, places)
    return replace(found.rest, data=code.let("char *", f"{found.rest.data} + {offset}"))


def read(code: Code, x: View, key: Value) -> View:
    if mask := _only(x, key, "b"):
        return masks.selected(code, x, mask)
    if indices := _only(x, key, "i"):

        def item(index: str) -> str:
            place = _checked(code, index, x.shape[0])
            return views.loaded(code, x.dtype, f"{x.data} + {place} * {x.strides[0]}")

        for part in nests.leaves(indices):
            views.require_c_order(code, part)
        return nests.copied(code, nests.Gather(x.dtype, indices.shape, item, (indices,)), False)
    found = _located(code, x, key)
    views.require_c_order(code, found.rest)
    out = views.new(code, x.dtype, found.offsets.shape + found.rest.shape)
    with nests.nest(code, found.offsets.shape) as places:
        nests.fill(code, _part(code, out, places), _at(code, found, places))
    return views.permuted(out, found.order()) if found.first else out


def write(code: Code, x: View, key: Value, given: Value) -> None:
    is_list = elementwise.is_list(given)
    value = elementwise.listed(code, given, x.dtype) if is_list else elementwise.operand(given)
    if mask := _only(x, key, "b"):
        masks.assign(code, x, mask, value)
        return
    views.require_writable(code, x)
    found, source = _located(code, x, key), elementwise.cast(code, value, x.dtype)
    for index in _parts(key):
        if isinstance(index, View):
            code.leave_if(views.overlap(x, index), "an array overlaps its indices")
    shape, order = found.offsets.shape + found.rest.shape, found.order()
    if isinstance(value, View):
        code.leave_if(views.overlap(x, value), "a copy overlaps its source")
    if not isinstance(source, str):
        if len(found.offsets.shape) > 1:  # Their layout would say which of two equal ones wins.
            raise UnfitError("it assigns an array through indices with several axes")
        elementwise.require_fit(code, source.shape, [shape[n] for n in order])
        source = source if isinstance(source, View) else nests.copied(code, source, False)
        source = views.permuted(views.padded(source, len(shape)), np.argsort(order).tolist())
    code.spend(views.size(shape))
    with nests.nest(code, found.offsets.shape) as places:
        part = source if isinstance(source, str) else _part(code, source, places)
        nests.fill(code, _at(code, found, places), part)


def add_at(code: Code, a: Value, indices: Value, b: Value, /) -> Value:
    """`np.add.at`. It works on a copy, so that it can leave after an error."""
    if not (isinstance(a, View) and is_advanced(indices)):
        raise UnfitError("add.at is compiled for an array and arrays of indices")
    views.require_writable(code, a)
    terms: Any = elementwise.operand(b)
    own = elementwise.common_dtype([terms])
    if np.promote_types(own, a.dtype) != a.dtype or a.dtype.kind not in "fi":
        raise UnfitError("add.at is compiled for real terms that fit its array")
    code.leave_if(
        f"{views.size(a.shape)} > {_MOST_COPIED} || {views.is_scattered(a)}", views.LAYOUT
    )
    found = _located(code, copy := nests.copied(code, a, keeps_order=False), indices)
    if len(found.offsets.shape) > 1 or found.first:
        raise UnfitError("add.at is compiled for vectors of indices along the first axes")
    shape, terms = found.offsets.shape + found.rest.shape, elementwise.cast(code, terms, a.dtype)
    if not isinstance(terms, str):
        elementwise.require_fit(code, terms.shape, shape)
        terms = elementwise.stored(code, terms)
    code.spend(views.size(shape))
    with nests.nest(code, shape) as places:
        row = _at(code, found, places[:1])
        pair = (nests.element(code, row, places[1:]), nests.element(code, terms, places))
        total = code.formula("add", a.dtype, *((a.dtype, text) for text in pair))
        code.add(f"AT({code.type(a.dtype)}, {nests.address(row, places[1:])}) = {total};")
    code.leave_if(nests.errors_in(copy), WARNS)
    nests.fill(code, a, copy)
    return NONE


WRITERS.add(add_at)
