"""PyTorch through array-api-compat: its very functions, except for `clip`."""

import array_api_compat.torch as _compat
from array_api_compat.torch import *  # noqa: F403

from ._functions import clip as clip

__all__ = list(_compat.__all__)
