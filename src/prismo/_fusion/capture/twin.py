"""A function's twin: the same code on the same globals and cells, with hooks in it.

Nothing is patched and nothing is searched for. An array is met where it is used.
"""

from __future__ import annotations

import ast
import inspect
from contextlib import suppress
from functools import cache, partial
from types import CellType, CodeType, FunctionType
from typing import Any

from ..._values import standins
from ..._values.collector import uncollected
from ..ir.graph import Place
from ..stack import headroom
from . import source
from .frames import HOOKS, PEEKING, may_call_peeker
from .liveness import Liveness, Names, bindings
from .rewrite_expressions import at, changed
from .rewrite_statements import Statements
from .walking import classes, forget, parts

RUNS_LATER = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_MAX_KNOWN = 4096
_NOTES: dict[type[Any], str] = {
    ast.FunctionDef: "returns",
    ast.AsyncFunctionDef: "returns",
    ast.arg: "annotation",
}

# By the code's `id`, since hashing it reads all of it. The code itself keeps that `id` taken.
_known: dict[int, tuple[CodeType, CodeType | None]] = {}


def code_of(function: FunctionType) -> CodeType | None:
    """The twin's code; None for a generator, a coroutine, or a function with no source."""
    code = standins.original(function.__code__)
    if (entry := _known.get(id(code))) is None:
        if len(_known) >= _MAX_KNOWN:
            _known.clear()
        try:
            with headroom(), uncollected():
                new = None if code.co_flags & RUNS_LATER else _rewritten(function)
        except (RecursionError, AttributeError, SyntaxError):
            new = None  # It is nested too deeply, or has syntax from a later Python.
        finally:
            forget()
        entry = _known[id(code)] = code, new
    return entry[1]


def runs_later(f: Any) -> bool:
    while isinstance(f, partial):
        f = f.func
    return bool(getattr(getattr(f, "__code__", None), "co_flags", 0) & RUNS_LATER)


def bound(function: FunctionType, code: CodeType, hooks: CellType) -> FunctionType:
    cells = (hooks, *(function.__closure__ or ()))
    twin = FunctionType(code, function.__globals__, None, function.__defaults__, cells)
    if code.co_kwonlyargcount:
        twin.__kwdefaults__ = function.__kwdefaults__
    return twin


