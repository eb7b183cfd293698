"""A function that recording cannot help is simply called, and one that it can help is not."""

import sys
import types

import numpy as np
import pytest

import prismo
from prismo._fusion.capture.frames import HOOKS

from fusing import assert_identical, breaks, defined, launches, need_compiler

LARGE = 300_000
SETTINGS = {"size": 0}


@pytest.fixture(autouse=True)
def _compiler():
    need_compiler()


def is_recorded():
    """Whether the caller is a twin."""
    return HOOKS in sys._getframe(1).f_code.co_freevars


def formula(x):
    return (x * 2 + 1) * (x - 3) + x * x


def scalar_loop(a):
    for i in range(1, 500):
        a[i, 0] += a[i - 1, 0] / 2
    return is_recorded()


def tiny_slices(a):
    for i in range(1, 500):
        a[i, :8] -= a[i - 1, :8] * 0.5
    return is_recorded()


def mostly_blas(a):
    (a @ a[0]) @ a
    return is_recorded()


@pytest.mark.parametrize("function", [scalar_loop, tiny_slices, mostly_blas])
def test_it_is_found_out(function):
    f, a, plain = prismo.fuse(function), np.ones((500, 500)), np.ones((500, 500))
    assert [f(a) for _ in range(6)][2:] == [False] * 4
    assert breaks(f.explain(a))[0].startswith(f"bypass: {function.__name__} at test_bypass.py:")
    for _ in range(7):
        function(plain)
    assert_identical(a, plain)
    always = prismo.fuse(function, min_size=0)
    assert all(always(a) for _ in range(3))


def test_recording_stops_within_the_call_that_finds_it_out():
    def f(a):
        for i in range(3000):
            a[i % 7] += 1
            a[0, 0] = a[i % 7, 1]

    report = prismo.fuse(f).explain(np.ones((7, 9000), "int8"))
    assert 0 < launches(report) < 600  # Of 6,000 statements.


def test_a_call_with_savings_goes_on_after_a_phase_that_loses():
    def f(x, a):
        for _ in range(10):
            x[...] = formula(formula(x)) * 0
        for _ in range(10):
            for i in range(5):
                a[i] += 1
                a[0, 0] = float(a[i, 1])
        return formula(a[0])

    report = prismo.fuse(f).explain(np.ones(LARGE), np.ones((7, 9000), "int8")).report
    assert not any("did not pay" in note for note in report.notes)


def test_pairs_of_a_matrix_s_columns_are_worth_fusing():
    def f(p):
        dx, dy, dz = p[:, :1] - p[:, 0], p[:, 1:2] - p[:, 1], p[:, 2:] - p[:, 2]
        r = np.sqrt(dx * dx + dy * dy + dz * dz)
        return (0.5 * np.exp(-r * r / 4)).sum(1)

    assert not breaks(prismo.fuse(f).explain(np.ones((400, 3))))


class Grid:
    __slots__ = ("fields",)

    def __init__(self, n):
        self.fields = {"u": [np.ones(n)]}

    def update(self):
        return formula(self.fields["u"][0])


def with_global(n):
    SETTINGS["size"] = n
    return ()


def with_closure(n, box=[]):  # noqa: B006
    box[:] = [np.ones(n)]
    return (lambda: box[0],)


WARM_UPS = {
    "argument": (formula, lambda n: [np.ones(n)]),
    "self": (lambda self: self.grid.update(), lambda n: [types.SimpleNamespace(grid=Grid(n))]),
    "size": (lambda n: formula(np.ones(n)), lambda n: [n]),
    "shape": (lambda shape: formula(np.ones(shape)), lambda n: [(2, np.int64(n))]),
    "step": (lambda dx: formula(np.arange(0, 1, dx)), lambda n: [1 / n]),
    "setting": (lambda c: formula(np.ones(c.n)), lambda n: [types.SimpleNamespace(n=n)]),
    "global": (lambda: formula(np.ones(SETTINGS["size"])), with_global),
    "callback": (lambda find: formula(find()), with_closure),
    "broadcast": (lambda x: formula(x[:, None] - x), lambda n: [np.ones(int(n**0.5))]),
    "tuple key": (lambda d: formula(d[0, 0]), lambda n: [{(0, 0): np.ones(n)}]),
    "late item": (lambda xs: formula(xs[20]), lambda n: [(1.0,) * 20 + (np.ones(n),)]),
    "any attribute": (
        lambda s: formula(*vars(s).values()),
        lambda n: [types.SimpleNamespace(q=np.ones(n))],
    ),
    "exponent": (lambda p: formula(np.ones(4**p)), lambda n: [6 + (n == LARGE) * 2]),
    "slice": (lambda s: formula(np.ones(s.stop)), lambda n: [slice(n)]),
    "float size": (lambda n: formula(np.random.default_rng(0).random(int(n))), lambda n: [n * 1.0]),
    "subclass": (lambda x: formula(np.asarray(x)), lambda n: [np.ones(n).view(np.recarray)]),
    "number or array": (formula, lambda n: [np.ones(n) if n == LARGE else 1.0]),
}


