"""The rules for elementwise functions and operators. Their formulas are in `ir/operations.py`."""

import operator
from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np

from .. import costs
from ..ir.maps import BOOL, DType, Shape
from ..ir.nodes import Node
from ..ir.operations import COMPARISONS, OPERATIONS, POWERS, STANDARD
from ..targets.base import Signature
from ..trace.classes import SCALAR_KINDS
from ..trace.pending import Pending
from ..trace.recorder import Recorder
from ..trace.step import Break, Retry, Step, packer
from .assigning import written
from .base import Function, Rule
from .comparing import compared_exactly
from .registry import Role, register

_OPERATOR_FUNCTIONS = frozenset(filter(callable, vars(operator).values()))
_SHORTCUTS = {-1: "reciprocal", 1: "positive", 2: "square"}
_OF_LIBM = frozenset(("floor_divide", "pow", "remainder", "scaled_hypot"))
_SHORT, _WHOLE = 15, 99
_MAX_RECIPES = 256
_EXPONENTS: dict[complex, float] = dict.fromkeys(range(-_WHOLE, _WHOLE + 1), _WHOLE)
_EXPONENTS |= {n: _SHORT for n in range(-_SHORT, _SHORT + 1) if n}
_EXPONENTS |= {n: n for n in (*_SHORTCUTS, *POWERS)}


