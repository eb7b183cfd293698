"""Random programs of loops, branches and helpers, on numbers of every class and small arrays.

Each statement is tried as it is made, and kept if Python can run it once. So a program goes far,
and its overflows, divisions by zero and stray indices come in the middle of its turns.
"""

import math
import random
import warnings
from types import SimpleNamespace

import numpy as np

N = 12
WHOLE = "i1 i2 i4 i8 u1 u2 u4 u8".split()
DTYPES = ["b1", *WHOLE, "f4", "f8", "c8", "c16"]
HELPERS = """\
import math
import numpy as np
SCALE = 0.75
def clamp(x, low=-40, *, high=40):
    if x < low:
        return low
    return high if x > high else x
def total(v, n):
    s = 0
    for k in range(n):
        s += v[k]
    return s
def nudge(v, k, by):
    for m in range(2):
        v[k - m] += by / (m + 1)
    return v[k], k
"""


def arguments(seed):
    rng = np.random.default_rng(seed)
    values = {f"a_{x}": (rng.random(N) * 9 - 3 * (x[0] != "u")).astype(x) for x in DTYPES}
    values["a_b1"] = rng.random(N) < 0.5
    for name in "a_c8", "a_c16":
        values[name] += 1j * rng.normal(size=N)
    values["A"], values["B"] = rng.normal(size=(2, N, N))
    values["v"] = values["A"].ravel()[3 : 3 + 2 * N : 2]  # It overlaps.
    values["box"] = SimpleNamespace(t=0.5, count=0, w=rng.random(N))
    return values


