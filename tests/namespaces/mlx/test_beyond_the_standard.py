"""How NumPy's further names sit in the namespace: finding them, bad calls, and conversions."""

import inspect
import pickle

import numpy as np
import pytest

import prismo

from numpy_calls import CALLS, FACTORISATIONS, ON_HOST, READING, TESTED_APART
from support import assert_same, namespace_or_skip, run_source, sample, statements

xp = namespace_or_skip("mlx")
mx = pytest.importorskip("mlx.core")
Array = type(xp.ones(1))
FURTHER = {
    f"{prefix}{name}": getattr(module, name)
    for prefix, module in (("", xp), ("fft.", xp.fft), ("linalg.", xp.linalg))
    for name in sorted(set(dir(module)) - set(module.__all__))
}
DTYPES = {name for name, value in FURTHER.items() if isinstance(value, xp.dtype)}
BORROWED = {name for name, value in FURTHER.items() if value is vars(np).get(name, np)}


def test_every_name_is_compared_with_numpy():
    compared = {key.split()[0] for key in (*CALLS, *READING, *ON_HOST, *FACTORISATIONS)}
    methods = {f".{name}" for name in dir(Array) if name[0] != "_"}
    names = FURTHER.keys() | methods
    assert not TESTED_APART - names
    assert names - compared - TESTED_APART - DTYPES - BORROWED <= {
        *("dtype", "ndarray", "random"),  # Below, and in test_numpy_random.py.
        *(".T", ".mT", ".device", ".dtype", ".item", ".ndim", ".shape", ".size", ".tolist"),
        ".to_device",
    }


@pytest.mark.parametrize("name", sorted(DTYPES))
def test_other_spellings_of_dtypes(name):
    former = {"cfloat": "D", "complex_": "D", "float_": "d", "singlecomplex": "F"}
    own = getattr(xp, name)
    assert own is xp.dtype(former.get(name) or getattr(np, name)) is xp.ones(1, own).dtype


def test_the_classes():
    assert isinstance(xp.ones(1), xp.ndarray)
    assert not isinstance(np.ones(1), xp.ndarray)
    made = xp.ndarray((2, 3), dtype=xp.int8)
    assert (made.shape, made.dtype) == ((2, 3), xp.int8)
    assert isinstance(made.dtype, np.dtype)
    assert_same(xp.float32(1), np.float32(1))
    assert_same(xp.uint8([1.5, 2]), np.uint8([1.5, 2]))
    assert_same(xp.ones(2) * xp.complex64(2j), np.full(2, 2j, "c8"))
    assert xp.issubdtype(xp.float32, xp.floating)
    assert not xp.issubdtype(made.dtype, xp.floating)


def test_every_function_can_be_pickled():
    functions = [value for value in FURTHER.values() if inspect.isfunction(value)]
    assert len(functions) > 150
    for value in (*functions, xp.add, xp.add.at, xp.sum, xp.float16):
        assert pickle.loads(pickle.dumps(value)) is value, value


def test_the_standard_s_names_load_none_of_the_others():
    run_source(
        """
        import sys, prismo
        xp = prismo.namespace("mlx")
        assert xp.sum(xp.exp(xp.zeros(3)) + 1, axis=0) == 6
        assert prismo.namespace_of(xp.ones(1)) is xp
        assert "prismo.namespaces.mlx._numpy" not in sys.modules
        assert xp.ones(3).sum(0) == 3
        """
    )


@pytest.mark.parametrize("name", ["busday_count", "datetime64", "matrix", "random.test"])
def test_a_missing_name_of_numpy_s_says_what_to_do(name):
    *path, last = name.split(".")
    module = getattr(xp, *path) if path else xp
    assert not hasattr(module, last)
    with pytest.raises(AttributeError, match=rf"{name} is NumPy's.*prismo.to_numpy"):
        getattr(module, last)


def test_a_misspelt_name_is_not_called_numpy_s():
    with pytest.raises(AttributeError, match="has no attribute 'summ'"):
        _ = xp.summ


@pytest.mark.parametrize(
    "source",
    statements("""np.sum(x); np.mean(x, 0)
    np.max(x, axis=1); np.std(x, ddof=1); np.any(x); np.prod(x, 1)
    np.reshape(x, -1); np.transpose(x); np.squeeze(x); np.swapaxes(x, 0, 1); np.ravel(x)
    np.cumsum(x); np.clip(x, 0, 1); np.round(x, 1); np.argmax(x); np.argsort(x); np.sort(x)
    np.take(x, [1]); np.repeat(x, 2); np.real(x); np.imag(x); np.nonzero(x)[0]; np.trace(x)
    np.searchsorted(x[0], 1); np.moveaxis(x, 0, 1); np.concatenate([x, x]); np.diff(x)
    np.linalg.norm(x); np.where(x > 0, x, 0); np.diagonal(x); np.copy(x); np.var(a=x)"""),
)
def test_numpy_s_own_functions_give_numpy_arrays_unless_that_is_forbidden(source):
    values = sample((2, 3), "float32")
    expected, given = eval(source, {"np": np, "x": values}), {"np": np, "x": xp.asarray(values)}
    with prismo.no_host_fallback():
        actual = eval(source, given)
    assert type(actual) is type(expected)
    assert_same(actual, expected)
    guard = prismo.no_host_fallback(allow_conversion=False)
    with guard, pytest.raises(prismo.HostFallbackError, match="allow_conversion"):
        eval(source, given)


