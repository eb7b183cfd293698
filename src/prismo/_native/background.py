"""Building libraries while the process goes on, so that `toolchain.load` finds them ready.

`builder.sh` does the work, at a low priority. It needs no thread here and is no child of this
process, which it outlives until it has finished what it was given.
"""

import os
import select
import shutil
import subprocess
import tempfile
import threading
from contextlib import suppress
from importlib import resources
from pathlib import Path

from . import disk_cache, loader, toolchain

_BATCH = 8
"""Sources to a run of the compiler. With more, the first of them would be late."""
_PATIENCE = 3.0
"""Seconds without progress, after which a caller that has to wait builds for itself."""


class _Builder:
    def __init__(self, folder: Path | None, is_shared: bool) -> None:
        self.pending: set[str] = set()
        self.is_alive = True
        self._is_shared, self._ends = is_shared, list[int]()
        self.scratch = Path(tempfile.mkdtemp(prefix=disk_cache.SCRATCH, dir=folder))
        try:
            self._start(folder or self.scratch)
        except BaseException:
            self.close()
            shutil.rmtree(self.scratch, ignore_errors=True)
            raise
        if folder is None:
            toolchain.SPARE_FOLDERS.append(self.scratch)

    def _start(self, folder: Path) -> None:
        script = resources.files(__package__).joinpath("builder.sh").read_text()
        (probe := self.scratch / "probe").write_text(loader.PREAMBLE)
        command = [*toolchain.compiler(), *toolchain.FLAGS, "-x", "c", str(probe)]
        most = str(_BATCH if self._is_shared else 1)
        # Both ends of its input stay open here, so that writing never raises SIGPIPE.
        self._ends += os.pipe()
        self._ends += os.pipe()
        its_input, self._requests, self._progress, its_output = self._ends
        os.set_blocking(self._requests, False)
        os.set_blocking(self._progress, False)
        subprocess.run(
            ["/bin/sh", "-c", script, "sh", self.scratch, folder, most, *command],
            stdin=its_input,
            stdout=its_output,
            stderr=subprocess.DEVNULL,
            process_group=0,  # Ctrl-C is not meant for it.
        )
        os.close(self._ends.pop())

    def add(self, key: str, source: str) -> None:
        (draft := self.scratch / "draft").write_text(loader.EXPORTING + source)
        draft.replace(self.scratch / f"{key}.c")
        self.pending.add(key)
        with suppress(BlockingIOError):  # It has lines enough to read.
            os.write(self._requests, b"\n")

    def update(self) -> None:
        try:
            has_ended = not os.read(self._progress, 1 << 16)
        except BlockingIOError:
            return
        if has_ended:
            self.close()
        self.pending = {key for key in self.pending if (self.scratch / f"{key}.c").exists()}

    def waited(self) -> bool:
        """Whether it has made progress."""
        watcher = select.poll()
        watcher.register(self._progress, select.POLLIN)
        return bool(watcher.poll(1000 * _PATIENCE))

    def close(self) -> None:
        self.is_alive, self.pending = False, set()
        while self._ends:
            with suppress(OSError):
                os.close(self._ends.pop())


_builders: dict[tuple[Path, tuple[str, ...], bool], _Builder] = {}
_lock = threading.RLock()


class Build:
    """A request for a library. One that `is_shared` may get others' symbols too."""

    def __init__(self, source: str, *, is_shared: bool = False) -> None:
        self._source, self._is_shared = source, is_shared
        self._request()

    def _request(self) -> None:
        self._builder: _Builder | None = None
        self._process = os.getpid()
        # Whatever goes wrong does so again in `toolchain.load`, which has other ways and says why.
        with suppress(OSError, toolchain.CompileError), _lock:
            self._key = toolchain.key_of(self._source)
            if toolchain.cached(self._key) is None:
                builder = _builder(self._is_shared)
                if self._key not in builder.pending:
                    builder.add(self._key, self._source)
                self._builder = builder

    def is_over(self) -> bool:
        """Whether it is in the cache, or has failed."""
        if self._builder is not None and self._process != os.getpid():
            self._request()
        if (builder := self._builder) is None:
            return True
        with _lock:
            if self._key in builder.pending:
                builder.update()
            return self._key not in builder.pending

    def wait(self) -> None:
        """Until it is over, unless the builder is starved or stuck."""
        while not self.is_over() and self._builder is not None and self._builder.waited():
            pass


def _builder(is_shared: bool) -> _Builder:
    """Large libraries have their own, so that they hold up no kernel."""
    key = disk_cache.location(), (*toolchain.compiler(), *toolchain.FLAGS), is_shared
    if (builder := _builders.get(key)) is not None and builder.is_alive:
        builder.update()
        if not builder.scratch.is_dir():  # Someone has emptied the cache.
            builder.close()
    if builder is None or not builder.is_alive:
        builder = None
        if folder := disk_cache.private_folder():
            with suppress(OSError):
                disk_cache.tidy(folder)
            with suppress(OSError):
                builder = _Builder(folder, is_shared)
        builder = _builders[key] = builder or _Builder(None, is_shared)
    return builder


def _after_fork() -> None:
    """The parent's builders are to end with the parent."""
    global _lock
    _lock = threading.RLock()
    while _builders:
        _builders.popitem()[1].close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
