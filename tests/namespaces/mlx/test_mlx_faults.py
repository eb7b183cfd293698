"""Each workaround, beside the fault of raw MLX that calls for it.

When a later MLX mends a fault, its test here says so by skipping, and the workaround can go.
Crashes are shown in a process of their own.
"""

import math
from importlib import metadata

import numpy as np
import pytest
from metal_order import sum_tolerance

import prismo

from support import can_compile, namespace_or_skip, run_python

xp = namespace_or_skip("mlx")

FOUND_IN = "0.32.5"
RTOL = 3e-7


def adding(count):
    """The tolerance for a sum of so many terms."""
    return sum_tolerance((count,)) if prismo.device_of(xp).is_gpu else RTOL


# An expression of `xp`, its value or its exception, and any tolerance of its own.
FAULTS = {
    "index past the end": ("xp.arange(5)[7]", IndexError),
    "index array past the end": ("xp.take(xp.arange(5), xp.asarray([5]))", IndexError),
    "huge step": ("xp.arange(5)[:: 2**31 - 1]", [0]),
    "huge stop": ("xp.arange(2)[: 2**40]", [0, 1]),
    "mask read": ("xp.arange(3)[xp.arange(3) > 0]", [1, 2]),
    "views": ("(x := xp.arange(3), x[1:].__setitem__(0, 9))[0]", [0, 9, 2]),
    "integer remainder by 0": ("xp.asarray([1]) % 0", [0]),
    "negative integer power": ("xp.asarray([1, -1]) ** xp.asarray(-1)", ValueError),
    "serial sum": ("xp.sum(xp.full((10**6,), 0.1))", 1e5, adding(10**6)),
    "serial mean": ("xp.mean(xp.ones(4 * 10**7))", 1.0, adding(4 * 10**7)),
    "serial variance": ("xp.var(100 + xp.arange(4 * 10**6) % 2 / 4)", 1 / 64, adding(4 * 10**6)),
    "serial dot product": ("xp.ones(2 * 10**7 + 1) @ xp.ones(2 * 10**7 + 1)", 2e7),
    "serial arange": ("xp.arange(0, 1e5, 0.1)[-1]", 99999.9),
    "arange past 2**24": ("xp.arange(2e7)[-1]", 2e7),
    "long linspace": ("xp.linspace(0, 1, 20_000_001)[-2]", 1 - 5e-8),
    "arange past 2**53": ("xp.arange(2**60, 2**60 + 3) - 2**60", [0, 1, 2]),
    "complex linspace": ("xp.linspace(0, 1j, 2)", [0j, 1j]),
    "narrowed doubles": ("xp.asarray(np.array([1e300]))", [1e300]),
    "reversed input": ("xp.asarray(np.arange(3)[::-1])", [2, 1, 0]),
    "big-endian input": ("xp.asarray(np.arange(2, dtype='>i4'))", [0, 1]),
    "scalars past 2**63": ("xp.asarray([1], dtype=xp.uint64) + 2**63", [2**63 + 1]),
    "huge scalar with floats": ("xp.ones(1) * 10**20", [1e20]),
    "wrapped scalar": ("xp.asarray([1], dtype=xp.uint64) + (-1)", OverflowError),
    "comparison out of range": ("xp.asarray([44], dtype=xp.uint8) == 300", [False]),
    "truncated NumPy operand": ("xp.asarray([1]) * np.array([0.5])", [0.5]),
    "narrow sum": ("xp.sum(xp.asarray([2**31 - 1, 1], dtype=xp.int32))", 2**31),
    "narrow mean": ("xp.mean(xp.full((2,), 2**31 - 1, dtype=xp.int32))", 2.0**31),
    "narrow scan": ("xp.cumulative_sum(xp.full((2,), 100, dtype=xp.int8))", [100, 200]),
    "in-place broadcast": ("xp.ones(1).__iadd__(xp.ones(3))", ValueError),
    "sign of NaN": ("xp.isnan(xp.sign(xp.asarray(nan)))", True),
    "sign of a zero remainder": (
        "1 / (xp.asarray([4.0, -4.0]) % xp.asarray([-2.0, 2.0]))",
        [-math.inf, math.inf],
    ),
    "rounded floor division": ("xp.asarray(1.0) // 0.1", 9.0),
    "0j ** 0j": ("xp.asarray(0j) ** xp.asarray(0j)", 1 + 0j),
    "early overflow of exp": ("xp.exp(xp.asarray(88.5))", math.exp(88.5)),
    "inexact logaddexp": ("xp.logaddexp(xp.asarray(-88.0), xp.asarray(0.0)) > 0", True),
    "sine of -0": ("1 / xp.sin(xp.asarray(-0.0))", -math.inf),
    "complex expm1": ("xp.expm1(xp.asarray(1e-10j))", 1e-10j),
    "integer matmul": ("xp.asarray([[2**30]]) @ xp.asarray([[1]])", [[2**30]]),
    "reflected operators": ("1 << xp.asarray([2])", [4]),
    "empty argmax": ("xp.argmax(xp.zeros((0, 3)), axis=1)", []),
    "indefinite cholesky": (
        "xp.linalg.cholesky(xp.asarray([[1.0, 2], [2, 1]]))",
        np.linalg.LinAlgError,
    ),
    "singular inverse": ("xp.linalg.inv(xp.ones((2, 2)))", np.linalg.LinAlgError),
    "overflowing slogdet": ("xp.linalg.slogdet(1e20 * xp.eye(3))[1]", 60 * math.log(10)),
    "cancelling det": ("xp.linalg.det(xp.asarray([[10001, 1e4], [1e4, 9999]]))", -1.0),
    "solve without broadcasting": (
        "xp.linalg.solve(xp.eye(2)[None] * 2, xp.ones(2))",
        [[0.5, 0.5]],
    ),
    "vecdot without broadcasting": ("xp.vecdot(xp.ones((2, 3)), xp.ones(3))", [3.0, 3.0]),
    "conjugated eigenvectors": (
        "(a := xp.asarray([[2, 1j], [1, 3]]), e := xp.linalg.eig(a), "
        "xp.max(xp.abs(a @ e[1] - e[1] * e[0])) < 1e-5)[2]",
        True,
    ),
}
CRASHES = {
    "index far past the end": ("xp.arange(5)[xp.asarray([10**9])]", IndexError),
    "step of 0": ("xp.arange(5)[::0]", ValueError),
    "lowest integer by -1": ("xp.asarray([-(2**31)], dtype=xp.int32) // -1", [-(2**31)]),
    "eig of NaN": ("xp.linalg.eig(xp.full((3, 3), nan))[0]", np.linalg.LinAlgError),
}
# These hang raw MLX, or NumPy, or use up the machine's memory, so only prismo runs them.
HANGS = {
    "svd of infinity": (
        "xp.linalg.svd(xp.asarray([[inf, 1, 1], [1, 2, 3], [1, 1, 5]]))",
        np.linalg.LinAlgError,
    ),
    "pinv of infinity": (
        "xp.linalg.pinv(xp.asarray([[inf, 1, 1], [1, 2, 3], [1, 1, 5]]))",
        np.linalg.LinAlgError,
    ),
    "terabytes": ("xp.ones((2**22, 1)) + xp.arange(2**22)", MemoryError),
}


