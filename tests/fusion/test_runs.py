"""Statements that repeat are recorded in one step, with their helpers, and nothing else changes."""

import contextlib
import signal
import warnings
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from run_programs import RunProgram

import prismo
from prismo._fusion import costs
from prismo._fusion.capture import definitions, runs
from prismo._fusion.capture.hooks import Hooks

from chain_programs import Program, arguments
from fusing import assert_identical, defined, launches, ramp

# Under a filter that raises, a run stores no attribute.
pytestmark = [pytest.mark.usefixtures("interpreted"), pytest.mark.filterwarnings("ignore")]
CALLS = 5


@pytest.fixture
def taken(monkeypatch):
    """How many statements each run has had. They are tried from the first call on."""
    lengths = []

    def run(*args):
        if bound := runs.run(*args):
            lengths.append(len(bound))
        return bound

    monkeypatch.setattr(costs, "RUN_REST", 0)
    monkeypatch.setattr(costs.Warmth, "stage", costs.HOT)
    monkeypatch.setattr(definitions, "_known", {})
    monkeypatch.setattr(Hooks, "run", run)
    return lengths


def contents(x):
    if isinstance(x, tuple | list):
        return [contents(part) for part in x]
    if isinstance(x, np.ndarray | np.generic):
        return x.copy()
    if isinstance(x, int | float):
        return np.array(x)
    if hasattr(x, "__dict__") and not callable(x):
        return contents(list(vars(x).values()))
    return None


def history(function, make, between):
    given, found = make(), []
    for number in range(CALLS + 3):
        if number == CALLS and between:
            given = between(*given) or given
        try:
            result = function(*given)
        except (ArithmeticError, AttributeError, IndexError, NameError, TypeError, ValueError) as e:
            result = list(f"{type(e)} {e}".encode())
        found.append(contents([result, given]))
    return found


def check(function, make=lambda: (ramp(6, 5), ramp(6, 5) / 7), between=None):
    """Calls on the same objects. Once they repeat, `between` changes something."""
    expected = history(function, make, between)
    assert_identical(history(prismo.fuse(function, min_size=0), make, between), expected)


def edges(n, side, x, factor=0.5, *, sign=-1):
    """It has a docstring too."""
    if side == "rows" and n > 0:
        x[0, 1:-1] = sign * x[1, 1:-1]
    elif side is not None:
        x[1:-1, 0] = x[1:-1, n]
    x[0, 0] = factor * (x[1, 0] + x[0, n])


class Layer:
    def __init__(self, grid, at):
        self.at, self.grid, self.memory = at, grid, np.zeros_like(grid.u[at])

    @property
    def part(self):
        return self.grid.u[self.at]

    def absorb(self, gain):
        self.memory *= 0.5
        self.memory += gain * self.part
        self.grid.u[self.at] -= self.memory


class Solver:
    rate = 0.125

    def __init__(self):
        self.fields, self.time = SimpleNamespace(u=ramp(6, 5)), 0.0
        self.layers = [Layer(self.fields, at) for at in (np.s_[:2], np.s_[:, -2:], np.s_[1, :])]

    def step(self):
        u = self.fields.u
        new = u.copy()
        new[1:-1] += self.rate * (u[2:] - 2 * u[1:-1] + u[:-2])
        self.fields.u = new
        for layer in self.layers:
            layer.absorb(self.rate)
        self.time += self.rate
        self.rate *= 0.5
        return self.fields.u * self.time


def test_a_whole_step_of_a_solver_is_one_run(taken):
    check(Solver.step, lambda: (Solver(),))
    assert taken[-1] == 8


@pytest.mark.parametrize(
    "change",
    [
        lambda solver: solver.layers.reverse(),
        lambda solver: solver.layers.clear(),
        lambda solver: setattr(solver.layers[0], "at", np.s_[2:4]),
        lambda solver: setattr(solver.layers[0], "at", np.s_[2.0:4]),
        lambda solver: setattr(solver.layers[0], "at", [0, 3]),
        lambda solver: setattr(solver.layers[1], "grid", SimpleNamespace(u=ramp(6, 5))),
        lambda solver: setattr(solver.layers[1], "absorb", lambda gain: None),
        lambda solver: setattr(solver.layers[2], "memory", ramp(4)),
        lambda solver: setattr(solver, "rate", np.float32(3)),
        lambda solver: setattr(solver.fields, "u", ramp(6, 5).astype(int)),
        lambda solver: solver.layers[1].memory.setflags(write=False),
        lambda solver: delattr(solver, "time"),
    ],
)
def test_a_run_notices_what_has_changed(change, taken):
    check(defined(STEP, "step", {}), lambda: (Solver(),), change)
    assert taken


