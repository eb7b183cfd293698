"""Whatever checks a compiled loop leaves out, it stops, warns and overflows where Python does."""

import os
import runpy
import warnings

import numpy as np
import pytest

import prismo
from prismo._fusion import costs
from prismo._native import pool

import random_sweeps

FIRST, COUNT = map(int, os.environ.get("PRISMO_TEST_LOOPS", "0 12").split())
CASES = 24


def canonical(x):
    """All that can be seen of a value, but for the sign and payload of a NaN."""
    if isinstance(x, np.ndarray):
        return x.shape, (np.where(np.isnan(x), np.nan, x) if x.dtype.kind == "f" else x).tobytes()
    return type(x), hex(x) if type(x) is int else repr(x)


def outcome(function, seed, data):
    arguments = random_sweeps.arguments(seed, data)
    action, setting = [("always", "warn"), ("error", "warn"), ("always", "ignore")][data // 2 % 3]
    with (
        warnings.catch_warnings(record=True, action=action) as caught,
        np.errstate(all=setting, under="ignore"),
    ):
        result = function(**arguments)
    heard = [(str(x.message), x.lineno) for x in caught]
    return *map(canonical, (*result, *arguments.values())), heard


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_a_random_sweep_does_what_python_does(seed, tmp_path, monkeypatch):
    for name in "HOT_LOOP", "TAKEOVER", "LONG_RUN", "SHARED_RUN", "SAVED_BYTE":
        monkeypatch.setattr(costs, name, 0)
    monkeypatch.setattr(costs, "WORTH_A_UNIT", np.inf)
    monkeypatch.setattr(pool, "thread_count", lambda: 2)
    (path := tmp_path / "program.py").write_text(text := random_sweeps.source(seed))
    print(text)
    plain = runpy.run_path(path)["program"]
    with np.errstate(all="ignore"):
        explained = prismo.fuse(plain).explain(**random_sweeps.arguments(seed, 0))
    print(*(line for line in explained.splitlines() if line[:1] != " "), sep="\n")
    assert sum(loop.entries for loop in explained.report.loops.values())
    for data in range(CASES * seed, CASES * (seed + 1)):
        found, expected = (outcome(f, seed, data) for f in (prismo.fuse(plain), plain))
        for place, (part, other) in enumerate(zip(found, expected, strict=True)):
            assert part == other, (data, place)
