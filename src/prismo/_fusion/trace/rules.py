"""How each kind of operation is recorded.

A rule's `call` sorts out the arguments, and runs every time. Its `build` adds to the graph, and
runs once for each state of the tree, so it sees no array and no scalar's value.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable
from functools import lru_cache
from types import EllipsisType, NoneType
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._selection.selector import namespace_of
from ..ir.graph import Node
from ..ir.maps import BOOL, Access, DType, extent, moved
from ..ir.operations import COMPARISONS, STANDARD
from ..targets.base import Signature, Target
from .pending import Pending
from .step import SCALAR_KINDS, Break, Retry, Step, broadcast

if TYPE_CHECKING:
    from .recorder import Recorder

Function = Callable[..., Any]

INTEGERS = frozenset(cls for cls, kind in SCALAR_KINDS.items() if kind in "iu")
_BOUNDS = INTEGERS | {NoneType}
UNUSUAL_FORM = "kernels do not take these arguments"
ANOTHER_S = "the function is another library's, or another device's"
_OPERATOR_FUNCTIONS = frozenset(filter(callable, vars(operator).values()))
_SHORTCUTS = {-1: "reciprocal", 1: "positive", 2: "square"}
_SMALL_POWERS = frozenset(range(-99, 100))
# A loop over single values is no work for a kernel.
_MAX_SCALAR_COST = 40


class Rule:
    _writes = False
    counts = True
    """Whether the library would make a pass over memory for it."""
    passes, per_element, call_cost = 1, 0.0, 0
    """How many that is, and the nanoseconds that it takes beyond those."""
    is_positional = False
    """Whether its operands are its first arguments, and the others alone make its parameters."""
    is_elementwise = takes_selections = False

    def __init__(self, name: str, function: Function | None = None, *, is_named: bool = False):
        self.name, self.function = name, function
        self.writes = self._writes
        """Whether the first operand is where the result goes."""
        self._is_named = is_named
        """Whether `function` is from some library's namespace, which may not be the arrays'."""

    def call(self, recorder: Recorder, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        """The result; None if it has to run eagerly."""
        return recorder.record(self, args)

    def build(self, step: Step, params: Any) -> Node | None:
        """The value, or None after a write to an array."""
        if self._is_named and not step.target.accepts(self.function):
            raise Break(ANOTHER_S)
        places = [n for n, x in enumerate(step.operands) if getattr(x, "op", None) == "select"]
        if not places or self.takes_selections:
            return self._build(step, params)
        if not self.is_elementwise or (self.writes and places[0]):
            raise Retry(places[0])
        mask = step.unselect()
        node = self._build(step, params)
        if step.check is not None or node is None or mask is None:
            raise Retry(places[0])
        return step.selection(node, mask)

    def _build(self, step: Step, params: Any) -> Node | None:
        raise NotImplementedError

    @staticmethod
    def _refuse(recorder: Recorder, reason: str = UNUSUAL_FORM) -> None:
        recorder.refusal = reason


@lru_cache(maxsize=1024)
def accepts(target: Target, function: Function, device: object) -> bool:
    return target.accepts(function)


# Elementwise functions


class Elementwise(Rule):
    """A function of the standard, or an operator."""

    is_positional = is_elementwise = True

    def __init__(self, name: str, function: Function, *, is_named: bool = False) -> None:
        super().__init__(name, function, is_named=is_named)
        self.arity, self._into = STANDARD[name].arity, Into(self)
        self._takes_out = hasattr(function, "nout")

    def call(self, recorder: Recorder, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if len(args) == self.arity and not options:
            return recorder.record(self, args, self.params(recorder, args))
        outs = (*args[self.arity :], *options.values())
        if self._takes_out and len(outs) == 1 and options.keys() <= {"out"}:
            out, given = outs[0], args[: self.arity]
            out = out[0] if options and type(out) is tuple and len(out) == 1 else out
            if len(given) == self.arity:
                return recorder.record(self._into, (out, *given), self.params(recorder, given))
        return self._refuse(recorder)

    def params(self, recorder: Recorder, args: tuple[Any, ...]) -> Hashable:
        return None

    def _build(self, step: Step, params: Any) -> Node:
        return self.value(step, range(self.arity), params)

    def value(self, step: Step, places: range, params: Any) -> Node:
        shape = step.shape(places, may_be_scalar=self._gives_scalars(step, places))
        signature = self._signature(step, places)
        args = tuple(map(step.node, places, signature.inputs))
        if signature.op == "exp" and signature.output.kind == "c":
            return _complex_exp(step, args[0])
        return step.graph.apply(signature.op, signature.output, shape, args)

    def _gives_scalars(self, step: Step, places: range) -> bool:
        """Whether it stays pending on single values. What a comparison gives is needed at once."""
        operands = [step.operands[place] for place in places]
        is_short = all(
            step.graph.cost(getattr(x, "members", 0)) < _MAX_SCALAR_COST for x in operands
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


def _complex_exp(step: Step, z: Node) -> Node:
    """Where the modulus would overflow and a part might not, it is split into two factors."""
    graph, real = step.graph, np.finfo(z.dtype).dtype
    x, y = (graph.compute(name, z, dtype=real) for name in ("real", "imag"))
    limit, half, one = (graph.constant(n, real) for n in (int(np.log(np.finfo(real).max)), 0.5, 1))
    is_large = graph.compute("greater", x, limit, dtype=BOOL)
    size = graph.compute(
        "exp", graph.compute("where", is_large, graph.compute("multiply", x, half), x)
    )
    factor = graph.compute("where", is_large, size, one)
    parts = size, factor, graph.compute("cos", y), graph.compute("sin", y)
    return graph.compute("complex_exp", z, *parts, dtype=z.dtype)


class Power(Elementwise):
    """Libraries refuse negative powers of integers, and have shortcuts for some exponents."""

    is_square = False
    """Whether the exponent is a literal 2, and so will never be anything else."""

    def params(self, recorder: Recorder, args: tuple[Any, ...]) -> Hashable:
        return exponent_kind(args[1])

    def value(self, step: Step, places: range, kind: Any) -> Node:
        base, exponent = places
        shape, dtype = step.shape(places), self._signature(step, places).output
        graph, x, is_two = step.graph, step.node(base, dtype), kind == 2
        if dtype.kind == "c":
            if not kind:
                raise Break("a complex number has an exponent that is not a small integer")
            is_special = kind in _SHORTCUTS and self.function in _OPERATOR_FUNCTIONS
            if is_special and _takes_shortcut(dtype, step.kind(exponent), kind):
                return graph.apply(_SHORTCUTS[kind], dtype, shape, (x,))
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
        args = x, step.node(exponent, dtype)
        if dtype.kind != "f" or not (is_root := step.target.takes_root(self.function, dtype)):
            return graph.apply("pow", dtype, shape, args)
        flag = step.scalar(exponent, BOOL, lambda value: bytes([bool(is_root(value))]))
        return graph.apply("scalar_pow", dtype, shape, (*args, flag))


def exponent_kind(exponent: Any) -> int:
    """The exponent itself if NumPy may have a shortcut for it; 3 if small and whole; or else 0."""
    if type(exponent) not in SCALAR_KINDS or exponent not in _SMALL_POWERS:
        return 0
    return int(exponent.real) if exponent.real in _SHORTCUTS else 3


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
    _check_sign(namespace_of(exponents).min(exponents))


def _check_sign(exponent: Any) -> None:
    if exponent < 0:
        raise Break("an integer has a negative exponent")


class Into(Rule):
    """A function with ``out=``, which is the first operand."""

    _writes = True
    is_elementwise = True
    _first_input = 1

    def __init__(self, plain: Elementwise) -> None:
        super().__init__(plain.name, plain.function, is_named=plain._is_named)
        self._plain = plain

    def _build(self, step: Step, params: Any) -> Node | None:
        out = step.operands[0]
        if step.is_scalar(0) or (isinstance(out, Node) and not (out.shape or step.is_parallel)):
            raise Break("its output is no array")
        node = self._plain.value(step, range(self._first_input, len(step.operands)), params)
        if node.shape != out.shape:
            raise Break(f"its result does not have the shape {out.shape}")
        # ``x[i] += y`` ends with an assignment, which checks that an integer fits.
        rule: Any = "safe" if out.dtype.kind in "iu" and not out.shape else "same_kind"
        if not np.can_cast(node.dtype, out.dtype, rule):
            raise Break(f"its result does not fit in {out.dtype}")
        return written(step, node)


class InPlace(Into):
    """An operator such as ``+=``."""

    _first_input, is_positional = 0, True

    def call(self, recorder: Recorder, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        return recorder.record(self, args, self._plain.params(recorder, args))


def written(step: Step, node: Node) -> Node | None:
    out = step.operands[0]
    node = step.graph.cast(node, out.dtype)
    if isinstance(out, Node):
        return (
            node
            if node.order == out.order and node.op != "view"
            else step.graph.laid_out(node, out.order)
        )
    if not step.graph.buffers[out.slot].is_writable:
        raise Break("the array is read-only, or its elements overlap")
    step.graph.write(out, node)
    return None


def check_cast(source: DType, target: DType) -> None:
    if source.kind == "c" and target.kind not in "cb":
        raise Break("it discards an imaginary part")


# Indexing and assignment


def basic(key: Any) -> tuple[Any, ...] | None:
    """The parts of an index, if they are only integers, slices, None and the ellipsis."""
    parts = key if type(key) is tuple else (key,)
    for part in parts:
        cls = type(part)
        if cls is slice:
            if not (
                type(part.start) in _BOUNDS
                and type(part.stop) in _BOUNDS
                and type(part.step) in _BOUNDS
            ):
                return None
        elif cls not in _BOUNDS and cls is not EllipsisType:
            return None
    return parts


def picks_element(parts: tuple[Any, ...], ndim: int) -> bool:
    return len(parts) == ndim and INTEGERS.issuperset(map(type, parts))


class _View(Rule):
    counts = False

    def _build(self, step: Step, move: Any) -> Node:
        whole = step.node(0)
        step.limit([0])
        if move.kind == "attribute" and move.detail in ("real", "imag"):
            part = step.graph.compute(move.detail, whole, dtype=np.finfo(whole.dtype).dtype)
            part.is_array = True
            return part
        try:
            view = step.graph.view(whole, move)
            if move.kind == "call" and step.is_parallel:  # The library may take fewer forms.
                moved(step.target.outline(whole.dtype, whole.shape), move)
        except (IndexError, ValueError, TypeError, OverflowError):
            raise Break("the index does not fit") from None
        if not view.size:
            raise Break("the view is empty")
        return view


class _Assign(Rule):
    """``view[...] = value``."""

    _writes = is_positional = True

    def _build(self, step: Step, params: Any) -> Node | None:
        out, value = step.operands
        if 0 in out.shape:
            raise Break("it assigns to no elements")
        if not step.is_scalar(1) and broadcast(value.shape, out.shape) != out.shape:
            raise Break(f"the shape {value.shape} does not broadcast to {out.shape}")
        if (
            isinstance(value, Access)
            and not step.is_parallel
            and len(out.shape) == len(value.shape) == 1
            and abs(out.strides[0]) != abs(value.strides[0])
        ):
            step.check = _check_apart
        return written(step, assigned(step, 1, out.dtype))


def assigned(step: Step, place: int, dtype: DType) -> Node:
    """An operand that is to be assigned to an array of this dtype."""
    value = step.operands[place]
    if step.is_scalar(place):
        if SCALAR_KINDS[value] == "c" and dtype.kind in "iuf":
            raise Break(f"it rounds a scalar to {dtype}")
        return step.node(place, dtype)
    check_cast(value.dtype, dtype)
    if not value.shape and dtype.kind in "iu" and not np.can_cast(value.dtype, dtype):
        raise Break(f"NumPy checks that a single value fits in {dtype}")
    step.limit([place])
    return step.node(place)


def _check_apart(recorder: Recorder, operands: tuple[Any, ...]) -> None:
    ends = []
    for array in map(recorder.keep, operands):
        form, address = recorder.target.form(array), recorder.target.address(array)
        ends += [address + n for n in extent(form.shape, form.strides, form.dtype.itemsize)]
    if ends[0] < ends[3] and ends[2] < ends[1]:
        raise Break("NumPy copies between such overlapping views without a buffer")


class _Settle(Rule):
    """Storing a pending value in an array that was made for it."""

    _writes, counts = True, False

    def _build(self, step: Step, params: Any) -> None:
        step.graph.write(*step.operands)


VIEW, ASSIGN, SETTLE = _View("view"), _Assign("assignment"), _Settle("settle")


def view_of(array: Any, parts: tuple[Any, ...]) -> Any:
    """The place that a basic index assigns to; None if the index does not fit."""
    try:
        # With an ellipsis, even one element is a view.
        return array[parts if Ellipsis in parts else (*parts, Ellipsis)]
    except (IndexError, ValueError, OverflowError):
        return None


# Operators


def _operator(name: str, function: Function) -> Elementwise:
    return (Power if name == "pow" else Elementwise)(name, function)


_ARITHMETIC = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "divide",
    "pow": "pow",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "lshift": "bitwise_left_shift",
    "rshift": "bitwise_right_shift",
}
_OTHERS = {
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
    "neg": "negative",
    "pos": "positive",
    "invert": "bitwise_invert",
    "abs": "abs",
}
OPERATORS: dict[str, Rule] = {
    short: _operator(name, getattr(operator, f"__{short}__"))
    for short, name in (_ARITHMETIC | _OTHERS).items()
} | {
    f"i{short}": InPlace(_operator(name, getattr(operator, f"__i{short}__")))
    for short, name in _ARITHMETIC.items()
}
"""By the name of the special method, without its underscores."""

SQUARE = Power("pow", operator.pow)
SQUARE.is_square = True
