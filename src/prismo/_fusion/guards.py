"""A quick test that a call is no larger than one that recording did not help.

A function may get its sizes from anything that it reaches: an argument, an attribute, a cell or a
global. So a guard notes what lay along the names that the function's code uses.
"""

from array import array
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from enum import Enum
from functools import lru_cache, partial
from itertools import islice
from math import prod
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, TypeAlias

from . import lazy
from .capture import source
from .capture.frames import is_installed
from .capture.functions import KNOWN
from .capture.generating import UNFIT
from .capture.values import is_sequence
from .ir.maps import Shape
from .targets import target_for
from .trace.classes import INERT, INTEGERS, SCALAR_KINDS

Guard: TypeAlias = Callable[[tuple[Any, ...], dict[str, Any]], bool]
Helper: TypeAlias = tuple[CodeType, dict[str, Any]]
Witness: TypeAlias = tuple[str, Any]
"""An expression, and the value that it has now."""

_MAX_WITNESSES, _MAX_ITEMS = 128, 40
_COUNTER_ROOM = 4  # times its value
_MISSING = object()


class Builder:
    """The guard's source holds only numbered variables. Names and keys are among their values."""

    def __init__(
        self, floor: int, earlier: Sequence[float], *, integers: bool, settings: bool
    ) -> None:
        """A number that differs from the `earlier` ones is taken for a counter, and gets room."""
        self._earlier = earlier
        self.numbers: list[float] = []
        self._floor, self._integers, self._settings = floor, integers, settings
        self._tests: list[str] = []
        self._constants: list[Any] = []
        self._names: set[str] = set()
        self.is_partial = False
        """Whether there was something that it could not look into."""
        self.largest = 0
        """The most elements that one of the arrays had."""
        self.shapes: dict[str, Shape] = {}
        """Those of the large arrays, by their variables."""

    def follow(
        self, f: Any, helpers: list[Helper], names: Collection[str], args: Any, options: Any
    ) -> None:
        self._names = {*names, *(name for code, _ in helpers for name in names_in(code))}
        self._tests += [f"len(args) == {len(args)}", f"len(options) == {len(options)}"]
        waiting = deque((f"args[{n}]", value) for n, value in enumerate(args))
        waiting += ((f"options[{self._constant(name)}]", x) for name, x in options.items())
        if f is not None and (type(f) is not FunctionType or f.__closure__):
            waiting += self._parts(self._constant(f), f)
        scopes = {id(scope): scope for _, scope in helpers}
        used = ((id(scope), name) for code, scope in helpers for name in names_in(code))
        for scope, name in ((scopes[key], name) for key, name in dict.fromkeys(used)):
            if _may_vary(value := scope.get(name, _MISSING)):
                waiting.append((f"{self._constant(scope)}[{self._constant(name)}]", value))
        seen: set[int] = set()
        for number in range(_MAX_WITNESSES):
            if not waiting:
                break
            expression, value = waiting.popleft()
            self._tests.append(f"type(v{number} := {expression}) is {self._constant(type(value))}")
            if not self._limit(f"v{number}", value) and id(value) not in seen:
                seen.add(id(value))
                waiting += self._parts(f"v{number}", value)
        self.is_partial |= bool(waiting)

    def exclude_dask(self) -> None:
        """For a guard that follows nothing. A call on Dask's arrays always gains."""
        if lazy.array_class() is not None:
            self._tests.append(f"not {self._constant(lazy.arrays_in)}((*args, *options.values()))")

    def require(self, condition: Callable[[], Any]) -> None:
        self._tests.append(f"{self._constant(condition)}()")

    def guard(self, uses: Iterator[bool], is_rare: Callable[..., bool] | None = None) -> Guard:
        """It holds for as long as `uses` lasts.

        The large arrays must have the same shapes, since another may suit kernels better, or else
        shapes that are not much larger and that `is_rare` accepts.
        """
        tests, shapes = [*self._tests], self.shapes.items()
        if is_rare is None:
            tests += [f"{name}.shape == {self._constant(shape)}" for name, shape in shapes]
        else:
            tests += [f"{name}.size <= {self._constant(2 * prod(x))}" for name, x in shapes]
            tests.append(f"{self._constant(is_rare)}({', '.join(f'{x}.shape' for x, _ in shapes)})")
        tests.append(f"next({self._constant(uses)}, False)")
        return _factory(" and ".join(tests), len(self._constants))(*self._constants)  # type: ignore[no-any-return]

    def _constant(self, value: Any) -> str:
        self._constants.append(value)
        return f"c{len(self._constants) - 1}"

    def _at_most(self, expression: str, size: int, is_counter: bool = False) -> None:
        limit = size if size < 64 else size + size // 4  # A small one may be an exponent.
        limit = _COUNTER_ROOM * size if is_counter else limit
        limit = min(limit, self._floor - 1) if size < self._floor else limit
        self._tests.append(f"{expression} <= {self._constant(limit)}")

    def _has_moved(self, number: float) -> bool:
        place = len(self.numbers)
        self.numbers.append(number)
        return place < len(self._earlier) and self._earlier[place] != number

    def _limit(self, name: str, value: Any) -> bool:
        """Add the test for a value, and say whether that is all there is to it."""
        cls: Any = type(value)
        if cls in INTEGERS:
            if self._integers:
                size = f"abs({name})" if cls is int else f"abs(int({name}))"
                self._at_most(size, abs(int(value)), self._has_moved(int(value)))
        elif SCALAR_KINDS.get(cls) == "f":
            if self._settings and value == value:
                room = _COUNTER_ROOM if self._has_moved(float(value)) else 1.25
                low, high = sorted((float(value) / room, float(value) * room))
                self._tests.append(
                    f"{self._constant(low)} <= float({name}) <= {self._constant(high)}"
                )
        elif cls is bool or cls is str:
            if self._settings and len(str(value)) < 1000:
                self._tests.append(f"{name} == {self._constant(value)}")
        elif cls is range:
            self._tests.append(f"not {name}[{self._constant(abs(value.stop - value.start) * 2)}:]")
        elif cls not in INERT and _is_array(value):
            self.largest = max(self.largest, value.size)
            if value.size < self._floor:
                self._at_most(f"{name}.size", value.size)
            else:
                self.shapes[name] = tuple(value.shape)
                self._tests.append(f"{name}.dtype == {self._constant(value.dtype)}")
        else:
            return cls in INERT and not (cls is ModuleType and _may_vary(value))
        return True

    def _parts(self, name: str, value: Any) -> Iterator[Witness]:
        cls = type(value)
        if is_sequence(cls):
            self._at_most(f"len({name})", len(value), self._has_moved(len(value)))
            self.is_partial |= len(value) > _MAX_ITEMS and not INERT.issuperset(
                map(type, islice(value, _MAX_ITEMS))
            )
            count = _MAX_ITEMS if len(value) <= _MAX_ITEMS else 4
            yield from ((f"{name}[{n}]", x) for n, x in enumerate(islice(value, count)))
        elif issubclass(cls, dict):
            self._at_most(f"dict.__len__({name})", dict.__len__(value))
            for number, (key, x) in enumerate(list(islice(dict.items(value), _MAX_ITEMS + 1))):
                if number < _MAX_ITEMS and _is_plain_key(key):
                    yield f"dict.get({name}, {self._constant(key)})", x
                else:
                    self.is_partial = True
            yield from self._attributes(name, value)
        elif cls is slice:
            yield from ((f"{name}.{p}", getattr(value, p)) for p in ("start", "stop", "step"))
        elif cls in (array, bytearray, memoryview):
            self._at_most(f"len({name})", len(value))
        elif cls is FunctionType:
            self._tests.append(f"{name}.__code__ is {self._constant(value.__code__)}")
            for n, cell in enumerate(value.__closure__ or ()):
                try:
                    if _may_vary(contents := cell.cell_contents) or type(contents) is FunctionType:
                        yield f"{name}.__closure__[{n}].cell_contents", contents
                except ValueError:  # The cell is empty.
                    pass
        elif cls is MethodType:
            yield from (
                (f"{name}.{part}", getattr(value, part)) for part in ("__self__", "__func__")
            )
        elif issubclass(cls, partial):
            yield from ((f"{name}.{p}", getattr(value, p)) for p in ("args", "keywords", "func"))
        else:
            if hasattr(cls, "__dask_graph__"):  # A `DataArray` may hold Dask's array next time.
                self._tests.append(f"not {self._constant(lazy.arrays_in)}([{name}])")
            yield from self._attributes(name, value)

    def _attributes(self, name: str, value: Any) -> Iterator[Witness]:
        """Those that are stored. Reading them must run none of the user's code."""
        cls = type(value)
        if type(cls.__getattribute__) is FunctionType:
            self.is_partial = True
            return
        is_quiet = not hasattr(cls, "__getattr__") and cls is not ModuleType
        stored = vars(value) if cls.__dictoffset__ else {}
        # Code that had no twin may have used an array under any other name.
        is_record = len(stored) <= _MAX_ITEMS and cls is not ModuleType
        arrays = [key for key, x in stored.items() if _is_array(x)] if is_record else []
        self.is_partial |= hasattr(cls, "__next__")
        members: dict[str, Any] = {}
        for base in reversed(cls.__mro__):
            members |= vars(base)
        names = self._names
        for key in sorted({*(stored.keys() & names), *(members.keys() & names), *arrays}):
            member = members.get(key, _MISSING)
            if key in stored:
                is_direct = is_quiet and member is _MISSING
                if _may_vary(stored[key]) or type(stored[key]) is FunctionType:
                    place = "getattr({}, {})" if is_direct else "vars({})[{}]"
                    yield place.format(name, self._constant(key)), stored[key]
            elif is_quiet and type(member) is MemberDescriptorType and not key.startswith("__"):
                if (found := getattr(value, key, _MISSING)) is not _MISSING:
                    yield f"getattr({name}, {self._constant(key)})", found
            elif is_quiet and _may_vary(member) and not hasattr(type(member), "__get__"):
                yield f"getattr({name}, {self._constant(key)})", member


