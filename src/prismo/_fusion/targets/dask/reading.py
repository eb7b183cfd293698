"""What a layer of Dask's graph does, as far as a program can do the same."""

import math
import operator
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from dask.array import chunk
from dask.blockwise import Blockwise, blockwise_token
from dask.task_spec import GraphNode, Task, TaskRef

from ... import costs
from ...ir.maps import DType
from . import repairs
from .assigning import Assignment
from .programs import Box, Chunks, Constant, Ending, Placing
from .reducing import ending_of
from .tiling import cuts

UNKNOWN = -1
"""The length of a chunk that Dask gives as NaN."""
_OPERATORS = """abs add and_ eq floordiv ge gt inv invert le lshift lt mod mul ne neg or_ pos pow
    rshift sub truediv xor"""
_FUNCTIONS = np.where, np.clip, np.real, np.imag, np.round, np.nan_to_num, np.isclose, np.angle
_ELEMENTWISE = {id(f) for f in (*(getattr(operator, x) for x in _OPERATORS.split()), *_FUNCTIONS)}
_CLASSES = "numpy.ndarray", "cupy.ndarray"
_NO_KERNEL = "it is not a function that kernels are known to do"


class UnreadError(Exception):
    """Why a layer stays as it is."""


class Outline(NamedTuple):
    """What is known of the array that a layer makes."""

    dtype: DType
    chunks: Chunks
    chunk_class: str

    @property
    def box(self) -> Box:
        return tuple((0, sum(sizes)) for sizes in self.chunks)

    @property
    def is_known(self) -> bool:
        return not any(UNKNOWN in sizes for sizes in self.chunks)


class Elementwise(NamedTuple):
    """A function, a cast to a dtype, or the one after the other."""

    function: Any
    args: tuple[str | Constant, ...]
    dtype: DType | None = None


class Reducing(NamedTuple):
    ending: Ending
    args: tuple[str]


class Part(NamedTuple):
    name: str
    box: Box
    """Where it lies in the layer's array."""
    placing: Placing


class Moving(NamedTuple):
    """Each element is from the first of the parts that has it."""

    parts: tuple[Part, ...]
    is_assignment: bool = False


Meaning: TypeAlias = Elementwise | Reducing | Moving


def outline_of(dtype: DType, chunks: Any, chunk_class: str) -> Outline:
    known = tuple(
        tuple(UNKNOWN if math.isnan(n) else n for n in sizes) if math.isnan(sum(sizes)) else sizes
        for sizes in chunks
    )
    return Outline(dtype, known, chunk_class)


class Reader:
    def __init__(self, layers: Mapping[str, Any], given: dict[str, Outline]) -> None:
        self._layers, self._outlines = layers, given

    def outline(self, name: str) -> Outline:
        if name not in self._outlines:
            noted = getattr(self._layers.get(name), "collection_annotations", None) or {}
            if not noted.keys() >= {"dtype", "chunks", "chunk_type"}:
                raise UnreadError("it is not an array, or reads something that is not")
            self._outlines[name] = outline_of(noted["dtype"], noted["chunks"], noted["chunk_type"])
        return self._outlines[name]

    def meaning(self, name: str, needs: set[str]) -> Meaning:
        layer, own = self._layers[name], self.outline(name)
        for x in (*map(self.outline, sorted(needs)), own):
            if x.chunk_class not in _CLASSES:
                raise UnreadError(f"kernels do not take chunks of the class {x.chunk_class}")
            if x.dtype.kind not in "biufc":
                raise UnreadError(f"kernels do not take the dtype {x.dtype}")
        if type(layer) is Blockwise:
            return self._blockwise(layer, own)
        if type(layer) is Assignment:
            if not all(self.outline(x).chunks == chunks for x, chunks in layer.sources):
                raise UnreadError("it reads an array whose lengths were computed after it was made")
            array, value = (source.name for source in layer.sources)
            written = Part(value, layer.box, layer.placing)
            return Moving((written, _shifted(array, own.box, [0] * len(own.box))), True)
        kind = name.partition("-")[0]
        if kind not in ("getitem", "rechunk", "concatenate", "concat"):
            raise UnreadError(_NO_KERNEL)
        if not own.chunks or any(min(sizes) <= 0 for sizes in own.chunks):
            raise UnreadError("it has no axes, or chunks that are empty or of unknown length")
        outlines = {x: self.outline(x) for x in needs}
        if not all(x.is_known and len(x.chunks) == len(own.chunks) for x in outlines.values()):
            raise UnreadError("it adds or drops an axis, or reads chunks of unknown length")
        if kind.startswith("concat"):
            return _joined(name, layer, own, outlines)
        if len(needs) != 1:
            raise UnreadError(_NO_KERNEL)
        ((whole, outline),) = outlines.items()
        if kind == "getitem":
            return Moving((_shifted(whole, own.box, _starts(name, layer, own, whole, outline)),))
        pairs = zip(own.chunks, outline.chunks, strict=True)
        if own.box != outline.box or not all({*cuts(a)} >= {*cuts(b)} for a, b in pairs):
            raise UnreadError("it joins chunks")
        return Moving((_shifted(whole, own.box, [0] * len(own.box)),))

    def _blockwise(self, layer: Any, own: Outline) -> Meaning:
        task = layer.task
        if layer.new_axes or layer.io_deps or layer.output_blocks or type(task) is not Task:
            raise UnreadError(_NO_KERNEL)
        # A layer that Dask has merged with others has a task of another form.
        tokens = [*map(blockwise_token, range(len(layer.indices)))]
        if [getattr(x, "key", None) for x in task.args] != tokens:
            raise UnreadError(_NO_KERNEL)
        function, options = task.func, {k: _literal(x) for k, x in task.kwargs.items()}
        args = tuple(self._operand(layer, own, *pair) for pair in layer.indices)
        if type(function) is partial and function.func is np.round and not function.args:
            options, function = function.keywords | options, function.func
        dtype = None
        if options.keys() == {"enforce_dtype", "enforce_dtype_function"}:
            function, dtype = options.pop("enforce_dtype_function"), options.pop("enforce_dtype")
        if function is chunk.astype and options.keys() <= {"astype_dtype", "casting", "copy"}:
            return Elementwise(None, args, options["astype_dtype"])
        if function is np.round and options == {"decimals": 0}:
            options = {}
        if not options and _is_elementwise(function, len(args)):
            return Elementwise(function, args, dtype and np.dtype(dtype))
        ending = ending_of(function, options, len(own.chunks)) if len(args) == 1 else None
        if ending is not None and type(args[0]) is str:
            return Reducing(ending, (args[0],))
        raise UnreadError(_NO_KERNEL)

    def _operand(self, layer: Any, own: Outline, arg: Any, axes: Any) -> str | Constant:
        if axes is None:
            value = _literal(arg)
            number = value[()] if type(value) is np.ndarray and not value.ndim else value
            if not (number is None or isinstance(number, int | float | complex | np.generic)):
                raise UnreadError(f"it has an operand of the class {type(value).__name__}")
            return Constant(value)
        chunks, start = self.outline(arg).chunks, len(own.chunks) - len(axes)
        counts = tuple(map(len, chunks))
        if axes != layer.output_indices[start:] or counts != tuple(layer.numblocks[arg]):
            raise UnreadError(_NO_KERNEL)
        for sizes, wanted in zip(chunks, own.chunks[start:], strict=True):
            is_unknown = UNKNOWN in wanted and len(sizes) in (1, len(wanted))
            if not (sizes == wanted or sizes == (1,) or is_unknown):
                raise UnreadError("its operands' chunks do not line up")
        return str(arg)


