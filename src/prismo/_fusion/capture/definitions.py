"""The helpers that a run may take in: those with source, and a parameter for each argument."""

import ast
import inspect
from collections.abc import Callable
from functools import partial
from types import CodeType, FunctionType

from ..._values.standins import original
from ..ir.graph import Place
from . import source, syntax
from .twin import RUNS_LATER

_MAX_KNOWN, _RETRY = 4096, 32
_UNUSUAL = RUNS_LATER | inspect.CO_VARARGS | inspect.CO_VARKEYWORDS


class Definition:
    def __init__(self, function: FunctionType, node: source.Definition, owner: str | None) -> None:
        code, given = original(function.__code__), node.args
        self.mangled: Callable[[str], str] = partial(syntax.mangled, (owner or "").lstrip("_"))
        self.parameters = [x.arg for x in (*given.posonlyargs, *given.args, *given.kwonlyargs)]
        self.own = frozenset((*code.co_varnames, *code.co_cellvars))
        """Its variables, under their mangled names."""
        self.body: list[ast.stmt] = (
            [ast.copy_location(ast.Return(node.body), node.body)]
            if isinstance(node, ast.Lambda)
            else node.body
        )
        self.failures = 0
        self._file = Place(code.co_filename, 0, str(function.__globals__.get("__name__")))

    def is_hopeless(self) -> bool:
        """After a run has failed in it, it is tried only now and then."""
        if self.failures % _RETRY:
            self.failures += 1
            return True
        return False

    def place(self, line: int) -> Place:
        return Place(self._file.filename, line, self._file.module)


# By the code's `id`, which the code itself keeps taken.
_known: dict[int, tuple[CodeType, Definition | None]] = {}


def definition_of(function: FunctionType) -> Definition | None:
    code = original(function.__code__)
    if (entry := _known.get(id(code))) is None:
        if len(_known) >= _MAX_KNOWN:
            _known.clear()
        found = None if code.co_flags & _UNUSUAL else source.definition(function)
        new = found and Definition(function, *found)
        # A caller would have to mangle such a keyword too.
        is_hidden = new and any(name.startswith("__") for name in new.parameters)
        entry = _known[id(code)] = code, None if is_hidden else new
    return entry[1]
