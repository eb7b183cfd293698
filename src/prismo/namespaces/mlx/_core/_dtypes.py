"""The standard's 13 dtypes and float16, as NumPy's dtype objects, and their promotion."""

from functools import cache, lru_cache, reduce
from typing import Any, TypeAlias

import mlx.core as mx
import numpy as np

DType: TypeAlias = np.dtype[Any]
Scalar: TypeAlias = bool | int | float | complex

bool_: DType = np.dtype("bool")
int8: DType = np.dtype("int8")
int16: DType = np.dtype("int16")
int32: DType = np.dtype("int32")
int64: DType = np.dtype("int64")
uint8: DType = np.dtype("uint8")
uint16: DType = np.dtype("uint16")
uint32: DType = np.dtype("uint32")
uint64: DType = np.dtype("uint64")
float16: DType = np.dtype("float16")
float32: DType = np.dtype("float32")
float64: DType = np.dtype("float64")
complex64: DType = np.dtype("complex64")
complex128: DType = np.dtype("complex128")

TO_MLX: dict[DType, mx.Dtype] = {
    bool_: mx.bool_,
    int8: mx.int8,
    int16: mx.int16,
    int32: mx.int32,
    int64: mx.int64,
    uint8: mx.uint8,
    uint16: mx.uint16,
    uint32: mx.uint32,
    uint64: mx.uint64,
    float16: mx.float16,
    float32: mx.float32,
    complex64: mx.complex64,
}
FROM_MLX = {theirs: ours for ours, theirs in TO_MLX.items()} | {mx.float64: float64}
DOUBLES = frozenset((float64, complex128))
ALL = (*TO_MLX, float64, complex128)
DEFAULTS: dict[type, DType] = {bool: bool_, int: int64, float: float32, complex: complex64}

_CANONICAL = {dtype: dtype for dtype in ALL}
_RANK = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 3}


def as_dtype(dtype: Any) -> DType:
    """One of them, from any spelling that NumPy or MLX has for it."""
    found = None
    if isinstance(dtype, mx.Dtype):
        found = FROM_MLX.get(dtype)
    elif dtype is not None:
        parsed = np.dtype(dtype.strip() if isinstance(dtype, str) else dtype)
        found = _CANONICAL.get(parsed if parsed.isnative else parsed.newbyteorder())
    if found is None:
        raise TypeError(
            f"the MLX namespace has no dtype {dtype}; it has {', '.join(map(str, ALL))}. "
            "asarray(data, dtype=...) converts numeric data"
        )
    return found


@cache
def promote(a: DType, b: DType) -> DType:
    """NumPy's promotion, except that an integer never widens a floating dtype to a double."""
    low, high = sorted((a, b), key=lambda dtype: _RANK[dtype.kind])
    if low.kind in "biu" and high.kind in "fc":
        return high if high is not float16 or low.itemsize == 1 else float32
    return _CANONICAL[np.promote_types(a, b)]


@lru_cache(maxsize=1024, typed=True)
def promote_all(*members: DType | type) -> DType:
    """The common dtype of dtypes and Python scalar classes, which raise only its kind."""
    dtypes = [member for member in members if not isinstance(member, type)]
    # Floats first: int64 with uint64 would make a double that a float32 beside them rules out.
    dtype = reduce(promote, sorted(dtypes, key=lambda dtype: dtype.kind not in "fc"), bool_)
    for default in (DEFAULTS[member] for member in members if isinstance(member, type)):
        if _RANK[default.kind] > _RANK[dtype.kind]:
            dtype = promote(dtype, default)
    return dtype


def fits(value: int, dtype: DType) -> bool:
    """Whether an integer dtype can hold this value."""
    bits = 8 * dtype.itemsize
    lowest = -(1 << bits - 1) if dtype.kind == "i" else 0
    return 0 <= value - lowest < 1 << bits


def floating(dtype: DType) -> DType:
    """The dtype in which a function such as `mean` computes on this one."""
    return dtype if dtype.kind in "fc" else float32


def working(dtype: DType) -> DType:
    """The same, but never float16, in which a sum would soon stall or overflow."""
    return float32 if dtype is float16 else floating(dtype)


def accumulator(dtype: DType) -> DType:
    """The dtype of a sum or product."""
    return {"b": int64, "i": int64, "u": uint64}.get(dtype.kind, dtype)
