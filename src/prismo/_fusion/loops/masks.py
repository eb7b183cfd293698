"""`x[m]` and `x[m] = v`, where `m` is a mask of the shape of `x`."""

from __future__ import annotations

from dataclasses import replace

from . import elementwise, views
from .code import Code
from .kinds import UnfitError
from .values import Map, Number, View


def selected(code: Code, x: View, mask: View | Map) -> View:
    """Its block has room for all of `x`."""
    mask = _fitting(code, x, mask)
    out, count = views.new(code, x.dtype, [code.let("i64", views.size(x.shape))]), code.name()
    code.add(f"i64 {count} = 0;")
    with elementwise.nest(code, x.shape) as places:
        value, is_chosen = (elementwise.element(code, part, places) for part in (x, mask))
        code.add(
            f"(({code.type(x.dtype)} *){out.data})[{count}] = {value}, {count} += {is_chosen};"
        )
    code.add(f"((Block *){out.root})->shape[0] = {count};")
    return replace(out, shape=(code.let("i64", f"+{count}"),))


def _fitting(code: Code, x: View, mask: View | Map) -> View:
    if len(mask.shape) != len(x.shape):
        raise UnfitError("a mask has fewer axes than its array")
    tests = (f"({n} != {m})" for n, m in zip(x.shape, mask.shape, strict=True))
    code.leave_if(" | ".join(tests), "a mask has another shape than its array")
    return elementwise.copied(code, mask, keeps_order=False)


def assign(code: Code, x: View, mask: View | Map, value: Number | View | Map) -> None:
    views.require_writable(code, x)
    mask, count = _fitting(code, x, mask), code.name()
    if isinstance(value, Number):
        item = elementwise.cast(code, value, x.dtype)
    elif len(value.shape) == 1 and value.dtype == x.dtype:
        if isinstance(value, View):
            code.leave_if(views.overlap(x, value), "a copy overlaps its source")
        source = elementwise.stored(code, value)
        code.add(f"i64 {(total := code.name())} = 0;")
        with elementwise.nest(code, mask.shape) as places:
            code.add(f"{total} += {elementwise.element(code, mask, places)};")
        code.leave_if(f"{total} != {source.shape[0]}", "a mask selects another number of elements")
        item = views.loaded(code, x.dtype, f"{source.data} + {count}++ * {source.strides[0]}")
    else:
        raise UnfitError("it assigns an array of another kind through a mask")
    code.add(f"i64 {count} = 0;")
    with elementwise.nest(code, x.shape) as places:
        place = f"AT({code.type(x.dtype)}, {elementwise.address(x, places)})"
        code.add(f"if ({elementwise.element(code, mask, places)}) {place} = {item};")
