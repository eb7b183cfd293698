"""Pieces for the host. Each statement is tried with `operations`, and else run as it stands."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import Any

from ...capture.rewrite_expressions import at, changed
from .. import inputs, pieces
from ..expressions import OPERATORS
from ..kinds import MISSING, NUMBERS, UnfitError
from ..outline import Block, Loop, Outline
from ..pieces import Frame, template
from .mirrors import Box
from .operations import Operations
from .visit import Shadow

_START = "_values = _frame.shadow"
_ATTEMPT = """\
_done = False
if _frame.host.is_here:
    try:
        HERE
        _done = True
    except _frame.host.Error:
        pass
if _done:
    THEN
else:
    with _frame.host:
        THERE
"""
_FOR = """\
for _place in _frame.host.places(ITEMS):
    _frame.host.lap()
    BODY
else:
    ELSE
"""
_WHILE = """\
FLAG = True
while GOES_ON:
    _frame.host.lap()
    TEST
    if not _value:
        FLAG = False
        continue
    BODY
else:
    ELSE
"""
_INNER = """\
if _frame.host.is_pure or _frame.driver.is_plain(_frame, NUMBER):
    PLAIN
elif (_flow := _frame.driver.begin(_frame, NUMBER, ITEMS)) is _frame.ENDED:
    ELSE
elif _flow is not _frame.BREAK:
    return _flow
