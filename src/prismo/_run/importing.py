"""Telling the user's modules from the installed ones, and preparing their code as they load.

Python's own loaders read and write `__pycache__`, which so holds only what they have compiled.
"""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType
from typing import Any
from zipimport import zipimporter

from . import engine, gates, preparing, tracebacks

NEVER = frozenset("array_api_compat cupy cupyx mlx numpy prismo".split())
_INSTALLED = frozenset(("site-packages", "dist-packages"))


_real = cache(os.path.realpath)


class _Preparing:
    is_main = False

    def get_code(self: Any, name: str) -> CodeType:
        try:
            code: CodeType = super().get_code(name)  # type: ignore[misc]
        except BaseException:
            tracebacks.hide()
            raise
        text = None
        with suppress(ImportError, SyntaxError, UnicodeError):
            text = self.get_source(name)
        return code if text is None else preparing.prepared(code, text, is_main=self.is_main)


class _FileLoader(_Preparing, SourceFileLoader):  # type: ignore[misc]
    pass


class _ZipLoader(_Preparing, zipimporter):
    pass


class Finder:
    """It finds nothing itself, and only exchanges the loaders that the others have chosen."""

    def __init__(self, root: str, packages: Sequence[str], main: str = "") -> None:
        """`main` is the module that is run, if the program is one."""
        self.root, self.packages = os.path.realpath(root), tuple(packages)
        self._mains = "__main__", main, f"{main}.__main__"
        self._libraries = {os.path.realpath(entry) for entry in sys.path} - {self.root}
        self._libraries.add(os.path.realpath(os.path.dirname(os.__file__)))
        self._others: set[str] = set(NEVER)
        """The packages whose modules need no look."""

    def install(self) -> None:
        engine.packages = tuple(name.partition(".")[0] for name in self.packages)
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        top = name.partition(".")[0]
        if name == "numba":  # It reads the bytecode of functions.
            gates.retire_all()
        if top in self._others and (path is not None or top in NEVER):
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            find = getattr(finder, "find_spec", None)
            if spec := find and find(name, path, target):
                break
        else:
            return None
        if spec.has_location and self.is_users(spec):
            self._others.discard(top)
            if type(loader := spec.loader) is SourceFileLoader:
                spec.loader = _FileLoader(loader.name, loader.path)
            elif type(loader) is zipimporter:
                spec.loader = _ZipLoader(os.path.join(loader.archive, loader.prefix))
            if isinstance(spec.loader, _Preparing):
                spec.loader.is_main = name in self._mains
        elif spec.has_location and not any(x.partition(".")[0] == top for x in self.packages):
            self._others.add(name)
        return spec  # type: ignore[no-any-return]

    def is_users(self, spec: ModuleSpec) -> bool:
        if spec.name.partition(".")[0] in NEVER:
            return False
        if any(f"{spec.name}.".startswith(f"{package}.") for package in self.packages):
            return True
        entry = str(spec.origin)
        for _ in range(1 + spec.name.count(".") + (spec.submodule_search_locations is not None)):
            entry = os.path.dirname(entry)
        if os.path.basename(entry) in _INSTALLED:
            return False
        # A script may add a folder below its own to the path.
        entry = _real(entry)
        is_below = os.path.join(entry, "").startswith(os.path.join(self.root, ""))
        is_added = _INSTALLED.isdisjoint(entry.removeprefix(self.root).split(os.sep))
        return is_below and is_added and entry not in self._libraries
