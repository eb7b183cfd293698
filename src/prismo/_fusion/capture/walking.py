"""Going through a syntax tree, which the rewriting does many times over for each statement.

What is found for a node is remembered until the twin is made, so the node must not change.
"""

import ast
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, TypeVar

T = TypeVar("T")

_tables: list[dict[Any, Any]] = []
_LEAVES = frozenset((ast.Name, ast.Constant, *ast.operator.__subclasses__()))


def table() -> dict[Any, Any]:
    """One that is emptied when the twin is made."""
    new: dict[Any, Any] = {}
    _tables.append(new)
    return new


def remembered(find: Callable[[Any], T]) -> Callable[[ast.AST], T]:
    """`functools.cache` would recurse in C, which has less room for a long formula."""
    found: dict[ast.AST, T] = table()

    @wraps(find)
    def known(node: ast.AST) -> T:
        if (result := found.get(node)) is None:
            result = found[node] = find(node)
        return result

    return known


def forget() -> None:
    for each in _tables:
        each.clear()


def children(node: Any) -> Sequence[ast.AST]:
    """In the order of its fields, and without the marks for loading and storing."""
    if (cls := type(node)) is ast.BinOp:
        return node.left, node.op, node.right
    if cls is ast.Attribute:
        return (node.value,)
    found = []
    for field in node._fields:
        if type(value := getattr(node, field, None)) is list:
            found += [x for x in value if isinstance(x, ast.AST)]
        elif field != "ctx" and isinstance(value, ast.AST):
            found.append(value)
    return found


_walks: dict[ast.AST, list[ast.AST]] = table()


def walk(node: ast.AST) -> list[ast.AST]:
    """The node itself, and then all that is in it."""
    if (found := _walks.get(node)) is None:
        found = [node]
        for child in children(node):
            if type(child) in _LEAVES:
                found.append(child)
            else:
                found += walk(child)
        _walks[node] = found
    return found


@remembered
def classes(node: ast.AST) -> set[type]:
    """Those of all its parts."""
    return set(map(type, walk(node)))


def parts(node: ast.AST, cls: type[T]) -> list[T]:
    """Those of one class."""
    return [x for x in walk(node) if type(x) is cls] if cls in classes(node) else []
