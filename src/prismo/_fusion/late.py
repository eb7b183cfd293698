"""Modules that `prismo run` imports only when they are used.

It begins to fuse on a guess, and code that gains nothing never needs a plan, a kernel or the C
toolchain. Under the decorator they are imported at once, so that no call waits for them.
"""

import os
import threading
from importlib import import_module
from types import ModuleType
from typing import Any

from .._values import standins
from .._values.collector import uncollected
from .stack import headroom

importing = threading.RLock()
"""Around an import in the middle of a call. A fork waits for it, as the child would for ever."""
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=importing.acquire,
        after_in_parent=importing.release,
        after_in_child=importing.release,
    )


class _Late:
    """At its first use, the module takes its place."""

    def __init__(self, scope: dict[str, Any], name: str) -> None:
        self.__scope, self.__name = scope, name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__"):  # Some library is looking through all objects.
            raise AttributeError(attribute)
        module = imported(self.__name, self.__scope["__package__"])
        self.__scope[self.__name.rpartition(".")[2]] = module
        return getattr(module, attribute)


def imported(name: str, package: str | None) -> ModuleType:
    with importing, headroom(), uncollected(), standins.apart():
        return import_module(name, package)


def bind(scope: dict[str, Any], *names: str) -> None:
    """Give a module's globals these modules, each under the last part of its name."""
    for name in names:
        scope[name.rpartition(".")[2]] = (
            _Late(scope, name) if standins.is_sparing else import_module(name, scope["__package__"])
        )
