"""Reading, moving and waiting for an array's data, whichever backend holds it."""

from typing import TYPE_CHECKING, Any, cast

from numpy.typing import NDArray

from .. import _runtimes
from .._values.deferred import Deferred, real
from .._values.host_policy import reading
from . import targets as _targets
from .selector import namespace

if TYPE_CHECKING:
    from ..typing import Array


def to_numpy(x: object, *, copy: bool | None = None) -> NDArray[Any]:
    """Return the values of an array, a list or a scalar as a NumPy array.

    Parameters
    ----------
    copy
        None: the result may share memory with `x`, and may be read-only. True: it is writable
        and independent. False: it shares memory, and `ValueError` is raised if it cannot.

    Examples
    --------
    >>> to_numpy(namespace("numpy").arange(3), copy=True)
    array([0, 1, 2])
    """
    return _numbers(real(x), None if copy is None else bool(copy), "to_numpy")


def _numbers(x: object, copy: bool | None, caller: str) -> NDArray[Any]:
    runtime = _runtimes.for_array(x)
    if runtime is not None:
        return runtime.to_numpy(x, copy)
    with reading():
        values = _runtimes.numpy.to_numpy(x, copy)
    if values.dtype.kind not in "biufc":
        if isinstance(x, int):
            raise OverflowError(f"{x} does not fit in 64 bits")
        raise TypeError(f"{caller} takes an array or numbers, not {type(x).__name__!r}")
    return values


def transfer(x: object, target: object) -> "Array":
    """Return an array on a target, with the dtype, shape and values of `x`.

    That is `x` itself if it is already there, and otherwise an independent, writable copy in
    this machine's byte order. A raw ``mx.array`` is wrapped for the MLX namespace.

    Parameters
    ----------
    x
        An array of any backend. Lists and Python scalars get the target's default dtypes.
    target
        Anything that `namespace` takes.

    Examples
    --------
    >>> x = namespace("numpy").arange(3)
    >>> transfer(x, "cpu") is x
    True
    >>> transfer(transfer(x, "auto"), "cpu")
    array([0, 1, 2])
    """
    xp = namespace(target)
    if isinstance(x, Deferred):
        return cast("Array", x) if namespace(x) is xp else transfer(x._read(), target)
    source, destination = _runtimes.for_array(x), _targets.runtime_of(xp)
    if source is not destination:
        values = _numbers(x, True if destination.KEEPS_HOST_MEMORY else None, "transfer")
        if source is None and isinstance(x, list | tuple | int | float | complex):
            return xp.asarray(x)
        x = _runtimes.numpy.in_native_order(values)
    like = target if _runtimes.for_array(target) else None
    return cast("Array", destination.receive(x, xp, like))


def native(x: object) -> Any:
    """Return the backend library's own array: an ``mx.array`` on the MLX namespace.

    That ``mx.array`` holds the values that `x` has now; later writes to one do not reach the
    other. Doubles on the MLX namespace are held by NumPy, so they give a NumPy array. Arrays of
    other backends are returned as they are.
    """
    x = real(x)
    runtime = _runtimes.for_array(x)
    if runtime is None:
        raise TypeError(f"native takes an array, not {type(x).__name__!r}")
    return runtime.native(x)


def synchronize(*targets: object) -> None:
    """Finish pending work, lazy work included, so that a timing around this call is honest.

    Each target is an array, which gets computed, or anything else that `namespace` takes, or a
    list or tuple of these. With no argument, every backend in use is finished.
    """
    if not targets:
        for runtime in _runtimes.BY_NAME.values():
            runtime.synchronize(None)
    for target in targets:
        if isinstance(target, Deferred):
            synchronize(target._read())
        elif (owner := _runtimes.for_array(target)) is not None:
            owner.synchronize(target)
        elif isinstance(target, list | tuple):
            for member in target:
                synchronize(member)
        else:
            xp = namespace(target)
            _targets.runtime_of(xp).synchronize(xp)
