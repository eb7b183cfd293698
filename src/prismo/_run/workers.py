"""Worker processes that are spawned, and so inherit nothing, run the user's code as this one does.

`multiprocessing` and joblib send each new process a pickle of `sys.path` before all else. One of
its entries is a string that sets prismo up when it is unpickled there.
"""

import os
import sys
from importlib.machinery import ModuleSpec
from importlib.util import decode_source
from types import CodeType
from typing import Any

from . import engine, preparing, targets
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
        if script is not None:
            path = os.path.normpath(script)
            sys.path_importer_cache[path] = _Script(path)
        engine.give_way(finder.root)
    return entry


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
        with open(self._path, "rb") as file:
            source = file.read()
        code = compile(source, self._path, "exec", dont_inherit=True)
        exec(preparing.prepared(code, decode_source(source), is_main=False), scope)
