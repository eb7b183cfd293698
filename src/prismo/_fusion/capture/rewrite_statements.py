"""Rewriting statements. Only a variable that nothing else can see may hold a `Pending`."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Collection
from typing import Any

from . import liveness, sites
from .rewrite_expressions import OPERATORS, Expressions, at, changed, is_fixed_view, pattern

Block = list[ast.stmt]


class Statements(Expressions):
    _spares = 0

    def __init__(self, private: Collection[str], owner: str | None, body: Block) -> None:
        super().__init__(private, owner)
        self._last_reads = liveness.last_reads(body)

    def block(self, statements: Block) -> Block:
        return [new for old in statements for new in self._statement(old)]

    def _statement(self, node: ast.stmt) -> Block:
        rewrite: Callable[[Any], Block] = getattr(self, f"_{type(node).__name__}")
        if node not in self._last_reads:
            return rewrite(node)
        last = self._last_reads[node]
        self._dying = Counter(
            {
                n: count
                for n, count in liveness.reads(node).items()
                if n in last and self.mangled(n) in self._private
            }
        )
        if (names := sites.names_in(node)) is None:
            block = rewrite(node)
        else:
            replay, ordinary = self.site(node, names, lambda: rewrite(node))
            block = [at(node, ast.If(at(node, ast.UnaryOp(ast.Not(), replay)), ordinary, []))]
        spent = (
            self._dying.keys() - liveness.written(node)
            if not isinstance(node, ast.Return)
            else set()
        )
        self._dying = Counter()
        for name in dict.fromkeys(liveness.surely_read(node)):
            if name in spent:
                target, value = self.spending(node, name)
                block.append(at(node, ast.Assign([target], value)))
        return block

    def counted(self, statements: Block, place: ast.AST) -> Block:
        """A block that begins by saying how many hooks it has, outside its own loops."""
        before = self.count
        block = self.block(statements)
        count, self.count = self.count - before, before
        return [self._do("lap", place, count + 1), *block]

    def _do(self, hook: str, place: ast.AST, *args: Any) -> ast.stmt:
        return at(place, ast.Expr(self.hook(hook, place, *args)))

    def _as_it_is(self, node: ast.stmt) -> Block:
        return [node]

    _Pass = _Break = _Continue = _Global = _Nonlocal = _TypeAlias = _as_it_is
    _Import = _ImportFrom = _as_it_is

    def _Expr(self, node: ast.Expr | ast.Return) -> Block:
        return [changed(node, value=node.value and self.lazy(node.value))]

    _Return = _Expr

    # Assignment

    def _spare(self, value: ast.expr, block: Block) -> ast.Name:
        """Put a value in a variable of the twin's own."""
        self._spares += 1
        name = f".s{self._spares}"
        block.append(at(value, ast.Assign([at(value, ast.Name(name, ast.Store()))], value)))
        return at(value, ast.Name(name, ast.Load()))

    def _release(self, *spares: ast.Name) -> ast.stmt:
        return at(spares[0], ast.Delete([changed(name, ctx=ast.Del()) for name in spares]))

    def _store(self, target: ast.expr, value: ast.expr) -> Block:
        """Assign an expression that has been rewritten already, and may be a `Pending`."""
        if isinstance(target, ast.Subscript):
            value = self.hook(
                "setitem", target, value, self.lazy(target.value), self.lazy(target.slice)
            )
            place = changed(
                target, value=self.hook("take", target), slice=self.hook("take", target)
            )
            return [at(target, ast.Assign([place], value))]
        if isinstance(target, ast.Tuple | ast.List):
            return self._unpack(target, self.hook("unpacked", target, value, pattern(target)))
        if not self.is_private(target):
            value = self.hook("publish", target, value)
        return [at(target, ast.Assign([self.target(target)], value))]

    def _unpack(self, target: ast.Tuple | ast.List, value: ast.expr) -> Block:
        if all(map(self.is_private, target.elts)) or any(map(_is_starred, target.elts)):
            return [at(target, ast.Assign([self.target(target)], value))]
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
        if not (_is_flat(first) and _is_flat(node.value)):
            return self._store(first, self.lazy(node.value))
        targets, values = first.elts, node.value.elts  # type: ignore[attr-defined]
        if len(targets) != len(values):
            return self._store(first, self.lazy(node.value))
        # This tuple is never seen, so it needs no real arrays.
        spares = [self._spare(self.lazy(value), block) for value in values]
        stores = (new for pair in zip(targets, spares, strict=True) for new in self._store(*pair))
        return [*block, *stores, self._release(*spares)]

    def _AnnAssign(self, node: ast.AnnAssign) -> Block:
        if node.value is None:
            return [changed(node, target=self.target(node.target))]
        return self._store(node.target, self.lazy(node.value))

    def _AugAssign(self, node: ast.AugAssign) -> Block:
        target, block = node.target, []  # type: Any, Block
        name = "i" + OPERATORS[type(node.op).__name__]

        def updated(old: ast.expr) -> ast.Name:
            new = self._spare(self.hook(name, node, old, self.lazy(node.value)), block)
            place = changed(new, ctx=ast.Store())
            block.append(changed(node, target=place, value=self.hook("take", node)))
            return new

        if self.is_private(target):
            left = self.hook(name, node, changed(target, ctx=ast.Load()), self.lazy(node.value))
            return [
                at(node, ast.Assign([target], left)),
                changed(node, value=self.hook("take", node)),
            ]
        if isinstance(target, ast.Name):
            new = updated(changed(target, ctx=ast.Load()))
            return [*block, *self._store(target, new), self._release(new)]
        owner = self._spare(self.real(target.value), block)
        target = changed(target, value=owner)
        if isinstance(target, ast.Attribute):
            new = updated(self.lazy(changed(target, ctx=ast.Load())))
            return [*block, *self._store(target, new), self._release(owner, new)]
        is_view = is_fixed_view(target.slice)
        key = self._spare(self.lazy(target.slice), block)
        source = (
            self.hook("sliced", node, owner) if is_view else self.hook("getitem", node, owner, key)
        )
        item = key if is_view else self.hook("take", node)
        old = self._spare(changed(target, value=source, slice=item, ctx=ast.Load()), block)
        new = updated(old)
        place = changed(target, value=self.hook("take", node), slice=self.hook("take", node))
        value = self.hook("put_back", node, new, owner, key, old, is_view)
        return [*block, at(node, ast.Assign([place], value)), self._release(owner, key, old, new)]

    def _Delete(self, node: ast.Delete) -> Block:
        return [changed(node, targets=list(map(self.target, node.targets)))]

    # Control flow

    def _If(self, node: ast.If) -> Block:
        test = self.test(node.test)
        return [
            changed(node, test=test, body=self.block(node.body), orelse=self.block(node.orelse))
        ]

    def _While(self, node: ast.While) -> Block:
        test, body = self.test(node.test), self.counted(node.body, node.body[0])
        return [changed(node, test=test, body=body, orelse=self.block(node.orelse))]

    def _For(self, node: ast.For) -> Block:
        head = {"target": self.target(node.target), "iter": self.each(node.iter, node.target)}
        body = self.counted(node.body, node.body[0])
        return [changed(node, **head, body=body, orelse=self.block(node.orelse))]

    def _With(self, node: ast.With) -> Block:
        """Work is finished before a lock is taken or released, or an error state ends."""
        body = self.block(node.body)
        for item in reversed(node.items):
            manager = self.hook("entering", item.context_expr, self.lazy(item.context_expr))
            target = item.optional_vars and self.target(item.optional_vars)
            inside = at(node, ast.Try(body, [], [], [self._do("leaving", node)]))
            body = [changed(node, items=[ast.withitem(manager, target)], body=[inside])]
        return body

    def _Try(self, node: ast.Try) -> Block:
        handlers = [
            changed(
                handler,
                type=handler.type and self.real(handler.type),
                body=self.block(handler.body),
            )
            for handler in node.handlers
        ]
        blocks = {name: self.block(getattr(node, name)) for name in ("body", "orelse", "finalbody")}
        return [changed(node, handlers=handlers, **blocks)]

    _TryStar = _Try

    def _Raise(self, node: ast.Raise) -> Block:
        exc, cause = (part and self.real(part) for part in (node.exc, node.cause))
        return [changed(node, exc=exc, cause=cause)]

    def _Assert(self, node: ast.Assert) -> Block:
        return [changed(node, test=self.test(node.test), msg=node.msg and self.real(node.msg))]

    def _Match(self, node: ast.Match) -> Block:
        cases = [
            changed(
                case,
                guard=case.guard and self.through("now", case.guard),
                body=self.block(case.body),
            )
            for case in node.cases
        ]
        return [changed(node, subject=self.through("read", node.subject), cases=cases)]

    # An inner function may outlive the call, so its body stays. It gets a twin when it is called.

    def _FunctionDef(self, node: ast.FunctionDef) -> Block:
        decorators = [self.through("now", decorator) for decorator in node.decorator_list]
        new = changed(node, args=self.defaults(node.args), decorator_list=decorators)
        return [new]

    _AsyncFunctionDef = _FunctionDef

    def _ClassDef(self, node: ast.ClassDef) -> Block:
        new = changed(
            node,
            bases=list(map(self.real, node.bases)),
            keywords=[changed(k, value=self.real(k.value)) for k in node.keywords],
            decorator_list=list(map(self.real, node.decorator_list)),
        )
        return [self._do("now", node, None), new]


def _is_starred(node: ast.expr) -> bool:
    return isinstance(node, ast.Starred)


def _is_flat(node: ast.expr) -> bool:
    is_display = isinstance(node, ast.Tuple | ast.List) and bool(node.elts)
    return is_display and not any(map(_is_starred, node.elts))  # type: ignore[attr-defined]
