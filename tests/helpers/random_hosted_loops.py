"""Random loops over a device's elements, of operations that every device rounds alike."""

import math
from types import SimpleNamespace

import numpy as np

import random_loops
from random_loops import N

HELPERS = random_loops.HELPERS + "def twice(x):\n    return 2 * x\n"


def arguments(xp, seed, dtypes):
    """`A` and `B` have the last dtype."""
    given = random_loops.arguments(seed)
    values = {f"a_{x}": xp.asarray(given[f"a_{x}"]) for x in dtypes}
    values["A"], values["B"] = xp.asarray(np.stack([given["A"], given["B"]]).astype(dtypes[-1]))
    values["v"] = values["A"].reshape(-1)[3 : 3 + 2 * N : 2]  # It overlaps.
    values["box"] = SimpleNamespace(t=0.5, count=0, w=values["B"][2])
    return values | {"xp": xp}


class Generator(random_loops.Generator):
    def __init__(self, xp, seed, dtypes):
        super().__init__(seed, False)
        self.dtypes, self.fresh = dtypes, lambda: arguments(xp, seed, dtypes)
        self.numbers = {"n0": 3, "n1": -7, "x0": 0.0, "x1": 1.5, "b0": True}
        self.scope = self.fresh() | self.numbers | {"math": math, "i": 2, "j": 3}
        exec(HELPERS, self.scope)

    def index(self):
        return self.one_of("i", "j", "-1", "0", "i - j", "-i", "n0 % 5", "a_i8[j]")

    def whole(self):
        return self.nested(
            ("i", "j", "n0", "n1", "3", "-2", self.typed("iu") + "[{index}]", "len(v)"),
            *(f"({{whole}} {op} {{whole}})" for op in "+ - * // % &".split()),
            *("(-{whole})", "abs({whole})", "min({whole}, {whole})", "int({real})"),
            *("({whole} if {test} else {whole})", "({whole} or {whole})", "({whole} >> 1)"),
        )

    def real(self):
        leaves = "x0", "x1", "0.1", "SCALE", "box.t", "A[{index}, {index}]", "v[{index}]"
        return self.nested(
            (*leaves, self.typed("f") + "[{index}]", "B[i][j]"),
            *(f"({{real}} {op} {{real}})" for op in "+ - * /".split()),
            *("({real} * {whole})", "({whole} / {whole})", "({whole} - {real})", "(-{real})"),
            *("max({real}, {real}, 0.5)", "float({real})", "math.sin({real})", "twice({real})"),
            *("xp.sqrt(abs({real}))", "clamp({real})", "total(v, j)", "xp.max(A[i, :4])"),
            "({real} if {test} else {real})",
        )

    def test(self):
        return self.nested(
            ("b0", "(i < j)", "(i % 3 == 0)", "(v[i] > 0)"),
            *("({real} < {real})", "({whole} >= {whole})", "({whole} > {real})", "(not {test})"),
            *("({test} and {test})", "({test} or {test})", "(0 < {real} <= 3)"),
        )

    def simple(self):
        self.depth = 1
        return self.one_of(
            *("n0 = int({whole}) % 97", "n1 = {whole}", "n1 += {whole}", "x0 += {real}"),
            *("x1 = {real}", "x0, x1 = x1, {real}", "b0 = {test}", "box.count += 1", "x1 = x0"),
            *("box.t = {real}", "A[{index}, {index}] = {real}", "v[{index}] -= {real}"),
            *("v[i], v[j] = v[j], v[i]", "x1, n0 = nudge(v, j, {real})", "A, B = B, A"),
            *("A[i, :j] -= {real} * B[j, :j]", "r0 = A[{index}]", "r1 = B[::-2, j] * {real}"),
            *("B[i] = A[:, j]", "x1 = v[{index}]", "r1 = A[1:, ::3]"),
            self.typed("iu") + "[{index}] = {whole}",
            self.typed("iuf") + "[{index}] += {whole}",
            "if i == 7: errors.append(str(v[j]))",
        )

    def tried(self, make, form="{}"):
        while True:
            try:
                exec(text := make(), self.scope)
            except (ArithmeticError, ValueError, TypeError, IndexError):
                self.scope |= self.fresh() | self.numbers
            else:
                return text

    def loop(self, level):
        head = self.one_of(
            *("for j in range(i % 4):", "for j in (1, 4):", "for x1 in v[:3]:"),
            "for j, (x1, n1) in enumerate(zip(reversed(v), a_i8[:2]), 1):",
            f"m{level} = 0\nwhile m{level} < 3:\n    m{level} += 1",
        )
        ending = [f"    if {self.tried(self.condition)}:", "        break", "else:"]
        lines = [*head.split("\n"), *self.inner(level)]
        return lines + (ending + self.inner(level)) * (self.random.random() < 0.4)


def source(xp, seed, dtypes):
    generator = Generator(xp, seed, dtypes)
    numbers = generator.numbers | {"i": 0, "j": 3, "r0": None, "r1": None}
    head = generator.one_of(f"for i in range({N}):", "for i, x1 in enumerate(box.w):")
    return "\n".join(
        [
            HELPERS,
            f"def program({', '.join(generator.fresh())}):",
            *(f"    {name} = {value}" for name, value in numbers.items()),
            "    errors = []",
            "    try:",
            f"        {head}",
            *(f"            {line}" for line in generator.block(0, 6)),
            "    except (ArithmeticError, ValueError, TypeError, IndexError) as error:",
            "        errors.append(repr(error))",
            f"    return errors, A, {', '.join(numbers)}\n",
        ]
    )
