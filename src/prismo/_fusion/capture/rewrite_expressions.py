"""Rewriting expressions so that each operation asks a hook first.

A hook only prepares. It records the operation, or finishes whatever the operation could observe,
and then the twin's own frame carries it out. So errors, warnings and callees see the user's line.
``a + b`` becomes ``hooks.add(a, b) + hooks.take()``: the hook returns the left operand and hands
over the right one. For a recorded operation, these two are such that the sum is its result.
"""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any, TypeVar

from .. import costs
from ..ir.graph import Place
from ..rules.rearranging import Join
from ..rules.registry import REGISTRY
from . import liveness, syntax
from .frames import HOOKS
from .syntax import SPECIAL_NAMES, Formula
from .walking import classes, table

N = TypeVar("N", bound=ast.AST)
T = TypeVar("T")

_CHEAP = frozenset(
    """at dropping ended found loop opened opening replacing rests returning showing stepping
    stretch take taken turn variables""".split()
)
# These look at each item before they ask for the next, which may run any code.
_LOOKING = frozenset("all any dict max min set".split())
_LOCATING = "flatnonzero", "nonzero", "where"
_LOAD = ast.Load()
_shared: dict[Any, ast.expr] = table()
"""The nodes that cannot fail are made once for each line."""
_JOINING = frozenset(name for name, entry in REGISTRY.items() if entry.rule is Join) | {"array"}


def at(place: Any, node: N) -> N:
    new: Any = node
    new.lineno, new.col_offset = place.lineno, place.col_offset
    new.end_lineno, new.end_col_offset = place.end_lineno, place.end_col_offset
    return node


def own(place: Any, *names: str, ctx: type[ast.expr_context] = ast.Load) -> ast.expr:
    """An attribute of the hooks."""
    if (new := _shared.get(key := (place.lineno, ctx, names))) is None:
        owner = own(place, *names[:-1]) if names[1:] else _on_line(place, ast.Name(HOOKS, _LOAD))
        new = _shared[key] = _on_line(place, ast.Attribute(owner, names[-1], ctx()))
    return new


def _on_line(place: Any, node: Any) -> ast.expr:
    node.lineno = node.end_lineno = place.lineno
    node.col_offset = node.end_col_offset = place.col_offset
    return node  # type: ignore[no-any-return]


def changed(node: N, **fields: Any) -> N:
    """A copy, since the tree is shared."""
    new = ast.AST.__new__(type(node))
    vars(new).update(vars(node), **fields)
    return new


def variables(place: ast.AST, names: Iterable[str]) -> ast.expr:
    return at(place, ast.Tuple([at(place, ast.Name(x, ast.Load())) for x in names], ast.Load()))


def is_literal(node: ast.AST | None) -> bool:
    if isinstance(node, ast.UnaryOp):
        return is_literal(node.operand)
    if isinstance(node, ast.BinOp):
        return is_literal(node.left) and is_literal(node.right)
    return isinstance(node, ast.Constant)


def is_fixed_view(key: ast.expr) -> bool:
    """Whether an index is a constant, and on an array gives a view."""

    def is_integer(node: ast.expr | None) -> bool:
        node = node.operand if isinstance(node, ast.UnaryOp) and type(node.op) is ast.USub else node
        return isinstance(node, ast.Constant) and type(node.value) is int

    def keeps_axis(part: ast.expr) -> bool:
        if isinstance(part, ast.Slice):
            return all(n is None or is_integer(n) for n in (part.lower, part.upper, part.step))
        return isinstance(part, ast.Constant) and (part.value is None or part.value is ...)

    parts = key.elts if isinstance(key, ast.Tuple) else [key]
    return any(map(keeps_axis, parts)) and all(keeps_axis(p) or is_integer(p) for p in parts)


def locating_call(node: ast.expr) -> ast.Call | None:
    """The call, in what looks like ``where(mask)`` or ``where(mask)[0]``."""
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
        is_first = type(node.slice.value) is int and node.slice.value == 0
        node = node.value if is_first else node
    if not isinstance(node, ast.Call) or len(node.args) != 1 or node.keywords:
        return None
    is_named = getattr(node.func, "attr", getattr(node.func, "id", None)) in _LOCATING
    return node if is_named and not isinstance(node.args[0], ast.Starred) else None


