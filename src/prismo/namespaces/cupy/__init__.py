"""CuPy on its current device: array-api-compat's very functions, except for those below.

It imports without a driver. `prismo.namespace("cuda:N")` gives a copy that is bound to one GPU.
"""

from importlib import import_module as _import_module

import array_api_compat.cupy as _compat
import cupy as _cp
from array_api_compat.cupy import *  # noqa: F403

from .. import _calling
from .._finfo import finfo as finfo
from ._creation import *  # noqa: F403
from ._functions import *  # noqa: F403
from ._info import __array_namespace_info__ as __array_namespace_info__

# "from . import fft" would find array-api-compat's module, which already has that name here.
fft = _import_module(".fft", __name__)
linalg = _import_module(".linalg", __name__)

__all__ = list(_compat.__all__)
_calling.in_both_styles(globals(), _cp, _calling.OTHERS)
