"""What `device_info` and `memory_info` return."""

from dataclasses import dataclass

from .device import Device


@dataclass(frozen=True)
class DeviceInfo:
    """What a device is."""

    device: Device
    name: str
    """The hardware's own name."""
    total_memory: int
    """In bytes."""
    compute_capability: tuple[int, int] | None
    """``(major, minor)`` on CUDA, and None elsewhere."""


@dataclass(frozen=True)
class MemoryInfo:
    """A device's memory at one moment, in bytes. None marks what the library cannot know."""

    total: int
    free: int
    """What no process has taken."""
    used: int
    """What the library's arrays hold in this process; on the CPU, the whole process."""
    cached: int | None
    """What the library keeps for reuse, and `free_memory` hands back."""
