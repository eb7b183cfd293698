"""What the Dask namespace's functions promise besides their values, and Dask's known faults."""

import math

import numpy as np
import pytest

import prismo

from support import assert_same, namespace_or_skip, sample

xp = namespace_or_skip("dask")
dask = pytest.importorskip("dask")
da = dask.array


@pytest.fixture(autouse=True)
def _on_one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def never_computed():
    return dask.config.set(scheduler=lambda *args, **options: pytest.fail("computed"))


def selected(*blocks, dtype="f8"):
    """A vector of unknown length with these blocks."""
    values = np.array([value for block in blocks for value in [*block, -99]], dtype)
    x = da.from_array(values, chunks=(tuple(len(block) + 1 for block in blocks),))
    return x[x != -99]


def test_a_selection_with_an_empty_chunk_has_its_values():
    a = xp.asarray([3, 1, 1, 1, 5, 1], chunks=2)
    assert a.numblocks == (3,)
    assert_same(xp.cumulative_sum(a[a > 2]), np.array([3, 8]))
    assert_same((xp.argmin(a[a > 2]), xp.sort(-a[a > 2])), (np.intp(0), np.array([-5, -3])))


@pytest.mark.parametrize("name", ["var", "std", "nanvar", "min", "nanmax", "argmax", "mean"])
def test_many_empty_chunks_spoil_no_reduction_and_give_no_warning(name):
    x = selected(*[[]] * 9, [1, 4], *[[]] * 9, [2])
    assert_same(getattr(xp, name)(x), getattr(np, name)([1.0, 4, 2]), rtol=1e-14)


def test_the_variance_of_a_selection_far_from_zero_is_accurate():
    x = selected([1e9 + 1, 1e9 + 2], [], [1e9 + 3], [1e9 + 6])
    assert_same(xp.var(x), np.float64(3.5), rtol=1e-7)


@pytest.mark.parametrize("winner", [1.0, np.nan])
def test_argmax_gives_the_first_winner_in_the_order_of_the_elements(winner):
    x = xp.asarray([[0, 0, winner, 0], [winner, 0, 0, 0]], chunks=2)
    assert int(xp.argmax(x)) == int(xp.argmin(-x)) == 2


@pytest.mark.parametrize("name", ["max", "argmin", "nanargmax"])
def test_choosing_among_no_elements_is_refused(name):
    with pytest.raises(ValueError, match="length 0"):
        getattr(xp, name)(xp.zeros((0, 2)), axis=0)
    with pytest.raises(ValueError, match=r"empty|zero-size"):
        getattr(xp, name)(selected([], [])).compute()


PAIRS = {
    "add": xp.add,
    "where": lambda x, y: xp.where(x > 1, x, y),
    "clip": xp.clip,
    "stack": lambda x, y: xp.stack([x, y]),
    "vstack": lambda x, y: xp.vstack([x, y]),
    "broadcast_arrays": lambda x, y: xp.broadcast_arrays(x, y)[1],
    "allclose": xp.allclose,
    "average": lambda x, y: xp.average(x, weights=y),
    "einsum": lambda x, y: xp.einsum("i,i", x, y),
    "extract": xp.extract,
    "select": lambda x, y: xp.select([x > 1], [y]),
}


@pytest.mark.parametrize("name", PAIRS)
def test_chunks_of_unknown_length_are_paired_by_their_places(name):
    x = selected([1], [], [2, 3], [])
    expected = PAIRS[name](xp.asarray([1.0, 2, 3]), xp.asarray([4.0, 0, 6])).compute()
    for blocks in ([[4], [], [0, 6], []], [[4, 0], [6], [], []], [[], [], [], [4, 0, 6]]):
        assert_same(PAIRS[name](x, selected(*blocks)), expected)
    with pytest.raises(ValueError, match="which must be equal"):
        PAIRS[name](x, selected([4], [], [5], [])).compute()


def test_rows_and_columns_of_unknown_number_are_paired():
    values = sample((6, 6), "f8")
    x, place = xp.asarray(values, chunks=2), xp.arange(6, chunks=2)
    square, expected = x[place < 3][:, place > 2], values[:3, 3:]
    assert_same(xp.subtract(square, square.T), expected - expected.T)
    assert_same(xp.einsum("ii->i", square), expected.diagonal())


def test_pairing_keeps_few_chunks_in_memory():
    x, held = xp.arange(200, chunks=2), []

    def count(key, result, graph, state, worker):
        held.append(sum(np.size(v) for v in state["cache"].values() if type(v) is np.ndarray))

    with dask.callbacks.Callback(posttask=count):
        assert int(xp.sum(xp.subtract(x[x > 0], x[x < 199]))) == 199
    assert max(held) < 50


