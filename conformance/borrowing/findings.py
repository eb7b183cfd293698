"""What a borrowed test can find, and the written reasons for which a finding is set aside.

A file in set_aside/ has blocks. Each begins with ``KIND: REASON``, and has one rule a line: a part
of a test's id, in which ``*`` stands for anything, and after `` ~ `` a regular expression that the
finding's message has to match. A rule with an expression excuses no other fault of the same test.
"""

import re
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parents[1] / "set_aside"

FAULTS = {
    "value": "Another value or shape",
    "accepts": "Accepts what should be refused",
    "dtype": "Another dtype",
    "raises": "Raises where NumPy does not, or another error",
    "missing": "A missing name or option",
}
EXCUSES = {
    "numpy": "Set aside: NumPy's internals, and dtypes and classes that MLX does not hold",
    "cupy": "Set aside: peculiar to CuPy",
    "hardware": "Set aside: forced by Metal or MLX",
    "standard": "Set aside: the standard's own rule",
    "float32": "Differs only by the float32 default",
    "rounding": "Set aside: rounding",
}
KINDS = FAULTS | EXCUSES | {"pass": "Pass"}
"""A test counts under the first of these that it has."""


class Finding(NamedTuple):
    kind: str
    message: str


class Rule(NamedTuple):
    kind: str
    reason: str
    test: re.Pattern[str]
    message: re.Pattern[str]


def load() -> list[Rule]:
    files = sorted(FOLDER.glob("*.txt"))
    return [rule for file in files for rule in parse(file.read_text(encoding="utf-8"))]


def parse(text: str) -> list[Rule]:
    rules, heading = [], None
    for line in map(str.strip, text.splitlines()):
        kind, _, reason = line.partition(": ")
        if not line:
            heading = None
        elif heading is None:
            if kind not in EXCUSES or not reason:
                raise ValueError(f"{line!r} has no reason above it, of a kind in {[*EXCUSES]}")
            heading = kind, reason
        else:
            test, _, message = line.partition(" ~ ")
            pattern = ".*".join(map(re.escape, test.strip("*").split("*")))
            rules.append(Rule(*heading, re.compile(pattern), re.compile(message)))
    return rules


def judge(test: str, findings: list[Finding], rules: list[Rule]) -> list[Finding]:
    """The findings after the rules have been applied, gravest first."""

    def judged(finding: Finding) -> Finding:
        for rule in rules if finding.kind in FAULTS else ():
            if rule.test.search(test) and rule.message.search(finding.message):
                return Finding(rule.kind, finding.message)
        return finding

    ranks = list(KINDS)
    ordered = sorted(map(judged, findings), key=lambda finding: ranks.index(finding.kind))
    return ordered or [Finding("pass", "")]
