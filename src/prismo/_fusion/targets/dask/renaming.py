"""Dask's own layers, under new keys, to follow layers that have been rewritten."""

from typing import Any

from dask.base import tokenize
from dask.blockwise import Blockwise
from dask.highlevelgraph import MaterializedLayer
from dask.layers import ArrayOverlapLayer
from dask.task_spec import DataNode, GraphNode, TaskRef

from .tiling import Tiles


def key_names(name: Any, needs: set[str], layer: Any) -> set[str] | None:
    """A layer's name, and those that its keys begin with. None if they cannot be changed."""
    if type(name) is not str:
        return None
    if type(layer) is Blockwise:
        indexed = {arg for arg, axes in layer.indices if axes is not None}
        is_plain = indexed >= needs and not any(x.produces_keys for x in layer.io_deps.values())
        return {name} if is_plain else None
    if isinstance(layer, Tiles):
        return {name, layer.halo_name}
    # The tasks of a peer-to-peer shuffle find each other by its name.
    if type(layer) not in (MaterializedLayer, ArrayOverlapLayer) or "p2p" in name:
        return None
    found = {name}
    for key in layer:
        if (first := _name(key)) is not None:
            found.add(first)
        elif type(layer[key]) is not DataNode:  # That reads nothing, and so can keep its key.
            return None
    return found


def renamed(
    name: str, layer: Any, own: set[str], names: dict[str, str]
) -> tuple[dict[str, str], Any]:
    """The new names of its own keys, and the new layer, given those of the keys that it reads."""
    token = tokenize(name, sorted(names.items()))
    new = {x: f"{x.rpartition('-')[0] or x}-{tokenize(x, token)}" for x in own}
    names = names | new
    if type(layer) is not Blockwise:
        tasks = {_key(key, names): _task(task, names, key) for key, task in layer.items()}
        return new, MaterializedLayer(tasks)
    return new, Blockwise(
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


def _name(key: Any) -> str | None:
    return key[0] if type(key) is tuple and key and type(key[0]) is str else None


def _key(key: Any, names: dict[str, str]) -> Any:
    return (names[key[0]], *key[1:]) if _name(key) in names else key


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
