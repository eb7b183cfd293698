"""The hook for sites: recording a whole formula in one step, if that is worth it."""

from __future__ import annotations

import math
import struct
from typing import Any
from weakref import ref

from ..trace import costs, jumps
from ..trace.jumps import Formula
from ..trace.pending import Pending
from ..trace.step import Break, Retry
from ..trace.tree import State
from .attributes import Attributes
from .sites import Site
from .variants import MISMATCH, Builder

_MAX_VARIANTS, _FREE_DECLINES, _MAX_REST = 6, 2, 4096
# A small formula gets a kernel once the library has spent this long on it, if that is twice as fast.
_HOT_WORK, _HOT_RUNS = 2_000_000, 32


class Replaying(Attributes):
    def replay(self, site: Site, *values: Any) -> Any:
        """A `Pending`, or True for an assignment; None if the twin has to go through it itself."""
        if site.rest and self.floor:
            site.rest -= 1
            return None
        for variant in site.variants:
            if (result := variant(self, *values)) is not MISMATCH:
                return result
        try:
            builder = Builder(self, site, values)
        except (
            Break,
            ArithmeticError,
            LookupError,
            TypeError,
            ValueError,
            AttributeError,
            Warning,
        ):
            return self._decline(site)
        is_worth = (
            math.prod(sorted(builder.sizes)[-2:]) >= self.floor
            or self.arrays
            or site.runs >= _HOT_RUNS
        )
        if not (is_worth or self.counts_bases):
            return self._decline(site)
        site.variants = [variant := builder.function(), *site.variants[: _MAX_VARIANTS - 1]]
        result = variant(self, *values)
        return None if result is MISMATCH else result

    def _decline(self, site: Site) -> None:
        site.declines += 1
        site.rest = min(1 << min(site.declines, 20) >> _FREE_DECLINES + 1, _MAX_REST)
        site.runs += site.rest + 1

    def follow(self, site: Site, formula: Formula, arrays: tuple[Any, ...], scalars: Any) -> Any:
        if self.state.is_full or self.made > 1:
            self._limit_backlog()
        start, known = self.state, self._known
        key: tuple[Any, ...] = (formula,)
        try:
            for x in arrays:
                if type(x) is not Pending:
                    key += (known.get(id(x)) or self._enter(x),)
                elif x.node is None:  # Making room has just computed it.
                    raise Retry
                else:
                    key += (x.node,)
            before = self.state
            state = before.next.get(key) or self._jump(key, scalars)
            is_wanted = state.size >= self.floor and state.size > 1
            if state.check is None and (is_wanted or self._takes_small(site, start, state)):
                self._scalars += [convert(scalars[n]) for n, convert in state.scalars]
                self.state, site.declines = state, 0
                self.steps -= site.hooks
                if is_wanted:
                    site.is_large = True
                if formula.writes:
                    return True
                result = Pending()
                result.node = state.node
                self._pending.append(ref(result))
                return result
        except (Break, Retry, OverflowError, struct.error):
            self._go_back(start)
            return None
        except BaseException:
            self._go_back(start)
            raise
        self._go_back(start)
        if state.check is None and self._reconsider(
            site, formula, arrays, state.work - before.work, state.size
        ):
            return self.follow(site, formula, arrays, scalars)
        return None if site.is_large else self._decline(site)

    def _jump(self, key: tuple[Any, ...], scalars: Any) -> State:
        state = jumps.jumped(self.state, key, scalars, self.target)
        self.misses += state.operations - self.state.operations
        return state

    def _takes_small(self, site: Site, start: State, state: State) -> bool:
        if self.floor != self.least or not self.target.is_general:
            return False
        if site.is_hot and state.size == site.last_size:
            return True
        return (
            (site.joins or not self.floor)
            and self.may_join(start)
            and (state.size > 1 or state.node is None)
        )

    def _reconsider(self, site: Site, formula: Formula, arrays: Any, work: int, size: int) -> bool:
        """Whether a small formula has just shown a reason to be recorded."""
        if not site.joins and self.may_join(self.state):
            site.joins = not all(map(self.can_read, arrays)) or (
                formula.writes and not self.is_untouched(arrays[0])
            )
            if site.joins:
                return True
        if site.is_hot or Pending in map(type, arrays):
            return False
        is_steady, site.last_size = size == site.last_size, size
        if is_steady and size > 1 and site.runs >= _HOT_RUNS and site.runs * work >= _HOT_WORK:
            forms = [self.target.form(x) for x in arrays]
            site.is_hot = work >= 2 * costs.formula(size, forms, formula.views)
        return site.is_hot
