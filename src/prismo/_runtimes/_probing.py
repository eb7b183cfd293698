"""Finding out, quietly, whether a library and its hardware are here."""

import importlib
import warnings
from functools import cache
from types import ModuleType
from typing import NamedTuple

from .._device import Device
from .._errors import BackendUnavailableError


class Probe(NamedTuple):
    gpus: tuple[Device, ...]
    problem: str = ""
    """Why there are none, and what to do about it."""


def require(module: str, library: str, remedy: str) -> ModuleType:
    """Import a library's module, or raise `BackendUnavailableError` with the reason."""
    outcome = _attempt(module)
    if not isinstance(outcome, Exception):
        return outcome
    if isinstance(outcome, ModuleNotFoundError) and f"{module}.".startswith(f"{outcome.name}."):
        raise BackendUnavailableError(f"{library} is not installed; {remedy}")
    raise BackendUnavailableError(
        f"{library} fails to import ({type(outcome).__name__}: {outcome}); {remedy}"
    ) from outcome


@cache
def _attempt(module: str) -> ModuleType | Exception:
    # The first error is kept: importing a half-loaded extension again gives a misleading one.
    try:
        with warnings.catch_warnings(action="ignore"):
            return importlib.import_module(module)
    except Exception as error:  # CuPy raises OSError if it cannot make its cache folder.
        return error
