"""What a hook hands the twin, so that the operator or call that follows gives a known result."""

from collections.abc import Callable
from functools import lru_cache, partial
from operator import call
from typing import Any

_BINARY = """add sub mul truediv floordiv mod pow matmul and or xor lshift rshift lt le gt ge eq ne
    getitem""".split()

_SAME = staticmethod(partial(dict[None, Any]().get, None))  # It gives its argument, with no frame.
DONE: Any = type("Done", (), {f"__{name}__": _SAME for name in _BINARY})()
"""``DONE + x`` and ``DONE[x]`` are `x`."""


class _Nowhere:
    def __setitem__(self, key: Any, value: Any) -> None:
        pass


NOWHERE = _Nowhere()


class Operand:
    """Each unary operator gives the value."""

    __slots__ = ("_value",)

    def __init__(self, value: Any) -> None:
        self._value = value

    def __neg__(self) -> Any:
        return self._value

    __pos__ = __invert__ = __neg__


class Subscriptable(partial[Any]):
    """A subscript becomes the function's last argument."""

    __getitem__ = partial.__call__


def returning(value: Any) -> Callable[..., Any]:
    return lambda *args, **options: value


@lru_cache(maxsize=1024)
def with_property(name: str) -> Any:
    """A kind of `partial` that is called when this attribute is read, with no frame in between."""
    return type("Getter", (partial,), {name: property(call)})
