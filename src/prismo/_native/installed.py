"""Libraries that are the same for every program, which are kept beside prismo's own files.

Installing prismo builds them. One that is missing, as after a move to another kind of CPU, is built
when it is first needed. Their key leaves out the compiler, since any sound one gives the same bits.
"""

import ctypes
import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from . import disk_cache, loader, toolchain

FOLDER = Path(__file__).with_name("built")
_loaded: list[ctypes.CDLL] = []


class Library(NamedTuple):
    stamp: str
    """Any text that changes whenever the source does."""
    source: Callable[[], str]
    symbols: Sequence[str] = ()

    def load(self) -> ctypes.CDLL:
        """It stays loaded. Two threads may each load a copy, and hand on its functions."""
        _loaded.append(library := self._opened())
        return library

    def _opened(self) -> ctypes.CDLL:
        if found := disk_cache.find(FOLDER, self._key()):
            with suppress(OSError, loader.UnsoundError):
                return loader.opened(found, self.symbols)
        # What a passing choice of compiler builds, perhaps unoptimised, stays out of the package.
        if not os.environ.get("CC"):
            with suppress(OSError, toolchain.CompileError, loader.UnsoundError):
                return self._built()
        return toolchain.load(self.source(), self.symbols)

    def install(self) -> Path:
        """Its file, which is built unless it is there."""
        if not disk_cache.find(FOLDER, self._key()):
            self._built()
        return FOLDER / f"{self._key()}.so"

    def _built(self) -> ctypes.CDLL:
        FOLDER.mkdir(exist_ok=True)
        return toolchain.built(self.source(), self.symbols, FOLDER, self._key())

    def _key(self) -> str:
        choices = [word for word in toolchain.compiler()[1:] if word.startswith("-m")]
        parts = toolchain.machine(), toolchain.FLAGS, choices, loader.PREAMBLE
        return hashlib.sha256(f"{parts}\n{self.stamp}".encode()).hexdigest()[:40]


def of_text(source: str, symbols: Sequence[str] = ()) -> Library:
    return Library(source, lambda: source, symbols)
