"""`fuse` on Dask's arrays, in one process."""

import pickle
import warnings
from types import SimpleNamespace

import numpy as np
import pytest

import prismo
from prismo._fusion.report import Report
from prismo._native import pool

from fusing import need_compiler
from gpus import upload
from support import run_source, sample

da = pytest.importorskip("dask.array")
dask = pytest.importorskip("dask")
xp = prismo.namespace("dask")
VALUES = sample((24, 20), "float64")


@pytest.fixture(autouse=True)
def _in_this_thread(as_bytecode):
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def x():
    return da.from_array(VALUES, chunks=(8, 10))


@pytest.fixture
def on_workers(monkeypatch):
    """A report of what the tasks do."""
    from prismo._fusion import tasks

    report, hooks = Report("", None), tasks.Hooks
    monkeypatch.setattr(tasks, "Hooks", lambda floor, _, *more: hooks(floor, report, *more))
    return report


def chain(x):
    return xp.sum((2.5 * x + x * x) * (x - 0.5) + x / (1 + x * x) - 3 * x)


def standardise(x):
    return (x - xp.mean(x, axis=0)) / xp.std(x, axis=0)


def laplace(u):
    return u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]


def rolled(u):
    return u + 0.25 * (xp.roll(u, 1, axis=0) + xp.roll(u, -1, axis=1) - 2 * u)


def diffuse(u, steps):
    for _ in range(steps):
        u[1:-1, 1:-1] += 0.1 * laplace(u)
        u[0] = 0


def tasks_of(array):
    return len(dict(dask.optimize(array)[0].dask))


def refuse(*args, **options):
    raise AssertionError("an array was computed")


def check(function, *args, rtol=0.0, layers=None):
    """The fused result, once it has been compared with the plain one."""
    fused = prismo.fuse(function, min_size=0)
    with dask.config.set(scheduler=refuse):
        got, wanted, report = fused(*args), function(*args), fused.explain(*args).report
    assert (type(got), got.dtype, type(got._meta)) == (da.Array, wanted.dtype, type(wanted._meta))
    np.testing.assert_equal(got.chunks, wanted.chunks)
    assert len(report.layers) == layers if layers is not None else report.layers
    assert (got.name != wanted.name) == bool(report.layers)
    value, expected = got.compute(), wanted.compute()
    assert type(value) is type(expected)
    if np.ma.isMA(value):
        np.testing.assert_equal(np.ma.getmaskarray(value), np.ma.getmaskarray(expected))
    np.testing.assert_allclose(*map(prismo.to_numpy, (value, expected)), rtol=rtol, strict=True)
    return got


# What becomes one task


def test_a_chain_and_its_part_of_a_sum_are_one_kernel_for_each_chunk(x, on_workers):
    check(chain, x, layers=1)
    assert (on_workers.runs(), on_workers.operations) == (6, 6 * 11)
    assert not on_workers.breaks


@pytest.mark.parametrize(("library", "axis"), [(np, 0), (da, 1), (xp, None)])
@pytest.mark.parametrize(
    "name", "sum prod mean var std min max any all count_nonzero nansum nanmean nanvar".split()
)
def test_a_chunk_s_part_of_a_reduction_joins_the_chain(x, name, library, axis, on_workers):
    def f(x):
        y = da.where(x > 1, np.nan, x) if name.startswith("nan") else x
        return getattr(library, name)(y * 0.5 + 1, axis=axis)

    got = check(f, x, rtol=1e-14, layers=1)
    assert not any(key.startswith(("mul", "add", "where")) for key in got.dask.layers)
    passes = {"var": 3, "std": 3, "nanmean": 2, "nanvar": 4}.get(name, 1)
    assert 6 <= on_workers.runs() <= 6 * passes
    assert not on_workers.breaks


@pytest.mark.parametrize("prefix", ["", "nan"])
def test_a_variance_takes_the_sums_of_a_mean(x, prefix, on_workers):
    mean, var = getattr(np, f"{prefix}mean"), getattr(np, f"{prefix}var")
    x = da.where(x > 1, np.nan, x) if prefix else x
    for axes in [(0, 1), (1, 1)]:
        check(lambda x, a, b: var(x + 1, axis=a).sum() - mean(x + 1, axis=b).sum(), x, *axes)
    before = on_workers.runs()
    check(lambda x: var(x, axis=0) - mean(x, axis=0), x)
    assert on_workers.runs() - before <= (4 if prefix else 1) * x.npartitions


