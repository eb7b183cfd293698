"""`xp.random`: NumPy's interface on prismo's stream."""

import copy
import inspect
import itertools
import json
import pickle
from collections import Counter, deque

import numpy as np
import pytest
from scipy import stats

import prismo

from support import ROOT, assert_same, namespace_or_skip, statements

xp = namespace_or_skip("mlx")
N = 20_000
STORED = ROOT / "tests" / "stored"


def test_certain_outcomes():
    rng = xp.random.default_rng(0)
    assert rng.binomial([0, 7, 7], [0.5, 0, 1]).tolist() == [0, 0, 7]
    assert (rng.binomial(0, 0.5), rng.binomial(7, 0), rng.binomial(7, 1)) == (0, 0, 7)
    assert rng.poisson(0, 3).tolist() == rng.gamma(0, size=3).tolist() == [0, 0, 0]
    assert rng.normal(2, 0) == rng.uniform(2, 2) == rng.integers(2, 2, endpoint=True) == 2
    assert rng.geometric(1) == rng.logseries(0) == rng.zipf(np.inf) == rng.zipf(1e4) == 1
    assert rng.negative_binomial(3, 1) == rng.weibull(0) == rng.logistic(0, 0) == 0
    assert rng.geometric(1e-300) == 2**63 - 1
    urns = rng.hypergeometric([0, 4, 0, 4, 4], [0, 0, 4, 5, 5], [0, 3, 3, 9, 0])
    assert urns.tolist() == [0, 3, 0, 4, 0]
    assert rng.dirichlet([0, 2]).tolist() == [0, 1]
    assert rng.dirichlet([0, 0]).tolist() == rng.multinomial(0, [0.5, 0.5]).tolist() == [0, 0]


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


def test_sequences_and_numpy_s_arrays_are_shuffled_alike():
    order = xp.random.default_rng(0).permutation(9).tolist()
    for items in (deque(range(9)), bytearray(range(9)), np.arange(9), np.arange(9).astype(str)):
        xp.random.default_rng(0).shuffle(items)
        assert list(map(int, items)) == order


def test_strings_are_chosen_on_the_host():
    names = np.array(["a", "bc", "d"])
    for name, options in (("choice", {"size": 7}), ("choice", {}), ("permutation", {})):
        places = getattr(xp.random.default_rng(0), name)(3, **options)
        found = getattr(xp.random.default_rng(0), name)(names.tolist(), **options)
        assert np.array_equal(found, names[places.tolist()])


def test_a_chance_too_small_for_float32_still_comes_before_none():
    chosen = xp.random.default_rng(0).choice(4, 3, False, [0, 1e-200, 1, 1e-60])
    assert chosen.tolist() == [2, 3, 1]


@pytest.mark.parametrize("convert", [list, np.array, xp.asarray])
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64", "uint64"])
def test_arrays_of_bounds_reach_both_ends_of_a_dtype(dtype, convert):
    rng, limits = xp.random.default_rng(0), np.iinfo(dtype)
    lows, highs = (convert([x]) for x in (limits.min, limits.max))
    assert_same(rng.integers(lows, lows, None, dtype, True), np.array([limits.min], dtype))
    assert_same(rng.integers(highs, limits.max + 1, None, dtype), np.array([limits.max], dtype))
    values = prismo.to_numpy(rng.integers(lows, highs, N, dtype, True))
    quarters = (values >> limits.bits - 2).astype(int) % 4
    assert stats.chisquare(np.bincount(quarters, minlength=4)).pvalue > 1e-3


def test_bytes_are_the_stream_s_words():
    words = prismo.random.bits(3, seed=5, xp="numpy")
    assert xp.random.default_rng(5).bytes(9) == words.astype("<u4").tobytes()[:9]
    assert xp.random.bytes(0) == b""


def test_the_oldest_integers():
    with pytest.warns(DeprecationWarning, match="randint"):
        assert set(xp.random.RandomState(0).random_integers(3, size=99).tolist()) == {1, 2, 3}
    values = prismo.to_numpy(xp.random.RandomState(0).tomaxint(N))
    assert stats.kstest(values / 2**63, "uniform").pvalue > 1e-3


