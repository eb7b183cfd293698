import copy
import doctest
import math
import pickle
import shutil
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import prismo
from prismo import random
from prismo._stream import distributions, draw, on_numpy, philox, series

from gpus import check_with_nvrtc
from support import INTEGERS, assert_same, bound, namespace_or_skip, run_source

LAST = 2**64 - 1
STREAMS = [{"seed": 0}, {"seed": 0x0123456789ABCDEF, "counter": 2**32 + 5}]
STREAMS += [{"seed": LAST, "counter": LAST}]


def block(number, seed, counter=0):
    """The format, in Python's own integers."""
    (k1, k0), (x1, x0), (x3, x2) = (divmod(value, 2**32) for value in (seed, number, counter))
    for _ in range(10):
        h0, l0 = divmod(0xD2511F53 * x0, 2**32)
        h1, l1 = divmod(0xCD9E8D57 * x2, 2**32)
        x0, x1, x2, x3 = h1 ^ x1 ^ k0, l1, h0 ^ x3 ^ k1, l0
        k0, k1 = (k0 + 0x9E3779B9) % 2**32, (k1 + 0xBB67AE85) % 2**32
    return [x0, x1, x2, x3]


def words(count, **stream):
    return [word for number in range(count) for word in block(number, **stream)][:count]


def wide(count, **stream):
    halves = words(2 * count, **stream)
    return [low + (high << 32) for low, high in zip(halves[::2], halves[1::2], strict=True)]


def units(count, dtype, **stream):
    if dtype == "float32":
        return [(word >> 8) / 2**24 for word in words(count, **stream)]
    return [(u >> 11) / 2**53 for u in wide(count, **stream)]


def normals(count, dtype, **stream):
    unit, values = units(2 * count, dtype, **stream), []
    for a, b in zip(unit[::2], unit[1::2], strict=True):
        radius = math.sqrt(-2 * math.log(1 - a))
        values += [radius * math.cos(math.tau * b), radius * math.sin(math.tau * b)]
    return values[:count]


def from_words(distribution, xp, *values):
    """What a distribution makes of words that the stream would take too long to reach."""
    blocks = xp.asarray(np.array(values, "u4").reshape(-1, 4))
    return prismo.to_numpy(distribution.values(xp, blocks))


