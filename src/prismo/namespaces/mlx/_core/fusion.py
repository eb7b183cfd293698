"""All that `fuse` needs of this namespace: how its arrays lie, and programs under `mx.compile`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

from ...._values.host_policy import host_allowed
from . import _compiler, _engine, _exact, _host_route, _pending, _sizes, _wrapping, _writes
from ._array import Array as Array
from ._array import blank, hold, read_only, wrap
from ._convert import as_scalar_array, converted, from_host
from ._dtype_objects import DataType as DataType
from ._dtypes import DOUBLES as DOUBLES
from ._dtypes import FROM_MLX, TO_MLX, DType, as_dtype, float16, promote_all
from ._float_errors import modes
from ._kernels import KERNELS
from ._loans import Loan
from ._on_host import note_base as note_base
from ._posing import declare as declare
from ._posing import is_meant as is_meant
from ._posing import public as public
from ._posing import stands_for_doubles as stands_for_doubles
from ._reinterpreting import owner_of
from ._shapes import Shape

Steps: TypeAlias = tuple[tuple[str, DType, tuple[int, ...]], ...]
"""Each is an operation, its dtype, and the steps that are its arguments."""
Program: TypeAlias = tuple[Steps, tuple[int, ...]]
"""The steps, and those of them that are the results."""

memory = owner_of
LARGE_ADDEND = _exact._EXACT / 2


def computes(dtype: DType) -> bool:
    """Whether MLX holds this dtype, and not the host, and kernels take it."""
    return dtype in TO_MLX and dtype != float16


def is_double(value: Any) -> bool:
    """Whether it is an array of doubles, or the object or class of such a dtype."""
    if type(value) is Array:
        return value._dtype in DOUBLES
    if type(value) is DataType:
        return value.dtype in DOUBLES
    is_class = value is np.float64 or value is np.complex128
    return is_class or (issubclass(type(value), np.dtype) and value in DOUBLES)


def is_scalar(x: Array) -> bool:
    return x._is_scalar


def as_scalar(x: Array) -> Array:
    """Make a scalar of a 0-d array that nothing else refers to."""
    x._is_array = False
    return x


def why_watched() -> str | None:
    """Why each operation has to be the namespace's own, if floating-point errors are wanted."""
    return "xp.errstate asks for errors, which kernels do not give" if modes.get() else None


def why_no_doubles() -> str | None:
    """Why the next operation on doubles may warn or raise, and so has to be the namespace's own."""
    if not host_allowed.get():
        return "no_host_fallback() forbids work in doubles"
    if _engine.DEVICE.is_gpu and not _host_route._warned:
        return "the first operation on doubles gives a warning"
    return why_traced() and "mx.grad, mx.vmap and mx.compile cannot follow work in doubles"


def why_traced() -> str | None:
    is_traced = _pending.traces and _pending.is_in_trace()
    return "mx.grad, mx.vmap and mx.compile cannot follow the host" if is_traced else None


def exclusively() -> AbstractContextManager[Any]:
    """No other thread's operation comes between those inside it."""
    return _engine.lock


def made(values: Any) -> Array:
    """A new array, or for one of NumPy's scalars a scalar."""
    x = from_host(np.asarray(values))
    return x._as_true_array() if type(values) is np.ndarray else x


def strided(x: Array, start: int, shape: Shape, steps: Shape, is_writable: bool) -> Array:
    """Any view of an array that is no view, in elements."""
    return x._view(x._layout().strided(start, shape, steps, is_writable))


def storage(x: Any) -> Any:
    """The NumPy array that holds an array of doubles. Anything else stands for itself."""
    return x._held if type(x) is Array and x._dtype in DOUBLES else x


def holding(values: NDArray[Any]) -> Array:
    """The array of doubles that has this storage."""
    return hold(values, as_dtype(values.dtype))._as_true_array()


def values(x: Array) -> NDArray[Any]:
    return x._host()


def replace(x: Array, values: NDArray[Any]) -> None:
    """Give new contents to an array that MLX holds."""
    with _engine.lock, mx.stream(_engine.stream):
        _writes.store(x, from_host(values)._mlx())


def layout(x: Array) -> tuple[DType, Shape, Shape | None, bool, bool, bool]:
    """Its dtype and shape, a view's strides in elements, and if it is writable, an alias, meant."""
    is_writable, steps = id(x) not in read_only, None
    if x._held is not None:
        is_writable = is_writable and (bool(x.shape) or not x._is_scalar)
    else:
        is_writable, steps = is_writable and x._window.writable, x._window.places.strides
    return x._dtype, x.shape, steps, is_writable, steps is not None and is_alias(x), is_meant(x)


def loan(x: Array) -> Loan | None:
    """If NumPy may have a view of an array that is no double, what holds its contents."""
    return getattr(owner_of(x), "_loan", None)


def is_alias(x: Array) -> bool:
    """Whether its contents are the memory of another array, such as one of doubles."""
    return (found := loan(x)) is not None and found.is_for_good


def base(x: Array) -> Array | Loan | None:
    """What an array that is no double keeps alive; None if nothing else can show its contents."""
    if x._held is not None:
        return None
    return x._loan if x._base is None else x._base


def noted_base(x: Array) -> Array | None:
    """The array that a view of doubles keeps for ``x.base``."""
    return getattr(x, "_base", None) if x._dtype in DOUBLES else None


def has_room(size: int) -> bool:
    """Whether the namespace is sure to make an array of so many bytes."""
    return size <= _sizes._MEMORY and _pending.is_available(size + _sizes._SPARE)


def root(x: Array) -> Array:
    return x._root()


