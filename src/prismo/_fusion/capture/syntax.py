"""What the rewriting knows of Python's syntax: its operators, and which parts are formulas."""

import ast
from collections.abc import Callable
from typing import Any

from .walking import walk

_PARTS = (
    *(ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.Slice, ast.Tuple, ast.BinOp),
    *(ast.UnaryOp, ast.Compare, ast.Call, ast.keyword, ast.operator),
    *(ast.UAdd, ast.USub, ast.Invert, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq),
)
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

    __slots__ = """declines due hooks hot_sizes joins last_size mangled names node rest runs
        specializations""".split()

    def __init__(self, node: ast.AST, names: list[str], mangled: Callable[[str], str]) -> None:
        self.node, self.names, self.mangled = node, names, mangled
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
