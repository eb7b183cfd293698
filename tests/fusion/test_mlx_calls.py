"""Each call in the MLX namespace's tables that fuse has a rule for gives what it gives unfused."""

import re

import numpy as np
import pytest

import prismo
from prismo._fusion.rules.registry import REGISTRY

import calls
import numpy_calls
from fusing import explained, launches
from support import namespace_or_skip, quietly, sample

xp = namespace_or_skip("mlx")

KNOWN = [
    (name, call)
    for table in (calls.CALLS, numpy_calls.CALLS)
    for name, call in table.items()
    if re.sub(r"^\.| .*", "", name) in REGISTRY and "empty" not in name
]


def facts(call, x):
    """What can be told of the results beside their values, and those."""
    try:
        results = numpy_calls.leaves(quietly(call, x))
    except Exception as error:
        return type(error), []
    arrays = [y for y in (*results, x) if type(y) is type(x)]
    kinds = [(y.dtype, y.shape, xp.isscalar(y), y.flags.writeable) for y in arrays]
    layouts = [[step for n, step in zip(y.shape, y.strides, strict=True) if n > 1] for y in arrays]
    shared = [xp.shares_memory(y, x) for y in arrays]
    return (list(map(type, results)), kinds, layouts, shared), list(map(prismo.to_numpy, arrays))


def check_all(dtype, shape):
    kernels, wrong = 0, []
    for name, call in KNOWN:

        def of_pending_writes(x, call=call):
            x *= x
            return call(xp, x)

        def of_a_pending_value(x, call=call):
            return call(xp, (x.T * x.T).T)

        for f in (of_pending_writes, of_a_pending_value):

            def fused(x, f=f):
                nonlocal kernels
                result, report = explained(f, x)
                kernels += launches(report)
                return result

            (actual, values), (expected, wanted) = (
                facts(g, xp.asarray(sample(shape, dtype))) for g in (fused, f)
            )
            if actual != expected or not all(
                np.allclose(*pair, 1e-4, 1e-6, True) for pair in zip(values, wanted, strict=True)
            ):
                wrong.append((name, f.__name__, actual, expected))
    assert not wrong
    assert kernels > len(KNOWN) or not shape


@pytest.mark.parametrize("shape", [(2, 3, 3), (5,), ()])
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.usefixtures("interpreted", "uncompiled")
def test_doubles(dtype, shape):
    check_all(dtype, shape)


@pytest.mark.parametrize("shape", [(3, 3), ()])
@pytest.mark.parametrize("dtype", ["float32", "int32"])
@pytest.mark.usefixtures("uncompiled")
def test_mlx_s_operations(dtype, shape):
    check_all(dtype, shape)


@pytest.mark.parametrize("shape", [(2, 3, 3), ()])
@pytest.mark.parametrize("dtype", ["float32", "int32", "bool"])
def test_plans_for_metal(dtype, shape, metal, monkeypatch):
    """The namespace's own functions carry them out, since a kernel takes a second to build."""
    monkeypatch.setattr("prismo.namespaces.mlx._core._host_route._warned", True)
    monkeypatch.setattr("prismo._fusion.targets.metal.launcher._is_sound", lambda *args: False)
    check_all(dtype, shape)
