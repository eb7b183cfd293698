"""Arrays in memory: their elements, their views, and new ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..ir.maps import DType
from . import numbers
from .code import Code
from .kinds import MAX_AXES, NONE, NUMPY, Fixed, UnfitError
from .values import Number, Parts, Value, View

OUT_OF_RANGE = "an index is out of range"
LAYOUT = "NumPy would order an array's axes in another way"
ELLIPSIS, WHOLE = Fixed(...), Parts(slice, (NONE,) * 3)


def size(shape: Sequence[str]) -> str:
    return " * ".join(["(i64)1", *(n for n in shape if n != "1")])


def loaded(code: Code, dtype: DType, address: str) -> str:
    code.reads += 1
    # A view can put any byte in a boolean array.
    return f"AT({code.type(dtype)}, {address}){' != 0' * (dtype.kind == 'b')}"


def wrapped(code: Code, index: str, length: str) -> str:
    if code.strip and (known := code.strip.lines.within(index, length)):
        return code.let("i64", known)
    code.add(f"i64 {(place := code.name())} = {index};")
    is_outside = f"(u64){place} >= (u64){length}"
    if index.startswith("-"):
        code.leave_if(f"({place} += {length}) < 0", OUT_OF_RANGE)
    else:
        code.leave_if(f"RARELY({is_outside}) && ({place} += {length}, {is_outside})", OUT_OF_RANGE)
    return place


def indexed(code: Code, x: View, key: Value) -> View:
    """It has no axes if the key names one element."""
    parts = list(key.items if isinstance(key, Parts) and key.cls is tuple else [key])
    spare = len(x.shape) - sum(part not in (NONE, ELLIPSIS) for part in parts)
    if spare < 0 or parts.count(ELLIPSIS) > 1:
        raise UnfitError("it has too many indices")
    has_ellipsis = ELLIPSIS in parts
    place = parts.index(ELLIPSIS) if has_ellipsis else len(parts)
    parts[place : place + 1] = [WHOLE] * spare
    axes, offsets = iter(zip(x.shape, x.strides, strict=True)), [x.data]
    kept: list[tuple[str, str]] = []
    for part in parts:
        if part == NONE:
            kept.append(("1", "0"))
            continue
        length, stride = next(axes)
        if isinstance(part, Parts) and part.cls is slice:
            start, count, step = _sliced(code, length, *part.items)
            kept.append((count, stride if step == "1" else code.let("i64", f"{stride} * {step}")))
        else:
            start = wrapped(code, numbers.index(code, part), length)
        offsets += [f"{start} * {stride}"] * (start != "0")
    if len(kept) > MAX_AXES or (has_ellipsis and not kept):
        raise UnfitError(f"an array has {len(kept)} axes")
    data = code.let("char *", " + ".join(offsets))
    shape, strides = tuple(n for n, _ in kept), tuple(step for _, step in kept)
    return replace(x, data=data, shape=shape, strides=strides, serial="")


def _sliced(code: Code, length: str, *parts: Value) -> tuple[str, str, str]:
    if all(part == NONE for part in parts):
        return "0", length, "1"
    first, last, given = (None if part == NONE else numbers.index(code, part) for part in parts)
    step = code.let("i64", given or "1")
    if step != "1":
        code.leave_if(f"{step} == 0 || is_long({step})", "a slice has no step")
    back = f"({step} < 0)"
    start = f"slice_end({first}, {length}, {back})" if first else f"{back} ? {length} - 1 : 0"
    stop = f"slice_end({last}, {length}, {back})" if last else f"{back} ? -1 : {length}"
    start = "0" if not first and step == "1" else code.let("i64", start)
    count = code.let("i64", f"range_length({start}, {stop}, {step})")
    ends = [0 if part == NONE else getattr(part, "literal", None) for part in parts[:2]]
    if step == "1" and None not in ends and ends[1] - ends[0] == 1:  # type: ignore[operator]
        code.leave_if(f"{count} != 1", "a slice is empty")
        count = "1"
    return start, count, step


def element(code: Code, x: View) -> Number | View:
    """What an index gives."""
    return (
        x if x.shape else Number({x.dtype.type: code.let(x.dtype, loaded(code, x.dtype, x.data))})
    )


def row(code: Code, x: View, place: str) -> Number | View:
    """One that is known to be there."""
    data = code.let("char *", f"{x.data} + {place} * {x.strides[0]}")
    view = replace(x, data=data, shape=x.shape[1:], strides=x.strides[1:], serial="")
    return view if code.rows_are_views else element(code, view)


def permuted(x: View, axes: Sequence[int]) -> View:
    """Along the axes that are left out, it has the first elements."""
    shape, strides = (tuple(some[n] for n in axes) for some in (x.shape, x.strides))
    return replace(x, shape=shape, strides=strides, serial="")


def transposed(x: View) -> View:
    return permuted(x, range(len(x.shape))[::-1])


def padded(x: View, rank: int) -> View:
    """With axes in front, up to so many."""
    more = rank - len(x.shape)
    return replace(x, shape=("1",) * more + x.shape, strides=("0",) * more + x.strides, serial="")


def part(x: View, axis: int, start: str, count: str) -> View:
    """A slice that is known to be there."""
    shape = (*x.shape[:axis], count, *x.shape[axis + 1 :])
    return replace(x, data=f"({x.data} + {start} * {x.strides[axis]})", shape=shape, serial="")


def flat(code: Code, x: View) -> View:
    """Of an array that is contiguous."""
    shape = (code.let("i64", size(x.shape)) if set(x.shape) != {"1"} else "1",)
    return replace(x, shape=shape, strides=(str(x.dtype.itemsize),), serial="")


def diagonal(code: Code, x: View) -> View:
    if len(x.shape) != 2:
        raise UnfitError("a diagonal is compiled for a matrix")
    count = code.let("i64", "{0} < {1} ? {0} : {1}".format(*x.shape))
    return replace(x, shape=(count,), strides=(code.let("i64", " + ".join(x.strides)),), serial="")


def component(x: View, name: str) -> View:
    """The `real` or `imag` of a complex array."""
    real = np.finfo(x.dtype).dtype
    data = f"({x.data} + {real.itemsize * (name == 'imag')})"
    return replace(x, dtype=NUMPY[real.type], data=data, serial="")


def flipped(code: Code, x: View, axes: Sequence[int]) -> View:
    steps = (numbers.literal(code, -1) if n in axes else NONE for n in range(len(x.shape)))
    return indexed(code, x, Parts(tuple, tuple(Parts(slice, (NONE, NONE, n)) for n in steps)))


def dense_strides(
    code: Code, dtype: DType, shape: Sequence[str], step: str = ""
) -> tuple[str, ...]:
    """`step` is that between two elements, if they do not touch."""
    strides = [step or str(dtype.itemsize)]
    for n in shape[:0:-1]:
        strides.insert(0, strides[0] if n == "1" else code.let("i64", f"{strides[0]} * {n}"))
    return tuple(strides)


def new(code: Code, dtype: DType, shape: Sequence[str], is_passing: bool = False) -> View:
    """An array in C order. One that is passing lasts until the next such one is made."""
    if not 0 < len(shape) <= MAX_AXES:
        raise UnfitError(f"an array has {len(shape)} axes")
    site = len(code.sites)
    code.sites += [dtype] * (not is_passing)
    code.add(f"i64 {(count := code.name())} = {dtype.itemsize};")
    tests = [f"__builtin_mul_overflow({count}, {n}, &{count})" for n in shape if n != "1"]
    code.leave_if(" || ".join([*tests, f"(u64){count} > MAX_BYTES"]), "an array is large")
    code.spend(f"{count} >> 3")
    block = code.name()
    if is_passing:
        code.add(f"if (RARELY({count} > room)) {{")
        code.add(f"    if (!(passing = block_for(head, 0, {count}, (int[]){{0}})))")
        code.add(f"        {code.leaving('there is no memory')}")
        code.add("    room = passing->capacity;")
        code.add(f"}} Block *const {block} = passing;")
    else:
        code.add(f"Block *const {block} = block_for(head, {site}, {count}, roots{site});")
        code.leave_if(f"!{block}", "there is no memory")
        code.blocks[site] = f"(i64){block}"
        lengths = "".join(f", {block}->shape[{axis}] = {n}" for axis, n in enumerate(shape))
        code.add(f"{block}->birth = --serial, {block}->axes = {len(shape)}{lengths};")
    root = f"(i64){block}"
    return View(
        dtype, f"{block}->data", tuple(shape), dense_strides(code, dtype, shape), root, root
    )


def new_turned(code: Code, dtype: DType, shape: Sequence[str]) -> View:
    """A matrix in Fortran's order. Its block says so by a negative number of axes."""
    x = new(code, dtype, shape[::-1])
    code.add(f"((Block *){x.root})->axes = -2;")
    return replace(transposed(x), serial=x.serial)


