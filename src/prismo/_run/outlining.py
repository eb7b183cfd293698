"""Running a region as a fused function.

A global has to hold a real array at all times. So the variables of the script that nothing else
can see become the function's own, for as long as it runs, and are fused as any function's are.
"""

import ast
import builtins
import dis
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FrameType, FunctionType
from typing import Any

from .._values.standins import inner, original, standing_in
from . import annotating, compiling, engine

Block = list[ast.stmt]

_GIVEN, _NAME = ".given", "<module>"
_NUMBERS = bool, int, float


def run(
    statements: Block, later: list[Block], is_guarded: bool, is_sure: bool, frame: FrameType
) -> None:
    statements = annotating.dropped(statements)
    fusion, scope, module = engine.fusion(), frame.f_globals, original(frame.f_code)
    bound = dict.fromkeys(name for node in statements for name in fusion.bindings(node))
    needed: set[str] = set()
    for block in later:
        _read_first(block, set(), needed)
    codes = list(compiling.codes_in(module))
    texts = (x for code in codes for x in code.co_consts if type(x) is str)
    needed.update(re.findall(r"\w+", " ".join(texts)))  # A library may look them up.
    _read_first(statements, set(), read := set[str]())

    own = set(bound) - _unassigned(statements) if _is_closed(scope, codes) else set()
    own -= _globals_of(codes[1:], own) | (needed if is_guarded else set())
    own -= {x for x in own if callable(scope.get(x))}  # `pickle` finds these by their names.
    own -= read - scope.keys()  # Python has other words for a local that has no value.
    # A loop's counter is best bound by the loop alone, and no one waits for a number to go.
    there = own & scope.keys()
    given = sorted(x for x in there if x in read or type(scope[x]) not in _NUMBERS)
    node = _function(statements, [x for x in bound if x not in own], given, sorted(own & needed))
    function = FunctionType(_compiled(node, frame.f_code), scope)
    kept = [x for x in bound if x in own]
    values = [*map(scope.pop, given)]
    fusion.run_statements(function, node, values, kept, engine.packages, is_sure)


def _is_closed(scope: dict[str, Any], codes: list[CodeType]) -> bool:
    """Whether the module is the script, and only its own text can name its variables."""
    if scope.get("__name__") != "__main__" or sys.flags.inspect or compiling.is_main_open:
        return False
    folder = os.path.dirname(codes[0].co_filename) or os.curdir
    # A neighbour that is yet to be imported may import the script.
    neighbours = os.listdir(folder) if os.path.isdir(folder) else []
    waiting = {name.removesuffix(".py") for name in neighbours} - sys.modules.keys()
    near = (x for x in codes if any(name.partition(".")[0] in waiting for name in x.co_names))
    steps = (x for code in near for x in dis.get_instructions(code) if x.opname == "IMPORT_NAME")
    return waiting.isdisjoint(x.argval.partition(".")[0] for x in steps)


def _globals_of(codes: Iterable[CodeType], names: set[str]) -> set[str]:
    near = (code for code in codes if not names.isdisjoint(code.co_names))
    steps = (x for code in near for x in dis.get_instructions(code))
    return {x.argval for x in steps if "GLOBAL" in x.opname or x.opname.endswith("_NAME")}


def _unassigned(statements: Block) -> set[str]:
    """The names that are deleted, that are bound in other ways, or that Python itself uses."""
    found: set[str] = set()
    for x in (x for node in statements for x in ast.walk(node)):
        if isinstance(x, ast.Name):
            is_special = type(x.ctx) is ast.Del or x.id.startswith("__") or x.id in vars(builtins)
            found.update([x.id] * is_special)
        elif isinstance(x, ast.Assign) and isinstance(x.value, ast.Call) and x.value.args:
            # It makes a class of that name, as `namedtuple` does.
            name = getattr(x.value.args[0], "value", None)
            found.update(y for target in x.targets for y in _targets(target) if y == name)
        elif isinstance(x, ast.alias):
            found.add(x.asname or x.name.partition(".")[0])
        elif type(name := getattr(x, "name", None)) is str:
            found.add(name)
    return found


