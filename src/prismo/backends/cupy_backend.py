"""The class interface to CuPy."""

from .. import _runtimes
from .._values.device import Device
from .base import Backend

__all__ = ["CuPyBackend"]


class CuPyBackend(Backend):
    """CuPy, on one CUDA or ROCm GPU.

    Its methods run on that GPU. Operators on its arrays follow CuPy's current device, so code for
    a GPU other than 0 runs inside ``with prismo.use(backend.xp)``.

    Raises
    ------
    BackendUnavailableError
        If there is no such GPU, unless ``PRISMO_FALLBACK=1`` lets NumPy stand in.

    Examples
    --------
    >>> CuPyBackend(device_id=0).ones(2)  # doctest: +SKIP
    array([1., 1.])
    """

    def __init__(self, device_id: int = 0) -> None:
        gpus = _runtimes.cupy.probe().gpus
        device = Device(gpus[0].name if gpus else "cuda", id=device_id)
        self.device_id = device.id
        self._open(str(device))

    @property
    def name(self) -> str:
        return "cupy"
