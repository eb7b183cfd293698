"""NumPy through array-api-compat: its very functions, except for those named below."""

from importlib import import_module as _import_module

import array_api_compat.numpy as _compat
import numpy as _np
from array_api_compat.numpy import *  # noqa: F403

from .. import _calling
from .._finfo import finfo as finfo
from ._functions import acosh as acosh
from ._functions import clip as clip
from ._functions import expm1 as expm1
from ._functions import tanh as tanh

__all__ = list(_compat.__all__)
_WIDENED = "matmul matrix_transpose nonzero reshape sign unique_all unique_inverse".split()
_calling.in_both_styles(globals(), _np, _calling.CREATING + _calling.OTHERS + _WIDENED, _np.asarray)

# "from . import fft" would find array-api-compat's module, which already has that name here.
fft = _import_module(".fft", __name__)
linalg = _import_module(".linalg", __name__)
