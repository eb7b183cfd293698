"""C for draws, `print` and the methods of lists, which calls Python's own functions and goes on.

If it leaves in a statement that has made such a call, Python is given the result, and so does not
make the call again.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

import numpy as np

from . import inputs, numbers, objects, views
from .boxing import FAILS
from .containers import STALE
from .expressions import location
from .inputs import Variable
from .kinds import MISSING, NONE, NUMBERS, Fixed, Thing, UnfitError
from .objects import CONTAINERS, ITEM, SEQUENCES, Method
from .outline import own_parts
from .values import Number, Parts, Value
from .worklists import Worklists

_PRINT = 4000  # fuel
_DISPLAYS = ast.Tuple, ast.List, ast.JoinedStr


class Calling(Worklists):
    _start = 0
    """The first line of the present statement."""

    def statement(self, node: ast.stmt, assumed: dict[Variable, Any]) -> None:
        if not self.scope.is_resumable:
            super().statement(node, assumed)
            return
        outer, start = (self._start, self._read, self._counted), len(self.code.lines)
        self._start, self._read, self._counted = start, set(), set()
        try:
            super().statement(node, assumed)
            effects = self._needs.effects
            if effects and any((self.scope, x) in effects for x in own_parts(node)):
                self.code.lines.insert(start, f"{self._py}->made = 0;")
        finally:
            self._start, self._read, self._counted = outer

    def _Call(self, node: ast.Call) -> Value:
        work = self.code.work
        try:
            found = self._of_python(node)
        except UnfitError:
            self.code.work = work  # Or the rest of its loop would have no strips.
            raise
        return super()._Call(node) if found is None else found

    def _of_python(self, node: ast.Call) -> Value | None:
        f = node.func
        if isinstance(f, ast.Name) and f.id == "print" and self.value(f) == Fixed(print):
            return self._print(node)
        if isinstance(f, ast.Attribute) and f.attr in objects.NAMES:
            owner = self._peeked(f.value)
            if (
                isinstance(owner, Thing)
                and objects.bound(self.variables.sample(owner), f.attr) is not MISSING
            ):
                return self._method(self.fetch(objects.bound, owner, f.attr), node)
        return self._method(self._peeked(f), node)

    def _print(self, node: ast.Call) -> Value:
        names = [keyword.arg for keyword in node.keywords]
        if not {"sep", "end", "flush"}.issuperset(names):
            raise UnfitError("it prints to a file")
        if self.variables.possible(location(objects.is_printing_plainly, 0)) != [NONE]:
            raise UnfitError("it prints to an object of the program's")
        args = [self._object(x) for x in (*node.args, *(x.value for x in node.keywords))]
        self.code.spend(str(_PRINT))
        result = self._effect(node, self._given(Fixed(objects.printed)), args, names)
        self.code.leave_if(f"{result} != {self._given(NONE)}", FAILS)
        return NONE

    def _effect(self, node: ast.Call, f: str, args: list[str], names: list[Any]) -> str:
        return self._once(node, lambda slot: self._result(f, args, names, slot))

    def _once(self, node: ast.Call, call: Callable[[int], str]) -> str:
        """A call that changes something, and leaves its result in the slot that it is given."""
        position, effects = self.code.positions[-1], self._needs.effects
        if not self.scope.is_resumable:
            raise UnfitError("a helper in the middle of an expression draws, prints or appends")
        if self.bound:  # A slot holds one result.
            raise UnfitError("a comprehension draws, prints or appends")
        if position.is_head:
            raise UnfitError("the condition of a `while` draws, prints or appends")
        slot = effects.get((self.scope, node), len(effects))
        making = f"{self._py}->made |= 1ll << {slot};"
        if slot >= objects.MAX_EFFECTS or any(making in x for x in self.code.lines[self._start :]):
            raise UnfitError("it has too many calls of Python's")
        effects[self.scope, node] = slot
        result = call(slot)
        self.code.add(making)
        return result

    def _method(self, f: Any, node: ast.Call) -> Value | None:
        """The result, if it is a call of one of the `METHODS`."""
        if not isinstance(f, Thing) or objects.role(sample := self.variables.sample(f)) is MISSING:
            return None
        self.fetch(objects.role, f)
        owner, name = self.fetch(inputs.field, f, "__self__"), sample.__name__
        if name == "get":
            return self._looked_up(f, owner, node)
        method = objects.methods_of(sample.__self__)[name]
        if owner.cls not in CONTAINERS:
            return self._drawn(f, method, node)
        if node.keywords or len(node.args) > 1:
            raise UnfitError(f"{name} is not compiled with these arguments")
        if {owner.number, None} & {*self._read, *self._counted}:
            raise UnfitError(STALE)
        args: list[str] = []
        value: Value | None = None
        for x in node.args:
            if owner.cls is set or method.gives is ITEM:
                args.append(self._key(self.value(x)))
            elif isinstance(x, _DISPLAYS) or getattr(getattr(x, "func", 0), "id", "") in (
                "str",
                "round",
            ):
                args.append(self._object(x, is_kept=True))
                if isinstance(x, ast.Tuple):
                    value = Parts(tuple, tuple(self._handed.get(y, NONE) for y in x.elts))
            else:
                args.append(self._boxed(value := self.value(x), is_kept=True))
        self._change(owner.number, None, value)
        if method.gives is ITEM and node in self._unpacked:
            popped = self._effect(node, self._given(f), args, [])
            return self._tuple(popped, owner, self._unpacked[node])
        classes = self._classes(owner, 1) if method.gives is ITEM else None
        result = self._effect(node, self._given(f), args, [])
        return NONE if classes is None else self._unboxed(result, classes)

    def _looked_up(self, f: Thing, owner: Thing, node: ast.Call) -> Value:
        if len(node.args) != 2 or node.keywords or not self._container(owner):
            raise UnfitError("get is compiled with a key and a number")
        key, default = map(self.value, node.args)
        if not isinstance(default, Number):
            raise UnfitError("get is compiled with a key and a number")
        self._counted.add(owner.number)
        classes = self._classes(owner, 1, self._constant_key(node.args[0])) | set(default.forms)
        return self._unboxed(
            self._result(self._given(f), [self._key(key), self._boxed(default)]), classes
        )

    def _drawn(self, f: Thing, method: Method, node: ast.Call) -> Value:
        (given, options), sample = self.arguments(node), self.variables.sample(f)
        if method.gives is ITEM:
            classes = self._choices(given, options, type(sample.__self__).__module__ == "random")
            (x,) = given
            choices = self._given(x) if isinstance(x, Thing) else self._boxed(x)
            return self._unboxed(self._effect(node, self._given(f), [choices], []), classes)
        is_uniform = sample.__name__ in objects.UNIFORM and not (given or options)
        if is_uniform and objects.source(sample, 0) is not MISSING:
            draw, state = (self.fetch(objects.source, f, place).text for place in (0, 1))
            value = f"{self._py}->of_double(((f64 (*)(i64)){draw})({state}))"
            return self._unboxed(self._once(node, lambda slot: self._new(value, slot)), [float])
        size: Value = options.get("size", NONE)
        if sample.__name__ in ("rand", "randn"):
            size = Parts(tuple, tuple(given)) if given else NONE
        elif method.parameters is not None and len(given) == method.parameters + 1:
            size = given[-1]
        values = [*given, *options.values()]
        parameters = [x for x in values if x is not size]
        is_long = method.parameters is not None and len(given) > method.parameters + 1
        if (
            is_long
            or {"dtype", "out"} & set(options)
            or not all(isinstance(x, Number) for x in parameters)
        ):
            raise UnfitError(f"{sample.__name__} is compiled for single numbers")
        if method.gives is not float and method.parameters is None:  # Python warns of a float.
            for x in parameters:
                numbers.index(self.code, x)
        out = None
        if size != NONE:
            lengths = (
                size.items if isinstance(size, Parts) and size.cls in (tuple, list) else [size]
            )
            shape = [self.code.let("i64", numbers.index(self.code, n)) for n in lengths]
            self.code.leave_if(
                " | ".join(["0", *(f"({n} < 0)" for n in shape)]), "a length is negative"
            )
            out = views.new(self.code, NUMBERS[method.gives], shape)
        result = self._effect(node, self._given(f), [*map(self._boxed, values)], [*options])
        if out is None:
            return self._unboxed(result, [method.gives])
        self._copy(result, out, is_inward=True)
        return out

    def _choices(self, given: list[Value], options: Any, is_python_s: bool) -> set[type]:
        """The classes that `choice` may give."""
        x = given[0] if len(given) == 1 and not options else None
        if isinstance(x, Thing) and x.cls in SEQUENCES:
            classes = self._classes(x, 1)
        elif isinstance(x, Parts) and all(isinstance(part, Number) for part in x.items):
            classes = {cls for part in x.items for cls in part.forms}  # type: ignore[union-attr]
        elif isinstance(x, Number):
            return {int}
        else:
            raise UnfitError("choice is compiled for one sequence of numbers")
        is_numpy_s = classes and not is_python_s
        return {np.result_type(*(NUMBERS[cls] for cls in classes)).type} if is_numpy_s else classes
