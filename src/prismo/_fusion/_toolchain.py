"""From C source to a loaded library, through the system's compiler."""

import _ctypes
import ctypes
import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
import weakref
from contextlib import suppress
from functools import cache
from pathlib import Path

from . import _disk_cache

FLAGS = (
    *("-O3", "-shared", "-fPIC", "-fno-strict-aliasing"),
    # Results must be NumPy's to the bit, so a * b + c rounds twice.
    "-ffp-contract=off",
    # These change no value. They let square roots and conditionals be vectorised.
    *("-fno-math-errno", "-fno-trapping-math"),
    # Arm's baseline has its vector unit, and Apple's clang refuses this flag there.
    *(["-march=native"] if platform.machine() == "x86_64" else []),
)


class CompileError(Exception):
    """There is no compiler, or it failed. The message says which, and what to do."""


@cache
def compiler() -> tuple[str, ...]:
    """The compiler's command: ``$CC``, or the first of cc, gcc and clang on the path."""
    if os.name != "posix":
        raise CompileError("kernels for NumPy are built on Linux and macOS only")
    try:
        chosen = shlex.split(os.environ.get("CC", ""))
    except ValueError as error:
        raise CompileError(f"the CC variable is not a command: {error}") from None
    for name in chosen[:1] or ("cc", "gcc", "clang"):
        if path := shutil.which(name):
            return (path, *chosen[1:])
    if chosen:
        raise CompileError(f"the C compiler that CC names, {chosen[0]!r}, was not found")
    raise CompileError("no C compiler was found; install gcc or clang, or name one in CC")


def load(source: str) -> ctypes.CDLL:
    """The library for this source, from the disk cache if it is there.

    It is unloaded once nothing refers to it. Its functions release the GIL while they run.
    """
    key = hashlib.sha256(f"{_fingerprint()}\n{source}".encode()).hexdigest()[:40]
    folder = _disk_cache.private_folder()
    if folder is not None:
        # The folder may be read-only or full, or its file system may forbid running code.
        with suppress(OSError):
            cached = _disk_cache.find(folder, key)
            return _opened(cached) if cached else _built(source, key, folder)
    try:
        return _built(source, key, None)
    except OSError as error:
        raise CompileError(f"a kernel could not be built: {error}") from error


def _built(source: str, key: str, folder: Path | None) -> ctypes.CDLL:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        code, output = Path(scratch, "kernel.c"), Path(scratch, "kernel.so")
        code.write_text(source)
        done = subprocess.run(
            [*compiler(), *FLAGS, code, "-o", output, "-lm", "-pthread"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
        )
        if done.returncode:
            failure = f"{compiler()[0]} failed with status {done.returncode}"
            raise CompileError(f"{failure}\n{done.stderr[-1000:]}".strip())
        library = _opened(output)
        if folder is not None:
            with suppress(OSError):  # Another process may be tidying the cache.
                _disk_cache.store(folder, key, output)
        return library


def _opened(path: Path) -> ctypes.CDLL:
    library = ctypes.CDLL(str(path))
    weakref.finalize(library, _ctypes.dlclose, library._handle).atexit = False
    return library


@cache
def _fingerprint() -> str:
    """All that a library depends on besides its source. Machines may share a home folder."""
    program = os.stat(compiler()[0])
    try:
        lines = re.findall(
            r"^(?:model name|flags|Features|CPU part).*", Path("/proc/cpuinfo").read_text(), re.M
        )
    except OSError:
        lines = [platform.node()] if "-march=native" in FLAGS else []
    cpu = platform.system(), platform.machine(), platform.libc_ver(), sorted(set(lines))
    return repr((compiler(), program.st_size, program.st_mtime_ns, FLAGS, cpu))
