"""Random nests of loops that compute their indices, for a compiler that leaves out checks.

The lengths, ends and offsets are arguments, so one build meets many cases: arrays that are just
long enough or just too short, that overlap or hold an infinity, and integers about to outgrow
64 bits. Conditions are mostly about the very indices that come after them.
"""

import random

import numpy as np

HELPERS = """\
import math
import numpy as np
def inside(x, n):
    return 0 <= x < n
def wrap(x, n):
    if x < 0:
        return x + n
    return x - n if x >= n else x
def step(x):
    x += 1
    return x
def window(v, at):
    s = 0.0
    for d in (-1, 0, 1):
        if v[at + d] > 3:
            return s
        s += v[at + d] * 2
    return s
"""
_VECTORS = "a", "b", "out"
_NUMBERS = "i", "j", "h", "k", "lo", "hi", "s", "x", "t", "n", "m", "p"


def arguments(seed, data):
    """The dtypes and layouts depend on `seed` alone. With `data` 0, there is room to spare."""
    kinds, r, rng = random.Random(seed), random.Random(data), np.random.default_rng(data)
    n, m = (r.choice([0, 2, 3, 5, 9, 17, 33, 33, 270]), r.choice([2, 3, 6])) if data else (9, 3)
    spare = [0, 0, 1, 2, 7 * n + 9, 7 * n + 9][r.choice([0, 0, 2, 4]) :] if data else [90]

    def length(least):
        return found if (found := least + r.choice(spare)) != 1 else 2

    def reals(*shape):
        x = rng.normal(size=shape) * 2
        if data and x.size and r.random() < 0.2:
            x.flat[rng.integers(x.size, size=2)] = r.choice([0, -0.0, 1e308, np.inf, np.nan])
        return x

    sizes, stride = [length(n) for _ in _VECTORS], kinds.choice([1, 1, 1, 2, -1])
    memory = reals(3, 2 * max(sizes) + 4)
    a, b, out = memory[0, ::stride][: sizes[0]], memory[1, : sizes[1]], memory[2, : sizes[2]]
    if data and r.random() < 0.25:
        out = memory[r.randint(0, 1), r.randint(0, 3) :][: sizes[2]]
    c = rng.integers(-(data % 3 == 1) * n, n + 1, length(n))
    dtype = np.dtype(kinds.choice("i1 u1 i4 u4 i8 u8".split()))
    g = rng.integers(0, 7, length(n)).astype(dtype)
    if g.size and data % 4 == 3:
        g[rng.integers(g.size)] = r.choice([np.iinfo(dtype).min, np.iinfo(dtype).max])
    A, B = (reals(length(n), min(length(m), 40)) for _ in range(2))
    p, q = (r.choice([-2, -1, 0, 0, 1, 1, 2, 3]), r.choice([-2, 1, 1, 2, 3])) if data else (1, 2)
    t = r.choice([0, 0, 5, 2**31, 2**53, 2**62, 2**63 - 40]) * r.choice([1, -1]) if data else 0
    if data % 8 == 7:
        p = r.choice([2**31 - 1, -(2**31), 2**32, 2**62, 2**63 - 2, -(2**63)])
    arrays = {"a": a, "b": b, "out": out, "c": c, "g": g, "A": A, "B": B}
    return arrays | {"n": n, "m": m, "p": p, "q": q, "t": t}


