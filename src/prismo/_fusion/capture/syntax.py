"""What the rewriting knows of Python's syntax: its operators, and which parts are formulas."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any

from .. import costs
from ..ir.graph import Place
from .walking import walk

_PARTS = (
    *(ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.Slice, ast.Tuple, ast.BinOp),
    *(ast.UnaryOp, ast.Compare, ast.Call, ast.keyword, ast.operator),
    *(ast.UAdd, ast.USub, ast.Invert, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq),
)
_CHOICES = ast.IfExp, ast.BoolOp, ast.boolop, ast.Not, ast.Is, ast.IsNot, ast.List
_SIMPLE = ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.Return
OPERATIONS = ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call
_MIN_PARTS, _MAX_PARTS = 3, 400


SPECIAL_NAMES = dict(
    zip(
        """Add Sub Mult Div FloorDiv Mod Pow MatMult BitAnd BitOr BitXor LShift RShift Lt LtE Gt GtE
        Eq NotEq USub UAdd Invert""".split(),
        """add sub mul truediv floordiv mod pow matmul and or xor lshift rshift lt le gt ge
        eq ne neg pos invert""".split(),
        strict=True,
    )
)


class Formula:
    """All threads share it, and what they race for can only change the speed."""

    __slots__ = """assigns declines due hooks hot_sizes joins last_size mangled names node rest runs
        specializations""".split()

    def __init__(self, node: ast.AST, names: list[str], mangled: Callable[[str], str]) -> None:
        self.node, self.names, self.mangled = node, names, mangled
        place = getattr(node, "target", None) or getattr(node, "targets", [None])[0]
        self.assigns = isinstance(place, ast.Subscript) and isinstance(place.value, ast.Name)
        """Whether it writes to the value of its first name."""
        self.specializations: list[Callable[..., Any]] = []
        self.hooks = 0
        """How many a replay saves."""
        self.rest = self.declines = self.runs = self.last_size = 0
        """It is not tried again for `rest` runs, which grows with the `declines` in a row."""
        self.due = 0
        """The `runs` at which turns without hooks end its rest."""
        self.joins = False
        """Whether it has been small, and needed an array that had work pending."""
        self.hot_sizes: tuple[int, ...] = ()
        """The small sizes at which it has run so often, and so slowly, that a kernel pays."""


class Site(Formula):
    """A statement at which a run may begin. It takes in as many of the next ones as it can.

    Its names are the `reads` that those read first, and then those whose values they let go of.
    """

    __slots__ = """bound builds count counter dying following indices is_first is_shortened
        is_turn length needs_room place reads saved shapes stage waits""".split()
    following: list[Site]
    """This and the later statements, as far as they can be recorded together."""
    length: int
    """How many there were at first."""
    reads: int
    dying: Mapping[ast.stmt, Collection[str]]
    """For the statements of its loops, the variables that each reads for the last time."""
    saved: list[int]
    """For each number of statements, the hooks that they have."""

    def __init__(
        self, node: ast.stmt, bound: list[str], place: Place, mangled: Callable[[str], str]
    ) -> None:
        super().__init__(node, [], mangled)
        self.bound, self.place, self.rest, self.builds = bound, place, costs.RUN_REST, 0
        self.is_first = self.is_turn = self.is_shortened = False
        """Whether it begins its run; that is all of a loop's body; it has just lost statements."""
        self.needs_room = False
        """Whether it has made large arrays."""
        self.counter: str | None = None
        """That loop's variable, if the run may take further turns of it."""
        self.count = self.waits = 0
        """How many statements a look has just found it to take; how often it has been covered."""
        self.stage = costs.COLD
        """It waits for its function to be past this."""
        self.indices: dict[Hashable, Any] = {}
        """The value that each index has had so far, if it has had only one."""
        self.shapes: list[Any] | None = None
        """Those of its arrays, when it was last looked at."""


def may_run(node: ast.stmt) -> bool:
    """Whether a statement may be part of a run."""
    if isinstance(node, ast.For):
        head, is_left = walk(node.target) + walk(node.iter), ast.Return in map(type, walk(node))
        return (
            all(map(_is_part, head))
            and all(map(may_run, node.body))
            and not (is_left or node.orelse)
        )
    if not isinstance(node, _SIMPLE) or node.value is None:
        return False
    if isinstance(node, ast.Expr) and not isinstance(node.value, ast.Call):
        return False
    return all(_is_part(x) or isinstance(x, _CHOICES) for x in walk(node)[1:])


def mangled(owner: str, name: str) -> str:
    """A name as the compiler has it in a class, whose own has no leading underscores."""
    is_hidden = owner and name.startswith("__") and not name.endswith("__")
    return f"_{owner}{name}" if is_hidden else name


def names_in(node: ast.AST) -> list[str] | None:
    """None if this is no formula."""
    if isinstance(node, ast.Assign | ast.AugAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        if len(targets) > 1 or not isinstance(targets[0], ast.Subscript):
            return None
    elif not isinstance(node, OPERATIONS):
        return None
    parts = list(walk(node))
    if not all(map(_is_part, parts[isinstance(node, ast.stmt) :])):
        return None
    count = sum(isinstance(part, (*OPERATIONS, ast.Subscript)) for part in parts)
    if count > _MAX_PARTS or (count < _MIN_PARTS and isinstance(node, ast.expr)):
        return None
    return list(dict.fromkeys(part.id for part in parts if isinstance(part, ast.Name))) or None


def _is_part(node: ast.AST) -> bool:
    if isinstance(node, ast.Compare):
        return len(node.ops) == 1
    is_spread = isinstance(node, ast.keyword) and node.arg is None
    return isinstance(node, _PARTS) and not (is_spread or isinstance(node, ast.MatMult))
