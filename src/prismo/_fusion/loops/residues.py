"""A Python `int` of which only the low bits are kept, as in hashes and random generators.

Those bits are right even if a product or a shift on the way has outgrown 64.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from . import calls, numbers
from .code import Code
from .values import Number, Value, whole

_RING: dict[type, tuple[str, str]] = {
    ast.Add: ("add", "add"),
    ast.Sub: ("subtract", "sub"),
    ast.Mult: ("multiply", "mul"),
    ast.BitXor: ("bitwise_xor", "^"),
    ast.BitOr: ("bitwise_or", "|"),
    ast.LShift: ("bitwise_left_shift", "<<"),
}


def is_masked(node: ast.BinOp) -> bool:
    return isinstance(node.op, ast.BitAnd | ast.Mod) and _may_grow(node.left)


def _may_grow(node: ast.expr) -> bool:
    if not (isinstance(node, ast.BinOp) and type(node.op) in _RING):
        return False
    return isinstance(node.op, ast.Mult | ast.LShift) or any(
        map(_may_grow, (node.left, node.right))
    )


def masked(code: Code, node: ast.BinOp, evaluate: Callable[[ast.expr], Value]) -> Value:
    (x, lost), y = _wrapped(code, node.left, evaluate), evaluate(node.right)
    is_mask = isinstance(node.op, ast.BitAnd)
    if lost and _is_int(y):
        m = numbers.index(code, y)
        is_wrong = f"{m} < 0" if is_mask else f"{m} < 0 || {m} & ((u64){m} - 1)"
        code.leave_if(f"({is_wrong}) && RARELY({lost})", numbers.TOO_LARGE)
    elif lost:
        code.leave_if(lost, numbers.TOO_LARGE)
    return calls.operated(code, "bitwise_and" if is_mask else "remainder", x, y)


def _is_int(x: Value) -> bool:
    return isinstance(x, Number) and x.forms.keys() == {int}


def _wrapped(code: Code, node: ast.expr, evaluate: Callable[[ast.expr], Value]) -> tuple[Any, str]:
    """Its value, and the test that this is only the low bits, if that can be."""
    if not (isinstance(node, ast.BinOp) and type(node.op) in _RING):
        return evaluate(node), ""
    (operation, how), (x, left) = _RING[type(node.op)], _wrapped(code, node.left, evaluate)
    y, right = (evaluate(node.right), "") if how == "<<" else _wrapped(code, node.right, evaluate)
    lost = list(filter(None, (left, right)))
    if not (_is_int(x) and _is_int(y)):
        if lost:
            code.leave_if(" | ".join(lost), numbers.TOO_LARGE)
        result = calls.operated(code, operation, x, y)
        return numbers.settled(code, result) if isinstance(result, Number) else result, ""
    a, b, name = numbers.index(code, x), numbers.index(code, y), code.name()
    if how.isalpha():
        code.add(f"i64 {name};")
        lost.append(f"__builtin_{how}_overflow({a}, {b}, &{name})")
    else:
        if how == "<<":
            code.leave_if(f"(u64){b} > 63", numbers.TOO_LARGE)
            lost.append(f"({name} >> {b} != {a})")
        code.add(f"const i64 {name} = (u64){a} {how} {b};")
    return whole(name), code.let("int", " | ".join(lost)) if lost else ""
