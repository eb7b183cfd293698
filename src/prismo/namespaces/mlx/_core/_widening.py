"""Turning an array of singles into one of doubles, for a script that took it for that all along."""

from __future__ import annotations

import gc

import numpy as np

from . import _engine
from ._array import Array
from ._dtypes import as_dtype
from ._loans import strided


def widen(x: Array) -> bool:
    """With all that share its memory. False if NumPy, or a view in another dtype, has a share."""
    with _engine.lock:
        if type(root := x._root()) is not Array or (root._held is None and root._loan.is_out()):
            return False
        # An array does not know its views, so they have to be searched for.
        others = gc.get_referrers(root) if hasattr(root, "_was_viewed") else []
        views = [other for other in others if issubclass(type(other), Array)]
        if any(type(view) is not Array for view in views):
            return False
        dtype = as_dtype(np.promote_types(root._dtype, float))
        memory = np.array(root._host(), dtype, order="C")
        for view in views:
            values = strided(memory.reshape(-1), dtype, view._window)
            values.flags.writeable = view._layout().writable
            view._held, view._dtype = values, dtype
        memory.flags.writeable = root._layout().writable
        if root._held is None:
            del root._loan
        root._held, root._dtype = memory, dtype
        return True
