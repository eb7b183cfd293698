"""How the statements at the top of a module come to be fused.

A *region* is an outermost loop, or simple statements in a row. The module's code offers each to
`Region.enter` when it gets there, and runs whatever that has left.
"""

import ast
import sys
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from . import annotating, engine, foresight, outlining, prospects, tracebacks
from .outlining import Block

_SIMPLE = ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Expr
# These would mean something else in a function.
_UNFIT = ast.Global, ast.Await, ast.AsyncFor, ast.AsyncWith
_SCOPED = frozenset("eval exec get_ipython locals".split())


class Region:
    hide = staticmethod(tracebacks.hide)

    def __init__(self, statements: Block, later: list[Block], is_guarded: bool) -> None:
        self._statements, self._later = statements, later
        """The second has the blocks that may run after it."""
        self._is_guarded = is_guarded
        """Whether the module may go on after an exception."""
        self._works: list[prospects.Work] = []
        self._size = 0
        self.is_left = True

    def enter(self, number: int) -> None:
        """Perhaps run the statements from this one on."""
        frame = sys._getframe(1)
        self.is_left |= number == 0
        if not (self.is_left and engine.is_due() and frame.f_locals is frame.f_globals):
            return
        if sys.gettrace() is None and (coming := self._promise(number, frame.f_globals)):
            statements, is_sure = self._statements[number:], prospects.is_sure(coming)
            if annotating.may_drop(statements, frame):
                self.is_left = False
                outlining.run(statements, self._later, self._is_guarded, is_sure, frame)

    def _promise(self, number: int, scope: dict[str, Any]) -> float:
        """The time to come, or 0 if it does not repay fusing."""
        self._works = self._works or list(map(prospects.of_statement, self._statements))
        work, *others = self._works[number:]
        size = prospects.size_for(work, (), scope)
        if work.looped_names:
            if not (work.has_rich_loop(size, scope) or size >= prospects.LEAST):
                return 0
            return _promised(work, size, *foresight.time_of(self._statements, [scope], size))
        work = work._replace(operations=work.operations + sum(x.operations for x in others))
        if work.operations < prospects.FEW or size <= self._size:  # That has been counted.
            return 0
        self._size = size
        return _promised(work, size, time := work.time(size), time)


def _promised(work: prospects.Work, size: int, whole: float, own: float) -> float:
    if work.repays(size, whole):
        return whole
    prospects.forgo(size, own)
    return 0


def marked(tree: ast.Module) -> dict[str, Region]:
    """Put the offers into a module. The result has what the texts in them stand for."""
    regions: dict[str, Region] = {}
    tree.body = _block(tree.body, [], False, regions)
    return regions


def _block(block: Block, later: list[Block], is_guarded: bool, found: dict[str, Region]) -> Block:
    new: Block = []
    start = 0
    for statements in _grouped(block):
        start += len(statements)
        after, first = [block[start:], *later], statements[0]
        if isinstance(first, ast.For | ast.While) or _has_arithmetic(first):
            if all(map(_is_fit, statements)):
                found[key := f".region {len(found)}"] = Region(statements, after, is_guarded)
                statements = [y for x in enumerate(statements) for y in _offered(key, *x)]
        elif isinstance(first, ast.If | ast.Match | ast.With | ast.Try):
            statements = [_inside(first, after, is_guarded, found)]
        new += statements
    return new


def _inside(node: Any, later: list[Block], is_guarded: bool, found: dict[str, Region]) -> Any:
    """A copy, since the regions before it look at what follows them."""
    is_try, fields = isinstance(node, ast.Try), dict(ast.iter_fields(node))
    if isinstance(node, ast.Match):
        fields["cases"] = [_inside(x, later, is_guarded, found) for x in node.cases]
    if is_try:
        fields["handlers"] = [
            _inside(x, [node.finalbody, *later], True, found) for x in node.handlers
        ]
        handlers: list[Block] = [[ast.Expr(x.type)] for x in node.handlers if x.type]
        later = [*handlers, *(x.body for x in node.handlers), node.orelse, node.finalbody, *later]
    for name in fields.keys() & {"body", "orelse"}:
        is_branch = isinstance(node, ast.If | ast.match_case)
        fields[name] = _block(fields[name], later, is_guarded or not is_branch, found)
    return ast.copy_location(type(node)(**fields), node)


def _grouped(block: Block) -> Iterator[Block]:
    """Simple statements go together, from the first with arithmetic to the last."""
    for is_simple, group in groupby(block, lambda x: isinstance(x, _SIMPLE)):
        nodes = list(group)
        places = [n for n, x in enumerate(nodes) if is_simple and _has_arithmetic(x)]
        start, stop = (places[0], places[-1] + 1) if places else (0, 0)
        yield from ([x] for x in nodes[:start])
        yield from [nodes[start:stop]] * bool(places)
        yield from ([x] for x in nodes[stop:])


def _has_arithmetic(node: ast.stmt) -> bool:
    return isinstance(node, _SIMPLE) and any(
        isinstance(x, ast.BinOp | ast.AugAssign) for x in ast.walk(node)
    )


def _is_fit(statement: ast.stmt) -> bool:
    for x in ast.walk(statement):
        match x:
            case ast.alias(name="*") | ast.comprehension(is_async=1):
                return False
            case ast.Call(func=ast.Name(id="dir" | "vars"), args=[]):
                return False
        if isinstance(x, _UNFIT) or (type(x) is ast.Name and x.id in _SCOPED):
            return False
    return True


def _offered(key: str, number: int, node: ast.stmt) -> Block:
    def part(name: str) -> ast.expr:
        return ast.Attribute(ast.Constant(key), name, ast.Load())

    def call(name: str, *args: ast.expr) -> ast.stmt:
        return ast.Expr(ast.Call(part(name), [*args], []))

    handler = ast.ExceptHandler(None, None, [call("hide"), ast.Raise()])
    offer = ast.Try([call("enter", ast.Constant(number))], [handler], [], [])
    rest = ast.If(part("is_left"), [], [])
    for x in (*ast.walk(offer), *ast.walk(rest)):
        vars(x).update(lineno=node.lineno, end_lineno=node.lineno, col_offset=0, end_col_offset=0)
    rest.body = [node]
    return [offer, rest] if number == 0 or _has_arithmetic(node) else [rest]
