"""Whether some code may repay fusing, judged without importing `fuse`.

Like the cost model, this uses counts and sizes alone, so a program repeats exactly. A wrong answer
changes only the speed. A time is in nanoseconds, and an operation takes one for each element.
"""

import ast
import dis
import math
import sys
from collections.abc import Iterable, Mapping
from itertools import islice
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from . import engine

_TWIN = 8_000_000  # ns of work, which repay a twin
_FIRST = 200_000_000  # ns, which repay importing `fuse`, and its first plans
FOLLOWING = 6  # times a function's work so far on one size, that is expected to follow
FOLLOWING_A_CALLBACK = 16  # the same if no loop of the user's, which has been judged, calls it
_SURE = 3 * _FIRST  # ns that are foreseen, which repay the loop compiler even if they are overrated
_VARIED = 2 * _FIRST  # ns of any other work, which would need more plans
_ENTRY = 60_000  # ns: a loop that is over sooner does not repay going to C
_HELPER, _HELPER_OPERATION = 200_000, 2000  # ns: a call with a loop; or else for each operation
_PLANNING = 300_000  # ns more for each operation on large arrays
_COMPILING = 20_000_000  # ns more, before a loop over numbers is hot
LEAST = 512  # elements: with fewer, only a compiled loop gains
MODEST = 4096  # elements: with fewer, that is still most of the gain
FEW = 4  # operations, which a function needs if it has no loop
_CALL = 500  # ns: one operation on tiny arrays
_ON_A_DEVICE = 10_000  # elements that one is worth there
_LOOPED = 2  # operations, which a loop needs
_TURNS = 32  # that are expected of a loop
_MAX_OBJECTS, _MAX_ITEMS = 96, 8

_BACK = {code for name, code in dis.opmap.items() if "JUMP_BACKWARD" in name}
_ARITHMETIC = dis.opmap["BINARY_OP"]
_CALLS = {dis.opmap[name] for name in ("CALL", "CALL_KW") if name in dis.opmap}
_CREATING = frozenset(
    """arange empty full indices linspace load meshgrid mgrid normal ogrid ones rand randint randn
    random standard_normal uniform zeros""".split()
)
# For a function that draws, the most arguments with which it gives one number.
_DRAWING = dict.fromkeys(("rand", "randn", "random", "standard_normal"), 0)
_DRAWING |= dict.fromkeys(("normal", "randint", "uniform"), 2)
_SPREADING = frozenset("ix_ meshgrid mgrid newaxis ogrid outer".split())
_NODES = ast.BinOp, ast.AugAssign
_OF_CONTAINERS = frozenset(name for cls in (dict, list, set, str) for name in dir(cls)) | {"print"}

functions: dict[str, set[str]] = {}
"""By the name of some of the user's functions, the names that they use."""
_times: dict[str, int] = {}
"""By the same names, what a call may take on small arrays, without the functions that it calls."""
_forgone = 0.0
"""The time of all the work that has been left plain."""
on_device: tuple[type, ...] = ()
"""The class of the target's arrays, unless that is NumPy."""


class Work(NamedTuple):
    """What some code does, as far as its text tells."""

    operations: int
    names: frozenset[str]
    variables: frozenset[str]
    """Those of its names that are not attributes."""
    called: frozenset[str] = frozenset()
    """Those that a statement calls."""
    indexing: int = 0
    """How many of a statement's operations only work out an index."""
    looped: int = 0
    """How many operations lie in loops."""
    looped_names: frozenset[str] = frozenset()
    constant: int = 0
    """Its largest integer."""
    is_numeric: bool = False
    """Whether one of its loops works on numbers alone, which may be compiled without arrays."""
    draws_numbers: bool = False
    """Whether it only seems to make arrays, by drawing single numbers."""

    def has_rich_loop(self, size: int, scope: Mapping[str, Any]) -> bool:
        if self.looped < _LOOPED and functions.keys().isdisjoint(self.looped_names):
            return False
        return self.is_numeric or size > 0 or may_make_arrays(self.names, scope)

    def creates(self) -> bool:
        return not (self.draws_numbers or _CREATING.isdisjoint(self.names))

    def may_meet_arrays(self, scope: Mapping[str, Any]) -> bool:
        return may_make_arrays(self.names, scope) or size_for(self, (), scope) > 0

    def repays(self, size: int, coming: float, past: float = 0, hoped: float = 0) -> bool:
        """Whether its time on arrays of this size does: that to come, and that of its earlier runs.

        What is only `hoped` for counts towards importing `fuse`.
        """
        needed = _TWIN + (self.operations * _PLANNING if size >= LEAST else _COMPILING)
        first = _FIRST * (1 if size >= MODEST else 2)  # The loop compiler has to be loaded too.
        is_begun = coming + hoped >= first or _forgone >= _VARIED
        return (is_begun or engine.is_loaded()) and coming + past >= needed

    def time(self, size: int) -> int:
        """For one run, on arrays of so many elements."""
        turns = _TURNS if self.looped_names else 1
        return self.operations * (size + _CALL) * turns if size >= LEAST else 0


