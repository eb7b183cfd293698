"""`@` and `dot`, by the loops of NumPy's that hand them to its BLAS, and the rest of `linalg`."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from . import elementwise, nests, numbers, numpy_loops, reductions, views
from .code import Code
from .kinds import NONE, UnfitError
from .numbers import COMPLEX, FLOAT
from .rules import axes_of, constant, number, rule
from .values import Map, Number, Value, View, refuse_halves, whole

_ZERO = whole(0)
_SHAPES = "the shapes of a product's arrays differ"
_OTHER_WAY = "dot may take another way than @ for these matrices"


def _factors(code: Code, *given: Value) -> list[View]:
    """In one dtype."""
    arrays = [elementwise.stored(code, x) for x in given]
    dtype = np.result_type(*(x.dtype for x in arrays))
    for x in arrays:
        if x.dtype != dtype:
            views.require_c_order(code, x)
    return [elementwise.stored(code, elementwise.cast(code, x, dtype)) for x in arrays]  # type: ignore[arg-type]


def matmul(code: Code, left: Value, right: Value) -> Number | View:
    refuse_halves("matmul", left, right)
    a, b = _factors(code, left, right)
    if max(len(a.shape), len(b.shape)) > 2:
        return _stacked(code, a, b)
    code.leave_if(f"{a.shape[-1]} != {b.shape[0]}", _SHAPES)
    if shape := a.shape[:-1] + b.shape[1:]:
        _multiply(code, a, b, out := views.new(code, a.dtype, shape))
        return out
    code.add(f"{code.type(a.dtype)} {(name := code.name())};")
    out = View(a.dtype, f"(char *)&{name}", (), (), "")
    if not (function := numpy_loops.dot(code, a.dtype)):
        _multiply(code, a, b, out)
        return views.element(code, out)
    code.spend(f"16 + {a.shape[0]} / 4")
    given = f"{a.data}, {a.strides[0]}, {b.data}, {b.strides[0]}, {out.data}, {a.shape[0]}"
    code.add(f"{function}({given}, 0);")
    return numbers.settled(code, replace(number(views.element(code, out)), is_loose=True))


def _multiply(code: Code, a: View, b: View, out: View) -> None:
    code.multiplies |= bool(out.shape)
    # An axis that a vector lacks has one element, and no stride.
    m, a_m, out_m = (a.shape[0], a.strides[0], out.strides[0]) if a.shape[1:] else ("1", "0", "0")
    p, b_p, out_p = (b.shape[1], b.strides[1], out.strides[-1]) if b.shape[1:] else ("1", "0", "0")
    for x in (a, b):
        if len(x.shape) == 2 and "1" in x.shape:  # Its stride there may choose the routine.
            code.leave_if(views.is_scattered(x), views.LAYOUT)
    steps = ["0"] * 3 + [a_m, a.strides[-1], b.strides[0], b_p, out_m, out_p]
    sizes = ["1", m, a.shape[-1], p]
    code.spend(f"16 + {views.size(sizes)} / 4")
    numpy_loops.call(code, np.matmul, [a.dtype] * 3, [a.data, b.data, out.data], sizes, steps)


def _stacked(code: Code, a: View, b: View) -> View:
    stacks = [views.permuted(x, range(max(len(x.shape) - 2, 0))) for x in (a, b)]
    left, right = (views.permuted(x, range(len(x.shape))[-2:]) for x in (a, b))
    code.leave_if(f"{left.shape[-1]} != {right.shape[0]}", _SHAPES)
    for stack in stacks:
        views.require_c_order(code, stack)
    shape = elementwise.broadcast(code, [stack.shape for stack in stacks])
    out = views.new(code, a.dtype, shape + left.shape[:-1] + right.shape[1:])
    stacks.append(views.permuted(out, range(len(shape))))
    cores = left, right, views.permuted(out, range(len(shape), len(out.shape)))
    with nests.nest(code, shape) as places:
        starts = [code.let("char *", nests.address(stack, places)) for stack in stacks]
        _multiply(code, *(replace(x, data=y) for x, y in zip(cores, starts, strict=True)))
    return out


def written(code: Code, result: Value, out: Value) -> Value:
    """For `out=`, where that changes nothing in how the result is made."""
    if out == NONE:
        return result
    if not (isinstance(out, View) and isinstance(result, View | Map)) or (
        (out.dtype, len(out.shape)) != (result.dtype, len(result.shape))
    ):
        raise UnfitError("its result does not fit the array")
    tests = (f"{n} != {m}" for n, m in zip(out.shape, result.shape, strict=True))
    code.leave_if(" || ".join([views.is_scattered(out), *tests]), views.LAYOUT)
    elementwise.assign(code, out, nests.same(result))
    return out


@rule(np.dot, method="dot")
def _dot(code: Code, a: Value, b: Value, /, *, out: Value = NONE) -> Value:
    x, y = (_for_blas(code, z) for z in _factors(code, a, b))
    if max(len(x.shape), len(y.shape)) > 2:
        raise UnfitError("dot is compiled for vectors and matrices")
    is_real = x.dtype.kind != "c"
    if x.shape[1:] or y.shape[1:]:
        sides = [x.shape[0] if x.shape[1:] else "1", y.shape[1] if y.shape[1:] else "1"]
        is_outer = " && ".join([str(int(is_real)), *(f"{n} > 1" for n in sides)])
        test = f"!{sides[0]} || !{sides[1]} || {y.shape[0]} < 2 - ({is_outer})"
        code.leave_if(test, _OTHER_WAY)
        return written(code, matmul(code, x, y), out)
    result = number(matmul(code, x, y))
    if x.dtype.kind == "c":
        code.leave_if(f"{x.shape[0]} == 1", _OTHER_WAY)
    elif x.dtype.kind == "f":  # It adds a lone product to no zero.
        product = " * ".join(views.loaded(code, x.dtype, z.data) for z in (x, y))
        text = code.let(x.dtype, f"RARELY({x.shape[0]} == 1) ? {product} : {result.text}")
        result = numbers.settled(code, Number({result.cls: text}, is_loose=True))
    return written(code, result, out)


@rule(np.inner)
def _inner(code: Code, a: Value, b: Value, /) -> Value:
    vectors = _factors(code, a, b)
    if any(len(x.shape) > 1 for x in vectors):
        raise UnfitError("inner is compiled for vectors")
    return _dot(code, *vectors)


@rule(np.vdot)
def _vdot(code: Code, a: Value, b: Value, /) -> Value:
    x, y = _factors(code, a, b)
    tests = [views.is_scattered(z) for z in (x, y)]
    x, y = views.flat(code, x), views.flat(code, y)
    code.leave_if(" || ".join([*tests, f"{x.shape[0]} != {y.shape[0]}"]), _OTHER_WAY)
    if x.dtype.kind != "c":
        return matmul(code, x, y)
    out = views.permuted(views.new(code, x.dtype, ["1"]), [])
    code.spend(x.shape[0])
    data, steps = [x.data, y.data, out.data], [*"000", *x.strides, *y.strides]
    numpy_loops.call(code, np.vecdot, [x.dtype] * 3, data, ["1", x.shape[0]], steps)
    return views.element(code, out)


def _for_blas(code: Code, x: View) -> View:
    """`dot` copies a vector that BLAS could not go through, and a matrix with gaps."""
    if x.is_turned:
        code.leave_if(views.is_scattered(nests.transposed(x)), _OTHER_WAY)
        return x
    if len(x.shape) > 1:
        is_kept = f"{' < 2 || '.join(x.shape)} < 2 || !({views.is_scattered(views.transposed(x))})"
        code.leave_if(f"({views.is_scattered(x)}) && ({is_kept})", _OTHER_WAY)
        return nests.contiguous(code, x)
    if x.is_dense:
        return x
    data, stride = code.name(), code.name()
    code.add(f"char *{data} = {x.data}; i64 {stride} = {x.strides[0]};")
    with code.block(f"if ({stride} <= 0)"):
        code.add(f"{data} = {nests.copied(code, x).data}, {stride} = {x.dtype.itemsize};")
    return replace(x, data=data, strides=(stride,))


def outer(function: Any, code: Code, a: Value, b: Value, /) -> Value:
    x, y = elementwise.stored(code, a), elementwise.stored(code, b)
    rank = len(y.shape)
    x = replace(x, shape=x.shape + ("1",) * rank, strides=x.strides + ("0",) * rank)
    return elementwise.applied(code, function, x, y)


@rule(np.outer)
def _outer(code: Code, a: Value, b: Value) -> Value:
    arrays = (elementwise.stored(code, x) for x in (a, b))
    vectors = (views.flat(code, nests.contiguous(code, x)) if x.shape[1:] else x for x in arrays)
    return outer(np.multiply, code, *vectors)


@rule(np.cross)
def _cross(code: Code, a: Value, b: Value) -> Value:
    x, y = _factors(code, a, b)
    if x.dtype.kind not in "fi":
        raise UnfitError(f"cross of {x.dtype} is not compiled")
    code.leave_if(f"{x.shape[-1]} != 3 || {y.shape[-1]} != 3", "a vector has no three elements")
    shape = elementwise.broadcast(code, [x.shape[:-1], y.shape[:-1]])
    out, f = views.new(code, x.dtype, (*shape, "3")), partial(elementwise.applied, code)

    def part(z: View, n: int) -> View:
        return views.part(z, len(z.shape) - 1, str(n % 3), "1")

    for n in range(3):
        terms = (f(np.multiply, part(x, n + i), part(y, n + j)) for i, j in ((1, 2), (2, 1)))
        difference: Any = f(np.subtract, *terms)
        nests.store(code, (part(out, n), difference))
    code.leave_if(nests.errors_in(out), numpy_loops.WARNS)
    return out if np.cross([0, 0, 1], [0, 1, 0]).flags.owndata else replace(out, serial="")


@rule(np.linalg.norm)
def _norm(
    code: Code, x: Value, ord: Value = NONE, axis: Value = NONE, keepdims: Value = _ZERO
) -> Value:
    a: Any = x if isinstance(x, Map) else elementwise.stored(code, x)
    a, f = elementwise.cast(code, a, FLOAT) if a.dtype.kind in "biu" else a, elementwise.applied
    axes, keeps = axes_of(axis, len(a.shape)), bool(constant(number(keepdims)))
    order = 2 if ord == NONE else number(ord).literal
    if axis == NONE and not keeps and (ord == NONE or (order == 2 and len(axes) == 1)):
        return f(code, np.sqrt, _sum_of_squares(code, elementwise.stored(code, a)))
    if (
        len(axes) != 1
        or a.dtype.kind != "f"
        or order not in (1, 2, None)
        or (keeps and axis == NONE)
    ):
        raise UnfitError("this norm is not compiled")
    if order == 2:
        return f(code, np.sqrt, reductions.reduced(code, "sum", f(code, np.square, a), axes, keeps))
    if order is None:
        infinity = numbers.converted(code, number(ord), FLOAT)
        code.leave_if(f"{infinity} != __builtin_inf()", "this norm is not compiled")
    return reductions.reduced(code, "sum" if order else "max", f(code, np.abs, a), axes, keeps)


def _sum_of_squares(code: Code, x: View) -> Value:
    """Of the elements as they lie in memory."""
    if len(x.shape) == 1 and not x.is_dense:
        code.leave_if(f"{x.strides[0]} <= 0", views.LAYOUT)
    elif len(x.shape) > 1:
        x = nests.transposed(x) if x.is_turned else x
        code.leave_if(views.is_scattered(x), views.LAYOUT)
    x = views.flat(code, nests.contiguous(code, x))
    if x.dtype.kind == "f":
        return matmul(code, x, x)
    parts = (views.component(x, name) for name in ("real", "imag"))
    return elementwise.applied(code, np.add, *(matmul(code, part, part) for part in parts))


def _by_lapack(name: str, code: Code, *given: Value) -> Value:
    arrays = [elementwise.stored(code, x) for x in given]
    a, last = arrays[0], arrays[-1]
    if any(x.dtype.char in "fF" or len(x.shape) > 2 for x in arrays) or len(a.shape) != 2:
        raise UnfitError(f"{name} is compiled for one matrix of doubles")
    dtype = COMPLEX if any(x.dtype.kind == "c" for x in arrays) else FLOAT
    arrays = [elementwise.stored(code, elementwise.cast(code, x, dtype)) for x in arrays]  # type: ignore[arg-type]
    test = f"{a.shape[0]} != {a.shape[1]} || {last.shape[0]} != {a.shape[0]}"
    code.leave_if(f"{test} || !({views.size(last.shape)})", _SHAPES)
    out = views.new(code, dtype, ["1"] if name == "det" else last.shape)
    out = views.permuted(out, []) if name == "det" else out
    name += "1" * (len(last.shape) == 1)
    if (ufunc := getattr(getattr(np.linalg, "_umath_linalg", None), name, None)) is None:
        raise UnfitError(f"NumPy shows no loop for {name}")
    arrays.append(out)
    code.multiplies = True
    code.spend(f"256 + {a.shape[0]} * {views.size(last.shape)}")
    steps = ["0"] * len(arrays) + [step for x in arrays for step in x.strides]
    sizes = ["1", *last.shape]
    numpy_loops.call(code, ufunc, [dtype] * len(arrays), [x.data for x in arrays], sizes, steps)
    code.leave_if("fetestexcept(FE_INVALID)", "LAPACK may have failed")
    return views.element(code, out)


rule(np.linalg.solve)(lambda code, a, b: _by_lapack("solve", code, a, b))
rule(np.linalg.inv)(lambda code, a: _by_lapack("inv", code, a))
rule(np.linalg.det)(lambda code, a: _by_lapack("det", code, a))
rule(np.linalg.cholesky)(lambda code, a, /: _by_lapack("cholesky_lo", code, a))
