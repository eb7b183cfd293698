import pickle

import numpy as np
import pytest

import prismo
from prismo import random
from prismo._tools import checks

from support import assert_same, namespace_or_skip, run_source

xp = namespace_or_skip("dask")
dask = pytest.importorskip("dask")
compat = pytest.importorskip("array_api_compat.dask.array")


def never_computed():
    return dask.config.set(scheduler=lambda *args, **options: pytest.fail("computed"))


def test_it_has_all_of_array_api_compats_names_and_they_pickle():
    assert set(compat.__all__) < set(xp.__all__)
    for name in xp.__all__:
        if (function := getattr(xp, name)) is not getattr(compat, name, None) and callable(
            function
        ):
            assert pickle.loads(pickle.dumps(function)) is function


def test_prismo_check_passes(monkeypatch):
    monkeypatch.setattr(checks, "SECONDS", 0)  # Each program in one dtype.
    with dask.config.set(scheduler="synchronous"):
        outcome = checks.run(xp)
    assert outcome.failures == []
    assert list(outcome.ruled_out) == ["its subscripts take one index array at most"]


def test_prismo_knows_dask_arrays():
    x = dask.array.arange(6, chunks=2)
    with never_computed():
        assert prismo.namespace_of(x, 2.0) is xp
        assert prismo.transfer(x, "dask") is x
        prismo.synchronize(), prismo.synchronize(xp)
    assert_same(x[x > 3], np.array([4, 5]))
    assert type(prismo.to_numpy(xp.sum(x))) is np.ndarray


@pytest.mark.parametrize("target", ["numpy", "mlx", "strict"])
def test_arrays_go_to_dask_and_back(target):
    other, expected = namespace_or_skip(target), np.arange(6, dtype="f4")
    source = other.asarray(expected, copy=True)
    there = prismo.transfer(source, "dask")
    source[...] = 0
    back = prismo.transfer(there, target)
    assert (prismo.namespace_of(there), prismo.namespace_of(back)) == (xp, other)
    assert_same((there, back), (expected, expected))


def test_a_new_axis_broadcasts_into_a_reduction():
    values = np.arange(24.0).reshape(6, 4)
    x = xp.from_array(values, chunks=(4, 2))
    assert_same(xp.sum(xp.take(x, xp.asarray([3, 1]), axis=0)), values[[3, 1]].sum())
    assert_same(xp.max(xp.abs(x - xp.expand_dims(x[:, 0], axis=1))), np.array(3.0))


def test_an_array_with_no_elements_may_have_a_long_axis():
    expected = np.zeros(shape := (0, 2, 1, 100))
    made = xp.zeros(shape), xp.ones(shape), xp.empty(shape), xp.full(shape, 1.0)
    assert_same((*made, xp.asarray(expected)), (expected,) * 5)


def test_synchronize_computes_each_chunk_once():
    seen = []
    x = xp.arange(6, chunks=2).map_blocks(lambda x: seen.append(x[0]) or x, meta=np.empty(0, int))
    prismo.synchronize(x)
    assert sorted(seen) == [0, 2, 4]


@pytest.mark.parametrize("chunk_size", [1, 28, "100 B", 600, "1 MiB"])
@pytest.mark.parametrize("shape", [(41,), (3, 2, 7)])
def test_random_numbers_do_not_depend_on_the_chunks(chunk_size, shape):
    def draws(target):
        rng = random.Generator(1, xp=target)
        found = rng.bits(shape), rng.uniform(shape), rng.uniform(shape, dtype="float64")
        return *found, rng.normal(shape), rng.integers(-5, 5, shape), rng.permutation(20)

    with dask.config.set({"array.chunk-size": chunk_size}), never_computed():
        lazy = draws("dask")
    assert lazy[0].blocks[(0,) * len(shape)].nbytes <= max(dask.utils.parse_bytes(chunk_size), 4)
    assert_same(dask.compute(*lazy, scheduler="synchronous"), draws("numpy"))


def test_draws_that_differ_in_one_argument_are_different_tasks():
    variants = [{}, {"seed": 1}, {"counter": 1}, {"high": 2}, {"low": -1}, {"dtype": "float64"}]
    lazy, eager = (
        tuple(random.uniform(5, **{"seed": 0, "xp": target} | options) for options in variants)
        for target in ("dask", "numpy")
    )
    assert_same(dask.compute(*lazy), eager)
    assert random.uniform(5, seed=0, xp="dask").name == lazy[0].name


def test_one_chunk_of_a_huge_draw_is_made_alone():
    with dask.config.set({"array.chunk-size": "16 MiB"}):
        x = random.bits(2**34 + 4, seed=0, xp="dask")
    # Block 2**32 has the counter words (0, 1, 0, 0).
    assert_same(x[-4:], np.array([0x6AD0C5EC, 0xEA236249, 0x73A459F5, 0x074944B3], "u4"))
    assert len(pickle.dumps(x)) < 2**20


def test_a_cluster_reduces_an_array_larger_than_its_memory():
    pytest.importorskip("distributed")
    # In a process of its own, since a cluster leaves threads and a default scheduler behind.
    done = run_source("""
        import os, dask, distributed, numpy, prismo

        LIMIT = 400 * 2**20
        dask.config.set({"array.chunk-size": "16 MiB"})
        with (
            distributed.LocalCluster(
                host="127.0.0.1",
                dashboard_address=None,
                # With no dashboard the scheduler still serves HTTP, on port 8787 by default.
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                n_workers=2,
                threads_per_worker=1,
                processes=True,
                memory_limit=LIMIT,
            ) as cluster,
            distributed.Client(cluster) as client,
        ):
            xp, workers = prismo.namespace("dask"), client.run(os.getpid)
            x = prismo.random.uniform((640, 2**20), seed=1, xp=xp)
            assert x.nbytes > 3 * 2 * LIMIT
            means = prismo.to_numpy(xp.mean(x, axis=1))
            prismo.synchronize(x[::40])
            column = xp.asarray(means, chunks=100)
            ranked = prismo.to_numpy(xp.cumulative_sum(xp.sort(column[column > 0.5]) > 0.5001))
            # A worker that broke its limit would have been replaced.
            assert client.run(os.getpid) == workers
            counts = client.run(lambda dask_worker: dask_worker.state.executed_count)
            assert len(counts) == 2 and min(counts.values()) > 0

        assert abs(means - 0.5).max() < 0.002 and len(set(means)) > 600
        assert ranked.tolist() == (numpy.sort(means[means > 0.5]) > 0.5001).cumsum().tolist()
        first = prismo.random.uniform((6, 2**20), seed=1, xp="numpy").mean(axis=1)
        assert abs(means[:6] - first).max() < 1e-6
        print("reduced")
    """)
    assert done.stdout == "reduced\n"