@pytest.mark.parametrize("dtype", ["float32", "int32", "uint8", "bool", "complex128", "float16"])
@pytest.mark.parametrize("name", ["sum", "mean", "var", "max"])
def test_reductions_have_dask_s_dtypes(dtype, name):
    x = da.from_array(sample((12, 12), dtype), chunks=5)
    check(lambda x: getattr(x * x + x, name)(axis=0), x, rtol=1e-6)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.exp(-x * x) + da.sin(x) * xp.cos(x),
        lambda x: xp.where(x > 0, xp.sqrt(abs(x)), x**2).astype("float32"),
        lambda x: xp.clip(x, -1, 1) + x.clip(0, 1) + xp.round(x) + x.round(),
        lambda x: (x * VALUES[0] + VALUES) * np.float32(2) - np.asarray(3.0),
        lambda x: (x - x.mean()) * 2 + x[:, :1],
        lambda x: (x + x.rechunk((5, 7))) * 2,
        standardise,
    ],
)
def test_every_spelling_and_operand_runs_in_kernels(x, function, on_workers):
    check(function, x, rtol=1e-13)
    assert on_workers.runs()
    assert not on_workers.breaks


@pytest.mark.parametrize("chunks", [(8, 10), (24, 20), ((1, 1, 20, 2), (1, 19)), (2, 20)])
@pytest.mark.parametrize(
    "function",
    [
        laplace,
        rolled,
        lambda u: u[9:] - 2 * u[:-9],
        lambda u: np.diff(u * u, axis=0),
        lambda u: xp.diff(u, axis=1) * 2,
        lambda u: xp.sum(abs(laplace(u)), axis=1),
        lambda u: xp.subtract(u[1:], xp.multiply(u[:-1], 2)),
    ],
)
def test_stencils_have_dask_s_chunks(function, chunks):
    check(function, da.from_array(VALUES, chunks=chunks), rtol=1e-14)


def test_only_halos_come_from_the_neighbours():
    u = da.from_array(sample((256, 256), "float64"), chunks=128)
    fused = prismo.fuse(diffuse)
    fused(v := u.copy(), 1)
    layer = v.dask.layers[v.name]
    for key in (key for key in layer if key[0] == v.name):
        whole = [x for x in layer[key].dependencies if x[0] == u.name]
        assert whole == [(u.name, *key[1:])]
    halos = dask.get(dict(v.dask), [key for key in layer if key[0] != v.name])
    assert len(halos) == 8
    assert all(halo.size <= 4 * 128 and halo.base is None for halo in halos)
    diffuse(expected := u.compute(), 1)
    np.testing.assert_array_equal(v, expected)


def test_a_loop_of_steps_has_one_layer_for_each(x):
    expected, sizes = VALUES.copy(), []
    for steps in (10, 20):
        prismo.fuse(diffuse)(u := x.copy(), steps)
        sizes.append(len(u.dask))
    assert sizes[1] - sizes[0] <= 10 * (x.npartitions + 1)
    diffuse(expected, 20)
    np.testing.assert_array_equal(u, expected)


def test_only_the_last_of_several_steps_has_dask_s_slivers():
    def steps(u):
        for _ in range(3):
            u = rolled(u)
        return u

    u = da.from_array(sample((64, 64), "float64"), chunks=32)
    layers = prismo.fuse(steps).explain(u).report.layers
    assert [layer.tasks for layer in layers] == [4, 4, check(steps, u).npartitions]


def test_a_value_with_several_users_is_computed_once(x, on_workers):
    def f(x):
        y = xp.exp(x) + 1
        return (y[1:] - y[:-1]) / y.max()

    check(f, x, rtol=1e-13)
    assert sum(k.runs for k in on_workers.kernels.values() if "exp" in k.source) == x.npartitions


