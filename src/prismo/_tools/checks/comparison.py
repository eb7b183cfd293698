"""How a target's answer is held against NumPy's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import _runtimes
from ..._selection import targets
from ..._selection.data import to_numpy
from ..._selection.selector import device_of
from .limits import limits_of


def difference(actual: Any, expected: Any, xp: Any, tolerance: int) -> str | None:
    """The first way in which two answers differ, if any. `tolerance` is in machine epsilons."""
    if isinstance(expected, tuple | list):
        if not isinstance(actual, tuple | list) or len(actual) != len(expected):
            return f"gave a {type(actual).__name__} in place of {len(expected)} results"
        for number, (one, other) in enumerate(zip(actual, expected, strict=True)):
            if (found := difference(one, other, xp, tolerance)) is not None:
                return f"result {number} {found}"
        return None
    if not isinstance(expected, np.ndarray | np.generic):
        return None if actual == expected else f"is {actual!r}; NumPy gives {expected!r}"
    if _runtimes.for_array(actual) is not targets.runtime_of(xp):
        return f"is a {type(actual).__module__}.{type(actual).__name__}, not the target's array"
    if device_of(actual) != device_of(xp):
        return f"is on {device_of(actual)}, not on {device_of(xp)}"
    actual, expected = to_numpy(actual), np.asarray(expected)
    expected = expected.astype(limits_of(xp).stand_in(expected.dtype.name), copy=False)
    for name in ("shape", "dtype"):
        if getattr(actual, name) != getattr(expected, name):
            return f"has {name} {getattr(actual, name)}; NumPy gives {getattr(expected, name)}"
    wrong = ~_agrees(actual, expected, tolerance)
    if not wrong.any():
        return None
    index = tuple(np.argwhere(wrong)[0].tolist())
    return (
        f"differs in {wrong.sum()} of {wrong.size} elements; "
        f"at {list(index)} it is {actual[index]!s}, and NumPy gives {expected[index]!s}"
    )


def _agrees(actual: NDArray[Any], expected: NDArray[Any], tolerance: int) -> NDArray[np.bool]:
    if expected.dtype.kind not in "fc":
        return np.asarray(actual == expected)
    # Where terms cancel, the error is that of a typical element, and not of this small one.
    sizes = np.abs(expected[np.isfinite(expected) & (expected != 0)])
    typical = float(np.median(sizes)) if sizes.size else 0.0
    rtol = tolerance * float(np.finfo(expected.dtype).eps)
    return np.asarray(np.isclose(actual, expected, rtol, rtol * typical, equal_nan=True))
