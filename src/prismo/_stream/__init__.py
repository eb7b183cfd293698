"""The stream behind `prismo.random`.

`philox` makes blocks of words, `distributions` turns them into values, and `draw` fills an array
with those. All three are written against `xp`. NumPy, CuPy and Metal each have a kernel in their
place, Dask runs NumPy's for each chunk, and PyTorch and JAX are handed NumPy's values.
"""

from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from .. import _runtimes
from .._selection import targets
from .._selection.data import transfer
from .._selection.selector import namespace
from .distributions import Integers
from .draw import PIECE, Draw, Shape

_OWN_MODULES: dict[_runtimes.Runtime, str] = {
    _runtimes.numpy: "on_numpy",
    _runtimes.cupy: "on_cupy",
    _runtimes.mlx: "on_mlx",
    _runtimes.dask: "on_dask",
    **dict.fromkeys(_runtimes.GUESTS, "on_host"),
}


def home(target: object) -> Any:
    """Where draws for a target go: its namespace, or for a guest's array an empty one beside it."""
    xp = namespace(target)
    if _runtimes.for_array(target) in _runtimes.GUESTS:
        return transfer(np.empty(0, np.float32), target)
    return xp


def generate(home: Any, draw: Draw, shape: Shape) -> Any:
    runtime = targets.runtime_of(home)
    with runtime.activate(home):
        if runtime in _OWN_MODULES:
            return _own_module(runtime).generate(home, draw, shape)
        return draw.fill(home, PIECE, shape)


def permutation(home: Any, keys: Draw, n: int) -> Any:
    """The order that sorts a draw of `n` keys."""
    if (runtime := targets.runtime_of(home)) in _runtimes.GUESTS:
        return _own_module(runtime).permutation(home, keys, n)
    return home.argsort(generate(home, keys, (n,)), stable=True)


def integers(home: Any, low: Any, high: Any, dtype: Any) -> Integers:
    """The distribution, whose default dtype is int64 wherever there is one."""
    asked = Integers.between(low, high, dtype)
    if dtype is None and (runtime := targets.runtime_of(home)) in _runtimes.GUESTS:
        asked = _own_module(runtime).in_default_dtype(home, asked)
    return asked


def _own_module(runtime: _runtimes.Runtime) -> ModuleType:
    return import_module(f"{__name__}.{_OWN_MODULES[runtime]}")
