"""The loops that compute a formula's elements, and the order in which NumPy lays out a result."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from . import apart, views
from .code import Code
from .numpy_loops import WARNS
from .values import Map, View

Source: TypeAlias = Map | View | str
"""A text is one value for all elements."""

_SHORT = 12  # operations and arrays: a vector's loop with more stands apart
_REUSED = 256 << 10  # bytes: from here on, NumPy may write a result over a temporary operand


class Safe(Map):
    """Its own operation has no errors."""


class Gather(Safe):
    """Its loop may be left, and so cannot be vectorised."""


def same(x: View | Map, shape: tuple[str, ...] | None = None) -> Map:
    """Its elements, spread over a shape."""
    return Safe(x.dtype, shape or x.shape, str, (x,))


def within(x: Source) -> Iterator[View | Map]:
    if not isinstance(x, str):
        yield x
    if isinstance(x, Map):
        for part in x.operands:
            yield from within(part)


def leaves(x: Source) -> list[View]:
    return list(dict.fromkeys(part for part in within(x) if isinstance(part, View)))


def has_gather(x: Source) -> bool:
    return any(isinstance(part, Gather) for part in within(x))


def can_fail(x: Source) -> bool:
    return any(type(part) is Map for part in within(x))


def with_leaves(x: Source, change: Callable[[View], View]) -> Any:
    if isinstance(x, Map):
        return replace(x, operands=tuple(with_leaves(part, change) for part in x.operands))
    return change(x) if isinstance(x, View) else x


def transposed(x: Source) -> Any:
    """A matrix, or what is broadcast to one."""
    if isinstance(x, str):
        return x
    shape = (*x.shape[::-1], "1")[:2]
    if isinstance(x, Map):
        return replace(x, shape=shape, operands=tuple(map(transposed, x.operands)))
    return replace(x, shape=shape, strides=(*x.strides[::-1], "0")[:2], serial="")


# Layouts


def is_turned(code: Code, x: Map | View) -> bool:
    """Whether NumPy would give a matrix in Fortran's order. For any but that and C's, it leaves."""
    matrices = [part for part in leaves(x) if _is_matrix(part)]
    if len(x.shape) != 2 or not any(part.is_turned for part in matrices):
        for part in leaves(x):
            views.require_c_order(code, part)
        return False
    for part in matrices:  # An operand with a stride of 0 has no say.
        outer, inner = (f"__builtin_llabs({n})" for n in part.strides[:: 1 - 2 * part.is_turned])
        test = f"{part.shape[0]} > 1 && {part.shape[1]} > 1 && ({outer} <= {inner} || !{inner})"
        code.leave_if(test, views.LAYOUT)
    if verdict := _all_turn(x):
        return verdict
    widest = max(part.dtype.itemsize for part in within(x))
    code.leave_if(f"{views.size(x.shape)} * {widest} >= {_REUSED}", views.LAYOUT)
    return False


def _is_matrix(x: Source) -> bool:
    return not isinstance(x, str) and len(x.shape) == 2 and "1" not in x.shape


def _all_turn(x: Any) -> bool:
    if isinstance(x, View):
        return x.is_turned
    votes = [_all_turn(part) for part in x.operands if _is_matrix(part)]
    return bool(votes) and all(votes)


# Loops


def _stride(x: View, axis: int) -> str:
    """The axis counts from the end."""
    return "0" if len(x.shape) < -axis or x.shape[axis] == "1" else x.strides[axis]


def address(x: View, places: Sequence[str]) -> str:
    axes = ((places[axis], _stride(x, axis)) for axis in range(-len(places), 0))
    return " + ".join([x.data, *(f"{i} * {step}" for i, step in axes if i and step != "0")])


@contextmanager
def nest(code: Code, shape: Sequence[str]) -> Iterator[list[str]]:
    """Loops over a shape, and the index along each axis."""
    places = ["" if n == "1" else code.name("j") for n in shape]
    with ExitStack() as stack:
        for i, n in zip(places, shape, strict=True):
            if i:
                stack.enter_context(code.block(f"for (i64 {i} = 0; {i} < {n}; {i}++)"))
        yield places


def element(code: Code, x: Source, places: Sequence[str]) -> str:
    if isinstance(x, str):
        return x
    if isinstance(x, View):
        return code.let(x.dtype, views.loaded(code, x.dtype, address(x, places)))
    return code.let(x.dtype, x.formula(*(element(code, part, places) for part in x.operands)))


def store(code: Code, *pairs: tuple[View, Source]) -> None:
    """Write values to arrays of one shape. No element reads what another one's turn writes."""
    if pairs[-1][0].is_turned:
        pairs = tuple((transposed(out), transposed(x)) for out, x in pairs)
    shape = pairs[-1][0].shape
    axes = [axis for axis in range(-len(shape), 0) if shape[axis] != "1"]
    if not axes or any(has_gather(x) for _, x in pairs):
        with nest(code, shape) as places:
            _assignments(code, pairs, places)
        return
    if len(axes) > 1:
        pairs = tuple((out, _with_dense_rows(code, x, axes)) for out, x in pairs)
    values = [x for pair in pairs for x in pair]
    if len(axes) > 1 or sum(1 for x in values for _ in within(x)) > _SHORT:
        apart.call(code, partial(_rows, code, axes), values)
    else:
        _rows(code, axes, *values)


