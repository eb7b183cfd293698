"""Kernels, carried out by NumPy's own functions."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from ...._runtimes.numpy import namespace
from ...emit import c_source
from ...ir.maps import extent, packed
from ...ir.nodes import Reduction
from ...ir.operations import EMPTY, Errors
from ...plan.kernels import Kernel
from ...plan.regions import Region
from ..base import Launch, Listing
from ..interpreting import evaluated, unpacked
from .addresses import reached


class Noted:
    """Inside ``with noted.errors():``, NumPy reports its floating-point errors here."""

    bits: Errors = 0

    def __call__(self, kind: str, bits: Errors) -> None:
        self.bits |= bits

    def errors(self) -> np.errstate:
        return np.errstate(all="call", under="ignore", call=self)


class Interpreted(Launch):
    def __init__(self, kernels: list[Kernel]) -> None:
        self._kernels = kernels

    def run(self, arrays: list[Any], addresses: list[int], scalars: list[bytes]) -> Errors:
        def read(op: str, region: Region, offsets: Any = None) -> Any:
            array = reached(region.access, arrays)
            return gathered(array, offsets) if op == "gather" else array

        with (noted := Noted()).errors():
            for kernel in self._kernels:
                values = evaluated(kernel, read, unpacked(kernel, scalars), namespace(None))
                if kernel.reduction is not None:
                    values = [reduced(kernel.reduction, *values)]
                for region, value in zip(kernel.outputs, values, strict=True):
                    reached(region.access, arrays)[...] = value
        return noted.bits

    def listing(self) -> Iterable[Listing]:
        return [([kernel], c_source.listed(kernel)) for kernel in self._kernels]


def reduced(reduction: Reduction, values: Any, mask: Any = None) -> Any:
    form = packed(values.dtype, reduction.shape, reduction.order)
    whole = np.ndarray(form.shape, form.dtype, strides=form.strides)
    whole[...] = values
    if mask is None:
        ufunc = getattr(np, reduction.combiner.operation.name)
        return ufunc.reduce(whole, reduction.axes, whole.dtype, keepdims=True)
    chosen = whole[np.broadcast_to(mask, whole.shape)]
    if reduction.is_mean and not chosen.size:
        noted: Any = np.geterrcall()
        noted.bits |= EMPTY
    return chosen.sum() / np.intp(chosen.size) if reduction.is_mean else chosen.sum()


def gathered(table: Any, offsets: Any) -> Any:
    low, high = extent(table.shape, table.strides, table.itemsize)
    lowest = table[tuple(slice(-1, None) if step < 0 else slice(1) for step in table.strides)]
    everywhere = np.lib.stride_tricks.as_strided(lowest, (high - low - table.itemsize + 1,), (1,))
    return everywhere[offsets - low]
