"""One run of a loop on the host: its shadows, and its trips back to the device."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any
from weakref import WeakSet

import numpy as np

from ... import costs
from ...targets.remote import Remote
from ...trace.signals import CAUGHT, Hold
from .. import inputs, threads
from ..kinds import MISSING, UnfitError
from .mirrors import Mirrors

_SHADOWED = inputs.item, inputs.attribute, inputs.contents
_MOST_PAIRS = 1 << 14


class Shadow(dict[Any, Any]):
    """The host's values for one frame's variables, or one object's attributes or items."""

    __slots__ = "_fetch", "_given", "_mirrors", "put"

    def __init__(
        self, mirrors: Mirrors, fetch: Callable[[Any], Any], put: Callable[[Any, Any], None]
    ) -> None:
        self._mirrors, self._fetch, self.put = mirrors, fetch, put
        self._given: dict[Any, Any] = {}

    def __missing__(self, key: Any) -> Any:
        if (x := self._fetch(key)) is MISSING:
            raise KeyError(key)
        value = self[key] = self._given[key] = self._mirrors.brought(x)
        return value

    def found(self, key: Any) -> Any:
        try:
            return self[key]
        except KeyError:
            return MISSING

    def replace(self, key: Any, real: Any) -> None:
        """Set the real value, or with `MISSING` delete it."""
        self.pop(key, None)
        self._given.pop(key, None)
        self.put(key, real)

    def emptied(self) -> list[Callable[[], None]]:
        """What stores the values that have been assigned."""
        new = [(key, x) for key, x in self.items() if x is not self._given.get(key, MISSING)]
        self.clear()
        self._given.clear()
        return [partial(self.put, key, self._mirrors.real(x)) for key, x in new]


class Visit:
    """Inside `with`, the program is as the device's statements have to find it."""

    Error = Exception

    def __init__(self, remote: Remote, is_dry: bool = False) -> None:
        self.remote, self.mirrors = remote, Mirrors(remote, is_dry)
        self.frames: WeakSet[Any] = WeakSet()
        self.is_here = self.is_pure = False
        """The second holds in the middle of an expression, where nothing may be changed."""
        self.trips = 0
        self._shadows: dict[tuple[Any, int], Shadow] = {}
        self._pays: Callable[[int], bool] = bool
        self._patience = self._due = costs.LEAST_STAY

    def shadow(self, fetch: Any, owner: Any) -> Shadow:
        if (found := self._shadows.get((fetch, id(owner)))) is None:
            found = Shadow(self.mirrors, partial(fetch, owner), partial(inputs.put, fetch, owner))
            self._shadows[fetch, id(owner)] = found
        return found

    def load(self, fetch: Any, owner: Any, key: Any) -> Any:
        if fetch in _SHADOWED:
            return self.shadow(fetch, owner).found(key)
        return self.mirrors.brought(fetch(owner, key))

    def begin(self, pays: Callable[[int], bool]) -> None:
        """It stays on the device for good once so many trips do not pay."""
        self._pays = pays
        self._arrive()

    def _arrive(self) -> None:
        # NumPy's own scalars do warn, from the statement as it stands.
        heard: Any = np.geterr() if self.remote.has_numpy_s_scalars else {}
        modes: Any = {name: "raise" for name, mode in heard.items() if mode != "ignore"}
        self._hold, self._quiet = Hold(), np.errstate(all="ignore", **modes)
        self._hold.begin()
        self._quiet.__enter__()
        self._has_company = not threads.are_idle()
        self.is_here, self._due = True, perf_counter() + self._patience

    def end(self) -> None:
        """Write all back. Only then may a signal's handler run."""
        if not self.is_here:
            return
        self.is_here, start = False, perf_counter()
        try:
            shadows = [*(frame.shadow for frame in self.frames), *self._shadows.values()]
            self._shadows.clear()
            stores = [store for shadow in shadows for store in shadow.emptied()]
            self.mirrors.write_back()
            for store in stores:  # A flag may tell a thread that an array is ready.
                store()
            self._patience = max(costs.LEAST_STAY, costs.STAY * (perf_counter() - start))
        finally:
            self._quiet.__exit__(None, None, None)
            self._hold.end()

    def __enter__(self) -> None:
        if self.is_pure:
            raise UnfitError("a helper in the middle of an expression needs the device")
        self._was_here = self.is_here
        self.end()

    def __exit__(self, error: Any, *others: Any) -> None:
        self.trips += self._was_here
        if self._was_here and not error and self._pays(self.trips) and not self.remote.obstacle():
            self._arrive()

    def is_disturbed(self) -> bool:
        if CAUGHT and threading.current_thread() is threading.main_thread():
            return True
        return self._has_company and not self.is_pure and perf_counter() > self._due

    def lap(self) -> None:
        """Between two turns, let handlers and other threads see the arrays, and write to them."""
        if not self.is_here:
            return
        if self.is_disturbed() or (len(self.mirrors) > _MOST_PAIRS and not self.is_pure):
            self.__enter__()
            self._arrive()