@register(" ".join(STANDARD), Role.RULE)
class Elementwise(Rule):
    """A function of the standard, or an operator."""

    is_positional = is_elementwise = True

    def __init__(self, name: str, function: Function, *, is_named: bool = False) -> None:
        super().__init__(name, function, is_named=is_named)
        self.arity, self._into = OPERATIONS[self.formula(name)].arity, Into(self)
        self._takes_out = hasattr(function, "nout")
        self._recipes: dict[Hashable, tuple[Shape, Signature, costs.Price | None]] = {}
        """By the target, and the operands' kinds and shapes, what it has found for arrays."""

    @staticmethod
    def formula(name: str) -> str:
        """The operation that a function is."""
        return name

    def call(self, recorder: Recorder, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if len(args) == self.arity and not options:
            return recorder.record(self, args, self.params(recorder, args))
        outs = (*args[self.arity :], *options.values())
        if self.takes_out_of(args) and len(outs) == 1 and options.keys() <= {"out"}:
            out, given = outs[0], args[: self.arity]
            out = out[0] if options and type(out) is tuple and len(out) == 1 else out
            if len(given) == self.arity:
                return recorder.record(self._into, (out, *given), self.params(recorder, given))
        return self._refuse(recorder)

    def takes_out_of(self, args: tuple[Any, ...]) -> bool:
        """NumPy warns that the third argument of an extreme is seldom meant as its output."""
        is_doubtful = len(args) > self.arity and self.name in ("maximum", "minimum")
        return self._takes_out and not is_doubtful

    def params(self, recorder: Recorder, args: tuple[Any, ...]) -> Hashable:
        return None

    def _build(self, step: Step, params: Any) -> Node:
        return self.value(step, range(self.arity), params)

    def value(self, step: Step, places: range, params: Any) -> Node:
        key: tuple[Any, ...] = (step.target,)
        for place in places:
            x = step.operands[place]
            key += (x,) if isinstance(x, type) else (type(x.dtype), x.shape)
        if (recipe := self._recipes.get(key)) is not None:
            shape, signature, price = recipe
            step.limit(places)
            step.price, args = price or step.price, tuple(map(step.node, places, signature.inputs))
            return step.graph.apply(signature.op, signature.output, shape, args)
        shape = step.shape(places, may_be_scalar=self._gives_scalars(step, places))
        signature = self._signature(step, places)
        if not (shape or self._takes_out) and _are_single_integers(step, places, signature):
            signature = signature._replace(op=f"single_{self.name}")
        if signature.compares_exactly:
            return compared_exactly(step, self.name, places, signature.inputs)
        args = tuple(map(partial(_operand, step, signature), places, signature.inputs))
        step.price = (price := _price(step, signature.op, signature.output)) or step.price
        if signature.op == "exp" and signature.output.kind == "c":
            return _complex_exp(step, args[0])
        if shape and signature.takes_scalar is None:
            if len(self._recipes) >= _MAX_RECIPES:
                self._recipes.clear()
            self._recipes[key] = shape, signature, price
        return step.graph.apply(signature.op, signature.output, shape, args)

    def _gives_scalars(self, step: Step, places: range) -> bool:
        """Whether it stays pending on single values. What a comparison gives is needed at once."""
        if step.target.scalars_stay_pending:
            return self.name != "where"  # That gives a 0-d array.
        operands = [step.operands[place] for place in places]
        is_short = all(
            step.graph.cost(getattr(x, "members", 0)) < costs.SCALAR_CHAIN for x in operands
        )
        is_ufunc = self._takes_out or self.function in _OPERATOR_FUNCTIONS
        return is_short and is_ufunc and self.name not in COMPARISONS and complex not in operands

    def _signature(self, step: Step, places: range) -> Signature:
        kinds = tuple(map(step.kind, places))
        signature = step.target.signature(self.name, self.function, kinds)  # type: ignore[arg-type]
        is_complex = signature is not None and signature.inputs[-1].kind == "c"
        if signature is None or (is_complex and self.name not in step.target.complex_functions):
            names = (kind.__name__ if isinstance(kind, type) else kind.name for kind in kinds)
            raise Break(f"no kernel computes it for {' and '.join(names)}")
        return signature


def _price(step: Step, op: str, dtype: DType) -> costs.Price | None:
    """NumPy has vector loops for few functions but the transcendental ones of float32."""
    is_slow = op in _OF_LIBM or (dtype.itemsize == 8 and OPERATIONS[op].is_transcendental)
    is_slow = (
        is_slow and (dtype.kind == "f" or op == "remainder") and step.graph.traits.reports_errors
    )
    return costs.CALLING_LIBM if is_slow else None


def _operand(step: Step, signature: Signature, place: int, dtype: DType) -> Node:
    if (takes := signature.takes_scalar) is None or not step.is_scalar(place):
        return step.node(place, dtype)
    pack = packer(step.operands[place], dtype)

    def convert(value: Any) -> bytes:
        if not takes(value):
            raise Break("the library computes it in another way for so large a scalar")
        return pack(value)

    return step.scalar(place, dtype, convert)


def _are_single_integers(step: Step, places: range, signature: Signature) -> bool:
    """An operator checks those for overflow, though not 0-d arrays."""
    graph, given = step.graph, [step.operands[n] for n in places if not step.is_scalar(n)]
    if not graph.traits.reports_errors or signature.output.kind not in "iu":
        return False
    return f"single_{signature.op}" in OPERATIONS and not any(
        x.is_array if isinstance(x, Node) else graph.buffers[x.slot].is_owner and not x.path
        for x in given
    )


def _complex_exp(step: Step, z: Node) -> Node:
    """Where the modulus would overflow and a part might not, it is split into two factors."""
    graph, real, step.price = step.graph, np.finfo(z.dtype).dtype, costs.Price(element=8)
    x, y = (graph.compute(name, z, dtype=real) for name in ("real", "imag"))
    limit, half, one = (graph.constant(n, real) for n in (int(np.log(np.finfo(real).max)), 0.5, 1))
    x = graph.compute("where", graph.compute("isfinite", y, dtype=BOOL), x, one)
    is_large = graph.compute("greater", x, limit, dtype=BOOL)
    size = graph.compute(
        "exp", graph.compute("where", is_large, graph.compute("multiply", x, half), x)
    )
    factor = graph.compute("where", is_large, size, one)
    parts = size, factor, graph.compute("cos", y), graph.compute("sin", y)
    return graph.compute("complex_exp", z, *parts, dtype=z.dtype)


@register("pow", Role.RULE)
class Power(Elementwise):
    """Libraries refuse negative powers of integers, and have shortcuts for some exponents."""

    is_square = False
    """Whether the exponent is a literal 2, and so will never be anything else."""

    def params(self, recorder: Recorder, args: tuple[Any, ...]) -> Hashable:
        return exponent_kind(args[1])

    def value(self, step: Step, places: range, kind: Any) -> Node:
        base, exponent = places
        shape = step.shape(places, may_be_scalar=step.target.scalars_stay_pending)
        dtype = self._signature(step, places).output
        graph, x, is_two = step.graph, step.node(base, dtype), kind == 2
        if kind not in (*_SHORTCUTS, 0.5):
            step.price = _price(step, "pow", dtype)
        if dtype.kind == "c":
            if not kind or kind % 1:
                raise Break("a complex number has an exponent that is not a small integer")
            is_special = kind in _SHORTCUTS and self.function in _OPERATOR_FUNCTIONS
            is_special &= step.target.operators_take_shortcuts
            if is_special and _takes_shortcut(dtype, step.kind(exponent), kind):
                shortcut: Any = step.target.signature(_SHORTCUTS[kind], operator.pow, (dtype,))
                return graph.apply(shortcut.op, dtype, shape, (x,))
            return graph.apply("whole_pow", dtype, shape, (x, step.node(exponent, dtype)))
        if not step.is_scalar(exponent):
            if all(n == 1 for n in step.operands[exponent].shape):
                raise Break("the exponent is an array of one element, which may count as a scalar")
            if dtype.kind == step.operands[exponent].dtype.kind == "i":
                if not step.target.checks_exponents:
                    raise Break("checking the signs of its exponents would wait for the device")
                step.check = lambda recorder, operands: _check_signs(recorder, operands[exponent])
            return graph.apply("pow", dtype, shape, (x, step.node(exponent, dtype)))
        if is_two and (self.is_square or step.target.squares_any_two):
            return graph.apply("square", dtype, shape, (x,))
        if dtype.kind == "i":
            step.check = lambda recorder, operands: _check_sign(operands[exponent])
        if dtype.kind == "f" and kind not in (0, 1, _WHOLE) and graph.traits.reports_errors:
            if kind == _SHORT:
                return graph.apply("short_pow", dtype, shape, (x, step.node(exponent, dtype)))
            takes_root: Any = step.target.takes_root(self.function, dtype)
            is_sqrt = kind == 0.5 and takes_root(step.operands[exponent](kind))
            name = "sqrt" if is_sqrt else _SHORTCUTS.get(kind) or POWERS[kind]
            return graph.apply(name, dtype, shape, (x,))
        args = x, step.node(exponent, dtype)
        if dtype.kind != "f" or not (is_root := step.target.takes_root(self.function, dtype)):
            return graph.apply("pow", dtype, shape, args)
        flag = step.scalar(exponent, BOOL, lambda value: bytes([bool(is_root(value))]))
        return graph.apply("scalar_pow", dtype, shape, (*args, flag))


def exponent_kind(exponent: Any) -> float:
    """The exponent if it has a form of its own; or the bound of its kind of whole ones; or 0."""
    return _EXPONENTS.get(exponent, 0) if type(exponent) in SCALAR_KINDS else 0


def _takes_shortcut(dtype: DType, cls: Any, exponent: int) -> bool:
    """Whether ``**`` is not `pow` for complex numbers. That depends on NumPy's version."""
    z = np.array([np.inf, complex(-0.0, 0), complex(np.inf, 1), complex(1e30, 1e30)], dtype)
    with np.errstate(all="ignore"):
        return bool((z ** cls(exponent)).tobytes() != np.pow(z, cls(exponent)).tobytes())


def _check_signs(recorder: Recorder, exponents: Any) -> None:
    if type(exponents) is Pending and (exponents := exponents.array) is None:
        raise Retry
    if not recorder.is_current(exponents):
        raise Retry if recorder.state.operations else Break("its exponents cannot be checked")
    _check_sign(exponents.min())


def _check_sign(exponent: Any) -> None:
    if exponent < 0:
        raise Break("an integer has a negative exponent")


class Into(Rule):
    """A function with ``out=``, which is the first operand."""

    writes = True
    is_elementwise = True
    _first_input = 1

    def __init__(self, plain: Elementwise) -> None:
        super().__init__(plain.name, plain.function, is_named=plain._is_named)
        self._plain = plain

    def _build(self, step: Step, params: Any) -> Node | None:
        out = step.operands[0]
        if step.is_scalar(0) or (isinstance(out, Node) and not out.is_array):
            raise Break("its output is no array")
        node = self._plain.value(step, range(self._first_input, len(step.operands)), params)
        if node.shape != out.shape:
            raise Break(f"its result does not have the shape {out.shape}")
        # ``x[i] += y`` ends with an assignment, which checks that an integer fits.
        rule: Any = "safe" if out.dtype.kind in "iu" and not out.shape else "same_kind"
        if not np.can_cast(node.dtype, out.dtype, rule):
            raise Break(f"its result does not fit in {out.dtype}")
        return written(step, node, True)


class InPlace(Into):
    """An operator such as ``+=``."""

    _first_input, is_positional = 0, True

    def call(self, recorder: Recorder, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        return recorder.record(self, args, self._plain.params(recorder, args))


# Operators


def _operator(name: str, function: Function) -> Elementwise:
    return (Power if name == "pow" else Elementwise)(name, function)


OPERATORS: dict[str, Rule] = {
    x.operator: _operator(name, getattr(operator, f"__{x.operator}__"))
    for name, x in STANDARD.items()
    if x.operator
}
OPERATORS |= {
    f"i{short}": InPlace(_operator(rule.name, function))
    for short, rule in OPERATORS.items()
    if (function := getattr(operator, f"__i{short}__", None))
}
"""By the name of the special method, without its underscores."""

SQUARE = Power("pow", operator.pow)
SQUARE.is_square = True
