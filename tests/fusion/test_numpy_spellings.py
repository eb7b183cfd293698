"""NumPy's further names on the MLX namespace, inside a fused function."""

import pytest

import prismo

from fusing import breaks, defined, explained, launches
from numpy_calls import CALLS, ON_HOST, READING, leaves
from support import assert_same, namespace_or_skip, quietly, sample

xp = namespace_or_skip("mlx")
EVERY = CALLS | READING | ON_HOST


def outcome(function, values):
    x = xp.asarray(values)
    try:
        results = leaves(quietly(function, x))
    except (TypeError, ValueError, IndexError) as error:
        return (str(error),)
    return tuple(prismo.to_numpy(y) if isinstance(y, xp.ndarray) else y for y in (x, *results))


@pytest.mark.parametrize("name", EVERY)
def test_each_gives_what_it_does_unfused(name):
    call = EVERY[name]

    def function(x):
        return call(xp, x), call(xp, -x)

    values = sample((4, 4), "float32")
    actual, expected = outcome(prismo.fuse(function, min_size=0), values), outcome(function, values)
    for ours, theirs in zip(actual, expected, strict=True):
        if hasattr(theirs, "dtype") and hasattr(theirs, "flags"):
            assert_same(ours, theirs, rtol=1e-5, atol=1e-6)
        else:
            assert ours == theirs


@pytest.mark.parametrize(
    ("numpy_s", "standard"),
    [
        ("xp.power(xp.absolute(x), 2) + xp.arctan2(x, 2)", "xp.abs(x) ** 2 + xp.atan2(x, 2)"),
        ("(x * x).sum(1)", "xp.sum(x * x, axis=1)"),
        ("xp.sum(x * x, 0)", "xp.sum(x * x, axis=0)"),
        ("xp.add.reduce(x * x, 1)", "xp.sum(x * x, axis=1)"),
        ("xp.amax(x * 2, 1) + (x * 2).mean(1)", "xp.max(x * 2, axis=1) + xp.mean(x * 2, axis=1)"),
        ("xp.transpose(x * 2) + x.transpose()", "xp.permute_dims(x * 2, (1, 0)) + x.T"),
        ("(x + 1).reshape(-1, 2) * 2", "xp.reshape(x + 1, (-1, 2)) * 2"),
        ("xp.concatenate([x + 1, x], 1) * 2", "xp.concat([x + 1, x], axis=1) * 2"),
        ("(x + 1).astype('int32') * 2", "xp.astype(x + 1, xp.int32) * 2"),
        ("(x * 2).clip(0, 1).copy() + 1", "xp.asarray(xp.clip(x * 2, 0, 1), copy=True) + 1"),
        ("xp.multiply(x + 1, 2, out=x)", "(x + 1) * 2"),
        ("xp.roll(x * 2, 1, 0) - x", "xp.roll(x * 2, 1, axis=0) - x"),
    ],
)
def test_it_takes_as_few_metal_kernels_as_the_standard_s_spelling(metal, numpy_s, standard):
    found = []
    for source in (numpy_s, standard):
        function = defined(f"def f(x):\n    return {source}\n", "f", {"xp": xp})
        found.append(explained(function, xp.asarray(sample((6, 8), "float32"))))
    (actual, report), (expected, model) = found
    assert_same(actual, expected)
    assert not breaks(report)
    assert 0 < launches(report) <= launches(model)