def test_the_older_uniform_may_run_downwards():
    values = prismo.to_numpy(xp.random.RandomState(0).uniform(5, -2, N))
    assert stats.kstest(values, stats.uniform(-2, 7).cdf).pvalue > 1e-3


def test_out_is_filled_with_what_would_be_returned():
    calls = "standard_exponential({}) standard_gamma(2,{}) standard_normal({})".split()
    for call, dtype in itertools.product(calls, ["float32", "float64"]):
        rng, out = xp.random.default_rng(0), xp.zeros((2, 3), dtype=dtype)
        assert eval("rng." + call.format("out=out"), {"rng": rng, "out": out}) is out
        scope = {"rng": xp.random.default_rng(0), "dtype": dtype}
        assert_same(out, prismo.to_numpy(eval("rng." + call.format("(2,3),dtype"), scope)))
    x = xp.arange(12).reshape(3, 4)
    expected = prismo.to_numpy(xp.random.default_rng(0).permuted(x, axis=1))
    assert xp.random.default_rng(0).permuted(x, axis=1, out=x) is x
    assert_same(x, expected)


# Names, states and seeds


def test_it_has_numpy_s_names_and_parameters():
    assert set(np.random.__all__) <= set(xp.random.__all__)
    for name in ("Generator", "RandomState"):
        theirs, ours = getattr(np.random, name), getattr(xp.random, name)
        names = {n for n in dir(theirs) if n[0] != "_"}
        assert names == {n for n in dir(ours) if n[0] != "_"}
        for method in names - {"bit_generator", "rand", "randn"}:
            try:
                wanted = list(inspect.signature(getattr(theirs, method)).parameters)
            except ValueError:  # Older NumPy has none.
                continue
            found = list(inspect.signature(getattr(ours, method)).parameters)
            assert found[: len(wanted)] == wanted, method


BIT_GENERATORS = ["BitGenerator", "MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"]


@pytest.mark.parametrize("kind", BIT_GENERATORS)
def test_a_bit_generator_holds_the_whole_state(kind):
    bits = getattr(xp.random, kind)(7)
    rng = xp.random.Generator(bits)
    assert rng.bit_generator is bits
    assert isinstance(bits, xp.random.BitGenerator)
    earlier = rng.random(4).tolist()
    state, copies = bits.state, [copy.deepcopy(rng), pickle.loads(pickle.dumps(rng))]
    expected = rng.gamma(2, size=4).tolist()
    bits.state = state
    assert [x.gamma(2, size=4).tolist() for x in (rng, *copies)] == [expected] * 3
    assert rng.random(4).tolist() != earlier
    assert xp.random.default_rng(getattr(xp.random, kind)(7)).random(4).tolist() == earlier


@pytest.mark.parametrize("seed", [lambda: 7, lambda: [1, 2], lambda: xp.random.PCG64(7)])
def test_spawned_generators_repeat_and_differ(seed):
    def draws():
        rng = xp.random.default_rng(seed())
        family = [rng, *rng.spawn(2), *rng.spawn(1)[0].spawn(1)]
        family.append(xp.random.Generator(rng.bit_generator.jumped()))
        return [int(x.integers(2**62)) for x in family]

    assert draws() == draws()
    assert len(set(draws())) == 5


def test_the_state_is_a_place_in_prismo_s_stream():
    bits = xp.random.default_rng(9).bit_generator
    bits.random_raw(output=False)
    assert bits.state["state"] == {"seed": 9, "counter": 1}
    assert_same(bits.random_raw(2), prismo.random.bits(4, seed=9, counter=1, xp="numpy").view("u8"))


@pytest.mark.parametrize("legacy", [True, False])
def test_a_saved_state_can_be_gone_back_to(legacy):
    rng = xp.random.RandomState(2**40 + 3)
    rng.rand()
    state, expected = rng.get_state(legacy), rng.randn(3).tolist()
    for other in (rng, xp.random.RandomState(xp.random.MT19937(0)), xp.random):
        other.set_state(state)
        assert other.randn(3).tolist() == expected


