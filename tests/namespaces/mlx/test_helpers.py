"""Printing, assertions, questions about dtypes, and the names that CuPy keeps."""

import numpy as np
import pytest

import prismo

from support import assert_same, namespace_or_skip, narrowed, run_source, sample, statements

xp = namespace_or_skip("mlx")
VALUES = sample((2, 3), "float32") / 3


def outcome(source, namespace):
    with prismo.no_host_fallback(allow_conversion=False):
        return eval(source, {"xp": namespace, "x": namespace.asarray(VALUES)})


@pytest.mark.parametrize(
    "source",
    statements("""xp.array2string(x, precision=2, separator=","); xp.array_repr(x.T, 30)
    xp.array_str(a=x, precision=1); xp.array_str(x[0, 0, ...]); xp.format_float_positional(x[0, 0])
    xp.format_float_scientific(x[0, 1], 3); xp.format_float_scientific(x[0, 1])
    xp.format_float_positional(0.1); xp.binary_repr(xp.arange(9)[5], 6); xp.base_repr(-x.size, 5)
    xp.base_repr(xp.arange(9)[7], 3); (xp.iterable(x), xp.iterable(x.sum()), xp.iterable(1))
    xp.mintypecode([x, "F"]); xp.min_scalar_type(300); xp.min_scalar_type(xp.arange(-3, 0)[0])
    xp.min_scalar_type(x); xp.min_scalar_type(x[0, 0]); xp.min_scalar_type(2**70); xp.common_type()
    xp.common_type(x, x * 1j); xp.common_type(x.astype("f2"), x)"""),
)
def test_the_answer_is_numpy_s(source):
    assert outcome(source, xp) == outcome(source, np)


def test_print_options_hold_for_arrays_of_the_namespace():
    with xp.printoptions(precision=2):
        assert str(xp.asarray([1 / 3])) == "[0.33]"


def test_the_common_type_is_a_double_only_beside_one():
    assert xp.common_type(xp.arange(2), xp.ones(1, "f2")) is np.float32
    assert xp.common_type(xp.ones(1, "c8"), np.ones(1)) is np.complex128
    with pytest.raises(TypeError, match="bool"):
        xp.common_type(xp.ones(1, bool))


@pytest.mark.parametrize(
    "source",
    statements("""assert_allclose(x, y, rtol=1e-6); assert_allclose(actual=[x], desired=[y])
    assert_almost_equal(x, y); assert_almost_equal(x[0, 0], y[0, 0]); assert_array_equal(x, y)
    assert_approx_equal(x.max(), y.max()); assert_array_almost_equal(x, y); assert_equal(x, y)
    assert_array_almost_equal_nulp(x, y); assert_array_max_ulp(x, y); assert_array_less(y - 1, x)
    assert_array_equal(x, y, strict=True); assert_equal({"a": [x.max()]}, {"a": [y.max()]})
    assert_((x == y).all()); assert_equal(x[0, 0], float(y[0, 0]))"""),
)
def test_an_assertion_passes_for_equal_arrays_and_fails_for_others(source):
    x = xp.asarray(VALUES)
    with prismo.no_host_fallback(allow_conversion=False):
        eval(f"xp.testing.{source}", {"xp": xp, "x": x, "y": x + 0})
        with pytest.raises(AssertionError):
            eval(f"xp.testing.{source}", {"xp": xp, "x": x, "y": x + 2})


def test_the_submodules_import_by_name_and_load_only_then():
    run_source(
        """
        import sys
        from prismo.namespaces.mlx.polynomial.polynomial import polyval
        import prismo.namespaces.mlx as xp
        assert xp.polyval([1, 2], 3) == polyval(3, [2, 1]) == 5
        assert "prismo.namespaces.mlx.testing" not in sys.modules
        from prismo.namespaces.mlx.testing import *
        assert assert_allclose is xp.testing.assert_allclose
        assert_raises(TypeError, len, xp.zeros(()))
        """
    )


def test_a_missing_polynomial_class_says_where_it_is():
    with pytest.raises(AttributeError, match=r"Use numpy\.polynomial\.Chebyshev"):
        _ = xp.polynomial.Chebyshev
    with pytest.raises(AttributeError, match=r"Use numpy\.polynomial\.polynomial\.polyfit"):
        _ = xp.polynomial.polynomial.polyfit


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_asnumpy_gives_an_independent_array(dtype):
    values = VALUES.astype(dtype)
    x, out = xp.asarray(values), np.zeros_like(values)
    host = xp.asnumpy(x, order="F")
    assert_same((host, xp.asnumpy(x, out=out), out), (values,) * 3)
    assert host.flags.fnc
    xp.asnumpy(x)[...] = 9
    assert_same(x, values)
    assert xp.asnumpy(values) is values
    with pytest.raises(ValueError, match="shape"):
        xp.asnumpy(x[0], out=out)
    with pytest.raises(TypeError, match="cast"):
        xp.asnumpy(x, out=out.astype(int))


def test_the_array_module_is_numpy_for_anything_else():
    assert xp.get_array_module(1, VALUES, xp.ones(1)) is xp
    assert xp.get_array_module(1, VALUES) is np


def test_the_configuration_names_the_device(capsys):
    config = xp.show_config("dicts")
    assert (config["device"], config["numpy"]) == (str(prismo.device_of(xp)), np.__version__)
    xp.show_config()
    assert eval(capsys.readouterr().out) == config


FORMER = {
    "xp.alltrue(x, 0)": "xp.all(x, 0)",
    "xp.sometrue(x > 0, 1)": "xp.any(x > 0, 1)",
    "xp.product(x, 1)": "xp.prod(x, 1)",
    "xp.cumproduct(x)": "xp.cumprod(x)",
    "xp.round_(x, 1)": "xp.round(x, 1)",
    "xp.trapz(x, dx=2)": "xp.trapezoid(x, dx=2)",
    "xp.in1d(x, x[0], invert=True)": "~xp.isin(x, x[0]).ravel()",
    "xp.msort(x)": "xp.sort(x, 0)",
    "xp.asfarray([1, 2])": "xp.asarray([1.0, 2.0])",
    "xp.asfarray(x, int)": "x",
    "xp.asfarray(x, 'c8')": "x + 0j",
    "xp.asarray([xp.Inf, xp.Infinity, xp.PINF, xp.infty, -xp.NINF])": "xp.full(5, xp.inf)",
    "xp.asarray([xp.NAN, xp.NaN])": "xp.full(2, xp.nan)",
    "xp.signbit(xp.asarray([xp.NZERO, xp.PZERO]))": "xp.asarray([True, False])",
}


@pytest.mark.parametrize("source", FORMER)
def test_a_former_name_is_today_s_function(source):
    assert_same(outcome(source, xp), narrowed(outcome(FORMER[source], np)), rtol=1e-6)


def test_the_exceptions_are_numpy_s():
    for name in np.exceptions.__all__:
        if name != "DTypePromotionError":
            assert getattr(xp, name) is getattr(xp.exceptions, name) is getattr(np.exceptions, name)
    with pytest.raises(xp.AxisError):
        xp.ones(2).sum(1)
