"""`xp.random`: NumPy's interface on prismo's stream."""

import itertools
import pickle
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import prismo

from support import assert_same, namespace_or_skip, statements

xp = namespace_or_skip("mlx")
N = 20_000

CONTINUOUS = [
    ("random", (), stats.uniform()),
    ("standard_normal", (), stats.norm()),
    ("standard_exponential", (), stats.expon()),
    ("uniform", (-2, 5), stats.uniform(-2, 7)),
    ("uniform", (5, -2), stats.uniform(-2, 7)),
    ("normal", (3, 0.5), stats.norm(3, 0.5)),
    ("lognormal", (1, 0.5), stats.lognorm(0.5, scale=np.e)),
    ("exponential", (3,), stats.expon(scale=3)),
    ("rayleigh", (2,), stats.rayleigh(scale=2)),
    ("laplace", (1, 2), stats.laplace(1, 2)),
    ("gamma", (0.2, 3), stats.gamma(0.2, scale=3)),
    ("gamma", (1e5,), stats.gamma(1e5)),
    ("standard_gamma", (1,), stats.gamma(1)),
    ("chisquare", (5,), stats.chi2(5)),
    ("standard_t", (3,), stats.t(3)),
    ("beta", (0.5, 4), stats.beta(0.5, 4)),
]
DISCRETE = [
    ("integers", (-3, 4), stats.randint(-3, 4)),
    ("binomial", (1, 0.3), stats.binom(1, 0.3)),
    ("binomial", (1000, 0.9), stats.binom(1000, 0.9)),
    ("poisson", (0.4,), stats.poisson(0.4)),
    ("poisson", (1e7,), stats.poisson(1e7)),
    ("poisson", (300,), stats.poisson(300)),
]


def drawn(name, parameters, as_arrays):
    with prismo.no_host_fallback(allow_conversion=False):
        given = [xp.full(N, x) if as_arrays else x for x in parameters]
        return prismo.to_numpy(getattr(xp.random.default_rng(3), name)(*given, size=N))


@pytest.mark.parametrize("as_arrays", [False, True])
@pytest.mark.parametrize(("name", "parameters", "law"), CONTINUOUS)
def test_continuous_distributions(name, parameters, law, as_arrays):
    values = drawn(name, parameters, as_arrays)
    assert (values.shape, values.dtype) == ((N,), np.float32)
    assert stats.kstest(values, law.cdf).pvalue > 1e-3


@pytest.mark.parametrize("as_arrays", [False, True])
@pytest.mark.parametrize(("name", "parameters", "law"), DISCRETE)
def test_discrete_distributions(name, parameters, law, as_arrays):
    values = drawn(name, parameters, as_arrays)
    assert values.dtype == np.int64
    seen, counts = np.unique(values, return_counts=True)
    assert law.pmf(seen).all()
    assert abs(counts.cumsum() / N - law.cdf(seen)).max() < 1.95 / N**0.5  # Kolmogorov's 0.1%.


def test_certain_outcomes():
    rng = xp.random.default_rng(0)
    assert rng.binomial([0, 7, 7], [0.5, 0, 1]).tolist() == [0, 0, 7]
    assert (rng.binomial(0, 0.5), rng.binomial(7, 0), rng.binomial(7, 1)) == (0, 0, 7)
    assert rng.poisson(0, 3).tolist() == rng.gamma(0, size=3).tolist() == [0, 0, 0]
    assert rng.normal(2, 0) == rng.uniform(2, 2) == rng.integers(2, 2, endpoint=True) == 2


def test_it_is_prismo_s_stream():
    ours, stream = xp.random.default_rng(5), prismo.random.Generator(5, xp="numpy")
    assert_same(ours.random((2, 3)), stream.uniform((2, 3), dtype="float32"))
    assert_same(ours.integers(9, size=4), stream.integers(0, 9, (4,), dtype="int64"))
    assert_same(ours.standard_normal(4), stream.normal((4,), dtype="float32"), atol=1e-5)
    assert_same(ours.permutation(9), stream.permutation(9))


