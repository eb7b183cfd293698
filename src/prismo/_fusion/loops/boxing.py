"""C that makes Python's objects of its values, and values of Python's objects."""

from __future__ import annotations

import ast
import pkgutil
from collections.abc import Iterable
from typing import Any

import numpy as np

from . import nests, numbers, objects, views
from .kinds import NONE, NUMBERS, PYTHON, Fixed, Thing, UnfitError
from .objects import READ
from .outline import Loop
from .statements import Statements
from .values import Map, Number, Parts, Value, View, described, whole

_PRELUDE = (pkgutil.get_data(__name__, "python.c") or b"").decode()
FAILS = "a call of Python's fails"
OTHER_CLASS = "Python gives a value of another type than before"
CALL = 40  # fuel
_TEXTS = str, repr, format, round
_MAKERS = {"f": "of_double", "i": "of_integer", "b": "of_truth"}


class Boxing(Statements):
    """Each text for an object stands for one that is alive to the end of the statement."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        layout = self.variables.layout
        self._needs = layout.needs = layout.needs or objects.Needs()
        self._slots = 0
        self._handed: dict[ast.expr, Value] = {}
        """The values that `_object` has last made objects of."""

    def unit(self, node: Loop) -> None:
        super().unit(node)
        self._needs.is_used = any("(Python *)" in line for line in self.code.lines)

    @property
    def _py(self) -> str:
        self.code.define(_PRELUDE)
        return f"((Python *)state[{self.variables.layout.word(*objects.WORD)}])"

    def _given(self, x: Thing | Fixed) -> str:
        key = (False, x.number) if isinstance(x, Thing) else (True, id(x.value))
        self._needs.given.setdefault(key, x)
        return f"{self._py}->given[{[*self._needs.given].index(key)}]"

    def _new(self, text: str, slot: int | None = None) -> str:
        if slot is None:
            self._slots += 1
            self._needs.slots = max(self._needs.slots, self._slots)
            slot = objects.MAX_EFFECTS + self._slots - 1
        self.code.spend(str(CALL))
        name = self.code.let("Object *", f"slotted({self._py}, {slot}, {text})")
        self.code.leave_if(f"!{name}", FAILS)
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
        if x in self._needs.refilled:
            raise UnfitError("Python keeps a list that the loop has made")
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
        self.code.leave_if(test, OTHER_CLASS)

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
        code.add(code.leaving(OTHER_CLASS))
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
        self._handed[node] = self.value(node)
        return self._boxed(self._handed[node], is_kept)

    def _formatted(self, f: Any, args: list[ast.expr], keywords: Any = ()) -> str:
        if any(keyword.arg is None for keyword in keywords):
            raise UnfitError("it has **")
        given = [self._object(x) for x in (*args, *(keyword.value for keyword in keywords))]
        return self._result(self._given(Fixed(f)), given, (keyword.arg for keyword in keywords))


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
