"""The text that `explain` returns."""

import sys
import textwrap
from pathlib import Path
from types import FrameType

from .plan.kernels import Kernel


class Break(Exception):
    """An operation cannot be deferred. The message says why."""


class Report:
    def __init__(self, title: str) -> None:
        self._title = title
        self._entries: list[tuple[str, int]] = []  # With how often each came in a row.
        self._numbers: dict[str, int] = {}
        self._definitions: dict[str, None] = {}
        self._launches = self._breaks = 0

    def kernel(self, kernel: Kernel, parts: list[str]) -> None:
        *definitions, source = parts
        self._definitions |= dict.fromkeys(definitions)
        self._launches += 1
        is_new = source not in self._numbers
        number = self._numbers.setdefault(source, len(self._numbers) + 1)
        read, written = _count(len(kernel.inputs), "input"), _count(len(kernel.outputs), "output")
        if is_new:
            code = textwrap.indent(source.rstrip(), "    ")
            self._add(f"kernel {number}: shape {kernel.shape}, {read}, {written}\n{code}")
        else:
            self._add(f"kernel {number} again: shape {kernel.shape}")

    def interruption(self, name: str, reason: str) -> None:
        self._breaks += 1
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
            frame = frame.f_back
        where = f" at {Path(frame.f_code.co_filename).name}:{frame.f_lineno}" if frame else ""
        self._add(f"break: {name.lstrip('.')}{where} ran eagerly: {reason}")

    def bypass(self, reason: str) -> None:
        self._add(f"bypass: the function was simply called: {reason}")

    def _add(self, text: str) -> None:
        if self._entries and self._entries[-1][0] == text:
            self._entries[-1] = text, self._entries[-1][1] + 1
        else:
            self._entries.append((text, 1))

    def __str__(self) -> str:
        lines = [text if n == 1 else f"{text} ({n} times)" for text, n in self._entries]
        if shared := "".join(self._definitions).rstrip():
            lines.append(
                f"definitions that come before the kernels:\n{textwrap.indent(shared, '    ')}"
            )
        totals = [f"{_count(self._launches, 'kernel')} run"] * bool(self._launches)
        totals += [_count(self._breaks, "break")] * bool(self._breaks)
        return "\n".join([f"{self._title}: {', '.join(totals) or 'nothing was fused'}", *lines])


_LIBRARIES = ("prismo", "array_api_compat", "numpy", "cupy")


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