STEP = "def step(solver):\n    return solver.step() + 1"


@pytest.mark.parametrize(
    ("name", "member"),
    [
        ("memory", property(lambda self: self.part * 2, lambda self, value: None)),
        ("part", property(lambda self: self.memory)),
        ("absorb", lambda self, gain: self.memory.fill(gain)),
        ("__setattr__", lambda self, name, value: value.fill(1)),
    ],
)
def test_a_run_notices_a_change_to_a_class(name, member, taken):
    def make():
        solver, cls = Solver(), type("Own", (Layer,), {})
        solver.layers[0].__class__ = cls
        return (solver,)

    def change(solver):
        setattr(type(solver.layers[0]), name, member)

    check(defined(STEP, "step", {}), make, change)
    assert taken


@pytest.mark.parametrize(
    "later",
    [(2, "rows"), (3, "columns"), (2, None), (0, "rows"), (9, "rows"), (np.int64(1), "rows")],
)
def test_conditions_and_indices_in_a_helper(later, taken):
    source = "def step(x, n, side):\n    x[1:] += x[:-1] / 4\n    edges(n, side, x, sign=2)"
    step = defined(source, "step", {"edges": edges})
    check(step, lambda: (ramp(6, 5), 2, "rows"), lambda x, *_: (x, *later))
    assert 2 in taken


BODIES = {
    "two names for a value": "a = x * 2; b = a; a += y; b *= 3; return a, b, a is b",
    "a view of a value": "a = x * 2; v = a[1:]; a += y; v *= 2; w = v.T; return a, v, w",
    "a view outlives a run": "a = x + y; v = a[::2]; list(); a *= 2; v += 1; return a, v",
    "a given value changes": "a = x + y; b = a; list(); a -= 1; a[0] = 5; return b",
    "a view of an argument": "v = x[1:, ::2]; v += 1; w = v[0]; y[0, :3] = w; return v, w",
    "an element is a copy": "t = x[0, 0]; x[0] += y[1]; t += 1; x[1] *= t; return t",
    "an element is passed": "x += y; shifted(x, x[0, 0]); y += x",
    "elements are swapped": "x += y; x[0, 0], x[1, 1] = x[1, 1], x[0, 0]; y *= 2",
    "an element comes first": "y *= 2; y += x[0, 0] + shifted(x, 1)",
    "a sum is a scalar": "s = (x * y).sum(); t = s; s += x.max(); x -= t; return s, t",
    "variables are swapped": "x, y = y + 1, x; y -= x; return x, y",
    "a tuple of values": "t = pair(x); u = t; y += t[0]; list(); return t[1], t is u",
    "zeros": "z = np.zeros(x.shape); z[1:] += x[:-1]; e = np.empty_like(x); e[...] = z; return e",
    "spellings": "a = np.stack([x, y]).clip(2, None).astype('f4').reshape(-1); return a[::3] * 2",
    "views by name": "a = x.reshape(5, 6); a += 1; b = np.transpose(y).reshape(-1); return b + 1",
    "out": "np.add(x, y, out=x); a = np.multiply(x, 2, out=y); a += 1; return a is y",
    "empty slices": "x[:0] += y[6:] * x[0]; x[:, 5:] = y[:, :0] - y[:, :1]; x *= 2",
    "empty slices that do not fit": "x *= 2; x[:0] += y[:, :0]; x *= 2",
    "shapes that do not fit": "x *= 2; y += x[1:]; x *= 2",
    "a division by zero": "x *= 2; y += 1; x += 1 / (len(x) - 6); y *= 2",
    "a short loop": "a = 0\n    for k, v in enumerate((x, y)): b = v * k; a += b\n    return a, k",
    "a loop with no turn": "x *= 2; y += 1\n    for v in (): a = v * 2\n    return a",
    "a counter as an index": "y *= 2\n    for k in range(1, 6): x[k] += x[k - 1]; list()",
}


def shifted(x, by):
    x += 1
    x *= by
    return x


def pair(x):
    return x + 1, x * 2