"""


class HostFrame(Frame):
    def __init__(self, outline: Outline, like: Any, driver: Any, host: Operations) -> None:
        super().__init__(outline, like, driver)
        self.host, self.remote, cells = host, host.remote, self.cells
        self.shadow = Shadow(
            host.mirrors, lambda x: inputs.contents(cells[x]), partial(_put, cells)
        )
        host.frames.add(self)

    def within(self, outline: Outline, like: Any) -> HostFrame:
        return HostFrame(outline, like, self.driver, self.host)

    def written(self, node: Any, is_turns: bool, asks: bool) -> Block:
        lowering = _Lowering(self.outline)
        if is_turns:
            body = template(pieces.TURNS, node, BODY=lowering.turn(node, asks))
        else:
            _, block, number = self.outline.places[node]
            body = template(pieces.REST, node, BODY=lowering.block(block[number:], True))
        return template(_START, node) + body

    def sequence(self, node: ast.For, given: Any) -> Any:
        return given

    def between(self, items: Any, start: int, stop: int) -> range:
        return self.host.places(items)[start:stop]

    def load(self, fetch: Any, owner: Any, key: Any) -> Any:
        if fetch is inputs.variable and not _is_cursor(key):
            return self.shadow.found(key)
        return self.host.load(fetch, owner, key)

    def store(self, fetch: Any, owner: Any, key: Any, value: Any) -> None:
        if fetch is inputs.variable:
            self.assign(key, value)
        elif value is not MISSING:
            self.host.shadow(fetch, owner)[key] = value

    def assign(self, name: str, value: Any) -> None:
        if value is MISSING or type(value) is Box or _is_cursor(name) or not self.host.is_here:
            self.shadow.replace(name, self.host.mirrors.real(value))
        else:
            self.shadow[name] = value

    def delete(self, name: str) -> None:
        self.shadow.replace(name, MISSING)

    def may_enter(self) -> bool:
        return self.host.is_here

    def is_disturbed(self) -> bool:
        return self.host.is_disturbed()

    def lap(self) -> None:
        self.host.lap()


def _put(cells: dict[str, Any], name: str, value: Any) -> None:
    inputs.put(inputs.contents, cells[name], None, value)


def _is_cursor(name: str) -> bool:
    """The driver reads these, so they have no shadows."""
    return name.startswith((".items", ".turns"))


class _Lowering:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline

    # Statements

    def block(self, statements: Block, asks: bool) -> Block:
        """If it `asks`, its loops are handed to the driver."""
        return [new for node in statements for new in self._statement(node, asks)]

    def _statement(self, node: Any, asks: bool) -> Block:
        match node:
            case ast.Pass() | ast.Break() | ast.Continue():
                return [node]
            case ast.Delete():
                calls = (f"_frame.delete({name.id!r})" for name in node.targets)  # type: ignore[attr-defined]
                return template("\n".join(calls), node)
            case ast.If():
                sides = {"A": self.block(node.body, asks), "B": self.block(node.orelse, asks)}
                return self._tested(node) + template("if _value: A\nelse: B", node, **sides)
            case ast.For() | ast.While():
                return self._loop(node, asks)
            case ast.Return():
                value = node.value or at(node, ast.Constant(None))
                there = template("_value = _frame.host.Box(X)", node, X=value)
                here = partial(self._holding, node, lambda: self._kept(value))
                return self._attempt(node, here, there) + template("return _value", node)
            case ast.Assign(targets=[target], value=ast.Call() as call) if self._outline.is_private(
                target
            ):
                here = partial(self._holding, node, lambda: self._call("calling", call))
                then = template(f"_frame.assign({target.id!r}, _value())", node)  # type: ignore[attr-defined]
                return self._attempt(node, here, [node], then)
        return self._attempt(node, partial(self._simple, node), [node])

    def _attempt(self, node: Any, here: Any, there: Block, then: Block | None = None) -> Block:
        there = _boxing(there)
        try:
            lowered = here()
        except UnfitError:
            return template("with _frame.host: THERE", node, THERE=there)
        return template(_ATTEMPT, node, HERE=lowered, THEN=then or [], THERE=there)

    def _holding(self, node: Any, value: Any) -> Block:
        return template("_value = X", node, X=value())

    def _tested(self, node: Any) -> Block:
        here = partial(self._holding, node, lambda: self._test(node.test))
        return self._attempt(node, here, template("_value = not not X", node, X=node.test))

    def _simple(self, node: ast.stmt) -> Block:
        match node:
            case ast.Expr():
                value = self._value(node.value)
            case ast.Assert():
                return template("assert X", node, X=self._test(node.test))
            case ast.Assign(targets=[ast.Subscript() as target]):
                parts = map(self._value, (node.value, target.value, target.slice))
                value = _asked(node, "set_item", *parts)
            case ast.Assign(targets=[target]):
                return self._bound(target, self._kept(node.value))
            case ast.AugAssign(target=ast.Subscript() as target):
                parts = map(self._value, (target.value, target.slice, node.value))
                value = _asked(node, "update_item", OPERATORS[type(node.op)], *parts)
            case ast.AugAssign(target=target):
                old, other = self._value(target), self._value(node.value)
                new = _asked(node, "updated", OPERATORS[type(node.op)], old, other)
                checks = []
                if isinstance(target, ast.Attribute):  # An array is changed before it is assigned.
                    check = _asked(node, "check_settable", self._value(target.value), target.attr)
                    checks.append(at(node, ast.Expr(check)))
                return [*checks, *self._bound(target, _asked(node, "kept", new))]
            case _:
                raise UnfitError("it is another kind of statement")
        return [at(node, ast.Expr(value))]

    def _bound(self, target: ast.expr, value: ast.expr) -> Block:
        match target:
            case ast.Name(id=name) if name in self._outline.private:
                return template(f"_values[{name!r}] = X", target, X=value)
            case ast.Name(id=name):
                how = "set_enclosed" if name in self._outline.shared else "set_named"
                call = _asked(target, how, _name(target, ".frame"), name, value)
            case ast.Attribute():
                call = _asked(
                    target, "set_attribute", self._value(target.value), target.attr, value
                )
            case _:
                leaves = [*_leaves(target)]
                parts = _asked(target, "unpacked", value, _pattern(target))
                block = template("_parts = X", target, X=parts)
                for number, leaf in enumerate(leaves):
                    block += self._bound(leaf, template(f"_parts[{number}]", leaf)[0].value)
                return block
        return [at(target, ast.Expr(call))]

    # Loops

    def _loop(self, node: Loop, asks: bool) -> Block:
        number = self._outline.loops[node]
        own, body = f".given{number}", self.block(node.body, False)
        orelse = self.block(node.orelse, False)
        if isinstance(node, ast.While):
            items: ast.expr = at(node, ast.Constant(None))
            names = {"FLAG": at(node, ast.Name(own, ast.Store())), "GOES_ON": _name(node, own)}
            found = template(_WHILE, node, TEST=self._tested(node), BODY=body, ELSE=orelse, **names)
        else:
            items = _name(node, own)
            found = template(
                _FOR, node, ITEMS=items, BODY=self._step(node, items) + body, ELSE=orelse
            )
        if asks:
            given = {
                "NUMBER": at(node, ast.Constant(number)),
                "ELSE": self.block(node.orelse, True),
            }
            found = template(_INNER, node, PLAIN=found, ITEMS=items, **given)
        if isinstance(node, ast.While):
            return found

        def here() -> Block:
            value = _asked(node, "iterated", self._value(node.iter))
            return [at(node, ast.Assign([at(node, ast.Name(own, ast.Store()))], value))]

        return self._attempt(node, here, [node], found)

    def _step(self, node: ast.For, items: ast.expr) -> Block:
        place = _name(node, ".place")
        there = at(node, ast.Assign([node.target], _asked(node, "real_nth", items, place)))
        here = partial(self._bound, node.target, _asked(node, "nth", items, place))
        return self._attempt(node, here, [there])

    def turn(self, node: Loop, asks: bool) -> Block:
        """It counts itself, since the turns so far decide whether trips to the device pay."""
        items, turns = self._outline.cursor(node)
        counting = template("TURNS += 1", node, TURNS=at(node, ast.Name(turns, ast.Store())))
        if isinstance(node, ast.For):
            start = (
                template("_place = _turn", node) + counting + self._step(node, _name(node, items))
            )
        else:
            ending = template("if not _value: return _frame.ENDED", node)
            start = self._tested(node) + ending + counting
        return template("_frame.host.lap()", node) + start + self.block(node.body, asks)

    # Expressions

    def _kept(self, node: ast.expr) -> ast.expr:
        return _asked(node, "kept", self._value(node))

    def _test(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.BoolOp):
            return at(node, ast.BoolOp(node.op, [*map(self._test, node.values)]))
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return at(node, ast.UnaryOp(node.op, self._test(node.operand)))
        return _asked(node, "truth", self._value(node))

    def _value(self, node: ast.expr) -> ast.expr:
        match node:
            case ast.Constant(value=x) if type(x) in NUMBERS or type(x) is str or x is None:
                return node
            case ast.Name(id=name) if name in self._outline.private:
                return template(f"_values[{name!r}]", node)[0].value  # type: ignore[no-any-return]
            case ast.Name(id=name):
                how = "enclosed" if name in self._outline.shared else "named"
                return _asked(node, how, _name(node, ".frame"), name)
            case ast.Attribute():
                return _asked(node, "attribute", self._value(node.value), node.attr)
            case ast.Subscript():
                return _asked(node, "item", self._value(node.value), self._value(node.slice))
            case ast.Slice():
                ends = node.lower, node.upper, node.step
                return _asked(node, "sliced", *(end and self._value(end) for end in ends))
            case ast.Tuple():
                return at(node, ast.Tuple([*map(self._kept, node.elts)], ast.Load()))
            case ast.List():
                return _asked(node, "listed", *map(self._kept, node.elts))
            case ast.BinOp() if is_square(node):
                return _asked(node, "squared", self._value(node.left))
            case ast.BinOp():
                operands = self._value(node.left), self._value(node.right)
                return _asked(node, "binary", OPERATORS[type(node.op)], *operands)
            case ast.UnaryOp(op=ast.Not()):
                return self._test(node)
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float())):
                return node
            case ast.UnaryOp():
                name = OPERATORS[type(node.op)]
                return _asked(node, "computed", name, None, self._value(node.operand))
            case ast.Compare(ops=[op], comparators=[right]):
                return self._compared(node, op, right)
            case ast.Compare():
                return self._value(unchained(node))
            case ast.BoolOp(values=[first, *others]):
                rest = at(node, ast.BoolOp(node.op, others)) if others[1:] else others[0]
                sides = [rest, first] if isinstance(node.op, ast.And) else [first, rest]
                return self._value(at(node, ast.IfExp(first, *sides)))
            case ast.IfExp():
                sides = [self._value(node.body), self._value(node.orelse)]
                return at(node, ast.IfExp(self._test(node.test), *sides))
            case ast.Call():
                return self._call("called", node)
        raise UnfitError("it has another kind of expression")

    def _compared(self, node: ast.Compare, op: ast.cmpop, right: ast.expr) -> ast.expr:
        left = self._value(node.left)
        if isinstance(op, ast.Is | ast.IsNot) and getattr(right, "value", 0) is None:
            return at(node, ast.Compare(left, [op], [right]))
        if type(op) not in OPERATORS:
            raise UnfitError("it has `in` or `is`")
        return _asked(node, "binary", OPERATORS[type(op)], left, self._value(right))

    def _call(self, how: str, node: ast.Call) -> ast.expr:
        if any(keyword.arg is None for keyword in node.keywords):
            raise UnfitError("it has **")
        if isinstance(node.func, ast.Attribute):
            f = _asked(node, "method", self._value(node.func.value), node.func.attr)
        else:
            f = self._value(node.func)
        args = at(node, ast.Tuple([*map(self._value, node.args)], ast.Load()))
        names: list[Any] = [at(node, ast.Constant(keyword.arg)) for keyword in node.keywords]
        options = at(node, ast.Dict(names, [self._value(x.value) for x in node.keywords]))
        return _asked(node, how, f, args, options)


def _boxing(node: Any) -> Any:
    """What a statement returns as it stands is real, and must not be taken for the host's."""
    if isinstance(node, list):
        return [*map(_boxing, node)]
    if isinstance(node, ast.Return) and node.value:
        return template("return _frame.host.Box(X)", node, X=node.value)[0]
    if not isinstance(node, ast.stmt | ast.excepthandler | ast.match_case):
        return node
    return changed(node, **{name: _boxing(x) for name, x in ast.iter_fields(node)})