def test_a_state_of_numpy_s_is_taken_too():
    state, rng = np.random.RandomState(1).get_state(), xp.random.RandomState()
    rng.set_state(state)
    assert_same(rng.get_state()[1], state[1])
    expected = rng.rand(3).tolist()
    rng.set_state(state)
    assert rng.rand(3).tolist() == expected
    rng.seed(4)
    assert rng.rand() == xp.random.RandomState(4).rand()


def test_seeding_the_module_keeps_a_bit_generator_that_was_set():
    before = xp.random.get_bit_generator()
    try:
        xp.random.set_bit_generator(bits := xp.random.PCG64())
        xp.random.seed(4)
        assert bits.state == np.random.PCG64(4).state
    finally:
        xp.random.set_bit_generator(before)


@pytest.mark.parametrize(
    "state",
    [
        ("Other", [0, 0], 0),
        ("Philox4x32", [0], 0),
        ("Philox4x32", [0, 0], -1),
        ("Philox4x32", [0, 0], 2**64),
        {"bit_generator": "Philox4x32"},
        {"bit_generator": "Philox4x32", "state": {"seed": 2**64, "counter": 0}},
        {},
    ],
)
def test_a_bad_state_changes_nothing(state):
    rng = xp.random.RandomState(1)
    with pytest.raises(ValueError, match=r"\w"):
        rng.set_state(state)
    assert rng.rand() == xp.random.RandomState(1).rand()


def test_generators_can_share_a_state():
    xp.random.set_bit_generator(bits := xp.random.BitGenerator(3))
    old, alone = xp.random.RandomState(bits), xp.random.default_rng(3)
    assert xp.random.get_bit_generator() is bits
    for draw in (xp.random.ranf, old.rand, xp.random.default_rng(old).random, xp.random.sample):
        assert draw() == alone.random()
    theirs = np.random.default_rng(0)
    assert xp.random.default_rng(theirs).bit_generator is theirs.bit_generator


