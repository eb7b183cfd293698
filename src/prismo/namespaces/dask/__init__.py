"""Dask through array-api-compat, with no repairs."""

import array_api_compat.dask.array as _compat
from array_api_compat.dask.array import *  # noqa: F403

__all__ = list(_compat.__all__)
