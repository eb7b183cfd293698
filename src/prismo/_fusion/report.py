"""What `explain` found, as data and as text."""

import textwrap
from collections import Counter
from dataclasses import dataclass, field
from os.path import basename
from typing import NamedTuple

from .._values.findings import Findings
from .ir.maps import Shape
from .plan.kernels import Kernel


class Interruption(NamedTuple):
    """An operation that ran eagerly."""

    name: str
    where: str
    reason: str


@dataclass
class Launched:
    shapes: tuple[Shape, ...]
    inputs: int
    outputs: int
    source: str
    is_check: bool
    """Whether it only looks for floating-point errors, in elements that no result needs."""
    runs: int = 0


@dataclass
class CompiledLoop:
    where: str
    source: str
    entries: int = 0
    turns: int = 0
    has_all_cores: bool = False


class FusedLayer(NamedTuple):
    """Several layers of a Dask graph, as one."""

    operations: tuple[str, ...]
    tasks: int
    has_halos: bool


@dataclass
class Report:
    title: str
    where: str | None
    operations: int = 0
    bypass: str | None = None
    """Why such calls are simply made, if they are."""
    way: str | None = None
    breaks: Counter[Interruption] = field(default_factory=Counter)
    notes: Counter[str] = field(default_factory=Counter)
    kernels: dict[tuple[str, bool], Launched] = field(default_factory=dict)
    definitions: dict[str, None] = field(default_factory=dict)
    loops: dict[str, CompiledLoop] = field(default_factory=dict)
    layers: list[FusedLayer] = field(default_factory=list)
    unfused: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The layers that stay Dask's, by their kinds and the reasons."""
    findings: Findings | None = None
    """If it is for `prismo run --report`, and not for `explain`."""

    def __bool__(self) -> bool:
        """Whether the call may wait for the compiler, and take slower ways, so as to tell more."""
        return self.findings is None

    def launch(self, kernels: list[Kernel], parts: list[str]) -> None:
        *definitions, source = parts
        self.definitions |= dict.fromkeys(definitions)
        shapes = tuple(dict.fromkeys(kernel.shape for kernel in kernels))
        counts = sum(len(k.inputs) for k in kernels), sum(len(k.outputs) for k in kernels)
        new = Launched(shapes, *counts, source, all(kernel.is_check for kernel in kernels))
        self.kernels.setdefault((source, new.is_check), new).runs += 1

    def runs(self, *, checks: bool = False) -> int:
        return sum(x.runs for x in self.kernels.values() if x.is_check == checks)

    def __str__(self) -> str:
        fused = f"{_count(self.operations, 'operation')} fused, {_count(self.runs(), 'kernel')} run"
        totals = [fused] * bool(self.kernels)
        totals += [f"{_count(len(self.loops), 'loop')} compiled"] * bool(self.loops)
        if self.layers:
            layers = _count(len(self.layers), "layer")
            done = sum(len(layer.operations) for layer in self.layers)
            totals.append(f"{_count(done, 'operation')} fused into {layers} of Dask's graph")
        totals = totals or ["nothing was fused"]
        extras = {"check": self.runs(checks=True), "break": self.breaks.total()}
        totals += [_count(number, noun) for noun, number in extras.items() if number]
        lines = [f"{self.title}: {', '.join(totals)}"]
        if self.bypass:
            lines.append(
                f"bypass: {self.title}{f' at {self.where}' * bool(self.where)}: {self.bypass}"
            )
        for (name, where, reason), n in self.breaks.items():
            lines.append(f"break: {name} at {where} ran eagerly: {reason}{_times(n)}")
        for (name, reason), n in self.unfused.items():
            lines.append(f"unfused: {name} stays Dask's: {reason}{_times(n)}")
        for number, (operations, tasks, has_halos) in enumerate(self.layers, 1):
            how = _count(tasks, "task") + " with halos" * has_halos
            names = (name + _times(n) for name, n in Counter(operations).items())
            lines.append(f"layer {number}: {how}: {', '.join(names)}")
        lines += [f"note: {text}{_times(n)}" for text, n in self.notes.items()]
        lines += [f"runs on {self.way}"] * bool(self.way)
        for number, x in enumerate(self.kernels.values(), 1):
            head = f"{'check' if x.is_check else 'kernel'} {number}"
            counts = f"{_count(x.inputs, 'input')}, {_count(x.outputs, 'output')}"
            lines.append(
                f"{head}: shape {' and '.join(map(str, x.shapes))}, {counts}{_times(x.runs)}"
            )
            lines.append(textwrap.indent(x.source.rstrip(), "    "))
        for number, loop in enumerate(self.loops.values(), 1):
            turns = f"{_count(loop.turns, 'turn')} in C, entered {_count(loop.entries, 'time')}"
            turns += ", on all cores" * loop.has_all_cores
            lines += f"loop {number} at {loop.where}: {turns}", textwrap.indent(loop.source, "    ")
        if shared := "".join(self.definitions).rstrip():
            lines += ["definitions that come before the kernels:", textwrap.indent(shared, "    ")]
        return "\n".join(lines)


class Explanation(str):
    """The text, with the data that it was printed from."""

    report: Report


def watching(findings: Findings) -> Report:
    return Report("", None, breaks=findings.breaks, notes=findings.notes, findings=findings)


def place(filename: str, line: int | None) -> str:
    return f"{basename(filename)}:{line}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _times(number: int) -> str:
    return f" ({number} times)" * (number > 1)
