"""Nests of loops as C functions of their own.

The compiler's time grows faster than a function's length, it finds too few registers for a loop
within a long one, and many statements have the same nest.
"""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from .code import Code
from .values import Map, View

_OWN_NAME = re.compile(r"\b[pjt]\d+\b")
_LITERAL = re.compile(r"-?\d+")


def call(code: Code, write: Callable[..., None], values: Sequence[Map | View | str]) -> None:
    """`write` gets the values as the function sees them. What it writes must never leave."""
    names: dict[tuple[str, str], str] = {}

    def given(cls: str, text: str) -> str:
        if _LITERAL.fullmatch(text):
            return text
        return names.get((cls, text)) or names.setdefault((cls, text), code.name("p"))

    def inside(x: Map | View | str) -> Any:
        if isinstance(x, str):
            return given(code.types[x], x)
        shape = tuple(given("i64", n) for n in x.shape)
        if isinstance(x, Map):
            return replace(x, shape=shape, operands=tuple(map(inside, x.operands)))
        strides = tuple(given("i64", step) for step in x.strides)
        return replace(x, data=given("char *", x.data), shape=shape, strides=strides)

    start = len(code.lines)
    write(*map(inside, values))
    body = textwrap.indent(textwrap.dedent("\n".join(code.lines[start:])), "    ")
    del code.lines[start:]
    order = {name: n for n, name in enumerate(dict.fromkeys(_OWN_NAME.findall(body)))}
    used = sorted((key for key in names if names[key] in order), key=lambda key: order[names[key]])
    head = "".join(f"{cls} {names[cls, text]}, " for cls, text in used)
    text = f"({head}int watched) {{\n    i64 faults = 0;\n{body}\n    return faults;\n}}"
    text = _OWN_NAME.sub(lambda found: f"{found[0][0]}{order[found[0]]}", text)
    name = code.functions.setdefault(text, f"nest{len(code.functions)}")
    arguments = "".join(f"{text}, " for _, text in used)
    code.add(f"{'faults |= ' * ('faults' in body)}{name}({arguments}watched);")
