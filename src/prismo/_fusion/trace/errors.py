"""NumPy's floating-point warnings, from the errors that kernels flag.

The flags say what went wrong and not where, which is enough for a warning. If a filter may turn
that into an exception, the writes are undone and NumPy does the work again in the program's order,
so that it stops where the plain function would.
"""

import mmap
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import late
from ..ir import nodes
from ..ir.graph import NOWHERE, Graph, Place
from ..ir.maps import Access, Move, moved
from ..ir.nodes import Node
from ..ir.operations import DIVIDE, EMPTY, INVALID, OVERFLOW, POWERS, Errors, weight
from ..plan.regions import Region
from ..targets.cpu.addresses import reached
from ..targets.interpreting import applied

if TYPE_CHECKING:
    from ..targets.cpu import interpreter
else:
    late.bind(globals(), "..targets.cpu.interpreter")

_KINDS = {
    EMPTY: ("", "Mean of empty slice"),
    DIVIDE: ("divide", "divide by zero"),
    OVERFLOW: ("over", "overflow"),
    INVALID: ("invalid", "invalid value"),
}
_SPELLINGS = {"astype": "cast", "scalar_pow": "pow", "whole_pow": "pow", "complex_exp": "exp"}
_SPELLINGS |= {"polar_reciprocal": "reciprocal", "scaled_hypot": "hypot", "short_pow": "pow"}
_SPELLINGS |= dict.fromkeys(POWERS.values(), "pow")
_SELDOM = frozenset(("add", "subtract", "multiply", "square", "reduce"))
SILENT = Place("<silent>", 0, "")
"""That of operations whose errors NumPy does not report. They need a strict flush."""
_MAX_KEPT = 256 << 20
_filters: tuple[list[Any], bool] = [None], False
_spare: list[mmap.mmap] = []


def may_raise() -> bool:
    """Whether NumPy's warning can be an exception."""
    return filters_raise() and "warn" in np.geterr().values()


def filters_raise() -> bool:
    global _filters
    if warnings.filters != _filters[0]:
        _filters = list(warnings.filters), _has_error(warnings.filters)
    return _filters[1]


def _has_error(filters: Iterable[Any]) -> bool:
    if getattr(sys.flags, "context_aware_warnings", False):  # The filters in force are hidden.
        return True
    for action, message, category, module, line in filters:
        is_general = not (message or module or line)
        if issubclass(RuntimeWarning, category) and (action == "error" or is_general):
            return bool(action == "error")
    return False


def warn(errors: Errors, find: Callable[[], dict[Node, Place]]) -> None:
    """One warning for each kind, which names the likeliest of the operations that can have it."""
    state: Any = np.geterr()
    for bit, (setting, words) in _KINDS.items():
        if errors & bit and state.get(setting, "warn") == "warn":
            message, at = _described(bit, words, find())
            scope = getattr(sys.modules.get(at.module), "__dict__", {})
            registry = scope.setdefault("__warningregistry__", {})
            warnings.warn_explicit(
                message, RuntimeWarning, at.filename, at.line, at.module, registry
            )


def _described(bit: Errors, words: str, suspects: dict[Node, Place]) -> tuple[str, Place]:
    able = [node for node in suspects if node.errors() & bit] or list(suspects)
    if bit == EMPTY:
        return words, suspects[able[0]]
    # A filter against one operation's message says that this is the one which warns.
    for action, pattern, category, *_ in warnings.filters:
        if action == "ignore" and pattern and issubclass(RuntimeWarning, category):
            for node in able:
                if re.match(pattern, message := f"{words} encountered in {_spelling(node)}"):
                    return message, suspects[node]
    likely = [node for node in able if node.name not in _SELDOM]
    if bit == OVERFLOW:
        likely = sorted(able, key=lambda node: weight(node.name) == 1)
    names = " or ".join(dict.fromkeys(map(_spelling, likely or able)))
    return f"{words} encountered in {names}", suspects[(likely or able)[0]] if able else NOWHERE


def _spelling(node: Node) -> str:
    name = _SPELLINGS.get(node.name, node.name.removeprefix("single_"))
    return getattr(getattr(np, name, None), "__name__", name)


def overwritten(outputs: Iterable[Region]) -> list[Access]:
    """What has to be saved to undo these writes: for each memory, the less of parts and whole."""
    spaces: dict[int, dict[Any, Region]] = {}
    for region in outputs:
        spaces.setdefault(region.space, {})[region.key] = region
    found = []
    for regions in (list(own.values()) for own in spaces.values()):
        first, span = (
            regions[0],
            max(r.high for r in regions) - (low := min(r.low for r in regions)),
        )
        if span > 2 * sum(np.prod(r.shape) * r.dtype.itemsize for r in regions):
            found += [region.access for region in regions]
        else:
            offset = first.access.offset + low - first.start
            found.append(Access(first.access.slot, np.dtype(np.uint8), (span,), (1,), offset))
    return found


