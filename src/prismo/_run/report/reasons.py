"""Why a line took its time, from what it was doing and from what `fuse` has found there."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from .. import compiling
from . import advice, sources
from .activities import Kind
from .ledger import Caller, Item, Ledger, Line

_LOOP_NOTE = re.compile(r"the loop at (.+?:\d+) (.*)")
_LEFT_ALONE = re.compile("too few elements|code that is not recorded|a signal has come")
_IN_LOOP = "a statement"


class Reason(NamedTuple):
    why: str
    change: str


_FIXED = {
    Kind.KERNEL: Reason("It is fused, and this is its share of the kernels.", advice.LESS_WORK),
    Kind.LOOP: Reason("The loop is compiled to C.", advice.LESS_WORK),
    Kind.IMPORT: Reason(
        "It imports a package, which takes as long under python.",
        "Nothing, unless the script can do without that package.",
    ),
    Kind.LOADING: Reason(
        "prismo loads a part of itself, once, at the first line that may gain by it.",
        "Nothing: a longer run pays no more for it.",
    ),
    Kind.PLANNING: Reason(
        "prismo plans and compiles its kernels or its loop, once for each shape and dtype.",
        "Nothing in a longer run, unless its arrays keep changing their shapes: keep them fixed.",
    ),
    Kind.DOUBLES: Reason(
        "It has float64 or complex128 arrays, which the device lacks, so the CPU does the work.",
        "Leave out dtype=float64, and convert what comes from files or other packages with "
        ".astype(np.float32).",
    ),
}
_RECORDING = Reason(
    "prismo records its operations at each step, which takes the same time for arrays of any size.",
    "Use larger arrays, or do several small cases at once along a new axis.",
)
_BUILDING = Reason(
    "Python runs the loop until its C has been built in the background, and where it is too short.",
    "Run the script again: the compiled loop is then in the cache.",
)
_HOSTED = Reason(
    "The loop works on numbers and small arrays, so it is compiled to C and runs on the CPU.",
    "To use the device, work on whole arrays, with many elements in each operation.",
)
_DRAWING = Reason(
    "NumPy draws the random numbers on the host, so that they are those of a run under python.",
    "Draw fewer, or draw on the device with prismo.random, which gives other numbers.",
)
_PLAIN = Reason("It is plain Python, with no work on large arrays.", advice.BATCHING)
_AS_IT_IS = Reason(
    "A compiled function, of NumPy's or Python's, does this work as it is: no kernel does it, or "
    "its arrays are too small, or it runs too seldom for fusing to pay.",
    "Call it less often, on larger arrays, or once before the loop if its inputs do not change.",
)
_WAITING = Reason(
    "The device does this work as it is, unfused, or finishes that of the lines before.",
    "Read values, as by print, float or if, only every so many steps, so that it is never idle.",
)


def reason(ledger: Ledger, item: Item) -> Reason:
    """The item's line is the first of its statement."""
    if item.kind is Kind.LOOP and ledger.is_on_device:
        return _HOSTED
    if item.kind in _FIXED:
        return _FIXED[item.kind]
    if item.kind is Kind.PACKAGE:
        why = f"{item.package} does this work, and prismo leaves other packages as they are."
        return Reason(why, advice.for_package(item.package))
    if item.kind is Kind.ROUTE:
        return _route(ledger, item.line)
    if item.kind is Kind.TRANSFER:
        return _transfer(ledger, item.line)
    if item.kind is Kind.WAIT:
        return _broken(ledger, item.line) or _WAITING
    if item.kind is Kind.PRISMO:
        is_piece = item.caller is not None and item.caller.is_piece
        return _unfused(ledger, item) if is_piece else _leaving(ledger, item.line) or _RECORDING
    found = _broken(ledger, item.line) if item.kind is Kind.ARRAYS else None
    return found or _unfused(ledger, item)


