"""CuPy. The user's code gets a subclass of its arrays, and CuPy's own functions get plain views.

Their memory is managed, so NumPy can have a view of it, and what a library writes needs no copy
back. While there is such a view, each operation waits for the device. Scalars are NumPy's own.
"""

from __future__ import annotations

import operator
import sys
import weakref
from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import Any

import array_api_compat.cupy as compat
import cupy as cp
import numpy as np
from numpy.typing import NDArray

from ..._selection import selector
from ..._values.errors import BackendUnavailableError
from ...namespaces import cupy as namespace
from . import backend, events, functions, host, modules, names
from .backend import DTYPES, Backend, Callee, Options
from .cupy_indices import INDEXING, SEQUENCES, as_array, checked, gathered, parts_of, read
from .uncompiled import is_program

_leases: weakref.WeakSet[Any] = weakref.WeakSet()
"""What keeps alive the views that NumPy has."""
_read_only: weakref.WeakValueDictionary[int, ndarray] = weakref.WeakValueDictionary()
_BASIC = frozenset((int, np.int64, slice, type(None), type(...)))
_REDUCTIONS = {"maximum": cp.max, "minimum": cp.min, "logical_and": cp.all, "logical_or": cp.any}
_INDICES = frozenset((int, np.int32, np.int64))
_LEAST_STREAK, _MAX_VIEWS = 16, 64
_SORTING = "argsort", "sort", ".argsort", ".sort"


class _Lease:
    def __init__(self, x: Any) -> None:
        self._owner, self.__array_interface__ = (
            x,
            {
                "version": 3,
                "data": (x.data.ptr, id(x) in _read_only),
                "shape": x.shape,
                "strides": x.strides,
                "typestr": x.dtype.str,
            },
        )
        _leases.add(self)


class _Streak:
    """Single elements, with no launch in between. After a few, the host goes to the memory itself.

    That moves their pages to the host, which is too costly for a boundary value at each time step.
    """

    def __init__(self) -> None:
        self._length, self._views = 0, dict[int, tuple[Any, NDArray[Any]]]()

    def end(self) -> None:
        self._length = 0
        self._views.clear()

    def view(self, x: Any) -> NDArray[Any] | None:
        self._length += 1
        if self._length < _LEAST_STREAK:
            return None
        if (found := self._views.get(id(x))) is None or found[1].shape != x.shape:
            if len(self._views) > _MAX_VIEWS:
                self._views.clear()
            found = self._views[id(x)] = x, backend.chosen.lent(x)
        return found[1]


_streak = _Streak()


class OnCuPy(Backend):
    native_class = cp.ndarray

    def __init__(self, xp: ModuleType, number: int) -> None:
        self.xp, self.array_class, self._device = xp, ndarray, cp.cuda.Device(number)

    def function(self, name: str) -> Callee | None:
        if name == "clip":
            return partial(functions.clip, namespace.clip)
        if name in _REPAIRED:
            return _REPAIRED[name]
        if name in ("put", "put_along_axis"):  # CuPy's would wrap an index, or store any of two.
            return None
        repaired, own, numpy_s = (_found(name, home) for home in (namespace, cp, np))
        is_repaired = repaired is not _found(name, compat) or name.startswith("linalg.")
        found = (repaired or own) if is_repaired else (own or repaired)
        # CuPy has some of NumPy's own functions, which would come back to the array.
        return None if found is numpy_s or name.startswith("random.") else found

    def ufunc_method(self, name: str, method: str) -> Callee | None:
        if method == "reduce" and name in _REDUCTIONS:
            return lambda array, axis=0, **options: _REDUCTIONS[name](array, axis, **options)
        return super().ufunc_method(name, method)

    def run(self, name: str, function: Callee, args: Any, options: Options) -> Any:
        _enter(self._device.id)
        views: dict[int, Any] = {}
        count = getattr(function, "nin", None) or names.ARRAY_COUNTS.get(name, 1)
        given = [_plain(x, views, name) for x in args]
        if _read_only:
            _check_outputs(name, args[count:], args, options)
        if name in names.JOINING:
            given[0] = list(map(as_array, given[0]))
        else:
            given[:count] = (as_array(x) if type(x) in SEQUENCES else x for x in given[:count])
        if options:
            options = {key: _plain(x, views, name) for key, x in options.items()}
            if options.get("dtype") in (bool, np.bool) and hasattr(function, "nin"):
                raise TypeError("CuPy would cast the operands to bool too")
            if name in _SORTING and options.get("kind") in ("heapsort", "mergesort", "quicksort"):
                del options["kind"]  # CuPy's one sort is stable.
        if check := INDEXING.get(name) or INDEXING.get(name.rpartition(".")[2]):
            check(*given, **options)
        try:
            result = function(*given, **options)
        finally:
            self.settle()
        if type(result) is list and name in names.GIVING_TUPLES:
            result = tuple(result)
        result = _adopted(result, views, name in names.KEEPING_AXES)
        if _read_only or name in names.GIVING_READ_ONLY:
            _protect(result, name, args, options)
        return result

    def lent(self, x: Any) -> NDArray[Any]:
        if not x.size:
            return np.empty(x.shape, x.dtype)
        runtime = cp.cuda.runtime
        if runtime.pointerGetAttributes(x.data.ptr).type != runtime.memoryTypeManaged:
            values: NDArray[Any] = x.get()  # The program has set an allocator of its own.
            values.flags.writeable = False
            return values
        self._device.synchronize()
        return np.asarray(_Lease(x)).view()  # NumPy lets only a view's `writeable` be set.

    def uploaded(self, values: NDArray[Any]) -> Any:
        _enter(self._device.id)
        return _adopted(cp.array(values), {}, True)

    def survives_fork(self) -> bool:
        try:
            self._device.synchronize()
        except cp.cuda.runtime.CUDARuntimeError:
            return False
        return True

    def settle(self) -> None:
        _streak.end()
        if _leases:
            self._device.synchronize()