def is_new(x: View) -> bool:
    """Whether its memory is that of an array which this statement has made."""
    return x.root.startswith("(i64)")


def is_scattered(x: View) -> str:
    """The test that an array is not contiguous in C order."""
    tests = (
        f"({n} != 1 && {x.strides[axis]} != {x.dtype.itemsize} * {size(x.shape[axis + 1 :])})"
        for axis, n in enumerate(x.shape)
        if n != "1"
    )
    return " || ".join(tests) or "0"


def require_c_order(code: Code, x: View) -> None:
    """NumPy lays a result out like its operands, and a later sum or product goes by that."""
    axes = [pair for pair in zip(x.shape, x.strides, strict=True) if pair[0] != "1"]
    tests = [
        f"({n} > 1 && {m} > 1 && __builtin_llabs({outer}) < __builtin_llabs({inner}))"
        for place, (n, outer) in enumerate(axes)
        for m, inner in axes[place + 1 :]
    ]
    if tests:
        code.leave_if(" || ".join(tests), LAYOUT)


def ends(x: View) -> list[str]:
    """The lowest address of its memory, and the first beyond that."""

    def end(sign: str) -> str:
        pairs = zip(x.shape, x.strides, strict=True)
        steps = (f" + ({step} {sign} 0 ? ({n} - 1) * {step} : 0)" for n, step in pairs if n != "1")
        return x.data + "".join(steps) + f" + {x.dtype.itemsize}" * (sign == ">")

    return [end("<"), end(">")]


def overlap(a: View, b: View) -> str:
    """The test that the memory between the ends of two arrays overlaps."""
    return "({0} < {3} && {2} < {1})".format(*ends(a), *ends(b))


def require_writable(code: Code, x: View) -> None:
    if not x.is_writable:
        raise UnfitError("it writes to an array that is read-only")
    code.written_roots.add(x.root)
    if last := code.last_foreign:
        is_foreign = f"{x.root} < 1 << 16 || ((Block *){x.root})->birth >= {last}"
        code.leave_if(is_foreign, "a helper in the middle of an expression writes to an array")
