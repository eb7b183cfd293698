"""Handing arrays to code that runs on the host, and taking NumPy's results back to the device."""

from __future__ import annotations

import copy
import operator
import threading
import weakref
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from functools import partial
from operator import is_, is_not
from types import EllipsisType, FunctionType, MethodType, NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import tracebacks
from . import backend, events, extremes, names, singles
from .backend import DTYPES, Callee, Options
from .extremes import Extremes
from .singles import widened

NUMBERS = frozenset((bool, int, float, complex, *(dtype.type for dtype in DTYPES)))
NUMBERS |= {np.longlong, np.ulonglong}
PLAIN = NUMBERS | {str, bytes, range, NoneType, EllipsisType}
"""Classes whose instances hold no array."""
EXACT = PLAIN - singles.CLASSES
"""Those of them that never stand for a double."""

REAL: dict[int, Any] = {}
"""By the `id` of each of the mirror's functions and modules, NumPy's own."""

_STORING = (
    *("_pickle.", "cloudpickle.", "dill.", "pickle.", "shelve.", "scipy.io."),
    *("h5py._hl.attrs.", "h5py._hl.files.", "h5py._hl.group."),
)
"""These modules write an array to a file in its own dtype, and write to no array."""
_MAPPINGS = dict, OrderedDict, defaultdict
_DOUBLES = np.dtype(float), np.dtype(complex)
_DOUBLE_CLASSES = float, complex, np.float64, np.complex128
_DOUBLE_NAMES = frozenset("d D f8 <f8 c16 <c16 float double complex float64 complex128".split())
_MAX_DEPTH, _MAX_ROUNDING = 16, 0.01


class _Solving(threading.local):
    call: Callable[[], Any] = NoneType
    """Gives the outermost call in progress during which all work is NumPy's."""
    differencing: Callable[[], Any] = NoneType
    """The same for a call that takes steps too small for the device's floats."""


_solving = _Solving()


def is_differencing() -> bool:
    return _solving.differencing() is not None


def differencing(call: partial[Any]) -> partial[Any]:
    if not (backend.chosen.has_doubles or is_differencing()):
        _solving.differencing = weakref.ref(call)
    return solving(call)


def is_solving() -> bool:
    """Whether a library is calling back for numbers, which it needs on the host and in doubles."""
    return _solving.call() is not None


def solving(call: partial[Any]) -> partial[Any]:
    """That holds for as long as this call lives, which is until it has been made."""
    if _solving.call() is None:
        _solving.call = weakref.ref(call)
    return call


def after_fork() -> None:
    """A child that cannot reach the device has NumPy do all of its work."""
    if not backend.chosen.survives_fork():
        _solving.call = _Solving.call = object


def unseen(f: Callee, /, *args: Any, **options: Any) -> Any:
    """A call whose frames of ours are in no traceback."""
    try:
        return f(*args, **options)
    except BaseException:
        tracebacks.hide()
        raise


def lent(x: Any, name: str) -> Any:
    """A view of an array on the device, or the scalar that it stands for."""
    device = backend.chosen
    with events.told("to host", name, nbytes=x.nbytes):
        values = device.lent(x)
    if not device.is_scalar(x):
        if not singles.stands_for_doubles(x):
            return values
        singles.Elements.are_out = True
        return _in_doubles(values) if f"{name}.".startswith(_STORING) else values
    return values.astype(singles.seen_dtype(x))[()]


def likeness(value: Any) -> Any:
    """NumPy's counterpart of a value, with its class, dtype and shape but none of its numbers."""
    cls, device = type(value), backend.chosen
    if cls is device.array_class:
        zero = np.zeros((), singles.seen_dtype(value))
        return zero[()] if device.is_scalar(value) else np.broadcast_to(zero, value.shape)
    return singles.seen_dtype(value) if cls is device.dtype_class else REAL.get(id(value), value)