class Expressions:
    """`lazy` gives an expression that may be a `Pending`, and `real` one that never is."""

    def __init__(self, private: Collection[str], owner: str | None, file: Place) -> None:
        self._file = file
        self.may_rest = True
        """Whether loops get a second body, without hooks."""
        self._private, self._owner = private, (owner or "").lstrip("_")
        self.count = 0
        """How many hooks have been put in."""
        self.constants: dict[str, object] = {}
        """By the texts that stand for them until the twin is compiled."""
        self._in_formula = False
        self._dying: Counter[str] = Counter()
        """The variables that this statement reads for the last time, and how often it does."""

    def mangled(self, name: str) -> str:
        return syntax.mangled(self._owner, name)

    def is_private(self, node: ast.expr) -> bool:
        """Whether this is a variable that only the twin's own code can see."""
        return isinstance(node, ast.Name) and self.mangled(node.id) in self._private

    def hook(self, name: str, place: Any, *args: Any, **fields: Any) -> ast.Call:
        self.count += name not in _CHEAP and costs.HOOK_WEIGHTS.get(name, 1)
        given: list[Any] = [*args]
        for number, value in enumerate(args):
            if not isinstance(value, ast.AST):
                given[number] = at(place, ast.Constant(value))
        return at(place, ast.Call(own(place, name), given, fields.get("keywords", [])))

    def take(self, place: Any) -> ast.expr:
        """What the last hook has handed over."""
        if (new := _shared.get(line := place.lineno)) is None:
            new = _shared[line] = _on_line(place, ast.Call(own(place, "take"), [], []))
        return new

    def lazy(self, node: ast.expr) -> ast.expr:
        if type(node) is ast.Name or is_literal(node):
            return node
        rewrite: Callable[[Any], ast.expr] = getattr(self, f"_{type(node).__name__}")
        if self._in_formula or (names := syntax.names_in(node)) is None:
            return rewrite(node)
        self._in_formula = True
        replay, ordinary = self.formula(node, names, lambda: rewrite(node))
        self._in_formula = False
        return at(node, ast.BoolOp(ast.Or(), [replay, ordinary]))

    def constant(self, value: object) -> str:
        self.constants[key := f"{HOOKS} constant {len(self.constants)}"] = value
        return key

    def place(self, node: Any) -> str:
        return self.constant(Place(self._file.filename, node.lineno, self._file.module))

    def formula(self, node: Any, names: list[str], rewrite: Callable[[], T]) -> tuple[ast.expr, T]:
        """The call that replays it, and what the twin does otherwise."""
        formula, before, ordinary = Formula(node, names, self.mangled), self.count, rewrite()
        formula.hooks = self.count - before
        return self.hook("replay", node, self.constant(formula), variables(node, names)), ordinary

    def argument(self, node: ast.expr) -> ast.expr:
        """For what may be passed to other code, which needs all that is pending to be computed."""
        in_formula, self._in_formula = self._in_formula, False
        value, self._in_formula = self.lazy(node), in_formula
        if not (self._dying and isinstance(node, syntax.OPERATIONS)):
            return value
        counts = liveness.reads(node)
        names = [
            n for n in dict.fromkeys(liveness.surely_read(node)) if counts[n] == self._dying[n]
        ]
        spent = [at(node, ast.NamedExpr(*self.spending(node, name))) for name in names]
        return self.hook("first", node, value, *spent) if spent else value

    def spending(self, place: ast.AST, name: str) -> tuple[ast.Name, ast.expr]:
        """The target and the value of an assignment that lets go of a `Pending`."""
        value = self.hook("spent", place, at(place, ast.Name(name, ast.Load())))
        self.count -= 1
        return at(place, ast.Name(name, ast.Store())), value

    def real(self, node: ast.expr) -> ast.expr:
        return self.hook("keep", node, self.lazy(node)) if self._may_wait(node) else self.lazy(node)

    def through(self, name: str, node: ast.expr) -> ast.expr:
        return node if is_literal(node) else self.hook(name, node, self.lazy(node))

    def test(self, node: ast.expr) -> ast.expr:
        """For an expression whose truth Python asks, once for each part as it always does."""
        if isinstance(node, ast.BoolOp):
            return changed(node, values=list(map(self.test, node.values)))
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return self.lazy(node)
        if isinstance(node, ast.IfExp):
            parts = {name: self.test(getattr(node, name)) for name in node._fields}
            return changed(node, **parts)
        if isinstance(node, ast.Compare) and not self._may_wait(node) and len(node.ops) == 1:
            return self.lazy(node)
        return self.through("truth", node)

    def _may_wait(self, node: ast.expr) -> bool:
        if is_literal(node):
            return False
        if isinstance(node, ast.Name):
            return self.is_private(node)
        if isinstance(node, ast.Compare):
            return len(node.ops) == 1 and type(node.ops[0]).__name__ in SPECIAL_NAMES
        kinds = ast.BinOp, ast.UnaryOp, ast.Call, ast.Attribute, ast.Subscript, ast.IfExp
        return isinstance(node, (*kinds, ast.BoolOp, ast.NamedExpr))

    # Operators

    def _BinOp(self, node: ast.BinOp) -> ast.expr:
        name = SPECIAL_NAMES[type(node.op).__name__]
        if name == "pow" and isinstance(node.right, ast.Constant) and node.right.value == 2:
            name = "square"
        operand = self.argument if name == "matmul" else self.lazy
        left = self.hook(name, node, operand(node.left), operand(node.right))
        return changed(node, left=left, right=self.take(node))

    def _UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        if isinstance(node.op, ast.Not):
            return changed(node, operand=self.test(node.operand))
        name = SPECIAL_NAMES[type(node.op).__name__]
        return changed(node, operand=self.hook(name, node, self.lazy(node.operand)))

    def _Compare(self, node: ast.Compare) -> ast.expr:
        operands = [node.left, *node.comparators]
        if all(isinstance(op, ast.Is | ast.IsNot) for op in node.ops):
            is_simple = len(operands) == 2 and any(map(is_literal, operands))
            left, *others = map(self.lazy if is_simple else self.real, operands)
        elif len(operands) > 2:
            # Working out a later operand may change an earlier one.
            left, *others = (
                self.through("read" if isinstance(x, ast.Name) else "now", x) for x in operands
            )
        else:
            name = SPECIAL_NAMES.get(type(node.ops[0]).__name__, "contains")
            left, others = (
                self.hook(name, node, *map(self.lazy, operands)),
                [self.take(node)],
            )
        return changed(node, left=left, comparators=others)

    def _BoolOp(self, node: ast.BoolOp) -> ast.expr:
        *tested, last = node.values
        return changed(node, values=[*map(self._tested_value, tested), self.lazy(last)])

    def _tested_value(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.BoolOp):
            return changed(node, values=list(map(self._tested_value, node.values)))
        return self.through("truth", node)

    def _IfExp(self, node: ast.IfExp) -> ast.expr:
        test, body, orelse = self.test(node.test), self.lazy(node.body), self.lazy(node.orelse)
        return changed(node, test=test, body=body, orelse=orelse)

    def _NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        return changed(node, value=self.for_name(node.target, node.value))

    def for_name(self, name: ast.expr, value: ast.expr) -> ast.expr:
        return self.lazy(value) if self.is_private(name) else self.through("publish", value)

    # Attributes, subscripts and calls

    def _Attribute(self, node: ast.Attribute, hook: str = "attribute") -> ast.expr:
        owner = self.hook(hook, node, self.lazy(node.value), self.mangled(node.attr))
        return changed(node, value=owner)

    def _Subscript(self, node: ast.Subscript) -> ast.expr:
        if is_fixed_view(node.slice):
            return changed(node, value=self.hook("sliced", node, self.lazy(node.value)))
        owner = self.hook("getitem", node, self.lazy(node.value), self.key(node.slice))
        return changed(node, value=owner, slice=self.take(node))

    def key(self, node: ast.expr, *, is_kept: bool = False) -> ast.expr:
        """For what only subscripts see, and so may be the pending indices of a mask."""
        if (call := locating_call(node)) is None:
            return self.lazy(node)
        arguments = self._function(call), call is not node, is_kept, self.argument(call.args[0])
        new = changed(call, func=self.hook("locating", call, *arguments), args=[self.take(call)])
        if call is node:
            return new
        owner = self.hook("getitem", node, new, 0)
        return changed(node, value=owner, slice=self.take(node))

    def _Slice(self, node: ast.Slice) -> ast.expr:
        parts = {name: getattr(node, name) for name in node._fields}
        return changed(node, **{name: part and self.real(part) for name, part in parts.items()})

    def _Call(self, node: ast.Call) -> ast.expr:
        name = node.func.id if isinstance(node.func, ast.Name) else None
        call = self._call(node)
        if name in ("dir", "locals", "vars") and not node.args:
            return self.hook("visible", node, call)
        first, *others = node.args or [node]
        is_plain = not node.keywords and not any(map(self._may_wait, others))
        is_looking = name in _LOOKING and not others
        is_spent = is_looking or name in ("list", "sum", "tuple")
        if is_spent and is_plain and isinstance(first, ast.GeneratorExp):
            element = self.lazy if name == "sum" else self.real
            items = self.used_up(first, partial(self.through, "now") if is_looking else element)
            if name == "sum" and len(others) < 2:
                new = self.hook("total", node, items, *map(self.real, others))
            else:
                new = changed(node, args=[items, *map(self.real, others)])
            return at(node, ast.IfExp(self.hook("is_builtin", node, node.func, name), new, call))
        return call

    def used_up(self, node: ast.GeneratorExp, element: Callable[[ast.expr], ast.expr]) -> ast.expr:
        """A generator that cannot outlive its statement can be rewritten too."""
        return self._comprehension(node, lambda: {"elt": element(node.elt)})

    def _function(self, node: ast.Call) -> ast.expr:
        if isinstance(node.func, ast.Attribute):
            return self._Attribute(node.func, "method")
        return self.real(node.func)

    def _call(self, node: ast.Call) -> ast.expr:
        function, take, keywords = self._function(node), self.take(node), node.keywords
        if any(isinstance(a, ast.Starred) for a in node.args) or not all(k.arg for k in keywords):
            given = [
                changed(k, value=self.real(k.value) if k.arg else self.through("whole", k.value))
                for k in keywords
            ]
            func = self.hook("spread", node, function, *map(self.real, node.args), keywords=given)
            starred = at(node, ast.Starred(take, ast.Load()))
            return changed(
                node, func=func, args=[starred], keywords=[at(node, ast.keyword(None, take))]
            )
        first, *others = [*node.args, *(k.value for k in keywords)] or [None]  # type: ignore[list-item]
        is_joining = getattr(node.func, "attr", getattr(node.func, "id", None)) in _JOINING
        listed = self._listed(first) if is_joining and node.args else None
        values = [listed or self.argument(first)] if first else []
        names = tuple(k.arg for k in keywords)
        func = self.hook(
            "joining" if listed else "call",
            node,
            function,
            names,
            *values,
            *map(self.argument, others),
        )
        keywords = [changed(k, value=take) for k in keywords]
        return changed(node, func=func, args=[take] * len(node.args), keywords=keywords)

    def _listed(self, node: ast.expr) -> ast.expr | None:
        """A new list or tuple that only a hook will see, and that can hold `Pending` values."""
        if isinstance(node, ast.List | ast.Tuple):
            return changed(node, elts=list(map(self.lazy, node.elts)))
        if isinstance(node, ast.ListComp):
            return self._comprehension(node, lambda: {"elt": self.lazy(node.elt)})
        return None

    # Displays

    def _Tuple(self, node: ast.Tuple | ast.List) -> ast.expr:
        return changed(node, elts=list(map(self.real, node.elts)))

    _List = _Tuple

    def _Set(self, node: ast.Set) -> ast.expr:
        return changed(node, elts=list(map(self._hashed, node.elts)))

    def _hashed(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Starred):
            return changed(node, value=self.through("now", node.value))
        return self.through("read", node)

    def _Dict(self, node: ast.Dict) -> ast.expr:
        keys = [key and self._hashed(key) for key in node.keys]
        pairs = zip(node.keys, node.values, strict=True)
        values = [self.real(v) if key else self.through("whole", v) for key, v in pairs]
        return changed(node, keys=keys, values=values)

    def _Starred(self, node: ast.Starred) -> ast.expr:
        if isinstance(node.value, ast.GeneratorExp):
            return changed(node, value=self.used_up(node.value, self.real))
        return changed(node, value=self.through("whole", node.value))

    def _JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        return changed(node, values=list(map(self.lazy, node.values)))

    def _FormattedValue(self, node: ast.FormattedValue) -> ast.expr:
        spec = node.format_spec and self.lazy(node.format_spec)
        return changed(node, value=self.through("read", node.value), format_spec=spec)

    # Scopes inside the function

    def _ListComp(self, node: ast.ListComp) -> ast.expr:
        return self._comprehension(node, lambda: {"elt": self.real(node.elt)})

    def _SetComp(self, node: ast.SetComp) -> ast.expr:
        return self._comprehension(node, lambda: {"elt": self._hashed(node.elt)})

    def _DictComp(self, node: ast.DictComp) -> ast.expr:
        return self._comprehension(
            node, lambda: {"key": self._hashed(node.key), "value": self.real(node.value)}
        )

    def _comprehension(self, node: Any, results: Any) -> ast.expr:
        before, dying, self._dying = self.count, self._dying, Counter()
        new = changed(node, **results())
        new.generators = [
            changed(
                loop,
                target=self.target(loop.target),
                iter=self.each(loop.iter, loop.target),
                ifs=list(map(self.test, loop.ifs)),
            )
            for loop in node.generators
        ]
        new.generators[-1].ifs.insert(0, self.hook("lap", node, self.count - before))
        self._dying = dying
        if self.may_rest and isinstance(node, ast.ListComp | ast.GeneratorExp):
            self._let_rest(node, new)
        return new  # type: ignore[no-any-return]

    def _let_rest(self, node: ast.ListComp | ast.GeneratorExp, new: Any) -> None:
        if ast.NamedExpr in classes(node):
            return  # A condition could give a variable a `Pending` in the middle of a rest.
        place, first, element = self.place(node), new.generators[0], node.elt
        first.iter = self.hook("opening", first.iter, place, first.iter)
        run = at(first.target, ast.Name(".srun", ast.Store()))
        first.target = at(run, ast.Tuple([run, first.target], ast.Store()))
        rests = self.hook("rests", element, changed(run, ctx=_LOAD))
        new.elt = at(element, ast.IfExp(rests, element, new.elt))

    # The bodies of these may run after the call, so they stay as they are.

    def _GeneratorExp(self, node: ast.GeneratorExp) -> ast.expr:
        first, *others = node.generators
        dying, self._dying = self._dying, Counter()  # Python allows no assignment there.
        first, self._dying = changed(first, iter=self.through("whole", first.iter)), dying
        return changed(node, generators=[first, *others])

    def _Lambda(self, node: ast.Lambda) -> ast.expr:
        return changed(node, args=self.defaults(node.args))

    def defaults(self, args: ast.arguments) -> ast.arguments:
        named = [value and self.real(value) for value in args.kw_defaults]
        return changed(args, defaults=list(map(self.real, args.defaults)), kw_defaults=named)

    # Where values go

    def each(self, iterable: ast.expr, target: ast.expr) -> ast.expr:
        return self.hook("each", iterable, self.lazy(iterable), pattern(target))

    def target(self, node: ast.expr) -> ast.expr:
        """A place that Python assigns a real value to, or deletes."""
        if isinstance(node, ast.Tuple | ast.List):
            return changed(node, elts=list(map(self.target, node.elts)))
        if isinstance(node, ast.Starred):
            return changed(node, value=self.target(node.value))
        if isinstance(node, ast.Attribute):
            owner = self.hook("settable", node, self.lazy(node.value), self.mangled(node.attr))
            return changed(node, value=owner)
        if isinstance(node, ast.Subscript):
            key = self.hook("now", node, self.lazy(node.slice))
            return changed(node, value=self.real(node.value), slice=key)
        return node


def pattern(target: ast.expr) -> Any:
    """How a target unpacks: None for not at all, or else the pattern of each of its items."""
    if isinstance(target, ast.Starred):
        return None if pattern(target.value) is None else ...
    return tuple(map(pattern, target.elts)) if isinstance(target, ast.Tuple | ast.List) else None
