"""A formula, made into a function for values of the classes that it has now.

The function checks those classes, works out the scalars and the views whose indices vary, and
hands them to `follow`. Its source holds only numbered variables.
"""

import ast
from collections.abc import Callable
from functools import lru_cache
from types import CodeType, EllipsisType, FunctionType, ModuleType, NoneType
from typing import Any, NamedTuple

import numpy as np

from ..ir.maps import Move, index
from ..rules.arguments import frozen
from ..rules.assigning import ASSIGN
from ..rules.base import Rule
from ..rules.elementwise import OPERATORS, SQUARE, Power, exponent_kind
from ..rules.registry import Role
from ..rules.supersteps import Applied, Part, Term, View
from ..trace.classes import ARRAYS, INERT, INTEGERS, SCALAR_KINDS, SIZED, is_array_class
from ..trace.pending import Pending
from ..trace.recorder import Superstep
from ..trace.step import Break
from .attributes import peek
from .functions import KNOWN, METHODS, UFUNC_CLASSES, UFUNC_METHODS
from .session import Session
from .syntax import SPECIAL_NAMES, Formula
from .values import MAPPINGS, is_sequence

MISMATCH = NotImplemented
"""What such a function returns for values of other classes."""
UNFIT = ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError, Warning
"""What working with those raises. Any other exception is from a signal's handler."""

_SIGNS = dict(
    zip(
        """add sub mul truediv floordiv mod pow and or xor lshift rshift lt le gt ge eq ne neg pos
        invert""".split(),
        "+ - * / // % ** & | ^ << >> < <= > >= == != - + ~".split(),
        strict=True,
    )
)


class Held(NamedTuple):
    """A value that the function has in a variable. A fixed one is the same on every run."""

    name: str
    value: Any
    is_fixed: bool = False


