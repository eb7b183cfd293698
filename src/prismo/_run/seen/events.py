"""Telling whoever listens that work has gone to the host, or that an array has moved."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from time import perf_counter
from typing import Literal, NamedTuple, TypeAlias

Kind: TypeAlias = Literal["host", "to host", "to device"]


class Event(NamedTuple):
    kind: Kind
    name: str
    reason: str
    nbytes: int
    seconds: float


listeners: list[Callable[[Event], None]] = []
"""Each is called after the work, in the thread that did it."""

_UNHEARD = nullcontext()


def told(kind: Kind, name: str, reason: str = "", nbytes: int = 0) -> AbstractContextManager[None]:
    return _timed(kind, name, reason, nbytes) if listeners else _UNHEARD


@contextmanager
def _timed(kind: Kind, name: str, reason: str, nbytes: int) -> Iterator[None]:
    start = perf_counter()
    yield
    event = Event(kind, name, reason, nbytes, perf_counter() - start)
    for listener in listeners:
        listener(event)
