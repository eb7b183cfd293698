"""Seeded random programs with every kind of operation, on views that overlap."""

import random

import numpy as np

import prismo

from fusing import breaks, compare, defined, launches


class Program:
    """Source for a function of three arrays. It is tried on NumPy as it grows, for the shapes."""

    def __init__(self, seed, shape, dtype, length, is_standard=False, library=np):
        self.rng, self.is_standard = random.Random(seed), is_standard
        self.values = {name: np.ones(shape, dtype) for name in "abc"}
        self.shape, self.lines = shape, ["a += 1"]
        while len(self.lines) <= length:
            line = self.statement(f"t{len(self.lines)}")
            with np.errstate(all="ignore"):
                exec(line, {"xp": prismo.namespace("numpy"), "np": np}, self.values)
            self.lines.append(line)
        kept = ", ".join(self.rng.sample(sorted(self.values), 3))
        body = "\n    ".join([*self.lines, f"return {kept}"])
        self.source = f"def program(a, b, c):\n    xp = prismo.namespace_of(a)\n    {body}"
        self.function = defined(self.source, "program", {"prismo": prismo, "np": library})

    def place(self, shape):
        """A view with this shape, or None if no array has one."""
        rng = self.rng
        fits = [
            name
            for name, x in self.values.items()
            if x.ndim == len(shape) and all(np.greater_equal(x.shape, shape))
        ]
        if not fits:
            return None
        name = rng.choice(fits)
        starts = (
            rng.randint(0, m - n) for m, n in zip(self.values[name].shape, shape, strict=True)
        )
        key = ", ".join(f"{start}:{start + n}" for start, n in zip(starts, shape, strict=True))
        return name if self.values[name].shape == shape and rng.random() < 0.7 else f"{name}[{key}]"

    def expression(self, shape, depth):
        """A value of this shape."""
        rng, ndim = self.rng, len(shape)
        if depth <= 0 and (place := self.place(shape)):
            return place
        if depth <= 0:
            return f"xp.full({shape}, 3, dtype=a.dtype)"

        def inner(own=shape):
            return self.expression(tuple(own), depth - rng.choice([1, 1, 2]))

        def resized(length):
            return (*shape[:axis], length, *shape[axis + 1 :])

        axis = rng.randrange(ndim)
        n, reduction = shape[axis], rng.choice(["sum", "sum", "max", "min"])
        dtype = ", dtype=a.dtype" * (reduction == "sum")
        order, cut = rng.sample(range(ndim), ndim), rng.randint(1, max(n - 1, 1))
        turned = [shape[order.index(k)] for k in range(ndim)]
        some = tuple(rng.sample(range(ndim), rng.randint(1, ndim)))
        picks = f"xp.asarray({[rng.randrange(-n, n) for _ in range(min(n, 9))]})"
        wider = (*shape[:axis], rng.choice([2, 3, 11]), *shape[axis:])
        forms = [
            lambda: f"({inner()} {rng.choice('+-*')} {inner()})",
            lambda: f"({inner()} {rng.choice('+-*')} {inner(resized(1))})",
            lambda: f"({inner()} - xp.{reduction}({inner()}, axis={some}, keepdims=True{dtype}))",
            lambda: f"({inner()} + xp.{reduction}({inner()}{dtype}))",
            lambda: f"xp.{reduction}({inner(wider)}, axis={axis}{dtype})" if ndim < 4 else inner(),
            lambda: f"xp.roll({inner()}, {rng.randint(-3, 3)}, axis={rng.choice([axis, None])})",
            lambda: f"xp.flip({inner()}, axis={axis})",
            lambda: f"xp.permute_dims({inner(turned)}, {tuple(order)})",
            lambda: f"xp.reshape({inner(shape[::-1])}, {shape})",
            lambda: f"xp.diff({inner(resized(n + 1))}, axis={axis})",
            lambda: f"{inner(resized(n + 2))}[{':, ' * axis}1:-1, ...]",
            lambda: f"xp.where(xp.any({inner()} > 1, axis={axis}, keepdims=True), {inner()}, 2)",
            lambda: (
                f"({inner()} + xp.astype(xp.arg{rng.choice(['min', 'max'])}({inner()}, "
                f"axis={axis}, keepdims=True), a.dtype))"
            ),
        ]
        if n > 1:
            parts = lambda: f"[{inner(resized(cut))}, {inner(resized(n - cut))}]"  # noqa: E731
            forms.append(lambda: f"xp.concat({parts()}, axis={axis})")
        if n % 2 == 0:
            counts = tuple(1 + (k == axis) for k in range(ndim))
            forms.append(lambda: f"xp.repeat({inner(resized(n // 2))}, 2, axis={axis})")
            forms.append(lambda: f"xp.tile({inner(resized(n // 2))}, {counts})")
        if n <= 9:
            forms.append(lambda: f"xp.take({inner()}, {picks}, axis={axis})")
        if n <= 3 and ndim > 1:
            rest = shape[:axis] + shape[axis + 1 :]
            forms.append(
                lambda: f"xp.stack([{', '.join(inner(rest) for _ in range(n))}], axis={axis})"
            )
        if not self.is_standard:
            forms.append(lambda: f"{inner()}.copy()")
            forms.append(lambda: f"({inner()} + np.arange({shape[-1]}).astype(a.dtype))")
            if n > 5:
                widths = [(1, 2) if k == axis else (0, 0) for k in range(ndim)]
                mode = rng.choice(["constant", "edge", "wrap", "reflect", "symmetric"])
                forms.append(lambda: f"np.pad({inner(resized(n - 3))}, {widths}, {mode!r})")
            if ndim > 1:
                forms.append(lambda: f"np.subtract.outer({inner(shape[:1])}, {inner(shape[1:])})")
            if n <= 9:
                forms.append(lambda: f"{inner()}[{':, ' * axis}{picks}]")
        return rng.choice(forms)()

    def statement(self, name):
        rng = self.rng
        shape = tuple(n - rng.choice([0, 0, 0, 1, 2]) for n in self.shape)
        shape = rng.choice([shape, self.shape, (*shape[:-1], 1), (1, *shape[1:])])
        target, value = self.place(shape), self.expression(shape, rng.randint(1, 3))
        element = f"{rng.choice('abc')}[{', '.join(str(rng.randrange(n)) for n in self.shape)}]"
        mask = f"m = {self.expression(shape, 1)} > 1"
        others = [self.expression(shape, 1) for _ in range(2)]
        return rng.choice(
            [
                f"{name} = {value}",
                f"{name} = {value}",
                f"{name} = {target}",
                f"{target}[...] = {value}",
                f"{target} {rng.choice('+-')}= {value}",
                f"{element} += xp.max({value})",
                f"{target} -= {element}",
                f"{mask}; {target}[m] = 2; del m",
                f"{mask}; u, v = {others[0]} + 0, {others[1]} + 0; "
                f"{target}[m] = u[m] * 2 - v[m]; del m, u, v",
                f"{mask}; {target} += xp.sum({value}[m], dtype=a.dtype); del m",
            ]
        )