@pytest.mark.parametrize("name", WARM_UPS)
def test_a_warm_up_does_not_turn_fusion_off(name):
    function, given = WARM_UPS[name]
    f = prismo.fuse(function)
    for _ in range(3):
        for _ in range(30):
            f(*given(10))
        assert breaks(f.explain(*given(10)))[0].startswith("bypass")
        report = f.explain(*given(LARGE))
        assert (launches(report), breaks(report)) == (1, [])


def test_a_counter_does_not_keep_a_small_function_recorded():
    f = prismo.fuse(lambda x, step, time: (np.zeros(3) + x * time + step, is_recorded())[1])
    assert sum(f(np.ones(3), n, 0.1 * n) for n in range(5000)) < 200


def test_a_time_step_s_own_counters_are_soon_known_for_what_they_are():
    def step(self):
        self.steps += 1
        self.time += 0.1
        self.history.append(self.time)
        self.u[0] = (self.u + 1)[1]
        return is_recorded()

    f = prismo.fuse(step)
    solver = types.SimpleNamespace(steps=0, time=0.0, history=[], u=np.ones(9000, "int8"))
    assert sum(f(solver) for _ in range(1000)) < 20


@pytest.mark.parametrize("sizes", [[2**p for p in range(20)], range(1, 700, 3)])
def test_a_size_that_grows_at_each_call_is_found_in_time(sizes):
    rank = 1 + isinstance(sizes, range)
    f = prismo.fuse(lambda n: (formula(np.ones((n,) * rank)), is_recorded())[1])
    assert 1.25 * max(filter(f, sizes)) >= sizes[-1]  # A guard leaves that much room.


def test_sizes_that_no_guard_sees_are_found_in_time():
    sizes = iter([10] * 5 + [LARGE] * 1100)
    f = prismo.fuse(lambda: (formula(np.ones(next(sizes), "int8")), is_recorded())[1])
    assert [f() for _ in range(1105)][-50:] == [True] * 50


def test_an_error_state_turns_fusion_off_only_while_it_lasts():
    f, x = prismo.fuse(formula), np.ones(LARGE)
    with np.errstate(all="raise"):
        assert all("errstate" in f.explain(x) for _ in range(4))
    assert launches(f.explain(x)) == 1


def test_an_occasional_early_return_does_not_turn_fusion_off():
    f = prismo.fuse(lambda x, turns: next(turns) or (formula(x), is_recorded())[1])
    turns, x = iter(["skipped", None, "skipped", "skipped", None] * 9), np.ones(LARGE)
    assert {f(x, turns) for _ in range(45)} == {"skipped", True}


@pytest.mark.parametrize("text", ["0", " Off ", "FALSE"])
def test_the_variable_turns_fusion_off(text, monkeypatch):
    f = prismo.fuse(lambda x: is_recorded(), min_size=0)
    assert f(np.ones(3))
    monkeypatch.setenv("PRISMO_FUSE", text)
    assert not f(np.ones(3))
    assert "PRISMO_FUSE" in breaks(f.explain(np.ones(3)))[0]


def test_a_misspelt_variable_is_an_error(monkeypatch):
    monkeypatch.setenv("PRISMO_FUSE", "nope")
    with pytest.raises(ValueError, match="PRISMO_FUSE must be 1 or 0"):
        prismo.fuse(formula)(np.ones(3))


def test_a_function_that_raises_is_found_out_too():
    @prismo.fuse
    def f(x):
        raise LookupError(is_recorded())

    for _ in range(3):
        with pytest.raises(LookupError) as caught:
            f(np.ones(3))
    assert caught.value.args == (False,)


def test_what_it_has_learnt_is_not_pickled():
    cloudpickle = pytest.importorskip("cloudpickle")
    f = prismo.fuse(lambda x: x * LARGE)
    before = cloudpickle.dumps(f)
    f(np.ones(3)), f(np.ones(3))
    assert cloudpickle.dumps(f) == before
    assert_identical(cloudpickle.loads(before)(np.ones(3)), np.ones(3) * LARGE)


def test_a_branch_that_is_not_taken_costs_nothing():
    reports = "; ".join(["print(x.min(), x.max(), x.mean())"] * 40)
    source = f"def f(x, verbose):\n    if verbose: {reports}\n    return formula(x), is_recorded()"
    f = prismo.fuse(defined(source, "f", {"formula": formula, "is_recorded": is_recorded}))
    assert all(f(np.ones(LARGE, "float32"), False)[1] for _ in range(20))


def test_a_long_call_that_changes_its_argument_is_bypassed_for_new_ones():
    class Model:
        def __init__(self):
            self.weights = None

    @prismo.fuse
    def fit(model):
        model.weights = np.ones(5)
        for _ in range(3000):
            model.weights = np.sort(np.cos(model.weights)) + len(str(model.weights.ndim))

    # Only a call that is not simply made can note that its loop rested.
    assert not all(fit.explain(Model()).report.notes for _ in range(6))
