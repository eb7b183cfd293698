"""What a target means: which runtime, and which device if it names one."""

from functools import lru_cache
from types import ModuleType
from typing import Literal, NamedTuple

from .. import _runtimes
from .._runtimes import Runtime
from .._values.device import DEVICE_FORMS, Device


class Request(NamedTuple):
    runtime: Runtime
    device: Device | None = None


_BACKENDS = {name: Request(runtime) for name, runtime in _runtimes.BY_NAME.items()}


def parse(text: str) -> Request | Literal["gpu", "auto"]:
    """Read a backend name or a device string, without looking at the hardware."""
    # `torch.compile` can trace the first way, but no cache.
    return _BACKENDS[text] if text in _BACKENDS else _parse(text)


@lru_cache(maxsize=256)
def _parse(text: str) -> Request | Literal["gpu", "auto"]:
    word = text.strip().lower()
    if word == "gpu":
        return "gpu"
    if word == "auto":
        return "auto"
    if word in _BACKENDS:
        return _BACKENDS[word]
    try:
        return for_device(Device(word))
    except ValueError:
        names = ", ".join(map(repr, _runtimes.BY_NAME))
        raise ValueError(
            f"unknown target {text!r}; the valid forms are {names}, 'auto', {DEVICE_FORMS}"
        ) from None


def for_device(device: Device) -> Request:
    return Request(_runtimes.BY_DEVICE_NAME[device.name], device)


def runtime_of(target: object) -> Runtime:
    """The runtime that a namespace or an array belongs to."""
    if isinstance(target, ModuleType):
        runtime = _runtimes.for_module(target)
    else:
        runtime = _runtimes.for_array(target)
    if runtime is None:
        what = target.__name__ if isinstance(target, ModuleType) else type(target).__name__
        raise TypeError(
            "a target is a backend name, a device string, a Device, or a namespace or array of "
            f"one of prismo's backends ({', '.join(_runtimes.BY_NAME)}), not {what!r}"
        )
    return runtime
