"""Code that reads its caller's variables by name, as `pandas.eval` does, must find real arrays."""

import ast
import builtins
import ctypes
import inspect
import sys
from collections import Counter, deque
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache, partial
from types import BuiltinFunctionType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ..trace.memory import ALONE
from ..trace.pending import Pending, Spent
from ..trace.recorder import Recorder
from .walking import walk

HOOKS = ".fuse"
"""A twin's first free variable. No name in a program can be this one, and it sorts before all."""
PEEKING = frozenset("bmat breakpoint eval evaluate exec f_locals query set_trace".split())
"""A function that uses one of these names keeps real arrays in all its variables."""

_FRAMES = PEEKING | {"currentframe", "f_back"}
_INSPECTING = frozenset("bdb code inspect pdb traceback".split())
_TRUSTED = frozenset(
    """array_api_compat array_api_extra array_api_strict cupy cupyx dask jax matplotlib mlx numpy
    prismo scipy torch tqdm""".split()
)
_BUILTINS = breakpoint, eval, exec, locals, sys._getframe
_ORDINARY = frozenset(name for owner in (np, np.ndarray, dict, list, deque) for name in dir(owner))


def may_peek(f: Any) -> bool:
    """Whether a callable may look at the variables of those who call it."""
    while type(f) is MethodType or type(f) is partial:
        f = f.__func__ if type(f) is MethodType else f.func
    if type(f) is BuiltinFunctionType:
        return f in _BUILTINS
    if type(f) is FunctionType:
        code, package = f.__code__, str(f.__globals__.get("__name__")).partition(".")[0]
        is_peeking = code.co_name in PEEKING or not _FRAMES.isdisjoint(code.co_names)
        is_own = package not in _TRUSTED and package not in sys.stdlib_module_names
        return _is_unknown(package) or (is_peeking and (is_own or code.co_name == "bmat"))
    module = (f if issubclass(type(f), type) else type(f)).__module__
    return type(module) is not str or _is_unknown(module.partition(".")[0])


@lru_cache(maxsize=1024)
def _is_unknown(package: str) -> bool:
    if package in sys.stdlib_module_names or package in _TRUSTED:
        return package in _INSPECTING
    return is_installed(package, str(getattr(sys.modules.get(package), "__file__", "")))


@lru_cache(maxsize=4096)
def is_installed(package: str, filename: str) -> bool:
    folders = filename.replace("\\", "/").split("/")
    is_added = not {"site-packages", "dist-packages"}.isdisjoint(folders)
    return is_added or package in sys.stdlib_module_names


def may_call_peeker(node: ast.AST, scope: Mapping[str, Any], inner: Collection[str]) -> bool:
    """The same for the calls in some code, as far as can be told before it runs.

    `scope` has what is known of its names, and `inner` those of its own functions.
    """
    for call in (x for x in walk(node) if isinstance(x, ast.Call)):
        if (f := _resolved(call.func, scope)) is not None:
            is_risky = may_peek(f)
        elif isinstance(call.func, ast.Attribute):
            parts = (x for arg in (*call.args, *call.keywords) for x in walk(arg))
            has_text = any(isinstance(x, ast.Constant) and type(x.value) is str for x in parts)
            is_risky = has_text and call.func.attr not in _ORDINARY
        else:
            is_risky = getattr(call.func, "id", None) not in inner
        if is_risky:
            return True
    return False


def _resolved(node: ast.expr, scope: Mapping[str, Any]) -> Any:
    if isinstance(node, ast.Name):
        return scope.get(node.id, vars(builtins).get(node.id))
    owner = _resolved(node.value, scope) if isinstance(node, ast.Attribute) else None
    return vars(owner).get(node.attr) if type(owner) is ModuleType else None  # type: ignore[attr-defined]


def expose(session: object, recorder: Recorder) -> None:
    """Give real values to the variables of the twins in progress."""
    found: list[tuple[FrameType, dict[str, Any]]] = []
    for frame, variables in _twins(session):
        held = {name: x.value if type(x) is Spent else x for name, x in variables if _waits(x)}
        found.append((frame, held))
    del variables  # It has the values that were made a moment ago too.
    recorder.flush()
    for frame, held in found:
        scope = frame.f_locals
        scope.update({name: x.array for name, x in held.items() if x.array is not None})
        if sys.version_info < (3, 13):  # It is a copy.
            ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), 0)
            if {"locals", "vars"}.isdisjoint(frame.f_code.co_names):
                scope.clear()  # Or it would keep the arrays alive.


def settle(is_between_statements: bool) -> None:
    """After a flush, put real values in the variables of the innermost twin."""
    frame: Any = inspect.currentframe()
    while frame.f_code.co_freevars[:1] != (HOOKS,):
        frame = frame.f_back
    scope = frame.f_locals
    done = {
        name: x.array
        for name, x in scope.items()
        if type(x) is Pending and x.array is not None and name[0] != "."
    }
    if sys.version_info >= (3, 13):
        # From 3.14 a frame keeps what is overwritten, in case its stack has borrowed that.
        alone = _held_only_here([scope[name] for name in done]) if is_between_statements else []
        scope.update(done)
        for pending in alone:
            pending.array = None
        return
    # It is a copy. What it lacks stays as it is, and what it keeps would stay alive.
    scope.clear()
    if done:
        scope.update(done)
        ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), 0)
        scope.clear()


def _held_only_here(values: list[Pending]) -> list[Pending]:
    """Of the values of some variables, those that nothing else refers to."""
    names, counts = Counter(map(id, values)), list(map(sys.getrefcount, values))
    pairs = zip(values, counts, strict=True)
    return [x for x, count in pairs if count == ALONE - 1 + 2 * names[id(x)]]


def _waits(value: Any) -> bool:
    return type(value) is Pending or (type(value) is Spent and value.value is not None)


def _twins(session: object) -> Iterator[tuple[FrameType, list[tuple[str, Any]]]]:
    frame = inspect.currentframe()
    while (frame := frame and frame.f_back) is not None:
        if frame.f_code.co_freevars[:1] == (HOOKS,):
            if (variables := frame.f_locals)[HOOKS] is not session:
                return
            yield frame, [pair for pair in variables.items() if pair[0][0] != "."]
