"""The Python objects that a unit's C may call and change, and the table by which it does so.

None of them runs the user's code or looks at a variable, so C hands over nothing but arguments.
"""

from __future__ import annotations

import ast
import ctypes
import sys
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from itertools import islice
from types import BuiltinFunctionType, MethodType
from typing import Any, NamedTuple

import numpy as np

from ..capture.frames import is_installed
from . import inputs
from .kinds import MISSING, NUMBERS, Thing

API = """PyObject_Vectorcall PyFloat_FromDouble PyLong_FromLongLong PyBool_FromLong
    PyComplex_FromDoubles PyFloat_AsDouble PyLong_AsLongLongAndOverflow PyObject_IsTrue
    PyTuple_New PyList_New PyTuple_SetItem PyList_SetItem PySequence_GetItem
    PyObject_GetItem PySequence_SetItem PyObject_SetItem PySequence_Contains PyObject_Size
    PyObject_GetBuffer PyBuffer_Release Py_IncRef Py_DecRef PyErr_Clear""".split()
_ADDRESSES = [ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value for name in API]

WORD = inputs.Location(inputs.variable, 0, ".python"), "i64"
"""That of a unit's state which has the address of its `Table`."""
_CLASS_AT = object.__basicsize__ // ctypes.sizeof(ctypes.c_void_p) - 1
"""In every build of Python, `ob_type` is the last word of a `PyObject`."""

SEQUENCES = frozenset((list, tuple, deque))
MAPPINGS = frozenset((dict, defaultdict, Counter))
CONTAINERS = SEQUENCES | MAPPINGS | {set, frozenset}
READ = tuple(cls for cls, dtype in NUMBERS.items() if dtype.kind != "c" and cls is not np.uint64)
"""The classes of the numbers that C takes out of objects."""
_SAMPLE = 16


class Method(NamedTuple):
    """One that changes its owner."""

    gives: Any
    """The class of its result; or `ITEM`, or None."""
    parameters: int | None = None
    """How many come before `size`, if it has that."""


ITEM = "one of the items of its owner, or of its argument"


def _draws(cls: type, text: str) -> dict[str, Method]:
    pairs = (word.partition(":") for word in text.split())
    return {name: Method(cls, int(count) if count else None) for name, _, count in pairs}


_OF_NUMPY = _draws(
    float,
    """random:0 standard_normal:0 standard_exponential:0 standard_cauchy:0 normal:2 uniform:2 beta:2
    exponential:1 gamma:2 lognormal:2 laplace:2 logistic:2 gumbel:2 rayleigh:1 weibull:1 pareto:1
    chisquare:1 standard_gamma:1 standard_t:1 triangular:3 vonmises:2""",
) | _draws(int, "poisson:1 binomial:2 geometric:1")
_ADDING, _TAKING = Method(None), Method(ITEM)
METHODS: dict[str, dict[str, Method]] = {
    "builtins.list": {"append": _ADDING, "pop": _TAKING},
    "builtins.set": {"add": _ADDING, "discard": _ADDING},
    "collections.deque": dict.fromkeys(("append", "appendleft"), _ADDING)
    | dict.fromkeys(("pop", "popleft"), _TAKING),
    "random.Random": {"choice": _TAKING}
    | _draws(int, "randint randrange getrandbits")
    | _draws(
        float,
        """random uniform gauss normalvariate expovariate lognormvariate gammavariate betavariate
        triangular vonmisesvariate paretovariate weibullvariate""",
    ),
    "numpy.random.mtrand.RandomState": _OF_NUMPY
    | _draws(float, "rand randn random_sample:0")
    | _draws(int, "randint:2")
    | {"choice": _TAKING},
    "numpy.random._generator.Generator": _OF_NUMPY
    | _draws(np.int64, "integers:2")
    | {"choice": _TAKING},
}
UNIFORM = "rand", "random", "random_sample"
NAMES = frozenset(name for methods in METHODS.values() for name in methods) | {"get", "format"}


def methods_of(owner: Any) -> dict[str, Method]:
    cls = type(owner)
    return METHODS.get(f"{cls.__module__}.{cls.__qualname__}", {})


# These give the values of a unit's inputs, and so are asked again at each entry.


def bound(owner: Any, name: str) -> Any:
    is_own = name in methods_of(owner) or (name == "get" and type(owner) in MAPPINGS)
    return (
        getattr(owner, name) if is_own and name not in getattr(owner, "__dict__", ()) else MISSING
    )


def role(f: Any, key: None = None) -> Any:
    """A word for one of the `METHODS`, as its class has it."""
    if type(f) is not BuiltinFunctionType and type(f) is not MethodType:
        return MISSING
    owner, name = f.__self__, getattr(f, "__name__", "")
    if bound(owner, name) != f or getattr(owner, "__dict__", {}).keys() - {"gauss_next"}:
        return MISSING
    return f"{type(owner).__name__}_{name}"


