"""Worker processes that are spawned, and so inherit nothing, run the user's code as this one does.

`multiprocessing` and joblib send each new process a pickle of `sys.path` before all else. One of
its entries is a string that sets prismo up when it is unpickled there.
"""

import gc
import inspect
import os
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import decode_source
from types import CodeType, FunctionType
from typing import Any

from . import compiling, engine, preparing, targets
from .importing import Finder


class _Entry(str):
    settings: tuple[Finder, str, str | None]

    def __reduce_ex__(self, protocol: Any) -> Any:
        context = sys.modules.get("multiprocessing.context")
        if context is None or context.get_spawning_popen() is None:
            return str, (str(self),)
        return _begin, (str(self), *self.settings)


def prepare(finder: Finder, target: str, script: str | None) -> None:
    """The entry is that of the standard library's zip file, which no script has a use for."""
    places = [n for n, entry in enumerate(sys.path) if n and entry.endswith(".zip")] or [-1]
    entry = sys.path[places[0]] = _Entry(sys.path[places[0]])
    entry.settings = finder, target, script


def _begin(text: str, finder: Finder, target: str, script: str | None) -> str:
    entry = _Entry(text)
    entry.settings = finder, target, script
    if not any(isinstance(other, Finder) for other in sys.meta_path):
        targets.chosen(target)
        finder.install()
        path = script and os.path.normpath(script)
        if path and getattr(sys.modules["__main__"], "__file__", None) == path:
            _adopt(finder, path)
        elif path:
            sys.path_importer_cache[path] = _Script(path)
        engine.give_way(finder.root)
    return entry


def _adopt(finder: Finder, script: str) -> None:
    """A fork server has run the script already, so its functions get their new code afterwards."""
    specs = [getattr(x, "__dict__", {}).get("__spec__") for x in list(sys.modules.values())]
    near = (x for x in specs if type(x) is ModuleSpec and type(x.loader) is SourceFileLoader)
    files = {script, *(str(spec.origin) for spec in near if finder.is_users(spec))}
    found = [_functions_in(_prepared(path)) for path in sorted(files)]
    codes = {place: code for some in found for place, code in some}
    scopes = {}
    for x in gc.get_objects():
        if type(x) is FunctionType and (code := codes.get(_place(x.__code__))):
            x.__code__, scopes[id(x.__globals__)] = code, x.__globals__
    for scope in scopes.values() if compiling.dialect else ():
        scope.update({name: compiling.dialect.mirrored(x) for name, x in scope.items()})


def _functions_in(code: CodeType) -> Iterator[tuple[Any, CodeType]]:
    """Those with a name, at the top of a module or in its classes."""
    for x in code.co_consts:
        if type(x) is not CodeType or x.co_qualname == code.co_qualname:
            continue
        if not x.co_flags & inspect.CO_OPTIMIZED:
            yield from _functions_in(x)
        elif x.co_name.isidentifier() and x.co_name != "__annotate__":
            yield _place(x), x


def _place(code: CodeType) -> tuple[Any, ...]:
    return code.co_filename, code.co_qualname, code.co_firstlineno, code.co_freevars


def _prepared(path: str) -> CodeType:
    with open(path, "rb") as file:
        source = file.read()
    code = compile(source, path, "exec", dont_inherit=True)
    return preparing.prepared(code, decode_source(source), is_main=False)


class _Script:
    """The worker hands the script to `runpy.run_path`, which asks this as it would a zip file."""

    def __init__(self, path: str) -> None:
        self._path = path

    def find_spec(self, name: str, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, origin=self._path) if name == "__main__" else None  # type: ignore[arg-type]

    def get_code(self, name: str) -> CodeType:
        return compile("__loader__.run(globals())", __file__, "exec")

    def run(self, scope: dict[str, Any]) -> None:
        """It first puts back what `runpy` does otherwise for a file."""
        sys.path.remove(self._path)
        del sys.path_importer_cache[self._path]
        scope.update(__spec__=None, __loader__=None, __package__="")
        exec(_prepared(self._path), scope)
