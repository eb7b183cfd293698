"""What a loop's text says about how it uses its variables."""

import ast
from functools import lru_cache
from itertools import takewhile


@lru_cache(maxsize=1024)
def changed(statement: ast.stmt) -> tuple[str, ...]:
    """The names of the variables and attributes that it assigns, once for each place."""
    stored = (x for x in ast.walk(statement) if type(getattr(x, "ctx", None)) is ast.Store)
    return tuple(name for x in stored if (name := getattr(x, "id", getattr(x, "attr", ""))))


@lru_cache(maxsize=1024)
def cuts(loop: ast.stmt) -> dict[str, set[int]]:
    """For some variables, the axes along which the loop always takes them at one place."""
    nodes = list(ast.walk(loop))
    fors = (x for x in nodes if type(x) is ast.For and _callee(x.iter) == "range")
    counters = {getattr(x.target, "id", "") for x in fors}
    taken: dict[ast.AST, set[int]] = {}
    for x in nodes:
        if type(x) is ast.Subscript:
            keys = x.slice.elts if type(x.slice) is ast.Tuple else [x.slice]
            leading = takewhile(lambda key: getattr(key, "value", 0) not in (None, ...), keys)
            taken[x.value] = {n for n, key in enumerate(leading) if _is_place(key, counters)}
    measured = {x.value for x in nodes if type(x) is ast.Attribute and x.attr in ("shape", "size")}
    measured.update(*(x.args for x in nodes if type(x) is ast.Call and _callee(x) == "len"))
    found: dict[str, set[int]] = {}
    for x in nodes:
        if type(x) is ast.Name and x not in measured:
            axes = taken.get(x, set())
            found[x.id] = found.get(x.id, axes) & axes
    return {name: axes for name, axes in found.items() if axes}


def _is_place(key: ast.expr, counters: set[str]) -> bool:
    if isinstance(key, ast.BinOp):
        return _is_place(key.left, counters) and _is_place(key.right, counters)
    if isinstance(key, ast.UnaryOp):
        return _is_place(key.operand, counters)
    return type(getattr(key, "value", None)) is int or getattr(key, "id", None) in counters


def _callee(node: ast.expr) -> str | None:
    return getattr(getattr(node, "func", None), "id", None)


def may_skip(loop: ast.While) -> bool:
    return ast.Continue in map(type, ast.walk(loop))


def step_of(loop: ast.While, counter: ast.expr) -> tuple[int, ast.expr] | None:
    """The sign and the size of what each turn adds to a variable or an attribute."""
    text = ast.unparse(counter)
    for node in loop.body:
        match node:
            case ast.AugAssign(target, ast.Add() | ast.Sub() as op, step):
                sides: list[ast.expr] = [target]
            case ast.Assign([target], ast.BinOp(old, ast.Add() | ast.Sub() as op, step)):
                sides = [target, old]
            case _:
                continue
        if all(type(x) is type(counter) and ast.unparse(x) == text for x in sides):
            return (1 if isinstance(op, ast.Add) else -1), step
    return None
