"""Writing a formula to an array that others see, so that Python can still run the statement.

The formula goes straight to its place unless it reads that in another order. What it overwrites is
saved in the same pass, and put back after an error.
"""

from __future__ import annotations

from dataclasses import replace

from . import nests, views
from .code import Code
from .numpy_loops import WARNS
from .values import Map, View

_INTERLEAVED = """\
INLINE int interleaved(char *a, char *a_end, char *b, char *b_end, i64 step) {
    return (a_end <= b || b_end <= a) && (a < b ? b_end - a : a_end - b) <= __builtin_llabs(step);
}
"""


def write(code: Code, out: View, x: View | Map, is_unread: bool) -> None:
    """`is_unread` says that the statement has read no element of any array so far."""
    # Such as its own reverse, which is seldom harmless.
    is_crossed = any(
        y.root == out.root and y.is_dense != out.is_dense and not _is_spread(y, out)
        for y in nests.leaves(x)
    )
    if is_crossed or nests.has_gather(x) or _is_spread(x, out):
        nests.fill(code, whole := views.new(code, out.dtype, x.shape, is_passing=True), x)
        nests.fill(code, out, whole)
        return
    if out.is_turned:
        out, x = nests.transposed(out), nests.transposed(x)
    can_fail = nests.can_fail(x)
    is_inexact = all(y.dtype.kind in "fc" for y in nests.within(x) if type(y) is Map)
    # Then Python only warns, and writes the same values again.
    is_repeatable = is_unread and is_inexact and all(y.root != out.root for y in nests.leaves(x))
    saves = can_fail and not is_repeatable
    own = {y: y for y in nests.leaves(x)}
    for y in own:
        if y.root == out.root and _is_spread(y, out):
            own[y] = nests.copied(code, y, keeps_order=False)
    x = nests.with_leaves(x, own.__getitem__)
    others = (y for y in own.values() if y.root == out.root or not views.is_new(y))
    tests = [_is_harmless(code, y, out, saves or not can_fail) for y in others]
    if not (tests or can_fail):
        nests.fill(code, out, x)
        return
    tests += [_is_distinct(out), *["!(watched & RAISES)"] * (can_fail and not saves)]
    is_direct = code.let("int", " && ".join(tests))
    spare = views.new(code, out.dtype, out.shape, is_passing=True)

    def either(cls: str, a: str, b: str) -> str:
        return a if a == b else code.let(cls, f"{is_direct} ? {a} : {b}")

    strides = tuple(either("i64", *pair) for pair in zip(out.strides, spare.strides, strict=True))
    target = replace(spare, data=either("char *", out.data, spare.data), strides=strides)
    nests.store(code, *[(spare, out)] * saves, (target, x))
    is_amiss = code.let("int", f"!!({nests.errors_in(target)})") if can_fail else "0"
    test = f"{is_direct} == {is_amiss}" if saves else f"!({is_direct} | {is_amiss})"
    with code.block(f"if ({test})"):
        nests.fill(code, out, spare)
    if can_fail:
        code.leave_if(is_amiss, WARNS)


def _is_spread(x: View | Map, out: View) -> bool:
    return len(x.shape) - x.shape.count("1") < len(out.shape) - out.shape.count("1")


def _is_distinct(x: View) -> str:
    """A test that no two of its elements share memory."""
    least, tests = str(x.dtype.itemsize), ["1"]
    for n, step in zip(x.shape[::-1], x.strides[::-1], strict=True):
        if n != "1":
            tests.append(f"__builtin_llabs({step}) >= {least}")
            least = f"{n} * __builtin_llabs({step})"
    return " && ".join(tests)


def _is_harmless(code: Code, x: View, out: View, may_be_same: bool) -> str:
    """The test that writing one element of `out` changes no other's operand."""
    if x == out and may_be_same:
        return "1"
    tests = [f"!{views.overlap(x, out)}"]
    if len(x.shape) != len(out.shape) or _is_spread(x, out):
        return tests[0]
    if may_be_same and x.dtype == out.dtype:
        pairs = zip((x.data, *x.strides), (out.data, *out.strides), strict=True)
        tests.append(f"({' && '.join(f'{a} == {b}' for a, b in pairs)})")
    if x.root == out.root and (len(x.shape) > 1 or not out.is_dense):  # Columns of one array.
        code.define(_INTERLEAVED)
        rows = (replace(y, shape=y.shape[1:], strides=y.strides[1:]) for y in (x, out))
        ends = ", ".join(end for row in rows for end in views.ends(row))
        step = out.strides[0]
        tests.append(f"({x.strides[0]} == {step} && interleaved({ends}, {step}))")
    return f"({' || '.join(tests)})"
