"""NumPy's rules for dtypes, which CuPy shares."""

from functools import lru_cache
from typing import Any

import numpy as np

from ..ir.maps import BOOL, DTYPES, DType
from ..ir.operations import OPERATIONS
from .base import Signature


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
