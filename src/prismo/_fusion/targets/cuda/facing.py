"""The facade's subclass of CuPy's arrays. It has NumPy's scalars, and repaired operators."""

from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

import cupy as cp
import numpy as np
from numpy.typing import NDArray

from ....namespaces import cupy as namespace
from ...ir.maps import Access, DType, Form, Shape
from ...plan.kernels import Kernel
from .. import facade
from ..base import Launch, Signature, is_in
from ..passes import Series
from .meaning import CuPyTarget
from .remote import CuPyRemote

(_FACADE,) = facade.FACADES


def _own(new: Any) -> Any:
    new.__class__ = _FACADE.array_class
    return new


class FacadeTarget(CuPyTarget):
    array_class = _FACADE.array_class
    traits = CuPyTarget.traits._replace(scalars_are_arrays=False)
    elements_are_views, checks_indices = False, True

    def __init__(self) -> None:
        super().__init__()
        describe = self.describe
        self.describe = lambda array: (describe(array), array.flags.writeable)

    def form(self, array: Any) -> Form:
        form = super().form(array)
        return form if array.flags.writeable else form._replace(is_writable=False)

    def empty(self, form: Form) -> Any:
        return self.array_class(form.shape, form.dtype)

    def zeros(self, form: Form) -> Any:
        return _own(super().zeros(form))

    def broadcast_to(self, array: Any, shape: Shape) -> Any:
        return _own(cp.broadcast_to(cp.ndarray.view(array, type=cp.ndarray), shape))

    def reached(self, access: Access, arrays: list[Any]) -> Any:
        return _own(super().reached(access, arrays))

    def remote(self) -> CuPyRemote:
        return _REMOTE

    def obstacle(self) -> str | None:
        return _FACADE.obstacle()

    def modules(self) -> Iterable[tuple[ModuleType, bool]]:
        return facade.modules_for(self.array_class)

    def accepts(self, function: Any) -> bool:
        return is_in(function, (_FACADE.numpy,))

    def adjusted(self, function: Callable[..., Any], args: Any, options: Any, example: Any) -> Any:
        return example

    def signature(
        self, name: str, function: Callable[..., Any], kinds: tuple[DType | type, ...]
    ) -> Signature | None:
        return super().signature(name, getattr(namespace, name, np.positive), kinds)

    def compiled(self, kernels: list[Kernel]) -> Launch:
        return _Settled([super().compiled(kernels)])

    def interpreted(self, kernels: list[Kernel]) -> Launch:
        return _Settled([super().interpreted(kernels)])


class _Settled(Series):
    def run(self, arrays: list[Any], addresses: list[int], scalars: list[bytes]) -> None:
        super().run(arrays, addresses, scalars)
        _FACADE.settle()


class FacadeRemote(CuPyRemote):
    scalars_are_indices = keeps_negative_zero = True

    def takes(self, x: Any) -> bool:
        return super().takes(x) and x.flags.writeable

    def write(self, owner: Any, values: NDArray[Any], changed: NDArray[Any]) -> None:
        super().write(owner, values, changed)
        _FACADE.settle()

    def made(self, values: Any) -> Any:
        return _own(super().made(values))

    def view(self, owner: Any, like: NDArray[Any], offset: int) -> Any:
        return _own(super().view(owner, like, offset))


TARGET = FacadeTarget()
_REMOTE = FacadeRemote(TARGET)
