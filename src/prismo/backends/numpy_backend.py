"""The class interface to NumPy."""

from .base import Backend

__all__ = ["NumPyBackend"]


class NumPyBackend(Backend):
    """NumPy, on the CPU.

    Examples
    --------
    >>> NumPyBackend().ones(2)
    array([1., 1.])
    """

    @property
    def name(self) -> str:
        return "numpy"
