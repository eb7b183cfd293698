"""Arrays of libraries that are none of prismo's backends."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def namespace_of(x: object) -> Any:
    """The library's own namespace, or array-api-compat's for it."""
    if hasattr(type(x), "__array_namespace__"):
        return x.__array_namespace__()  # type: ignore[attr-defined]
    import array_api_compat

    if isinstance(x, type) or not array_api_compat.is_array_api_obj(x):
        what = f"the class {x.__name__}" if isinstance(x, type) else repr(type(x).__name__)
        raise TypeError(
            f"{what} is not an array of an Array API library; convert it with xp.asarray"
        )
    return array_api_compat.array_namespace(x)


def name(xp: object) -> str:
    """The standard does not say that a namespace is a module."""
    return getattr(xp, "__name__", type(xp).__name__)


def to_numpy(x: Any, copy: bool | None) -> NDArray[Any]:
    """The values of such an array, or of a list or a scalar."""
    # DLPack is the only way out that the standard promises.
    if hasattr(type(x), "__dlpack__") and not hasattr(x, "__array__"):
        on_host = x.__dlpack_device__()[0] == 1
        x = np.from_dlpack(x) if on_host else np.from_dlpack(x, device="cpu", copy=copy)
    return np.asarray(x, copy=copy)
