"""The class interface to the MLX namespace."""

from .._values.device import device_number
from .._values.errors import BackendUnavailableError, warn
from .base import Backend


class MetalBackend(Backend):
    """MLX, on Apple's GPU.

    Parameters
    ----------
    device_id
        A Mac has one GPU, number 0.
    use_unified_memory
        MLX has no other kind, so False gives a warning and changes nothing.

    Raises
    ------
    BackendUnavailableError
        If there is no Metal GPU, unless ``PRISMO_FALLBACK=1`` lets MLX's CPU build stand in.

    Examples
    --------
    >>> MetalBackend().ones(2).dtype  # doctest: +SKIP
    float32
    """

    device_id = 0
    use_unified_memory = True

    def __init__(self, device_id: int = 0, use_unified_memory: bool = True) -> None:
        if device_number(device_id):
            raise BackendUnavailableError(f"no Metal device {device_id}: the only one is 0")
        self._open("metal")
        if not use_unified_memory:
            warn("use_unified_memory=False is ignored: MLX has only unified memory", UserWarning)

    @property
    def name(self) -> str:
        return "metal"


# Pickles name the public path, so that this module is free to move.
MetalBackend.__module__ = "prismo.backends"