def _enter(number: int) -> None:
    """Each thread has a current device of its own, which is at first number 0."""
    if number and cp.cuda.runtime.getDevice() != number:
        cp.cuda.Device(number).use()


def _found(name: str, home: ModuleType) -> Callee | None:
    with suppress(AttributeError):
        return operator.attrgetter(name)(home)  # type: ignore[no-any-return]
    return None


def _plain(value: Any, views: dict[int, Any], name: str) -> Any:
    """An argument as CuPy takes it. `views` gets each view with its array, by the view's `id`."""
    cls = type(value)
    if cls is ndarray:
        view = cp.ndarray.view(value, type=cp.ndarray)
        views[id(view)] = view, value
        return view
    if cls is np.ndarray:
        return _sent(value, name)
    if isinstance(value, list | tuple) and not host.PLAIN.issuperset(map(type, value)):
        return (list if isinstance(value, list) else tuple)(_plain(x, views, name) for x in value)
    return value


def _sent(values: NDArray[Any], name: str) -> Any:
    with events.told("to device", name, nbytes=values.nbytes):
        return cp.array(values)


def _adopted(result: Any, views: dict[int, Any], keeps_axes: bool) -> Any:
    """One of CuPy's results as the user's code gets it."""
    cls = type(result)
    if cls is cp.ndarray:
        if id(result) in views:
            return views[id(result)][1]
        if result.dtype not in DTYPES:
            raise TypeError(f"no kernel computes in {result.dtype}")
        if result.dtype.char in "qQ":  # Its scalars would not be of NumPy's usual class.
            result = result.view(result.dtype.name)
        if not (result.ndim or keeps_axes):
            return read(result)
        result.__class__ = ndarray
    elif isinstance(result, list | tuple):
        return getattr(cls, "_make", cls)(_adopted(x, views, keeps_axes) for x in result)
    return result


def _run(name: str, function: Callee, *args: Any) -> Any:
    return backend.chosen.run(name, function, args, {})


def _meshgrid(*xi: Any, copy: bool = True, **options: Any) -> Any:
    grids = cp.meshgrid(*xi, copy=copy, **options)
    return (grids[0].copy(),) if copy and len(grids) == 1 else grids


_REPAIRED: dict[str, Callee] = {
    "append": lambda arr, values, axis=None: cp.append(as_array(arr), as_array(values), axis),
    "diag": lambda v, k=0: v.diagonal(k) if v.ndim == 2 else cp.diag(v, k),
    "kron": lambda a, b: cp.kron(as_array(a), as_array(b)),
    "meshgrid": _meshgrid,
    "ravel_multi_index": partial(cp.ravel_multi_index, mode="raise"),
}
"""CuPy's differ in a default, in what they copy, or in the dtype that a number has."""


# Operators


def _power(base: Any, exponent: Any) -> Any:
    dtype = np.result_type(*(getattr(x, "dtype", x) for x in (base, exponent)))
    if dtype.kind == "i" and np.any(exponent < 0):
        raise ValueError("an integer has no negative power")
    is_plain = type(base) is cp.ndarray and dtype.kind != "c"
    return base**exponent if is_plain else namespace.pow(base, exponent)


