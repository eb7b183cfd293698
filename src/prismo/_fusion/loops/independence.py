"""Proving that a loop's turns have nothing to do with one another."""

from __future__ import annotations

import ast
from typing import Any, NamedTuple

from . import inputs
from .inputs import Location, Part, Variable
from .kinds import ABSENT, Fixed, Group, Zipped
from .outline import Loop, Outline
from .variables import Layout


class Slab(NamedTuple):
    """Turn `i` has what lies at `i + sign * shift` along this axis of an array to itself."""

    axis: int
    sign: int = 1
    shift: int | Location = 0


class Independence(NamedTuple):
    counter: Variable
    """The range that gives `i`."""
    slabs: dict[Variable, Slab]
    """For the arrays that are written."""


def shown(
    outline: Outline, node: Loop, layout: Layout, written: list[Variable]
) -> Independence | None:
    """That those arrays share no memory with the other inputs is for each entry to show."""
    items, turns = map(_named, outline.cursor(node))
    target, counter = getattr(node, "target", None), items
    if isinstance(target, ast.Tuple) and getattr(_kind(layout, items), "cls", None) is Zipped:
        target, counter = target.elts[0], Part(items, 0)
    if not isinstance(target, ast.Name) or _kind(layout, counter) != Group(range, 3):
        return None
    if any(x != turns and (x in layout.inputs or inputs.is_shared(x)) for x in layout.outputs):
        return None
    nodes = [x for part in (node.target, *node.body) for x in ast.walk(part)]  # type: ignore[union-attr]
    names = [x for x in nodes if isinstance(x, ast.Name)]
    if sum(x.id == target.id and type(x.ctx) is ast.Store for x in names) > 1:
        return None
    uses = _Uses(layout, target.id, nodes, outline)
    slabs = {}
    for array in written:
        if type(array) is not Location or array.fetch is not inputs.variable:
            return None
        found = {uses.slabs.get(x) for x in names if x.id == array.key and x not in uses.harmless}
        if len(found) != 1 or (slab := found.pop()) is None:
            return None
        slabs[array] = slab
    return Independence(counter, slabs)  # type: ignore[arg-type]


def likely_written(node: Loop) -> set[str]:
    """The arrays of a loop whose turns look independent by their subscripts, if they do."""
    target = getattr(node, "target", None)
    counter = getattr(target.elts[0] if isinstance(target, ast.Tuple) else target, "id", "")
    nodes = [x for part in node.body for x in ast.walk(part)]
    stored = [x for x in nodes if type(getattr(x, "ctx", None)) is ast.Store]
    if not counter or any(isinstance(x, ast.Attribute) for x in stored):
        return set()
    arrays = {getattr(x.value, "id", "") for x in stored if isinstance(x, ast.Subscript)}
    arrays -= {x.id for x in stored if isinstance(x, ast.Name)}
    for array in arrays:
        keys = [x.slice for x in nodes if isinstance(x, ast.Subscript) and _is(x.value, array)]
        parts = [key.elts if isinstance(key, ast.Tuple) else [key] for key in keys]
        if not any(all(_is(x, counter) for x in axis) for axis in zip(*parts, strict=False)):
            return set()
    return arrays


def _is(node: ast.expr, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name


def _named(name: str) -> Variable:
    return Location(inputs.variable, 0, name)


def _kind(layout: Layout, variable: Variable) -> Any:
    """That of an input which has only one."""
    kinds = layout.inputs.get(variable, ())
    return kinds[0] if len(kinds) == 1 else None


class _Uses:
    def __init__(self, layout: Layout, counter: str, nodes: list[ast.AST], outline: Outline):
        self._layout, self._counter = layout, counter
        self.harmless: set[ast.expr] = set()
        """Arrays of which only the shape is taken."""
        self.slabs: dict[ast.expr, Slab | None] = {}
        ranged = {x.target for x in nodes if isinstance(x, ast.For) and self._calls(x.iter, range)}
        stored = [x for x in nodes if isinstance(x, ast.Name) and type(x.ctx) is ast.Store]
        self._counters = {x.id for x in stored} - {x.id for x in stored if x not in ranged}
        self._counters &= outline.private.keys()
        for node in nodes:
            match node:
                case ast.Subscript():
                    self.slabs[node.value] = self._slab(node.slice)
                case ast.Attribute(attr="shape" | "size" | "dtype" | "ndim"):
                    self.harmless.add(node.value)
                case ast.Call(args=[array]) if self._calls(node, len):
                    self.harmless.add(array)

    def _calls(self, node: ast.expr, builtin: Any) -> bool:
        name = builtin.__name__
        if not (isinstance(node, ast.Call) and getattr(node.func, "id", "") == name):
            return False
        found = (
            kinds[0]
            for x, kinds in self._layout.inputs.items()
            if type(x) is Location and x.key == name
        )
        meanings = {x for x in found if x != ABSENT}
        return meanings == {Fixed(builtin)} and _named(name) not in self._layout.outputs

    def _slab(self, key: ast.expr) -> Slab | None:
        for axis, part in enumerate(key.elts if isinstance(key, ast.Tuple) else [key]):
            match part:
                case ast.Name(id=self._counter):
                    return Slab(axis)
                case ast.BinOp(ast.Name(id=self._counter), ast.Add() | ast.Sub() as op, other):
                    shift = self._shift(other)
                    sign = 1 if isinstance(op, ast.Add) else -1
                    return None if shift is None else Slab(axis, sign, shift)
            if not self._takes_one_axis(part):
                break
        return None

    def _shift(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Constant):
            return node.value if type(node.value) is int else None
        is_int = isinstance(node, ast.Name) and _kind(self._layout, _named(node.id)) is int
        return _named(node.id) if is_int else None  # type: ignore[attr-defined]

    def _takes_one_axis(self, node: ast.expr) -> bool:
        match node:
            case ast.Name(id=name):
                return name in self._counters or _kind(self._layout, _named(name)) is int
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                return self._takes_one_axis(node.left) and self._takes_one_axis(node.right)
        return isinstance(node, ast.Slice) or self._shift(node) is not None
