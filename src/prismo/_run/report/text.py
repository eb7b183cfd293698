"""The report as it is printed."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable
from typing import TypeAlias

from . import sources
from .activities import COLUMNS, Kind
from .ledger import NOWHERE, Item, Ledger, Line
from .reasons import Reason, reason

Seconds: TypeAlias = dict[Item, float]

_WIDTH, _MAX_ROWS = 100, 12
_LISTED, _EXPLAINED = 0.01, 0.03
"""The shares of the run from which a line is listed, and has its reasons given."""
_SECOND_REASON = 0.3
"""The share of a line from which a lesser part of it has its reason given too."""
_TITLES = "seconds", "share", *(f"{title:>7}" for title in COLUMNS)


def text(ledger: Ledger) -> str:
    lines, total = by_line(ledger), sum(ledger.seconds.values())
    outside = lines.pop(NOWHERE, {})
    costs = {line: sum(seconds.values()) for line, seconds in lines.items()}
    ranked = sorted(costs, key=lambda line: -costs[line])
    listed = [line for line in ranked[:_MAX_ROWS] if costs[line] >= _LISTED * total]

    rows = ["", "prismo: where the time went", "", "  ".join(_TITLES)]
    rows += [_row(lines[line], total, sources.where(line)) for line in listed]
    if others := ranked[len(listed) :]:
        rest = {item: seconds for line in others for item, seconds in lines[line].items()}
        rows.append(_row(rest, total, f"{len(others)} other line{'s' * (len(others) > 1)}"))
    rows += _row(outside, total, "starting and ending"), _row(ledger.seconds, total, "in all")

    sharing: defaultdict[Reason, list[Line]] = defaultdict(list)
    for line in (line for line in listed if costs[line] >= _EXPLAINED * total):
        for found in _reasons(ledger, lines[line]):
            sharing[found].append(line)
    for found, own in sharing.items():
        rows += "", *(_cut(f"{sources.where(line)}  {sources.words(line)}") for line in own)
        rows += _paragraph("Why", found.why), _paragraph("Try", found.change)
    return "\n".join(rows)


def by_line(ledger: Ledger) -> dict[Line, Seconds]:
    """A statement's lines count as its first. The interpreter is seen only where a loop turns."""
    lines: defaultdict[Line, defaultdict[Item, float]] = defaultdict(lambda: defaultdict(float))
    for item, seconds in ledger.seconds.items():
        loops = sources.loops_around(item.line) if item.kind is Kind.PYTHON else []
        line = loops[0] if loops else sources.statement(item.line)
        caller = item.caller
        if caller is not None and caller.line == item.line:
            caller = caller._replace(line=line)
        lines[line][item._replace(line=line, caller=caller)] += seconds
    return dict(lines)


def _row(seconds: Seconds, total: float, label: str) -> str:
    own = sum(seconds.values())
    parts = [sum(x for item, x in seconds.items() if item.kind.column == c) for c in COLUMNS]
    cells = f"{own:.2f}", f"{own / total:.0%}", *(f"{x:.2f}" if x >= 0.005 else "-" for x in parts)
    return "  ".join([*map(str.rjust, cells, map(len, _TITLES)), label])


def _reasons(ledger: Ledger, seconds: Seconds) -> Iterable[Reason]:
    shares: defaultdict[Reason, float] = defaultdict(float)
    for item, own in seconds.items():
        shares[reason(ledger, item)] += own / sum(seconds.values())
    first, *others = sorted(shares, key=lambda found: -shares[found])
    return [first, *(found for found in others if shares[found] >= _SECOND_REASON)]


def _cut(row: str) -> str:
    return row if len(row) <= _WIDTH else f"{row[: _WIDTH - 3]}..."


def _paragraph(title: str, words: str) -> str:
    rows = textwrap.wrap(words, _WIDTH - 9, break_long_words=False, break_on_hyphens=False)
    return f"    {title}: " + "\n         ".join(rows)
