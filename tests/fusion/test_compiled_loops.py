"""Hot loops run as C, and keep Python's meaning where C has another."""

import dataclasses
import math
import signal
import subprocess
import sys
import threading
import time
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import prismo
from prismo._fusion import costs
from prismo._fusion.targets.cpu import handover
from prismo._native import pool

TOTAL = 0


@pytest.fixture
def at_once(monkeypatch):
    monkeypatch.setattr(costs, "HOT_LOOP", 0)
    monkeypatch.setattr(costs, "TAKEOVER", 0)
    monkeypatch.setattr(costs, "LONG_RUN", 0)


def turns_in_c(explained):
    return sum(loop.turns for loop in explained.report.loops.values())


def same(function, make):
    """What `explain` says of a function that gives the plain one's result and writes."""
    explained = prismo.fuse(function).explain(*make())
    fused, plain, given = prismo.fuse(function), make(), make()
    with np.printoptions(override_repr=lambda x: f"{x.dtype} {x.shape} {x.tobytes().hex()}"):
        assert repr((fused(*given), given)) == repr((function(*plain), plain))
    assert turns_in_c(explained), explained
    return explained


def test_a_loop_that_leaves_at_each_turn_goes_back_to_python_on_a_slow_machine(monkeypatch):
    def halves(x, found):
        for i in range(len(x)):
            x[i] = x[i] / 2
            if x[i] > 0:
                found.add(i)

    ticks = iter(range(sys.maxsize))
    monkeypatch.setattr("prismo._fusion.loops.driver.perf_counter", lambda: next(ticks) * 10e-6)
    monkeypatch.setattr(costs, "HOT_LOOP", 0)
    explained = prismo.fuse(halves).explain(np.ones(5000), found := set())
    assert len(found) == 5000
    assert 0 < sum(loop.entries for loop in explained.report.loops.values()) < 100


def numbers(*shape):
    return np.random.default_rng(0).random(shape)


def test_a_hot_loop_is_compiled_and_a_short_one_is_not():
    def solve(a, b, c, d):
        for i in range(1, len(d)):
            w = a[i] / b[i - 1]
            b[i] -= w * c[i - 1]
            d[i] -= w * d[i - 1]
        return i, w

    assert not prismo.fuse(solve).explain(*numbers(4, 500)).report.loops
    explained = same(solve, lambda: numbers(4, 60_000) + np.array([[0], [4], [0], [0]]))
    assert explained.startswith("solve: 1 loop compiled")


def test_a_loop_gets_hot_over_calls_that_are_bypassed():
    @prismo.fuse
    def total(x):
        s = 0.0
        for value in x:
            s += value * value - 1 / (1 + value)
        return s

    x = numbers(2000)
    assert {total(x) for _ in range(60)} == {total.__wrapped__(x)}
    assert turns_in_c(total.explain(x)) == len(x)


def test_python_goes_on_while_the_loop_is_built(at_once, monkeypatch):
    monkeypatch.setattr(handover, "always_waits", False)

    def search(table, wanted):
        for i, row in enumerate(table):
            for j in range(len(row)):
                if row[j] > wanted:
                    break
            else:
                continue
            if i > 150:
                return i, j
        return None

    table = numbers(200, 50)
    for wanted in 0.99, 2.0:
        assert prismo.fuse(search)(table, wanted) == search(table, wanted)


def test_the_package_is_imported_only_for_a_hot_loop():
    code = "import prismo, sys; prismo.fuse(sum)([1]); print('prismo._fusion.loops' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_an_index_out_of_range_raises_at_its_turn_and_line(at_once):
    def shift(a, n):
        for i in range(n):
            a[i] = a[i + 1] + i

    a, expected = numbers(700), numbers(700)
    with pytest.raises(IndexError) as plain:
        shift(expected, 900)
    with pytest.raises(IndexError, match=str(plain.value)) as fused:
        prismo.fuse(shift)(a, 900)
    assert np.array_equal(a, expected)
    found, wanted = (traceback.extract_tb(x.tb)[-1] for x in (fused, plain))
    assert (found.filename, found.lineno, found.name) == (wanted.filename, wanted.lineno, "shift")
    names = [entry.name for entry in traceback.extract_tb(fused.tb)]
    assert names[1:] == ["fused", "run", "shift"]
    assert turns_in_c(prismo.fuse(shift).explain(a, 600)) == 600


