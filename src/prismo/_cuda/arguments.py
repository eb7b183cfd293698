"""Checking a call before it is launched. The driver takes bytes, and checks none of them."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from functools import cache
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

from .. import _runtimes
from .._values.device import Device
from .._values.whole_numbers import as_shape
from .declaration import Parameter

Dimensions: TypeAlias = SupportsIndex | Sequence[SupportsIndex]

# These are the same on every GPU that CuPy supports.
_GRID_LIMITS = (2**31 - 1, 65535, 65535)
_BLOCK_LIMITS = (1024, 1024, 64)
_BLOCK_THREADS = 1024


class Signature:
    """A kernel's parameters. What is slow to format is made once, and not for each launch."""

    def __init__(self, kernel: str, parameters: Sequence[Parameter]) -> None:
        self.text = f"{kernel}({', '.join(map(str, parameters))})"
        self.labelled = [
            (f"argument {position} of {kernel} ({parameter})", parameter)
            for position, parameter in enumerate(parameters, 1)
        ]


def convert(signature: Signature, args: Sequence[Any]) -> tuple[tuple[Any, ...], Device | None]:
    """The arguments in their declared types, and the device of the arrays if there are any."""
    if len(args) != (count := len(signature.labelled)):
        raise TypeError(f"{signature.text} takes {count} arguments, and got {len(args)}")
    converted = []
    places: dict[Device, str] = {}
    for (label, parameter), value in zip(signature.labelled, args, strict=True):
        if parameter.is_pointer:
            places.setdefault(_check_array(label, parameter, value), label)
            converted.append(value)
        else:
            converted.append(_scalar(label, parameter.dtype, value))
    if len(places) > 1:
        where = ", but ".join(f"{label} is on {device}" for device, label in places.items())
        # As in `namespace_of`: two backends are a TypeError, and two GPUs a ValueError.
        raise (TypeError if Device.CPU in places else ValueError)(
            f"{where}; move the arrays to one device with prismo.transfer(x, target)"
        )
    return tuple(converted), next(iter(places), None)


def _check_array(label: str, parameter: Parameter, x: Any) -> Device:
    runtime = _runtimes.for_array(x)
    on_host = isinstance(x, np.ndarray)
    if not on_host and runtime is not _runtimes.cupy:
        raise TypeError(
            f"{label} takes a CuPy or a NumPy array, not {_describe(x)}; "
            "prismo.transfer(x, 'cuda') makes one"
        )
    if x.dtype != parameter.dtype:
        raise TypeError(
            f"{label} got an array of dtype {x.dtype}; cast it with x.astype('{parameter.dtype}')"
        )
    if not x.flags.c_contiguous:
        raise ValueError(
            f"{label} got an array that is not C-contiguous (shape {x.shape}, strides "
            f"{x.strides}), and a kernel sees no strides; pass x.copy(order='C')"
        )
    if on_host:
        if not parameter.is_const and not x.flags.writeable:
            raise ValueError(
                f"{label} got a read-only array; pass x.copy(), or declare the parameter const"
            )
        return Device.CPU
    if x.size and x.data.ptr % x.itemsize:
        raise ValueError(f"{label} got an array that is not aligned to its dtype; pass x.copy()")
    return _runtimes.cupy.gpu(x.device.id)


def _scalar(label: str, dtype: np.dtype[Any], value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, np.bool):
        value = bool(value)
    if dtype.kind in "biu":
        return _integer(label, dtype, value)
    if not isinstance(value, numbers.Real if dtype.kind == "f" else numbers.Complex):
        raise _no_scalar(label, "a real number" if dtype.kind == "f" else "a number", value)
    try:
        with np.errstate(over="raise", under="ignore"):
            return np.asarray(value).astype(dtype)[()]
    except (FloatingPointError, OverflowError):
        raise OverflowError(
            f"{label} got {value}, and {dtype} ends at {np.finfo(dtype).max}"
        ) from None


def _integer(label: str, dtype: np.dtype[Any], value: Any) -> Any:
    if not isinstance(value, numbers.Integral):
        raise _no_scalar(label, "a bool" if dtype.kind == "b" else "an integer", value)
    lowest, highest = _range(dtype)
    if not lowest <= int(value) <= highest:
        raise OverflowError(f"{label} got {value}, and {dtype} holds {lowest} to {highest}")
    return dtype.type(int(value))


@cache
def _range(dtype: np.dtype[Any]) -> tuple[int, int]:
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def _no_scalar(label: str, wanted: str, value: object) -> TypeError:
    hint = ""
    if _runtimes.for_array(value) is not None and not isinstance(value, np.generic):
        hint = "; read a single value with int(x) or float(x), or declare a pointer"
    return TypeError(f"{label} takes {wanted}, not {_describe(value)}{hint}")


def _describe(value: object) -> str:
    if isinstance(value, numbers.Number | None):
        return repr(value)
    if (runtime := _runtimes.for_array(value)) is not None:
        return f"an array of the {_runtimes.name_of(runtime)} backend"
    return f"a {type(value).__name__!r}"


def launch_shape(grid: Dimensions, block: Dimensions) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The grid and the block as tuples within CUDA's limits. CuPy would turn a 0 or less into 1."""
    blocks, threads = _sizes("grid", grid, _GRID_LIMITS), _sizes("block", block, _BLOCK_LIMITS)
    count = math.prod(threads)
    # `block=min(n, 256)` is 0 just when the grid is empty too.
    if count > _BLOCK_THREADS or (count == 0 and 0 not in blocks):
        raise ValueError(f"block={block!r} has {count} threads; CUDA allows 1 to {_BLOCK_THREADS}")
    return blocks, threads


def _sizes(name: str, given: Any, limits: tuple[int, ...]) -> tuple[int, ...]:
    sizes = as_shape(name, given)
    if not 1 <= len(sizes) <= 3:
        raise ValueError(f"{name}={given!r} has {len(sizes)} dimensions; CUDA allows 1 to 3")
    if any(size > limit for size, limit in zip(sizes, limits, strict=False)):
        raise ValueError(f"{name}={given!r} is too large; CUDA allows at most {limits}")
    return sizes