_UFUNCS: dict[str, Callee] = {
    short: getattr(namespace, name)
    for short, name in map(
        str.split,
        """add add, sub subtract, mul multiply, truediv divide, floordiv floor_divide,
        mod remainder, and bitwise_and, or bitwise_or, xor bitwise_xor, lshift left_shift,
        rshift right_shift, pow pow, matmul matmul, eq equal, ne not_equal, lt less,
        le less_equal, gt greater, ge greater_equal""".split(","),
    )
}
_OF_UFUNCS = {getattr(np, f.__name__.removeprefix("cupy_")): short for short, f in _UFUNCS.items()}
"""NumPy computes ``array + x`` by calling these."""


def _operate(short: str, first: Any, second: Any) -> Any:
    """As a function of two arrays, so that a list becomes one."""
    own = partial(_run, "dot", _power if short == "pow" else _UFUNCS[short])
    return functions.operated(
        f".__{short}__", getattr(operator, f"__{short}__"), own, first, second
    )


def _operators(short: str) -> tuple[Callee, Callee, Callee]:
    """An operator in its plain, reflected and in-place forms."""

    def into(x: Any, other: Any) -> Any:
        if short == "matmul":
            raise NotImplementedError("a product cannot be stored over its own factor")
        _check_writable(x)
        return backend.chosen.run("dot", _UFUNCS[short], (x, other), {"out": x})

    def in_place(self: ndarray, other: Any, /) -> Any:
        return functions.operated(
            f".__i{short}__", getattr(operator, f"__i{short}__"), into, self, other
        )

    return _operator(short), lambda self, other, /: _operate(short, other, self), in_place


def _operator(short: str) -> Callee:
    return lambda self, other, /: _operate(short, self, other)


def _unary(own: Callee, real: Callee) -> Callee:
    function = functions.Function(f".__{real.__name__}__", real, own)
    return lambda self, /: function(self)


def _method(name: str) -> Callee:
    is_repaired = name in ("argmax", "argmin")
    own = None if name == "put" else getattr(namespace if is_repaired else cp.ndarray, name, None)
    function = functions.method(name, own)

    def method(self: ndarray, /, *args: Any, **options: Any) -> Any:
        return function(self, *args, **options)

    method.__name__, method.__doc__ = name, getattr(np.ndarray, name).__doc__
    return method


def _part(name: str) -> property:
    def assign(self: ndarray, value: Any) -> None:
        if name == "imag" and self.dtype.kind != "c":
            raise TypeError("array does not have imaginary part to set")
        getattr(self, name)[...] = value

    return property(partial(_run, f".{name}", operator.attrgetter(name)), assign)


# Subscripts


def _check_writable(x: ndarray) -> None:
    if id(x) in _read_only:
        raise ValueError("assignment destination is read-only")


def _check_outputs(name: str, others: Any, args: Any, options: Options) -> None:
    """Any of the `others` may be one. If it is not, NumPy does the work."""
    writes_first = name in names.IN_PLACE or name.rpartition(".")[2] in names.WRITING
    for x in (*args[:writes_first], *others, *parts_of(options.get("out"))):
        _check_writable(x)


def _protect(result: Any, name: str, args: Any, options: Options) -> None:
    """Mark the views that would be read-only under NumPy."""
    is_kind = name in names.GIVING_READ_ONLY and not options.get("writeable")
    sources = [x for x in args if type(x) is ndarray and (is_kind or id(x) in _read_only)]
    for view in result if isinstance(result, list | tuple) else (result,):
        if type(view) is ndarray and any(view.data.mem is x.data.mem for x in sources):
            _read_only[id(view)] = view


def _is_element(x: ndarray, key: Any) -> bool:
    if type(key) is not tuple:
        return type(key) in _INDICES and x.ndim == 1
    return _INDICES.issuperset(map(type, key)) and len(key) == x.ndim


def _item(x: ndarray, key: Any) -> Any:
    if _is_element(x, key):
        values = _streak.view(x)
        return read(cp.ndarray.__getitem__(x, key)) if values is None else values[key]
    is_view = any(part is ... for part in parts_of(key))
    if not _BASIC.issuperset(map(type, parts_of(key))):
        return _run(".view" if is_view else "getitem", gathered, x, key)
    found = cp.ndarray.__getitem__(x, key)
    if not (found.ndim or is_view):
        return read(found)
    if _read_only and id(x) in _read_only:
        _read_only[id(found)] = found
    return found