def test_an_int_never_wraps_and_an_int8_does(at_once):
    def grow(a):
        n = 1
        with np.errstate(over="ignore"):
            for i in range(100):
                n = 3 * n + i
                a[0] += a[1]
        return n

    assert "an integer outgrows its type" in same(grow, lambda: [np.array([1, 77], np.int8)])


def test_a_warning_that_is_an_error_comes_before_its_store(at_once):
    def scale(a, b, where):
        for i in range(len(a)):
            a[i] = a[i] * b[i]
            a[where[i]] += 1

    def outcome(function):
        a, b = numbers(2, 1000) + 2
        b[700] = 1e308
        with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning, match="overf"):
            function(a, b, np.arange(1000) * 7 % 1000)
        return a

    assert np.array_equal(outcome(prismo.fuse(scale)), outcome(scale))
    assert turns_in_c(prismo.fuse(scale).explain(*numbers(2, 50), np.arange(50))) == 50


def smooth(a, b, scale):
    for _ in range(3):
        b[1:-1] = scale * (a[:-2] + a[2:])
        a[1:-1] = b[:-2] * a[1, 0]


@pytest.mark.parametrize("shift", [0, 1, 30])
def test_a_formula_is_written_whatever_it_overlaps(at_once, shift):
    def make():
        both = numbers(60, 12)
        return [both[:30, :10], both[shift : shift + 30, :10], 0.5]

    same(smooth, make)


@pytest.mark.parametrize("way", ["always", "error", "raise"])
def test_an_error_in_a_formula_leaves_the_same_writes(at_once, way):
    def outcome(function):
        a, b = numbers(2, 30, 10) + 2
        a[20] = 1e200
        with warnings.catch_warnings(record=True, action=way.replace("raise", "always")) as heard:
            try:
                with np.errstate(over="raise" if way == "raise" else "warn"):
                    function(a, b, 1e60)
            except (RuntimeWarning, FloatingPointError) as error:
                heard.append(error)
        assert heard
        return a.tobytes(), b.tobytes(), len(heard)

    fused = prismo.fuse(smooth)
    assert turns_in_c(fused.explain(*numbers(2, 30, 10), 0.5))
    assert outcome(fused) == outcome(smooth)


@pytest.mark.parametrize("width", [2, 3, 4, 7, 8, 13, 16, 37])
def test_sums_along_outer_axes_are_in_numpy_s_order(at_once, width):
    def convolve(x, w, out):
        for i in range(out.shape[1]):
            out[:, i] = np.sum(x[:, i : i + 3, :, None] * w[None], axis=(1, 2))
            out[:, i] += w.sum(axis=0, keepdims=True)[0, :2]

    shapes = (2, 8, 5), (3, 5, width), (2, 6, width)
    explained = same(convolve, lambda: [numbers(*x).astype(np.float32) for x in shapes])
    assert not explained.report.breaks


def test_the_least_of_three_is_python_s(at_once):
    def choose(x, out):
        found = 0.5
        for i in range(len(x)):
            low, high = min(x[i, 0], float(x[i, 1]), x[i, 2]), max(float(x[i, 0]), x[i, 1], 0.0)
            out[i, 0], out[i, 1], out[i, 2] = low, high, low < found
            is_plain, found = high >= 1, low
        return low, high, is_plain

    rows = np.array([np.nan, -0.0, 0.0, 1.0, -np.inf])[np.indices((5, 5, 5)).reshape(3, -1).T]
    for count in range(119, 126):
        same(choose, lambda n=count: [rows[:n].copy(), np.zeros((n, 3))])


def test_a_square_is_that_of_pow(at_once):
    def squares(x, out):
        for i in range(len(x)):
            out[i] = x[i] ** 2

    x, out = numbers(2, 50_000) * 1e3
    assert turns_in_c(prismo.fuse(squares).explain(x, out)) == len(x)
    assert out.tolist() == [value**2 for value in x.tolist()]


def test_the_compiler_keeps_roundings_and_the_sign_of_zero(at_once):
    def run(x, out):
        for i in range(len(x)):
            a, b, c, d = x[i]
            out[i, 0], out[i, 1] = a * c - b * d, a * d + b * c
            out[i, 2] = 7.0 * round(a - 0.5)

    same(run, lambda: [numbers(200, 4), np.zeros((200, 3))])