class Handover:
    """The arguments of one call, with NumPy's arrays in the place of the device's."""

    def __init__(self, name: str, args: Any, options: Options) -> None:
        self._name, self._device = name, backend.chosen
        self._is_for_numpy = name.startswith("numpy")
        self._kept = PLAIN if self._is_for_numpy or self._device.has_doubles else EXACT
        self.has_callback = any(map(_is_callback, (*args, *options.values())))
        self.has_objects = self.has_doubles = False
        self.arrays: list[Any] = []
        """All that the callee is given, wherever they came from."""
        self._made: dict[int, Any] = {}
        self._originals: dict[int, Any] = {}
        self._copies: list[tuple[Any, Any, Any]] = []
        """Each list or dict, its copy, and what the copy held at first."""
        self.args = [self._converted(value, 0) for value in args]
        self.options = {key: self._converted(value, 0) for key, value in options.items()}

    def _converted(self, value: Any, depth: int) -> Any:
        cls = type(value)
        if cls in self._kept:
            return value
        if id(value) in self._made:
            return self._made[id(value)]
        new = value
        if cls is self._device.array_class:
            new = lent(value, self._name)
            self.has_doubles |= value.dtype in _DOUBLES
            self.arrays += [new] * (type(new) is np.ndarray)
        elif cls in singles.CLASSES:
            new = value.astype(widened(value.dtype)) if singles.Elements.are_out else value
        elif cls is np.ndarray:
            self.has_doubles |= value.dtype in _DOUBLES or value.dtype not in DTYPES
            self.arrays.append(value)
        elif cls is slice:
            parts = value.start, value.stop, value.step
            new = slice(*[self._converted(part, depth) for part in parts])
        elif cls is list or cls in _MAPPINGS or cls is tuple or hasattr(cls, "_make"):
            new = self._container(value, depth + 1) if depth < _MAX_DEPTH else value
        elif (new := likeness(value)) is value:
            self.has_objects |= not isinstance(value, type | np.dtype | FunctionType | MethodType)
        if new is not value:
            self._made[id(value)], self._originals[id(new)] = new, value
        return new

    def _container(self, value: Any, depth: int) -> Any:
        cls = type(value)
        items = value.values() if cls in _MAPPINGS else value
        if self._kept.issuperset(map(type, items)):
            return value
        is_mutable = not isinstance(value, tuple)
        if is_mutable and self.has_callback and not self._is_for_numpy:
            return value  # It may be meant for the callback, which has to get this very one.
        self._made[id(value)] = value  # It may hold itself.
        found = [self._converted(item, depth) for item in items]
        if all(map(is_, found, items)):
            return value
        if not is_mutable:
            return getattr(cls, "_make", tuple)(found)
        new: Any = found if cls is list else copy.copy(value)
        if cls is not list:
            new.update(zip(value, found, strict=True))
        self._copies.append((value, new, _contents(new)))
        return new

    def widen(self) -> None:
        """With doubles where the device's default has made singles, for a callee that reads."""
        self.change(_in_doubles)

    def take_back_tuples(self) -> None:
        """Their arrays of singles are for a callback, and are better left the device's."""

        def restored(value: Any) -> Any:
            if type(value) is not tuple:
                return value
            return tuple(self.original(x) if _has_singles(x) else x for x in value)

        self.args = list(map(restored, self.args))
        self.options = {key: restored(value) for key, value in self.options.items()}

    def change(self, how: Callable[[NDArray[Any]], NDArray[Any]]) -> None:
        """Replace each such array among the arguments."""

        def changed(value: Any) -> Any:
            return how(value) if _has_singles(value) else value

        self.args = list(map(changed, self.args))
        self.options = {key: changed(value) for key, value in self.options.items()}

    def original(self, value: Any) -> Any:
        return value if isinstance(value, np.dtype) else self._originals.get(id(value), value)

    def call(self, f: Callee) -> partial[Any]:
        """What makes the call. It has a frame of its own only if there is work to do afterwards."""
        call = partial(f, *self.args, **self.options)
        return partial(unseen, self._with_copies, call) if self._copies else call

    def _with_copies(self, call: Callable[[], Any]) -> Any:
        try:
            return call()
        finally:
            for value, new, before in self._copies:
                if len(after := _contents(new)) != len(before) or any(map(is_not, after, before)):
                    self._write_back(value, new)

    def _write_back(self, value: Any, new: Any) -> None:
        if type(value) is list:
            value[:] = map(self.original, new)
        else:
            value.clear()
            value.update(zip(new, map(self.original, new.values()), strict=True))


def _has_singles(value: Any) -> bool:
    is_single = type(value) is np.ndarray and value.dtype.type in singles.CLASSES
    return is_single and not backend.chosen.has_doubles


def _in_doubles(values: NDArray[Any]) -> NDArray[Any]:
    return values.astype(widened(values.dtype))


def _normalized(chances: NDArray[Any]) -> NDArray[Any]:
    total = (doubles := _in_doubles(chances)).sum(-1, keepdims=True)
    np.divide(doubles, total, out=doubles, where=abs(total - 1) < 1e-5)
    return doubles


def _contents(container: Any) -> list[Any]:
    return [*container] if type(container) is list else [*container, *container.values()]


def _is_callback(value: Any) -> bool:
    is_class = isinstance(value, type) or type(value) is backend.chosen.dtype_class
    return callable(value) and not is_class and id(value) not in REAL


