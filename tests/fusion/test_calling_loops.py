"""A compiled loop draws, appends, prints and uses lists and dicts without leaving C."""

import io
import math
import os
import random
import runpy
import sys
import threading
import warnings
from collections import Counter, defaultdict, deque
from types import SimpleNamespace

import numpy as np
import pytest

import prismo
from prismo._fusion import costs

import random_loops
from fusing import need_compiler

FIRST, COUNT = map(int, os.environ.get("PRISMO_TEST_LOOPS", "0 3").split())


@pytest.fixture(autouse=True)
def _at_once(monkeypatch):
    need_compiler()
    for name in "HOT_LOOP", "TAKEOVER", "LONG_RUN":
        monkeypatch.setattr(costs, name, 0)


def outcome(function, make):
    random.seed(1)
    np.random.seed(2)
    with warnings.catch_warnings(record=True, action="always") as heard:
        result = function(*(given := make()))
    states = [x.random() for x in (random, np.random, *given) if hasattr(x, "random")]
    given = [x for x in given if not hasattr(x, "random")]
    with np.printoptions(override_repr=lambda x: f"{x.dtype} {x.shape} {x.tolist()}"):
        return repr((result, given)), states, [(str(x.message), x.lineno) for x in heard]


def entries(function, make):
    """How often C was entered by a function that does all that the plain one does."""
    with warnings.catch_warnings(action="ignore"):
        explained = prismo.fuse(function).explain(*make())
    assert outcome(prismo.fuse(function), make) == outcome(function, make)
    assert explained.report.loops, explained
    print(*(line for line in explained.splitlines() if line[:1] != " "), sep="\n", file=sys.stderr)
    return sum(loop.entries for loop in explained.report.loops.values())


def test_draws_are_the_generators_own():
    def run(spins, rng, own):
        x = walk = 0.0
        for _ in range(300):
            i, j = np.random.randint(len(spins)), rng.integers(0, len(spins))
            if spins[i] < 0 or random.random() < np.exp(-spins[j]):
                spins[i] *= random.choice([-1, 1])
            x += rng.normal(scale=2.0) * own.gauss(0, 1) + np.random.rand()
            walk += rng.random() + own.randint(1, 6) * rng.choice((-1, 1))
            spins[:3] += 0.01 * rng.standard_normal(3) - np.random.randn(2, 3)[1]
        return i, j, x, walk

    assert entries(run, lambda: [np.ones(9), np.random.default_rng(3), random.Random(4)]) == 1


def test_no_number_is_drawn_twice_while_a_daemon_draws_too():
    @prismo.fuse
    def draw(rng, out):
        for i in range(len(out)):
            out[i] = rng.random()

    def prefetch():
        while not is_done.is_set() and len(batches) < 50:
            batches.append(rng.random(50_000))

    rng, out, batches, is_done = np.random.default_rng(0), np.empty(200_000), [], threading.Event()
    (waiting := threading.Thread(target=is_done.wait, daemon=True)).start()
    assert draw.explain(np.random.default_rng(1), out).report.loops
    (drawing := threading.Thread(target=prefetch, daemon=True)).start()
    draw(rng, out)
    is_done.set()
    for thread in waiting, drawing:
        thread.join()
    found = np.concatenate([out, *batches])
    assert np.array_equal(np.sort(found), np.sort(np.random.default_rng(0).random(len(found))))


