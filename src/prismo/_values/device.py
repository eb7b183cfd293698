"""`Device`: a value that names hardware. This module imports no array library."""

from __future__ import annotations

import builtins
import operator
import re
from dataclasses import dataclass
from typing import ClassVar, SupportsIndex

DEVICE_FORMS = "'cpu', 'gpu', 'cuda[:N]', 'rocm[:N]', 'metal[:0]', 'mps[:0]'"

_SPELLING = re.compile(r"(cpu|cuda|rocm|metal|mps)(?:\s*:\s*([0-9]{1,9}))?")
_GPU_NAMES = {"cuda": "cuda", "rocm": "rocm", "mps": "mps", "metal": "mps"}


@dataclass(frozen=True, init=False, repr=False)
class Device:
    """A piece of hardware, which this machine may or may not have.

    Parameters
    ----------
    type
        ``"cpu"``, ``"gpu"``, or a whole device string such as ``"cuda:1"``. A bare ``"gpu"``
        means this machine's best GPU, and raises `BackendUnavailableError` if there is none.
    name
        The kind of GPU: ``"cuda"``, ``"rocm"`` or ``"mps"`` (also spelt ``"metal"``).
    id
        Which GPU of that kind; 0 if left out.

    Examples
    --------
    >>> Device("cuda:1") == Device("gpu", "cuda", 1)
    True
    >>> str(Device())
    'cpu'
    """

    type: str
    name: str
    id: int

    CPU: ClassVar[Device]
    CUDA: ClassVar[Device]
    ROCM: ClassVar[Device]
    MPS: ClassVar[Device]

    def __init__(
        self, type: str | Device = "cpu", name: str = "", id: SupportsIndex | None = None
    ) -> None:
        if not isinstance(type, str | Device) or not isinstance(name, str):
            raise TypeError(f"a device is named by strings such as 'cuda:1', not {(type, name)}")
        fields = _fields(str(type).strip().lower(), name.strip().lower(), device_number(id))
        if fields is None:
            given = ", ".join(repr(part) for part in (type, name or None, id) if part is not None)
            raise ValueError(f"Device({given}) is no device; the valid forms are {DEVICE_FORMS}")
        self.__dict__.update(zip(("type", "name", "id"), fields, strict=True))

    @property
    def is_cpu(self) -> bool:
        return self.type == "cpu"

    @property
    def is_gpu(self) -> bool:
        return self.type == "gpu"

    def is_available(self) -> bool:
        """Whether this machine has the device, and a working library for it."""
        from .._selection.selector import devices

        return self.is_cpu or self in devices()

    def __str__(self) -> str:
        return f"{self.name}:{self.id}" if self.is_gpu else "cpu"

    def __repr__(self) -> str:
        return f"Device({str(self)!r})"

    def __reduce__(self) -> tuple[builtins.type[Device], tuple[str]]:
        return Device, (str(self),)


def device_number(id: SupportsIndex | None) -> int | None:
    if isinstance(id, bool) or not isinstance(id, SupportsIndex | None):
        raise TypeError(f"a device id is an integer, not {id!r}")
    return None if id is None else operator.index(id)


def _fields(text: str, name: str, id: int | None) -> tuple[str, str, int] | None:
    """The type, name and id that the arguments describe, or None if they make no sense."""
    if text == "gpu" and not name:
        from .._selection.selector import best_gpu

        name = best_gpu().name
    if text == "gpu" and name in _GPU_NAMES:
        text = name
    match = _SPELLING.fullmatch(text if id is None or ":" in text else f"{text}:{id}")
    if match is None:
        return None
    kind, number = _GPU_NAMES.get(match[1], ""), int(match[2] or 0)
    if (name and _GPU_NAMES.get(name) != kind) or id not in (None, number):
        return None
    if number and kind not in ("cuda", "rocm"):
        return None
    return "gpu" if kind else "cpu", kind, number


# Pickles name the public path, so that this module is free to move.
Device.__module__ = "prismo"
Device.CPU = Device("cpu")
Device.CUDA = Device("cuda")
Device.ROCM = Device("rocm")
Device.MPS = Device("mps")
