"""What `fuse` has to know of the functions that this namespace applies to blocks."""

from functools import partial
from typing import Any

from . import _elementwise, _statistical


def elementwise_name(function: partial[Any]) -> str | None:
    """The function of the blocks' own namespace that it calls, if that is all that it does."""
    return str(function.args[0]) if function.func is _elementwise._by_namespace else None


def extreme(function: partial[Any]) -> Any:
    """The reduction of NumPy's that it applies to a block with elements, or None."""
    return function.args[0] if function.func is _statistical._best else None
