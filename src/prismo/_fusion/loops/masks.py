"""`x[m]` and `x[m] = v`, where `m` is a mask of the shape of `x`."""

from __future__ import annotations

from dataclasses import replace

from ..ir.maps import DType
from . import elementwise, nests, views
from .code import Code
from .kinds import UnfitError
from .numbers import INT
from .values import Map, Number, View

# Eight elements that are all selected, or all left out, are one step.
_MOVES = """\
APART i64 packed_TYPE(TYPE *restrict to, const TYPE *restrict from, const u8 *mask, i64 n) {
    i64 count = 0, i = 0;
    for (; i + 8 <= n; i += 8) {
        const u64 word = AT(u64, mask + i);
        if (word == -1ull / 255) __builtin_memcpy(to + count, from + i, 8 * sizeof *to), count += 8;
        else if (word) for (int j = 0; j < 8; j++) to[count] = from[i + j], count += mask[i + j];
    }
    for (; i < n; i++) to[count] = from[i], count += mask[i];
    return count;
}
APART i64 spread_TYPE(char *to, i64 step, const TYPE *from, const u8 *mask, i64 n) {
    i64 count = 0;
    for (i64 i = 0; i < n; i += 8)
        if (n - i >= 8 && step == sizeof *from && AT(u64, mask + i) == -1ull / 255)
            __builtin_memcpy(to + i * step, from + count, 8 * sizeof *from), count += 8;
        else if (n - i < 8 || AT(u64, mask + i))
            for (i64 j = i; j < n && j < i + 8; j++)
                if (mask[j]) AT(TYPE, to + j * step) = from[count++];
    return count;
}
"""
_COUNT = """\
APART i64 count_of(const u8 *mask, i64 n) {
    i64 count = 0, i = 0;
    for (; i + 8 <= n; i += 8) count += AT(u64, mask + i) * (-1ull / 255) >> 56;
    for (; i < n; i++) count += mask[i];
    return count;
}
"""


def _moves(code: Code, dtype: DType) -> str:
    code.define(_MOVES.replace("TYPE", of := code.type(dtype)))
    return of


def _cut(code: Code, out: View, count: str) -> View:
    """A vector whose block has had room for more."""
    code.add(f"((Block *){out.root})->shape[0] = {count};")
    return replace(out, shape=(count,))


def selected(code: Code, x: View, mask: View | Map) -> View:
    mask, x = _fitting(code, x, mask), nests.contiguous(code, x)
    out = views.new(code, x.dtype, [size := code.let("i64", views.size(x.shape))])
    given = ", ".join(f"(void *){y.data}" for y in (out, x, mask))
    return _cut(code, out, code.let("i64", f"packed_{_moves(code, x.dtype)}({given}, {size})"))


def places(code: Code, mask: View | Map) -> View:
    """The indices at which a vector is true."""
    out, count = views.new(code, INT, mask.shape), code.name()
    mask = nests.copied(code, mask)
    code.add(f"i64 {count} = 0;")
    with nests.nest(code, mask.shape) as (i,):
        code.add(f"((i64 *){out.data})[{count}] = {i or 0};")
        code.add(f"{count} += {nests.element(code, mask, [i])};")
    return _cut(code, out, code.let("i64", f"+{count}"))


def _fitting(code: Code, x: View, mask: View | Map) -> View:
    """A copy in C order, each of whose bytes is 0 or 1."""
    tests = (f"({n} != {m})" for n, m in zip(x.shape, mask.shape, strict=True))
    code.leave_if(" | ".join(tests), "a mask has another shape than its array")
    return nests.copied(code, mask, keeps_order=False)


def assign(code: Code, x: View, mask: View | Map, value: Number | View | Map) -> None:
    views.require_writable(code, x)
    mask = _fitting(code, x, mask)
    if isinstance(value, Number):
        item = elementwise.cast(code, value, x.dtype)
        with nests.nest(code, x.shape) as indices:
            place = f"AT({code.type(x.dtype)}, {nests.address(x, indices)})"
            code.add(f"if ({nests.element(code, mask, indices)}) {place} = {item};")
        return
    if len(value.shape) != 1 or value.dtype != x.dtype:
        raise UnfitError("it assigns an array of another kind through a mask")
    if isinstance(value, View):
        code.leave_if(views.overlap(x, value), "a copy overlaps its source")
    source = nests.contiguous(code, elementwise.stored(code, value))
    code.define(_COUNT)
    of, size = _moves(code, x.dtype), views.size(x.shape)
    test = f"count_of((u8 *){mask.data}, {size}) != {source.shape[0]}"
    code.leave_if(test, "a mask selects another number of elements")
    code.add(f"const {of} *{(rest := code.name())} = (void *){source.data};")
    with code.block(f"if (!({views.is_scattered(x)}))"):
        code.add(f"spread_{of}({x.data}, {x.dtype.itemsize}, {rest}, (u8 *){mask.data}, {size});")
    with code.block("else"), nests.nest(code, (*x.shape[:-1], "1")) as indices:
        row, flags = (nests.address(y, indices) for y in (x, mask))
        given = f"{row}, {x.strides[-1]}, {rest}, (u8 *){flags}, {x.shape[-1]}"
        code.add(f"{rest} += spread_{of}({given});")
