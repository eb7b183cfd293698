"""Whether a loop can be compiled for the kinds that its values have now."""

from __future__ import annotations

from typing import Any, NamedTuple

from .. import costs
from ..capture.heat import HotLoop
from ..stack import headroom
from .driver import account_of
from .kinds import UnfitError
from .pieces import Frame
from .state import Entry
from .unit import TOO_LONG, Unit

_MAX_VERDICTS = 8


class _Verdict(NamedTuple):
    unit: Unit
    obstacle: str | None
    most: float
    """With arrays of more elements, kernels may do better."""
    remote: Any


def judged(site: HotLoop, frame: Frame, node: Any) -> tuple[Entry, str | None]:
    for verdict in site.verdicts:
        if verdict.remote is frame.remote and (entry := Entry(verdict.unit, frame)).is_like:
            if not verdict.obstacle and entry.largest() > verdict.most:
                if not site.is_fresh:
                    raise UnfitError("its arrays have grown")
                continue
            break
    else:
        if len(site.verdicts) >= _MAX_VERDICTS and not site.is_fresh:
            raise UnfitError("its variables keep having new types")
        with headroom():
            entry = Entry(unit := Unit(frame, node, site.may_be_long), frame)
        if unit.obstacle == TOO_LONG and not site.may_be_long:
            entry.clear()
            site.put_off()
            raise UnfitError("it is so long that only a run of seconds repays its build")
        most = (
            costs.grown(entry.largest()) if unit.has_arrays and not frame.remote else float("inf")
        )
        verdict = _Verdict(unit, unit.obstacle, most, frame.remote)
        site.verdicts = [verdict, *site.verdicts[: _MAX_VERDICTS - 1]]
        units = account_of(frame, node).units
        units[:] = [unit, *units[: _MAX_VERDICTS - 1]]
    return entry, verdict.obstacle
