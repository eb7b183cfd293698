"""A module keeps the annotations of its variables, and a function does not.

So a region may do without them only in a script that cannot look at them.
"""

import ast
import copy
from collections.abc import Iterator
from types import FrameType
from typing import Any

from . import compiling

_SCOPES = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef
_HARMLESS = ast.Name, ast.Attribute, ast.Subscript, ast.Constant, ast.Tuple, ast.BinOp, ast.BitOr
_BLOCKS = "body", "orelse", "finalbody", "handlers", "cases"


def _annotated(block: list[Any]) -> Iterator[ast.AnnAssign]:
    for node in block:
        if isinstance(node, ast.AnnAssign):
            yield node
        elif not isinstance(node, _SCOPES):
            for name in _BLOCKS:
                yield from _annotated(getattr(node, name, []))


def may_drop(block: list[ast.stmt], frame: FrameType) -> bool:
    """Whether nobody would miss its annotations, nor an error from one of them."""
    scope = frame.f_globals
    for node in _annotated(block):
        if scope.get("__name__") != "__main__" or compiling.is_main_open:
            return False
        is_plain = all(isinstance(x, (*_HARMLESS, ast.Load)) for x in ast.walk(node.annotation))
        if not (is_plain and (node.value or node.simple)):
            return False
        try:
            eval(compiling.compiled(ast.Expression(node.annotation), frame.f_code), scope)
        except Exception:
            return False
    return True


def dropped(block: list[Any]) -> list[Any]:
    """A copy without them."""
    return [_without(node) if any(_annotated([node])) else node for node in block]


def _without(node: Any) -> Any:
    if isinstance(node, ast.AnnAssign):
        new = ast.Pass() if node.value is None else ast.Assign([node.target], node.value)
        return ast.copy_location(new, node)
    node = copy.copy(node)
    vars(node).update({x: dropped(getattr(node, x)) for x in _BLOCKS if hasattr(node, x)})
    return node