def _rewritten(function: FunctionType) -> CodeType | None:
    if (found := source.definition(function)) is None:
        return None
    (node, owner), code = found, standins.original(function.__code__)
    statements: Any = node.body
    if isinstance(node, ast.Lambda):
        statements = [at(node.body, ast.Return(node.body))]
    parameters = [x.arg for x in ast.iter_child_nodes(node.args) if isinstance(x, ast.arg)]
    # From Python 3.12, the code also lists the variables of its comprehensions.
    own = {*parameters, *(name for part in statements for name in bindings(part))}
    own |= {f"_{(owner or '').lstrip('_')}{name}" for name in own if name.startswith("__")}
    shared = {*code.co_cellvars, *code.co_freevars, *_globals(node), *_in_annotations(node)}
    is_peeking = _peeks(node)
    private = frozenset(() if is_peeking else own.intersection(code.co_varnames) - shared)

    scope = function.__globals__ | dict.fromkeys((*own, *code.co_freevars))
    for variable, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It is empty.
            scope[variable] = cell.cell_contents
    inner_names = [x.name for x in parts(node, ast.FunctionDef)]

    @cache
    def unseen(part: ast.AST) -> Names:
        is_risky = ast.Call in classes(part) and may_call_peeker(part, scope, inner_names)
        return frozenset(own if is_risky else ())

    file = Place(code.co_filename, 0, str(function.__globals__.get("__name__")))
    rewriter = Statements(private, owner, Liveness(statements, unseen), file)

    arguments = node.args
    named = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
    bare = {
        field: [changed(a, annotation=None) for a in getattr(arguments, field)]
        for field in ("posonlyargs", "args", "kwonlyargs")
    } | {
        field: (a := getattr(arguments, field)) and changed(a, annotation=None)
        for field in ("vararg", "kwarg")
    }
    bare |= {"defaults": [], "kw_defaults": [None] * len(arguments.kwonlyargs)}

    # A caller's twin may pass a `Pending`, which only a private variable can keep.
    body: list[ast.stmt] = []
    for name in (at(a, ast.Name(a.arg, ast.Load())) for a in named):
        if not rewriter.is_private(name):
            kept = rewriter.hook("keep", name, name)
            body.append(at(name, ast.Assign([changed(name, ctx=ast.Store())], kept)))
    body += rewriter.function(parameters, statements, is_peeking)

    # Around it go scopes that give it the same free variables, and the same private names.
    module = ast.parse("class _:\n def _(_):\n  def _(): pass")
    enclosing: Any = module.body[0]
    outer = enclosing.body[0]
    outer.args.args = [at(outer, ast.arg(name)) for name in (HOOKS, *code.co_freevars)]
    inner = changed(outer.body[0], name=".twin", args=changed(arguments, **bare), body=body)
    outer.body = [at(node, inner)]
    inner.lineno = code.co_firstlineno
    if code.co_freevars:  # Some are used only by what was left out, such as an annotation.
        used: Any = [at(node, ast.Name(name, ast.Load())) for name in code.co_freevars]
        never: Any = [at(node, ast.Expr(at(node, ast.Tuple(used, ast.Load()))))]
        body.append(at(node, ast.If(at(node, ast.Constant(False)), never, [])))
    enclosing.name = owner or "_"
    module.body = [enclosing if owner else outer]
    whole = source.compiled(module, code.co_flags & source.FUTURE_FLAGS, source.dialect_of(code))
    twin = next(found for found in source.codes_in(whole) if found.co_name == ".twin")
    if twin.co_freevars != (HOOKS, *code.co_freevars):
        return None
    twin = _restored(twin, list(source.codes_in(code)), rewriter.constants)
    inner_codes = standins.inner(function.__code__)
    constants = tuple(inner_codes.get(id(x), x) for x in twin.co_consts)
    return twin.replace(co_name=code.co_name, co_qualname=code.co_qualname, co_consts=constants)


def _peeks(node: ast.AST) -> bool:
    bare = [getattr(x.func, "id", None) for x in parts(node, ast.Call) if not x.args]
    names = [x.id for x in parts(node, ast.Name)] + [x.attr for x in parts(node, ast.Attribute)]
    return "locals" in bare or "vars" in bare or not PEEKING.isdisjoint(names)


def _globals(node: ast.AST) -> list[str]:
    return [name for part in parts(node, ast.Global) for name in part.names]


def _in_annotations(node: ast.AST) -> list[str]:
    """An inner function's annotations are not rewritten."""
    notes = [getattr(x, field) for cls, field in _NOTES.items() for x in parts(node, cls)]
    return [x.id for note in notes if note for x in parts(note, ast.Name)]


def _identity(code: CodeType) -> tuple[Any, ...]:
    """What tells inner functions apart, whether or not the compiler has seen the imports."""
    places = frozenset((line, column) for line, _, column, _ in code.co_positions())
    ends = max(
        ((end, after) for _, end, _, after in code.co_positions() if end and after), default=None
    )
    start = min((place for place in places if place[0] and place[1]), default=None)
    return code.co_name, code.co_firstlineno, code.co_freevars, start, ends


def _restored(code: CodeType, originals: list[CodeType], given: dict[str, Any]) -> CodeType:
    """Put in the constants, the file's name, and the very code of inner functions and classes."""

    def restore(constant: Any) -> Any:
        if not isinstance(constant, CodeType):
            return given.get(constant, constant) if type(constant) is str else constant
        if HOOKS not in constant.co_freevars:
            near = [c for c in originals if c.co_firstlineno == constant.co_firstlineno]
            like = [c for c in near if _identity(c) == _identity(constant)]
            # Without columns, lambdas on one line differ only in their code.
            if like := like if len(like) == 1 else [c for c in like if c == constant]:
                return like[0]
        return _restored(constant, originals, given)

    constants = tuple(map(restore, code.co_consts))
    return code.replace(co_consts=constants, co_filename=originals[0].co_filename)
