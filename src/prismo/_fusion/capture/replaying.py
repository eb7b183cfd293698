"""The hook for sites: recording a whole formula in one step, if that is worth it."""

from __future__ import annotations

import math
import struct
from typing import Any
from weakref import ref

from ..trace import costs, jumps
from ..trace.jumps import Formula
from ..trace.pending import Pending
from ..trace.step import SCALAR_KINDS, Break, Retry
from ..trace.tree import State
from .attributes import Attributes
from .sites import Site
from .variants import MISMATCH, Builder

_MAX_VARIANTS, _FREE_DECLINES, _MAX_REST = 6, 3, 1024
# A small formula gets a kernel once the library has spent this long on it, if that is much faster.
_HOT_WORK, _HOT_RUNS, _HOT_GAIN = 2_000_000, 32, 1.2


class Replaying(Attributes):
    def replay(self, site: Site, *values: Any) -> Any:
        """A `Pending`, or True for an assignment; None if the twin has to go through it itself."""
        if site.rest > 0 and self.floor:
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
        site.rest = min(1 << min(site.declines, 40) // 2 >> _FREE_DECLINES, _MAX_REST)
        site.runs += site.rest + 1

    def follow(self, site: Site, formula: Formula, arrays: Any, views: Any, scalars: Any) -> Any:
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
            if views:
                if not self.arrays:
                    self._begin(views[0])
                if type(views[0]) is not self.target.array_class:
                    raise Retry
                key += (*map(self.target.describe, views),)
            before = self.state
            state = before.next.get(key) or self._jump(key, len(arrays), views, scalars)
            size = state.size
            if state.check is None and (
                size >= self.floor > 0 or self._takes_small(site, start, state)
            ):
                last, packed = state.packed
                if scalars != last:
                    packed = [convert(scalars[n]) for n, convert in state.scalars]
                    if formula.has_fixed_scalars or (
                        last is None and all(map(_is_unique, scalars))
                    ):
                        state.packed = scalars, packed
                self._scalars += packed
                if views:
                    self.arrays += views
                    self._addresses += map(self.target.address, views)
                self.state = state
                self.steps -= site.hooks
                site.declines = 0
                if formula.writes:
                    return True
                result = Pending()
                result.node = state.node
                self._pending.append(ref(result))
                return result
        except (Break, Retry, OverflowError, AttributeError, struct.error):
            self._go_back(start)
            return None
        except BaseException:
            self._go_back(start)
            raise
        self._go_back(start)
        if state.check is None and self._reconsider(
            site, formula, (*views, *arrays), len(views), state.work - before.work, size
        ):
            return self.follow(site, formula, arrays, views, scalars)
        return None if state.check else self._decline(site)

    def _jump(self, key: tuple[Any, ...], count: int, views: Any, scalars: Any) -> State:
        given = {"array": key[1 : 1 + count], "view": views, "scalar": scalars}
        state = jumps.jumped(self.state, key, key[0], given, self.target)
        self.misses += state.operations - self.state.operations
        return state

    def _takes_small(self, site: Site, start: State, state: State) -> bool:
        if self.floor != self.least:
            return False
        if state.size in site.hot_sizes or (not self.floor and state.size > 1):
            return True
        # A single value is left to the hooks, which know whether it is needed at once.
        is_kept = state.size > 1 or state.node is None
        return is_kept and (site.joins or not self.floor) and self.may_join(start)

    def _reconsider(
        self, site: Site, formula: Formula, arrays: Any, views: int, work: int, size: int
    ) -> bool:
        """Whether a small formula has just shown a reason to be recorded."""
        if not site.joins and self.may_join(self.state):
            test = self.is_untouched if formula.writes else self.is_current
            site.joins = not all(type(x) is not Pending and test(x) for x in arrays)
            if site.joins:
                return True
        is_steady, site.last_size = size == site.last_size, size
        is_due = site.runs >= _HOT_RUNS and site.runs * work >= _HOT_WORK
        if not (is_steady and is_due and self.target.is_general) or size in site.hot_sizes:
            return False
        forms = [self.target.form(x) for x in arrays if type(x) is not Pending]
        if size > 1 and work >= _HOT_GAIN * costs.formula(size, forms, views):
            site.hot_sizes = (size, *site.hot_sizes[:7])
        return size in site.hot_sizes


def _is_unique(x: Any) -> bool:
    """Whether an equal scalar of its class has the same bytes. Zeros have two signs."""
    kind = SCALAR_KINDS[type(x)]
    return kind in "biu" or (kind == "f" and x != 0)
