"""NumPy does the work of kernels until they have been built, and then they take over.

An exact kernel takes over as soon as it is there. For any other the moment shows in the results, so
it must not depend on the clock or the cache: it comes when NumPy has done a certain amount of such
work, by which time the build is nearly always over. Where no count may decide, inexact
kernels are used from the start, and waited for.
"""

import math
from collections.abc import Iterable
from functools import cached_property
from itertools import groupby
from typing import Any
from weakref import WeakValueDictionary

from ...._native.background import Build
from ...._runtimes import numpy as runtime
from ... import costs
from ...ir.operations import Errors, weight
from ...plan.kernels import INPUTS, Kernel, Program
from ..base import Launch, Listing, Provisional
from ..counting import counts, is_worker
from . import launcher
from .exactness import is_exact
from .interpreter import Interpreted, block_size

_MAX_ACCOUNTS = 4096


class _Account:
    """Of one program, whatever its shapes are."""

    work = 0
    due = math.inf
    """The tally from which it runs as a kernel, if it is inexact."""


class _Process:
    tally = 0
    """NumPy's work on launches whose inexact kernels were not yet due."""


_accounts: dict[bool, dict[Program, _Account]] = {False: {}, True: {}}
_open: WeakValueDictionary[int, "Handover"] = WeakValueDictionary()


class _Share:
    """The exact kernels of a launch, or its inexact ones."""

    def __init__(self, kernels: list[Kernel], are_exact: bool) -> None:
        self._kernels, self._known = kernels, _accounts[are_exact]
        self._builds: list[Build] | None = None

    @cached_property
    def accounts(self) -> set[_Account]:
        if len(self._known) > _MAX_ACCOUNTS:
            self._known.clear()
        return {self._known.setdefault(kernel.program, _Account()) for kernel in self._kernels}

    def charge(self, work: int) -> bool:
        """Enter a run, and say whether the kernels are worth building, which has then begun."""
        for account in self.accounts:
            account.work += work
        if self._builds is None and any(x.work >= costs.WORTH_BUILDING for x in self.accounts):
            self._builds = launcher.requested(self._kernels)
        return self._builds is not None

    def is_built(self) -> bool:
        return self._builds is not None and all(build.is_over() for build in self._builds)

    def wait(self) -> None:
        for build in self._builds or ():
            build.wait()


class Handover(Provisional):
    def __init__(self, kernels: list[Kernel]) -> None:
        self._kernels, self._are_exact = kernels, list(map(is_exact, kernels))
        pairs = list(zip(kernels, self._are_exact, strict=True))
        self._exact = _Share([kernel for kernel, exact in pairs if exact], True)
        self._inexact = _Share([kernel for kernel, exact in pairs if not exact], False)
        self._work = sum(map(_work, kernels))
        self._is_huge = any(k.reduction and block_size(k) >= costs.HUGE for k in kernels)
        self._is_built, self._is_due = not any(self._are_exact), all(self._are_exact)
        self._ways: dict[tuple[bool, bool], Launch] = {}
        _open[id(self)] = self

    def now(self, waits: bool) -> tuple[Launch, bool]:
        is_counted = counts()
        if waits or self._is_huge:
            self.wait()
            return self._way(True, True), is_counted or self._is_due or is_worker()
        if not self._is_built:
            self._exact.charge(self._work)
        if is_counted and not self._is_due:
            self._count()
        if is_due := self._is_due or not is_counted:
            self._inexact.wait()
        is_built = self._is_built = self._is_built or self._exact.is_built()
        return self._way(is_built, is_due), is_built and (self._is_due or is_worker())

    def _count(self) -> None:
        if self._inexact.charge(self._work):
            for account in self._inexact.accounts:
                account.due = min(account.due, _Process.tally + costs.BEFORE_INEXACT)
        self._is_due = all(account.due <= _Process.tally for account in self._inexact.accounts)
        if not self._is_due:
            _Process.tally += self._work

    def wait(self) -> None:
        self._exact.wait()
        self._inexact.wait()

    def finish(self) -> None:
        """From now on all of it runs as kernels."""
        self._way(True, True)
        self._is_built = True
        self._is_due |= counts()

    def _way(self, is_built: bool, is_due: bool) -> Launch:
        if (way := self._ways.get((is_built, is_due))) is None:
            parts = []
            pairs = zip(self._kernels, self._are_exact, strict=True)
            for is_ready, group in groupby(pairs, lambda pair: is_built if pair[1] else is_due):
                kernels = [kernel for kernel, _ in group]
                parts.append((is_ready and launcher.compiled(kernels)) or Interpreted(kernels))
            way = self._ways[is_built, is_due] = parts[0] if len(parts) == 1 else _InTurn(parts)
        return way


class _InTurn(Launch):
    def __init__(self, parts: list[Launch]) -> None:
        self._parts = parts

    def run(self, arrays: list[Any], addresses: list[int], scalars: list[bytes]) -> Errors:
        met = 0
        for part in self._parts:
            met |= part.run(arrays, addresses, scalars) or 0
        return met

    def listing(self) -> Iterable[Listing]:
        return [entry for part in self._parts for entry in part.listing()]


def _work(kernel: Kernel) -> int:
    steps = [step for step in kernel.program.steps if step.args and step.name not in INPUTS]
    width = sum(weight(name) * dtype.itemsize for name, dtype, _ in steps)
    width += sum(region.dtype.itemsize for region in kernel.outputs)
    return costs.interpreted(len(steps) + 1, width * math.prod(kernel.shape))


def _finish_all() -> None:
    handovers = [x for reference in _open.valuerefs() if (x := reference()) is not None]
    for handover in handovers:
        handover.wait()
    for handover in handovers:
        handover.finish()
    if counts():
        for account in _accounts[False].values():
            account.due = 0


runtime.UNFINISHED.append(_finish_all)
