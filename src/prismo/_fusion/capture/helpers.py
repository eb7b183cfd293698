"""Which of the functions that a twin calls get twins too.

That changes no meaning, so where to stop is a matter of speed: at libraries, and at helpers that
keep having nothing to record.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from types import CellType, FunctionType, MethodType
from typing import Any

from . import twin
from .session import Session

_COLLECTS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
# After this many entries with nothing recorded, a helper is simply called, but for one in 64.
_PATIENCE, _RETRY = 16, 64
_NO_HELPERS = ("prismo", "numpy", "cupy", "mlx", "array_api_compat")


class Decorated:
    """What the wrapper that `fuse` makes has in its only cell."""

    function: Any
    floor: int


class Helpers(Session):
    takes_pending = False
    """Whether the function that `twin_of` last gave has a parameter for each argument."""

    def twin_of(self, f: Any, args: Sequence[Any], is_fused: bool = False) -> Any:
        """A callable that does what `f` does, with hooks; None if it is to be called as it is."""
        cls = type(f)
        if cls is FunctionType:
            return self._twin_of_function(f, args, is_fused)
        if cls is MethodType:
            inner = self.twin_of(f.__func__, args, is_fused)
            return inner and MethodType(inner, f.__self__)
        call = None if issubclass(cls, type) else cls.__call__
        if call is partial.__call__:
            inner = self.twin_of(f.func, args, is_fused)
            return inner and partial(inner, *f.args, **f.keywords)
        if type(call) is FunctionType and call is inspect.getattr_static(cls, "__call__"):
            return self.twin_of(MethodType(call, f), args, is_fused)
        return None

    def _twin_of_function(self, f: FunctionType, args: Sequence[Any], is_fused: bool) -> Any:
        code = f.__code__
        if code.co_name == "fused" and (mark := decorated(f)) is not None:
            # With a lower limit of its own, it records what this call would not.
            return None if mark.floor < self.least else self.twin_of(mark.function, args, True)
        if (entry := self.helpers.get(id(code))) is None:
            if is_fused:
                self.packages += (package_of(f),)
            elif not self._is_users(f.__globals__.get("__name__"), code.co_filename):
                return None
            entry = self.helpers[id(code)] = [f, 0, -1]
        operations = self.fused + self.state.operations
        entry[1:] = (entry[1] + 1 if operations == entry[2] else 0), operations
        if (
            entry[1] > _PATIENCE
            and entry[1] % _RETRY
            and self.floor
            and not (self.arrays or self.wants(args))
        ):
            return None
        if (hooked := twin.code_of(f)) is None:
            return None
        self.steps += 8
        self.takes_pending = not hooked.co_flags & _COLLECTS
        return twin.bound(f, hooked, CellType(self))

    def _is_users(self, module: Any, filename: str) -> bool:
        package = str(module).partition(".")[0]
        if package in _NO_HELPERS:
            return str(module).startswith("prismo.backends")
        return package in self.packages or not is_installed(package, filename)


def decorated(f: FunctionType) -> Decorated | None:
    if f.__code__.co_qualname != "fuse.<locals>.fused" or len(f.__closure__ or ()) != 1:
        return None
    found = f.__closure__[0].cell_contents  # type: ignore[index]
    return found if isinstance(found, Decorated) else None


def package_of(f: Callable[..., Any]) -> str:
    return str(getattr(f, "__module__", "")).partition(".")[0]


@lru_cache(maxsize=4096)
def is_installed(package: str, filename: str) -> bool:
    folders = filename.replace("\\", "/").split("/")
    return package in sys.stdlib_module_names or not {"site-packages", "dist-packages"}.isdisjoint(
        folders
    )
