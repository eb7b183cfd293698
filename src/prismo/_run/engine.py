"""Importing `fuse` in the middle of a program, beside whose script may lie a ``random.py``."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.machinery import PathFinder
from types import ModuleType

from .._values import standins
from .._values.collector import uncollected
from . import compiling, depth

_NEEDED = sys.stdlib_module_names | {"array_api_compat", "platformdirs", "psutil"}
_FRAMES = 200  # that importing the compiler and a first fused call may need
_HOOKS = 64  # frames: those between a fused call and its caller, and those that it calls itself

packages: tuple[str, ...] = ()
"""The installed ones that count as the user's."""
_shadows: dict[str, str] = {}
"""For each module of the user's that has the name of one that prismo may need, its folder."""
_searched = set(sys.path)
"""The folders that the program has not added to the path."""


def is_due() -> bool:
    """A program without NumPy is left alone, and so is one that is near its recursion limit."""
    if "numpy" not in sys.modules or sys.is_finalizing():
        return False
    try:
        sys._getframe(max(sys.getrecursionlimit() - _FRAMES, 0))
    except ValueError:
        return True
    return False


def is_loaded() -> bool:
    return fusion.cache_info().currsize > 0 or compiling.dialect is not None


def give_way(root: str) -> None:
    """Forget the modules that the command has imported, where Python would find the user's."""
    _searched.intersection_update(sys.path)
    for name in _names_in(root) & _NEEDED:
        own = getattr(sys.modules.get(name), "__spec__", None)
        found = PathFinder.find_spec(name, [root])
        if found and found.has_location and (own is None or own.has_location):
            _shadows[name] = root
    _taken_out()


def _names_in(folder: str) -> set[str]:
    try:
        return {name.removesuffix(".py") for name in os.listdir(folder)}
    except (OSError, ValueError):
        return set()


def _look_at_path() -> None:
    """The program may have put a folder ahead of the standard library, or changed its own."""
    for entry in [x for x in sys.path if isinstance(x, str) and not (x and x in _searched)]:
        for name in _names_in(entry or os.curdir) & sys.stdlib_module_names:
            module, own = sys.modules.get(name), PathFinder.find_spec(name, [entry])
            found = getattr(module, "__spec__", None) if module else PathFinder.find_spec(name)
            if own and own.has_location and found and found.origin == own.origin:
                _shadows.setdefault(name, os.path.abspath(entry))


def _taken_out() -> dict[str, ModuleType]:
    names = [name for name in [*sys.modules] if name.partition(".")[0] in _shadows]
    return {name: sys.modules.pop(name) for name in names}


@contextmanager
def _apart() -> Iterator[None]:
    """Imports do not find the user's modules of such names."""
    _look_at_path()
    theirs, path = _taken_out(), sys.path[:]
    if _shadows:
        sys.path[:] = [entry for entry in path if os.path.abspath(entry) not in _shadows.values()]
    try:
        yield
    finally:
        if _shadows:
            sys.path[:] = path
            _taken_out()
            sys.modules.update(theirs)


@cache
def fusion() -> ModuleType:
    depth.discount(_HOOKS)
    with _apart(), uncollected():
        standins.is_sparing, standins.apart = not _shadows, _apart
        if _shadows:  # Later, the program's other threads may be importing too.
            import_module(".._fusion.loops.takeover", __package__)
        return import_module(".._fusion", __package__)
