"""PyTorch through array-api-compat: its very functions, except for the repairs in this folder.

Each repair keeps gradients, and can be traced by `torch.compile` and `torch.func`.
"""

from importlib import import_module as _import_module

import array_api_compat.torch as _compat
from array_api_compat.torch import *  # noqa: F403

from ._data_type import *  # noqa: F403
from ._elementwise import *  # noqa: F403
from ._functions import *  # noqa: F403
from ._info import __array_namespace_info__ as __array_namespace_info__
from ._set import *  # noqa: F403

# "from . import fft" would find array-api-compat's module, which already has that name here.
fft = _import_module(".fft", __name__)
linalg = _import_module(".linalg", __name__)

__all__ = list(_compat.__all__)
