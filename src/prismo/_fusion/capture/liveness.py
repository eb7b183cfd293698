"""Where a variable is read for the last time. A name alone must not force a value into memory."""

import ast
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from .walking import children, classes, parts, remembered, walk

Names = frozenset[str]
_SIMPLE = ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.Return
# Only `:=` binds a variable inside these.
_PLAIN = ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call, ast.Attribute, ast.Subscript
_NOT_ALWAYS_RUN = (
    *(ast.IfExp, ast.BoolOp, ast.Lambda),
    *(ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp),
)
_PARTLY_RUN = frozenset((*_NOT_ALWAYS_RUN, ast.Compare, ast.AnnAssign, ast.arg))


class _Exits(NamedTuple):
    """What is read later if control leaves in one of these ways."""

    on_break: Names = frozenset()
    on_continue: Names = frozenset()
    on_error: Names = frozenset()


@remembered
def reads(node: ast.AST) -> Counter[str]:
    names = [x.id for x in walk(node) if type(x) is ast.Name and type(x.ctx) is not ast.Store]
    names += [x.target.id for x in parts(node, ast.AugAssign) if type(x.target) is ast.Name]
    return Counter(names)


@remembered
def surely_read(node: ast.AST) -> list[str]:
    """These are bound once it has run."""
    if type(node) is ast.Name:
        return [node.id] * (type(node.ctx) is ast.Load)
    if classes(node).isdisjoint(_PARTLY_RUN):
        return [x.id for x in walk(node) if type(x) is ast.Name and type(x.ctx) is ast.Load]
    found: list[str] = []
    if not (isinstance(node, _NOT_ALWAYS_RUN) or len(getattr(node, "ops", ())) > 1):
        annotation = getattr(node, "annotation", None)
        for child in children(node):
            if child is not annotation:
                found += surely_read(child)
    return found


@remembered
def bindings(node: ast.AST) -> list[str]:
    """The variables that some code binds in its own scope, each time that it does."""
    if type(node) is ast.Name:
        return [node.id] * (type(node.ctx) is ast.Store)
    if isinstance(node, _PLAIN) and ast.NamedExpr not in classes(node):
        return []
    found: list[str] = []
    hidden: Any = ()
    match node:
        case ast.alias():
            found.append(node.asname or node.name.partition(".")[0])
        case ast.ExceptHandler() | ast.MatchAs() | ast.MatchStar() if node.name:
            found.append(node.name)
        case ast.MatchMapping(rest=str(name)):
            found.append(name)
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            found, hidden = [node.name], node.body
        case ast.Lambda():
            hidden = [node.body]
        case ast.comprehension():
            hidden = [node.target]
    for child in children(node):
        if child not in hidden:
            found += bindings(child)
    return found


class Liveness:
    def __init__(self, body: list[ast.stmt], unseen: Callable[[ast.AST], Names]) -> None:
        """`unseen` gives the variables that some code may read without naming them."""
        self._unseen = unseen
        self.last_reads: dict[ast.stmt, Names] = {}
        """For each simple statement, the variables whose present values nothing reads after it."""
        self.on_error: dict[ast.stmt, Names] = {}
        """For each statement, those that are read if it raises."""
        self._block(body, frozenset(), _Exits())
        del self._unseen  # It may hold arrays.

    def _reads(self, node: ast.AST) -> Names:
        return self._unseen(node).union(reads(node))

    def _block(self, body: list[ast.stmt], live: Names, exits: _Exits) -> Names:
        for node in reversed(body):
            self.on_error[node] = exits.on_error
            live = self._statement(node, live, exits) | exits.on_error
        return live

    def _statement(self, node: Any, live: Names, exits: _Exits) -> Names:
        if isinstance(node, _SIMPLE):
            live = frozenset() if isinstance(node, ast.Return) else live
            live -= {x.id for x in getattr(node, "targets", ()) if isinstance(x, ast.Name)}
            used, unseen = frozenset(reads(node)), self._unseen(node)
            has_walrus = ast.NamedExpr in classes(node)
            last = used - live - unseen - exits.on_error
            self.last_reads[node] = frozenset() if has_walrus else last
            return live | used | unseen
        if isinstance(node, ast.Break | ast.Continue):
            return exits.on_break if isinstance(node, ast.Break) else exits.on_continue
        if isinstance(node, ast.If):
            branches = (self._block(part, live, exits) for part in (node.body, node.orelse))
            return self._reads(node.test).union(*branches)
        if isinstance(node, ast.For | ast.While):
            each_turn = self._reads(node.target if isinstance(node, ast.For) else node.test)
            head = self._block(node.orelse, live, exits) | live | each_turn
            for _ in range(2):  # The second time, with what the next turn reads.
                head |= self._block(node.body, head, _Exits(live, head, exits.on_error))
            return head | self._reads(node.iter) if isinstance(node, ast.For) else head
        if isinstance(node, ast.With):  # It may swallow an error.
            inside = self._block(node.body, live, exits._replace(on_error=exits.on_error | live))
            return inside.union(live, *map(self._reads, node.items))
        if isinstance(node, ast.Try):
            final = frozenset[str]().union(*map(self._reads, node.finalbody))
            live, exits = live | final, _Exits(*(names | final for names in exits))
            caught = exits.on_error.union(
                *(self._block(handler.body, live, exits) for handler in node.handlers),
                *(self._reads(handler.type) for handler in node.handlers if handler.type),
            )
            after = self._block(node.orelse, live, exits)
            return self._block(node.body, after, exits._replace(on_error=caught))
        # Nothing is released inside anything else.
        return live | self._reads(node) | exits.on_break | exits.on_continue
