"""What prismo's runtime for CuPy needs of this namespace."""

from ._binding import bound_namespace
from ._placement import devices_used, on

__all__ = ["bound_namespace", "devices_used", "on"]
