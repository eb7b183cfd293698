"""A comprehension or generator expression of numbers that goes straight into a function.

Its items are gathered in a vector first. C changes nothing on the way, and leaves at any error.
"""

from __future__ import annotations

import ast
import sys
from dataclasses import replace
from typing import Any

import numpy as np

from . import calls, nests, numbers, sequences, summaries, views
from .code import Code
from .kinds import NUMBERS, UnfitError
from .rules import RULES, number
from .values import Number, Parts, Value, View, refuse_halves

Comprehension = ast.ListComp | ast.GeneratorExp

_PYTHON: Any = sum, min, max, any, all
_NUMPY: Any = np.array, np.asarray, np.sum, np.prod, np.mean, np.min, np.max, np.argmin, np.argmax
_COMPENSATES = sys.version_info >= (3, 12)  # Its `sum` of its own floats


def called(within: Any, function: Any, node: Comprehension) -> Value:
    """`within` is the `Expressions` that has met it."""
    known = _PYTHON + _NUMPY * isinstance(node, ast.ListComp)
    if not any(function is f for f in known):
        raise UnfitError("it has a comprehension")
    code, (vector, cls) = within.code, _items(within, function, node)
    if function is sum:
        return _sum(code, vector, cls)
    if function is any or function is all:
        return RULES[id(function)](code, vector)
    code.leave_if(f"!{vector.shape[0]}", "a comprehension is empty")
    if function is min or function is max:
        return Number({cls: number(summaries.of_vector(function.__name__, code, vector)).text})
    return RULES[id(function)](code, vector)


def _items(within: Any, function: Any, node: Comprehension) -> tuple[View, type]:
    """With their class."""
    code, (clause, *others) = within.code, node.generators
    if others or clause.is_async:
        raise UnfitError("a comprehension has several loops")
    source = within.variables.prepared(calls.iterated(code, within.value(clause.iter)))
    length, count, turn, data = sequences.count(code, source), *(code.name() for _ in range(3))
    start, outer = len(code.lines), within.bound
    try:
        with code.block(f"for (i64 {turn} = 0; {turn} < {length}; {turn}++)"):
            names = _bindings(clause.target, sequences.item(code, source, turn))
            within.bound = outer | {(within.scope, name): x for name, x in names.items()}
            for condition in clause.ifs:
                code.add(f"if (!({within.test(condition)})) continue;")
            refuse_halves("a comprehension", item := number(within.value(node.elt)))
            code.add(f"(({code.type(item.dtype)} *){data})[{count}++] = {item.text};")
            if (function is any or function is all) and isinstance(node, ast.GeneratorExp):
                code.add(f"if ({'!' * (function is all)}({numbers.truth(code, item)})) break;")
    finally:
        within.bound = outer
    loop = code.lines[start:]
    del code.lines[start:]  # The block comes first, though its dtype is known only now.
    out = views.new(code, item.dtype, [length])
    code.add(f"char *const {data} = {out.data}; i64 {count} = 0;")
    code.lines += loop
    code.add(f"((Block *){out.root})->shape[0] = {count};")
    return replace(out, shape=(code.let("i64", f"+{count}"),)), item.cls


def _bindings(target: ast.expr, value: Value) -> dict[str, Value]:
    if isinstance(target, ast.Name):
        return {target.id: value}
    parts = getattr(target, "elts", None)
    if not (
        isinstance(value, Parts) and value.cls is tuple and len(value.items) == len(parts or ())
    ):
        raise UnfitError("a comprehension unpacks something other than a tuple")
    pairs = zip(parts or (), value.items, strict=True)
    return {name: x for pair in pairs for name, x in _bindings(*pair).items()}


def _sum(code: Code, vector: View, cls: type) -> Number:
    """It is the integer 0 if there are no items."""
    own = type(0 + cls(1))
    if cls is complex or (cls is float and _COMPENSATES):
        raise UnfitError("Python's sum of its own floats keeps what it has lost")
    total = Number({own: code.name()})
    code.add(f"{code.type(NUMBERS[own])} {total.text} = {{0}};")
    with nests.nest(code, vector.shape) as places:
        item = Number({cls: nests.element(code, vector, places)})
        step = numbers.settled(code, numbers.operated(code, "add", total, item))
        code.add(f"{total.text} = {step.text};")
    text = code.let(NUMBERS[own], total.text)
    if own is int:
        return Number({int: text})
    tag = code.let("int", f"{vector.shape[0]} ? {code.tag(own)} : {code.tag(int)}")
    return Number({int: text if NUMBERS[own] == numbers.INT else "0", own: text}, tag)
