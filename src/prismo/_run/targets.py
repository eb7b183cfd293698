"""The target of a run. For NumPy nothing is imported, since a script may first set its options."""

import os
import sys
from typing import Any

from . import compiling, prospects


def chosen(target: str | None) -> Any:
    """Make a target the one that the user's code sees. Its namespace, or None if it is NumPy."""
    text = os.environ.get("PRISMO_DEVICE", "") or "numpy" if target is None else target
    if text.strip().lower() in ("numpy", "cpu") and "prismo._selection" not in sys.modules:
        return None
    from .._selection.selector import namespace

    if (xp := namespace(target)) is namespace("numpy"):
        return None
    from . import seen

    compiling.dialect, prospects.on_device = seen.activate(xp), (type(xp.empty(0)),)
    return xp


def name_of(xp: Any) -> str:
    """A target that gives another process the same."""
    if xp is None:
        return "numpy"
    from .._selection.selector import device_of

    return "mlx" if xp.__name__.endswith("mlx") else str(device_of(xp))


def described(xp: Any) -> str | None:
    """The line that names a device."""
    if xp is None:
        return None
    from .._selection.hardware import device_info

    facts, default = device_info(xp), xp.__array_namespace_info__().default_dtypes()
    library = "MLX" if xp.__name__.endswith("mlx") else "CuPy"
    note = "; floats default to float32" * (default["real floating"] == xp.float32)
    return f"prismo: {library} on {facts.device} ({facts.name}){note}"
