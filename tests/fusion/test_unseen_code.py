"""Code that runs or looks without being called for: finalizers, imports, debuggers, peekers."""

import bdb
import collections
import functools
import inspect
import sys
import types
import weakref

import numpy as np
import pytest

import prismo

from fusing import assert_identical, breaks, compare, defined, launches, need_compiler, ramp

# With warnings as errors, each side effect would finish the pending work anyway.
pytestmark = pytest.mark.filterwarnings("default::RuntimeWarning")
fuse = prismo.fuse(min_size=0)


@pytest.fixture(autouse=True)
def _compiler(monkeypatch):
    need_compiler()
    monkeypatch.setattr("threading.active_count", lambda: 1)


class Saver:
    def __init__(self, x, seen):
        self.x, self.seen = x, seen

    def __del__(self):
        self.seen.append(self.x[0])

    def bump(self):
        self.x += 1


class Box:
    def __init__(self, item=None):
        self.item = item


class Slotted:
    __slots__ = ("item",)
    __init__ = Box.__init__


def watched(token, x, seen):
    weakref.finalize(token, lambda: seen.append(x[0]))
    return token


def started(x, seen):
    def generator():
        try:
            yield
        finally:
            seen.append(x[0])

    next(running := generator())
    return running


def holding(x, make):
    s = make()  # noqa: F841
    x += 1


MAKERS = {
    "__del__": Saver,
    "inside others": lambda x, seen: Box({"k": [(Saver(x, seen), 1)]}),
    "among many": lambda x, seen: [*map(Box, range(500)), Saver(x, seen)],
    "weak reference": lambda x, seen: watched(Box(), x, seen),
    "to an array": lambda x, seen: watched(np.ones(2), x, seen),
    "generator": started,
    "closure": lambda x, seen: (lambda s: lambda: s)(Saver(x, seen)),
}
DROPS = [
    *(f"s = make(); WORK; {x}" for x in ("s = None", "del s", "s, t = 1, 2", "(s := 1)", "return")),
    *(f"s = make(); WORK; {x}" for x in ("import os as s", "s = x * 2", "[*s] = 1, 2")),
    "s = make(); WORK\n def s(): pass",
    "s = make(); WORK\n for s in range(2): x += 1",
    "s = t = make(); WORK; s = None; WORK; t = None",
    "global G; G = make(); WORK; G = None",
    "s = make(); g = lambda: s; WORK; s = None",
    *(
        f"b = {x}(make()); WORK; {y}"
        for x in ("Box", "Slotted")
        for y in ("b.item = 1", "del b.item")
    ),
    "b = Box(make()); WORK; setattr(b, 'item', 1)",
    *(f"d = {{1: make()}}; WORK; {x}" for x in ("d[1] = 0", "d.pop(1)", "d.clear()", "del d[1]")),
    "d = {1: make()}; WORK; d.update({1: 0})",
    *(f"d = [make()]; WORK; {x}" for x in ("d[0] = 0", "d.pop()", "d.clear()", "d[:] = []")),
    "d = deque([make()], 1); WORK; d.append(0)",
    "for s in [make(), make()]: WORK",
    "for s in make(), 1:\n  WORK\n  break",
    "for n in range(3):\n  WORK\n  s = make()\n  WORK",
    "holding(x, make)",
    "x *= 1 if holding(x, make) else 2",
    "[make(), x.__class__, holding(x, int)]",
    "try: holding(x, lambda s=make(): 1 / 0)\n except ZeroDivisionError: WORK",
]


def outcomes(body, make):
    scope = {"Box": Box, "Slotted": Slotted, "deque": collections.deque, "holding": holding}
    text = f"def f(x, make):\n {body.replace('WORK', 'x += x * 2 + 1')}\n x += 1"
    f, found = defined(text, "f", scope), []
    for function in (f, fuse(f)):
        x, seen = ramp(), []
        function(x, functools.partial(make, x, seen))
        found.append((seen, x.tolist()))
    assert found[0][0]
    return found


@pytest.mark.parametrize("body", DROPS)
def test_each_way_to_drop_an_object(body):
    plain, fused = outcomes(body, Saver)
    assert fused == plain


@pytest.mark.parametrize(
    "body", [DROPS[0], "b = Box(make()); WORK; b.item = 1", "holding(x, make)"]
)
@pytest.mark.parametrize("maker", MAKERS)
def test_each_kind_of_finalizer(maker, body):
    plain, fused = outcomes(body, MAKERS[maker])
    assert fused == plain


