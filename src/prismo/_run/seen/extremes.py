"""Numbers that singles cannot hold, such as the guard in ``np.log(p + 1e-300)``.

NumPy does an operation that has one in doubles. Its result goes back to singles if they hold it.
"""

from __future__ import annotations

import ast
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_TINY, _HUGE = float(np.finfo(np.float32).tiny), float(np.finfo(np.float32).max)
_GAP = float(np.finfo(np.float32).eps) / 2
_NUMBERS = frozenset((int, float, complex, np.float64, np.complex128))
_LIMITS = frozenset("float_info smallest_normal smallest_subnormal tiny".split())
_SINGLES = {np.dtype(float): np.dtype(np.float32), np.dtype(complex): np.dtype(np.complex64)}
_MAX_DEPTH = 4


class Extremes:
    are_written = False
    """Whether the program's text has one. If not, a value that underflows has only faded away."""


def note(tree: ast.AST) -> None:
    Extremes.are_written = Extremes.are_written or any(map(_spells_one, ast.walk(tree)))


def _spells_one(node: ast.AST) -> bool:
    match node:
        case ast.Constant(float(value)):
            return is_extreme(value)
        case ast.BinOp(ast.Constant(10), ast.Pow(), power):
            digits = getattr(getattr(power, "operand", power), "value", None)
            return isinstance(digits, int | float) and digits > -math.log10(_TINY)
    return getattr(node, "attr", None) in _LIMITS


def is_extreme(value: Any, is_bound: bool = False) -> bool:
    """A bound such as ``1 - 1e-15`` is there to keep values from 1, which it would become."""
    if (cls := type(value)) not in _NUMBERS:
        return False
    size = abs(value) if cls is float or cls is int else max(abs(value.real), abs(value.imag))
    return bool(
        0 < size < _TINY or _HUGE < size < math.inf or (is_bound and 0 < abs(size - 1) < _GAP)
    )


def are_among(values: Iterable[Any], are_bounds: bool = False, depth: int = 0) -> bool:
    for value in values:
        if type(value) in (list, tuple):
            if depth < _MAX_DEPTH and are_among(value, are_bounds, depth + 1):
                return True
        elif is_extreme(value, are_bounds):
            return True
    return False


def narrowed(values: NDArray[Any], keeps_tiny: bool, keeps_gaps: bool = False) -> NDArray[Any]:
    """Doubles as singles, unless one would overflow, or as asked vanish or be rounded to 1."""
    if (dtype := _SINGLES.get(values.dtype)) is None:
        return values
    try:
        with np.errstate(all="ignore", over="raise", under="raise" if keeps_tiny else "ignore"):
            singles = values.astype(dtype)
    except FloatingPointError:
        return values
    is_rounded = keeps_gaps and ((np.abs(singles) == 1) & (np.abs(values) != 1)).any()
    return values if is_rounded else singles


def are_in(values: NDArray[Any], keeps_tiny: bool, keeps_gaps: bool = False) -> bool:
    return values.dtype in _SINGLES and narrowed(values, keeps_tiny, keeps_gaps) is values
