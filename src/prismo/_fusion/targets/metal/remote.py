"""Bringing the MLX namespace's arrays to the host, and back. Its doubles are there already."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....namespaces.mlx._core import fusion
from ...ir.maps import DType
from .. import facade
from ..base import Signature
from ..remote import Remote, Site, sliced
from . import arrays, doubles


class MLXRemote(Remote):
    target = doubles.TARGET
    scalars_are_indices = True
    largest_addend = fusion.LARGE_ADDEND

    def obstacle(self) -> str | None:
        return super().obstacle() or fusion.why_watched() or fusion.why_traced()

    def signature(self, name: str, function: Any, kinds: tuple[Any, ...]) -> Signature | None:
        dtypes = [kind for kind in kinds if not isinstance(kind, type)]
        if fusion.DOUBLES.isdisjoint(dtypes):
            return arrays.signature(name, *kinds)
        return self.target.signature(name, function, kinds)

    def takes(self, x: Any) -> bool:
        if fusion.is_double(x):
            return fusion.why_no_doubles() is None and self.target.is_usable(x)
        if self.target.poses and facade.FACADES[0].has_wide_elements(x):
            return False
        return self.target.is_usable(x) and fusion.root(x) is fusion.memory(x)

    def holds(self, dtype: DType) -> bool:
        return dtype in fusion.DOUBLES

    def holding(self, values: NDArray[Any], others: Iterable[Any]) -> Any:
        x = fusion.holding(values)
        for other in filter(fusion.is_double, others if values.base is not None else ()):
            fusion.note_base(x, other)
        return x

    def element(self, x: Any) -> Any:
        return fusion.values(x)[()]

    def site(self, x: Any) -> Site:
        owner = fusion.root(x)
        return Site(id(owner), owner, owner.size * owner.dtype.dtype.itemsize, fusion.offset(x))

    def read(self, owner: Any) -> NDArray[Any]:
        values = fusion.values(owner)
        np.ndarray(values.shape, values.dtype, copy := np.empty(values.nbytes, np.uint8))[...] = (
            values
        )
        return copy

    def write(self, owner: Any, values: NDArray[Any], changed: NDArray[Any]) -> None:
        with fusion.exclusively():
            np.copyto(present := self.read(owner), values, where=changed)
            fusion.replace(owner, np.ndarray(owner.shape, owner.dtype.dtype, present))

    def made(self, values: Any) -> Any:
        return fusion.made(values)

    def view(self, owner: Any, like: NDArray[Any], offset: int) -> Any:
        start, steps = offset // like.itemsize, tuple(n // like.itemsize for n in like.strides)
        if like.flags.writeable and (found := sliced(owner, like, start)) is not None:
            return found
        return fusion.strided(owner, start, like.shape, steps, like.flags.writeable)


REMOTE = MLXRemote()
