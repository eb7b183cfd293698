"""Random functions that mix names, views, attributes, helpers and loops, for the tests of runs."""

import random
from types import SimpleNamespace

import numpy as np

from fusing import defined

_NAMES = "x", "y", "a", "b"
_INDICES = "1:", ":-1", "::-1", "at", "n:n + 5", "..."
_PARTS = "1:", ":5", "at", "n:n + 5"


class RunProgram:
    """Each name holds six integers, or six by six. A line may still raise."""

    def __init__(self, seed):
        self._rng, self._helpers = random.Random(seed), []
        self.shape = [(6,), (6, 6)][seed % 2]
        lines = [self._function(f"helper{n}", 3, "return {}") for n in range(2)]
        self.source = "\n".join([*lines, self._function("program", 7, "return {}, a, b, k")])
        self.function = defined(self.source, "program", {"np": np})

    def arguments(self):
        x, y, u = np.random.default_rng(0).integers(-9, 9, (3, *self.shape))
        box = SimpleNamespace(u=u.copy(), t=1, at=slice(1, None), items=[x, u])
        return x, y.copy(), box, 1

    def _function(self, name, length, ending):
        lines = ["a = x + 1", "b = y", "k = 2", "at = box.at"]
        lines += [line for _ in range(length) for line in self._statement(True)]
        body = "\n    ".join([*lines, ending.format(self._array(1))])
        self._helpers.append(name)
        return f"def {name}(x, y, box, n):\n    {body}"

    def _place(self):
        return self._rng.choice([*_NAMES, *_NAMES, "box.u", "box.items[1]"])

    def _array(self, depth):
        choice, inner = self._rng.choice, lambda: self._array(depth - 1)
        ways = [self._place, self._place, lambda: f"{self._place()}[::-1]"]
        if depth:
            ways += [
                lambda: f"({inner()} {choice('+-*')} {inner()})",
                lambda: f"({inner()} {choice('+-*')} {self._scalar()})",
                lambda: f"{inner()}{choice(['.copy()', '.T', '[...]', '.astype(int)'])}",
                lambda: f"np.{choice(['asarray', 'zeros_like', 'flip', 'abs'])}({inner()})",
                lambda: f"np.roll({inner()}, 1, 0)",
                lambda: f"{inner()}.reshape(-1).reshape(x.shape)",
                lambda: f"({inner()} if n > 1 else {inner()})",
            ]
            ways += [lambda h=h: f"{h}({inner()}, {inner()}, box, n)" for h in self._helpers]
        return choice(ways)()

    def _element(self):
        return f"{self._place()}[{', '.join(self._rng.choice('0n3') for _ in self.shape)}]"

    def _scalar(self):
        choice = self._rng.choice
        return choice(["3", "k", "n", "box.t", self._element(), f"{self._place()}.sum()"])

    def _statement(self, may_nest):
        choice, name, op = self._rng.choice, self._rng.choice(_NAMES), self._rng.choice("+-*")
        ways = [
            lambda: f"{name} = {self._array(2)}",
            lambda: f"{name} = {self._array(0)}",
            lambda: f"{self._place()} {op}= {self._array(2)}",
            lambda: f"{self._place()} {op}= {self._scalar()}",
            lambda: f"{self._place()}[{choice(_PARTS)}] {op}= {self._array(1)}[{choice(_PARTS)}]",
            lambda: f"{self._place()}[{choice(_INDICES)}] = {self._scalar()}",
            lambda: f"{self._element()} {choice(['', op])}= {self._scalar()}",
            lambda: f"{name}, {self._place()} = {self._array(1)}, {self._array(1)}",
            lambda: f"box.u = {self._array(1)}",
            lambda: f"{choice(['k', 'box.t'])} {choice(['', '+'])}= {self._scalar()}",
            lambda: choice(["list()", f"{self._array(1)}.tolist()", "n = 1 - n % 2"]),
        ]
        if may_nest and self._rng.random() < 0.1:
            row = f"{self._place()}[{choice(['i', '-i', 'i:', ':i', 'i - n'])}]"
            return ["for i in range(6):", f"    {row} {op}= {self._array(1)}[i]"]
        if may_nest and self._rng.random() < 0.2:
            head = choice(["for _ in range(3):", "for _ in range(15):", "for b in box.items:"])
            return [head, *(f"    {self._statement(False)[0]}" for _ in range(2))]
        return [choice(ways)()]
