"""The only frames of prismo's that lie between a fused function and its caller.

`warnings` and `logging` do not count a frame towards `stacklevel` if its file's name has the words
that this one's has, as those of the import system do. No public way hides a frame.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from .._runtimes.torch import is_compiling
from . import lazy
from .costs import HOT
from .graphs import Graphs
from .report import Report
from .stack import headroom, merge_pieces
from .targets.cpu import recycling
from .trace.pending import Pending

_SHALLOW = 8


def wrapper(runner: Any) -> Callable[..., Any]:
    depth = 0

    def fused(*args: Any, **options: Any) -> Any:
        nonlocal depth
        if "torch" in sys.modules and is_compiling():  # `torch.compile` makes the kernels.
            return runner.function(*args, **options)
        depth += 1
        try:
            if depth == _SHALLOW:  # It is recursive.
                with headroom():
                    if runner.bypasses.reason(args, options):
                        return runner.function(*args, **options)
                    return runner.run(args, options, None)
            # This loop is all that a call pays once such calls are known to gain nothing.
            for guard in runner.guards:
                if guard(args, options):
                    return runner.function(*args, **options)
            return runner.run(args, options, None)
        finally:
            depth -= 1

    return fused


def run(runner: Any, args: tuple[Any, ...], options: dict[str, Any], report: Report | None) -> Any:
    session, function, _ = way = runner.begin(args, report)
    graphs = Graphs(runner, args, options, report) if lazy.MODULE in sys.modules else None
    if session is None:
        result = function(*args, **options)
        if graphs is not None and runner.hindrance() is None:
            graphs.finish(result)
        return result
    if graphs is not None and graphs.given:
        session.computing = graphs.rewrite
    before = (foresee := runner.bypasses.foresee) and foresee(args, options)
    result = None
    try:
        result = function(*args, **options)
    except BaseException as error:
        merge_pieces(error)
        raise
    finally:
        session.recorder.finish()
        if session.warmth.stage != HOT:
            hooks = session.steps + session.unrun
            session.is_learning |= session.warmth.called(hooks, session.recorder.ledger)
        if not (graphs is not None and graphs.finish(result)) and (runner.floor or report):
            runner.judge(session, args, options, before)
    if way[2] is not None:
        session.reset()
        session.recorder.reset()
        runner.idle.append(way)
    if recycling.serving:
        recycling.end_call()
    return result.real() if type(result) is Pending else result
