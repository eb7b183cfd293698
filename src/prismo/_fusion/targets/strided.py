"""What NumPy and CuPy have in common: addresses and strides, and NumPy's rules for dtypes."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ..._values.errors import warn
from ..ir.graph import Reduction
from ..ir.maps import BOOL, DTYPES, DType, extent, packed
from ..ir.operations import OPERATIONS
from ..plan.kernels import INPUTS, Kernel
from ..plan.regions import Region
from .base import Launch, Signature, Target

_warned: set[str] = set()


@lru_cache(maxsize=4096, typed=True)
def numpy_signature(name: str, *kinds: DType | type) -> Signature | None:
    # Python's int, float and complex take on an array's precision. Other scalars keep their own.
    given = [k if any(k is weak for weak in (int, float, complex)) else np.dtype(k) for k in kinds]
    dtypes: list[Any]
    if name == "astype":
        return (
            Signature(name, (np.dtype(kinds[0]),), np.dtype(kinds[0]))
            if kinds[0] in DTYPES
            else None
        )
    if name == "where":
        common = np.result_type(*(k(0) if isinstance(k, type) else k for k in given[1:]))
        dtypes = [BOOL, common, common, common]
    elif name == "round":
        dtypes = [None if given[0] == BOOL else given[0]] * 2
    else:
        try:
            dtypes = list(getattr(np, name).resolve_dtypes((*given, None)))
        except TypeError:
            return None
    if not DTYPES.issuperset(dtypes) or dtypes[-2].kind not in (
        *OPERATIONS[name].formulas,
        *"c" * (name in ("exp", "pow")),
    ):
        return None
    # Before NumPy 2.3, ``x**2`` of booleans had another dtype than `pow`.
    if name == "pow" and kinds[0] is BOOL and isinstance(kinds[1], type):
        return None
    return Signature(name, tuple(dtypes[:-1]), dtypes[-1])


def warn_once(problem: str) -> None:
    if not _warned:
        _warned.add(problem)
        warn(f"fuse runs eagerly, with the same results but no faster: {problem}", RuntimeWarning)


def unpacked(kernel: Kernel, scalars: list[bytes]) -> list[Any]:
    """A kernel's scalars as NumPy's."""
    dtypes = [dtype for op, dtype, _ in kernel.program.steps if op == "scalar"]
    given = (n if isinstance(n, bytes) else scalars[n] for n in kernel.scalars)
    return [np.frombuffer(data, t)[0] for data, t in zip(given, dtypes, strict=True)]


def interpreter(target: Target, kernels: list[Kernel], xp: Any) -> Launch:
    """Carry out kernels with NumPy's own functions."""

    def launch(arrays: list[Any], addresses: list[int], scalars: list[bytes]) -> None:
        def read(op: str, region: Region, offsets: Any = None) -> Any:
            array = target.reached(region.access, arrays)
            return _gathered(array, offsets) if op == "gather" else array

        for kernel in kernels:
            values = evaluated(kernel, read, unpacked(kernel, scalars), xp)
            if kernel.reduction is not None:
                values = [_reduced(kernel.reduction, *values)]
            for region, value in zip(kernel.outputs, values, strict=True):
                target.reached(region.access, arrays)[...] = value

    return launch


def evaluated(kernel: Kernel, read: Callable[..., Any], scalars: list[Any], xp: Any) -> list[Any]:
    """A kernel's results. `read` is given an input's operation, its region and its arguments."""
    steps, results = kernel.program
    regions, numbers = iter(kernel.inputs), iter(scalars)
    last_use = {arg: n for n, step in enumerate(steps) for arg in step[2] if arg not in results}
    values: dict[int, Any] = {}
    with np.errstate(all="ignore"):
        for n, (op, dtype, args) in enumerate(steps):
            if op in INPUTS:
                values[n] = read(op, next(regions), *[values[arg] for arg in args])
            elif op == "scalar":
                values[n] = next(numbers)
            elif op == "astype":
                values[n] = xp.astype(values[args[0]], dtype)
            else:
                eager = OPERATIONS[op].eager
                function = partial(eager, xp) if eager else getattr(xp, op)
                values[n] = function(*[values[arg] for arg in args])
            for arg in args:
                if last_use.get(arg) == n:
                    values.pop(arg, None)
    # A result may be an input, or a view of one, that another result is about to overwrite.
    return [xp.asarray(values[n], copy=True) for n in results]


def _reduced(reduction: Reduction, values: Any, mask: Any = None) -> Any:
    form = packed(values.dtype, reduction.shape, reduction.order)
    whole = np.ndarray(form.shape, form.dtype, strides=form.strides)
    whole[...] = values
    with np.errstate(all="ignore"):
        if mask is None:
            return getattr(np, reduction.op).reduce(
                whole, reduction.axes, whole.dtype, keepdims=True
            )
        chosen = whole[np.broadcast_to(mask, whole.shape)]
        return chosen.sum() / np.intp(chosen.size) if reduction.op == "mean" else chosen.sum()


def _gathered(table: Any, offsets: Any) -> Any:
    low, high = extent(table.shape, table.strides, table.itemsize)
    lowest = table[tuple(slice(-1, None) if step < 0 else slice(1) for step in table.strides)]
    everywhere = np.lib.stride_tricks.as_strided(lowest, (high - low - table.itemsize + 1,), (1,))
    return everywhere[offsets - low]
