"""From C source to a loaded library, through the system's compiler."""

import ctypes
import hashlib
import os
import platform
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from . import children, disk_cache, loader
from .compiler import CompileError as CompileError
from .compiler import compiler as compiler

# They follow the flags in CC, and so overrule them.
FLAGS = (
    *("-O3", "-shared", "-fPIC", "-fno-strict-aliasing"),
    # The language, warnings and sanitizers in CC were chosen for other code.
    *("-std=gnu11", "-w", "-fno-sanitize=all"),
    # Results must be NumPy's to the bit. These two also reset the flags that follow them.
    *("-fno-fast-math", "-fno-unsafe-math-optimizations"),
    # So 0.1 is a double, and a * b + c rounds twice.
    *("-fno-single-precision-constant", "-ffp-contract=off"),
    # These change no value. They let square roots and conditionals be vectorised.
    *("-fno-math-errno", "-fno-trapping-math"),
    # Arm's baseline has its vector unit, and Apple's clang refuses these flags there.
    *(["-march=native", "-mfpmath=sse"] if platform.machine() == "x86_64" else []),
)

MEMORY_FOLDER = Path("/dev/shm")
"""Where Linux has room when the cache and the temporary folder share one full disk."""
failures: list[str] = []
"""Why a build in the background has failed, if one has. No other is begun then."""


def load(source: str, symbols: Sequence[str] = ()) -> ctypes.CDLL:
    """The library for this source, which has these symbols, from the disk cache if it is there.

    It is unloaded once nothing refers to it. Its functions release the GIL while they run.
    """
    with explained():
        key = key_of(source)
        return cached(key, symbols) or _built_somewhere(source, symbols, key)


@contextmanager
def explained() -> Iterator[None]:
    """Whatever goes wrong with a library becomes a `CompileError`."""
    try:
        yield
    except OSError as error:
        raise CompileError(f"a kernel could not be built: {error}") from error
    except loader.UnsoundError as error:
        raise CompileError(
            f"{compiler()[0]} builds code that {error}; "
            "look at the flags that it adds, or name another compiler in CC"
        ) from None


def key_of(source: str) -> str:
    return hashlib.sha256(f"{_fingerprint()}\n{loader.PREAMBLE}{source}".encode()).hexdigest()[:40]


def cached(key: str, symbols: Sequence[str]) -> ctypes.CDLL | None:
    if (folder := disk_cache.private_folder()) and (found := disk_cache.find(folder, key)):
        with suppress(OSError, loader.UnsoundError):
            return loader.opened(found, symbols)
    return None


def _built_somewhere(source: str, symbols: Sequence[str], key: str) -> ctypes.CDLL:
    # Any folder may be read-only or full, or its file system may forbid running code. A compiler
    # has no status of its own for a full disk, so each failure earns a try in the next folder.
    if folder := disk_cache.private_folder():
        with suppress(OSError, CompileError):
            return built(source, symbols, folder, key)
    try:
        return built(source, symbols, None)
    except (OSError, CompileError):
        with suppress(OSError, CompileError):
            return built(source, symbols, MEMORY_FOLDER)
        raise


def built(
    source: str, symbols: Sequence[str], folder: Path | None, key: str | None = None
) -> ctypes.CDLL:
    """Build under `folder`, and keep the result there if it has a key."""
    with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as scratch:
        code, output = Path(scratch, "kernel.c"), Path(scratch, "kernel.so")
        code.write_text(loader.PREAMBLE + source)
        with children.unnoticed():
            done = subprocess.run(
                # A C++ compiler would take the file for C++.
                [
                    *compiler(),
                    *FLAGS,
                    "-x",
                    "c",
                    code,
                    "-x",
                    "none",
                    "-o",
                    output,
                    "-lm",
                    "-pthread",
                ],
                # Its own temporary files go there too, so that one folder with room is enough.
                env=os.environ | {"TMPDIR": os.path.dirname(scratch)},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
            )
        if done.returncode:
            failure = f"{compiler()[0]} failed with status {done.returncode}"
            raise CompileError(f"{failure}\n{done.stderr[-1000:]}".strip())
        library = loader.opened(output, symbols)
        if folder and key:
            with suppress(OSError):  # The disk is full, or another process is tidying the cache.
                disk_cache.store(folder, key, output)
        return library


@cache
def _fingerprint() -> str:
    """All that a library depends on besides its source. Machines may share a home folder."""
    # After a launcher such as ccache, the compiler is a later word.
    programs = [os.stat(path) for path in map(shutil.which, compiler()) if path]
    versions = [(program.st_size, program.st_mtime_ns) for program in programs]
    return repr((compiler(), versions, FLAGS, machine()))


@cache
def machine() -> str:
    """The kind of CPU and of system."""
    try:
        lines = re.findall(
            r"^(?:model name|flags|Features|CPU part).*", Path("/proc/cpuinfo").read_text(), re.M
        )
    except OSError:
        lines = [platform.node()] if "-march=native" in FLAGS else []
    return repr((platform.system(), platform.machine(), platform.libc_ver(), sorted(set(lines))))
