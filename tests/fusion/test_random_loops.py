"""Compiled loops give plain Python's bits, types, writes, exceptions and warnings."""

import itertools
import os
import runpy
import warnings
from types import SimpleNamespace

import numpy as np
import pytest

import prismo
from prismo._fusion import costs
from prismo._fusion.loops.unit import Unit

import random_loops

FIRST, COUNT = map(int, os.environ.get("PRISMO_TEST_LOOPS", "0 14").split())


def canonical(x):
    """All that can be seen of a value, but for the sign and payload of a NaN."""
    if isinstance(x, SimpleNamespace | dict):
        return canonical(list((x if isinstance(x, dict) else vars(x)).items()))
    if isinstance(x, list | tuple):
        return list(map(canonical, x))
    if isinstance(x, np.ndarray):
        return str(x.dtype), x.strides, repr(x.tolist())
    return type(x), repr(x)


def outcome(function, seed):
    arguments = random_loops.arguments(seed)
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = function(**arguments)
    shared = [[x is y for x in arguments.values()] for y in result if isinstance(y, np.ndarray)]
    heard = [(str(x.message), x.lineno) for x in caught]
    return *canonical(result), *canonical(arguments), shared, heard


@pytest.mark.parametrize("has_arrays", [False, True], ids=["numbers", "arrays"])
@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_a_random_loop_does_what_python_does(seed, has_arrays, tmp_path, monkeypatch):
    monkeypatch.setattr(costs, "HOT_LOOP", 0)
    monkeypatch.setattr(costs, "TAKEOVER", 0)
    monkeypatch.setattr(costs, "LONG_RUN", 0)  # It goes back to C however little it did there.
    monkeypatch.setattr(costs, "WORTH_A_UNIT", np.inf)
    (path := tmp_path / "program.py").write_text(text := random_loops.source(seed, has_arrays))
    print(text)
    plain = runpy.run_path(path)["program"]
    with warnings.catch_warnings(action="ignore"):
        explained = prismo.fuse(plain).explain(**random_loops.arguments(seed))
    print(*(line for line in explained.splitlines() if line[:1] != " "), sep="\n")
    assert sum(loop.entries for loop in explained.report.loops.values())
    ready = Unit.is_ready
    for data in range(seed, seed + 3):
        if data == seed + 2:  # As while it is being built, Python does some of the turns.
            turns = itertools.cycle([False, True, False, False, True])
            monkeypatch.setattr(Unit, "is_ready", lambda *x, turns=turns: next(turns) and ready(*x))
        for setting in "warn", ("ignore", "raise")[data % 2]:
            with np.errstate(all=setting, under="ignore"):
                found, expected = outcome(prismo.fuse(plain), data), outcome(plain, data)
            for part, other in zip(found, expected, strict=True):
                assert part == other
