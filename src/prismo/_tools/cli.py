"""The ``prismo`` command."""

import argparse
import faulthandler
import json
import sys
from collections.abc import Sequence

from .._selection.selector import default_target, namespace
from . import checks
from . import survey as _survey


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="prismo", description="Find out what prismo can run on this machine."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    text = "list the backends and devices, and say why any is missing"
    info = commands.add_parser("info", help=text, description=text)
    info.add_argument("--json", action="store_true", help="print JSON, for a bug report")
    text = "compare a target's answers with NumPy's; the status is 1 if any differs"
    check = commands.add_parser("check", help=text, description=text)
    check.add_argument(
        "target",
        nargs="?",
        metavar="TARGET",
        help="numpy, mlx, metal, cuda:1, gpu, ... (default: $PRISMO_DEVICE, else the best device)",
    )
    options = parser.parse_args(arguments)

    if options.command == "info":
        survey = _survey.take()
        print(json.dumps(survey, indent=2) if options.json else _survey.describe(survey))
        return 0

    try:
        target = options.target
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
