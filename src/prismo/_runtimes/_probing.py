"""Finding out, quietly, whether a library and its hardware are here."""

import importlib
import warnings
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import NamedTuple

from .._values.device import Device
from .._values.errors import BackendUnavailableError
from ._quiet import quiet


class Probe(NamedTuple):
    gpus: tuple[Device, ...]
    problem: str = ""
    """Why there are none, and what to do about it."""


_sound: set[Callable[[], Probe]] = set()


def ask(question: Callable[[], Probe], failure: str, remedy: str) -> Probe:
    """Put a question to the hardware. Whatever goes wrong becomes the probe's problem."""
    try:
        if question in _sound:  # Muting costs system calls, and a driver that works is silent.
            return question()
        with quiet():
            answer = question()
    except (Exception, SystemExit) as error:
        return Probe((), f"{failure} ({type(error).__name__}: {error}); {remedy}")
    _sound.add(question)
    return answer


def require(
    module: str, library: str, remedy: str, diagnose: Callable[[], str | None] = lambda: None
) -> ModuleType:
    """Import a library's module, or raise `BackendUnavailableError` with the reason.

    If the import fails, `diagnose` may know the cause and the cure.
    """
    outcome = _attempt(module)
    if not isinstance(outcome, BaseException):
        return outcome
    if isinstance(outcome, ModuleNotFoundError) and f"{module}.".startswith(f"{outcome.name}."):
        raise BackendUnavailableError(f"{library} is not installed; {remedy}")
    advice = diagnose() or (
        f"python -c 'import {module}' shows where. If its own installation is at fault, "
        f"uninstall that, and {remedy}"
    )
    raise BackendUnavailableError(
        f"{library} fails to import ({type(outcome).__name__}: {outcome}). {advice}"
    ) from outcome


@cache
def _attempt(module: str) -> ModuleType | BaseException:
    # The first error is kept: importing a half-loaded extension again gives a misleading one.
    try:
        with quiet(), warnings.catch_warnings(action="ignore"):
            return importlib.import_module(module)
    except (Exception, SystemExit) as error:  # CuPy raises OSError if it cannot make its cache.
        return error
