"""Dask's own layers, under new keys, to follow layers that have been rewritten."""

from collections.abc import Mapping
from typing import Any

from dask.base import tokenize
from dask.blockwise import Blockwise
from dask.highlevelgraph import MaterializedLayer
from dask.layers import ArrayOverlapLayer
from dask.task_spec import DataNode, GraphNode, TaskRef

from .tiling import Tiles


def can_rename(name: str, needs: set[str], layers: Mapping[str, Any]) -> bool:
    """Whether all its keys are its own, and it names others only where they can be found."""
    if type(layer := layers[name]) is Blockwise:
        indexed = {arg for arg, axes in layer.indices if axes is not None}
        return indexed >= needs and not any(x.produces_keys for x in layer.io_deps.values())
    if isinstance(layer, Tiles):
        return True
    # The tasks of a peer-to-peer shuffle find each other by its name.
    if type(layer) not in (MaterializedLayer, ArrayOverlapLayer) or "p2p" in name:
        return False
    return all(
        (key[0] == name or (type(key[0]) is str and key[0] not in layers))
        if type(key) is tuple
        else type(layer[key]) is DataNode  # It reads nothing, and so can keep its key.
        for key in layer
    )


def renamed(name: str, layer: Any, names: dict[str, str]) -> tuple[str, Any]:
    """Its new name and layer, given the new names of those that it reads."""
    token = tokenize(name, sorted(names.items()))
    own = {name} if type(layer) is Blockwise else {x[0] for x in layer if type(x) is tuple}
    names = names | {x: f"{x.rpartition('-')[0] or x}-{tokenize(x, token)}" for x in {name, *own}}
    if type(layer) is not Blockwise:
        tasks = {_key(key, names): _task(task, names, key) for key, task in layer.items()}
        return names[name], MaterializedLayer(tasks)
    return names[name], Blockwise(
        names[name],
        layer.output_indices,
        layer.task.substitute({}, key=names[name]),
        [(arg if axes is None else names.get(arg, arg), axes) for arg, axes in layer.indices],
        {names.get(arg, arg): counts for arg, counts in layer.numblocks.items()},
        concatenate=layer.concatenate,
        new_axes=layer.new_axes,
        output_blocks=layer.output_blocks,
        io_deps=layer.io_deps,
    )


def _key(key: Any, names: dict[str, str]) -> Any:
    is_renamed = type(key) is tuple and key and type(key[0]) is str and key[0] in names
    return (names[key[0]], *key[1:]) if is_renamed else key


def _task(task: Any, names: dict[str, str], key: Any = None) -> Any:
    if isinstance(task, GraphNode):
        if hasattr(task, "target"):  # An alias.
            return type(task)(_key(task.key, names), _key(task.target, names))
        return task.substitute({x: _key(x, names) for x in task.dependencies}, _key(key, names))
    if type(task) is TaskRef:
        return TaskRef(_key(task.key, names))
    if type(task) is dict:
        return {name: _task(x, names) for name, x in task.items()}
    if type(task) in (tuple, list):
        new = _key(task, names)
        return type(task)(_task(x, names) for x in task) if new is task else new
    return task
