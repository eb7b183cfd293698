"""What carries out a program's operations."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...ir.maps import DType, Shape


class Machine:
    """This one does each at once. Another records them, and has values that are not arrays yet."""

    def call(self, function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
        return function(*args, **options)

    def cast(self, value: Any, dtype: DType) -> Any:
        return value.astype(dtype)

    def assign(self, out: Any, key: tuple[slice, ...], value: Any) -> None:
        out[key] = value

    def empty(self, like: Any, shape: Shape, dtype: DType) -> Any:
        return np.empty_like(like, dtype, "C", shape=shape)

    def example(self, value: Any) -> Any:
        """Something with a value's class, dtype and shape."""
        return value

    def real(self, value: Any) -> Any:
        return value


EAGER = Machine()


def is_plain(value: Any) -> bool:
    """Whether it is an array of NumPy's or CuPy's own class."""
    cls = type(value)
    return cls is np.ndarray or (cls.__module__, cls.__name__) == ("cupy", "ndarray")
