"""Where a variable is read for the last time. A name alone must not force a value into memory."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

Names = frozenset[str]
_SIMPLE = ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.Return
_NOT_ALWAYS_RUN = (
    *(ast.IfExp, ast.BoolOp, ast.Lambda),
    *(ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp),
)


class _Exits(NamedTuple):
    """What is read later if control leaves in one of these ways."""

    on_break: Names = frozenset()
    on_continue: Names = frozenset()
    on_error: Names = frozenset()


def last_reads(body: list[ast.stmt]) -> dict[ast.stmt, Names]:
    """For each simple statement, the variables whose present values nothing reads after it."""
    found: dict[ast.stmt, Names] = {}
    _block(body, frozenset(), _Exits(), found)
    return found


def reads(node: ast.AST) -> Counter[str]:
    found = Counter(
        x.id for x in ast.walk(node) if isinstance(x, ast.Name) and type(x.ctx) is not ast.Store
    )
    updated = (x.target for x in ast.walk(node) if isinstance(x, ast.AugAssign))
    return found + Counter(x.id for x in updated if isinstance(x, ast.Name))


def surely_read(node: ast.AST) -> Iterator[str]:
    """These are bound once it has run."""
    if isinstance(node, ast.Name) and type(node.ctx) is ast.Load:
        yield node.id
    elif not (isinstance(node, _NOT_ALWAYS_RUN) or len(getattr(node, "ops", ())) > 1):
        for field, value in ast.iter_fields(node):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST) and field != "annotation":
                    yield from surely_read(child)


def written(node: ast.AST) -> Names:
    return frozenset(
        x.id for x in ast.walk(node) if isinstance(x, ast.Name) and type(x.ctx) is ast.Store
    )


def _block(body: list[ast.stmt], live: Names, exits: _Exits, found: dict[ast.stmt, Names]) -> Names:
    for node in reversed(body):
        live = _statement(node, live, exits, found) | exits.on_error
    return live


def _statement(node: Any, live: Names, exits: _Exits, found: dict[ast.stmt, Names]) -> Names:
    if isinstance(node, _SIMPLE):
        live = frozenset() if isinstance(node, ast.Return) else live
        live -= {x.id for x in getattr(node, "targets", ()) if isinstance(x, ast.Name)}
        used = frozenset(reads(node))
        has_walrus = any(isinstance(x, ast.NamedExpr) for x in ast.walk(node))
        found[node] = frozenset() if has_walrus else used - live - exits.on_error
        return live | used
    if isinstance(node, ast.Break | ast.Continue):
        return exits.on_break if isinstance(node, ast.Break) else exits.on_continue
    if isinstance(node, ast.If):
        branches = (_block(part, live, exits, found) for part in (node.body, node.orelse))
        return frozenset(reads(node.test)).union(*branches)
    if isinstance(node, ast.For | ast.While):
        each_turn = reads(node.target if isinstance(node, ast.For) else node.test)
        head = _block(node.orelse, live, exits, found) | live | frozenset(each_turn)
        for _ in range(2):  # The second time, with what the next turn reads.
            head |= _block(node.body, head, _Exits(live, head, exits.on_error), found)
        return head | frozenset(reads(node.iter)) if isinstance(node, ast.For) else head
    if isinstance(node, ast.With):  # It may swallow an error.
        inside = _block(node.body, live, exits._replace(on_error=exits.on_error | live), found)
        return inside.union(live, *(reads(item) for item in node.items))
    # Nothing is released inside anything else.
    return live | frozenset(reads(node)) | exits.on_break | exits.on_continue
