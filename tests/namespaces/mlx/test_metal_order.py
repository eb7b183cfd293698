"""The tolerances for a Mac pass Metal's order of additions, and fail what is really wrong."""

import metal_order
import numpy as np
import pytest

import prismo
from prismo._tools import cli
from prismo._tools.checks import cases

from support import namespace_or_skip

xp = namespace_or_skip("mlx")
mx = pytest.importorskip("mlx.core")
engine = pytest.importorskip("prismo.namespaces.mlx._core._engine")


def error(actual, exact):
    return np.max(np.abs(actual / exact - 1))


def serial_total(values, axes):
    terms = np.moveaxis(values, axes, range(-len(axes), 0))
    return np.cumsum(terms.reshape(*terms.shape[: -len(axes)], -1), axis=-1)[..., -1]


def tf32_matmul(a, b):
    """Only ten bits of each mantissa take part."""
    a, b = ((x.copy().view("u4") & 0xFFFFE000).view(x.dtype) for x in (a, b))
    return metal_order.matmul(a, b)


@pytest.mark.parametrize("shape", [(5, 3, 7), (40, 300, 3), (2, 1100, 70), (9, 2, 5000)])
@pytest.mark.parametrize("axes", [(0,), (1,), (2,), (0, 1), (0, 2), (1, 2), (0, 1, 2)])
def test_the_model_adds_every_term_once(shape, axes):
    values = np.random.default_rng(0).integers(0, 2**40, shape)
    np.testing.assert_array_equal(metal_order.total(values, axes), values.sum(axes))


@pytest.mark.parametrize("axes", [(0,), (1,), (0, 2), (0, 1, 2)])
def test_the_tolerance_of_a_sum_lies_between_metals_order_and_a_serial_one(axes):
    values = np.full((1001, 1003, 3), 0.1, "f4")
    exact, tolerance = values.sum(axes, dtype="f8"), metal_order.sum_tolerance(values.shape, axes)
    assert error(metal_order.total(values, axes), exact) < tolerance
    assert error(serial_total(values, axes), exact) > 2 * tolerance


def test_a_sum_over_short_rows_is_less_accurate_than_a_tree():
    values = np.full((1001, 2, 3), 0.3, "f4")
    exact = values.sum((0, 2), dtype="f8")
    assert error(metal_order.total(values, (0, 2)), exact) > 12 * metal_order.ROUNDING


def test_the_tolerance_of_a_product_lies_between_metals_order_and_the_faults():
    values = np.random.default_rng(0).random((1_000_003, 3), "f4")
    tolerance = metal_order.product_tolerance(values.T, values)
    exact = values.T.astype("f8") @ values
    shuffled = np.random.default_rng(1).permutation(values)  # The same parts, with other roundings.
    assert error(metal_order.matmul(shuffled.T, shuffled), exact) < tolerance
    assert error(serial_total(values[:, None] * values[..., None], (0,)), exact) > 2 * tolerance
    assert error(tf32_matmul(values.T, values), exact) > 2 * tolerance


@pytest.mark.parametrize(
    ("total", "matmul", "failing"),
    [
        (metal_order.total, metal_order.matmul, None),
        (serial_total, metal_order.matmul, "statistics, float32: t = xp.full("),
        (metal_order.total, tf32_matmul, "linear algebra, float32: w @ w"),
    ],
    ids=["healthy", "serial sums", "TF32"],
)
def test_prismo_check_on_a_device_that_adds_like_metal(monkeypatch, capsys, total, matmul, failing):
    def modelled(own, model):
        def run(x, *rest, **options):
            result = own(x, *rest, **options)
            if x.dtype not in (mx.float32, mx.complex64) or not x.size:
                return result
            given = (prismo.to_numpy(y) if isinstance(y, mx.array) else y for y in (x, rest[0]))
            return mx.array(np.array(model(*given), order="C")).reshape(result.shape)

        return run

    chapters = ("statistics", "linear algebra", "linalg")
    monkeypatch.setattr(cases, "CHAPTERS", {name: cases.CHAPTERS[name] for name in chapters})
    monkeypatch.setattr(engine, "cpu_repairs", False)
    monkeypatch.setattr(mx, "sum", modelled(mx.sum, total))
    monkeypatch.setattr(mx, "matmul", modelled(mx.matmul, matmul))
    status, report = cli.main(["check", "mlx"]), capsys.readouterr().out
    assert status == bool(failing), report
    assert not failing or f"FAILED {failing}" in report, report
    assert "raised" not in report
