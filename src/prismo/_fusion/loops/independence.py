"""Proving that a loop's turns have nothing to do with one another."""

from __future__ import annotations

import ast

from . import inputs
from .inputs import Location, Variable
from .outline import Loop, Outline
from .variables import Layout


def owned(outline: Outline, node: Loop, layout: Layout, written: list[Variable]) -> bool:
    """Whether turn `i` has row `i` of each array that is written to itself.

    That these share no memory with the other inputs is for each entry to show.
    """
    if not (isinstance(node, ast.For) and isinstance(node.target, ast.Name)):
        return False
    counter, turns = node.target.id, Location(inputs.variable, 0, outline.cursor(node)[1])
    if any(x != turns and (x in layout.inputs or inputs.is_shared(x)) for x in layout.outputs):
        return False
    if any(type(x) is not Location or x.fetch is not inputs.variable for x in written):
        return False
    arrays = {x.key for x in written if isinstance(x, Location)}
    nodes = [x for part in node.body for x in ast.walk(part)]
    harmless = {_harmless(x, counter) for x in nodes}
    return not any(
        (x.id in arrays and x not in harmless) or (x.id == counter and type(x.ctx) is ast.Store)
        for x in nodes
        if isinstance(x, ast.Name)
    )


def _harmless(node: ast.AST, counter: str) -> ast.expr | None:
    """The array of which this takes only the turn's own row, or the shape."""
    match node:
        case ast.Subscript(slice=ast.Name(id=name) | ast.Tuple(elts=[ast.Name(id=name), *_])):
            return node.value if name == counter else None
        case ast.Attribute(attr="shape" | "size" | "dtype" | "ndim"):
            return node.value
    return None
