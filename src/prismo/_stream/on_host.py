"""The stream for PyTorch and JAX, which lack the 64-bit unsigned arithmetic that it needs.

NumPy draws, and the values are transferred.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from .._selection.data import transfer
from .._selection.selector import namespace
from . import on_numpy
from .distributions import Integers
from .draw import Draw, Shape


def generate(home: Any, draw: Draw, shape: Shape) -> Any:
    return transfer(on_numpy.generate(namespace("numpy"), draw, shape), home)


def permutation(home: Any, keys: Draw, n: int) -> Any:
    order = np.argsort(on_numpy.generate(namespace("numpy"), keys, (n,)), stable=True)
    return transfer(order.astype(_integer_dtype(home, 0, n), copy=False), home)


def in_default_dtype(home: Any, asked: Integers) -> Integers:
    return replace(asked, dtype=_integer_dtype(home, asked.low, asked.low + asked.span))


def _integer_dtype(home: Any, low: int, high: int) -> str:
    """int64, unless the library's integers are int32, as JAX's are by default, and that will do."""
    xp = namespace(home)
    is_narrow = xp.__array_namespace_info__().default_dtypes()["integral"] == xp.int32
    return "int32" if is_narrow and low >= -(2**31) and high <= 2**31 else "int64"
