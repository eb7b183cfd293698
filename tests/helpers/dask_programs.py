"""Random chains of the Dask namespace's functions, each step of which is compared with NumPy."""

import itertools
import math
import random
import warnings
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

import prismo

from support import sample

xp, reference = prismo.namespace("dask"), prismo.namespace("numpy")
DTYPES = ["float64", "float64", "float32", "int64", "int8", "uint8", "bool", "complex128"]
LARGEST = 400


class Value(NamedTuple):
    lazy: Any
    eager: Any


def refuse(*args, **options):
    raise AssertionError("something was computed")


def _same(block):
    return block


class Draw(random.Random):
    """Arrays and arguments. Any length may be hidden from Dask, and any chunk may be empty."""

    def __init__(self, seed, upload=np.asarray, dtypes=DTYPES):
        super().__init__(seed)
        self.upload, self.dtypes, self.hides = upload, dtypes, self.choice([0, 0.3, 0.7])

    def flag(self):
        return self.random() < 0.5

    def shape(self):
        ndim = self.choice([0, 1, 1, 1, 2, 2, 2, 3])
        return tuple(self.choice([0, 1, 1, 2, 3, 4, 5, 6, 24 // ndim**2]) for _ in range(ndim))

    def lengths(self, n, ndim):
        cuts = [self.randint(0, n) for _ in range(self.choice([0, 1, 2, 2, 3, 12 // ndim**2]))]
        return tuple(np.diff([0, *sorted(cuts), n]).tolist())

    def chunked(self, values, chunks=None):
        values = np.asarray(values)
        chunks = chunks or tuple(self.lengths(n, values.ndim) for n in values.shape)
        x = da.from_array(self.upload(values), chunks=chunks, asarray=False)
        hidden = [(np.nan,) * len(c) if self.random() < self.hides else c for c in chunks]
        return Value(x.map_blocks(_same, chunks=tuple(hidden), meta=x._meta), values)

    def array(self, shape=None, dtype=None):
        shape = self.shape() if shape is None else shape
        values = sample(shape, dtype or self.choice(self.dtypes), self.getrandbits(32))
        if values.dtype.kind == "f" and self.flag():
            values = np.array(np.round(values))
            values[sample(shape, "u1", self.getrandbits(32)) < self.choice([0, 1, 1, 5])] = np.nan
        return self.chunked(values)

    def partner(self, x, dtype=None, broadcast=True):
        """An array of the same shape, or of one that broadcasts to it."""
        if self.random() < 0.3:
            dtype = dtype or np.result_type(x.eager, "f4")
            return Value(x.lazy.astype(dtype), x.eager.astype(dtype))
        shape = x.eager.shape
        if broadcast and self.flag():
            shape = [self.choice([n, n, 1]) for n in shape[self.randint(0, len(shape)) :]]
        return self.array(tuple(shape), dtype)

    def operand(self, x):
        return self.choice([2, 0.5, True]) if self.random() < 0.2 else self.partner(x)

    def axis(self, x, extra=0):
        ndim = x.eager.ndim + extra
        return self.randrange(-ndim, ndim)

    def axis_or_none(self, x):
        return None if self.random() < 0.4 or not x.eager.ndim else self.axis(x)

    def some_axes(self, x):
        return tuple(self.sample(range(x.eager.ndim), self.randint(0, x.eager.ndim)))

    def axes(self, x):
        return self.some_axes(x) if self.random() < 0.3 else self.axis_or_none(x)

    def resized(self, x, axis):
        shape = list(x.eager.shape)
        shape[axis] = self.randint(0, 5)
        return tuple(shape)

    def indices(self, shape, n):
        found = [self.randrange(-n, n) for _ in range(math.prod(shape))]
        return np.array(found, self.choice(["i8", "i4"])).reshape(shape)

    def maybe_lazy(self, values):
        return self.chunked(values) if self.random() < 0.7 else values


def call(*args, **options):
    return args, options


def _reshape(d, x):
    size, shape = x.eager.size, []
    for _ in range(d.randint(0, 2)):
        shape.append(d.choice([n for n in range(1, 13) if size % n == 0]))
        size //= shape[-1]
    shape.insert(d.randint(0, len(shape)), d.choice([size, -1]))
    return call(x, tuple(shape))


def _repeat(d, x):
    axis = d.axis_or_none(x)
    n = x.eager.size if axis is None else x.eager.shape[axis]
    counts = d.maybe_lazy(abs(d.indices(d.choice([(n,), (n,), (1,), ()]), 3)))
    return call(x, d.randint(0, 3) if d.flag() else counts, axis=axis)


def _take(d, x):
    axis, shape = d.axis(x), d.choice([(0,), (1,), (3,), (9,), (), (2, 3)])
    return call(x, d.maybe_lazy(d.indices(shape, x.eager.shape[axis])), axis=axis)


def _take_along_axis(d, x):
    axis = d.axis(x)
    shape = [d.choice([n, n, n, 1]) if n != 1 else d.randint(1, 2) for n in d.resized(x, axis)]
    return call(x, d.chunked(d.indices(shape, x.eager.shape[axis])), axis=axis)


def _searchsorted(d, x):
    values, side = d.array((d.randint(0, 14),)).eager, d.choice(["left", "right"])
    if d.flag():
        return call(d.chunked(np.sort(values)), d.choice([x, x, 1]), side=side)
    return call(d.chunked(values), x, side=side, sorter=d.chunked(np.argsort(values)))


def _diff(d, x):
    axis = d.axis(x)
    ends = {end: d.choice([1, d.array(d.resized(x, axis))]) for end in ("prepend", "append")}
    return call(x, axis=axis, n=d.randint(0, 3), **{k: v for k, v in ends.items() if d.flag()})


def _concat(d, x):
    axis = d.axis_or_none(x)
    others = [d.array(None if axis is None else d.resized(x, axis)) for _ in range(d.randint(0, 2))]
    return call([x, *others, *[x] * d.flag()], axis=axis)


def _roll(d, x):
    axis = d.axes(x)
    is_each = isinstance(axis, tuple) and axis and d.flag()
    return call(
        x, tuple(d.randint(-9, 9) for _ in axis) if is_each else d.randint(-9, 9), axis=axis
    )


def _broadcast_to(d, x):
    shape = [d.randint(0, 3) if n == 1 else n for n in x.eager.shape]
    return call(x, (*[d.randint(0, 2)] * d.flag(), *shape))


def _clip(d, x):
    return call(x, *(d.choice([None, n, d.partner(x, x.eager.dtype)]) for n in (1, 2)))


# The standard's functions, and the further ones that must likewise give a value for any chunks.
CALLS = {
    "abs negative positive real imag conj sign square isnan round floor expm1 logical_not": (
        lambda d, x: call(x)
    ),
    "add subtract multiply maximum less equal logical_and floor_divide fmax hypot isclose": (
        lambda d, x: call(*d.sample([x, d.operand(x)], 2))
    ),
    "sum prod mean min max all any count_nonzero nanmin nanmax nansum nanmean ptp": (
        lambda d, x: call(x, axis=d.axes(x), keepdims=d.flag())
    ),
    "var std": lambda d, x: call(x, axis=d.axes(x), keepdims=d.flag(), correction=d.randint(0, 1)),
    "nanvar nanstd": lambda d, x: call(x, axis=d.axes(x), keepdims=d.flag()),
    "argmax argmin nanargmax nanargmin": (
        lambda d, x: call(x, axis=d.axis_or_none(x), keepdims=d.flag())
    ),
    "cumulative_sum cumulative_prod": lambda d, x: call(
        x, axis=d.axis(x), include_initial=d.flag()
    ),
    "cumsum cumprod nancumsum nancumprod": lambda d, x: call(x, d.axis_or_none(x)),
    "sort argsort": lambda d, x: call(x, axis=d.axis(x), descending=d.flag()),
    "unique_all unique_counts unique_inverse unique_values": lambda d, x: call(x),
    "unique": lambda d, x: call(x, d.flag(), d.flag(), d.flag()),
    "nonzero flatnonzero argwhere ravel zeros_like ones_like": lambda d, x: call(x),
    "full_like": lambda d, x: call(x, 3, dtype=d.choice([None, "f4"])),
    "isin": lambda d, x: call(*d.sample([x, d.array()], 2), invert=d.flag()),
    "union1d": lambda d, x: call(x, d.array()),
    "where": lambda d, x: call(d.partner(x, "bool"), *d.sample([x, d.operand(x)], 2)),
    "clip": _clip,
    "astype": lambda d, x: call(x, np.dtype(d.choice([x.eager.dtype, "bool", "complex128"]))),
    "asarray": lambda d, x: call(d.choice([x, [x, x]]), copy=True),
    "tril triu": lambda d, x: call(x, k=d.randint(-2, 2)),
    "meshgrid": lambda d, x: call(x, d.array((2,)), indexing=d.choice(["xy", "ij"])),
    "flip": lambda d, x: call(x, axis=d.axes(x)),
    "roll": _roll,
    "tile": lambda d, x: call(x, tuple(d.choice([0, 1, 1, 2, 3]) for _ in range(d.randint(0, 3)))),
    "repeat": _repeat,
    "reshape": _reshape,
    "expand_dims": lambda d, x: call(x, axis=d.choice([d.axis(x, 1), (0, -1)])),
    "squeeze": lambda d, x: call(x, axis=tuple(i for i in d.some_axes(x) if x.eager.shape[i] == 1)),
    "permute_dims": lambda d, x: call(x, tuple(d.sample(range(x.eager.ndim), x.eager.ndim))),
    "moveaxis swapaxes": lambda d, x: call(x, d.axis(x), d.axis(x)),
    "concat concatenate": _concat,
    "stack": lambda d, x: call(
        [x, d.partner(x, None, False)][: d.randint(1, 2)], axis=d.axis(x, 1)
    ),
    "broadcast_arrays": lambda d, x: call(x, d.partner(x)),
    "broadcast_to": _broadcast_to,
    "take": _take,
    "take_along_axis": _take_along_axis,
    "searchsorted": _searchsorted,
    "diff": _diff,
    "unstack": lambda d, x: call(x, axis=d.axis(x)),
}
GROUPS = [(names.split(), arguments) for names, arguments in CALLS.items()]
NAMES = [name for names, _ in GROUPS for name in names]
# Where lengths are unknown, one of 1 does not always broadcast, and a tuple has no length.
REFUSALS = "to broadcast a length of 1", "if the arrays are to broadcast", "the number of slices"


def _side(items, which):
    if isinstance(items, Value):
        return items[which]
    if isinstance(items, dict):
        return {key: _side(item, which) for key, item in items.items()}
    return type(items)(_side(x, which) for x in items) if type(items) in (list, tuple) else items


def _values(items):
    if isinstance(items, Value):
        yield items
    elif isinstance(items, list | tuple | dict):
        for item in items.values() if isinstance(items, dict) else items:
            yield from _values(item)


def _expected(name, args, options):
    if name in ("unique_values", "unique_inverse"):  # NumPy's own leave some orders open.
        found = reference.unique_all(*args)
        return found.values if name == "unique_values" else (found.values, found.inverse_indices)
    found = getattr(reference, name)(*args, **options)
    if name in ("var", "std"):  # With no degree of freedom the standard asks for NaN.
        return np.where(np.isinf(found), np.nan, found).astype(found.dtype)
    return found


def computed(x):
    """The values, from blocks that must be of the class, dtype and shape that `x` declares."""
    indices = list(itertools.product(*map(range, x.numblocks)))
    blocks = dask.get(dict(x.dask), [(x.name, *index) for index in indices])
    lengths, grid = [list(some) for some in x.chunks], np.empty(x.numblocks, object)
    for index, block in zip(indices, blocks, strict=True):
        assert (block.dtype, block.ndim) == (x.dtype, x.ndim)
        assert isinstance(block, np.ndarray | np.generic) == isinstance(x._meta, np.ndarray)
        for axis, i in enumerate(index):
            if math.isnan(lengths[axis][i]):
                lengths[axis][i] = block.shape[axis]
            assert block.shape[axis] == lengths[axis][i], f"block {index} of {x.chunks}"
        grid[index] = prismo.to_numpy(block)
    return np.asarray(np.block(grid.tolist()))


def _step(name, args, options, is_optimized):
    """The results, checked; none where NumPy refuses the call or Dask may."""
    try:
        with warnings.catch_warnings(record=True, action="always") as given_by_numpy:
            expected = _expected(name, _side(args, 1), _side(options, 1))
    except (TypeError, ValueError, IndexError):
        return []
    given = [value.lazy for value in _values([args, options])]
    try:
        # Computing would repeat the warnings of earlier steps, so only building is watched.
        quiet = warnings.catch_warnings(action="ignore" if given_by_numpy else "error")
        with dask.config.set(scheduler=refuse), quiet:
            found = getattr(xp, name)(*_side(args, 0), **_side(options, 0))
        is_tuple = isinstance(expected, tuple | list)
        pairs = list(zip(found, expected, strict=True)) if is_tuple else [(found, expected)]
        results = [Value(x, computed(x)) for x, _ in pairs]
    except ValueError as error:
        hidden = sum(any(map(math.isnan, x.shape)) for x in given)
        if hidden >= (1 if name == "unstack" else 2) and any(r in str(error) for r in REFUSALS):
            return []
        raise
    for (x, values), (_, wanted) in zip(results, pairs, strict=True):
        assert not any(x is other for other in given), "the result is an argument"
        if is_optimized:
            np.testing.assert_array_equal(prismo.to_numpy(x), values, strict=True)
        assert (values.shape, values.dtype) == (np.shape(wanted), wanted.dtype)
        if values.dtype.kind in "fc":
            near = 1e3 * np.finfo(values.dtype).eps
            np.testing.assert_allclose(values, wanted, rtol=near, atol=near)
        else:
            np.testing.assert_array_equal(values, wanted)
    return results


def _is_tame(value):
    """Small enough to go on with, and with no sum whose order would matter much."""
    x, values = value
    is_small = values.size <= LARGEST and values.ndim <= 4 and x.npartitions <= 60
    is_whole_nan = values.dtype.kind != "c" or not np.isnan(values).any()
    return is_small and is_whole_nan and not (abs(values.astype(complex)) > 50).any()


def run(seed, steps=4, names=None, **options):
    """Check one program, and return the names of the functions whose results were compared."""
    d, compared = Draw(seed, **options), []
    # With small blocks, functions take the ways that are meant for arrays larger than memory.
    limit = d.choice(["128 MiB", "128 MiB", 16, 100])
    x, story = d.array(), [f"seed {seed}, blocks of {limit}"]
    settings = {"array.chunk-size": limit, "scheduler": "synchronous"}
    with dask.config.set(settings), warnings.catch_warnings(action="ignore"):
        for _ in range(steps):
            name = d.choice(names or NAMES)
            try:
                args, options = next(make for some, make in GROUPS if name in some)(d, x)
            except ValueError:  # There is no axis or index to choose.
                continue
            shown = [
                (v.eager.tolist(), v.eager.dtype, v.lazy.chunks) for v in _values([args, options])
            ]
            story.append(f"{name}{_side(args, 0)} {_side(options, 0)} of {shown}")
            try:
                results = _step(name, args, options, is_optimized=seed % 2)
            except Exception as error:
                error.add_note("\n".join(story))
                raise
            compared += [name] * bool(results)
            x = d.choice([value for value in results if _is_tame(value)] or [x])
    return compared
