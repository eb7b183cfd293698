"""A run of statements, made into one function as a formula is, with the helpers that they call.

Conditions become checks, and the short loops of helpers are written out. Attributes are stored
after the run's work has been recorded, when nothing can fail any more. All arrays are NumPy's.
"""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from types import FunctionType, MethodType, ModuleType, NoneType
from typing import Any, NamedTuple

from ..ir.graph import Place
from ..rules.assigning import ASSIGN
from ..rules.elementwise import OPERATORS
from ..rules.supersteps import Named, Script, Updated
from ..trace import errors
from ..trace.classes import SCALAR_KINDS
from ..trace.recorder import Superstep
from ..trace.step import Break
from . import turns
from .accepting import Accepting, is_waiting
from .attributes import are_apart, has_default, member_of
from .definitions import Definition, definition_of
from .dropping import QUIET, is_quiet
from .functions import KNOWN
from .generating import UNFIT, Held, Text, listed
from .session import Session
from .specializing import Items, Traced, Value, in_place, is_array
from .syntax import SPECIAL_NAMES, Site
from .values import is_sequence

_MAX_DEPTH, _MAX_TURNS, _MAX_OPERATIONS, _MAX_WRITES, _MAX_LINES = 6, 12, 400, 64, 1200
_COMPARABLE = frozenset((*SCALAR_KINDS, str, NoneType))
_WORDS = {str, NoneType}
_VARIES = object()


class _Returned(Exception):
    def __init__(self, value: Value) -> None:
        self.value = value


class _Helper(NamedTuple):
    function: Held
    definition: Definition


class _Store(NamedTuple):
    owner: Held
    name: str
    value: Value
    exposed: Value


