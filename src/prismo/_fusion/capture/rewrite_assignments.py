"""Rewriting assignments. Only a variable that nothing else can see may hold a `Pending`."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable
from typing import Any

from ..ir.graph import Place
from .liveness import bindings
from .rewrite_expressions import (
    Expressions,
    at,
    changed,
    is_fixed_view,
    locating_call,
    own,
    pattern,
    variables,
)
from .syntax import SPECIAL_NAMES
from .walking import walk

Block = list[ast.stmt]


class Assignments(Expressions):
    """The statements that bind and unbind, none of which has a block of its own."""

    _spares = 0

    def __init__(self, private: Collection[str], owner: str | None, file: Place) -> None:
        super().__init__(private, owner, file)
        self._body: Block = []
        self._bound: set[str] = set()
        """The private variables that may have a value by now."""
        self._counters: set[str] = set()
        """Those that only ever count through a `range`."""
        self._on_error: Collection[str] = ()

    def _do(self, hook: str, place: ast.AST, *args: Any) -> ast.stmt:
        return at(place, ast.Expr(self.hook(hook, place, *args)))

    def _dropping(self, place: ast.AST, names: Iterable[str]) -> Block:
        """Before these variables lose their values, if they have any."""
        block: Block = []
        for name in names:
            is_known = self.mangled(name) in self._private
            if not is_known or (name in self._bound and name not in self._counters):
                call = self._do("replacing", place, variables(place, [name]))
                attempt = if_bound(call, at(place, ast.Pass()))
                block.append(at(place, ast.If(own(place, "recorder", "is_active"), [attempt], [])))
        return block

    def _spare(self, value: ast.expr, block: Block) -> ast.Name:
        """Put a value in a variable of the twin's own."""
        self._spares += 1
        name = f".s{self._spares}"
        block.append(at(value, ast.Assign([at(value, ast.Name(name, ast.Store()))], value)))
        return at(value, ast.Name(name, ast.Load()))

    def _release(self, *spares: ast.Name) -> ast.stmt:
        return at(spares[0], ast.Delete([changed(name, ctx=ast.Del()) for name in spares]))

    def _store(self, target: ast.expr, value: ast.expr, *old: ast.expr) -> Block:
        """Assign an expression that has been rewritten already, and may be a `Pending`."""
        if isinstance(target, ast.Subscript):
            value = self.hook(
                "setitem", target, value, self.lazy(target.value), self.key(target.slice)
            )
            place = changed(
                target, value=self.hook("take", target), slice=self.hook("take", target)
            )
            return [at(target, ast.Assign([place], value))]
        if isinstance(target, ast.Tuple | ast.List):
            return self._unpack(target, self.hook("unpacked", target, value, pattern(target)))
        if not self.is_private(target):
            value = self.hook("publish", target, value, *old)
        return self._assign(target, value)

    def _assign(self, target: ast.expr, value: ast.expr) -> Block:
        names = list(bindings(target))
        checks = self._dropping(target, names)
        if any(name in self._on_error for name in names):
            checks.append(self._do("showing", target))
        self._bound.update(names)
        if not checks:
            return [at(target, ast.Assign([self.target(target)], value))]
        block: Block = []
        spare = self._spare(value, block)
        return [
            *block,
            *checks,
            at(target, ast.Assign([self.target(target)], spare)),
            self._release(spare),
        ]

    def _unpack(self, target: ast.Tuple | ast.List, value: ast.expr) -> Block:
        if all(map(self.is_private, target.elts)):
            return self._assign(target, value)
        if any(map(_is_starred, target.elts)):
            return self._assign(target, self.hook("publish", target, value))
        return self._one_by_one(target, value)

    def _one_by_one(self, target: Any, value: ast.expr) -> Block:
        """All items are unpacked before the first is stored."""
        names = [self._spare(item, []) for item in target.elts]
        items = changed(target, elts=[changed(name, ctx=ast.Store()) for name in names])
        stores = (
            new for pair in zip(target.elts, names, strict=True) for new in self._store(*pair)
        )
        return [at(target, ast.Assign([items], value)), *stores, self._release(*names)]

    def _Assign(self, node: ast.Assign) -> Block:
        block: Block = []
        first, *others = node.targets
        if others:
            value = self._spare(self.lazy(node.value), block)
            stores = (new for target in node.targets for new in self._store(target, value))
            return [*block, *stores, self._release(value)]
        if locating_call(node.value) and self._is_only_a_key(first):
            return self._store(first, self.key(node.value, is_kept=True))
        is_shallow = _is_flat(first) and all(part is None for part in pattern(first))
        if is_shallow and isinstance(node.value, ast.GeneratorExp):
            return self._one_by_one(first, self.used_up(node.value, self.real))
        if not (_is_flat(first) and _is_flat(node.value)):
            return self._store(first, self.lazy(node.value))
        targets, values = first.elts, node.value.elts  # type: ignore[attr-defined]
        if len(targets) != len(values):
            return self._store(first, self.lazy(node.value))
        # This tuple is never seen, so it needs no real arrays.
        spares = [self._spare(self.lazy(value), block) for value in values]
        stores = (new for pair in zip(targets, spares, strict=True) for new in self._store(*pair))
        return [*block, *stores, self._release(*spares)]

    def _is_only_a_key(self, target: ast.expr) -> bool:
        """Whether it is a variable that the function reads only as a whole subscript."""
        if not (isinstance(target, ast.Name) and self.is_private(target)):
            return False
        name, nodes = self.mangled(target.id), [x for node in self._body for x in ast.walk(node)]
        keys = {x.slice for x in nodes if isinstance(x, ast.Subscript)}
        updated = {x.target for x in nodes if isinstance(x, ast.AugAssign)}
        uses = (x for x in nodes if isinstance(x, ast.Name) and self.mangled(x.id) == name)
        return all(x in keys or (type(x.ctx) is not ast.Load and x not in updated) for x in uses)

    def _AnnAssign(self, node: ast.AnnAssign) -> Block:
        if node.value is None:
            return [changed(node, target=self.target(node.target))]
        return self._store(node.target, self.lazy(node.value))

    def _AugAssign(self, node: ast.AugAssign) -> Block:
        target, block = node.target, []  # type: Any, Block
        name = "i" + SPECIAL_NAMES[type(node.op).__name__]

        def updated(old: ast.expr) -> ast.Name:
            new = self._spare(self.hook(name, node, old, self.lazy(node.value)), block)
            place = changed(new, ctx=ast.Store())
            block.append(changed(node, target=place, value=self.hook("take", node)))
            return new

        if self.is_private(target) and target.id not in self._on_error:
            left = self.hook(name, node, changed(target, ctx=ast.Load()), self.lazy(node.value))
            return [
                at(node, ast.Assign([target], left)),
                changed(node, value=self.hook("take", node)),
            ]
        if isinstance(target, ast.Name):
            new = updated(old := self._spare(changed(target, ctx=ast.Load()), block))
            return [*block, *self._store(target, new, old), self._release(old, new)]
        owner = self._spare(self.real(target.value), block)
        # The owner may be a new object, which nothing else holds.
        ending = self._dropping(node, [owner.id] * isinstance(target.value, ast.Call))
        target = changed(target, value=owner)
        if isinstance(target, ast.Attribute):
            new = updated(old := self._spare(self.lazy(changed(target, ctx=ast.Load())), block))
            return [*block, *self._store(target, new, old), *ending, self._release(owner, old, new)]
        is_view = is_fixed_view(target.slice)
        key = self._spare(self.key(target.slice), block)
        source = (
            self.hook("sliced", node, owner) if is_view else self.hook("getitem", node, owner, key)
        )
        item = key if is_view else self.hook("take", node)
        old = self._spare(changed(target, value=source, slice=item, ctx=ast.Load()), block)
        new = updated(old)
        place = changed(target, value=self.hook("take", node), slice=self.hook("take", node))
        value = self.hook("put_back", node, new, owner, key, old, is_view)
        block += at(node, ast.Assign([place], value)), *ending
        return [*block, self._release(owner, key, old, new)]

    def _Delete(self, node: ast.Delete) -> Block:
        block: Block = []
        for target in node.targets:
            names = (
                x.id for x in walk(target) if isinstance(x, ast.Name) and type(x.ctx) is ast.Del
            )
            block += self._dropping(node, names)
            block += [self._do("showing", node)] * (not self.is_private(target))
            block.append(changed(node, targets=[self.target(target)]))
        return block


def if_bound(node: ast.stmt, otherwise: ast.stmt) -> ast.stmt:
    handler = at(node, ast.ExceptHandler(own(node, "unbound"), None, [otherwise]))
    return at(node, ast.Try([node], [handler], [], []))


def _is_starred(node: ast.expr) -> bool:
    return isinstance(node, ast.Starred)


def _is_flat(node: ast.expr) -> bool:
    is_display = isinstance(node, ast.Tuple | ast.List) and bool(node.elts)
    return is_display and not any(map(_is_starred, node.elts))  # type: ignore[attr-defined]
