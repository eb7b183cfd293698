"""The object that a fused function gets in place of an array."""

from __future__ import annotations

import copy
import math
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from array_api_compat import array_namespace

from ...._values.deferred import Deferred
from ...ir.maps import Shape
from ...ir.operations import STANDARD
from ...trace.pending import Pending
from ...trace.rules import OPERATORS, Rule
from ...trace.standard import COMPLEX_METHODS, METHODS, NAMES, rule_for

if TYPE_CHECKING:
    from .recording import Recording

Method = Callable[..., Any]

UFUNCS = {f: name for name in STANDARD if isinstance(f := getattr(np, name), np.ufunc)}


def _method(name: str, function: Callable[..., Any], rule: Rule | None = None) -> Method:
    def method(self: StandIn, *args: Any) -> Any:
        return self._recording.apply(name, function, (self, *args), None, rule)

    return method


def _reflected(name: str, function: Callable[..., Any], rule: Rule | None = None) -> Method:
    def method(self: StandIn, other: Any) -> Any:
        return self._recording.apply(name, function, (other, self), None, rule)

    return method


def _operator(short: str, form: Callable[..., Method] = _method) -> Method:
    rule = OPERATORS.get(short)
    name = short if rule is None else rule.name + "=" * rule.writes
    return form(name, getattr(operator, f"__{short}__"), rule)


def _operators(short: str) -> tuple[Method, Method, Method]:
    """An operator in its plain, reflected and in-place forms."""
    return _operator(short), _operator(short, _reflected), _operator(f"i{short}")


def _part(name: str) -> Method:
    return _method(name, operator.attrgetter(name), rule_for(name, None))


def _setter(name: str) -> Callable[[StandIn, Any], None]:
    def assign(array: Any, value: Any) -> None:
        setattr(array, name, value)

    return _method(f".{name} assignment", assign)


class StandIn(Deferred):
    """Its `_value` is a `Pending`, or a real array, to which writes may be pending."""

    __slots__ = ("__weakref__", "_recording", "_value")
    __hash__ = None  # type: ignore[assignment]

    _watched: ClassVar[Sequence[ModuleType]] = ()
    """The namespaces whose functions must be told about stand-ins; see `watching`."""

    def __init__(self, recording: Recording, value: Any) -> None:
        self._recording, self._value = recording, value

    @property
    def _array(self) -> Any:
        """None while it has no memory."""
        return self._value.array if type(self._value) is Pending else self._value

    @staticmethod
    def _namespace_for(asker: str) -> ModuleType:
        """The namespace that a module of this name would get for a real array."""
        raise NotImplementedError

    @staticmethod
    def _lend(array: Any) -> tuple[Any, Any]:
        """The array for other code to keep, and what lives as long; None for its owner."""
        return array, None

    @staticmethod
    def _taken_back(value: Any) -> Any:
        """The array that `_lend` was given, if this is what it gave for it."""
        return value

    def _apply(
        self, name: str, function: Callable[..., Any], args: tuple[Any, ...], options: Any
    ) -> Any:
        rule = rule_for(name, function) if name in NAMES else None
        return self._recording.apply(name, function, args, options, rule)

    def _read(self) -> Any:
        recording = self._recording
        if not recording.finished:
            with recording.lock:
                recording.flush()
                if recording.report is not None:
                    recording.report.interruption("a conversion", "other code needs the values")
        return recording.keep(self._value)

    def _share(self) -> Any:
        recording = self._recording
        if recording.finished:
            return self._read()
        with recording.lock:
            lent, keeper = self._lend(self._read())
            recording.expose(self._array, keeper)
            return lent

    def _example(self) -> Any:
        return self._recording.example(self._value)

    # Attributes

    def _shape(self) -> Shape:
        return (self._value.node if self._array is None else self._array).shape  # type: ignore[no-any-return]

    def _dtype(self) -> Any:
        if self._array is None:
            return self._recording.target.public(self._value.node.dtype)
        return self._array.dtype

    shape = property(_shape, _setter("shape"))
    dtype = property(_dtype, _setter("dtype"))
    real = property(_part("real"), _setter("real"))
    imag = property(_part("imag"), _setter("imag"))
    flat = property(_method("flat", operator.attrgetter("flat")), _setter("flat"))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def device(self) -> Any:
        return self._example().device

    def __getattr__(self, name: str) -> Any:
        # NumPy would take ``__array_interface__`` as leave to use the memory behind our back.
        if name.startswith("_"):
            raise AttributeError(f"a stand-in for an array has no attribute {name!r}")
        if self._recording.finished:
            return getattr(self._read(), name)
        if name in ("itemsize", "nbytes") or not hasattr(self._recording.target.array_class, name):
            return getattr(self._example(), name)
        member = getattr(self._recording.target.array_class, name)
        if not callable(member):
            return self._apply(name, operator.attrgetter(name), (self,), None)
        rule = METHODS.get(name) or (COMPLEX_METHODS.get(name) if self.dtype.kind == "c" else None)

        def method(*args: Any, **options: Any) -> Any:
            return self._recording.apply(f".{name}", member, (self, *args), options, rule)

        return method

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None:
            array_namespace(self._example(), api_version=api_version)  # It checks the version.
        asker = sys._getframe(1).f_globals.get("__name__", "")
        return self._namespace_for(asker)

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
        return self.shape[0] if self.shape else len(self._example())

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    __copy__ = _method("copy", copy.copy)
    __getitem__ = _method("getitem", operator.getitem)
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

    __abs__ = _operator("abs")
    __neg__ = _operator("neg")
    __pos__ = _operator("pos")
    __invert__ = _operator("invert")
    __eq__ = _operator("eq")
    __ne__ = _operator("ne")
    __lt__ = _operator("lt")
    __le__ = _operator("le")
    __gt__ = _operator("gt")
    __ge__ = _operator("ge")
    __add__, __radd__, __iadd__ = _operators("add")
    __sub__, __rsub__, __isub__ = _operators("sub")
    __mul__, __rmul__, __imul__ = _operators("mul")
    __truediv__, __rtruediv__, __itruediv__ = _operators("truediv")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators("floordiv")
    __mod__, __rmod__, __imod__ = _operators("mod")
    __pow__, __rpow__, __ipow__ = _operators("pow")
    __and__, __rand__, __iand__ = _operators("and")
    __or__, __ror__, __ior__ = _operators("or")
    __xor__, __rxor__, __ixor__ = _operators("xor")
    __lshift__, __rlshift__, __ilshift__ = _operators("lshift")
    __rshift__, __rrshift__, __irshift__ = _operators("rshift")
    __matmul__, __rmatmul__, __imatmul__ = _operators("matmul")
    __divmod__, __rdivmod__ = _method("divmod", divmod), _reflected("divmod", divmod)


class NumPyLikeStandIn(StandIn):
    """For NumPy and CuPy, for whose arrays NumPy's functions give the library's own."""

    __slots__ = ()

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return self._apply_numpy_s(function, function, args, options)

    def _apply_numpy_s(self, function: Any, eager: Any, args: Any, options: Any) -> Any:
        name, rule = function.__name__, None
        if function.__module__ != "numpy":  # `numpy.emath.sqrt` is not the standard's.
            name = f"{function.__module__}.{name}"
        elif name in NAMES:
            rule = rule_for(name, function, promotes=name == "clip")
        return self._recording.apply(name, eager, args, options, rule)
