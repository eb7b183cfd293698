"""The rules for `einsum` and its kin, where they are elementwise work and a short sum."""

import itertools
import math
import re
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from .. import costs
from ..ir.graph import Graph
from ..ir.maps import Move, Shape, index
from ..ir.nodes import Node
from ..trace.classes import INTEGERS
from ..trace.errors import SILENT
from ..trace.recorder import Recorder
from ..trace.step import Break, Step, broadcast
from .arguments import Call, OnNumPy, axes_of, order_of, small
from .base import UNUSUAL_FORM
from .indexing import shape_of
from .registry import Role, register

_LABELS = re.compile(r"\.\.\.|[A-Za-z]")
_LONG = "NumPy's own loops are as fast for such a sum"


@register("einsum", Role.COMPUTE)
class Einsum(OnNumPy):
    is_positional, arrays, names = False, 2, ("subscripts",)
    price = costs.Price(2000, element=2)

    def is_wanted(self, recorder: Recorder, args: Sequence[Any]) -> bool:
        return recorder.wants(args[1:2]) or recorder.wants(args[2:3]) or recorder.wants(args[3:4])

    def call(self, recorder: Recorder, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if options or not 3 <= len(args) <= 5 or type(args[0]) is not str:
            return self._refuse(recorder)
        return self.recorded(recorder, args[1:], args[:1], {})

    def value(self, step: Step, call: Call) -> Node:
        graph, places, text = step.graph, range(len(step.operands)), call["subscripts"]
        if any(step.is_scalar(n) or not step.is_plain(n) for n in places):
            raise Break(UNUSUAL_FORM)
        given = list(map(step.node, places))
        example = call.without_first().tried(text, *map(small, given))
        if example.dtype.kind == "b" or not example.ndim:
            raise Break(UNUSUAL_FORM)
        labels, kept = _parsed(text, [len(x.shape) for x in given])
        factors = _factors(graph, [graph.cast(x, example.dtype) for x in given], labels, kept)
        if 0 in (shape := broadcast(*(x.shape for x in factors))):
            raise Break("it is given an array that is empty")
        step.check_size(math.prod(shape))
        place, graph.place = graph.place, SILENT
        if math.prod(summed := shape[len(kept) :]) <= costs.WRITTEN_OUT_TERMS:
            node = _written_out(graph, factors, summed)
        elif any(isinstance(x, Node) and x.size == math.prod(shape) for x in step.operands):
            products = reduce(partial(graph.compute, "multiply"), factors)
            node = graph.reduce("add", products, tuple(range(len(kept), len(shape))))
            node = graph.view(node, index((..., *[0] * len(summed))))
        else:
            raise Break(_LONG)
        graph.place, step.check = place, _make_strict
        return graph.laid_out(node, order_of(step, example))


class _Product(OnNumPy):
    """A product of floats that has few terms, for which BLAS is slow or is not called at all."""

    arrays, is_positional, price = 2, False, costs.Price(3000, element=2)
    least_axes = 1
    """Of the operand that has more."""

    def call(self, recorder: Recorder, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        shapes = list(map(shape_of, args[:2]))
        is_short = min(map(math.prod, shapes)) <= costs.SMALL_MATRIX
        if not (is_short and max(map(len, shapes)) >= self.least_axes):
            return self._refuse(recorder, _LONG)
        return super().call(recorder, args, options)

    def value(self, step: Step, call: Call) -> Node:
        graph, a, b = step.graph, step.node(0), step.node(1)
        dtype = call.tried(small(a), small(b)).dtype
        pairs = dict(zip(*self._summed(call, len(a.shape), len(b.shape)), strict=True))
        if dtype.kind != "f" or any(a.shape[i] != b.shape[j] for i, j in pairs.items()):
            raise Break(UNUSUAL_FORM)
        summed = tuple([a.shape[i] for i in sorted(pairs)])
        terms, partners = math.prod(summed), {j: f"a{i}" for i, j in pairs.items()}
        if terms > costs.WRITTEN_OUT_TERMS:
            raise Break(_LONG)
        labels = [[f"a{i}" for i in range(len(a.shape))]]
        labels.append([partners.get(j, f"b{j}") for j in range(len(b.shape))])
        if not (kept := [x for own in labels for x in own if x not in partners.values()]):
            raise Break(UNUSUAL_FORM)
        step.check_size(a.size * b.size // terms**2)
        factors = _factors(graph, [graph.cast(x, dtype) for x in (a, b)], labels, kept)
        place = graph.place
        if not _reports_errors(call, small(a, dtype), small(b, dtype)):
            graph.place, step.check = SILENT, _make_strict
        node, graph.place = _written_out(graph, factors, summed), place
        return graph.laid_out(node, ())

    def _summed(self, call: Call, first: int, second: int) -> tuple[Shape, Shape]:
        """The axes of each operand, given how many they have."""
        raise NotImplementedError


@register("dot", inputs=2)
class Dot(_Product):
    least_axes = 3  # For fewer it is one call of BLAS, and not one for each element.

    def value(self, step: Step, call: Call) -> Node:
        first, second = (len(x.shape) for x in step.operands)
        if first >= 2 and second > 2 and np.lib.NumpyVersion(np.__version__) >= "2.6.0.dev0":
            raise Break("NumPy warns that it is deprecated")
        return super().value(step, call)

    def _summed(self, call: Call, first: int, second: int) -> tuple[Shape, Shape]:
        return (first - 1,), (max(second - 2, 0),)


@register("tensordot", Role.COMPUTE)
class TensorDot(_Product):
    names = ("axes",)

    def _summed(self, call: Call, first: int, second: int) -> tuple[Shape, Shape]:
        if type(axes := call.get("axes", 2)) in INTEGERS:
            axes = [*range(-axes, 0)], [*range(axes)]
        if type(axes) not in (tuple, list):
            raise Break(UNUSUAL_FORM)
        return axes_of(axes[0], first), axes_of(axes[1], second)


def _reports_errors(call: Call, *examples: Any) -> bool:
    """Whether NumPy warns of an overflow in a product, which depends on its version."""
    try:
        with np.errstate(over="raise"):
            call.unguarded(*[np.full_like(x, np.finfo(x.dtype).max) for x in examples])
    except FloatingPointError:
        return True
    return False


def _make_strict(recorder: Recorder, operands: tuple[Any, ...]) -> None:
    """NumPy reports no error for `einsum`. A strict flush finds out whose errors it has met."""
    recorder.is_strict = True


def _parsed(text: str, ranks: list[int]) -> tuple[list[list[str]], list[str]]:
    """The labels of each operand and of the result, for subscripts that NumPy has taken."""
    left, arrow, right = text.partition("->")
    terms = list(map(_LABELS.findall, left.split(",")))
    counts = [rank - len(term) + 1 for term, rank in zip(terms, ranks, strict=True)]
    most = max((n for n, term in zip(counts, terms, strict=True) if "..." in term), default=0)
    letters = [x for term in terms for x in term if x != "..."]
    single = sorted(x for x in letters if letters.count(x) == 1)

    def spelled(term: list[str], count: int) -> list[str]:
        hidden = [str(n) for n in reversed(range(count))]
        return [label for x in term for label in (hidden if x == "..." else [x])]

    labels = list(map(spelled, terms, counts))
    if any(len({*own}) < len(own) for own in labels):
        raise Break("it takes a diagonal")
    return labels, spelled(_LABELS.findall(right) if arrow else ["...", *single], most)


def _factors(
    graph: Graph, given: list[Node], labels: list[list[str]], kept: list[str]
) -> list[Node]:
    """The operands, with the result's axes and then those that are summed."""
    every = [*dict.fromkeys(itertools.chain(kept, *labels))]
    return [_aligned(graph, x, own, every) for x, own in zip(given, labels, strict=True)]


def _aligned(graph: Graph, x: Node, own: list[str], every: list[str]) -> Node:
    """With an axis for every label."""
    axes = tuple([own.index(label) for label in every if label in own])
    x = graph.view(x, Move("call", (np.transpose, (axes,), ())))
    return graph.view(x, index(tuple([slice(None) if label in own else None for label in every])))


def _written_out(graph: Graph, factors: list[Node], summed: tuple[int, ...]) -> Node:
    def at(places: tuple[int, ...], x: Node) -> Node:
        lengths = x.shape[len(x.shape) - len(places) :]
        return graph.view(x, index((..., *[n % k for n, k in zip(places, lengths, strict=True)])))

    total = graph.constant(0, factors[0].dtype)
    for places in np.ndindex(summed):
        term = reduce(partial(graph.compute, "multiply"), [at(places, x) for x in factors])
        total = graph.compute("add", total, term)
    return total