def is_sure(coming: float) -> bool:
    """Whether a loop needs no more proof than under the decorator, before it is compiled."""
    return _SURE <= coming < math.inf or bool(on_device)


def forgo(size: int, time: float, runs: int = 1) -> float:
    """Enter some plain runs of this time each, and give what of it fusing could have shortened."""
    global _forgone
    total = runs * time if runs and (size >= LEAST or time >= _ENTRY) else 0
    _forgone += total
    return total


def meet(code: CodeType, names: Iterable[str]) -> None:
    """Enter a function or a class of the user's, which uses these names."""
    time = _HELPER if has_loop(code) else _operations(code) * _HELPER_OPERATION
    _times[code.co_name] = max(time, _times.get(code.co_name, 0))
    functions.setdefault(code.co_name, set()).update(names)


def time_in(helper: str) -> int:
    """A generous guess at a call on small arrays."""
    waiting, time = [helper], 0
    for name in waiting:
        if (time := time + _times[name]) >= _HELPER:
            return _HELPER
        waiting += (functions[name] & functions.keys()).difference(waiting)
    return time


def _operations(code: CodeType) -> int:
    opcodes = code.co_code[::2]
    return opcodes.count(_ARITHMETIC) + sum(map(opcodes.count, _CALLS))


def may_gain(code: CodeType) -> bool:
    """A first look at a function, which takes a microsecond."""
    opcodes = code.co_code[::2]
    count, calls = opcodes.count(_ARITHMETIC), sum(map(opcodes.count, _CALLS))
    if has_loop(code):
        return count + calls >= _LOOPED
    return count >= FEW or (count > 0 and count + calls > FEW)


def has_loop(code: CodeType) -> bool:
    return not _BACK.isdisjoint(code.co_code[::2])


def of_code(code: CodeType) -> Work:
    constant = max([abs(x) for x in code.co_consts if type(x) is int], default=0)
    steps = list(dis.get_instructions(code))
    variables = frozenset(x.argval for x in steps if x.opname == "LOAD_GLOBAL")
    work = Work(_operations(code), frozenset(code.co_names), variables, constant=constant)
    if not has_loop(code):
        return work
    loops = [range(x.argval, x.offset) for x in steps if x.opcode in _BACK]
    offsets = set[int]().union(*loops)
    inside = [x for x in steps if x.offset in offsets]
    return work._replace(
        looped=sum(x.opcode == _ARITHMETIC for x in inside),
        looped_names=_loaded(inside),
        is_numeric=any(_are_numeric([x for x in inside if x.offset in loop]) for loop in loops),
    )


def _loaded(steps: list[dis.Instruction]) -> frozenset[str]:
    return frozenset(x.argval for x in steps if type(x.argval) is str and "LOAD" in x.opname)


def _are_numeric(steps: list[dis.Instruction]) -> bool:
    if any("SUBSCR" in x.opname or "APPEND" in x.opname or x.argrepr == "[]" for x in steps):
        return False
    count = sum(x.opcode == _ARITHMETIC for x in steps)
    return count >= _LOOPED and _OF_CONTAINERS.isdisjoint(_loaded(steps))


def _is_numeric(loop: ast.AST) -> bool:
    nodes = list(ast.walk(loop))
    names = {getattr(x, "attr", None) or getattr(x, "id", None) for x in nodes}
    count = sum(isinstance(x, _NODES) for x in nodes)
    is_plain = ast.Subscript not in map(type, nodes) and _OF_CONTAINERS.isdisjoint(names)
    return count >= _LOOPED and is_plain


def may_make_arrays(names: Iterable[str], scope: Mapping[str, Any]) -> bool:
    """Whether some code, or a function that it names, uses more than the standard library."""
    waiting, seen = [*names], {*names}
    for name in waiting:
        value: Any = scope.get(name)
        if (cls := type(value)) is ModuleType:
            module = vars(value).get("__name__")
        else:
            module = (value if cls is FunctionType or cls is type else cls).__module__
        is_known = module == scope.get("__name__") or _is_standard(module)
        if name in ("np", "numpy") or not is_known:
            return True
        waiting += (new := functions.get(name, set()) - seen)
        seen |= new
    return False