@pytest.mark.parametrize("body", ["make().bump()", "make().x += 1", "make().x[1:] += 1"])
def test_an_object_that_never_has_a_name(body):
    plain, fused = outcomes(body, Saver)
    assert fused == plain


def test_dropping_what_has_no_finalizer_or_lives_on_is_no_break():
    def f(x, model):
        import math

        for part in [types.SimpleNamespace(u=x), [x]]:
            pair = (part, {"u": x})
            pair[1]["u"] += math.pi
            model.item = pair

    box = Box()
    assert not breaks(compare(lambda x: f(x, box), lambda: [ramp()]))


@pytest.mark.parametrize("statement", ["import reader", "from reader import SEEN", "import a.b"])
def test_an_import_sees_finished_arrays(statement, tmp_path, monkeypatch):
    (tmp_path / "a").mkdir()
    for name in ("reader.py", "a/b.py"):
        (tmp_path / name).write_text("import shared\nSEEN = shared.seen = shared.x.copy()")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "shared", shared := types.SimpleNamespace(x=ramp()))
    try:
        fuse(defined(f"def f(x):\n x += x * 2\n {statement}\n x += 1", "f", {}))(shared.x)
    finally:
        for name in ("reader", "a", "a.b"):
            sys.modules.pop(name, None)
    assert_identical(shared.seen, 3 * ramp())


def by_name(text, level=1):
    return eval(text, {}, dict(sys._getframe(level).f_locals))


def all_arrays():
    variables = inspect.currentframe().f_back.f_locals
    return sum(value for _, value in sorted(variables.items()) if type(value) is np.ndarray)


def through_a_helper(text):
    return by_name(text, 2)


@pytest.mark.parametrize("between", ["pass", "x += float(z.sum())", "for _ in range(99): x += 1"])
@pytest.mark.parametrize(
    "call",
    [
        "compute('y + z')",
        "given('y + z')",
        "given(text)",
        "box.run('y + z')",
        "partial(compute, 'y + z')()",
        "by_name('y + z')",
        "all_arrays()",
    ],
)
def test_variables_that_are_read_by_name_are_real(call, between):
    pandas = pytest.importorskip("pandas")
    scope = globals() | {"compute": pandas.eval, "partial": functools.partial, "text": "y * z"}
    text = f"def f(x, given, box):\n y = x * 2 + 1\n z = y * 3\n {between}\n return {call}"
    f, box = defined(text, "f", scope), types.SimpleNamespace(run=pandas.eval)
    assert launches(compare(lambda x: f(x, pandas.eval, box), lambda: [ramp()]))


def test_a_peeker_that_could_not_be_foreseen_gets_the_values_or_a_clear_error():
    def f(x, box, text):
        y = x * 2
        z = y + 1
        x += z.sum() if text == "y" else float(z.sum())
        return box.item(text)

    assert_identical(fuse(f)(ramp(), Box(by_name), "y"), 2 * ramp())
    with pytest.raises(RuntimeError, match="pass it as an argument"):
        fuse(f)(ramp(), Box(by_name), "y + x")


def test_with_a_debugger_it_runs_unfused():
    class Stepper(bdb.Bdb):
        def user_line(self, frame):
            if frame.f_code.co_name == "f":
                seen.append((frame.f_locals["x"][0], type(frame.f_locals.get("y"))))
            self.set_step()

    @fuse
    def f(x):
        x += 1
        y = x * 2
        return y  # noqa: RET504

    seen, before = [], sys.gettrace()
    try:
        report = Stepper().runcall(lambda: f.explain(ramp()))
    finally:
        sys.settrace(before)
    assert seen == [(1, type(None)), (2, type(None)), (2, np.ndarray)]
    assert "debugger" in breaks(report)[0]
    assert launches(f.explain(ramp())) == 1


@pytest.mark.parametrize("way", ["assignment", "call", "generator"])
def test_a_property_that_a_class_gets_during_the_call_sees_the_writes(way):
    def adding(x, cls):
        cls.first = property(lambda self: float(x[0]))
        yield

    def f(x, owner, steps):
        before = owner.first
        if way == "assignment":
            type(owner).first = property(lambda self: float(x[0]))
        elif way == "call":
            next(steps)
        else:
            for _ in steps:
                pass
        x += 1
        return before, owner.first

    x, owner = np.zeros(50_000), type("Owner", (), {"first": 5.0})()
    assert prismo.fuse(f)(x, owner, adding(x, type(owner))) == (5.0, 1.0)
