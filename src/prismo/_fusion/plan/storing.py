"""Which values get memory of their own. The others are computed wherever they are used."""

import math
from collections.abc import Hashable, Sequence
from functools import lru_cache

from .. import costs
from ..ir.graph import Graph, Place
from ..ir.maps import BOOL, Access, Form, NotAffineError, Path, Shape, packed
from ..ir.nodes import (
    Apply,
    Cast,
    Load,
    Node,
    Reduce,
    Reduction,
    Scalar,
    Select,
    View,
    Zeros,
    in_order,
)
from .regions import Memory

# A reduction of fewer elements is written out, and so stays in its neighbours' kernel.
_SHORT_RUN, _FEW_ROWS, _MAX_WRITTEN_OUT = 8, 10, 120
# A value is stored if its line has had to store so many like it.
_HABIT = 4
_LONGEST_RUN = 10  # For a sum of floats, whose order changes again at 16.

Uses = dict[tuple[Hashable, Path], float]
"""How many elements each kernel computes, through each view."""


def stored(graph: Graph, wanted: Sequence[Node], memory: Memory, forced: set[Node]) -> set[Node]:
    """The values whose uses would repeat more work than it takes to store them."""
    uses: dict[Node, Uses] = {}
    turns: dict[int, int] = {}
    for access, node, _ in graph.writes:
        # Statements of one shape probably share a kernel, but not those of a loop's turns.
        space = memory.space(access)
        turn = turns[space] = turns.get(space, 0) + 1
        uses.setdefault(node, {})[(access.shape, turn), ()] = math.prod(access.shape)
    for node in wanted:
        uses.setdefault(node, {})[(node.shape, 1), ()] = node.size
    result, storing, transcendental = set(forced), costs.STORING, costs.FUNCTION
    if graph.traits.launches_are_passes:
        storing, transcendental = costs.STORING_ON_A_GPU, costs.FUNCTION_ON_A_GPU
    habits = _Habits(graph)
    for node in reversed(in_order(uses)):
        if not node.args:
            continue
        own, size = uses.pop(node), math.prod(node.shape)
        if len(own) > 1 and not is_free(node):
            own = _distinct(node, own)
        extra = sum(own.values()) / size - 1
        is_apart = type(node) is Reduce and (extra > 0.5 or not is_written_out(graph, node))
        # What is viewed can be stored instead, for all its views at once.
        is_repeated = (
            extra > 0
            and not isinstance(node, View | Select)
            and not is_free(node)
            and (node.shape or not _is_coefficient(graph, node))
            and habits.agrees(node, extra * graph.cost(node.members, transcendental) > storing)
        )
        if is_apart or is_repeated or node in forced:
            result.add(node)
            own = {(node, ()): size}
        if type(node) is not Apply:
            own = _of_arguments(node, own)
        for arg in node.args:
            # Nodes share these tables, so none is changed.
            if arg.args and (earlier := uses.setdefault(arg, own)) is not own:
                uses[arg] = earlier | {x: max(n, earlier.get(x, 0)) for x, n in own.items()}
    return result


class _Habits:
    """A loop's first turns store what its later ones do, though they have less to repeat.

    Their kernels are then the same, and each turn can overwrite the one before.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._places: dict[Node, Place] | None = None
        self._counts: dict[Hashable, int] = {}

    def agrees(self, node: Node, pays: bool) -> bool:
        """Whether to store a repeated value. They come from the last to the first."""
        if not (pays or self._counts):
            return False
        if self._places is None:
            self._places = self._graph.fallible()
        if (place := self._places.get(node)) is None:
            return pays
        count = self._counts.get(key := (place, node.name, node.shape), 0)
        self._counts[key] = count + pays
        return pays or count >= _HABIT


def is_free(node: Node) -> bool:
    """Whether it takes no computing."""
    while isinstance(node, View) or (isinstance(node, Cast) and node.args[0].dtype == node.dtype):
        node = node.args[0]
    return isinstance(node, Load | Scalar | Zeros)


def _is_coefficient(graph: Graph, single: Node) -> bool:
    """Whether it is computed where it is used. Its own kernel would keep its neighbours apart."""
    return graph.traits.is_memory and graph.cost(single.members) <= costs.COEFFICIENT


def is_written_out(graph: Graph, node: Reduce) -> bool:
    """Whether a reduction is a few elementwise steps, which come in NumPy's order."""
    reduction = node.reduction
    count = math.prod(reduction.shape[axis] for axis in reduction.axes)
    if reduction.selects or node.size < 16 or count == 1:
        return count == 1 and not reduction.selects
    _, repeats, width, is_run = levels(reduction)
    if is_in_pairs(node):
        is_few = graph.traits.keeps_order and repeats == 1 and width <= _LONGEST_RUN
    elif is_run:
        is_few = repeats == 1 and width * (1 + (node.dtype.kind == "c")) < _SHORT_RUN
    else:
        is_few = count < _FEW_ROWS
    return is_few and count * graph.cost(node.args[0].members) <= _MAX_WRITTEN_OUT


def is_in_pairs(node: Reduce) -> bool:
    """Whether NumPy adds the first eight of a run of real numbers in pairs."""
    _, _, width, is_run = levels(node.reduction)
    is_sum = node.reduction.combiner.order == "pairs" and node.dtype.kind == "f"
    return is_sum and is_run and width >= _SHORT_RUN


@lru_cache(maxsize=256)
def levels(reduction: Reduction) -> tuple[Shape, int, int, bool]:
    """The order in which to walk the axes, the lengths of two levels, and the kind of the inner.

    NumPy's innermost loop is over a run of axes that are all reduced, or all kept. Around it go
    the other reduced axes, in sequence, and around those the other kept ones.
    """
    shape, order = reduction.shape, reduction.order
    strides = packed(BOOL, shape, order).strides
    axes = sorted((n for n in range(len(shape)) if shape[n] > 1), key=lambda n: -strides[n])
    is_run = not axes or axes[-1] in reduction.axes
    inner: list[int] = []
    while axes and (axes[-1] in reduction.axes) == is_run:
        inner.insert(0, axes.pop())
    kept, reduced = ([n for n in axes if (n in reduction.axes) == flag] for flag in (False, True))
    repeats, width = (math.prod(shape[n] for n in level) for level in (reduced, inner))
    return (*kept, *reduced, *inner), repeats, width, is_run


def _distinct(node: Node, uses: Uses) -> Uses:
    """Views that come to the same elements are computed once in a kernel."""
    form = node.form()
    found: dict[Hashable, tuple[tuple[Hashable, Path], float]] = {}
    for pair in uses.items():
        kernel, path = pair[0]
        found.setdefault((kernel, _elements(form, path)), pair)
    return dict(found.values())


@lru_cache(maxsize=4096)
def _elements(form: Form, path: Path) -> Hashable:
    try:
        return Access(0, form.dtype, form.shape, form.strides).along(path).key
    except NotAffineError:
        return path


def _of_arguments(node: Node, uses: Uses) -> Uses:
    if isinstance(node, Reduce):
        share = node.args[0].size / node.size
        return {((node, *key), ()): count * share for key, count in uses.items()}
    if isinstance(node, View) and node.move is not None:
        step = node.args[0].shape, node.move
        share = node.args[0].size / node.size if node.move.kind == "extend" else 1
        return {(kernel, (step, *path)): count * share for (kernel, path), count in uses.items()}
    return uses