def _is_standard(module: Any) -> bool:
    return str(module).partition(".")[0] in sys.stdlib_module_names


def of_statement(statement: ast.stmt) -> Work:
    nodes = list(ast.walk(statement))
    variables = frozenset(x.id for x in nodes if type(x) is ast.Name)
    names = variables | {x.attr for x in nodes if type(x) is ast.Attribute}
    callees = (x.func for x in nodes if type(x) is ast.Call)
    called = frozenset(getattr(x, "id", None) or getattr(x, "attr", "") for x in callees)
    keys = (y for x in nodes if type(x) is ast.Subscript for y in getattr(x.slice, "elts", ()))
    names |= {"newaxis" for x in keys if type(x) is ast.Constant and x.value is None}
    count = sum(isinstance(x, _NODES) for x in nodes)
    calls = sum(isinstance(x, ast.Call | ast.Compare) for x in nodes)
    inside = {y for x in nodes if type(x) is ast.Subscript for y in ast.walk(x.slice)}
    work = Work(count + calls, names, variables, called, sum(type(x) is ast.BinOp for x in inside))
    work = work._replace(draws_numbers=work.creates() and draws_numbers(names, [statement]))
    if not isinstance(statement, ast.For | ast.While):
        return work
    is_numeric = any(_is_numeric(x) for x in nodes if isinstance(x, ast.For | ast.While))
    return work._replace(looped=count, looped_names=work.names, is_numeric=is_numeric)


def draws_numbers(names: frozenset[str], block: list[ast.stmt]) -> bool:
    """Whether each of these names that may make an array is only called for one random number."""
    if not (names := names & _CREATING) or not names <= _DRAWING.keys():
        return False
    nodes = [x for statement in block for x in ast.walk(statement)]
    is_seen = False
    for call in (x for x in nodes if type(x) is ast.Call):
        name = last_name(call.func)
        if name in names or last_name(getattr(call.func, "value", None)) == "random":
            is_plain = not call.keywords and ast.Starred not in map(type, call.args)
            if not is_plain or len(call.args) > _DRAWING.get(name, 1):
                return False
            is_seen = True
    return is_seen


def last_name(node: ast.AST | None) -> str:
    return getattr(node, "attr", "") or getattr(node, "id", "")


def size_for(work: Work, values: Iterable[Any], scope: Mapping[str, Any], largest: int = 0) -> int:
    """The elements of the largest array that the code may meet or make. It runs nobody's code."""
    waiting, number = [*values], work.constant
    waiting += [scope[name] for name in sorted(work.variables) if name in scope]
    for count, value in enumerate(waiting):
        if count == _MAX_OBJECTS:
            break
        if (cls := type(value)) is int:
            number = max(number, abs(value))
        elif is_array(value):
            largest = max(largest, _elements(value))
        elif cls is list or cls is tuple:
            waiting += value[:_MAX_ITEMS]
        elif cls is dict:
            waiting += list(islice(value.values(), 4 * _MAX_ITEMS))
        elif cls is not float and cls is not str:
            waiting += _attributes(value, work.names)
    if work.creates() and number < 1 << 32:
        largest = max(largest, number * number if number < 1 << 12 else number)
    is_spread = largest < 1 << 15 and not _SPREADING.isdisjoint(work.names)
    return largest * largest if is_spread else largest


def _attributes(value: Any, names: frozenset[str]) -> list[Any]:
    cls = type(value)
    if issubclass(cls, type) or type(cls) is not type:
        return []
    if issubclass(cls, tuple):
        return list(islice(tuple.__iter__(value), 4 * _MAX_ITEMS))
    members = (vars(base).get(name) for base in cls.__mro__[:-1] for name in sorted(names))
    found = []
    for member in members if hasattr(cls, "__slots__") else ():
        if type(member) is type(slice.start):
            try:
                found.append(member.__get__(value))
            except AttributeError:
                continue
    stored = stored_in(value)
    is_whole = cls is not ModuleType and len(stored) <= 8 * _MAX_ITEMS
    return [*found, *(list(stored.values()) if is_whole else map(stored.get, sorted(names)))]


def stored_in(value: Any) -> Mapping[str, Any]:
    """An object's own attributes, if they can be had without running its code."""
    cls = type(value)
    is_plain = type(cls) is type and type(cls.__getattribute__) is type(object.__init__)
    return vars(value) if is_plain and cls.__dictoffset__ else {}


def is_array(value: Any) -> bool:
    cls = type(value)
    return cls is getattr(sys.modules["numpy"], "ndarray", None) or issubclass(cls, on_device)


def _elements(array: Any) -> int:
    return int(array.size) + _ON_A_DEVICE * isinstance(array, on_device)
