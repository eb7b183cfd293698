"""Taking a loop from its twin, and giving the twin its variables back.

Whether that happens depends on counts and kinds alone, since the twin's kernels round otherwise.
"""

from __future__ import annotations

import ast
import ctypes
import sys
from collections.abc import Callable
from functools import partial
from types import FrameType, FunctionType, TracebackType
from typing import Any

import numpy as np

from .. import costs
from ..capture import frames
from ..capture.heat import BROKEN, ENDED, RETURNED, HotLoop
from ..capture.loops import NO_SEQUENCE, refuse
from ..capture.session import Session
from ..late import importing
from ..stack import headroom
from ..trace.classes import ARRAYS, DEVICES, INERT, is_array_class
from . import inputs, sequences
from .driver import Driver
from .kinds import MISSING, UnfitError
from .outline import Outline
from .pieces import Flow, Frame
from .state import Entry
from .verdicts import judged


def take(s: Session, site: HotLoop, like: FunctionType, items: Any, twin: FrameType) -> int:
    """How the loop has ended, or 0 if the twin is to go on with it."""
    s.finish()
    frames.settle(True)
    try:
        frame = _prepared(s, site, like, items, twin)
        run = _way(s, site, frame, like)
    except UnfitError as error:
        refuse(s, site, twin.f_code.co_filename, error)
        return 0
    site.is_fresh, outline = False, frame.outline
    names = outline.bound.intersection(outline.private)
    try:
        _let_go(twin, frame, names)
        flow = run()
    except BaseException as error:
        _as_from_twin(error, outline)
        raise
    finally:
        try:
            _give_back(twin, frame, names)
        except BaseException:  # From a signal's handler.
            _give_back(twin, frame, names)
            raise
    if type(flow) is Flow:
        return ENDED if flow is Flow.ENDED else BROKEN
    s.give(flow)
    return RETURNED


def _way(s: Session, site: HotLoop, frame: Frame, like: FunctionType) -> Callable[[], Any]:
    """What runs the loop, and gives what `Driver.turns` gives."""
    entry, obstacle = judged(site, frame, frame.outline.numbered[0])
    classes = dict.fromkeys(map(type, entry.inputs()))
    if obstacle or np.ndarray not in classes:
        for cls in classes:
            if cls not in INERT and is_array_class(cls) and cls in DEVICES:
                with importing:
                    from .hosting import running  # Most programs never need it.

                return running.way(s, site, frame, like, ARRAYS[cls].remote())
    if obstacle:
        raise UnfitError(obstacle)
    site.entry = costs.takeover(entry.unit.has_arrays and not entry.calls_python)
    if not entry.fits:
        entry.clear()
    return partial(_run, s, site, frame, entry if entry.fits else None)


def _run(s: Session, site: HotLoop, frame: Frame, entry: Entry | None) -> Any:
    flow = frame.driver.turns(frame, node := frame.outline.numbered[0], entry)
    site.credit(s, frame.cells[frame.outline.cursor(node)[1]].cell_contents)
    return flow


def _prepared(s: Session, site: HotLoop, like: FunctionType, items: Any, twin: FrameType) -> Frame:
    if site.outline is None:
        node: Any = ast.copy_location(type(site.node)(**_without_else(site.node)), site.node)
        used = {x.id for x in ast.walk(node) if isinstance(x, ast.Name)}
        private = site.private if _has_imports(node) or _has_calls(node) else site.private & used
        with headroom():
            site.outline = Outline([node], private, like.__code__.co_freevars, twin.f_code)
    (node,) = site.outline.body
    frame, scope = Frame(site.outline, like, Driver(s.recorder.report)), twin.f_locals
    for name in site.outline.private:
        if name in scope:
            frame.cells[name].cell_contents = scope[name]
    if sys.version_info < (3, 13):
        scope.clear()  # It is a copy, which would keep the arrays alive.
    # C would drop it late, and from Python 3.14 the twin's frame keeps what is overwritten.
    classes = {
        type(inputs.variable(frame, name)) for name in site.outline.bound & frame.cells.keys()
    }
    if any(type(getattr(cls, "__del__", None)) is FunctionType for cls in classes - INERT):
        raise UnfitError("it may drop an object that has a finalizer")
    source, turns = (frame.cells[name] for name in site.outline.cursor(node))
    source.cell_contents, turns.cell_contents = None, 0
    if isinstance(node, ast.For):
        source.cell_contents = sequences.remaining(items, back=1)
        if source.cell_contents is None:
            raise UnfitError(NO_SEQUENCE)
    return frame


def _without_else(node: ast.AST) -> dict[str, Any]:
    return dict(ast.iter_fields(node)) | {"orelse": []}


def _has_imports(node: ast.AST) -> bool:
    return any(isinstance(x, ast.alias | ast.pattern) for x in ast.walk(node))


def _has_calls(node: ast.AST) -> bool:
    """What is called may read its caller's variables."""
    return any(isinstance(x, ast.Call) for x in ast.walk(node))


def _let_go(twin: FrameType, frame: Frame, names: set[str]) -> None:
    """Or what the loop drops would live to its end."""
    values = ((name, inputs.variable(frame, name)) for name in names)
    if held := [name for name, x in values if x is not MISSING and type(x) not in INERT]:
        _assign(twin, dict.fromkeys(held))


def _give_back(twin: FrameType, frame: Frame, names: set[str]) -> None:
    values = {name: inputs.variable(frame, name) for name in names}
    _assign(twin, {name: value for name, value in values.items() if value is not MISSING})


def _assign(twin: FrameType, values: dict[str, Any]) -> None:
    (scope := twin.f_locals).update(values)
    if sys.version_info < (3, 13):  # It is a copy.
        ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(twin), 0)
        scope.clear()


def _as_from_twin(error: BaseException, outline: Outline) -> None:
    """Take the driver's frames out of the traceback."""
    entries: list[TracebackType] = []
    entry = error.__traceback__
    while entry is not None:
        if not str(entry.tb_frame.f_globals.get("__name__")).startswith(__package__):
            entries.append(entry)
        entry = entry.tb_next
    for entry, following in zip(entries, [*entries[1:], None], strict=False):
        entry.tb_next = following
    error.__traceback__ = entries[0] if entries else None
    is_own = entries and entries[-1].tb_frame.f_code.co_varnames[:1] == (".frame",)
    if type(error) is NameError and is_own and error.name in outline.private:
        # A piece's variables are cells, for which Python has other words.
        message = (
            f"cannot access local variable {error.name!r} where it is not associated with a value"
        )
        raise UnboundLocalError(message).with_traceback(error.__traceback__) from None
