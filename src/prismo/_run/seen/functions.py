"""Functions, methods and operators that try the device, and leave to NumPy what it cannot do."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from ... import _fusion
from ..._values.errors import HostFallbackError
from ..._values.host_policy import host_allowed
from .. import tracebacks
from . import backend, doubles, extremes, host, names, singles
from .backend import DTYPES, Callee, Options
from .host import NUMBERS, PLAIN

_NUMERIC_CLASSES = frozenset((*NUMBERS, np.bool))
_MAX_DEPTH = 32
_NO_ARRAY = "none of its arguments is on the device"
_UNFIT = "an argument is of a class or a dtype that the device does not have"
_SOLVING = "a library is calling back, and wants the result on the host"
EXTREME = "single precision cannot hold one of its numbers"
WATCHED = "floating-point errors are to be raised or reported, which only NumPy does"
_UNHEARD = frozenset(("ignore", "warn"))


_ON_DEVICE, _SCALAR, _ON_HOST, _IS_UNFIT = 1, 2, 4, 8
"""What may be among arguments: the device's arrays, its scalars, NumPy's arrays, and others."""


def _survey(values: Iterable[Any], depth: int = 0) -> int:
    device, found = backend.chosen, 0
    for value in values:
        cls = type(value)
        if cls is device.array_class:
            found |= _SCALAR if device.is_scalar(value) else _ON_DEVICE
        elif cls in PLAIN:
            found |= _IS_UNFIT * (cls is str and value[:1] == ">")  # A dtype's other byte order.
        elif cls is np.ndarray:
            found |= _ON_HOST if value.dtype in DTYPES else _IS_UNFIT
        elif isinstance(value, list | tuple) and depth < _MAX_DEPTH:
            found |= 0 if NUMBERS.issuperset(map(type, value)) else _survey(value, depth + 1)
        elif cls is device.native_class:
            found |= _ON_DEVICE
        elif cls is type:
            found |= _IS_UNFIT * (value not in _NUMERIC_CLASSES)
        elif cls is not slice and cls is not device.dtype_class:
            found |= _IS_UNFIT * (not isinstance(value, np.dtype) or value not in DTYPES)
    return found


def holds_device_arrays(value: Any) -> bool:
    return bool(_survey((value,)) & _ON_DEVICE)


def _refusal(error: Exception) -> str:
    if isinstance(error, HostFallbackError):
        raise error
    return f"the device refuses the call ({type(error).__name__}: {error})"


def _on_host(
    name: str, f: Callee, args: Any, options: Options, reason: str, narrows: bool = False
) -> Any:
    if reason is not _NO_ARRAY and not host_allowed.get():
        raise HostFallbackError(
            f"{name} needs the host, which no_host_fallback() forbids: {reason}"
        )
    return host.called(name, f, args, options, reason, narrows)


class Errors:
    may_be_set = False
    """Whether the program has used `np.errstate` or `np.seterr`. Asking NumPy is slow."""


def is_watched() -> bool:
    """Whether a floating-point error would do more than print a warning."""
    if Errors.may_be_set and not _UNHEARD.issuperset(np.geterr().values()):
        return True
    return _fusion.may_raise()


def why_exact(name: str, args: Any, options: Options) -> str:
    """Why a call has to be just what it is under NumPy, in doubles too, if it has."""
    device = backend.chosen
    if host.is_differencing():
        return _SOLVING
    if is_watched() and host_allowed.get() and name.rpartition(".")[2] not in names.MOVING:
        reason = WATCHED
    elif device.has_doubles:
        return ""
    elif extremes.are_among((*args, *options.values()), name):
        reason = "" if singles.are_meant(name, args, options) else EXTREME
    else:
        return ""
    return "" if device.is_at_work() else reason


def exactly(name: str, f: Callee, args: Any, options: Options, reason: str) -> Any:
    """NumPy's result, or `doubles.A_VIEW` for one that the device had better give."""
    if backend.chosen.has_doubles:
        return _on_host(name, f, args, options, reason)
    narrows = not any(map(doubles.holds_doubles, (*args, *options.values())))
    call = partial(_on_host, name, f, reason=reason, narrows=narrows)
    return doubles.computed(call, args, options, name)


