"""Random programs of indexing, views and writes, run on NumPy and on MLX."""

import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import prismo

from support import DOUBLES, DTYPES, assert_same, namespace_or_skip, sample

xp = namespace_or_skip("mlx")
npx = prismo.namespace("numpy")

shapes = hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4)
bounds = st.none() | st.integers(-6, 6) | st.sampled_from([2**40, -(2**40)])
slices = st.builds(slice, bounds, bounds, st.sampled_from([None, 1, 2, -1, -2, 3, 2**31 - 1]))


@st.composite
def keys(draw, shape):
    """Mostly valid indices of every kind, with some out of range or too many."""
    parts, axis = [], 0
    for _ in range(draw(st.integers(0, len(shape) + 1))):
        n = shape[axis] if axis < len(shape) else 1
        kind = draw(st.sampled_from(["int", "slice", "slice", "new", "array", "mask", "..."]))
        if kind == "int":
            parts.append(draw(st.integers(-n, n)))
        elif kind == "slice":
            parts.append(draw(st.just(slice(None)) | slices))
        elif kind == "array":
            indices = st.integers(-n, n - draw(st.sampled_from([1, 1, 1, 0])) * (n > 0))
            layout = draw(st.sampled_from([(), (1,), (2,), (2,), (3, 1), (0,)]))
            parts.append(draw(hnp.arrays(st.sampled_from(["i1", "i8"]), layout, elements=indices)))
        elif kind == "mask":
            parts.append(draw(hnp.arrays(bool, shape[axis : axis + draw(st.integers(0, 2))])))
            axis += parts[-1].ndim - 1
        else:
            parts.append(None if kind == "new" else ...)
            axis -= 1
        axis += 1
    return tuple(parts)


def on_device(key):
    return tuple(xp.asarray(part) if isinstance(part, np.ndarray) else part for part in key)


@settings(max_examples=1500)
@given(shapes, st.sampled_from(DTYPES), st.booleans(), st.data())
def test_any_index_reads_and_writes_as_in_numpy(shape, dtype, device_key, data):
    expected = sample(shape, dtype)
    x = xp.asarray(expected)
    key = data.draw(keys(shape))
    ours = on_device(key) if device_key else key
    try:
        picked = expected[key]
    except (IndexError, DeprecationWarning) as refusal:
        # Before 2.3, NumPy only warns of a bad index that picks nothing, and it holds the doubles.
        error = type(refusal) if dtype in DOUBLES else IndexError
        with pytest.raises(error):
            x[ours]
        with pytest.raises(error):
            x[ours] = 1
        assert_same(x, expected)
        return
    assert_same(x[ours], picked)

    # The value follows from its place, so an index that repeats writes one value.
    whole = sample(shape, dtype, seed=1)
    value = data.draw(st.sampled_from([np.array(whole[key]), np.array(1, dtype)]))
    expected[key] = value
    x[ours] = xp.asarray(value)
    assert_same(x, expected)


@st.composite
def views(draw, shape):
    """A function that makes a view, or in the case of a reshape perhaps a copy."""
    kind = draw(
        st.sampled_from(["index", "index", "permute", "reshape", "reshape", "flip", "wide"])
    )
    if kind == "index":
        key = draw(hnp.basic_indices(shape, allow_newaxis=True))
        key = key if isinstance(key, tuple) else (key,)
        key = key if any(part is ... for part in key) else (*key, ...)
        return lambda xp, x: x[key]
    if kind == "permute":
        order = tuple(draw(st.permutations(range(len(shape)))))
        return lambda xp, x: xp.permute_dims(x, order)
    if kind == "flip":
        return lambda xp, x: xp.flip(x[..., None], axis=0)[..., 0]
    if kind == "wide":
        return lambda xp, x: xp.broadcast_to(x, (2, *shape))
    left, lengths = int(np.prod(shape)), []
    for _ in range(draw(st.integers(0, 2))):
        lengths.append(
            draw(st.sampled_from([n for n in range(1, left + 1) if left % n == 0] or [2]))
        )
        left //= lengths[-1]

    def reshape(xp, x):
        try:
            return xp.reshape(x, (*lengths, left), copy=False)
        except ValueError:
            # C order, which NumPy's own copy of a broadcast array need not have.
            copy = xp.reshape(x, (*lengths, left))
            return np.array(copy, order="C") if xp is npx else copy

    return reshape


