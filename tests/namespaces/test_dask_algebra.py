"""What Dask's `linalg`, `fft` and products promise besides their values."""

import math
import pickle
from unittest import mock

import numpy as np
import pytest

from support import assert_same, namespace_or_skip

xp = namespace_or_skip("dask")
dask = pytest.importorskip("dask")
da, linalg = dask.array, xp.linalg


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def normal(*shape, dtype="f8"):
    rng = np.random.default_rng(shape)
    values = rng.normal(size=shape)
    return (values + 1j * rng.normal(size=shape) if dtype[0] == "c" else values).astype(dtype)


def assert_close(actual, expected):
    assert_same(actual, expected, rtol=1e-9, atol=1e-10)


def positive(x):
    return xp.matmul(x, x.T) + da.eye(x.shape[0], chunks=x.chunksize[0])


def largest_value(result):
    """The most elements of any array that a task returns."""
    sizes = [0]

    def note(value):
        if isinstance(value, tuple | list):
            for member in value:
                note(member)
        elif isinstance(value, np.ndarray):
            sizes.append(value.size)

    with dask.callbacks.Callback(posttask=lambda key, value, *state: note(value)):
        for x in result if isinstance(result, tuple) else [result]:
            dask.get(dict(x.dask), x.__dask_keys__())
    return max(sizes)


TALL = {
    "qr": linalg.qr,
    "svd": lambda x: linalg.svd(x, full_matrices=False),
    "wide svd": lambda x: linalg.svd(x.T, full_matrices=False),
    "svdvals": linalg.svdvals,
    "pinv": linalg.pinv,
    "matrix_rank": linalg.matrix_rank,
    "lstsq": lambda x: linalg.lstsq(x, x[:, 0]),
    "matrix_norm": lambda x: linalg.matrix_norm(x, ord="nuc"),
    "vector_norm": linalg.vector_norm,
    "trace": linalg.trace,
    "cross": lambda x: linalg.cross(x, x + 1),
    "matmul": lambda x: xp.matmul(x.T, x),
    "vecdot": lambda x: xp.vecdot(x, x, axis=0),
    "fft": xp.fft.fft,
}


def tall(count, is_masked):
    x = da.from_array(normal(40 * count, 3), chunks=(40, 3))
    return x[x[:, 0] > -1] if is_masked else x


@pytest.mark.parametrize("is_masked", [False, True])
@pytest.mark.parametrize("name", TALL)
def test_a_tall_matrix_is_never_gathered_and_its_graph_grows_with_its_chunks(name, is_masked):
    assert largest_value(TALL[name](tall(16, is_masked))) <= 40 * 3
    results = (TALL[name](tall(count, is_masked)) for count in (16, 160))
    few, many = (len((x[0] if isinstance(x, tuple) else x).dask) for x in results)
    assert many < 11 * few


@pytest.mark.parametrize(
    "function",
    [
        lambda x: linalg.cholesky(positive(x)),
        lambda x: linalg.solve(positive(x), x, assume_a="pos"),
        lambda x: linalg.solve_triangular(x, x),
        lambda x: linalg.matrix_power(x, 3),
        lambda x: linalg.matrix_power(x, 0),
        lambda x: linalg.matrix_norm(x, ord=1),
        lambda x: linalg.outer(x[0], x[1]),
        lambda x: linalg.qr(x[:3].rechunk((3, 8))),
        xp.fft.fftshift,
    ],
)
def test_a_square_matrix_stays_in_its_blocks(function):
    assert largest_value(function(da.from_array(normal(24, 24), chunks=8))) <= 64


@pytest.mark.parametrize("function", [linalg.inv, linalg.eigh, linalg.svd, xp.fft.fftn])
def test_whole_matrices_and_lines_are_gathered_but_not_the_whole_stack(function):
    x = da.from_array(normal(8, 8, 8), chunks=(8, 4, 4))
    with dask.config.set({"array.chunk-size": "1 KiB"}):
        assert largest_value(function(x)) <= 8 * 4 * 4


@pytest.mark.parametrize("name", ["svd", "qr", "eigh", "slogdet"])
def test_a_factorisation_is_computed_once_for_all_its_results(name):
    results = getattr(linalg, name)(da.from_array(normal(4, 4), chunks=2))
    with mock.patch.object(np.linalg, name, wraps=getattr(np.linalg, name)) as calls:
        dask.compute(*results)
    assert calls.call_count == 1


def test_pivots_are_sought_beyond_a_block():
    values = np.eye(4)[::-1] + 1e-18 * normal(4, 4)
    x = da.from_array(values, chunks=2)
    assert_close(linalg.inv(x), np.linalg.inv(values))
    assert_close(linalg.solve(x, [1, 2, 3, 4]), np.array([4.0, 3, 2, 1]))
    pytest.importorskip("scipy")
    p, low, up = linalg.lu(x)
    assert p.chunks == low.chunks == up.chunks == x.chunks
    assert_close((p @ low @ up, low, up), (values, np.eye(4), np.eye(4)))


@pytest.mark.parametrize("function", [linalg.inv, linalg.cholesky])
def test_a_singular_matrix_raises_when_it_is_computed(function):
    result = function(da.ones((4, 4), chunks=2))
    with pytest.raises(linalg.LinAlgError):
        result.compute()


def test_rows_under_different_masks_are_paired_by_their_positions():
    values = normal(12, 2)
    x, place = da.from_array(values, chunks=(3, 1)), da.arange(12, chunks=3)
    assert_close(xp.matmul(x[place < 5].T, x[place > 6]), values[:5].T @ values[7:])
    assert_close(xp.matmul(np.ones(5), x[place > 6]), values[7:].sum(axis=0))
    result = xp.vecdot(x[place < 5], x[place > 10], axis=0)
    with pytest.raises(ValueError, match=r"lengths \(5, 1\), which must be equal"):
        result.compute()


