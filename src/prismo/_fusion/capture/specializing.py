"""A formula, made into a function for values of the classes that it has now.

The function checks those classes, works out the scalars and the views whose indices vary, and
hands them to `follow`. The work on arrays becomes a script.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Sequence
from types import EllipsisType, ModuleType, NoneType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..ir.graph import Place
from ..ir.maps import Move, index
from ..rules.arguments import frozen, thawed
from ..rules.assigning import ASSIGN, basic
from ..rules.base import Rule
from ..rules.elementwise import OPERATORS, SQUARE, Power, exponent_kind
from ..rules.registry import Role
from ..rules.supersteps import Applied, Constant, Given, Script, Slot, Term, View
from ..trace.classes import ARRAYS, INERT, INTEGERS, SCALAR_KINDS, is_array_class
from ..trace.pending import Pending
from ..trace.recorder import Superstep
from ..trace.step import Break
from .attributes import Assumptions, peek
from .functions import KNOWN, METHODS, UFUNC_CLASSES, UFUNC_METHODS, Known
from .generating import Held, Lines, listed, strictly
from .session import Session
from .syntax import SPECIAL_NAMES
from .values import MAPPINGS, is_sequence

_SIGNS = dict(
    zip(
        """add sub mul truediv floordiv mod pow and or xor lshift rshift lt le gt ge eq ne neg pos
        invert""".split(),
        "+ - * / // % ** & | ^ << >> < <= > >= == != - + ~".split(),
        strict=True,
    )
)
_PYTHON_S = frozenset((bool, int, float, complex))
_PURE = "builtins", "cmath", "math", "_operator"
_NONE = Held("None", None, True)


class Traced(NamedTuple):
    """An array that only the script has. For a view, the way to it from another array."""

    number: int
    whole: Value | None = None
    key: Any = None


class Items(list["Value"]):
    """A tuple or a list that the code itself makes."""

    cls: type = tuple


class _Pin:
    """A slice, or a tuple of indices. The program mostly has the very same object again."""

    def __init__(self, key: Any) -> None:
        self.last = key

    def takes(self, key: Any) -> bool:
        if is_same := basic(key) is not None and type(key) is type(self.last) and key == self.last:
            self.last = key
        return is_same


Value: TypeAlias = Held | Traced | Items


class Builder(Lines):
    """If there is no such function, it raises `Break`, or whatever working out a scalar raises."""

    def __init__(
        self,
        session: Session,
        names: Sequence[str],
        values: Sequence[Any],
        mangled: Callable[[str], str],
    ) -> None:
        super().__init__()
        self.session, self.mangled = session, mangled
        self.variables: dict[str, Value] = {
            name: Held(f"a{n}", x) for n, (name, x) in enumerate(zip(names, values, strict=True))
        }
        self.terms: list[tuple[Term, Place | None, int]] = []
        self.place: Place | None = None
        self.statement = self.operations = 0
        self.sizes: list[int] = []
        self.parts: dict[str, list[Held]] = {"array": [], "view": [], "scalar": []}
        self._numbered: dict[str, int] = {}
        self._views: set[str] = set()
        self._assumptions: Assumptions | None = None

    def formula(self, node: Any) -> Script:
        if isinstance(node, ast.expr):
            if not isinstance(value := self.walk(node), Traced) or value.whole is not None:
                raise Break
            return Script(self.terms, [value.number], False)
        place: Any = node.targets[0] if isinstance(node, ast.Assign) else node.target
        if not is_array(owner := self.walk(place.value)):
            raise Break
        target, given = self.item(owner, place.slice), self.walk(node.value)
        is_plain = isinstance(node, ast.Assign)
        self.applied(ASSIGN if is_plain else in_place(node.op), [target, given])
        return Script(self.terms, [], False)

    def following(self, superstep: Superstep, follow: Any = None) -> str:
        """The call of the recorder, or of a function that is given the session too."""
        given = [listed(x.name for x in part) for part in self.parts.values()]
        start = f"{self.constant(follow).name}(s, " if follow else "s.recorder.follow("
        return f"{start}{self.constant(superstep).name}, {', '.join(given)})"

    def operands(self) -> list[tuple[Any, ...]]:
        """What that call is given for the values that the function is made from."""
        return [tuple([x.value for x in part]) for part in self.parts.values()]

    # Values

    def walk(self, node: Any) -> Value:
        if (way := getattr(self, f"_{type(node).__name__}", None)) is None:
            raise Break
        return way(node)  # type: ignore[no-any-return]

    def _Constant(self, node: ast.Constant) -> Held:
        return self.constant(node.value)

    def _Name(self, node: ast.Name) -> Value:
        x = self.variables[node.id]
        if isinstance(x, Held) and x.name[0] == "a" and is_array(x):
            self.once(
                f"if type({x.name}) is P and {x.name}.node is None: {x.name} = {x.name}.real()"
            )
            if type(x.value) is Pending and x.value.node is None:
                return x._replace(value=x.value.real())
        return x

    def _Tuple(self, node: ast.Tuple) -> Items:
        return Items(map(self.walk, node.elts))

    def held(self, x: Value) -> Held:
        """A value that holds no array, in a variable."""
        if isinstance(x, Items):
            parts = list(map(self.held, x))
            value, text = x.cls([part.value for part in parts]), listed(p.name for p in parts)
            if x.cls is tuple and all(part.is_fixed for part in parts):
                return self.constant(value)
            return self.computed(text if x.cls is tuple else f"[*{text}]", value)
        if not isinstance(x, Held) or is_array(x):
            raise Break
        return x

    def real(self, x: Value) -> Held:
        """One that the function can look at, though perhaps not at its elements."""
        if not isinstance(x, Held) or type(x.value) is Pending:
            raise Break
        if self.is_view(x):  # The program may have a scalar in its place.
            if not x.value.ndim:
                raise Break
            self.require(f"{x.name}.ndim")
        return self.check(x)

    def inert(self, x: Value) -> Held:
        if not isinstance(x, Held) or type(x.value) not in INERT:
            raise Break
        return self.check(x)

    def number(self, x: Value) -> Held:
        if not isinstance(x, Held) or type(x.value) not in SCALAR_KINDS:
            raise Break
        return self.check(x)

    def setting(self, x: Value) -> Any:
        """A value that the script depends on."""
        key = frozen((held := self.held(x)).value)
        if isinstance(x, Items):
            for part in x:
                self.setting(part)
        elif type(held.value) in INTEGERS and not held.is_fixed:
            self.require(f"{self.check(held).name} == {self.constant(held.value).name}")
        elif not held.is_fixed:
            same = f"{self.constant(frozen).name}({held.name}) == {self.constant(key).name}"
            if type(held.value) not in (tuple, list):
                same = f"{held.name} is {self.constant(held.value).name} or {same}"
            self.require(same)
        return thawed(key)

    # Attributes

    def _Attribute(self, node: ast.Attribute) -> Value:
        return self.attribute(self.walk(node.value), self.mangled(node.attr))

    def attribute(self, owner: Value, name: str) -> Value:
        if name == "T" and isinstance(owner, Held) and type(owner.value) is np.ndarray:
            return self.view(self.check(owner), Move("attribute", name), name)
        owner = self.real(owner)
        key, value = self.constant(name).name, peek(self.session, owner.value, name)
        if type(owner.value) is ModuleType:
            self.pinned(owner)
            return self.computed(f"{self.constant(vars(owner.value)).name}[{key}]", value)
        is_numpy_s = (cls := type(owner.value)) is np.ndarray and name[0] != "_"
        if is_numpy_s or (
            (cls, name) in self.session.vetted and self.assumptions().reads(cls, name)
        ):
            return self.computed(f"getattr({owner.name}, {key})", value)
        return self.computed(f"{self.constant(peek).name}(s, {owner.name}, {key})", value)

    def assumptions(self) -> Assumptions:
        if self._assumptions is None:
            self._assumptions = Assumptions()
            name = self.constant(self._assumptions).name
            self.require(f"{name} in s.vetted or {name}.hold(s)")
        return self._assumptions

    # Subscripts

    def _Subscript(self, node: ast.Subscript) -> Value:
        if is_array(owner := self.walk(node.value)):
            return self.item(owner, node.slice)
        return self.entry(owner, self.walk(node.slice))

    def entry(self, owner: Value, key: Value) -> Value:
        """An item of a container."""
        if isinstance(owner, Items):
            return owner[self.setting(self.number(key))]  # type: ignore[no-any-return]
        cls = type((owner := self.real(owner)).value)
        if cls not in MAPPINGS and not is_sequence(cls):
            raise Break
        key = self.held(Items(map(self.inert, key))) if isinstance(key, Items) else self.inert(key)
        return self.computed(f"{owner.name}[{key.name}]", owner.value[key.value])

    def item(self, owner: Value, node: ast.expr) -> Value:
        given = node.elts if isinstance(node, ast.Tuple) else [node]
        parts = [part for x in given for part in self._indices(x, x is node)]
        value = tuple([x.value for x in parts])
        if all(x.is_fixed for x in parts):
            return self.view(owner, index(value), value)
        whole = self.real(owner)
        if Ellipsis not in value:  # With one, even an element is a view.
            parts, value = [*parts, Held("...", ...)], (*value, ...)
        if (library := ARRAYS[type(whole.value)]).views_may_object:
            if library.objects_to_views(whole.value):
                raise Break
            self.require(f"not {self.constant(library.objects_to_views).name}({whole.name})")
        text = f"{whole.name}[{', '.join([x.name for x in parts])}]"
        return self.as_view(self.computed(text, whole.value[value]))

    def as_view(self, x: Held) -> Held:
        """An array that is made anew each time, and so is not worth knowing by its identity."""
        self._views.add(x.name)
        return Held(*x)  # The program has a new object, even where the function has not.

    def is_view(self, x: Held) -> bool:
        return x.name in self._views

    def view(self, whole: Value, move: Move, key: Any) -> Traced:
        return Traced(self.term(View(self.operand(whole), move)), whole, key)

    def _indices(self, node: ast.expr, is_whole: bool) -> Iterable[Held]:
        if isinstance(node, ast.Slice):
            bounds = node.lower, node.upper, node.step
            parts = [self._bound(self.walk(x), x) if x else _NONE for x in bounds]
            text = ":".join(["" if x.value is None else x.name for x in parts])
            return [Held(text, slice(*[x.value for x in parts]), all(x.is_fixed for x in parts))]
        x = self.walk(node)
        if is_whole and isinstance(x, Items) and x.cls is tuple:
            return [self._part(part, node) for part in x]
        if is_whole and isinstance(x, Held) and type(x.value) is tuple:
            if self._is_pinned(x, node):
                return map(self.constant, x.value)
            return [self._part(part, None) for part in self.unpacked(x)]
        return [self._part(x, node)]

    def unpacked(self, x: Held) -> list[Held]:
        self.require(f"len({self.check(x).name}) == {len(x.value)}")
        return [self.computed(f"{x.name}[{n}]", part) for n, part in enumerate(x.value)]

    def _part(self, x: Value, node: ast.expr | None) -> Held:
        if not (isinstance(x, Held) and type(x.value) is slice):
            return self._bound(x, node)
        if basic(x.value) is None:
            raise Break
        if x.is_fixed or (node and self._is_pinned(x, node)):
            return self.constant(x.value)
        for name in ("start", "stop", "step"):
            self.check(self.computed(f"{self.check(x).name}.{name}", getattr(x.value, name)))
        return x

    def _bound(self, x: Value, node: ast.expr | None) -> Held:
        if type((x := self.inert(x)).value) in (NoneType, EllipsisType):
            return x._replace(is_fixed=True)
        if type(x.value) not in INTEGERS:
            raise Break
        if not x.is_fixed and node is not None and self.is_steady(node, x.value):
            return self.constant(self.setting(x))
        return x

    def _is_pinned(self, x: Held, node: ast.expr) -> bool:
        """For a slice, or a tuple of indices."""
        if (parts := basic(x.value)) is None:
            raise Break
        if not (x.is_fixed or self.is_steady(node, parts)):
            return False
        pin = self.constant(_Pin(x.value)).name
        self.require(f"{x.name} is {pin}.last or {pin}.takes({x.name})")
        return True

    def is_steady(self, node: ast.expr, value: Any) -> bool:
        """Whether an index is taken to have this value every time."""
        return False

    # Operators

    def _BinOp(self, node: ast.BinOp) -> Value:
        return self.operator(node.op, [self.walk(node.left), self.walk(node.right)], node.right)

    def _UnaryOp(self, node: ast.UnaryOp) -> Value:
        return self.operator(node.op, [self.walk(node.operand)], node)

    def _Compare(self, node: ast.Compare) -> Value:
        operands = [self.walk(node.left), self.walk(node.comparators[0])]
        return self.operator(node.ops[0], operands, node)

    def operator(self, op: ast.AST, operands: list[Value], last: ast.expr | None) -> Value:
        rule = OPERATORS[short := SPECIAL_NAMES[type(op).__name__]]
        if any(map(is_array, operands)):
            is_square = short == "pow" and isinstance(last, ast.Constant) and last.value == 2
            return self.applied(SQUARE if is_square else rule, operands)
        numbers = list(map(self.number, operands))
        values = [x.value for x in numbers]
        if all(x.is_fixed for x in numbers):
            return self.constant(strictly(rule.function, *values))
        if _PYTHON_S.issuperset(map(type, values)):
            *first, second = (x.name for x in numbers)
            text = " ".join([*first, _SIGNS[short], second])
            result = self.computed(text, rule.function(*values))  # type: ignore[misc]
        else:
            result = self.calculated(rule.function, *numbers)
        # The class of a power depends on the values.
        if short != "pow" or (type(values[1]) is int and numbers[1].is_fixed):
            self.checked.add(result.name)
        return result

    # Calls

    def _Call(self, node: ast.Call) -> Value:
        f = node.func
        if not isinstance(f, ast.Attribute):
            return self.call(self.walk(f), node)
        if is_array(owner := self.walk(f.value)):
            return self.method(owner, f.attr, node)
        if isinstance(owner, Held) and type(owner.value) in UFUNC_CLASSES:
            rule = UFUNC_METHODS.get((self.pinned(owner).value, f.attr))
            return self.by_rule(rule, *self.arguments(node))
        return self.call(self.attribute(owner, self.mangled(f.attr)), node)

    def arguments(self, node: ast.Call) -> tuple[list[Value], dict[str, Value]]:
        if not all(k.arg for k in node.keywords):
            raise Break
        args = list(map(self.walk, node.args))
        return args, {k.arg or "": self.walk(k.value) for k in node.keywords}

    def method(self, owner: Value, name: str, node: ast.Call) -> Value:
        args, options = self.arguments(node)
        return self.by_rule(METHODS.get(name), [owner, *args], options)

    def call(self, f: Value, node: ast.Call) -> Value:
        if not isinstance(f, Held) or (known := KNOWN.get(id(f.value))) is None:
            raise Break
        self.pinned(f)
        return self.known_call(known, *self.arguments(node))

    def known_call(self, known: Known, args: list[Value], options: dict[str, Value]) -> Value:
        if known.general or any(map(is_array, args)):
            return self.by_rule(known.general or known.rule, args, options)
        f, numbers = known.function, list(map(self.number, args))
        is_pure = known.role is Role.READ and (type(f) is type or f.__module__ in _PURE)
        # Python's functions warn when they are given one of NumPy's complex numbers.
        is_quiet = type(f) is np.ufunc or all(SCALAR_KINDS[type(x.value)] != "c" for x in numbers)
        if options or not ((is_pure or known.role is Role.RULE) and is_quiet):
            raise Break
        return self.calculated(f, *numbers)

    def by_rule(self, rule: Rule | None, args: list[Value], options: dict[str, Value]) -> Value:
        if rule is None or rule.writes or not rule.is_positional:
            raise Break
        count = getattr(rule, "arrays", len(args))
        if not any(map(is_array, args[:count])):
            raise Break
        return self.applied(rule, args[:count], self.template(args, count), options)

    def template(self, args: list[Value], count: int) -> list[Any]:
        """For a call whose first arguments are its operands."""
        return [Slot(n) if n < count else self.setting(x) for n, x in enumerate(args)]

    # The script

    def applied(
        self,
        rule: Rule,
        operands: list[Value],
        args: Sequence[Any] | None = None,
        options: dict[str, Any] | None = None,
    ) -> Traced:
        return Traced(self.term(self.application(rule, operands, args, options or {})))

    def application(
        self, rule: Rule, operands: list[Value], args: Sequence[Any] | None, options: dict[str, Any]
    ) -> Applied:
        numbers, last = tuple(map(self.operand, operands)), operands[-1]
        is_power = isinstance(rule, Power) or rule.name == "pow"
        if is_power and isinstance(last, Held) and not (is_array(last) or last.is_fixed):
            kind = self.called(exponent_kind, last)
            self.require(f"{kind.name} == {self.constant(kind.value).name}")
        self.operations += 1
        given = tuple(map(Slot, range(len(operands))) if args is None else args)
        named = [(k, x if type(x) is Slot else self.setting(x)) for k, x in options.items()]
        return Applied(rule, numbers, given, tuple(named))

    def term(self, term: Term) -> int:
        self.terms.append((term, self.place, self.statement))
        return len(self.terms) - 1

    def operand(self, x: Value) -> int:
        if isinstance(x, Traced):
            return x.number
        if isinstance(x, Items):
            raise Break
        if (number := self._numbered.get(x.name)) is None:
            number = self._numbered[x.name] = self.term(self._given(x))
        return number

    def _given(self, x: Held) -> Term:
        kind = "scalar" if not is_array(x) else "view" if self.is_view(x) else "array"
        if kind == "scalar":
            if self.number(x).is_fixed:
                return Constant(x.value)
        else:
            self.take_in(x)
            if kind == "array" and not x.is_fixed and x.name not in self.checked:
                self.require(f"type({x.name}) in S")
        self.parts[kind].append(x)
        return Given(kind, len(self.parts[kind]) - 1)

    def take_in(self, x: Held) -> None:
        self.sizes.append(x.value.size)


def in_place(op: ast.AST) -> Rule:
    return OPERATORS["i" + SPECIAL_NAMES[type(op).__name__]]


def is_array(x: Value) -> bool:
    if not isinstance(x, Held):
        return isinstance(x, Traced)
    return (cls := type(x.value)) is Pending or (cls not in INERT and is_array_class(cls))
