"""What computes `prismo.nn`'s convolutions: `patches`, unless the backend has a better way."""

from importlib import import_module
from typing import Any, Protocol, cast

from .. import _runtimes
from .._selection import targets
from ..typing import Array
from . import patches, slices
from .geometry import Geometry


class Method(Protocol):
    """The arrays have one dtype and the geometry's shapes, and none of those is empty."""

    def forward(self, xp: Any, geometry: Geometry, x: Any, w: Any) -> Array: ...

    def grad_input(self, xp: Any, geometry: Geometry, upstream: Any, w: Any) -> Array: ...

    def grad_weight(self, xp: Any, geometry: Geometry, x: Any, upstream: Any) -> Array: ...


# The module, and the one dtype that it takes if it does not take all.
_OWN_METHODS: dict[_runtimes.Runtime, tuple[str, str | None]] = {
    _runtimes.mlx: ("prismo.namespaces.mlx._core.convolution", "float32"),
    _runtimes.dask: (f"{__name__}.chunks", None),
}


def method_for(xp: Any, dtype: Any) -> Method:
    if (runtime := targets.runtime_of(xp)) in _runtimes.GUESTS:
        return slices  # `torch.compile` cannot trace `import_module`.
    module, only = _OWN_METHODS.get(runtime, (None, None))
    if module is None or (only is not None and dtype != getattr(xp, only)):
        return patches
    return cast(Method, import_module(module))
