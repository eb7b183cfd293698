"""The object that a fused function gets in place of an array."""

from __future__ import annotations

import copy
import math
import operator
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import TYPE_CHECKING, Any
from weakref import ref

import numpy as np
from array_api_compat import array_namespace

from ...._values.deferred import Deferred
from ...ir.graph import BINARY, UNARY, DType, Node, Region, Shape

if TYPE_CHECKING:
    from ...trace.recorder import Recording

Method = Callable[..., Any]

UFUNCS = {f: name for name in UNARY | BINARY if isinstance(f := getattr(np, name), np.ufunc)}
# The methods that are functions of the standard. The others' names get a leading dot.
_METHODS = {"astype": "astype", "clip": "promoting clip", "round": "round"}


def _method(name: str, function: Callable[..., Any]) -> Method:
    def method(self: StandIn, *args: Any) -> Any:
        return self._recording.apply(name, function, (self, *args))

    return method


def _binary(name: str, function: Callable[..., Any]) -> Method:
    def method(self: StandIn, other: Any) -> Any:
        return self._recording.apply(name, function, (self, other))

    return method


def _reflected(name: str, function: Callable[..., Any]) -> Method:
    def method(self: StandIn, other: Any) -> Any:
        return self._recording.apply(name, function, (other, self))

    return method


def _operators(name: str, short: str) -> tuple[Method, Method, Method]:
    """An operator in its plain, reflected and in-place forms."""
    plain, in_place = getattr(operator, f"__{short}__"), getattr(operator, f"__i{short}__")
    return _binary(name, plain), _reflected(name, plain), _binary(f"{name}=", in_place)


def _setter(name: str) -> Callable[[StandIn, Any], None]:
    def assign(array: Any, value: Any) -> None:
        setattr(array, name, value)

    return _method(f".{name} assignment", assign)