class Inliner(Accepting):
    def __init__(self, session: Session, site: Site, values: Sequence[Any]) -> None:
        super().__init__(session, site.names, values, site.mangled)
        self._site, self._writes = site, 0
        self._helpers: list[_Helper] = []
        self._indices_met: Counter[ast.expr] = Counter()
        self._owners: dict[str, Held] = {}
        """What each bound method was read from."""
        self.stores: list[_Store] = []
        self._bindings: list[list[tuple[str, Value, bool]]] = []
        """For each statement, with whether the value is spent. What is returned has no name."""
        self._dying: Mapping[ast.stmt, Collection[str]] = {}
        self._assigned: set[str] = set()
        self._spent: set[str] = set()
        """The variables that the statement has bound, and those of them that it is done with."""
        self._contained: dict[int, Held] = {}
        """By their `id`, the items that loops have gone through."""
        self._exposures: dict[int, tuple[Value, Value]] = {}
        """By their `id`, so that two names for one value get one object."""
        self._outputs: dict[int, str] = {}
        self._ending: list[str] = []
        self._places: list[tuple[str, int]] = []
        self._whole = 0, 0, 0
        """The operations, shapes and places that the statements so far account for."""
        self.sites: Sequence[Site] = ()
        self.takes_turns = False
        self.has_integers = False
        """Whether one of its indices may be a counter."""
        self.script = Script(self.terms, [], True)

    def run(self, sites: Sequence[Site]) -> None:
        """If it raises, `statement` is how many it has taken."""
        self.sites = sites
        for site in sites:
            self.place, before = site.place, list(map(self.variables.get, site.bound))
            self._bindings.append(bound := [])
            self._dying = site.dying if isinstance(site.node, ast.For) else {}
            self._assigned.clear()
            self._spent.clear()
            try:
                self._execute(site.node)
            except _Returned as returned:
                bound.append(("", self._exposed(returned.value), False))
            for name, old in zip(site.bound, before, strict=True):
                if name not in self._assigned:  # Its loop has had no turn.
                    raise Break
                bound.append((name, self._exposed(self.variables[name]), name in self._spent))
                self._let_go(old)
            self.statement += 1
            self._whole = self.operations, len(self.shapes), len(self._places)

    def has_work(self) -> bool:
        return self._whole[0] > 0

    def whole_shapes(self) -> list[Any]:
        return self.shapes[: self._whole[1]]

    def whole_places(self) -> list[tuple[str, int]]:
        return self._places[: self._whole[2]]

    def function(self, superstep: Superstep, is_whole: bool) -> Text:
        """It gives what each statement binds, with the last first."""
        site, follow, further = self._site, None, list[str]()
        if site.counter and is_whole and self._leaves_its_inputs():
            if site.counter not in site.names[: site.reads]:
                follow = None if self.parts["view"] else turns.repeated
            elif all(name in site.names[: site.reads] for x in self.sites for name in x.bound):
                further = self._further_turns(superstep, f"a{site.names.index(site.counter)}")
        self.takes_turns = bool(follow or further)
        self._ending += f"r = {self.following(superstep, follow)}", "if r is None: return r"
        self._ending += further
        for owner, name, _, value in self.stores:
            key, text = self.constant(name).name, self._output(value)
            self._ending.append(f"setattr({owner.name}, {key}, s.publish({text}))")
        later: set[str] = set()
        handed = []
        for bound in reversed(self._bindings):
            texts = [
                "None" if name in later else self._output(x, is_spent)
                for name, x, is_spent in bound
            ]
            handed.append(texts[0] if len(texts) == 1 else listed(texts))
            later.update(name for name, _, _ in bound)
        return self.text(len(self._site.names), [*self._ending, f"return [{', '.join(handed)}]"])

    # Further turns of a loop

    def _leaves_its_inputs(self) -> bool:
        """Whether it would read the same values if it ran again at once."""
        after = map(self.variables.get, self._site.names[: self._site.reads])
        is_same = all(isinstance(x, Held) and x.name == f"a{n}" for n, x in enumerate(after))
        return is_same and not (self.stores or self.makes_arrays)

    def _further_turns(self, superstep: Superstep, counter: str) -> list[str]:
        """The lines for them, if the counter changes only views and conditions."""
        lines, names = self.depending_on(counter)
        if any(x.name in names for x in (*self.parts["array"], *self.parts["scalar"])):
            return []
        arrays, views, scalars = (listed(x.name for x in part) for part in self.parts.values())
        ahead, moved, run = (self.constant(x).name for x in (turns.ahead, turns.moved, superstep))
        return [
            f"views, later = {views}, []",
            "try:",
            f" for {counter} in {ahead}(s, {arrays}):",
            *(f"  {line.replace('return M', 'break')}" for line in lines),
            f"  later.append({views})",
            "except U: pass",
            f"if later: {moved}(s, {run}, {arrays}, views, {scalars}, later)",
        ]

    # What leaves the run

    def _exposed(self, x: Value, needs_memory: bool = False) -> Value:
        if is_waiting(x):
            if isinstance(x, Held) and not needs_memory:
                return x
            self.term(Named(number := self.operand(x), needs_memory))
            return Traced(number)
        if isinstance(x, Held) and not self.is_view(x):
            return self.check(x) if needs_memory else x
        if id(x) not in self._exposures:
            new: Value
            if isinstance(x, Items):
                if x.cls is not tuple:
                    raise Break
                new = Items([self._exposed(part, True) for part in x])
            else:
                view = self.real(x)
                new = self.fresh(f"{view.name}[...]", view.value)
            self._exposures[id(x)] = x, new
        return self._exposures[id(x)][1]

    def _output(self, x: Value, is_spent: bool = False) -> str:
        if is_spent and is_waiting(x):
            return f"s.spent({self._output(x)})"
        if isinstance(x, Held):
            return x.name
        if isinstance(x, Traced):
            if x.number not in (results := self.script.results):
                results.append(x.number)
            return f"r[{results.index(x.number)}]"
        if id(x) not in self._outputs:
            text = listed(map(self._output, x))
            self._outputs[id(x)] = name = f"t{len(self._ending)}"
            self._ending.append(f"{name} = {text}")
        return self._outputs[id(x)]

    def _let_go(self, old: Value | None) -> None:
        """A finalizer would find the work of later statements done."""
        if isinstance(old, Held) and not (old.is_fixed or self.is_view(old)):
            if not is_quiet(old.value):
                if (item := self._contained.get(id(old.value))) is None:
                    raise Break
                self.require(f"{old.name} is {item.name}")
            else:
                quiet, test = self.constant(QUIET).name, self.constant(is_quiet).name
                self.require(f"type({old.name}) in {quiet} or {test}({old.name})")

    # Statements

    def _is_long(self) -> bool:
        is_long = self.operations > _MAX_OPERATIONS or len(self.lines) > _MAX_LINES
        return is_long or self._writes > _MAX_WRITES

    def _execute(self, node: Any) -> None:
        if self._is_long():
            raise Break
        if self._helpers:
            self.place = self._helpers[-1].definition.place(node.lineno)
        elif self._dying:
            self.place = Place(self._site.place.filename, node.lineno, self._site.place.module)
        self._places.append((self.place.filename, self.place.line))  # type: ignore[union-attr]
        self.walk(node)
        if not self._helpers:
            self._spent.update(self._dying.get(node, ()))

    def _block(self, body: list[ast.stmt]) -> None:
        for node in body:
            self._execute(node)

    def _Pass(self, node: ast.stmt) -> None:
        pass

    _Global = _Nonlocal = _Pass

    def _Expr(self, node: ast.Expr) -> None:
        self.walk(node.value)

    def _Return(self, node: ast.Return) -> None:
        raise _Returned(self.walk(node.value) if node.value else self.constant(None))

    def _Assert(self, node: ast.Assert) -> None:
        if not self._truth(self.walk(node.test)):
            raise Break

    def _If(self, node: ast.If) -> None:
        self._block(node.body if self._truth(self.walk(node.test)) else node.orelse)

    def _For(self, node: ast.For) -> None:
        for item in self._steps(node.iter):
            self._assign(node.target, item)
            self._block(node.body)
        self._block(node.orelse)

    def _steps(self, node: ast.expr) -> Sequence[Value]:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and not node.keywords:
            f = self.walk(node.func)
            if isinstance(f, Held) and any(f.value is x for x in (enumerate, zip)):
                parts = list(map(self._steps, node.args))
                if self.pinned(f).value is enumerate:
                    (items,) = parts
                    parts = [list(map(self.constant, range(len(items)))), items]
                return list(map(Items, zip(*parts, strict=False)))
        return self._items(self.walk(node))

    def _items(self, x: Value) -> Sequence[Value]:
        if isinstance(x, Items):
            return x
        cls = type((x := self.real(x)).value)
        if not (cls is range or is_sequence(cls)) or len(x.value) > _MAX_TURNS:
            raise Break
        if cls is not range:
            items = self.unpacked(x)
            self._contained.update({id(item.value): item for item in items})
            return items
        self.require(f"{x.name} == {self.constant(x.value).name}")
        return list(map(self.constant, x.value))

    def _Assign(self, node: ast.Assign) -> None:
        value = self.walk(node.value)
        for target in node.targets:
            self._assign(target, value)

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value is None:
            raise Break
        self._assign(node.target, self.walk(node.value))

    def _assign(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Name):
            if self._helpers and self.mangled(target.id) not in self._helpers[-1].definition.own:
                raise Break
            if not self._helpers:
                self._assigned.add(target.id)
                self._spent.discard(target.id)
            self.variables[target.id] = value
        elif isinstance(target, ast.Tuple | ast.List):
            for pair in zip(target.elts, self._items(value), strict=True):
                self._assign(*pair)
        elif isinstance(target, ast.Attribute):
            self._store(self.real(self.walk(target.value)), self.mangled(target.attr), value)
        elif isinstance(target, ast.Subscript) and is_array(owner := self.walk(target.value)):
            self._writes += 1
            self.applied(ASSIGN, [self.item(owner, target.slice), value])
        else:
            raise Break

    def _AugAssign(self, node: ast.AugAssign) -> None:
        target = node.target
        if isinstance(target, ast.Name):
            self._assign(target, self._updated(self.walk(target), node))
        elif isinstance(target, ast.Attribute):
            owner, name = self.real(self.walk(target.value)), self.mangled(target.attr)
            self._store(owner, name, self._updated(self.attribute(owner, name), node))
        elif is_array(whole := self.walk(target.value)):
            self._writes += 1
            view = self.item(whole, target.slice)
            self.applied(in_place(node.op), [view, self.walk(node.value)])
        else:  # The same array is put back.
            old = self.entry(whole, self.walk(target.slice))
            is_mutable = isinstance(whole, Held) and type(whole.value) in (list, dict)
            if not is_mutable or self._updated(old, node) is not old:
                raise Break

    def _updated(self, old: Value, node: ast.AugAssign) -> Value:
        operands = [old, self.walk(node.value)]
        if not is_array(old):
            return self.operator(node.op, operands, None)
        plain = OPERATORS[SPECIAL_NAMES[type(node.op).__name__]]
        number = self.term(Updated(self.application(in_place(node.op), operands, None, {}), plain))
        if is_waiting(old):
            return Traced(number)
        self._writes += 1
        return self.check(old) if isinstance(old, Held) else old

    def _store(self, owner: Held, name: str, value: Value) -> None:
        if not self.assumptions().stores(cls := type(owner.value), name):
            raise Break
        old = self.attribute(owner, name)
        if value is old and not has_default(cls, name):
            return
        if errors.may_raise():  # It would have to wait for the work before it.
            raise Break
        self._let_go(old)
        self.stores.append(_Store(owner, name, value, self._exposed(value, True)))

    # Values

    def _Name(self, node: ast.Name) -> Value:
        if not self._helpers:
            return super()._Name(node)
        if node.id in self.variables:
            return self.variables[node.id]
        (f, function, _), definition = self._helpers[-1]
        if (name := self.mangled(node.id)) in definition.own:
            raise Break
        if name in (free := function.__code__.co_freevars):
            value = function.__closure__[place := free.index(name)].cell_contents
            return self.computed(f"{f}.__closure__[{place}].cell_contents", value)
        scope, key = self.computed(f"{f}.__globals__", function.__globals__), self.constant(name)
        if type(self.check(scope).value) is not dict:
            raise Break
        if name not in scope.value:
            self.require(f"{key.name} not in {scope.name}")
            scope = self.computed(f"{f}.__builtins__", function.__builtins__)
        return self.entry(scope, key)

    def attribute(self, owner: Value, name: str) -> Value:
        if is_array(owner):
            return super().attribute(owner, name)
        owner = self.real(owner)
        cls = type(owner.value)
        for store in reversed(self.stores):
            if store.name == name and store.owner.value is owner.value:
                self.require(f"{store.owner.name} is {owner.name}")
                return store.value  # type: ignore[no-any-return]
            if store.name == name and not self._truth(self.called(are_apart, owner, store.owner)):
                raise Break
        if type(member := member_of(cls, name)) is property and cls is not ModuleType:
            if not self.assumptions().reads(cls, name, property):
                raise Break
            self.pinned(self.called(member_of, self.constant(cls), self.constant(name)))
            return self._inlined(self.constant(member.fget), [owner], {})
        value = super().attribute(owner, name)
        if isinstance(value, Held) and type(value.value) is MethodType:
            self._owners[value.name] = owner
        return value

    def entry(self, owner: Value, key: Value) -> Value:
        if self.stores and isinstance(key, Held) and type(key.value) is str:
            # The container may hold an object's attributes.
            stored = frozenset(store.name for store in self.stores)
            if key.value in stored:
                raise Break
            if not key.is_fixed:
                self.require(f"{self.check(key).name} not in {self.constant(stored).name}")
        return super().entry(owner, key)

    def is_steady(self, node: ast.expr, value: Any) -> bool:
        self._indices_met[node] += 1
        self.has_integers |= type(value) is not tuple
        seen = self._site.indices.setdefault(key := (node, self._indices_met[node]), value)
        if not (is_same := type(seen) is type(value) and bool(seen == value)):
            self._site.indices[key] = _VARIES
        return is_same

    # Conditions

    def _truth(self, x: Value) -> bool:
        if isinstance(x, Items):
            return bool(x)
        x = self.real(x)
        if type(x.value) not in _COMPARABLE and type(x.value) not in (tuple, list, dict):
            raise Break
        if not x.is_fixed or type(x.value) in (list, dict):
            self.require(x.name if x.value else f"not {x.name}")
        return bool(x.value)

    def _IfExp(self, node: ast.IfExp) -> Value:
        return self.walk(node.body if self._truth(self.walk(node.test)) else node.orelse)

    def _BoolOp(self, node: ast.BoolOp) -> Value:
        for part in node.values[:-1]:
            if self._truth(value := self.walk(part)) == isinstance(node.op, ast.Or):
                return value
        return self.walk(node.values[-1])

    def _UnaryOp(self, node: ast.UnaryOp) -> Value:
        if isinstance(node.op, ast.Not):
            return self.constant(not self._truth(self.walk(node.operand)))
        return super()._UnaryOp(node)

    def _Compare(self, node: ast.Compare) -> Value:
        (op,), (last,) = node.ops, node.comparators
        a, b = self.walk(node.left), self.walk(last)
        if isinstance(op, ast.Is | ast.IsNot):
            if not (isinstance(b, Held) and b.is_fixed and type(b.value) in (NoneType, bool)):
                raise Break
            if is_array(a) and b.value is not None:
                raise Break
            if not isinstance(a, Held):
                return self.constant(isinstance(op, ast.IsNot))
            is_same = self._truth(self.computed(f"{a.name} is {b.name}", a.value is b.value))
            return self.constant(is_same == isinstance(op, ast.Is))
        if isinstance(a, Held) and isinstance(b, Held) and {type(a.value), type(b.value)} <= _WORDS:
            rule = OPERATORS[SPECIAL_NAMES[type(op).__name__]]
            return self.called(rule.function, self.check(a), self.check(b))
        return self.operator(op, [a, b], node)

    # Helpers

    def call(self, f: Value, node: ast.Call) -> Value:
        if not isinstance(f, Held) or id(f.value) in KNOWN:
            return super().call(f, node)
        (args, options), cls = self.arguments(node), type(self.check(f).value)
        if cls is MethodType:
            owner = self._owners.get(f.name)
            if owner is not None and owner.value is f.value.__self__:
                self.require(f"{f.name}.__self__ is {owner.name}")
            else:
                owner = self.computed(f"{f.name}.__self__", f.value.__self__)
            f, args = self.computed(f"{f.name}.__func__", f.value.__func__), [owner, *args]
        elif cls is not FunctionType:
            special = self.called(member_of, self.constant(cls), self.constant("__call__"))
            f, args = special, [f, *args]
        return self._inlined(f, args, options)

    def _inlined(self, f: Held, args: list[Value], options: dict[str, Value]) -> Value:
        function = f.value
        if type(function) is not FunctionType or len(self._helpers) >= _MAX_DEPTH:
            raise Break
        if not self.session.helpers.is_users(function):
            raise Break
        if (definition := definition_of(function)) is None or definition.is_hopeless():
            raise Break
        self.require(f"{self.check(f).name}.__code__ is {self.constant(function.__code__).name}")
        variables = self._passed(f, definition, args, options)
        outer = self.variables, self.mangled, self.place
        self.variables, self.mangled = variables, definition.mangled
        self._helpers.append(_Helper(f, definition))
        try:
            self._block(definition.body)
            result: Value = self.constant(None)
        except _Returned as returned:
            result = returned.value
        except (Break, *UNFIT):
            if not self._is_long():
                definition.failures += 1
            raise
        definition.failures = 0
        self._helpers.pop()
        self.variables, self.mangled, self.place = outer
        return result

    def _passed(
        self, f: Held, definition: Definition, args: list[Value], options: dict[str, Value]
    ) -> dict[str, Value]:
        names, code = definition.parameters, f.value.__code__
        count, keywords = code.co_argcount, names[code.co_posonlyargcount :]
        variables = dict(zip(names, args, strict=False))
        if len(args) > count or not all(k in keywords and k not in variables for k in options):
            raise Break
        for number, name in enumerate(names):
            if name in options:
                variables[name] = options[name]
            elif name not in variables:
                is_keyword = number >= count
                which = "__kwdefaults__" if is_keyword else "__defaults__"
                defaults = self.computed(f"{f.name}.{which}", getattr(f.value, which))
                key = self.constant(name if is_keyword else number - count)
                variables[name] = self.entry(defaults, key)
        return variables
