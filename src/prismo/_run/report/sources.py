"""The statements and loops of the user's files."""

import ast
import linecache
import os
import warnings
from functools import cache
from typing import NamedTuple

from .ledger import Line


class _Outline(NamedTuple):
    starts: dict[int, int]
    """For each line, the first of its innermost statement."""
    loops: list[range]
    """The lines of each loop. An outer one comes before those in it."""


@cache
def _outline(filename: str) -> _Outline:
    outline = _Outline({}, [])
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse("".join(linecache.getlines(filename)))
    except (SyntaxError, ValueError, RecursionError):  # It has been edited since.
        return outline
    for node in ast.walk(tree):
        if isinstance(node, ast.stmt):
            lines = range(node.lineno, (node.end_lineno or node.lineno) + 1)
            outline.starts.update(dict.fromkeys(lines, node.lineno))
            if isinstance(node, ast.For | ast.While):
                outline.loops.append(lines)
    return outline


def statement(line: Line) -> Line:
    filename, number = line
    return filename, _outline(filename).starts.get(number, number)


def loops_around(line: Line) -> list[Line]:
    """From the innermost out. A loop's first line is in it."""
    filename, number = line
    return [(filename, lines.start) for lines in _outline(filename).loops if number in lines][::-1]


def words(line: Line) -> str:
    """The statement that begins there, on one line; of a compound one, its head."""
    filename, first = line
    starts, parts = _outline(filename).starts, [linecache.getline(filename, first)]
    while starts.get(first + len(parts)) == first and not parts[-1].rstrip().endswith(":"):
        parts.append(linecache.getline(filename, first + len(parts)))
    return " ".join(" ".join(x for x in parts if not x.lstrip().startswith("#")).split())


def where(line: Line) -> str:
    return f"{os.path.basename(line[0])}:{line[1]}"
