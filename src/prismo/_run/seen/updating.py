"""The hooks for statements such as ``table += x``, in which pandas takes only NumPy's matrices."""

import operator
import sys
from functools import partialmethod
from typing import Any

import numpy as np

from . import backend, host


def operand(target: Any, value: Any) -> Any:
    """For ``target += value``."""
    is_ours = type(value) is backend.chosen.array_class
    return host.lent(value, "pandas") if is_ours and _is_table(target) else value


def updated(owner: Any) -> Any:
    """For ``owner.name += value`` and ``owner[key] += value``, whose target may be such a table."""
    is_array = type(owner) is backend.chosen.array_class or type(owner) is np.ndarray
    return owner if is_array or "pandas" not in sys.modules else _Updated(owner)


class _Updated:
    __slots__ = ("_owner",)

    def __init__(self, owner: Any) -> None:
        object.__setattr__(self, "_owner", owner)

    def __getattribute__(self, name: str) -> Any:
        return _target(host.unseen(getattr, object.__getattribute__(self, "_owner"), name))

    def __setattr__(self, name: str, value: Any) -> None:
        host.unseen(setattr, object.__getattribute__(self, "_owner"), name, value)

    def __getitem__(self, key: Any) -> Any:
        return _target(host.unseen(operator.getitem, object.__getattribute__(self, "_owner"), key))

    def __setitem__(self, key: Any, value: Any) -> None:
        host.unseen(operator.setitem, object.__getattribute__(self, "_owner"), key, value)


def _target(value: Any) -> Any:
    return _Table(value) if _is_table(value) else value


def _is_table(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("pandas"), "DataFrame", ()))


class _Table:
    """It has only the operators that work in place."""

    def __init__(self, table: Any) -> None:
        self._table = table

    def _done(self, operation: Any, value: Any) -> Any:
        return host.unseen(operation, self._table, operand(self._table, value))


for _name in "add and floordiv matmul mod mul or pow sub truediv xor".split():
    setattr(_Table, f"__i{_name}__", partialmethod(_Table._done, getattr(operator, f"i{_name}")))
