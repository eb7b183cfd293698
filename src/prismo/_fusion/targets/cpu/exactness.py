"""Which kernels give the very bits that the interpreter gives."""

from functools import cache, lru_cache

import numpy as np

from ...ir.operations import COMPARISONS
from ...plan.kernels import INPUTS, Kernel, Program
from ...plan.storing import levels

_ON_COMPLEX = frozenset(
    "add subtract negative positive conj real imag where blend equal not_equal".split()
)
_ON_FLOATS = _ON_COMPLEX.union(
    COMPARISONS,
    """multiply divide square reciprocal sqrt floor_divide remainder abs sign ceil floor trunc round
    isnan isinf isfinite logical_and logical_or logical_xor logical_not""".split(),
)
_WITH_TIES = frozenset(("maximum", "minimum", "clip"))


def is_exact(kernel: Kernel) -> bool:
    """Apart from which NaN it gives. What is not listed here counts as inexact."""
    return _has_exact_steps(kernel.program) and _reduces_exactly(kernel)


@lru_cache(maxsize=1024)
def _has_exact_steps(program: Program) -> bool:
    for name, dtype, args in program.steps:
        kinds = {program.steps[n].dtype.kind for n in args}
        if name in INPUTS or kinds.isdisjoint("fc"):
            continue
        if name == "astype":  # Out of range, NumPy's loops for the other integers disagree.
            is_same = dtype.kind in "bfc" or (dtype.kind == "i" and dtype.itemsize >= 4)
        elif "c" in kinds:
            is_same = name in _ON_COMPLEX
        else:
            is_same = name in _ON_FLOATS or (name in _WITH_TIES and _ties_go_to_the_second())
        if not is_same:
            return False
    return True


def _reduces_exactly(kernel: Kernel) -> bool:
    if (reduction := kernel.reduction) is None or kernel.outputs[0].dtype.kind not in "fc":
        return True
    steps, results = kernel.program
    if reduction.combiner.order == "any":  # The order decides between 0 and -0.
        return steps[results[0]].name in ("abs", "square")
    _, repeats, _, is_run = levels(reduction)
    is_one_loop = repeats == 1 or not is_run
    return reduction.combiner.order == "pairs" and is_one_loop and not reduction.selects


@cache
def _ties_go_to_the_second() -> bool:
    """As they do in kernels. On Arm, NumPy puts -0 below 0."""
    return all(
        (np.signbit(choose(first, second)) == np.signbit(zero)).all()
        for choose in (np.maximum, np.minimum)
        for dtype in (np.float32, np.float64)
        for zero in (dtype(0.0), dtype(-0.0))
        for first in (np.full(203, -zero), np.full(406, -zero)[::2], -zero)
        for second in (np.full(203, zero), zero)
    )
