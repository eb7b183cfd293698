"""Running a part of an outline as plain Python. Each piece is a function on the frame's cells."""

from __future__ import annotations

import ast
from enum import Enum
from types import CellType, CodeType, FunctionType
from typing import Any

from ..capture import source
from ..capture.rewrite_expressions import at, changed
from .outline import Block, Loop, Outline


class Flow(Enum):
    """How a piece has ended, unless it has returned a value."""

    NEXT, CONTINUE, BREAK, ENDED = range(4)


class Frame:
    """The variables of a function in which a loop is compiled, or of a helper that is resumed."""

    NEXT, CONTINUE, BREAK, ENDED = Flow

    def __init__(self, outline: Outline, like: Any, driver: Any) -> None:
        """It has the globals and the closure of the function `like`."""
        self.outline, self.driver = outline, driver
        self.__globals__, self.__builtins__ = like.__globals__, like.__builtins__
        self.cells = {name: CellType() for name in outline.private}
        self.cells.update(zip(like.__code__.co_freevars, like.__closure__ or (), strict=True))

    def piece(self, node: ast.stmt, is_turns: bool = False) -> FunctionType:
        """From this statement to the end of its block, or else some turns of this loop.

        It takes this frame, and what the turns go through.
        """
        outline = self.outline
        if (code := outline.pieces.get((node, is_turns))) is None:
            code = outline.pieces[node, is_turns] = _compiled(outline, node, is_turns)
        cells = tuple(map(self.cells.__getitem__, code.co_freevars))
        return FunctionType(code, self.__globals__, None, None, cells)


_TURNS = """\
for _turn in _items:
    pass
else:
    return _frame.NEXT
return _frame.BREAK
"""
_REST = """\
for _turn in (0,):
    return _frame.NEXT
else:
    return _frame.CONTINUE
return _frame.BREAK
"""
_INNER = """\
if _frame.driver.is_plain(_frame, {0}):
    pass
elif (_flow := _frame.driver.begin(_frame, {0}, None)) is _frame.ENDED:
    pass
elif _flow is not _frame.BREAK:
    return _flow
"""


def _template(text: str, place: ast.stmt) -> Any:
    """Its names become ones that no program has."""
    tree = ast.parse(text)
    for node in ast.walk(tree):
        at(getattr(place, "iter", getattr(place, "test", place)), node)
        if isinstance(node, ast.Name):
            node.id = node.id.replace("_", ".")
    return tree.body


def _asking(outline: Outline, block: Block) -> Block:
    """Its loops are handed to the driver, which may have C for them."""
    found: Block = []
    for node in block:
        if isinstance(node, Loop):
            (new,) = _template(_INNER.format(outline.loops[node]), node)
            new.body, asked = [node], new.orelse[0]
            asked.body = _asking(outline, node.orelse) or asked.body
            if isinstance(node, ast.For):
                asked.test.left.value.args[-1] = node.iter
            found.append(new)
        elif isinstance(node, ast.If):
            body, orelse = (_asking(outline, part) for part in (node.body, node.orelse))
            found.append(changed(node, body=body, orelse=orelse))
        else:
            found.append(node)
    return found


def _compiled(outline: Outline, node: Any, is_turns: bool) -> CodeType:
    body = _template(_TURNS if is_turns else _REST, node)
    if not is_turns:
        _, block, number = outline.places[node]
        body[0].body[:0] = _asking(outline, block[number:])
    elif isinstance(node, ast.For):
        body[0].target, body[0].body = node.target, _asking(outline, node.body)
    else:
        test = at(node.test, ast.If(node.test, [at(node, ast.Pass())], []))
        test.orelse = _template("return _frame.ENDED", node)
        body[0].body = [test, *_asking(outline, node.body)]
    names = [*outline.private, *sorted(outline.shared)]
    body.insert(0, at(node, ast.Nonlocal(names)))
    if others := sorted(outline.bound.difference(names)):
        body.insert(0, at(node, ast.Global(others)))
    module: Any = ast.parse("def _():\n def _(): pass")
    outer, inner = module.body[0], module.body[0].body[0]
    outer.args.args = [at(outer, ast.arg(name)) for name in names]
    inner.args.args = [at(inner, ast.arg(name)) for name in (".frame", ".items")]
    inner.name, inner.body, own = ".piece", body, outline.code
    at(node, inner)
    whole = source.compiled(module, own.co_flags & source.FUTURE_FLAGS, source.dialect_of(own))
    piece = _renamed(next(x for x in source.codes_in(whole) if x.co_name == ".piece"), own)
    return piece.replace(co_name=own.co_name, co_qualname=own.co_qualname)


def _renamed(code: CodeType, own: CodeType) -> CodeType:
    constants = (_renamed(x, own) if isinstance(x, CodeType) else x for x in code.co_consts)
    return code.replace(co_consts=tuple(constants), co_filename=own.co_filename)
