"""From a name, or from the default target, to a `Backend`."""

from types import ModuleType

from .. import _runtimes
from .._selection import selector, targets
from .._values.device import Device, device_number
from .._values.errors import BackendUnavailableError
from ._metal import MetalBackend
from .base import Backend
from .cupy_backend import CuPyBackend
from .numpy_backend import NumPyBackend


class _OtherBackend(Backend):
    """array-api-strict, Dask, PyTorch or JAX, which `use` and ``PRISMO_DEVICE`` can choose too."""

    @property
    def name(self) -> str:
        return str(self._target)


_CLASSES: dict[str, type[Backend]] = {
    "numpy": NumPyBackend,
    "cupy": CuPyBackend,
    "mlx": MetalBackend,
}
_backends: dict[ModuleType, Backend] = {}
_chosen: Backend | None = None


def get_backend(backend: str | Backend | None = None, device_id: int = 0) -> Backend:
    """Return a backend, and leave the default as it is.

    Parameters
    ----------
    backend
        ``"numpy"``, ``"cupy"``, ``"metal"``, or any other target that `prismo.namespace` takes.
        None means what `prismo.use`, `set_backend` or ``PRISMO_DEVICE`` chose, else ``"auto"``.
    device_id
        Which GPU, if the name does not say. The CPU ignores it.

    Raises
    ------
    ValueError
        If the backend is unknown or not available.

    Examples
    --------
    >>> get_backend("numpy")
    NumPyBackend(name='numpy', is_gpu=False)
    """
    if (number := device_number(device_id) or 0) < 0:
        raise ValueError(f"device_id cannot be negative, and is {number}")
    if isinstance(backend, Backend):
        return backend
    target: object = backend
    if backend is None:
        default = selector.default_target()
        if default.chosen_by == "set_backend" and _chosen is not None and not number:
            return _chosen
        target = default.target if default.chosen_by else "auto"
    # A default of "cupy" follows the current GPU, while the name with a number means that GPU.
    if number or (isinstance(backend, str) and backend.strip().lower() == "cupy"):
        target = _on_gpu(target, number, is_default=backend is None)
    return _backend_of(selector.namespace(target))


def set_backend(backend: str | Backend, device_id: int = 0) -> Backend:
    """Make a backend the default of the whole process, and return it.

    `get_backend()` and `prismo.namespace()` then give it in every thread, except inside
    `prismo.use`. The arguments are those of `get_backend`.

    Raises
    ------
    ValueError
        If the backend is unknown or not available. The default then stays as it was.

    Examples
    --------
    >>> set_backend("numpy") is get_backend()
    True
    """
    global _chosen
    if backend is None:
        raise ValueError(f"set_backend needs a name, such as one of {list_available_backends()}")
    chosen = get_backend(backend, device_id)
    selector.set_process_default(chosen.xp)
    _chosen = chosen
    return chosen


def list_available_backends() -> list[str]:
    """Return those of ``"numpy"``, ``"cupy"`` and ``"metal"`` whose hardware is here.

    Examples
    --------
    >>> list_available_backends()[0]
    'numpy'
    """
    probes = {"cupy": _runtimes.cupy.probe(), "metal": _runtimes.mlx.probe()}
    return ["numpy", *(name for name, probe in probes.items() if probe.gpus)]


def _on_gpu(target: object, number: int, *, is_default: bool) -> object:
    """The target for GPU `number` of the library that this one names."""
    if isinstance(target, str) and target.strip().lower() in ("cupy", "cuda", "rocm"):
        gpus, kind = _runtimes.cupy.probe().gpus, target.strip().lower()
        return Device(kind if kind != "cupy" else gpus[0].name if gpus else "cuda", id=number)
    xp = selector.namespace(target)
    device = selector.device_of(xp)
    if targets.runtime_of(xp) is _runtimes.mlx:
        raise BackendUnavailableError(f"no Metal device {number}: the only one is 0")
    if device.is_cpu:
        return xp
    if targets.runtime_of(xp) in _runtimes.GUESTS:
        if device.id == number:
            return xp
        raise ValueError(
            f"device_id={number} cannot move {xp.__name__} from its library's default device, "
            f"{device}; change that default in the library"
        )
    if not is_default and ":" in str(target) and device.id != number:
        raise ValueError(f"{target!r} and device_id={number} name different GPUs; give only one")
    return Device(device.name, id=number)


def _backend_of(xp: ModuleType) -> Backend:
    # A guest's GPU has no namespace of its own: its name would mean CuPy's or MLX's.
    device = Device.CPU if targets.runtime_of(xp) in _runtimes.GUESTS else selector.device_of(xp)
    if device.is_gpu:
        xp = selector.namespace(device)  # A backend stays on one GPU.
    if xp not in _backends:
        name = _runtimes.name_of(targets.runtime_of(xp))
        cls = _CLASSES.get(name, _OtherBackend)
        # The constructors ask for hardware, which "mlx" does not, and would warn a second time.
        backend = cls.__new__(cls)
        backend._open(str(device) if device.is_gpu else name)
        if isinstance(backend, CuPyBackend):
            backend.device_id = device.id
        _backends.setdefault(xp, backend)
    return _backends[xp]
