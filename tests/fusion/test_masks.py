"""Kernels work through a mask only where that beats going to the selected elements."""

import numpy as np
import pytest

import prismo
from prismo._fusion.rules.base import SPARSE
from prismo._fusion.trace import sampling

from fusing import assert_identical, launches, need_compiler

SIZE = 200_000


@pytest.fixture(autouse=True)
def _compiler():
    need_compiler()


def uniform(*shape, seed=0):
    return np.random.default_rng(seed).random(shape or SIZE)


def run(f, *args):
    """The report of a call with the usual limits, which has to write what NumPy does."""
    plain, given = ([np.copy(x) for x in args] for _ in range(2))
    f(*plain)
    explanation = prismo.fuse(f).explain(*given)
    assert_identical(given, plain, ulps=16)
    return explanation


def reasons(explanation):
    return {x.reason for x in explanation.report.breaks}


def has_tangents(explanation):
    return any("tan" in x.source for x in explanation.report.kernels.values())


def test_a_sparse_mask_is_left_to_numpy():
    def f(y, m):
        y[m] = np.tan(y[m]) ** 1.5 + np.arcsinh(y[m])
        y[m] = 2

    report = run(f, uniform(), uniform(seed=1) < 0.001)
    assert (launches(report), reasons(report)) == (0, {SPARSE})
    report = run(f, uniform(), uniform(seed=1) < 0.6)
    assert has_tangents(report)
    assert not reasons(report)


def test_a_sparse_mask_joins_the_work_on_its_array():
    def f(y, m):
        y *= 2
        y[m] += 1

    report = run(f, uniform(), uniform(seed=1) < 0.001)
    assert (launches(report), reasons(report)) == (1, set())


@pytest.mark.parametrize("share", [0.001, 0.04, 0.6])
def test_a_pending_mask_is_counted_as_it_will_be(share):
    def f(y, u, limit):
        u -= 1
        m = (u < limit - 1) & (y >= 0)
        u[...] = 7
        y[m] = np.tan(y[m])

    report = run(f, uniform(), uniform(seed=1), np.full(1, share))
    assert has_tangents(report) == (share > 0.5) == (SPARSE not in reasons(report))


def test_a_mask_that_cannot_be_sampled_may_be_sparse():
    def f(y):
        y[1:] *= 0.5
        m = y > 0.4999
        y[m] = np.tan(y[m])

    assert not has_tangents(run(f, uniform()))


def test_costly_work_before_the_selection_does_not_count():
    def f(y, u):
        m = u < 0.001
        y[m] = np.tan(u)[m] * 2

    assert not reasons(run(f, uniform(), uniform(seed=1)))


@pytest.mark.parametrize("shape", [(512, 512), (1024, 3, 64), (100_000, 2)])
def test_the_sample_does_not_keep_to_a_column(shape):
    mask = np.zeros(shape, bool)
    mask[..., 0] = True
    assert sampling.share(mask) == pytest.approx(1 / shape[-1], abs=0.005)


@pytest.mark.parametrize(("width", "is_fused"), [(2, True), (100, False)])
def test_long_rows_need_a_denser_mask(width, is_fused):
    def f(x, m):
        x[m] += 1

    rows = SIZE // width
    report = run(f, uniform(rows, width), uniform(rows) < 0.1)
    assert reasons(report) == (set() if is_fused else {SPARSE})