def _rows(code: Code, axes: list[int], *values: Any) -> None:
    """Each array among the values is followed by what it gets."""
    (out, source), last, i = values[-2:], axes[-1], code.name("j")
    join_axes(code, shape := list(out.shape), axes, [y for x in values for y in leaves(x)])
    length, shape[last] = shape[last], "1"
    with nest(code, shape) as places:
        is_copy = len(values) == 2 and isinstance(source, View) and out.dtype.kind != "b"
        if is_copy and {_stride(x, last) for x in values} == {str(out.dtype.itemsize)}:
            ends = ", ".join(address(x, places) for x in values)
            code.add(f"__builtin_memmove({ends}, {length} * {out.dtype.itemsize});")
            code.reads += 1
            return
        pairs = zip(values[::2], values[1::2], strict=True)
        row = [(out, _hoisted(code, x, places, last)) for out, x in pairs]
        places[last] = i
        with code.block(f"ROW({i}, {length})"):
            _assignments(code, row, places)


def _assignments(code: Code, pairs: Sequence[tuple[View, Source]], places: list[str]) -> None:
    values = [element(code, x, places) for _, x in pairs]
    for (out, _), value in zip(pairs, values, strict=True):
        code.add(f"AT({code.type(out.dtype)}, {address(out, places)}) = {value};")


def _with_dense_rows(code: Code, x: Source, axes: list[int]) -> Source:
    """A strided row that a formula reads again for each of its own is copied first."""
    copies = {
        y: copied(code, y, keeps_order=False)
        for y in leaves(x) * isinstance(x, Map)
        if _stride(y, axes[-1]) not in ("0", str(y.dtype.itemsize))
        and all(_stride(y, axis) == "0" for axis in axes[:-1])
    }
    return with_leaves(x, lambda y: copies.get(y, y))  # type: ignore[no-any-return]


def join_axes(code: Code, shape: list[str], axes: list[int], arrays: list[View]) -> None:
    """The last of these axes takes in those before it, while its rows follow one another."""
    last, is_even = axes[-1], "1"
    for axis in reversed(axes[:-1]):
        steps = dict.fromkeys((_stride(x, axis), _stride(x, last)) for x in arrays)
        if any(pair.count("0") == 1 for pair in steps):
            return
        tests = (f"({outer} == {shape[last]} * {inner})" for outer, inner in steps)
        is_even = code.let("int", " & ".join([is_even, *tests]))
        shape[last] = code.let("i64", f"({is_even} ? {shape[axis]} : 1) * {shape[last]}")
        shape[axis] = code.let("i64", f"{is_even} ? 1 : {shape[axis]}")


def _hoisted(code: Code, x: Source, places: Sequence[str], axis: int) -> Source:
    """What is the same along a row is computed before it."""
    if isinstance(x, str) or len(x.shape) < -axis or x.shape[axis] == "1":
        return element(code, x, places)
    if isinstance(x, View):
        return x
    return replace(x, operands=tuple(_hoisted(code, part, places, axis) for part in x.operands))


def errors_in(out: View) -> str:
    return f"faults | (flagged_in({out.data}) & watched)"


def fill(code: Code, out: View, x: Source) -> None:
    """Write a value to memory that it does not read."""
    store(code, (out, x))
    if can_fail(x):
        code.leave_if(errors_in(out), WARNS)


def copied(code: Code, x: Map | View, keeps_order: bool = True) -> View:
    make = views.new_turned if keeps_order and is_turned(code, x) else views.new
    fill(code, out := make(code, x.dtype, x.shape), x)
    return out


def contiguous(code: Code, x: View) -> View:
    """The array or a copy, in C order. It is only for reading, within the statement."""
    if (test := views.is_scattered(x)) == "0":
        return x
    code.add(f"char *{(data := code.name())} = {x.data};")
    with code.block(f"if ({test})"):
        code.add(f"{data} = {copied(code, x, keeps_order=False).data};")
    return replace(x, data=data, strides=views.dense_strides(code, x.dtype, x.shape), serial="")