def _breaks(ledger: Ledger, filename: str) -> Iterator[tuple[str, Line, str]]:
    """The name, the statement and the reason of each in a file, from the commonest down."""
    for (name, where, why), _ in Counter(dict(ledger.found.breaks)).most_common():
        line = filename, int(where.rpartition(":")[2])
        if sources.where(line) == where and not _LEFT_ALONE.search(why):
            yield name, sources.statement(line), why


def _broken(ledger: Ledger, line: Line) -> Reason | None:
    for name, at, why in _breaks(ledger, line[0]):
        if at == line and name != _IN_LOOP:
            change = advice.for_break(name, why, ledger.is_on_device)
            return Reason(f"{_spelt(name)} is not fused: {why}.", change)
    return None


def _spelt(name: str) -> str:
    return {"getitem": "Its indexing", "setitem": "Its assignment"}.get(name, f"`{name}`")


def _leaving(ledger: Ledger, line: Line) -> Reason | None:
    """If a compiled loop that a line is in keeps coming back to Python for a statement."""
    for loop in sources.loops_around(line):
        for name, at, why in _breaks(ledger, line[0]):
            if name == _IN_LOOP and loop in sources.loops_around(at):
                words = f"The compiled loop goes back to Python at {sources.where(at)}: {why}."
                return Reason(words, advice.for_loop(why))
    return None


def _unfused(ledger: Ledger, item: Item) -> Reason:
    caller = item.caller or Caller(item.line)
    loops = [*sources.loops_around(item.line), *sources.loops_around(caller.line)]
    notes = [found for note in list(ledger.found.notes) if (found := _LOOP_NOTE.fullmatch(note))]
    # Once a loop has been taken over, it does not matter why those around it were not.
    loops = loops[:1] if caller.is_piece else loops
    notes = [note for loop in loops for note in notes if note[1] == sources.where(loop)]
    for note in notes:
        if ": " in note[2]:
            return Reason(f"T{note[0][1:]}.", advice.for_loop(note[2]))
    if caller.is_piece:
        return _leaving(ledger, caller.line) or _BUILDING
    if why := caller.bypass:
        name = "Its function" if caller.line == item.line else "The function that calls it"
        return Reason(f"{name} is not fused: {why}.", advice.for_bypass(why))
    if notes := [note for note in notes if "gained nothing" in note[2]]:
        why = f"Fusing the loop at {notes[0][1]} gained nothing, so it runs as plain Python."
        return Reason(why, advice.BATCHING)
    if item.caller is None and (why := compiling.LEFT.get(item.line[0])):
        return Reason(f"It is not fused: {why}.", advice.for_bypass(why))
    return _PLAIN if item.kind is Kind.PYTHON else _AS_IT_IS


def _gathered(table: dict[Line, Counter[Any]], line: Line) -> Counter[Any]:
    own = (x.copy() for other, x in list(table.items()) if sources.statement(other) == line)
    return sum(own, Counter())


def _route(ledger: Ledger, line: Line) -> Reason:
    change = f"Do it once before the loop, or with functions that the device has. {advice.STAYING}"
    for (name, why), _ in _gathered(ledger.routes, line).most_common(1):
        if name.startswith("numpy.random."):
            return _DRAWING
        return Reason(f"NumPy does `{name}` on the host: {why}.", change)
    # MLX's own route tells nobody, but its table has a reason for each function's name.
    module, words = sys.modules.get("prismo.namespaces.mlx._core._host_route"), sources.words(line)
    for entry, why in getattr(module, "HOST_ROUTE", {}).items():
        name = entry.removeprefix("linalg.").partition("(")[0]
        if re.search(rf"\b{re.escape(name)}\(", words):
            return Reason(f"NumPy does `{name}` on the host: {why}.", change)
    return Reason("NumPy does it on the host, as for x[mask], since the device cannot.", change)


def _transfer(ledger: Ledger, line: Line) -> Reason:
    why = "Arrays are copied between the device and the host"
    if copies := _gathered(ledger.copies, line):
        why += f": {copies.total() / 1e6:,.1f} MB, most of it for `{copies.most_common(1)[0][0]}`"
    change = "Plot, save, print or call other packages less often, and on smaller parts of arrays."
    return Reason(f"{why}.", change)