class Generator:
    def __init__(self, seed, has_arrays):
        self.random, self.has_arrays = random.Random(seed), has_arrays
        self.scope = arguments(seed) | {"np": np, "math": math, "i": 2, "j": 3}
        exec(HELPERS, self.scope)
        self.numbers = {"n0": 3, "n1": -7, "x0": 0.0, "x1": 1.5, "z0": 0.5j, "b0": True}
        self.scope |= self.numbers
        self.vectors = []
        self.dtypes = ["i8", "f8", *self.random.sample(DTYPES, 3)]

    def one_of(self, *choices):
        """A text, in which each {name} is made by the method of that name."""
        text = self.random.choice(choices)
        while "{" in text:
            head, _, rest = text.partition("{")
            name, _, tail = rest.partition("}")
            text = head + getattr(self, name)() + tail
        return text

    def nested(self, leaves, *forms):
        self.depth += 1
        is_leaf = self.depth > 3 or self.random.random() < 0.15 * self.depth
        text = self.one_of(*(leaves if is_leaf else forms))
        self.depth -= 1
        return text

    def typed(self, kinds):
        return "a_" + self.random.choice([x for x in self.dtypes if x[0] in kinds])

    def index(self):
        return self.one_of("i", "j", "-1", "0", "i - j", f"(i + j) % {N}", "-i", "n0 % 5", "j - 1")

    def whole(self):
        leaves = "i", "j", "n0", "n1", "3", "-2", "100", self.typed("iu") + "[{index}]", "len(v)"
        return self.nested(
            leaves,
            *(f"({{whole}} {op} {{whole}})" for op in "+ - * // % & | ^".split()),
            *("({whole} << j)", "({whole} >> (i % 9))", "({whole} ** (j % 4))", "(-{whole})"),
            *("(~{whole})", "abs({whole})", "min({whole}, {whole})", "int({real})"),
            *("round({real})", "math.floor({real})", "divmod({whole}, {whole})[1]"),
            *("({whole} if {test} else {whole})", "({whole} + {test})", "np.int16({whole})"),
            *("np.maximum({whole}, {whole})", "(1, 2, -3)[i % 3]", "({whole} or {whole})"),
        )

    def real(self):
        leaves = "x0", "x1", "0.1", "2.5", "SCALE", "box.t", "A[{index}, {index}]", "v[{index}]"
        small = ["{vector}.sum()", "({vector} @ {vector})", "np.dot({vector}, {vector})"]
        small += "np.max({vector})", "np.mean({matrix})", "np.linalg.norm({vector})"
        small += "np.std({vector})", "{matrix}[j:, 1:4].sum()", "np.trace({matrix})"
        return self.nested(
            (*leaves, self.typed("f") + "[{index}]"),
            *(f"({{real}} {op} {{real}})" for op in "+ - * / + - * // %".split()),
            *("({real} * {whole})", "({whole} / {whole})", "({real} ** 2)", "(-{real})"),
            *("(abs({real}) ** 0.7)", "max({real}, {real}, 0.5)", "float({whole})", "abs({z})"),
            *("math.sin({real})", "math.sqrt(abs({real}))", "math.atan2({real}, {real})"),
            *("np.exp({real})", "np.sqrt({real})", "np.log({real})", "np.float32({real})"),
            *("{z}.imag", "clamp({real})", "total(v, j)", "({real} if {test} else {real})"),
            *small * self.has_arrays,
        )

    def z(self):
        return self.nested(
            ("z0", "(1 - 2j)", "complex(x1, i)", "a_c16[{index}]", self.typed("fc") + "[j] * 1j"),
            *(f"({{z}} {op} {{z}})" for op in "+ - * /".split()),
            *("({z} * {real})", "({real} - {z})", "({z} ** 2)", "np.exp({z})", "(-{z})"),
        )

    def test(self):
        return self.nested(
            ("b0", "(i < j)", "(i % 3 == 0)", "a_b1[{index}]"),
            *("({real} < {real})", "({whole} >= {whole})", "({whole} != {real})", "(not {test})"),
            *("({test} and {test})", "({test} or {test})", "(0 < {real} <= 3)", "({z} == {z})"),
            "math.isnan({real})",
        )

    def place(self):
        return self.one_of("A[{index}]", "B[:, {index}]", "v[:]", "box.w[::-1]", "B[j, ::-1]")

    def vector(self):
        return self.nested(
            ("{place}", "{place}", "a_f8", *self.vectors),
            *(f"({{vector}} {op} {{vector}})" for op in "+ - * /".split()),
            *("({real} * {vector})", "({vector} ** 2)", "np.tanh({vector})", "abs({vector})"),
            *("np.where({vector} > 0, {vector}, 0.5)", "np.minimum({vector}, 1)", "(A @ {vector})"),
            *("{matrix}.sum(axis=0)", "np.sum({matrix}, axis=1)", "np.roll({vector}, j - 4)"),
            *("{vector}.copy()", "{vector}[a_i8]", "({vector} % 1.5)", "np.sqrt({vector})"),
            *("np.cumsum({vector})", "np.clip({vector}, -1, {real})", "({vector} ** -1.5)"),
            *("{matrix}[a_i8, j]", "np.dot({matrix}.T, {vector})", "{matrix}.var(axis=0)"),
            "({vector} + " + self.typed("biuf") + ")",
            "({vector} * (" + self.typed("iu") + " // 2 + " + self.typed("biu") + "))",
        )

    def matrix(self):
        return self.nested(
            ("A", "B"),
            *("({matrix} * {vector})", "np.outer({vector}, {vector})", "({matrix} @ B.T)"),
            *("({matrix} - {vector}[:, None])", "np.cos({matrix})"),
            *(
                "({matrix}.T * {real})",
                "({matrix} + A.T)",
                "{matrix}[:, a_i8]",
                "np.diag({vector})",
            ),
        )

    def simple(self):
        self.depth = 0
        name = self.random.choice(["r0", "r1"])
        arrays = [f"{name} = {{vector}}", "{place} = np.sin({vector})", "{place} *= {vector} / 9"]
        arrays += "A[i, :j] -= {real} * B[j, :j]", "v[1:] += v[:-1] / 4", "v[:j] = {real}"
        arrays += "B[1:-1, 2:] = np.sin({matrix})[2:, :-2]", "B[B > 1] = B[B > 1] ** -1.5"
        arrays += "a_f4[:] = {vector}", "a_c16 *= {z}", "np.multiply({vector}, 0.5, out=v)"
        arrays += "A[[i, j]] = A[[j, i]]", "v[a_i8] += {vector}", "A[i, :2] = {real}, {whole}"
        arrays += "A[:, j] -= A[:, i] * {real}", "A[j:, j:] -= np.outer(A[j:, 0], A[i, j:]) / 9"
        return self.one_of(
            *("n0 = int({whole}) % 97", "n1 = {whole}", "n1 += {whole}", "x0 += {real}"),
            *("x1 = {real}", "x0, x1 = x1, {real}", "z0 = {z}", "b0 = {test}", "box.count += 1"),
            *("box.t = {real}", "A[{index}, {index}] = {real}", "v[{index}] -= {real}"),
            *("v[i], v[j] = v[j], v[i]", "x1, n0 = nudge(v, {index}, {real})", "A, B = B, A"),
            self.typed("iu") + "[{index}] = {whole}",
            self.typed("biufc") + "[{index}] = {real}",
            self.typed("iufc") + "[{index}] += {whole}",
            "a_c16[{index}] = {z}",
            *arrays * 2 * self.has_arrays,
        )

    def tried(self, make, form="{}"):
        while True:
            text = make()
            try:
                with warnings.catch_warnings(action="ignore"):
                    exec(form.format(text), self.scope)
            except (ArithmeticError, ValueError, TypeError, IndexError):
                self.scope |= arguments(0) | self.numbers
            else:
                return text

    def condition(self):
        self.depth = 1
        return self.test()

    def block(self, level, count):
        lines = []
        for _ in range(count):
            choice = self.random.random() if level < 3 else 1
            if choice < 0.15:
                lines += [f"if {self.tried(self.condition)}:", *self.inner(level)]
                lines += self.random.choice([[], ["    continue"], ["else:", *self.inner(level)]])
            elif choice < 0.3:
                lines += self.loop(level)
            else:
                lines.append(line := self.tried(self.simple))
                self.vectors += [line[:2]] * (line[0] == "r" and level == 0)
        return lines

    def inner(self, level):
        return [f"    {line}" for line in self.block(level + 1, self.random.randint(1, 2))]

    def loop(self, level):
        head = self.one_of(
            *("for j in range(i % 4):", "for j in range(5, 0, -2):", "for j in (1, 4):"),
            *[f"for j in range({N}):", f"for j in range({N - 1}, i // 2, -1):"] * 2,
            *("for j, x1 in enumerate(v[:3]):", "for j in reversed(range(3)):"),
            "for j, (x1, n1) in enumerate(zip(reversed(a_f8), a_i8[:2]), 1):",
            f"m{level} = 0\nwhile m{level} < 3:\n    m{level} += 1",
        )
        lines = [*head.split("\n"), *self.inner(level)]
        if self.random.random() < 0.4:
            lines += f"    if {self.tried(self.condition)}:", "        break"
            lines += ["else:", *self.inner(level)] * self.random.randint(0, 1)
        return lines


def source(seed, has_arrays):
    """A module whose `program` gives its error, if any, and all its variables."""
    generator = Generator(seed, has_arrays)
    numbers = generator.numbers | {"i": 0, "j": 3, "r0": None, "r1": None}
    head = generator.one_of(f"for i in range({N}):", "for i, x1 in enumerate(box.w):")
    return "\n".join(
        [
            HELPERS,
            f"def program({', '.join(arguments(0))}):",
            *(f"    {name} = {value}" for name, value in numbers.items()),
            "    errors = []",
            "    for _ in [0, 1, 2]:",
            "        try:",
            f"            {head}",
            *(f"                {line}" for line in generator.block(0, 6)),
            "        except (ArithmeticError, ValueError, TypeError, IndexError) as error:",
            f"            errors.append((repr(error), {', '.join(list(numbers)[:8])}))",
            f"    return errors, A, {', '.join(numbers)}\n",
        ]
    )
