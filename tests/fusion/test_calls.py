"""The decorator changes only the speed, whatever Python the function holds."""

import collections
import copy
import dataclasses
import inspect
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import array_api_compat
import numpy as np
import pytest
import scipy.ndimage
import scipy.sparse
import scipy.special

import prismo
from prismo._fusion.targets.cpu import launcher

from fusing import assert_identical, breaks, compare, explained, launches, need_compiler, ramp
from support import ROOT

xp = prismo.namespace("numpy")
fuse = prismo.fuse(min_size=0)
Pair = collections.namedtuple("Pair", "first second")


@pytest.fixture(autouse=True)
def _compiler():
    need_compiler()


@fuse
def twice_plus(x, y=1.0):
    """Its docstring."""
    return 2 * x + y


def test_it_keeps_the_name_signature_and_pickling():
    assert (twice_plus.__name__, twice_plus.__doc__) == ("twice_plus", "Its docstring.")
    assert str(inspect.signature(twice_plus)) == "(x, y=1.0)"
    assert pickle.loads(pickle.dumps(twice_plus)) is twice_plus
    assert launches(twice_plus.explain(y=ramp(), x=ramp())) == 1


def test_methods():
    class Model:
        scale = 2.0

        @fuse
        def method(self, x):
            return self.scale * x + 1

        @fuse
        @classmethod
        def on_class(cls, x):
            return cls.scale * x + 1

    assert_identical((Model().method(ramp()), Model.on_class(ramp())), (2 * ramp() + 1,) * 2)


@pytest.mark.parametrize(
    ("given", "error"), [(-1, ValueError), ("3", TypeError), (1.5, TypeError), (True, TypeError)]
)
def test_a_bad_size_is_refused(given, error):
    with pytest.raises(error, match="min_size"):
        prismo.fuse(min_size=given)
    with pytest.raises(TypeError, match="min_size="):
        prismo.fuse(100)


@pytest.mark.parametrize("size", [7, np.int64(7), 7.0])
def test_min_size_counts_the_elements_of_an_array_and_holds_for_its_views(size):
    f = prismo.fuse(lambda xs: xs[0][2:] * 2, min_size=size)
    assert [launches(f.explain([np.ones(n, "int8")])) for n in (6, 7)] == [0, 1]


def test_small_arrays_and_other_namespaces_are_bypassed():
    f = prismo.fuse(twice_plus.__wrapped__)
    assert "small" in breaks(f.explain(ramp(1000)))[0]
    assert launches(f.explain(np.ones(200_000, "float32"))) == 1
    strict = pytest.importorskip("array_api_strict")
    assert breaks(twice_plus.explain(strict.ones(3)))[0].startswith("bypass")
    assert type(twice_plus(strict.ones(3))) is type(strict.ones(3))


def test_nothing_is_stale_and_side_effects_happen_once():
    state, calls = {"scale": 2, "table": ramp()}, []

    @fuse
    def f(x):
        calls.append(None)
        y = x * state["scale"] + state["table"]
        state["table"] += 1  # After the sum, which must not see it.
        return y * 2

    assert_identical(f(ramp()), 6 * ramp())
    state["scale"] = 3
    assert_identical(f(ramp()), 8 * ramp() + 2)
    assert len(calls) == 2


def test_an_unrecorded_array_is_read_and_written_at_once():
    outside = np.zeros(6)

    def f(x):
        nonlocal outside
        x += 1
        outside[:3] = x[:3] * 2
        outside += x
        x[3:] = outside[:3]
        total = float(outside.sum())
        outside[:] = 0
        return x * total, (outside + 1).copy()

    compare(f, lambda: [ramp()])


def test_a_view_of_an_unrecorded_array_is_not_deferred():
    outside = np.zeros(6)

    def f(x):
        outside[:] = 0
        view = np.broadcast_arrays(x, outside)[1]
        y = view + x
        outside[:] = 5
        return y

    compare(f, lambda: [ramp()])