def source(f: Any, place: int) -> Any:
    """For a draw from [0, 1), the address of its generator's `next_double`, and that of its state.

    Those take no lock, so no other thread may be drawing.
    """
    owner = f.__self__
    if type(owner).__module__ == "random" or threading.active_count() > 1:
        return MISSING
    if type(owner) is np.random.Generator:
        bits = owner.bit_generator
    elif owner is getattr(np.random.random_sample, "__self__", None):
        bits = np.random.get_bit_generator()  # type: ignore[attr-defined]
    else:
        return MISSING
    if not type(bits).__module__.startswith("numpy."):
        return MISSING
    interface = bits.ctypes
    return (
        interface.state_address
        if place
        else ctypes.cast(interface.next_double, ctypes.c_void_p).value
    )


def _some(container: Any) -> list[Any]:
    items = container.values() if type(container) in MAPPINGS else container
    return [*islice(items, _SAMPLE), *islice(reversed(items), _SAMPLE)]


def classes_in(container: Any, depth: int) -> set[type]:
    """Those of some of its items, or with more depth of its lists' items."""
    cls, some = type(container), _some(container)
    if depth > 1:
        rows = (x for x in some[:: _SAMPLE // 4] if type(x) in SEQUENCES)
        return {cls for row in rows for cls in classes_in(row, depth - 1)}
    default = container.default_factory if cls is defaultdict else int if cls is Counter else None
    return {*map(type, some)} | ({default} if default in (int, float) else set())


def holding(container: Any, key: tuple[int, frozenset[type]]) -> Any:
    """None if it seems to have no other numbers than these."""
    return None if classes_in(container, key[0]).intersection(READ) <= key[1] else MISSING


class Field(NamedTuple):
    """A class of number that a tuple of some length has at one place."""

    length: int
    place: int
    cls: type


def fields_in(container: Any, length: int) -> set[Field]:
    """Those of some of its tuples."""
    rows = (x for x in _some(container) if type(x) is tuple and len(x) == length)
    found = {(n, type(x)) for row in rows for n, x in enumerate(row)}
    return {Field(length, n, cls) for n, cls in found if cls in READ}


def holding_fields(container: Any, key: tuple[int, frozenset[Field]]) -> Any:
    """None if its tuples of this length seem to have no other numbers than these."""
    return None if fields_in(container, key[0]) <= key[1] else MISSING


def is_plain(container: Any, key: None = None) -> Any:
    """None if it has no variables of the program's, and calls nothing for a missing key."""
    if type(container) is defaultdict and container.default_factory not in (int, float, None):
        return MISSING
    return MISSING if type(container) is dict and "__builtins__" in container else None


def dict_of(owner: Any, key: None = None) -> Any:
    try:
        return object.__getattribute__(owner, "__dict__")
    except AttributeError:
        return None


def is_printing_plainly(owner: Any, key: None = None) -> Any:
    """None unless the user's own class stands for the standard output."""
    module = sys.modules.get(type(sys.stdout).__module__)
    package = getattr(module, "__name__", "").partition(".")[0]
    return None if is_installed(package, str(getattr(module, "__file__", ""))) else MISSING


class Failure(NamedTuple):
    """Of a call that may have had some of its effect."""

    error: BaseException


def printed(*args: Any, **options: Any) -> Failure | None:
    try:
        print(*args, **options)
    except Exception as error:
        return Failure(error.with_traceback(None))
    return None


class Needs:
    """What one unit needs of Python, over all the passes of its translation."""

    def __init__(self) -> None:
        self.given: dict[tuple[bool, int], Any] = {}
        """Each is a constant, by its `id`, or else the number of a `Thing`."""
        self.slots, self.is_used = 0, False
        self.effects: dict[tuple[Any, ast.Call], int] = {}
        """By their scopes, the calls that change something. Each has that slot, and that bit."""
        self.changed: dict[tuple[int | None, str | None], set[type | Field]] = {}
        """The classes that it stores in a `Thing` or any list, at a constant text or any key."""
        self.refilled: set[Thing] = set()
        """The lists that stand for new ones. Nothing but a variable may refer to them."""


MAX_EFFECTS = 62
"""They have the first slots."""


class Table:
    """The `Python` of one entry."""

    def __init__(self, needs: Needs, things: list[Any]) -> None:
        self._needs, self._slots = needs, [None] * (MAX_EFFECTS + needs.slots)
        given = (
            number if is_constant else id(things[number]) for is_constant, number in needs.given
        )
        words: list[Any] = [*_ADDRESSES, id(self._slots), 0, _CLASS_AT, *given]
        self.words = (ctypes.c_uint64 * len(words))(*words)

    def made(self, scope: Any, calls: Iterable[ast.AST]) -> dict[Any, Any]:
        """The results of those of a statement's calls that C had made when it left."""
        bits, effects = self.words[len(API) + 1], self._needs.effects
        slots = {call: effects[scope, call] for call in calls if (scope, call) in effects}  # type: ignore[index]
        return {call: self._slots[slot] for call, slot in slots.items() if bits >> slot & 1}
