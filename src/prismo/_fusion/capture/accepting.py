"""The calls that a run takes beside those of a formula, since all its arrays are NumPy's."""

from __future__ import annotations

import ast
import math
from functools import partial
from typing import Any

import numpy as np

from .. import costs
from ..ir.maps import Move
from ..rules import standard
from ..rules.base import Rule
from ..rules.creating import Filled
from ..rules.elementwise import Elementwise
from ..rules.rearranging import Join, Reshaping, Viewing
from ..rules.supersteps import Slot
from ..trace.classes import ARRAYS
from ..trace.pending import Pending
from ..trace.step import Break
from .functions import METHODS, Known
from .generating import Held
from .specializing import Builder, Items, Traced, Value, is_array
from .values import is_sequence

_DESCRIBING = "shape", "ndim", "size", "dtype"
_MAX_PARTS = 32


class Accepting(Builder):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.shapes: list[Any] = []
        self.makes_arrays = False

    # Arrays

    def take_in(self, x: Held) -> None:
        if type(x.value) is Pending:
            is_usable = self.session.recorder.target.array_class is np.ndarray
        else:
            is_usable = type(x.value) is np.ndarray and ARRAYS[np.ndarray].is_usable(x.value)
        if not is_usable:
            raise Break
        self.shapes.append(getattr(x.value, "node", x.value).shape)

    def real(self, x: Value) -> Held:
        if isinstance(x, Traced) and x.whole is not None:
            whole = self.real(x.whole)
            if type(whole.value) is not np.ndarray:
                raise Break
            if type(x.key) is str:
                x = self.computed(f"{whole.name}.T", whole.value.T)
            else:
                x = self.computed(f"{whole.name}[{self.constant(x.key).name}]", whole.value[x.key])
            if type(x.value) is not np.ndarray:  # It is an element, which may not be written yet.
                raise Break
        return super().real(x)

    def attribute(self, owner: Value, name: str) -> Value:
        if name == "T" and is_array(owner):
            return self.view(owner, Move("attribute", name), name)
        if name in _DESCRIBING and isinstance(owner, Held) and type(owner.value) is Pending:
            return self.called(partial(_described, name), self.check(owner))
        return super().attribute(owner, name)

    def _List(self, node: ast.List) -> Items:
        (items := Items(map(self.walk, node.elts))).cls = list
        return items

    # Calls

    def method(self, owner: Value, name: str, node: ast.Call) -> Value:
        args, options = self.arguments(node)
        return self.by_rule(
            standard.METHODS.get(name) or METHODS.get(name), [owner, *args], options
        )

    def known_call(self, known: Known, args: list[Value], options: dict[str, Value]) -> Value:
        f = known.function
        if f is len and len(args) == 1 and not options:
            return self._length(args[0])
        if f is slice and not options:
            return self.called(slice, *map(self.inert, args))
        if f is np.empty or f is np.empty_like:
            return self._empty(f, args, options)
        if f is np.asarray and args and is_array(args[0]) and not is_waiting(args[0]):
            return self._as_it_is(args, options)
        result = super().known_call(known, args, options)
        if isinstance(result, Held) and is_array(result) and not any(map(is_array, args)):
            raise Break  # Two such calls give two arrays.
        return result

    def _length(self, x: Value) -> Held:
        if isinstance(x, Items):
            return self.constant(len(x))
        if not (is_array(x := self.real(x)) or is_sequence(type(x.value))):
            raise Break
        return self.called(len, x)

    def _empty(self, f: Any, args: list[Value], options: dict[str, Value]) -> Held:
        first, *others = args
        if f is np.empty:
            size = math.prod(np.atleast_1d(shape := self.setting(first)).tolist())
            first = self.constant(shape)
        elif type((first := self.real(first)).value) is np.ndarray:
            size = first.value.size
            self.require(f"{first.name}.size == {size}")
        else:
            raise Break
        if 8 * size > costs.RUN_MEMORY or len(others) > 1 or options.keys() - {"dtype"}:
            raise Break
        make = partial(_called, f, *self._settings(others, options))
        if not ARRAYS[np.ndarray].is_usable(array := make(first.value)):
            raise Break
        self.makes_arrays = True
        self.lines.append("s.recorder.made += 1")
        return self.fresh(f"{self.constant(make).name}({first.name})", array)

    def _as_it_is(self, args: list[Value], options: dict[str, Value]) -> Value:
        x, given = self.real(args[0]), [*args[1:], *options.values()]
        if type(x.value) is not np.ndarray or len(given) > 1 or options.keys() - {"dtype"}:
            raise Break
        if given:
            if np.dtype(self.setting(given[0])) is not x.value.dtype:
                raise Break
            self.require(f"{x.name}.dtype is {self.constant(x.value.dtype).name}")
        return args[0]

    def by_rule(self, rule: Rule | None, args: list[Value], options: dict[str, Value]) -> Value:
        if isinstance(rule, Filled):
            return self._filled(rule, args, options)
        if isinstance(rule, Join):
            parts = args[0] if isinstance(args[0], Items) else self._listed(args[0])
            given = [Slot(range(len(parts))), *map(self.setting, args[1:])]
            return self.applied(rule, list(parts), given, options)
        if rule is None or not any(map(is_array, args)):
            raise Break
        if isinstance(rule, Viewing | Reshaping) and not is_waiting(args[0]):
            return self._viewed(rule, self.real(args[0]), args[1:], options)
        if isinstance(rule, Viewing | Reshaping | standard.Cast):
            return self.applied(rule, args[:1], self.template(args, 1), options)
        if isinstance(rule, standard.Clip) and not options:
            bounds = [x for x in args if not _is_none(x)]
            slots = iter(map(Slot, range(len(bounds))))
            given = [self.setting(x) if _is_none(x) else next(slots) for x in args]
            return self.applied(rule, bounds, given)
        if type(rule) is Elementwise and rule.is_positional and options.keys() == {"out"}:
            slots = map(Slot, range(1, len(args) + 1))
            self.applied(rule, [options["out"], *args], [*slots], {"out": Slot(0)})
            return options["out"]
        if isinstance(rule, Elementwise) and len(args) != rule.arity:
            raise Break
        return super().by_rule(rule, args, options)

    def _filled(self, rule: Filled, args: list[Value], options: dict[str, Value]) -> Value:
        count = 1 + rule.name.startswith("full")
        given, operands = self.template(args, count), args[:count]
        if rule.library is not ARRAYS[np.ndarray] or any(map(is_array, operands[1:])):
            raise Break
        if rule.name.endswith("_like"):
            return self.applied(rule, operands, given, options)
        given[0], operands[0] = self.setting(args[0]), self.constant(rule.library.anchor())
        return self.applied(rule, operands, given, options)

    def _listed(self, x: Value) -> list[Held]:
        if type((x := self.real(x)).value) not in (tuple, list) or len(x.value) > _MAX_PARTS:
            raise Break
        return self.unpacked(x)

    def _viewed(self, rule: Rule, x: Held, args: list[Value], options: dict[str, Value]) -> Held:
        if rule.name == "flatten" or options.keys() - {"axes", "axis", "shape"}:
            raise Break
        make = partial(_called, rule.function, *self._settings(args, options))
        if type(x.value) is not np.ndarray or not _is_view(
            (view := self.called(make, x)).value, x.value
        ):
            raise Break
        self.require(f"{self.constant(_is_view).name}({view.name}, {x.name})")
        return self.as_view(view)

    def _settings(self, args: list[Value], options: dict[str, Value]) -> tuple[Any, Any]:
        return [*map(self.setting, args)], {name: self.setting(x) for name, x in options.items()}


def is_waiting(x: Value) -> bool:
    """Whether it is an array, or a single value, that has no memory yet."""
    if isinstance(x, Traced):
        return x.whole is None or is_waiting(x.whole)
    return isinstance(x, Held) and type(x.value) is Pending


def _described(name: str, x: Pending) -> Any:
    if x.node is None or not x.node.is_array:
        raise Break
    return len(x.node.shape) if name == "ndim" else getattr(x.node, name)


def _is_none(x: Value) -> bool:
    return isinstance(x, Held) and x.value is None


def _called(f: Any, args: list[Any], options: dict[str, Any], first: Any) -> Any:
    return f(first, *args, **options)


def _is_view(view: Any, whole: Any) -> bool:
    if type(view) is not np.ndarray or view is whole or not view.ndim:
        return False
    return view.base is whole or (view.base is whole.base and view.base is not None)
