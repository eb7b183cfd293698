"""How a function of the user's comes to be fused, whoever calls it.

The function is Python's own object, but it is born with a *gate* for its code. That has the same
name, parameters, cells and place, and asks what to call: the plain code, or the fused way once the
calls show promise. A gate that only costs time *retires*, and gives the function its own code.
"""

import ast
import atexit
import gc
import inspect
import math
import sys
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from threading import get_ident
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from .._values.standins import standing_in, steady
from . import compiling, depth, engine, foresight, prospects, tracebacks

_LATER = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_COLLECTING = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
_GATE, _DOC = ".gate", ".doc"
# Calls, after which a gate retires. It takes about a microsecond for each.
_WITHOUT_ARRAYS, _WITH_ARRAYS, _FUSED_IN_VAIN = 512, 8192, 2048
_SEARCH = 20_000  # more, which repay going through all objects to find a function
_LOOKS = 4  # each time that the calls double
_DEEP = 8  # calls of a function in progress, at which the gate's frames begin to count

_gates: weakref.WeakSet["Gate"] = weakref.WeakSet()


class Gate:
    """Threads may race here, which can only change the speed."""

    hide = staticmethod(tracebacks.hide)

    def __init__(self, code: CodeType) -> None:
        self._code = code
        self._plain: CodeType | None = None
        """The same with gates for its inner functions."""
        self._work: prospects.Work | None = None
        self._entrance: Any = None
        self._calls = self._due = self._looked = 0
        self._time = self._steady = 0.0
        """That of the plain calls, and of those since the arrays have had this size."""
        self._size = 0
        self._is_retired = False
        _gates.add(self)

    def __reduce__(self) -> Any:
        return Gate, (self._code,)

    def way(self, like: FunctionType, *values: Any) -> Callable[..., Any]:
        """`like` has the function's globals and cells."""
        if (code := self._plain) is None:
            _make_room()
            code = self._plain = within(self._code)
        function = FunctionType(code, like.__globals__, None, None, like.__closure__)
        if steady and get_ident() in steady:
            return function
        self._calls += 1
        if self._calls > self._due:
            with suppress(RecursionError):  # The function itself may still have room.
                self._look(function, values, sys._getframe(1))
        return function if self._entrance is None else self._entrance.way_for(function)

    def _look(self, function: FunctionType, values: tuple[Any, ...], frame: FrameType) -> None:
        calls = self._calls
        self._due = calls + calls // _LOOKS
        if self._is_retired:
            self._due = 4 * calls
            _restore({frame.f_code: self._code}, gc.get_referrers(frame.f_code))
            return
        if engine.is_due():
            work = self._work = self._work or _work_of(self._code)
            size = prospects.size_for(work, (*values, *_contents(function)), frame.f_globals)
            if self._entrance is not None:
                is_spent = calls > _FUSED_IN_VAIN and self._entrance.is_in_vain(size)
            elif coming := self._promise(work, size, function, values, _following(frame)):
                is_sure = prospects.is_sure(coming)
                self._entrance = engine.fusion().Entrance(function, engine.packages, is_sure)
                is_spent = False
            else:
                is_spent = calls > (_WITH_ARRAYS if size or self._time else _WITHOUT_ARRAYS)
        else:
            is_spent = calls > _WITHOUT_ARRAYS
        self._looked = calls
        # The fused way has room on the stack for its frames.
        if is_spent or (self._entrance is None and _is_deep(frame)):
            depth.discount(_DEEP * (not is_spent))  # Its frames stay, below the deeper calls.
            self._retire(calls + _SEARCH * is_spent)
            _restore({frame.f_code: self._code}, _by_name(self._code, frame.f_globals))

    def _promise(
        self, work: prospects.Work, size: int, f: FunctionType, values: Any, following: int
    ) -> float:
        """The time to come, or 0 if it does not repay fusing.

        The calls since the last look are added, as if they were like this one.
        """
        times = foresight.Times(time := work.time(size), time)
        if f.__name__ != "<lambda>" and work.has_rich_loop(size, f.__globals__):
            code = self._code
            own = dict(zip(code.co_varnames, values, strict=False))
            own |= zip(code.co_freevars, _contents(f), strict=True)
            if (body := foresight.body_of(code)) is None:
                return math.inf
            times = foresight.time_of(body, [own, f.__globals__], size)
        if size != self._size:
            self._size, self._steady = size, 0
        self._enter(prospects.forgo(size, times.own, self._calls - self._looked - 1))
        if work.repays(size, times.whole, self._time, following * self._steady):
            return max(times.whole, self._time)
        self._enter(prospects.forgo(size, times.own))
        return 0

    def _enter(self, time: float) -> None:
        self._time += time
        self._steady += time

    def _retire(self, due: int) -> None:
        self._is_retired, self._entrance, self._plain, self._due = True, None, self._code, due


@cache
def _make_room() -> None:
    """The deepest call of a recursion may be that of a gate."""
    depth.discount(_DEEP)


def _work_of(code: CodeType) -> prospects.Work:
    work = prospects.of_code(code)
    if work.looped_names and work.creates() and (body := foresight.body_of(code)):
        return work._replace(draws_numbers=prospects.draws_numbers(work.names, body))
    return work


def within(code: CodeType) -> CodeType:
    """The code of a module, a class or a function, with gates for the functions that it makes."""
    constants = [_gated(x, code) if type(x) is CodeType else x for x in code.co_consts]
    if all(new is old for new, old in zip(constants, code.co_consts, strict=True)):
        return code
    return standing_in(code.replace(co_consts=tuple(constants)), code)


