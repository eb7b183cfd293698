"""Sums and their kin, in NumPy's order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..ir.maps import DType
from . import apart, elementwise, nests, numbers, numpy_loops, views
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
_VECTOR = 32  # bytes
_CHAINS = 4  # vectors of sums that are made side by side, since each addition waits for the last
_SHORT_FORMULA = 12  # operations and operands: a longer one keeps the processor busy by itself
_LONG_SEARCH = 48  # elements: from here on, NumPy's vectors find an extreme sooner
_BUFFER = 8192  # elements: NumPy may add more in pieces of this size
_ADDS_WHOLE = np.lib.NumpyVersion(np.__version__) >= "2.3.0"
# NumPy's order of additions.
_PAIRWISE = """\
INLINE TYPE block_sum_TYPE(const char *p, i64 n, i64 step) {
    TYPE r[8];
    i64 i = 8;
    for (int j = 0; j < 8; j++) r[j] = AT(TYPE, p + j * step);
    for (; i < n - n % 8; i += 8)
        for (int j = 0; j < 8; j++) r[j] += AT(TYPE, p + (i + j) * step);
    TYPE sum = ((r[0] + r[1]) + (r[2] + r[3])) + ((r[4] + r[5]) + (r[6] + r[7]));
    for (; i < n; i++) sum += AT(TYPE, p + i * step);
    return sum;
}
APART TYPE long_sum_TYPE(const char *p, i64 n, i64 step) {
    const i64 half = n / 2 - n / 2 % 8;
    if (n <= 128) return block_sum_TYPE(p, n, step);
    return long_sum_TYPE(p, half, step) + long_sum_TYPE(p + half * step, n - half, step);
}
INLINE TYPE sum_TYPE(const char *p, i64 n, i64 step) {
    if (n >= 8) return 0 + long_sum_TYPE(p, n, step);
    TYPE sum = 0;
    for (i64 i = 0; i < n; i++) sum += AT(TYPE, p + i * step);
    return sum;
}
"""


def reduced(
    code: Code, name: str, value: Value, axes: Sequence[int], keeps: bool, ddof: str = "0"
) -> Number | View:
    """The axes must be neighbours, so that the array is one of three: before, along and after.

    A mean divides by `ddof` less than the count.
    """
    x: Any = value if isinstance(value, Map) else elementwise.stored(code, value)
    rank, axes = len(x.shape), sorted(axes)
    if not axes or axes != list(range(axes[0], axes[-1] + 1)):
        raise UnfitError("it reduces axes that are not neighbours")
    if x.dtype.kind == "c":
        return _complex_sum(code, name, x, len(axes) == rank and not keeps)
    if name == "mean" and x.dtype.kind != "f":
        if x.dtype.itemsize == 8:
            code.leave_if(f"{views.size(x.shape)} > {_BUFFER}", "NumPy casts so many in pieces")
        x = elementwise.cast(code, x, numbers.FLOAT)
    shape = x.shape[: axes[0]] + ("1",) * (len(axes) * keeps) + x.shape[axes[-1] + 1 :]
    is_ordered = x.dtype.kind == "f" and name in ("sum", "mean", "prod")
    if (is_ordered or len(axes) < rank - 1) and nests.is_turned(code, x):
        x, axes = nests.transposed(x), sorted(1 - axis for axis in axes)
    count = views.size(x.shape[axes[0] : axes[-1] + 1])
    if name not in ("sum", "prod", "any", "all"):
        code.leave_if(f"{count} <= {ddof}", "it reduces too few elements")
    if is_ordered and isinstance(x, View) and rank > 1:
        pairs = zip(x.shape, x.strides, strict=True)
        tests = [f"{step} <= 0" for n, step in pairs if n != "1"]
        is_odd = " || ".join([*tests, f"{views.size(x.shape)} > {_BUFFER}"])
        reason = "it sums a large or reversed array that is not contiguous"
        code.leave_if(f"({views.is_scattered(x)}) && ({is_odd})", reason)
    code.spend(views.size(x.shape))
    if is_ordered and name != "prod" and axes[-1] < rank - 1 and x.shape[-1] != "1":
        code.leave_if(f"1.0 * {' * '.join(x.shape)} > MAX_BYTES", "an array is large")
        code.leave_if(f"{x.shape[-1]} < 2", "it sums the columns of an array with no more than one")
        out, less = views.new(code, x.dtype, shape), ddof * (name == "mean")
        apart.call(code, partial(_side_by_side, code, axes, less), [x, out])
        code.leave_if(nests.errors_in(out), WARNS)
        return out
    x = nests.copied(code, x, keeps_order=False) if isinstance(x, Map) else x
    x = nests.contiguous(code, x) if rank > 1 else x
    return _one_by_one(code, name, x, axes, shape, f"({count} - {ddof})" * (name == "mean"))


def _complex_sum(code: Code, name: str, x: View | Map, is_whole: bool) -> Number:
    if name != "sum" or not is_whole:
        raise UnfitError(f"this {name} of {x.dtype} is not compiled")
    if len((x := elementwise.stored(code, x)).shape) > 1:
        code.leave_if(views.is_scattered(x), views.LAYOUT)
        x = views.flat(code, x)
    code.leave_if(f"{x.shape[0]} > {_BUFFER}", "NumPy may add so many elements in pieces")
    code.spend(x.shape[0])
    code.add(f"{code.type(x.dtype)} {(total := code.name())} = {{0}};")
    _by_numpy(code, np.add, x.dtype, total, x.data, x.shape[0], x.strides[0])
    return Number({x.dtype.type: code.let(x.dtype, total)})


def _by_numpy(
    code: Code, ufunc: Any, dtype: DType, total: str, data: str, count: str, step: str
) -> None:
    own = f"(char *)&{total}"
    numpy_loops.call(code, ufunc, [dtype] * 3, [own, data, own], [count], ["0", step, "0"])


def _side_by_side(code: Code, axes: Sequence[int], ddof: str, x: View | Map, out: View) -> None:
    """Sums for neighbours along the last axis stay in registers, and no term is stored.

    With a `ddof` they become means.
    """
    *outer, length = kept = tuple(n for axis, n in enumerate(x.shape) if axis not in axes)
    divisor = ddof and f"({views.size([x.shape[axis] for axis in axes])} - {ddof})"
    shape = list(x.shape)
    if summed := [axis - len(shape) for axis in axes if shape[axis] != "1"]:
        nests.join_axes(code, shape, summed, nests.leaves(x))
    x = replace(x, shape=tuple(shape)) if isinstance(x, Map) else nests.same(x, tuple(shape))
    out = replace(out, shape=kept, strides=views.dense_strides(code, x.dtype, kept))
    parts = list(nests.within(x))
    chains = _CHAINS if len(parts) <= _SHORT_FORMULA else 1
    rows = max((axis for axis, n in enumerate(outer) if n != "1"), default=None)
    is_single = any(part.dtype.itemsize < 8 for part in parts if part.shape[-1] != "1")
    widths = [_VECTOR // 4] * is_single + [_VECTOR // 8, _VECTOR // 16]

    def steps(count: str, size: int, together: int) -> tuple[str, list[str]]:
        """The head of a loop, and where its groups begin. The last ones may overlap."""
        i = code.name("j")
        starts = (f"{i} + {n * size}" for n in range(together))
        return (
            f"for (i64 {i} = 0; {i} < {count}; {i} += {size * together})",
            [f"{start} < {count} - {size} ? {start} : {count} - {size}" for start in starts],
        )

    for width in widths:
        test = f"if ({length} >= {width})" * (width != widths[-1])
        row_head, row_starts = steps("1" if rows is None else outer[rows], 1, chains)
        head, starts = steps(length, width, chains if rows is None else 1)
        others = ["1" if axis == rows else n for axis, n in enumerate(outer)]
        with (
            code.block("else " * (width != widths[0]) + test),
            nests.nest(code, others) as places,
            code.block(row_head),
            code.block(head),
        ):
            tiles = [[*places, code.let("i64", start)] for start in starts]
            if rows is not None:
                tiles = [list(tiles[0]) for _ in row_starts]
                for tile, start in zip(tiles, row_starts, strict=True):
                    tile[rows] = code.let("i64", start)
            _tiles(code, x, axes, out, tiles, width, divisor)


def _tiles(
    code: Code,
    x: View | Map,
    axes: Sequence[int],
    out: View,
    tiles: list[list[str]],
    width: int,
    divisor: str,
) -> None:
    """Each tile is the indices in `out` of the first among so many neighbours."""
    of, lane, sums = code.type(x.dtype), code.name("j"), [code.name() for _ in tiles]
    tiles = [[*tile[:-1], f"({tile[-1]} + {lane})"] for tile in tiles]
    code.add(" ".join(f"{of} {total}[{width}] = {{0}};" for total in sums))
    with nests.nest(code, [x.shape[axis] for axis in axes]) as summed:
        code.add('__asm__ volatile(""); /* GCC would unroll it, and run out of registers. */')
        with code.block(f"LANES({lane}, {width})"):
            for total, tile in zip(sums, tiles, strict=True):
                places = [*tile[: axes[0]], *summed, *tile[axes[0] :]]
                code.add(f"{total}[{lane}] += {nests.element(code, x, places)};")
    for total, tile in zip(sums, tiles, strict=True):
        value = f"(f64){total}[{lane}] / {divisor}" if divisor else f"{total}[{lane}]"
        code.add(f"LANES({lane}, {width}) AT({of}, {nests.address(out, tile)}) = {value};")


def _one_by_one(
    code: Code, name: str, x: View, axes: Sequence[int], shape: tuple[str, ...], divisor: str
) -> Number | View:
    is_ordered = x.dtype.kind == "f" and name in ("sum", "mean", "prod")
    first, last = axes[0], axes[-1] + 1
    before, count, after = (
        code.let("i64", views.size(part)) if set(part) - {"1"} else "1"
        for part in (x.shape[:first], x.shape[first:last], x.shape[last:])
    )
    if is_ordered and not _ADDS_WHOLE:
        code.leave_if(f"{count} > {_BUFFER}", "NumPy adds so many elements in pieces")
    dtype = getattr(np, name)(np.ones(1, x.dtype)).dtype
    step = x.strides[0] if len(x.shape) == 1 else f"({after} * {x.dtype.itemsize})"

    def total(data: str) -> str:
        found = _along(code, name, x.dtype, dtype, data, count, step, after)
        return code.let(dtype, f"(f64){found} / {divisor}") if divisor else found

    if not shape:
        return numbers.settled(code, Number({dtype.type: total(x.data)}, is_loose=is_ordered))
    out = views.new(code, dtype, shape)
    with nests.nest(code, [before, after]) as places:
        i, j = (place or "0" for place in places)
        data = code.let("char *", f"{x.data} + {i} * {count} * {step} + {j} * {x.dtype.itemsize}")
        code.add(f"(({code.type(dtype)} *){out.data})[{i} * {after} + {j}] = {total(data)};")
    if is_ordered:
        code.leave_if(nests.errors_in(out), WARNS)
    return out


def _along(
    code: Code, name: str, source: DType, dtype: DType, data: str, count: str, step: str, after: str
) -> str:
    if COMBINERS[name] in ("maximum", "minimum"):
        return _extreme(code, name, source, data, count, step, is_vector=after == "1")
    total, i, of = code.name(), code.name("j"), code.type(dtype)
    code.add(f"{of} {total} = {int(name in ('prod', 'all'))};")
    if source.kind == "f" and COMBINERS[name] == "add":
        code.reads += 1
        code.define(_PAIRWISE.replace("TYPE", of))
        code.add(f"if ({after} == 1) {total} = sum_{of}({data}, {count}, {step}); else")
    with code.block(f"for (i64 {i} = 0; {i} < {count}; {i}++)"):
        item = code.let(source, views.loaded(code, source, f"{data} + {i} * {step}"))
        given = code.let(dtype, code.cast(item, source, dtype))
        code.add(
            f"{total} = {code.formula(COMBINERS[name], dtype, (dtype, total), (dtype, given))};"
        )
    return total


def _extreme(
    code: Code, name: str, dtype: DType, data: str, count: str, step: str, is_vector: bool
) -> str:
    best, place, i, of = code.name(), code.name(), code.name("j"), code.type(dtype)
    code.add(f"{of} {best} = {views.loaded(code, dtype, data)}; i64 {place} = 0;")
    test = ""
    if dtype.kind == "f" and is_vector and not name.startswith("arg"):
        test = f"if ({count} < {_LONG_SEARCH} || {best} == 0 || {best} != {best})"
        with code.block(f"if ({count} >= {_LONG_SEARCH})"):
            code.add(f"{of} {(found := code.name())} = {best};")
            _by_numpy(code, getattr(np, COMBINERS[name]), dtype, found, data, count, step)
            code.add(f"{best} = {found};")
    with code.block(test):
        code.add(f"int {(is_odd := code.name())} = 0;")
        with code.block(f"for (i64 {i} = 0; {i} < {count}; {i}++)"):
            x = code.let(dtype, views.loaded(code, dtype, f"{data} + {i} * {step}"))
            if dtype.kind == "f":
                bits = code.using(f"bits_{of}({x})")
                is_minus_zero = f"{bits} == 1ull << {8 * dtype.itemsize - 1}"
                code.add(f"{is_odd} |= ({x} != {x}) | 2 * ({is_minus_zero});")
            wins = f"{x} {'>' if 'max' in name else '<'} {best}"
            if name.startswith("arg"):
                code.add(f"if ({wins}) {best} = {x}, {place} = {i};")
            else:
                code.add(f"{best} = {wins} ? {x} : {best};")
        if dtype.kind == "f":  # Which NaN or zero it finds depends on the processor.
            code.leave_if(f"{is_odd} & 1 || ({is_odd} && {best} == 0)", "it meets a NaN or -0.0")
    return place if name.startswith("arg") else best
