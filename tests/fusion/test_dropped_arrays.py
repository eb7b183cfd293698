"""The memory of an array that the function has dropped holds later values."""

import random
import warnings
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import prismo
from prismo._fusion import costs
from prismo._fusion.trace import schedules

from fusing import assert_identical, compare, defined, need_compiler, peak_in_arrays, ramp

STATEMENTS = [
    "{0} = {0} + {1} * 3",
    "{0} = {1} - np.roll({2}, 1, 0)",
    "{0} = {0} + np.roll({1}, (1, -2), (0, 1))",
    "{0} = {1}[::-1] + {2}[:, ::-1]",
    "{0} = {1}.T + {0}",
    "{0} = {1} + {2}[3]",
    "{0} = {1} - {2}.max(0)",
    "{0} = np.pad({1}[2:] - {2}[:-2], ((1, 1), (0, 0)))",
    "{0}, {1} = {1} + 1, {0} - {2}",
    "{0}, {1} = {1}, {0}",
    "{0} = {1}.copy()",
    "{0} = ({1} * 2)[::-1]",
    "{0}[1:] += {1}[:-1]",
    "{0}[:, 0] = {1}[2]",
    "log.append(int({0}.sum()))",
    "log.append(int({0}[1, 2]))",
    "log.append({0}[2:4])",
    "t = {0}[{1} > 0]; {0} = {2} + 1; int({0}.max()); log.append(t)",
    "t = {0}[2, 3]; {0} = {2} + 1; int({0}.max()); log.append(t)",
    "{0} = np.sort({1})",
]


@pytest.fixture
def heirs(monkeypatch):
    """Small arrays are used again too. For each plan, how many results were left in one."""
    found, plan = [], schedules.plans.plan

    def counted(*args):
        found.append(len((made := plan(*args)).heirs))
        return made

    monkeypatch.setattr(costs, "SPARE", 2)
    monkeypatch.setattr(schedules.plans, "plan", counted)
    return found


def check_program(seed, length, size):
    rng, names = random.Random(seed), ["u", "v", "s.w"]
    body = [rng.choice(STATEMENTS).format(*rng.choices(names, k=3)) for _ in range(length)]
    source = f"""\
def f(a, b):
    s, log = Fields(), []
    u, v, s.w = np.sort(a), np.sort(b), np.sort(a - b)
    for _ in range(3):
        {(chr(10) + " " * 8).join(body)}
    return u, v, s.w, log
"""
    f = defined(source, "f", {"np": np, "Fields": SimpleNamespace})
    try:
        compare(f, lambda: list(np.random.default_rng(seed).integers(-9, 9, (2, size, size))))
    except Exception as error:
        error.add_note(source)
        raise


def test_random_loops(heirs, interpreted):
    for seed in range(80):
        check_program(seed, 2 + seed % 6, 6)
    assert sum(heirs) > 30


def test_compiled_loops(heirs):
    need_compiler()
    for seed in range(100, 104):
        check_program(seed, 4, 37)
    assert sum(heirs) > 0


@pytest.mark.parametrize("change", ["flags", "weak"])
def test_an_array_that_is_not_as_new_is_left_alone(change, heirs, interpreted):
    def f(x):
        u = np.sort(x)
        if change == "flags":
            u.flags.writeable = False
        reference = weakref.ref(u) if change == "weak" else type(None)
        u = u + 1
        return u, u.flags.writeable, reference() is None

    compare(f, lambda: [ramp()])
    assert not sum(heirs)


def test_an_error_still_stops_at_its_statement(heirs, interpreted):
    def f(x, out):
        u = np.sort(x)
        u = u - 3
        out[...] = u
        u = 1 / u
        out[...] = u
        return u

    outs = np.zeros((2, 6))
    for function, out in zip((f, prismo.fuse(f, min_size=0)), outs, strict=True):
        with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning):
            function(ramp(), out)
    assert_identical(outs[1], outs[0])
    assert sum(heirs) == 1


def in_turn(u, v):
    for _ in range(20):
        u = u + 0.1 * (np.roll(v, 1) - v)
        v = v + 0.1 * (np.roll(u, -1) - u)
    return u, v


def together(u, v):
    for _ in range(20):
        u, v = u + 0.1 * (np.roll(v, 1) - v), v + 0.1 * (np.roll(u, -1) - u)
    return u, v


def with_a_test(u, v):
    for _ in range(6):
        u = u + 0.1 * (np.roll(v, 1) - v)
        v = v + 0.1 * (np.roll(u, -1) - u)
        if u.max() > 1e9:
            break
    return u, v


def as_attributes(u, v):
    s = SimpleNamespace(u=u, v=v)
    for _ in range(6):
        s.u = s.u + 0.1 * (np.roll(s.v, 1) - s.v)
        s.v = s.v + 0.1 * (np.roll(s.u, -1) - s.u)
    return s


@pytest.mark.parametrize(
    ("f", "arrays"), [(in_turn, 3), (together, 4), (with_a_test, 3), (as_attributes, 3)]
)
def test_a_loop_that_rebinds_two_fields_holds_few_arrays(f, arrays):
    need_compiler()
    assert peak_in_arrays(f, ramp(200_000), ramp(200_000)) < arrays + 0.3


def test_dropped_arrays_are_freed_beside_a_far_larger_one():
    def slope(x):
        new = np.zeros_like(x)
        new[1:] = x[1:] - x[:-1]
        return new

    def history(u):
        for n in range(len(u) - 1):
            u[n + 1] = u[n] + slope(u[n])

    assert peak_in_arrays(history, np.ones((20, 300_000))) * 20 < 2.1


def test_zeros_are_made_once_the_dropped_arrays_are_freed():
    def made(x):
        work = np.empty_like(x)
        work[:] = x
        work[1:] += x[:-1]
        x[::2] = work[::2]

    def f(x):
        made(x)
        return np.zeros(x.shape)

    assert peak_in_arrays(f, np.ones(300_000)) < 1.1