def arguments(xp, seed, shape, dtype):
    """Three arrays, which may be one array or views of one."""
    rng = np.random.default_rng(seed)

    def fresh(own):
        values = rng.standard_normal(own) if "float" in dtype else rng.integers(-3, 4, own)
        return xp.asarray(values.astype(dtype))

    a, b, c, wide = *map(fresh, [shape] * 3), fresh((*shape[:-1], 2 * shape[-1]))
    turned = xp.permute_dims(fresh(shape[::-1]), tuple(range(len(shape)))[::-1])
    choices = [
        [a, b, c],
        [a, a, c],
        [wide[..., ::2], wide[..., 1::2], c],
        [turned, b[::-1, ...], c],
    ]
    # Only for contiguous floats is the order of additions promised.
    return choices[seed % 2 if "float" in dtype else seed % 4]


def check(xp, seed, shape, dtype, length, **options):
    program = Program(seed, shape, dtype, length, **options)
    try:
        report = compare(program.function, lambda: arguments(xp, seed, shape, dtype))
        assert launches(report) >= 1
        assert xp is not np or not breaks(report)
        return report
    except Exception as error:
        error.add_note(f"seed {seed}:\n{program.source}")
        raise


SHAPES = [(14,), (6, 8), (4, 3, 6), (8, 37), (3, 20, 5)]
