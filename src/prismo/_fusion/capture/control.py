"""The hooks for conditions, loops, unpacking, `with`, `try` and `import`."""

import builtins
import sys
import warnings
from collections.abc import Iterator
from itertools import repeat
from typing import Any, TypeAlias

from .. import costs
from ..costs import HOT
from ..trace.classes import DEVICES, INERT, SIZED
from ..trace.signals import CAUGHT
from . import frames
from .dropping import finalizes
from .session import Session
from .values import is_collection, vectors_in

Vectors: TypeAlias = list[Any] | None
"""The arrays whose elements a step reads; None if it may run any code."""

_NEEDED = "it needs the values"
_MAX_IDLE_LAPS = 16
_IMPORT = builtins.__import__


def enter(s: Session, count: int) -> bool:
    """A function's body begins, which has this many hooks outside its loops."""
    s.steps += count
    if (recorder := s.recorder).state.is_ripe:
        recorder.turn()
    return True


def lap(s: Session, count: int) -> bool:
    """The same for a turn of a loop. Here, as in Python itself, signals are seen to."""
    s.steps += count
    if (recorder := s.recorder).is_active:
        if CAUGHT:
            s.finish()
        elif not recorder.arrays:
            s.idle_laps += 1
            if not s.idle_laps % _MAX_IDLE_LAPS:
                s.finish()
        else:
            if recorder.hold is None:
                recorder.protect()
            if recorder.state.is_ripe:
                recorder.lap()
            elif recorder.state.largest >= costs.WORTH_FREEING:
                recorder.free_dropped()
            elif s.warmth.stage != HOT:
                recorder.lap_early()
    return True


def at(s: Session, place: Any) -> bool:
    s.recorder.place = place
    return True


def first(s: Session, value: Any, *others: Any) -> Any:
    return value


def now(s: Session, value: Any) -> Any:
    s.interrupt("a statement")
    return s.keep(value)


def settling(s: Session) -> None:
    """Before a statement that has no hooks."""
    s.interrupt("a statement")
    s.finish()
    frames.settle(True)


def read(s: Session, value: Any) -> Any:
    return value if type(value) in INERT else s.reading("a conversion", _NEEDED, (value,))[0]


def truth(s: Session, value: Any) -> Any:
    if (cls := type(value)) in INERT:
        return value
    if cls in SIZED:
        return s.reading("a condition", _NEEDED, (value,))[0]
    if cls not in (tuple, list, dict) and (hasattr(cls, "__bool__") or hasattr(cls, "__len__")):
        s.interrupt("a condition")
        s.will_compute((value,))
    return value


def whole(s: Session, items: Any) -> Any:
    """Something that is stepped through to its end at once."""
    items = s.keep(items)
    if s.recorder.is_active and not is_collection(type(items)):
        s.showing()
        stepping(s, vectors_in(items))
    return items


def unpacked(s: Session, items: Any, pattern: Any) -> Any:
    items = whole(s, items)
    if s.recorder.is_active and (pattern is ... or any(part is not None for part in pattern)):
        if type(items) in (tuple, list) and pattern is not ... and len(items) == len(pattern):
            for item, part in zip(items, pattern, strict=True):
                if part is not None:
                    unpacked(s, item, part)
        else:
            s.interrupt("iteration")
    return items


def looping(s: Session, items: Any) -> Any:
    """What a loop steps through, while its body goes on recording. It hands over the `Vectors`."""
    items = s.keep(items)
    vectors = vectors_in(items)
    if vectors is not None and type(items) not in SIZED and finalizes([items], 2):
        vectors = None
    stepping(s, vectors)
    s.give(vectors)
    return items


def stepping(s: Session, vectors: Vectors) -> None:
    if vectors is None:
        s.interrupt("iteration")
    elif vectors:
        s.visits += type(vectors[0]) in DEVICES
        if not all(map(s.recorder.is_current, vectors)):
            s.interrupt("iteration", "it reads one element")


def each(s: Session, items: Any, pattern: Any) -> Any:
    """The same for a comprehension, in which no statement can come before each step."""
    if type(items) is not range:
        stepping(s, vectors := vectors_in(items := s.keep(items)))
        if vectors != []:
            items = _steps(s, _Stepping(iter(items)), vectors)
    return items if pattern is None else map(unpacked, repeat(s), items, repeat(pattern))


def _steps(s: Session, items: Any, vectors: Vectors) -> Iterator[Any]:
    try:
        for item in items:
            yield item
            del item
            stepping(s, vectors)
    except GeneratorExit:
        if vectors is None:
            s.recorder.flush()  # A generator that is dropped runs its `finally` blocks.
        raise


class _Stepping:
    """An iterator need not be iterable, and is not asked to be."""

    def __init__(self, iterator: Any) -> None:
        self._iterator = iterator

    def __iter__(self) -> Any:
        return self._iterator


def careful(s: Session) -> None:
    """From here on, the function may go on after an exception."""
    s.recorder.is_careful = True
    if s.recorder.is_active:
        s.recorder.protect()


def trying(s: Session) -> None:
    """The same for a block that may catch an error of a kernel's. It gets those of its own work."""
    s.recorder.flush()
    s.recorder.handlers += 1
    careful(s)


def tried(s: Session, is_with: bool) -> None:
    recorder = s.recorder
    if recorder.watched == recorder.handlers:
        recorder.watched = 0
    recorder.handlers -= 1
    if is_with:  # A lock may be released, or an error state end.
        s.interrupt("the end of with")
    else:
        try:
            recorder.flush()
        finally:
            delivering(s)


def delivering(s: Session) -> None:
    """A signal that came inside a `try` block is handled inside it."""
    if CAUGHT:
        s.finish()


def entering(s: Session, manager: Any, is_bound: bool) -> Any:
    s.interrupt("with")
    if is_bound and issubclass(type(manager), warnings.catch_warnings) and not s.recorder.watched:
        s.recorder.watched = s.recorder.handlers + 1
    return s.keep(manager)


def importing(s: Session, module: str, names: tuple[str, ...]) -> None:
    found = getattr(sys.modules.get(module), "__dict__", None)
    if found is None or not found.keys() >= set(names) or builtins.__import__ is not _IMPORT:
        s.interrupt("import")


def visible(s: Session, variables: Any) -> Any:
    """The result of `locals()` or `dir()`, without the twin's own variables."""
    if type(variables) is dict:
        for name in [name for name in variables if str(name)[:2] in (".f", ".s")]:
            del variables[name]
    if type(variables) is list:
        return [name for name in variables if str(name)[:2] not in (".f", ".s")]
    return variables
