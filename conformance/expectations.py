"""Expected failures, and the comparison of a run with them.

A file in expected/ has blocks. Each begins with ``fails: REASON`` or ``flaky: REASON`` and lists
the ids of its tests, one a line. A flaky test may pass or fail.
"""

from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parent / "expected"
FAILED = ("failed", "error")


class Expectation(NamedTuple):
    flaky: bool
    reason: str


class Verdict(NamedTuple):
    unexpected: list[str]
    expected: list[str]
    now_passing: list[str]
    not_found: list[str]


def load(backend: str | None, skip_dtypes: list[str]) -> dict[str, Expectation]:
    """What may fail for one of prismo's backends. Any other module has no excuses."""
    if backend is None:
        return {}
    files = [FOLDER / f"{backend}.txt"]
    if "float64" in skip_dtypes:
        files.append(FOLDER / "without-doubles.txt")
    return {
        test: expectation
        for file in files
        if file.exists()
        for test, expectation in parse(file.read_text(encoding="utf-8")).items()
    }


def parse(text: str) -> dict[str, Expectation]:
    expected = {}
    current = None
    for line in map(str.strip, text.splitlines()):
        kind, _, reason = line.partition(":")
        if kind in ("fails", "flaky"):
            current = Expectation(kind == "flaky", reason.strip())
        elif not line:
            current = None
        elif current is None or not current.reason:
            raise ValueError(f"the expected failure {line} has no reason above it")
        else:
            expected[line] = current
    return expected


def judge(outcomes: dict[str, str], expected: dict[str, Expectation]) -> Verdict:
    failed = sorted(test for test, outcome in outcomes.items() if outcome in FAILED)
    certain = [test for test, expectation in expected.items() if not expectation.flaky]
    return Verdict(
        unexpected=[test for test in failed if test not in expected],
        expected=[test for test in failed if test in expected],
        now_passing=[test for test in certain if outcomes.get(test) == "passed"],
        not_found=[test for test in expected if test not in outcomes],
    )