@pytest.mark.parametrize("name", BODIES)
def test_statements_mean_what_they_do_alone(name, taken):
    scope = {"np": np, "shifted": shifted, "pair": pair}
    check(defined(f"def body(x, y):\n    {BODIES[name]}", "body", scope))
    assert taken


@pytest.mark.parametrize("with_breaks", [False, True])
def test_random_programs(with_breaks, taken):
    for seed in range(25):
        shape = [(9,), (5, 6), (3, 4, 5)][seed % 3]
        program = Program(seed, shape, 7, with_breaks=with_breaks)
        check(program.function, lambda seed=seed, shape=shape: arguments(np, seed, shape, "int32"))
    assert max(taken) >= 4


def test_random_programs_of_names_and_helpers(taken):
    for seed in range(20):
        program = RunProgram(seed)
        try:
            check(program.function, program.arguments)
        except AssertionError as error:
            error.add_note(f"seed {seed}:\n{program.source}")
            raise
    assert max(taken) >= 8


def test_a_name_that_has_lost_its_value(taken):
    source = "def step(x, scope):\n    x *= 2\n    x += 1\n    x -= offset"

    def history_of(wrap):
        step = wrap(defined(source, "step", scope := {"offset": 3}))
        return history(step, lambda: (ramp(4), scope), lambda x, _: scope.pop("offset") and None)

    assert_identical(history_of(prismo.fuse(min_size=0)), history_of(lambda f: f))
    assert 3 in taken


def test_an_array_is_put_back_after_a_helper_has_replaced_it(taken):
    def replaced(box):
        box.u = box.u * 2
        return box.u

    def step(box):
        box.u -= replaced(box)
        box.u *= 0.5

    check(step, lambda: (SimpleNamespace(u=ramp(4)),))
    assert 2 in taken


def test_objects_that_share_their_attributes(taken):
    def step(a, b, x):
        a.value = a.value + 1
        x *= b.value

    def make():
        cls = type("Holder", (), {})
        a, b = cls(), cls()
        a.value = b.value = 1.0
        return a, b, ramp(4)

    check(step, make, lambda a, b, x: setattr(b, "__dict__", vars(a)))
    check(step, make, lambda a, b, x: (a, a, x))
    assert taken[0] == 2


@pytest.mark.parametrize("line", ["held = x * 2", "box.held = x * 2"])
def test_a_finalizer_sees_only_earlier_writes(line, taken):
    source = f"""def step(x, box):
        held = box.make()
        x += 1
        {line}
        x += 1"""

    def seen_by(function):
        x, seen = ramp(4), []
        box = SimpleNamespace(make=lambda: ramp(1), held=None)
        for number in range(2 * CALLS):
            if number >= CALLS:
                box.make = lambda: watched(x, seen)
                box.held = box.make()
            function(x, box)
        return seen.copy()

    def watched(x, seen):
        weakref.finalize(array := ramp(1), lambda: seen.append(float(x[0])))
        return array

    step = defined(source, "step", {})
    assert seen_by(prismo.fuse(step, min_size=0)) == seen_by(step)
    assert max(taken) >= 3


def divided(x, by):
    x /= by


@pytest.mark.parametrize("action", ["always", "error"])
@pytest.mark.parametrize("last", [(0.0, np.float64(1)), (1.0, np.float64(0))])
def test_a_warning_comes_once_from_its_line(action, last, taken):
    source = """def step(x, box, by, scale):
        box.before += 1
        x += 1 / scale
        divided(x, by)
        box.after += 1
        x *= 2"""
    step = defined(source, "step", {"divided": divided})

    def outcome(function):
        x, box = ramp(4), SimpleNamespace(before=0, after=0)
        for _ in range(CALLS):
            function(x, box, 1.0, np.float64(1))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter(action)
            try:
                function(x, box, *last)
            except RuntimeWarning:
                caught.append(SimpleNamespace(lineno=None))
        return [w.lineno for w in caught], x.tolist(), box

    assert outcome(prismo.fuse(step, min_size=0)) == outcome(step)
    assert max(taken) == 5


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="it needs a timer")
def test_a_handler_finds_attributes_and_arrays_in_step(taken):
    def count(box, x, seen):
        while len(seen) < 20:
            x += 1
            box.count += 1
            x *= 1

    box, x, seen = SimpleNamespace(count=0), np.zeros(8), []
    usual = signal.signal(signal.SIGALRM, lambda *_: seen.append(x[0] - box.count))
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.002)
        prismo.fuse(count, min_size=0)(box, x, seen)
    finally:
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, usual)
    assert set(seen) <= {0, 1}
    assert 3 in taken


