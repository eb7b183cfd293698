"""A call that may build Dask graphs, which are rewritten when it ends."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from types import FunctionType
from typing import Any

from . import late
from .guards import names_in
from .lazy import Given, arrays_in
from .report import Report


class Graphs:
    def __init__(
        self, runner: Any, args: tuple[Any, ...], options: dict[str, Any], report: Report | None
    ) -> None:
        self._floor, self._report = runner.floor, report
        self._function, self._values = runner.function, (*args, *options.values())
        self.given = list(map(Given.of, arrays_in(self._reached())))
        self._has_built = False

    def finish(self, result: Any) -> bool:
        """Fuse what the call has returned, stored or changed. Say whether it has built a graph."""
        self.rewrite([result, *self._reached()] if self.given else [result])
        return self._has_built

    def rewrite(self, values: Sequence[Any]) -> bool:
        """Fuse the arrays among these that the call has built, and say whether there are any."""
        if not (found := arrays_in(values)):
            return False
        names = {x.name for x in self.given}
        if arrays := [x for x in found if x.name not in names]:
            with late.importing:
                from .targets.dask.rewriting import rewrite
                from .tasks import Fused

            self._has_built = True
            if report := self._report or None:
                report.bypass = None  # Rewriting needs no source.
            rewrite(arrays, self.given, partial(Fused, floor=self._floor), report)
        return bool(arrays)

    def _reached(self) -> list[Any]:
        """The arguments, and what the function names."""
        values, f = [*self._values], self._function
        for x in (f, *self._values[:1]):
            if type(x) is FunctionType:
                values += map(x.__globals__.get, names_in(x.__code__))
                values += x.__defaults__ or ()
                for cell in x.__closure__ or ():
                    with suppress(ValueError):  # The cell is empty.
                        values.append(cell.cell_contents)
        return values if type(f) is FunctionType else [*values, f]