def test_containers_are_entered_and_changes_to_them_reach_the_caller():
    def step(fields, more, pair):
        fields["e"][1:] -= more[0][0][1:] * 2
        fields["h"] = fields.pop("old") + pair.second
        more.append(pair.first * 3)
        return fields, pair, [{"sum": fields["e"] + 1}]

    def given():
        return {"e": ramp(), "old": ramp()}, [(ramp(),)], Pair(ramp(), 2)

    plain, fused = given(), given()
    expected, (actual, report) = step(*plain), explained(step, *fused)
    assert not breaks(report)
    assert actual[0] is fused[0]
    assert actual[1] is fused[2]
    assert list(fused[0]) == ["e", "h"]
    assert_identical(
        [*fused[0].values(), fused[1], actual[2][0]["sum"]],
        [*plain[0].values(), plain[1], expected[2][0]["sum"]],
    )


def test_results_are_real_arrays_and_keep_their_identities():
    @dataclasses.dataclass(frozen=True, slots=True)
    class State:
        u: object

    x = ramp()
    same, converted, view, state, (a, b) = fuse(
        lambda x: (x, np.asarray(x), x[1:], State(x + 1), [x * 2] * 2)
    )(x)
    assert same is converted is x
    assert view.base is x.base
    assert a is b
    assert_identical((state.u, a), (x + 1, x * 2))
    assert fuse(lambda a, b: a is b)(x, x)


def test_a_stored_array_holds_its_final_value():
    stored = []

    @fuse
    def f(x):
        stored.extend([x, y := x * 2, y[1:]])
        y += 1
        x[:] = 0

    x = ramp()
    f(x)
    assert np.asarray(stored[0]) is x
    assert_identical(xp.asarray(stored[2]), 2 * ramp()[1:] + 1)
    assert_identical(stored[1] + 1, 2 * ramp() + 2)
    assert_identical(twice_plus(stored[1]), 4 * ramp() + 3)
    assert_identical(pickle.loads(pickle.dumps(stored[1])), 2 * ramp() + 1)


EAGER = {
    "reduction": lambda y: xp.cumulative_sum(y, axis=0),
    "method": lambda y: y.trace(),
    "matmul": lambda y: y @ y.T @ y,
    "branch": lambda y: y if xp.max(y) > 0 else -y,
    "text": lambda y: len(f"{y} {y!r} {y[0, 0]:.1f}"),
    "scipy": lambda y: scipy.ndimage.gaussian_filter(y, 1),
    "scipy ufunc": lambda y: scipy.special.erf(y),
    "mask": lambda y: y[y > 9].size,
    "indices": lambda y: y[[2, 0, 1], :4],
    "stack": lambda y: np.block([y, y])[:, :4],
    "linalg": lambda y: xp.linalg.matrix_rank(y),
    "emath": lambda y: np.emath.sqrt(-y).imag,
    "float16": lambda y: y.astype("float16") * 3,
    "masked": lambda y: (y + np.ma.masked_array(ramp(3, 4))).data,
    "list": lambda y: y + [1, 2, 3, 4],  # noqa: RUF005
    "iteration": lambda y: sum(value for row in y for value in row),
    "deque": lambda y: np.concatenate(collections.deque([y, y]))[:3],
    "sparse": lambda y: scipy.sparse.eye_array(30).tocsr()[(i := y[0].astype(int)), i],
    "divmod": lambda y: divmod(y, 4)[1],
    "copies": lambda y: copy.deepcopy(y) + copy.copy(y) + pickle.loads(pickle.dumps(y)),
    "dlpack": lambda y: np.from_dlpack(y),
    "prismo": lambda y: prismo.to_numpy(y) + prismo.native(y) + prismo.transfer(y, "cpu"),
    "convolution": lambda y: prismo.nn.conv2d(y[None, None], y[None, None]).reshape(1),
}


