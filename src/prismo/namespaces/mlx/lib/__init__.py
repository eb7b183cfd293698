"""Part of `numpy.lib`."""

from typing import Any as _Any

from .._core import _styles
from . import stride_tricks

__all__ = ["stride_tricks"]


def __getattr__(name: str) -> _Any:
    raise _styles.missing(__name__, name)
