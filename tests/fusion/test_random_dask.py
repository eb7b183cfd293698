"""Random programs on Dask: fused, unfused and on NumPy, over random chunks.

`PRISMO_TEST_DASK="100 500"` runs 500 seeds, from the hundredth.
"""

import os
import random
import warnings

import numpy as np
import pytest

import prismo
from prismo._fusion import costs

from fusing import defined

da = pytest.importorskip("dask.array")
dask = pytest.importorskip("dask")

FIRST, COUNT = map(int, os.environ.get("PRISMO_TEST_DASK", "0 24").split())
# Values stay multiples of a power of two, so that sums are exact in any order.
BINARY = [
    *("{} + {}", "{} - {}", "({} * {}) % 7", "xp.maximum({}, {})", "np.minimum({}, {})"),
    *("xp.where({0} > {1}, {0}, {1} + 1)", "({} < {}) * 2", "{} + 2 * {}"),
]
UNARY = [
    *("-{}", "abs({})", "{} + 1", "3 - {}", "{} * 0.5", "{} ** 2 % 5", "np.floor({} / 2)"),
    *("{}.astype('float64')", "{}.astype('float32')", "xp.clip({}, -3, 4)", "{}.copy()"),
    *("np.sign({})", "{} + np.float32(2)", "{}.astype('int32')", "{} + single"),
]
REDUCTIONS = "sum prod mean var std min max any all count_nonzero nansum nanmean nanvar".split()


class Writer:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.shape = tuple(rng.randint(3, 14) for _ in range(rng.choice([1, 2, 2, 2, 3])))
        self.shapes = dict.fromkeys("abc", self.shape)
        self.lines, self.results = [], []
        for _ in range(rng.randint(2, 9)):
            rng.choice(
                [self.binary] * 3
                + [self.stencil, self.assign] * 2
                + [self.unary, self.roll, self.diff, self.join, self.broadcast, self.foreign]
            )()
        for _ in range(rng.randint(1, 2)):
            rng.choice([self.reduction, self.reduction, self.whole, self.whole, self.selection])()

    def source(self):
        lines = [*self.lines, f"return {', '.join(self.results)},"]
        return "def f(xp, a, b, c, row, single):\n" + "".join(f"    {x}\n" for x in lines)

    def pick(self, shape=None):
        names = [name for name, own in self.shapes.items() if shape in (None, own)]
        return names[-1] if self.rng.random() < 0.5 else self.rng.choice(names)

    def add(self, expression, shape):
        self.lines.append(f"{(name := f'v{len(self.shapes)}')} = {expression}")
        self.shapes[name] = tuple(shape)

    def window(self, shape, part):
        starts = [self.rng.randint(0, n - m) for n, m in zip(shape, part, strict=True)]
        return ", ".join(f"{s}:{s + m}" for s, m in zip(starts, part, strict=True))

    def shifted(self, shape):
        """An expression of shifted slices, and its shape."""
        part = [max(n - self.rng.choice([0, 1, 2, 2, 5]), 1) for n in shape]
        terms = [f"{self.pick(shape)}[{self.window(shape, part)}]" for _ in range(3)]
        return f"({self.rng.choice(BINARY).format(*terms[:2])}) - {terms[2]}", part

    def binary(self):
        shape = self.shapes[x := self.pick()]
        self.add(self.rng.choice(BINARY).format(x, self.pick(shape)), shape)

    def unary(self):
        self.add(self.rng.choice(UNARY).format(x := self.pick()), self.shapes[x])

    def stencil(self):
        self.add(*self.shifted(self.shapes[self.pick()]))

    def assign(self):
        shape = self.shapes[x := self.pick()]
        value, part = self.shifted(shape)
        index = self.window(shape, part)
        ends = self.rng.choice([0, -1]), self.rng.choice([1, 0]) % shape[0]
        statement = self.rng.choice(
            [
                *[f"[{index}] = {value}"] * 2,
                f"[{index}] = new[{index}] + ({value})",
                f"[{index}] += 2",
                f"[{index}] = {self.rng.choice(['3', '2.5', 'single'])}",
                f"[{ends[0]}] = {x}[{ends[1]}] * 2",
                f"[..., {ends[0]}] = 1",
                f"[{ends[0]}] = np.arange({shape[-1]})" if shape[1:] else "[0] = np.asarray(2)",
                f"[...] = {x}[:1] + 1",
                f"[{x} > 1] = 0",
                "[::2] = 4",
            ]
        )
        self.add(f"{x}.copy()", shape)
        self.lines.append(f"new{statement}".replace("new", [*self.shapes][-1]))

    def roll(self):
        shape = self.shapes[x := self.pick()]
        shift, axis = self.rng.choice([1, -1, 2, 7]), self.rng.randrange(len(shape))
        self.add(f"xp.roll({x}, {shift}, axis={axis}) - {self.pick(shape)}", shape)

    def diff(self):
        shape = list(self.shapes[x := self.pick()])
        axis, order = self.rng.randrange(len(shape)), self.rng.choice([1, 2])
        if shape[axis] > order:
            shape[axis] -= order
            self.add(f"{self.rng.choice(['np', 'xp'])}.diff({x}, n={order}, axis={axis})", shape)

    def join(self):
        shape = list(self.shapes[x := self.pick()])
        axis, other = self.rng.randrange(len(shape)), self.pick(tuple(shape))
        edge = ":, " * axis
        shape[axis] += 2
        self.add(f"xp.concat([{x}[{edge}-1:], {other} + 1, {x}[{edge}:1]], axis={axis})", shape)

    def broadcast(self):
        shape = self.shapes[x := self.pick()]
        axis = self.rng.randrange(len(shape))
        smaller = [f"xp.sum({self.pick(shape)} * 2, axis={axis}, keepdims=True)", f"({x}[:1] + 1)"]
        smaller += ["row"] * (shape[-1] == self.shape[-1])
        self.add(f"({x} - {self.rng.choice(smaller)}) * 2", shape)

    def foreign(self):
        forms = "{}[::-1]", "np.cumsum({}, axis=0)", "{}.T.T", "rechunked({})", "{}[None][0]"
        self.add(self.rng.choice(forms).format(x := self.pick()), self.shapes[x])

    def whole(self):
        self.results.append(self.pick())

    def reduction(self):
        shape, name = self.shapes[x := self.pick()], self.rng.choice(REDUCTIONS)
        axis = self.rng.choice([None, *range(len(shape)), (0, -1)[: len(shape)]])
        x = f"np.sign({x} + 0.25)" if name == "prod" else x
        module = "np" if name.startswith("nan") else self.rng.choice(["np", "xp"])
        self.results.append(f"{module}.{name}({x}, axis={axis})")
        if name.endswith(("var", "std")) and self.rng.random() < 0.5:
            self.results[-1] += f" - {module}.{name[:-3]}mean({x}, axis={axis})"

    def selection(self):
        """Its length is unknown. Dask's order is NumPy's only for a vector."""
        self.lines.append(f"part = {(x := self.pick())}[{x} > 0]")
        ending = "" if len(self.shapes[x]) == 1 else ".sum()"
        self.results.append(f"(part * 2 + part - single){ending}")

    def chunks(self, shape, has_empty):
        found = []
        for length in shape:
            count = min(self.rng.randint(0, 5 - len(shape)), length - 1)
            cuts = self.rng.sample(range(1, length), count)
            cuts += [self.rng.choice([0, length, *cuts])] * (has_empty and self.rng.random() < 0.5)
            found.append(tuple(np.diff([0, *sorted(cuts), length]).tolist()))
        return tuple(found)

    def arguments(self):
        """As NumPy's arrays, and as Dask's."""
        rng, numbers = self.rng, np.random.default_rng(self.rng.getrandbits(32))
        shapes = [self.shape] * 3 + [self.shape[-1:], ()]
        dtypes = "float64", "float64", "float32", "int64", "int32"
        values = [np.asarray(numbers.integers(-4, 5, x), rng.choice(dtypes)) for x in shapes]
        has_empty = rng.random() < 0.2
        shared = self.chunks(self.shape, has_empty)
        chunks = [
            shared if n < 3 and rng.random() < 0.7 else self.chunks(x, has_empty)
            for n, x in enumerate(shapes)
        ]
        lazy = [da.from_array(x, own) for x, own in zip(values, chunks, strict=True)]
        lazy[3] = rng.choice([lazy[3], values[3]])
        return values, lazy


