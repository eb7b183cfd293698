"""The rules for masks, for integer arrays as indices, and for single elements."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..._selection.data import to_numpy
from .. import costs
from ..costs import Price
from ..ir.maps import BOOL, INDEX, Access, Shape, index, part
from ..ir.nodes import Gather, Node, Select
from ..targets.base import Target
from ..trace import sampling
from ..trace.classes import ARRAYS, INTEGERS
from ..trace.pending import Pending
from ..trace.recorder import Recorder
from ..trace.step import Break, Retry, Step, broadcast
from .arguments import General, order_of, small
from .assigning import assigned, basic, written
from .base import ANOTHER_S, Rule, require_share
from .registry import Role, register

_ONLY_ELEMENTWISE = "this backend's kernels take no index but integers and slices"


def is_mask(key: Any) -> bool:
    described = (key.node or key.array) if type(key) is Pending else key
    return (_is_plain(described) or isinstance(described, Node)) and described.dtype == BOOL


class MaskedPart(NamedTuple):
    """What an index with one mask among integers and slices stands for."""

    parts: tuple[Any, ...] | None
    """The index of the view that the mask selects from; None for the whole array."""
    mask: Any
    axis: int
    """The view's axis at which the mask's begin."""


def masked_part(array: Any, key: Any) -> MaskedPart | None:
    """For a mask alone, and for NumPy's ``array[0, mask, 1:]`` if the mask fits."""
    if type(key) is not tuple:
        return MaskedPart(None, key, 0) if is_mask(key) else None
    places = [n for n, x in enumerate(key) if type(x) is np.ndarray]
    if len(places) != 1 or (mask := key[place := places[0]]).dtype != BOOL or not mask.ndim:
        return None
    before, after, shape = key[:place], key[place + 1 :], shape_of(array)
    if basic(others := before + after) is None or None in others:
        return None
    # An integer counts as an index array, and if those are apart their axis comes first.
    advanced = [n for n, x in enumerate(key) if n == place or type(x) in INTEGERS]
    skipped = len(shape) - mask.ndim - len(others) + (ellipses := others.count(...))
    if advanced[-1] - advanced[0] >= len(advanced) or skipped < 0 or ellipses > 1:
        return None
    first = place + (skipped - 1) * (... in before)
    if shape[first : first + mask.ndim] != mask.shape:
        return None
    parts = None if all(map(_is_whole, others)) else (*before, *[slice(None)] * mask.ndim, *after)
    return MaskedPart(parts, mask, first - (place - advanced[0]))


def viewed(recorder: Recorder, array: Any, parts: tuple[Any, ...] | None) -> Any:
    """The view of a `MaskedPart`; None if there is none."""
    if parts is None:
        return array
    if _is_waiting(array):
        return recorder.view(array, index(parts))
    try:
        return recorder.keep(array)[parts]
    except (IndexError, ValueError, OverflowError):
        return None


def _is_whole(part: Any) -> bool:
    return part is ... or (type(part) is slice and part.start is part.stop is part.step is None)


def shape_of(array: Any) -> Shape:
    """None of its axes, unless it is NumPy's or pending, and has a known size."""
    if type(array) is Pending:
        if array.node is not None:
            return array.node.shape if array.node.is_array else ()
        array = array.array
    return array.shape if type(array) is np.ndarray else ()


