"""Tracebacks without prismo's frames.

A bare `raise` adds no entry for its own frame. So a frame that calls `hide` and raises again is in
no traceback, whoever catches the exception.
"""

import os
import sys
from types import CodeType, TracebackType
from typing import Any

from .compiling import FILES

_OURS = os.path.join(os.path.dirname(os.path.dirname(__file__)), "")
_WORKING = tuple(os.path.join(_OURS, x) for x in ("_fusion", "_native", "_run/engine.py"))
"""What these call is prismo's own business, up to the next frame of the user's."""


def hide() -> None:
    """Take the caller's frame, and prismo's, from the exception that is being handled."""
    error: Any = sys.exception()
    _clean(error)
    # It stays if the code that it stands for has not begun.
    if (entry := error.__traceback__) and entry.tb_frame is sys._getframe(1) and entry.tb_next:
        is_replaced = _is_same(entry.tb_frame.f_code, entry.tb_next.tb_frame.f_code)
        error.__traceback__ = entry.tb_next if is_replaced else entry


def _is_same(code: CodeType, other: CodeType) -> bool:
    return (code.co_filename, code.co_name) == (other.co_filename, other.co_name)


def before_exit() -> None:
    """The interpreter reports the exception, after the command's own frames have joined it."""
    error: Any = sys.exception()
    hook = sys.excepthook
    _clean(error)
    kept = error.__traceback__

    def report(cls: type[BaseException], value: BaseException, entries: Any) -> None:
        sys.excepthook = hook
        if value is error:
            value.__traceback__ = sys.last_traceback = entries = kept
        try:
            hook(cls, value, entries)
        except BaseException:
            hide()
            raise

    sys.excepthook = report


def _clean(error: BaseException) -> None:
    waiting, seen = [error], set()
    while waiting:
        if (error := waiting.pop()) is not None and id(error) not in seen:
            seen.add(id(error))
            error.__traceback__ = _without_ours(error.__traceback__)
            waiting += error.__cause__, error.__context__  # type: ignore[arg-type]
            waiting += error.exceptions if isinstance(error, BaseExceptionGroup) else ()


def _without_ours(entry: TracebackType | None) -> TracebackType | None:
    kept: list[TracebackType] = []
    is_inside = False
    while entry is not None:
        code = entry.tb_frame.f_code
        if code.co_filename.startswith(_OURS):
            is_inside = code.co_filename.startswith(_WORKING)
        elif code.co_filename in FILES or not is_inside:
            is_inside = False
            # A piece of a compiled loop goes on with the frame before it.
            if kept and code.co_varnames[:1] == (".frame",):
                before = kept[-1].tb_frame.f_code
                is_ours = ".fuse" in before.co_freevars or before.co_varnames[:1] == (".frame",)
                if is_ours and _is_same(before, code):
                    kept.pop()
            kept.append(entry)
        entry = entry.tb_next
    for entry, following in zip(kept, [*kept[1:], None], strict=False):
        entry.tb_next = following
    return kept[0] if kept else None