def is_right(module, expression, expected, rtol=RTOL):
    try:
        value = eval(
            expression, {"xp": module, "np": np, "inf": math.inf, "nan": math.nan}
        ).tolist()
    except Exception as error:
        return isinstance(expected, type) and isinstance(error, expected)
    if isinstance(expected, type) or np.shape(value) != np.shape(expected):
        return False
    exact = np.asarray(expected).dtype.kind in "biu"
    return value == expected if exact else np.allclose(value, expected, rtol=rtol, atol=0)


def confirm(mended):
    """The faults were found in one version's CPU build, where they must show."""
    if mended and (metadata.version("mlx") != FOUND_IN or prismo.device_of(xp).is_gpu):
        pytest.skip("this build of MLX does not have the fault")
    assert not mended


@pytest.mark.parametrize("name", FAULTS | CRASHES | HANGS)
def test_prismo_is_right(name):
    assert is_right(xp, *(FAULTS | CRASHES | HANGS)[name])


@pytest.mark.parametrize("name", FAULTS)
def test_raw_mlx_is_wrong(name):
    mx = pytest.importorskip("mlx.core")
    with mx.stream(mx.cpu if "linalg" in FAULTS[name][0] else mx.default_device()):
        confirm(is_right(mx, *FAULTS[name]))


@pytest.mark.parametrize("name", CRASHES)
def test_raw_mlx_ends_the_process(name):
    source = f"""
import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
import mlx.core as xp; nan = float("nan"); xp.set_default_device(xp.cpu)
try:
    ({CRASHES[name][0]}).tolist()
finally:
    print("survived")
"""
    confirm("survived" in run_python("-c", source, check=False).stdout)


@pytest.mark.parametrize(
    ("expression", "slope"),
    [("xp.full((2,), x)", 2), ("x * xp.astype(xp.astype(x, xp.int32), xp.float32)", 3)],
)
def test_gradients_that_raw_mlx_gets_wrong(expression, slope):
    mx = pytest.importorskip("mlx.core")

    def gradient(module):
        def loss(x):
            return prismo.native(
                module.sum(eval(expression, {"xp": module, "x": module.asarray(x)}))
            )

        return mx.grad(loss)(mx.array(3.5)).item()

    assert gradient(xp) == slope
    confirm(gradient(mx) == slope)


@pytest.mark.skipif(not can_compile(), reason="mx.compile needs g++ on the CPU")
def test_a_negative_zero_survives_mx_compile():
    mx = pytest.importorskip("mlx.core")

    def compiled(module):
        return mx.compile(lambda x: prismo.native(1 / (module.asarray(x) * -0.0)))(
            mx.ones(2)
        ).tolist()

    assert compiled(xp) == [-math.inf] * 2
    confirm(compiled(mx) == [-math.inf] * 2)