def is_sparse(recorder: Recorder, array: Any, mask: Any, *, writes: bool = False) -> bool:
    """Whether NumPy goes through a mask sooner than a kernel, with no work to finish first."""
    array, mask = (x.array if type(x) is Pending else x for x in (array, mask))
    if not (recorder.floor and type(array) is type(mask) is np.ndarray and mask.size):
        return False
    if recorder.state.operations and array.size <= costs.SHORT_PASS:
        return False
    return (
        recorder.is_current(mask)
        and sampling.share(mask) < costs.sparse_share(array.size // mask.size)
        and (recorder.is_untouched(array) if writes else recorder.is_current(array))
    )


def _is_plain(value: Any) -> bool:
    return (cls := type(value)) in ARRAYS and cls is ARRAYS[cls].array_class


class _Element(Rule):
    """A copy of a 0-d view."""

    def _build(self, step: Step, params: Any) -> Node:
        if not step.target.is_general:
            raise Break("it reads one element")
        return step.graph.laid_out(step.node(0), ())


class _Select(Rule):
    """``x[mask]`` or ``x[:, mask]``. Its size is unknown, so it keeps the array's shape."""

    price = Price(element=1)

    def _build(self, step: Step, axis: Any) -> Node:
        if not (step.target.is_general and step.target.takes_indices):
            raise Break(_ONLY_ELEMENTWISE)
        x, mask = step.node(0), step.node(1)
        if not (_has_axes(x.shape, mask, axis) and step.is_plain(0)):
            raise Break("the mask has another shape than the array")
        step.shape([0])
        step.limit([0, 1])
        if x.shape != mask.shape:
            if x.order or step.target.array_class is not np.ndarray:
                raise Break("kernels select rows only from NumPy's arrays in C order")
            require_share(step, mask, costs.sparse_share(x.size // mask.size))
        return step.graph.selected(x, mask, axis)


def _has_axes(shape: Shape, mask: Node, axis: int) -> bool:
    return () != mask.shape == shape[axis : axis + len(mask.shape)]


class _AssignWhere(Rule):
    """``x[mask] = value``, for one value or row, or for those selected by the same mask."""

    writes, price, takes_selections = True, Price(element=1), True

    def _build(self, step: Step, axis: Any) -> Node | None:
        if not step.target.is_general:
            raise Break(_ONLY_ELEMENTWISE)
        graph, out, given = step.graph, step.operands[0], step.operands[2]
        if isinstance(step.operands[1], Select):
            raise Retry(1)
        mask = step.node(1)
        if not _has_axes(out.shape, mask, axis) or 0 in out.shape:
            raise Break("the mask has another shape than the array")
        step.limit([1, 2])
        row = len(out.shape) - axis - len(mask.shape)
        if isinstance(given, Select):
            if given.shape != out.shape:
                raise Retry(2)
            step.require_mask(2, mask, axis)
            step.operands = (out, mask, given.args[0])
        elif not step.is_scalar(2) and given.shape:
            is_row = step.fits_rows(2, row) and np.can_cast(given.dtype, out.dtype)
            if not is_row or broadcast(given.shape, out.shape) != out.shape:
                raise Break("how many values it takes depends on the mask")
        with graph.only_where(step.widened(mask, out.shape, axis)):
            value = graph.cast(assigned(step, 2, out.dtype), out.dtype)
        mask = graph.view(mask, index((..., *[None] * row))) if row else mask
        return written(step, graph.compute("where", mask, value, step.node(0)))


class _Gather(Rule):
    """The first operand, with the others as the indices of some of its axes."""

    price = Price(element=1)

    def _build(self, step: Step, params: Any) -> Node:
        axes, is_in_order = params
        graph, (table, *_) = step.graph, step.operands
        if not (step.target.is_general and step.is_plain(0)):
            raise Break(_ONLY_ELEMENTWISE)
        step.limit(range(1, len(step.operands)))
        indices = [step.node(place) for place in range(1, len(step.operands))]
        picked = broadcast(*(x.shape for x in indices))
        others = [axis for axis in range(len(table.shape)) if axis not in axes]
        # The indices' axes take their place if they are neighbours, and otherwise come first.
        first = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
        shape, strides = ([part[axis] for axis in others] for part in (table.shape, table.strides))
        shape[first:first], strides[first:first] = picked, [0] * len(picked)
        if 0 in shape:
            raise Break("its result is empty")
        step.check_size(math.prod(shape))
        offset: Node | None = graph.counter(tuple(shape), tuple(strides)) if others else None
        for axis, x in zip(axes, indices, strict=True):
            term = self._offset(step, x, table.shape[axis], table.strides[axis])
            term = graph.view(term, index((..., *[None] * (len(others) - first))))
            offset = term if offset is None else graph.compute("add", offset, term)
        assert offset is not None
        order = (
            () if is_in_order or not graph.traits.keeps_layout else self._order(step, axes, indices)
        )
        return graph.add(Gather, table.dtype, tuple(shape), (offset,), order, table)

    def _offset(self, step: Step, x: Node, length: int, stride: int) -> Node:
        graph = step.graph
        if step.target.wraps_indices:
            x = graph.compute("wrapped", graph.cast(x, INDEX), graph.constant(length, INDEX))
            return graph.compute("multiply", x, graph.constant(stride, INDEX))
        if graph.traits.is_memory and length < 2**31 and 0 <= stride < 2**31:
            numbers = (graph.constant(n, INDEX) for n in (length, stride))
            return graph.compute("short_offset", graph.cast(x, INDEX), *numbers)
        x, (zero, end, last) = (
            graph.cast(x, INDEX),
            (graph.constant(n, INDEX) for n in (0, length, length - 1)),
        )
        x = graph.compute(
            "where", graph.compute("less", x, zero, dtype=BOOL), graph.compute("add", x, end), x
        )
        # The indices have been checked. This is for a thread that changes them meanwhile.
        x = graph.compute("minimum", graph.compute("maximum", x, zero), last)
        return graph.compute("multiply", x, graph.constant(stride, INDEX))

    def _order(self, step: Step, axes: tuple[int, ...], indices: list[Node]) -> Shape:
        table: Access = step.operands[0]
        key: list[Any] = [slice(None)] * len(table.shape)
        for axis, x in zip(axes, indices, strict=True):
            key[axis] = small(x) * 0
        return order_of(step, small(step.node(0))[tuple(key)])


class _Pick(Rule):
    """``x[:, [2, 0, 1]]`` and its kin, as slices that are joined."""

    price = Price(2000, element=1)

    def _build(self, step: Step, params: Any) -> Node:
        (axis, runs), graph = params, step.graph
        if step.target.array_class is not np.ndarray:
            raise Break(_ONLY_ELEMENTWISE)
        step.shape([0])
        x = step.node(0)
        joined = graph.joined([graph.view(x, part(axis, *run)) for run in runs], axis)
        example = small(x)[(*[slice(None)] * axis, [0] * min(joined.shape[axis], 2))]
        return graph.laid_out(joined, order_of(step, example))


ELEMENT, SELECT, ASSIGN_WHERE = _Element("getitem"), _Select("getitem"), _AssignWhere("setitem")
_GATHER, _PICK = _Gather("getitem"), _Pick("getitem")


def pick(recorder: Recorder, array: Any, key: Any) -> Any:
    """``array[key]``, if the key takes all axes but one, and for that has a few slices' indices.

    They are a list for a short axis, or an array such as ``np.roll(np.arange(n), 1)``.
    """
    parts, shape = key if type(key) is tuple else (key,), shape_of(array)
    axes = [n for n, x in enumerate(parts) if not _is_whole(x)]
    ellipses = [n for n, x in enumerate(parts) if x is ...]
    if len(axes) != 1 or len(ellipses) > 1 or len(parts) - len(ellipses) > len(shape):
        return None
    places = parts[axis := axes[0]]
    if ellipses and ellipses[0] < axis:
        axis += len(shape) - len(parts)
    if not (length := shape[axis]):
        return None
    row = math.prod(shape) // length
    if _is_list(places):
        is_short = max(len(places), length) <= costs.SHORT_AXIS
        fits = is_short and -length <= min(places) <= max(places) < length
        runs = tuple([(n % length, n % length + 1) for n in places]) if fits else ()
    elif type(places) is np.ndarray and row >= costs.SHIFTED_ROW:
        runs = _runs(recorder, places, length) if row * length >= recorder.floor else ()
    else:
        return None
    if not runs or row * len(places) < recorder.floor:
        return None
    return recorder.record(_PICK, (array,), (axis, runs))


def _runs(recorder: Recorder, places: Any, length: int) -> tuple[tuple[int, int], ...]:
    """The start and the stop of each, if the indices are those of a whole axis, shifted."""
    is_vector = places.ndim == 1 and places.dtype == INDEX
    if not (is_vector and 2 < len(places) <= length + 4 <= len(places) + 8):
        return ()
    if not recorder.is_current(places):
        return ()
    (cuts,) = (places[1:] != places[:-1] + 1).nonzero()
    if len(cuts) > 2:
        return ()
    firsts, runs = [0, *(cuts + 1).tolist(), len(places)], []
    for first, end in pairwise(firsts):
        stop = (start := int(places[first])) + end - first
        if start < -length or stop > length:
            return ()
        runs += [(start + length, min(stop, 0) + length)] * (start < 0)
        runs += [(max(start, 0), stop)] * (stop > 0)
    return tuple(runs)


def with_arrays(array: Any, key: Any) -> Any:
    """The key, with each long list of integers as the array that NumPy would make of it."""
    if type(array) is not np.ndarray:
        return key
    if type(key) is tuple:
        return tuple(map(_converted, key)) if list in map(type, key) else key
    return _converted(key)


def _converted(part: Any) -> Any:
    is_long = _is_list(part) and len(part) > costs.SHORT_AXIS
    return array if is_long and (array := np.array(part)).dtype == INDEX else part


def _is_list(part: Any) -> bool:
    return type(part) is list and {*map(type, part)} == {int}


def gather(recorder: Recorder, array: Any, key: Any, is_in_order: bool = False) -> Any:
    """``array[key]``, if the key has integer arrays and otherwise only integers and slices."""
    array = recorder.keep(array)
    recorder.refusal = "kernels do not take this index"
    if (target := _gathering(array)) is None:
        return None
    # CuPy's indices wrap around, so their values are not needed yet.
    wraps = target.wraps_indices and not target.checks_indices
    parts = [
        part if wraps and _is_waiting(part) else recorder.keep(part)
        for part in (key if type(key) is tuple else (key,))
    ]
    places = [n for n, part in enumerate(parts) if type(part) in (type(array), Pending)]
    operands = [parts[n] for n in places]
    indices: list[Any] = [x.node if type(x) is Pending else x for x in operands]
    plain = tuple(slice(None) if n in places else part for n, part in enumerate(parts))
    if not (indices and basic(plain)) or any(part is None for part in plain):
        return None
    if not all(
        x.dtype.kind in "iu" and x.dtype != np.uint64 and x.shape and x.size for x in indices
    ):
        return None
    # An integer counts as an index array for where the result's axes go.
    advanced = [n for n, part in enumerate(parts) if n in places or type(part) in INTEGERS]
    is_spread = advanced[-1] - advanced[0] >= len(advanced)
    if is_spread and (len(advanced) > len(places) or Ellipsis in plain):
        return None
    try:
        table = array[plain]
    except (IndexError, ValueError):
        return None
    skipped = array.ndim - len(plain)
    axes = tuple(
        sum(1 + skipped if part is ... else type(part) is slice for part in plain[:n])
        for n in places
    )
    picked = math.prod(table.shape[axis] for axis in axes)
    if not picked or max(x.size for x in indices) * (table.size // picked) < recorder.floor:
        recorder.refusal = ""
        return None
    if wraps:
        return recorder.record(_GATHER, (table, *operands), (axes, is_in_order))
    if recorder.floor and table.size // picked >= costs.LONG_ROW:
        recorder.refusal = "NumPy copies such long rows faster"
        return None
    if not all(map(recorder.is_current, indices)):
        recorder.flush()
    if not all(_is_within(x, table.shape[axis]) for x, axis in zip(indices, axes, strict=True)):
        recorder.refusal = "an index is out of range"
        return None
    return recorder.record(_GATHER, (table, *indices), (axes, is_in_order))


def _gathering(array: Any) -> Target | None:
    """The target whose kernels gather from it, if there is one."""
    if not _is_plain(array):
        return None
    target = ARRAYS[type(array)].current(array)
    return target if target.takes_indices and not target.objects_to_views(array) else None


def _is_waiting(value: Any) -> bool:
    return type(value) is Pending and value.node is not None and value.node.is_array


def _is_within(x: Any, length: int) -> bool:
    x = x if type(x) is np.ndarray or ARRAYS[type(x)].checks_indices else to_numpy(x)
    # Seen as unsigned, a negative number is large, so one pass is usually enough.
    is_wide = type(x) is np.ndarray and x.dtype.isnative and x.itemsize == 8
    if is_wide and x.view(np.uint64).max() < length:
        return True
    return -length <= int(x.min()) and int(x.max()) < length


@register("take", inputs=3)
class Take(General):
    is_positional = False

    def is_wanted(self, recorder: Recorder, args: Sequence[Any]) -> bool:
        return bool(recorder.wants(args[:1]) or recorder.wants(args[1:2]))

    def call(self, recorder: Recorder, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        is_numpy_s = self.model in (np.take, np.ndarray.take)
        if (
            len(args) not in (2, 2 + is_numpy_s)
            or options.keys() - {"axis"}
            or len(args) + len(options) > 3
        ):
            return self._refuse(recorder)
        array = recorder.keep(args[0])
        axis: Any = (*args[2:], *options.values(), None)[0]
        if (target := _gathering(array)) is None or not array.ndim:
            return self._refuse(recorder)
        if not self.is_for(target):
            return self._refuse(recorder, ANOTHER_S)
        if axis is None and (
            array.ndim == 1 or (is_numpy_s and target.storage(array).flags.c_contiguous)
        ):
            array, axis = array.reshape(-1), 0
        if type(axis) not in INTEGERS or not -array.ndim <= axis < array.ndim:
            return self._refuse(recorder)
        return gather(recorder, array, (*[slice(None)] * (axis % array.ndim), args[1]), True)


@register("take_along_axis", Role.COMPUTE)
class TakeAlongAxis(Take):
    """NumPy indexes each other axis with a range."""

    def call(self, recorder: Recorder, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        given = *args, *options.values()
        if len(args) < 2 or len(given) != 3 or options.keys() - {"axis"}:
            return self._refuse(recorder)
        array, places, axis = map(recorder.keep, given)
        if not (type(array) is type(places) is np.ndarray and self.function is np.take_along_axis):
            return self._refuse(recorder)
        if (
            type(axis) is not int
            or array.ndim != places.ndim
            or not -array.ndim <= axis < array.ndim
        ):
            return self._refuse(recorder)
        key: list[Any] = [*np.indices(array.shape, sparse=True)]
        key[axis] = places
        return gather(recorder, array, tuple(key))
