"""Constructors that do nothing but store their arguments, so that work can stay pending."""

import ast
import dataclasses
import dis
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

from . import source
from .attributes import is_plain_store
from .frames import is_installed
from .helpers import package_of


def only_stores(cls: Any) -> bool:
    if _is_record(cls):
        return True
    init = next(vars(base)["__init__"] for base in cls.__mro__ if "__init__" in vars(base))
    if type(init) is not FunctionType or cls.__new__ is not object.__new__:
        return False
    names = None if hasattr(cls, "__del__") else _stored(init, init.__code__)
    return names is not None and all(is_plain_store(cls, name) for name in names)


@lru_cache(maxsize=1024)
def _is_record(cls: Any) -> bool:
    """Whether it is a named tuple or a dataclass whose constructor is the generated one."""

    def is_generated(function: Any) -> bool:
        return type(function) is FunctionType and function.__code__.co_filename == "<string>"

    if issubclass(cls, tuple):
        return (
            hasattr(cls, "_fields") and is_generated(cls.__new__) and cls.__init__ is tuple.__init__
        )
    if not dataclasses.is_dataclass(cls) or hasattr(cls, "__post_init__"):
        return False
    parameters = vars(cls).get("__dataclass_params__")
    if not (parameters and parameters.init and is_generated(vars(cls).get("__init__"))):
        return False
    return cls.__new__ is object.__new__ and all(
        field.default_factory in (dataclasses.MISSING, list, dict)
        and is_plain_store(cls, field.name, directly=parameters.frozen)
        for field in dataclasses.fields(cls)
    )


@lru_cache(maxsize=256)
def _stored(init: FunctionType, code: CodeType) -> tuple[str, ...] | None:
    """The attributes, if it only gives each a parameter or a constant, and lets go of nothing."""
    if is_installed(package_of(init), code.co_filename) or not _is_flat(code):
        return None
    if (found := source.definition(init)) is None:
        return None
    if not isinstance(node := found[0], ast.FunctionDef):
        return None
    pairs: list[tuple[Any, Any]] = []
    for x in node.body[ast.get_docstring(node) is not None :]:
        if not isinstance(x, ast.Assign | ast.AnnAssign):
            return None
        for target in x.targets if isinstance(x, ast.Assign) else [x.target]:
            places, values = getattr(target, "elts", None), getattr(x.value, "elts", None)
            if places and values and len(places) == len(values):
                pairs += zip(places, values, strict=True)
            else:
                pairs.append((target, x.value))
    own, *others = code.co_varnames
    names = {
        place.attr
        for place, value in pairs
        if isinstance(place, ast.Attribute)
        and getattr(place.value, "id", None) == own
        and not place.attr.startswith("__")
        and (isinstance(value, ast.Constant) or getattr(value, "id", None) in others)
    }
    keeps_all = {getattr(value, "id", None) for _, value in pairs}.issuperset(others)
    return tuple(names) if len(names) == len(pairs) and keeps_all else None


def _is_flat(code: CodeType) -> bool:
    """A quick test, which spares most classes the search for their source."""
    return code.co_argcount > 0 and not any(
        x.opname.startswith(("CALL", "LOAD_GLOBAL")) for x in dis.get_instructions(code)
    )
