"""Rules for functions whose first arguments are arrays, and whose others are part of the key."""

from __future__ import annotations

from collections.abc import Sequence
from types import NoneType
from typing import Any

import numpy as np

from ..costs import Price
from ..ir.maps import DTYPES, DType, Shape, is_turned, packed
from ..ir.nodes import Node, strides_of
from ..targets.base import Target
from ..trace.classes import INTEGERS
from ..trace.recorder import Recorder
from ..trace.step import Break, Step
from .base import ANOTHER_S, UNUSUAL_FORM, Function, Rule, accepts

ONLY_ELEMENTWISE = "this backend's kernels do only elementwise work"
_SIMPLE = INTEGERS | {bool, str, type, NoneType}
_FLOATS = frozenset((float, np.float32, np.float64))
DTYPE_CLASSES: set[type] = set()
"""Those of the libraries that have their own."""


def frozen(value: Any) -> Any:
    """A key that tells 1 from 1.0 and True, and 0.0 from -0.0."""
    cls = type(value)
    if cls in _SIMPLE:
        return cls, value
    if (cls is tuple or cls is list) and len(value) <= 64:
        return cls, tuple(map(frozen, value))
    if cls in _FLOATS:
        return cls, float(value).hex()
    if issubclass(cls, np.dtype) and not value.metadata:
        return cls, value
    if cls in DTYPE_CLASSES:
        return cls, value
    raise Break(UNUSUAL_FORM)


def thawed(key: Any) -> Any:
    cls, value = key
    if cls is tuple or cls is list:
        return cls(map(thawed, value))
    return cls(float.fromhex(value)) if cls in _FLOATS else value


class General(Rule):
    """What only some targets' kernels do."""

    price = Price(2500)
    arrays = 1
    """How many of the first arguments are operands."""
    names: Sequence[str] = ()
    """Those of the others, in their order."""
    keywords: Sequence[str] = ()
    is_positional = True
    takes_subclasses = False

    def __init__(self, name: str, function: Function, model: Function, library: Target | None):
        """`model` is NumPy's function. A method is for any `library`."""
        super().__init__(name, function)
        self.model, self.library = model, library
        self.owner: Any = function
        """What the library's namespace has: for a ufunc's method, the ufunc."""

    def is_for(self, target: Target) -> bool:
        if self.library is None:
            return target.is_general
        is_own = target.is_general and self.library.array_class is target.array_class
        return is_own and accepts(target, self.owner, target.device())

    def is_wanted(self, recorder: Recorder, args: Sequence[Any]) -> bool:
        """Whether a call is large enough to record."""
        return bool(recorder.wants(args[:1]) or recorder.wants(args[: self.arrays]))

    def call(self, recorder: Recorder, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if len(args) < self.arrays:
            return self._refuse(recorder)
        return self.recorded(recorder, args[: self.arrays], args[self.arrays :], options)

    def recorded(self, recorder: Recorder, operands: Any, others: Any, options: Any) -> Any:
        try:
            params = (
                frozen(others) if others else None,
                frozen((*options.items(),)) if options else None,
            )
        except Break as stop:
            return self._refuse(recorder, str(stop))
        return recorder.record(self, operands, params)

    def _build(self, step: Step, params: Any) -> Node | None:
        if not step.target.is_general:
            raise Break(ONLY_ELEMENTWISE)
        if not self.is_for(step.target):
            raise Break(ANOTHER_S)
        others, options = (
            thawed(params[0]) if params[0] else (),
            dict(thawed(params[1])) if params[1] else {},
        )
        given = dict(zip(self.names, others, strict=False))
        if len(others) > len(self.names) or options.keys() - (
            {*self.names, *self.keywords} - given.keys()
        ):
            raise Break(UNUSUAL_FORM)
        for place in range(self.arrays):
            operand = step.operands[place]
            if step.is_scalar(place) or not operand.shape or 0 in operand.shape:
                raise Break("it is given a scalar, or an array that is empty or 0-d")
            if not (self.takes_subclasses or step.is_plain(place)):
                raise Break("it is given an array of a subclass")
        step.limit(range(len(step.operands)))
        return self.value(step, Call(self, step.target, others, options, given | options))

    def value(self, step: Step, call: Call) -> Node | None:
        raise NotImplementedError


def require_numpy(step: Step) -> None:
    if step.target.array_class is not np.ndarray:
        raise Break("only the kernels for NumPy's arrays do it")


class OnNumPy(General):
    """A function whose rule follows NumPy's own steps, which another library need not take."""

    def _build(self, step: Step, params: Any) -> Node | None:
        require_numpy(step)
        return super()._build(step, params)


class Call(dict[str, Any]):
    """The other arguments, by name."""

    def __init__(
        self, rule: General, target: Target, others: Any, options: Any, named: dict[str, Any]
    ) -> None:
        super().__init__(named)
        self._rule, self._target, self._others, self._options = rule, target, others, options

    def without_first(self) -> Call:
        return Call(self._rule, self._target, self._others[1:], self._options, self)

    def unguarded(self, *arrays: Any) -> Any:
        """NumPy's result, for arguments that have been `tried`."""
        return self._rule.model(*arrays, *self._others, **self._options)

    def tried(self, *arrays: Any, **changes: Any) -> Any:
        """The library's result for small arrays. That shows the dtype, and any mistake."""
        pairs = zip(self._rule.names, self._others, strict=False)
        others = [changes.get(name, value) for name, value in pairs]
        options = {name: changes.get(name, value) for name, value in self._options.items()}
        try:
            with np.errstate(all="ignore"):
                result = self._rule.model(*(args := (*arrays, *others)), **options)
                result = self._target.adjusted(self._rule.function, args, options, result)  # type: ignore[arg-type]
        except Exception as error:
            raise Break(f"the library refuses it ({type(error).__name__})") from None
        if not isinstance(result, np.ndarray | np.generic) or result.dtype not in DTYPES:
            raise Break("no kernel gives its kind of result")
        return result


def small(node: Node, dtype: DType | None = None) -> Any:
    """An array like a value, with at most 2 elements along each axis."""
    shape = tuple(min(length, 2) for length in node.shape)
    strides = strides_of(node)
    own = tuple(length if step else 1 for length, step in zip(shape, strides, strict=True))
    order = node.order or (strides if is_turned(node.shape, strides) else ())
    form = packed(node.dtype if dtype is None else dtype, own, order)
    array = np.ndarray(form.shape, form.dtype, strides=form.strides)
    array[...] = 1
    return array if own == shape else np.broadcast_to(array, shape)


def order_of(step: Step, example: Any) -> Shape:
    if example.flags.c_contiguous:
        return ()
    if not step.target.traits.keeps_layout:
        raise Break("its result may not be in C order")
    return example.strides  # type: ignore[no-any-return]


def axes_of(axis: Any, ndim: int) -> tuple[int, ...]:
    """For an argument that the library has taken."""
    given = range(ndim) if axis is None else axis if type(axis) in (tuple, list) else [axis]
    if not INTEGERS.issuperset(map(type, given)):
        raise Break(UNUSUAL_FORM)
    return tuple(int(n) % ndim for n in given)