def test_new_arrays_are_numpy_s(at_once):
    def run(a, out):
        for i in range(len(out)):
            both = np.hstack((np.triu(a, i - 2), np.tril(a, 1).astype(np.float64)))
            row = np.concatenate([np.array([i, 0.5]), np.ones(3), np.flip(a[0])])
            out[i] = both * row + np.zeros_like(both) + np.add.outer(a[:, 0], row).argmax()

    same(run, lambda: [numbers(4, 5), np.zeros((6, 4, 10))])


def test_other_statements_are_done_by_python_in_the_middle(at_once):
    def record(log, a, i):
        a[i] += 1
        for k in range(3):
            if i % 250 == k:
                log.extend((i, k, a[i]))
            a[k] *= 0.5
        return a[i]

    def run(a):
        log, s = [], 0
        for i in range(len(a)):
            s += record(log, a, i)
        return log, s

    explained = same(run, lambda: [numbers(1000)])
    assert turns_in_c(explained) == 1000
    line = record.__code__.co_firstlineno + 4
    assert f"test_compiled_loops.py:{line} ran eagerly: it calls extend of a list" in explained


def test_a_loop_that_needs_python_at_every_turn_says_why(at_once):
    def count(a):
        seen = {}
        for x in a:
            seen[x] = None

    line = count.__code__.co_firstlineno + 3
    explained = prismo.fuse(count).explain(numbers(10))
    assert (
        f"needs Python for test_compiled_loops.py:{line}: it writes a NoneType to a dict"
        in explained
    )


@dataclasses.dataclass
class Spring:
    x: np.ndarray
    v: np.ndarray
    options: dict
    time: float = 0

    @property
    def force(self):
        return -self.options["stiffness"] * self.x

    def step(self, dt=0.01):
        self.v = self.v + dt * self.force
        self.x += dt * self.v
        self.time += dt


def test_attributes_methods_cells_and_globals(at_once):
    def run(spring, other):
        global TOTAL
        TOTAL = calls = 0

        def counted():
            nonlocal calls
            calls += 1

        while other.time < 1:
            spring.step()
            counted()
            TOTAL += calls
        return calls, TOTAL, spring.v.flags.owndata

    same(run, lambda: [Spring(*numbers(2, 3), {"stiffness": 2})] * 2)


def test_arrays_keep_their_identity_and_views_their_memory(at_once):
    def run(a, b):
        for i in range(5):
            a, b = b, a
            row = same_row = a[i, ::-1]
            new = row * 2
            part = new[1:]
        row[0], part[0] = 7, 8
        return a, b, new, row is same_row, row.base is a, part.base is new

    same(run, lambda: [numbers(5, 4), numbers(5, 4) + 1])


def test_a_variable_with_no_value_raises_as_a_local(at_once):
    def run(n):
        for i in range(n):
            if i > 5:
                late = i
            if i == 3:
                n = late

    with pytest.raises(UnboundLocalError, match="local variable 'late'"):
        prismo.fuse(run)(9)


def test_an_iterator_that_other_code_steps_stays_with_python(at_once):
    def run(a):
        items, s = iter(a), 0
        for i, x in enumerate(items):
            s += x * i
            if i == 3:
                break
        return s, next(items)

    def nested(a, items):
        s = 0
        for i in range(3):
            if i:
                for x in items:
                    s += a[x]
                    break
        return s

    assert prismo.fuse(run)(numbers(9)) == run(numbers(9))
    assert prismo.fuse(nested)(numbers(9), iter(range(9))) == nested(numbers(9), iter(range(9)))


def test_ctrl_c_stops_a_loop_and_loses_nothing(at_once):
    @prismo.fuse
    def spin(a, most):
        n = 0
        try:
            while n < most:
                n += 1
                a[0] += math.copysign(1, n)
        except KeyboardInterrupt:
            return n, a[0]

    assert turns_in_c(spin.explain(np.zeros(1), 10)) == 10
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        n, stored = spin(np.zeros(1), 1 << 60)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert n - stored in (0, 1)


def test_a_loop_sees_a_flag_that_another_thread_sets(at_once):
    @prismo.fuse
    def wait(options):
        n = 0
        while not options["stop"]:
            n += 1
        return n

    assert wait.explain({"stop": True}).report.loops
    options = {"stop": False}
    (timer := threading.Timer(0.1, options.update, [{"stop": True}])).start()
    wait(options)
    timer.join()
    assert options["stop"]