def _is_array(value: Any) -> bool:
    cls: Any = type(value)
    return target_for(cls) is not None


def _is_plain_key(key: Any) -> bool:
    return (
        all(map(_is_plain_key, key))
        if type(key) is tuple
        else type(key) in INERT or isinstance(key, Enum)
    )


def _may_vary(value: Any) -> bool:
    """Whether it may be data, and not a library or a piece of code."""
    if type(value) is ModuleType:
        package, filename = value.__name__.partition(".")[0], vars(value).get("__file__")
        return package != "prismo" and not is_installed(package, str(filename))
    if issubclass(type(value), type):
        return not is_installed(str(value.__module__).partition(".")[0], "")
    return value is not _MISSING and type(value) is not FunctionType and id(value) not in KNOWN


@lru_cache(maxsize=1024)
def names_in(code: CodeType) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for inner in source.codes_in(code) for name in inner.co_names))


@lru_cache(maxsize=1024)
def _factory(condition: str, count: int) -> Any:
    constants = ", ".join(f"c{n}" for n in range(count))
    lines = f"def make({constants}):", " def guard(args, options):", f"  try: return {condition}"
    scope: dict[str, Any] = {"UNFIT": UNFIT}
    exec("\n".join([*lines, "  except UNFIT: return False", " return guard"]), scope)
    return scope["make"]
