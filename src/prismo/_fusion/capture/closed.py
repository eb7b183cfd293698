"""Telling whether stand-ins are safe for a helper that has no source.

They are if it can reach arrays only through its arguments, and can do only array work with them.
"""

import dis
from collections.abc import Sequence
from functools import lru_cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ..trace.recorder import SIZED
from ..trace.standard import NAMES
from . import source
from .functions import KNOWN, ROLES, Role
from .twin import RUNS_LATER
from .values import is_inert

_ATTRIBUTES = frozenset((*NAMES, *ROLES, "T", "device", "dtype", "namespace_of", "pi"))
_ATTRIBUTES -= {"norm", "vector_norm", "pad", "array", "get_array_module", "isscalar"}
_BUILTINS = frozenset("abs len range".split())
_LIBRARIES = ("math", "numpy", "prismo")
_ESCAPES = frozenset("IMPORT_NAME LOAD_BUILD_CLASS MAKE_FUNCTION STORE_ATTR STORE_GLOBAL".split())


def is_closed(f: FunctionType, args: Sequence[Any]) -> bool:
    if f.__closure__ or (names := _globals(f.__code__)) is None:
        return False
    scope = f.__globals__
    if not _BUILTINS.issuperset(names - scope.keys()):
        return False
    constants = (*(f.__defaults__ or ()), *(f.__kwdefaults__ or {}).values())
    reached = (*constants, *(scope[name] for name in names & scope.keys()))
    return all(map(_is_harmless, reached)) and all(
        type(x) in SIZED or _is_harmless(x) for x in args
    )


def _is_harmless(value: Any) -> bool:
    if isinstance(value, ModuleType):
        return value.__name__.partition(".")[0] in _LIBRARIES
    return is_inert(value) or (id(value) in KNOWN and KNOWN[id(value)].role is Role.RULE)


@lru_cache(maxsize=256)
def _globals(code: CodeType) -> frozenset[str] | None:
    """The globals that it reads; None if it may do anything but array work."""
    if code.co_flags & RUNS_LATER or len(list(source.codes_in(code))) > 1:
        return None
    names = set()
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            names.add(instruction.argval)
        elif instruction.opname in _ESCAPES or (
            instruction.opcode in dis.hasname and instruction.argval not in _ATTRIBUTES
        ):
            return None
    return frozenset(names)
