"""``prismo run``: starting a program in each of the ways that ``python`` has."""

import builtins
import io
import linecache
import os
import pkgutil
import runpy
import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib.machinery import BuiltinImporter, SourceFileLoader
from importlib.util import decode_source, find_spec
from types import CodeType, ModuleType
from typing import Any

from .._values.standins import texts
from . import compiling, depth, engine, gates, importing, preparing, targets, tracebacks, workers

_TYPED, _PIPED = "<string>", "<stdin>"


def run(
    program: str,
    arguments: Sequence[str],
    *,
    is_module: bool = False,
    is_code: bool = False,
    target: str | None = None,
    packages: Sequence[str] = (),
    reports: bool = False,
) -> int:
    """What the program raises goes on to the interpreter, which ends as it would have."""
    if not sys.flags.safe_path:
        del sys.path[0]  # It is the command's own folder.
    if reports:
        from . import report  # Before the script's neighbours can hide a module that it needs.
    path, root = os.path.join(os.getcwd(), program), os.getcwd()
    source: bytes | str | None = None
    if is_code:
        path, source = _TYPED, _dedented(program)
    elif program == "-" and not is_module:
        if sys.stdin is None or sys.stdin.isatty():
            return _refuse("- reads a script from a pipe or a file; for a prompt, use IPython")
        path, source = _PIPED, sys.stdin.buffer.read()
    elif not is_module and pkgutil.get_importer(path) is None:
        try:
            with open(path, "rb") as file:
                source = file.read()
        except OSError as error:
            return _refuse(f"can't open file {path!r}: [Errno {error.errno}] {error.strerror}")
        root = os.path.dirname(os.path.realpath(path))
    elif not is_module:
        root = path
    is_text = path in (_TYPED, _PIPED)
    try:
        preparing.is_on()
        xp = targets.chosen(target)
        line = targets.described(xp)
        if not (sys.flags.safe_path and (source is not None or is_module)):
            sys.path.insert(0, "" if is_text else root)
        for package in packages:
            _check(package)
    except ValueError as error:
        return _refuse(str(error))

    if is_module:
        packages = [*packages, program.partition(".")[0]]
    finder = importing.Finder(root, packages, program * is_module)
    finder.install()
    workers.prepare(finder, targets.name_of(xp), None if source is None or is_text else path)
    sys.argv[:] = ["-m" if is_module else "-c" if is_code else program, *arguments]
    main = sys.modules["__main__"] = _new_main(None if source is None else path)
    start: Callable[[], Any]
    try:
        if source is not None:
            if (code := _script(source, path)) is None:
                return _as_python(path, source)
            start = partial(exec, code, vars(main))
        else:
            # The interpreter's own way in. The public ones put `__main__` back before `atexit`.
            name = program if is_module else "__main__"
            start = partial(runpy._run_module_as_main, name, is_module)  # type: ignore[attr-defined]
        if line:
            print(line, file=sys.stderr)
        if reports:
            report.start(compiling.FILES, is_on_device=xp is not None)
        is_exec_counted = source is not None and sys.version_info < (3, 12)
        depth.discount(depth.used() + is_exec_counted)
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


def _dedented(text: str) -> str:
    if sys.version_info >= (3, 14):
        import textwrap

        text = textwrap.dedent(text)
    return f"{text}\n"


def _new_main(path: str | None) -> ModuleType:
    """Without a path, `runpy` fills it in."""
    scope = vars(main := ModuleType("__main__"))
    scope.update({"__annotations__": {}} if sys.version_info < (3, 14) else {})
    scope["__builtins__"] = builtins
    if path is not None:
        is_text = path in (_TYPED, _PIPED)
        scope["__loader__"] = BuiltinImporter if is_text else SourceFileLoader("__main__", path)
    if path not in (None, _TYPED):
        scope["__file__"] = path
        scope.update({"__cached__": None} if sys.version_info < (3, 15) else {})
    return main


def _script(source: bytes | str, path: str) -> CodeType | None:
    """None if it is not text, for which the interpreter has its own words."""
    try:
        code = compile(source, path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        if isinstance(source, bytes) and not _is_text(source):
            return None
    else:
        text = source if isinstance(source, str) else decode_source(source)
        if path in (_TYPED, _PIPED):
            texts[path] = lines = io.StringIO(text, None).readlines()
            if path == _TYPED and sys.version_info >= (3, 13):  # Tracebacks then show them.
                linecache.cache[path] = len(text), None, lines, path
        return preparing.prepared(code, text, is_main=True)
    return compile(source, path, "exec", dont_inherit=True)


def _is_text(source: bytes) -> bool:
    try:
        return "\0" not in decode_source(source)
    except (SyntaxError, ValueError):
        return False


def _as_python(path: str, source: bytes | str) -> int:
    if path.endswith(".pyc"):
        return _refuse(f"{path!r} is bytecode, and fusing needs the source")
    import subprocess

    if path == _PIPED:
        return subprocess.run([sys.executable, "-"], input=source).returncode
    return subprocess.call([sys.executable, path])
