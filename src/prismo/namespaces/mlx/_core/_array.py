"""The array class."""

from __future__ import annotations

import math
import numbers
import operator
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from types import ModuleType
from typing import Any, TypeAlias
from weakref import ref

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

from ...._pickles import load_array
from ...._values.device import Device
from . import _engine, _styles
from ._dtype_objects import PUBLIC, DataType
from ._dtypes import FROM_MLX, DType, Scalar, bool_, float32
from ._float_errors import watchers
from ._kernels import COMPARISONS, KERNELS
from ._methods import Methods
from ._pending import BATCH, PER_OPERATION, backlog, lazy, traces, track
from ._scalars import Scalars
from ._shapes import Shape
from ._sizes import LARGE, checked_bytes
from ._styles import beyond
from ._window import Window, whole

_API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")

blank = object.__new__

read_only: dict[int, Any] = {}
"""By their ids, the arrays whose ``flags.writeable`` is off. A slot would slow every operation."""

Method: TypeAlias = Callable[["Array", Any], "Array"]


class _Work:
    """What the methods call. These need the class, so the package's `_operators` fills them in."""

    unary: Callable[[str, Array], Array]
    binary: Callable[[str, Any, Any], Array]
    operator: Callable[[str, Any, Any], Array]
    in_place: Callable[[Array, Method, Any], Array]
    matmul: Callable[[Any, Any], Array]
    matrix_transpose: Callable[[Array], Array]
    permute_dims: Callable[[Array, tuple[int, ...]], Array]
    getitem: Callable[[Array, Any], Array]
    setitem: Callable[[Array, Any, Any], None]
    duplicate: Callable[[Array], Array]
    as_ndarray: Callable[[Array, Any, bool | None], NDArray[Any]]
    array_ufunc: Callable[..., Any]
    array_function: Callable[..., Any]
    export: Callable[..., Any]
    dlpack_device: Callable[[Array], Any]


work = _Work()


def _operator(name: str) -> Method:
    direct = KERNELS[name].direct
    on_floats, compares = direct.get(float32), name in COMPARISONS

    def method(self: Array, other: Any, /) -> Array:
        # Most calls are for two whole arrays of one dtype, and need only MLX's own function.
        if type(other) is Array:
            dtype = self._dtype
            a, b = self._held, other._held
            kernel = None if watchers else on_floats if dtype is float32 else direct.get(dtype)
            if dtype is other._dtype and kernel is not None and a is not None and b is not None:
                array = blank(Array)
                array._held = data = kernel(a, b, stream=_engine.stream)
                array._dtype = bool_ if compares else dtype
                # `track`, spelt out for the usual case: the call would add a tenth to the cost.
                # MLX's count of bytes wraps around at 2**64, which takes two huge operands.
                load = backlog.load + data.nbytes + PER_OPERATION
                if load > BATCH or traces or a.size > BATCH:
                    track(data, checked_bytes(data.shape, data.itemsize))
                else:
                    backlog.load = load
                    lazy.append(ref(data))
                return array
            return work.binary(name, self, other)
        return work.operator(name, self, other)

    return method


def _operators(name: str) -> tuple[Method, Method, Method]:
    """An operator in its plain, reflected and in-place forms."""
    plain = _operator(name)

    def reflected(self: Array, other: Any, /) -> Array:
        return work.operator(name, other, self)

    def in_place(self: Array, other: Any, /) -> Array:
        return work.in_place(self, plain, other)

    return plain, reflected, in_place


