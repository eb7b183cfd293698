"""Arrays and numbers as text. NumPy writes it, so its print options hold for these arrays too."""

from __future__ import annotations

import numpy as np
from numpy import get_printoptions, printoptions, set_printoptions, typename

from .host import on_values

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
format_float_positional = on_values(np.format_float_positional, __name__)
format_float_scientific = on_values(np.format_float_scientific, __name__)