@pytest.mark.parametrize("function", [laplace, rolled, lambda x: x * 2 + 1])
def test_a_slice_of_a_result_reads_only_its_chunks(function):
    read = []

    def block(block_id):
        read.append(block_id)
        return np.ones((10, 10))

    x = da.map_blocks(block, chunks=((10,) * 5,) * 2, meta=np.empty((0, 0)))
    prismo.fuse(function)(x)[23:26, 23:26].compute()
    assert read == [(2, 2)]


@pytest.mark.parametrize("function", [chain, standardise, laplace, rolled])
def test_the_graph_grows_in_step_with_the_chunks(function):
    few, many = (
        tasks_of(prismo.fuse(function)(da.ones((80 * n, 80 * n), chunks=80))) / n**2
        for n in (5, 15)
    )
    assert many <= min(1.3 * few, 20)


# Dask's meaning


def test_an_assignment_changes_the_array_and_no_other(x):
    @prismo.fuse
    def f(x):
        part, copy, same = x[:4], x.copy(), x
        x[1:-1] = x[2:] * 2 + 1
        x += 1  # Dask makes a new array.
        return part, copy, same, x

    (part, copy, same, new), expected = f(x), VALUES.copy()
    expected[1:-1] = VALUES[2:] * 2 + 1
    assert same is x is not new
    for got, wanted in [(part, VALUES[:4]), (copy, VALUES), (x, expected), (new, expected + 1)]:
        np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        (24, 1),
        ((0, 0, 0), 1),
        (slice(3), da.ones((4, 20))),
        (slice(3), np.nan),
        (slice(3), np.inf),
        (slice(3), 1j),
        (slice(3), 300),
        (slice(3), -2.5),
        (0, np.arange(20) * 10),
        (0, np.full(20, np.nan)),
        (slice(3), 2**70),
        (slice(0, 3, 0), 1),
        ((..., ...), 1),
        (1.5, 1),
    ],
)
def test_a_bad_assignment_raises_as_it_does_unfused(key, value):
    def f(x):
        x[key] = value

    def outcome(function):
        x = da.zeros((24, 20), dtype="int8", chunks=10)
        try:
            function(x)
            return x.compute().tolist()
        except Exception as error:
            return type(error), str(error), x.name

    assert outcome(prismo.fuse(f)) == outcome(f)


def test_results_are_found_wherever_the_function_leaves_them(x):
    class Model:
        @prismo.fuse
        def step(self, log):
            y = self.u * 2 + 1
            self.u = y * y - 1
            log.append({"y": y})
            return SimpleNamespace(total=(y + 1).sum())

    model, log = Model(), []
    model.u = x
    result, y = model.step(log), VALUES * 2 + 1
    for got, wanted in [(model.u, y * y - 1), (log[0]["y"], y), (result.total, (y + 1).sum())]:
        assert any(name.startswith("fused") for name in got.dask.layers)
        np.testing.assert_allclose(got, wanted, rtol=1e-14)


def test_what_the_function_is_given_is_left_as_it_is(x):
    given = x * 2 + 1
    name = given.name
    result = prismo.fuse(lambda: given * given + 1)()
    assert given.name == name
    assert result.dask.dependencies[result.name] == {name}


@pytest.mark.parametrize("order", [1, -1])
def test_a_persisted_array_and_its_recipe_stay_apart(order):
    store = np.zeros(6)
    recipe = da.map_blocks(lambda: store.copy(), chunks=((6,),), meta=store)
    held = recipe.persist()
    store += 1
    results = prismo.fuse(lambda a, b: (a * 2 + 1, b * 2 - 1))(*(held, recipe)[::order])
    assert [y.compute()[0] for y in results] == ([1, 1] if order == 1 else [3, -1])


def test_an_array_that_the_function_makes_is_fused():
    check(lambda: da.arange(100, chunks=30) * 2 + 1)


def test_what_the_function_computes_itself_is_fused(x, on_workers):
    def f(x):
        while (x * x + 1).max() > 1.5:
            x = (x * 0.5 - 0.01).persist()
        return float((x * 3 + 1).sum()), np.asarray(x * 2 - 1)

    for _ in range(3):  # It returns no Dask array, and is still not bypassed.
        before = on_workers.runs()
        np.testing.assert_equal(prismo.fuse(f, min_size=0)(x), f(x))
        assert on_workers.runs() - before >= 5 * x.npartitions