def called(
    name: str, f: Callee, args: Any, options: Options, reason: str, narrows: bool = False
) -> Any:
    """The result of one of NumPy's functions, with its new arrays on the device.

    With `narrows`, the doubles among its arguments are only copies of the device's singles.
    """
    is_quick = not (options or events.listeners) and NUMBERS.issuperset(map(type, args))
    if is_quick and type(result := f(*args)) in PLAIN:
        return result
    given = Handover(full := f"numpy.{name}".replace("..", ".ndarray."), args, options)
    stays = is_solving() or (given.has_objects and name not in names.COPYING)
    if not is_quick:
        result = _made(given, full, f, reason)
    if type(result) in PLAIN:
        return result
    is_text = name in names.READING_TEXT
    keeps_doubles = (
        backend.chosen.has_doubles
        or name in names.READING_DATA
        or (not is_text and ((given.has_doubles and not narrows) or given.has_objects))
        or any(map(_asks_for_doubles, (f, *args, *options.values())))
    )
    is_meant = backend.chosen.has_doubles or _means_singles(name, args, options)

    def moved(values: NDArray[Any]) -> Any:
        x = uploaded(values if keeps_doubles else _narrowed(values, full, narrows), full)
        backend.chosen.declare(x, is_meant and values.dtype not in _DOUBLES)
        return x

    return _taken_in(result, given, None if stays else moved)


def _means_singles(name: str, args: Any, options: Options) -> bool:
    """Whether NumPy has a reason for singles other than that it was given the device's."""
    return not has_stand_ins((*args, *options.values())) or singles.are_meant(name, args, options)


def has_stand_ins(values: Any, depth: int = 0) -> bool:
    return any(
        depth < _MAX_DEPTH and has_stand_ins(x, depth + 1)
        if type(x) in (list, tuple)
        else singles.may_stand_for_doubles(x)
        for x in (() if EXACT.issuperset(map(type, values)) else values)
    )


def _made(given: Handover, name: str, f: Callee, reason: str) -> Any:
    if name.endswith("fit"):  # Its cut-off would take the rounding of singles for the data's.
        given.widen()
    elif name.endswith("multinomial"):  # Chances that were rounded may add up to more than 1.
        given.change(_normalized)
    elif name.endswith(".choice") and not backend.chosen.has_doubles:
        if type(given.options.get("p")) in (list, tuple, np.ndarray):
            given.options["p"] = _normalized(np.asarray(given.options["p"], float))
        elif given.args[3:] and type(given.args[3]) in (list, tuple, np.ndarray):
            given.args[3] = _normalized(np.asarray(given.args[3], float))
    with events.told("host", name, reason):  # A traceback would keep a variable's call alive.
        return (solving(given.call(f)) if given.has_callback else given.call(f))()


def taking_back(call: Callable[[], Any], given: Handover, name: str) -> partial[Any]:
    """For a package that answers singles with singles, which then stand for doubles too."""

    def moved(values: NDArray[Any]) -> Any:
        return uploaded(values, name) if _has_singles(values) else values

    # Built of compiled functions, so that the package finds no frame between it and its caller.
    taken = partial(_taken_in, given=given, moved=moved)
    return partial(next, map(taken, map(operator.call, [call])))


def _taken_in(value: Any, given: Handover, moved: Callable[[NDArray[Any]], Any] | None) -> Any:
    if (own := given.original(value)) is not value or moved is None:
        return own
    cls = type(value)
    if cls is tuple or cls is list or hasattr(cls, "_make"):
        if any(value is x for x in given.args) or PLAIN.issuperset(map(type, value)):
            return value
        return getattr(cls, "_make", cls)(_taken_in(x, given, moved) for x in value)
    return moved(value) if cls is np.ndarray and _can_move(value, given.arrays) else value


def uploaded(values: NDArray[Any], name: str) -> Any:
    with events.told("to device", name, nbytes=values.nbytes):
        return backend.chosen.uploaded(values)


def _can_move(values: NDArray[Any], arguments: list[Any]) -> bool:
    """A view has to stay with what it shows."""
    if any(values is x or np.may_share_memory(values, x) for x in arguments):
        return False
    return bool(values.ndim and values.dtype in DTYPES and values.flags.writeable)


def _asks_for_doubles(value: Any) -> bool:
    if type(value) is str:
        return value in _DOUBLE_NAMES
    if isinstance(value, np.dtype):
        return np.dtype(value) in _DOUBLES
    return isinstance(value, type) and value in _DOUBLE_CLASSES


def _narrowed(values: NDArray[Any], name: str, is_exact: bool) -> NDArray[Any]:
    """In single precision, unless that cannot hold numbers of their size."""
    last = name.rpartition(".")[2]
    keeps_tiny = is_exact or Extremes.are_written or last == "logspace"
    if (single := extremes.narrowed(values, keeps_tiny, last)) is values:
        return values
    if last in names.READING_TEXT:
        with np.errstate(all="ignore"):  # Dates, times and serial numbers would lose their steps.
            if (abs(values - single) > _MAX_ROUNDING).any():
                return values
    if last in names.UNIT_DRAWS:
        np.minimum(single, np.nextafter(np.float32(1), 0), out=single)
    return single if single.any() or not values.any() else values
