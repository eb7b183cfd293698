"""A loop that gains nothing goes on as plain Python, which changes nothing but the speed."""

import sys
import warnings
import weakref

import numpy as np
import pytest

import prismo
from prismo._fusion import costs
from prismo._fusion.capture import loops
from prismo._fusion.capture.hooks import Hooks

from fusing import assert_identical, defined

LARGE = 50_000
pytestmark = pytest.mark.usefixtures("interpreted")


@pytest.fixture
def hooks(monkeypatch):
    """How many hooks each call has run."""
    counts, reset = [], Hooks.reset

    def counting(session):
        counts.append(getattr(session, "steps", 0))
        reset(session)

    monkeypatch.setattr(Hooks, "reset", counting)
    return counts


@pytest.fixture
def restless(monkeypatch):
    """Every loop changes between its two bodies all the time, whatever it has pending."""
    rests = []
    monkeypatch.setattr(costs, "WINDOW", 1)
    monkeypatch.setattr(loops, "_judged", lambda s, loop: rests.append(loop) or len(rests) % 3)
    return rests


def over_a_range(x):
    for i in range(1, len(x)):
        x[i] = 0.9 * x[i - 1] + 1


def over_items(x):
    for i, old in enumerate(x[:-1]):
        x[i + 1] = 0.9 * old + 1


def until_done(x):
    i = 1
    while i < len(x):
        x[i] = 0.9 * x[i - 1] + 1
        i += 1


def nested(x):
    for i in range(40):
        for j in range(25):
            for k in range(50):
                x[i + j + k] += x[k] / 1000 + 1


class Filter:
    def run(self, x):
        over_a_range(x)


def in_a_method(x):
    Filter.run(None, x)


@pytest.mark.parametrize("function", [over_a_range, over_items, until_done, nested, in_a_method])
def test_the_only_call_of_a_scalar_loop_runs_few_hooks(function, hooks):
    x, plain = np.zeros(LARGE), np.zeros(LARGE)
    prismo.fuse(function)(x)
    function(plain)
    assert_identical(x, plain)
    assert 0 < hooks[-1] < LARGE / 3  # A turn has five or more.


def lags(u):
    out = np.zeros(600)
    for k in range(1, 600):
        out[k] = np.max((u[k:] - u[:-k]) ** 2)
    return out


def shifts(u):
    return [np.max(np.roll(u, k) * u) for k in range(600)]


@pytest.mark.parametrize("function", [lags, shifts])
def test_a_loop_that_is_planned_anew_at_each_turn_soon_rests(function):
    u, results = np.sin(np.arange(12_000.0)), []
    text = prismo.fuse(lambda: results.append(function(u))).explain()
    assert_identical(results[0], function(u))
    assert 0 < text.report.operations < 200  # Of 1,800.
    assert "note: the loop at test_resting.py:" in text
    assert text.report.bypass


def smooth(u, steps):
    for _ in range(steps):
        u[1:-1] = 0.5 * u[1:-1] + 0.25 * (u[2:] + u[:-2])


def test_a_loop_that_gains_never_rests():
    report = prismo.fuse(smooth).explain(np.ones(LARGE), 300).report
    assert (report.operations, report.notes) == (300 * 5, {})


def test_a_later_large_phase_is_fused():
    def main(u):
        for size in (10, LARGE):
            over_a_range(np.zeros(5000))
            smooth(u[:size], 2000 if size == 10 else 100)

    assert prismo.fuse(main).explain(np.ones(LARGE)).report.operations >= 100 * 5


def test_arrays_that_grow_inside_a_resting_loop_are_found():
    def main(u):
        for step in range(4000):
            x = u[: 10 if step < 1000 else LARGE]
            x[...] = x * 2 - x

    report = prismo.fuse(main).explain(np.ones(LARGE)).report
    assert report.notes
    assert report.operations > 1000 * 3


def test_a_small_formula_still_gets_its_kernel():
    def main(u):
        for _ in range(3000):
            u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])

    assert prismo.fuse(main).explain(np.ones((80, 80))).report.operations > 1000 * 5


def test_with_no_lower_limit_nothing_rests():
    assert not prismo.fuse(over_a_range, min_size=0).explain(np.zeros(3000)).report.notes


