"""What is known of the functions of Python and of the array libraries."""

from __future__ import annotations

import builtins
import cmath
import math
import operator
import sys
from contextlib import suppress
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import array_api_compat
import numpy as np

from ..._runtimes import numpy as numpy_runtime
from ..._selection import selector
from ..ir.maps import BOOL, DTYPES
from ..rules.arguments import DTYPE_CLASSES, General
from ..rules.base import Function, Rule
from ..rules.elementwise import OPERATORS
from ..rules.library import DRAWING
from ..rules.registry import ANY_NUMBER, REGISTRY, Entry, Role
from ..rules.standard import Clip, PromotingClip
from ..targets.base import Target
from ..targets.facade import FACADES, Facade
from ..trace.classes import ARRAYS, INERT, is_array_class
from .session import NOT_ELEMENTWISE


class Known(NamedTuple):
    function: Any
    """This keeps its `id` taken."""
    name: str
    role: Role
    inputs: int = ANY_NUMBER
    rule: Rule | None = None
    general: General | None = None
    """The rule to try first, whatever its role."""
    reason: str = NOT_ELEMENTWISE


KNOWN: dict[int, Known] = {}
"""By its `id`, each function of Python's and of the libraries that have been met."""
UFUNC_CLASSES: set[type] = set()
UFUNC_METHODS: dict[tuple[Any, str], General] = {}


def _method(name: str) -> Function:
    def call(array: Any, /, *args: Any, **options: Any) -> Any:
        return getattr(array, name)(*args, **options)

    return call


METHODS = {
    name: entry.rule(name, _method(name), getattr(np.ndarray, name), None)
    for name, entry in REGISTRY.items()
    if entry.rule and issubclass(entry.rule, General) and hasattr(np.ndarray, name)
}
_BUILTIN_ROLES = {
    Role.READ: """all any bool chr complex divmod float format hash int max min ord pow range repr
        round slice sorted str""",
    Role.ITERATE: "dict enumerate iter list reversed tuple zip",
    Role.CLASSIFY: "callable isinstance issubclass len type",
    Role.HOLD: "id super",
    Role.GET: "getattr hasattr",
    Role.SET: "setattr",
    Role.FOLD: "sum",
}
_learnt: set[Target] = set()
_learnt_modules: set[tuple[Target, ModuleType]] = set()
_knows_standard = False
"""Whether it has the standard's namespaces for NumPy, which a program may import at any time."""


def learn(values: Any) -> bool:
    """Add the functions of each library that has been met, and say whether there were any."""
    global _knows_standard
    for value in values:
        if type(value) not in ARRAYS and type(value) not in INERT:
            is_array_class(type(value))
    has_standard = numpy_runtime.COMPAT in sys.modules
    if _learnt.issuperset(ARRAYS.values()) and _knows_standard >= has_standard:
        return False
    if len(targets := dict.fromkeys(ARRAYS.values())) > 1:
        numpy_runtime.namespace(None)  # It is the model for the others, and so is learnt first.
        has_standard = True
    for target in targets:
        _learn_library(target)
    _knows_standard = has_standard
    return True


def adopt(facade: Facade) -> None:
    """Know the functions of a script's `numpy` from now on."""
    FACADES.append(facade)
    is_array_class(facade.array_class)
    learn(())
    _learn_library(ARRAYS[facade.array_class])
    for name, inputs in DRAWING.items():
        if (draw := getattr(facade.numpy.random, name, None)) is not None:
            _add(draw, name, Role.READ, inputs)


def _learn_library(target: Target) -> None:
    INERT.update(target.inert_classes)
    if target.public(BOOL) is not BOOL:
        DTYPE_CLASSES.add(type(target.public(BOOL)))
        for dtype in DTYPES:
            _add(target.public(dtype), dtype.name, Role.READ)
    for module, keeps_dtype in target.modules():
        if (target, module) not in _learnt_modules:
            for spelling, entry in REGISTRY.items():
                with suppress(AttributeError):  # The library does not have it.
                    _learn(spelling, entry, module, keeps_dtype, target)
            _learnt_modules.add((target, module))
    _learnt.add(target)


def _learn(spelling: str, entry: Entry, module: Any, keeps_dtype: bool, target: Target) -> None:
    find, name, cls = operator.attrgetter(spelling), spelling.removeprefix("linalg."), entry.rule
    function, (ufunc, _, method) = find(module), name.partition(".")
    if cls is None:
        _add(function, name, entry.role, entry.inputs)
    elif not issubclass(cls, General):
        rule = (PromotingClip if cls is Clip and not keeps_dtype else cls)(
            name, function, is_named=True
        )
        _add(function, name, entry.role, getattr(rule, "arity", 3), rule)
    else:
        model = find(numpy_runtime.namespace(None) if keeps_dtype and not method else np)
        general = cls(name, function, model, target)
        if method:
            general.owner = getattr(module, ufunc)
        if method and not isinstance(general.owner, FunctionType):  # Its methods are made anew.
            UFUNC_CLASSES.add(type(general.owner))
            UFUNC_METHODS.setdefault((general.owner, method), general)
        else:
            _add(function, name, entry.role, entry.inputs, None, general)


def _add(function: Any, name: str, role: Role, *details: Any) -> None:
    KNOWN.setdefault(id(function), Known(function, name, role, *details))


def _add_python() -> None:
    for role, names in _BUILTIN_ROLES.items():
        for name in names.split():
            _add(getattr(builtins, name), name, role)
    _add(math.prod, "prod", Role.FOLD)
    for name, function in (*vars(math).items(), *vars(cmath).items()):
        # These may run for long, and look for signals as they do.
        if callable(function) and name[0] != "_" and name not in ("comb", "factorial", "perm"):
            _add(function, name, Role.READ)
    _add(np.dtype, "dtype", Role.READ)
    for cls in [cls for cls in INERT if issubclass(cls, np.generic)]:
        _add(cls, cls.__name__, Role.READ)
    for function, rule in [(abs, OPERATORS["abs"]), *((r.function, r) for r in OPERATORS.values())]:
        _add(function, rule.name, Role.RULE, 0 if rule.writes else 2, rule)
    _add(operator.index, "index", Role.READ)
    _add(object.__setattr__, "setattr", Role.SET)
    _add(SimpleNamespace, "SimpleNamespace", Role.HOLD)
    asking: list[Any] = [selector.namespace, selector.namespace_of, selector.device_of]
    asking += array_api_compat.array_namespace, array_api_compat.device
    for asker in asking:
        _add(asker, asker.__name__, Role.DESCRIBE)


_add_python()
learn([np.empty(0)])