def test_two_ways_to_one_shape_in_one_graph_are_different_tasks():
    x = xp.asarray(np.arange(24).reshape(6, 4), chunks=(2, 4))
    rows = x[x[:, 0] > 3]
    both = dask.compute(xp.reshape(rows, (-1, 2)), xp.reshape(xp.ravel(rows), (-1, 2)))
    assert_same(both, (np.arange(4, 24).reshape(-1, 2),) * 2)


def test_a_lazy_value_fills_an_array_within_its_graph():
    x = selected([1], [], [2, 3])
    found = xp.full((2,), xp.sum(x), dtype="i2"), xp.full_like(x, xp.max(x))
    with never_computed():
        blocks = dask.compute(*found, scheduler=dask.get)
    assert_same(blocks, (np.full(2, 6, "i2"), np.full(3, 3.0)))


@pytest.mark.parametrize(
    "call",
    """dot(masked, v); tensordot(masked, v, (-1, -1)); vdot(masked[1], v); dot(objects, objects)
    vdot(objects, objects); outer(v, v.astype('m8[s]')); stack([v.astype('U3')[0]] * 2)
    fft.fft(a=v); linalg.solve(a=diag(v), b=v)""".replace("\n", ";").split(";"),
)
def test_other_blocks_and_dask_s_keywords_work_in_products_and_extensions(call):
    given = {
        "masked": np.ma.masked_array(np.arange(12.0).reshape(4, 3)),
        "v": np.array([1.0, 2, 4]),
        "objects": np.array([2**70, 1, 2], object),
    }
    lazy = {name: da.from_array(values, 2, asarray=False) for name, values in given.items()}
    found = eval(call.strip(), vars(xp) | lazy).compute()
    assert np.array_equal(found, eval(call.strip(), vars(np) | given))


def test_a_selection_declares_the_class_of_its_blocks():
    x = da.ma.masked_less(xp.arange(4, chunks=2), 1)
    assert np.ma.isMA(xp.extract(xp.arange(4) != 2, x)._meta)


def test_a_series_is_taken_for_its_values():
    series, x = pytest.importorskip("pandas").Series([2, 0], index=[7, 8]), xp.arange(3)
    assert_same((xp.take(x, series), xp.max(series)), (np.array([2, 0]), np.int64(2)))
    assert_same(xp.isin(x, series), np.array([True, False, True]))


def test_an_unknown_length_meets_any_other_number_of_chunks_or_a_known_length():
    x, sums = selected([1], [], [2, 3]), np.array([5.0, 7, 9])
    assert_same(xp.add(x, selected([4, 5], [6])), sums)
    assert_same(xp.add(x, xp.asarray([4, 5, 6], chunks=1)), sums)
    assert_same(xp.add(x, [4, 5, 6]), sums)
    with pytest.raises(ValueError, match="3 elements, where 2"):
        xp.add(x, [4, 5]).compute()


UNCHANGED = """concat([x]); concatenate([x]); hstack([x]); reshape(x, x.shape); reshape(x, (-1,))
    astype(x, x.dtype); asarray(x, copy=True); array(x); roll(x, 0); roll(x, 4); flip(x, axis=())
    tile(x, 1); repeat(x, 1); sort(x); positive(x); real(x); conj(x); squeeze(x); ravel(x)
    permute_dims(x, (0,)); moveaxis(x, 0, 0); swapaxes(x, 0, 0); transpose(x); broadcast_to(x, 4)
    broadcast_arrays(x)[0]; meshgrid(x)[0]; expand_dims(x, axis=()); diff(x, n=0); clip(x)
    take(x, [0, 1, 2, 3]); round(x); floor(x); atleast_1d(x); rechunk(x, 2); block([x]); pad(x, 0)
    where(True, x, x); sum(x, axis=()); append(x, x[:0]); from_dlpack(x, copy=True)"""


@pytest.mark.parametrize("call", UNCHANGED.replace("\n", ";").split(";"))
def test_a_write_to_a_result_leaves_the_argument_and_the_reverse(call):
    x = xp.arange(4, chunks=2)
    result = eval(call.strip(), vars(xp) | {"x": x})
    result[0] = 99
    x[1] = 77
    assert_same((x, result), (np.array([0, 77, 2, 3]), np.array([99, 1, 2, 3])))


def test_no_copy_is_made_where_none_is_wanted():
    x = xp.arange(4)
    assert xp.asarray(x) is xp.asarray(x, copy=False) is xp.astype(x, x.dtype, copy=False) is x
    for arguments in ({"obj": np.arange(4)}, {"obj": x, "dtype": "f4"}, {"obj": [x]}):
        with pytest.raises(ValueError, match="copy"):
            xp.asarray(arguments.pop("obj"), copy=False, **arguments)


