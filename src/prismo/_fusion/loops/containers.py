"""C for the numbers in Python's lists, dicts and sets, which it reads and changes in place."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from . import inputs, numbers, objects
from .boxing import CALL, FAILS, OTHER_CLASS, Boxing
from .expressions import OPERATORS, location
from .inputs import Location, Variable
from .kinds import MAX_PARTS, NONE, NUMBERS, Fixed, Thing, UnfitError
from .objects import CONTAINERS, MAPPINGS, READ, SEQUENCES, Field
from .outline import Loop
from .values import Map, Number, Parts, Value, View, described, whole

# If C left after the change, Python would run the statement again and read something else.
STALE = "it reads a container and then changes it"


class Containers(Boxing):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._guards: dict[Variable, None] = {}
        self._read: set[int | None] = set()
        """The containers whose items the present statement has read. None stands for any row."""
        self._counted: set[int] = set()
        """Those that it has asked which items they have, or how many."""
        self._unpacked: dict[ast.expr, int] = {}
        """The expressions whose values are only unpacked, and into how many parts."""

    def unit(self, node: Loop) -> None:
        super().unit(node)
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

    def _peeked(self, node: ast.expr) -> Any:
        """The `Thing` or `Fixed` that an expression is, if that needs no C."""
        if isinstance(node, ast.Name) and (self.scope, node.id) not in self.bound:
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
        classes: set[type | Field] = set(value.forms if isinstance(value, Number) else ())
        if isinstance(value, Parts) and value.cls is tuple:
            for place, x in enumerate(value.items):
                forms = x.forms if isinstance(x, Number) else ()
                classes |= {Field(len(value.items), place, cls) for cls in forms}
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
        stored = {
            cls for place in places for cls in changed.get(place, ()) if isinstance(cls, type)
        }
        if type(key) is str and depth == 1:
            return stored | {type(sample.get(key, 0))} if root.cls in MAPPINGS else set()
        found = (stored | objects.classes_in(sample, depth)).intersection(READ)
        self._guards[location(objects.holding, root, (depth, frozenset(found)))] = None
        return found

    def _tuple(self, x: str, root: Thing, length: int) -> Parts:
        """An item of `root` that is only unpacked, so that nothing can ask for its identity."""
        stored = self._needs.changed.get((root.number, None), ())
        fields = {field for field in stored if isinstance(field, Field) and field.length == length}
        fields |= objects.fields_in(self.variables.sample(root), length)
        self._guards[location(objects.holding_fields, root, (length, frozenset(fields)))] = None
        self.code.leave_if(f"!({self._is_of(x, tuple)})", OTHER_CLASS)
        self.code.leave_if(
            f"{self._py}->length({x}) != {length}", "it unpacks another number of items"
        )
        parts = (
            self._unboxed(self._item(x, str(n), True), (f.cls for f in fields if f.place == n))
            for n in range(length)
        )
        return Parts(tuple, tuple(parts))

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
                self.code.leave_if(f"!({tests})", OTHER_CLASS)
            if isinstance(value := self.value(node), Thing | Fixed) and not self._constant_key(
                node
            ):
                raise UnfitError(f"{described(value)} is used as a key")
            key = numbers.index(self.code, value) if is_index else self._key(value)
        if root.cls is defaultdict and root.number in self._counted:  # Reading may add a key.
            raise UnfitError(STALE)
        return owner, key, is_index

    def _key(self, x: Value) -> str:
        if isinstance(x, View | Map) or (isinstance(x, Thing) and x.cls is not str):
            raise UnfitError(f"{described(x)} is used as a key")
        if isinstance(x, Parts) and x.cls is tuple:
            return self._gathered(tuple, [*map(self._key, x.items)])
        for cls, text in x.forms.items() if isinstance(x, Number) else ():
            if NUMBERS[cls].kind in "fc":  # Only the very same NaN is found again.
                own = Number({cls: text})
                is_nan = numbers.compared(self.code, "not_equal", own, own)
                self.code.leave_if(is_nan, "a key is a NaN")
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
        if node in self._unpacked and not keys[1:]:
            return self._tuple(self._item(*self._reached(root, keys)), root, self._unpacked[node])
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
        if length := self.scope.outline.unpacked(node):
            self._unpacked[node.value] = length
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
            self.code.leave_if(f"!({' || '.join(tests)})", OTHER_CLASS)
        setting = f"{py}->set_item{'_at' * is_index}({owner}, {key}, {new})"
        self.code.leave_if(f"has_failed({py}, {setting})", FAILS)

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
        self.code.spend(str(CALL))
        found = self.code.let("int", f"{py}->contains({self._given(right)}, {key})")  # type: ignore[arg-type]
        self.code.leave_if(f"has_failed({py}, {found} < 0)", FAILS)
        return Number(
            {bool: self.code.let(numbers.BOOL, f"{found} == {int(isinstance(op, ast.In))}")}
        )

    def call(self, f: Value, args: list[Value], options: dict[str, Value], node: Any) -> Value:
        if f == Fixed(len) and len(args) == 1 and not options and isinstance(x := args[0], Thing):
            is_once = x.cls is list and (x.number, None) not in self._needs.changed
            if not is_once and self._container(x):
                return self._length(x)
        return super().call(f, args, options, node)
