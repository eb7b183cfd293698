"""The stream behind `prismo.random`.

`philox` makes blocks of words, `distributions` turns them into values, and `draw` fills an array
with those. All three are written against `xp`. NumPy, CuPy and Metal each have a kernel in their
place, and Dask runs NumPy's for each chunk.
"""

from importlib import import_module
from typing import Any

from .. import _runtimes
from .._selection import targets
from .draw import PIECE, Draw, Shape

_OWN_MODULES: dict[_runtimes.Runtime, str] = {
    _runtimes.numpy: "on_numpy",
    _runtimes.cupy: "on_cupy",
    _runtimes.mlx: "on_mlx",
    _runtimes.dask: "on_dask",
}


def generate(xp: Any, draw: Draw, shape: Shape) -> Any:
    runtime = targets.runtime_of(xp)
    with runtime.activate(xp):
        if runtime in _OWN_MODULES:
            return import_module(f"{__name__}.{_OWN_MODULES[runtime]}").generate(xp, draw, shape)
        return draw.fill(xp, PIECE, shape)
