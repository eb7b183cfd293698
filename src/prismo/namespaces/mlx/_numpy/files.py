"""Files and buffers, through NumPy's own readers and writers.

Stored numbers keep their dtype. Text has none, so like Python's floats it gives float32.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import fromregex as fromregex  # It gives records, which stay NumPy's.
from numpy.lib import npyio

from .._core._array import Array, hold
from .._core._dtypes import ALL, DOUBLES, as_dtype
from .._core._host_route import DOUBLE_PRECISION, check_allowed
from .._core._loans import borrowed
from .._core._shapes import as_shape
from .common import Function
from .host import in_singles, on_values, taken_in

__all__ = """frombuffer fromfile fromregex fromstring genfromtxt load loadtxt save savetxt savez
    savez_compressed""".split()

save = on_values(np.save, __name__)
savetxt = on_values(np.savetxt, __name__)
savez = on_values(np.savez, __name__)
savez_compressed = on_values(np.savez_compressed, __name__)


class NpzFile(npyio.NpzFile):
    """An archive whose members are read, when asked for, into arrays of the namespace."""

    def __getitem__(self, key: str) -> Any:
        return taken_in(super().__getitem__(key))


def load(file: Any, *args: Any, **options: Any) -> Any:
    """The contents of an ``.npy``, ``.npz`` or pickle file. The options are NumPy's."""
    found = np.load(file, *args, **options)
    if isinstance(found, npyio.NpzFile):
        found.__class__ = NpzFile  # This object owns the open file, so it is the one to keep.
    if isinstance(found, np.memmap):
        return _viewed(found)
    return taken_in(found) if isinstance(found, np.ndarray) else found


def loadtxt(fname: Any, dtype: Any = None, *args: Any, **options: Any) -> Any:
    """A table of numbers from text, by default as float32. The options are NumPy's."""
    return _parsed(np.loadtxt, fname, dtype, *args, **options)


def genfromtxt(fname: Any, dtype: Any = ..., *args: Any, **options: Any) -> Any:
    """`loadtxt` for tables with gaps. With ``dtype=None`` the text decides the kind of number."""
    return _parsed(np.genfromtxt, fname, dtype, *args, **options)


def fromstring(string: Any, dtype: Any = None, count: int = -1, *args: Any, **options: Any) -> Any:
    """A vector of the numbers in a string, between which stands `sep`. By default it is float32."""
    return _parsed(np.fromstring, string, dtype, count, *args, **options)


def fromfile(
    file: Any, dtype: Any = None, count: int = -1, sep: str = "", offset: int = 0, **options: Any
) -> Any:
    """A vector from raw bytes, which by default are float64; or with `sep`, from text."""
    if sep:
        return _parsed(np.fromfile, file, dtype, count, sep, offset, **options)
    return taken_in(np.fromfile(file, dtype, count, sep, offset, **options))


def frombuffer(
    buffer: Any, dtype: Any = None, count: int = -1, offset: int = 0, **options: Any
) -> Any:
    """A view of raw bytes as a vector, which by default is float64."""
    buffer = np.asarray(buffer) if isinstance(buffer, Array) else buffer
    return _viewed(np.frombuffer(buffer, dtype, count, offset, **options))


def _parsed(reader: Function, source: Any, dtype: Any, *args: Any, **options: Any) -> Any:
    # Narrowed afterwards: `genfromtxt` gives records if a converter's floats are not the dtype.
    found = on_values(reader, __name__)(source, float if dtype is ... else dtype, *args, **options)
    return taken_in(in_singles(found) if dtype is None or dtype is ... else found)


def _viewed(values: Any) -> Any:
    """An array that stays in the memory of a buffer or mapped file, so that writes reach that."""
    if values.dtype in DOUBLES:
        check_allowed(f"a new {values.dtype} array", DOUBLE_PRECISION)
        return hold(np.asarray(values)[...], as_dtype(values.dtype))
    as_shape(values.shape)
    # Nothing can change `bytes`, so they are better moved to the device once.
    if values.dtype in ALL and values.size and not isinstance(values.base, bytes):
        return borrowed(np.asarray(values))
    if not isinstance(x := taken_in(values), Array):
        return x
    x.flags.writeable = values.flags.writeable and not values.size
    return x[...]  # A view's flag cannot be turned on while that of its base is off.