class Array(Methods, Scalars):
    """An array of the MLX namespace. `asarray` and the other creation functions make them.

    `_held` says which of three things it is:

    - an ``mx.array``, which is never changed in place: a write replaces it;
    - None, for a view of `_base` through `_window`, or without a base for an array whose contents
      are in its `_loan`;
    - a NumPy array, for float64 and complex128, which Metal lacks.
    """

    __slots__ = (
        *("__weakref__", "_base", "_bounds", "_held", "_dtype", "_face"),
        *("_is_array", "_is_meant", "_loan", "_was_read", "_was_viewed", "_window"),
    )
    _base: Array | None
    _bounds: tuple[int, int] | None
    """If set, limits that its integers are known to lie within, which spare a bounds check."""
    _held: Any
    """`numpy.ma` would take an attribute named ``_data`` for the values."""
    _dtype: DType
    _face: ref[Array]
    """If set, the view that users got as a new array, and so take for the owner of its memory."""
    _is_array: bool
    """If set, whether it is no scalar though it is 0-d. See `_scalars`."""
    _is_meant: bool
    """If set, whether a script would have its singles under NumPy too. See `_posing`."""
    _loan: Any
    _was_read: bool
    """If set, whether `_held` has been read since it was written. `_writes` says why it matters."""
    _was_viewed: bool
    """If set, a view of it has been made."""
    _window: Window
    __hash__ = Scalars.__hash__

    def __new__(cls, shape: int | Shape, dtype: Any = None, *args: Any, **options: Any) -> Array:
        """``xp.ndarray(shape, dtype)``. Other code starts from `blank`."""
        if cls not in _NUMBERS.values():
            raise TypeError("the MLX namespace's arrays cannot be subclassed; hold one instead")
        return beyond("methods").new(shape, dtype, *args, **options)  # type: ignore[no-any-return]

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` asks for this too, and so finds a scalar to be one of the `numbers`."""
        if type(self) is not Array or (data := self._held) is None or data.ndim:
            return type(self)
        return _NUMBERS[self._dtype.kind] if self._is_scalar else Array

    def _mlx(self, any_size: bool = False) -> mx.array:
        """The current values. For a view this builds operations, so the stream must be set.

        Most operations fill out a broadcast view, even those with a small result, so it has to
        fit in memory. A gather or an export does not, and takes `any_size`.
        """
        data: mx.array | None = self._held
        if data is not None:
            self._was_read = True
            return data
        window, base = self._window, self._root()
        if not (window.writable or any_size):
            checked_bytes(window.shape, self._dtype.itemsize)
        base._was_read = True
        if (data := base._held) is None:
            return base._loan.read(base, window)  # type: ignore[no-any-return]
        return window.read(data)

    def _host(self) -> NDArray[Any]:
        """The current values as a NumPy array that shares their memory."""
        if isinstance(self._held, np.ndarray):
            return self._held
        with _engine.lock, mx.stream(_engine.stream):
            if type(root := self._root()) is Array and root._held is None:
                return root._loan.part(self._window)  # type: ignore[no-any-return]
            return _engine.host_view(self._mlx(any_size=True))

    def _layout(self) -> Window:
        window = self._window if (data := self._held) is None else whole(data.shape)
        return replace(window, writable=False) if read_only and id(self) in read_only else window

    def _root(self) -> Array:
        return self if self._held is not None or (base := self._base) is None else base

    def _view(self, window: Window) -> Array:
        base = self._root()
        if window.base_size == 1 and base._is_scalar:  # No write through a view may reach a scalar.
            base = blank(Array)
            base._held, base._dtype, base._is_array = self._held, self._dtype, True
            base._bounds = self._known_bounds()
        view, base._was_viewed = blank(Array), True
        view._held, view._dtype, view._base, view._window = None, self._dtype, base, window
        return view

    def _as_owner(self) -> Array:
        """Note that this is a new array, though it may be a view of one that nobody else has."""
        if self._held is None:
            self._root()._face = ref(self)
        return self

    def _check_writable(self) -> None:
        if (self._held is None and not self._window.writable) or id(self) in read_only:
            raise ValueError("assignment destination is read-only; write to a copy of it")

    def _within(self, lowest: int, highest: int) -> Array:
        """Note the limits of a new array of indices, and return it."""
        self._bounds = (lowest, highest)
        return self

    def _known_bounds(self) -> tuple[int, int] | None:
        return getattr(self._root(), "_bounds", None)

    def _taken_from(self, source: Array) -> Array:
        """Note that every element of this new array is one of `source`, and return it."""
        self._bounds = source._known_bounds()
        return self

    @property
    def dtype(self) -> DataType:
        return PUBLIC[self._dtype]

    @property
    def device(self) -> Device:
        return _engine.DEVICE

    @property
    def shape(self) -> Shape:
        data = self._held
        return self._window.shape if data is None else data.shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        beyond("methods").set_shape(self, shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> Array:
        if self._is_scalar:
            return self
        return work.permute_dims(self, tuple(reversed(range(self.ndim))))

    @property
    def mT(self) -> Array:
        return work.matrix_transpose(self)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None and api_version not in _API_VERSIONS:
            raise ValueError(f"unknown api_version {api_version!r}; known are {_API_VERSIONS}")
        return sys.modules["prismo.namespaces.mlx"]

    def to_device(self, device: Device, /, *, stream: Any = None) -> Array:
        _engine.check_device(device)
        if stream is not None:
            raise ValueError("the MLX namespace manages its own stream; leave out stream=")
        return self

    # Indexing

    def __getitem__(self, key: Any, /) -> Array:
        return work.getitem(self, key)

    def __setitem__(self, key: Any, value: Operand, /) -> None:
        work.setitem(self, key, value)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-d array has no length and cannot be iterated over")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: object) -> bool:
        return bool(np.any(found._host() if type(found := self == value) is Array else found))

    # Reading values

    def item(self, *place: Any) -> Any:
        """The only element, or the one at this place, as a Python scalar."""
        return self._host().item(*place)

    def tolist(self) -> Any:
        """The values as nested lists of Python scalars."""
        return self._host().tolist()

    def to_numpy(self) -> NDArray[Any]:
        """``np.asarray(x)``. Without this, matplotlib takes a matrix's rows for its columns."""
        return np.asarray(self)

    def _scalar(self) -> Any:
        if self.shape:
            if _styles.is_posing:  # Whether one element will do depends on NumPy's version.
                return self._host()
            raise TypeError(f"only a 0-d array is a Python scalar; this has shape {self.shape}")
        return self.item()

    def __bool__(self, /) -> bool:
        if self.size != 1:
            raise ValueError(
                f"the truth value of an array of shape {self.shape} is ambiguous; "
                "use xp.any or xp.all"
            )
        return bool(self.item())

    def __int__(self, /) -> int:
        return int(self._scalar())

    def __float__(self, /) -> float:
        return float(self._scalar())

    def __complex__(self, /) -> complex:
        return complex(self._scalar())

    def __round__(self, digits: int | None = None, /) -> Any:
        value = self._scalar()
        if digits is not None and self._dtype.char == "d":
            return float(round(np.float64(value), digits))  # NumPy's rule for ties is its own.
        return round(value, digits)

    def __index__(self, /) -> int:
        if self._dtype.kind not in "iu":
            raise TypeError(f"only an integer array can be an index; this one is {self._dtype}")
        return operator.index(self._scalar())

    def __repr__(self) -> str:
        try:
            values = self._host()
        except ValueError:  # Inside `mx.compile` there are no values to show.
            return f"Array(<traced>, shape={self.shape}, dtype={self._dtype})"
        if _styles.is_posing:
            return repr(values[()] if self._is_scalar else values)
        text = np.array2string(values, separator=", ", prefix="Array(")
        shape = f", shape={self.shape}" if self.size == 0 and self.ndim > 1 else ""
        return f"Array({text}{shape}, dtype={self._dtype})"

    def __str__(self) -> str:
        try:
            return str(self._host())
        except ValueError:
            return repr(self)

    def __bytes__(self) -> bytes:
        is_count = not self.shape and self._dtype.kind in "iu"
        return bytes(self.item()) if is_count else self._host().tobytes()

    def __format__(self, spec: str) -> str:
        return format(self._host(), spec) if spec else str(self)

    # Other libraries

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return work.as_ndarray(self, dtype, copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return work.array_ufunc(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return work.array_function(function, types, args, options)

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[Any, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        return work.export(self, stream, max_version, dl_device, copy)

    def __dlpack_device__(self, /) -> tuple[Any, int]:
        return work.dlpack_device(self), 0

    def __reduce__(self) -> tuple[Any, ...]:
        values = np.array(self._host(), order="F" if self.ndim > 1 and self.flags.fnc else "C")
        kept: Any = values[()] if self._is_scalar else values
        return kept.__reduce__() if _styles.is_posing else (load_array, (kept,))

    def __copy__(self) -> Array:
        return work.duplicate(self)._of_the_kind(self)

    def __deepcopy__(self, memo: object) -> Array:
        return self.__copy__()

    # Operators

    def __abs__(self, /) -> Array:
        return work.unary("abs", self)

    def __neg__(self, /) -> Array:
        return work.unary("negative", self)

    def __pos__(self, /) -> Array:
        return work.unary("positive", self)

    def __invert__(self, /) -> Array:
        return work.unary("bitwise_invert", self)

    __eq__ = _operator("equal")  # type: ignore[assignment]
    __ne__ = _operator("not_equal")  # type: ignore[assignment]
    __lt__ = _operator("less")
    __le__ = _operator("less_equal")
    __gt__ = _operator("greater")
    __ge__ = _operator("greater_equal")
    __add__, __radd__, __iadd__ = _operators("add")
    __sub__, __rsub__, __isub__ = _operators("subtract")
    __mul__, __rmul__, __imul__ = _operators("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _operators("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators("floor_divide")
    __mod__, __rmod__, __imod__ = _operators("remainder")
    __pow__, __rpow__, __ipow__ = _operators("pow")
    __and__, __rand__, __iand__ = _operators("bitwise_and")
    __or__, __ror__, __ior__ = _operators("bitwise_or")
    __xor__, __rxor__, __ixor__ = _operators("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _operators("bitwise_left_shift")
    __rshift__, __rrshift__, __irshift__ = _operators("bitwise_right_shift")

    def __divmod__(self, other: Operand, /) -> tuple[Array, Array]:
        return self // other, self % other

    def __rdivmod__(self, other: Operand, /) -> tuple[Array, Array]:
        return work.binary("floor_divide", other, self), work.binary("remainder", other, self)

    def __matmul__(self, other: Array, /) -> Array:
        return work.matmul(self, other)

    def __rmatmul__(self, other: Array, /) -> Array:
        return work.matmul(other, self)

    def __imatmul__(self, other: Array, /) -> Array:
        return work.in_place(self, Array.__matmul__, other)


def _one_of(kind: Any) -> type:
    stand_in: type = kind.register(type("Array", (Array,), {"__slots__": ()}))
    return stand_in


# As in NumPy, a boolean is no number.
_NUMBERS = {"b": Array, "f": _one_of(numbers.Real), "c": _one_of(numbers.Complex)}
_NUMBERS |= dict.fromkeys("iu", _one_of(numbers.Integral))

Operand: TypeAlias = Array | Scalar
Selector: TypeAlias = Array
"""An array that picks elements, and so takes no part in promotion."""


def wrap(data: mx.array, dtype: DType | None = None) -> Array:
    """A new array with these lazy contents."""
    array = blank(Array)
    array._held = data
    array._dtype = FROM_MLX[data.dtype] if dtype is None else dtype
    track(data, checked_bytes(data.shape, data.itemsize))
    return array


def wrap_elementwise(data: mx.array) -> Array:
    """`wrap` for a result that is no larger than its one operand, whose size is thus possible."""
    array = blank(Array)
    array._held = data
    array._dtype = FROM_MLX[data.dtype]
    nbytes = data.nbytes
    track(data, nbytes if nbytes < LARGE else checked_bytes(data.shape, data.itemsize))
    return array


def adopt(data: mx.array, dtype: DType) -> Array:
    """`wrap` for contents that take no more memory than they have already."""
    array = blank(Array)
    array._held, array._dtype = data, dtype
    track(data, min(data.nbytes, LARGE))
    return array


def hold(values: NDArray[Any], dtype: DType) -> Array:
    """A new array of doubles that takes over this memory."""
    array = blank(Array)
    array._held = values
    array._dtype = dtype
    array._is_array = values.base is not None
    return array
