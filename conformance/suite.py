"""Finding the official suite, array-api-tests, and running it unchanged.

Run this file to print where the checkout is, or how to create it.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

COMMIT = "55fcc60179efa2680ddd6cd926ddf17b83530e2b"
STANDARD_COMMIT = "5f847a3858875c682ae901aa22b0413bf24be9da"
# Of the files that `fingerprint` reads, at those commits.
FINGERPRINT = "5d4f93260fa5ec3c64cf87a78677430038cdb1d03d3c5fa60500f1e6ae0109a8"


class Outcome(NamedTuple):
    result: str
    """pytest's word: passed, failed, error or skipped."""
    message: str


class SuiteError(Exception):
    """The suite is missing, or did not run to its end."""


def locate() -> Path:
    """The checkout, or a `SuiteError` with the commands that create it."""
    named = os.environ.get("PRISMO_ARRAY_API_TESTS", "").strip()
    path = Path(named or "~/.cache/prismo/array-api-tests").expanduser().resolve()
    if (path / "array_api_tests").is_dir() and (path / "array-api" / "src").is_dir():
        return path
    folder, standard = shlex.quote(str(path)), shlex.quote(str(path / "array-api"))
    raise SuiteError(
        f"The official suite is not checked out in {path}. These commands create it:\n\n"
        f"  git clone https://github.com/data-apis/array-api-tests {folder}\n"
        f"  git -C {folder} checkout {COMMIT}\n"
        f"  git -C {folder} submodule update --init\n"
        f"  git -C {standard} checkout {STANDARD_COMMIT}\n\n"
        "Set PRISMO_ARRAY_API_TESTS to use another folder."
    )


def fingerprint(path: Path) -> str:
    """A hash of all that decides the suite's verdict. Unlike a commit id, it notices patches."""
    patterns = ("*.py", "*.ini", "*.txt", "array_api_tests/*.py", "array-api/src/*/_2025_12/*.py")
    digest = hashlib.sha256()
    for file in sorted(file for pattern in patterns for file in path.glob(pattern)):
        if file.name != "_version.py":  # Git rewrites this one when it makes an archive.
            digest.update(file.name.encode() + file.read_bytes())
    return digest.hexdigest()


def run(
    path: Path, module: str, skip_dtypes: list[str], pytest_args: list[str]
) -> dict[str, Outcome]:
    """Run the suite on a module, and return each test's outcome by its id."""
    environment = os.environ | {
        "ARRAY_API_TESTS_MODULE": module,
        "ARRAY_API_TESTS_SKIP_DTYPES": ",".join(skip_dtypes),
        # The suite reads arrays one element at a time, and for Dask each read is a computation.
        "DASK_SCHEDULER": "synchronous",
        # The standard requires 64-bit dtypes, which JAX has only on request.
        "JAX_ENABLE_X64": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, [Path(__file__).parent, *sys.path])),
    }
    # A new folder for each run, so that Hypothesis replays no examples from an earlier one.
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.json")
        command = [
            *(sys.executable, "-m", "pytest", str(path / "array_api_tests"), f"--rootdir={path}"),
            *("-q", "-p", "no:cacheprovider", "--disable-deadline", "--disable-warnings"),
            *("--continue-on-collection-errors", "--json-report", f"--json-report-file={report}"),
            *("--json-report-omit", "keywords", "log", "streams", "warnings"),
            *pytest_args,
        ]
        status = subprocess.run(command, cwd=scratch, env=environment, check=False).returncode
        if status == 5:
            raise SuiteError("No test was selected.")
        if status not in (0, 1) or not report.exists():
            raise SuiteError(f"The suite did not run to its end: pytest's status is {status}.")
        data = json.loads(report.read_text(encoding="utf-8"))
    broken = [item for item in data.get("collectors", []) if item["outcome"] == "failed"]
    tests = {item["nodeid"].removeprefix("array_api_tests/"): item for item in data["tests"]}
    selected = data["summary"]["collected"] - data["summary"].get("deselected", 0)
    if not tests or len(tests) < selected:
        raise SuiteError("The suite stopped early, without a verdict on each test.")
    outcomes = {item["nodeid"]: Outcome("error", _message(item)) for item in broken}
    for name, test in tests.items():
        stages = (test.get(stage, {}) for stage in ("setup", "call", "teardown"))
        outcomes[name] = Outcome(test["outcome"], "".join(map(_message, stages)))
    return outcomes


def _message(stage: dict[str, Any]) -> str:
    if stage.get("outcome") != "failed":
        return ""
    return stage.get("crash", {}).get("message") or stage.get("longrepr", "")


if __name__ == "__main__":
    try:
        print(locate())
    except SuiteError as error:
        print(error)
        sys.exit(1)
