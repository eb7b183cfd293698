"""Sums and their kin, in NumPy's order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..ir.maps import DType
from . import elementwise, numbers, views
from .code import Code
from .kinds import UnfitError
from .numpy_loops import WARNS
from .values import Map, Number, Value, View

COMBINERS = {
    "sum": "add",
    "mean": "add",
    "prod": "multiply",
    "max": "maximum",
    "min": "minimum",
    "argmax": "maximum",
    "argmin": "minimum",
    "any": "logical_or",
    "all": "logical_and",
}
_SCATTERED = "it sums an array that is not contiguous"
_WIDTHS = 16, 8, 4  # sums that are made side by side
_BUFFER = 8192  # elements: NumPy may add more in pieces of this size
_ADDS_WHOLE = np.lib.NumpyVersion(np.__version__) >= "2.3.0"


def reduced(
    code: Code, name: str, value: Value, axes: Sequence[int] | None, keeps: bool
) -> Number | View | Map:
    """The axes must be neighbours, so that the array is one of three: before, along and after."""
    x = value if isinstance(value, Map) else elementwise.stored(code, value)
    rank = len(x.shape)
    axes = range(rank) if axes is None else sorted(n + rank * (n < 0) for n in axes)
    if not axes or list(axes) != list(range(max(axes[0], 0), min(axes[-1] + 1, rank))):
        raise UnfitError("it reduces axes that are not neighbours")
    if x.dtype.kind == "c" or (name == "mean" and x.dtype.kind != "f"):
        raise UnfitError(f"{name} of {x.dtype} is not compiled")
    is_across = name == "sum" and x.dtype.kind == "f" and axes[-1] < rank - 1 and x.shape[-1] != "1"
    if not is_across or elementwise.has_gather(x):
        return _one_by_one(code, name, elementwise.stored(code, x), axes, keeps)
    shape = x.shape[: axes[0]] + ("1",) * (len(axes) * keeps) + x.shape[axes[-1] + 1 :]
    out = views.new(code, x.dtype, shape)
    with code.block(f"if ({x.shape[-1]} >= {_WIDTHS[-1]})"):
        _side_by_side(code, x, axes, out)
    with code.block("else"):
        narrow = _one_by_one(code, name, elementwise.stored(code, x), axes, keeps)
        elementwise.fill(code, out, elementwise.stored(code, narrow))
    return out


def _side_by_side(code: Code, x: View | Map, axes: Sequence[int], out: View) -> None:
    """Sums for neighbours along the last axis stay in registers, and no term is stored."""
    if isinstance(x, View):
        code.leave_if(views.is_scattered(x), _SCATTERED)
    elementwise.require_c_order(code, x)
    *outer, length = (n for axis, n in enumerate(x.shape) if axis not in axes)
    code.leave_if(f"1.0 * {' * '.join(x.shape)} > MAX_BYTES", "an array is large")
    code.spend(views.size(x.shape))
    of, row, start, sums = code.type(x.dtype), code.name(), code.name("j"), code.name()
    code.add(f"{of} *{row} = ({of} *){out.data};")
    with elementwise.nest(code, outer) as kept:
        for width in _WIDTHS:
            head = f"{'else ' * (width != _WIDTHS[0])}if ({length} >= {width})"
            with code.block(
                f"{head} for (i64 {start} = 0; {start} < {length}; {start} += {width})"
            ):
                # The last group overlaps the one before it.
                code.add(f"if ({start} > {length} - {width}) {start} = {length} - {width};")
                code.add(f"{of} {sums}[{width}] = {{0}};")
                with (
                    elementwise.nest(code, [x.shape[axis] for axis in axes]) as summed,
                    code.block(f"LANES({(lane := code.name('j'))}, {width})"),
                ):
                    places = [*kept[: axes[0]], *summed, *kept[axes[0] :], f"({start} + {lane})"]
                    code.add(f"{sums}[{lane}] += {elementwise.element(code, x, places)};")
                code.add(f"LANES({lane}, {width}) {row}[{start} + {lane}] = {sums}[{lane}];")
        code.add(f"{row} += {length};")
    code.leave_if(f"faults | (flagged_in({out.data}) & watched)", WARNS)


def _one_by_one(
    code: Code, name: str, x: View, axes: Sequence[int], keeps: bool
) -> Number | View | Map:
    rank = len(x.shape)
    is_ordered = x.dtype.kind == "f" and name in ("sum", "mean", "prod")
    if rank > 1 and is_ordered:
        code.leave_if(views.is_scattered(x), _SCATTERED)
    elif rank > 1 and x.serial != x.root:
        x = elementwise.copied(code, x, keeps_order=len(axes) < rank - 1)
    elif rank > 1:
        code.leave_if(views.is_scattered(x), views.LAYOUT)
    first, last = axes[0], axes[-1] + 1
    before, count, after = (
        code.let("i64", views.size(part)) if set(part) - {"1"} else "1"
        for part in (x.shape[:first], x.shape[first:last], x.shape[last:])
    )
    if name not in ("sum", "prod", "any", "all"):
        code.leave_if(f"{count} == 0", "it reduces no elements")
    if is_ordered and not _ADDS_WHOLE:
        code.leave_if(f"{count} > {_BUFFER}", "NumPy adds so many elements in pieces")
    code.spend(f"{views.size(x.shape)}")
    dtype = getattr(np, name)(np.ones(1, x.dtype)).dtype
    step = x.strides[0] if rank == 1 else f"({after} * {x.dtype.itemsize})"
    shape = x.shape[:first] + ("1",) * (len(axes) * keeps) + x.shape[last:]
    if not shape:
        total = _along(code, name, x.dtype, dtype, x.data, count, step, "1")
        return numbers.settled(code, Number({dtype.type: total}, is_loose=is_ordered))
    out = views.new(code, dtype, shape)
    with elementwise.nest(code, [before, after]) as places:
        i, j = (place or "0" for place in places)
        data = f"{x.data} + {i} * {count} * {step} + {j} * {x.dtype.itemsize}"
        total = _along(code, name, x.dtype, dtype, code.let("char *", data), count, step, after)
        code.add(f"(({code.type(dtype)} *){out.data})[{i} * {after} + {j}] = {total};")
    if is_ordered:
        code.leave_if(f"flagged_in({out.data}) & watched", WARNS)
    return out


def _along(
    code: Code, name: str, source: DType, dtype: DType, data: str, count: str, step: str, after: str
) -> str:
    total, i, of = code.name(), code.name("j"), code.type(dtype)
    loop = f"for (i64 {i} = 0; {i} < {count}; {i}++)"
    item = views.loaded(code, source, f"{data} + {i} * {step}")
    if COMBINERS[name] in ("maximum", "minimum"):
        return _extreme(code, name, source, views.loaded(code, source, data), loop, item, i)
    code.add(f"{of} {total} = {int(name in ('prod', 'all'))};")
    if source.kind == "f" and COMBINERS[name] == "add":
        code.define(f"PAIRWISE({of})\n")
        code.add(f"if ({after} == 1) {total} = sum_{of}({data}, {count}, {step}); else")
    with code.block(loop):
        given = code.let(dtype, code.cast(code.let(source, item), source, dtype))
        code.add(
            f"{total} = {code.formula(COMBINERS[name], dtype, (dtype, total), (dtype, given))};"
        )
    return code.let(dtype, f"(f64){total} / {count}") if name == "mean" else total


def _extreme(code: Code, name: str, dtype: DType, first: str, loop: str, item: str, i: str) -> str:
    best, place, is_odd = code.name(), code.name(), code.name()
    code.add(f"{code.type(dtype)} {best} = {first}; i64 {place} = 0; int {is_odd} = 0;")
    with code.block(loop):
        x = code.let(dtype, item)
        if dtype.kind == "f":
            code.add(f"{is_odd} |= ({x} != {x}) | 2 * (({x} == 0) & !!__builtin_signbit({x}));")
        code.add(f"if ({x} {'>' if 'max' in name else '<'} {best}) {best} = {x}, {place} = {i};")
    if dtype.kind == "f":  # Which NaN or zero it finds depends on the processor.
        code.leave_if(f"{is_odd} & 1 || ({is_odd} && {best} == 0)", "it meets a NaN or -0.0")
    return place if name.startswith("arg") else best


def flattened(code: Code, x: View) -> View:
    """`ravel`, where it gives a view."""
    code.leave_if(views.is_scattered(x), "it copies an array that is not contiguous")
    shape = (code.let("i64", views.size(x.shape)),)
    return replace(x, shape=shape, strides=(str(x.dtype.itemsize),), serial="")
