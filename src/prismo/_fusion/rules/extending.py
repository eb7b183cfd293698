"""The rule for vectors and numbers that are put end to end, as for the ghost cells of a line."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..costs import Price
from ..ir.nodes import Node
from ..trace.classes import SCALAR_KINDS, SIZED
from ..trace.recorder import Recorder
from ..trace.step import Break, Step
from .arguments import require_numpy
from .base import UNUSUAL_FORM, Rule
from .indexing import shape_of

_MAX_PARTS = 8
_LISTS = list, tuple


class _EndToEnd(Rule):
    """All have one dtype, since NumPy's spellings of this differ in how they promote."""

    price = Price(4000)

    def _build(self, step: Step, params: Any) -> Node:
        require_numpy(step)
        graph, places = step.graph, range(len(step.operands))
        arrays = [n for n in places if not step.is_scalar(n)]
        dtype = step.operands[arrays[0]].dtype
        numbers = (dtype.type, *[int, float] * (dtype == np.float64))
        for n, x in enumerate(step.operands):
            if step.is_scalar(n):
                fits = x in numbers
            else:
                fits = x.dtype == dtype and len(x.shape) <= 1 and 0 not in x.shape
            if not (fits and step.is_plain(n)):
                raise Break(UNUSUAL_FORM)
        step.limit(arrays)
        parts = [x if (x := step.node(n, dtype)).shape else graph.spread(x, (1,)) for n in places]
        return graph.laid_out(graph.joined(parts, 0), ())


_END_TO_END = _EndToEnd("concatenate")


def end_to_end(recorder: Recorder, parts: Sequence[Any]) -> Any:
    """``np.r_[parts]``, if it is recorded."""
    vectors = [x for x in parts[: _MAX_PARTS + 1] if len(shape_of(x)) == 1]
    is_large = len(parts) <= _MAX_PARTS and any(recorder.wants((x,)) for x in vectors)
    is_plain = is_large and all(type(x) in SCALAR_KINDS or type(x) in SIZED for x in parts)
    return recorder.record(_END_TO_END, tuple(parts)) if is_plain else None


def extended(recorder: Recorder, f: Any, args: Sequence[Any]) -> Any:
    """The same for a call of `append`, `insert`, `hstack` or `concatenate`, with no keywords."""
    if f is np.append and len(args) == 2:
        return end_to_end(recorder, _spelled_out(args))
    if f is np.insert and len(args) == 3 and type(args[1]) is int:
        if len(shape := shape_of(args[0])) == 1 and args[1] in (0, *shape):
            return end_to_end(recorder, args[::2] if args[1] else args[::-2])
    elif (f is np.hstack or f is np.concatenate) and len(args) == 1 and type(args[0]) in _LISTS:
        parts = args[0][: _MAX_PARTS + 1]
        if f is np.hstack or all(_is_listed(x) or shape_of(x) for x in parts):
            return end_to_end(recorder, _spelled_out(parts))
    return None


def _is_listed(part: Any) -> bool:
    is_short = type(part) in _LISTS and 0 < len(part) <= _MAX_PARTS
    return is_short and all(type(x) in SCALAR_KINDS for x in part)


def _spelled_out(parts: Sequence[Any]) -> list[Any]:
    return [x for part in parts for x in (part if _is_listed(part) else (part,))]
