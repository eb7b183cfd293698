"""The `fft` extension for NumPy."""

import array_api_compat.numpy.fft as _compat
import numpy as _np
from array_api_compat.numpy.fft import *  # noqa: F403

from .. import _calling

__all__ = list(_compat.__all__)
_calling.in_both_styles(globals(), _np.fft, _calling.FFT, _np.asarray)