def test_calls_on_small_numpy_arrays_do_not_bypass_those_on_dask(x):
    fused = prismo.fuse(lambda x, n: x * 2 + n)
    for n in range(300):
        fused(np.ones(n + 1), 2**n % 10**9)
    assert fused(x, 1).name.startswith("fused")


def test_names_tell_programs_and_scalars_apart(x):
    fused, other = prismo.fuse(lambda x, a: x * a + 1), prismo.fuse(lambda x, a: x * a - 1)
    scalars = 0.0, -0.0, 1, 1.0, True, np.float32(1), 1 + 2**-52
    results = [f(x, a) for f in (fused, other) for a in scalars]
    assert len({y.name for y in results}) == len(results)
    assert fused(x, 0.0).name == results[0].name


def test_no_key_stands_for_two_tasks(x):
    def f(x):
        return da.cumsum((x * 2 + 1) @ (x.T - 1), axis=0)[::2].sum(axis=1)

    fused, plain = check(f, x, rtol=1e-14), f(x)
    shared = dict(fused.dask).keys() & dict(plain.dask).keys()
    assert {dask.utils.key_split(key) for key in shared} == {"array", "transpose", "sub"}


def test_layers_that_share_a_name_of_keys_are_left_alone(x):
    def layer(name, tasks, *needs):
        graph = dask.highlevelgraph.HighLevelGraph.from_collections(name, tasks, needs)
        return da.Array(graph, name, ((8,), (10,)), meta=x)

    def f(x):
        y = x * 2 + 1
        a, b = (
            layer(name, {("part", n): (abs, (y.name, n, 0)), (name, 0, 0): ("part", n)}, y)
            for n, name in enumerate("ab")
        )
        return layer("c", {("c", 0, 0): (np.add, ("part", 0), ("part", 1))}, a, b) * 3 - 1

    check(f, x, layers=1)


def _assigned(y, key, value):
    y[key] = value
    return y


OTHERS = [
    lambda y: y.map_overlap(lambda b: b + np.roll(b, 1, 0), depth=1, boundary="reflect"),
    lambda y: y.map_blocks(
        lambda b, block_info: b + block_info[0]["chunk-location"][0], dtype="f8"
    ),
    lambda y: y.map_blocks(lambda b, k: b * k, k=dask.delayed(float)(y.sum()), dtype="f8"),
    lambda y: y.map_blocks(np.multiply, dask.delayed(2.0), dtype="f8"),
    lambda y: da.from_delayed(dask.delayed(np.flipud)(y), y.shape, y.dtype),
    lambda y: da.pad(y, 2, mode="edge")[1:] + da.pad(y, 2)[:-1],
    lambda y: da.gradient(y, axis=0),
    lambda y: da.stack([y, y + 1]).sum(0),
    lambda y: da.concatenate([y + n for n in range(10)]),
    lambda y: y[[5, 1, 17]] + y[[0, 1, 2]],
    lambda y: y[da.from_array(np.array([3, 9]))],
    lambda y: y.vindex[[1, 20], [2, 15]],
    lambda y: y[y[:, 0] > 1],
    lambda y: y[3] + y[None, 4, ::-1],
    lambda y: y.reshape(-1).rechunk(100),
    lambda y: y.blocks[1:, ::-1],
    lambda y: da.einsum("ij,kj->ik", y, y),
    lambda y: da.linalg.svd(y.rechunk({1: -1}))[1],
    lambda y: da.fft.rfft(y.rechunk({1: -1})),
    lambda y: da.histogram(y, bins=5, range=(0, 9))[0],
    lambda y: da.topk(y, 2) + y.argmax(axis=1)[:, None],
    lambda y: da.apply_gufunc(np.sum, "(i)->()", y.rechunk({1: -1}), axis=-1, vectorize=True),
    lambda y: da.modf(y)[0] + da.broadcast_to(y[:1], y.shape) + da.tril(y),
    lambda y: da.average(y, axis=0, weights=y * y + 1),
    lambda y: np.add(y, 1, where=y > 1, out=y * 0),
    lambda y: _assigned(y, slice(None, None, 2), y[1::2] * 2 + 1),
    lambda y: _assigned(y, ([1, 20], 3), np.array([1.0, 2.0])),
    lambda y: xp.sort(y, axis=0) + xp.cumulative_sum(y, axis=1),
    lambda y: xp.unique_values(y // 1),
    lambda y: xp.linalg.qr(y[:, :3]).Q,
    lambda y: xp.fft.fftn(y),
    lambda y: prismo.fuse(laplace, min_size=0)(y),
    lambda y: dask.optimize(y)[0],
]


@pytest.mark.parametrize("other", OTHERS)
def test_any_other_work_may_come_between(x, other):
    def f(x):
        return other(x * 2 + 1) * 3 - 1

    check(f, x, rtol=1e-12)
    np.testing.assert_allclose(prismo.fuse(f)(x).compute(optimize_graph=False), f(x), rtol=1e-12)


@pytest.mark.parametrize("other", [OTHERS[0], lambda y: y[[5, 1, 17]], lambda y: y @ y.T])
def test_work_before_other_work_is_fused_too(x, other):
    check(lambda x: other(x * 2 + 1), x, rtol=1e-12, layers=1)


def test_a_task_has_no_closure_and_is_small(x):
    large = np.ones(100_000)
    result = prismo.fuse(lambda x: laplace(x) * float(large[0]))(x)
    assert all(len(pickle.dumps(task)) < 2500 for task in result.dask.layers[result.name].values())
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(result)), laplace(VALUES))


