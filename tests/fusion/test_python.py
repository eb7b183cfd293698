"""Python keeps its meaning in a twin."""

import ast
import contextlib
import difflib
import fractions
import functools
import importlib
import inspect
import pprint
import statistics
import textwrap
import tomllib
import traceback
import types
import warnings

import numpy as np
import pytest

import prismo
from prismo._fusion.capture import helpers, twin

from fusing import assert_identical, breaks, compare, defined, launches, need_compiler, ramp
from support import ROOT

fuse = prismo.fuse(min_size=0)
TOTAL = 0


@pytest.fixture(autouse=True)
def _compiler():
    need_compiler()


def test_global_and_nonlocal():
    count = 0

    @fuse
    def f(x):
        global TOTAL
        nonlocal count
        TOTAL = x * 2
        TOTAL += 1
        count += 1

        def inner():
            nonlocal x
            x = x + TOTAL

        inner()
        return x

    assert_identical((f(ramp()), TOTAL), (3 * ramp() + 1, 2 * ramp() + 1))
    assert count == 1


def test_super_and_private_names():
    class Base:
        def step(self, x):
            return x * 2

    class _Model(Base):
        __scale = 3

        @fuse
        def step(self, x, *, __shift=1):
            __local = super().step(x) * self.__scale + __shift
            self.__last = __local
            return [__local + n for n in range(2)][1], __class__

    model = _Model()
    assert model.step(ramp())[1] is _Model
    assert_identical(vars(model)["_Model__last"], 6 * ramp() + 1)
    assert not breaks(model.step.explain(ramp()))