@pytest.fixture
def rounds(at_once, monkeypatch):
    """How many shares each round on all cores has had."""
    counts, run_tasks = [], pool.run_tasks
    monkeypatch.setattr(pool, "thread_count", lambda: 3)
    monkeypatch.setattr(pool, "run_tasks", lambda *x: (counts.append(x[2]), run_tasks(*x)))
    monkeypatch.setattr(costs, "SHARED_RUN", 0)
    monkeypatch.setattr(costs, "SAVED_BYTE", 0)
    return counts


def test_independent_turns_share_the_cores_and_stop_where_python_does(rounds):
    def gather(out, a, where):
        try:
            for i in range(len(out) - 1, 0, -1):
                row = out[i]
                for j in range(out.shape[1]):
                    row[j] += a[where[i], j] * 2
                    if j == 3 and i % 50 == 7:
                        last = a[i] + 1
        except IndexError:
            return i, j, last
        return last

    for stray in 0, 140:
        where = np.arange(300)
        where[stray] = 300
        explained = same(gather, lambda: [numbers(300, 8), numbers(300, 8), where])  # noqa: B023
        assert "on all cores" in explained
    assert max(rounds) == 12


def test_columns_and_shifted_rows_are_shared_and_put_back(rounds):
    def run(columns, shifted, a, where, by):
        try:
            for i, x in enumerate(a, 2):
                for j in range(len(columns)):
                    columns[j, i] += x * j
                shifted[i - by] *= a[where[i]]
        except IndexError:
            return i, j

    for order, stray in ("C", 0), ("F", 140), ("C", 140):
        where = np.arange(302) % 300
        where[stray] = 300

        def make(order=order, where=where):
            return [numbers(5, 302).copy(order), numbers(300, 6)[::-1, ::2], numbers(300), where, 2]

        rounds.clear()
        same(run, make)
        assert rounds


def test_a_long_independent_loop_in_a_time_loop_is_shared_until_it_shrinks(rounds, monkeypatch):
    monkeypatch.setattr(costs, "SHARED_INNER", 20_000)

    def pull(x, force):
        for i in range(len(x)):
            total = 0.0
            for j in range(len(x)):
                total += x[j] - x[i]
            force[i] = total

    def run(x, force, steps=3):
        for _ in range(steps):
            pull(x, force)
            x[0] += force[0]

    fused = prismo.fuse(run)
    assert "runs on all cores by itself" in fused.explain(*numbers(2, 80))
    assert rounds
    fused(*(found := numbers(2, 80)))
    run(*(expected := numbers(2, 80)))
    assert np.array_equal(found, expected)
    loops = fused.explain(*numbers(2, 10) * 0, 5000).report.loops.values()
    assert any(loop.where.endswith(f":{run.__code__.co_firstlineno + 1}") for loop in loops)


def test_turns_that_may_depend_on_each_other_stay_in_order(rounds):
    def from_other(out, a):
        for i in range(1, len(out)):
            out[i] += a[i - 1]

    def through_a_view(out):
        for i in range(1, len(out)):
            before = out[i - 1]
            before[0] = out[i, 0]

    def carried(out):
        s = 0.0
        for i in range(len(out)):
            out[i] = s = s / 2 + out[i]

    def shifted(out):
        for i in range(1, len(out)):
            out[i] += out[i - 1]

    def across(out, axis):
        for i in range(len(out)):
            out[axis, i] += out[0, i, None][0]

    same(shifted, lambda: [numbers(300)])
    same(across, lambda: [numbers(300, 300), None])
    same(from_other, lambda: [numbers(300)] * 2)
    same(through_a_view, lambda: [numbers(300, 2)])
    assert "on all cores" not in same(carried, lambda: [numbers(300)])
    assert not rounds


def test_a_long_turn_may_end_in_python_every_time(at_once, monkeypatch):
    monkeypatch.setattr(costs, "SMALL_STEPS", 2)

    def diffuse(u):
        history = []
        for _ in range(20):
            u = u + 0.1 * (np.roll(u, 1) - u)
            history.append(u)
        return history

    assert turns_in_c(same(diffuse, lambda: [numbers(5)])) == 20


def test_a_strip_leaves_alone_what_no_turn_assigns(at_once):
    def search(a, state):
        global FOUND
        for i in range(len(a)):
            if a[i] > 2:
                state.number = state.array = FOUND = True

    same(search, lambda: [numbers(50), SimpleNamespace(number=0, array=numbers(2))])
    assert "FOUND" not in globals()


