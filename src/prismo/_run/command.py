"""``prismo run``: starting a script, a module, a directory or a zip file as ``python`` does."""

import builtins
import os
import pkgutil
import runpy
import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib.machinery import SourceFileLoader
from importlib.util import decode_source, find_spec
from types import CodeType, ModuleType
from typing import Any

from . import compiling, engine, gates, importing, preparing, targets, tracebacks, workers


def run(
    program: str,
    arguments: Sequence[str],
    *,
    is_module: bool,
    target: str | None,
    packages: Sequence[str],
    reports: bool,
) -> int:
    """What the program raises goes on to the interpreter, which ends as it would have."""
    if not sys.flags.safe_path:
        del sys.path[0]  # It is the command's own folder.
    if reports:
        from . import report  # Before the script's neighbours can hide a module that it needs.
    path = os.path.join(os.getcwd(), program)
    is_script = not is_module and pkgutil.get_importer(path) is None
    if is_script:
        try:
            with open(path, "rb") as file:
                source = file.read()
        except OSError as error:
            return _refuse(f"can't open file {path!r}: [Errno {error.errno}] {error.strerror}")
        root = os.path.dirname(os.path.realpath(path))
    else:
        root = os.getcwd() if is_module else path
    try:
        preparing.is_on()
        xp = targets.chosen(target)
        line = targets.described(xp)
        if not (sys.flags.safe_path and (is_script or is_module)):
            sys.path.insert(0, root)
        for package in packages:
            _check(package)
    except ValueError as error:
        return _refuse(str(error))

    if is_module:
        packages = [*packages, program.partition(".")[0]]
    finder = importing.Finder(root, packages, program * is_module)
    finder.install()
    workers.prepare(finder, targets.name_of(xp), path if is_script else None)
    sys.argv[:] = ["-m" if is_module else program, *arguments]
    main = sys.modules["__main__"] = _new_main()
    start: Callable[[], Any]
    try:
        if is_script:
            if (code := _script(source, path)) is None:
                return _as_python(path)
            vars(main).update(__file__=path, __loader__=SourceFileLoader("__main__", path))
            vars(main).update({"__cached__": None} if sys.version_info < (3, 15) else {})
            start = partial(exec, code, vars(main))
        else:
            # The interpreter's own way in. The public ones put `__main__` back before `atexit`.
            name = program if is_module else "__main__"
            start = partial(runpy._run_module_as_main, name, is_module)  # type: ignore[attr-defined]
        if line:
            print(line, file=sys.stderr)
        if reports:
            report.start(compiling.FILES, is_on_device=xp is not None)
        engine.give_way(root)
        start()
    except SystemExit:
        raise
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt):
            gates.retire_all()  # Any `exec` from now on would make Python forget the signal.
        tracebacks.before_exit()
        raise
    return 0


def _refuse(message: str) -> int:
    print(f"prismo run: {message}", file=sys.stderr)
    return 2


def _check(package: str) -> None:
    top = package.partition(".")[0]
    if top in importing.NEVER or top in sys.stdlib_module_names:
        raise ValueError(f"--include {package}: prismo itself runs on that package")
    if not top or find_spec(top) is None:
        raise ValueError(f"--include {package}: No module named {top!r}")


def _new_main() -> ModuleType:
    main = ModuleType("__main__")
    vars(main).update({"__annotations__": {}} if sys.version_info < (3, 14) else {})
    vars(main)["__builtins__"] = builtins
    return main


def _script(source: bytes, path: str) -> CodeType | None:
    """None if it is not text, for which the interpreter has its own words."""
    try:
        code = compile(source, path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        if not _is_text(source):
            return None
    else:
        return preparing.prepared(code, decode_source(source), is_main=True)
    return compile(source, path, "exec", dont_inherit=True)


def _is_text(source: bytes) -> bool:
    try:
        return "\0" not in decode_source(source)
    except (SyntaxError, ValueError):
        return False


def _as_python(path: str) -> int:
    if path.endswith(".pyc"):
        return _refuse(f"{path!r} is bytecode, and fusing needs the source")
    import subprocess

    return subprocess.call([sys.executable, path])
