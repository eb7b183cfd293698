"""A tiny case for each family of Metal kernels, which has to agree with MLX's own operations."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np

from ....namespaces.mlx._core import interop
from ...ir.graph import Graph
from ...ir.maps import BOOL, INDEX, Access, index, packed, part
from ...ir.nodes import Node
from ...ir.operations import STANDARD, weight
from ...plan.dispatches import Dispatch, dispatches
from ...plan.plans import plan
from ..base import Launch
from ..passes import GPUTarget, Interpreted, Series
from .arranging import Own, Placing, arranged

Case: TypeAlias = Callable[[Graph, Access, Access], list[Node]]
"""From two float32 matrices, some values. It may also write to them."""

_SHAPE, _COMPLEX = (9, 300), np.dtype(np.complex64)


def _stencils(graph: Graph, x: Access, y: Access) -> list[Node]:
    inner, left = (x.moved(_SHAPE, index((slice(1, -1), s))) for s in (slice(1, None), slice(-1)))
    step = graph.compute("multiply", graph.load(left), graph.constant(0.3, x.dtype))
    graph.write(inner, graph.compute("subtract", graph.load(inner), step))
    other = graph.load(y)
    rolled = graph.joined([graph.view(other, part(1, *ends)) for ends in ((7, None), (0, 7))], 1)
    whole = graph.cast(graph.compute("multiply", rolled, graph.constant(2**40, x.dtype)), INDEX)
    z = graph.compute("multiply", graph.cast(other, _COMPLEX), graph.constant(1 - 2j, _COMPLEX))
    return [whole, z, graph.compute("less", rolled, other, dtype=BOOL)]


def _functions(graph: Graph, x: Access, y: Access) -> list[Node]:
    a, b = (graph.load(each.moved(_SHAPE, part(0, 0, 1))) for each in (x, y))
    above_one = graph.compute("add", a, graph.constant(1, x.dtype))
    total = a
    for name, op in STANDARD.items():
        if (weight(name) > 1 or name == "sqrt") and op.arity < 3:
            value = graph.compute(name, *(above_one if name == "acosh" else a, b)[: op.arity])
            total = graph.compute("add", total, graph.compute("abs", value))
    return [total]


def _reductions(graph: Graph, x: Access, y: Access) -> list[Node]:
    a = graph.load(x)
    shifted = graph.compute("subtract", a, graph.reduce("maximum", a, (1,)))
    whole = graph.cast(graph.compute("multiply", a, graph.constant(2**40, x.dtype)), INDEX)
    return [
        graph.compute("divide", shifted, graph.reduce("add", shifted, (1,))),
        graph.reduce("add", whole, (0, 1)),
    ]


FAMILIES: dict[str, Case] = {
    "stencils": _stencils,
    "functions": _functions,
    "reductions": _reductions,
}


def fault(target: GPUTarget, case: Case) -> str | None:
    def own(dispatch: Dispatch, arrays: list[Any]) -> Launch:
        slots = {r.access.slot for k in dispatch for r in k.inputs + k.outputs if r.space >= 0}
        arrangement = arranged(dispatch, Placing.of(arrays, slots, slots))
        assert arrangement is not None
        return Own(arrangement, Series(()))

    actual = _results(target, case, own)
    expected = _results(target, case, lambda dispatch, _: Interpreted(target, dispatch))
    for found, right in zip(actual, expected, strict=True):
        is_exact = right.dtype.kind not in "fc"
        if (wrong := found != right if is_exact else ~np.isclose(found, right, 1e-5, 1e-7)).any():
            return f"{found[wrong][0]} where MLX gives {right[wrong][0]}"
    return None


def _results(
    target: GPUTarget, case: Case, prepared: Callable[[Dispatch, list[Any]], Launch]
) -> Iterable[Any]:
    values = np.random.default_rng(0).uniform(0.1, 0.9, (2, *_SHAPE)).astype(np.float32)
    graph = Graph(target.traits)
    wanted = case(graph, *(graph.buffer(packed(x.dtype, x.shape)) for x in values))
    planned = plan(graph, wanted, ((0, 0), (1, 0)), (), {})
    results = [*map(target.xp.asarray, values), *(target.empty(x.form()) for x in wanted)]
    arrays = results + [None] * planned.temporaries
    for batch in planned.batches:
        for slot, form in batch.made:
            arrays[slot] = target.empty(form)
        for dispatch in dispatches(batch.kernels):
            prepared(dispatch, arrays).run(arrays, [], [])
    return [interop.to_numpy(x, None) for x in results]
