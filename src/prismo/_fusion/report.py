"""The text that `explain` returns."""

import sys
import textwrap
from collections import Counter
from pathlib import Path
from types import FrameType

from .plan.kernels import Kernel

_LIBRARIES = ("prismo", "array_api_compat", "numpy", "cupy")


class Report:
    def __init__(self, title: str, where: str | None) -> None:
        self._title, self._where = title, f" at {where}" if where else ""
        self.operations = 0
        self._notes: Counter[str] = Counter()
        self._kernels: dict[str, tuple[list[Kernel], int]] = {}
        self._definitions: dict[str, None] = {}

    def launch(self, kernels: list[Kernel], parts: list[str]) -> None:
        *definitions, source = parts
        self._definitions |= dict.fromkeys(definitions)
        first, runs = self._kernels.get(source, (kernels, 0))
        self._kernels[source] = first, runs + 1

    def interruption(self, name: str, reason: str) -> None:
        frame: FrameType | None = sys._getframe()
        while frame and str(frame.f_globals.get("__name__")).partition(".")[0] in _LIBRARIES:
            frame = frame.f_back
        where = f" at {place(frame.f_code.co_filename, frame.f_lineno)}" if frame else ""
        self._notes[f"break: {name}{where} ran eagerly: {reason}"] += 1

    def bypass(self, reason: str) -> None:
        text = f"bypass: {self._title}{self._where}: {reason}"
        self._notes = Counter({text: 1}) + self._notes

    def note(self, text: str) -> None:
        self._notes[f"note: {text}"] += 1

    def way(self, text: str) -> None:
        self._notes[f"runs on {text}"] = 1

    def __str__(self) -> str:
        launches = sum(runs for _, runs in self._kernels.values())
        totals = [f"{_count(self.operations, 'operation')} fused, {_count(launches, 'kernel')} run"]
        totals = totals if launches else ["nothing was fused"]
        if breaks := sum(n for text, n in self._notes.items() if text.startswith("break")):
            totals.append(_count(breaks, "break"))
        lines = [f"{self._title}: {', '.join(totals)}"]
        lines += [text if n == 1 else f"{text} ({n} times)" for text, n in self._notes.items()]
        for number, (source, (kernels, runs)) in enumerate(self._kernels.items(), 1):
            shapes = " and ".join(dict.fromkeys(str(kernel.shape) for kernel in kernels))
            inputs = _count(sum(len(kernel.inputs) for kernel in kernels), "input")
            outputs = _count(sum(len(kernel.outputs) for kernel in kernels), "output")
            again = f" ({runs} times)" * (runs > 1)
            lines.append(f"kernel {number}: shape {shapes}, {inputs}, {outputs}{again}")
            lines.append(textwrap.indent(source.rstrip(), "    "))
        if shared := "".join(self._definitions).rstrip():
            lines += ["definitions that come before the kernels:", textwrap.indent(shared, "    ")]
        return "\n".join(lines)


def place(filename: str, line: int | None) -> str:
    return f"{Path(filename).name}:{line}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
