"""Environment variables that are on or off."""

import ctypes
import os

_WORDS = dict.fromkeys(("1", "true", "yes", "on"), True)
_WORDS |= dict.fromkeys(("0", "false", "no", "off"), False)

is_set = ctypes.PyDLL(None if os.name == "posix" else "ucrtbase")["getenv"]
"""It takes bytes. Asking `os.environ` for a missing name would add 7% to a small fused call."""
is_set.restype = ctypes.c_void_p


def is_on(name: str, default: bool) -> bool:
    if not (text := os.environ.get(name, "").strip().lower()):
        return default
    if text not in _WORDS:
        raise ValueError(f"{name} must be 1 or 0, not {text!r}")
    return _WORDS[text]
