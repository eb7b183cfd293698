"""From the syntax of an expression to its value, and the C that computes it."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from types import MethodType, ModuleType
from typing import Any

import numpy as np

from . import (
    calls,
    comprehensions,
    elementwise,
    indexing,
    inputs,
    mathematics,
    numbers,
    products,
    sequences,
    views,
)
from .code import Code
from .inputs import Local, Location, Variable
from .kinds import ABSENT, MAX_PARTS, NONE, NUMBERS, Fixed, Thing, UnfitError, word
from .outline import Outline
from .rules import METHODS, RULES, WRITERS, Rule, items
from .values import Map, Number, Parts, Value, View, described, refuse_halves, whole
from .variables import SplitError, Variables, joined

OPERATORS: dict[type, str] = {
    getattr(ast, pair.partition(":")[0]): pair.partition(":")[2]
    for pair in """Add:add Sub:subtract Mult:multiply Div:divide FloorDiv:floor_divide Mod:remainder
    Pow:pow LShift:bitwise_left_shift RShift:bitwise_right_shift BitAnd:bitwise_and BitOr:bitwise_or
    BitXor:bitwise_xor MatMult:matmul USub:negative UAdd:positive Invert:bitwise_invert Eq:equal
    NotEq:not_equal Lt:less LtE:less_equal Gt:greater GtE:greater_equal""".split()
}
_FOR_HALVES = "abs copy enumerate len reversed zip".split()
_NOUNS = {
    ast.Dict: "a dict",
    ast.Set: "a set",
    ast.JoinedStr: "a string",
    ast.Starred: "*",
    **dict.fromkeys((ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp), "a comprehension"),
}


@dataclass(frozen=True)
class Scope:
    """The unit's own function, or one call of a helper."""

    outline: Outline
    function: int = 0
    """The number of the `Thing` that has its globals and its cells."""
    parent: Scope | None = None
    call: ast.AST | None = field(default=None)
    is_resumable: bool = True
    """Whether Python can go on in its middle. If not, it must change nothing that others see."""


