"""What the rest of prismo needs to know of the stand-ins that `fuse` passes to a function."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, ClassVar, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

_SEQUENCES = (list, tuple)


class Deferred:
    """An array whose values, or writes to it, may not have been computed yet."""

    __slots__ = ()
    _library: ClassVar[str]

    def _apply(
        self, name: str, function: Callable[..., Any], args: tuple[Any, ...], options: Any
    ) -> Any:
        """Record a call that involves this array, or make it with real arrays."""
        raise NotImplementedError

    def _read(self) -> Any:
        """The real array, up to date. The caller keeps neither it nor a view of it."""
        raise NotImplementedError

    def _share(self) -> Any:
        """The real array, up to date. Nothing is deferred on it while the caller may hold it."""
        raise NotImplementedError

    def _example(self) -> Any:
        """A real array of the same shape, dtype and device, whose values mean nothing."""
        raise NotImplementedError


def real(value: Any) -> Any:
    """The real array for a stand-in, and anything else as it is."""
    return value._share() if isinstance(value, Deferred) else value


def deferrable(
    function: Callable[P, R], name: str | None = None, namespace: str | None = None
) -> Callable[P, R]:
    """Hand calls that involve a stand-in over to it, so that `function` sees only real arrays.

    `name` and `namespace` say which function of which module this is, if it does not know.
    """
    label, home = name or function.__qualname__, (namespace or function.__module__).split(".")

    @wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        found = _first(args)
        if found is None and options:
            found = _first(options.values())
        if found is None:
            return function(*args, **options)
        # One library's `asarray` or `exp` is not another's.
        prefix = "" if found._library in home else f"{home[-1]}."
        return found._apply(prefix + label, function, args, options)

    return call


def _first(values: Iterable[Any]) -> Deferred | None:
    for value in values:
        if isinstance(value, Deferred):
            return value
        # A list of numbers may be long, and the library converts any stand-in among them.
        if type(value) in _SEQUENCES and value and not isinstance(value[0], int | float):
            for item in value:
                if isinstance(item, Deferred):
                    return item
    return None
