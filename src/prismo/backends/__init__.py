"""A class-based interface to the namespaces, for code that passes a backend object around.

>>> backend = get_backend("numpy")
>>> backend.to_numpy(backend.sqrt([4, 9]))
array([2., 3.])
"""

from ._choice import get_backend, list_available_backends, set_backend
from ._metal import MetalBackend
from .base import Backend
from .cupy_backend import CuPyBackend
from .numpy_backend import NumPyBackend

__all__ = [
    "Backend",
    "CuPyBackend",
    "MetalBackend",
    "NumPyBackend",
    "get_backend",
    "list_available_backends",
    "set_backend",
]