# Commit 83b8e64 wrote these two files. With each call's values is the integer drawn after it.
NUMBERS = json.loads((STORED / "mlx-random-numbers.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("call", NUMBERS["calls"])
def test_a_seed_s_numbers_never_change(call):
    rng, (expected, following) = xp.random.default_rng(11), NUMBERS["calls"][call]
    found = prismo.to_numpy(eval(f"rng.{call}", {"rng": rng, "xp": xp, "np": np}))
    assert_same(found, np.array(expected, found.dtype), rtol=2e-5)
    assert rng.integers(2**40) == following


@pytest.mark.parametrize("seed", NUMBERS["seeds"])
def test_nor_does_the_meaning_of_a_seed(seed):
    assert xp.random.RandomState(eval(seed)).randint(2**40) == NUMBERS["seeds"][seed]


def test_stored_generators_go_on_where_they_were():
    found = pickle.loads((STORED / "format-1-mlx-random.pickle").read_bytes())
    assert found["default_rng"] is xp.random.default_rng
    draws = (found["generator"].random, found["state"].random_sample, found["function"])
    for draw, seed, counter in zip(draws, (5, 6, 8), (1, 1, 0), strict=True):
        assert_same(draw(3), prismo.random.uniform(3, seed=seed, counter=counter, xp="numpy"))
    assert found["generator"].spawn(1)[0].random() == xp.random.default_rng(5).spawn(1)[0].random()


# Arguments, beside NumPy

GOOD = {
    **dict.fromkeys("chisquare exponential pareto poisson power rayleigh".split(), (2,)),
    **dict.fromkeys("standard_gamma standard_t weibull zipf".split(), (2,)),
    **dict.fromkeys("beta f gamma gumbel laplace logistic lognormal normal".split(), (1, 2)),
    **dict.fromkeys("noncentral_chisquare uniform vonmises wald".split(), (1, 2)),
    **dict.fromkeys(("geometric", "logseries"), (0.5,)),
    **dict.fromkeys(("binomial", "negative_binomial"), (3, 0.5)),
    **dict.fromkeys(("hypergeometric", "noncentral_f", "triangular"), (1, 2, 3)),
}
INTERFACES = pytest.mark.parametrize("interface", ["default_rng", "RandomState"])


def outcome(call, namespace, interface):
    """The class of the error, or the shape and kind of the result and where it is NaN."""
    try:
        result = call(getattr(namespace.random, interface)(0), namespace)
    except Exception as error:
        return type(error)
    values = np.asarray(result if namespace is np or result is None else result.tolist())
    kind = getattr(result, "dtype", values.dtype).kind
    return np.shape(result), kind, (values != values).sum()


@INTERFACES
@pytest.mark.parametrize("name", GOOD)
def test_parameters_are_checked_as_on_numpy(name, interface):
    for place, bad in itertools.product(range(len(GOOD[name])), [-1, -0.0, 0, 1, np.nan]):
        is_count = name == "hypergeometric" or (name, place) == ("binomial", 0)
        if is_count and bad != bad:
            continue
        bad = int(bad) if is_count else bad
        given = [*GOOD[name][:place], bad, *GOOD[name][place + 1 :]]
        for form in (lambda _, x: x, lambda space, x: space.asarray([x, x])):

            def call(rng, space):
                return getattr(rng, name)(*(form(space, x) for x in given))  # noqa: B023

            # NumPy's older one casts NaN or infinity to an integer, where its newer one raises.
            model = "default_rng" if name == "negative_binomial" else interface
            assert outcome(call, xp, interface) == outcome(call, np, model), given


@pytest.mark.parametrize("name", GOOD)
def test_parameters_broadcast_as_on_numpy(name):
    *first, last = GOOD[name]
    for shape, size in [((), 0), ((0,), None), ((1, 2), (3, 2)), ((2,), 3), ((2, 1), 2), ((), ())]:

        def call(rng, space):
            return getattr(rng, name)(*first, space.full(shape, last), size)  # noqa: B023

        assert outcome(call, xp, "default_rng") == outcome(call, np, "default_rng"), (shape, size)


@INTERFACES
@pytest.mark.parametrize(
    "source",
    statements("""random(-1); random(2.0); normal(1j); normal('1'); normal(None); normal(np.inf)
    uniform(0, np.inf); uniform([0], [np.nan]); uniform(2, 1); uniform([1, 2], 1); poisson(1e19)
    binomial(3, 1.5); binomial(5.5, 0.5); binomial(xp.ones(2), 0.5); binomial(2**70, 0.5)
    integers(0, 0, 0); integers(5, 0, (2, 0)); integers([5], [0], 0); integers(np.array([]), 5)
    integers(3, 3); integers([0, 5], 5); integers(0, 300, dtype='u1'); integers(-0.9, 1.1, 3)
    integers([-1], 5, dtype='u1'); integers(0, xp.asarray([257]), dtype='u1'); integers([2**64])
    integers(3, dtype=bool); integers([2], dtype=bool); integers(3, dtype=float)
    integers([0, 2**63], 2**64, dtype='u8'); integers(np.int8(-100), np.int8(100))
    choice(0); choice(0, 0); choice(-1, 0); choice([], 0); choice([], 2); choice(3.0)
    choice(3, 4, False); choice(2, p=[0.5, 0.6]); choice(2, p=[1]); choice(2, 2, False, [1, 0])
    choice(2, p=[np.nan, 1]); choice(2, p=xp.asarray([-1.0, 2])); choice(3, -2, False)
    choice([[1, 2]]); choice(2, p=[None, None]); multinomial(3, [[1, 0]]); multinomial(3, [], 2)
    multinomial(3, 1)
    permutation(-1); permutation([]); shuffle((1, 2)); shuffle(xp.asarray(1)); shuffle([])
    shuffle(xp.broadcast_to(xp.ones(1), (3,)))
    dirichlet([1, -1]); dirichlet([0, 1]); dirichlet([]); dirichlet([[1, 2]]); dirichlet(1)
    dirichlet([np.nan, 1]); dirichlet([1, 2], (0, 3)); dirichlet([2], 3)
    multinomial(-1, [1]); multinomial(3, [1.1, 0]); multinomial(3, [0.6, 0.6, 0])
    multinomial(3, [np.nan, 1]); multinomial(3, [1], 2); multinomial(3, [0.5, 0.5], (2, 0))
    multinomial(3, xp.asarray([0.6, 0.6, 0])); hypergeometric(2**30, 1, 1); hypergeometric(1, 1, 3)
    multivariate_normal([0], [[1, 0], [0, 1]]); multivariate_normal([0], [[1]], check_valid='x')
    multivariate_normal([0, 0], [[1, 2], [2, 1]], check_valid='raise'); triangular(1, 1, 1)"""),
)
def test_other_arguments_are_taken_or_refused_as_on_numpy(source, interface):
    if interface == "RandomState":
        source = source.replace("integers", "randint")
    assert_alike(f"rng.{source}", interface)


@pytest.mark.parametrize(
    "source",
    statements("""random(dtype='i4'); standard_gamma(1, dtype='f2')
    random(3, 'f4', xp.ones(2, 'f4'))
    random(2, 'f8', xp.ones(2, 'f4')); standard_gamma([1, 2], None, 'f4', xp.ones(3, 'f4'))
    integers(3, 2, endpoint=True); integers([3], 3, endpoint=True); negative_binomial(2**62, 0.1)
    permutation(1.5); permutation('ab'); permutation([1, 2], 1); shuffle([[1, 2]], 1)
    shuffle(xp.ones(2), 1); permuted(3); permuted([1, 2], axis=1); permuted(xp.ones((0, 2)))
    permuted([1, 2], out=xp.ones(3)); permuted([1.5, 2], out=xp.arange(2))
    multinomial([1, 2], [[1, 0]] * 3); multinomial([[1], [2]], [[1, 0]] * 3)
    multivariate_normal([0], [[1j]]); multivariate_normal([0], [[1]], method='qr')
    multivariate_normal([0], [[-1]], method='cholesky'); multivariate_hypergeometric([], 0, 2)
    multivariate_hypergeometric([], 1); multivariate_hypergeometric(3, 1)
    multivariate_hypergeometric([1.5], 1); multivariate_hypergeometric([2, -1], 1)
    multivariate_hypergeometric([2], 1.0); multivariate_hypergeometric([2], -1)
    multivariate_hypergeometric([10**9 - 1, 1], 1); multivariate_hypergeometric([2], 1, None, 'x')
    multivariate_hypergeometric(xp.asarray([2, 3, 4]), 5, (2, 1))"""),
)
def test_so_are_those_of_the_newer_interface_alone(source):
    assert_alike(f"rng.{source}", "default_rng")


@pytest.mark.parametrize(
    "source",
    statements("""default_rng(-1); default_rng(0.5); default_rng([1, -2]); RandomState([])
    RandomState([[1, 2]]); RandomState(1j); Generator(xp.random.PCG64); set_state(3)
    RandomState(xp.random.PCG64(0)).seed(1)
    RandomState(xp.random.PCG64(0)).set_state(xp.random.get_state())"""),
)
def test_and_bad_seeds(source):
    assert_alike(f"xp.random.{source}", "default_rng")


def assert_alike(source, interface):
    def call(rng, space):
        return eval(source, {"rng": rng, "xp": space, "np": np})

    assert outcome(call, xp, interface) == outcome(call, np, interface)


def test_a_single_draw_is_a_scalar_unless_a_size_is_given():
    rng = xp.random.default_rng(0)
    for name, given in (GOOD | {"random": (), "integers": (1, 5), "choice": ([1, 2],)}).items():
        draw = getattr(rng, name)
        assert xp.isscalar(draw(*given)), name
        assert not xp.isscalar(draw(*given, ())), name
    assert xp.isscalar(xp.random.rand())


def test_a_refused_call_uses_no_draws():
    rng = xp.random.default_rng(0)
    for source in ("standard_t([1, -1])", "noncentral_f(1, 0, 1)", "random(3, out=xp.ones(2))"):
        with pytest.raises(ValueError, match=r"\w"):
            eval(f"rng.{source}", {"rng": rng, "xp": xp})
    assert rng.random() == xp.random.default_rng(0).random()


@pytest.mark.parametrize("name", GOOD)
def test_floating_point_errors_on_the_way_are_not_the_caller_s(name):
    with xp.errstate(all="raise"):
        values = getattr(xp.random.default_rng(0), name)(*(xp.full(99, x) for x in GOOD[name]))
    assert xp.all(xp.isfinite(values))
