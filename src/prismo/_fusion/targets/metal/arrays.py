"""What the targets for the MLX namespace share: its arrays, its functions and its promotion."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from types import ModuleType
from typing import Any

import numpy as np

from ...._values.device import Device
from ....namespaces import mlx as namespace
from ....namespaces.mlx._core import fusion
from ...ir.maps import BOOL, DType, Form, Shape, in_memory_order, is_turned, packed
from ...ir.operations import COMPARISONS
from .. import facade
from ..base import Signature, Target
from ..cpu.meaning import TARGET as CPU

# Any other of NumPy's scalars counts as an array of its dtype.
_WEAK: dict[type, type] = {np.bool: bool, np.float64: float, np.complex128: complex}
_WEAK |= {cls: cls for cls in (bool, int, float, complex)}
_INT32 = np.dtype(np.int32)


class NamespaceTarget(Target):
    name = "mlx"
    array_class = fusion.Array
    inert_classes = (fusion.DataType, Device)
    has_ramps = False
    clips_in_steps = copies_keep_layout = lends = views_may_object = True
    is_meant = False
    """Whether its singles are those that a script has under NumPy too."""

    @property
    def poses(self) -> bool:  # type: ignore[override]
        return bool(facade.modules_for(self.array_class))

    def why_not_singles(self, name: str, kinds: list[DType | type], params: Any) -> str | None:
        least = np.float32 if self.is_meant else np.float64
        operands = [
            x(1) if isinstance(x, type) else np.ones(1, least if x.char in "fF" else x)
            for x in kinds
        ]
        if facade.FACADES[0].means_singles(name, operands, [params]) is self.is_meant:
            return None
        return "its precision under NumPy is not that of the work before it"

    def form(self, array: Any) -> Form:
        dtype, shape, steps, is_writable, *_ = fusion.layout(array)
        if steps is None:
            return packed(dtype, shape)._replace(is_writable=is_writable)
        return Form(dtype, shape, tuple(step * dtype.itemsize for step in steps), is_writable)

    def base(self, array: Any) -> Any:
        storage = fusion.storage(array)
        return storage.base if isinstance(storage, np.ndarray) else fusion.base(storage)

    def storage(self, array: Any) -> Any:
        return fusion.storage(array)

    def lender(self, array: Any) -> object:
        storage = fusion.storage(array)
        return fusion.loan(array) if storage is array else CPU.lender(storage)

    def is_usable(self, array: Any) -> bool:
        return fusion.computes(array.dtype.dtype) and not fusion.is_alias(array)

    def has_room(self, size: int) -> bool:
        return fusion.has_room(size)

    def objects_to_views(self, array: Any) -> bool:
        is_forbidden = fusion.is_double(array) and fusion.why_no_doubles() is not None
        return is_forbidden or fusion.is_scalar(array)

    def is_scalar(self, array: Any) -> bool:
        return fusion.is_scalar(array)

    def as_scalar(self, array: Any) -> Any:
        return fusion.as_scalar(array)

    def empty(self, form: Form) -> Any:
        axes = in_memory_order(len(form.shape), form.strides) if is_turned(*form[1:3]) else []
        lengths = tuple(form.shape[axis] for axis in axes) or form.shape
        return _turned_back(fusion.declare(fusion.empty(lengths, form.dtype), self.is_meant), axes)

    def adjusted(self, function: Callable[..., Any], args: Any, options: Any, example: Any) -> Any:
        result = function(*map(_uploaded, args), **options)
        if not self.is_usable(result):
            raise TypeError(f"no kernel computes in {result.dtype}")
        dtype, shape, strides, *_ = self.form(result)
        values = np.ndarray(shape, dtype, strides=packed(dtype, shape, strides).strides)
        values[...] = np.asarray(example).astype(dtype)
        return values[()] if fusion.is_scalar(result) else values

    def broadcast_to(self, array: Any, shape: Shape) -> Any:
        return fusion.broadcast_to(array, shape)

    def public(self, dtype: DType) -> Any:
        return fusion.public(dtype, self.is_meant)

    def modules(self) -> Iterable[tuple[ModuleType, bool]]:
        return (namespace, True), *facade.modules_for(self.array_class)


def address(array: Any) -> int:
    """For an array that MLX holds. No real address is as large."""
    return (id(fusion.memory(array)) << 64) + fusion.offset(array)


def _uploaded(value: Any) -> Any:
    """An argument with the namespace's arrays for NumPy's, their axes in the same order."""
    if type(value) is list:
        return list(map(_uploaded, value))
    if not isinstance(value, np.ndarray):
        return value
    if value.dtype in fusion.DOUBLES:
        return fusion.holding(value)
    axes = in_memory_order(value.ndim, value.strides)
    return _turned_back(namespace.asarray(value.transpose(axes)), axes)


def _turned_back(array: Any, axes: list[int]) -> Any:
    """The view whose axes, taken in this order, are the array's."""
    if axes == sorted(axes):
        return array
    return namespace.permute_dims(array, tuple(map(axes.index, range(len(axes)))))


@lru_cache(maxsize=4096, typed=True)
def signature(name: str, *kinds: DType | type) -> Signature | None:
    """How MLX computes a function; None if it does not."""
    if name == "astype":
        dtype = np.dtype(kinds[0])
        return Signature(name, (dtype,), dtype) if fusion.computes(dtype) else None
    given = [_WEAK.get(k) or np.dtype(k) if isinstance(k, type) else k for k in kinds]
    condition = (BOOL,) * (name == "where")
    if (found := fusion.dtypes(name, given[len(condition) :])) is None:
        return None
    plain = Signature(name, condition + (found[0],) * (len(kinds) - len(condition)), found[1])
    if len(given) != 2 or found[0].kind not in "fc":
        return plain
    if name not in COMPARISONS:  # Here any float from the host is treated as Python's is.
        is_host_s = [kind is np.float32 or kind is np.float16 for kind in kinds]
        given = [float if flag else own for flag, own in zip(is_host_s, given, strict=True)]
    return _with_integers(plain, *given)


def _with_integers(plain: Signature, first: Any, second: Any) -> Signature | None:
    """Where an array of integers meets floats, the namespace does not always round it first."""
    is_first = isinstance(first, np.dtype) and first.kind in "biu"
    integers, floats = (first, second) if is_first else (second, first)
    if isinstance(integers, type) or integers.kind not in "biu":
        return plain
    name, is_wide = plain.op, integers.itemsize > 2
    if name in COMPARISONS and floats is float:
        return Signature(name, (integers if is_wide else _INT32,) * 2, BOOL, compares_exactly=True)
    if name in COMPARISONS and (is_wide or floats is complex):
        if plain.inputs[0].kind == "c":
            return None
        return Signature(name, (first, second), BOOL, compares_exactly=True)
    if is_wide and floats is float:
        if name in ("add", "subtract"):
            return plain._replace(takes_scalar=fusion.is_small_addend)
        if name in ("floor_divide", "remainder") and is_first:
            return None
    return plain