def test_tasks_never_write_to_their_chunks(x):
    def frozen(block):
        (block := block.copy()).flags.writeable = False
        return block

    u = x.map_blocks(frozen).persist()
    before = u.copy()
    prismo.fuse(diffuse, min_size=0)(u, 2)
    np.testing.assert_array_equal(u.compute(), u.compute())
    np.testing.assert_array_equal(before, VALUES)


def test_annotations_are_kept_apart(x):
    def f(x):
        with dask.annotate(retries=2):
            y = x * 2 + 1
        return y * y - 1

    result = check(f, x, layers=2)
    found = [layer.annotations for name, layer in result.dask.layers.items() if "fused" in name]
    assert sorted(found, key=bool) == [None, {"retries": 2}]


def test_an_annotation_may_read_the_place_of_any_key():
    with dask.annotate(priority=lambda key: 2 * key[1] + key[2]):
        result = prismo.fuse(lambda u: u[1:] * 2)(da.ones((258, 256), chunks=((128, 128, 2), 128)))
        prismo.fuse(diffuse)(result, 1)
    layer = result.dask.layers[result.name]
    assert len(layer) > result.npartitions
    assert set(map(layer.annotations["priority"], layer)) == set(range(6))


# Chunks of other kinds


def test_unknown_lengths_and_empty_chunks_are_fused():
    a = da.from_array(np.array([3.0, 1, 1, 1, 5, 1]), chunks=((2, 0, 2, 2),))
    check(lambda a: a * 2 + 1, a)
    check(lambda a: a[a > 2] * 2 + 1, a)
    for name in ("sum", "mean", "max", "std"):
        check(lambda a, name=name: getattr(xp, name)(a[a > 2] * 2 + 1), a)


def test_lengths_that_the_function_computes_can_be_assigned_to(x):
    def f(x):
        y = (x[x > 0] * 2).compute_chunk_sizes()
        y[1:3] = 0
        z = da.zeros(len(y) + 2, chunks=50)
        z[1:-1] = (x[x > 0] * 3).compute_chunk_sizes()
        return z[2:] * 2 + y

    np.testing.assert_array_equal(prismo.fuse(f, min_size=0)(x), f(x), strict=True)


def test_masked_chunks_stay_unfused(x):
    masked = da.ma.masked_greater(x, 1)
    check(lambda x: laplace(x) * 2, masked, layers=0)
    assert "MaskedArray" in prismo.fuse(laplace).explain(masked)