@pytest.mark.parametrize("name", EAGER)
def test_fusion_goes_on_around_what_runs_eagerly(name):
    def f(x, z):
        x += 1
        middle = EAGER[name](x * 2 + 1)
        z *= 3
        return middle + x

    report = compare(f, lambda: [ramp(3, 4), ramp()])
    assert launches(report) >= 2
    assert breaks(report)


def through_asarray(x):
    np.asarray(x)[1:] *= 2


def through_held_view(x):
    view = np.asarray(x)[1:]
    before = x + 1
    x += 1
    view *= 2
    x[0] = view[0, 0] + before[1, 0]


def through_flat(x):
    flat, before = x.flat, x * 2
    flat[2] = 50
    x += before
    x[0] = flat[2]


def through_another_dtype(x):
    halves, before = x.view("float16"), x * 2
    halves[:] = 0
    x += before


def through_shape(x):
    y = x * 2
    row = y[1]
    y.shape = (4, 3)
    x[0] = row + y[0, 0]


WRITERS = [
    through_asarray,
    through_held_view,
    through_flat,
    through_another_dtype,
    through_shape,
    lambda x: x.sort(axis=0),
    lambda x: x.fill(3),
    lambda x: np.copyto(x, x[0] * 2),
    lambda x: np.copyto(dst=x, src=1.0),
    lambda x: x.sum(None, None, x[0, 0, ...]),
    lambda x: np.add.at(x, [0, 0], 1),
    lambda x: np.multiply(x, 2, x),
    lambda x: np.multiply(x, 2, out=x, where=x > 3),
    lambda x: np.cumsum(x * 1, 0, None, x),
    lambda x: np.sum(ramp(2, 3, 4), axis=0, out=x),
    lambda x: x.__setitem__(x > 5, 0),
    lambda x: x.reshape(-1)[::2].__imul__(2),
    lambda x: x.T.reshape(-1).__imul__(2),
    lambda x: setattr(x, "real", 4),
    lambda x: scipy.ndimage.gaussian_filter(x * 1, 1, output=np.asarray(x)),
]


@pytest.mark.filterwarnings("ignore:Setting the shape")
@pytest.mark.parametrize("writer", WRITERS)
def test_other_ways_to_write_keep_their_place_in_the_order(writer):
    def f(x):
        x *= -1
        before = x + 1
        writer(x)
        return before, x + 1

    compare(f, lambda: [ramp(3, 4)])


@pytest.mark.filterwarnings("ignore:Setting the shape")
@pytest.mark.parametrize("writer", WRITERS)
def test_a_pending_value_is_computed_before_other_code_writes(writer):
    def f(x):
        before = x + 1
        writer(x)
        return before

    compare(f, lambda: [ramp(3, 4)])


def test_fusion_resumes_once_other_code_has_let_go():
    def f(x):
        total = np.asarray(x).item(2)
        return (x + total) * 2

    assert launches(compare(f, lambda: [ramp()])) == 1


def test_conversions_views_and_descriptions_do_not_break():
    def f(x):
        y = xp.asarray(x, dtype=xp.float32, device=x.device) * 2
        out = xp.empty_like(x, dtype=xp.result_type(y, 1.0))
        out[...] = xp.asarray(x).T.reshape(4, 3).mT * float(xp.finfo(y.dtype).eps)
        np.add(out, y, out=out)
        return out + len(y) + y.ndim + y.size + y.itemsize

    assert not breaks(compare(f, lambda: [ramp(3, 4)]))


def test_real_and_imag_are_views():
    def f(z):
        w = z * 2
        part = w.imag
        w += 1j
        z.real[1:] = part[:-1]
        xp.imag(w)[...] *= 2
        return w, z.conj()

    assert not breaks(compare(f, lambda: [ramp() * (1 + 2j)]))


def test_overlapping_writes():
    def f(x, y):
        x[1:] += x[:-1]
        y[::-1] = x * 2
        x[...] = x.T - x[0]
        x[:2], y[:2] = y[1:] + 0, x[1:] + 0

    for make in (
        lambda: [ramp(3, 3), ramp(3, 3)],
        lambda: [ramp(3, 3)] * 2,
        lambda: [(x := ramp(4, 3))[1:], x[:-1]],
        lambda: [(x := ramp(3, 3)), x.view("int64")],
    ):
        assert not breaks(compare(f, make))


