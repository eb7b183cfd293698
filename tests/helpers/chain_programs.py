"""Seeded random programs of chains, views and overlapping writes."""

import random

import numpy as np

import prismo

from fusing import compare, defined

BINARY = ["{} + {}", "{} - {}", "{} * {}", "xp.maximum({}, {}) + 0", "xp.where({} > 2, {}, 1)"]


class Program:
    """Source for a function of three arrays. Each name's shape is known, so every line is valid."""

    def __init__(self, seed, shape, length, *, with_breaks=False, shifts_only=False):
        self.rng, self.shifts_only = random.Random(seed), shifts_only
        self.shapes = dict.fromkeys("abc", shape)
        self.lines = ["a += 1"]
        for n in range(length):
            self.lines.append(self.statement(f"t{n}", with_breaks))
        kept = self.rng.sample(sorted(self.shapes), 3)
        body = "\n    ".join([*self.lines, f"return {', '.join(kept)}"])
        self.source = f"def program(a, b, c):\n    xp = prismo.namespace_of(a)\n    {body}"
        self.function = defined(self.source, "program", {"prismo": prismo})

    def part(self, shape, may_broadcast):
        """A view with this shape, or one that broadcasts to it."""
        rng = self.rng
        names = [n for n, own in self.shapes.items() if min(np.subtract(own, shape)) >= 0]
        name, key = rng.choice(names), []
        for wanted, length in zip(shape, self.shapes[name], strict=True):
            if may_broadcast and not self.shifts_only and rng.random() < 0.1:
                wanted = 1
            step = 1 if self.shifts_only else rng.choice([1, 1, 1, 1, -1, 2])
            step = 1 if (wanted - 1) * step >= length else step
            reach = (wanted - 1) * abs(step)
            low = rng.randint(0, length - 1 - reach)
            key.append(
                f"{low}:{low + reach + 1}:{step}"
                if step > 0
                else f"{low + reach}:{low - 1 if low else ''}:-1"
            )
        is_whole = self.shapes[name] == shape and rng.random() < 0.6
        return name if is_whole else f"{name}[{', '.join(key)}]"

    def expression(self, shape, depth, may_broadcast=False):
        if depth == 0:
            return self.part(shape, may_broadcast)
        other = self.expression(shape, self.rng.randrange(depth), True)
        other = self.rng.choice([other, other, other, "3"])
        first = self.expression(shape, depth - 1, may_broadcast)
        formula = self.rng.choice(BINARY[:-1] if other == "3" else BINARY)
        return f"({formula.format(first, other)})"

    def statement(self, name, with_breaks):
        rng = self.rng
        shape = tuple(n - rng.choice([0, 0, 1, 2]) for n in self.shapes["a"])
        shape = rng.choice([shape, self.shapes["a"], self.shapes[rng.choice(list(self.shapes))]])
        kind = rng.choice(["new", "new", "view", "set", "update", "update", "break"])
        value = self.expression(shape, rng.randint(kind == "new", 2), kind in ("set", "update"))
        target = self.part(shape, False)
        if kind == "set":
            return f"{target}[...] = {value}"
        if kind == "update":
            return f"{target} {rng.choice('+-*')}= {value}"
        self.shapes[name] = shape
        if kind == "break" and with_breaks:
            forms = ["xp.roll({}, 1)", "xp.flip({})", "{0} - xp.max({0})", "xp.asarray({})"]
            return f"{name} = {rng.choice(forms).format(value)}"
        return f"{name} = {target if kind == 'view' else value}"


def arguments(xp, seed, shape, dtype):
    """Three arrays in assorted layouts, which may be one array or views of one."""
    rng = np.random.default_rng(seed)
    a, b, c = (xp.asarray(rng.integers(-3, 4, shape).astype(dtype)) for _ in range(3))
    wide = xp.asarray(rng.integers(-3, 4, (*shape[:-1], 2 * shape[-1])).astype(dtype))
    turned = xp.asarray(rng.integers(-3, 4, shape[::-1]).astype(dtype)).T
    choices = [
        [a, b, c],
        [a, b, c],
        [a, a, c],
        [wide[..., ::2], wide[..., 1::2], c],
        [wide[..., : shape[-1]], b, wide[..., 1 : shape[-1] + 1]],
        [turned, b[::-1], c],
    ]
    return choices[seed % len(choices)]


def check(xp, program, seed, shape, dtype):
    try:
        return compare(program.function, lambda: arguments(xp, seed, shape, dtype))
    except Exception as error:
        error.add_note(f"seed {seed}:\n{program.source}")
        raise
