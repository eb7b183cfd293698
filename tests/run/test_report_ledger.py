"""What `--report` charges to each line, and says of it.

A profiler stands in for the clock: it takes a sample of one second at each call of a function.
"""

import ast
import json
import linecache
import re
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import prismo
from prismo._fusion import costs
from prismo._fusion.trace.backlog import Backlog
from prismo._fusion.trace.schedules import Work
from prismo._run.report import activities, sources
from prismo._run.report.activities import Kind
from prismo._run.report.ledger import Ledger
from prismo._run.report.reasons import reason
from prismo._run.report.sampling import snapshot
from prismo._run.report.text import by_line, text
from prismo._values import findings

from support import namespace_or_skip


class Watcher:
    def __init__(self, found):
        self.samples, self._found = 0, found
        self.ledger = Ledger({__file__}, found, is_on_device=False)

    def __call__(self, function, *args, every=1):
        calls, main = iter(range(sys.maxsize)), threading.get_ident()

        def sample(frame, event, argument):
            if event in ("call", "c_call") and not next(calls) % every:
                stack, charges = snapshot(main, self._found)
                self.ledger.add(1.0, stack[2:], charges)
                self.samples += 1

        try:
            sys.setprofile(sample)
            return function(*args)
        finally:
            sys.setprofile(None)

    def items(self, words):
        """Those of the statement that begins with these words."""
        lines = by_line(self.ledger)
        own = (x for x in lines if linecache.getline(*x).strip().startswith(words))
        return {item: seconds for line in own for item, seconds in lines[line].items()}

    def seconds(self, words, kind):
        return sum(seconds for item, seconds in self.items(words).items() if item.kind is kind)

    def said(self, words, kind):
        found = [item for item in self.items(words) if item.kind is kind]
        return "\n".join(" ".join(reason(self.ledger, item)) for item in found)


@pytest.fixture
def watch(monkeypatch):
    monkeypatch.setattr(findings, "current", found := findings.Findings())
    return Watcher(found)


def deferring(x, y):
    heavy = np.exp(np.sin(x) * np.cos(x)) + np.tanh(x) * np.log1p(x)
    y += 1
    size = len(json.dumps([]))
    return heavy, size


def test_deferred_work_is_charged_to_the_lines_that_asked_for_it(watch):
    f, x, y = prismo.fuse(deferring), np.linspace(0, 1, 50_000), np.zeros(50_000)
    f(x, y)
    watch(f, x, y)
    assert watch.seconds("heavy =", Kind.KERNEL) > 5 * watch.seconds("y += 1", Kind.KERNEL) > 0
    assert watch.seconds("size =", Kind.KERNEL) == 0
    assert "It is fused" in watch.said("heavy =", Kind.KERNEL)
    assert re.search("json does this work.*less often", watch.said("size =", Kind.PACKAGE))


def test_a_helper_s_lines_keep_their_shares_once_a_whole_run_is_one_step(watch, monkeypatch):
    monkeypatch.setattr(costs, "HOT_LOOP", 1 << 60)  # So small a loop would be compiled.

    def stretched(u):
        return np.sqrt(u * u + 1) * 0.5

    def advance(u, v, steps):
        for _ in range(steps):
            w = stretched(u)
            v[1:] = w[1:] - w[:-1]
            u[...] = v * 0.25

    f, u, v = prismo.fuse(advance), np.ones(10_000), np.ones(10_000)
    f(u, v, 6000)
    watch(f, u, v, 100)
    lines = "return np.sqrt(u * u", "v[1:] = w", "u[...] = v"
    helper, *others = (watch.seconds(words, Kind.KERNEL) for words in lines)
    assert helper > max(others) >= min(others) > 0


def test_the_rows_and_the_columns_add_up_to_the_run(watch):
    f, x, y = prismo.fuse(deferring), np.linspace(0, 1, 50_000), np.zeros(50_000)
    watch(f, x, y, every=20)
    rows = [
        row.split() for row in text(watch.ledger).splitlines() if re.match(r" *\d\S* +\d+%", row)
    ]
    table = np.array([[0 if x == "-" else float(x.strip("%")) for x in row[:6]] for row in rows])
    assert table[-1, :2].tolist() == [watch.samples, 100]
    np.testing.assert_allclose(table[:-1, 2:].sum(0), table[-1, 2:], atol=0.1)
    np.testing.assert_allclose(table[:, 2:].sum(1), table[:, 0], atol=0.1)


def test_a_break_has_its_reason_and_what_to_change(watch):
    def solving(a, b):
        c = a * 2 + b * b - 1
        answer = np.linalg.solve(
            c,
            b,
        )
        return answer * 2 + a

    f, a = prismo.fuse(solving), np.eye(120) * 200
    f(a, a)
    watch(f, a, a)
    said = watch.said("answer =", Kind.ARRAYS)
    assert "solve` is not fused: no kernel does it." in said
    assert "linear algebra" in said
    assert {sources.words(x.line) for x in watch.items("answer =")} == {
        "answer = np.linalg.solve( c, b, )"
    }


def test_a_bypass_is_given_as_the_reason_also_for_its_helpers(watch):
    def peak(x):
        return x.max()

    def small(x):
        low = x.min()
        return peak(x * 2) - low

    f = prismo.fuse(small)
    for _ in range(50):
        f(np.ones(5))
    watch(f, np.ones(5))
    assert "Its function is not fused: its operations are small" in watch.said("low =", Kind.ARRAYS)
    assert "The function that calls it is not fused" in watch.said("return x.max()", Kind.ARRAYS)


