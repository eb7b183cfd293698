"""Compiling the user's code once more, and what is known of all of it."""

import __future__

import ast
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import CodeType
from typing import Any

_FUTURE = __future__.annotations.compiler_flag | __future__.barry_as_FLUFL.compiler_flag
_MODES = {ast.Module: "exec", ast.Interactive: "single", ast.Expression: "eval"}
_QUIET = "ignore", None, Warning, None, 0

FILES: set[str] = set()
"""Those of the user's code."""
LEFT: dict[str, str] = {}
"""For each of them whose functions do not begin to fuse, why."""
dialect: Any = None
"""On a device, what compiles the user's code so that it sees that device's `numpy`."""
is_main_open = False
"""Whether the script's variables may be seen by code that does not name them."""


def parsed(text: str) -> ast.Module:
    with _quietly():
        return ast.parse(text)


def compiled(tree: Any, like: CodeType) -> CodeType:
    """With the file and the settings of some other code."""
    mode = _MODES[type(tree)]
    flags = like.co_flags & _FUTURE | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    with _quietly():
        if dialect is None:
            return compile(tree, like.co_filename, mode, flags, dont_inherit=True)  # type: ignore[no-any-return]
        return dialect.compiled(tree, like.co_filename, mode, flags)  # type: ignore[no-any-return]


@contextmanager
def _quietly() -> Iterator[None]:
    """Python has given its warnings. `catch_warnings` would let earlier ones appear again."""
    filters: Any = warnings.filters
    filters.insert(0, _QUIET)
    try:
        yield
    finally:
        with suppress(ValueError):
            filters.remove(_QUIET)


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from codes_in(constant)
