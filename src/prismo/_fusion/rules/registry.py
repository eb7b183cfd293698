"""The registry: one record for each of the libraries' functions that `fuse` knows.

A record has all of a function's spellings, since each follows from its name: the function in NumPy,
CuPy and the namespaces, or in their `linalg`; the method of an array; the method of a ufunc. Its
rule owns its typing, its price and its formula. An elementwise function's formula is a record of
`ir/operations.py`, which is registered from there.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple, TypeVar

from .base import Rule

R = TypeVar("R", bound=type[Rule])
ANY_NUMBER = 1 << 30


class Role(Enum):
    """What a function does when it is not recorded, and so what has to be finished first."""

    RULE = auto()
    """It is elementwise."""
    DESCRIBE = auto()
    """It looks at the classes, shapes, dtypes and devices of arrays, and not at their values."""
    LIKE = auto()
    """It does that with its first argument, and reads the others."""
    CREATE = auto()
    """It reads its arguments, and makes an array whose size they may give."""
    READ = auto()
    """It reads its arguments, and writes to none unless it is given more than `inputs`."""
    COMPUTE = auto()
    """It does that too, and may take much memory."""
    WRITE = auto()
    """It writes to its first argument, and reads the others."""
    VIEW = auto()
    """It gives a view, or a list of views, of its first argument if it can."""
    # The rest are for Python's own functions.
    HOLD = auto()
    """It at most stores its arguments."""
    ITERATE = auto()
    """It steps through its arguments, and at most stores their items."""
    CLASSIFY = auto()
    GET = auto()
    SET = auto()
    FOLD = auto()


class Entry(NamedTuple):
    role: Role
    inputs: int
    """How many positional arguments come before the one for the output, counting the array."""
    rule: type[Rule] | None


REGISTRY: dict[str, Entry] = {}


def declare(
    names: str, role: Role, inputs: int = ANY_NUMBER, rule: type[Rule] | None = None
) -> None:
    """A name is as it follows ``np.``, such as "sum", "linalg.norm" or "add.reduce"."""
    REGISTRY.update(dict.fromkeys(names.split(), Entry(role, inputs, rule)))


def register(names: str, role: Role = Role.READ, inputs: int = ANY_NUMBER) -> Callable[[R], R]:
    """The same, as a decorator for the class of the functions' rule."""

    def decorate(rule: R) -> R:
        declare(names, role, inputs, rule)
        return rule

    return decorate


# No kernel does these, but only the work on their own arguments has to be finished for them.
declare("can_cast finfo get_array_module iinfo iscomplexobj isdtype isrealobj", Role.DESCRIBE)
declare("isscalar ndim promote_types result_type shape size", Role.DESCRIBE)
declare("empty_like", Role.LIKE)
declare("empty eye", Role.CREATE)
declare("view", Role.VIEW)
declare("item tolist", Role.READ)
declare("matmul", Role.READ, 2)