def test_the_older_spellings_share_one_seeded_stream():
    def draws():
        random = xp.random
        return random.rand(2, 3), random.randn(4), random.randint(5, size=3), random.random_sample()

    xp.random.seed(7)
    first, later = draws(), draws()
    xp.random.seed(np.int64(7))
    assert_same(draws(), tuple(map(prismo.to_numpy, first)))
    assert [x.shape for x in first] == [(2, 3), (4,), (3,), ()]
    assert not xp.any(first[0] == later[0])
    assert_same(xp.random.RandomState(7).rand(2, 3), first[0])


@pytest.mark.parametrize("seed", [2**70, [1, 2], np.random.SeedSequence(4)])
def test_other_seeds_repeat(seed):
    assert xp.random.default_rng(seed).random() == xp.random.default_rng(seed).random()


def test_no_seed_does_not_repeat():
    assert xp.any(xp.random.default_rng().random(4) != xp.random.default_rng().random(4))


def test_a_pickled_generator_goes_on_where_it_was():
    rng = xp.random.default_rng(1)
    rng.random(3)
    assert_same(pickle.loads(pickle.dumps(rng)).random(5), rng.random(5))


def test_dtypes_and_out():
    rng, out = xp.random.default_rng(0), xp.zeros((2, 2))
    assert rng.random(2, np.float64).dtype == xp.float64
    assert rng.integers(0, 256, 2, "uint8").dtype == xp.uint8
    assert set(rng.integers(2, size=99, dtype=bool).tolist()) == {False, True}
    assert rng.random(out=out) is out
    assert xp.all(out > 0)


def test_choices():
    rng, chances = xp.random.default_rng(0), [0.5, 0, 0.2, 0.3]
    shares = xp.bincount(rng.choice(4, N, p=chances)) / N
    assert_same(shares, np.float32(chances), atol=0.015)
    assert shares[1] == 0
    assert sorted(rng.choice(4, 3, False, chances).tolist()) == [0, 2, 3]
    assert sorted(rng.choice([5, 6, 7], 3, replace=False).tolist()) == [5, 6, 7]
    assert rng.choice(xp.ones((4, 5)), (2, 3), axis=1).shape == (4, 2, 3)


def test_every_order_is_as_likely():
    rng = xp.random.default_rng(0)
    rows = rng.permuted(xp.tile(xp.arange(3), (6000, 1)), axis=1)
    counts = Counter(map(tuple, rows.tolist()))
    assert counts.keys() == set(itertools.permutations(range(3)))
    assert stats.chisquare(list(counts.values())).pvalue > 1e-3


def test_shuffling_moves_whole_rows_in_place():
    x, items = xp.arange(40).reshape(20, 2), list(range(20))
    xp.random.default_rng(0).shuffle(x)
    xp.random.default_rng(0).shuffle(items)
    assert items != sorted(items)
    assert x.tolist() == [[2 * n, 2 * n + 1] for n in items]


def test_normal_vectors():
    mean, cov = np.float32([1, -2]), np.float32([[2, 1], [1, 3]])
    points = xp.random.default_rng(0).multivariate_normal(mean, cov, N)
    assert_same((points.mean(0), xp.cov(points.T)), (mean, cov), atol=0.1)


@pytest.mark.parametrize(
    "source",
    statements("""normal(0, -1)
    normal([0, 1], 1, 3); random(-1); integers(3, 3); integers([0, 5], 5)
    integers(0, 300, dtype='u1'); exponential([1, -1]); gamma(-1); beta(0, 1); poisson(-1)
    binomial(3, 1.5); binomial(-1, 0.5); choice(0); choice(3, 4, False); choice(2, p=[0.5, 0.6])
    choice(2, p=[1]); choice(2, 2, False, [1, 0]); multivariate_normal([0], [[1, 0], [0, 1]])
    multivariate_normal([0, 0], [[1, 2], [2, 1]], check_valid='raise')"""),
)
def test_bad_parameters_raise_as_on_numpy(source):
    for namespace in (np, xp):
        with pytest.raises(ValueError, match=r"\w"):
            eval(f"rng.{source}", {"rng": namespace.random.default_rng(0)})