# The known-answer vectors of Random123, by the authors of Philox.
@pytest.mark.parametrize(
    ("number", "counter", "seed", "expected"),
    [
        (0, 0, 0, "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
        (LAST, LAST, LAST, "408f276d 41c83b0e a20bc7c6 6d5451fd"),
        (
            *(0x85A308D3_243F6A88, 0x03707344_13198A2E, 0x299F31D0_A4093822),
            "d16cfe09 94fdcceb 5001e420 24126ea1",
        ),
    ],
)
def test_philox_gives_its_published_answers(xp, number, counter, seed, expected):
    expected = [int(word, 16) for word in expected.split()]
    assert block(number, seed, counter) == expected
    assert_same(philox.blocks(xp, seed, counter, number, 1), np.array([expected], "u4"))


def test_the_stream_never_changes(any_xp):
    rng = random.Generator(2025, xp=any_xp)
    assert_same(rng.bits(2), np.array([2706570075, 4166357120], "u4"))
    assert_same(rng.uniform(2), np.array([0.5674986, 0.042517245], "f4"))
    assert_same(
        rng.uniform(2, dtype="float64"), np.array([0.38982772225559503, 0.4680543686878874])
    )
    assert_same(rng.integers(-1000, 1000, 4), np.array([-155, 522, 9, -139]))
    assert_same(rng.normal(2), np.array([-0.1788587, -1.5457815], "f4"), atol=2e-6)
    assert_same(rng.permutation(6), np.array([4, 0, 2, 1, 5, 3]))


@pytest.mark.parametrize("stream", STREAMS)
def test_bits_and_floats_follow_the_format(any_xp, stream):
    options = stream | {"xp": any_xp}
    assert_same(random.bits(51, **options), np.array(words(51, **stream), "u4"))
    for dtype, error in (("float32", 3e-6), ("float64", 1e-14)):
        options["dtype"] = getattr(any_xp, dtype)
        unit, normal = (np.array(make(51, dtype, **stream), dtype) for make in (units, normals))
        assert_same(random.uniform(51, **options), unit)
        assert_same(random.uniform(51, low=-3, high=0.5, **options), unit * 3.5 - 3)
        assert_same(random.normal(51, **options), normal, atol=error)
        assert_same(random.normal(51, mean=1, std=0.5, **options), normal / 2 + 1, atol=error)


RANGES = [(dtype, int(np.iinfo(dtype).min), int(np.iinfo(dtype).max) + 1) for dtype in INTEGERS]
RANGES += [("int64", -5, 7), ("int64", 3, 4), ("int64", -(2**63), 2**63 - 1), ("int8", -100, -90)]
RANGES += [("int64", -1, 2**32), ("int64", -(10**18), 10**17), ("uint64", LAST - 2, LAST + 1)]


@pytest.mark.parametrize(("dtype", "low", "high"), RANGES)
def test_integers_follow_the_format(any_xp, dtype, low, high):
    expected = [low + (u * (high - low) >> 64) for u in wide(33, seed=1)]
    found = random.integers(low, high, 33, seed=1, dtype=getattr(any_xp, dtype), xp=any_xp)
    assert_same(found, np.array(expected, dtype))
    ends = from_words(
        distributions.Integers.between(low, high, dtype), any_xp, 0, 0, *[2**32 - 1] * 2
    )
    assert ends.tolist() == [low, high - 1]


@pytest.mark.parametrize("n", [0, 1, 100])
def test_a_permutation_is_the_argsort_of_the_wide_values(any_xp, n):
    expected = sorted(range(n), key=wide(n, seed=3).__getitem__)
    assert_same(random.Generator(3, xp=any_xp).permutation(n), np.array(expected, "i8"))


DRAWS = {
    "bits": random.bits,
    "uniform": random.uniform,
    "doubles": lambda shape, **options: random.uniform(shape, dtype="float64", **options),
    "normal": random.normal,
    "integers": lambda shape, **options: random.integers(-9, 2**40, shape, **options),
}


@pytest.mark.parametrize("name", DRAWS)
def test_any_shape_is_the_start_of_the_stream_in_c_order(any_xp, name):
    flat = prismo.to_numpy(DRAWS[name](32, seed=1, xp=any_xp))
    for shape in [(), (0,), (3, 0, 2), (1,), (7,), (3, 1, 5)]:
        found = DRAWS[name](shape, seed=1, xp=any_xp)
        assert prismo.namespace_of(found) is bound(any_xp)
        assert_same(found, flat[: math.prod(shape)].reshape(shape), atol=1e-6 * (name == "normal"))


@pytest.mark.parametrize("target", ["numpy", "strict", "mlx"])
@pytest.mark.parametrize("piece", [2, 5, 13])
def test_the_size_of_a_piece_changes_nothing(target, piece):
    xp = namespace_or_skip(target)
    for distribution in (
        distributions.Normal.around(0, 1, None),
        distributions.Integers.between(0, 1000, None),
    ):
        fill = draw.Draw(distribution, 1, 2).fill
        whole = prismo.to_numpy(fill(xp, 100, (2, 3, 9)))
        assert_same(fill(xp, piece, (2, 3, 9)), whole, atol=1e-6)


@pytest.mark.parametrize("name", DRAWS)
def test_large_draws_agree_with_numpy(any_xp, name):
    shape = (3, 100_003)
    expected = DRAWS[name](shape, seed=5, xp="numpy")
    assert_same(DRAWS[name](shape, seed=5, xp=any_xp), expected, atol=2e-6 * (name == "normal"))


def test_draws_are_arrays_that_can_be_written_to(xp):
    for shape in [(), (3,), (2, 4)]:
        x = random.uniform(shape, seed=0, xp=xp)
        x[...] = 2
        assert_same(x, np.full(shape, 2, "f4"))


@pytest.mark.parametrize(
    ("low", "high"),
    [
        (0, 1),
        (0.1, 0.7),
        (0.7, 1.1),
        (-1, 0),
        (1, 1 + 2**-23),
        (2**24, 2**24 + 6),
        (-3e38, 3e38),
        (-np.finfo("f4").max, np.finfo("f4").max),
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_uniform_stays_inside_its_range(xp, low, high, dtype):
    ends = from_words(distributions.Uniform.between(low, high, dtype), xp, 0, 0, *[2**32 - 1] * 2)
    drawn = prismo.to_numpy(random.uniform(500, seed=0, low=low, high=high, dtype=dtype, xp=xp))
    for values in (ends, drawn):
        assert values.max() < high  # NumPy rounds `high` for this comparison.
        assert float(low) <= float(values.min()) <= float(values.max()) < float(high)
    expected = float(low) + (float(high) - float(low)) * np.array(units(500, dtype, seed=0))
    np.testing.assert_allclose(drawn, expected, rtol=0, atol=3e-7 * max(abs(low), abs(high)))


def test_a_range_wider_than_the_largest_double():
    values = random.uniform(20, seed=0, low=-1.5e308, high=1.5e308, dtype=float)
    assert_same(values / 1.5e308, np.array(units(20, "float64", seed=0)) * 2 - 1, atol=1e-15)


@pytest.mark.parametrize(("dtype", "digits"), [("float32", 24), ("float64", 53)])
def test_normal_is_finite_for_the_extreme_words(xp, dtype, digits):
    extremes = from_words(distributions.Normal.around(0, 1, dtype), xp, *[0] * 4, *[2**32 - 1] * 4)
    assert extremes.max() == pytest.approx(math.sqrt(2 * digits * math.log(2)))
    assert (extremes[0], np.isfinite(extremes).all()) == (0, True)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_floats_have_their_distributions(dtype):
    rng = random.Generator(11)
    uniform = rng.uniform(200_000, low=-2, high=5, dtype=dtype)
    normal = rng.normal(200_000, mean=3, std=2, dtype=dtype).astype("f8")
    assert stats.kstest(uniform, stats.uniform(-2, 7).cdf).pvalue > 0.001
    assert stats.kstest(normal, stats.norm(3, 2).cdf).pvalue > 0.001
    assert stats.normaltest(normal).pvalue > 0.001
    for a, b in ((normal[::2], normal[1::2]), (uniform[:-1], uniform[1:]), (uniform, normal)):
        assert stats.pearsonr(a, b).pvalue > 0.001


def test_bits_integers_and_permutations_are_uniform():
    rng = random.Generator(12)
    orders = [tuple(rng.permutation(3)) for _ in range(600)]
    for values, kinds in (
        (rng.bits(50_000).view("u1"), 256),
        (rng.integers(-3, 10, 100_000), 13),
        (rng.integers(0, 3 * 2**62, 100_000, dtype="uint64") >> 62, 3),
        (np.array(orders) @ [9, 3, 1], 6),
    ):
        counts = np.unique_counts(values).counts
        assert len(counts) == kinds
        assert stats.chisquare(counts).pvalue > 0.001


@pytest.mark.parametrize("name", DRAWS)
def test_extra_memory_is_bounded_without_a_compiler(name, monkeypatch):
    monkeypatch.setattr(on_numpy, "library", lambda: None)
    tracemalloc.start()
    result = DRAWS[name](2**22, seed=0, xp="numpy")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - result.nbytes < 4 * 2**20


DIGEST = """
    import hashlib, itertools
    import numpy as np
    from prismo._stream import on_numpy
    from prismo._stream.distributions import Bits, Integers, Normal, Uniform
    from prismo._stream.draw import Draw
    from prismo._native import installed

    installed.FOLDER = installed.Path("/dev/null")  # So that this very compiler builds it.
    kinds = [Bits("uint32"), Bits("uint64")]
    kinds += [Integers.between(low, high, dtype) for dtype, low, high in {ranges}]
    for dtype in ("float32", "float64"):
        largest = np.finfo(dtype).max
        ranges = (0, 1), (-0.3, 0.7), (1, 1 + 2**-23), (-largest, largest), (0, 1e-40)
        kinds += [Uniform.between(*ends, dtype) for ends in ranges]
        kinds += [Normal.around(*pair, dtype) for pair in ((0, 1), (0.1, 1), (0, 0), (-3, 0.7))]
    # The last run crosses block 2**32, where the number of a block carries into its high word.
    for kind, (start, size) in itertools.product(kinds, [(0, 1), (3, 270_001), (2**34 - 99, 999)]):
        start = start * kind.per_block // 4
        values = on_numpy.generate(np, Draw(kind, 2**64 - 3, 2**40 + 1), (size,), start)
        print(kind, start, hashlib.sha256(values).hexdigest())
    print(on_numpy.library() is not None)
""".replace("{ranges}", repr(RANGES))


def digests(compiler):
    done = run_source(DIGEST, CC=compiler, PYTHONWARNINGS="error")
    assert not done.stderr
    *lines, has_kernel = done.stdout.splitlines()
    return lines, has_kernel == "True"


@pytest.fixture(scope="module")
def without_a_compiler():
    lines, has_kernel = digests("no-such-compiler")
    assert (len(lines), has_kernel) == (3 * (20 + len(RANGES)), False)
    return lines


@pytest.mark.parametrize("compiler", ["gcc", "clang", "false"])
def test_a_compiler_changes_no_bit_and_a_broken_one_is_passed_over(compiler, without_a_compiler):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    assert digests(compiler) == (without_a_compiler, compiler != "false")


@pytest.mark.parametrize(("dtype", "digits"), [("float32", 24), ("float64", 53)])
def test_numpys_series_are_right_to_the_last_digits(dtype, digits):
    # The steps around each place where a reduction changes its branch, and all between.
    edges = [*np.arange(9) / 8, *(1 - np.sqrt(0.5) ** np.arange(2 * digits))]
    steps = np.add.outer(np.floor(np.array(edges) * 2**digits), np.arange(-3, 4)).ravel()
    unit = np.clip(steps, 0, 2**digits - 1).astype(dtype) * 2.0**-digits
    unit = np.concatenate([unit, random.uniform(50_000, seed=0, dtype=dtype)])
    pair = series.SeriesNormal(dtype, 0, 1).pair
    error = 3 * np.finfo(dtype).eps

    radius, _ = pair(np, unit, np.zeros_like(unit))
    assert_same(radius, np.sqrt(-2 * np.log1p(-unit.astype("f8"))).astype(dtype), rtol=error)
    half = np.full_like(unit, 0.5)
    found = np.array(pair(np, half, unit), "f8") / math.sqrt(math.log(4))
    angle = (unit.astype("f8") - 0.5) * math.tau
    assert_same(found, -np.array([np.cos(angle), np.sin(angle)]), atol=error)


def test_the_docstrings_examples():
    failed, tried = doctest.testmod(random)
    assert (failed, tried > 5) == (0, True)


def test_arguments_of_any_class():
    expected = random.uniform((2, 3), seed=2**63 + 1, counter=3, low=0.5, high=2)
    seeds = {"seed": np.uint64(2**63 + 1), "counter": np.int8(3)}
    for shape in ([2, 3], np.array([2, 3]), (np.int8(2), np.array(3)), range(2, 4)):
        found = random.uniform(shape, **seeds, low=np.float16(0.5), high=np.array(2), xp=" CPU ")
        assert_same(found, expected)
    found = random.integers(np.int8(-128), np.uint8(128), np.int64(9), seed=np.array(1))
    assert_same(found, random.integers(-128, 128, 9, seed=1))


def test_any_spelling_of_a_dtype_works_on_any_backend(any_xp):
    others = [namespace_or_skip(target).float64 for target in ("strict", "mlx")]
    others += [pytest.importorskip("mlx.core").float64]
    for dtype in (*others, np.float64, np.dtype("f8"), float, "f8", " Float64"):
        assert random.normal(1, seed=0, dtype=dtype, xp=any_xp).dtype == any_xp.float64


@pytest.mark.parametrize(
    ("name", "options", "error", "message"),
    [
        ("bits", {"seed": -1}, ValueError, r"seed must be from 0 to 2\*\*64 - 1"),
        ("bits", {"seed": 2**64}, ValueError, "seed"),
        ("bits", {"counter": -1}, ValueError, "counter"),
        ("bits", {"counter": 2**64}, ValueError, "counter"),
        *(("bits", {"seed": s}, TypeError, "seed") for s in (True, np.True_, 1.0, "1", None)),
        *(("bits", {"shape": s}, TypeError, "shape") for s in (2.0, None, "3", "", (2, True))),
        ("bits", {"shape": (2, -1)}, ValueError, "negative"),
        ("bits", {"shape": (2**32, 2**32)}, ValueError, "fewer than"),
        ("bits", {"xp": "nmupy"}, ValueError, "unknown target"),
        ("uniform", {"low": 1}, ValueError, "less than high"),
        ("uniform", {"low": 1, "high": 1 + 1e-9}, ValueError, "too close for float32"),
        ("uniform", {"high": 1e39}, ValueError, "high must be finite in float32"),
        ("uniform", {"high": 10**400}, ValueError, "high must be finite"),
        ("uniform", {"low": math.nan}, ValueError, "low must be finite"),
        *(("uniform", {"low": x}, TypeError, "low") for x in ("0", 0j, np.zeros(2), np.str_("0"))),
        *(("uniform", {"dtype": d}, TypeError, "dtype") for d in (int, "f2", "nonsense", 3, "")),
        ("normal", {"std": -1}, ValueError, "negative"),
        ("normal", {"std": 1e38}, ValueError, "overflow"),
        ("normal", {"mean": math.inf}, ValueError, "mean must be finite"),
        ("integers", {"low": 3, "high": 3}, ValueError, "less than high"),
        ("integers", {"low": 0, "high": 2**63 + 1}, ValueError, "do not fit in int64"),
        ("integers", {"low": -1, "high": 3, "dtype": "uint8"}, ValueError, "do not fit"),
        ("integers", {"low": 0, "high": 1e3}, TypeError, "high"),
        ("integers", {"low": 0, "high": 2, "dtype": bool}, TypeError, "dtype"),
    ],
)
def test_bad_arguments_are_named(name, options, error, message):
    with pytest.raises(error, match=message):
        getattr(random, name)(**{"shape": 0, "seed": 0} | options)


def test_the_default_target_is_followed():
    xp = namespace_or_skip("strict")
    with prismo.use(xp):
        rng = random.Generator(0)
        assert prismo.namespace_of(random.bits(1, seed=0)) is xp
    assert prismo.namespace_of(rng.bits(1)) is xp
    assert type(random.bits(1, seed=0)) is np.ndarray


def test_a_generator_counts_its_draws_but_not_its_errors():
    rng = random.Generator(np.int32(9))
    assert_same(rng.bits(3), random.bits(3, seed=9))
    for mistake in (
        lambda: rng.bits(-1),
        lambda: rng.normal(1, std=-1),
        lambda: rng.permutation(-1),
    ):
        with pytest.raises(ValueError, match="negative"):
            mistake()
    assert_same(rng.uniform(3, low=2, high=3), random.uniform(3, seed=9, counter=1, low=2, high=3))
    assert_same(rng.normal(3, mean=1, std=2), random.normal(3, seed=9, counter=2, mean=1, std=2))
    rng.bits(0)
    assert_same(rng.integers(0, 99, 3), random.integers(0, 99, 3, seed=9, counter=4))
    assert repr(rng) == "<Generator of seed 9 on 'numpy', at counter 5>"


def test_threads_never_share_a_counter(xp):
    rng = random.Generator(4, xp=xp)
    with ThreadPoolExecutor(8) as pool:
        drawn = list(pool.map(lambda _: prismo.to_numpy(rng.bits(4)).tolist(), range(100)))
    assert sorted(drawn) == sorted(block(0, 4, counter) for counter in range(100))


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_clone_of_a_generator_goes_on_from_its_position(any_xp, clone):
    rng = random.Generator(LAST, xp=any_xp)
    rng.bits(1)
    twin = clone(rng)
    for values in (rng.bits(4), twin.bits(4)):
        assert prismo.namespace_of(values) is bound(any_xp)
        assert_same(values, np.array(block(0, LAST, 1), "u4"))


ONE_KERNEL = [
    lambda rng: rng.bits((3, 1001)),
    lambda rng: rng.uniform(2049, low=-3.3, high=0.7),
    lambda rng: rng.uniform(5, low=-3e38, high=3e38),
    lambda rng: rng.integers(-100, 100, (), dtype="int8"),
    lambda rng: rng.integers(0, 2**64, 777, dtype="uint64"),
    lambda rng: rng.integers(-(2**62), 3**39, 777),
    lambda rng: rng.normal(1023, mean=-1, std=0.5),
]


def assert_as_on_numpy(make, actual):
    is_normal = make is ONE_KERNEL[-1]
    assert_same(actual, make(random.Generator(LAST - 5)), atol=2e-6 * is_normal)


@pytest.mark.parametrize("make", ONE_KERNEL)
def test_a_draw_on_cuda_is_one_launch(gpu, activity, make):
    values = make(random.Generator(LAST - 5, xp=gpu))
    assert (len(activity.launches), activity.waits) == (1, [])
    check_with_nvrtc(activity.launches)
    assert_as_on_numpy(make, values)


@pytest.mark.parametrize("metal", ["g++", "clang++"], indirect=True)
@pytest.mark.parametrize("make", ONE_KERNEL)
def test_a_draw_on_metal_is_one_kernel(metal, make):
    xp, launches = metal
    make(random.Generator(0, xp=xp))
    launches.clear()
    values = make(random.Generator(LAST - 5, xp=xp))
    assert [launch.feeds for launch in launches] == [[]]
    assert_as_on_numpy(make, values)