def _read_first(block: Block, bound: set[str], found: set[str]) -> set[str]:
    """Add the names that may be read before they are bound. The result is those that then are."""
    for node in block:
        if isinstance(node, ast.If):
            found.update(_reads(node.test) - bound)
            body, orelse = (_read_first(x, bound, found) for x in (node.body, node.orelse))
            bound = body & orelse
        elif isinstance(node, ast.For | ast.While):
            head = [node.iter, node.target] if isinstance(node, ast.For) else [node.test]
            found.update(*(_reads(x) - bound for x in head))
            _read_first(node.body, bound.union(*map(_targets, head[1:])), found)
            _read_first(node.orelse, bound, found)
        elif isinstance(node, ast.With):
            found.update(*(_reads(x) - bound for x in node.items))
            _read_first(node.body, bound, found)
        else:
            found.update(_reads(node) - bound)
            if isinstance(node, ast.Assign):
                bound = bound.union(*map(_targets, node.targets))
    return bound


def _reads(node: ast.AST) -> set[str]:
    parts = list(ast.walk(node))
    updated = {x.target for x in parts if isinstance(x, ast.AugAssign)}
    names = (x for x in parts if isinstance(x, ast.Name))
    return {x.id for x in names if type(x.ctx) is not ast.Store or x in updated}


def _targets(node: ast.expr) -> Iterator[str]:
    if isinstance(node, ast.Name):
        yield node.id
    for part in node.elts if isinstance(node, ast.Tuple | ast.List) else ():
        yield from _targets(part)


def _function(
    statements: Block, shared: list[str], given: list[str], needed: list[str]
) -> ast.FunctionDef:
    def names(some: list[str], ctx: ast.expr_context) -> ast.expr:
        return ast.Tuple([ast.Name(name, ctx) for name in some], ctx)

    node: Any = ast.parse("def _(_): pass").body[0]
    node.name, node.args.args[0].arg = _NAME, _GIVEN
    taking = ast.Call(ast.Name(_GIVEN, ast.Load()), [], [])
    start = ast.Assign([names(given, ast.Store())], taking) if given else ast.Expr(taking)
    # It never runs, but so these variables count as read.
    end = ast.If(ast.Constant(False), [ast.Expr(names(needed, ast.Load()))], [])
    node.body = [*[ast.Global(shared)] * bool(shared), start, end]
    line = statements[0].lineno
    for x in ast.walk(node):
        vars(x).update(lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)
    node.body[-1:-1] = statements
    return node  # type: ignore[no-any-return]


def _compiled(node: ast.FunctionDef, module: CodeType) -> CodeType:
    """The functions and classes that it defines get the code that the module has for them."""
    whole = compiling.compiled(ast.Module([node], []), module)
    code = next(x for x in whole.co_consts if type(x) is CodeType)
    if not any(type(x) is CodeType for x in code.co_consts):
        return code
    own: dict[Any, list[CodeType]] = {}
    for x in inner(module).values() or (x for x in module.co_consts if type(x) is CodeType):
        own.setdefault(_place(original(x)), []).append(x)

    def replaced(choose: Callable[[CodeType], CodeType]) -> CodeType:
        found = [own.get(_place(x), []) if type(x) is CodeType else [] for x in code.co_consts]
        pairs = zip(found, code.co_consts, strict=True)
        return code.replace(co_consts=tuple(choose(x[0]) if len(x) == 1 else y for x, y in pairs))

    return standing_in(replaced(lambda x: x), replaced(original))


def _place(code: CodeType) -> tuple[Any, ...]:
    ends = [(line, column) for _, line, _, column in code.co_positions() if line and column]
    return code.co_name, code.co_firstlineno, code.co_freevars, max(ends, default=None)
