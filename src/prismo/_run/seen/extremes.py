"""Numbers that singles cannot hold, such as the guard in ``np.log(p + 1e-300)``.

NumPy does an operation that has one in doubles. Its result goes back to singles if they hold it.
A factor such as the sun's mass in kilograms counts too, since the product of two would not fit.
"""

from __future__ import annotations

import ast
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import names

_TINY, _HUGE = float(np.finfo(np.float32).tiny), float(np.finfo(np.float32).max)
_SMALL, _LARGE = math.sqrt(_TINY), math.sqrt(_HUGE)
_GAP = float(np.finfo(np.float32).eps) / 2
_NUMBERS = frozenset((int, float, complex, np.float64, np.complex128))
_LIMITS = frozenset("float_info smallest_normal smallest_subnormal tiny".split())
_TABLES = "astropy.constants", "scipy.constants", "sp.constants"
_ORDINARY = frozenset("G R atm c g golden pi speed_of_light zero_Celsius".split())
"""Singles hold these constants of those tables, and their squares."""
_SINGLES = {np.dtype(float): np.dtype(np.float32), np.dtype(complex): np.dtype(np.complex64)}
_MAX_DEPTH = 4


class Extremes:
    are_written = False
    """Whether the program's text has one. If not, a value that underflows has only faded away."""


def note(tree: ast.AST) -> None:
    Extremes.are_written = Extremes.are_written or any(map(_spells_one, ast.walk(tree)))


def _spells_one(node: ast.AST) -> bool:
    match node:
        case ast.Constant(float(value)):  # A plain power of ten is a guard, and no factor.
            return is_extreme(value, "" if repr(value).startswith("1e") else "multiply")
        case ast.BinOp(ast.Constant(10), ast.Pow(), power):
            digits = getattr(getattr(power, "operand", power), "value", None)
            return isinstance(digits, int | float) and digits > -math.log10(_TINY)
        case ast.ImportFrom(module, aliases) if module in _TABLES:
            return not _ORDINARY.issuperset(x.name for x in aliases)
        case ast.ImportFrom(module, aliases):
            return any(f"{module}.{x.name}" in _TABLES for x in aliases)
        case ast.Import(aliases):
            return any(x.name in _TABLES for x in aliases)
        case ast.Attribute(ast.Name(package), "constants"):
            return f"{package}.constants" in _TABLES
    return getattr(node, "attr", None) in _LIMITS


def is_extreme(value: Any, name: str = "") -> bool:
    """As an operand of this function. A bound such as ``1 - 1e-15`` must not become 1."""
    if (cls := type(value)) not in _NUMBERS:
        return False
    size = abs(value) if cls is float or cls is int else max(abs(value.real), abs(value.imag))
    if _SMALL < size < _LARGE:
        return bool(0 < abs(size - 1) < _GAP) and name.lstrip(".") in names.TELLING_FROM_ONE
    is_held = _TINY <= size <= _HUGE and name.lstrip(".") not in names.SCALING
    return not is_held and bool(0 < size < math.inf)


def are_among(values: Iterable[Any], name: str, depth: int = 0) -> bool:
    for value in values:
        if type(value) in (list, tuple):
            if depth < _MAX_DEPTH and are_among(value, name, depth + 1):
                return True
        elif is_extreme(value, name):
            return True
    return False


def narrowed(values: NDArray[Any], keeps_tiny: bool, name: str = "") -> NDArray[Any]:
    """A function's doubles as singles, unless they have extremes. Tiny ones count only if asked."""
    if (dtype := _SINGLES.get(values.dtype)) is None:
        return values
    try:
        with np.errstate(all="ignore", over="raise", under="raise" if keeps_tiny else "ignore"):
            singles: NDArray[Any] = values.astype(dtype)
            sizes = np.abs(singles)
    except FloatingPointError:
        return values
    if name.lstrip(".") in names.BOUNDING and ((sizes == 1) & (np.abs(values) != 1)).any():
        return values
    if not (peak := sizes.max(initial=0)) < math.inf:
        peak = sizes.max(initial=0, where=np.isfinite(sizes))
    return values if peak > _LARGE or (keeps_tiny and 0 < peak < _SMALL) else singles


def are_in(values: NDArray[Any], name: str = "") -> bool:
    """Among those that are about to be assigned."""
    return values.dtype in _SINGLES and narrowed(values, Extremes.are_written, name) is values
