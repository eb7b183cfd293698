"""The order of a new array's axes in memory, which in NumPy follows its operands'.

It decides which reshapes are views. An array that is no view is in C order here, so a result in
another order is a transposed view of a new one. No data moves, and MLX's transposes cancel.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import mlx.core as mx
import numpy as np

from . import _engine
from ._array import Array, blank
from ._dtypes import DOUBLES
from ._pending import track
from ._shapes import Shape, as_axes, as_axis

# NumPy's functions whose result has their operands' axes, and those that drop `axis` from them.
_JOINING = frozenset("concat concatenate dstack hstack stack vstack".split())
_ALIKE = _JOINING | frozenset(
    """cumprod cumsum cumulative_prod cumulative_sum diff gradient i0 isclose isneginf isposinf
    nancumprod nancumsum partition roll select sinc sort sort_complex unwrap where""".split()
)
_REDUCING = frozenset(
    """all amax amin any count_nonzero linalg.norm linalg.vecdot linalg.vector_norm max mean min
    nanmax nanmean nanmin nanprod nanstd nansum nanvar prod ptp std sum trapezoid var
    vecdot""".split()
)


def follows_operands(name: str) -> bool:
    """Whether `as_in_numpy` knows NumPy's function of this name."""
    model = getattr(np, name, None)
    is_elementwise = isinstance(model, np.ufunc) and model.signature is None
    is_transform = name.startswith("fft.") and not name.endswith("freq")
    return is_elementwise or is_transform or name in _ALIKE or name in _REDUCING


def as_in_numpy(name: str, result: Any, operands: Sequence[Any], axis: Any) -> Any:
    """The result of such a function, or each of them, in the order that NumPy gives it."""
    if type(result) is tuple:
        return tuple(as_in_numpy(name, each, operands, axis) for each in result)
    arrays = [x for x in operands if isinstance(x, np.ndarray) or type(x) is Array]
    if type(result) is not Array or result.ndim < 2:
        return result
    if any(type(x) is Array and x._root() is result._root() for x in arrays):
        return result
    ndim = max((x.ndim for x in arrays), default=0)
    if name == "select" or (name == "roll" and axis is None):
        return in_axis_order(result, range(result.ndim)) if has_turned((result,)) else result
    steps = list(map(_steps, arrays))
    if name == "stack":
        place, ndim = as_axis(axis, result.ndim), ndim + 1
        steps = [(*own[:place], 0, *own[place:]) for own in steps]
    dropped = as_axes(axis, ndim) if name in _REDUCING and result.ndim < ndim else ()
    if result.ndim + len(dropped) != ndim:
        return result
    return _following(result, steps, dropped, name in _JOINING)


def has_turned(operands: Iterable[Any]) -> bool:
    """A quick test of whether any may have its axes in another order than C's."""
    for x in operands:
        data = x._held if type(x) is Array else x
        if type(data) is np.ndarray:
            if data.ndim > 1 and not data.flags.c_contiguous:
                return True
        elif data is None and x is not None and x._window.may_be_turned:
            return True
    return False


def following(result: Array, operands: Sequence[Any]) -> Array:
    """The new result of an elementwise function, in the order of its operands."""
    steps = [_steps(x) for x in operands if isinstance(x, np.ndarray) or type(x) is Array]
    return _following(result, steps)


def _following(
    result: Array, steps: list[Shape], dropped: Shape = (), is_join: bool = False
) -> Array:
    if result.ndim < 2 or result._dtype in DOUBLES:  # NumPy has made those.
        return result
    ndim = result.ndim + len(dropped)
    kept = [axis for axis in range(ndim) if axis not in dropped]
    axes = _outermost_first(ndim, is_join, *steps)
    return in_axis_order(result, [kept.index(axis) for axis in axes if axis in kept])


def in_axis_order(result: Array, axes: Sequence[int]) -> Array:
    """A new array, with these axes from the outermost to the innermost."""
    long = [axis for axis in axes if result.shape[axis] > 1]
    if not result.size or (long == sorted(long) and result._held is not None):
        return result
    with _engine.lock, mx.stream(_engine.stream):
        base = blank(Array)
        base._held, base._dtype = mx.transpose(result._mlx(), list(axes)), result._dtype
    track(base._held, 0)
    base._taken_from(result)
    if list(axes) == sorted(axes):
        return base
    return base._view(base._layout().permute(list(map(axes.index, range(len(axes))))))._as_owner()


def _steps(x: Any) -> Shape:
    values = x._held if type(x) is Array else x
    steps = values.strides if isinstance(values, np.ndarray) else x._layout().places.strides
    return tuple(abs(step) * (n > 1) for n, step in zip(x.shape, steps, strict=True))


@lru_cache(maxsize=1024)
def _outermost_first(ndim: int, is_join: bool, *operands: Shape) -> list[int]:
    """Each axis passes those that all operands with a say would have it pass.

    A ufunc begins with the innermost axis and a join with the outermost, which shows only in where
    an axis goes that no operand has a say on.
    """
    way = 1 if is_join else -1
    padded = [(0,) * (ndim - len(steps)) + steps for steps in operands]
    axes: list[int] = []
    for axis in range(ndim)[::way]:
        place = len(axes)
        for n, other in reversed(list(enumerate(axes))):
            gaps = [steps[axis] - steps[other] for steps in padded if steps[axis] and steps[other]]
            if not all(way * gap > 0 for gap in gaps):
                break
            place = n if gaps else place
        axes.insert(place, axis)
    return axes[::way]