@pytest.mark.parametrize(
    "change", [lambda b: np.ma.masked_greater(b, 1), lambda b: b.astype("float32")]
)
@pytest.mark.parametrize("function", [chain, standardise, laplace, rolled])
def test_chunks_need_not_be_what_their_array_says(x, function, change):
    check(function, x.map_blocks(change, meta=x._meta), rtol=1e-6)


@pytest.mark.parametrize("rows", [1, 3])
@pytest.mark.parametrize(
    "function",
    [
        lambda y: y[:, 1:] - y[:, :-1],
        lambda y: da.concatenate([y, y + 1])[8:] * 2,
        lambda y: xp.sum(xp.roll(y, 1, axis=1) * y, axis=0),
    ],
)
def test_chunks_need_not_have_the_lengths_that_their_array_says(x, function, rows):
    y = x.map_blocks(lambda block: np.resize(block, (rows, 10)), meta=x._meta)
    check(function, y, rtol=1e-14)


def test_a_sum_of_each_block_is_of_dask_s_blocks(x):
    check(lambda x: (x[1:] - x[:-1]).map_blocks(np.sum, axis=0, keepdims=True) * 2 + 1, x)


def test_a_function_need_not_give_the_dtype_that_it_was_said_to(x):
    def g(x):
        y = x.copy()
        y[1:] = 0
        return (y + x).map_blocks(np.exp, dtype="int64") * 2

    check(g, x, rtol=1e-14)


@pytest.mark.parametrize(("said", "factor"), [("int64", 1), ("float32", 0.1), ("float64", 1j)])
def test_an_assignment_does_not_narrow_a_chunk_to_its_declared_dtype(x, said, factor):
    def f(x):
        y = x.map_blocks(lambda block: block * factor, dtype=said)
        y[0] = 2
        return y

    np.testing.assert_array_equal(prismo.fuse(f, min_size=0)(x).compute(), f(x).compute())


@pytest.mark.parametrize("value", [2, 2.5])
@pytest.mark.parametrize("key", [0, slice(0, 2), slice(1, 5)])
@pytest.mark.parametrize(
    ("real", "said"), [("f8", "i8"), ("i8", "f8"), ("f4", "f8"), ("c16", "f8")]
)
def test_an_assignment_keeps_the_dtype_that_a_chunk_really_has(real, said, key, value):
    def f(x):
        y = x.map_blocks(lambda block: (block * 1.5).astype(real), dtype=said)
        y[key] = value
        return y, y[1:] + y[:-1], y * 3

    x = da.arange(18, chunks=6).reshape(6, 3)
    for got, expected in zip(prismo.fuse(f, min_size=0)(x), f(x), strict=True):
        np.testing.assert_array_equal(got.compute(), expected.compute(), strict=True)


def test_other_dtypes_stay_unfused():
    days = da.from_array(np.arange(10).astype("datetime64[D]"), chunks=4)
    fused = prismo.fuse(lambda days: (days[1:] - days[:-1]) * 2)
    assert (fused(days).compute() == np.timedelta64(2, "D")).all()
    assert "dtype" in fused.explain(days)


def test_cupy_s_chunks_run_its_kernels(gpu, activity):
    def f(u):
        u = u.copy()
        diffuse(u, 1)
        return xp.sum(xp.where(u > 0, xp.exp(u), np.maximum(u, -1)) * 2, axis=0)

    x = da.from_array(upload(VALUES), chunks=(12, 20))
    for function in (f, standardise, lambda x: xp.max(x * 2 + 1)):
        check(function, x, rtol=1e-12)
    counts = []
    for function in (chain, prismo.fuse(chain, min_size=0)):
        result, before = function(x), len(activity.launches)
        result.compute()
        counts.append(len(activity.launches) - before)
    assert 3 * counts[1] < counts[0]