def test_a_strip_checks_the_index_and_the_length_of_its_own_turns(at_once):
    def note(state, x, i):
        if x < 0.5:
            return
        state.last = i

    def run(long, short, state):
        row = long[0]
        try:
            for i in range(len(short)):
                note(state, short[i, 0], i)
                row = short[i]
                long[state.last, 0] += row[state.column]
        except IndexError:
            return i

    for last, column in (45, 0), (0, 5):
        state = {"last": last, "column": column}
        same(run, lambda: [numbers(50, 9)[:40], numbers(40, 3) / 2, SimpleNamespace(**state)])  # noqa: B023


def test_a_helper_that_is_run_again_writes_once(at_once):
    def bump(v, i):
        v[0] += 1
        if i % 7 == 0:
            str(i)
        return i

    def run(v):
        for i in range(30):
            v = v * 1.5 if i % 2 else v + 2 * bump(v, i)
            if i % 3:
                i += 2 * bump(v, i)
            v = v + 1
        return v

    same(run, lambda: [numbers(3)])


def test_a_literal_has_64_bits(at_once):
    def run(out):
        for i in range(len(out)):
            out[i, 0], out[i, 1], out[i, 2] = 5 >> i, -77 >> i, 3 << i % 60

    same(run, lambda: [np.zeros((70, 3), np.int64)])


def test_complex_products_round_as_numpy_s_do_for_each_layout(at_once):
    def run(z):
        for i in range(40):
            z[0, i] = np.multiply(z[0, i], z[1, i])
            if i % 3 == 0:
                z[:, i] *= z[:, 39]
            elif i % 3 == 1:
                z[2, i : i + 1] *= z[3, i : i + 1]
            else:
                z[4, ::2] *= z[4, 1::2]

    same(run, lambda: [np.exp(6j * numbers(5, 40))])


def test_min_size_0_compiles_loops_over_elements_and_records_the_others():
    def run(a, b):
        for i in range(1, len(a)):
            a[i] += a[i - 1] * 0.5
        for _ in range(300):
            b = b * 0.5 + 1
        return b

    given, plain = ([numbers(60_000), numbers(7)] for _ in range(2))
    explained = prismo.fuse(run, min_size=0).explain(*given)
    run(*plain)
    np.testing.assert_array_equal(given[0], plain[0])
    assert len(explained.report.loops) == 1
    assert turns_in_c(explained) > 20_000
    assert explained.report.kernels


def test_a_long_loop_is_translated_only_when_it_has_run_for_long(monkeypatch):
    def run(n):
        x = 0.0
        for i in range(n):
            x = x * 0.5 + i
        return x

    monkeypatch.setattr("prismo._fusion.loops.code._MAX_SHORT_LINES", 3)
    monkeypatch.setattr(costs, "HOT_LOOP", 100_000)
    fused = prismo.fuse(run)
    explained = fused.explain(5000)
    assert not turns_in_c(explained)
    assert "only a run of seconds" in explained
    assert turns_in_c(fused.explain(500_000))


def test_a_loop_on_large_arrays_is_not_compiled_when_kernels_have_not_paid():
    def run(y, m):
        for i in range(18):
            turned = np.reshape(y, (2**i, 2, -1)).transpose(1, 0, 2)
            y[:] = np.reshape(m @ np.reshape(turned.reshape(-1) * y, (2, -1)), -1)

    fused, given = prismo.fuse(run), (np.zeros(1 << 18, complex), np.eye(2, dtype=complex))
    assert not any(fused.explain(*given).report.loops for _ in range(6))


def test_a_fused_helper_keeps_its_kernels(at_once):
    @prismo.fuse(min_size=0)
    def wave(a):
        return np.exp(a) * np.sin(a)

    def run(a):
        for _ in range(4):
            a = wave(a) * 0.3
        return a

    explained = prismo.fuse(run).explain(numbers(500))
    assert not turns_in_c(explained)
    assert "it calls a fused function" in explained


def test_no_warning_is_lost(at_once):
    def run(big, zeros, n):
        for i in range(n):
            if i == n - 1:
                late = big * big
            if i == 5:
                late = (big / zeros, 1)[1]
        return late

    with pytest.warns(RuntimeWarning) as caught:
        prismo.fuse(run)(np.float64(1e308), np.zeros(3), 1_000_000)
    assert [str(x.message).split()[0] for x in caught] == ["divide", "overflow"]


