"""Running a part of an outline as plain Python. Each piece is a function on the frame's cells."""

from __future__ import annotations

import ast
import threading
from collections.abc import Iterable
from enum import Enum
from types import CellType, CodeType, FunctionType
from typing import Any

from ..capture import source
from ..capture.rewrite_expressions import at, changed
from ..trace.signals import CAUGHT
from . import inputs, sequences
from .objects import Failure
from .outline import Block, Loop, Outline


class Flow(Enum):
    """How a piece has ended, unless it has returned a value."""

    NEXT, CONTINUE, BREAK, ENDED = range(4)


class Frame:
    """The variables of a function in which a loop is compiled, or of a helper that is resumed."""

    NEXT, CONTINUE, BREAK, ENDED = Flow
    remote: Any = None
    """The library, if its arrays are on a device. `hosting` then has a subclass."""

    def __init__(self, outline: Outline, like: Any, driver: Any) -> None:
        """It has the globals and the closure of the function `like`."""
        self.outline, self.driver = outline, driver
        self.__globals__, self.__builtins__ = like.__globals__, like.__builtins__
        self.made: dict[Any, Any] = {}
        """The results of the calls that C has made, and that the next piece must not make again."""
        self.cells = {name: CellType() for name in outline.private}
        self.cells.update(zip(like.__code__.co_freevars, like.__closure__ or (), strict=True))

    def piece(self, node: ast.stmt, is_turns: bool = False, asks: bool = True) -> FunctionType:
        """From this statement to the end of its block, or else some turns of this loop.

        It takes this frame, and what the turns go through. If it `asks`, it hands inner loops to
        the driver.
        """
        (made, self.made), pieces = (self.made, {}), self.outline.pieces
        if (code := pieces.get(key := (node, is_turns, asks, type(self), *made))) is None:
            body = self.written(node, is_turns, asks)
            code = pieces[key] = _compiled(
                self.outline, node, _replaying(body, [*made]) if made else body
            )
        self._results = dict(enumerate(made.values()))
        cells = tuple(map(self.cells.__getitem__, code.co_freevars))
        return FunctionType(code, self.__globals__, None, None, cells)

    def replayed(self, number: int) -> Any:
        if type(result := self._results.pop(number)) is Failure:
            raise result.error
        return result

    def written(self, node: Any, is_turns: bool, asks: bool) -> Block:
        outline = self.outline
        if not is_turns:
            _, block, number = outline.places[node]
            return template(REST, node, BODY=_asking(outline, block[number:]))
        turn = _asking(outline, node.body) if asks else [*node.body]
        if isinstance(node, ast.While):
            turn[:0] = template("if X: pass\nelse: return _frame.ENDED", node, X=node.test)
        body = template(TURNS, node, BODY=turn)
        body[0].target = getattr(node, "target", body[0].target)
        return body

    def within(self, outline: Outline, like: Any) -> Frame:
        """That of a helper."""
        return Frame(outline, like, self.driver)

    def sequence(self, node: ast.For, given: Any) -> Any:
        """What a piece has given the driver to go through, if C could."""
        return sequences.of_loop(node, given)

    def between(self, items: Any, start: int, stop: int) -> Iterable[Any]:
        """What a piece takes for these turns."""
        return sequences.between(items, start, stop)

    # The values as C has them

    def load(self, fetch: Any, owner: Any, key: Any) -> Any:
        return fetch(owner, key)

    def store(self, fetch: Any, owner: Any, key: Any, value: Any) -> None:
        inputs.put(fetch, owner, key, value)

    def assign(self, name: str, value: Any) -> None:
        self.cells[name].cell_contents = value

    def may_enter(self) -> bool:
        return True

    def is_disturbed(self) -> bool:
        """Whether C has to leave at the next turn."""
        return bool(CAUGHT) and threading.current_thread() is threading.main_thread()

    def lap(self) -> None:
        """After C has left."""


TURNS = """\
for _turn in _items:
    BODY
else:
    return _frame.NEXT
return _frame.BREAK
"""
REST = """\
for _turn in (0,):
    BODY
    return _frame.NEXT
else:
    return _frame.CONTINUE
return _frame.BREAK
"""
_INNER = """\
if _frame.driver.is_plain(_frame, {0}):
    PLAIN
elif (_flow := _frame.driver.begin(_frame, {0}, ITEMS)) is _frame.ENDED:
    ELSE
elif _flow is not _frame.BREAK:
    return _flow
"""


def template(text: str, place: Any, **holes: Any) -> list[Any]:
    """Its names become ones that no program has, or else the expressions and blocks in `holes`."""
    place = getattr(place, "iter", getattr(place, "test", place))

    def filled(node: Any) -> Any:
        if isinstance(node, list):
            blocks = (x if isinstance(x, list) else [x] for x in map(filled, node))
            found = [x for block in blocks for x in block]
            return found if found or not node else [at(place, ast.Pass())]
        if isinstance(node, ast.Expr) and isinstance(
            holes.get(getattr(node.value, "id", "")), list
        ):
            return holes[node.value.id]  # type: ignore[attr-defined]
        if isinstance(node, ast.Name):
            name = ast.Name(node.id.replace("_", "."), node.ctx)
            return holes[node.id] if node.id in holes else at(place, name)
        if isinstance(node, ast.AST) and "lineno" in node._attributes:
            vars(at(place, node)).update({name: filled(x) for name, x in ast.iter_fields(node)})
        elif isinstance(node, ast.withitem):
            node.context_expr = filled(node.context_expr)
        return node

    return list(filled(ast.parse(text).body))


def _asking(outline: Outline, block: Block) -> Block:
    """Its loops are handed to the driver, which may have C for them."""
    found: Block = []
    for node in block:
        if isinstance(node, Loop):
            items = node.iter if isinstance(node, ast.For) else at(node, ast.Constant(None))
            text, orelse = _INNER.format(outline.loops[node]), _asking(outline, node.orelse)
            found += template(text, node, PLAIN=[node], ITEMS=items, ELSE=orelse)
        elif isinstance(node, ast.If):
            body, orelse = (_asking(outline, part) for part in (node.body, node.orelse))
            found.append(changed(node, body=body, orelse=orelse))
        else:
            found.append(node)
    return found


def _replaying(node: Any, calls: list[ast.Call]) -> Any:
    if isinstance(node, list):
        return [_replaying(x, calls) for x in node]
    if node in calls:
        return template(f"_frame.replayed({calls.index(node)})", node)[0].value
    if not isinstance(node, ast.AST):
        return node
    return changed(node, **{name: _replaying(x, calls) for name, x in ast.iter_fields(node)})


def _compiled(outline: Outline, node: ast.stmt, body: Block) -> CodeType:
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
