"""`@` and `dot`, by the loop of NumPy's that hands them to its BLAS."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from . import elementwise, numbers, numpy_loops, reductions, views
from .code import Code
from .kinds import UnfitError
from .values import Number, Value, View


def matmul(code: Code, left: Value, right: Value) -> Number | View:
    a, b = elementwise.stored(code, left), elementwise.stored(code, right)
    if max(len(a.shape), len(b.shape)) > 2 or a.dtype != b.dtype:
        raise UnfitError("a product has stacks of matrices, or two dtypes")
    code.leave_if(f"{a.shape[-1]} != {b.shape[0]}", "the shapes of a product's arrays differ")
    dtype, shape = a.dtype, a.shape[:-1] + b.shape[1:]
    code.multiplies |= bool(shape)
    if shape:
        out = views.new(code, dtype, shape)
    else:
        code.add(f"{code.type(dtype)} {(name := code.name())};")
        out = View(dtype, f"(char *)&{name}", (), (), "")
    # An axis that a vector lacks has one element, and no stride.
    m, a_m, out_m = (a.shape[0], a.strides[0], out.strides[0]) if a.shape[1:] else ("1", "0", "0")
    p, b_p, out_p = (b.shape[1], b.strides[1], out.strides[-1]) if b.shape[1:] else ("1", "0", "0")
    for x in (a, b):
        if len(x.shape) == 2 and "1" in x.shape:  # Its stride there may choose the routine.
            code.leave_if(views.is_scattered(x), views.LAYOUT)
    steps = ["0"] * 3 + [a_m, a.strides[-1], b.strides[0], b_p, out_m, out_p]
    sizes = ["1", m, a.shape[-1], p]
    code.spend(f"16 + {views.size(sizes)} / 4")
    numpy_loops.call(code, np.matmul, [dtype] * 3, [a.data, b.data, out.data], sizes, steps)
    return views.element(code, out)


def dot(code: Code, left: Value, right: Value) -> Number | View:
    a, b = elementwise.stored(code, left), elementwise.stored(code, right)
    if len(a.shape) > 1 or len(b.shape) > 1:
        lengths = " || ".join(f"{n} < 2" for n in (*a.shape, *b.shape))
        test = f"{lengths} || {views.is_scattered(a)} || {views.is_scattered(b)}"
        code.leave_if(test, "dot may take another way than @ for these matrices")
        return matmul(code, a, b)
    a, b = _forwards(code, a), _forwards(code, b)
    result = matmul(code, a, b)
    if isinstance(result, Number) and a.dtype.kind in "fc":  # It adds a lone product to no zero.
        is_unsure = f"!({numbers.truth(code, result)})" if a.dtype.kind == "f" else "1"
        code.leave_if(f"{a.shape[0]} == 1 && {is_unsure}", "dot has one term")
    return result


def _forwards(code: Code, x: View) -> View:
    """`dot` copies a vector that BLAS could not go through."""
    if x.is_dense:
        return x
    data, stride = code.name(), code.name()
    code.add(f"char *{data} = {x.data}; i64 {stride} = {x.strides[0]};")
    with code.block(f"if ({stride} <= 0)"):
        code.add(f"{data} = {elementwise.copied(code, x).data}, {stride} = {x.dtype.itemsize};")
    return replace(x, data=data, strides=(stride,))


def norm(code: Code, value: Value) -> Value:
    x = elementwise.stored(code, value)
    if x.dtype.kind != "f":
        raise UnfitError(f"norm of {x.dtype} is not compiled")
    if len(x.shape) == 1 and not x.is_dense:
        code.leave_if(f"{x.strides[0]} < 0", views.LAYOUT)
        x = elementwise.copied(code, x)
    x = reductions.flattened(code, x)
    return elementwise.applied(code, np.sqrt, matmul(code, x, x))
