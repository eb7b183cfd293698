"""Whether a loop goes to the host, and running it there."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import ref

from ... import costs
from ...capture.heat import HotLoop
from ...capture.session import Session
from ...report import Report, place
from ...targets.remote import Remote
from .. import sequences
from ..driver import Driver
from ..kinds import UnfitError
from ..pieces import Frame
from ..verdicts import judged
from .lowering import HostFrame
from .operations import Operations
from .translation import OnHost


def way(s: Session, site: HotLoop, frame: Frame, like: Any, remote: Remote) -> Callable[[], Any]:
    """What runs the loop there, if that pays."""
    if obstacle := remote.obstacle():
        raise UnfitError(obstacle)
    dry, node = (
        _moved(frame, like, Operations(remote, is_dry=True), None),
        frame.outline.numbered[0],
    )
    entry, obstacle = judged(site, dry, node)
    if obstacle or entry.may_race():
        raise UnfitError(obstacle or "other threads may update what it assigns")
    trip = costs.trip(dry.host.mirrors.sizes())
    if (items := frame.cells[frame.outline.cursor(node)[0]].cell_contents) is not None:
        saving = site.hosted * sequences.length(items)
    else:
        saving = site.heat if site.hosted else 0
    if saving < trip:
        raise UnfitError("it uses too few single elements to repay bringing its arrays to the host")
    return partial(_run, s, site, _moved(frame, like, Operations(remote), s.recorder.report), trip)


def _moved(frame: Frame, like: Any, host: Operations, report: Report | None) -> HostFrame:
    """The same variables, as a visit to the host sees them."""
    new = HostFrame(frame.outline, like, Driver(report, partial(OnHost, host.remote)), host)
    new.cells.update(frame.cells)
    host.top = ref(new)
    return new


def _run(s: Session, site: HotLoop, frame: HostFrame, trip: int) -> Any:
    host, node = frame.host, frame.outline.numbered[0]
    turns, saving = frame.cells[frame.outline.cursor(node)[1]], site.hosted
    where, report = place(frame.outline.code.co_filename, node.lineno), s.recorder.report
    if report is not None:
        report.notes[f"the loop at {where} ran on the host"] += 1
    try:
        host.begin(lambda trips: costs.trips_pay(trips, trip, turns.cell_contents * saving))
        flow = host.mirrors.real(frame.driver.turns(frame, node))
        has_stayed = host.is_here
    finally:
        host.end()
    site.credit(s, turns.cell_contents * has_stayed, (1 + host.trips) * trip)
    if report is not None and host.trips:
        back = ", too often for the loop to stay on the host" * (not has_stayed)
        report.notes[f"a statement of the loop at {where} needed the device{back}"] += host.trips
    return flow