def test_a_statement_that_python_runs_again_draws_once():
    def kick(a, i, rng):
        a[i % 9] += rng.uniform(1, 2) / a[9 + i % 3] + (random.random() if i % 2 else 0)

    def run(a, rng):
        n = 1
        try:
            for i in range(99):
                kick(a, i, rng)
                if rng.random() / a[9 + i % 3] > 0.5:
                    n = random.randint(0, 9) << i
                for _ in range(random.randrange(3) + int(1 / a[9 + i % 3] > 9)):
                    a[rng.integers(3) + i // 8 * (i > 90) * 2] = 1
                n = 1
        except IndexError:
            return i, n

    assert entries(run, lambda: [np.arange(12.0) % 11, np.random.default_rng(3)]) > 20


def test_histories_get_values_of_the_same_types():
    def run(u, energies, rows):
        names = []
        for t in range(50):
            u += 0.1 * np.sin(u)
            energies.append(u.sum())
            rows.append((t, t > 9, u[0] * 1j, [u.copy(), 2 * u], np.uint8(t)))
            if len(energies) > 3 and energies[-1] > energies[-2]:
                names.append(f"step {t:03d}")
        return names

    assert entries(run, lambda: [np.ones(3, np.float32), [], deque()]) == 1


def test_an_array_that_python_keeps_is_the_loop_s_own():
    def run(u):
        kept = []
        for t in range(40):
            u = u + 1
            if t % 9 == 0:
                kept.append(u)
            u[0] = 0
        return kept

    assert entries(run, lambda: [np.ones(3)]) > 1


def test_lists_by_a_variable_index():
    def run(items, grid, table, same):
        for i in range(1, len(items)):
            for j in range(i, 0, -1):
                if items[j - 1] > items[j]:
                    items[j - 1], items[j] = items[j], items[j - 1]
                grid[i % 3][-j % 4] += same[0] * table[i + j] + grid[0][0]

    def make():
        items = [3, 1.5, -2, 7, 0.25, 1, 9, -4.0]
        return [items, [[0] * 4 for _ in range(3)], tuple(range(40)), items]

    assert entries(run, make) <= 2


def test_python_sees_to_the_items_that_c_cannot_take():
    def run(items):
        total = 0
        try:
            for i in range(99):
                total = items[i] * 2
                items[i] = i
        except IndexError as error:
            return total, str(error)

    assert entries(run, lambda: [[1] * 20 + [2**70, 1j, "a", True, np.float32(2)] + [1] * 20]) > 3


def test_dicts_sets_and_queues():
    def run(counts, sums, seen, stats, tally):
        queue = deque([1])
        while queue:
            n = queue.popleft()
            counts[n % 7] = counts.get(n % 7, 0) + 1
            sums[n % 3, n % 2] += 0.5
            tally[n % 5] += stats["step"]
            stats["turns"] += 1
            for m in 2 * n, 3 * n:
                if m < 500 and m not in seen:
                    seen.add(m)
                    queue.append(m)
        return len(seen)

    def make():
        return [{}, defaultdict(float), set(), {"turns": 0, "step": 2}, Counter()]

    assert entries(run, make) == 1


def test_a_statement_that_python_runs_again_reads_what_it_read_before():
    def emptied(items):
        count = 0
        for _ in range(50):
            if items and items.pop() > 3:
                count += 1
        return count

    def counted(items):
        total = 0
        for _ in range(len(items)):
            total += len(items) * items.pop()
        return total

    def last(items):
        total = 0
        for _ in range(len(items)):
            total += items[-1] * items.pop()
        return total

    def added(items):
        seen, total = defaultdict(int), 0
        for i in range(len(items)):
            total += len(seen) * (seen[i] + items[i])
        return total

    for function in emptied, counted, last, added:
        for items in [2**62, 2**70, *range(40)], [2**70, *range(40), 2**62, 1]:
            assert prismo.fuse(function)([*items]) == function([*items])


def test_a_comprehension_s_variable_hides_the_function_s():
    def run(table, out):
        row, draws = [5.0, 6.0] * 30, [7.0]
        for i in range(len(out)):
            out[i] = sum(row[i] for row in table) + max(len(draws) for draws in table)
            draws.append(row[i])
        return draws

    entries(run, lambda: [np.arange(24.0).reshape(4, 6), np.zeros(6)])


def test_a_comprehension_draws_once_for_each_item():
    def drawn(rng, out):
        for i in range(len(out)):
            if i % 2:
                out[i] = np.array([rng.normal() for _ in range(3)]) / (i - 7)

    def popped(items):
        total = 0
        for i in range(20):
            if i % 2:
                total += sum(items.pop() for _ in range(4))
        return total

    entries(drawn, lambda: [np.random.default_rng(0), np.zeros((12, 3))])
    entries(popped, lambda: [[*range(30), 2**70, *range(21)]])


def test_a_nan_is_found_again_as_a_key():
    def count(a):
        counts, pairs = {0.0: 0}, set()
        for x in a:
            if x not in counts:
                counts[x] = 0
            counts[x] += 1
            pairs.add((x, 1))
            pairs.add((x, 1))
        return [*counts.values()], len(pairs)

    a = np.array([1, 2, np.nan, 1, np.nan, 2, 3])
    assert prismo.fuse(count).explain(a).report.loops
    assert prismo.fuse(count)(a) == count(a)


def test_an_attribute_is_an_item_of_its_object_s_dict():
    def through_dict(state, items, out):
        for i in range(len(out)):
            items["x"] += 1
            out[i] = state.x

    def through_object(state, items, out):
        for i in range(len(out)):
            state.x += 1
            out[i] = items["x"]

    for function in through_dict, through_object:
        fused, state, out = prismo.fuse(function), SimpleNamespace(x=0), np.zeros(9)
        assert fused.explain(SimpleNamespace(x=0), {"x": 0}, out).report.loops
        fused(state, vars(state), out)
        assert out.tolist() == [*range(1, 10)]


def test_numpy_computes_what_has_no_rule():
    def slope(u, k):
        return np.fft.irfft(1j * k * np.fft.rfft(u), n=len(u))

    def run(u, k, table):
        for t in range(1, 30):
            u = u - 0.01 * u * slope(u, k)
            table[:, t % 3] += np.interp(table[:, 0], k, np.sort(u)[:5]) * math.hypot(t, u[0])
            middle = np.median(table) + math.gcd(t, 12) + np.einsum("i,ij->j", k, table)[1]
        return u, middle

    assert entries(run, lambda: [np.sin(np.arange(8.0)), np.arange(5.0), np.ones((5, 3))]) == 1


def test_a_function_s_views_layouts_warnings_and_errors_are_python_s():
    def run(a, x):
        try:
            for t in range(30):
                if t == 5:
                    np.einsum("ii->i", a)[0] = 7
                if t == 9:
                    turned = np.sort(a.T, axis=0)
                a[1, 1] = np.polyval(x, 1e200 if t == 12 else 2.0) > 1
                a[2, 2] = np.median(x[: abs(t - 15)]) + math.isqrt(20 - t)
        except ValueError:
            return t, turned.strides

    assert entries(run, lambda: [np.arange(9.0).reshape(3, 3), np.arange(1.0, 5)]) > 4


def test_progress_lines(capsys):
    def run(u):
        for t in range(30):
            if t % 10 == 0:
                print(f"{{{t:3d}}} {u[0]!r} {u.max():.3f}", u, "%5.2f%%" % t, end=" | ")  # noqa: UP031
                print(f"{(t, u[1])} {None}", round(u[0], 2), str(t), sep=";")
            u *= 1.1

    assert entries(run, lambda: [np.ones(2)]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert lines[:3] == lines[3:6] == lines[6:]


def test_a_print_that_fails_is_not_repeated(monkeypatch):
    def run():
        for t in range(30):
            if t == 20:
                print(t, "\xe9")

    monkeypatch.setattr(sys, "stdout", out := io.TextIOWrapper(io.BytesIO(), "ascii"))
    with pytest.raises(UnicodeEncodeError):
        prismo.fuse(run)()
    out.flush()
    assert out.buffer.getvalue() == b"20 "


def test_the_program_s_own_classes_see_its_variables(monkeypatch):
    class Tee(random.Random):
        def write(self, text):
            log.append(state.count)

        def random(self):
            return state.count

    def run(rng):
        for t in range(30):
            state.count += 1
            if t == 20:
                print(end="x")
            if t == 25:
                log.append(rng.random())

    log, state = [], Tee()
    state.count = 0
    monkeypatch.setattr(sys, "stdout", state)
    assert prismo.fuse(run).explain(state).report.loops
    assert log == [21, 26]


def test_a_flood_fill_never_leaves_c():
    def run(mask):
        labels, count = np.zeros(mask.shape, np.int32), 0
        for y0 in range(12):
            for x0 in range(12):
                if not mask[y0, x0] or labels[y0, x0]:
                    continue
                count += 1
                labels[y0, x0] = count
                stack = [(y0, x0)]
                while len(stack) > 0:
                    y, x = stack.pop()
                    for dy, dx in ((0, 1), (1, 0), (0, -1), (-1, 0)):
                        yy, xx = y + dy, x + dx
                        if 0 <= yy < 12 and 0 <= xx < 12 and mask[yy, xx] and not labels[yy, xx]:
                            labels[yy, xx] = count
                            stack.append((yy, xx))
        return labels, stack, y, x

    assert entries(run, lambda: [np.random.default_rng(0).random((12, 12)) < 0.5]) == 1


def test_tuples_are_unpacked_from_any_container():
    def run(items, queue, table, out):
        for i in range(40):
            a, b = items[i]
            c, out[i] = queue.popleft()
            d, e = table[i % 3]
            f, g = items.pop(-1)
            queue.append((a + c + d + f, b * e * g))
        return a, b, c, d, e, f, g

    def make():
        table = {0: (1, 2.0), 1: (True, np.float32(3)), 2: (np.int64(1), 4)}
        return [[(n, n / 2) for n in range(90)], deque([(1, 0.5)]), table, np.zeros(40)]

    assert entries(run, make) == 1


@pytest.mark.parametrize(
    "odd",
    [(1, 2, 3), (1,), [1, 2], (1, "a"), (1 << 70, 1), (0.5, 1), (1, 0), 7, None, ...],
    ids=str,
)
def test_an_odd_item_is_popped_once(odd):
    def run(items, log):
        for i in range(70):
            a, b = items.pop(0)
            log.append(i + a // b)

    def ending(function):
        items, log = [(n, 2) for n in range(80)], []
        items[40:] = [] if odd is ... else [odd, *items[40:]]
        try:
            function(items, log)
        except Exception as error:
            log.append(error)
        return repr((items, log))

    assert prismo.fuse(run).explain([(1, 2)] * 80, []).report.loops
    assert ending(prismo.fuse(run)) == ending(run)


def test_a_tuple_that_is_kept_is_the_very_one():
    def run(items, same, log):
        for i in range(60):
            if i % 20 == 19:
                a, b = whole = items.pop()
                log.append(int(whole is same[len(items)]) + a + b)

    entries(run, lambda: [items := [(n, n) for n in range(50)], [*items], []])


def test_each_new_list_is_another():
    def stored(log):
        for i in range(40):
            row = [i]
            row.append(0.5)
            if i % 7 == 3:
                log.append(row)
            if i % 9 == 4:
                log.append((i, row))
        return row

    def aliased(log):
        old = row = [0]
        for i in range(40):
            if i % 3:
                row = [i, row.pop()]
            row.append(len(old))
            log.append(old[0])
            if i % 5 == 2:
                old = row
        return old, row, old is row

    def made(n):
        row = []
        row.append(n)
        return row

    def helped(log):
        first = second = [0]
        for i in range(40):
            if i % 4 == 1:
                first = second
                second = made(i)
            log.append(first[0] - second[0])
        return first, second

    for run in stored, aliased, helped:
        entries(run, lambda: [[]])


def test_a_new_list_is_whole_when_c_leaves():
    def run(items, log):
        row = [(1, 1)]
        for i in range(62):
            row.append((i, i))
            row = [(items.pop(), 1 << (2 * i)), (len(row), i)]
            a, b = row.pop(0)
            log.append(a + b)
        return row

    entries(run, lambda: [[*range(70)], []])


def test_new_lists_take_no_more_memory_as_the_loop_goes_on():
    def run(n):
        total = 0.0
        for i in range(n):
            stack = [(i, 0.5)]
            stack.append((i + 1000, 1.5))
            a, b = stack.pop()
            total += a * b
        return total, stack

    assert entries(run, lambda: [200_000]) == 1
    (fused := prismo.fuse(run)).explain(100)
    before = sys.getallocatedblocks()
    fused(200_000)
    assert sys.getallocatedblocks() - before < 20_000


_PYTHON_S = {
    "SCALE": "random.random()",
    "2.5": "rng.normal()",
    "box.t": "items[j % 3]",
    "len(v)": "rng.integers(1, 9)",
    "box.count += 1": "log.append((i, x0, n1))",
    "x1 = ": "table[n0 % 2] = x1 = ",
}


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_a_random_loop_with_calls_does_what_python_does(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(costs, "WORTH_A_UNIT", np.inf)
    head, name, text = random_loops.source(seed, seed % 2).partition("def program(")
    for old, new in _PYTHON_S.items():
        text = text.replace(f" {old}", f" {new}").replace(f"({old}", f"({new}")
    text = f"import random\n{head}{name}rng, items, table, log, {text}"
    (path := tmp_path / "program.py").write_text(text.replace("x0, table[n0 % 2] = ", "x0, "))
    print(path.read_text())

    def make():
        given = random_loops.arguments(seed).values()
        return [np.random.default_rng(0), [0.5, 2, 1.5], {}, [], *given]

    entries(runpy.run_path(path)["program"], make)
