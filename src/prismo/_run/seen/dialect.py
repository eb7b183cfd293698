"""Compiling the user's code so that it asks `boundary`.

The hooks are attributes of a constant, so no name is added to any scope. The rewriting is the last
step before Python's compiler, also for the twins of `fuse`, which see the code as it is written.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from operator import is_
from types import CodeType
from typing import Any

from ... import _fusion
from . import backend, boundary, doubles, extremes, modules, uncompiled, updating

_MARK = "\0prismo's hooks"
_PACKAGES = "numpy", "pylab", "matplotlib"
"""What is imported from these may have a mirror."""
_NEVER_RUN = "annotation", "returns", "type_params"
"""These fields may be kept as text."""
_PROTOCOLS = {
    "__array__": "answering",
    "__array_function__": "overriding",
    "__array_ufunc__": "overriding",
}
"""The methods that NumPy itself calls, each with its hook."""
_ASKING = frozenset(("False_", "True_", "__class__", "type"))
"""A comparison with one of these may be about identity."""
_TAKING_ANYTHING = frozenset(
    "abs enumerate float int len max min print range round str sum super zip".split()
)


class Dialect(_fusion.Dialect):
    call, subscribed, classed = map(
        staticmethod, (boundary.call, boundary.subscribed, boundary.classed)
    )
    mirrored, starred = staticmethod(modules.mirrored), staticmethod(boundary.starred)
    matched, decorating = staticmethod(boundary.matched), staticmethod(boundary.decorating)
    answering, overriding = staticmethod(boundary.answering), staticmethod(boundary.overriding)
    operand, updated = staticmethod(updating.operand), staticmethod(updating.updated)

    def compiled(
        self, tree: ast.AST, filename: str, mode: str = "exec", flags: int = 0
    ) -> CodeType:
        if filename != "<fused>":
            uncompiled.TREES.setdefault(filename, []).append((tree, mode, flags))
            if not backend.chosen.has_doubles:
                extremes.note(tree)
                doubles.note(tree)
        new: Any = _rewritten(tree)
        return self._bound(compile(new, filename, mode, flags, dont_inherit=True))

    def _bound(self, code: CodeType) -> CodeType:
        constants = (
            self._bound(x) if type(x) is CodeType else self if type(x) is str and x == _MARK else x
            for x in code.co_consts
        )
        return code.replace(co_consts=tuple(constants))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, ()


DIALECT = Dialect()


class _Plain:
    """The hooks of code that has been sent to a process which has no device."""

    call = partial
    subscribed = matched = decorating = classed = mirrored = staticmethod(lambda value: value)
    answering = overriding = updated = mirrored
    operand = staticmethod(lambda target, value: value)


def _unpickled() -> Any:
    return DIALECT if backend.is_chosen() else _Plain


def _rewritten(tree: ast.AST) -> ast.AST:
    """A tree that shares the unchanged nodes. A long formula is too deep for recursion."""
    done: dict[int, Any] = {}
    with_type: set[int] = set()
    """The nodes in which the class or the identity of something is asked for."""
    waiting: list[tuple[ast.AST, list[ast.AST] | None]] = [(tree, None)]
    while waiting:
        node, children = waiting.pop()
        if children is not None:
            is_asking = getattr(node, "attr", None) in _ASKING or getattr(node, "id", "") in _ASKING
            if is_asking or (with_type and not with_type.isdisjoint(map(id, children))):
                with_type.add(id(node))
            is_same = all(done[id(child)] is child for child in children)
            new = node if is_same else _rebuilt(node, done)
            done[id(node)] = _changed(new, id(node) in with_type) if children else new
        elif id(node) not in done:
            waiting.append((node, children := _children(node)))
            waiting += [(child, None) for child in children]
    return done[id(tree)]  # type: ignore[no-any-return]


def _fields(node: ast.AST) -> Iterator[tuple[str, Any]]:
    return (pair for pair in ast.iter_fields(node) if pair[0] not in _NEVER_RUN)


def _children(node: ast.AST) -> list[ast.AST]:
    values = (x for _, v in _fields(node) for x in (v if type(v) is list else (v,)))
    return [x for x in values if isinstance(x, ast.AST) and x._fields]


def _rebuilt(node: ast.AST, done: dict[int, Any]) -> Any:
    changes = {}
    for name, value in _fields(node):
        if type(value) is list:
            parts = (done.get(id(x), x) for x in value)
            new = [x for part in parts for x in (part if type(part) is list else (part,))]
            if len(new) != len(value) or not all(map(is_, new, value)):
                changes[name] = new
        elif (new := done.get(id(value), value)) is not value:
            changes[name] = new
    return _copied(node, **changes) if changes else node


def _copied(node: ast.AST, **changes: Any) -> Any:
    new = ast.AST.__new__(type(node))
    vars(new).update(vars(node), **changes)
    return new


def _changed(node: Any, asks_for_type: bool) -> Any:
    """A node, or a list of statements, in the place of one whose children have been seen to."""
    match node:
        case ast.Call(func, args, keywords) if (args or keywords) and _may_be_foreign(func):
            prepared = _copied(node, func=_hook(node, "call"), args=[func, *args])
            return _copied(node, func=prepared, args=[], keywords=[])
        case ast.Subscript(owner, key) if type(node.ctx) is ast.Store or _may_hold_arrays(key):
            return _copied(node, value=_through("subscribed", owner))
        case ast.AugAssign(ast.Name() as target, _, value) if type(value) is not ast.Constant:
            given = [_copied(target, ctx=ast.Load()), value]
            return _copied(node, value=_placed(value, ast.Call(_hook(value, "operand"), given, [])))
        case ast.AugAssign(ast.Attribute(owner) | ast.Subscript(owner) as target, _, value):
            if type(value) is not ast.Constant:
                return _copied(node, target=_copied(target, value=_through("updated", owner)))
        case ast.Compare(left, _, others) if asks_for_type:
            left, *others = (_through("classed", x) for x in (left, *others))
            return _copied(node, left=left, comparators=others)
        case ast.Match(subject, cases) if any(_names_ndarray(x.pattern) for x in cases):
            return _copied(node, subject=_through("matched", subject))
        case ast.FunctionDef(name, decorator_list=[]) if name in _PROTOCOLS:
            return _copied(node, decorator_list=[_hook(node, _PROTOCOLS[name])])
        case ast.FunctionDef(decorator_list=[_, *_]) | ast.ClassDef(decorator_list=[_, *_]):
            decorators = [_through("decorating", x) for x in node.decorator_list]
            return _copied(node, decorator_list=decorators)
        case ast.Import(aliases):
            names = [x.asname or _top(x.name) for x in aliases if _top(x.name) in _PACKAGES]
            return [node, *(_rebinding(node, name) for name in names)]
        case ast.ImportFrom(module, aliases) if not node.level and _top(module or "") in _PACKAGES:
            return [node, *(_rebinding(node, x.asname or x.name) for x in aliases)]
    return node


def _names_ndarray(pattern: ast.pattern) -> bool:
    return any(getattr(x, "attr", getattr(x, "id", "")) == "ndarray" for x in ast.walk(pattern))


def _top(module: str) -> str:
    return module.partition(".")[0]


def _may_be_foreign(function: ast.expr) -> bool:
    if isinstance(function, ast.Name):
        return function.id not in _TAKING_ANYTHING
    while isinstance(function, ast.Attribute):
        function = function.value
    # No program has such a name, so it is one of `fuse`'s own.
    return not (isinstance(function, ast.Name) and function.id.startswith(".f"))


def _may_hold_arrays(key: ast.expr) -> bool:
    if isinstance(key, ast.Tuple):
        return any(map(_may_hold_arrays, key.elts))
    operand = key.operand if isinstance(key, ast.UnaryOp) else key
    return not isinstance(operand, ast.Constant | ast.Slice)


def _placed(place: ast.AST, node: Any) -> Any:
    return ast.copy_location(node, place)


def _hook(place: ast.AST, name: str) -> Any:
    return _placed(place, ast.Attribute(_placed(place, ast.Constant(_MARK)), name, ast.Load()))


def _through(hook: str, value: ast.expr) -> Any:
    return _placed(value, ast.Call(_hook(value, hook), [value], []))


def _rebinding(place: ast.stmt, name: str) -> Any:
    if name == "*":
        call = _placed(place, ast.Call(_hook(place, "starred"), [], []))
        return _placed(place, ast.Expr(call))
    target, value = (_placed(place, ast.Name(name, ctx)) for ctx in (ast.Store(), ast.Load()))
    return _placed(place, ast.Assign([target], _through("mirrored", value)))
