"""Recording many turns of a loop over a range at once, if a turn is one run.

They are taken from the loop's iterator. The last is always left to the twin, which so sets the
counter before anything can look at it.
"""

from collections.abc import Iterator
from copy import copy
from itertools import chain, islice
from operator import length_hint
from typing import Any

from ..trace.pending import Pending
from ..trace.recorder import Superstep
from .session import Session

_AHEAD = 256  # turns whose views are made together


def left(s: Session) -> int:
    """How many turns come between this one and the last."""
    return length_hint(s.turns or ()) - 1


def repeated(s: Session, run: Superstep, arrays: Any, views: Any, scalars: Any) -> Any:
    """For turns with the same operands. This one comes after the others, for its results."""
    if (most := left(s)) > 0 and Pending not in map(type, arrays):
        turns = s.turns
        _skip(turns, s.recorder.repeat(run, arrays, [], scalars, most))
    return s.recorder.follow(run, arrays, views, scalars)


def ahead(s: Session, arrays: Any) -> Iterator[int] | tuple[()]:
    """The counter's next values, after a turn that has been recorded."""
    if (most := left(s)) < 2 or Pending in map(type, arrays):
        return ()
    s.recorder.protect()  # An exception ends the list of views, so none may come from a handler.
    return islice(copy(s.turns), min(most, _AHEAD))


def moved(s: Session, run: Superstep, arrays: Any, views: Any, scalars: Any, later: Any) -> None:
    """For turns that differ only in their views, of which `later` has a tuple for each."""
    target, turns, count = s.recorder.target, s.turns, len(later)
    flat, first = [*chain.from_iterable(later)], [*map(target.describe, views)]
    if (found := [*map(target.describe, flat)]) != first * count:
        count = next(n for n, x in enumerate(found) if x != first[n % len(first)]) // len(first)
        del flat[count * len(first) :]
    if count and target.are_private(flat):
        _skip(turns, s.recorder.repeat(run, arrays, flat, scalars, count))


def _skip(turns: Iterator[int], count: int) -> None:
    next(islice(turns, count, count), None)
