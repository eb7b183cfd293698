"""C for the host. It goes step by step as `operations` does, and refuses all that those refuse."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ... import costs
from ...capture.rewrite_expressions import at
from ...targets.remote import Remote
from .. import calls, elementwise, inputs, nests, numbers, rules, sequences, views
from ..expressions import OPERATORS
from ..inputs import Local, Variable
from ..kinds import NONE, NUMBERS, NUMPY, PYTHON, Fixed, Known, Thing, UnfitError
from ..statements import Statements
from ..values import Map, Number, Parts, Value, View, described, whole
from ..variables import joined
from . import meaning
from .lowering import is_square, unchained
from .mirrors import Box

_DEVICE = "it is left to the device"


@dataclass(frozen=True)
class _Choice:
    """One of two values, which may be a number and a view. What it is used for decides."""

    key: Any
    test: str
    sides: tuple[Callable[[], Any], Callable[[], Any]]


class OnHost(Statements):
    may_gather = False

    def __init__(self, remote: Remote, *args: Any) -> None:
        super().__init__(*args)
        self._remote, self._own_numbers = remote, meaning.own_numbers(remote)
        self.code.keeps_lists = False
        self._has_views = self.code.rows_are_views = remote.target.elements_are_views

    # Statements

    _Try = _TryStar = _With = _Raise = _Match = _AnnAssign = None

    def _Expr(self, node: ast.Expr) -> None:
        self.variables.prepared(self.value(node.value))

    def _Assign(self, node: ast.Assign) -> None:
        (target,) = node.targets
        if isinstance(target, ast.Subscript):
            value = self._operand(node.value)
            self._store(self._place_of(target)[0], value)
        elif isinstance(target, ast.Name) and not self._may_call_helper(node.value):
            self._write(self._target(target), self._raw(node.value))
        elif pairs := _side_by_side(target, node.value):
            held = [Local(self.scope, name, False) for name, _ in pairs]
            variables = [self._target(name) for name, _ in pairs]
            for source, (_, value) in zip(held, pairs, strict=True):
                self._write(source, self._raw(value))
            for variable, source in zip(variables, held, strict=True):
                self._write(variable, self._among(source, self.variables.possible(source)))
                self.variables.forget(source)
        else:
            super()._Assign(node)

    def _among(self, variable: Variable, kinds: list[Any]) -> Any:
        """Its value, if it has one of these kinds."""
        if kinds[1:]:
            test = f"{self.variables.field(variable, 'tag')} == {self.code.tag(kinds[0])}"
            first, rest = (partial(self._among, variable, some) for some in (kinds[:1], kinds[1:]))
            return _Choice(None, test, (first, rest))
        self.variables.assumed[variable] = kinds[0]
        value = self.variables.read(variable)
        del self.variables.assumed[variable]
        return value

    def _may_call_helper(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Call) and getattr(node.func, "id", "") not in ("min", "max")

    def _write(self, variable: Variable, x: Any) -> None:
        """Each side of a choice is written in its own branch."""
        if isinstance(x, Number) and self._has_views and len(x.forms) > 1:
            cls, *others = x.forms
            parts = Number({cls: x.forms[cls]}), Number({c: x.forms[c] for c in others}, x.tag)
            x = _Choice(
                None, f"{x.tag} == {self.code.tag(cls)}", (lambda: parts[0], lambda: parts[1])
            )
        if isinstance(x, _Choice):
            before, ends = self.variables.now(), []
            for head, side in zip((f"if ({x.test})", "else"), x.sides, strict=True):
                self.variables.kinds = dict(before)
                with self.code.block(head):
                    self._write(variable, side())
                ends.append(self.variables.kinds)
            self.variables.kinds = joined(ends)
        else:
            self.variables.write(variable, self.variables.prepared(self._kept(x)))

    def _AugAssign(self, node: ast.AugAssign) -> None:
        target, name = node.target, OPERATORS[type(node.op)]
        if isinstance(target, ast.Subscript):
            place = self._place_of(target)[0]
            if place.shape or self._has_views:
                self._update(name, place, node.value)
            else:
                self._store(place, self._binary(name, self._read(place), self._operand(node.value)))
            return
        variable = self._target(target)
        if isinstance(old := self.variables.read(variable), View):
            self._update(name, old, node.value)
        else:
            self._write(variable, self._binary(name, old, self._operand(node.value)))

    def _target(self, node: ast.expr) -> Variable:
        if isinstance(node, ast.Attribute):
            _check_owner(self.value(node.value))
        return super()._target(node)

    def _update(self, name: str, out: View, other: ast.expr) -> None:
        new = elementwise.operand(self._binary(name, self._read(out), self._operand(other)))
        dtypes = [NUMBERS[cls] for cls in _classes(new)]
        is_fit = all(np.can_cast(dtype, out.dtype, "same_kind") for dtype in dtypes)
        shape = elementwise.shape_of(new)
        if name == "matmul" or not is_fit or len(shape) != len(out.shape):
            raise UnfitError("its result does not fit the array")
        for n, m in zip(shape, out.shape, strict=True):
            self.code.leave_if(f"{n} != {m}", _DEVICE)
        self._store(out, new if isinstance(new, Number) else elementwise.stored(self.code, new))

    def _store(self, out: View, x: Value) -> None:
        code, x = self.code, elementwise.operand(x)
        if not self.scope.is_resumable:
            raise UnfitError("a helper in the middle of an expression writes to an array")
        if self._remote.has_numpy_s_scalars and out.shape:
            raise UnfitError("it assigns to a slice")
        self._read(out if out.shape else NONE)
        for cls in _classes(x):
            if cls in NUMPY:
                meaning.check_store(NUMPY[cls], out.dtype, isinstance(x, Number))
            elif cls is complex and (out.dtype.kind != "c" or not self._remote.keeps_negative_zero):
                raise UnfitError(_DEVICE)
        if isinstance(x, Number) and float in x.forms and not self._remote.keeps_negative_zero:
            is_float = f"{x.tag} == {code.tag(float)} && " * (len(x.forms) > 1)
            text = x.forms[float]
            code.leave_if(f"{is_float}{text} == 0 && __builtin_signbit({text})", _DEVICE)
        elementwise.assign(code, out, x)

    # What a value is used for

    def listed(self, x: Value) -> Value:
        return x

    def _through(self, node: ast.expr, lists: list[Thing]) -> Value:
        return self.value(node)

    def loose(self, node: ast.expr) -> Value:
        value: Value = self._kept(self._raw(node))
        return value

    def _kept(self, x: Any) -> Any:
        """Where elements are views, a scalar is an array that may get several names."""
        if isinstance(x, _Choice):
            return self.either(x.key, x.test, *(lambda y=y: self._kept(y()) for y in x.sides))
        if not (self._has_views and isinstance(x, Number)) or PYTHON.keys() >= x.forms.keys():
            return x
        block = views.new(self.code, x.dtype, ["1"])
        self.code.add(f"((Block *){block.root})->axes = 0;")
        self.code.add(f"AT({self.code.type(x.dtype)}, {block.data}) = {x.text};")
        return replace(block, shape=(), strides=())

    def _read(self, x: Any) -> Any:
        if isinstance(x, _Choice):
            return self.either(x.key, x.test, *(lambda y=y: self._read(y()) for y in x.sides))
        if isinstance(x, View) and not x.shape:
            return views.element(self.code, x)
        if isinstance(x, View | Map):
            self.code.leave_if(f"{views.size(x.shape)} > {costs.HOSTED_SIZE}", "an array is large")
        return x

    def _operand(self, node: ast.expr) -> Any:
        return self._read(self._raw(node))

    def test(self, node: ast.expr) -> str:
        if isinstance(node, ast.Compare) and node.ops[1:]:
            node = unchained(node)
        if isinstance(node, ast.BoolOp) or isinstance(getattr(node, "op", None), ast.Not):
            return super().test(node)
        return self.truth(self._operand(node))

    # Expressions

    def _raw(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=x) if type(x) in NUMBERS or type(x) is str or x is None:
                return self._Constant(node)
            case ast.Name():
                return self._Name(node)
            case ast.Attribute():
                return self.attribute(self.value(node.value), node)
            case ast.Subscript():
                return self._item(node)
            case ast.Slice():
                ends = node.lower, node.upper, node.step
                return Parts(slice, tuple(self._index(self._raw(x)) if x else NONE for x in ends))
            case ast.Tuple() | ast.List():
                return self._Tuple(node)
            case ast.BinOp() if is_square(node):
                return self._squared(self._operand(node.left))
            case ast.BinOp():
                operands = self._operand(node.left), self._operand(node.right)
                return self._binary(OPERATORS[type(node.op)], *operands)
            case ast.UnaryOp(op=ast.Not()) | ast.UnaryOp(op=ast.USub(), operand=ast.Constant()):
                return self._UnaryOp(node)
            case ast.UnaryOp():
                return self._computed(OPERATORS[type(node.op)], None, self._operand(node.operand))
            case ast.Compare(ops=[op], comparators=[right]):
                return self._comparison(node.left, op, right)
            case ast.Compare():
                return self._raw(unchained(node))
            case ast.BoolOp(values=[first, *others]):
                rest = at(node, ast.BoolOp(node.op, others)) if others[1:] else others[0]
                sides = [rest, first] if isinstance(node.op, ast.And) else [first, rest]
                return self._chosen(first, self.test(first), *sides)
            case ast.IfExp():
                return self._chosen(node, self.test(node.test), node.body, node.orelse)
            case ast.Call():
                return self._called(node)
        raise UnfitError("it has an expression that is left to the device")

    def _chosen(self, key: Any, test: str, *sides: ast.expr) -> Any:
        if test in ("0", "1"):
            return self._raw(sides[test == "0"])
        return _Choice(key, test, (partial(self._raw, sides[0]), partial(self._raw, sides[1])))

    def _comparison(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Any:
        if isinstance(op, ast.Is | ast.IsNot) and getattr(right, "value", 0) is None:
            return self._compared(op, self.value(left), NONE)
        if type(op) not in OPERATORS:
            raise UnfitError("it has `in` or `is`")
        a, b = self._operand(left), self._operand(right)
        if isinstance(a, Fixed) and isinstance(b, Fixed):
            return self._compared(op, a, b)
        return self._binary(OPERATORS[type(op)], a, b)

    def attribute(self, owner: Value, node: ast.Attribute) -> Value:
        if not (isinstance(owner, View) and node.attr in meaning.SIZES):
            _check_owner(owner)
        return super().attribute(owner, node)

    def _index(self, x: Any) -> Value:
        if (x := self._read(x)) == NONE:
            return NONE
        is_own = isinstance(x, Number) and x.forms.keys() == {int}
        if not (is_own or self._remote.scalars_are_indices):
            raise UnfitError(f"{described(x)} is used as an integer")
        return x if is_own else whole(numbers.index(self.code, x))

    def _place_of(self, node: ast.Subscript, owner: Any = None) -> tuple[View, bool]:
        """The view that it selects, and whether a read copies that."""
        owner = self.value(node.value) if owner is None else owner
        if not isinstance(owner, View | Map) or not owner.shape:
            raise UnfitError(f"it writes to {described(owner)}")
        if isinstance(node.slice, ast.Tuple):
            given = [*map(self._raw, node.slice.elts)]
        else:
            key = self._raw(node.slice)
            given = [*key.items] if isinstance(key, Parts) and key.cls is tuple else [key]
        parts, is_copy = [], False
        for part in given:
            part = self._kept(part) if isinstance(part, _Choice) else part
            if isinstance(part, View):
                is_copy = True
            elif isinstance(part, Number) and part.forms.keys() != {int}:
                if self._has_views and len(part.forms) > 1:
                    raise UnfitError("a number may have one of several types")
                is_copy |= not self._remote.scalars_are_indices
            for cls in part.forms if isinstance(part, Number) else ():
                meaning.check_index(self._remote, cls)
            part = self._read(part)
            if not (isinstance(part, Number) or part == NONE or getattr(part, "cls", 0) is slice):
                raise UnfitError(f"{described(part)} is used as an index")
            parts.append(part)
        key = Parts(tuple, tuple(parts))
        return views.indexed(self.code, elementwise.stored(self.code, owner), key), is_copy

    def _item(self, node: ast.Subscript) -> Any:
        code, owner = self.code, self.value(node.value)
        if isinstance(owner, View | Map):
            view, is_copy = self._place_of(node, owner)
            if not view.shape and (is_copy or not self._has_views):
                return views.element(code, view)
            return nests.copied(code, self._read(view), keeps_order=False) if is_copy else view
        key = self._raw(node.slice)
        if isinstance(owner, Thing) and owner.cls in (dict, list):
            constant = key.value if isinstance(key, Fixed) else getattr(key, "literal", None)
            if type(constant) in (int, str):
                return self.fetch(inputs.item, owner, constant)
        elif isinstance(owner, Parts) and owner.cls in (tuple, range):
            index, count = numbers.index(code, self._index(key)), len(owner.items)
            if owner.cls is tuple and index.lstrip("-").isdigit() and -count <= int(index) < count:
                return owner.items[int(index)]
            return sequences.item(
                code, owner, views.wrapped(code, index, sequences.count(code, owner))
            )
        raise UnfitError(f"it indexes {described(owner)}")

    # Operators

    def apply(self, ufunc: np.ufunc, *given: Any) -> Any:
        operands = (numbers.literal(self.code, x) if type(x) in PYTHON else x for x in given)
        return elementwise.applied(self.code, ufunc, *operands)

    def require(self, flag: Any) -> None:
        self.code.leave_if(f"!({self.truth(flag)})", _DEVICE)

    def _binary(self, name: str, a: Any, b: Any) -> Any:
        return self._reduced(name, a, b) if name == "matmul" else self._computed(name, None, a, b)

    def _squared(self, x: Any) -> Any:
        def rule(y: Any) -> Any:
            classes = _classes(y)
            is_real = all(
                cls not in self._own_numbers and NUMPY[cls].kind == "f" for cls in classes
            )
            return self._binary("multiply", y, y) if is_real else self._binary("pow", y, whole(2))

        return numbers.each(self.code, rule, x) if isinstance(x, Number) else rule(x)

    def _computed(self, name: str, function: Any, *given: Any) -> Any:
        code, operands = self.code, [*map(elementwise.operand, given)]
        choices = [*product(*map(_classes, operands))]
        are_own = all(
            isinstance(x, Number) and x.forms.keys() <= self._own_numbers for x in operands
        )
        if are_own and function and self._remote.has_numpy_s_scalars:
            return self.apply(getattr(np, name), *operands)
        if are_own and function is None:
            return numbers.settled(code, rules.number(calls.operated(code, name, *operands)))
        if len(choices) > 1 and all(isinstance(x, Number) for x in operands):
            return numbers.each(code, partial(self._computed, name, function), *given)
        plans = [meaning.planned(self._remote, name, function, *some) for some in choices]
        if len({*plans}) > 1:
            raise UnfitError("a number may have one of several types")
        dtypes, ufunc, way = plans[0]
        cast = [self._cast(x, dtype) for x, dtype in zip(operands, dtypes, strict=True)]
        result = way(self, *cast) if way else self.apply(ufunc, *cast)
        for part in [] if isinstance(result, Number) else nests.leaves(result):
            views.require_c_order(code, part)
        return self._new(result)

    def _new(self, x: Any) -> Any:
        if isinstance(x, View):
            self.code.leave_if(views.is_scattered(x), views.LAYOUT)
        return self._read(x)

    def _cast(self, x: Number | View | Map, dtype: Any) -> Any:
        found = elementwise.cast(self.code, x, dtype)
        return Number({dtype.type: found}) if isinstance(found, str) else found

    def _reduced(self, name: str, *operands: Any) -> Any:
        if not all(isinstance(x, View | Map) for x in operands):
            raise UnfitError(f"this {name} is left to the device")
        meaning.check_reduction(
            self._remote, name, [x.dtype for x in operands], [len(x.shape) for x in operands]
        )
        if name == "matmul":
            return self._new(calls.operated(self.code, name, *operands))
        function = np.linalg.norm if name == "norm" else getattr(np, name)
        return self._new(rules.RULES[id(function)](self.code, *operands))

    # Calls

    def _called(self, node: ast.Call) -> Any:
        if any(keyword.arg is None for keyword in node.keywords):
            raise UnfitError("it has **")
        if isinstance(node.func, ast.Attribute):
            owner = self._raw(node.func.value)
            if isinstance(owner, Number | View | Map | _Choice):
                return self._method(owner, node.func.attr, node)
            f = self.attribute(owner, node.func)
        else:
            f = self.value(node.func)
        if not isinstance(f, Fixed):
            _check_owner(f)
            return self.call(f, *self.arguments(node), node)
        function = f.value
        if function in (enumerate, zip, reversed):
            return self._stepped(f, node)
        if node.keywords:
            raise UnfitError(f"it calls {described(f)} with keywords")
        if function is min or function is max:
            return self._extreme("less" if function is min else "greater", node)
        if function is len and len(node.args) == 1:
            x = self.value(node.args[0])
            if isinstance(x, Parts) and x.cls is list:
                raise UnfitError("it takes the length of a new list")
            return self.call(f, [x], {}, node)
        if function is range:
            return self.call(f, [self._index(self._raw(x)) for x in node.args], {}, node)
        args = [*map(self._operand, node.args)]
        if type(function) is Known:
            if function.name in meaning.ON_WHOLES:
                return self._reduced(function.name, *args)
            return self._computed(function.name, function.function, *args)
        if (function is abs and len(args) == 1) or (function is pow and len(args) == 2):
            return self._computed(function.__name__, None, *args)
        if id(function) not in meaning.ON_NUMBERS or (function is round and args[1:]):
            raise UnfitError(f"it calls {described(f)}")
        return self.call(f, [self._plain(function, rules.number(x)) for x in args], {}, node)

    def _method(self, owner: Any, name: str, node: ast.Call) -> Any:
        x, args = self._read(owner), [*map(self._operand, node.args)]
        is_device_s = NUMPY.keys() >= set(_classes(elementwise.operand(x)))
        if (
            name not in meaning.METHODS
            or node.keywords
            or not is_device_s
            or isinstance(owner, _Choice)
        ):
            raise UnfitError(f"it calls {name} of {described(x)}")
        if name in meaning.ON_WHOLES:
            return self._reduced(name, x, *args)
        if args:
            raise UnfitError(f"{name} is not compiled with these arguments")
        if name == "item":
            return self._plain(None, rules.number(x))
        if self._remote.has_numpy_s_scalars:
            raise UnfitError("a copy is left to the device")
        if not isinstance(x, Number):
            return nests.copied(self.code, x, keeps_order=False)
        if isinstance(owner, View) and not self._has_views:
            raise UnfitError("it copies an array with no axes")
        return x

    def _plain(self, function: Any, x: Number) -> Number:
        def rule(y: Number) -> Number:
            if y.cls in self._own_numbers and function is not None:
                if y.cls in NUMPY and y.dtype.kind == "c":
                    raise UnfitError("it drops an imaginary part")
                return y
            cls = meaning.plain_class(self._remote, function or float, y.dtype)
            return Number({cls: numbers.converted(self.code, y, PYTHON[cls])})

        return numbers.each(self.code, rule, x)

    def _extreme(self, name: str, node: ast.Call) -> Any:
        if len(node.args) < 2:
            raise UnfitError("min or max goes through a sequence")
        best, *others = map(self._raw, node.args)
        for key, x in zip(node.args, others, strict=False):
            wins = self.truth(self._binary(name, self._read(x), self._read(best)))
            best = _Choice((node, key), wins, (lambda x=x: x, lambda y=best: y))  # type: ignore[misc]
        return best

    def _stepped(self, f: Fixed, node: ast.Call) -> Value:
        args, options = self.arguments(node)
        has_list = any(isinstance(x, Parts) and x.cls is list for x in args)
        if options.keys() - {"start"} or (f.value is reversed and has_list):
            raise UnfitError(f"{described(f)} is not compiled with these arguments")
        if f.value is enumerate:
            args[1:] = map(self._index, args[1:])
            options = {name: self._index(x) for name, x in options.items()}
        return self.call(f, args, options, node)


def _side_by_side(target: ast.expr, value: ast.expr) -> list[tuple[ast.expr, ast.expr]]:
    """The pairs of ``a, b = x, y``."""
    if not (isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple)):
        return []
    is_plain = len(target.elts) == len(value.elts) and {*map(type, target.elts)} == {ast.Name}
    return [*zip(target.elts, value.elts, strict=True)] if is_plain else []


def _classes(x: Number | View | Map) -> list[type]:
    return [*x.forms] if isinstance(x, Number) else [x.dtype.type]


def _check_owner(x: Value) -> None:
    is_known = isinstance(x, Fixed) and type(x.value) is Known
    if is_known or not isinstance(x, Thing | Fixed) or (isinstance(x, Thing) and x.cls is Box):
        raise UnfitError("it uses a value that is left to the device")
