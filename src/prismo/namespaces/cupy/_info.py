"""The inspection API. array-api-compat's names GPU 0 as the default, whichever is current."""

from typing import Any

import array_api_compat.cupy as compat
import cupy as cp


class Info(compat.__array_namespace_info__):  # type: ignore[misc]
    def __init__(self, number: int | None) -> None:
        self._number = number

    def default_device(self) -> Any:
        """The GPU on which this namespace creates arrays."""
        return cp.cuda.Device(self._number)


def __array_namespace_info__() -> Info:
    """Return the object that describes this namespace's devices and dtypes."""
    return Info(None)