@pytest.mark.parametrize("convert", [np.asarray, np.array, np.from_dlpack, lambda x: np.array([x])])
def test_forbidding_conversion_holds_in_inner_blocks_and_ends_with_its_own(convert):
    x = xp.ones(2)
    with prismo.no_host_fallback(allow_conversion=False):
        with prismo.no_host_fallback(), pytest.raises(prismo.HostFallbackError):
            convert(x)
        with pytest.raises(prismo.HostFallbackError):
            convert(x)
    assert convert(x).sum() == 2


def test_explicit_reads_are_no_conversion():
    x = xp.arange(3.0)
    with prismo.no_host_fallback(allow_conversion=False):
        assert (float(x[1]), x.tolist(), x[2].item()) == (1, [0, 1, 2], 2)
        assert prismo.to_numpy(x).tolist() == prismo.transfer(x, "numpy").tolist() == [0, 1, 2]
        assert prismo.to_numpy([x, x]).shape == xp.asarray([x, x]).shape == (2, 3)
        assert pickle.loads(pickle.dumps(x)).tolist() == [0, 1, 2]
        assert (np.shape(x), np.ndim(x), np.result_type(x)) == ((3,), 1, np.float32)
        assert "2." in repr(x)


@pytest.mark.filterwarnings("ignore:Degrees of freedom")  # NumPy's, for "var no freedom".
@pytest.mark.parametrize("name", CALLS)
def test_no_further_function_leaves_mlx(name):
    taken = 0
    for shape, dtype in (((3, 3), "f4"), ((3, 3), "i4"), ((2, 2, 4), "c8"), ((6,), "f4")):
        x = xp.asarray(sample(shape, dtype))
        try:
            with prismo.no_host_fallback(allow_conversion=False):
                CALLS[name](xp, x)
            taken += 1
        except (TypeError, ValueError, IndexError):
            continue
    assert taken


BAD = {
    "xp.einsum('ij,jk', x, x)": "ValueError",
    "xp.einsum('ij->ik', x)": "ValueError",
    "xp.einsum('i', x)": "ValueError",
    "xp.pad(x, -1)": "ValueError",
    "xp.pad(x, 1, 'mirror')": "ValueError",
    "xp.pad(x, 1.5)": "TypeError",
    "xp.pad(x, 1, 'edge', constant_values=1)": "ValueError",
    "xp.quantile(x, 1.5)": "ValueError",
    "xp.percentile(x, -1)": "ValueError",
    "xp.quantile(x, 0.5, method='middle')": "ValueError",
    "xp.bincount(xp.asarray([-1]))": "ValueError",
    "xp.histogram(x, 0)": "ValueError",
    "xp.histogram(x, [2, 1])": "ValueError",
    "xp.histogram(x, 3, (1, 0))": "ValueError",
    "xp.digitize(x, [0, 2, 1])": "ValueError",
    "xp.interp(x, [0, 1], [1])": "ValueError",
    "xp.convolve(x[0], x[0], 'most')": "ValueError",
    "xp.average(x, weights=xp.ones(5))": "TypeError",
    "xp.split(x, 4, 1)": "ValueError",
    "xp.vstack([x, x.T])": "ValueError",
    "xp.gradient(x, edge_order=3)": "ValueError",
    "xp.linalg.norm(x, 'max')": "ValueError",
    "xp.sum(x, 2)": "IndexError",
    "xp.sum(x, 0, axis=0)": "TypeError",
    "xp.std(x, ddof=1, correction=1)": "ValueError",
    "xp.zeros(2, 'real')": "TypeError",
    "xp.squeeze(x, 0)": "ValueError",
    "xp.add(x, 1, out=x[0])": "ValueError",
    "xp.add(x, 1j, out=x)": "TypeError",
    "xp.add(x, 1, out=[0])": "TypeError",
    "xp.add(x, 1, out=xp.broadcast_to(x, x.shape))": "ValueError",
    "xp.add(x, 1, outs=x)": "TypeError",
    "xp.add.at(x, [0, 2], 1)": "IndexError",
    "xp.add.at(x, xp.asarray([0, -3]), 1)": "IndexError",
    "xp.add.at(x, [0, 1], xp.ones(2))": "ValueError",
    "xp.add.at(x, [0.5], 1)": "IndexError",
    "xp.maximum.reduce(x[:0])": "ValueError",
    "xp.copyto(x, 1j)": "TypeError",
    "xp.put(x, [6], 1)": "IndexError",
    "x.fill([1, 2])": "ValueError",
    "x.reshape(4)": "ValueError",
    "x.transpose(0, 0)": "ValueError",
    "x.astype('i4', casting='safe')": "TypeError",
    "x.sort(2)": "IndexError",
    "x.dot(x)": "ValueError",
    "x.ravel('Z')": "ValueError",
}


