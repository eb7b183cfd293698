"""A result that is no view in NumPy does not hold the array that its operand is a view of."""

import copy
import math

import pytest

import prismo

from calls import BINARY, CALLS, UNARY
from support import can_compile, namespace_or_skip, quietly, sample

xp = namespace_or_skip("mlx")
mx = pytest.importorskip("mlx.core")
engine = pytest.importorskip("prismo.namespaces.mlx._core._engine")
fusion = pytest.importorskip("prismo.namespaces.mlx._core.fusion")

LENGTH = 2**17


def assigned(key):
    def call(xp, x):
        y = xp.zeros_like(x)
        y[key] = x
        return y

    return call


# Calls that leave MLX nothing to compute, at least for some shapes.
IDLE = """
xp.asarray([x])
xp.asarray([[x]])
xp.asarray(x, copy=True)
xp.astype(x, x.dtype)
xp.clip(x)
xp.concat([x])
xp.concat([x], axis=None)
xp.concat([x, x[:0]])
xp.cumulative_sum(x, axis=0, dtype=x.dtype)
xp.diff(x, n=0, append=x[..., :0])
xp.from_dlpack(x, copy=True)
xp.full(x.shape, x)
xp.meshgrid(x[0, 0])[0]
xp.repeat(x, 1)
xp.repeat(x, 1, axis=1)
xp.repeat(x, 3, axis=0)
xp.repeat(x, xp.asarray([1]), axis=0)
xp.reshape(x, (-1,), copy=True)
xp.roll(x, 0)
xp.roll(x, x.shape[1], axis=1)
xp.roll(x, (), axis=())
xp.sort(x, axis=0)
xp.stack([x])
xp.stack([x], axis=-1)
xp.take(x, xp.asarray([0]), axis=0)
xp.take(x, xp.asarray(0), axis=0)
xp.tile(x, ())
xp.tile(x, (1, 1, 1, 1))
xp.tile(x, (3, 1, 1))
xp.where(xp.asarray(True), x, x)
xp.fft.fft(x, n=1)
xp.fft.ifft(x, n=1)
xp.fft.irfft(x, n=1)
xp.fft.fftn(x, axes=())
xp.fft.fftshift(x, axes=0)
xp.linalg.matrix_power(x, 1)
xp.linalg.trace(x, dtype=x.dtype)
xp.linalg.vector_norm(x, axis=0, ord=math.inf)
x ** 1
x // 1
x / 1
x[0, 0, 0]
x[True]
x[[0]]
x[xp.asarray(0)]
copy.copy(x)
copy.deepcopy(x)
""".strip().splitlines()
IDLE += [
    f"xp.{name}(x, axis={axis}, keepdims={keepdims})"
    for name in "all any max min mean prod sum".split()
    for axis, keepdims in ((None, False), (0, True), ((), False))
]
SCOPE = {"copy": copy, "math": math}
EVERYTHING = {
    **CALLS,
    **{name: lambda xp, x, name=name: getattr(xp, name)(x) for name in UNARY},
    **{name: lambda xp, x, name=name: getattr(xp, name)(x, x) for name in BINARY},
    **{line: lambda xp, x, line=line: eval(line, SCOPE | {"xp": xp, "x": x}) for line in IDLE},
    "assignment": assigned(...),
    "assignment in reverse": assigned(slice(None, None, -1)),
    "assignment by indices": assigned(([0],)),
    "assignment by a mask": assigned(True),
}


def memory_in_use():
    prismo.synchronize()
    mx.synchronize(engine.stream)
    return mx.get_active_memory()


def bytes_held(call, values):
    """What the result holds, if the operand was a part of a large array that is now gone."""
    before = memory_in_use()
    base = xp.zeros(LENGTH, dtype=values.dtype)
    part = xp.reshape(base[: values.size], values.shape)
    part[...] = values
    result = quietly(call, xp, part)
    del base, part
    held = memory_in_use() - before
    return held, result


@pytest.mark.parametrize("name", EVERYTHING)
def test_a_small_result_holds_little_memory(name):
    call, checked = EVERYTHING[name], 0
    for shape in ((1, 1, 1), (1, 3, 3)):
        for dtype in ("bool", "int64", "float32", "complex64"):
            try:
                held, result = bytes_held(call, sample(shape, dtype))
            except (TypeError, ValueError):
                continue
            parts = result if isinstance(result, tuple) else [result]
            is_view = any(x._held is None and fusion.memory(x).size == LENGTH for x in parts)
            assert is_view or held < LENGTH / 2, (shape, dtype)
            del result, parts
            checked += 1
    assert checked


@pytest.mark.parametrize("name", ["cumulative_sum", "cumulative_prod", "fft"])
def test_what_only_metal_would_leave_in_its_operands_memory_is_copied(name):
    def call(raw):
        function = xp.fft.fft if name == "fft" else getattr(xp, name)
        return prismo.native(function(xp.asarray(raw)[:1]))

    records = []
    mx.export_function(records.append, call, mx.ones(8, mx.complex64))
    assert [r["name"] for r in records if r["type"] == "primitive"][-1] == "AsType"


@pytest.mark.skipif(not can_compile(), reason="mx.compile needs g++ on the CPU")
@pytest.mark.parametrize("call", [xp.sign, lambda x: x % 1.5], ids=["unary", "binary"])
def test_a_compiled_kernel_does_not_leave_its_result_in_the_base(monkeypatch, call):
    monkeypatch.setattr(engine, "FUSE_FROM", 64)
    held, _ = bytes_held(lambda xp, x: call(x), sample(64, "float32"))
    assert held < LENGTH / 2