class Function:
    """One of NumPy's, with its name, its documentation and its signature."""

    def __init__(self, name: str, real: Any, own: Callee | None) -> None:
        self._name, self.__wrapped__ = name, real
        self._own = None if name in names.NUMPY_S else own
        self._creates = name in names.CREATING
        self._first_output = 64 if name in names.WITHOUT_OUT else 2
        last = name.rpartition(".")[2]
        self._keeps_first = last in names.WRITING or last in names.VIEWING
        self.__doc__, self.__module__ = real.__doc__, getattr(real, "__module__", "numpy")

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        try:
            if not (options or self._creates) and NUMBERS.issuperset(map(type, args)):
                return host.called(self._name, self.__wrapped__, args, options, _NO_ARRAY)
            return self._result(args, options)
        except BaseException:
            tracebacks.hide()
            raise

    def _result(self, args: tuple[Any, ...], options: Options) -> Any:
        if "like" in options and type(options["like"]) is backend.chosen.array_class:
            del options["like"]
        name, found = self._name, _survey((*args, *options.values()) if options else args)
        if name in names.DESCRIBING:
            return self.__wrapped__(*map(host.likeness, args), **options)
        if name in doubles.CONCERNED and not backend.chosen.has_doubles:
            args, options = doubles.arguments(name, args, options)
        reason, is_view = self._why_not(found, args, options), False
        if reason is not _NO_ARRAY and (why := why_exact(name, args, options)):
            result = exactly(name, self.__wrapped__, args, options, why)
            if not (is_view := result is doubles.A_VIEW):
                return result
        if not reason or (is_view and reason is _SOLVING):
            try:
                result = backend.chosen.run(name, self._own, args, options)  # type: ignore[arg-type]
                return bool(result) if name in names.GIVING_BOOLEANS else result
            except Exception as error:  # If the call is at fault, NumPy says so in its own words.
                reason = _refusal(error)
                if doubles.are_mixed((*args, *options.values())):  # Perhaps for an unsafe cast.
                    result = exactly(name, self.__wrapped__, args, options, reason)
                    if result is not doubles.A_VIEW:
                        return result
        return _on_host(name, self.__wrapped__, args, options, reason)

    def _why_not(self, found: int, args: Any, options: Options) -> str:
        if not (found & _ON_DEVICE or found & (_SCALAR | _ON_HOST) == _SCALAR or self._creates):
            return _NO_ARRAY
        if self._own is None:
            return "the device has no such function"
        if found & _IS_UNFIT:
            return _UNFIT
        if host.is_solving():
            return _SOLVING
        if found & _ON_HOST:
            places = (*args[: self._keeps_first], *args[self._first_output :], options.get("out"))
            if _survey(places) & _ON_HOST or self._name in names.KEEPING_ALL:
                return "it may write to an array that is on the host"
        return ""

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("__wrapped__"), name)

    def __reduce__(self) -> tuple[Any, ...]:
        return itemgetter(0), ((self.__wrapped__,),)

    def __copy__(self) -> Function:
        return self

    def __deepcopy__(self, memo: object) -> Function:
        return self

    def __repr__(self) -> str:
        return repr(self.__wrapped__)


class Ufunc(Function):
    def __init__(self, name: str, real: np.ufunc, own: Callee | None) -> None:
        super().__init__(name, real, own)
        self._first_output, self._methods = real.nin, dict[str, Function]()

    def _method(self, name: str) -> Function:
        if (found := self._methods.get(name)) is None:
            real, own = (
                getattr(self.__wrapped__, name),
                backend.chosen.ufunc_method(self._name, name),
            )
            found = self._methods[name] = Function(f"{self._name}.{name}", real, own)
        return found

    def accumulate(self, /, *args: Any, **options: Any) -> Any:
        return self._method("accumulate")(*args, **options)

    def at(self, /, *args: Any, **options: Any) -> Any:
        return self._method("at")(*args, **options)

    def outer(self, /, *args: Any, **options: Any) -> Any:
        return self._method("outer")(*args, **options)

    def reduce(self, /, *args: Any, **options: Any) -> Any:
        return self._method("reduce")(*args, **options)

    def reduceat(self, /, *args: Any, **options: Any) -> Any:
        return self._method("reduceat")(*args, **options)


class Indexer(Function):
    """Such as `mgrid` and `r_`, which take a subscript for their arguments."""

    def __init__(self, name: str, real: Any, own: Any) -> None:
        super().__init__(name, real, own)
        self._function = Function(name, real.__getitem__, getattr(own, "__getitem__", None))

    def __getitem__(self, key: Any) -> Any:
        return self._function(key)


def method(name: str, own: Callee | None) -> Function:
    """An array's method, as a function of the array."""
    return Function(f".{name}", partial(_numpy_s_method, name), own)


def _numpy_s_method(name: str, array: Any, /, *args: Any, **options: Any) -> Any:
    return getattr(array, name)(*args, **options)


def operated(name: str, operator: Callee, own: Callee, first: Any, second: Any) -> Any:
    """A binary operator, of whose operands at least one is on the device."""
    is_reflected = type(first) is not backend.chosen.array_class
    found = _survey((other := first if is_reflected else second,))
    if found & _IS_UNFIT:
        if not is_reflected and _overrules(other):
            return NotImplemented
        reason = _UNFIT
    elif reason := why_exact(name, (first, second), {}):
        return exactly(name, operator, (first, second), {}, reason)
    elif (found & _ON_HOST or isinstance(other, np.generic)) and host.is_solving():
        reason = _SOLVING
    else:
        try:
            return own(first, second)
        except Exception as error:
            reason = _refusal(error)
    return _on_host(name, operator, (first, second), {}, reason)


def pandas_priority(x: Any) -> int:
    """Above a table's, so that ``table * x`` comes to `operated`. A vector needs no help."""
    return 5000 if x.ndim > 1 else 0


def _overrules(other: Any) -> bool:
    """Whether NumPy would leave the operator to this operand, which may then keep our array."""
    return getattr(type(other), "__array_ufunc__", True) is None


def subscripted(operator: Callee, own: Callee, *args: Any) -> Any:
    """Reading or assigning an array's items."""
    try:
        return own(*args)
    except Exception as error:
        reason = _refusal(error)
    return _on_host(f".__{operator.__name__}__", operator, args, {}, reason)


def clip(
    own: Callee, a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, **options: Any
) -> Any:
    """Under these names, the bounds of a namespace's `clip` promote as NumPy's do."""
    low, high = options.pop("min", a_min), options.pop("max", a_max)
    return own(a, a_min=low, a_max=high, out=out, **options)
