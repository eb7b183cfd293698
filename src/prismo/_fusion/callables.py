"""What `fuse` returns where a function will not do. These classes pass for the ordinary ones.

A method's attributes are its function's, so `explain` on an ordinary bound method could not know
the instance. And `pickle` finds a function by its name, which may still be the plain one's.
"""

import inspect
import sys
from functools import partial
from types import FunctionType, MethodType
from typing import Any

from .._runtimes.torch import is_compiling


class _Forwarding(partial[Any]):
    def __getattr__(self, name: str) -> Any:
        return getattr(self.func, name)

    def __init_subclass__(cls) -> None:
        # Every class has these two, so `__getattr__` would not be asked.
        cls.__doc__ = property(lambda self: self.func.__doc__)  # type: ignore[assignment]
        cls.__module__ = property(lambda self: self.func.__module__)  # type: ignore[assignment]


class Function(_Forwarding):
    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        # `torch.compile` reads the memory of whatever passes for a function.
        return Function if is_compiling() else FunctionType

    def __init__(self, function: Any) -> None:
        # Another `partial` would take the function out of one that has no attribute of its own.
        super().__setattr__("_is_whole", True)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self.func
        return (partial if "torch" in sys.modules and is_compiling() else Bound)(
            self.func, instance
        )

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.func, name, value)

    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        return vars(self.func)

    def __reduce__(self) -> Any:
        if (found := at_its_name(self.func)) is self or found is self.func:
            return self.func.__qualname__
        runner = vars(self.func)["explain"].__self__
        return partial(sys.modules["prismo"].fuse, min_size=runner.min_size), (runner.function,)

    def __repr__(self) -> str:
        return repr(self.func)


class ClassMethod(classmethod):  # type: ignore[type-arg]
    def __get__(self, instance: object, owner: type | None = None) -> Any:
        function = self.__func__.func if type(self.__func__) is Function else self.__func__
        return Bound(function, type(instance) if owner is None else owner)

    def __reduce__(self) -> Any:
        return ClassMethod, (self.__func__,)


class Bound(_Forwarding):
    __class__ = MethodType  # type: ignore[assignment]
    __func__ = property(lambda self: self.func)
    __self__ = property(lambda self: self.args[0])

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self

    def explain(self, /, *args: Any, **options: Any) -> str:
        explain = self.func.explain  # type: ignore[attr-defined]
        if args and args[0] is self.__self__ and _takes(self.func, args, options):
            return explain(*args, **options)  # type: ignore[no-any-return]
        return explain(self.__self__, *args, **options)  # type: ignore[no-any-return]

    def _ordinary(self) -> MethodType:
        return MethodType(self.func, self.__self__)

    def __eq__(self, other: object) -> bool:
        return self._ordinary() == (other._ordinary() if type(other) is Bound else other)

    def __hash__(self) -> int:
        return hash(self._ordinary())

    def __reduce__(self) -> Any:
        return self._ordinary().__reduce__()

    def __repr__(self) -> str:
        return repr(self._ordinary())


def at_its_name(f: Any) -> Any:
    """What `pickle` would find for a function."""
    found: Any = sys.modules.get(getattr(f, "__module__", None) or "")
    for name in getattr(f, "__qualname__", "<>").split("."):
        found = None if name[:1] == "<" else getattr(found, name, None)
    return found


def copied(f: FunctionType) -> FunctionType:
    new = FunctionType(f.__code__, f.__globals__, None, f.__defaults__, f.__closure__)
    new.__kwdefaults__ = f.__kwdefaults__
    return new


def is_method(f: Any) -> bool:
    """Whether a function was written to be one."""
    # Python makes class methods of these, and a static one, only if they are real functions.
    if type(f) is not FunctionType or f.__name__ in (
        "__class_getitem__",
        "__init_subclass__",
        "__new__",
    ):
        return False
    scope = f.__qualname__.rpartition(".")[0]
    return bool(scope and not scope.endswith(">")) or f.__code__.co_varnames[:1] == ("self",)


def _takes(function: Any, args: tuple[Any, ...], options: dict[str, Any]) -> bool:
    """Whether the caller has passed the instance itself, as it would through the class."""
    try:
        inspect.signature(function).bind(*args, **options)
    except TypeError:
        return False
    return True
