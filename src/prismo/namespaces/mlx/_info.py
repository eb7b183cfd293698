"""The inspection API."""

from __future__ import annotations

from typing import Any

from ..._values.device import Device
from ..._values.host_policy import host_allowed
from ._core import _engine
from ._core._dtype_objects import PUBLIC, DataType
from ._core._dtypes import ALL, DOUBLES, complex64, float16, float32, int64
from ._core._shapes import MAX_DIMENSIONS
from ._data_type import isdtype


class Info:
    """What this namespace can do. Inside `no_host_fallback()` that is what MLX alone can."""

    def capabilities(self) -> dict[str, Any]:
        return {
            "boolean indexing": host_allowed.get(),
            "data-dependent shapes": host_allowed.get(),
            "max dimensions": MAX_DIMENSIONS,
        }

    def default_device(self) -> Device:
        return _engine.DEVICE

    def default_dtypes(self, *, device: Device | None = None) -> dict[str, DataType]:
        _engine.check_device(device)
        return {
            "real floating": PUBLIC[float32],
            "complex floating": PUBLIC[complex64],
            "integral": PUBLIC[int64],
            "indexing": PUBLIC[int64],
        }

    def devices(self) -> tuple[Device, ...]:
        return (_engine.DEVICE,)

    def dtypes(
        self, *, device: Device | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DataType]:
        _engine.check_device(device)
        # scikit-learn silently narrows its input to float32 unless the doubles are listed.
        left_out = {float16, *(() if host_allowed.get() else DOUBLES)}
        usable = [dtype for dtype in ALL if dtype not in left_out]
        return {
            dtype.name: PUBLIC[dtype] for dtype in usable if kind is None or isdtype(dtype, kind)
        }


def __array_namespace_info__() -> Info:
    """Return the object that describes this namespace's devices and dtypes."""
    return Info()
