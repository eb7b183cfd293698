"""NumPy's further names, with NumPy's meaning, written on top of the standard's chapters.

Each module's `__all__` joins the namespace, or for `fft` and `linalg` that extension. A function
that has a name of the standard is NumPy's form of it. It is reached only through the standard's
function, by a call that the standard's signature does not take.
"""

from importlib import import_module
from pkgutil import iter_modules
from typing import Any

_MODULES = [
    import_module(f"{__name__}.{found.name}")
    for found in iter_modules(__path__)
    if found.name not in ("fft", "linalg")
]

FUNCTIONS: dict[str, Any] = {
    name: getattr(module, name) for module in _MODULES for name in getattr(module, "__all__", ())
}
