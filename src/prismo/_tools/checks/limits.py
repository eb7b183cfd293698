"""What the dtypes and array classes of Dask and the guests rule out. Others run every case."""

import re
from typing import Any, NamedTuple

from ... import _runtimes
from ..._selection import targets
from .cases import ALL, Case
from .inputs import NAMES

_ASSIGNS = re.compile(r"\] [-+]?= |fuse\((stencil|overlap)\)")
_HAS_DTYPE = re.compile(rf"\b({'|'.join(['dtype', *NAMES])})\b")
# A tensor's slices take no negative step, and its `size` is a method.
_FOR_TENSORS = ((r"(\w+)\[::-1(, :)?\]", r"xp.flip(\1, axis=0)"), (r" x\.size,", ""))


class Limits(NamedTuple):
    dtypes: tuple[str, ...] = ALL
    assigns: bool = True
    steps_back: bool = True
    pairs_indices: bool = True
    spellings: tuple[tuple[str, str], ...] = ()
    """Patterns in a case, each with what the target and NumPy run in its place."""

    def fitted(self, case: Case) -> Case:
        for pattern, words in self.spellings:
            case = case._replace(source=re.sub(pattern, words, case.source))
        return case

    def obstacle(self, case: Case) -> str | None:
        """Why the target cannot run a fitted case, if it cannot."""
        if case.dtype not in self.dtypes and _HAS_DTYPE.search(case.source):
            return f"dtypes() leaves out {', '.join(x for x in ALL if x not in self.dtypes)}"
        if not self.assigns and _ASSIGNS.search(case.source):
            return "its arrays cannot be assigned to"
        if not self.steps_back and "::-" in case.source:
            return "its slices take no negative step"
        if not self.pairs_indices and "[i, i" in case.source:
            return "its subscripts take one index array at most"
        return None

    def stand_in(self, dtype: str) -> str:
        """The dtype of a sum or an index that is `dtype` on NumPy."""
        if dtype in self.dtypes or dtype not in ("int64", "uint64"):
            return dtype
        return "int64" if "int64" in self.dtypes else dtype.replace("64", "32")


def limits_of(xp: Any) -> Limits:
    runtime = targets.runtime_of(xp)
    if runtime is _runtimes.dask:
        return Limits(pairs_indices=False, spellings=((r"(\w+)\.mT", r"xp.matrix_transpose(\1)"),))
    if runtime not in _runtimes.GUESTS:
        return Limits()
    dtypes = tuple(xp.__array_namespace_info__().dtypes())
    if runtime is _runtimes.torch:
        return Limits(dtypes, steps_back=False, spellings=_FOR_TENSORS)
    spellings = () if "int64" in dtypes else ((r"xp\.int64", "xp.int32"),)
    return Limits(dtypes, assigns=False, spellings=spellings)
