"""From the code that Python has compiled to the code that is run, with its gates and regions."""

import ast
import copy
import dis
import os
import re
import sys
from types import CodeType
from typing import Any

from . import compiling, depth, gates, prospects, regions

# A module with one of these names may look at the stack, where prismo's frames would show.
_WALKING = frozenset(
    """_getframe breakpoint cProfile extract_stack f_back format_stack getouterframes Pdb
    print_stack runcall runeval set_trace setprofile settrace walk_stack""".split()
)
_DEEP = re.compile(r"\binspect\.stack\b|\bpdb\.run\b|\bstack(level\s*=\s*[^12\s]|_info\s*=)")
# With one of these it may read bytecode, where a gate would.
_READING = frozenset("co_code co_consts getclosurevars jit marshal njit numba prange".split())
_DISASSEMBLING = re.compile(r"\bimport\b.*\bdis\b|\bfrom\s+dis\b")
# With one of these it may reach the script's variables, or its own, without naming them.
_REACHING = frozenset("__globals__ __main__ f_globals f_locals getmodule modules".split())
_OPEN = _REACHING.union(
    """__import__ dump_module dump_session embed eval excepthook exec globals import_module interact
    locals post_mortem""".split()
)
_LISTING = re.compile(r"\b(dir|vars)\(\s*\)|__annotat|get_annotations|get_type_hints")


def prepared(code: CodeType, text: str, *, is_main: bool, tree: Any = None) -> CodeType:
    """For a file with this text, or for a `tree` that is part of it."""
    compiling.FILES.add(code.co_filename)
    codes = list(compiling.codes_in(code))
    names = {name for x in codes for name in x.co_names}
    is_open = not names.isdisjoint(_OPEN if is_main else _REACHING) or "__main__ import" in text
    compiling.is_main_open |= is_open or (is_main and _LISTING.search(text) is not None)
    depth.is_limit_read |= "getrecursionlimit" in names
    for x in codes[1:]:
        if not x.co_name.endswith(("__", ">")):
            inside = (name for inner in compiling.codes_in(x) for name in inner.co_names)
            prospects.meet(x, inside)
    is_fused = not (obstacle := _obstacle(codes, names, text))

    has_regions = is_fused and (prospects.has_loop(code) or (is_main and prospects.may_gain(code)))
    try:
        code = _recompiled(code, text, tree, has_regions)
    except RecursionError:  # A formula may be too long for a tree, and not for the compiler.
        if compiling.dialect is not None:
            raise
    is_read = "numba" in sys.modules or not names.isdisjoint(_READING)
    is_read |= "dis" in names and _DISASSEMBLING.search(text) is not None
    if is_fused and not is_read:
        return gates.within(code)
    compiling.LEFT[code.co_filename] = obstacle or "Numba or the file itself may read its bytecode"
    return code


def _recompiled(code: CodeType, text: str, tree: Any, has_regions: bool) -> CodeType:
    if not has_regions and compiling.dialect is None:
        return code
    tree = compiling.parsed(text) if tree is None else copy.copy(tree)
    found = regions.marked(tree) if has_regions and type(tree) is ast.Module else {}
    if not found and compiling.dialect is None:
        return code
    code = compiling.compiled(tree, code)
    constants = (found.get(x, x) if type(x) is str else x for x in code.co_consts)
    return code.replace(co_consts=tuple(constants))


def _obstacle(codes: list[CodeType], names: set[str], text: str) -> str | None:
    if not is_on():
        return "PRISMO_FUSE turns fusion off"
    if not names.isdisjoint(_WALKING) or _DEEP.search(text):
        return "the file looks at the stack, or starts a debugger or a profiler"
    return None if _may_meet_arrays(codes) else "the file imports nothing that has arrays"


def is_on() -> bool:
    if "PRISMO_FUSE" not in os.environ:
        return True
    from .._values.switches import is_on as is_switched_on

    return is_switched_on("PRISMO_FUSE", True)


def _may_meet_arrays(codes: list[CodeType]) -> bool:
    """If a module cannot, its functions keep their own code."""
    if "numpy" in sys.modules:
        return True
    importing = dis.opmap["IMPORT_NAME"]
    for code in (x for x in codes if importing in x.co_code[::2]):
        if "numpy" in code.co_names:
            return True
        modules = (x.argval for x in dis.get_instructions(code) if x.opcode == importing)
        if any(name.partition(".")[0] not in sys.stdlib_module_names for name in modules):
            return True
    return False
