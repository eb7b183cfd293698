"""The stand-in for a NumPy array."""

from __future__ import annotations

from types import ModuleType
from typing import Any

import numpy as np

from ....namespaces import numpy as namespace
from . import watching
from .stand_in import NumPyLikeStandIn


class _Loan(np.ndarray[Any, Any]):
    """The base of an array that was handed out. Once it is gone, so is every view of that array."""

    array: Any


class StandIn(NumPyLikeStandIn):
    __slots__ = ()

    _library = "numpy"
    _watched = (namespace,)
    device = "cpu"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        is_copy = copy or (dtype is not None and np.dtype(dtype) != self.dtype)
        return np.asarray(self._read() if is_copy else self._share(), dtype=dtype, copy=copy)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if not {StandIn, np.ndarray}.issuperset(types):
            return super().__array_function__(function, types, args, options)

        # Calling the function again would come back here, if a stand-in is in a `deque`, say.
        def undispatched(*args: Any, **options: Any) -> Any:
            return np.empty(0).__array_function__(function, (np.ndarray,), args, options)

        return self._apply_numpy_s(function, undispatched, args, options)

    @staticmethod
    def _namespace_for(asker: str) -> ModuleType:
        return watching.as_compat_would(asker, "numpy", np)

    @staticmethod
    def _lend(array: Any) -> tuple[Any, Any]:
        # NumPy would skip a single one when it chooses the base.
        loan = array.view(_Loan).view()
        loan.array = array
        return loan.view(np.ndarray), loan

    @staticmethod
    def _taken_back(value: Any) -> Any:
        loan: Any = value.base if type(value) is np.ndarray else None
        if type(loan) is _Loan and value.__array_interface__ == loan.__array_interface__:
            return loan.array
        return value