@pytest.mark.parametrize(
    "call",
    """asarray(a); from_dlpack(a); add(x, a); add(x, a[1, ...]); take(x, a); repeat(x, a)
    where(x > 1, x, a); concat([x, a]); clip(x, a); isin(x, a); searchsorted(x, a)
    full(2, a[1, ...]); full_like(x, a[1, ...])""".replace("\n", ";").split(";"),
)
def test_a_later_write_to_numpy_s_array_is_not_seen(call):
    a = np.array([2, 1, 0])
    result = eval(call.strip(), vars(xp) | {"x": xp.arange(3, chunks=2), "a": a})
    expected = result.compute()
    a[:] = 2
    assert_same(result, expected)


def test_questions_about_dtypes_and_lists_of_arrays_compute_nothing():
    x = xp.arange(3, dtype="f4")
    with never_computed():
        assert xp.can_cast(x, xp.float64)
        assert xp.result_type(x, 1.0) == xp.float32
        assert type(xp.finfo(x).eps) is float
        nested = xp.asarray([[x[0], 5], [x[1], x[2]]], dtype="i2")
    assert_same(nested, np.array([[0, 5], [1, 2]], "i2"))


def test_shapes_broadcast_with_unknown_lengths():
    assert xp.broadcast_shapes((None, 1), (3, 1, 2), (4, 1)) == (3, 4, 2)
    assert math.isnan(xp.broadcast_shapes((np.nan,), (2, 1))[1])
    x = selected([1], [2, 3])
    assert_same(xp.broadcast_to(x, (2, *x.shape)), np.array([[1.0, 2, 3]] * 2))
    with pytest.raises(ValueError, match="broadcast_arrays"):
        xp.broadcast_to(xp.asarray(1), x.shape)


@pytest.mark.parametrize("k", [2**63 - 1, 1 - 2**63, -(2**63), 10**40, -(10**40)])
def test_a_diagonal_may_lie_any_way_out(k):
    x = xp.ones((2, 3), chunks=2)
    assert_same(xp.eye(2, 3, k=k), np.zeros((2, 3)))
    assert_same(xp.tril(x, k=k), np.full((2, 3), float(k > 0)))
    assert_same(xp.triu(x, k=k), np.full((2, 3), float(k < 0)))


@pytest.mark.parametrize("chunks", [1, 3, -1])
def test_eye_and_linspace_do_not_depend_on_the_chunks(chunks):
    assert_same(xp.eye(2, 7, k=3, chunks=chunks), np.eye(2, 7, k=3))
    for ends, options in [
        ((0.1, 0.7), {}),
        ((1j, 2), {"endpoint": False}),
        ((-4, 5), {"dtype": "i1"}),
    ]:
        assert_same(
            xp.linspace(*ends, 8, chunks=chunks, **options), np.linspace(*ends, 8, **options)
        )


def test_dask_s_own_style_of_call_still_works():
    values = sample((4, 6), "f8")
    x, out = xp.asarray(values, chunks=2), xp.empty((4, 6))
    assert_same(xp.max(a=x, axis=0, split_every=2), values.max(0))
    assert_same(xp.argmin(x, 1, False, 2), values.argmin(1))
    assert_same(xp.tile(x, reps=2), np.tile(values, 2))
    assert_same(xp.take(x, indices=[1, 0]), values[[1, 0]])
    assert_same(xp.where(x > 0, x=x, y=0), np.maximum(values, 0))
    assert_same(xp.nanvar(x, 0, ddof=1), values.var(0, ddof=1), rtol=1e-13)
    assert_same(xp.cumsum(x, 1, method="blelloch"), values.cumsum(1))
    assert_same(xp.multiply.outer(x[0], x[1]), np.outer(values[0], values[1]))
    assert xp.add(x, 1, out=out) is out
    assert_same(out, values + 1)


@pytest.mark.parametrize("name", ["sum", "max", "argmax", "argmin", "var", "cumsum", "sort"])
def test_masked_chunks_stay_masked(name):
    values = np.ma.masked_array([9.0, -9, 3, 1, 7, 2], [1, 1, 0, 0, 1, 0])
    found = getattr(xp, name)(da.from_array(values, chunks=2)).compute()
    expected = getattr(np, name)(values)
    assert np.ma.allclose(found, expected)
    assert_same(np.ma.getmaskarray(found), np.ma.getmaskarray(expected))


