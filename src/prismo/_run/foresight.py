"""How long some code with loops is going to take, from its text and the values that it begins with.

It is a guess, which runs nobody's code. A loop whose turns cannot be told takes for ever.
"""

import ast
import builtins
import linecache
import math
import operator
import sys
from collections import ChainMap
from collections.abc import Mapping, MutableMapping
from contextlib import suppress
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from .._values.standins import texts
from . import compiling, habits, obstacles, prospects

_OPERATION, _ON_ARRAYS = 150, 450  # ns: one on numbers, and what NumPy takes more to begin one
_HELPER_OPERATIONS, _MAX_TURNS, _MAX_SIZES = 16, 1 << 40, 32
_UNSEEN = 100_000  # elements that are expected of an array from a file or from a helper
_OBSTRUCTED = 1 / 16  # of the time of a loop over small arrays, that counts if C cannot have it
_HINDERED = 1 / 4  # the same for modest ones, on which kernels still gain a little
_LOADING = frozenset(
    "File fromfile genfromtxt imread load loadmat loadtxt open read read_csv".split()
)
# For a function that makes an array, the place of its shape.
_SHAPED = dict.fromkeys("empty full ones random standard_normal zeros".split(), 0)
_SHAPED |= dict.fromkeys("integers linspace logspace normal randint uniform".split(), 2)
_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: math.pow,
}
_FUNCTIONS: dict[str, Any] = {f.__name__: f for f in (abs, float, int, max, min, round)}
_FUNCTIONS |= {name: getattr(math, name) for name in ("ceil", "floor", "log", "log2", "sqrt")}
_LOOPS = ast.For, ast.While
_ORDERS = ast.Lt, ast.LtE, ast.Gt, ast.GtE


class Times(NamedTuple):
    """In ns."""

    whole: float
    own: float
    """Without what its helpers may hide, which their own gates count."""


@lru_cache(maxsize=8)
def _definitions(filename: str) -> dict[tuple[str, int], list[ast.stmt]]:
    try:
        lines = texts.get(filename) or linecache.getlines(filename)
        nodes: list[Any] = [compiling.parsed("".join(lines))]
    except (SyntaxError, ValueError):
        return {}
    for node in nodes:
        nodes += *getattr(node, "body", ()), *getattr(node, "orelse", ())
    found: list[Any] = [x for x in nodes if isinstance(x, ast.FunctionDef)]
    return {(x.name, (x.decorator_list or [x])[0].lineno): x.body for x in found}


def body_of(code: CodeType) -> list[ast.stmt] | None:
    return _definitions(code.co_filename).get((code.co_name, code.co_firstlineno))


def time_of(block: list[ast.stmt], scopes: list[Mapping[str, Any]], size: int) -> Times:
    """If its largest array has so many elements."""
    absent = {name for name, value in [*scopes[0].items()] if value is None}
    guess = _Guess(ChainMap({}, *scopes), size, absent)  # type: ignore[arg-type]
    own = guess.block(block, 0)
    return Times(own + guess.hidden, own)


_work_of = lru_cache(maxsize=1024)(prospects.of_statement)


