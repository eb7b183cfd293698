"""Each distribution of `xp.random` against SciPy's, up to parameters that float32 would round."""

import math

import numpy as np
import pytest
from scipy import special, stats

import prismo

from support import assert_same, namespace_or_skip

xp = namespace_or_skip("mlx")
N = 20_000
KOLMOGOROV = 2.23 / N**0.5  # Passed once in 10,000 times.


def drawn(name, *parameters, size=N, on_device=False, interface="default_rng"):
    with prismo.no_host_fallback(allow_conversion=False):
        given = [xp.full(size, x) if on_device else x for x in parameters]
        rng = getattr(xp.random, interface)(3)
        return prismo.to_numpy(getattr(rng, name)(*given, size=size))


def assert_follows(values, cdf):
    """Kolmogorov's test, in which a float stands for all that rounds to it or a neighbour."""
    values = np.sort(values)
    if values.dtype.kind == "f":
        tiny, largest = np.finfo("f4").tiny, np.finfo("f4").max
        x = np.clip(values, -largest, largest).astype("f8")
        below, above = (x + sign * (abs(x) * 2e-7 + tiny) for sign in (-1, 1))
        above[values == np.inf], below[values == -np.inf] = np.inf, -np.inf
    else:
        below, above = values - 1, values
    steps = np.arange(len(values) + 1) / len(values)
    with np.errstate(all="ignore"):
        assert (steps[1:] - cdf(above)).max() < KOLMOGOROV
        assert (cdf(below) - steps[:-1]).max() < KOLMOGOROV


def assert_frequencies(values, law):
    """Pearson's test, which sees one wrong chance, with the rare values in one class."""
    points = np.arange(values.min(), min(values.max(), values.min() + 10_000) + 1)
    expected = law.pmf(points) * len(values)
    points, expected = points[expected > 10], expected[expected > 10]
    seen = (np.sort(values).searchsorted(points, side) for side in ("left", "right"))
    counts = -np.subtract(*seen)
    rest = max(len(values) - expected.sum(), 1)
    score = ((counts - expected) ** 2 / expected).sum()
    score += (len(values) - counts.sum() - rest) ** 2 / rest
    assert stats.chi2(len(points)).sf(score) > 1e-4


def assert_no_gaps(values):
    """The last bits of large counts are as good as uniform."""
    assert stats.chisquare(np.bincount(values % 64, minlength=64)).pvalue > 1e-4


def named(cases):
    return pytest.mark.parametrize(
        ("name", "parameters", "law"), cases, ids=[f"{name}{given}" for name, given, _ in cases]
    )


