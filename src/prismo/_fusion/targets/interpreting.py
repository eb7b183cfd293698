"""Carrying out a kernel with a library's own functions, when none can be compiled."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._values.errors import warn
from ..ir.operations import OPERATIONS
from ..plan.kernels import INPUTS, Kernel

_EAGERLY = "fuse runs eagerly, with the same results but no faster"
_warned: set[str] = set()


def warn_once(problem: str, outcome: str = _EAGERLY) -> None:
    if not _warned:
        _warned.add(problem)
        warn(f"{outcome}: {problem}", RuntimeWarning)


def unpacked(kernel: Kernel, scalars: list[bytes]) -> list[Any]:
    """A kernel's scalars as NumPy's."""
    dtypes = [dtype for op, dtype, _ in kernel.program.steps if op == "scalar"]
    given = (n if isinstance(n, bytes) else scalars[n] for n in kernel.scalars)
    return [np.frombuffer(data, t)[0] for data, t in zip(given, dtypes, strict=True)]


def applied(xp: Any, name: str, operands: list[Any]) -> Any:
    eager = OPERATIONS[name].eager
    return eager(xp, *operands) if eager else getattr(xp, name)(*operands)


def evaluated(kernel: Kernel, read: Callable[..., Any], scalars: list[Any], xp: Any) -> list[Any]:
    """A kernel's results. `read` is given an input's operation, its region and its arguments."""
    steps, results = kernel.program
    regions, numbers = iter(kernel.inputs), iter(scalars)
    last_use = {arg: n for n, step in enumerate(steps) for arg in step[2] if arg not in results}
    values: dict[int, Any] = {}
    for n, (op, dtype, args) in enumerate(steps):
        given = [values[arg] for arg in args]
        if op in INPUTS:
            values[n] = read(op, next(regions), *given)
        elif op == "scalar":
            values[n] = next(numbers)
        else:
            values[n] = xp.astype(*given, dtype) if op == "astype" else applied(xp, op, given)
        for arg in args:
            if last_use.get(arg) == n:
                values.pop(arg, None)
    # A result may be an input, or a view of one, that another result is about to overwrite.
    return [xp.asarray(values[n], copy=True) for n in results]
