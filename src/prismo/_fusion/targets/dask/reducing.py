"""A chunk's part of a reduction, in the form that Dask's tree goes on with."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from dask.array import reductions

from . import repairs
from .machine import EAGER, Machine, is_plain
from .programs import Ending

_NAMES: dict[Any, str] = {
    np.sum: "sum",
    np.nansum: "sum",
    np.prod: "prod",
    np.any: "any",
    np.all: "all",
    np.min: "min",
    np.max: "max",
    reductions.chunk_min: "min",
    reductions.chunk_max: "max",
    reductions.mean_chunk: "mean",
    reductions.moment_chunk: "var",
}
_SKIPPING = {"sum": np.nansum, "numel": reductions.nannumel}
_agreements: dict[tuple[str, bool], bool] = {}


def ending_of(function: Callable[..., Any], given: dict[str, Any], ndim: int) -> Ending | None:
    """None unless this function with these options is such a part."""
    plain = partial(function, **given)
    extreme = repairs.extreme(plain)
    name = next((name for known, name in _NAMES.items() if known is (extreme or plain.func)), None)
    options = dict(plain.keywords)
    skips_nan = plain.func is np.nansum
    if all(options.get(key) is value for key, value in _SKIPPING.items()):
        skips_nan = True
        del options["sum"], options["numel"]
    is_complex = options.pop("implicit_complex_dtype", False)
    if name is None or (plain.args and not extreme) or not ndim or is_complex:
        return None
    if options.keys() - {"dtype"} != {"axis", "keepdims"} or not options["keepdims"]:
        return None
    if name in ("mean", "var") and np.dtype(options.get("dtype", int)).kind != "f":
        return None
    ending = Ending(name, skips_nan, options, plain)
    if (name, skips_nan) not in _agreements:
        _agreements[name, skips_nan] = _agrees(ending, ndim)
    return ending if _agreements[name, skips_nan] else None


def _agrees(ending: Ending, ndim: int) -> bool:
    """The form of a partial result is Dask's own affair, so it is compared with Dask's."""
    sample = np.array([1.0, 2.0, 6.0]).reshape(3, *[1] * (ndim - 1))
    own, theirs = reduced(EAGER, ending, sample), ending.plain(sample)
    if type(own) is not dict or type(theirs) is not dict:
        own, theirs = {"": own}, {"": theirs}
    return own.keys() == theirs.keys() and all(np.array_equal(own[k], theirs[k]) for k in own)


def reduced(machine: Machine, ending: Ending, x: Any, of_mean: Any = None) -> Any:
    name, skips_nan, options, plain = ending
    like = machine.example(x)
    if not is_plain(like) or not like.size or (name == "var" and like.dtype.kind == "c"):
        return plain(machine.real(x))
    call, skips_nan = machine.call, skips_nan and like.dtype.kind in "fc"
    function = getattr(np, "sum" if name in ("mean", "var") else name)

    def whole(y: Any) -> Any:
        y = call(np.where, call(np.isnan, y), 0, y) if skips_nan else y
        return call(function, y, **options)

    x = machine.real(x) if name == "var" else x  # It is read twice.
    total, count = whole(x) if of_mean is None else of_mean["total"], None
    counting = options | {"dtype": np.int64} if name == "var" else options
    if skips_nan and name != "sum":
        count = call(np.sum, call(np.equal, x, x), **counting)
    x = x if name == "var" else None  # Or it would be stored.
    total = machine.real(total)
    if name not in ("mean", "var"):
        return total
    if count is None:
        size = math.prod(like.shape[axis] for axis in options["axis"])
        count = np.full_like(total, size, counting["dtype"])
    parts = {"total": total, "n": machine.real(count)}
    if name == "var":
        with np.errstate(divide="ignore", invalid="ignore"):
            mean = total / parts["n"]
        squares = whole(call(np.square, call(operator.sub, x, mean)))
        parts["M"] = machine.real(squares)[..., None]
    return parts