@pytest.mark.parametrize("source", BAD)
def test_a_bad_call_raises_as_on_numpy_and_changes_nothing(source):
    values = sample((2, 3), "float32")
    for namespace in (np, xp):
        x = namespace.asarray(values.copy())
        with pytest.raises(eval(BAD[source])):
            eval(source, {"xp": namespace, "x": x})
        assert_same(x, values)


def write_parts(xp, z):
    z.real[0] = 1
    z.imag[:, ::2] += z.real[:, 1:2]
    z.T.real *= 2
    re = z[1].real
    z += 1j + 3
    re[1:] = re[:-1] * 0.5
    z.view(z.real.dtype)[0, 1] = 9
    return re, z.conj().imag, z.real.ravel()


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("fused", [False, True])
def test_the_parts_of_a_complex_array_are_views(dtype, fused):
    theirs = sample((2, 3), dtype)
    ours = xp.asarray(theirs)
    call = prismo.fuse(write_parts, min_size=0) if fused else write_parts
    for _ in range(2):
        assert_same((*call(xp, ours), ours), (*write_parts(np, theirs), theirs))


def test_the_parts_are_views_in_metal_kernels_too(metal):
    (xp, launches), theirs = metal, sample((4, 6), "complex64")

    def step(z):
        z.real[1:] += z.imag[:-1] * 2
        z.imag[:, 1:] -= z.real[:, :-1]
        return z.real.sum(1)

    ours = xp.asarray(theirs)
    assert_same((prismo.fuse(step, min_size=0)(ours), ours), (step(theirs), theirs))
    assert launches


def test_gradients_flow_through_methods_parts_and_further_functions():
    def loss(raw):
        x = xp.asarray(raw)
        z = x * (1 + 2j)
        z.real[0] = 0
        total = xp.einsum("i,i", z.real, z.imag) + xp.pad(x, 1, "edge").sum() + x.dot(x)
        return prismo.native(total)

    assert mx.grad(loss)(mx.array([1.0, 2.0, 3.0])).tolist() == [4, 13, 20]


def test_particles_are_deposited_on_a_grid():
    rng = np.random.default_rng(0)
    cells, weights = rng.integers(-8, 8, (2, 5000)), rng.integers(1, 9, 5000)
    for dtype in ("float32", "int64", "complex64", "uint8", "float16"):
        theirs = np.zeros((10, 8), dtype)
        ours = xp.asarray(theirs)
        np.add.at(theirs[1:-1], tuple(cells), weights.astype(dtype))
        with prismo.no_host_fallback(allow_conversion=False):
            xp.add.at(ours[1:-1], tuple(xp.asarray(cells)), xp.asarray(weights, dtype))
        assert_same(ours, theirs)


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64"])
@pytest.mark.parametrize(
    "source",
    """xp.std(t); t.var(ddof=1); xp.nanstd(t.reshape(10, 10), 1); xp.gradient(t)
    xp.corrcoef(t, xp.arange(100) % 7); xp.cov(t); xp.interp(t + 1, t[::9], xp.arange(12) ** 2)
    xp.trapezoid(t % 5, t); xp.histogram(t, 4)[0] * 1.0; xp.histogram(t, 4, density=True)[0]
    xp.histogram(t, 5, (1_700_000_050, 1_700_000_150))[0] * 1.0""".replace("\n    ", "; ").split(
        "; "
    ),
)
def test_differences_between_large_integers_are_not_rounded_away(source, dtype):
    times = (1_700_000_000 + 3 * np.arange(100)).astype(dtype)
    expected = np.float32(eval(source, {"xp": np, "t": times}))
    with prismo.no_host_fallback():
        assert_same(eval(source, {"xp": xp, "t": xp.asarray(times)}), expected, rtol=1e-5)


def test_the_variance_of_integers_spans_their_whole_range_fused_or_not(metal):
    for values in (np.int32([-(2**31), 2**31 - 1] * 3), np.arange(6) + 2**60):
        expected = np.float32(np.var((values.astype(object) - values[0].item()).astype(float)))
        for var in (xp.var, prismo.fuse(lambda x: xp.var(x + 0), min_size=0)):
            assert_same(var(xp.asarray(values)), expected, rtol=1e-6)


def test_a_million_weights_in_one_bin_do_not_drift():
    weights, places = xp.full(10**6, 0.1), xp.zeros(10**6, int)
    assert_same(xp.bincount(places, weights), np.float32([1e5]), rtol=1e-5)
    assert_same(xp.histogram(places, 3, weights=weights)[0], np.float32([0, 1e5, 0]), rtol=1e-5)


def test_a_ufunc_at_a_mask_stays_on_the_device():
    x = xp.arange(6).reshape(3, 2)
    with prismo.no_host_fallback():
        xp.subtract.at(x, x > 3, 2)
        xp.negative.at(x, xp.asarray([True, False, False]))
    assert x.tolist() == [[0, -1], [2, 3], [2, 3]]


def test_a_numpy_array_cannot_be_changed_in_place():
    with pytest.raises(TypeError, match="MLX namespace"):
        xp.nan_to_num(np.float32([np.nan]), copy=False)