CONTINUOUS = [
    ("random", (), stats.uniform()),
    ("standard_normal", (), stats.norm()),
    ("standard_exponential", (), stats.expon()),
    ("standard_cauchy", (), stats.cauchy()),
    ("uniform", (-2, 5), stats.uniform(-2, 7)),
    ("normal", (3, 0.5), stats.norm(3, 0.5)),
    ("normal", (0, 1e38), stats.norm(0, 1e38)),
    ("lognormal", (1, 0.5), stats.lognorm(0.5, scale=np.e)),
    ("exponential", (3,), stats.expon(scale=3)),
    ("rayleigh", (2,), stats.rayleigh(scale=2)),
    ("laplace", (1, 2), stats.laplace(1, 2)),
    ("gumbel", (1, 2), stats.gumbel_r(1, 2)),
    ("logistic", (1, 2), stats.logistic(1, 2)),
    ("gamma", (0.2, 3), stats.gamma(0.2, scale=3)),
    *(("standard_gamma", (k,), stats.gamma(k)) for k in (1e-3, 1, 1e5)),
    ("chisquare", (5,), stats.chi2(5)),
    *(("standard_t", (df,), stats.t(df)) for df in (0.03, 3, 1e20)),
    *(("beta", ab, stats.beta(*ab)) for ab in [(0.5, 4), (1e-3, 2e-3), (1e4, 3e5)]),
    *(("f", dfs, stats.f(*dfs)) for dfs in [(3, 7), (0.02, 0.03), (1e9, 1e10)]),
    *(("pareto", (a,), stats.lomax(a)) for a in (0.02, 3, 1e20)),
    *(("power", (a,), stats.powerlaw(a)) for a in (0.02, 3, 1e4)),
    *(("weibull", (a,), stats.weibull_min(a)) for a in (0.02, 1.5, 1e4)),
    ("triangular", (-1, 0, 3), stats.triang(0.25, -1, 4)),
    ("triangular", (0, 0, 1e30), stats.triang(0, 0, 1e30)),
    ("triangular", (-1e-30, 0, 0), stats.triang(1, -1e-30, 1e-30)),
    *(("wald", (m, s), stats.invgauss(m / s, scale=s)) for m, s in [(3, 2), (1e9, 1), (1, 1e6)]),
    ("vonmises", (0, 0), stats.uniform(-np.pi, 2 * np.pi)),
    *(("vonmises", (0, k), stats.vonmises(k)) for k in (1e-6, 0.5, 4, 1e3)),
    ("vonmises", (0, 1e20), stats.norm(0, 1e-10)),
    *(("noncentral_chisquare", x, stats.ncx2(*x)) for x in [(3, 2), (0.1, 0.5), (5, 1e4)]),
    ("noncentral_chisquare", (4, 0), stats.chi2(4)),
    ("noncentral_chisquare", (1, 2.0**36), stats.norm(2.0**36, 2.0**19)),
    *(("noncentral_f", x, stats.ncf(*x)) for x in [(3, 9, 2), (0.5, 1, 40)]),
]
DISCRETE = [
    ("integers", (-3, 4), stats.randint(-3, 4)),
    *(("binomial", x, stats.binom(*x)) for x in [(1, 0.3), (1000, 0.9)]),
    *(("poisson", (lam,), stats.poisson(lam)) for lam in (0.4, 300)),
    *(("geometric", (p,), stats.geom(p)) for p in (0.01, 0.3, 0.99)),
    *(("logseries", (p,), stats.logser(p)) for p in (0.01, 0.6, 0.99)),
    *(("zipf", (a,), stats.zipf(a)) for a in (1.5, 2, 9)),
    *(
        ("negative_binomial", x, stats.nbinom(*x))
        for x in [(3, 0.4), (0.05, 0.1), (2000, 0.9), (2.0**26, 1 - 2.0**-24)]
    ),
    *(
        ("hypergeometric", (good, bad, n), stats.hypergeom(good + bad, good, n))
        for good, bad, n in [(1, 1, 1), (7, 12, 5), (12, 7, 15), (3, 900, 40), (500, 400, 600)]
    ),
]


@pytest.mark.parametrize("on_device", [False, True])
@named(CONTINUOUS)
def test_continuous_distributions(name, parameters, law, on_device):
    values = drawn(name, *parameters, on_device=on_device)
    assert (values.shape, values.dtype) == ((N,), np.float32)
    assert_follows(values, law.cdf)


@pytest.mark.parametrize("on_device", [False, True])
@named(DISCRETE)
def test_discrete_distributions(name, parameters, law, on_device):
    values = drawn(name, *parameters, on_device=on_device)
    assert (values.shape, values.dtype) == ((N,), np.int64)
    assert law.support()[0] <= values.min() <= values.max() <= law.support()[1]
    assert_frequencies(values, law)


def test_the_checks_notice_a_slightly_wrong_distribution():
    with pytest.raises(AssertionError):
        assert_follows(drawn("normal", 0.06, 1), stats.norm().cdf)
    with pytest.raises(AssertionError):
        assert_frequencies(drawn("poisson", 3.1), stats.poisson(3))
    with pytest.raises(AssertionError):
        assert_no_gaps(drawn("uniform", 0, 1e8).astype(int))


def around(mean, variance):
    """The normal limit, with the mean taken off exactly."""
    return lambda k: special.ndtr((k - mean + 0.5) / variance**0.5)


def zipf_up_to_int64(a):
    def above(k):
        return special.zeta(a, k + 1.0) - special.zeta(a, 2.0**63)

    return lambda k: 1 - above(k) / above(0)


def logseries_near_1(p):
    """The sum of the tail, as an integral."""
    return lambda k: np.where(k > 0, 1 + special.exp1(-np.log(p) * (k + 0.56)) / np.log1p(-p), 0)


