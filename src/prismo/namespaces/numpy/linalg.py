"""The `linalg` extension for NumPy."""

import array_api_compat.numpy.linalg as _compat
import numpy as _np
from array_api_compat.numpy.linalg import *  # noqa: F403

from .. import _calling

__all__ = list(_compat.__all__)
qr = _calling.with_any_mode(_compat.qr, _np.linalg.qr)
_calling.in_both_styles(globals(), _np.linalg, [*_calling.LINALG, "matrix_transpose"], _np.asarray)