@pytest.mark.parametrize(
    "call",
    """append(x, y); hstack([x, y]); dstack([x, y]); flipud(x); ediff1d(x, 1.0); compress(y > 4, x)
    choose(x > 1, [x, y]); average(x, 0, y); median(x, 0); quantile(x, 0.25, 0); cov(k, flip(k))
    bincount(x.astype(int), y); histogram(x, [0, 2, 4], weights=y)[0]; pad(k, 7, 'reflect')
    pad(k, (1, 4), 'wrap')""".replace("\n", ";").split(";"),
)
def test_further_functions_take_empty_chunks_and_unknown_lengths(call):
    x, y = selected([], [1], [], [3, 2]), selected([], [4], [], [5, 7])
    arrays = {"x": x, "y": y, "k": xp.asarray([1.0, 4, 2], chunks=((2, 0, 1),))}
    with never_computed():
        found = eval(call.strip(), vars(xp) | arrays)
    expected = eval(call.strip(), vars(np) | {k: v.compute() for k, v in arrays.items()})
    assert_same(found, expected, rtol=1e-14)


def test_moments_and_the_greatest_few_of_a_short_array():
    assert_same(xp.moment(selected(*[[]] * 9, [1, 2], [6]), 3), np.float64(6), rtol=1e-14)
    x = xp.asarray([2, 5, 3], chunks=2)
    assert xp.topk(x, 5).shape == (3,)
    assert_same((xp.topk(x, 2), xp.argtopk(x, -3)), (np.array([5, 3]), np.array([0, 2, 1])))


def test_two_selections_in_one_graph_are_different_tasks():
    x = xp.arange(3)
    assert_same(xp.select([x > 0], [x]) + xp.select([x > 1], [10 * x]), np.array([0, 1, 22]))


@pytest.mark.parametrize(
    ("call", "error"),
    [
        ("take(x, asarray([3]))", IndexError),
        ("take(x, asarray([-4]))", IndexError),
        ("take(x, x)", IndexError),
        ("reshape(x, (2, -1))", ValueError),
        ("reshape(x, (4,))", ValueError),
        ("squeeze(x, axis=0)", ValueError),
        ("repeat(x, [1, 2])", ValueError),
        ("repeat(x, -1)", ValueError),
        ("concat([x[None], ones((1, 2))])", ValueError),
        ("stack([x, ones(1)])", ValueError),
        ("bitwise_and(x, 1)", TypeError),
        ("sort(x, axis=1)", ValueError),
    ],
)
@pytest.mark.parametrize("is_known", [False, True])
def test_a_bad_call_raises_at_once_or_when_computed(call, error, is_known):
    x = xp.asarray([1.0, 2, 3], chunks=2) if is_known else selected([1], [], [2, 3])
    with pytest.raises(error):
        eval(call, vars(xp) | {"x": x}).compute()


SPREAD = {
    "cumulative_sum": lambda xp, x: xp.cumulative_sum(x),
    "diff": lambda xp, x: xp.diff(x),
    "roll": lambda xp, x: xp.roll(x, 1000),
    "nonzero": lambda xp, x: xp.nonzero(x)[0],
    "reshape": lambda xp, x: xp.reshape(x, (2, -1)),
    "take": lambda xp, x: xp.take(x, x),
    "searchsorted": lambda xp, x: xp.searchsorted(xp.sort(x), x),
    "isin": lambda xp, x: xp.isin(x, 2 * x),
    "sort": lambda xp, x: xp.sort(x),
    "argsort of ties": lambda xp, x: xp.argsort(x % 2, descending=True),
}


@pytest.mark.parametrize("name", SPREAD)
@pytest.mark.parametrize("is_known", [False, True])
def test_no_task_holds_much_of_a_large_array(name, is_known):
    values, sizes = np.random.default_rng(0).permutation(8000), [0]

    def measure(key, result, *_):
        sizes.extend(np.size(x) for x in (result if isinstance(result, tuple) else [result]))

    x = xp.asarray(values, chunks=400)
    with dask.config.set({"array.chunk-size": 3200}):
        result = SPREAD[name](xp, x if is_known else x[x >= 0])
    with dask.callbacks.Callback(posttask=measure):
        prismo.synchronize(result)
    assert 400 <= max(sizes) <= 2000
    assert_same(result, SPREAD[name](prismo.namespace("numpy"), values))


@pytest.mark.parametrize("name", SPREAD)
def test_the_graph_grows_with_the_number_of_chunks(name):
    def size(count):
        x = xp.arange(2 * count, chunks=2)
        graph = SPREAD[name](xp, x[x >= 0]).dask
        return len(graph) + sum(map(len, graph.get_all_dependencies().values()))

    assert size(256) < 4 * 1.3 * size(64)
