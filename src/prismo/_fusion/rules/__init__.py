"""How each of the libraries' functions is recorded. Importing this fills the registry."""

from . import (
    composed,
    contracting,
    creating,
    elementwise,
    indexing,
    library,
    polynomials,
    rearranging,
    reducing,
    standard,
    ufuncs,
)

__all__ = [
    "composed",
    "contracting",
    "creating",
    "elementwise",
    "indexing",
    "library",
    "polynomials",
    "rearranging",
    "reducing",
    "standard",
    "ufuncs",
]
