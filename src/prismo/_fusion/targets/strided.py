"""What NumPy and CuPy have in common: addresses and strides, and NumPy's rules for dtypes."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from ..._values.errors import warn
from ..emit.expressions import FORMULAS
from ..ir.graph import BOOL, DTYPES, DType
from ..plan.kernels import Kernel
from .base import Signature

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
    if not DTYPES.issuperset(dtypes) or name not in FORMULAS[dtypes[-2].kind]:
        return None
    # Before NumPy 2.3, ``x**2`` of booleans had another dtype than `pow`.
    if name == "pow" and kinds[0] is BOOL and isinstance(kinds[1], type):
        return None
    return Signature(name, tuple(dtypes[:-1]), dtypes[-1])


def warn_once(problem: str) -> None:
    if not _warned:
        _warned.add(problem)
        warn(f"fuse runs eagerly, with the same results but no faster: {problem}", RuntimeWarning)


def interpret(kernel: Kernel, xp: Any) -> None:
    """Carry out a kernel with the library's own functions, when it could not be compiled."""
    inputs, scalars = iter(kernel.inputs), iter(kernel.scalars)
    steps, results = kernel.program
    last_use = {arg: n for n, step in enumerate(steps) for arg in step[2] if arg not in results}
    values: dict[int, Any] = {}
    with np.errstate(all="ignore"):
        for n, (op, dtype, args) in enumerate(steps):
            given = [values[arg] for arg in args]
            if op == "load":
                values[n] = next(inputs).array
            elif op == "scalar":
                values[n] = next(scalars)
            elif op == "astype":
                values[n] = given[0].astype(dtype)
            elif op == "scalar_pow":
                values[n] = xp.sqrt(given[0]) if given[2] else xp.pow(*given[:2])
            elif op.startswith("rounded_"):
                values[n] = (
                    given[0] % given[1] if op.endswith("remainder") else given[0] // given[1]
                )
            else:
                values[n] = getattr(xp, op.removeprefix("standard_"))(*given)
            for arg in args:
                if last_use.get(arg) == n:
                    values.pop(arg, None)
    # A result may be an input, or a view of one, that another result is about to overwrite.
    finished = [xp.asarray(values[n], copy=True) for n in results]
    for region, value in zip(kernel.outputs, finished, strict=True):
        region.array[...] = value