def rechunked(x):
    return x.rechunk(4) if isinstance(x, da.Array) else x


def computed(arrays):
    return dask.compute(*arrays, scheduler="synchronous")


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_a_random_program_gives_what_it_gives_unfused(seed, as_bytecode, monkeypatch):
    if seed % 2:  # These chunks are too small to have halos cut from them.
        monkeypatch.setattr(costs, "SENT_WHOLE", 0)
        monkeypatch.setattr(costs, "HALO_DEPTH", 1)
        monkeypatch.setattr(costs, "HALO_SHARE", 2)
    warnings.simplefilter("ignore")
    writer, xp = Writer(seed), prismo.namespace("dask")
    f = defined(source := writer.source(), "f", {"np": np, "rechunked": rechunked})
    values, lazy = writer.arguments()
    originals = [x.copy() for x in values]
    try:
        expected = computed(plain := f(xp, *lazy))
    except (ValueError, IndexError):
        assert any(0 in sizes for x in lazy for sizes in getattr(x, "chunks", ())), source
        pytest.skip("Dask itself cannot do this with empty chunks")
    fused = prismo.fuse(f, min_size=0 if seed % 3 else None)
    results = fused(xp, *lazy)
    assert [x.name for x in results] == [x.name for x in fused(xp, *lazy)], source
    on_numpy = f(prismo.namespace("numpy"), *values)
    for got, like, wanted, truth in zip(results, plain, expected, on_numpy, strict=True):
        assert (got.dtype, type(got._meta)) == (like.dtype, type(like._meta)), source
        np.testing.assert_equal(got.chunks, like.chunks, source)
        for place in [] if np.isnan(got.size) else [(0,) * got.ndim, (-1,) * got.ndim][: got.ndim]:
            (block,) = computed([got.blocks[place]])
            assert block.shape == like.blocks[place].shape, source
        (value,) = computed([got])
        close = {"rtol": 1e-5, "atol": 1e-5} if "var(" in source or "std(" in source else {}
        np.testing.assert_allclose(value, wanted, err_msg=source, strict=True, **close)
        # With empty chunks, Dask's own functions are not always right.
        if not any(0 in sizes for x in lazy for sizes in getattr(x, "chunks", ())):
            np.testing.assert_allclose(value, truth, rtol=1e-5, atol=1e-5, err_msg=source)
    np.testing.assert_equal(values, originals)
