"""A call that may build Dask graphs, which are rewritten when it ends."""

from contextlib import suppress
from functools import partial
from types import FunctionType
from typing import Any

from .guards import names_in
from .lazy import Given, arrays_in
from .report import Report


class Graphs:
    def __init__(
        self, runner: Any, args: tuple[Any, ...], options: dict[str, Any], report: Report | None
    ) -> None:
        self._floor, self._report = runner.floor, report
        self._function, self._values = runner.function, (*args, *options.values())
        self._given = list(map(Given.of, arrays_in(self._reached())))

    def rewrite(self, result: Any) -> bool:
        """Fuse the arrays that the call has returned, stored or changed, if there are any."""
        names = {x.name for x in self._given}
        found = arrays_in([result, *self._reached()] if names else [result])
        if arrays := [x for x in found if x.name not in names]:
            from .targets.dask.rewriting import rewrite  # These import Dask.
            from .tasks import Fused

            if report := self._report or None:
                report.bypass = None  # Rewriting needs no source.
            rewrite(arrays, self._given, partial(Fused, floor=self._floor), report)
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