@contextmanager
def saved(accesses: list[Access], arrays: list[Any]) -> Iterator[list[tuple[Any, Any]]]:
    """Each access, and a copy of it. The memory is used again, since new pages are slow."""
    views = [reached(access, arrays) for access in accesses]
    size = sum(view.nbytes + 64 for view in views)
    try:
        memory = _spare.pop()
    except IndexError:
        memory = None
    if memory is None or len(memory) < size:
        try:
            memory = mmap.mmap(-1, max(size, 1), access=mmap.ACCESS_COPY)
        except OSError as error:
            raise MemoryError("there is no room to save what a kernel overwrites") from error
    pairs, offset = [], 0
    for view in views:
        pairs.append((view, copy := np.ndarray(view.shape, view.dtype, memory, offset)))
        copy[...] = view
        offset += view.nbytes + -view.nbytes % 64
    yield pairs
    if len(memory) <= _MAX_KEPT:
        _spare[:] = [memory]


def replay(graph: Graph, wanted: Sequence[Node], arrays: list[Any], scalars: list[bytes]) -> None:
    """Do the recorded operations one by one, each with its own warning."""
    places = graph.fallible()
    steps: list[tuple[int, Node | None]] = [(n, None) for n in range(len(graph.writes))]
    order = nodes.in_order([*places, *wanted, *(write.value for write in graph.writes)])
    steps = sorted([*((node.time, node) for node in order), *steps], key=lambda step: step[0])
    needs = [(graph.writes[n].value,) if node is None else _needs(node) for n, node in steps]
    last_use = {arg: turn for turn, args in enumerate(needs) for arg in args}
    values: dict[Node, Any] = {}
    delayed: list[tuple[Errors, Any]] = []
    for turn, (time, node) in enumerate(steps):
        if node is None:
            out, value = reached(graph.writes[time].target, arrays), values[needs[turn][0]]
            values |= {x: v.copy() for x, v in values.items() if np.may_share_memory(v, out)}
            out[...] = value
            while delayed:
                warn(*delayed.pop(0))
        else:
            with (noted := interpreter.Noted()).errors():
                values[node] = _value(node, [values[arg] for arg in needs[turn]], arrays, scalars)
            if noted.bits and places.get(node, SILENT) is not SILENT:
                delayed.append((noted.bits, {node: places[node]}.copy))
                if not _is_written_first(graph, node):
                    warn(*delayed.pop())
        for spent in {*needs[turn], *([] if node is None else [node])}:
            if last_use.get(spent, turn) == turn:
                del values[spent]


def _needs(node: Node) -> tuple[Node, ...]:
    is_selecting = isinstance(node, nodes.Reduce) and node.reduction.selects
    return node.args[0].args if is_selecting else node.args


def _is_written_first(graph: Graph, node: Node) -> bool:
    for _, value, is_output in graph.writes[node.time :][:1]:
        if is_output and value.name == "where":  # A ufunc with ``where=``.
            return node is value.args[1]
        is_cast = isinstance(value, nodes.Cast)
        return (
            (is_output or is_cast)
            if node is value
            else is_output and is_cast and node in value.args
        )
    return False


def _value(node: Node, args: list[Any], arrays: list[Any], scalars: list[bytes]) -> Any:
    match node:
        case nodes.Gather():
            return interpreter.gathered(reached(node.access, arrays), *args)
        case nodes.Read():
            return reached(node.access, arrays)
        case nodes.Scalar(source=source):
            data = source if isinstance(source, bytes) else scalars[source]
            return np.frombuffer(data, node.dtype)[0]
        case nodes.Zeros():
            return np.broadcast_to(node.dtype.type(), node.shape)
        case nodes.Cast():
            return np.broadcast_to(args[0].astype(node.dtype), node.shape)
        case nodes.Apply():
            return np.broadcast_to(applied(np, node.name, args), node.shape)
        case nodes.View(move=Move(kind="reshape")):
            return np.reshape(args[0], node.shape)
        case nodes.View(move=Move() as move) if move.kind != "extend":
            return moved(np.asarray(args[0]), move)
        case nodes.Choice():
            return np.concatenate(args[1:], node.counter.strides.index(1))
        case nodes.Reduce():
            return np.reshape(interpreter.reduced(node.reduction, *args), node.shape)
    return args[0]
