"""Opening a compiled library, if it is sound, and leaving the process's arithmetic as it was."""

import ctypes
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

PREAMBLE = Path(__file__).with_name("preamble.c").read_text()
"""What a library's source must start with."""

_PROBE, _INSTRUCTIONS = "arithmetic_flaw", "instruction_set"
_instruction_sets: list[int] = []


class UnsoundError(Exception):
    """A library lacks a symbol, or computes wrongly. The message follows the words "code that"."""


def opened(path: Path, symbols: Sequence[str]) -> ctypes.CDLL:
    """The library, which is unloaded once nothing refers to it."""
    with _floating_point_state_kept():
        library = ctypes.CDLL(str(path))
    for name in (_PROBE, _INSTRUCTIONS, *symbols):
        try:
            ctypes.c_char.in_dll(library, name)
        except ValueError:
            raise UnsoundError(f"does not export {name!r}") from None
    probe = library[_PROBE]
    probe.restype = ctypes.c_char_p
    if flaw := probe():
        raise UnsoundError(flaw.decode())
    own = ctypes.c_int.in_dll(library, _INSTRUCTIONS).value
    _instruction_sets[:] = _instruction_sets or [own]
    if own not in _instruction_sets:
        raise UnsoundError("has other vector instructions than prismo's other libraries")
    # One that is refused stays loaded: not every system forgets its handlers for `fork`.
    # In spite of its underscore, `_handle` is in the documented interface of ctypes.
    weakref.finalize(library, _dlclose(), library._handle).atexit = False
    return library


@cache
def _dlclose() -> Callable[[int], int]:
    # The interpreter loads extensions, so the process has it. `PyDLL` keeps the GIL, so that a
    # finalizer gives other threads no turn in the middle of whatever it interrupts.
    close = ctypes.PyDLL(None).dlclose
    close.argtypes = [ctypes.c_void_p]
    return close


@contextmanager
def _floating_point_state_kept() -> Iterator[None]:
    """Some flags link in start-up code that flushes subnormals, or lowers the x87's precision."""
    save, restore = _c_math().fegetenv, _c_math().fesetenv
    state = (ctypes.c_uint64 * 32)()  # Room for any system's `fenv_t`.
    if save(state):
        raise OSError("the floating-point state could not be saved")
    try:
        yield
    finally:
        restore(state)


@cache
def _c_math() -> ctypes.CDLL:
    # `ctypes.util.find_library` would run a compiler.
    with suppress(OSError):
        if hasattr(process := ctypes.CDLL(None), "fegetenv"):
            return process
    return ctypes.CDLL("libm.so.6")
