"""The functions that `namespace("dask")` applies to blocks, where Dask's own are wrong."""

from functools import partial
from typing import Any

_PACKAGE = "prismo.namespaces.dask."


def _is_repair(function: Any) -> bool:
    """Only then is the namespace imported, which takes a while."""
    inner = function.func if type(function) is partial else None
    return str(getattr(inner, "__module__", "")).startswith(_PACKAGE)


def elementwise_name(function: Any) -> str | None:
    if not _is_repair(function):
        return None
    from ....namespaces.dask import _fused

    return _fused.elementwise_name(function)


def extreme(function: Any) -> Any:
    if not _is_repair(function):
        return None
    from ....namespaces.dask import _fused

    return _fused.extreme(function)
