"""prismo's exceptions and warnings."""

import sys
import warnings
from types import FrameType


class BackendUnavailableError(ValueError):
    """The target is spelt correctly, but this machine cannot run it."""

    __module__ = "prismo"


class HostFallbackError(RuntimeError):
    """An MLX operation needs the host, where that is forbidden or impossible."""

    __module__ = "prismo"


class DeviceFallbackWarning(UserWarning):
    """A CPU stand-in was given for a target that this machine cannot run."""

    __module__ = "prismo"


class HostFallbackWarning(UserWarning):
    """Double precision is being computed on the CPU, because Metal has none."""

    __module__ = "prismo"


def warn(message: str, category: type[Warning]) -> None:
    """Issue a warning that points at the first caller outside prismo."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").split(".")[0] in ("prismo", "contextlib"):
        name = frame.f_code.co_filename
        level += not ("importlib" in name and "_bootstrap" in name)  # `warnings` skips those.
        frame = frame.f_back
    warnings.warn(message, category, stacklevel=level)