class Expressions:
    def __init__(self, code: Code, variables: Variables, scope: Scope) -> None:
        self.code, self.variables, self.scope = code, variables, scope
        self.bound: dict[tuple[Scope, str], Value] = {}
        """The variables of the comprehensions that are in progress."""

    def helper(
        self, function: Thing, args: list[Value], options: dict[str, Value], node: Any
    ) -> Value:
        raise NotImplementedError

    def value(self, node: ast.expr) -> Value:
        found = self.loose(node)
        return numbers.settled(self.code, found) if isinstance(found, Number) else found

    def loose(self, node: ast.expr) -> Value:
        if (rule := getattr(self, f"_{type(node).__name__}", None)) is None:
            raise UnfitError(f"it has {_NOUNS.get(type(node), 'an expression of another kind')}")
        return rule(node)  # type: ignore[no-any-return]

    def fetch(self, how: Callable[[Any, Any], Any], owner: Any, key: Any = None) -> Any:
        return self.variables.read(location(how, owner, key), str(key))

    # Names

    def variable(self, name: str) -> Variable:
        scope = self.scope
        if name in scope.outline.private:
            is_helper = scope.parent is not None
            return (
                Local(scope, name, scope.is_resumable)
                if is_helper
                else Location(inputs.variable, 0, name)
            )
        if name in scope.outline.shared:
            key = scope.outline.code.co_freevars.index(name) if scope.parent else name
            return location(inputs.contents, self.fetch(inputs.cell, scope.function, key))
        return location(inputs.item, self.fetch(inputs.field, scope.function, "__globals__"), name)

    def _Name(self, node: ast.Name) -> Value:
        if (found := self.bound.get((self.scope, node.id))) is not None:
            return found
        variable = self.variable(node.id)
        is_global = isinstance(variable, Location) and variable.fetch is inputs.item
        if is_global and self.variables.possible(variable) == [ABSENT]:
            builtins = self.fetch(inputs.field, self.scope.function, "__builtins__")
            variable = location(inputs.item, builtins, node.id)
        return self.variables.read(variable, node.id)

    def _Constant(self, node: ast.Constant) -> Value:
        if type(node.value) in NUMBERS:
            return numbers.literal(self.code, node.value)
        if type(node.value) is str:
            return word(node.value)
        return Fixed(node.value)

    def member(self, owner: Value, name: str) -> Location:
        if isinstance(owner, Fixed) and type(owner.value) is ModuleType:
            return location(inputs.item, self.fetch(inputs.field, owner, "__dict__"), name)
        if not isinstance(owner, Thing | Fixed):
            raise UnfitError(f"{name} of {described(owner)} is not compiled")
        return location(inputs.attribute, owner, name)

    def attribute(self, owner: Value, node: ast.Attribute) -> Value:
        if isinstance(owner, Number | View | Map):
            return calls.attribute(self.code, owner, node.attr)
        if isinstance(owner, Parts) and owner.cls in mathematics.LIMITS:
            return mathematics.limit(self.code, owner, node.attr)
        found = self.variables.read(self.member(owner, node.attr), node.attr)
        if isinstance(owner, Thing) and isinstance(found, Fixed) and type(found.value) is property:
            return self.call(self.fetch(inputs.field, found, "fget"), [owner], {}, node)
        return found

    def _Attribute(self, node: ast.Attribute) -> Value:
        return self.attribute(self.value(node.value), node)

    # Containers

    def _Tuple(self, node: ast.Tuple | ast.List) -> Value:
        # An array that nothing takes out again may still warn.
        values = map(self.value, node.elts)
        parts = (elementwise.stored(self.code, x) if isinstance(x, Map) else x for x in values)
        return Parts(tuple if type(node) is ast.Tuple else list, tuple(parts))

    _List = _Tuple

    def listed(self, x: Value) -> Value:
        """A short list or a named tuple as a plain one, with the items that it has now."""
        methods = "__iter__", "__len__", "__getitem__"
        if not isinstance(x, Thing) or not (
            x.cls is list or all(getattr(x.cls, m, None) is getattr(tuple, m) for m in methods)
        ):
            return x
        if not 0 < (count := len(self.variables.sample(x))) <= MAX_PARTS:
            return x
        self.code.leave_if(f"{self.fetch(inputs.length, x).text} != {count}", "a list has grown")
        return Parts(tuple, tuple(self.fetch(inputs.item, x, n) for n in range(count)))

    def _Slice(self, node: ast.Slice) -> Value:
        parts = node.lower, node.upper, node.step
        return Parts(slice, tuple(self.value(part) if part else NONE for part in parts))

    def _Subscript(self, node: ast.Subscript) -> Value:
        code, owner, key = self.code, self.value(node.value), self.value(node.slice)
        if isinstance(owner, View | Map):
            owner = elementwise.stored(code, owner)
            if indexing.is_advanced(key):
                return indexing.read(code, owner, key)
            return views.element(code, views.indexed(code, owner, key))
        constant = key.value if isinstance(key, Fixed) else getattr(key, "literal", None)
        if isinstance(key, Number) and constant is None:
            owner = self.listed(owner)
        if isinstance(owner, Parts) and owner.cls in (tuple, list, range):
            if owner.cls is not range and type(constant) is int:
                if not -len(owner.items) <= constant < len(owner.items):
                    raise UnfitError(views.OUT_OF_RANGE)
                return owner.items[constant]
            place = views.wrapped(code, numbers.index(code, key), sequences.count(code, owner))
            return sequences.item(code, owner, place)
        is_plain = isinstance(owner, Thing) and owner.cls in (dict, list, tuple)
        if is_plain and type(constant) in (int, str):
            return self.fetch(inputs.item, owner, constant)  # type: ignore[no-any-return]
        raise UnfitError(f"it indexes {described(owner)}")

    # Operators

    def _BinOp(self, node: ast.BinOp) -> Value:
        # A helper's loop may clear the processor's flags.
        has_call = any(isinstance(x, ast.Call) for x in ast.walk(node.right))
        left = self.value(node.left) if has_call else self.loose(node.left)
        return calls.operated(self.code, OPERATORS[type(node.op)], left, self.loose(node.right))

    def _UnaryOp(self, node: ast.UnaryOp) -> Value:
        if isinstance(node.op, ast.Not):
            return _flag(self.code, self.test(node))
        if isinstance(node.op, ast.USub) and isinstance(node.operand, ast.Constant):
            constant: Any = node.operand.value
            if type(constant) in NUMBERS:
                return numbers.literal(self.code, -constant)
        return calls.operated(self.code, OPERATORS[type(node.op)], self.loose(node.operand))

    def _Compare(self, node: ast.Compare) -> Value:
        def chain(left: Value, number: int) -> Value:
            right = self.value(node.comparators[number])
            result = self._compared(node.ops[number], left, right)
            if number + 1 == len(node.ops):
                return result
            rest = partial(chain, right, number + 1)
            return self.either(node.comparators[number], self.truth(result), rest, lambda: result)

        return chain(self.value(node.left), 0)

    def _compared(self, op: ast.cmpop, left: Value, right: Value) -> Value:
        is_text = all(isinstance(x, Fixed) and type(x.value) is str for x in (left, right))
        if isinstance(op, ast.Is | ast.IsNot) and NONE in (left, right):
            for x in (left, right):
                self.variables.prepared(x)
            return numbers.literal(self.code, (left == right) == isinstance(op, ast.Is))
        if isinstance(op, ast.Eq | ast.NotEq) and is_text:
            is_equal = self.variables.sample(left) == self.variables.sample(right)
            return numbers.literal(self.code, is_equal == isinstance(op, ast.Eq))
        are_tuples = all(isinstance(x, Parts) and x.cls is tuple for x in (left, right))
        if isinstance(op, ast.In | ast.NotIn) or (are_tuples and type(op) in (ast.Eq, ast.NotEq)):
            rule = calls.contains if isinstance(op, ast.In | ast.NotIn) else calls.are_equal
            sign = "!" * isinstance(op, ast.NotIn | ast.NotEq)
            return _flag(self.code, sign + rule(self.code, left, right))
        if type(op) not in OPERATORS:
            raise UnfitError("it has `is`")
        return calls.operated(self.code, OPERATORS[type(op)], left, right)

    # Choices

    def truth(self, x: Value) -> str:
        """It is "0" or "1" if it is known."""
        if x == NONE:
            return "0"
        if not isinstance(x, Number):
            raise UnfitError(f"it takes {described(x)} as a condition")
        return numbers.truth(self.code, x) if x.literal is None else str(int(bool(x.literal)))

    def test(self, node: ast.expr) -> str:
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            inner = self.test(node.operand)
            return {"0": "1", "1": "0"}.get(inner, f"!({inner})")
        if isinstance(node, ast.BoolOp):
            return self.truth(self._joined(node, lambda x: _flag(self.code, self.test(x))))
        return self.truth(self.value(node))

    def _BoolOp(self, node: ast.BoolOp) -> Value:
        return self._joined(node, self.value)

    def _joined(
        self, node: ast.BoolOp, evaluate: Callable[[ast.expr], Value], first: int = 0
    ) -> Value:
        x = evaluate(node.values[first])
        if first + 1 == len(node.values):
            return x
        sides: list[Callable[[], Value]] = [
            partial(self._joined, node, evaluate, first + 1),
            lambda: x,
        ]
        order = 1 if isinstance(node.op, ast.And) else -1
        return self.either((node, first), self.truth(x), *sides[::order])

    def _IfExp(self, node: ast.IfExp) -> Value:
        sides = (partial(self.value, side) for side in (node.body, node.orelse))
        return self.either(node, self.test(node.test), *sides)

    def either(self, key: Any, test: str, *sides: Callable[[], Value]) -> Value:
        if test in ("0", "1"):
            return sides[test == "0"]()
        variables, result = self.variables, Local(self.scope, key, False)
        before, ends = variables.now(), []
        for head, side in zip((f"if ({test})", "else"), sides, strict=True):
            variables.kinds = dict(before)
            with self.code.block(head):
                variables.write(result, variables.prepared(side()))
            ends.append(variables.kinds)
        variables.kinds = joined(ends)
        return self.result(result)

    def result(self, variable: Local) -> Value:
        try:
            found = self.variables.read(variable, "what a helper gives")
        except SplitError:
            raise UnfitError("a value may be one of several kinds of array or object") from None
        self.variables.forget(variable)
        return found

    # Calls

    def arguments(self, node: ast.Call) -> tuple[list[Value], dict[str, Value]]:
        if any(keyword.arg is None for keyword in node.keywords):
            raise UnfitError("it has **")
        args = list(map(self.value, node.args))
        return args, {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}

    def _spread(self, node: ast.Call) -> tuple[list[Value], dict[str, Value]]:
        """The same, where `*` may unpack a tuple."""
        args: list[Value] = []
        for arg in node.args:
            value = self.value(arg.value if isinstance(arg, ast.Starred) else arg)
            if isinstance(arg, ast.Starred) and not elementwise.is_list(value):
                raise UnfitError(f"it has * before {described(value)}")
            args += items(value) if isinstance(arg, ast.Starred) else [value]
        return args, self.arguments(ast.Call(node.func, [], node.keywords))[1]

    def _calling(self, f: Value, node: ast.Call) -> Value:
        first = node.args[0] if len(node.args) == 1 and not node.keywords else None
        if isinstance(f, Fixed) and isinstance(first, comprehensions.Comprehension):
            return comprehensions.called(self, f.value, first)
        return self.call(f, *self._spread(node), node)

    def _Call(self, node: ast.Call) -> Value:
        if not isinstance(node.func, ast.Attribute):
            return self._calling(self.value(node.func), node)
        owner, name = self.value(node.func.value), node.func.attr
        if isinstance(owner, View | Map) and name in METHODS:
            args, options = self._spread(node)
            return self._apply(METHODS[name], name, [owner, *args], options, node)
        if isinstance(owner, Fixed) and type(owner.value) is np.ufunc and name == "outer":
            rule = partial(products.outer, owner.value)
            return self._apply(rule, name, *self.arguments(node), node)
        if isinstance(owner, Fixed) and owner.value is np.add and name == "at":
            return self._apply(indexing.add_at, name, *self._spread(node), node)
        if isinstance(owner, Number) and not (node.args or node.keywords):
            return mathematics.method(self.code, owner, name)
        if isinstance(owner, Thing | Fixed) and (
            self.variables.possible(self.member(owner, name)) != [ABSENT]
        ):
            return self._calling(self.attribute(owner, node.func), node)
        raise UnfitError(f"it calls {name} of {described(owner)}")

    def call(self, f: Value, args: list[Value], options: dict[str, Value], node: Any) -> Value:
        if isinstance(f, Fixed):
            if type(f.value) is np.ufunc:
                if len(args) == f.value.nin + 1 and "out" not in options:
                    args, options = args[:-1], options | {"out": args[-1]}
                return self._apply(partial(calls.ufunc, f.value), described(f), args, options, node)
            if f.value is len and args and isinstance(args[0], Thing) and args[0].cls is list:
                return whole(self.fetch(inputs.length, args[0]).text)
        if not isinstance(f, Thing | Fixed):
            raise UnfitError(f"it calls {described(f)}")
        if isinstance(f, Fixed):
            if rule := RULES.get(id(f.value)):
                return self._apply(rule, described(f), args, options, node)
            raise UnfitError(f"it calls {described(f)}")
        if f.cls is MethodType:
            f, owner = (self.fetch(inputs.field, f, name) for name in ("__func__", "__self__"))
            return self.call(f, [owner, *args], options, node)
        return self.helper(f, args, options, node)

    def _is_whole(self, node: ast.expr) -> bool:
        """Whether nothing can fail in its statement once it has a value."""
        outline = self.scope.outline
        return any(
            x.value is node and (isinstance(x, ast.Expr) or outline.is_private(x.targets[0]))
            for x in outline.places
            if isinstance(x, ast.Expr | ast.Assign)
        )

    def _apply(
        self, rule: Rule, name: str, args: list[Value], options: dict[str, Value], node: Any
    ) -> Value:
        if (rule in WRITERS or options.get("out", NONE) != NONE) and not self._is_whole(node):
            raise UnfitError(f"{name} writes to an array in the middle of a statement")
        if name not in _FOR_HALVES and not isinstance(getattr(np, name, None), np.ufunc):
            refuse_halves(name, *args, *options.values())
        try:
            inspect.signature(rule).bind(self.code, *args, **options)
        except TypeError:
            raise UnfitError(f"{name} is not compiled with these arguments") from None
        return rule(self.code, *args, **options)


def location(how: Callable[[Any, Any], Any], owner: Any, key: Any = None) -> Location:
    return Location(how, owner.number if isinstance(owner, Thing) else owner, key)


def _flag(code: Code, test: str) -> Number:
    if test in ("0", "1"):
        return numbers.literal(code, test == "1")
    return Number({bool: code.let(numbers.BOOL, test)})
