"""Whether `xp.errstate` wants to hear of floating-point errors. `_numpy.errors` looks for them."""

from contextvars import ContextVar
from typing import Any

modes: ContextVar[Any] = ContextVar("prismo_floating_point_errors", default=None)
"""None while all are ignored, and inside a function whose result will be checked as a whole."""

watchers: set[int] = set()
"""Empty unless some thread or task has modes. Every operation asks, and this is the quickest."""