def _assign(x: ndarray, key: Any, value: Any) -> None:
    _check_writable(x)
    if type(value) in host.NUMBERS and _is_element(x, key):
        if (values := _streak.view(x)) is not None:
            values[key] = value
            return
        if not _leases:  # This launch does not end the streak.
            _enter(x.data.device_id)
            cp.ndarray.fill(cp.ndarray.__getitem__(x, key), value)
            return
    elif type(value) not in host.NUMBERS and not functions.holds_device_arrays(value):
        value = np.asarray(value, x.dtype)
        value = value if value.ndim else value[()]
    _run("setitem", _assign_plainly, x, key, value)


def _assign_plainly(x: Any, key: Any, value: Any) -> None:
    value = as_array(value) if type(value) in SEQUENCES else value
    if type(value) is cp.ndarray and cp.may_share_memory(x, value):
        if _BASIC.issuperset(map(type, parts_of(key))):
            view = x[key]
            if len({(a.data.ptr, a.shape, a.strides, a.dtype) for a in (view, value)}) == 1:
                return  # ``x[key] += y`` has written through the view.
        value = value.copy()  # CuPy's copy between overlapping blocks is undefined.
    picks = checked(x, key)
    x[key] = value
    if picks and type(value) is cp.ndarray and value.size > 1:
        # Of the values for a repeated index, CuPy stores any, and NumPy the last.
        stored, wanted = x[key], value.astype(x.dtype, copy=False)
        if not ((stored == wanted) | ((stored != stored) & (wanted != wanted))).all():
            raise ValueError("an index is repeated")


