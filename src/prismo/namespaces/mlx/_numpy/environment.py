"""What surrounds the arrays: NumPy's constants and modules of classes, and the way back to it."""

from __future__ import annotations

import pprint
from importlib.metadata import version
from typing import Any

import numpy as np
from numpy import False_, True_, dtypes, exceptions, little_endian, typing

from .._core import _engine
from .._core._array import Array
from .common import xp
from .host import values_in

__all__ = [
    "False_",
    "True_",
    "asnumpy",
    "dtypes",
    "exceptions",
    "get_array_module",
    "little_endian",
    "show_config",
    "typing",
]


def asnumpy(a: Any, *, order: Any = "C", out: Any = None) -> Any:
    """CuPy's name for a NumPy array of the values. It shares no memory with the namespace."""
    values = values_in(a, "asnumpy")
    if out is None:
        return np.array(values, order=order, copy=None if values is a else True)
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__!r}")
    if out.shape != np.shape(values):
        raise ValueError(f"cannot store values of shape {np.shape(values)} in shape {out.shape}")
    np.copyto(out, values, "no")
    return out


def get_array_module(*args: Any) -> Any:
    """As CuPy's: this namespace if any argument is one of its arrays, and otherwise `numpy`."""
    return xp if any(isinstance(x, Array) for x in args) else np


def show_config(mode: str = "stdout") -> dict[str, str] | None:
    """Print the device and the libraries' versions, or with ``mode="dicts"`` return them."""
    config = {"device": str(_engine.DEVICE), "mlx": version("mlx"), "numpy": np.__version__}
    if mode == "dicts":
        return config
    if mode != "stdout":
        raise AttributeError(f"mode is 'stdout' or 'dicts', not {mode!r}")  # NumPy's class.
    pprint.pp(config)
    return None