def is_square(node: ast.BinOp) -> bool:
    exponent = getattr(node.right, "value", None)
    return isinstance(node.op, ast.Pow) and type(exponent) is int and exponent == 2


def unchained(node: ast.Compare) -> ast.BoolOp:
    """Its inner operands are evaluated twice, which changes nothing on the host."""
    triples = zip([node.left, *node.comparators], node.ops, node.comparators, strict=False)
    pairs: list[ast.expr] = [at(node, ast.Compare(a, [op], [b])) for a, op, b in triples]
    return at(node, ast.BoolOp(ast.And(), pairs))


def _name(place: Any, name: str) -> ast.Name:
    return at(place, ast.Name(name, ast.Load()))


def _asked(place: Any, name: str, *given: Any) -> ast.expr:
    """A call of one of the `Operations`."""
    args = [x if isinstance(x, ast.expr) else at(place, ast.Constant(x)) for x in given]
    host = at(place, ast.Attribute(_name(place, ".frame"), "host", ast.Load()))
    method = at(place, ast.Attribute(host, name, ast.Load()))
    return at(place, ast.Call(method, args, []))


def _leaves(target: ast.expr) -> Iterator[ast.expr]:
    if isinstance(target, ast.Name):
        yield target
    elif isinstance(target, ast.Tuple | ast.List):
        for part in target.elts:
            yield from _leaves(part)
    else:
        raise UnfitError("it unpacks into something other than names")


def _pattern(target: Any) -> Any:
    return None if isinstance(target, ast.Name) else tuple(map(_pattern, target.elts))
