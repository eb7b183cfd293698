import asyncio
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import prismo

from calls import CALLS, DATA_DEPENDENT, FACTORISATIONS
from support import ROOT, assert_same, namespace_or_skip, run_source, sample

xp = namespace_or_skip("mlx")
engine = pytest.importorskip("prismo.namespaces.mlx._core._engine")
route = pytest.importorskip("prismo.namespaces.mlx._core._host_route")

ON_HOST = {
    **FACTORISATIONS,
    **DATA_DEPENDENT,
    "fft": lambda xp, x: xp.fft.fft(x, n=2**23 + 1),
    "histogram_bin_edges(x, name)": lambda xp, x: xp.histogram_bin_edges(x, "sqrt"),
    "linalg.cond": lambda xp, x: xp.linalg.cond(x),
    "linalg.lstsq": lambda xp, x: xp.linalg.lstsq(x[0], x[0]),
    "unique": lambda xp, x: xp.unique(x),
    "vectorize": lambda xp, x: xp.vectorize(abs)(x),
}


@pytest.mark.parametrize("name", ON_HOST)
def test_each_entry_of_the_table_takes_the_host_route(name):
    x = xp.eye(3)[None]
    entry = re.escape(name.partition(" for ")[0])
    with prismo.no_host_fallback(), pytest.raises(prismo.HostFallbackError, match=entry):
        ON_HOST[name](xp, x)


def test_the_table_the_tests_and_the_docs_agree():
    assert route.HOST_ROUTE.keys() == {name.partition(" for ")[0] for name in ON_HOST}
    page = (ROOT / "docs" / "metal.md").read_text(encoding="utf-8")
    section = page.partition("## The host route")[2].partition("\n## ")[0]
    assert not [name for name in route.HOST_ROUTE if f"`{name}`" not in section]


@pytest.mark.parametrize("name", sorted(CALLS.keys() - {"fft.fftfreq", "fft.rfftfreq"}))
def test_all_work_on_doubles_takes_the_host_route(name):
    x = xp.asarray(sample((2, 3, 3), "float64"))
    if name == "astype":  # Leaving double precision is always allowed.
        with prismo.no_host_fallback():
            assert xp.astype(x, xp.float32).dtype == xp.float32
        return
    with prismo.no_host_fallback(), pytest.raises(prismo.HostFallbackError, match="float64"):
        CALLS[name](xp, x)


def test_doubles_are_computed_in_double_precision():
    x = xp.asarray(np.array([1e300, 1 + 2**-40]))
    assert_same(xp.fft.rfft(x), np.fft.rfft([1e300, 1]))
    assert_same((x * 1j)[1], np.complex128((1 + 2**-40) * 1j))
    assert_same(xp.linspace(0.1, 0.7, 1, dtype=xp.float64), np.array([0.1]))


def test_reads_bounds_checks_and_mask_assignment_need_no_host_route():
    doubles = xp.ones((), dtype=xp.float64)
    with prismo.no_host_fallback():
        x = xp.reshape(xp.arange(6), (2, 3))
        x[x > 3] = xp.asarray([7, 8])
        x[:, x[0] == 1] = 9
        assert x.tolist() == [[0, 9, 2], [3, 9, 8]]
        assert float(doubles) == prismo.to_numpy(doubles) == 1
        with pytest.raises(IndexError):
            x[xp.asarray([2])]


def test_inspection_leaves_doubles_out_while_the_host_is_forbidden():
    info = xp.__array_namespace_info__()
    with prismo.no_host_fallback():
        assert list(info.dtypes(kind=("real floating", "complex floating"))) == [
            "float32",
            "complex64",
        ]
        assert not info.capabilities()["data-dependent shapes"]
    assert len(info.dtypes()) == 13
    assert info.capabilities()["data-dependent shapes"]