class Generator:
    def __init__(self, seed, is_independent):
        self.random, self.is_independent = random.Random(seed), is_independent
        self.counters, self.guarded, self.frozen = [], [], set()
        self.is_plain = seed % 2 == 0
        """Whether most indices go up evenly, and most statements run at every turn."""

    def one_of(self, *choices):
        """A text, in which each {name} is made by the method of that name."""
        text = self.random.choice(choices)
        while "{" in text:
            head, _, rest = text.partition("{")
            name, _, tail = rest.partition("}")
            text = head + getattr(self, name)() + tail
        return text

    def counter(self):
        return self.random.choice([*self.counters, *self.counters[-1:], "k"])

    def index(self):
        if self.guarded and self.random.random() < 0.5:
            return self.random.choice(self.guarded)
        weight = 10 if self.is_plain else 2
        return self.one_of(
            *["{counter}"] * 4 * weight,
            *["{counter} + 1", "{counter} - 1", "{counter} + {counter}", "{counter} + p"] * weight,
            *("{counter} - {counter}", "n - 1 - {counter}", "2 * {counter}", "{counter} * q"),
            *("{counter} * m + {counter}", "({index}) // 2", "({index}) % n", "({index}) % q"),
            *("({index}) >> 1", "({index}) & 3", "({index}) ^ 1", "abs({index})", "-{counter}"),
            *("min({index}, n - 1)", "max({index}, 0)", "c[{index}]", "g[{index}]", "p", "-1"),
            *("int({real})", "wrap({index}, n)", "({index} if {test} else {index})", "2"),
            *("len({vector}) - {counter}", "({index}) // q", "{counter} * {counter} % 7"),
            *("-3", "-{counter} - 1", "n // 2", "{counter} * -2 + n", "int(g[{counter}])"),
        )

    def column(self):
        inner = [x + change for x in self.counters[1:] for change in ("", "", " - 1", " + 1")]
        return self.one_of(*inner, "0", "-1", "-3", "({index}) % m", "p")

    def vector(self):
        return self.random.choice(_VECTORS[: 3 - self.is_independent])

    def element(self):
        written = ["out[i]", "A[i, {column}]"]
        others = ["out[{index}]", "A[{index}, {column}]", "A[{index}][{column}]"]
        return self.one_of(*written, *others * 2 * (not self.is_independent))

    def real(self):
        return self.one_of(
            *["{vector}[{index}]"] * 6,
            *["B[{index}, {column}]", "{element}", "x", "s", "0.5"] * 2,
            *("({real} + {real})", "({real} * {real})", "({real} - {real})", "({real} / {real})"),
            *("max({real}, {real})", "min({real}, {real}, 1)", "abs({real})", "{real} ** 2"),
            *("math.sqrt(abs({real}))", "({real} if {test} else 0)", "({index}) * 0.5"),
            *("window({vector}, {index})", "np.float32({real})"),
        )

    def end(self):
        return self.one_of("n", "n - 1", "len({vector})", "len({vector}) - 1", "B.shape[0]")

    def test(self):
        return self.one_of("{real} < {real}", "{real} > 0", "{bound}", "{bound}", "({index}) % 2")

    def bound(self):
        self.guarded.append(index := self.index())
        return self.one_of(
            *(f"0 <= {index} < {{end}}", f"{index} < {{end}}", f"{index} <= {{end}}"),
            *(f"{index} >= 0", f"{index} > -2", f"{index} != {{end}}", f"{index} == {{index}}"),
            *(f"({index} < 0 or {index} >= {{end}})", f"not {index} > {{end}}"),
            *(f"inside({index}, {{end}})", f"({index} > 0 and {{test}})", f"{{end}} > {index}"),
        )

    def simple(self):
        counter = self.counter()
        changes = [f"{counter} += 1", f"{counter} -= p", f"{counter} = step({counter})"]
        changes += "k = {index}", "k += {test}"
        carried = ["n -= 1", "a, b = b, a", "b = b[1:]", "a[{index}], a[i] = a[i], {real}"]
        carried += "c[{index}] = {index}", "g[{index}] += g[{index}]", "p += 1", "c[i] -= 1"
        while True:
            text = self.one_of(
                *["{element} = {real}", "{element} += {real}", "s += {real}", "x = {real}"] * 4,
                *("t += {index}", "t = t * 3 % 2**62 - ({index})", "t -= p", "t = -t", "s *= x"),
                *("t = max(t, t + ({index}))", "x = ({index}) / q", "t += t % 4 << (i & 63)"),
                *("t += {test}", "t += p", "t -= c[{index}]", "{element} *= {real}"),
                *changes,
                *carried * (not self.is_independent),
            )
            if text.split()[0] not in self.frozen:
                return text

    def block(self, level):
        lines, guarded = [], list(self.guarded)
        for _ in range(self.random.randint(1, 3 - (level > 1))):
            choice = self.random.uniform(0.12 * self.is_plain, 1) if level < 4 else 1
            if choice < 0.15:
                lines += f"if {self.test()}:", *self.inner(level)
                lines += ["else:", *self.inner(level)] if self.random.random() < 0.4 else []
            elif choice < 0.25:
                lines += f"if {self.test()}:", "    " + self.one_of("continue", "continue", "break")
            elif choice < 0.55 - 0.1 * level and len(self.counters) < 3:
                lines += self.loop(level)
            else:
                lines.append(self.simple())
        self.guarded = guarded
        return lines

    def inner(self, level):
        return [f"    {line}" for line in self.block(level + 1)]

    def head(self):
        """Each @ stands for its counter."""
        short = ["range(m)", "range(3)", "range(-1, 2)", "range(B.shape[1])", "range(m - 1, 0, -1)"]
        long = ["range({end})"] * 4 + ["range(1, {end})", "reversed(range({end}))"]
        long += "range({end}, -1, -1)", "range(0, {end}, q)", "range(p % 4, {end})", "range(-n, n)"
        if not self.counters and self.is_independent:
            return f"for @ in {self.one_of(*long)}:"
        near = ["range(i % 40)", "range(i + 1, min(n, 40))", "range(max(0, i - 2), min(n, i + 3))"]
        near += "range(p, p + 3)", "range(c[i] % 9, c[i + 1] % 9)", "range(i % 40, 0, -2)"
        ranges = [long, short + near, short][len(self.counters)]
        loops = [f"for @ in {x}:" for x in ranges]
        if self.counters:
            loops += [
                "@ = i % 40\nwhile @ > 0 and {real} > -1:\n    @ -= 1",
                "@ = 0\nwhile @ < m and {vector}[i + @] < 1:\n    @ += 1",
                "@ = 1\nwhile @ <= m:\n    @ *= 2",
                "lo, hi = 0, {end}\nwhile lo < hi:\n    @ = (lo + hi) // 2\n"
                "    if {vector}[@] < x:\n        lo = @ + 1\n    else:\n        hi = @",
            ][: 4 if len(self.counters) == 1 else 3]
        else:
            loops += "for @, x in enumerate({vector}):", "@ = -1\nwhile @ < {end}:\n    @ += 1"
        return self.one_of(*loops)

    def loop(self, level):
        name, head, frozen = "ijh"[len(self.counters)], self.head(), self.frozen
        if "while" in head or (self.is_independent and not self.counters):
            self.frozen = frozen | {name}
        self.counters.append(name)
        lines = [*head.replace("@", name).split("\n"), *self.inner(level)]
        if self.random.random() < 0.3:
            self.guarded.append(name)  # It is used after its loop.
        self.counters.pop()
        self.frozen = frozen
        return lines


def _module(lines):
    return "\n".join(
        [
            HELPERS,
            f"def program({', '.join(arguments(0, 0))}):",
            "    i = j = h = k = lo = hi = 0",
            "    s, x, failure = 0.0, 0.25, None",
            "    try:",
            *(f"        {line}" for line in lines),
            "    except (ArithmeticError, ValueError, IndexError, TypeError, Warning) as error:",
            "        failure = repr(error)",
            f"    return failure, a, b, {', '.join(_NUMBERS)}\n",
        ]
    )


def source(seed):
    """A module whose `program` gives its error, if any, and all its variables."""
    generator = Generator(seed, is_independent=seed % 3 == 2)
    while True:
        lines = generator.loop(0)
        if generator.is_independent:
            lines.insert(1, "    j = h = k = t = 0; s = x = 0.5")
        exec(text := _module(lines), scope := {})
        with np.errstate(all="ignore"):
            failure, *_ = scope["program"](**arguments(seed, 0))
        if failure is None and "".join(lines).count("[") >= 4 and len(text) < 2200:
            return text