def test_resize_is_left_to_python_and_a_view_stays_writable(at_once):
    def grow():
        v = np.zeros(3)
        for i in range(30):
            if i == 20:
                v.resize(9, refcheck=False)
        return len(v)

    def last_row(a):
        for i in range(len(a)):
            row = a[i]
        row[0] = 1

    def view():
        a = (base := numbers(9, 3))[1:]
        base.flags.writeable = False
        return [a]

    # Whether NumPy's own check passes depends on the version of Python, so it is off.
    assert "not compiled: it uses resize" in prismo.fuse(grow).explain()
    same(last_row, view)


def test_resize_finds_no_reference_of_fuse_s():
    def grow(n):
        x = np.zeros(30_000) + 1
        x.resize(n)
        return x.tolist()

    assert prismo.fuse(grow)(5) == grow(5)


_FORKING = """
import os, signal, sys, threading, numpy as np, prismo

@prismo.fuse
def halve(a, n):
    for _ in range(n):
        for i in range(len(a)):
            a[i] = a[i] / 2 + i

threading.Thread(target=halve, args=(np.ones(500), 400)).start()
signal.alarm(60)
while "prismo._fusion.loops.kinds" not in sys.modules:
    os.sched_yield()
if not (child := os.fork()):
    signal.alarm(30)
    halve(np.ones(500), 400)
    os._exit(0)
sys.exit(os.waitpid(child, 0)[1])
"""


def test_a_fork_while_another_thread_imports_the_package(tmp_path):
    (script := tmp_path / "forking.py").write_text(_FORKING)
    subprocess.run([sys.executable, "-W", "ignore", script], check=True)


@pytest.mark.usefixtures("at_once")
@pytest.mark.parametrize("threads", [1, 3])
def test_threads_that_count_together_lose_nothing(threads):
    @prismo.fuse
    def count(owner):
        for i in range(300_000):
            owner.last = math.sin(i)
            owner.count += 1

    owner = SimpleNamespace(count=0, last=0.0)
    assert turns_in_c(count.explain(owner))
    workers = [threading.Thread(target=count, args=(owner,)) for _ in range(threads)]
    for worker in workers:
        worker.start()
    count(owner)
    for worker in workers:
        worker.join()
    (timer := threading.Timer(600, int)).start()
    explained = count.explain(SimpleNamespace(count=0, last=0.0))
    timer.cancel()
    timer.join()
    assert "other threads" in explained
    assert owner.count == 300_000 * (2 + threads)


def test_an_idle_pool_does_not_keep_a_loop_in_python(at_once):
    def count(owner):
        for _ in range(50):
            owner.count += 1

    def explained():
        return prismo.fuse(count).explain(SimpleNamespace(count=0))

    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit((gate := threading.Event()).wait)
        assert "other threads" in explained()
        gate.set()
        busy.result()
        # The worker takes a moment to go back to its queue.
        tries = (time.sleep(0.01) or explained() for _ in range(500))
        assert any(map(turns_in_c, tries))


@pytest.mark.parametrize("is_built", [False, True])
def test_what_a_loop_drops_is_finalized_at_once(at_once, monkeypatch, capsys, is_built):
    class Noisy:
        def __del__(self):
            print("gone")

    def run():
        held = Noisy()
        for turn in range(99):
            if turn == 50 and held is not None:
                held = None
                print("after")

    monkeypatch.setattr(handover, "always_waits", is_built)
    prismo.fuse(run)()
    assert capsys.readouterr().out.split() == ["gone", "after"]


def test_short_inner_loops_are_not_entered_each_time_on_a_slow_machine(monkeypatch):
    def around(x, seen):
        for i in range(1, len(x) - 1):
            if x[i] > 0:
                seen.update([i])
                for step in range(-1, 2):
                    x[i + step] += 1

    ticks = iter(range(sys.maxsize))
    monkeypatch.setattr("prismo._fusion.loops.driver.perf_counter", lambda: next(ticks) * 20e-6)
    monkeypatch.setattr(costs, "HOT_LOOP", 0)
    monkeypatch.setattr(costs, "WORTH_A_UNIT", 0)
    explained = prismo.fuse(around).explain(np.ones(5000), seen := set())
    assert len(seen) == 4998
    assert 0 < sum(loop.entries for loop in explained.report.loops.values()) < 500
