"""Kernels run as bytecode at once, and as compiled code when that has been built.

Both give the same bits. So the clock and the cache may decide when one takes over from the other,
as long as nothing that the cost model sees depends on it.
"""

from __future__ import annotations

import atexit
import math
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache, partial
from time import monotonic
from typing import Any
from weakref import WeakSet

from ...._native import toolchain
from ...._native.background import Build
from ... import costs
from ...emit import c_source
from ...ir.operations import Errors
from ...plan.kernels import Kernel, Program
from ...plan.layout import Layout
from ...plan.nests import Routine
from ...stack import headroom
from ..base import Launch, Listing
from . import bytecode, launcher, runtime
from .records import Code, computed_part

always_waits = False
"""Whether no kernel runs as bytecode, as when the compiled ones are tested or timed."""

_MAX_KEPT = 2048
_PAUSE = 0.004
"""The least number of seconds between two looks at the builds."""
_PATIENCE = 25
"""How many times as long as a look has taken, that the next one is put off."""
_LEFT_AT_EXIT = 16


def begun(kernels: list[Kernel]) -> Launch | None:
    """None if it takes a compiler to run them."""
    if always_waits:
        return None
    programs = [computed_part(kernel)[0].program for kernel in kernels]
    # If installing has not built these, they are built side by side.
    dtypes = {step.dtype for program in programs for step in program.steps}
    if not launcher.with_runtime(kernels, {x: partial(runtime.loaded_steps, x) for x in dtypes}):
        return None
    accounts = list(map(_account, programs))
    return None if any(x.code is None for x in accounts) else _Handover(kernels, accounts)


class _Account:
    """Of one program, whatever its shapes are."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.code = bytecode.assembled(program) if program.results else launcher.NO_CODE
        self.work = 0
        """What it has done as bytecode, in steps."""
        self.kernel: Kernel | None = None
        """The first that had it."""

    def share(self) -> float:
        """How much it has done of the work that makes it worth building."""
        return self.work / costs.worth_building(len(self.program.steps))


_account = lru_cache(maxsize=_MAX_KEPT)(_Account)
_unbuilt: WeakSet[_Account] = WeakSet()


class _Request:
    def __init__(self, routine: Routine) -> None:
        self._routine, self._source = routine, c_source.emit(*routine)
        text, self._symbol = launcher.named(self._source)
        self._build, self._code = Build(text, [self._symbol]), None  # type: Build, Code | None

    def code(self) -> Code | None:
        if self._code is None and not toolchain.failures:
            try:
                if (library := self._build.library()) is not None:
                    parts = self._symbol, self._routine, self._source
                    self._code = launcher.code_in(library, *parts)
            except toolchain.CompileError as error:
                toolchain.failures.append(str(error))
        return self._code


_request = lru_cache(maxsize=_MAX_KEPT)(_Request)


class _Handover(Launch):
    is_atomic = True

    def __init__(self, kernels: list[Kernel], accounts: list[_Account]) -> None:
        self._kernels, self._accounts = kernels, accounts
        self._codes: list[Any] = [account.code for account in accounts]
        self._work = {
            n: costs.as_bytecode(math.prod(kernel.shape), code.cost)
            for n, (kernel, code) in enumerate(zip(kernels, self._codes, strict=True))
            if code is not launcher.NO_CODE
        }
        """For each kernel that still runs as bytecode, the work of one run."""
        self._requests: dict[int, _Request] = {}
        for n in self._work:
            if not accounts[n].work:
                accounts[n].kernel = kernels[n]
                _unbuilt.add(accounts[n])
        self._runs, self._due = 1, 0.0  # The first run is entered beforehand.
        self._look()
        self._launch = launcher.Compiled(kernels, self._codes)

    def run(self, arrays: list[Any], addresses: list[int], scalars: list[bytes]) -> Errors:
        if self._work:
            if self._runs and (start := monotonic()) >= self._due:
                with headroom():
                    if self._look():
                        self._launch = launcher.Compiled(self._kernels, self._codes)
                self._due += _PATIENCE * (monotonic() - start)
            self._runs += 1
        return self._launch.run(arrays, addresses, scalars)

    def _look(self) -> bool:
        """Ask for the kernels that have proved worth building, and say whether any has come."""
        runs, self._runs, self._due = self._runs, 0, monotonic() + _PAUSE
        left, accounts, has_come = dict(self._work), self._accounts, False
        for n, work in left.items():
            accounts[n].work += runs * work
        for n in sorted(left, key=left.__getitem__, reverse=True):
            if n not in self._requests and accounts[n].share() >= 1:
                self._requests[n] = _requested(accounts[n], self._kernels[n])
            if n in self._requests and (code := self._requests[n].code()) is not None:
                self._codes[n], has_come = code, True
                del left[n]
        self._work = left
        return has_come

    def listing(self) -> Iterable[Listing]:
        return self._launch.listing()


def _requested(account: _Account, kernel: Kernel) -> _Request:
    _unbuilt.discard(account)
    return _request(Routine(account.program, Layout(kernel).nest()))


@atexit.register
def _leave_kernels() -> None:
    """A short run is often the trial of a long one."""
    with suppress(Exception):  # Another thread may still be adding to them.
        for account in sorted(_unbuilt, key=_Account.share, reverse=True)[:_LEFT_AT_EXIT]:
            if account.kernel and len(account.program.steps) <= costs.LONG_PROGRAM:
                _requested(account, account.kernel).code()