class _Flags:
    """CuPy's flags, with the others of NumPy's."""

    def __init__(self, x: ndarray) -> None:
        vars(self)["_array"] = x

    def __getattr__(self, name: str) -> Any:
        x = self._array
        if name == "owndata":
            return x.base is None
        if name == "writeable":
            return id(x) not in _read_only
        outline = np.lib.stride_tricks.as_strided(np.empty(1, x.dtype), x.shape, x.strides)
        return getattr(outline.flags, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "writeable":
            raise AttributeError(f"the flag {name!r} of an array on a GPU cannot be set")
        if value:
            _read_only.pop(id(self._array), None)
        else:
            _read_only[id(self._array)] = self._array

    def __getitem__(self, key: str) -> Any:
        return getattr(self, _SHORT_FLAGS.get(key, key.lower()))

    def __setitem__(self, key: str, value: Any) -> None:
        setattr(self, _SHORT_FLAGS.get(key, key.lower()), value)


_SHORT_FLAGS = dict(
    zip("CFOWA", "c_contiguous f_contiguous owndata writeable aligned".split(), strict=True)
)


class ndarray(cp.ndarray):  # type: ignore[misc]
    """An array on a GPU, with the ways of NumPy's."""

    __slots__ = ()
    __array_priority__ = 0.0
    __pandas_priority__ = property(functions.pandas_priority)
    __hash__ = None  # type: ignore[assignment]

    def __getitem__(self, key: Any, /) -> Any:
        return functions.subscripted(operator.getitem, _item, self, key)

    def __setitem__(self, key: Any, value: Any, /) -> None:
        functions.subscripted(operator.setitem, _assign, self, key, value)

    def __iter__(self) -> Any:
        if self.ndim > 1:
            return map(self.__getitem__, range(len(self)))
        return iter(host.lent(self, "iteration"))

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def __bool__(self) -> bool:
        return bool(self.get() if self.size == 1 else host.likeness(self))

    def __index__(self) -> int:
        if self.ndim:
            raise TypeError("only integer scalar arrays can be converted to a scalar index")
        return operator.index(self.get())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(host.lent(self, "conversion to NumPy"), dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """An operator with NumPy's data on its left stays on the device. The rest is NumPy's."""
        is_operator = method == "__call__" and not options and ufunc in _OF_UFUNCS
        if is_operator and isinstance(left := inputs[0], np.ndarray | np.generic):
            return _operate(
                _OF_UFUNCS[ufunc], np.asarray(left)[()] if left.ndim == 0 else left, inputs[1]
            )
        given = host.Handover("numpy", inputs, options)
        return given.original(given.call(getattr(ufunc, method))())

    def __array_function__(self, f: Callee, types: Any, args: Any, options: Options) -> Any:
        given = host.Handover("numpy", args, options)
        result = np.empty(0).__array_function__(f, (np.ndarray,), (*given.args,), given.options)
        return given.original(result)

    def __array_namespace__(self, /, *, api_version: Any = None) -> Any:
        return modules.mirrored(np.empty(0).__array_namespace__(api_version=api_version))

    def __reduce__(self) -> Any:
        return self.get(order="A").__reduce__()

    def __copy__(self) -> Any:
        return self.copy("K")

    def __deepcopy__(self, memo: object) -> Any:
        return self.copy("K")

    __add__, __radd__, __iadd__ = _operators("add")
    __sub__, __rsub__, __isub__ = _operators("sub")
    __mul__, __rmul__, __imul__ = _operators("mul")
    __truediv__, __rtruediv__, __itruediv__ = _operators("truediv")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators("floordiv")
    __mod__, __rmod__, __imod__ = _operators("mod")
    __pow__, __rpow__, __ipow__ = _operators("pow")
    __matmul__, __rmatmul__, __imatmul__ = _operators("matmul")
    __and__, __rand__, __iand__ = _operators("and")
    __or__, __ror__, __ior__ = _operators("or")
    __xor__, __rxor__, __ixor__ = _operators("xor")
    __lshift__, __rlshift__, __ilshift__ = _operators("lshift")
    __rshift__, __rrshift__, __irshift__ = _operators("rshift")
    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(_operator, "eq ne lt le gt ge".split())
    __neg__, __pos__ = _unary(cp.negative, operator.neg), _unary(cp.positive, operator.pos)
    __abs__, __invert__ = _unary(cp.abs, operator.abs), _unary(cp.invert, operator.invert)

    def __divmod__(self, other: Any, /) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any, /) -> tuple[Any, Any]:
        return other // self, other % self

    real, imag = _part("real"), _part("imag")
    T, mT = (property(partial(_run, ".view", operator.attrgetter(name))) for name in ("T", "mT"))
    flags = property(_Flags)

    @property
    def data(self) -> Any:
        if is_program(sys._getframe(1)):
            return host.lent(self, "numpy.ndarray.data").data
        return cp.ndarray.data.__get__(self)

    @property
    def flat(self) -> Any:
        return host.lent(self, "numpy.ndarray.flat").flat

    @flat.setter
    def flat(self, values: Any) -> None:
        host.lent(self, "numpy.ndarray.flat").flat = values

    @property
    def ctypes(self) -> Any:
        # C may keep the bare address for as long as the array lives.
        weakref.finalize(self if self.base is None else self.base, id, lease := _Forever())
        _leases.add(lease)
        return host.lent(self, "numpy.ndarray.ctypes").ctypes

    def view(self, dtype: Any = None, type: Any = None) -> Any:
        if dtype is None and type is None:  # CuPy asks for this at each subscript.
            view = cp.ndarray.view(self)
            if _read_only and id(self) in _read_only and is_program(sys._getframe(1)):
                _read_only[id(view)] = view
            return view
        given = {"dtype": dtype, "type": type}
        return _VIEW(self, **{name: value for name, value in given.items() if value is not None})

    def setflags(self, write: Any = None, align: Any = None, uic: Any = None) -> None:
        if write is not None:
            self.flags.writeable = write

    def resize(self, *shape: Any, refcheck: bool = True) -> None:
        values = self.get(order="A")
        values.resize(*shape, refcheck=False)
        if values.size == self.size and self.flags.c_contiguous:
            self.shape = values.shape  # type: ignore[misc]
            return
        if self.base is not None and type(self.base) is ndarray:
            raise ValueError("cannot resize this array: it does not own its data")
        # CuPy has no public way to give an array other memory.
        self._set_shape_and_strides((), (), True, True)
        self._init(values.shape, values.dtype, order="F" if values.flags.fnc else "C")
        self.set(values)


_VIEW = _method("view")


class _Forever:
    """A lease that ends with the array."""


for _name, _member in vars(np.ndarray).items():
    if _name[0] != "_" and callable(_member) and _name not in vars(ndarray):
        setattr(ndarray, _name, _method(_name))


def started(xp: ModuleType) -> Backend:
    number = selector.device_of(xp).id
    if not cp.cuda.runtime.getDeviceProperties(number).get("managedMemory"):
        raise BackendUnavailableError(
            f"a script cannot run on GPU {number}, which has no managed memory to share with NumPy"
        )
    cp.cuda.Device(number).use()
    cp.cuda.set_allocator(cp.cuda.MemoryPool(cp.cuda.malloc_managed).malloc)
    return OnCuPy(xp, number)
