"""The ``prismo`` command. Each part imports its own modules, so that `run` starts without NumPy."""

import sys
from collections.abc import Sequence
from typing import Any

_TARGETS = "numpy, mlx, metal, cuda:1, gpu, ..."
_WITH_VALUES = "--target", "--include"
_PYTHON_S = tuple(f"-{letter}" for letter in "bBdEiIOPqsSuvWX")


def main(arguments: Sequence[str] | None = None) -> int:
    own, others = _divided([*(sys.argv[1:] if arguments is None else arguments)])
    if len(own) == 2 and own[0] == "run" and not own[1].startswith("-"):
        from .._run import command

        return command.run(own[1], others)  # A parser would take a third of the time to start.
    import argparse

    parser = argparse.ArgumentParser(
        prog="prismo",
        description="Run NumPy scripts on any device, and find out what this one can do.",
    )
    commands = parser.add_subparsers(dest="command", required=True)
    text = "run a NumPy script as python does, fused and on any target"
    usage = "%(prog)s [OPTIONS] (SCRIPT | -m MODULE | -c CODE | -) [ARGUMENTS ...]"
    run = commands.add_parser("run", help=text, description=text, usage=usage, allow_abbrev=False)
    run.add_argument(
        "program", metavar="SCRIPT", help="a file, a directory, a zip file, or - for stdin"
    )
    ways = run.add_mutually_exclusive_group()
    ways.add_argument("-m", action="store_true", help="run a module, as python -m does")
    ways.add_argument("-c", action="store_true", help="run this code, as python -c does")
    run.add_argument("--target", help=f"{_TARGETS} (default: $PRISMO_DEVICE, else numpy)")
    text = "treat an installed package as your own code; may be repeated"
    run.add_argument("--include", action="append", default=[], metavar="PACKAGE", help=text)
    text = "at exit, say where the time went, and what to change"
    run.add_argument("--report", action="store_true", help=text)
    text = "list the backends and devices, and say why any is missing"
    info = commands.add_parser("info", help=text, description=text)
    info.add_argument("--json", action="store_true", help="print JSON, for a bug report")
    text = "compare a target's answers with NumPy's; the status is 1 if any differs"
    check = commands.add_parser("check", help=text, description=text)
    check.add_argument(
        "target",
        nargs="?",
        metavar="TARGET",
        help=f"{_TARGETS} (default: $PRISMO_DEVICE, else the best device)",
    )
    if (flag := _python_s_flag(own)) is not None:
        run.error(f"{flag} is Python's option, so it goes first: python {flag} ... -m prismo run")
    options = parser.parse_args(own)
    if options.command == "run":
        from .._run import command

        return command.run(
            options.program,
            others,
            is_module=options.m,
            is_code=options.c,
            target=options.target,
            packages=options.include,
            reports=options.report,
        )
    return _info(options.json) if options.command == "info" else _check(options.target)


def _divided(words: list[str]) -> tuple[list[str], list[str]]:
    """Everything after a script's name is the script's, even what looks like an option of ours."""
    place = 1
    while words[:1] == ["run"] and place < len(words) and words[place].startswith("-"):
        if (word := words[place]) == "-":
            break
        if word[:2] in ("-c", "-m") and word[2:]:
            words[place : place + 1] = word[:2], word[2:]
        if word[:2] == "-c":  # The code may begin with a minus.
            return [*words[: place + 1], "--", *words[place + 1 : place + 2]], words[place + 2 :]
        place += 1 + (words[place] in _WITH_VALUES)
    return (words[: place + 1], words[place + 1 :]) if words[:1] == ["run"] else (words, [])


def _python_s_flag(own: list[str]) -> str | None:
    options = own[1:-1] if own[:1] == ["run"] else []
    return next((word for word in options if word.startswith(_PYTHON_S)), None)


def _info(as_json: bool) -> int:
    import json

    from . import survey

    found = survey.take()
    print(json.dumps(found, indent=2) if as_json else survey.describe(found))
    return 0


def _check(target: Any) -> int:
    import faulthandler

    from .._selection.selector import default_target, namespace
    from . import checks

    try:
        if target is None:
            default = default_target()
            target = default.target if default.chosen_by else "auto"
        xp = namespace(target, fallback=False)  # A stand-in would say nothing about the target.
    except ValueError as error:
        print(f"prismo check: {error}", file=sys.stderr)
        return 2
    # If a driver kills the process, the header and the case that was running are still shown.
    if not faulthandler.is_enabled():
        faulthandler.enable(2)
    print(checks.header(target, xp), flush=True)
    outcome = checks.run(xp)
    print(checks.describe(outcome))
    return 1 if outcome.failures else 0
