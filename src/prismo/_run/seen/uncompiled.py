"""The user's functions as Python compiles them, for a package that reads their bytecode."""

import ast
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import update_wrapper
from pathlib import Path
from types import CellType, CodeType, FrameType, FunctionType
from typing import Any

from .host import Handover

TREES: dict[str, list[tuple[Any, str, int]]] = {}
"""By the name of each of the user's files, its syntax trees, each with its mode and flags."""
_IN_ITS_PLACE = "<fused>", os.path.join(Path(__file__).parents[2], "_fusion", "capture", "")


def is_program(frame: FrameType) -> bool:
    """Whether a frame runs the user's code, or what `fuse` runs in its place."""
    return (name := frame.f_code.co_filename) in TREES or name.startswith(_IN_ITS_PLACE)


class _Scope(dict[str, Any]):
    """A module's variables as they are when they are read, with NumPy's in the place of ours."""

    def __init__(self, variables: dict[str, Any]) -> None:
        super().__init__({name: x for name, x in variables.items() if name.startswith("__")})
        self._variables = variables

    def __missing__(self, name: str) -> Any:
        return _numpy_s(self._variables[name])

    def __contains__(self, name: object) -> bool:
        return name in self._variables

    def get(self, name: str, default: Any = None, /) -> Any:
        return self[name] if name in self._variables else default


def _numpy_s(value: Any) -> Any:
    return Handover("a compiled function", (value,), {}).args[0]


def plain(value: Any) -> Any:
    """For a function of the user's, a copy that sees NumPy. A class gets such methods."""
    if isinstance(value, type) and value.__module__ != "builtins":
        for name, member in list(vars(value).items()):
            if type(member) is FunctionType and (new := plain(member)) is not member:
                setattr(value, name, new)
            elif type(member) is property:
                setattr(value, name, property(*map(plain, (member.fget, member.fset, member.fdel))))
    if type(value) is not FunctionType or (code := _code_like(value.__code__)) is None:
        return value
    cells = tuple(map(_cell, value.__closure__ or ()))
    new = FunctionType(code, _Scope(value.__globals__), None, _numpy_s(value.__defaults__), cells)
    new.__kwdefaults__ = value.__kwdefaults__
    update_wrapper(new, value)
    del new.__wrapped__  # type: ignore[attr-defined]
    return new


def _cell(cell: CellType) -> CellType:
    with suppress(ValueError):  # It is empty.
        if (new := _numpy_s(cell.cell_contents)) is not cell.cell_contents:
            return CellType(new)
    return cell


def _code_like(code: CodeType) -> CodeType | None:
    wanted = code.co_name, code.co_firstlineno, code.co_freevars, code.co_argcount
    for tree, mode, flags in reversed(TREES.get(code.co_filename, ())):
        flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        for x in _codes_in(compile(tree, code.co_filename, mode, flags, dont_inherit=True)):
            if (x.co_name, x.co_firstlineno, x.co_freevars, x.co_argcount) == wanted:
                return x
    return None


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield constant
            yield from _codes_in(constant)
