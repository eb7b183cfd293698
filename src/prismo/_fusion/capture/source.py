"""Finding the syntax tree that a code object was compiled from."""

import __future__

import ast
import copy
import dis
import inspect
import linecache
import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial, reduce
from operator import or_
from types import CodeType, FunctionType
from typing import Any, TypeAlias

from ..._values.standins import original, texts

Definition: TypeAlias = ast.FunctionDef | ast.Lambda

FUTURE_FLAGS: int = reduce(
    or_, (getattr(__future__, name).compiler_flag for name in ("annotations", "barry_as_FLUFL"))
)
_FILENAME = "<fused>"
_MAX_VERSIONS, _SLOT = 8, type(type.__call__)
_LONG_FILE = 150  # lines: parsing them all takes longer than a twin does
_IMPORT = re.compile(r"^(?:import|from(?! __future__) \S+ import) (?:\([^)]*\))?.*\n", re.MULTILINE)
_UNSTEADY = re.compile("EXTENDED_ARG|JUMP_FORWARD|NOP|NOT_TAKEN|POP_TOP|RERAISE|RETURN")
_texts: dict[str, list[list[str]]] = {}
"""By a file's name, the lines that it had when functions from it were decorated."""
_provided: dict[int, tuple[CodeType, Definition]] = {}
"""By its `id`, code that has no text of its own."""
_QUIET = "ignore", None, Warning, re.compile(_FILENAME), 0


class Dialect(ABC):
    """A rewriting just before Python's compiler. Code that has had it has it for a constant."""

    @abstractmethod
    def compiled(
        self, tree: ast.AST, filename: str, mode: str = "exec", flags: int = 0
    ) -> CodeType: ...


def dialect_of(code: CodeType) -> Dialect | None:
    constants = (x for inner in codes_in(code) for x in inner.co_consts)
    return next((x for x in constants if Dialect in type(x).__mro__), None)


def remember(f: Any) -> None:
    """Take the source of a callable, and of those that it wraps, before anyone can edit it."""
    for _ in range(_MAX_VERSIONS):
        if type(f) is FunctionType and (lines := _lines(f)):
            versions = _texts.setdefault(f.__code__.co_filename, [])
            versions[:] = [lines, *(x for x in versions if x != lines)][:_MAX_VERSIONS]
        names = ["func"] if isinstance(f, partial) else ["__func__", "__wrapped__"]
        inner = [getattr(f, name) for name in names if inspect.getattr_static(f, name, None)]
        if type(f := inner[0] if inner else inspect.getattr_static(type(f), "__call__")) is _SLOT:
            return


def provide(code: CodeType, node: Definition) -> None:
    """The tree of some code that is about to be called, once."""
    code = original(code)
    _provided[id(code)] = code, node


def _lines(function: FunctionType) -> list[str]:
    if (filename := function.__code__.co_filename) == "<dynamic-code>":  # cloudpickle's word
        filename = str(function.__globals__.get("__file__"))
    if filename in texts:
        return texts[filename]
    linecache.checkcache(filename)
    if not (lines := linecache.getlines(filename, function.__globals__)) and filename[:1] == "<":
        with suppress(OSError):  # Newer Pythons keep apart what is typed at the prompt.
            return inspect.findsource(function)[0]
    return lines


def definition(function: FunctionType) -> tuple[Definition, str | None] | None:
    """The definition, and the name of the class around it. Nobody may change the tree.

    The file may have been edited since, so a text counts only if it compiles to this very code.
    """
    code = original(function.__code__)
    if (provided := _provided.pop(id(code), None)) is not None:
        return provided[1], None
    for lines in _texts.get(code.co_filename, ()):
        if found := _definition_among(lines, code):
            return found
    return _definition_among(_lines(function), code)


def _definition_among(lines: list[str], code: CodeType) -> tuple[Definition, str | None] | None:
    excerpt = _excerpt(lines, code) if len(lines) > _LONG_FILE else None
    return (excerpt and _definition_in(excerpt, code)) or _definition_in("".join(lines), code)


def _excerpt(lines: list[str], code: CodeType) -> str | None:
    """A guess at a function's or a method's own lines, in their places, and the file's imports."""
    *owners, name = code.co_qualname.split(".")
    first, ends = code.co_firstlineno, [end or 0 for _, end, _, _ in code.co_positions()]
    if len(owners) > 1 or not name.isidentifier() or not len(owners) < first <= len(lines):
        return None
    last, indent = max(first, *ends), len(lines[first - 1]) - len(lines[first - 1].lstrip())
    while last < len(lines) and not lines[last][: indent + 1].strip():
        last += 1
    head = "\n" * (first - 1 - len(owners)) + "".join(f"class {owner}:\n" for owner in owners)
    imports = _IMPORT.findall("".join(lines[:first]))
    return "".join([head, *lines[first - 1 : last], "\n", *imports])


