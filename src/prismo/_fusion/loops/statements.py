"""From statements to C. One that is unfit becomes an exit, and helpers are written out in place."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from types import FunctionType
from typing import Any

from ..callables import Function
from ..capture.frames import is_installed
from ..capture.helpers import decorated, package_of
from . import calls, elementwise, indexing, inputs, numbers, outline, residues, sequences, views
from .code import Code, Position
from .control import Control, Jump
from .expressions import OPERATORS, Scope, location
from .inputs import Local, Location, Variable
from .kinds import ABSENT, NONE, NUMBERS, Thing, UnfitError
from .outline import Block
from .values import Number, Parts, Value, View, described
from .variables import Kinds, SplitError, Variables, joined

RETURNS = ""
_MAX_DEPTH = 12


class _ReturnedError(Exception):
    """A helper has assigned the statement's target itself."""


class Statements(Control):
    may_gather = True
    """Whether a helper may have a parameter with a star."""

    def __init__(
        self, code: Code, variables: Variables, scope: Scope, heads: dict[Any, Kinds], package: str
    ) -> None:
        super().__init__(code, variables, scope, heads)
        self._package = package
        self._direct: tuple[ast.AST, Variable] | None = None

    def block(self, statements: Block) -> None:
        outer = self.variables.assumed
        for node in statements:
            if self.variables.kinds is not None:
                self.code.add(f"/* line {node.lineno} */")
                self.statement(node, {})
        self.variables.assumed = outer

    def statement(self, node: ast.stmt, assumed: dict[Variable, Any]) -> None:
        code, variables = self.code, self.variables
        start, before = len(code.lines), variables.now()
        variables.assumed = dict(assumed)
        self._place(node)
        try:
            with code.block():
                if (rule := getattr(self, f"_{type(node).__name__}", None)) is None:
                    raise UnfitError(f"it is a `{type(node).__name__.lower()}` statement")
                rule(node)
        except UnfitError as error:
            del code.lines[start:]
            self._place(node)
            code.add(code.leaving(str(error)))
            self._left += 1
            variables.kinds, self._unfit = None, (Position(self.scope, node), str(error))
        except SplitError as split:
            del code.lines[start:]
            if code.strip:  # It has taken note of lines that are now gone.
                code.strip.is_sound = False
            tag, ends = variables.field(split.variable, "tag"), []
            for number, kind in enumerate(split.kinds):
                variables.kinds = dict(before)
                with code.block(f"{'else ' * (number > 0)}if ({tag} == {code.tag(kind)})"):
                    self.statement(node, assumed | {split.variable: kind})
                ends.append(variables.kinds)
            self._place(node)
            code.add(f"else {code.leaving('it has no value')}")
            variables.kinds = joined(ends)

    def _Pass(self, node: ast.Pass) -> None:
        pass

    def _Delete(self, node: Any) -> None:
        """Only an outline's own variables are ever deleted."""
        for name in node.targets:
            self.variables.drop(variable := self.variable(name.id))
            self.variables.write(variable, ABSENT)

    def _Assert(self, node: ast.Assert) -> None:
        if __debug__:
            self.code.leave_if(f"!({self.test(node.test)})", "an assertion fails")

    def _Expr(self, node: ast.Expr) -> None:
        self.variables.prepared(self.value(node.value))

    def _BinOp(self, node: ast.BinOp) -> Value:
        if residues.is_masked(node):
            return residues.masked(self.code, node, self.value)
        return super()._BinOp(node)

    # Assignment

    def _Assign(self, node: ast.Assign) -> None:
        (target,) = node.targets
        if isinstance(target, ast.Subscript):
            reads = self.code.reads
            value, (owner, key) = self.value(node.value), self._subscript(target)
            if indexing.is_advanced(key):
                indexing.write(self.code, owner, key, value)
            else:
                out = views.indexed(self.code, owner, key)
                elementwise.assign(self.code, out, value, is_unread=self.code.reads == reads)
            return
        if self.scope.outline.is_private(target) and self.scope.is_resumable:
            self._direct = node.value, self.variable(target.id)  # type: ignore[attr-defined]
        try:
            value = self.loose(node.value)
        except _ReturnedError:
            return
        if isinstance(value, Number) and isinstance(target, ast.Name):
            self._set(self._target(target), value)
        else:
            value = numbers.settled(self.code, value) if isinstance(value, Number) else value
            self._bind(list(self._bindings(target, value)))

    def _set(self, variable: Variable, value: Value) -> None:
        """To a value that may be loose."""
        strip, owed = self.code.batch, None
        if isinstance(value, Number) and value.is_loose:
            dtype = NUMBERS[next(iter(value.forms))]
            if strip and not strip.conditions and dtype.kind == "f":
                owed = dtype
            else:
                numbers.settled(self.code, value)
        self.variables.write(variable, self.variables.prepared(value))
        if strip and owed is not None:
            strip.owing(self.variables.field(variable, self.code.type(owed)), 8 * owed.itemsize)

    def _subscript(self, target: ast.Subscript) -> tuple[View, Value]:
        if not isinstance(owner := self.value(target.value), View):
            raise UnfitError(f"it writes to {described(owner)}")
        return owner, self.value(target.slice)

    def _bindings(self, target: ast.expr, value: Value) -> Iterator[tuple[Variable, Value]]:
        if not isinstance(target, ast.Tuple | ast.List):
            yield self._target(target), self.variables.prepared(value)
            return
        count, items = len(target.elts), sequences.sequence(self.code, self.listed(value))
        if isinstance(items, View):
            self.code.leave_if(f"{items.shape[0]} != {count}", "it unpacks another number of items")
            parts: Any = [views.row(self.code, items, str(n)) for n in range(count)]
        elif items.cls is tuple and len(items.items) == count:
            parts = items.items
        else:
            raise UnfitError(f"it unpacks {described(value)}")
        for inner, part in zip(target.elts, parts, strict=True):
            if not isinstance(inner, ast.Name | ast.Tuple | ast.List):
                raise UnfitError("it unpacks into something other than names")
            yield from self._bindings(inner, part)

    def _target(self, node: ast.expr) -> Variable:
        if isinstance(node, ast.Name):
            found = self.variable(node.id)
        elif isinstance(node, ast.Attribute):
            found = self.member(owner := self.value(node.value), node.attr)
            if found.fetch is inputs.attribute:
                self.fetch(inputs.is_settable, owner, node.attr)
        else:
            raise UnfitError("it assigns to something other than a name or an array")
        if isinstance(found, Location) and not self.scope.is_resumable:
            raise UnfitError("a helper in the middle of an expression sets an attribute")
        is_shared = isinstance(found, Location) and found.fetch is not inputs.variable
        # An object that is dropped may run code, and so may what it holds.
        if is_shared and any(type(kind) is Thing for kind in self.variables.possible(found)):
            raise UnfitError("it replaces an object")
        return found

    def _bind(self, pairs: list[tuple[Variable, Value]]) -> None:
        for variable, value in pairs:
            self.variables.write(variable, value)

    def _AugAssign(self, node: ast.AugAssign) -> None:
        code, target, name = self.code, node.target, OPERATORS[type(node.op)]
        if isinstance(target, ast.Subscript):
            owner, key = self._subscript(target)
            if indexing.is_advanced(key) and name != "matmul":
                part, other = indexing.read(code, owner, key), self.value(node.value)
                elementwise.update(code, part, calls.operated(code, name, part, other), [other])
                indexing.write(code, owner, key, part)
                return
            old: Value = views.element(code, place := views.indexed(code, owner, key))
        else:
            variable = self._target(target)
            old = self.variables.read(variable)
        if not isinstance(old, Number | View) or name == "matmul":
            raise UnfitError(f"it updates {described(old)}")
        other = self.loose(node.value)
        if isinstance(target, ast.Name) and (total := numbers.tallied(code, name, old, other)):
            self.variables.write(variable, total)
            return
        new = calls.operated(code, name, old, other)
        if isinstance(old, View):
            elementwise.update(code, old, new, [other])
            return
        if isinstance(target, ast.Subscript):
            if isinstance(new, Number):
                new = numbers.updated(code, old, new)
            elementwise.assign(code, place, new)
        else:
            self._set(variable, new)

    # Helpers

    def _Return(self, node: ast.Return) -> None:
        if (jump := self._jumps.get(ast.Return)) is None or jump.result is None:
            self.code.add(self.code.leaving(RETURNS))
            self.variables.kinds = None
            return
        value = self.value(node.value) if node.value else NONE
        self.variables.write(jump.result, self.variables.prepared(value))
        self._jump(jump)

    def helper(
        self, function: Thing, args: list[Value], options: dict[str, Value], node: Any
    ) -> Value:
        variables, code, sample = self.variables, self.code, self.variables.sample(function)
        if function.cls is Function:
            return self.call(self.fetch(inputs.field, function, "func"), args, options, node)
        if function.cls is not FunctionType:
            raise UnfitError(f"it calls {getattr(sample, '__name__', described(function))}")
        own = self.fetch(inputs.field, function, "__code__").value
        if decorated(sample) is not None:
            runner = self.fetch(inputs.contents, self.fetch(inputs.cell, function, -1))
            with self._on_numbers():
                return self.call(self.fetch(inputs.field, runner, "function"), args, options, node)
        package = package_of(sample)
        if package == "prismo" or (
            package != self._package and is_installed(package, own.co_filename)
        ):
            raise UnfitError(f"it calls {own.co_name}")
        caller: Scope | None = self.scope
        for _ in range(_MAX_DEPTH):
            if caller and caller.outline.code is own:
                raise UnfitError(f"{own.co_name} calls itself")
            caller = caller and caller.parent
        if caller:
            raise UnfitError("its helpers are nested deeply")
        is_direct = self._direct is not None and self._direct[0] is node
        body = outline.of_helper(sample, self.may_gather)
        scope = Scope(body, function.number, self.scope, node, is_direct)
        result = self._direct[1] if self._direct and is_direct else Local(scope, "", False)
        given = {x: variables.prepared(y) for x, y in self._matched(function, args, options)}
        with self._inside(scope, Jump(code.name("label"), result=result)) as jump:
            for name in scope.outline.private:
                if name in given or name[0] != ".":
                    variables.write(self.variable(name), given.get(name, ABSENT))
            with code.block():
                self.block(scope.outline.body)
            if variables.kinds is not None:
                variables.write(result, NONE)
            self._land(jump)
            for name in scope.outline.private:
                variables.drop(self.variable(name))
        if isinstance(result, Local) and not is_direct:
            if variables.kinds is None:
                raise UnfitError(self._unfit[1] if self._unfit else f"{own.co_name} never returns")
            return self.result(result)
        raise _ReturnedError

    @contextmanager
    def _on_numbers(self) -> Iterator[None]:
        """Around a fused helper. Where Python calls it, its kernels round arrays otherwise."""
        work, left = self.code.work, self._left
        try:
            yield
        finally:
            if (self.code.work, self._left) != (work, left):
                self.code.work = work
                raise UnfitError("it calls a fused function that works on more than numbers")

    @contextmanager
    def _inside(self, scope: Scope, jump: Jump) -> Iterator[Jump]:
        code = self.code
        saved = self.scope, self._jumps, self._callers, code.positions, code.last_foreign
        self.scope, self._jumps, self._callers = scope, {ast.Return: jump}, code.positions
        if not scope.is_resumable:
            code.last_foreign = code.last_foreign or code.let("i64", "serial")
        direct, self._direct = self._direct, None
        try:
            yield jump
        finally:
            self.scope, self._jumps, self._callers, code.positions, code.last_foreign = saved
            self._direct = direct

    def _matched(
        self, function: Thing, args: list[Value], options: dict[str, Value]
    ) -> Iterator[tuple[str, Value]]:
        own = self.variables.sample(function).__code__
        count = own.co_argcount
        names = own.co_varnames[: count + own.co_kwonlyargcount]
        if own.co_flags & inspect.CO_VARARGS:
            yield own.co_varnames[len(names)], Parts(tuple, tuple(args[count:]))
            args = args[:count]
        if len(args) > count or set(options) - {*names[max(len(args), own.co_posonlyargcount) :]}:
            raise UnfitError(f"the arguments do not suit {own.co_name}")
        for number, name in enumerate(names):
            if number < len(args) or name in options:
                yield name, args[number] if number < len(args) else options[name]
                continue
            where = "__defaults__" if number < count else "__kwdefaults__"
            defaults = self.fetch(inputs.field, function, where)
            if isinstance(defaults, Parts) and count - number <= len(defaults.items):
                yield name, defaults.items[number - count]
            elif isinstance(defaults, Thing) and defaults.cls is dict:
                yield name, self.variables.read(location(inputs.item, defaults, name), name)
            else:
                raise UnfitError(f"the arguments do not suit {own.co_name}")
