"""Which of the functions that a twin calls get twins too.

That changes no meaning, so where to stop is a matter of speed: at libraries, and at helpers that
keep having nothing to record.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from types import CellType, FunctionType, MethodType
from typing import Any

from ..._values.standins import original
from .. import costs
from ..trace.recorder import Recorder
from . import twin
from .frames import is_installed

_COLLECTS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
_NO_HELPERS = ("prismo", "numpy", "cupy", "mlx", "dask", "array_api_compat")


class Decorated:
    """What the wrapper that `fuse` makes has in its last cell."""

    function: Any
    floor: int


class Helpers:
    """Those of one call."""

    takes_pending = False
    """Whether the function that `twin_of` last gave has a parameter for each argument."""

    def __init__(self, recorder: Recorder, packages: tuple[str, ...]) -> None:
        self._recorder, self._packages = recorder, packages
        """Those of the fused functions, which count as the user's wherever they are installed."""
        self.entries: dict[int, list[Any]] = {}
        """By its code's `id`: that and its globals, its idle entries, and the operations before."""
        self.hot_entries = 0
        """How often a loop has begun that is compiled, or on its way to that. It needs its twin."""

    def twin_of(self, s: Any, f: Any, args: Sequence[Any], is_fused: bool = False) -> Any:
        """A callable that does what `f` does, with hooks; None if it is to be called as it is."""
        cls = type(f)
        if cls is FunctionType:
            return self._twin_of_function(s, f, args, is_fused)
        if cls is MethodType:
            inner = self.twin_of(s, f.__func__, args, is_fused)
            return inner and MethodType(inner, f.__self__)
        call = None if issubclass(cls, type) else cls.__call__
        if call is partial.__call__:
            inner = self.twin_of(s, f.func, args, is_fused)
            return inner and partial(inner, *f.args, **f.keywords)
        if type(call) is FunctionType and call is inspect.getattr_static(cls, "__call__"):
            return self.twin_of(s, MethodType(call, f), args, is_fused)
        return None

    def _twin_of_function(
        self, s: Any, f: FunctionType, args: Sequence[Any], is_fused: bool
    ) -> Any:
        code, recorder = f.__code__, self._recorder
        if code.co_name == "fused" and (mark := decorated(f)) is not None:
            # With a lower limit of its own, it records what this call would not.
            return (
                None if mark.floor < recorder.least else self.twin_of(s, mark.function, args, True)
            )
        if (entry := self.entries.get(id(code))) is None:
            if is_fused:
                self._packages += (package_of(f),)
            elif not self.is_users(f):
                return None
            entry = self.entries[id(code)] = [(code, f.__globals__), 0, -1]
            s.warmth.meet(original(code))
        s.steps += costs.HELPER
        operations = recorder.ledger.fused + recorder.state.operations + self.hot_entries
        entry[1:] = (entry[1] + 1 if operations == entry[2] else 0), operations
        if (
            costs.is_idle(entry[1])
            and recorder.floor
            and not (s.skipped or s.missed or recorder.arrays or recorder.wants(args))
        ):
            return None
        if (hooked := twin.code_of(f)) is None:
            return None
        self.takes_pending = not hooked.co_flags & _COLLECTS
        return twin.bound(f, hooked, CellType(s))

    def is_users(self, f: FunctionType) -> bool:
        module, filename = f.__globals__.get("__name__"), f.__code__.co_filename
        return _is_users(str(module), filename, self._packages)


@lru_cache(maxsize=1024)
def _is_users(module: str, filename: str, packages: tuple[str, ...]) -> bool:
    if (package := module.partition(".")[0]) in _NO_HELPERS:
        return module.startswith("prismo.backends")
    return package in packages or not is_installed(package, filename)


def decorated(f: FunctionType) -> Decorated | None:
    if f.__code__.co_qualname != "wrapper.<locals>.fused" or not f.__closure__:
        return None
    found = f.__closure__[-1].cell_contents
    return found if isinstance(found, Decorated) else None


def package_of(f: Callable[..., Any]) -> str:
    return str(getattr(f, "__module__", "")).partition(".")[0]
