"""Putting statements in an order that gives the eager result."""

import bisect
import math
from collections import defaultdict

from ..ir.graph import Graph
from ..ir.nodes import Load, Node, Read, unknown
from .lowering import Statement
from .regions import Memory, Region


def ordered(graph: Graph, given: list[Statement], memory: Memory) -> list[Statement]:
    """Each can be computed where it stands, element by element, without spoiling its own input."""
    result = []
    for statement in _Ordering(graph, given, memory).statements():
        target, node = statement[:2]
        # Nothing reads new memory before it is written.
        reads = {} if statement.is_fresh else memory.contents(node)[1]
        space = target.space
        clashing = [x for x, read in reads.items() if read.space == space and target.clashes(read)]
        if clashing and not graph.traits.writes_anew:
            # A row or a column is quicker to copy than the whole result.
            is_small = 2 * sum(x.size for x in clashing) <= math.prod(target.shape)
            spares = {x: _temporary(graph, x, memory) for x in (clashing if is_small else [node])}
            for x in sorted(spares, key=lambda x: x.serial):
                result.append(Statement(memory.region(spares[x].access), x))
            statement = statement._replace(value=_replaced(node, dict(spares)))
        result.append(statement)
    return result


def _temporary(graph: Graph, node: Node, memory: Memory) -> Load:
    """A load of memory that does not exist yet, and never will if one kernel has all its uses."""
    return graph.add(Load, node.dtype, node.shape, (), node.order, memory.new(node.form()))


def _with_args(node: Node, args: tuple[Node, ...]) -> Node:
    if args == node.args:
        return node
    members = 1 << node.serial - 1
    for arg in args:
        members |= arg.members
    return node.changed(args=args, members=members)


def _replaced(value: Node, done: dict[Node, Node]) -> Node:
    for node in unknown(value, done.__contains__):
        done[node] = _with_args(node, tuple([done[arg] for arg in node.args]))
    return done[value]


class _Ordering:
    """Finds a position for each value at which the memory that it reads holds what was recorded.

    Position `n` is just before statement `n`. A value that is needed after a write has spoilt its
    input is saved before that write.
    """

    def __init__(self, graph: Graph, given: list[Statement], memory: Memory) -> None:
        self._graph, self._memory = graph, memory
        self._given = [statement for statement in given if not self._is_idle(statement, given)]
        self._places, self._end = [x.place for x in self._given], len(self._given)
        self._writes: defaultdict[int, list[tuple[int, Region]]] = defaultdict(list)
        for position, statement in enumerate(self._given):
            self._writes[statement.target.space].append((position, statement.target))
        self._before: list[list[Statement]] = [[] for _ in range(self._end + 1)]
        self._windows: dict[Node, tuple[int, int]] = {}
        self._own_windows: dict[Node, tuple[int, int]] = {}
        self._saved: dict[Node, Node] = {}
        self._rebuilt: dict[Node, Node] = {}

    def _is_idle(self, statement: Statement, given: list[Statement]) -> bool:
        """Whether it assigns to a view what that holds already."""
        target, node, place, _, _ = statement
        if type(node) is not Load or self._memory.read_by(node).key != target.key:
            return False
        others = (x for x in given if node.time <= x.place <= place and x is not statement)
        return not any(x.target.overlaps(target) for x in others)

    def statements(self) -> list[Statement]:
        own: list[list[Statement]] = []
        for position, statement in enumerate(self._given):
            first, last = self._whole_window(statement.value)
            if first <= last and position <= last:
                own.append([statement])
                continue
            node = self._computable(statement.value)
            if statement.is_fresh and (last := self._window(node)[1]) < position:
                self._before[last].append(statement._replace(value=node))
                own.append([])
            else:
                own.append([statement._replace(value=self._at(position, node))])
        return [x for saves, one in zip(self._before, own, strict=False) for x in saves + one]

    def _whole_window(self, value: Node) -> tuple[int, int]:
        """`_window`, from the reads alone."""
        first, last, windows = 0, self._end, self._own_windows
        for node in self._memory.contents(value)[1]:
            low, high = windows.get(node) or self._own_window(node)  # type: ignore[arg-type]
            first, last = low if low > first else first, high if high < last else last
        return first, last

    def _window(self, value: Node) -> tuple[int, int]:
        """The first and the last position at which a node can be computed. There may be none."""
        windows = self._windows
        for node in () if value in windows else unknown(value, windows.__contains__):
            first, last = self._own_window(node) if isinstance(node, Read) else (0, self._end)
            for arg in node.args:
                low, high = windows[arg]
                first, last = low if low > first else first, high if high < last else last
            windows[node] = first, last
        return windows[value]

    def _own_window(self, node: Read) -> tuple[int, int]:
        if (known := self._own_windows.get(node)) is not None:
            return known
        source, first, last = self._memory.read_by(node), 0, self._end
        if writes := self._writes.get(source.space):
            middle = bisect.bisect_left(writes, (bisect.bisect_left(self._places, node.time),))
            for n in range(middle - 1, -1, -1):
                if writes[n][1].overlaps(source):
                    first = writes[n][0] + 1
                    break
            for n in range(middle, len(writes)):
                if writes[n][1].overlaps(source):
                    last = writes[n][0]
                    break
        self._own_windows[node] = first, last
        return first, last

    def _computable(self, value: Node) -> Node:
        """The same value, with enough of its past saved for there to be a place to compute it."""
        for node in () if self._is_settled(value) else unknown(value, self._is_settled):
            first = self._window(node)[0]
            self._rebuilt[node] = _with_args(node, tuple([self._at(first, x) for x in node.args]))
        return self._rebuilt.get(value, value)

    def _is_settled(self, node: Node) -> bool:
        first, last = self._window(node)
        return first <= last or node in self._rebuilt

    def _at(self, position: int, node: Node) -> Node:
        node = self._computable(node)
        last = self._window(node)[1]
        if position <= last:
            return node
        if node not in self._saved:
            saved = self._saved[node] = _temporary(self._graph, node, self._memory)
            self._windows[saved] = last, self._end
            self._before[last].append(Statement(self._memory.region(saved.access), node))
        return self._saved[node]