class Builder:
    """If there is no such function, it raises `Break`, or whatever working out a scalar raises."""

    def __init__(self, session: Session, formula: Formula, values: tuple[Any, ...]) -> None:
        self._session, self._formula = session, formula
        self._lines: list[str] = []
        self._constants: list[Any] = []
        self._given = {
            name: Held(f"a{n}", x)
            for n, (name, x) in enumerate(zip(formula.names, values, strict=True))
        }
        self._checked: set[str] = set()
        self._values: dict[str, Held] = {}
        self._parts: dict[str, dict[str, int]] = {"array": {}, "view": {}, "scalar": {}}
        self._views: set[str] = set()
        self.sizes: list[int] = []
        # Its arithmetic on scalars is done again, where it gives its warnings.
        with np.errstate(all="ignore"):
            self.term = self._statement(formula.node)

    def has_fixed_scalars(self) -> bool:
        return all(name[0] == "c" for name in self._parts["scalar"])

    def function(self, superstep: Superstep) -> Callable[..., Any]:
        given = [self._constant(superstep).name]
        given += (f"({''.join(f'{name}, ' for name in names)})" for names in self._parts.values())
        call = f"s.recorder.follow({', '.join(given)})"
        make = _factory(tuple(self._lines), call, len(self._given), len(self._constants))
        # A warning about a scalar then names the user's line.
        at = self._session.recorder.place
        code = make.__code__.replace(
            co_consts=tuple(
                x.replace(co_filename=at.filename, co_firstlineno=at.line)
                if type(x) is CodeType
                else x
                for x in make.__code__.co_consts
            )
        )
        return FunctionType(code, make.__globals__ | {"__name__": at.module})(*self._constants)  # type: ignore[no-any-return]

    def _statement(self, node: Any) -> Applied:
        if isinstance(node, ast.expr):
            if not isinstance(term := self._walk(node), Applied):
                raise Break
            return term
        place: Any = node.targets[0] if isinstance(node, ast.Assign) else node.target
        if not isinstance(owner := self._walk(place.value), Held):
            raise Break
        if type(owner.value) is Pending and (owner.value.node is None or owner.value.node.is_array):
            owner = self._computed(f"s.keep({owner.name})", self._session.keep(owner.value))
        elif type(owner.value) in ARRAYS:
            owner = self._computed(
                f"s.keep({owner.name}) if type({owner.name}) is P else {owner.name}", owner.value
            )
        if not is_array_class(type(owner.value)):
            raise Break
        self._check(owner)
        target, value = self._term_of(self._item(owner, place.slice)), self._walk(node.value)
        if isinstance(node, ast.Assign):
            return Applied(ASSIGN, (target, self._term_of(value)))
        rule = OPERATORS["i" + SPECIAL_NAMES[type(node.op).__name__]]
        return self._applied(rule, [target, value])

    # The source

    def _constant(self, value: Any) -> Held:
        known = (n for n, other in enumerate(self._constants) if other is value)
        if (number := next(known, len(self._constants))) == len(self._constants):
            self._constants.append(value)
        return Held(f"c{number}", value, True)

    def _computed(self, expression: str, value: Any) -> Held:
        """Nothing changes between two lines, so the same expression has the same value."""
        if expression not in self._values:
            self._values[expression] = Held(name := f"v{len(self._lines)}", value)
            self._lines.append(f"{name} = {expression}")
        return self._values[expression]

    def _require(self, condition: str) -> None:
        if condition not in self._checked:
            self._checked.add(condition)
            self._lines.append(f"if not ({condition}): return M")

    def _check(self, x: Held) -> Held:
        if not x.is_fixed and x.name not in self._checked:
            self._checked.add(x.name)
            self._require(f"type({x.name}) is {self._constant(type(x.value)).name}")
        return x

    def _pinned(self, x: Held) -> Held:
        if not x.is_fixed:
            self._require(f"{x.name} is {self._constant(x.value).name}")
        return x._replace(is_fixed=True)

    def _inert(self, x: Held | Term) -> Held:
        if not isinstance(x, Held) or type(x.value) not in INERT:
            raise Break
        return self._check(x)

    # The expression

    def _walk(self, node: Any) -> Held | Term:
        return getattr(self, f"_{type(node).__name__}")(node)  # type: ignore[no-any-return]

    def _Constant(self, node: ast.Constant) -> Held:
        return self._constant(node.value)

    def _Name(self, node: ast.Name) -> Held:
        x = self._given[node.id]
        is_array = type(x.value) is Pending or type(x.value) in ARRAYS
        if (
            is_array
            and (
                line
                := f"if type({x.name}) is P and {x.name}.node is None: {x.name} = {x.name}.real()"
            )
            not in self._lines
        ):
            self._lines.append(line)
        is_done = type(x.value) is Pending and x.value.node is None
        return x._replace(value=x.value.real()) if is_done else x

    def _Tuple(self, node: ast.Tuple) -> Held:
        parts = [self._inert(self._walk(part)) for part in node.elts]
        value = tuple(x.value for x in parts)
        if all(x.is_fixed for x in parts):
            return self._constant(value)
        return self._computed(f"({''.join(x.name + ', ' for x in parts)})", value)

    def _Attribute(self, node: ast.Attribute) -> Held | Term:
        return self._attribute(self._walk(node.value), self._formula.mangled(node.attr))

    def _attribute(self, owner: Held | Term, name: str) -> Held | Term:
        if name == "T" and isinstance(owner, Held) and type(owner.value) is np.ndarray:
            return View(self._term_of(self._check(owner)), Move("attribute", name))
        if not isinstance(owner, Held) or type(owner.value) is Pending:
            raise Break
        key, value = self._constant(name).name, peek(self._session, owner.value, name)
        if type(owner.value) is not ModuleType:
            return self._computed(f"peek(s, {owner.name}, {key})", value)
        self._pinned(owner)
        return self._computed(f"{self._constant(vars(owner.value)).name}[{key}]", value)

    def _Subscript(self, node: ast.Subscript) -> Held | Term:
        owner = self._walk(node.value)
        if _is_array(owner):
            return self._item(owner, node.slice)
        assert isinstance(owner, Held)
        if isinstance(node.slice, ast.Slice) or not (
            type(owner.value) in MAPPINGS or is_sequence(type(owner.value))
        ):
            raise Break
        key = self._walk(node.slice)
        key = (
            key if isinstance(node.slice, ast.Tuple) and isinstance(key, Held) else self._inert(key)
        )
        return self._computed(f"{self._check(owner).name}[{key.name}]", owner.value[key.value])

    def _item(self, owner: Held | Term, key: ast.expr) -> Held | Term:
        parts = [self._index(part) for part in (key.elts if isinstance(key, ast.Tuple) else [key])]
        value = tuple(x.value for x in parts)
        if all(x.is_fixed for x in parts):
            return View(self._term_of(owner), index(value))
        if not isinstance(owner, Held) or type(owner.value) is Pending:
            raise Break
        if Ellipsis not in value:  # With one, even an element is a view.
            parts, value = [*parts, Held("...", ...)], (*value, ...)
        if (library := ARRAYS[type(owner.value)]).views_may_object:
            if library.objects_to_views(owner.value):
                raise Break
            test = self._constant(library.objects_to_views)
            self._require(f"not {test.name}({self._check(owner).name})")
        text = f"{self._check(owner).name}[{', '.join(x.name for x in parts)}]"
        self._views.add((view := self._computed(text, owner.value[value])).name)
        return view

    def _index(self, node: ast.expr) -> Held:
        if not isinstance(node, ast.Slice):
            return self._bound(node)
        parts = [self._bound(part) for part in (node.lower, node.upper, node.step)]
        text = ":".join("" if x.value is None else x.name for x in parts)
        return Held(text, slice(*(x.value for x in parts)), all(x.is_fixed for x in parts))

    def _bound(self, node: ast.expr | None) -> Held:
        x = Held("None", None, True) if node is None else self._inert(self._walk(node))
        if type(x.value) in (NoneType, EllipsisType):
            return x._replace(is_fixed=True)
        if type(x.value) not in INTEGERS:
            raise Break
        return x

    def _BinOp(self, node: ast.BinOp) -> Held | Term:
        return self._operator(node.op, [self._walk(node.left), self._walk(node.right)], node.right)

    def _UnaryOp(self, node: ast.UnaryOp) -> Held | Term:
        return self._operator(node.op, [self._walk(node.operand)], node)

    def _Compare(self, node: ast.Compare) -> Held | Term:
        return self._operator(
            node.ops[0], list(map(self._walk, [node.left, *node.comparators])), node
        )

    def _operator(self, op: ast.AST, operands: list[Any], last: ast.expr) -> Held | Term:
        rule = OPERATORS[short := SPECIAL_NAMES[type(op).__name__]]
        if any(map(_is_array, operands)):
            is_square = short == "pow" and isinstance(last, ast.Constant) and last.value == 2
            return self._applied(SQUARE if is_square else rule, operands)
        operands = list(map(self._number, operands))
        value = rule.function(*(x.value for x in operands))  # type: ignore[misc]
        if all(x.is_fixed for x in operands):
            return self._constant(value)
        *first, second = (x.name for x in operands)
        return self._computed(" ".join([*first, _SIGNS[short], second]), value)

    def _number(self, x: Held) -> Held:
        if type(x.value) not in SCALAR_KINDS:
            raise Break
        return self._check(x)

    def _Call(self, node: ast.Call) -> Held | Term:
        args: list[Any] = []
        f: Any = node.func
        rule: Rule | None
        known: Any = None
        if isinstance(f, ast.Attribute) and _is_array(owner := self._walk(f.value)):
            rule, args = METHODS.get(f.attr), [owner]
        elif isinstance(f, ast.Attribute) and type(owner.value) in UFUNC_CLASSES:  # type: ignore[union-attr]
            rule = UFUNC_METHODS.get((self._pinned(owner).value, f.attr))  # type: ignore[arg-type]
        else:
            f = (
                self._attribute(owner, self._formula.mangled(f.attr))
                if isinstance(f, ast.Attribute)
                else self._walk(f)
            )
            if not isinstance(f, Held) or (known := KNOWN.get(id(f.value))) is None:
                raise Break
            f, rule = self._pinned(f), known.general or known.rule
        args += map(self._walk, node.args)
        if not any(map(_is_array, args)) and isinstance(f, Held):
            if node.keywords or known.role not in (Role.READ, Role.RULE) or known.general:
                raise Break
            args = list(map(self._number, args))
            return self._computed(
                f"{f.name}({', '.join(x.name for x in args)})", f.value(*(x.value for x in args))
            )
        if rule is None or rule.writes:
            raise Break
        count = getattr(rule, "arrays", len(args))
        others = tuple(map(self._setting, args[count:]))
        options = tuple((k.arg or "", self._setting(self._walk(k.value))) for k in node.keywords)
        return self._applied(rule, args[:count])._replace(others=others, options=options)

    def _setting(self, x: Held | Term) -> Any:
        if not isinstance(x, Held):
            raise Break
        key = frozen(x.value)
        if not x.is_fixed:
            self._require(f"{self._constant(frozen).name}({x.name}) == {self._constant(key).name}")
        return x.value

    def _applied(self, rule: Rule, operands: list[Any]) -> Applied:
        if not rule.is_positional:
            raise Break
        terms = tuple(map(self._term_of, operands))
        last = operands[-1]
        if (isinstance(rule, Power) or rule.name == "pow") and (
            not (_is_array(last) or last.is_fixed)
        ):
            kind = self._constant(exponent_kind).name
            self._require(
                f"{kind}({last.name}) == {self._constant(exponent_kind(last.value)).name}"
            )
        return Applied(rule, terms)

    def _term_of(self, x: Held | Term) -> Term:
        if not isinstance(x, Held):
            return x
        kind = "scalar" if not _is_array(x) else "view" if x.name in self._views else "array"
        if kind == "scalar":
            self._number(x)
        else:
            self.sizes.append(x.value.size)
            if kind == "array" and x.name not in self._checked:
                self._require(f"type({x.name}) in S")
        return Part(kind, self._parts[kind].setdefault(x.name, len(self._parts[kind])))


def _is_array(x: Held | Term) -> bool:
    if not isinstance(x, Held):
        return True
    return (cls := type(x.value)) is Pending or (cls not in INERT and is_array_class(cls))


@lru_cache(maxsize=1024)
def _factory(lines: tuple[str, ...], call: str, arguments: int, constants: int) -> Any:
    source = [
        f"def make({', '.join(f'c{n}' for n in range(constants))}):",
        " def specialized(s, values):",
        f"  {''.join(f'a{n}, ' for n in range(arguments))}= values",
        "  try:",
        *(f"   {line}" for line in lines),
        "  except U: return M",
        f"  return {call}",
        " return specialized",
    ]
    scope: dict[str, Any] = {
        "M": MISMATCH,
        "P": Pending,
        "S": SIZED,
        "U": (Break, *UNFIT),
        "peek": peek,
    }
    tree = ast.parse("\n".join(source))
    for node in ast.walk(tree):
        vars(node).update(lineno=1, end_lineno=1, col_offset=0, end_col_offset=0)
    exec(compile(tree, "<formula>", "exec"), scope)
    return scope["make"]
