"""Calling the very loops that NumPy's ufuncs run."""

from collections.abc import Sequence
from typing import Any

from ..ir.maps import DType
from ..targets.cpu.inner_loops import inner_loop
from .code import Code
from .kinds import UnfitError

WARNS = "NumPy may report a floating-point error"


def call(
    code: Code,
    ufunc: Any,
    dtypes: Sequence[DType],
    data: Sequence[str],
    shape: Sequence[str],
    steps: Sequence[str],
) -> None:
    """The last dtype and address are the result's."""
    *given, out = (dtype.char for dtype in dtypes)
    # A loop for integers may raise an exception.
    is_safe = dtypes[0].kind in "fc" or ufunc.signature
    if not (is_safe and (loop := inner_loop(ufunc, f"{''.join(given)}->{out}"))):
        raise UnfitError(f"NumPy shows no loop for {ufunc.__name__} of {dtypes[0]}")
    code.reads += 1
    number = code.numpy_loops.setdefault(loop, len(code.numpy_loops))
    lists = ("char *", data), ("i64", shape), ("i64", steps)
    arguments = ", ".join(f"({cls}[]){{{', '.join(items)}}}" for cls, items in lists)
    code.leave_if(f"(numpy_loop(head, {number}, {arguments}))", WARNS)