def test_the_ban_holds_for_one_thread_or_task():
    def inverse():
        return xp.linalg.inv(xp.eye(1) * 2).item()

    async def banned():
        with prismo.no_host_fallback():
            await asyncio.sleep(0)

    async def free():
        return inverse()

    async def both():
        return await asyncio.gather(banned(), free())

    assert asyncio.run(both()) == [None, 0.5]
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        with prismo.no_host_fallback():
            assert pool.submit(inverse).result() == 0.5


def test_on_a_gpu_the_first_double_computation_warns_once(monkeypatch):
    monkeypatch.setattr(route, "_warned", False)
    monkeypatch.setattr(engine, "DEVICE", prismo.Device.CPU)
    x = xp.asarray(np.ones(2)) + 1
    monkeypatch.setattr(engine, "DEVICE", prismo.Device.MPS)
    xp.linalg.det(xp.eye(2))
    with pytest.warns(prismo.HostFallbackWarning, match="multiply runs on the CPU") as caught:
        xp.sum(x * 2)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("name", ON_HOST)
def test_no_entry_of_the_table_can_be_traced(name):
    """test_metal_contract.py shows that everything else can."""
    mx = pytest.importorskip("mlx.core")
    calls = ON_HOST | {"repeat(x, array)": lambda xp, x: xp.repeat(x, xp.argmax(x))}
    with pytest.raises(prismo.HostFallbackError, match="cannot follow"):
        mx.export_function(print, lambda x: calls[name](xp, xp.asarray(x)), mx.eye(3)[None])


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_no_factorisation_hangs_or_crashes_on_input_that_is_not_finite(bad):
    done = run_source(f"""
        import sys, numpy as np, prismo
        sys.path.insert(0, {str(ROOT / "tests" / "helpers")!r})
        from calls import FACTORISATIONS
        xp = prismo.namespace("mlx")
        for dtype in ("float32", "complex64", "float64"):
            for name, call in FACTORISATIONS.items():
                x = xp.asarray([[[float("{bad}"), 1, 1], [1, 2, 3], [1, 3, 9]]], dtype=dtype)
                try:
                    call(xp, x)
                except np.linalg.LinAlgError:
                    pass
        print("finished")
    """)
    assert "finished" in done.stdout  # LAPACK can end the process with status 0.


@pytest.mark.parametrize(
    "call",
    [
        lambda xp, x, floats: x == floats,
        lambda xp, x, floats: xp.subtract(tuple(floats), x),
        lambda xp, x, floats: x.__iadd__([1e300, *floats[1:]]),
        lambda xp, x, floats: xp.isin(x, floats),
        lambda xp, x, floats: xp.searchsorted(x, floats),
        lambda xp, x, floats: xp.where(x > 0.15, floats, x),
        lambda xp, x, floats: xp.clip(x * 0, floats),
        lambda xp, x, floats: xp.concat([x, floats]),
        lambda xp, x, floats: xp.stack([x[0], floats[1]]),
        lambda xp, x, floats: xp.diff(x, prepend=floats),
        lambda xp, x, floats: xp.sum(floats, dtype=xp.float64),
        lambda xp, x, floats: xp.full((2, 3), floats, dtype=xp.float64),
        lambda xp, x, floats: xp.linalg.solve(xp.eye(3, dtype=xp.float64), floats),
    ],
)
def test_python_floats_beside_doubles_are_not_rounded(call):
    floats = [0.1, 0.2, 0.3]
    expected = call(prismo.namespace("numpy"), np.array(floats), floats)
    assert_same(call(xp, xp.asarray(floats, dtype=xp.float64), floats), expected)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_both_precisions_take_the_same_arguments(dtype):
    x = xp.ones(3, dtype=dtype)
    assert_same(xp.take(x, []), np.ones(0, dtype))
    assert_same(xp.diff(x + range(3), 2), np.zeros(1, dtype))
    assert_same(xp.where(x), (np.arange(3),))
    assert_same(xp.sum(x, 0), np.array(3, dtype))
    with pytest.raises(TypeError, match="axes"):
        xp.sum(x, axes=0)
