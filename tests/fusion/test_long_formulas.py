"""A long formula is one kernel, which stores only its result."""

import random
import warnings

import numpy as np
import pytest

import prismo
from prismo._fusion import costs
from prismo._fusion.emit import pieces
from prismo._fusion.plan.kernels import Step

from fusing import assert_identical, compare, defined, launches, need_compiler, ramp


def function_of(lines):
    return defined("def f(x, y):\n" + "".join(f" {line}\n" for line in lines), "f", {"np": np})


def stored(explanation):
    return sum(x.outputs * x.runs for x in explanation.report.kernels.values())


def arrays():
    return [ramp(777) / 1000, ramp(777)[::-1] / 900]


def test_a_polynomial_with_many_live_values_is_one_kernel():
    need_compiler()
    lines = ["m0 = x", *(f"m{n + 1} = m{n // 2} * {'xy'[n % 2]}" for n in range(121)), "p = y"]
    lines += [f"p = p + {1 / (n + 2)} * m{n + 1}" for n in range(121)]
    report = compare(function_of([*lines, "return p"]), arrays)
    assert (report.report.operations, launches(report), stored(report)) == (363, 1, 1)


def test_a_polynomial_that_a_loop_spells_is_one_kernel(interpreted):
    def f(x, p):
        for n in range(181):
            p = p * x + 1 / (n + 1)
        return p

    report = compare(f, arrays)
    assert (launches(report), stored(report)) == (1, 1)


@pytest.mark.parametrize(
    "ending", ["return p", "x[1:] = p[:-1]", "y += 1; x += y; return p * x", "return p.max()"]
)
def test_a_chain_may_be_deeper_than_python_s_stack(ending, interpreted):
    lines = ["p = np.roll(x, 1)", *["p = -abs(-p) * y + x"] * 330, ending]
    assert launches(compare(function_of(lines), arrays)) <= 6


@pytest.mark.parametrize("seed", range(3))
def test_pieces_hand_on_their_values(seed, monkeypatch):
    need_compiler()
    monkeypatch.setattr(costs, "LONG_PROGRAM", 20)
    monkeypatch.setattr(costs, "PIECE", 3 + seed)
    rng, names, lines = random.Random(seed), ["x", "y"], []
    forms = ["{} + {}", "{} * 0.7 - {}", "np.where({} > 0.4, {} * 2, 0.3)", "abs({}) ** half + {}"]
    forms += ["np.maximum({}, {} / 3)", "{}.astype('f4') + {}", "np.sqrt(abs({} - {}))"]
    for n in range(40):
        lines.append(f"t{n} = {rng.choice(forms).format(names[-1], rng.choice(names))}")
        names.append(f"t{n}")
    f = function_of(["half = 0.5", *lines, "x[...] = t20", "return t39, t5"])
    compare(f, arrays)


def test_an_error_in_an_early_piece_is_reported():
    need_compiler()
    f = function_of(["p = np.where(y > 0, x / y, 1)", *["p = p * 0.5 + 1"] * 70, "return p"])
    x, y = ramp(100), ramp(100) - 50
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert_identical(prismo.fuse(f, min_size=0)(x, y), f(x, y))
    assert ["divide by zero" in str(each.message) for each in caught] == [True, True]


def test_a_chain_of_pieces_takes_turns_between_two_buffers():
    steps = [Step("negative", np.dtype(float), (n - 1,) * (n > 0)) for n in range(9)]
    assert len({*pieces.buffers(steps, [8], list(range(9)), range(8)).values()}) == 2