LOOPS = {
    "constant turns": "old = x.copy(); x[1:] = old[:-1] / 2 + y[1:]; x[0] = rate",
    "a value outlives them": "last = x / 2; x += last * rate - y",
    "they overflow": "x *= 1e3",
    "they read the counter": "x *= rate; x += k",
    "they rebind a number": "x += rate; rate *= 0.5",
    "they store an attribute": "x += box.rate; box.rate *= 0.5",
    "they make an array": "last = np.empty_like(x); last[...] = x * rate; x[0] += last[1]",
    "they fill a new array": "last = np.zeros(x.shape); last[1:] += x[:-1]; x -= last * rate",
}


@pytest.mark.parametrize("action", ["ignore", "error"])
@pytest.mark.parametrize("name", LOOPS)
def test_turns_that_are_all_the_same_are_recorded_together(name, action, taken):
    source = f"""def loop(x, y, rate, box):
        last = None
        for k in range(7, 367, 3): {LOOPS[name]}
        return k, last"""
    loop = defined(source, "loop", {"np": np})
    given = [(ramp(6), ramp(6) / 7, 0.25, SimpleNamespace(rate=1.0)) for _ in range(2)]
    found = []
    for function, args in zip((loop, prismo.fuse(loop, min_size=0)), given, strict=True):
        with warnings.catch_warnings(action=action), contextlib.suppress(RuntimeWarning):
            found.append(contents(function(*args)))
    assert_identical(contents(given[1]), contents(given[0]))
    assert_identical(found[1:], found[:1])
    if action == "ignore":
        assert (len(taken) < 9) == (name in [*LOOPS][:3])


MOVING = {
    "rows": "x[k] += x[k - 1] * rate",
    "windows": "y[k // 2] = (x[k : k + 3] * x[:3]).sum(axis=0)",
    "an index that turns negative": "x[70 - k] -= y[-k] * rate",
    "slices that get shorter": "x[k : k + 9] += y[k : k + 9]",
    "an index that leaves the array": "x[2 * k] += y[k]",
    "a condition": "x[k] += y[k] if k % 50 else y[0] * 2",
    "arrays from a list": "both[k // 100][k] *= rate",
    "the counter as a number": "x[k] += y[k] * k",
}


@pytest.mark.parametrize("name", MOVING)
def test_turns_that_differ_in_their_views_are_recorded_together(name, taken):
    source = f"""def loop(x, y, rate):
        both = [x, y]
        for k in range(1, 150): {MOVING[name]}
        return k"""
    check(defined(source, "loop", {}), lambda: (ramp(152, 2), ramp(152, 2) / 7, 0.25))
    assert (len(taken) < 300) == (name != "the counter as a number")


@pytest.mark.parametrize("key", [":", "k"])
def test_a_turn_that_returns_is_the_only_one(key, taken):
    source = f"""def loop(x, y):
        for k in range(6):
            x[{key}] += y[0]
            return y * 2"""
    check(defined(source, "loop", {}))
    assert taken


def relax(p, b, turns):
    for _ in range(turns):
        old = p.copy()
        p[1:-1, 1:-1] = (old[2:, 1:-1] + old[:-2, 1:-1] + old[1:-1, 2:] + old[1:-1, :-2]) / 4 - b
        edges(1, "rows", p)


def test_small_arrays_get_kernels_once_their_loop_is_hot(monkeypatch):
    monkeypatch.setattr(costs, "_WARM", 1_000_000)
    p, b = ramp(40, 40), ramp(38, 38) / 1000
    assert not launches(prismo.fuse(relax).explain(p.copy(), b, 20))
    expected = p.copy()
    relax(expected, b, 500)
    assert launches(prismo.fuse(relax).explain(p, b, 500))
    assert_identical(p, expected)


def test_a_short_time_of_work_specializes_nothing(monkeypatch):
    looks = []
    monkeypatch.setattr(runs, "_specialized", lambda *args: looks.append(args))
    step, solver = prismo.fuse(defined(STEP, "step", {}), min_size=0), Solver()
    for _ in range(50):
        step(solver)
    assert not looks
    monkeypatch.setattr(costs, "_WARM", 1_000_000)
    for _ in range(50):
        step(solver)
    assert looks
