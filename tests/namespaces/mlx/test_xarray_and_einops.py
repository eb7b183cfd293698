"""Two libraries that call methods and NumPy's names on whatever array they are given."""

import numpy as np
import pytest

import prismo

from support import assert_same, namespace_or_skip, narrowed, quietly, sample, statements

xp = namespace_or_skip("mlx")
xr = pytest.importorskip("xarray")
einops = pytest.importorskip("einops.array_api")

STAYING = """a + a.T * 2; a - a.mean("x"); a ** 2 / (1 + abs(a)); -a; a > 0; xr.ufuncs.sin(a)
    a.clip(0, 1); a.astype("int32"); a.conj(); a.real; a.copy(); a.isnull(); a.fillna(0); a.round(1)
    a.sum(); a.sum("x"); a.sum("x", skipna=False); a.sum("y", min_count=4); a.mean("y"); a.prod("x")
    a.std("x"); a.var("y", ddof=1); a.min("x"); a.max(); a.median("y"); a.count("x")
    (a > 0).any("x"); (a > 0).all(); a.cumsum("y"); a.cumprod("x"); a.argmax("y"); a.argmin("x")
    a.where(a > 0); a.where(a > 0, -1); xr.where(a > 0, a, 2 * a); a[1]; a[:, ::-2]
    a.isel(x=[2, 0]); a.isel(y=slice(1, 3)); a.sel(x=20); a.sel(x=[10, 30]); a.drop_sel(x=10)
    a.reindex(x=[30, 5])
    xr.concat([a, a], "y"); xr.concat([a, a], "z"); a.shift(y=1); a.shift(x=-1, fill_value=0)
    a.roll(y=1); a.pad(y=(1, 2)); a.pad(y=1, constant_values=0); a.pad(y=2, mode="reflect")
    a.transpose(); a.expand_dims("z"); a.stack(z=("x", "y")); a.diff("y"); xr.zeros_like(a)
    a.dot(a, "y"); a.broadcast_like(a.expand_dims(z=2)); a.coarsen(y=2).mean()
    a.rolling(y=2).sum(); a.groupby("x").sum("y"); a.weighted(abs(a[0]).fillna(1)).mean("y")"""
CONVERTING = """np.sin(a); a.quantile(0.5, "y"); a.interpolate_na("x"); a.to_pandas(); a.values"""


def labelled(xp):
    values = sample((3, 4), "float32")
    values[1, 2] = np.nan
    a = xr.DataArray(xp.asarray(values), {"x": [10, 20, 30]}, ("x", "y"))
    return {"a": a, "xr": xr, "np": np}


@pytest.mark.parametrize("source", statements(STAYING))
def test_xarray_keeps_the_data_in_mlx(source):
    expected = quietly(eval, source, labelled(np))
    with prismo.no_host_fallback(allow_conversion=False):
        actual = eval(source, labelled(xp))
    assert (actual.dims, prismo.namespace_of(actual.data)) == (expected.dims, xp)
    assert_same(actual.data, narrowed(expected.data), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("source", statements(CONVERTING))
def test_where_xarray_converts_it_still_gives_numpy_s_answer(source):
    expected = np.asarray(eval(source, labelled(np)))
    np.testing.assert_allclose(np.asarray(eval(source, labelled(xp))), expected, rtol=1e-5)
    with prismo.no_host_fallback(allow_conversion=False), pytest.raises(prismo.HostFallbackError):
        eval(source, labelled(xp))


@pytest.mark.parametrize(
    "call",
    [
        lambda x: einops.rearrange(x, "b (h p) w -> (b p) w h", p=2),
        lambda x: einops.rearrange([x, x], "n b h w -> b (n h) w"),
        lambda x: einops.repeat(x, "b h w -> b h (w 2) n", n=3),
        lambda x: einops.unpack(*einops.pack([x, x[:, 0]], "b *"), "b *")[1],
        *(
            lambda x, how=how: einops.reduce(x, "b (h 2) w -> b h", how)
            for how in ("sum", "mean", "max", "min", "prod", "any", "all")
        ),
    ],
)
def test_einops(call):
    values = sample((2, 4, 3), "float32")
    with prismo.no_host_fallback(allow_conversion=False):
        actual = call(xp.asarray(values))
    assert prismo.namespace_of(actual) is xp
    assert_same(actual, call(values), rtol=1e-6)
