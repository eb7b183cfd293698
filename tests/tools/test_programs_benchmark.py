import re

import pytest

from support import ROOT, run_python

SOURCE = """
import numpy as np


class Rod:
    def __init__(self):
        self.u = np.random.rand(N)

    def step(self):
        self.u[1:-1] += 0.25 * (self.u[2:] - 2 * self.u[1:-1] + self.u[:-2])


undecorated = Rod.step
"""
ENTRY = """
[{}]
file = "rod.py"
decorate = "Rod.step"
setup = "rod = Rod()"
call = "for _ in range(3): rod.step()"
answer = "{}"
sizes.small = {{ N = 20_000 }}
"""


@pytest.fixture
def benchmark_of(tmp_path):
    def run(listing, *options):
        (tmp_path / "rod.py").write_text(SOURCE)
        (tmp_path / "programs.toml").write_text(listing)
        script = ROOT / "tests" / "benchmarks" / "programs.py"
        return run_python(script, tmp_path, *options, "--rounds", 1, check=False, timeout=300)

    return run


def test_only_programs_whose_answers_agree_count(benchmark_of):
    right = ENTRY.format("right", "rod.u, len(rod.u)")
    wrong = ENTRY.format("wrong", "1.0 if Rod.step is undecorated else 1.5")
    done = benchmark_of(right + wrong.replace("20_000", "10"))
    assert re.search(r"^right, small( +[\d.]+){6}  same bits$", done.stdout, re.M), done.stderr
    assert re.search(r"^wrong, small +the answers differ by 5e-01$", done.stdout, re.M)
    means = re.findall(
        r"^(.+): geometric mean [\d.]+ of 1, .+ \(right, small\)$", done.stdout, re.M
    )
    assert means == ["first call", "second call", "later calls", "peak memory"]
    assert done.returncode == 1


def test_a_misspelt_key_is_named(benchmark_of):
    done = benchmark_of(ENTRY.format("rod", "rod.u").replace("setup", "set_up"))
    assert "rod has the unknown key 'set_up'" in done.stderr
    assert done.returncode == 2
