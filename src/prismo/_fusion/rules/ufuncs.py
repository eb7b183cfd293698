"""The rules for what NumPy's ufuncs have beyond the standard: more functions, and ``where=``."""

from functools import cache
from typing import Any

import numpy as np

from ..costs import Price
from ..ir.maps import BOOL, DTYPES
from ..ir.nodes import Node
from ..targets.base import Signature
from ..trace.recorder import Recorder
from ..trace.step import Break, Step
from .arguments import require_numpy
from .assigning import written
from .base import UNUSUAL_FORM, Rule
from .elementwise import Elementwise
from .registry import Role, register

_SYNONYMS = {"degrees": "rad2deg", "fabs": "abs", "radians": "deg2rad", "rint": "round"}


@register("cbrt deg2rad exp2 fmax fmin fmod heaviside rad2deg " + " ".join(_SYNONYMS), Role.RULE)
class OfFloats(Elementwise):
    """A ufunc of NumPy's, where it works in float32 or float64."""

    @staticmethod
    def formula(name: str) -> str:
        return _SYNONYMS.get(name, name)

    def _signature(self, step: Step, places: range) -> Signature:
        require_numpy(step)
        kinds = [
            kind if any(kind is weak for weak in (int, float, complex)) else np.dtype(kind)
            for kind in map(step.kind, places)
        ]
        try:
            *inputs, output = getattr(np, self.name).resolve_dtypes((*kinds, None))
        except TypeError:
            raise Break("the library refuses it (TypeError)") from None
        if output.kind != "f" or output not in DTYPES:
            raise Break(f"no kernel computes it in {output}")
        return Signature(self.formula(self.name), tuple(inputs), output)


@register("hypot", Role.RULE)
class Hypotenuse(Elementwise):
    """On the CPU, a square root is several times as fast as the system's function."""

    def _signature(self, step: Step, places: range) -> Signature:
        signature = super()._signature(step, places)
        is_own = step.target.array_class is np.ndarray
        return signature._replace(op="scaled_hypot") if is_own else signature


class _IntoWhere(Rule):
    """A ufunc with ``out=`` and ``where=``, which are the first operand and the last."""

    writes, price = True, Price(1500, element=2)

    def __init__(self, plain: Elementwise) -> None:
        super().__init__(plain.name, plain.function, is_named=True)
        self._plain = plain

    def _build(self, step: Step, params: Any) -> Node | None:
        require_numpy(step)
        graph, out, last = step.graph, step.operands[0], len(step.operands) - 1
        if any(step.is_scalar(n) or not step.operands[n].shape for n in (0, last)):
            raise Break(UNUSUAL_FORM)
        if step.shape(range(last + 1)) != out.shape or (mask := step.node(last)).dtype != BOOL:
            raise Break(UNUSUAL_FORM)
        with graph.only_where(mask if mask.shape == out.shape else graph.spread(mask, out.shape)):
            node = self._plain.value(step, range(1, last), params)
        # NumPy casts all elements of another dtype, and checks only the chosen exponents.
        if node.dtype != out.dtype or node.dtype.kind == "c" or step.check is not None:
            raise Break(UNUSUAL_FORM)
        return written(step, graph.compute("where", mask, node, step.node(0)), True)


_into_where = cache(_IntoWhere)


def recorded_where(recorder: Recorder, rule: Rule, args: Any, options: dict[str, Any]) -> Any:
    """The result of a call that has ``where=``; None if it has to run eagerly."""
    recorder.refusal = UNUSUAL_FORM
    if not (isinstance(rule, Elementwise) and type(rule.function) is np.ufunc):
        return None
    if not rule.takes_out_of(args):
        return None
    given, outs = args[: rule.arity], [*args[rule.arity :], *options.values()]
    if len(given) != rule.arity or len(outs) != 2 or options.keys() - {"out", "where"}:
        return None
    operands = options.get("out", outs[0]), *given, options["where"]
    return recorder.record(_into_where(rule), operands, rule.params(recorder, given))