LARGE = [
    ("poisson", (1e7,), stats.poisson(1e7).cdf),
    *(("poisson", (float(lam),), around(lam, lam)) for lam in (10**9, 10**15, 9 * 10**18)),
    *(("binomial", (n, 0.75), around(n // 4 * 3, n * 3 / 16)) for n in (10**12, 2**63 - 4)),
    ("binomial", ([10**9], 0.25), around(10**9 // 4, 3e9 / 16)),
    ("integers", ([0], 3 * 2**61), stats.uniform(0, 3 * 2.0**61).cdf),
    ("integers", ([-3 * 2**61], 2**62), stats.uniform(-3 * 2.0**61, 5 * 2.0**61).cdf),
    ("geometric", (1e-9,), stats.geom(1e-9).cdf),
    ("geometric", (1e-17,), stats.expon(scale=1e17).cdf),
    ("zipf", (1.05,), zipf_up_to_int64(1.05)),
    ("zipf", (1 + 1e-9,), zipf_up_to_int64(1 + 1e-9)),
    ("logseries", (1 - 1e-15,), logseries_near_1(1 - 1e-15)),
    ("negative_binomial", (2, 1e-15), stats.gamma(2, scale=1e15).cdf),
    ("negative_binomial", (1e17, 0.25), around(3 * 10**17, 12e17)),
    ("hypergeometric", (9 * 10**8, 6 * 10**8, 10**9), around(6 * 10**8, 8e7)),
]


@named(LARGE)
def test_counts_that_float32_would_round(name, parameters, law):
    values = drawn(name, *parameters)
    assert_follows(values, law)
    assert_no_gaps(values[values > 10_000])


def test_large_counts_from_parameters_on_the_device():
    assert_follows(drawn("poisson", 2.0**50, on_device=True), around(2**50, 2**50))
    n = 2**60 + 2**35  # No float32.
    assert_follows(drawn("binomial", n, 0.25, on_device=True), around(n // 4, n * 3 / 16))


@pytest.mark.parametrize(("n", "q"), [([10**9], 2**-30), (10**18, 2**-53)])
def test_rare_failures_among_very_many_tries(n, q):
    assert_frequencies(n - drawn("binomial", n, 1 - q), stats.poisson(np.sum(n) * q))


def test_the_older_interface_takes_a_larger_urn():
    values = drawn("hypergeometric", 2**40, 2**40, 2**40, interface="RandomState")
    assert_follows(values, around(2**39, 2**37))
    assert_no_gaps(values)


@pytest.mark.parametrize(
    ("name", "parameters", "law"),
    [
        ("standard_cauchy", (), stats.cauchy()),
        ("gumbel", (), stats.gumbel_r()),
        ("logistic", (), stats.logistic()),
        ("pareto", (2,), stats.lomax(2)),
        ("weibull", (0.5,), stats.weibull_min(0.5)),
    ],
)
def test_the_rarest_bits_reach_far_into_the_tails(name, parameters, law, monkeypatch):
    words = xp.asarray([2**14, 2**14 - 2**63])  # 2**-50 from each end.
    monkeypatch.setattr(prismo.random.Generator, "integers", lambda *_: words)
    values = drawn(name, *parameters, size=2).astype("f8")
    tails = np.minimum(law.cdf(values), law.sf(values))
    assert tails.min() == pytest.approx(
        2.0**-50 / (1 + (name == "standard_cauchy")), rel=1e-3, abs=0
    )


def test_each_element_has_its_own_parameters():
    sizes = np.array([[2], [30], [4000]])
    values = drawn("hypergeometric", sizes, 50, [1, 25], size=(N, 3, 2))
    for (i, j), n in np.ndenumerate(np.broadcast_to([1, 25], (3, 2))):
        assert_frequencies(values[:, i, j], stats.hypergeom(sizes[i, 0] + 50, sizes[i, 0], n))


def test_single_draws_follow_the_distribution_too():
    rng = xp.random.default_rng(0)
    values = np.concatenate([prismo.to_numpy(rng.hypergeometric(2, 9, 3, 20)) for _ in range(50)])
    assert_frequencies(values, stats.hypergeom(11, 2, 3))


def test_angles_wrap_around():
    for mu in (3, -3 - 20 * np.pi, 2e9 * np.pi + 1):
        values = drawn("vonmises", mu, 2).astype("f8")
        assert -np.pi <= values.min() <= values.max() <= np.pi
        turned = (values - math.remainder(mu, math.tau) + np.pi) % math.tau - np.pi
        assert_follows(turned, stats.vonmises(2).cdf)


def test_gamma_in_doubles():
    values = xp.random.default_rng(0).standard_gamma(0.01, N, np.float64)
    assert values.dtype == xp.float64
    assert stats.kstest(prismo.to_numpy(values), stats.gamma(0.01).cdf).pvalue > 1e-4


@pytest.mark.parametrize("scale", [1e-30, 1e-42, 1e-300])
def test_vanishing_shapes_put_everything_on_one_side(scale):
    shares = drawn("dirichlet", [scale, 3 * scale])
    assert (shares.sum(axis=1) == 1).all()
    for values in (drawn("beta", scale, 3 * scale), shares[:, 0]):
        assert set(values.tolist()) == {0, 1}
        assert_frequencies(values.astype(int), stats.bernoulli(0.25))


@pytest.mark.parametrize("convert", [list, xp.asarray])
@pytest.mark.parametrize("alpha", [[1, 2, 0.5], [1e-3, 2e-3, 0.01], [1e9, 2e9, 4e9], [1e-2, 50, 3]])
def test_dirichlet_shares_are_betas(alpha, convert):
    values = drawn("dirichlet", convert(alpha))
    assert_same(values.sum(axis=1), np.ones(N, "f4"), atol=1e-6)
    for column, a in zip(values.T, alpha, strict=True):
        assert_follows(column, stats.beta(a, sum(alpha) - a).cdf)


@pytest.mark.parametrize("convert", [list, xp.asarray])
@pytest.mark.parametrize("n", [1, 6, 500])
def test_multinomial_counts_are_binomial(n, convert):
    chances = [0.1, 0.02, 0.5, 0.08, 0.3]
    values = drawn("multinomial", n, convert(chances))
    assert (values.dtype, set(values.sum(axis=1))) == (np.int64, {n})
    for column, p in zip(values.T, chances, strict=True):
        assert_frequencies(column, stats.binom(n, p))
    assert_frequencies(values[:, 0] + values[:, 4], stats.binom(n, 0.4))


def test_multinomial_counts_that_float32_would_round():
    n = 9 * 10**18
    values = drawn("multinomial", n, [0.7, 1e-19, 1e-18, 0.3])
    assert set(values.sum(axis=1)) == {n}
    assert_follows(values[:, 0], around(n // 10 * 7, n * 0.21))
    assert_no_gaps(values[:, 0])
    assert_frequencies(values[:, 1], stats.poisson(0.9))
    assert_frequencies(values[:, 2], stats.poisson(9))


def test_multinomial_broadcasts_and_gives_the_last_outcome_the_rest():
    rng = xp.random.default_rng(0)
    values = rng.multinomial([[3], [5]], [[1, 0, 0], [0, 1, 0], [0, 0, 0.5]])
    assert_same(values, np.multiply.outer([3, 5], np.eye(3, dtype=int)))
    rounded = xp.asarray([0.1] * 10 + [0.0])
    assert not xp.any(rng.multinomial(10**12, rounded, 5)[:, -1])


@pytest.mark.parametrize("method", ["marginals", "count"])
def test_each_colour_of_an_urn_is_hypergeometric(method):
    colors = [5, 0, 30, 11, 2]
    values = xp.random.default_rng(0).multivariate_hypergeometric(colors, 20, N, method)
    values = prismo.to_numpy(values)
    assert set(values.sum(axis=1)) == {20}
    assert (values <= colors).all()
    for columns in ([0], [2], [4], [0, 3]):
        law = stats.hypergeom(48, np.take(colors, columns).sum(), 20)
        assert_frequencies(values[:, columns].sum(axis=1), law)


@pytest.mark.parametrize("method", ["svd", "eigh", "cholesky"])
def test_normal_vectors(method):
    mean, cov = np.float32([1, -2]), np.float32([[2, 1], [1, 3]])
    points = xp.random.default_rng(0).multivariate_normal(mean, cov, N, method=method)
    assert_same((points.mean(0), xp.cov(points.T)), (mean, cov), atol=0.1)


def test_few_of_very_many_are_distinct_and_uniform():
    values = prismo.to_numpy(xp.random.default_rng(0).choice(2**31, 10 * N, replace=False))
    assert len(set(values.tolist())) == 10 * N  # About 9 of so many draws repeat.
    assert_follows(values[:N], stats.randint(0, 2**31).cdf)