def test_measuring_an_array_keeps_its_results_apart():
    x = tall(3, is_masked=True)
    before = linalg.diagonal(x), linalg.pinv(x)
    x.compute_chunk_sizes()
    found = dask.compute(*before, linalg.diagonal(x), linalg.pinv(x))
    assert_close(found, (np.diagonal(x.compute()), np.linalg.pinv(x.compute())) * 2)


def test_dasks_own_arguments_work():
    values = normal(6, 6, dtype="c16")
    x, hermitian = da.from_array(values, chunks=4), values @ values.conj().T
    a, factor = da.from_array(hermitian, chunks=(4, 3)), np.linalg.cholesky(hermitian)
    assert_close(linalg.cholesky(a, lower=True), factor)
    assert_close(linalg.cholesky(a, lower=False), factor.conj().T)
    assert_close(linalg.solve(a, x, assume_a="pos"), np.linalg.solve(hermitian, values))
    assert_close(linalg.sfqr(x[:2]), tuple(np.linalg.qr(values[:2])))
    assert_close(linalg.tsqr(x[:, :2], True), tuple(np.linalg.svd(values[:, :2], False)))
    assert_close(linalg.tensordot(x, x, 1), values @ values)
    assert_close(xp.fft.fft(x, 4, 0, "ortho"), np.fft.fft(values, 4, 0, "ortho"))
    assert_close(xp.fft.irfft2(xp.fft.rfft2(x.real)), values.real)
    assert_close(xp.fft.ifft2(xp.fft.fft2(x[None], (6, 6))), values[None])


@pytest.mark.parametrize("rcond", [None, 0.1])
def test_least_squares_finds_the_shortest_solution(rcond):
    a, b = normal(30, 2) * [1, 0.01] @ normal(2, 4), normal(30)
    x, _, rank, values = linalg.lstsq(da.from_array(a, chunks=(7, 3)), b, rcond=rcond)
    expected = np.linalg.lstsq(a, b, rcond)
    assert_close((x, rank, values), (expected[0], np.intp(1 if rcond else 2), expected[3]))


@pytest.mark.parametrize("dtype", ["f8", "c16"])
@pytest.mark.parametrize("options", [{}, {"iterator": "QR", "n_power_iter": 1, "compute": True}])
@pytest.mark.parametrize("is_masked", [False, True])
def test_a_compressed_svd_recovers_a_matrix_of_low_rank(dtype, options, is_masked):
    values = normal(50, 3, dtype=dtype) @ normal(3, 30, dtype=dtype)
    x = da.from_array(values, chunks=(15, 20))
    x = x[abs(x[:, 0]) > 0] if is_masked else x
    u, s, vh = dask.compute(*linalg.svd_compressed(x, 3, seed=1, **options))
    assert_close((s, (u * s) @ vh), (np.linalg.svdvals(values)[:3], values))
    assert (vh.sum(axis=1).real >= 0).all()


@pytest.mark.parametrize("name", ["fftfreq", "rfftfreq"])
@pytest.mark.parametrize("n", [1, 6, np.int8(7)])
def test_frequencies_are_numpys(name, n):
    expected = getattr(np.fft, name)(n, 0.3)
    assert_same(getattr(xp.fft, name)(n, d=0.3), expected)
    assert_same(getattr(xp.fft, name)(n, d=0.3, dtype=xp.float32), expected.astype("f4"))


@pytest.mark.parametrize("chunks", [1, 2])
def test_products_of_pythons_integers_are_exact(chunks):
    x = da.from_array(np.array([2**70, 3], object), chunks=chunks)
    assert xp.matmul(x, x).compute() == 2**140 + 9


def test_masked_elements_are_left_out_of_a_norm():
    x = da.ma.masked_greater(da.from_array(np.array([9.0, 9, 3, 4]), chunks=2), 5)
    assert_same((linalg.norm(x), linalg.norm(x, -math.inf)), (np.array(5.0), np.array(3.0)))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: xp.matmul(x, x), ValueError, "same length"),
        (lambda x: xp.matmul(x, x[:1]), ValueError, "same length"),
        (lambda x: xp.matmul(x, 2), ValueError, "no scalars"),
        (lambda x: xp.vecdot(x, x[:2]), ValueError, "cannot be broadcast"),
        (lambda x: xp.tensordot(x, x, axes=([0], [0, 1])), ValueError, "as many axes"),
        (lambda x: linalg.inv(x), np.linalg.LinAlgError, "must be square"),
        (lambda x: linalg.svd(x[0]), np.linalg.LinAlgError, "no matrices"),
        (lambda x: linalg.qr(x.astype("f2")), TypeError, "float16"),
        (lambda x: linalg.qr(x, mode="raw"), ValueError, "'reduced' or 'complete'"),
        (lambda x: linalg.cross(x, x), ValueError, "3 elements"),
        (lambda x: xp.fft.fft(x, n=0), ValueError, "at least one point"),
        (lambda x: xp.fft.fft(x, norm="none"), ValueError, "norm"),
        (lambda x: xp.fft.fftfreq(2.5), ValueError, "whole number"),
    ],
)
def test_bad_arguments_raise_at_once(call, error, message):
    with pytest.raises(error, match=message):
        call(da.ones((3, 4), chunks=2))


def test_graphs_can_be_pickled_and_have_the_same_names_each_time():
    x = tall(3, is_masked=True)
    assert_close(pickle.loads(pickle.dumps(linalg.pinv(x))), np.linalg.pinv(x.compute()))
    assert linalg.pinv(x).name == linalg.pinv(x).name != linalg.pinv(x, rtol=0.5).name
