"""The MLX namespace's doubles, which NumPy holds and computes, and which get the CPU's kernels.

Those kernels also read and make arrays that MLX holds, such as the result of a comparison. Such an
array has no address until it is needed, so it is recorded as it is for MLX, and `staging` finds its
memory at the launch.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np

from ....namespaces.mlx._core import fusion
from ... import costs
from ...ir.maps import DType, Form
from ...ir.operations import COMPARISONS
from ...plan.kernels import Kernel
from .. import facade
from ..base import Launch, Signature
from ..cpu.meaning import TARGET as CPU
from . import arrays
from .staging import Staged

# On integers and booleans, C's give what MLX's give.
_EXACT = frozenset(COMPARISONS) | frozenset(
    """abs add astype bitwise_and bitwise_invert bitwise_or bitwise_xor logical_and logical_not
    logical_or logical_xor maximum minimum multiply negative subtract where""".split()
)
_NDARRAY = np.ndarray


class DoublesTarget(arrays.NamespaceTarget):
    overheads = costs.ON_DOUBLES
    traits = CPU.traits._replace(reports_errors=False)
    own_dtypes = fusion.DOUBLES
    is_general = wraps_storage = True
    buffers_copies = operators_take_shortcuts = False

    def __init__(self) -> None:
        self.describe, self.address = _describe, _address

    def form(self, array: Any) -> Form:
        storage = fusion.storage(array)
        form = super().form(array) if storage is array else CPU.form(storage)
        return form._replace(is_writable=False) if fusion.is_scalar(array) else form

    def is_usable(self, array: Any) -> bool:
        storage = fusion.storage(array)
        return super().is_usable(array) if storage is array else CPU.is_usable(storage)

    def holder(self, array: Any) -> Any:
        return fusion.noted_base(array)

    def are_private(self, views: Iterable[Any]) -> bool:
        return all(self.lender(view) is None for view in views)

    def has_room(self, size: int) -> bool:
        return CPU.has_room(size)

    def empty(self, form: Form) -> Any:
        if form.dtype in fusion.DOUBLES:
            return fusion.holding(CPU.empty(form))
        return super().empty(form)

    def scratch(self, form: Form) -> Any:
        return CPU.empty(form)

    def zeros(self, form: Form) -> Any:
        if form.dtype in fusion.DOUBLES:
            return fusion.holding(CPU.zeros(form))
        return fusion.empty(form.shape, form.dtype)

    def anchor(self) -> Any:
        return _ANCHOR

    def obstacle(self) -> str | None:
        reason = fusion.why_no_doubles() or fusion.why_watched() or facade.obstacle()
        return reason or CPU.why_no_kernels()

    def signature(
        self, name: str, function: Callable[..., Any], kinds: tuple[DType | type, ...]
    ) -> Signature | None:
        if name == "astype":
            return CPU.signature(name, function, kinds)
        dtypes = [kind for kind in kinds[name == "where" :] if not isinstance(kind, type)]
        if fusion.DOUBLES.isdisjoint(dtypes):
            found = arrays.signature(name, *kinds) if name in _EXACT else None
            is_exact = found and (name == "where" or found.inputs[-1].kind in "biu")
            return found if is_exact else None
        found = CPU.signature(name, function, kinds)
        if found and name == "floor_divide":
            return found._replace(op="standard_floor_divide")
        return found

    def takes_root(self, function: Any, dtype: DType) -> Callable[[Any], bool]:
        return CPU.takes_root(np.pow, dtype)

    def compiled(self, kernels: list[Kernel]) -> Launch:
        return Staged(kernels, CPU.compiled(kernels))

    def begun(self, kernels: list[Kernel]) -> Launch:
        return Staged(kernels, CPU.begun(kernels))

    def interpreted(self, kernels: list[Kernel]) -> Launch:
        return Staged(kernels, CPU.interpreted(kernels))


def _describe(array: Any) -> Hashable:
    """Not another target's key, since what follows it is recorded in another way."""
    storage = fusion.storage(array)
    own = fusion.layout(array) if storage is array else CPU.describe(storage)
    return "doubles", own, fusion.is_scalar(array)


def _address(array: Any) -> int:
    storage = fusion.storage(array)
    return CPU.address(storage) if type(storage) is _NDARRAY else arrays.address(array)


_ANCHOR = fusion.holding(np.zeros(1))
TARGET = DoublesTarget()
