"""Environment variables that are on or off."""

import os

_WORDS = dict.fromkeys(("1", "true", "yes", "on"), True)
_WORDS |= dict.fromkeys(("0", "false", "no", "off"), False)


def is_on(name: str, default: bool) -> bool:
    if not (text := os.environ.get(name, "").strip().lower()):
        return default
    if text not in _WORDS:
        raise ValueError(f"{name} must be 1 or 0, not {text!r}")
    return _WORDS[text]
