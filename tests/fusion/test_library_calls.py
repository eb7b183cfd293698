"""A call of the library's finishes the work that feeds it, and the rest stays pending."""

import random
import sys
import warnings
import weakref

import numpy as np
import pytest

import prismo
from prismo._fusion.report import Report

from fusing import assert_identical, compare, defined, launches, ramp
from support import namespace_or_skip

pytestmark = [
    pytest.mark.usefixtures("interpreted"),
    # Under a filter that raises, a write has to wait for all earlier work that may warn.
    pytest.mark.filterwarnings("default::RuntimeWarning"),
]
fuse = prismo.fuse(min_size=0)

READING = [
    "{} @ b",
    "np.fft.fft2({}).real",
    "np.sort({}, axis=0)",
    "np.einsum('ij,jk->ik', {}, b)",
    "np.linalg.solve(b, {})",
    "np.cumsum({}, 1)",
    "{}.cumsum(0)",
    "np.maximum.accumulate({})",
    "np.add.reduceat({}, [0, 2])",
    "np.bincount(i, {}[0])",
    "np.extract(m, {})",
    "np.median({}, 0)",
    "{}[[2, 0, 0]]",
]
WRITING = [
    "b[i] = {}",
    "np.add.at(b, i, {})",
    "np.place(b, m, {})",
    "np.putmask(b, m, {})",
    "np.copyto(b, {})",
    "b.put(i, {})",
]


def arguments():
    b = np.random.default_rng(0).random((4, 4))
    return [ramp(50), ramp(4, 4), b, np.array([2, 0, 2, 1]), b > 0.5]


def function(*lines):
    body = "".join(f"    {line}\n" for line in lines)
    return defined(f"def f(x, a, b, i, m):\n{body}", "f", {"np": np})


def runs_on_x(explanation):
    kernels = explanation.report.kernels.values()
    return sum(kernel.runs for kernel in kernels if (50,) in kernel.shapes)


@pytest.fixture(autouse=True)
def _listed(monkeypatch):
    """Kernels are told apart by their shapes, which the report has only for the first of a kind."""
    launch = Report.launch

    def by_shape(report, kernels, parts):
        launch(report, kernels, [*parts[:-1], f"{parts[-1]}{kernels[0].shape}"])

    monkeypatch.setattr(Report, "launch", by_shape)


@pytest.mark.parametrize("operand", ["a", "(a * a - 3)"])
@pytest.mark.parametrize("call", READING + WRITING)
def test_other_work_stays_pending(call, operand):
    line = ("r = " if call in READING else "r = None; ") + call.format(operand)
    f = function("y = x * 2", "x += 1", line, "x *= y", "return r")
    assert runs_on_x(compare(f, arguments)) == 1


@pytest.mark.parametrize("call", READING + WRITING)
def test_a_call_comes_between_the_writes_around_it(call):
    line = ("r = " if call in READING else "r = None; ") + call.format("(a + 1)")
    lines = "old = b + a", "a[1:] *= 3", line, "a -= 1", "b *= 2", "return r, old"
    compare(function(*lines), arguments)


@pytest.mark.parametrize(
    "line",
    [
        "b.sort()",
        "b.partition(1)",
        "b.fill(3)",
        "np.fill_diagonal(b, 3)",
        "np.copyto(src=a, dst=b)",
        "np.cumsum(a, 0, None, b)",
        "a.cumsum(0, out=b)",
        "np.add.accumulate(a, 0, None, b)",
        "np.einsum('ij->ji', a, out=b)",
        "np.median(b, 0, overwrite_input=True)",
        "np.frompyfunc(lambda p, q: b.fill(p), 2, 1).accumulate(i, dtype=object)",
    ],
)
def test_what_a_call_overwrites_has_been_read(line):
    compare(function("old = b * 2", line, "return old"), arguments)


def test_parts_of_an_array_are_taken_without_finishing_its_writes():
    f = function("x *= 2", "p, q = np.split(x, 2)", "p += q", "return np.hsplit(a + 1, 2)")
    assert not compare(f, arguments).report.breaks


def test_on_the_mlx_namespace(mlx_dtype):
    xp = namespace_or_skip("mlx")

    def f(x, a, b):
        x *= 2
        old, ordered = b + 1, xp.sort(a)
        b.sort()
        xp.put(a, xp.asarray([1]), 9)
        first, second = xp.split(x, 2)
        first += second
        return xp.cumsum(x), old, ordered

    compare(f, lambda: [xp.asarray(-ramp(), dtype=mlx_dtype) for _ in range(3)])


def test_shared_work_is_done_once():
    f = function("t = np.sqrt(a)", "u = t + 1", "r = (t * 2) @ b", "return r, u")
    assert launches(compare(f, arguments)) == 1


def test_warnings_keep_their_order_and_come_once():
    f = function("y = x / 0", "r = np.sort(np.sqrt(-a))", "return y * 2, r")
    with warnings.catch_warnings(record=True, action="always") as caught:
        fuse(f)(*arguments())
    assert [str(x.message).split()[0] for x in caught] == ["divide", "invalid"]


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("np.linalg.solve(a * 0, b)", np.linalg.LinAlgError),
        ("np.add.at(b, i + 9, 1)", IndexError),
        ("np.sort(np.sqrt(-a))", RuntimeWarning),
        ("x /= 0; np.add.at(b, i, 1)", RuntimeWarning),
        ("x /= 0; np.linalg.solve(a * 0, b)", RuntimeWarning),
    ],
)
def test_an_exception_leaves_the_same_writes(line, error):
    f, given = function("x += 1", line, "x += 1"), [arguments(), arguments()]
    for g, args in zip((f, fuse(f)), given, strict=True):
        with warnings.catch_warnings(action="error"), pytest.raises(error):
            g(*args)
    assert_identical(*given)


def test_a_loop_does_not_hold_the_results_of_earlier_calls():
    def f(x, a):
        for _ in range(4):
            x += np.sinc(a)

    results, most = [], []

    def watch(frame, event, arg):
        if event == "return" and frame.f_code.co_name == "sinc" and arg is not None:
            most.append(sum(weak() is not None for weak in results))
            results.append(weakref.ref(arg))

    fused = fuse(f)
    sys.setprofile(watch)
    try:
        fused(ramp(50), ramp(50))
    finally:
        sys.setprofile(None)
    assert most == [0] * 4


def test_random_programs():
    forms = [
        "{new} = {p} * 2 - {q}",
        "{new} = {p}.T + 1",
        "{new} = np.roll({p}, 1, 0) - {q}.sum(0)",
        "{new} = {p}[i] + 1",
        "{new} = ({p} - 1)[::-1]",
        "{new} = np.sort({p} + {q})",
        "{new} = np.cumsum({p}, 0)",
        "{new} = ({p} + 1) @ {q}",
        "{p}[1:] += {q}[:-1]",
        "{p} -= 1",
        "{p}[i] = {q} * 3",
        "np.add.at({p}, i, {q} - 1)",
    ]
    for seed in range(100):
        rng, names, lines = random.Random(seed), ["x", "a", "b"], []
        for n in range(8):
            form, p, q = rng.choice(forms), rng.choice(names), rng.choice(names)
            lines.append(form.format(new=f"t{n}", p=p, q=q))
            names += [f"t{n}"] * ("new" in form)

        def integers(seed=seed):
            x, a, b = np.random.default_rng(seed).integers(-9, 9, (3, 4, 4))
            return [x, a, a.T if seed % 4 == 0 else b, *arguments()[3:]]

        compare(function(*lines, f"return {', '.join(rng.sample(names, 3))}"), integers)
