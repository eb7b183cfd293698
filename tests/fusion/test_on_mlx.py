"""Fusion on the MLX namespace gives what the namespace gives eagerly."""

import threading
from importlib import import_module

import array_api_compat
import numpy as np
import pytest

import prismo

from fusing import (
    BINARY,
    TRANSCENDENTAL,
    UNARY,
    assert_identical,
    breaks,
    compare,
    edge_pairs,
    explained,
    launches,
    need_compiler,
)
from support import can_compile, namespace_or_skip, sample

xp = namespace_or_skip("mlx")
mx = pytest.importorskip("mlx.core")
fusion = import_module("prismo.namespaces.mlx._core.fusion")


def arrays(*shapes, dtype="float32"):
    return lambda: [xp.asarray(sample(shape, dtype, seed)) for seed, shape in enumerate(shapes)]


@pytest.mark.usefixtures("uncompiled")
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "uint64", "int64", "float32"])
def test_every_function(dtype):
    a, b = map(xp.asarray, edge_pairs(dtype))
    done = 0
    for name in sorted(UNARY | BINARY):
        for args in [(a,)] if name in UNARY else [(a, b), (a, 2), (True, b), (a, np.float64(0.5))]:
            try:
                expected = getattr(xp, name)(*args)
            except (TypeError, ValueError) as error:
                with pytest.raises(type(error)):
                    explained(lambda *args, name=name: getattr(xp, name)(*args), *args)
                continue
            actual, report = explained(lambda *args, name=name: getattr(xp, name)(*args), *args)
            assert_identical(actual, expected, label=name)
            # The namespace divides wide integers by a float before it rounds them.
            is_wide = name in ("floor_divide", "remainder") and dtype in ("int64", "uint64")
            if is_wide and isinstance(args[1], float):
                assert len(breaks(report)) == 1, name
            else:
                is_view = name in ("real", "imag")
                assert (launches(report), breaks(report)) == (int(not is_view), []), name
            done += 1
    assert done > 100


def test_compiled_functions_keep_their_repairs():
    names = [*TRANSCENDENTAL, "floor_divide", "remainder", "sign", "copysign", "isinf", "logaddexp"]

    def f(a, b):
        calls = [getattr(xp, name)(*(a, b)[: 1 + (name in BINARY)]) for name in names]
        return *calls, 1 / (a * -0.0), xp.astype(a > b, xp.int8), xp.clip(a, -1, b)

    assert not breaks(compare(f, lambda: list(map(xp.asarray, edge_pairs("float32"))), ulps=4))


def test_a_stencil_and_a_new_scalar():
    def update(ey, ez, hx, c=0.5):
        hx[:, :-1] -= c * ((ez[:, 1:] - ez[:, :-1]) - ey[:, 1:] ** 2)

    report = compare(update, arrays(*[(4, 5)] * 3))
    assert (launches(report), breaks(report)) == (1, [])
    if can_compile():
        step, fusion._step = fusion._step, None  # Tracing again would fail.
        try:
            compare(lambda *fields: update(*fields, c=-0.25), arrays(*[(4, 5)] * 3))
        finally:
            fusion._step = step


@pytest.mark.usefixtures("uncompiled")
def test_complex_arithmetic():
    def f(a, b):
        z = xp.conj(a) * b - 2j
        return z, xp.real(z) + xp.imag(z)

    assert not breaks(compare(f, arrays(5, 5, dtype="complex64")))


@pytest.mark.usefixtures("uncompiled")
def test_other_arrays_and_functions():
    from prismo.namespaces.mlx import negative

    def f(x, double):
        outside = xp.ones(6)
        alias = outside
        assert array_api_compat.array_namespace(x, outside) is prismo.namespace_of(x) is xp
        assert x.dtype is xp.float32
        x += 1
        outside += x * 2
        outside[:2] = x[:2] + 1
        picked = outside[xp.argsort(x)] + (outside * x)
        y = np.float32(2) * x + xp.linalg.vector_norm(x + 1)
        raw, host = prismo.native(y), np.sin(y)
        y *= 2
        z = negative(x)
        x[...] = 0
        return alias, picked, xp.asarray(raw), host, y, z, double + y, xp.concat([x, y + 1])

    report = compare(f, lambda: [xp.arange(6.0), xp.asarray(np.ones(6))])
    assert launches(report) > 3


def test_other_threads_run_eagerly():
    f, reports = prismo.fuse(lambda x: x * 2 + 1, min_size=0), []
    thread = threading.Thread(target=lambda: reports.append(f.explain(xp.ones(3))))
    thread.start(), thread.join()
    assert [breaks(report)[0][:6] for report in reports] == ["bypass"]


def test_a_gradient_flows_through():
    f = prismo.fuse(lambda x: x * x * 3, min_size=0)
    gradient = mx.grad(lambda x: prismo.native(xp.sum(f(xp.asarray(x)))))(mx.array([1.0, 2.0]))
    assert gradient.tolist() == [6, 12]


@pytest.mark.usefixtures("uncompiled")
def test_functions_that_were_looked_up_before_the_call():
    exp, clip, finfo, result_type = xp.exp, xp.clip, xp.finfo, xp.result_type

    def f(x):
        assert exp is xp.exp
        y = clip(exp(x), 0, 2) + finfo(x * 2).eps
        return xp.astype(y, result_type(y, 1j)), xp.zeros_like(y) + xp.asarray(y)

    assert not breaks(compare(f, arrays(5)))


