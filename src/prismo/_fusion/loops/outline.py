"""A loop's or a helper's statements, in a form where each makes at most one change."""

from __future__ import annotations

import ast
import builtins
import copy
import inspect
from collections.abc import Collection, Iterable
from itertools import count
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from ..._values.standins import original
from ..capture import source
from ..capture.rewrite_expressions import at, changed
from ..capture.twin import RUNS_LATER
from .kinds import UnfitError

Block = list[ast.stmt]
Loop = ast.For | ast.While

_LIBRARIES = frozenset("cmath math np numpy".split())
_MAX_KNOWN = 1024
# These would mean something else in a piece, which is a function of its own.
_REFUSED = {
    ast.FunctionDef: "defines a function",
    ast.AsyncFunctionDef: "defines a function",
    ast.Lambda: "defines a function",
    ast.ClassDef: "defines a class",
    ast.Global: "declares a global",
    ast.Nonlocal: "declares a nonlocal",
    ast.Del: "deletes something",
}
_LAYOUT = frozenset("dtype shape strides".split())
_SEES_FRAME = frozenset("__class__ _getframe dir eval exec locals stacklevel super vars".split())


class Place(NamedTuple):
    parent: Any
    """The compound statement, or None."""
    block: Block
    number: int


class Outline:
    def __init__(
        self, body: Block, private: Collection[str], shared: Collection[str], code: CodeType
    ) -> None:
        """Other functions may see the `shared` variables. All other names are globals."""
        self.code, self.shared, self._temporaries = code, frozenset(shared), count()
        self.private = dict.fromkeys(sorted(private))
        self.places: dict[ast.stmt, Place] = {}
        self.loops: dict[Loop, int] = {}
        # A piece makes its own declarations.
        body = [node for node in body if not isinstance(node, ast.Global | ast.Nonlocal)]
        nodes = [x for node in body for x in ast.walk(node)]
        for x in nodes:
            _check(x)
        self.bound = {name for x in nodes if (name := _bound_by(x))}
        self.body = self._block(body, None)
        self.numbered = list(self.loops)
        self.pieces: dict[Any, CodeType] = {}
        self.accounts: dict[Any, Any] = {}

    def cursor(self, loop: Loop) -> tuple[str, str]:
        """The variables for what a loop goes through, and for how many turns it has begun."""
        return f".items{self.loops[loop]}", f".turns{self.loops[loop]}"

    def _block(self, statements: Block, parent: Any) -> Block:
        block = [new for old in statements for new in self._simple(old)]
        for number, node in enumerate(block):
            if isinstance(node, ast.If | Loop):
                compound: Any = changed(node)
                if isinstance(compound, Loop):
                    self.loops[compound] = len(self.loops)
                    self.private |= dict.fromkeys(self.cursor(compound))
                compound.body = self._block(node.body, compound)
                compound.orelse = self._block(node.orelse, compound)
                block[number] = compound
            self.places[block[number]] = Place(parent, block, number)
        return block

    def _simple(self, node: ast.stmt) -> Block:
        """A helper that is called by `name = f(...)` can be resumed in its middle."""
        match node:
            case ast.AnnAssign(target=ast.Name(), value=None):
                return [at(node, ast.Pass())]
            case ast.AnnAssign(target=ast.Name(), value=ast.expr() as value):
                return self._simple(at(node, ast.Assign([node.target], value)))
            case ast.Assign(targets=[target]) if self.is_private(target):
                return [node]
            case ast.Assign(targets=targets) if len(targets) > 1 or _may_be_helper(node.value):
                first, name = self._held(node.value)
                stores = (at(node, ast.Assign([target], name)) for target in targets)
                return [first, *(y for x in stores for y in self._simple(x)), _deleting(name)]
            case ast.Assign(targets=[ast.Tuple(elts=parts) | ast.List(elts=parts)]) if not (
                all(map(self.is_private, parts)) or ast.Starred in map(type, parts)
            ):
                held = [self._held(part) for part in parts]
                names = at(node, ast.Tuple([x.targets[0] for x, _ in held], ast.Store()))
                pairs = zip(parts, held, strict=True)
                stores = (at(node, ast.Assign([part], name)) for part, (_, name) in pairs)
                rest = [y for x in stores for y in self._simple(x)]
                return [changed(node, targets=[names]), *rest, _deleting(*(x for _, x in held))]
            case ast.Expr(value=value) if _may_be_helper(value):
                first, name = self._held(value)
                return [first, _deleting(name)]
            case ast.AugAssign() if self.is_private(node.target) and _may_be_helper(node.value):
                first, name = self._held(node.value)
                return [first, changed(node, value=name), _deleting(name)]
            case ast.Return(value=ast.expr() as value) if _may_be_helper(value):
                first, name = self._held(value)
                return [first, changed(node, value=name)]
            case ast.If(test=test) if _may_be_helper(test):
                first, name = self._held(test)
                return [first, changed(node, test=name)]
            case ast.If(test=ast.UnaryOp(op=ast.Not()) as test) if _may_be_helper(test.operand):
                first, name = self._held(test.operand)
                return [first, changed(node, test=changed(test, operand=name))]
            case ast.Try() | ast.TryStar() | ast.With() | ast.Match():
                return [_parenthesized(node)]
        return [node]

    def is_private(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and node.id in self.private

    def unpacked(self, node: ast.Assign) -> int:
        """Into how many parts its value is unpacked, if nothing else is done with that."""
        (target,) = node.targets
        if isinstance(target, ast.Name) and target.id.startswith(".held"):
            block = self.places[node].block
            uses = [x for x in block if getattr(getattr(x, "value", 0), "id", "") == target.id]
            is_once = len(uses) == 1 and isinstance(uses[0], ast.Assign)
            return self.unpacked(uses[0]) if is_once else 0  # type: ignore[arg-type]
        parts = target.elts if isinstance(target, ast.Tuple | ast.List) else []
        return 0 if ast.Starred in map(type, parts) else len(parts)

    def _held(self, value: ast.expr) -> tuple[ast.Assign, ast.Name]:
        self.private[name := f".held{next(self._temporaries)}"] = None
        target, read = (at(value, ast.Name(name, ctx)) for ctx in (ast.Store(), ast.Load()))
        return at(value, ast.Assign([target], value)), read


def own_parts(node: ast.stmt) -> Iterable[ast.AST]:
    """What a statement evaluates once, before any statement inside it."""
    if isinstance(node, ast.If | ast.While):
        return ast.walk(node.test)
    return ast.walk(node.iter if isinstance(node, ast.For) else node)


def _deleting(*names: ast.Name) -> ast.stmt:
    return at(names[0], ast.Delete([changed(name, ctx=ast.Del()) for name in names]))


def _parenthesized(node: ast.stmt) -> ast.stmt:
    """A piece's variables are nonlocal, and those can be annotated only as `(x): float`."""
    for x in ast.walk(node := copy.deepcopy(node)):
        if isinstance(x, ast.AnnAssign):
            x.simple = 0
    return node


def _may_be_helper(node: ast.expr) -> bool:
    if not isinstance(node, ast.Call):
        return False
    owner = node.func
    while isinstance(owner, ast.Attribute):
        owner = owner.value
    name = getattr(owner, "id", "")
    return name not in (vars(builtins) if owner is node.func else _LIBRARIES)


def _check(node: ast.AST) -> None:
    if type(node) in _REFUSED:
        raise UnfitError(f"it {_REFUSED[type(node)]}")
    if isinstance(node, ast.ExceptHandler) and node.name:
        raise UnfitError("it names an exception")
    if isinstance(node, ast.Attribute) and node.attr == "resize":
        raise UnfitError("it uses resize, which counts an array's references")
    if isinstance(node, ast.Attribute) and node.attr in _LAYOUT and type(node.ctx) is ast.Store:
        raise UnfitError(f"it sets {node.attr}, perhaps of an array that it goes through")
    name = getattr(node, "id", None) or getattr(node, "attr", None) or getattr(node, "arg", None)
    if name and (name in _SEES_FRAME or (name.startswith("__") and not name.endswith("__"))):
        raise UnfitError(f"it uses {name}")


def _bound_by(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return node.id if type(node.ctx) is ast.Store else None
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    return getattr(node, "name", None) or getattr(node, "rest", None)


_helpers: dict[int, tuple[CodeType, Outline | str]] = {}


def of_helper(function: FunctionType, may_gather: bool = False) -> Outline:
    """`may_gather` allows it a parameter with a star."""
    if function.__code__.co_flags & inspect.CO_VARARGS and not may_gather:
        raise UnfitError(f"it calls {function.__name__}, which takes any number of arguments")
    code = original(function.__code__)
    if id(code) not in _helpers:
        if len(_helpers) >= _MAX_KNOWN:
            _helpers.clear()
        try:
            _helpers[id(code)] = code, _of_helper(function)
        except UnfitError as error:
            _helpers[id(code)] = code, f"it calls {code.co_name}, and {error}"
    if isinstance(found := _helpers[id(code)][1], str):
        raise UnfitError(found)
    return found


def _of_helper(function: FunctionType) -> Outline:
    code = original(function.__code__)
    if code.co_flags & (RUNS_LATER | inspect.CO_VARKEYWORDS):
        raise UnfitError("it is a generator, or takes any number of keywords")
    if (found := source.definition(function)) is None:
        raise UnfitError("it has no source")
    body: Any = found[0].body
    body = body if isinstance(body, list) else [at(body, ast.Return(body))]
    # From Python 3.12, the code also lists the variables of its comprehensions.
    nodes = (x for node in body for x in ast.walk(node) if isinstance(x, ast.comprehension))
    inner = {x.id for node in nodes for x in ast.walk(node.target) if isinstance(x, ast.Name)}
    own = {*code.co_varnames, *code.co_cellvars} - inner.intersection(code.co_names)
    return Outline(body, own, code.co_freevars, code)
