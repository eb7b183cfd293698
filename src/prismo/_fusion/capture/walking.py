"""Going through a syntax tree, which the rewriting does many times over for each statement.

What is found for a node is remembered until the twin is made, so the node must not change.
"""

import ast
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

T = TypeVar("T")

_tables: list[dict[ast.AST, Any]] = []


def remembered(find: Callable[[Any], T]) -> Callable[[ast.AST], T]:
    """`functools.cache` would recurse in C, which has less room for a long formula."""
    table: dict[ast.AST, T] = {}
    _tables.append(table)

    @wraps(find)
    def known(node: ast.AST) -> T:
        if (found := table.get(node)) is None:
            found = table[node] = find(node)
        return found

    return known


def forget() -> None:
    for table in _tables:
        table.clear()


@remembered
def children(node: ast.AST) -> list[ast.AST]:
    """In the order of its fields, and without the marks for loading and storing."""
    found = []
    for field in node._fields:
        if type(value := getattr(node, field, None)) is list:
            found += [x for x in value if isinstance(x, ast.AST)]
        elif field != "ctx" and isinstance(value, ast.AST):
            found.append(value)
    return found


@remembered
def walk(node: ast.AST) -> list[ast.AST]:
    """The node itself, and then all that is in it."""
    found = [node]
    for child in children(node):
        if type(child) is ast.Name or type(child) is ast.Constant:
            found.append(child)
        else:
            found += walk(child)
    return found