def _definition_in(text: str, code: CodeType) -> tuple[Definition, str | None] | None:
    if (module := _parsed(text)) is None:
        return None
    found = [
        (statement, node, owner)
        for statement in module.body
        for node, owner in _definitions(statement, None, code.co_firstlineno)
        if _first_line(node) == code.co_firstlineno
        and getattr(node, "name", "<lambda>") == code.co_name
        and _holds(node, code)
    ]
    if not found or (len(found) > 1 and not _has_columns(code)):
        return None
    statement, node, owner = found[-1]  # Of lambdas inside one another, the innermost.
    # Of the rest of a file, only its imports have a say in the code, so the first way is the quick
    # one. A notebook compiles one statement at a time, and its compiler does not see even those.
    imports = [x for x in module.body if isinstance(x, ast.Import | ast.ImportFrom)]
    own = ast.Module([*imports, _alone(statement, code.co_firstlineno)], [])
    for unit in (own, module, ast.Module([statement], [])):
        codes = _compiled(unit, code.co_flags & FUTURE_FLAGS, dialect_of(code))
        if code in codes or _differs_in_asserts(code, codes, node):
            return node, owner
    return None


def _differs_in_asserts(code: CodeType, others: list[CodeType], node: Definition) -> bool:
    """pytest rewrites each `assert` of a test module. The twin has the plain statement."""
    if not any("@pytest_ar" in inner.co_names for inner in codes_in(code)):
        return False
    asserts = [x for x in ast.walk(node) if isinstance(x, ast.Assert)]
    skipped = {None, *(n for x in asserts for n in range(x.lineno, (x.end_lineno or 0) + 1))}

    def footprint(whole: CodeType) -> set[tuple[Any, ...]]:
        found: set[tuple[Any, ...]] = set()
        for x in (x for inner in codes_in(whole) for x in dis.get_instructions(inner)):
            if x.positions is None or x.positions.lineno in skipped or _UNSTEADY.match(x.opname):
                continue
            if "FAST" in x.opname:  # Neighbours are joined, if their numbers are small.
                names = x.argval if type(x.argval) is tuple else [x.argval]
                found.update((x.positions.lineno, name) for name in names)
            elif x.argval is not None or x.opcode not in dis.hasconst:
                is_place = x.opcode in dis.hasjrel or isinstance(x.argval, CodeType)
                found.add((x.positions, x.opname, is_place or x.argrepr))
        return found

    near = (
        x for x in others if (x.co_name, x.co_firstlineno) == (code.co_name, code.co_firstlineno)
    )
    return footprint(code) in map(footprint, near)


@lru_cache(maxsize=16)
def _parsed(text: str) -> ast.Module | None:
    try:
        return compiled(text, ast.PyCF_ONLY_AST)  # type: ignore[no-any-return]
    except (SyntaxError, ValueError):
        return None


@lru_cache(maxsize=16)
def _compiled(unit: ast.Module, flags: int, dialect: Dialect | None) -> list[CodeType]:
    try:
        return list(codes_in(compiled(unit, flags, dialect)))
    except SyntaxError:
        return []


def compiled(source: Any, flags: int, dialect: Dialect | None = None) -> Any:
    """Python gave its warnings about this text when it was imported."""
    # `catch_warnings` would swap the whole list, which other threads use too.
    filters: Any = warnings.filters
    filters.insert(0, _QUIET)
    try:
        flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        if dialect is not None:
            return dialect.compiled(source, _FILENAME, "exec", flags)
        return compile(source, _FILENAME, "exec", flags, dont_inherit=True)
    finally:
        with suppress(ValueError):
            filters.remove(_QUIET)


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def _definitions(
    node: ast.AST, owner: str | None, line: int
) -> Iterator[tuple[Definition, str | None]]:
    if isinstance(node, ast.stmt) and not _spans(node, line):
        return
    if isinstance(node, ast.FunctionDef | ast.Lambda):
        yield node, owner
    for child in ast.iter_child_nodes(node):
        is_inside = isinstance(node, ast.ClassDef) and child in node.body
        yield from _definitions(child, node.name if is_inside else owner, line)  # type: ignore[attr-defined]


def _spans(node: ast.stmt, line: int) -> bool:
    return line <= (node.end_lineno or 0) and _first_line(node) <= line


def _alone(node: Any, line: int) -> Any:
    """A class without its other methods, or any other statement as it is."""
    if not isinstance(node, ast.ClassDef):
        return node
    new = copy.copy(node)
    new.body = [_alone(x, line) for x in node.body if _spans(x, line)] or node.body
    return new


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
