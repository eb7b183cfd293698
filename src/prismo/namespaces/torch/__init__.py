"""PyTorch through array-api-compat: its very functions, with no repairs."""

import array_api_compat.torch as _compat
from array_api_compat.torch import *  # noqa: F403

__all__ = list(_compat.__all__)
