"""The inspection API. array-api-compat's names the CPU as the default device, whichever is."""

from typing import Any

import array_api_compat.torch as compat
import torch


class Info(compat.__array_namespace_info__):  # type: ignore[misc]
    """Its `dtypes` leaves out uint16, uint32 and uint64, which most of PyTorch's kernels lack."""

    def default_device(self) -> Any:
        """The device on which PyTorch creates tensors."""
        return torch.empty(0).device


def __array_namespace_info__() -> Info:
    """Return the object that describes this namespace's devices and dtypes."""
    return Info()
