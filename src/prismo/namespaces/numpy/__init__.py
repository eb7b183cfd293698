"""NumPy through array-api-compat: its very functions, except for those imported last."""

import array_api_compat.numpy as _compat
from array_api_compat.numpy import *  # noqa: F403

from .._finfo import finfo as finfo
from ._functions import acosh as acosh
from ._functions import clip as clip
from ._functions import expm1 as expm1
from ._functions import tanh as tanh

__all__ = list(_compat.__all__)
