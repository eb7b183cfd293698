"""The quick ways through a compiled loop stop, warn and overflow where Python does."""

import threading
import warnings

import numpy as np
import pytest

import prismo
from prismo._fusion import costs


@pytest.fixture(autouse=True)
def at_once(monkeypatch):
    for name in "HOT_LOOP", "TAKEOVER", "LONG_RUN":
        monkeypatch.setattr(costs, name, 0)


def numbers(*shape):
    return np.random.default_rng(0).random(shape)


def outcome(function, arguments, action):
    with warnings.catch_warnings(record=True, action=action) as caught:
        try:
            result = function(*arguments)
        except (ArithmeticError, IndexError, NameError, RuntimeWarning) as error:
            result = error
    arrays = [repr(x.tolist()) for x in arguments if isinstance(x, np.ndarray)]
    return repr(result), arrays, [(str(x.message), x.lineno) for x in caught]


def alike(function, *makers):
    """What `explain` says for the first arguments, all of which give Python's outcome."""
    fused = prismo.fuse(function)
    with warnings.catch_warnings(action="ignore"):
        explained = fused.explain(*makers[0]())
    assert sum(loop.turns for loop in explained.report.loops.values()), explained
    for make in makers:
        for action in "always", "error":
            assert outcome(fused, make(), action) == outcome(function, make(), action)
    return explained


def spoilt(x, place, value):
    x[place] = value
    return x


def test_a_window_wraps_at_one_edge_and_raises_at_the_other():
    def blur(a, w, out):
        for i in range(len(out)):
            for j in range(out.shape[1]):
                for p in range(-1, 2):
                    for q in range(len(w)):
                        out[i, j] += a[i + p, j - q] * w[q]
        return i, j, p, q

    explained = alike(
        blur,
        lambda: [numbers(5, 40), numbers(3), numbers(4, 40)],
        lambda: [numbers(4, 40), numbers(3), numbers(4, 40)],
        lambda: [numbers(5, 39), numbers(3), numbers(4, 40)],
        lambda: [numbers(5, 40), numbers(0), numbers(4, 40)],
        lambda: [numbers(5, 40), numbers(42), numbers(4, 40)],
        lambda: [spoilt(numbers(5, 40), (2, 20), 1e308), numbers(3) + 2, numbers(4, 40)],
    )
    assert not explained.report.breaks


def test_a_count_outgrows_64_bits_at_its_turn():
    def count(a, total, step):
        for i in range(len(a)):
            if a[i] > 0.3:
                total += step
        return total

    starts = 0, (1 << 63) - 300, (1 << 61) - 5, np.int64((1 << 63) - 300)
    alike(count, *(lambda n=n, k=k: [numbers(900), n, k] for n in starts for k in (1, 1 << 55)))


def test_rare_stores_are_undone_in_order():
    def relax(d, w, where):
        for i in range(len(w)):
            if d[where[i]] + w[i] > d[where[i - 1]]:
                d[where[i - 1]] = d[where[i]] * w[i]

    where = np.arange(1500) * 7 % 13
    alike(
        relax,
        lambda: [numbers(13), numbers(1500) + 0.5, where],
        lambda: [numbers(13) * 1e300, numbers(1500) + 1, where],
        lambda: [numbers(13), numbers(1500) + 0.5, spoilt(where.copy(), 900, 13)],
    )


def test_a_store_that_is_overwritten_still_warns():
    def run(a, out):
        for i in range(len(a)):
            out[i] *= a[i]
            out[i] = 1

    alike(run, lambda: [spoilt(numbers(700), 600, 1e308), numbers(700) + 2])


def test_arrays_may_overlap_in_a_later_call():
    def shift(a, b):
        for _ in range(2):
            for i in range(len(b)):
                b[i] = a[i] + a[0]

    def rows(table, b):
        for _ in range(2):
            for row in table:
                row[0] = b[0] + 1
                row[1] = b[0] + 1

    x = numbers(100)
    alike(shift, lambda: numbers(2, 100), lambda: [(y := x.copy())[:-1], y[1:]])
    alike(rows, lambda: [numbers(9, 3), x], lambda: [y := numbers(9, 3), y[0]])


def test_a_loop_sees_an_element_that_another_thread_sets():
    @prismo.fuse
    def wait(flag, count):
        while not flag[0]:
            count[0] += 1

    assert wait.explain(np.ones(2), np.zeros(2)).report.loops
    flag = np.zeros(2)
    (timer := threading.Timer(0.1, flag.fill, [1])).start()
    wait(flag, np.zeros(2))
    timer.join()
    assert flag[0]


def test_a_sum_changes_its_class_in_its_first_turn():
    def sums(a, lengths, out):
        for i in range(len(out)):
            s = 0
            for k in range(lengths[i]):
                s += a[k]
            out[i] = s / 3
        return s

    a = numbers(40).astype(np.float32)
    alike(sums, *(lambda n=n: [a, np.array([40, 0, 1, n]), np.zeros(4)] for n in (0, 1, 30, 41)))


def test_an_overflow_of_constants_warns():
    def run(out):
        for i in range(len(out)):
            big = 1e308
            out[i] = big
            if i == 30:
                out[i] = np.float64(big) * 10
                out[0] *= 1
            elif i == 40:
                out[i] *= 10
            elif i == 50:
                x = np.float32(1e8) * np.float32(1e8)
                out[i] = x * x * x

    alike(run, lambda: [np.zeros(60)])
    with pytest.warns(RuntimeWarning) as caught:
        prismo.fuse(run)(np.zeros(60))
    assert len(caught) == 3


def test_quotients_and_remainders_have_python_s_signs():
    def run(a, out):
        for i in range(len(a)):
            for j in range(len(a)):
                x, y = int(a[i]), int(a[j])
                out[i, j, 0], out[i, j, 1] = x // 7, x % (1 << 33)
                out[i, j, 2], out[i, j, 3] = x % y, x // y

    values = [-(1 << 63) + 1, -15, -7, -1, 1, 2, 7, 8, 13, 14, 15, (1 << 62) + 1, (1 << 63) - 1]
    cases = values, [*values, 0], [-(1 << 63), *values]
    alike(run, *(lambda x=x: [np.array(x), np.zeros((14, 14, 4), np.int64)] for x in cases))