@pytest.mark.usefixtures("uncompiled")
def test_the_rest_of_prismo_takes_pending_values():
    def f(x, w):
        y = prismo.nn.conv2d(x + 1, w)
        gradient = prismo.nn.relu_backward(y, y - 1)
        prismo.synchronize(gradient)
        return prismo.nn.max_backward(xp.max(y, axis=1), y, axis=1), gradient

    compare(f, arrays((1, 2, 4, 4), (3, 2, 2, 2)))


def test_another_library_s_pending_value_is_converted():
    need_compiler()
    host = prismo.namespace("numpy")
    compare(lambda x: (xp.asarray(x + 1), xp.abs(x), xp.zeros_like(x)), lambda: [sample(4, "f4")])
    compare(lambda x: (host.asarray(x), host.clip(x, 0, 1), prismo.transfer(x, host)), arrays(4))


OVERFLOWS = {
    "comparisons": lambda xp, x, y: [
        *(x + 1 > x, x - y < x, xp.abs(x) < 0, (-y < 0) & (y < 0)),
        *(x * x < 0, y**2 < 0, x**4 < 0, (x << y) < x),
    ],
    "other uses": lambda xp, x, y: [
        xp.maximum(x + y, x) == x,
        xp.astype(x * y, xp.int64) > 2**31,
        (y - x) // xp.maximum(y, 1) < 0,
    ],
}


@pytest.mark.parametrize("name", OVERFLOWS)
@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_integers_wrap(name, dtype):
    def f(xp, x, y):
        # One bit for each case, since every further result would be a kernel to compile.
        bits = [xp.where(case, 1 << n, 0) for n, case in enumerate(OVERFLOWS[name](xp, x, y))]
        return sum(bits[::2]) + sum(bits[1::2])

    a, b = edge_pairs(dtype)
    actual, report = explained(f, xp, xp.asarray(a), xp.asarray(b))
    assert_identical(prismo.to_numpy(actual), f(prismo.namespace("numpy"), a, b))
    assert not breaks(report)


def test_scalars_keep_every_bit():
    scalars = [complex(np.nan, 1), complex(1, -np.inf), complex(-0.0, 0), 1 / 3 + 1j]
    for c in scalars:
        compare(lambda z, c=c: xp.where(xp.real(z) > 0, c, -z), arrays(9, dtype="complex64"))
    for n in (-(2**63), 2**63 - 1):
        compare(lambda x, n=n: xp.where(x > 0, n, -x), arrays(9, dtype="int64"))


@pytest.mark.usefixtures("uncompiled")
@pytest.mark.parametrize("limit", [1, 4, 9])
def test_a_kernel_in_stages_gives_the_same_values(monkeypatch, limit):
    def f(a, b, c, row):
        shared = a * 2 + row
        b += shared * c
        c[...] = a
        return shared, xp.where(b > c, shared**3, row - 1) * b, xp.astype(row * row, xp.int8) + a

    monkeypatch.setattr("prismo.namespaces.mlx._core._compiler.MAX_ARGUMENTS", limit)
    assert not breaks(compare(f, arrays((3, 4), (3, 4), (3, 4), 4)))


def test_transformations_pass_through_a_power_that_is_kept_unfused():
    f = prismo.fuse(lambda x: x**3 * 2 + xp.log1p(x), min_size=0)

    def total(x):
        return prismo.native(xp.sum(f(xp.asarray(x))))

    x = mx.array([[1.0, 3.0]])
    np.testing.assert_allclose(mx.grad(total)(x).tolist(), [[6.5, 54.25]], rtol=1e-6)
    np.testing.assert_allclose(mx.vmap(total)(x).tolist(), [56 + np.log(8)], rtol=1e-6)


@pytest.mark.usefixtures("uncompiled")
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_real_and_imag_are_views(dtype):
    def f(z):
        w, real = z * 2, xp.real(z)
        part = xp.imag(w)
        before = part + 0
        xp.real(w)[1:] = 7
        part += xp.real(w)
        z += w
        xp.imag(z)[...] = real * 3
        y = real + 1
        xp.real(y)[0] = 5
        return w, part, before, real, y, xp.imag(y)

    assert launches(compare(f, arrays(5, dtype=dtype))) >= 2


@pytest.mark.usefixtures("uncompiled")
def test_a_part_is_of_the_library_whose_function_takes_it():
    need_compiler()
    compare(lambda z: (np.real(z), np.imag(z * 2)), arrays(5, dtype="complex64"))
    compare(lambda z: (xp.real(z), xp.imag(z * 2)), lambda: [sample(5, "complex64")])


@pytest.mark.usefixtures("uncompiled")
@pytest.mark.parametrize("dtype", ["int64", "float32", "float64"])
def test_the_last_of_repeated_indices_wins(dtype):
    def f(x, places):
        x += 1
        x[places * 1] = x * 10
        x[places + 2] += x
        return x + 0

    x, places = np.arange(4).astype(dtype), np.array([0, 1, 0, 1])
    actual, report = explained(f, xp.asarray(x), xp.asarray(places))
    assert actual.tolist() == f(x, places).tolist() == [30, 40, 6, 8]
    assert launches(report) >= 2
