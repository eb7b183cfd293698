"""Inside `xp.errstate`, floating-point errors are reported where NumPy reports them."""

import asyncio
import threading
import warnings

import numpy as np
import pytest

import prismo

from support import namespace_or_skip

xp = namespace_or_skip("mlx")
state = pytest.importorskip("prismo.namespaces.mlx._core._float_errors")

LINES = """x / 0; x / x; 1 / x; x * big * big; big - inf + inf; inf - inf; x // 0; x % 0; n // 0
    n / 0; nan + 1; inf * 2; n % n; xp.log(x)
    xp.sqrt(x - 1); xp.exp(x * 1e4); xp.exp(x * -1e4); xp.arccos(x); (x - 1) ** 0.5
    tiny * tiny; xp.sum(big); xp.prod(big); big @ big; xp.cumsum(big); big.mean(); xp.var(inf)
    xp.add.reduce(big); xp.multiply.outer(big, big); xp.multiply.at(big, [0], 4)
    xp.divide(1, x, out=x); xp.divide(1, x, out=x, where=x != 0); x.__itruediv__(0); xp.fmod(x, 0)
    nan.astype("int32"); big.astype("float16"); xp.sinc(x); xp.cbrt(x); xp.nansum(nan); x + 1
    xp.interp(x, x, inf); xp.where(x > 0, inf, nan); nan.reshape(3, 1); xp.sort(nan); nan > 0
    n.sum() * 2**62; n * 2**62; xp.multiply(n.sum(), 2**62); x.sum() / 0; (x + 1j) / 0; divmod(n, 0)
    xp.linalg.norm(big); xp.isclose(inf, inf); xp.nan_to_num(inf); xp.clip(nan, 0, 1); xp.diff(inf)
    xp.random.default_rng(0).gamma([0.0, 1e-3], size=(99, 2)); xp.histogram(x); xp.median(x)"""


def reported(xp, line, dtype):
    span, found = np.finfo(dtype), set()
    values = {"big": span.max, "tiny": span.tiny, "inf": np.inf, "nan": np.nan}
    names = {name: xp.full(3, value, dtype=dtype) for name, value in values.items()}
    names |= {"xp": xp, "x": xp.arange(3, dtype=dtype), "n": xp.arange(3)}
    with xp.errstate(all="call", call=lambda kind, _: found.add(kind)):
        eval(line, names)
    return found


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("line", [line.strip() for line in LINES.replace("\n", ";").split(";")])
def test_the_same_errors_as_in_numpy(line, dtype):
    assert reported(xp, line, dtype) == reported(np, line, dtype)


def test_each_mode():
    x = xp.ones(3)
    with pytest.raises(FloatingPointError, match="divide by zero"), xp.errstate(all="raise"):
        x / 0
    with pytest.warns(RuntimeWarning, match="divide by zero"), xp.errstate(divide="warn"):
        x / xp.zeros(3)
    with warnings.catch_warnings(action="error"):
        with xp.errstate(all="raise"), xp.errstate(divide="ignore"):
            x / 0
        with xp.errstate(over="raise"), prismo.no_host_fallback(allow_conversion=False):
            x / 0
        x / 0
    with pytest.raises(ValueError, match="invalid error mode"), xp.errstate(all="stop"):
        pass
    with pytest.raises(FloatingPointError), xp.errstate(all="raise"):
        np.ones(1) / 0


def test_integers_overflow_as_the_float32_that_they_are_computed_in():
    with pytest.raises(FloatingPointError, match="overflow"), xp.errstate(over="raise"):
        xp.exp(xp.asarray([100]))


def test_seterr_and_the_decorator():
    before = xp.seterr(divide="raise")
    try:
        assert xp.geterr() == before | {"divide": "raise"}
        with pytest.raises(FloatingPointError):
            xp.log(xp.zeros(1))
        assert xp.errstate(divide="ignore")(xp.log)(xp.zeros(1)) == -np.inf
    finally:
        xp.seterr(**before)
    assert not state.watchers


def test_a_task_keeps_its_modes_and_another_thread_has_its_own():
    results = []

    async def divide():
        await asyncio.sleep(0)
        return xp.ones(1) / 0

    async def main():
        with xp.errstate(divide="raise"):
            task = asyncio.create_task(divide())
            thread = threading.Thread(target=lambda: results.append(xp.ones(1) / 0))
            thread.start()
            thread.join()
        with pytest.raises(FloatingPointError):
            await task

    asyncio.run(main())
    assert results == [np.inf]