class StandIn(Deferred):
    """It is one of three things, and the last two become the first when they get memory:

    - a real `_array`, to which writes may be pending;
    - a pending value, `_node`;
    - a view of a pending value: `_step` applied to `_parent`.

    In the first and the third, `_node` remembers the value, and `_as_of` when that was right.
    """

    __slots__ = (
        *("__weakref__", "_array", "_as_of", "_dtype", "_node", "_parent", "_recording"),
        *("_region", "_repeated_cost", "_shape", "_step", "_views"),
    )
    _dtype: DType
    _node: Node
    _shape: Shape
    _step: Any
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, recording: Recording, array: Any) -> None:
        self._recording, self._array = recording, array
        self._as_of: object = None
        self._parent: StandIn | None = None
        self._region: Region | None = None
        self._views: tuple[ref[StandIn], ...] = ()
        self._repeated_cost = 0
        if array is not None:
            self._refresh()

    def _refresh(self) -> None:
        self._shape, self._dtype, self._region = self._array.shape, self._array.dtype, None

    def _root(self) -> StandIn:
        return self if self._parent is None else self._parent._root()

    def _become(self, array: Any) -> None:
        self._array, self._parent = array, None
        # The value would keep the arrays that it was computed from alive.
        self._node = self._as_of = None  # type: ignore[assignment]
        for weak in self._views:
            if (view := weak()) is not None:
                step = view._step
                view._become(getattr(array, step) if isinstance(step, str) else array[step])
        self._views = ()

    def _apply(
        self, name: str, function: Callable[..., Any], args: tuple[Any, ...], options: Any
    ) -> Any:
        return self._recording.apply(name, function, args, options)

    def _read(self) -> Any:
        recording = self._recording
        if not recording.finished:
            with recording.lock:
                recording.flush()
                if recording.report is not None:
                    recording.report.interruption("a conversion", "other code needs the values")
        if self._array is None:
            raise RuntimeError("this array has no values: the fused call that made it failed")
        return self._array

    def _share(self) -> Any:
        recording = self._recording
        if recording.finished:
            return self._read()
        with recording.lock:
            lent, keeper = recording.backend.lend(self._read())
            recording.expose(self._array, keeper)
            return lent

    def _example(self) -> Any:
        if self._array is not None:
            return self._array
        backend = self._recording.backend
        if strides := self._recording.value(self).strides:
            return backend.empty(self._shape, self._dtype, strides)
        return backend.broadcast_to(backend.empty((), self._dtype), self._shape)

    # Attributes

    shape = property(operator.attrgetter("_shape"), _setter("shape"))
    dtype = property(operator.attrgetter("_dtype"), _setter("dtype"))

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def device(self) -> Any:
        return self._example().device

    def __getattr__(self, name: str) -> Any:
        # NumPy would take ``__array_interface__`` as leave to use the memory behind our back.
        if name.startswith("_"):
            raise AttributeError(f"a stand-in for an array has no attribute {name!r}")
        if self._recording.finished:
            return getattr(self._read(), name)
        if name in ("itemsize", "nbytes") or not hasattr(self._recording.backend.array_class, name):
            return getattr(self._example(), name)
        member = getattr(self._recording.backend.array_class, name)
        if not callable(member):
            return self._apply(name, operator.attrgetter(name), (self,), None)
        is_conj = name in ("conj", "conjugate") and self._dtype.kind == "c"
        label = "conj" if is_conj else _METHODS.get(name, f".{name}")

        def method(*args: Any, **options: Any) -> Any:
            # The standard's functions take `device=`, and the methods refuse it.
            known_as = f".{name}" if "device" in options else label
            return self._apply(known_as, member, (self, *args), options)

        return method

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None:
            array_namespace(self._example(), api_version=api_version)  # It checks the version.
        asker = sys._getframe(1).f_globals.get("__name__", "")
        return self._recording.backend.standard_namespace(asker)

    # Other libraries

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self._read(), dtype=dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "__call__" and ufunc in UFUNCS:
            return self._apply(UFUNCS[ufunc], ufunc, inputs, options)
        return self._apply(f"{ufunc.__name__}.{method}", getattr(ufunc, method), inputs, options)

    def __dlpack__(self, /, **options: Any) -> Any:
        return self._share().__dlpack__(**options)

    def __dlpack_device__(self, /) -> Any:
        return self._example().__dlpack_device__()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._share().__reduce_ex__(protocol)

    def __deepcopy__(self, memo: object) -> Any:
        return self.__copy__()

    def __len__(self) -> int:
        return self._shape[0] if self._shape else len(self._example())

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    __copy__ = _method("copy", copy.copy)
    __getitem__ = _binary("getitem", operator.getitem)
    __setitem__ = _method("setitem", operator.setitem)
    __delitem__ = _method("del", operator.delitem)
    __contains__ = _method("in", operator.contains)
    __bool__ = _method("bool", bool)
    __int__ = _method("int", int)
    __float__ = _method("float", float)
    __complex__ = _method("complex", complex)
    __index__ = _method("index", operator.index)
    __round__ = _method("round()", round)
    __repr__ = _method("repr", repr)
    __str__ = _method("str", str)
    __format__ = _method("format", format)

    __abs__ = _method("abs", operator.abs)
    __neg__ = _method("negative", operator.neg)
    __pos__ = _method("positive", operator.pos)
    __invert__ = _method("bitwise_invert", operator.invert)
    __eq__ = _method("equal", operator.eq)
    __ne__ = _method("not_equal", operator.ne)
    __lt__ = _method("less", operator.lt)
    __le__ = _method("less_equal", operator.le)
    __gt__ = _method("greater", operator.gt)
    __ge__ = _method("greater_equal", operator.ge)
    __add__, __radd__, __iadd__ = _operators("add", "add")
    __sub__, __rsub__, __isub__ = _operators("subtract", "sub")
    __mul__, __rmul__, __imul__ = _operators("multiply", "mul")
    __truediv__, __rtruediv__, __itruediv__ = _operators("divide", "truediv")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators("floor_divide", "floordiv")
    __mod__, __rmod__, __imod__ = _operators("remainder", "mod")
    __pow__, __rpow__, __ipow__ = _operators("pow", "pow")
    __and__, __rand__, __iand__ = _operators("bitwise_and", "and")
    __or__, __ror__, __ior__ = _operators("bitwise_or", "or")
    __xor__, __rxor__, __ixor__ = _operators("bitwise_xor", "xor")
    __lshift__, __rlshift__, __ilshift__ = _operators("bitwise_left_shift", "lshift")
    __rshift__, __rrshift__, __irshift__ = _operators("bitwise_right_shift", "rshift")
    __matmul__, __rmatmul__, __imatmul__ = _operators("matmul", "matmul")
    __divmod__, __rdivmod__ = _method("divmod", divmod), _reflected("divmod", divmod)


class NumPyLikeStandIn(StandIn):
    """For NumPy and CuPy, whose arrays have more than the standard asks for."""

    __slots__ = ()

    real = property(_method("real", operator.attrgetter("real")), _setter("real"))
    imag = property(_method("imag", operator.attrgetter("imag")), _setter("imag"))
    flat = property(_method("flat", operator.attrgetter("flat")), _setter("flat"))

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return self._apply(function_name(function), function, args, options)


def function_name(function: Any) -> str:
    """The name under which one of NumPy's functions is recorded."""
    name: str = function.__name__
    if function.__module__ != "numpy":  # `numpy.emath.sqrt` is not the standard's.
        return f"{function.__module__}.{name}"
    return "promoting clip" if name == "clip" else name
