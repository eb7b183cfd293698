"""The stream on NumPy: `kernel.c` on all cores, or without a compiler the same bits in pieces."""

import ctypes
import math
from dataclasses import astuple, replace
from functools import cache
from importlib import resources
from typing import Any

import numpy as np

from .._native import installed, pool, toolchain
from .distributions import Distribution, Integers, Normal, Uniform
from .draw import Draw, Shape
from .series import SERIES, SeriesNormal

PER_TASK = 1 << 17
"""Elements that a thread takes at a time. Fewer would not repay waking it."""
PIECE = 1 << 12
"""Blocks that NumPy makes at a time. Their temporaries stay in the cache and in malloc's heap."""

_TASKS = [
    *(f"{name}{bits}" for name in ("bits", "uniform", "normal") for bits in (32, 64)),
    *(f"integers{bits}" for bits in (8, 16, 32, 64)),
]


class _Arguments(ctypes.Structure):
    """`Draw` in kernel.c."""

    _fields_ = (
        ("out", ctypes.c_void_p),
        *((name, ctypes.c_uint64) for name in ("start", "size", "per_task", "seed", "counter")),
        *((name, ctypes.c_uint64) for name in ("low", "span_low", "span_high")),
        *((name, ctypes.c_double) for name in ("scale", "shift", "greatest", "factor")),
    )


def generate(xp: Any, draw: Draw, shape: Shape, start: int = 0) -> Any:
    """The draw's elements from number `start` on."""
    if (kernels := library()) is None:
        if isinstance(draw.distribution, Normal):
            draw = replace(draw, distribution=SeriesNormal(*astuple(draw.distribution)))
        return draw.fill(xp, PIECE, shape, start)
    result = np.empty(shape, draw.distribution.dtype)
    name, settings = _task(draw.distribution)
    arguments = _Arguments(
        result.ctypes.data, start, result.size, PER_TASK, draw.seed, draw.counter, **settings
    )
    task = getattr(kernels, f"{name}{8 * result.itemsize}")
    pool.run_tasks(task, ctypes.byref(arguments), -(-result.size // PER_TASK))
    return result


@cache
def library() -> ctypes.CDLL | None:
    try:
        pool.library()
        return LIBRARY.load()
    except toolchain.CompileError:
        return None


def source() -> str:
    constants = {
        "ROOT_OF_HALF": math.sqrt(0.5),
        "LOG_OF_4": 2 * math.log(2),
        "QUARTER_TURN": math.pi / 2,
    }
    lines = [f"#define {name} {value.hex()}" for name, value in constants.items()]
    lines += [
        f"static const double {name}{dtype[-2:]}[] = {{{', '.join(map(float.hex, terms))}}};"
        for dtype, series in SERIES.items()
        for name, terms in series._asdict().items()
    ]
    return "\n".join([*lines, resources.files(__package__).joinpath("kernel.c").read_text()])


LIBRARY = installed.of_text(source(), _TASKS)


def _task(distribution: Distribution) -> tuple[str, dict[str, float]]:
    """The name of the C function, without its width, and its fields of `_Arguments`."""
    match distribution:
        case Integers(low=low, span=span):
            span_high, span_low = divmod(span, 1 << 32)
            return "integers", {"low": low % 2**64, "span_low": span_low, "span_high": span_high}
        case Uniform(least=least, width=width, greatest=greatest, halved=halved):
            factor = 2 if halved else 1
            return "uniform", {
                "scale": width,
                "shift": least,
                "greatest": greatest,
                "factor": factor,
            }
        case Normal(mean=mean, std=std):
            # Adding -0.0 is the same as adding nothing, even to a zero.
            return "normal", {"scale": std, "shift": mean or -0.0}
    return "bits", {}
