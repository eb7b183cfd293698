"""Finding the system's C compiler, without running it."""

import os
import platform
import re
import shlex
import shutil
import subprocess
from functools import cache

APPLE_FOLDER = "/usr/bin"
"""Where macOS has stubs that pass a command on to Xcode's tools, or else offer to install them."""

_APPLE_STUB = re.compile(r"(llvm-)?(cc|gcc|clang|[cg]\+\+|clang\+\+)|c89|c99|xcrun")
_NO_XCODE = (
    "Xcode's command line tools are not installed; run `xcode-select --install`, "
    "or name another C compiler in CC"
)
# These spoil a shared library, and no later flag undoes them in both gcc and clang.
_LEFT_OUT = re.compile(
    r"-static(-pie)?|-pie|-fwhole-program|-ffp-eval-method=.*"
    r"|--?coverage|-fprofile-(arcs|(instr-)?generate.*)"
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
    if chosen and os.path.basename(chosen[0]) in ("c89", "c99"):
        chosen[0] = "cc"  # These are fronts for it, which refuse a later version of C.
    names = chosen[:1] or ["cc", "gcc", "clang"]
    for name in names:
        if path := _program(name):
            return (path, *(_argument(w) for w in chosen[1:] if not _LEFT_OUT.fullmatch(w)))
    if any(map(shutil.which, names)):
        raise CompileError(_NO_XCODE)
    if chosen:
        raise CompileError(f"the C compiler that CC names, {chosen[0]!r}, was not found")
    raise CompileError("no C compiler was found; install gcc or clang, or name one in CC")


def _program(name: str) -> str | None:
    """The first program of this name on the path that would open no dialog."""
    first = shutil.which(name)
    if first is None or not _opens_dialog(first):
        return first
    others = (shutil.which(os.path.join(folder, name)) for folder in os.get_exec_path())
    return next((path for path in others if path and not _opens_dialog(path)), None)


def _argument(word: str) -> str:
    """A later word of ``$CC``, which names the compiler itself after `ccache` or `env`."""
    first = shutil.which(word)
    if first is None or not _opens_dialog(first):
        return word
    if path := _program(word):
        return path
    raise CompileError(_NO_XCODE)


def _opens_dialog(path: str) -> bool:
    if platform.system() != "Darwin":
        return False
    folder, name = os.path.split(os.path.realpath(path))
    is_named_so = _APPLE_STUB.fullmatch(os.path.basename(path))
    if folder == os.path.realpath(APPLE_FOLDER):
        is_stub = is_named_so or _APPLE_STUB.fullmatch(name)
    else:
        # Under a compiler's name, ccache runs the next program of that name, even a stub.
        is_stub = is_named_so if name == "ccache" else None
    return bool(is_stub) and not _has_xcode_tools()


@cache
def _has_xcode_tools() -> bool:
    program = shutil.which("xcode-select") or os.path.join(APPLE_FOLDER, "xcode-select")
    try:
        done = subprocess.run(
            [program, "-p"], stdin=subprocess.DEVNULL, capture_output=True, errors="replace"
        )
    except OSError:
        return False
    # The choice of a folder outlives the folder.
    return done.returncode == 0 and os.path.isdir(done.stdout.strip())
