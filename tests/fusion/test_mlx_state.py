"""Fused calls on the MLX namespace honour NumPy's views of its arrays, their flags and errstate."""

import sys
import textwrap
import warnings

import numpy as np
import pytest

import prismo

from fusing import assert_identical, compare, defined, explained, launches
from support import namespace_or_skip, run_python, sample

xp = namespace_or_skip("mlx")
pytestmark = pytest.mark.usefixtures("interpreted")


def function(body, parameters):
    lines = "".join(f"\n    {line}" for line in body.split("; "))
    return defined(f"def f({parameters}):{lines}", "f", {"xp": xp, "np": np})


LOANS = [
    "x += 1; v = np.asarray(x); v[0] = 9; return x * 2, v",
    "v = np.asarray(x); x += 1; first = float(v[1]); x[1:] *= 2; return v + first",
    "v = np.asarray(x); y = x * 2; v[0] = 9; v += 1; return y, x * 2",
    "y = x * 2; v = np.asarray(y); y += x; v *= 2; y -= 1; return v, y",
    "v = np.asarray(x[::2] + 1); w = np.asarray(x[1::2]); x *= 3; w += v; return x + 0",
    "y = x + 1; np.add(y, 1, out=x); np.copyto(y, x * 2); return y + x",
    "v = np.asarray(x); x += 1; del v; x *= x; return x - 1",
    "v = np.array(x); x += 1; return v",
    "box = [x * 2]; m = box.pop().data; x += 1; return np.array(m)",
    "box = [x > 2]; m = box.pop().data; x += 1; return np.array(m)",
    "k = x > 2; v = np.asarray(k); y = xp.where(k, x, 0); v[0] = True; return y, xp.where(k, x, 7)",
]


@pytest.mark.parametrize("body", LOANS)
def test_numpy_s_views_are_true(body, mlx_dtype):
    assert launches(compare(function(body, "x"), lambda: [xp.arange(6, dtype=mlx_dtype)])) >= 1


def test_a_view_that_was_taken_before_the_call(mlx_dtype):
    def f(x, v):
        x += 1
        y = x * 2
        v[::2] = v[1::2] * 10
        x[1:] += y[1:] + x[:-1]
        return y, v.sum()

    def given():
        return [x := xp.arange(6, dtype=mlx_dtype), np.asarray(x)]

    assert launches(compare(f, given)) >= 2


ALIASES = [
    "k = d.view(xp.int64); d += 1; y = k + 0; d *= 2; return y, k + 0",
    "k = d.view(xp.int64); y = d * 2; k[0] = 0; k += 1; return y, d * 2",
    "k, j = d.view(xp.int64), d.view(xp.int64); d += 1; k += 1; return j + 0, j * d",
    "d += 1; k = d.view(xp.int64); d[1:] += k[:-1] * 0.0 + 1; return k * d",
    "y = s * 2; e = s.view(xp.float64); e[0] = 1; e *= 2; return y, s * 2",
    "e = s.view(xp.float64); y = e * 2; s[0] = 1; s += 1; return y, e * 2",
    "e = s.view(xp.float64); s += 1; e *= 2; return e * s[1::2], e + 0",
]


@pytest.mark.parametrize("body", ALIASES)
@pytest.mark.parametrize("mlx_dtype", ["mlx", "metal"], indirect=True)
def test_doubles_may_share_memory_with_other_dtypes(body, mlx_dtype):
    def given():
        return [xp.arange(6, dtype=xp.float64), xp.arange(6, dtype=mlx_dtype)]

    assert launches(compare(function(body, "d, s"), given)) >= 1


@pytest.mark.parametrize("write", ["x += 1", "x[1:] = x[1:] * 2", "xp.add(x, 1, out=x)"])
def test_an_array_can_be_made_read_only(write, mlx_dtype):
    f = function(f"{write}; x.flags.writeable = is_writable; {write}", "x, is_writable")
    fused, x, expected = prismo.fuse(f, min_size=0), *xp.ones((2, 3), dtype=mlx_dtype)
    x, expected = x.copy(), expected.copy()
    for call, array in ((fused, x), (f, expected)):
        call(array, True)
        with pytest.raises(ValueError, match="read-only"):
            call(array, False)
    assert_identical(x, expected)


def test_an_array_can_be_given_another_shape(mlx_dtype):
    def f(x):
        y = x + 1
        x += y
        x.shape = y.shape = 2, 3
        x[0] *= y[1]
        return y, x.T + 0

    assert launches(compare(f, lambda: [xp.arange(6, dtype=mlx_dtype)])) >= 2


