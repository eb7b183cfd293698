"""Loops that are seen, without loading the compiler, to need Python at every turn.

On small arrays only a compiled loop gains much. One that is missed here costs a translation.
"""

import ast
import sys
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

from . import prospects

_LOOK = 8  # items of a collection
_SHORT = 32  # items: C may know each of so few, unless the list grows
_PLAIN = bool, int, float, complex, tuple, list, type(None)  # The last stands for an unknown value.
_TEXTS = frozenset("DictReader readlines reader split splitlines".split())
_WRAPPERS = frozenset(("tqdm", "trange"))
_BUILTINS = frozenset(("dict", "frozenset", "open", "set", "sorted"))
_LIBRARIES = frozenset("PIL csv heapq json matplotlib networkx pandas re scipy sklearn".split())

Value = Callable[[ast.expr], Any]


def reads_text(loop: ast.For | ast.While) -> bool:
    return prospects.last_name(getattr(getattr(loop, "iter", None), "func", None)) in _TEXTS


def has_one(loop: ast.For | ast.While, value: Value) -> bool:
    """`value` gives that of an expression, or None."""
    if isinstance(loop, ast.For):
        is_wrapped = prospects.last_name(getattr(loop.iter, "func", None)) in _WRAPPERS
        if is_wrapped or reads_text(loop) or _has_objects(value(loop.iter)):
            return True
    nodes = _always_run(loop)
    calls: list[Any] = [x.func for x in nodes if isinstance(x, ast.Call)]
    if any(_is_foreign(x, value) for x in calls):
        return True
    grown = {prospects.last_name(x.value) for x in calls if getattr(x, "attr", "") == "append"}
    read = (x.value for x in nodes if isinstance(x, ast.Subscript) and type(x.ctx) is ast.Load)
    for owner in read:
        items = value(owner)
        is_long = type(items) is list and len(items) > _SHORT
        if (is_long or prospects.last_name(owner) in grown) and _has_objects(items):
            return True
    return any(has_one(x, value) for x in loop.body if isinstance(x, ast.For | ast.While))


@lru_cache(maxsize=1024)
def _always_run(loop: ast.For | ast.While) -> list[Any]:
    return [x for node in loop.body if not hasattr(node, "body") for x in _parts(node)]


def _parts(node: ast.AST) -> Iterator[ast.AST]:
    """Without those that may be skipped."""
    waiting = [node]
    for part in waiting:
        if not isinstance(part, ast.IfExp | ast.BoolOp | ast.Lambda | ast.Assert):
            yield part
            waiting += ast.iter_child_nodes(part)


def _has_objects(items: Any) -> bool:
    """Whether it is a collection of anything but numbers and their tuples, such as arrays."""
    if type(items) not in (list, tuple, dict, set, str):
        return False
    classes = map(type, islice(items, _LOOK))
    return any(x not in _PLAIN and not issubclass(x, sys.modules["numpy"].number) for x in classes)


def _is_foreign(callee: ast.expr, value: Value) -> bool:
    while isinstance(callee, ast.Attribute):
        callee = callee.value
    if not isinstance(callee, ast.Name):
        return False
    if (found := value(callee)) is None:
        return callee.id in _BUILTINS
    if type(found) is ModuleType:
        module = vars(found).get("__name__")
    else:
        module = found.__module__ if type(found) is FunctionType else None
    return str(module).partition(".")[0] in _LIBRARIES
