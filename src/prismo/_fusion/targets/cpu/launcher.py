"""Compiling kernels for the CPU, and running them in one call of C."""

import ctypes
import hashlib
import struct
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, lru_cache, partial
from typing import Any, TypeAlias

import numpy as np

from ...._native import pool, toolchain
from ...emit import c_source, vector_math
from ...ir.maps import DType
from ...ir.operations import Combiner, Errors
from ...plan.kernels import Kernel
from ...plan.nests import Routine
from ..base import Launch, Listing
from ..interpreting import warn_once
from . import runtime, wavefronts
from .records import Accumulator, Code, Record, computed_part, cost_of, routine
from .runtime import address_of

NO_CODE = Code(0, b"", 6, False, None)
"""That of a reduction whose values need no computing."""
Jobs: TypeAlias = dict[Any, Callable[[], Any]]
_MAX_KEPT = 512
_met: set[Any] = set()


def compiled(kernels: list[Kernel]) -> Launch | None:
    """It waits for the compiler, and is None if that fails."""
    programs = list(map(routine, kernels))
    if (built := with_runtime(kernels, {p: partial(_compiled, p) for p in programs})) is None:
        return None
    return Compiled(kernels, [built[p] for p in programs])


def with_runtime(kernels: list[Kernel], jobs: Jobs) -> dict[Any, Any] | None:
    """The result of each job, once these kernels have their loops too; None if one fails."""
    jobs |= {kind: partial(_accumulator, *kind) for kind in map(_kind, kernels) if kind}
    built = _all_built({"loops": runtime.loops} | jobs)
    return None if any(x is None for x in built.values()) else built


class Compiled(Launch):
    is_atomic = True

    def __init__(self, kernels: list[Kernel], codes: list[Code]) -> None:
        self._kernels, codes = kernels, list(codes)
        accumulators = [kind and _accumulator(*kind) for kind in map(_kind, kernels)]
        # Constants go at the end of the list of scalars.
        given: list[int | bytes] = []
        starts = [0]
        for kernel, code in zip(kernels, codes, strict=True):
            steps, scalars = (own := computed_part(kernel)[0]).program.steps, own.scalars
            given += [x for x in (code.heading, *scalars, code.functions) if x != b""]
            size = sum([x.dtype.itemsize for x in steps if x.name == "scalar"])
            starts.append(starts[-1] + len(code.heading) + size + len(code.functions))
        self._constants = list(dict.fromkeys(x for x in given if isinstance(x, bytes)))
        places = {value: n - len(self._constants) for n, value in enumerate(self._constants)}
        self._order = [places[x] if isinstance(x, bytes) else x for x in given]
        self._parts = kernels, codes, accumulators, starts
        # Packing changes them, so they serve only for the first count of threads.
        self._unused = [records := list(map(Record, *self._parts))]
        self._needs_threads = wavefronts.needs_threads(records)
        slots = (region.access.slot for k in kernels for region in k.inputs + k.outputs)
        self._slots = 1 + max(slots, default=0)
        self._pack = struct.Struct(f"{self._slots}P").pack
        self._run = runtime.loops().run_wavefronts
        self._by_threads: dict[int, bytes] = {}

    def run(self, arrays: list[Any], addresses: list[int], scalars: list[bytes]) -> Errors:
        threads = pool.thread_count() if self._needs_threads else 1
        if (record := self._by_threads.get(threads)) is None:
            record = self._by_threads[threads] = self._packed(threads)
        order = self._order
        own = b"".join(map((scalars + self._constants).__getitem__, order)) if order else b""
        if (errors := self._run(record, self._pack(*addresses[: self._slots]), own)) < 0:
            raise MemoryError("there is no room for the elements that a mask selects")
        return errors  # type: ignore[no-any-return]

    def _packed(self, threads: int) -> bytes:
        try:
            records = self._unused.pop()
        except IndexError:
            records = list(map(Record, *self._parts))
        words = [address_of(pool.library(), "run_tasks"), *wavefronts.words(records, threads), 0]
        return struct.pack(f"{len(words)}q", *words)

    def listing(self) -> Iterable[Listing]:
        return [([kernel], c_source.listed(kernel)) for kernel in self._kernels]


def _all_built(jobs: Jobs) -> dict[Any, Any]:
    """Compilers run side by side. What has been built before is found at once."""
    new = [key for key in jobs if key not in _met]
    if len(new) > 1 and (threads := pool.thread_count()) > 1:
        workers = [
            threading.Thread(target=_quietly, args=(jobs, new))
            for _ in range(min(threads, len(new)) - 1)
        ]
        with suppress(RuntimeError):  # No thread can be started.
            for worker in workers:
                worker.start()
        _quietly(jobs, new)
        for worker in filter(threading.Thread.is_alive, workers):
            worker.join()
    if len(_met) > _MAX_KEPT:
        _met.clear()
    _met.update(jobs)
    built = {}
    for key, job in jobs.items():
        try:
            built[key] = job()
        except toolchain.CompileError as error:
            built[key] = warn_once(str(error))  # type: ignore[func-returns-value]
    return built


def _quietly(jobs: Jobs, keys: list[Any]) -> None:
    """Whatever goes wrong does so again in the caller's thread."""
    with suppress(Exception):
        while keys:
            jobs[keys.pop()]()


def named(source: c_source.Source) -> tuple[str, str]:
    """Its text and its kernel's name, which no other has, so that they can share a library."""
    text = "".join(source.parts)
    name = f"kernel_{hashlib.sha256(text.encode()).hexdigest()[:16]}"
    return f"#define kernel {name}\n{text}", name


def code_in(library: ctypes.CDLL, name: str, routine: Routine, source: c_source.Source) -> Code:
    addresses = [vector_math.find(*function) or 0 for function in source.functions]
    functions, cost = struct.pack(f"{len(addresses)}P", *addresses), cost_of(routine.program)
    return Code(address_of(library, name), functions, cost, source.is_noisy, library, routine.nest)


@lru_cache(maxsize=_MAX_KEPT)
def _compiled(routine: Routine) -> Code | None:
    if not routine.program.results:
        return NO_CODE
    text, name = named(source := c_source.emit(*routine))
    return code_in(toolchain.load(text, [name]), name, routine, source)


def _kind(kernel: Kernel) -> tuple[Combiner, DType] | None:
    return kernel.reduction and (kernel.reduction.combiner, kernel.outputs[0].dtype)


@cache
def _accumulator(combiner: Combiner, dtype: DType) -> Accumulator:
    library = runtime.accumulator(combiner, dtype).load()
    # Before 2.3, NumPy adds a long run in pieces of its buffer's length.
    piece = 8192 if np.lib.NumpyVersion(np.__version__) < "2.3.0" else 1 << 60
    return Accumulator(tuple(address_of(library, x) for x in runtime.ACCUMULATOR), piece, library)
