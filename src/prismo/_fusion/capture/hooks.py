"""All of a twin's hooks in one object. Those for loops, unpacking and `with` are here."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import Any

from .calls import Calls
from .replaying import Replaying
from .subscripts import Subscripts
from .values import vectors_in


class Hooks(Calls, Subscripts, Replaying):
    def whole(self, items: Any) -> Any:
        """Something that is stepped through to its end at once."""
        items = self.keep(items)
        if self.arrays:
            self._before_step(vectors_in(items))
        return items

    def unpacked(self, items: Any, pattern: Any) -> Any:
        items = self.whole(items)
        if self.arrays and (pattern is ... or any(part is not None for part in pattern)):
            if type(items) in (tuple, list) and pattern is not ... and len(items) == len(pattern):
                for item, part in zip(items, pattern, strict=True):
                    if part is not None:
                        self.unpacked(item, part)
            else:
                self.interrupt("iteration")
        return items

    def each(self, items: Any, pattern: Any) -> Any:
        """What a loop steps through, while its body goes on recording."""
        if type(items) is not range:
            items = self.keep(items)
            if (vectors := vectors_in(items)) != []:
                self._before_step(vectors)
                items = self._steps(iter(items), vectors)
        return items if pattern is None else map(self.unpacked, items, repeat(pattern))

    def _before_step(self, vectors: list[Any] | None) -> None:
        if vectors is None:
            self.interrupt("iteration")
        elif not all(map(self.is_current, vectors)):
            self.interrupt("iteration", "it reads one element")

    def _steps(self, iterator: Iterable[Any], vectors: list[Any] | None) -> Iterator[Any]:
        try:
            for item in _Stepping(iterator):
                yield item
                del item
                if self.arrays:
                    self._before_step(vectors)
        except GeneratorExit:
            if vectors is None:
                self.flush()  # A generator that is dropped runs its `finally` blocks.
            raise

    def entering(self, manager: Any) -> Any:
        self.interrupt("with")
        return self.keep(manager)

    def leaving(self) -> None:
        self.interrupt("the end of with")


class _Stepping:
    """An iterator need not be iterable, and is not asked to be."""

    def __init__(self, iterator: Any) -> None:
        self._iterator = iterator

    def __iter__(self) -> Any:
        return self._iterator