class _Guess:
    def __init__(self, known: MutableMapping[str, Any], size: int, absent: set[str]) -> None:
        """None stands for a value that cannot be told."""
        self._known, self._size = known, size
        self._absent = absent
        """The variables that really are None."""
        self._unseen = 0
        """How many elements more an array from a helper may have."""
        self._arrays: set[str] = set()
        """The variables that may have come to hold arrays."""
        self._share = 1.0
        """What counts of the present statement's time."""
        self.hidden = 0.0

    def block(self, statements: list[ast.stmt], turns: float) -> float:
        """For so many turns of the loops around it, or 0 if there are none."""
        return sum(self._statement(node, turns) for node in statements)

    def _statement(self, node: Any, turns: float) -> float:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            if self._meets_arrays(node):
                self._arrays.add(node.name)
            return 0
        if isinstance(node, ast.Import | ast.ImportFrom):
            self._arrays.update(x.asname or x.name.partition(".")[0] for x in node.names)
        if isinstance(node, _LOOPS):
            return self._loop(node, turns)
        if hasattr(node, "body"):
            if isinstance(node, ast.With) and not turns:
                self._meets_arrays(node)
            return self.block([*node.body, *getattr(node, "orelse", ())], turns)
        work = _work_of(node)
        helpers = self._helpers(work)
        if not turns:
            self._meets_arrays(node)
        if isinstance(node, ast.Assign):
            self._size = max([self._size, *map(self._elements, _calls_in(node.value))])
            if not turns:
                self._expect(work, helpers)
            value = None if turns else self._value(node.value)
            for target in node.targets:
                self._bind(target, value)
        elif isinstance(node, ast.AugAssign | ast.AnnAssign):
            self._bind(node.target, None)
        count = work.operations * (turns or 1) + turns * len(helpers) * _HELPER_OPERATIONS
        inside = turns * sum(map(prospects.time_in, helpers))
        self.hidden += count * self._unseen + inside * self._share
        calls = (work.operations - work.indexing) * turns * (self._size > 1)
        time = count * (_OPERATION + self._size) + calls * _ON_ARRAYS
        return time * (self._share if self._size < prospects.MODEST else 1)

    def _helpers(self, work: prospects.Work) -> set[str]:
        """Those that it calls or passes on. A variable may have the name of some other file's."""
        named = (x for x in work.variables if type(self._known.get(x)) is FunctionType)
        return prospects.functions.keys() & work.called.union(named)

    def _loop(self, node: ast.For | ast.While, outer: float) -> float:
        if outer:
            return self._repeated(node, outer)
        work, whole, time = _work_of(node), self._size, 0.0
        self._size = min(whole, self._size_in(node))
        # C also takes the numbers in a list.
        if self._meets_arrays(node) or work.is_numeric or habits.cuts(node):
            time = self._repeated(node, 1)
        self._known.update(dict.fromkeys(work.variables.intersection(habits.changed(node))))
        self._size = max(whole, self._size)
        return time

    def _size_in(self, loop: ast.For | ast.While) -> int:
        """Less than that of its arrays, if it only takes rows or elements of them."""
        work, known = _work_of(loop), self._known
        is_blind = any(known.get(x) is None for x in work.variables & self._arrays)
        is_blind |= prospects.may_make_arrays(self._helpers(work), known)
        if is_blind or prospects.on_device or work.creates():
            return self._size
        arrays = {x: known[x] for x in work.variables if prospects.is_array(known.get(x))}
        if not (cuts := {x: axes for x, axes in habits.cuts(loop).items() if x in arrays}):
            return self._size
        others = work._replace(variables=work.variables - cuts.keys())
        parts = (
            math.prod(n for axis, n in enumerate(arrays[x].shape) if axis not in axes)
            for x, axes in cuts.items()
        )
        return prospects.size_for(others, (), known, max(parts))

    def _repeated(self, node: ast.For | ast.While, outer: float) -> float:
        is_small = self._size < prospects.LEAST and not prospects.on_device
        is_modest = self._size < prospects.MODEST and not prospects.on_device
        counted = _OBSTRUCTED if is_small else _HINDERED
        counted = counted if is_modest and obstacles.has_one(node, self._value) else 1
        if isinstance(node, ast.For):
            turns = _length(items := self._value(node.iter))
            self._bind(node.target, turns if type(items) is range else _largest(items))
        else:
            turns = self._turns(node, node.test)
        if turns is None:
            work = _work_of(node)
            is_flat = not any(isinstance(x, _LOOPS) for part in node.body for x in ast.walk(part))
            if is_small and is_flat and obstacles.reads_text(node) and not work.names & _LOADING:
                return 0
            return math.inf if work.looped or self._helpers(work) else 0
        share, self._share = self._share, counted
        time = turns and self.block(node.body, min(turns * outer, _MAX_TURNS))
        self._share = share
        return time

    def _turns(self, loop: ast.While, test: ast.expr) -> int | None:
        """The most, if the test compares a limit with a counter that each turn steps."""
        match test:
            case ast.BoolOp(ast.And(), parts):
                found = (self._turns(loop, part) for part in parts)
                return min((n for n in found if n is not None), default=None)
            case ast.Compare(left, [op], [right]) if type(op) in _ORDERS:
                return self._steps(loop, left, right) or self._steps(loop, right, left)
        return None

    def _steps(self, loop: ast.While, counter: ast.expr, limit: ast.expr) -> int | None:
        name = getattr(counter, "id", None) or getattr(counter, "attr", "")
        if (found := habits.step_of(loop, counter)) is None:
            return None
        (sign, step), changed = found, habits.changed(loop)
        is_even = prospects.of_statement(ast.Expr(ast.Tuple([limit, step]))).names.isdisjoint(
            changed
        )
        if is_even and changed.count(name) == 1 and not habits.may_skip(loop):
            gap = ast.BinOp(ast.BinOp(limit, ast.Sub(), counter), ast.Div(), step)
            with suppress(ArithmeticError, TypeError, ValueError):
                turns = _number(self._value(gap)) * sign
                return int(turns) + 1 if turns > 0 else None
        return None

    def _meets_arrays(self, node: ast.stmt) -> bool:
        """If a statement may, then any of its variables may hold one afterwards."""
        work, known = _work_of(node), self._known
        is_so = not self._arrays.isdisjoint(work.variables) or work.may_meet_arrays(known)
        if is_so:
            self._arrays |= work.variables - vars(builtins).keys()
        return is_so

    def _expect(self, work: prospects.Work, helpers: set[str]) -> None:
        """An assignment may get an array that cannot be seen from here."""
        if (helpers and not self._size) or not _LOADING.isdisjoint(work.names):
            self._size = max(self._size, _UNSEEN)
        elif prospects.may_make_arrays(helpers, self._known):
            self._unseen = max(_UNSEEN - self._size, 0)

    def _elements(self, call: ast.Call) -> int:
        """Those of the array that it makes, if that can be told."""
        with suppress(ArithmeticError, LookupError, TypeError, ValueError):
            if (shape := self._shape(call)) is not None:
                return math.prod(shape)
            if (name := prospects.last_name(call.func)) in ("meshgrid", "outer"):
                return math.prod(_length(self._value(x)) or 0 for x in call.args)
            if name == "arange":
                return _length(self._value(call)) or 0
        return 0

    def _shape(self, call: ast.Call) -> tuple[int, ...] | None:
        if (name := prospects.last_name(call.func)) in _SHAPED:
            named = [x.value for x in call.keywords if x.arg in ("num", "shape", "size")]
            shape = self._value(named[0] if named else call.args[_SHAPED[name]])
        elif name in ("rand", "randn"):
            shape = tuple(map(self._value, call.args))
        else:
            return None
        return tuple(int(_number(n)) for n in (shape if type(shape) is tuple else (shape,)))

    def _bind(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self._known[target.id] = value
            self._absent.discard(target.id)
        elif isinstance(target, ast.Attribute) and isinstance(target.value, ast.Name):
            self._known[f"{target.value.id}.{target.attr}"] = value
        elif isinstance(target, ast.Tuple | ast.List):
            is_known = type(value) is tuple and len(value) == len(target.elts)
            for number, part in enumerate(target.elts):
                self._bind(part, value[number] if is_known else None)

    def _value(self, node: ast.expr) -> Any:
        with suppress(ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            match node:
                case ast.Constant(value):
                    return value
                case ast.Name(name):
                    return self._known.get(name)
                case ast.Tuple(parts) | ast.List(parts) if ast.Starred not in map(type, parts):
                    return tuple(map(self._value, parts))
                case ast.UnaryOp(ast.USub(), operand):
                    return -_number(self._value(operand))
                case ast.BoolOp(ast.Or(), [first, default]):  # A parameter may be left out.
                    given = self._value(first)
                    is_left_out = given is None and getattr(first, "id", "") in self._absent
                    return self._value(default) if is_left_out else _number(given) or None
                case ast.BinOp(left, op, right):
                    return _OPERATORS[type(op)](*(_number(self._value(x)) for x in (left, right)))
                case ast.Attribute(ast.Name(holder), name) if f"{holder}.{name}" in self._known:
                    return self._known[f"{holder}.{name}"]
                case ast.Attribute(owner, name):
                    return _attribute(self._value(owner), name)
                case ast.Subscript(owner, key) if type(items := self._value(owner)) is tuple:
                    return items[int(_number(self._value(key)))]
                case ast.Subscript(owner, key) if prospects.is_array(items := self._value(owner)):
                    keys = tuple(map(self._key, getattr(key, "elts", [key])))
                    part = _shaped(items.shape)[keys]
                    return part if part.ndim else None
                case ast.Call() if (shape := self._shape(node)) is not None:
                    return _shaped(shape)
                case ast.Call(ast.Name(name) | ast.Attribute(attr=name), args):
                    return _result(name, list(map(self._value, args)))
        return None

    def _key(self, node: ast.expr) -> int | slice:
        if not isinstance(node, ast.Slice):
            return -bool(_number(self._value(node)))  # Any place gives the same shape.
        ends = node.lower, node.upper, node.step
        return slice(*(x and int(_number(self._value(x))) for x in ends))


def _shaped(shape: tuple[int, ...]) -> Any:
    """An array that takes no memory."""
    return sys.modules["numpy"].broadcast_to(0, shape)


@lru_cache(maxsize=1024)
def _calls_in(node: ast.expr) -> list[ast.Call]:
    return [x for x in ast.walk(node) if isinstance(x, ast.Call)]


def _result(name: str, values: list[Any]) -> Any:
    """What is only stepped through is given as a range."""
    if name in ("range", "trange"):
        return range(*(int(_number(x)) for x in values))
    if name == "arange":
        start, stop, step = map(_number, [0, *values, 1] if len(values) == 1 else [*values, 1][:3])
        return range(math.ceil((stop - start) / step))
    if name in ("enumerate", "reversed", "tqdm", "zip"):
        return range(min(n for n in map(_length, values) if n is not None))
    if name in _FUNCTIONS:
        return _FUNCTIONS[name](*map(_number, values))
    return _length(values[0]) if name == "len" else None


def _largest(items: Any) -> float | None:
    """Of a few numbers, such as the sizes that a program tries in turn."""
    is_few = type(items) in (list, tuple) and 0 < len(items) <= _MAX_SIZES
    return max(items) if is_few and all(type(x) in (int, float) for x in items) else None


def _number(value: Any) -> float:
    if type(value) not in (int, float):
        raise TypeError("not a number")
    return value  # type: ignore[no-any-return]


def _length(value: Any) -> int | None:
    if prospects.is_array(value):
        return int(value.shape[0]) if value.ndim else None
    if type(value) is range:
        return max(-((value.start - value.stop) // value.step), 0)
    return len(value) if type(value) in (list, tuple, dict, str) else None


def _attribute(owner: Any, name: str) -> Any:
    if prospects.is_array(owner):
        return getattr(owner, name) if name in ("shape", "size") else None
    return prospects.stored_in(owner).get(name)
