"""Finding the syntax tree that a code object was compiled from."""

import __future__

import ast
import linecache
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, reduce
from operator import or_
from types import CodeType
from typing import Any, TypeAlias

Definition: TypeAlias = ast.FunctionDef | ast.Lambda

FUTURE_FLAGS: int = reduce(
    or_, (getattr(__future__, name).compiler_flag for name in ("annotations", "barry_as_FLUFL"))
)
_FILENAME = "<fused>"
_QUIET = "ignore", None, Warning, re.compile(_FILENAME), 0


def definition(code: CodeType, scope: dict[str, Any]) -> tuple[Definition, str | None] | None:
    """The definition, and the name of the class around it. Nobody may change the tree.

    The file may have been edited since, so its text counts only if it compiles to this very code.
    """
    linecache.checkcache(code.co_filename)
    text = "".join(linecache.getlines(code.co_filename, scope))
    by_pytest = any("@pytest_ar" in inner.co_names for inner in codes_in(code))
    flags = code.co_flags & FUTURE_FLAGS
    if (module := _parsed(text, by_pytest)) is None:
        return None
    found = [
        (statement, node, owner)
        for statement in module.body
        if _first_line(statement) <= code.co_firstlineno <= (statement.end_lineno or 0)
        for node, owner in _definitions(statement, None)
        if _first_line(node) == code.co_firstlineno
        and getattr(node, "name", "<lambda>") == code.co_name
        and _holds(node, code)
    ]
    if not found or (len(found) > 1 and not _has_columns(code)):
        return None
    statement, node, owner = found[-1]  # Of lambdas inside one another, the innermost.
    # A notebook compiles one statement at a time, so the compiler does not see a cell's imports.
    for unit in (module, ast.Module([statement], [])):
        if code in _compiled(unit, flags):
            return node, owner
    return None


@lru_cache(maxsize=16)
def _parsed(text: str, by_pytest: bool) -> ast.Module | None:
    try:
        module: ast.Module = compiled(text, ast.PyCF_ONLY_AST)
        if by_pytest:  # It rewrites each `assert` of a test module.
            sys.modules["_pytest.assertion.rewrite"].rewrite_asserts(module, text.encode())
    except (SyntaxError, ValueError, KeyError, AttributeError, TypeError):
        return None
    return module


@lru_cache(maxsize=16)
def _compiled(unit: ast.Module, flags: int) -> list[CodeType]:
    try:
        return list(codes_in(compiled(unit, flags)))
    except SyntaxError:
        return []


def compiled(source: Any, flags: int) -> Any:
    """Python gave its warnings about this text when it was imported."""
    # `catch_warnings` would swap the whole list, which other threads use too.
    filters: Any = warnings.filters
    filters.insert(0, _QUIET)
    try:
        flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        return compile(source, _FILENAME, "exec", flags, dont_inherit=True)
    finally:
        with suppress(ValueError):
            filters.remove(_QUIET)


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def _definitions(node: ast.AST, owner: str | None) -> Iterator[tuple[Definition, str | None]]:
    if isinstance(node, ast.FunctionDef | ast.Lambda):
        yield node, owner
    for child in ast.iter_child_nodes(node):
        is_inside = isinstance(node, ast.ClassDef) and child in node.body
        yield from _definitions(child, node.name if is_inside else owner)  # type: ignore[attr-defined]


def _first_line(node: Any) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))  # type: ignore[no-any-return]


def _has_columns(code: CodeType) -> bool:
    return any(after for *_, after in code.co_positions())


def _holds(node: Definition, code: CodeType) -> bool:
    """Whether the code's instructions lie in this lambda's body. Lambdas may share a line."""
    if not isinstance(node, ast.Lambda):
        return True
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    return all(
        start <= (line, column) and (last, after) <= end
        for line, last, column, after in code.co_positions()
        if column is not None and (column, after) != (0, 0)
    )
