"""How long some code with loops is going to take, from its text and the values that it begins with.

It is a guess, which runs nobody's code. A loop whose turns cannot be told takes for ever.
"""

import ast
import linecache
import math
import operator
from collections import ChainMap
from collections.abc import Mapping, MutableMapping
from contextlib import suppress
from functools import lru_cache
from types import CodeType
from typing import Any

from . import compiling, prospects

_OPERATION, _HELPER = 150, 200_000  # ns: one on numbers, and a call of the user's function
_HELPER_OPERATIONS, _MAX_TURNS, _MAX_SIZES = 16, 1 << 40, 32
_UNSEEN = 100_000  # elements that are expected of an array from a file or from a helper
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
_LOOPS = ast.For, ast.While


@lru_cache(maxsize=8)
def _definitions(filename: str) -> dict[tuple[str, int], list[ast.stmt]]:
    try:
        nodes: list[Any] = [compiling.parsed("".join(linecache.getlines(filename)))]
    except (SyntaxError, ValueError):
        return {}
    for node in nodes:
        nodes += *getattr(node, "body", ()), *getattr(node, "orelse", ())
    found: list[Any] = [x for x in nodes if isinstance(x, ast.FunctionDef)]
    return {(x.name, (x.decorator_list or [x])[0].lineno): x.body for x in found}


def body_of(code: CodeType) -> list[ast.stmt] | None:
    return _definitions(code.co_filename).get((code.co_name, code.co_firstlineno))


def time_of(block: list[ast.stmt], scopes: list[Mapping[str, Any]], size: int) -> float:
    """In ns, if its largest array has so many elements."""
    return _Guess(ChainMap({}, *scopes), size).block(block, False)  # type: ignore[arg-type]


_work_of = lru_cache(maxsize=1024)(prospects.of_statement)


class _Guess:
    def __init__(self, known: MutableMapping[str, Any], size: int) -> None:
        """None stands for a value that cannot be told."""
        self._known, self._size = known, size

    def block(self, statements: list[ast.stmt], is_looped: bool) -> float:
        return sum(self._statement(node, is_looped) for node in statements)

    def _statement(self, node: Any, is_looped: bool) -> float:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            return 0
        if isinstance(node, _LOOPS):
            items = self._value(node.iter) if isinstance(node, ast.For) else None
            if (turns := _length(items)) is None:
                return math.inf if _work_of(node).operations else 0
            self._bind(node.target, turns if type(items) is range else _largest(items))  # type: ignore[union-attr]
            return turns and min(turns, _MAX_TURNS) * self.block(node.body, True)
        if hasattr(node, "body"):
            return self.block([*node.body, *getattr(node, "orelse", ())], is_looped)
        work = _work_of(node)
        helpers = len(prospects.functions.keys() & work.names)
        if isinstance(node, ast.Assign):
            calls = (x for x in ast.walk(node.value) if isinstance(x, ast.Call))
            self._size = max([self._size, *map(self._elements, calls)])
            value = None if is_looped else self._value(node.value)
            for target in node.targets:
                self._bind(target, value)
            if not is_looped and (helpers or not _LOADING.isdisjoint(work.names)):
                self._size = max(self._size, _UNSEEN)
        elif isinstance(node, ast.AugAssign):
            self._bind(node.target, None)
        each = _OPERATION + self._size
        return work.operations * each + is_looped * helpers * (_HELPER + _HELPER_OPERATIONS * each)

    def _elements(self, call: ast.Call) -> int:
        """Those of the array that it makes, if that can be told."""
        name = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
        with suppress(ArithmeticError, LookupError, TypeError, ValueError):
            if name in _SHAPED:
                named = [x.value for x in call.keywords if x.arg in ("num", "shape", "size")]
                shape = self._value(named[0] if named else call.args[_SHAPED[name]])
                return int(math.prod(map(_number, shape if type(shape) is tuple else (shape,))))
            if name in ("rand", "randn"):
                return int(math.prod(_number(self._value(x)) for x in call.args))
            if name in ("meshgrid", "outer"):
                return math.prod(_length(self._value(x)) or 0 for x in call.args)
            if name == "arange":
                return _length(self._value(call)) or 0
        return 0

    def _bind(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self._known[target.id] = value
        elif isinstance(target, ast.Tuple | ast.List):
            is_known = type(value) is tuple and len(value) == len(target.elts)
            for number, part in enumerate(target.elts):
                self._bind(part, value[number] if is_known else None)

    def _value(self, node: ast.expr) -> Any:
        with suppress(ArithmeticError, LookupError, TypeError, ValueError):
            match node:
                case ast.Constant(value):
                    return value
                case ast.Name(name):
                    return self._known.get(name)
                case ast.Tuple(parts) | ast.List(parts) if ast.Starred not in map(type, parts):
                    return tuple(map(self._value, parts))
                case ast.UnaryOp(ast.USub(), operand):
                    return -_number(self._value(operand))
                case ast.BinOp(left, op, right):
                    return _OPERATORS[type(op)](*(_number(self._value(x)) for x in (left, right)))
                case ast.Attribute(owner, name):
                    return _attribute(self._value(owner), name)
                case ast.Subscript(owner, key) if type(items := self._value(owner)) is tuple:
                    return items[int(_number(self._value(key)))]
                case ast.Call(ast.Name(name) | ast.Attribute(attr=name), args):
                    return _result(name, list(map(self._value, args)))
        return None


def _result(name: str, values: list[Any]) -> Any:
    """What is only stepped through is given as a range."""
    if name in ("range", "trange"):
        return range(*(int(_number(x)) for x in values))
    if name == "arange":
        start, stop, step = map(_number, [0, *values, 1] if len(values) == 1 else [*values, 1][:3])
        return range(math.ceil((stop - start) / step))
    if name == "linspace":
        return range(int(_number(values[2])))
    if name in ("enumerate", "reversed", "tqdm", "zip"):
        return range(min(n for n in map(_length, values) if n is not None))
    if name in ("int", "round"):
        return int(_number(values[0]))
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
