"""Arrays and numbers as text. NumPy writes it, so its print options hold for these arrays too."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import get_printoptions, printoptions, set_printoptions, typename

from .host import on_values, values_in

__all__ = [
    "array2string",
    "array_repr",
    "array_str",
    "base_repr",
    "binary_repr",
    "format_float_positional",
    "format_float_scientific",
    "get_printoptions",
    "printoptions",
    "set_printoptions",
    "typename",
]

array2string = on_values(np.array2string, __name__)
array_repr = on_values(np.array_repr, __name__)
array_str = on_values(np.array_str, __name__)
base_repr = on_values(np.base_repr, __name__)
binary_repr = on_values(np.binary_repr, __name__)


def format_float_positional(x: Any, *args: Any, **options: Any) -> str:
    """A number in positional notation. The options are NumPy's."""
    return np.format_float_positional(_number(x), *args, **options)


def format_float_scientific(x: Any, *args: Any, **options: Any) -> str:
    """A number in scientific notation. The options are NumPy's."""
    return np.format_float_scientific(_number(x), *args, **options)


def _number(x: Any) -> Any:
    """NumPy would write a 0-d array with the digits of a double, and a scalar with its own."""
    values = values_in(x, "formatting")
    return x if values is x else values[()]
