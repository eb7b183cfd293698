"""What does the work before there is a plan, and while its kernels are built."""

from unittest.mock import Mock

import numpy as np
import pytest

import prismo
from prismo._fusion import costs
from prismo._fusion.targets.cpu import exactness, handover, interpreter, launcher
from prismo._fusion.trace import drafts
from prismo._fusion.trace.tree import TREE

import chain_programs
import whole_programs
from fusing import assert_identical, edge_pairs, need_compiler


@pytest.fixture
def unplanned(monkeypatch):
    """Also `explain` and `min_size=0` never come to a plan."""
    need_compiler()
    monkeypatch.setattr(drafts.Draft, "unplanned", lambda draft, waits: draft._direct)
    monkeypatch.setattr(drafts, "plan", Mock(side_effect=AssertionError))


@pytest.fixture
def as_for_users(monkeypatch):
    need_compiler()
    monkeypatch.setattr(drafts, "always_waits", False)
    monkeypatch.setattr(handover, "_accounts", {False: {}, True: {}})
    yield
    drafts._recent.clear()


def random_programs(count):
    for seed in range(count):
        shape = [(9,), (5, 6), (3, 4, 5)][seed // 6 % 3]
        program = chain_programs.Program(seed, shape, 9, with_breaks=seed % 2)
        chain_programs.check(np, program, seed, shape, "int32")
        whole_programs.check(np, seed, whole_programs.SHAPES[seed % 5], "int64", 6)


@pytest.mark.usefixtures("unplanned")
def test_random_programs_with_no_plan(monkeypatch):
    monkeypatch.setattr(whole_programs, "launches", lambda report: report.report.operations)
    random_programs(40)


@pytest.mark.usefixtures("interpreted")
def test_random_programs_in_blocks(monkeypatch):
    monkeypatch.setattr(interpreter, "_BLOCK", 4)
    random_programs(20)


def exact_formulas(a, b):
    found = [a + b, a - b, a * b, a / b, a // b, a % b, a * a, 1 / a, -a, abs(a), np.sign(a)]
    found += [np.sqrt(a), np.floor(a), np.ceil(a), np.trunc(a), np.round(a), a < b, np.isinf(a)]
    return [*found, np.where(a >= b, a, b), a.astype(np.int64), a.astype(np.int32)]


def with_ties(a, b):
    return [np.maximum(a, b), np.minimum(a, b), np.clip(a, b, 2), np.clip(a, 0, 0)]


def sums(x, zeros):
    found = [x.sum(), x.sum(0), (x * 2).sum(1), x.T.sum(0), x[:, :, ::2].sum((1, 2))]
    return [*found, (-zeros).sum(), (-zeros).sum(0), (-zeros).sum(2), abs(x).max(1)]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("function", [exact_formulas, with_ties, sums])
def test_what_counts_as_exact_has_the_same_bits_in_every_way(function, dtype, monkeypatch):
    need_compiler()
    if function is with_ties and not exactness._ties_go_to_the_second():
        function = exact_formulas
    x = np.random.default_rng(0).standard_normal((13, 70, 150)).astype(dtype)
    args = (x, np.zeros_like(x)) if function is sums else edge_pairs(dtype)
    verdicts = []

    def is_exact(kernel):
        verdicts.append(exactness.is_exact(kernel))
        return verdicts[-1]

    def results():
        TREE.clear()
        with np.errstate(all="ignore"):
            return prismo.fuse(function, min_size=0)(*args)

    monkeypatch.setattr(handover, "is_exact", is_exact)
    compiled = results()
    assert verdicts
    assert all(verdicts)
    monkeypatch.setattr(launcher, "_compiled", lambda program: None)
    assert_identical(results(), compiled)
    monkeypatch.setattr(drafts.Draft, "unplanned", lambda draft, waits: draft._direct)
    assert_identical(results(), compiled)


class Slow:
    """A build that is over only when the test says so, or when it is waited for."""

    def __init__(self, is_over):
        self.over = is_over

    def is_over(self):
        return self.over

    def wait(self):
        self.over = True


@pytest.fixture
def launched(monkeypatch):
    """How many kernels each compiled launch has run."""
    counts, run = [], launcher._Launch.run

    def counted(launch, *args):
        counts.append(len(launch._kernels))
        return run(launch, *args)

    monkeypatch.setattr(launcher._Launch, "run", counted)
    return counts


@pytest.mark.usefixtures("as_for_users")
def test_an_exact_kernel_takes_over_once_it_is_built(launched, monkeypatch):
    build = Slow(False)
    monkeypatch.setattr(launcher, "requested", lambda kernels: [build])
    f, x = prismo.fuse(lambda x: x * 2 + x * x), np.arange(1e6)
    for expected in ([], [], [1], [1, 1]):
        build.over = bool(expected)
        assert_identical(f(x), x * 2 + x * x)
        assert launched == expected


@pytest.mark.usefixtures("as_for_users")
def test_an_inexact_kernel_takes_over_at_the_same_call_cold_or_warm(launched, monkeypatch):
    monkeypatch.setattr(costs, "BEFORE_INEXACT", 5_000_000)
    x, runs = np.linspace(0, 9, 100_000), []
    for is_warm in (False, True):
        TREE.clear()
        handover._accounts[False].clear()
        monkeypatch.setattr(launcher, "requested", lambda kernels, x=is_warm: [Slow(x)])
        f = prismo.fuse(lambda x: np.sin(x) * 2 + x)
        launched.clear()
        runs.append([(f(x).tobytes(), len(launched)) for _ in range(30)])
    assert runs[0] == runs[1]
    assert runs[0][2][1] == 0 < runs[0][-1][1]


@pytest.mark.usefixtures("as_for_users")
def test_work_that_never_repeats_is_not_planned(monkeypatch):
    def f(x, order):
        for k in order:
            x = x + 1 if k % 2 else x * 0.5
        return x

    monkeypatch.setattr(drafts, "plan", Mock(side_effect=AssertionError))
    fused, x, rng = prismo.fuse(f), np.arange(20_000.0), np.random.default_rng(0)
    for order in (rng.permutation(8).tolist() for _ in range(10)):
        assert_identical(fused(x, order), f(x, order))
    assert drafts._recent


@pytest.mark.usefixtures("as_for_users")
def test_after_synchronize_kernels_do_all_the_work(launched):
    f, x = prismo.fuse(lambda x: np.sin(x) * 2 + x), np.linspace(0, 9, 50_000)
    f(x)
    assert not launched
    prismo.synchronize()
    assert_identical(f(x), np.sin(x) * 2 + x, ulps=8)
    assert launched == [1]
