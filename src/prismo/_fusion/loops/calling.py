"""C for draws, lists, dicts and `print`, which calls Python's own functions and goes on.

If it leaves in a statement that has made such a call, Python is given the result, and so does not
make the call again.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable
from importlib import resources
from typing import Any

import numpy as np

from . import inputs, nests, numbers, objects, views
from .expressions import OPERATORS, location
from .inputs import Location, Variable
from .kinds import MAX_PARTS, MISSING, NONE, NUMBERS, PYTHON, Fixed, Thing, UnfitError
from .objects import CONTAINERS, ITEM, MAPPINGS, READ, SEQUENCES, Method
from .outline import Loop, own_parts
from .statements import Statements
from .values import Map, Number, Parts, Value, View, described, whole

_PRELUDE = resources.files(__package__).joinpath("python.c").read_text()
_FAILS = "a call of Python's fails"
_OTHER_CLASS = "Python gives a value of another type than before"
# If C left after the change, Python would run the statement again and read something else.
_STALE = "it reads a container and then changes it"
_CALL, _PRINT = 40, 4000  # fuel
_TEXTS = str, repr, format, round
_MAKERS = {"f": "of_double", "i": "of_integer", "b": "of_truth"}


class Calling(Statements):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        layout = self.variables.layout
        self._needs = layout.needs = layout.needs or objects.Needs()
        self._guards: dict[Variable, None] = {}
        self._slots = self._start = 0
        self._read: set[int | None] = set()
        """The containers whose items the present statement has read. None stands for any row."""
        self._counted: set[int] = set()
        """Those that it has asked which items they have, or how many."""

    def unit(self, node: Loop) -> None:
        super().unit(node)
        self._needs.is_used = any("(Python *)" in line for line in self.code.lines)
        for guard in self._guards if self.has_settled else ():
            self.variables.possible(guard)
        self._check_attributes()

    def _check_attributes(self) -> None:
        """C holds an attribute apart from the dict that it lies in."""
        layout = self.variables.layout
        used = [x for x in (*layout.inputs, *layout.outputs) if isinstance(x, Location)]
        attributes = [x for x in used if x.fetch is inputs.attribute and isinstance(x.owner, int)]
        dicts = {x.owner for x in used if x.fetch is inputs.item}
        dicts |= {number for is_constant, number in self._needs.given if not is_constant}
        for x in attributes:
            if self._needs.changed or x in layout.outputs:
                (kind,) = self.variables.possible(Location(objects.dict_of, x.owner))
                if isinstance(kind, Thing) and kind.number in dicts:
                    raise UnfitError("it uses both an object's attributes and its `__dict__`")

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

    def _target(self, node: ast.expr) -> Variable:
        found = super()._target(node)
        if isinstance(found, Location) and found.fetch is inputs.variable:
            old = inputs.variable(self.variables.sample(Thing(0, object)), found.key)
            if hasattr(type(old), "__del__"):  # That has to run before a later `print`.
                raise UnfitError("it drops an object that has a finalizer")
        return found

    @property
    def _py(self) -> str:
        self.code.define(_PRELUDE)
        return f"((Python *)state[{self.variables.layout.word(*objects.WORD)}])"

    # Objects in C. Each text stands for one that is alive to the end of the statement.

    def _given(self, x: Thing | Fixed) -> str:
        key = (False, x.number) if isinstance(x, Thing) else (True, id(x.value))
        self._needs.given.setdefault(key, x)
        return f"{self._py}->given[{[*self._needs.given].index(key)}]"

    def _new(self, text: str, slot: int | None = None) -> str:
        if slot is None:
            self._slots += 1
            self._needs.slots = max(self._needs.slots, self._slots)
            slot = objects.MAX_EFFECTS + self._slots - 1
        self.code.spend(str(_CALL))
        name = self.code.let("Object *", f"slotted({self._py}, {slot}, {text})")
        self.code.leave_if(f"!{name}", _FAILS)
        return name

    def _result(self, f: str, args: list[str], names: Iterable[Any] = (), slot: Any = None) -> str:
        """The last of the arguments have these names."""
        keywords = self._given(Fixed(names)) if (names := tuple(names)) else "0"
        items = f"(Object *[]){{{', '.join([*args, '0'])}}}"
        return self._new(
            f"{self._py}->call({f}, {items}, {len(args) - len(names)}, {keywords})", slot
        )

    def _boxed(self, x: Value, is_kept: bool = False) -> str:
        """Unless it `is_kept`, it is only read, by functions that would ask any object's class."""
        if isinstance(x, Number):
            return self._boxed_number(x)
        if isinstance(x, Parts) and x.cls in (tuple, list):
            return self._gathered(x.cls, [self._boxed(part, is_kept) for part in x.items])
        if isinstance(x, View | Map):
            return self._boxed_array(x, is_kept)
        cls = type(x.value) if isinstance(x, Fixed) else x.cls
        if isinstance(x, Parts) or not (is_kept or cls is str or x == NONE):
            raise UnfitError(f"it hands {described(x)} to Python")
        return self._given(x)

    def _gathered(self, cls: type, parts: list[str]) -> str:
        items = f"(Object *[]){{{', '.join([*parts, '0'])}}}"
        return self._new(f"gathered({self._py}, {int(cls is list)}, {len(parts)}, {items})")

    def _boxed_number(self, x: Number) -> str:
        code, py = self.code, self._py
        code.add(f"Object *{(name := code.name())} = 0;")
        for cls, text in x.forms.items():
            with code.block(f"if ({x.tag} == {code.tag(cls)})" * (len(x.forms) > 1)):
                if (kind := NUMBERS[cls].kind) == "c":
                    plain = self._new(f"{py}->of_complex({text}.re, {text}.im)")
                elif kind == "u":
                    plain = self._new(
                        f"{py}->of_integer({numbers.index(code, Number({cls: text}))})"
                    )
                else:
                    text = f"of_half({text})" if cls is np.float16 else text
                    plain = self._new(f"{py}->{_MAKERS[kind]}({text})")
                made = plain if cls in PYTHON else self._result(self._given(Fixed(cls)), [plain])
                code.add(f"{name} = {made};")
        return name

    def _boxed_array(self, x: View | Map, is_kept: bool) -> str:
        is_new = isinstance(x, View) and x.serial == x.root and views.is_new(x)
        if is_kept and isinstance(x, View) and not is_new:
            raise UnfitError("Python keeps an array that the loop has too")
        if not (isinstance(x, View) and is_new):
            x = nests.copied(self.code, x, keeps_order=is_kept)
        self.code.leave_if(views.is_scattered(x), views.LAYOUT)
        shape = self._boxed(Parts(tuple, tuple(map(whole, x.shape))))
        array = self._result(self._given(Fixed(np.empty)), [shape, self._given(Fixed(x.dtype))])
        self._copy(array, x, is_inward=False)
        return array

    def _copy(self, array: str, x: View, is_inward: bool) -> None:
        size = f"{views.size(x.shape)} * {x.dtype.itemsize}"
        test = f"copy_fails({self._py}, {array}, {x.data}, {size}, {int(is_inward)})"
        self.code.leave_if(test, _OTHER_CLASS)

    def _is_of(self, x: str, cls: type) -> str:
        return f"class_of({self._py}, {x}) == {self._given(Fixed(cls))}"

    def _unboxed(self, x: str, classes: Iterable[type]) -> Number:
        code, py, classes = self.code, self._py, set(classes)
        if not (ordered := [cls for cls in READ if cls in classes]):
            raise UnfitError("it takes something other than a real number from Python")
        names = {NUMBERS[cls]: code.name() for cls in ordered}
        declared = (f" {code.type(dtype)} {name} = 0;" for dtype, name in names.items())
        code.add(f"int {(tag := code.name())}, {(is_long := code.name())} = 0;{''.join(declared)}")
        for cls in ordered:
            read = {"f": f"as_double({x})", "b": f"is_true({x})"}.get(
                NUMBERS[cls].kind, f"as_integer({x}, &{is_long})"
            )
            taking = f"{names[NUMBERS[cls]]} = {py}->{read}, {tag} = {code.tag(cls)};"
            code.add(f"if ({self._is_of(x, cls)}) {taking} else")
        code.add(code.leaving(_OTHER_CLASS))
        code.leave_if(is_long, numbers.TOO_LARGE)
        return Number({cls: names[NUMBERS[cls]] for cls in ordered}, tag)

    def _object(self, node: ast.expr, is_kept: bool = False) -> str:
        """An argument, which may be a text that only Python can make."""
        if isinstance(node, ast.JoinedStr):
            return self._formatted(_template(node).format, [x.value for x in _fields(node)])
        if isinstance(node, ast.Tuple | ast.List):
            parts = [self._object(x, is_kept) for x in node.elts]
            return self._gathered(tuple if isinstance(node, ast.Tuple) else list, parts)
        match node:
            case ast.BinOp(left=ast.Constant(value=str(text)), op=ast.Mod()):
                return self._formatted(text.__mod__, [node.right])
            case ast.Call(func=ast.Attribute(value=ast.Constant(value=str(text)), attr="format")):
                return self._formatted(text.format, node.args, node.keywords)
            case ast.Call(func=ast.Name(id="str" | "repr" | "format" | "round"), keywords=[]):
                if isinstance(f := self.value(node.func), Fixed) and f.value in _TEXTS:
                    return self._formatted(f.value, node.args)
        return self._boxed(self.value(node), is_kept)

    def _formatted(self, f: Any, args: list[ast.expr], keywords: Any = ()) -> str:
        if any(keyword.arg is None for keyword in keywords):
            raise UnfitError("it has **")
        given = [self._object(x) for x in (*args, *(keyword.value for keyword in keywords))]
        return self._result(self._given(Fixed(f)), given, (keyword.arg for keyword in keywords))

    # Containers

    def _peeked(self, node: ast.expr) -> Any:
        """The `Thing` or `Fixed` that an expression is, if that needs no C."""
        if isinstance(node, ast.Name):
            variable = self.variable(node.id)
        elif isinstance(node, ast.Attribute) and (owner := self._peeked(node.value)):
            variable = self.member(owner, node.attr)
        elif isinstance(node, ast.Subscript) and isinstance(
            owner := self._peeked(node.value), Thing
        ):
            key = self._constant_key(node.slice)
            if key is None or owner.cls not in (dict, list, tuple) or self._is_changed(owner, key):
                return None
            variable = location(inputs.item, owner, key)
        else:
            return None
        kind, *others = self.variables.possible(variable) or [None]
        return kind if isinstance(kind, Thing | Fixed) and not others else None

    def _constant_key(self, node: ast.expr) -> int | str | None:
        match node:
            case ast.Constant(value=key) if type(key) in (int, str):
                return key  # type: ignore[return-value]
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=key)) if type(key) is int:
                return -key
        found = self._peeked(node)
        return found.value if isinstance(found, Fixed) and type(found.value) is str else None

    def _is_changed(self, owner: Thing, key: Any) -> bool:
        changed = self._needs.changed
        may_be_row = owner.cls is list and (None, None) in changed
        if may_be_row and type(inputs.item(self.variables.sample(owner), key)) in NUMBERS:
            return True
        return (owner.number, key if type(key) is str else None) in changed

    def fetch(self, how: Callable[[Any, Any], Any], owner: Any, key: Any = None) -> Any:
        """What is read once, at the entry, must stay as it is."""
        is_item = how is inputs.item and isinstance(owner, Thing) and self._is_changed(owner, key)
        if is_item or (how is inputs.length and (owner.number, None) in self._needs.changed):
            raise UnfitError(f"it reads {described(owner)} that it changes")
        return super().fetch(how, owner, key)

    def _change(self, number: int | None, key: str | None, value: Value | None) -> None:
        if not self.scope.is_resumable:
            raise UnfitError("a helper in the middle of an expression changes an object")
        classes = set(value.forms if isinstance(value, Number) else ())
        if (known := self._needs.changed.get((number, key))) is None or not classes <= known:
            self._needs.changed[number, key], self.has_settled = classes | (known or set()), False

    def _container(self, x: Any) -> bool:
        if not (isinstance(x, Thing) and x.cls in CONTAINERS):
            return False
        is_plain = objects.is_plain(self.variables.sample(x)) is None
        return is_plain and self.fetch(objects.is_plain, x) == NONE

    def _classes(self, root: Thing, depth: int, key: Any = None) -> set[type]:
        """Those that its numbers are expected to have."""
        sample, changed = self.variables.sample(root), self._needs.changed
        places: list[Any] = [(root.number, key if type(key) is str else None)] * (depth == 1)
        places += [(None, None)] * (depth > 1 or root.cls is list)
        stored = {cls for place in places for cls in changed.get(place, ())}
        if type(key) is str and depth == 1:
            return stored | {type(sample.get(key, 0))} if root.cls in MAPPINGS else set()
        found = (stored | objects.classes_in(sample, depth)).intersection(READ)
        self._guards[location(objects.holding, root, (depth, frozenset(found)))] = None
        return found

    def _path(self, node: ast.expr) -> tuple[Thing, list[ast.expr]] | None:
        """The container that some subscripts in a row begin at, and their keys."""
        keys: list[ast.expr] = []
        while isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Slice):
            keys, node = [node.slice, *keys], node.value
            if (root := self._peeked(node)) is not None:
                is_indexed = isinstance(root, Thing) and root.cls in SEQUENCES | MAPPINGS
                if not is_indexed or (
                    keys[1:] and not objects.classes_in(self.variables.sample(root), len(keys))
                ):
                    return None
                return (root, keys) if self._container(root) else None
        return None

    def _reached(self, root: Thing, keys: list[ast.expr]) -> tuple[str, str, bool]:
        """The last container and its key, and whether that is an integer of C's."""
        owner, key, is_index = self._given(root), "", root.cls in SEQUENCES
        self._read |= {root.number, None} if keys[1:] else {root.number}
        for node in keys:
            if key:
                owner, is_index = self._item(owner, key, is_index), True
                tests = " || ".join(self._is_of(owner, cls) for cls in (list, tuple))
                self.code.leave_if(f"!({tests})", _OTHER_CLASS)
            if isinstance(value := self.value(node), Thing | Fixed) and not self._constant_key(
                node
            ):
                raise UnfitError(f"{described(value)} is used as a key")
            key = numbers.index(self.code, value) if is_index else self._key(value)
        if root.cls is defaultdict and root.number in self._counted:  # Reading may add a key.
            raise UnfitError(_STALE)
        return owner, key, is_index

    def _key(self, x: Value) -> str:
        if isinstance(x, View | Map) or (isinstance(x, Thing) and x.cls is not str):
            raise UnfitError(f"{described(x)} is used as a key")
        if isinstance(x, Parts) and x.cls is tuple:
            return self._gathered(tuple, [*map(self._key, x.items)])
        for cls, text in x.forms.items() if isinstance(x, Number) else ():
            if NUMBERS[cls].kind in "fc":  # Only the very same NaN is found again.
                self.code.leave_if(numbers.is_wild(NUMBERS[cls], text), "a key is not finite")
        return self._boxed(x)

    def _item(self, owner: str, key: str, is_index: bool) -> str:
        return self._new(f"{self._py}->item{'_at' * is_index}({owner}, {key})")

    def _Subscript(self, node: ast.Subscript) -> Value:
        if (path := self._path(node)) is None:
            return super()._Subscript(node)
        root, keys = path
        key = self._constant_key(keys[0])
        is_once = key is not None and root.cls in (dict, list, tuple) and not keys[1:]
        if (is_once and not self._is_changed(root, key)) or self._is_table(root):
            return super()._Subscript(node)
        classes = self._classes(root, len(keys), key)
        return self._unboxed(self._item(*self._reached(root, keys)), classes)

    def _is_table(self, root: Thing) -> bool:
        """Whether it is a short list whose items C can be given at the entry."""
        sample, changed = self.variables.sample(root), self._needs.changed
        if root.cls is not list or (root.number, None) in changed or (None, None) in changed:
            return False
        return 0 < len(sample) <= MAX_PARTS and all(
            type(x) in NUMBERS or type(x) is tuple for x in sample
        )

    def _Assign(self, node: ast.Assign) -> None:
        if (path := self._path(node.targets[0])) is None:
            super()._Assign(node)
            return
        value = self.value(node.value)
        root, keys = path
        self._store(root, keys, value, *self._reached(root, keys))

    def _AugAssign(self, node: ast.AugAssign) -> None:
        if (path := self._path(node.target)) is None:
            super()._AugAssign(node)
            return
        root, keys = path
        self._change_at(root, keys, None)  # Reading may add a key.
        classes, place = (
            self._classes(root, len(keys), self._constant_key(keys[0])),
            self._reached(*path),
        )
        old, other = self._unboxed(self._item(*place), classes), self.value(node.value)
        if not isinstance(other, Number) or isinstance(node.op, ast.MatMult):
            raise UnfitError(f"it updates an item with {described(other)}")
        new = numbers.operated(self.code, OPERATORS[type(node.op)], old, other)
        self._store(root, keys, numbers.settled(self.code, new), *place)

    def _change_at(self, root: Thing, keys: list[ast.expr], value: Value | None) -> None:
        if keys[1:]:
            self._change(None, None, value)
            return
        key = self._constant_key(keys[0])
        self._change(root.number, key if type(key) is str else None, value)

    def _store(
        self, root: Thing, keys: list[ast.expr], value: Value, owner: str, key: str, is_index: bool
    ) -> None:
        if not isinstance(value, Number):
            raise UnfitError(f"it writes {described(value)} to {described(root)}")
        self._change_at(root, keys, value)
        new, py = self._boxed(value), self._py
        if is_index:  # An object that is dropped may run code.
            old = self._item(owner, key, True)
            classes = self._classes(root, len(keys)) | {type(None)}
            tests = (self._is_of(old, cls) for cls in (*READ, type(None)) if cls in classes)
            self.code.leave_if(f"!({' || '.join(tests)})", _OTHER_CLASS)
        setting = f"{py}->set_item{'_at' * is_index}({owner}, {key}, {new})"
        self.code.leave_if(f"has_failed({py}, {setting})", _FAILS)

    def _length(self, x: Thing) -> Number:
        self.code.spend("1")
        self._counted.add(x.number)
        return whole(self.code.let("i64", f"{self._py}->length({self._given(x)})"))

    def truth(self, x: Value) -> str:
        return super().truth(self._length(x) if self._container(x) else x)  # type: ignore[arg-type]

    def _compared(self, op: ast.cmpop, left: Value, right: Value) -> Value:
        is_hashed = isinstance(right, Thing) and right.cls not in SEQUENCES
        if not (isinstance(op, ast.In | ast.NotIn) and is_hashed and self._container(right)):
            return super()._compared(op, left, right)
        py, key = self._py, self._key(left)
        self._counted.add(right.number)  # type: ignore[union-attr]
        self.code.spend(str(_CALL))
        found = self.code.let("int", f"{py}->contains({self._given(right)}, {key})")  # type: ignore[arg-type]
        self.code.leave_if(f"has_failed({py}, {found} < 0)", _FAILS)
        return Number(
            {bool: self.code.let(numbers.BOOL, f"{found} == {int(isinstance(op, ast.In))}")}
        )

    # Calls

    def call(self, f: Value, args: list[Value], options: dict[str, Value], node: Any) -> Value:
        if f == Fixed(len) and len(args) == 1 and not options and isinstance(x := args[0], Thing):
            is_once = x.cls is list and (x.number, None) not in self._needs.changed
            if not is_once and self._container(x):
                return self._length(x)
        return super().call(f, args, options, node)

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
        self.code.leave_if(f"{result} != {self._given(NONE)}", _FAILS)
        return NONE

    def _effect(self, node: ast.Call, f: str, args: list[str], names: list[Any]) -> str:
        return self._once(node, lambda slot: self._result(f, args, names, slot))

    def _once(self, node: ast.Call, call: Callable[[int], str]) -> str:
        """A call that changes something, and leaves its result in the slot that it is given."""
        position, effects = self.code.positions[-1], self._needs.effects
        if not self.scope.is_resumable:
            raise UnfitError("a helper in the middle of an expression draws, prints or appends")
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
            raise UnfitError(_STALE)
        args, value = [], None
        for x in node.args:
            if owner.cls is set or method.gives is ITEM:
                args.append(self._key(self.value(x)))
            elif isinstance(x, _DISPLAYS) or getattr(getattr(x, "func", 0), "id", "") in (
                "str",
                "round",
            ):
                args.append(self._object(x, is_kept=True))
            else:
                args.append(self._boxed(value := self.value(x), is_kept=True))
        self._change(owner.number, None, value)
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


_DISPLAYS = ast.Tuple, ast.List, ast.JoinedStr


def _fields(node: ast.JoinedStr) -> list[ast.FormattedValue]:
    return [x for x in node.values if isinstance(x, ast.FormattedValue)]


def _template(node: ast.JoinedStr) -> str:
    """The text whose `format` does what an f-string does."""
    parts = []
    for x in node.values:
        if not isinstance(x, ast.FormattedValue):
            parts.append(x.value.replace("{", "{{").replace("}", "}}"))  # type: ignore[attr-defined]
            continue
        spec = [getattr(y, "value", None) for y in getattr(x.format_spec, "values", ())]
        if not all(type(text) is str and not {"{", "}"} & set(text) for text in spec):
            raise UnfitError("a format is computed")
        parts.append(f"{{{f'!{chr(x.conversion)}' if x.conversion > 0 else ''}:{''.join(spec)}}}")  # type: ignore[arg-type]
    return "".join(parts)
