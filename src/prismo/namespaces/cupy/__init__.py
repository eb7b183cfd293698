"""CuPy on its current device: array-api-compat's very functions, except for those below.

It imports without a driver. `prismo.namespace("cuda:N")` gives a copy that is bound to one GPU.

Each repair is given as what array-api-compat or CuPy does, and then what prismo does:

- Creation functions, `fftfreq`, `rfftfreq`: `device=` is ignored or refused. Here: it is honoured;
  anything but a GPU raises `ValueError`.
- `asarray`, `astype`: the array moves to the current GPU. Here: it stays where it is.
- `asarray`, `full`, `full_like`: a scalar -0.0 can become 0.0. Here: it keeps its sign.
- `asarray`, `astype` with `device=`: a view cannot go to another GPU. Here: any strides.
- `asarray` of another library's GPU array: a copy on the current GPU, even with `copy=False`. Here:
  shared memory, on its own GPU.
- `empty`, `full`, `ones`, `zeros`: a size can wrap around at 64 bits. Here: `ValueError`.
- `from_dlpack`: no `device=`, and no host data. Here: both work.
- `remainder`, `floor_divide`: `1 % inf` is NaN, and `1 // 0.1` is 10. Here: 1 and 9.
- Complex `acosh`, `divide`, `expm1`, `pow`, `reciprocal`, `sign`, `tan`, `tanh` and logarithms:
  digits are lost near 0, or special cases are wrong. Here: the standard's special cases, and at
  least NumPy's accuracy.
- `argmax`, `argmin`: any one of several NaNs. Here: the first.
- `clip` of integers: a bound of another dtype is truncated, or wraps around. Here: as on NumPy.
- `clip` and `sign` of floats, `linalg.pinv`: they wait for the GPU. Here: they do not.
- `linalg.eig`: a plain tuple. Here: named fields.
- `reshape(copy=False)`: `AttributeError`. Here: `ValueError`.
- `finfo`: NumPy scalars. Here: Python floats.
- `fftn` and its like: no length of -1. Here: the whole axis.
- `linalg.solve`: no broadcasting. Here: it broadcasts.
- `linalg.cholesky`, `inv`, `solve`, `matrix_power`: garbage for a singular matrix. Here:
  `LinAlgError`.
- `default_device()` of the inspection API: always GPU 0. Here: the GPU that new arrays go to.

Functions also take NumPy's style of call. A repaired ufunc takes `out=`; with other options, and in
methods such as `outer`, it is CuPy's own. `argmax` and `argmin` of floats take four more launches
than CuPy's.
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