@pytest.mark.parametrize(
    "unusual",
    [
        lambda x: x.astype(">f8"),
        lambda x: x.astype("float16"),
        lambda x: x.astype(object),
        lambda x: x.view(np.recarray),
        lambda x: np.frombuffer(b"-" + x.tobytes(), offset=1),
    ],
)
def test_unusual_arrays_run_eagerly(unusual):
    assert launches(fuse(lambda x: 2 * x).explain(unusual(ramp()))) == 0
    for actual, expected in [
        (twice_plus(ramp(), unusual(ramp())), 2 * ramp() + unusual(ramp())),
        (twice_plus(unusual(ramp())), 2 * unusual(ramp()) + 1),
    ]:
        assert (type(actual), actual.dtype) == (type(expected), expected.dtype)
        assert actual.tolist() == expected.tolist()


def test_an_unusual_view_of_a_recorded_array():
    def f(x, alias):
        y = x + 1
        alias *= 2
        return y + x

    compare(f, lambda: [x := ramp(), x.view(np.recarray)])


def test_an_array_whose_elements_overlap():
    def f(x):
        x += 1

    compare(f, lambda: [np.lib.stride_tricks.as_strided(ramp(), (4, 3), (8, 8))])


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (1,), (1, 1)])
def test_tiny_shapes(shape):
    def f(x):
        x[...] = x * 2
        x += 1
        return x + 1, (x * 3)[..., None]

    compare(f, lambda: [np.ones(shape)])


def test_results_are_laid_out_as_numpy_s():
    for x in (ramp(3, 4, 5).T, ramp(3, 4, 5).transpose(1, 0, 2), ramp(4, 6)[::-1, ::2]):
        assert twice_plus(x, x[0]).strides == (2 * x + x[0]).strides


def test_an_errstate_that_raises_does():
    def inside(x):
        y = x - 1
        with np.errstate(divide="raise"):
            return x / y

    with pytest.raises(FloatingPointError):
        fuse(inside)(ramp())
    with np.errstate(all="raise"), pytest.raises(FloatingPointError):
        fuse(lambda x: x / 0)(ramp())


def test_each_way_to_get_the_namespace():
    functions = xp.tanh, xp.clip, xp.sign

    def f(x):
        compat = array_api_compat.array_namespace(x, 1.0)
        assert compat == array_api_compat.array_namespace(ramp(), x) == array_api_compat.numpy
        assert array_api_compat.is_numpy_namespace(compat)
        assert prismo.namespace_of(x, ramp()) is prismo.namespace(x + 1) is xp
        assert x.__array_namespace__() is np
        assert (xp.tanh, xp.clip, xp.sign) == functions
        for space in (compat, xp, np):
            x = space.clip(space.sign(x) * space.astype(x, space.float64), 2, 5)
        return x

    report = compare(f, lambda: [ramp()])
    assert (launches(report), breaks(report)) == (1, [])
    assert xp.astype is array_api_compat.numpy.astype


def test_nested_calls_share_one_kernel():
    report = compare(lambda x: twice_plus(twice_plus(x), y=x) - 1, lambda: [ramp()])
    assert (launches(report), breaks(report)) == (1, [])


def test_a_nested_call_on_other_arrays_may_use_the_outer_one_s():
    def outer(x):
        y = x + 1
        inner = fuse(lambda z: z * 2 + y)(ramp())
        y += 1
        return inner + y

    compare(outer, lambda: [ramp()])


def test_a_generator_is_left_alone():
    @fuse
    def powers(x):
        yield x * x

    assert_identical(list(powers(ramp())), [ramp() ** 2])


def test_calls_from_several_threads():
    start = threading.Barrier(4)

    def work(n):
        x = np.full(400_000, float(n))
        start.wait()
        return all((twice_plus(x, k) == 2 * n + k).all() for k in range(20))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(4)))
    assert xp.astype is array_api_compat.numpy.astype


