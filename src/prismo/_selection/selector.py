"""From a target to a namespace."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from .. import _runtimes
from .._values.device import Device
from .._values.errors import BackendUnavailableError, DeviceFallbackWarning, warn
from .._values.switches import is_on
from . import foreign, targets

if TYPE_CHECKING:
    from ..typing import Namespace

_in_use: ContextVar[ModuleType | None] = ContextVar("prismo.in_use", default=None)
_process_default: ModuleType | None = None
_SCALARS = (int, float, complex, np.generic, type(None))


def namespace(target: object = None, *, fallback: bool | None = None) -> "Namespace":
    """Return the Array API namespace for a target. The same target gives the same object.

    Parameters
    ----------
    target
        A backend name (``"numpy"``, ``"cupy"``, ``"mlx"``, ``"strict"``, ``"dask"``,
        ``"torch"``, ``"jax"``), a device string (``"cpu"``, ``"cuda:1"``, ``"rocm"``,
        ``"metal"``), ``"gpu"``, ``"auto"``, a `Device`, a namespace or an array. None means the
        innermost `use`, else what `backends.set_backend` chose, else the ``PRISMO_DEVICE``
        variable, else NumPy.
    fallback
        Whether a target that is not here gives a CPU stand-in and a `DeviceFallbackWarning`,
        instead of `BackendUnavailableError`. None leaves that to ``PRISMO_FALLBACK``.

    Examples
    --------
    >>> namespace("cpu") is namespace("numpy")
    True
    """
    if fallback is not None and not isinstance(fallback, int | np.bool):
        raise TypeError(f"fallback is True, False or None, not {fallback!r}")
    if target is None:
        target = default_target().target
    if isinstance(target, str):
        request = targets.parse(target)
    elif isinstance(target, Device):
        request = targets.for_device(target)
    else:
        return targets.runtime_of(target).namespace_of(target)
    try:
        if isinstance(request, str):
            request = targets.for_device(best_gpu() if request == "gpu" else default_device())
        return request.runtime.namespace(request.device)
    except BackendUnavailableError as error:
        if not (is_on("PRISMO_FALLBACK", False) if fallback is None else fallback):
            raise
        wants_mlx = not isinstance(request, str) and request.runtime is _runtimes.mlx
        if wants_mlx and _runtimes.mlx.is_installed():
            stand_in, label = _runtimes.mlx.namespace(None), "MLX on the CPU"
        else:
            stand_in, label = _runtimes.numpy.namespace(None), "NumPy"
        warn(f"using {label} in place of {str(target)!r}: {error}", DeviceFallbackWarning)
        return stand_in


def namespace_of(*arrays: object) -> "Namespace":
    """Return the namespace of these arrays. Scalars and None are skipped.

    That is prismo's for its backends, and for any other Array API library the library's own.
    Arrays of different libraries raise `TypeError`, and CuPy's of different GPUs `ValueError`.

    Examples
    --------
    >>> xp = namespace("numpy")
    >>> namespace_of(xp.ones(2), 1.5, None) is xp
    True
    """
    found = owner = None
    for array in arrays:
        if type(array) is not np.ndarray and isinstance(array, _SCALARS):
            continue
        runtime = _runtimes.for_array(array)
        xp = foreign.namespace_of(array) if runtime is None else runtime.namespace_of(array)
        if found is not None and xp is not found and xp != found:
            raise (ValueError if runtime and runtime is owner else TypeError)(
                f"the arrays belong to both {foreign.name(found)} and {foreign.name(xp)}; "
                "move them to one with prismo.transfer(x, target)"
            )
        found, owner = xp, runtime
    if found is not None:
        return found
    # NumPy's reductions return these in place of 0-d arrays.
    if scalars := [array for array in arrays if isinstance(array, np.generic)]:
        is_jax = any(_runtimes.for_array(scalar) is _runtimes.jax for scalar in scalars)
        return _runtimes.BY_NAME["jax" if is_jax else "numpy"].namespace(None)
    raise TypeError("namespace_of needs at least one array; namespace() gives the default")


@contextmanager
def use(target: object) -> Iterator["Namespace"]:
    """Yield the target's namespace, and make it the default for this thread or task.

    On CUDA the device also becomes CuPy's current one, which holds for the whole thread. Given a
    PyTorch tensor or a JAX array, its device becomes that library's default in this thread.

    Examples
    --------
    >>> with use("numpy") as xp:
    ...     namespace() is xp
    True
    """
    xp = namespace(target)
    is_guest = _runtimes.for_array(target) in _runtimes.GUESTS
    with targets.runtime_of(xp).activate(target if is_guest else xp):
        token = _in_use.set(xp)
        try:
            yield xp
        finally:
            _in_use.reset(token)


def devices() -> tuple[Device, ...]:
    """Return this machine's devices, best first: CUDA, ROCm, Metal, and always the CPU.

    This never raises and never prints. A GPU whose driver or library is broken is left out, and
    `namespace` then gives the reason. Only text that a broken C library writes while other threads
    are running can get through, because muting that would mute them too.
    """
    return (*_runtimes.cupy.probe().gpus, *_runtimes.mlx.probe().gpus, Device.CPU)


def default_device() -> Device:
    """Return this machine's best device, the one that the target ``"auto"`` uses."""
    return devices()[0]


def device_of(target: object) -> Device:
    """Return the device on which a target really runs. After a fallback, that is the CPU.

    A PyTorch tensor or a JAX array on hardware that `Device` cannot name raises `ValueError`.
    """
    home = home_of(target)
    return targets.runtime_of(home).device_of(home)


def home_of(target: object) -> Any:
    """The namespace that holds a target's values: CuPy's, for a Dask array of CuPy chunks.

    A guest's array stands for itself, since its namespace does not tell its device.
    """
    runtime = _runtimes.for_array(target)
    if runtime in _runtimes.GUESTS:
        return target
    return namespace(target if runtime is None else runtime.storage(target))


def best_gpu() -> Device:
    if (device := default_device()).is_gpu:
        return device
    raise BackendUnavailableError(
        "this machine has no usable GPU; the target 'auto' takes the CPU in that case.\n"
        f"  CUDA, ROCm: {_runtimes.cupy.probe().problem}\n"
        f"  Metal: {_runtimes.mlx.probe().problem}"
    )


class Default(NamedTuple):
    target: ModuleType | str
    chosen_by: Literal["use", "set_backend", "PRISMO_DEVICE"] | None
    """None if nobody chose, and the target is NumPy."""


def default_target() -> Default:
    """What the target None means now, and why. A misspelt ``PRISMO_DEVICE`` is a `ValueError`."""
    if (xp := _in_use.get()) is not None:
        return Default(xp, "use")
    if _process_default is not None:
        return Default(_process_default, "set_backend")
    if not (text := os.environ.get("PRISMO_DEVICE", "").strip()):
        return Default("numpy", None)
    try:
        targets.parse(text)
    except ValueError as error:
        raise ValueError(f"PRISMO_DEVICE: {error}") from None
    return Default(text, "PRISMO_DEVICE")


def set_process_default(xp: ModuleType | None) -> None:
    global _process_default
    _process_default = xp