LAID_OUT = """x + 1; x + y; x * s; s * x[0]; (x > 0) * x[0]; x > 0; +x; x.copy(); xp.copy(x);
    xp.array(x); xp.asarray(x, copy=True); xp.astype(x, xp.complex128); xp.astype(x, xp.int32);
    x.astype(xp.int32); xp.astype(s, xp.float64); xp.astype((y + 1).T, xp.int8); xp.clip(x, 0, 1);
    xp.clip(x); x.clip(0, 1); xp.where(x > 0, s, x); xp.where(s > 0, x, 0); xp.roll(x, 1, axis=0);
    xp.ones_like(x); xp.zeros_like(x); xp.zeros_like((y + 1).T); xp.diff(x);
    xp.full_like(x, 2, dtype=xp.int8); xp.concat([x, x]); xp.stack([x, s]); xp.pad(x, 1);
    xp.tile(x, (1, 1, 1)); xp.repeat(x, 2, axis=0); xp.max(x, axis=1); xp.argmax(x, axis=1);
    xp.round(x); (x + 1).flatten(); (x + 1).T; xp.flip(x + 1); xp.copy((y + 1).T); (y > 0).T.copy();
    xp.pad((y + 1).T, 1); xp.pad((y > 0).T, 1); xp.zeros_like((y[0] + 1).T);
    xp.sum(x > 0, axis=1); xp.any(x > 0, axis=1); xp.var(x, axis=1); xp.vecdot(x, s); x[:, ::2] * 2;
    (x > 0) & (s > 0); xp.diff(x[0]); xp.add.outer(x[0], s[0]); xp.roll(x, 1); xp.mean(x, axis=0);
    xp.linalg.vector_norm(x, axis=1); xp.count_nonzero(x, axis=1); xp.stack([x, x], axis=1)"""


def test_results_lie_in_memory_as_they_do_unfused(mlx_dtype):
    x, s = (xp.asarray(sample((3, 4, 5), t)).T for t in (mlx_dtype.name, "float32"))
    y = x.copy()
    for expression in map(str.strip, LAID_OUT.split(";")):
        f = function(f"return {expression}", "x, y, s")
        actual, expected = explained(f, x, y, s)[0], f(x, y, s)
        assert_identical(actual, expected, label=expression)
        assert actual.strides == expected.strides, expression


def divided(x):
    x += 1
    y = 1 / (x - 1)
    x += 1
    return y


def inside_with(x):
    x += 0
    with xp.errstate(divide="raise"):
        return divided(x)


def after_seterr(x):
    x += 0
    before = xp.seterr(divide="raise")
    try:
        return divided(x)
    finally:
        xp.seterr(**before)


@pytest.mark.parametrize("f", [inside_with, after_seterr, xp.errstate(all="raise")(divided)])
def test_errstate_raises_at_the_same_statement(f, mlx_dtype):
    explained(divided, xp.zeros(3, dtype=mlx_dtype))
    with pytest.raises(FloatingPointError, match="divide by zero"):
        explained(f, x := xp.zeros(3, dtype=mlx_dtype))
    assert x.tolist() == [1, 1, 1]


def test_errstate_around_a_call_holds_for_that_call_alone(mlx_dtype):
    fused = prismo.fuse(divided)
    assert launches(fused.explain(xp.zeros(300_000, dtype=mlx_dtype))) >= 1
    for _ in range(4):
        with xp.errstate(all="warn"), warnings.catch_warnings(record=True, action="always") as seen:
            fused(xp.zeros(300_000, dtype=mlx_dtype))
        assert [str(x.message) for x in seen] == ["divide by zero encountered in divide"]
    with xp.errstate(all="ignore"):
        assert launches(fused.explain(xp.zeros(300_000, dtype=mlx_dtype))) >= 1


def test_work_from_before_an_errstate_is_not_checked(mlx_dtype):
    def f(x):
        y = 1 / x
        with xp.errstate(all="raise"):
            return y, x + 1

    assert launches(compare(f, lambda: [xp.zeros(3, dtype=mlx_dtype)])) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits the address space")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_running_out_of_memory_raises_where_it_would(tmp_path, dtype):
    (script := tmp_path / "script.py").write_text(
        textwrap.dedent(f"""
        import resource, numpy as np, psutil, prismo
        xp = prismo.namespace("mlx")

        def f(x, log):
            x += 1
            d = abs(x[:, None] - x) * 2
            x += 1
            log.append("after")
            return d

        def outcome(f, size):
            x, log = xp.asarray(np.ones(size, "{dtype}")), []
            try:
                return f(x, log).shape, log, float(x[0])
            except MemoryError:
                return MemoryError, log, float(x[0])

        fused = prismo.fuse(f, min_size=0)
        assert outcome(fused, 1000) == outcome(f, 1000)
        limit = psutil.Process().memory_info().vms + (1 << 30)
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        assert outcome(fused, 20_000) == outcome(f, 20_000) == (MemoryError, [], 2)
        """)
    )
    done = run_python(script, check=False)
    assert done.returncode == 0, done.stderr