def taken(x: Array, places: Array) -> Array:
    """What lies in its base so many elements after its first."""
    with _engine.lock, mx.stream(_engine.stream):
        return wrap(mx.take(x._root()._mlx(), places._mlx() + offset(x) // x._dtype.itemsize))


def offset(x: Array) -> int:
    """In bytes from the start of its base."""
    return x._window.places.offset * x._dtype.itemsize if x._held is None else 0


def empty(shape: Shape, dtype: DType) -> Array:
    _sizes.checked_bytes(shape, dtype.itemsize)
    # These zeros are replaced before anything computes them.
    array = blank(Array)
    array._held = mx.zeros(shape, TO_MLX[dtype], stream=_engine.stream)
    array._dtype = FROM_MLX[array._held.dtype]
    return array._as_true_array()


def broadcast_to(x: Array, shape: Shape) -> Array:
    if x._dtype in DOUBLES:
        return hold(np.broadcast_to(x._held, shape), x._dtype)
    return x._view(x._layout().broadcast(shape))


def dtypes(name: str, kinds: Sequence[Any]) -> tuple[DType, DType] | None:
    """The dtype that a function works in and that of its result; None if MLX does not do it."""
    common = promote_all(*kinds)
    if not computes(common):
        return None
    if name == "where":
        return common, common
    try:
        working, kernel = KERNELS[name].choose(name, common)
    except TypeError:
        return None
    with _engine.lock, mx.stream(_engine.stream):
        return working, FROM_MLX[kernel(*[mx.ones(1, TO_MLX[working])] * len(kinds)).dtype]


def is_small_addend(value: float) -> bool:
    """Whether wide integers are rounded to float32 before this is added to them."""
    return not abs(value) >= LARGE_ADDEND


def run(program: Program, inputs: list[Array], scalars: list[Any], outputs: list[Array]) -> None:
    """The loads take the inputs in turn, and the scalar steps the NumPy scalars."""
    with _engine.lock, mx.stream(_engine.stream):
        loaded = [x._mlx() for x in inputs]
        # As arrays, or MLX would compile for each value.
        numbers = [as_scalar_array(value.item(), value.dtype) for value in scalars]
        function = _compiled(program, tuple(x.shape for x in loaded))
        for x, data in zip(outputs, function(loaded, numbers), strict=True):
            _writes.store(x, data if data.shape == x.shape else mx.broadcast_to(data, x.shape))


@lru_cache(maxsize=256)
def _compiled(program: Program, shapes: tuple[Shape, ...]) -> Callable[..., list[mx.array]]:
    """A function of its own for each set of shapes, since MLX keeps a trace for each for good."""
    steps, results = program
    operands: list[_compiler.Operand] = []
    load_shapes = iter(shapes)
    for op, dtype, args in steps:
        parts = [next(load_shapes)] if op == "load" else [operands[arg][0] for arg in args]
        operands.append((mx.broadcast_shapes((), *parts), TO_MLX[dtype]))
    ops = [op for op, _, _ in steps]
    given = [n for source in ("load", "scalar") for n, op in enumerate(ops) if op == source]
    stages = list(_stages(program, [n for n in range(len(ops)) if n not in given], operands))

    def kernel(inputs: list[mx.array], scalars: list[mx.array]) -> list[mx.array]:
        values = dict(zip(given, inputs + scalars, strict=True))
        for function, reads, writes in stages:
            values.update(zip(writes, function(*[values[n] for n in reads]), strict=True))
        return [values[n] for n in results]

    return kernel


class _Stage(NamedTuple):
    """A function, and the steps whose values it takes and gives."""

    function: Callable[..., list[mx.array]]
    reads: list[int]
    writes: list[int]


def _stages(
    program: Program, steps: list[int], operands: list[_compiler.Operand]
) -> Iterator[_Stage]:
    """These steps as compiled functions, halved until Metal takes every kernel's arguments."""
    inside, (every, results) = set(steps), program
    uses = Counter(arg for n in steps for arg in set(every[n][2]))
    later = {arg for n, step in enumerate(every) if n not in inside for arg in step[2]}
    reads = sorted(uses.keys() - inside)
    writes = sorted(inside & later.union(results))
    if not writes:
        return

    def function(*arrays: mx.array) -> list[mx.array]:
        values = dict(zip(reads, arrays, strict=True))
        for n in steps:
            op, dtype, args = every[n]
            given = [values[arg].astype(_wrapping.carrier(op, operands[arg][1])) for arg in args]
            values[n] = _step(op, dtype, given)
        return [values[n].astype(operands[n][1]) for n in writes]

    # MLX passes a value that has two uses from one kernel to the next, like any other argument.
    arguments = {*reads, *writes, *(n for n, count in uses.items() if count > 1)}
    is_narrow = len(arguments) <= _compiler.MAX_ARGUMENTS
    if is_narrow and (compiled := _compiler.compiled(function, [operands[n] for n in reads])):
        yield _Stage(compiled, reads, writes)
    elif len(steps) == 1:
        yield _Stage(function, reads, writes)
    else:
        yield from _stages(program, steps[: len(steps) // 2], operands)
        yield from _stages(program, steps[len(steps) // 2 :], operands)


def _step(op: str, dtype: DType, args: list[mx.array]) -> mx.array:
    if op == "astype":
        return converted(args[0], dtype)
    if op == "where":
        return mx.where(*args)
    if op == "clip":
        return mx.minimum(mx.maximum(args[0], args[1]), args[2])
    working = FROM_MLX[args[0].dtype]
    if working.kind in "iu" and op in _wrapping.KERNELS:
        return _wrapping.KERNELS[op](*args)  # Exponents have been checked.
    return KERNELS[op].choose(op, working)[1](*args)