def _gated(code: CodeType, outer: CodeType) -> CodeType:
    if not code.co_flags & inspect.CO_OPTIMIZED:
        return within(code)
    if not _is_wanted(code):
        return code
    # It may be made anew at each turn, as a key for sorting is, and could then never retire.
    if code.co_name == "<lambda>" and code.co_argcount < 2 and prospects.has_loop(outer):
        return code
    count, keywords = code.co_argcount, code.co_kwonlyargcount
    model = _model(
        code.co_posonlyargcount,
        count,
        code.co_varnames[count : count + keywords],
        code.co_flags & _COLLECTING,
        len(code.co_freevars),
    )
    given = {_GATE: Gate(code), _DOC: code.co_consts[0] if code.co_consts else None}
    new = model.replace(
        co_consts=tuple(given.get(x, x) if type(x) is str else x for x in model.co_consts),
        co_names=model.co_names + code.co_names,
        co_varnames=code.co_varnames[: model.co_nlocals],
        co_freevars=code.co_freevars,
        co_flags=code.co_flags,
        co_name=code.co_name,
        co_qualname=code.co_qualname,
        co_filename=code.co_filename,
        co_firstlineno=code.co_firstlineno,
    )
    return standing_in(new, code)


def _is_wanted(code: CodeType) -> bool:
    is_function = code.co_name == "<lambda>" or code.co_name.isidentifier()
    if code.co_flags & _LATER or not is_function or code.co_name in ("__annotate__", "__del__"):
        return False
    if any(type(x) is tuple and _has_level(x) for x in code.co_consts):
        return False  # Its warnings are for its caller's line.
    inner = (x for x in code.co_consts if type(x) is CodeType)
    return prospects.may_gain(code) or any(map(_is_wanted, inner))


def _has_level(names: tuple[Any, ...]) -> bool:
    return any(type(name) is str and name == "stacklevel" for name in names)


@cache
def _model(only: int, count: int, keywords: tuple[str, ...], flags: int, cells: int) -> CodeType:
    positional = [f"_prismo_p{n}" for n in range(count)]
    rest = ["*_prismo_rest"] * bool(flags & inspect.CO_VARARGS)
    more = ["**_prismo_more"] * bool(flags & inspect.CO_VARKEYWORDS)
    free = "".join(f"_prismo_c{n:05}, " for n in range(cells))
    parameters = [*positional[:only], *["/"] * bool(only), *positional[only:]]
    parameters += *(rest or ["*"] * bool(keywords)), *keywords, *more
    shown = ", ".join([*positional, *keywords, *(name.lstrip("*") for name in (*rest, *more))])
    passed = ", ".join([*positional, *rest, *(f"{name}={name}" for name in keywords), *more])
    tree = ast.parse(
        f"def _({free}):\n"
        f" def _({', '.join(parameters)}):\n"
        f"  {_DOC!r}\n"
        f"  try: return {_GATE!r}.way(lambda: ({free}), {shown})({passed})\n"
        f"  except: {_GATE!r}.hide(); raise"
    )
    for node in ast.walk(tree):
        if hasattr(node, "lineno"):
            vars(node).update(lineno=1, end_lineno=1, col_offset=0, end_col_offset=0)
    code = compile(tree, __file__, "exec", dont_inherit=True, optimize=0)
    for _ in range(2):
        code = next(x for x in code.co_consts if type(x) is CodeType)
    return code


def _contents(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:
            yield None


def _following(frame: FrameType) -> int:
    """A lambda is how a function with more parameters is handed to a library."""
    code = frame.f_back and frame.f_back.f_code
    is_own = code and code.co_filename in compiling.FILES and code.co_name != "<lambda>"
    return prospects.FOLLOWING if is_own else prospects.FOLLOWING_A_CALLBACK


def _is_deep(frame: Any) -> bool:
    code, count = frame.f_code, 0
    while frame is not None and count < _DEEP:
        count, frame = count + (frame.f_code is code), frame.f_back
    return count == _DEEP


def _by_name(code: CodeType, scope: dict[str, Any]) -> Iterator[Any]:
    """What lies at a function's name, and inside that."""
    first, *others = code.co_qualname.split(".")
    found = scope.get(first)
    for name in others:
        found = type.__getattribute__(found, "__dict__").get(name) if _is_class(found) else None
    for _ in range(_DEEP):
        yield found
        if type(found) is property:
            found = found.fget
        elif type(found) in (FunctionType, staticmethod, classmethod):
            found = getattr(found, "__wrapped__", None)


def _is_class(value: Any) -> bool:
    return issubclass(type(value), type)


def _restore(codes: dict[CodeType, CodeType], objects: Any) -> None:
    for x in objects:
        if type(x) is FunctionType and x.__code__ in codes:
            x.__code__ = codes[x.__code__]


def is_gate(code: CodeType) -> bool:
    return code.co_names[:2] == ("way", "hide")


def retire_all() -> None:
    """Give every function its own code back."""
    for gate in list(_gates):
        gate._retire(sys.maxsize)
    for x in gc.get_objects() if _gates else ():
        if type(x) is FunctionType and is_gate(x.__code__):
            gates = [gate for gate in x.__code__.co_consts if type(gate) is Gate]
            x.__code__ = gates[0]._code if gates else x.__code__


@atexit.register
def _let_go() -> None:
    """The collector cannot see through code, so what that holds may never be finalized.

    Python empties the globals of a module that outlives all others. So if a twin still holds them,
    they had better hold their module, and a file that the script has left open gets its data.
    """
    for gate in list(_gates):
        gate._retire(sys.maxsize)
    for module in list(sys.modules.values()) if "prismo._fusion" in sys.modules else ():
        scope = vars(module) if type(module) is ModuleType else {}
        is_users = scope.get("__file__") in compiling.FILES
        if is_users and any(type(x) is FunctionType or _is_class(x) for x in scope.values()):
            scope[".module"] = module