def _is_elementwise(function: Any, count: int) -> bool:
    if type(function) is np.ufunc:
        is_numpy_s = vars(np).get(function.__name__) is function
        return is_numpy_s and (function.nin, function.nout, function.signature) == (count, 1, None)
    if repairs.elementwise_name(function):
        return True
    return id(function) in _ELEMENTWISE and (function is not np.where or count == 3)


def _literal(value: Any) -> Any:
    """Dask wraps some arguments in tasks of their own."""
    if isinstance(value, TaskRef) or (isinstance(value, GraphNode) and value.dependencies):
        raise UnreadError("one of its settings has to be computed")
    return value({}) if isinstance(value, GraphNode) else value


def _shifted(name: str, box: Box, offsets: list[int]) -> Part:
    return Part(name, box, tuple(enumerate(offsets)))


def _along(name: str, layer: Any, own: Outline, axis: int) -> list[Any]:
    """The tasks of the first row of blocks along an axis."""
    before, after = (0,) * axis, (0,) * (len(own.chunks) - axis - 1)
    return [layer.get((name, *before, n, *after)) for n in range(len(own.chunks[axis]))]


def _copied(task: Any) -> Any:
    """The key whose value a task only hands on, or None."""
    key = getattr(task, "target", task)
    return key if type(key) is tuple and key and type(key[0]) is str else None


def _starts(name: str, layer: Any, own: Outline, whole: str, outline: Outline) -> list[int]:
    """Where a slice begins, on each axis."""
    starts: list[int] = []
    unlike = UnreadError("only slices with a step of 1 are fused")
    for axis, sizes in enumerate(own.chunks):
        edges, offsets = cuts(outline.chunks[axis]), set()
        for task, at, size in zip(_along(name, layer, own, axis), cuts(sizes), sizes, strict=False):
            key, index = _copied(task), (slice(None),) * len(own.chunks)
            if type(task) is Task and task.func is chunk.getitem and len(task.dependencies) == 1:
                (key,), index = task.dependencies, task.args[1]
            is_sliced = type(index) is tuple and [*map(type, index)] == [slice] * len(own.chunks)
            if key is None or key[0] != whole or not is_sliced:
                raise unlike
            taken = range(edges[key[1 + axis]], edges[key[1 + axis] + 1])[index[axis]]
            if len(taken) != size or (size > 1 and taken.step != 1):
                raise unlike
            offsets.add(taken[0] - at)
        if len(offsets) != 1:
            raise unlike
        starts += offsets
    return starts


def _joined(name: str, layer: Any, own: Outline, outlines: dict[str, Outline]) -> Moving:
    for axis in range(len(own.chunks)):
        keys = list(map(_copied, _along(name, layer, own, axis)))
        if not all(key and key[0] in outlines for key in keys):
            break
        if len(names := [key[0] for key in keys if not any(key[1:])]) < 2:
            continue
        if len(names) > costs.JOINED_PARTS:
            raise UnreadError(f"it joins more than {costs.JOINED_PARTS} arrays")
        sizes = [outlines[x].chunks[axis] for x in names]
        if sum(sizes, ()) != own.chunks[axis] or any(outlines[x].dtype != own.dtype for x in names):
            break
        parts, box, edges = [], list(own.box), cuts(list(map(sum, sizes)))
        for x, start, stop in zip(names, edges, edges[1:], strict=False):
            box[axis] = start, stop
            parts.append(_shifted(x, tuple(box), [-start * (n == axis) for n in range(len(box))]))
        return Moving(tuple(parts))
    raise UnreadError(_NO_KERNEL)
