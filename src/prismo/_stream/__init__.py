"""The stream behind `prismo.random`.

`philox` makes blocks of words, `distributions` turns them into values, and `draw` fills an array
with those. All three are written against `xp`. A backend replaces only how its blocks are made,
so whichever way they come, the same code computes the values.
"""

from importlib import import_module
from typing import Any

from .. import _runtimes, _targets
from .draw import Draw, Shape, Source

_OWN_MODULES: dict[_runtimes.Runtime, str] = {
    _runtimes.numpy: "on_numpy",
    _runtimes.dask: "on_dask",
}
_PORTABLE = Source(piece=1 << 18)


def generate(xp: Any, draw: Draw, shape: Shape) -> Any:
    runtime = _targets.runtime_of(xp)
    with runtime.activate(xp):
        if runtime in _OWN_MODULES:
            return import_module(f"{__name__}.{_OWN_MODULES[runtime]}").generate(xp, draw, shape)
        return draw.fill(xp, _PORTABLE, shape)
