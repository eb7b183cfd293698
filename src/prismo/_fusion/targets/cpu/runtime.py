"""The C that every program shares: the loops around kernels, accumulators and bytecode's steps."""

import ctypes
import hashlib
from functools import cache, partial
from pathlib import Path

from ...._native import installed, pool
from ...._native.installed import Library
from ...emit import accumulators, c_steps, vector_math
from ...emit.expressions import c_type
from ...ir import operations
from ...ir.maps import DTYPES, DType
from ...ir.operations import COMBINERS, Combiner

_FILES = (
    *("loops", "reductions", "selections", "pages", "wavefronts"),
    *("bytecode", "routines", "histograms", "stacks", "twister", "recycling"),
)
ACCUMULATOR = "clear", "runs", "columns"


def libraries() -> list[Library]:
    """All of them, with those first that take longest to build."""
    dtypes = sorted(DTYPES, key=c_type)
    found = [shared_loops(), *map(steps, dtypes), shortcuts(), pool.LIBRARY, vector_math.probe()]
    return found + [
        accumulator(combiner, dtype)
        for combiner in COMBINERS.values()
        for dtype in dtypes
        if dtype.kind in combiner.operation.formulas
        # Unless it is told not to, NumPy adds and multiplies narrow integers as wide ones.
        and (combiner.order == "any" or dtype.kind not in "iu" or dtype.itemsize == 8)
    ]


def shortcuts() -> Library:
    return installed.of_text(Path(__file__).with_name("shortcuts.c").read_text())


@cache
def loops() -> ctypes.CDLL:
    return shared_loops().load()


def shared_loops() -> Library:
    folder = Path(__file__).parent
    source = "\n".join(folder.joinpath(f"{name}.c").read_text() for name in _FILES)
    return installed.of_text(source, ["run_wavefronts", "run_bytecode"])


def accumulator(combiner: Combiner, dtype: DType) -> Library:
    return installed.of_text(accumulators.emit(combiner, dtype), ACCUMULATOR)


def steps(dtype: DType) -> Library:
    return Library(f"{_generators()} {c_type(dtype)}", partial(c_steps.source, dtype))


@cache
def loaded_steps(dtype: DType) -> ctypes.CDLL:
    return steps(dtype).load()


@cache
def _generators() -> str:
    """What the source of the steps depends on. Reading that is quicker than generating it."""
    files = [*sorted(Path(c_steps.__file__).parent.glob("*.py")), Path(operations.__file__)]
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


def address_of(library: ctypes.CDLL, name: str) -> int:
    return ctypes.c_void_p.from_buffer(library[name]).value or 0
