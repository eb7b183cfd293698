"""Building libraries while the process goes on.

`builder.sh` does the work, at a low priority. It needs no thread here and is no child of this
process, which it outlives until it has finished what it was given.
"""

import ctypes
import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from . import children, disk_cache, loader, pool, toolchain

_MAX_BUILDERS = 4
_EXPORTING = "#pragma GCC visibility push(default)\n"


class _Builder:
    def __init__(self, place: Path | None) -> None:
        self.pending: set[str] = set()
        self.is_alive = True
        self._count, self._heard = 0, b""
        self._ends: dict[int, os.stat_result] = {}
        self.scratch = Path(tempfile.mkdtemp(prefix="prismo-", dir=place))
        try:
            self._start()
        except BaseException:
            self.close()
            shutil.rmtree(self.scratch, ignore_errors=True)
            raise

    def _start(self) -> None:
        script = Path(__file__).with_name("builder.sh").read_text()
        (probe := self.scratch / "probe").write_text(loader.PREAMBLE)
        command = [*toolchain.compiler(), *toolchain.FLAGS, "-x", "c", str(probe)]
        if cache := disk_cache.private_folder():
            with suppress(OSError):
                disk_cache.tidy(cache)
        # Both ends of its input stay open here, so that writing never raises SIGPIPE.
        for _ in range(2):
            self._ends |= {end: os.fstat(end) for end in os.pipe()}
        its_input, self._requests, self._progress, its_output = self._ends
        os.set_blocking(self._requests, False)
        os.set_blocking(self._progress, False)
        with children.unnoticed():
            subprocess.run(
                ["/bin/sh", "-c", script, "sh", self.scratch, cache or "", *command],
                stdin=its_input,
                stdout=its_output,
                stderr=subprocess.DEVNULL,
                process_group=0,  # Ctrl-C is not meant for it.
            )
        os.close(self._ends.popitem()[0])

    def add(self, key: str, source: str) -> None:
        self._count += 1
        (draft := self.scratch / "draft").write_text(_EXPORTING + source)
        draft.replace(self.scratch / f"{self._count:09}-{key}.c")
        self.pending.add(key)
        with suppress(BlockingIOError):  # It has lines enough to read.
            os.write(self._requests, b"\n")

    def update(self) -> None:
        if not all(_is_still(*pair) for pair in self._ends.items()):
            self.close()
        with suppress(BlockingIOError):
            if self.is_alive and (news := os.read(self._progress, 1 << 16)):
                *keys, self._heard = (self._heard + news).split(b"\n")
                self.pending -= {key.decode() for key in keys}
            else:
                self.close()
        if not self.scratch.is_dir():  # Someone has tidied up.
            self.close()

    def close(self) -> None:
        self.is_alive, self.pending = False, set()
        while self._ends:
            if _is_still(*(pair := self._ends.popitem())):
                os.close(pair[0])


def _is_still(end: int, pipe: os.stat_result) -> bool:
    """A program may close all descriptors, as a daemon does, and get their numbers for files."""
    try:
        return os.path.samestat(os.fstat(end), pipe)
    except OSError:
        return False


_builders: list[_Builder] = []
_lock = threading.RLock()


class Build:
    """A request for a library. It may be built as one with others, so their symbols must differ."""

    def __init__(self, source: str, symbols: Sequence[str]) -> None:
        self._source, self._symbols, self._key = source, symbols, toolchain.key_of(source)
        self._builder: _Builder | None = None
        self._library: ctypes.CDLL | None = None
        self._tries = 0

    def library(self) -> ctypes.CDLL | None:
        """None until it is built, which the first call sets going. It never waits."""
        with _lock, toolchain.explained():
            if self._library is None:
                self._library = self._found()
            return self._library

    def _found(self) -> ctypes.CDLL | None:
        if (builder := self._builder) is not None:
            builder.update()
            if self._key in builder.pending:
                return None
        if (library := toolchain.cached(self._key, self._symbols)) is not None:
            return library
        if builder is not None and builder.is_alive:
            if (log := builder.scratch / f"{self._key}.log").exists():
                text = log.read_text(errors="replace")[-1000:]
                raise toolchain.CompileError(f"{toolchain.compiler()[0]} failed\n{text}".strip())
            return loader.opened(builder.scratch / f"{self._key}.so", self._symbols)
        # Threads that meet a kernel together each ask for it.
        if other := next((x for x in _builders if self._key in x.pending), None):
            self._builder = other
            return None
        # A builder may be killed, and a fork leaves it to the parent.
        if (tries := self._tries + 1) > 3:
            raise OSError("its builder keeps being stopped")
        self._tries, self._builder = tries, _least_busy()
        self._builder.add(self._key, self._source)
        return None


def is_busy() -> bool:
    with _lock:
        for builder in _builders:
            builder.update()
        return any(builder.pending for builder in _builders)


def _least_busy() -> _Builder:
    for builder in _builders:
        builder.update()
    _builders[:] = [builder for builder in _builders if builder.is_alive]
    best = min(_builders, key=lambda builder: len(builder.pending), default=None)
    most = min(pool.thread_count() - 1, _MAX_BUILDERS)
    if best is None or (best.pending and len(_builders) < most):
        _builders.append(best := _new_builder())
    return best


def _new_builder() -> _Builder:
    for place in (None, disk_cache.private_folder()):
        with suppress(OSError):
            return _Builder(place)
    return _Builder(toolchain.MEMORY_FOLDER)


def _after_fork() -> None:
    """The parent's builders are to end with the parent."""
    global _lock
    _lock = threading.RLock()
    while _builders:
        _builders.pop().close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