def statements(x, y):
    a = b = x + 1
    a += 1
    (c, d), *rest = (a * 2, b), y, y * 3
    if (n := len(c * 2)) > 2 and not (e := c - d)[0] < 0:
        y[: n // 2], y[n // 2 :] = e[n // 2 :], e[: n // 2]
    try:
        with contextlib.suppress(KeyError), np.errstate(all="ignore"):
            x *= 2
            {}[0]
        x + [1, 2]  # noqa: RUF005
    except ValueError as error:
        message: str = str(error)
    finally:
        x -= 1
    while x[0] < 9:
        x += 3
    else:
        del a
    match {"u": x * 2, "n": 3}:
        case {"u": u, "n": int(k)} if k > 2:
            y += u * k
    table = {key: value + 1 for key, value in zip("ab", rest, strict=True)}
    late = (row * 2 for row in (x, y))
    scale = lambda z, by=x * 1: z * by  # noqa: E731
    x += 1
    total = sum(z * 2 for z in table.values()) + sum([x, y], b) + sum(0.1 for _ in range(10))
    return b, e, list(late), scale(y), total, np.array(len(f"{message}{x!r:>{n}}"))


def test_all_kinds_of_statement():
    assert launches(compare(statements, lambda: [ramp(), ramp() * 2])) > 3


def test_the_order_of_evaluation():
    def f(log):
        def note(name, value):
            log.append(name)
            return value

        x, box = ramp(), {}
        note(1, x)[note(2, slice(3))] += note(3, 1) + note(4, x)[note(5, slice(3))]
        note(7, box)[note(8, "k")] = note(9, box)["j"] = note(6, x * 2)
        note(10, max)(*note(11, [1]), note(12, 2), **note(13, {}), key=note(14, abs))
        return note(15, 1) < note(16, 0) < note(17, 2), {note(18, 1): note(19, 2)}

    logs = [], []
    assert fuse(f)(logs[0]) == f(logs[1])
    assert logs[0] == logs[1]


def test_locals_and_eval_see_real_arrays_and_no_other_names():
    def f(x):
        y, z = x * 2, x + 1
        return sorted(locals()), eval("y + z")

    names, total = fuse(f)(ramp())
    assert names == ["x", "y", "z"]
    assert_identical(total, 3 * ramp() + 1)


def test_a_comprehension_s_variable_is_its_own():
    text = """
def f(x, j):
    parts = [x * k * j for k in (1.0, 3.0) for j in (k, 2)]
    y = parts[0] * k + parts[1] * j
    n = x * 3
    z = {n: [n * m for m in (x, y)] for n in (1, 2)}[2][1] + n
    return z * k
"""
    f = defined(text, "f", {"k": 5.0})
    assert launches(compare(f, lambda: [ramp(), 7]))


def test_an_inner_function_outlives_the_call_as_it_is():
    def f(x):
        y = x * 2

        def inner(z: int = 1) -> float:
            """Its docstring."""
            return y + z

        return inner

    plain, fused = f(ramp()), fuse(f)(ramp())
    assert fused.__code__ is plain.__code__
    assert (fused.__qualname__, fused.__doc__) == (plain.__qualname__, plain.__doc__)
    assert_identical(fused(), plain())


@pytest.mark.parametrize(
    "failing", ["y + x[1:]", "y[9]", "y.nonsense", "helper(y, 1)", "unknown", "1 / 0", "y[0] = 'a'"]
)
def test_a_traceback_ends_at_the_user_s_line(failing):
    text = f"def helper(x): pass\ndef f(x):\n    y = x * 2\n    {failing}\n    return y"
    f, seen = defined(text, "f", {}), []
    for function in (f, fuse(f)):
        with pytest.raises(Exception) as caught:  # noqa: PT011
            function(ramp())
        last = traceback.extract_tb(caught.tb)[-1]
        seen.append((caught.type, str(caught.value), last.name, last.lineno, last.colno))
    assert seen[0] == seen[1]


def test_a_warning_names_the_user_s_line():
    class Old:
        @property
        def value(self):
            warnings.warn("old", stacklevel=2)

    def f(x):
        Old().value  # noqa: B018
        warnings.warn("here", stacklevel=1)
        return np.float64(1) / 0

    places = []
    for function in (f, fuse(f)):
        with warnings.catch_warnings(record=True, action="always") as caught:
            function(ramp())
        places.append([(warning.filename, warning.lineno) for warning in caught])
    assert places[0] == places[1]
    assert len(places[0]) == 3


def test_lambdas_that_share_a_line_and_functions_under_other_decorators():
    pair = (lambda x: x + 1), (lambda x: x * 5)
    assert_identical([fuse(f)(ramp()) for f in pair], [ramp() + 1, ramp() * 5])

    def doubled(f):
        return functools.wraps(f)(lambda *args: f(*args) * 2)

    for f in (fuse(doubled(fuse(pair[0]))), fuse(np.errstate(all="ignore")(doubled(pair[0])))):
        assert_identical(f(ramp()), 2 * ramp() + 2)
        assert launches(f.explain(ramp())) == 1


def functions_in(module):
    for value in vars(module).values():
        for member in vars(value).values() if isinstance(value, type) else [value]:
            if inspect.isfunction(member) and member.__code__.co_filename == module.__file__:
                yield member


@pytest.mark.parametrize(
    "name", ["argparse", "ast", "dataclasses", "prismo.nn", "prismo._fusion.plan.kernels"]
)
def test_every_function_of_a_module_has_a_twin(name):
    found = list(functions_in(importlib.import_module(name)))
    ordinary = [f for f in found if not f.__code__.co_flags & twin.RUNS_LATER]
    assert ordinary
    assert [f.__qualname__ for f in ordinary if twin.code_of(f) is None] == []


def ordinary_work(x, text):
    x += 1  # Work is pending while the rest begins.
    thirds = [fractions.Fraction(n, 3) for n in range(1, 30)]
    return [
        ast.unparse(ast.parse(inspect.getsource(statements))),
        tomllib.loads(text),
        pprint.pformat(tomllib.loads(text), width=60),
        textwrap.fill(text, 50, break_long_words=False),
        difflib.SequenceMatcher(None, text[:400], text[100:600]).get_opcodes(),
        statistics.variance(thirds),
        statistics.quantiles(thirds),
        str(inspect.signature(textwrap.TextWrapper).bind(3, tabsize=2)),
        [str(prismo.Device(name)) for name in ("cpu", " CUDA:1 ", "metal")],
    ]


def test_a_large_body_of_ordinary_code(monkeypatch):
    twins, bound = set(), twin.bound
    monkeypatch.setattr(helpers.Helpers, "is_users", lambda *args: True)
    monkeypatch.setattr(twin, "bound", lambda f, *args: twins.add(f.__code__) or bound(f, *args))
    text = (ROOT / "pyproject.toml").read_text()
    assert fuse(ordinary_work)(ramp(), text) == ordinary_work(ramp(), text)
    assert len(twins) > 100


def test_constant_lambdas_on_one_line():
    def f():
        sides = lambda t: 0.0, lambda t: 1.0, lambda t: 2.0
        return [side(0) for side in sides]

    assert fuse(f)() == [0, 1, 2]


def test_a_fused_function_may_borrow_another_s_docstring():
    first = fuse(lambda x: x * 2)
    second = functools.wraps(first)(fuse(lambda x: x * 100))
    assert_identical(fuse(lambda x: second(x))(ramp()), ramp() * 100)


def test_making_a_twin_repeats_no_warning_and_leaves_the_filters_alone():
    with warnings.catch_warnings(action="ignore"):
        f = defined("def f(x): return x is 1", "f", {})
    with warnings.catch_warnings(record=True, action="default") as caught:
        filters = list(warnings.filters)
        for function in (f, fuse(f)):
            function(0)
            warnings.warn("once", stacklevel=1)
        assert warnings.filters == filters
    assert [str(warning.message) for warning in caught] == ["once"]


def test_generators_that_are_used_up_at_once_are_recorded():
    def f(x):
        return tuple(a * 2 + 1 for a in (x, x)), list(-a for a in [x])  # noqa: C400

    assert launches(compare(f, lambda: [ramp()])) == 1


def test_a_class_s_own_test_of_an_instance_sees_finished_arrays():
    class ByValue(type):
        def __instancecheck__(cls, x):
            return bool(x[0] > 0)

    def f(x, cls):
        x -= 10
        y = x * 2

        def inner(a: y.dtype): ...

        return isinstance(x, cls), inner.__annotations__, y.__class__, dir()

    positive = ByValue("Positive", (), {})
    assert fuse(f)(ramp(), positive) == f(ramp(), positive)


def test_a_variable_keeps_its_value_for_as_long_as_anything_can_read_it():
    def f(x, turns):
        kept, carried, for_handler, for_else = x * 2, x + 1, x - 1, x * x
        for n in range(turns):
            x = x + carried * kept
            if n == 1:
                continue
            carried = x * 3
            if n == 3:
                break
        else:
            x = x + for_else
        with contextlib.suppress(ZeroDivisionError):
            x = np.sort(x + kept)
            kept = 1 / 0
        try:
            x = np.sort(x * for_handler) + 1 / 0
        except ZeroDivisionError:
            x = x + for_handler
        return np.sort(x + kept) + kept

    for turns in (0, 3, 9):
        compare(f, lambda turns=turns: [ramp(), turns])


def test_a_formula_is_replayed_only_while_its_names_mean_the_same():
    def f(x, box, op, scale, axis):
        x[box.start :] += op(box.y[box.start :] * scale**2 - 1, axis=axis) / scale

    fused = fuse(f)
    for y, start, op, scale, axis in [
        (ramp(4, 4), 1, np.sum, 2.0, 0),
        (ramp(4, 4), 2, np.sum, -3.0, 0),
        (ramp(4, 4), 0, np.sum, 2.0, 1),
        (ramp(4, 4), 0, np.max, 2, None),
        (ramp(4, 4).astype("int8"), 0, np.max, np.float32(2), 0),
        (np.ma.masked_array(ramp(4, 4)), 0, np.max, 2.0, 0),
        (ramp(4, 4), 1, np.cumsum, ramp(4), 0),
    ]:
        box, plain, given = types.SimpleNamespace(y=y, start=start), ramp(4, 4), ramp(4, 4)
        f(plain, box, op, scale, axis), fused(given, box, op, scale, axis)
        assert_identical(given, plain)
    signed = fuse(lambda x, zero: (x * zero + zero) * x)
    assert [np.signbit(signed(ramp(), zero)[0]) for zero in (0.0, -0.0)] == [False, True]