def test_a_generator_is_given_as_the_reason(watch):
    def frames(u):
        yield u.cumsum()

    watch(list, frames(np.ones(5)))
    assert "it is a generator or a coroutine. Move its" in watch.said("yield u", Kind.ARRAYS)


def test_a_loop_that_is_left_to_python_says_why(watch, monkeypatch):
    monkeypatch.setattr(costs, "HOT_LOOP", 0)

    def adding(numbers):
        total = 0
        for number in numbers:
            total += abs(number) * 2
        return total

    watch(prismo.fuse(adding), {*range(300)}, every=97)
    said = watch.said("total += abs", Kind.ARRAYS)
    assert "is not compiled: it goes through something other than ranges and arrays" in said
    assert "Let it go through a range or an array" in said


def test_a_compiled_loop_is_charged_to_its_first_line(watch):
    def running(x):
        for place in range(1, len(x)):
            x[place] += x[place - 1] / 2

    f = prismo.fuse(running)
    f.explain(np.ones(200_000))  # It waits for the compiler.
    watch(f, np.ones(200_000))
    assert watch.said("for place in", Kind.LOOP).startswith("The loop is compiled")


def test_an_import_is_a_library_s_time(watch, tmp_path, monkeypatch):
    (tmp_path / "far_away.py").write_text("total = sum(range(5))")
    monkeypatch.syspath_prepend(tmp_path)

    def importing():
        import far_away

        del sys.modules[far_away.__name__]

    watch(importing)
    assert {item.kind for item in watch.items("import far_away")} == {Kind.IMPORT}


def test_the_host_routes_and_transfers_of_mlx(watch):
    xp = namespace_or_skip("mlx")
    watch.ledger.is_on_device = True

    def routed(values):
        moved = xp.asarray(values, dtype=xp.float32)
        inverse = xp.linalg.inv(moved)
        wide = xp.exp(xp.asarray(values))
        return inverse, wide

    watch(routed, np.eye(3))
    assert "between the device and the host" in watch.said("moved =", Kind.TRANSFER)
    assert "`inv` on the host: Metal has no matrix factorisations" in watch.said(
        "inverse", Kind.ROUTE
    )
    assert re.search("float64.*astype", watch.said("wide =", Kind.DOUBLES))


def test_a_wait_for_the_device_is_charged_to_the_work_that_was_queued(watch):
    xp = namespace_or_skip("mlx")
    watch.ledger.is_on_device = True

    def queueing(x):
        return x @ x

    def reading(f, x):
        result = f(x)
        return prismo.to_numpy(result)

    f, x = prismo.fuse(queueing, min_size=0), xp.ones((100, 100))
    reading(f, x)
    watch(reading, f, x)
    assert watch.seconds("return x @ x", Kind.WAIT) > 0
    assert "matmul" in watch.said("return x @ x", Kind.WAIT)


def mixed(u, picks, steps):
    kept = []
    for step in range(steps):
        v = u * u[::-1] + np.roll(u, 1)
        u[[0, 5]] = v[[1, 2]] / (1 + abs(v.sum()))
        kept.append(np.sort(v[picks]) @ np.cumsum(u[picks]) + step)
        u = np.sqrt(np.abs(v)) / 2
    return kept


@pytest.mark.parametrize("size", [100, 3000, 20_000])
def test_watching_changes_neither_the_flushes_nor_the_bits_and_never_waits(size, monkeypatch):
    def flushes_and_results():
        counts.clear()
        f = prismo.fuse(mixed)
        results = [f(np.linspace(0, 1, size), np.arange(0, size, 2), 12) for _ in range(4)]
        return counts.copy(), results

    counts, flush, make = [], Backlog.flush, Work.make
    flushes_and_results()  # Planning changes what is bypassed, so both runs find the plans ready.
    flushes_and_results()
    monkeypatch.setattr(Backlog, "flush", lambda x: counts.append(x.state.operations) or flush(x))
    expected = flushes_and_results()
    monkeypatch.setattr(findings, "current", findings.Findings())
    assert flushes_and_results() == expected

    waits = []
    monkeypatch.setattr(Work, "make", lambda *x, **y: waits.append(y["waits"]) or make(*x, **y))
    prismo.fuse(deferring)(np.ones(size + 9001), np.ones(size + 9001))
    assert waits == [False]


def test_its_memory_is_flat(watch):
    f, x, y = prismo.fuse(deferring), np.linspace(0, 1, 50_000), np.zeros(50_000)
    found, sizes = watch.ledger.found, []
    for round in range(5):
        for _ in range(60):
            f(x, y)
        found.breaks.update(("add", "a.py:1", f"shapes {round}, {n}") for n in range(2000))
        watch(f, x, y)
        sizes.append(len(watch.ledger.seconds))
        assert len(found.breaks) <= 4096
        assert len(found.queue) <= 256
    assert sizes[-1] == sizes[2]


def test_the_functions_that_mark_an_activity_exist():
    marks = [x for own in activities.MARKS.values() for x in own]
    for module, function in [*marks, *activities.FLUSHES, *activities.CALLING, activities.LOADER]:
        path = Path(prismo.__file__).parent.joinpath(*module.split(".")).with_suffix(".py")
        names = {getattr(node, "name", None) for node in ast.walk(ast.parse(path.read_bytes()))}
        assert function in names, module
