"""The classes of the values that recording knows."""

from types import EllipsisType, ModuleType, NoneType, NotImplementedType

import numpy as np

from ..._values.device import Device
from ..ir.maps import DTYPES
from ..targets import target_for
from ..targets.base import Target
from .pending import Pending

SCALAR_KINDS = {bool: "b", int: "i", float: "f", complex: "c"} | {
    dtype.type: dtype.kind for dtype in (*DTYPES, np.dtype("q"), np.dtype("Q"))
}
INTEGERS = frozenset(cls for cls, kind in SCALAR_KINDS.items() if kind in "iu")
INERT: set[type] = {*SCALAR_KINDS, np.float16, np.longdouble, np.clongdouble, np.finfo, np.iinfo}
"""Classes whose instances hold no array. Each library adds its dtypes and devices."""
INERT |= {str, bytes, range, NoneType, EllipsisType, NotImplementedType, ModuleType, Device}
INERT |= {x for x in vars(np.dtypes).values() if isinstance(x, type) and issubclass(x, np.dtype)}
ARRAYS: dict[type, Target] = {}
"""The array classes that kernels may work on, as far as they have been met."""
DEVICES: set[type] = set()
"""Those of them that are not NumPy's."""
SIZED: set[type] = {Pending}
"""Those and `Pending`."""


def is_array_class(cls: type) -> bool:
    if cls not in ARRAYS and (target := target_for(cls)) is not None:
        ARRAYS.update(dict.fromkeys((target.array_class, *target.subclasses), target))
        SIZED.update(ARRAYS)
        DEVICES.update({target.array_class} - {np.ndarray})
    return cls in ARRAYS
