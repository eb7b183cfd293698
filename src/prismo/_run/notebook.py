"""``%load_ext prismo``: the cells that follow are treated as `prismo run` treats a script."""

import ast
import linecache
import os
import sys
from types import CodeType
from typing import Any

from . import compiling, gates, preparing, targets
from .importing import Finder


class _Compiler:
    """The shell's own, which it gives one statement at a time, and then prismo's steps."""

    def __init__(self, inner: Any, finder: Finder) -> None:
        vars(self).update(inner=inner, finder=finder)

    def __call__(self, source: Any, filename: str, symbol: str, **options: Any) -> CodeType:
        code: CodeType = self.inner(source, filename, symbol, **options)
        if not isinstance(source, ast.AST):
            return code
        text = "".join(linecache.getlines(filename))
        return preparing.prepared(code, text, is_main=True, tree=source)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self)["inner"], name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.inner, name, value)


def load(shell: Any) -> None:
    if line := targets.described(targets.chosen(None)):
        print(line, file=sys.stderr)
    compiling.is_main_open = True  # Any variable may be looked at, also after an interrupt.
    (finder := Finder(os.getcwd(), ())).install()
    shell.compile = _Compiler(shell.compile, finder)


def unload(shell: Any) -> None:
    if isinstance(compiler := shell.compile, _Compiler):
        sys.meta_path.remove(compiler.finder)
        shell.compile, compiling.dialect = compiler.inner, None
        gates.retire_all()