def test_threads_inside_one_call():
    def f(x):
        with ThreadPoolExecutor(3) as pool:
            return list(pool.map(lambda row: row.__imul__(2) + 1, x))

    compare(f, lambda: [ramp(30, 4)])


def test_changes_to_the_caller_s_containers_are_not_overwritten():
    state, items = {"u": ramp(), "calls": 0, "gone": 1, "moved": 2, "last": 3}, [ramp(), 0]

    @fuse
    def f(given, listed):
        state["calls"] += 1
        items[1] += 1
        given["u"] = given["u"] + 1
        del given["gone"]
        given["moved"] = given.pop("moved")
        listed[0] = listed[0] * 2
        listed.append(5)

    f(state, items)
    assert list(state.items())[1:] == [("calls", 1), ("last", 3), ("moved", 2)]
    assert_identical([state["u"], items[0]], [ramp() + 1, ramp() * 2])
    assert items[1:] == [1, 5]


def test_attributes_and_other_containers_get_real_arrays():
    class Model(dict):
        @fuse
        def step(self, x):
            self.u = x + 1
            return Model(u=x * 2), collections.deque([x * 3])

    model = Model()
    mapping, queue = model.step(ramp())
    assert_identical([model.u, mapping["u"], queue[0]], [ramp() + 1, ramp() * 2, ramp() * 3])


def test_layouts_follow_each_operation():
    def f(a, b, v):
        turned = a.T * 2
        turned += b
        wide = (a.T[:, :, None] * v)[::2]
        results = turned, v[:, None] * v + a.T, xp.zeros_like(a.T * 2), xp.clip(a.T, 2, 5), wide + 1
        results[1].reshape(-1)[::3] = 0
        return *results, turned.astype("float32"), (turned * 1).ravel("K")

    arrays = ramp(4, 4), ramp(4, 4), ramp(4)
    assert [y.strides for y in fuse(f)(*arrays)] == [y.strides for y in f(*arrays)]
    compare(f, lambda: list(arrays))


def test_numpy_s_unbuffered_copy_between_overlapping_vectors():
    def f(v):
        v[::2] = v[:3]

    compare(f, lambda: [ramp()])


def test_a_callback_may_wait_for_a_thread_that_uses_an_argument():
    def f(x):
        with ThreadPoolExecutor(1) as pool:
            return np.apply_along_axis(
                lambda row: row + pool.submit(lambda: float(x[0, 0])).result(timeout=10), 0, x
            )

    compare(f, lambda: [ramp(2, 2)])


@pytest.mark.filterwarnings("default")  # Or storing would wait for any error.
def test_an_interrupted_compilation_leaves_no_made_up_values(monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    stored = []
    monkeypatch.setattr(launcher, "_compiled", interrupt)
    monkeypatch.setattr(threading, "active_count", lambda: 1)  # Or storing would have to wait.
    with pytest.raises(KeyboardInterrupt):
        fuse(lambda x: stored.append(x + 1))(ramp())
    assert_identical(np.asarray(stored[0]), ramp() + 1)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="it needs an interval timer")
def test_a_signal_s_handler_may_call_a_fused_function():
    script = """
import signal, numpy as np, prismo
from fusing import defined
text, scope, results = "def f(x): return np.asarray(x * 2) + 1", {"np": np}, []
f = prismo.fuse(defined(text, "f", scope), min_size=0)
x = np.arange(3.0)
def handle(*_):
    results.append(f(x).tolist())
    signal.setitimer(signal.ITIMER_REAL, 0.0003 * (len(results) < 1500))
f(x), signal.signal(signal.SIGALRM, handle), handle()
while len(results) < 1500:
    assert f(x + 1).tolist() == [3, 5, 7]
assert results == [[1, 3, 5]] * 1500
"""
    subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT / "tests" / "helpers", timeout=60, check=True
    )
