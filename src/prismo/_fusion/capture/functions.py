"""What is known of the functions of Python and of the array libraries."""

from __future__ import annotations

import builtins
import cmath
import math
import operator
from enum import Enum, auto
from types import SimpleNamespace
from typing import Any, NamedTuple

import array_api_compat
import numpy as np

from ..._selection import selector
from ...namespaces import numpy as numpy_namespace
from ..ir.maps import BOOL, DTYPES
from ..targets.base import Target
from ..trace import catalogue
from ..trace.arguments import DTYPE_CLASSES, General
from ..trace.recorder import ARRAYS, is_array_class
from ..trace.rules import OPERATORS, Rule
from ..trace.standard import NAMES, rule_for
from .session import NOT_ELEMENTWISE
from .values import INERT


class Role(Enum):
    RULE = auto()
    DESCRIBE = auto()
    """It looks at the classes, shapes, dtypes and devices of arrays, and not at their values."""
    LIKE = auto()
    """It does that with its first argument, and reads the others."""
    CREATE = auto()
    """It reads its arguments, and makes an array whose size they may give."""
    READ = auto()
    """It reads its arguments, and writes to none unless it is given more than `inputs`."""
    VIEW = auto()
    """It gives a view of its first argument if it can."""
    HOLD = auto()
    """It at most stores its arguments."""
    ITERATE = auto()
    """It steps through its arguments, and at most stores their items."""
    CLASSIFY = auto()
    GET = auto()
    SET = auto()
    FOLD = auto()


class Known(NamedTuple):
    function: Any
    """This keeps its `id` taken."""
    name: str
    role: Role
    inputs: int = 1 << 30
    rule: Rule | None = None
    general: General | None = None
    """The rule to try first, whatever its role."""
    reason: str = NOT_ELEMENTWISE


KNOWN: dict[int, Known] = {}

# A name may be followed by how many positional arguments come before the one for the output.
_ARRAY_ROLES = {
    Role.DESCRIBE: """can_cast finfo get_array_module iinfo iscomplexobj isdtype isrealobj isscalar
        ndim promote_types result_type shape size""",
    Role.LIKE: "empty_like full_like ones_like zeros_like",
    Role.CREATE: "arange array empty eye full linspace meshgrid ones zeros",
    Role.VIEW: """broadcast_to expand_dims flip fliplr flipud matrix_transpose moveaxis permute_dims
        ravel reshape squeeze swapaxes transpose view""",
    Role.READ: """all:2 amax:2 amin:2 any:2 argmax:2 argmin:2 concat:2 concatenate:2 copy
        count_nonzero diff dot:2 flatten hstack item matmul:2 max:2 mean:2 min:2 norm outer:2
        pad:2 prod:2 repeat roll stack:2 std:2 sum:2 take:3 tile tolist var:2 vecdot:2
        vector_norm vstack""",
}
ROLES = {
    name: (role, int(inputs or 1 << 30))
    for role, words in _ARRAY_ROLES.items()
    for name, _, inputs in (word.partition(":") for word in words.split())
}
"""For functions and methods alike, with the array as the first argument."""

_OF_LINALG = "norm", "vecdot", "vector_norm"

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


def learn(values: Any) -> bool:
    """Add the functions of each library that has been met, and say whether there were any."""
    for value in values:
        if type(value) not in ARRAYS and type(value) not in INERT:
            is_array_class(type(value))
    if _learnt.issuperset(ARRAYS.values()):
        return False
    for target in {*ARRAYS.values()} - _learnt:
        INERT.update(target.inert_classes)
        if target.public(BOOL) is not BOOL:
            DTYPE_CLASSES.add(type(target.public(BOOL)))
            for dtype in DTYPES:
                _add(target.public(dtype), dtype.name, Role.READ)
        for module, keeps_dtype in target.modules():
            _learn_module(module, keeps_dtype, target)
            for rule in catalogue.ufunc_rules(module, target):
                _add(rule.function, rule.name, Role.READ, 2, None, rule)
        _learnt.add(target)
    return True


def _learn_module(module: Any, keeps_dtype: bool, target: Target) -> None:
    for name in NAMES:
        if (function := getattr(module, name, None)) is not None:
            promotes = name == "clip" and not keeps_dtype
            rule = rule_for(name, function, is_named=True, promotes=promotes)
            _add(function, name, Role.RULE, getattr(rule, "arity", 3), rule)
    like = numpy_namespace if keeps_dtype else np
    places = [(module, like, name) for name in ROLES]
    for owner, twin, name in places + [(module.linalg, like.linalg, name) for name in _OF_LINALG]:
        if callable(function := getattr(owner, name, None)):
            model = getattr(twin, name, None) if name in catalogue.CLASSES else None
            general = model and catalogue.general_rule(name, function, model, target)
            _add(function, name, *ROLES[name], None, general)


def _add(function: Any, name: str, role: Role, *details: Any) -> None:
    KNOWN.setdefault(id(function), Known(function, name, role, *details))


def _add_python() -> None:
    for role, names in _BUILTIN_ROLES.items():
        for name in names.split():
            _add(getattr(builtins, name), name, role)
    _add(math.prod, "prod", Role.FOLD)
    for name, function in (*vars(math).items(), *vars(cmath).items()):
        if callable(function) and name[0] != "_":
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
