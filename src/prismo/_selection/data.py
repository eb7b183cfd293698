"""Reading, moving and waiting for an array's data, whichever backend holds it."""

from typing import TYPE_CHECKING, Any, cast

from numpy.typing import NDArray

from .. import _runtimes
from .._runtimes import Runtime
from .._values.device import Device
from .._values.host_policy import reading
from . import foreign
from . import targets as _targets
from .selector import device_of, namespace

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
    return _numbers(x, None if copy is None else bool(copy), "to_numpy")


def _numbers(x: object, copy: bool | None, caller: str) -> NDArray[Any]:
    runtime = _runtimes.for_array(x)
    if runtime is not None:
        return runtime.to_numpy(x, copy)
    with reading():
        values = foreign.to_numpy(x, copy)
    if values.dtype.kind not in "biufc":
        if isinstance(x, int):
            raise OverflowError(f"{x} does not fit in 64 bits")
        raise TypeError(f"{caller} takes an array or numbers, not {type(x).__name__!r}")
    return values


def transfer(x: object, target: object) -> "Array":
    """Return an array on a target, with the dtype, shape and values of `x`.

    That is `x` itself if it is already there, and otherwise an independent, writable copy in
    this machine's byte order. A raw ``mx.array`` is wrapped for the MLX namespace. No
    dtype is narrowed: a 64-bit one raises `TypeError` for a JAX without ``jax_enable_x64``.
    Between CuPy, PyTorch and JAX on one device the values go by DLPack, and stay on it.

    Parameters
    ----------
    x
        An array of any backend. Lists and Python scalars get the target's default dtypes.
    target
        Anything that `namespace` takes. For a device of PyTorch or JAX, pass an array on it:
        their names mean the default device, and leave their own arrays where they are.

    Examples
    --------
    >>> x = namespace("numpy").arange(3)
    >>> transfer(x, "cpu") is x
    True
    >>> transfer(transfer(x, "auto"), "cpu")
    array([0, 1, 2])
    """
    xp = namespace(target)
    source, destination = _runtimes.for_array(x), _targets.runtime_of(xp)
    like = target if _runtimes.for_array(target) else None
    if source is not destination:
        is_float0 = source is _runtimes.jax and _runtimes.jax.is_float0(x)
        if is_float0 and destination is not _runtimes.numpy:
            raise TypeError(
                "the gradient of an integer has JAX's dtype float0, which holds no values; "
                "use xp.zeros(x.shape) in its place"
            )
        if (exchanged := _by_dlpack(x, source, destination, xp, like)) is not None:
            return cast("Array", exchanged)
        values = _numbers(x, True if destination.KEEPS_HOST_MEMORY else None, "transfer")
        if source is None and isinstance(x, list | tuple | int | float | complex):
            if destination not in _runtimes.GUESTS:
                return xp.asarray(x)
            with reading(), destination.activate(xp if like is None else like):
                return cast("Array", destination.receive(xp.asarray(x), xp, like))
        x = _runtimes.numpy.in_native_order(values)
    return cast("Array", destination.receive(x, xp, like))


def _by_dlpack(
    x: object, source: Runtime | None, destination: Runtime, xp: Any, like: object
) -> object:
    """`x` in another library on the same device, or None if it has to go through the host."""
    if source not in _runtimes.EXCHANGES or destination not in _runtimes.EXCHANGES:
        return None
    try:
        device = device_of(x)
        if device == Device.MPS or device != device_of(xp if like is None else like):
            return None
    except ValueError:  # It is hardware that prismo has no name for.
        return None
    exported = _runtimes.EXCHANGES[source].export(x, destination.KEEPS_HOST_MEMORY)
    return None if exported is None else _runtimes.EXCHANGES[destination].adopt(exported, xp, like)


def native(x: object) -> Any:
    """Return the backend library's own array: an ``mx.array`` on the MLX namespace.

    That ``mx.array`` holds the values that `x` has now; later writes to one do not reach the
    other. Doubles on the MLX namespace are held by NumPy, so they give a NumPy array. Arrays of
    other backends are returned as they are.
    """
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
        if (owner := _runtimes.for_array(target)) is not None:
            owner.synchronize(target)
        elif isinstance(target, list | tuple):
            for member in target:
                synchronize(member)
        else:
            xp = namespace(target)
            _targets.runtime_of(xp).synchronize(xp)