@settings(max_examples=600)
@given(st.sampled_from([(24,), (4, 6), (2, 3, 4), (1, 5), ()]), st.data())
def test_a_write_through_any_view_reaches_the_same_arrays_as_in_numpy(shape, data):
    first = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    pairs = [(first, xp.asarray(first))]
    for step in range(data.draw(st.integers(1, 12))):
        expected, x = data.draw(st.just(pairs[-1]) | st.sampled_from(pairs))
        if data.draw(st.integers(0, 2)):
            view = data.draw(views(x.shape))
            pairs.append((view(npx, expected), view(xp, x)))
            continue
        write = data.draw(st.sampled_from([operator.iadd, lambda x, y: x.__setitem__(..., y)]))
        values = sample(x.shape, "int64", step)
        if expected.flags.writeable:
            write(expected, values)
            write(x, xp.asarray(values))
        else:
            with pytest.raises(ValueError, match="read-only"):
                write(x, xp.asarray(values))
    for expected, x in pairs:
        assert_same(x, expected)


def test_an_element_is_a_copy_so_that_swapping_works():
    x = xp.arange(3)
    x[0], x[2] = x[2], x[0]
    assert x.tolist() == [2, 1, 0]


def test_overlapping_updates_read_the_old_values():
    x = xp.arange(5)
    x[1:] += x[:-1]
    assert x.tolist() == [0, 1, 3, 5, 7]


@pytest.mark.parametrize(
    "start", [lambda xp, x: x, lambda xp, x: x[::-2], lambda xp, x: xp.reshape(x, (-1, 4))[:, :3]]
)
def test_a_long_chain_of_views_works(start):
    expected = np.arange(24_000)
    base = xp.asarray(expected)
    for module, x in ((np, start(np, expected)), (xp, start(xp, base))):
        for _ in range(1100):
            x = module.reshape(module.reshape(x, (-1, 2, *x.shape[1:]))[1:], (-1, *x.shape[1:]))
        x[0] = -1
    assert_same(base, expected)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_an_index_that_numpy_has_as_a_scalar_gives_a_view(dtype):
    def program(xp):
        x, v = xp.zeros((3, 2), dtype=dtype), xp.asarray([1, 3, 2])
        x[xp.argmax(v)][0] = 9
        for i in xp.arange(3):
            row = x[i, ...]
            row += 1
        for true_array in (xp.asarray(1), xp.full((), 1), v[0, ...]):
            x[true_array][...] = -1
        return x

    assert_same(program(xp), program(npx))


def test_more_index_arrays_than_metal_takes():
    expected = sample((1,) * 20 + (2, 3), "int64")
    x = xp.asarray(expected)
    key = (np.array([0, -1]),) * 21 + (np.array([2, -3]),)
    assert_same(x[on_device(key)], expected[key])
    expected[key] = x[on_device(key)] = [2**40, -7]
    assert_same(x, expected)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("key", "value", "error"),
    [
        (5, 1, IndexError),
        (-6, 1, IndexError),
        (10**30, 1, IndexError),
        ([10**9], 1, IndexError),
        (np.array([2**63], "u8"), 1, IndexError),
        (1.0, 1, IndexError),
        ("a", 1, IndexError),
        (np.array([0.0]), 1, IndexError),
        ([True, False], 1, IndexError),
        (slice(None, None, 0), 1, ValueError),
        (slice(1.5), 1, TypeError),
        (slice(2), [1, 2, 3], ValueError),
        ([True, True, False, False, False], [1, 2, 3], ValueError),
        (0, 1j, TypeError),
        (0, None, TypeError),
    ],
)
def test_a_bad_assignment_raises_and_changes_nothing(key, value, error, dtype):
    x = xp.arange(5, dtype=dtype)
    with pytest.raises(error):
        x[key] = value
    assert x.tolist() == [0, 1, 2, 3, 4]
