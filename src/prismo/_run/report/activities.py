"""What a stack is doing for the user's line that it comes from."""

import dis
import sys
from collections.abc import Sequence
from enum import Enum
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from ..gates import is_gate
from .sampling import Frame

KERNELS, LIBRARIES, HOST, TRANSFERS = COLUMNS = "kernels", "libraries", "host", "transfers"


class Kind(Enum):
    KERNEL = "kernel", KERNELS
    LOOP = "compiled loop", KERNELS
    ARRAYS = "the array library, or another compiled function", LIBRARIES
    WAIT = "waiting for the device", LIBRARIES
    PACKAGE = "another package", LIBRARIES
    IMPORT = "importing", LIBRARIES
    PYTHON = "the interpreter", HOST
    PRISMO = "recording", HOST
    PLANNING = "rewriting, planning and compiling", HOST
    LOADING = "importing fuse", HOST
    DOUBLES = "doubles that the device lacks", HOST
    ROUTE = "NumPy in the device's place", HOST
    TRANSFER = "copying to or from the device", TRANSFERS

    @property
    def column(self) -> str:
        return self.value[1]


class Activity(NamedTuple):
    kind: Kind
    package: str = ""
    is_deferred: bool = False
    """Whether it is part of a flush, which other lines may have asked for."""


FLUSHES = {("_fusion.trace.backlog", "flush"), ("_fusion.trace.backlog", "feed")}
# By a module of prismo's and a function, or None for all of its functions. The first kind counts.
MARKS: dict[Kind, set[tuple[str, str | None]]] = {
    Kind.WAIT: {
        ("namespaces.mlx._core._engine", "evaluate"),
        ("_runtimes.cupy", "synchronize"),
        *(("_run.seen.on_cupy", name) for name in ("lent", "settle")),
        ("_run.seen.cupy_indices", "read"),
    },
    Kind.TRANSFER: {
        ("namespaces.mlx._core._convert", "_upload"),
        ("namespaces.mlx._core._host_route", "values_of"),
        ("namespaces.mlx._core._loans", "lent"),
        ("_run.seen.host", "lent"),
        ("_run.seen.host", "uploaded"),
        ("_run.seen.on_cupy", "_sent"),
        ("_runtimes.cupy", "to_numpy"),
    },
    Kind.DOUBLES: {("namespaces.mlx._core._on_host", "in_doubles")},
    Kind.ROUTE: {("namespaces.mlx._core._on_host", "on_host"), ("_run.seen.host", "called")},
    Kind.PLANNING: {
        ("_fusion.capture.twin", "code_of"),
        ("_fusion.capture.specializing", None),
        ("_fusion.trace.schedules", "make"),
        ("_fusion.trace.tree", "add"),
        ("_fusion.loops.unit", "__init__"),
        ("_native.toolchain", None),
    },
    Kind.LOOP: {("_fusion.loops.state", "run"), ("_fusion.loops.sharing", None)},
    Kind.KERNEL: {
        ("_fusion.trace.schedules", "run"),
        ("_fusion.targets.cpu.routines", None),
        ("_fusion.targets.cpu.twister", None),
    },
}
CALLING = {("_fusion.capture.operators", "applied")}
"""Hooks that call the array library themselves."""
LOADER = "_run.engine", "fusion"

_KINDS = {mark: kind for kind, marks in MARKS.items() for mark in marks}
_ARRAY_LIBRARIES = frozenset("array_api_compat cupy cupyx mlx numpy".split())
_WRAPPERS = "prismo.namespaces.", "prismo._run.seen.", "prismo._run.report."
_FUSING = "prismo._fusion.", "prismo._native.", "prismo._run."
_TURNING = "JUMP", "POP_JUMP", "RESUME", "FOR_ITER"


def activity(own: Frame, inner: Sequence[Frame]) -> Activity:
    """`inner` has the frames that the user's innermost one has called, from the outermost in."""
    if names := tuple(name for frame in inner if (name := _name(frame))):
        return _activity(names)
    if is_gate(own[0]):
        return Activity(Kind.PRISMO)
    # A thread is interrupted only at a loop's turn, at a function's start, or by compiled code.
    opcode = dis.opname[own[0].co_code[max(own[1], 0)]]
    if opcode == "IMPORT_NAME":
        return Activity(Kind.IMPORT)
    return Activity(Kind.PYTHON if inner or opcode.startswith(_TURNING) else Kind.ARRAYS)


def _name(frame: Frame) -> tuple[str, str] | None:
    """The module and the function; None for generated code."""
    code, _, _, scope = frame
    is_generated = code.co_filename[:1] == "<" and not code.co_filename.startswith("<frozen")
    module = scope.get("__name__")
    return None if is_generated or type(module) is not str else (module, code.co_name)


@lru_cache(maxsize=1024)
def _activity(names: tuple[tuple[str, str], ...]) -> Activity:
    ours = [(module[7:], function) for module, function in names if module.startswith("prismo.")]
    if LOADER in ours or _is_loading(names):
        return Activity(Kind.LOADING)
    is_deferred = not FLUSHES.isdisjoint(ours)
    marked = {_KINDS.get(name) or _KINDS.get((name[0], None)) for name in ours}
    kind = next((kind for kind in MARKS if kind in marked), None)
    if kind not in (Kind.WAIT, Kind.TRANSFER) and (found := _outside(names)):
        return found
    if kind is None:
        modules = [module for module, _ in names]
        fusing = [module for module in modules if _is_fusing(module)]
        after = modules[len(modules) - modules[::-1].index(fusing[-1]) :] if fusing else modules
        is_called = all(".capture." in x for x in fusing) and not all(map(_is_standard, after))
        kind = Kind.ARRAYS if is_called or CALLING.issuperset(ours[-1:]) else Kind.PRISMO
    return Activity(kind, "", is_deferred)


def _outside(names: Sequence[tuple[str, str]]) -> Activity | None:
    """An import, or another package's work, unless prismo is doing that for itself."""
    is_direct, is_inside = True, False
    for module, _ in names:
        package = module.partition(".")[0]
        if _is_fusing(module):
            return None
        if _is_importing(module):
            return Activity(Kind.IMPORT)
        if package == "prismo" or package in _ARRAY_LIBRARIES:
            is_direct = False
            is_inside |= package != "prismo"
        elif is_direct or not (is_inside or _is_standard(module)):
            return Activity(Kind.PACKAGE, package)
    return None


def _is_loading(names: Sequence[tuple[str, str]]) -> bool:
    modules = [module for module, _ in names]
    return any(_is_fusing(x) and _is_importing(y) for x, y in pairwise(modules))


def _is_importing(module: str) -> bool:
    return module.startswith(("importlib.", "_frozen_importlib")) or module == "importlib"


def _is_fusing(module: str) -> bool:
    return module.startswith(_FUSING) and not module.startswith(_WRAPPERS)


def _is_standard(module: str) -> bool:
    return module.partition(".")[0] in sys.stdlib_module_names