def test_a_data_array_is_fused_and_not_computed(x):
    xr = pytest.importorskip("xarray")

    def f(a):
        b = xr.apply_ufunc(np.tanh, a * 2 + 1, dask="allowed")
        return xr.Dataset({"mean": (b * b - a).mean("t"), "slope": (a + 1).diff("y").sum("y")})

    fused, coords = prismo.fuse(f), {"t": np.arange(24)}
    for _ in range(5):  # It is bypassed for NumPy's data.
        expected = fused(xr.DataArray(VALUES, coords, ("t", "y")))
    with dask.config.set(scheduler=refuse):
        result = fused(a := xr.DataArray(x, coords, ("t", "y")))
    assert a.data is x
    assert result.chunks == f(a).chunks
    for name in result:
        assert any(key.startswith("fused") for key in result[name].data.dask.layers)
    xr.testing.assert_allclose(result.compute(), expected)
    by_hand = prismo.fuse(lambda block: block * 2 + 1, min_size=0)
    np.testing.assert_array_equal(xr.apply_ufunc(by_hand, a, dask="parallelized"), VALUES * 2 + 1)


def test_a_dataset_with_many_other_parts_is_fused(x):
    xr = pytest.importorskip("xarray")
    coords = {f"c{n}": ("t", np.arange(24), {"range": [0, 23]}) for n in range(70)}
    data = xr.Dataset(coords=coords, attrs={f"a{n}": [n] for n in range(60)})
    result = prismo.fuse(lambda data: data * 2 + 1)(data.assign(v=(("t", "y"), x)))
    assert result["v"].data.name.startswith("fused")


# On the workers


@pytest.mark.parametrize("function", [lambda x: 1 / (x - x) + 1, lambda x: np.log(x[1:] - x[:-1])])
def test_floating_point_errors_come_when_it_is_computed(x, function):
    def kinds(array):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            array.compute()
        return {(w.category, str(w.message).partition(" encountered")[0]) for w in caught}

    result = prismo.fuse(function, min_size=0)(x)
    assert kinds(result) == kinds(function(x)) != set()
    with pytest.raises(RuntimeWarning):
        result.compute()
    with np.errstate(all="raise"), pytest.raises(FloatingPointError):
        result.compute()
    with np.errstate(all="ignore"):
        result.compute()


@pytest.mark.parametrize("scheduler", ["synchronous", "threads"])
def test_a_task_starts_no_threads(x, scheduler, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    counts = x.map_blocks(lambda block: block * 0 + pool.thread_count(), meta=x._meta)
    assert (counts.compute(scheduler=scheduler) == 1).all()
    assert pool.thread_count() == 8


def test_threads_scalars_and_shapes_share_one_kernel(tmp_path):
    need_compiler()
    done = run_source(
        """
        import time, dask.array as da, prismo
        from prismo._native import background

        built, add = [], background._Builder.add
        background._Builder.add = lambda *args: (built.append(args[1]), add(*args))
        f = prismo.fuse(lambda x, a: ((x * a + 1) * (x - a) + x / (a + x * x)).sum())
        x = da.ones(3_000_000, chunks=((400_000, 500_000, 600_000, 700_000, 800_000),))
        for a in (1.5, 2.5, 3.5):
            f(x, a).compute(scheduler="threads", num_workers=4)
        while background.is_busy():
            time.sleep(0.01)
        print(len(built))
        """,
        XDG_CACHE_HOME=str(tmp_path),
        HOME=str(tmp_path),
    )
    assert done.stdout == "1\n"


def test_explain_says_what_is_fused_and_what_is_not(x):
    with dask.config.set(scheduler=refuse):
        text = prismo.fuse(lambda x: xp.sum(x[::2] * 2 + 1)).explain(x)
    assert text.splitlines() == [
        "<lambda>: 3 operations fused into 1 layer of Dask's graph",
        "unfused: getitem stays Dask's: only slices with a step of 1 are fused",
        "layer 1: 6 tasks: mul, add, sum",
    ]


def test_the_switch_turns_it_off(x, monkeypatch):
    monkeypatch.setenv("PRISMO_FUSE", "0")
    assert prismo.fuse(chain)(x).name == chain(x).name


def test_nothing_of_dask_s_is_imported_until_its_arrays_are_met():
    done = run_source("""
        import sys, numpy as np, prismo

        f = prismo.fuse(lambda x: x * 2 + 1)
        f(np.ones(10_000))
        print([name for name in sys.modules if "dask" in name and "_runtimes" not in name])
        import dask.array
        f(np.ones(10_000))
        print([name for name in sys.modules if "targets.dask" in name])
    """)
    assert done.stdout == "[]\n[]\n"