HEADS = ["for i in range(14):", "for i, _ in noisy(14, log):", "while (i := next(count)) < 14:"]
BODIES = [
    "a = a + b; b = a - i",
    "if i % 3: continue\n  c = a * 2; a = c + b",
    "a = a + i\n  if i == 8: break",
    "a = a + i\n  if i == 9: break",
    "a = a + i\n  if i == 10: return a, log",
    "x += b; log.append(type(b).__name__ + str(x[0])); b = b + 1",
    "try: a = a + 1 // (i % 4)\n  except ZeroDivisionError: log.append(i)\n  finally: x += a",
    "for j in range(i):\n   a = a + j\n   if j == 5: break\n  else: b = b + a",
    "a = sum(b * j + a for j in range(6)) % 97; log.append([b[j] + i for j in range(7)])",
    "log.append([(b := b + j)[0] for j in range(6)] + [(lambda: i)()])",
    "def f(y=a): return y + i\n  a = f() + 1; del f",
    "if i < 2: x[:] = a + 1; continue\n  a, b = b + 1, a; log.append(peek('b'))",
    "global g; g = a = a + i",
    "if i == 3 and len(log) < 20: log.extend([0] * 20); a = a + prismo.fuse(main)(x, log)[0]",
]


def noisy(count, log):
    try:
        for i in range(count):
            log.append("next")
            yield i, None
    finally:
        log.append("closed")


def peek(name):
    return type(sys._getframe(1).f_locals[name]).__name__


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("body", BODIES)
def test_either_body_may_run_any_turn(head, body, restless):
    source = f"""def main(x, log):
 a, b, count = x * 2, x + 1, iter(range(99))
 {head}
  {body}
 else: log.append("else")
 log.append(i)
 return a + b, log
"""
    main = defined(source, "main", {"noisy": noisy, "peek": peek, "prismo": prismo})
    x, plain = np.arange(20), np.arange(20)
    (result, log), (expected, plain_log) = prismo.fuse(main, min_size=1)(x, []), main(plain, [])
    assert_identical((result, x), (expected, plain))
    assert log == plain_log
    assert restless or "global" in body


def test_a_rest_in_a_recursion_is_not_the_caller_s(monkeypatch):
    def main(x, depth):
        y = x + 1
        return [(type(y), depth and not j and main(x, depth - 1)) for j in range(3 if depth else 9)]

    monkeypatch.setattr(loops, "_judged", lambda s, loop: 100)
    assert prismo.fuse(main)(np.ones(LARGE), 1) == main(np.ones(LARGE), 1)


def test_a_range_of_the_user_s_own_is_stepped_through_once(restless):
    def main(range, log):
        for i in range(9, log):
            log.append(i)
        return log

    assert prismo.fuse(main)(noisy, []) == main(noisy, [])


def test_a_rest_keeps_no_array_alive_and_leaves_locals_alone(restless):
    def count(x):
        y = x + 1
        alive = weakref.ref(y)
        for _ in range(9):
            z = x * 2
        del y
        return alive() is None, z[0]

    def main(x):
        given = locals()
        return count(x), sorted(given)

    assert prismo.fuse(main)(np.ones(LARGE)) == ((True, 2), ["count", "x"])
    assert restless


@pytest.mark.parametrize("turn", range(5, 9))
def test_errors_and_warnings_name_the_user_s_line(turn, restless):
    def main(x):
        for i in range(12):
            x /= i - turn

    with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning):
        prismo.fuse(main)(x := np.ones(LARGE))
    with warnings.catch_warnings(record=True, action="always") as caught:
        prismo.fuse(main)(np.ones(LARGE))
    assert np.isinf(x).all()
    assert [x.lineno for x in caught] == [main.__code__.co_firstlineno + 2]


@pytest.mark.parametrize("ends", [(0, 10**30), (-(2**63), 2**63 - 1), (10**30, 0, -7)])
def test_a_range_may_be_too_long_to_have_a_length(ends, restless):
    def endless(x):
        for i in range(*ends):
            x[0] += 1
            if x[0] > 50:
                return i
        return None

    assert prismo.fuse(endless)(np.zeros(3)) == endless(np.zeros(3))
    assert restless
