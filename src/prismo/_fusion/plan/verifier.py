"""What must hold after each pass. The tests check it for every plan that they make."""

from collections.abc import Iterable, Sequence

import numpy as np

from ..ir import nodes, text
from ..ir.graph import Graph
from ..ir.maps import BOOL, COUNTER, INDEX, Form, Shape, extent
from ..ir.nodes import Node, reached
from ..ir.operations import COMPARISONS
from .kernels import INPUTS, Kernel
from .lowering import Statement
from .regions import Memory
from .temporaries import Batch

_LOWERED = nodes.Read, nodes.Scalar, nodes.Cast, nodes.Apply, nodes.Select


class InvalidError(Exception):
    """A pass has a fault."""


def verify_graph(graph: Graph, wanted: Iterable[Node]) -> None:
    for target, value, _ in graph.writes:
        _require(graph.buffers[target.slot].is_writable, "it is written to read-only memory", value)
        _require(value.dtype == target.dtype, "it is written to another dtype", value)
        _require(_spreads(value.shape, target.shape), "it is written to another shape", value)
    for node in reached([*wanted, *(write.value for write in graph.writes)]):
        _verify_node(node)
        is_later = all(x.serial < node.serial and x.time <= node.time for x in node.args)
        _require(is_later, "it comes before an argument", node)


def verify_statements(statements: Sequence[Statement], memory: Memory | None = None) -> None:
    """With the memory, they must also be in an order in which none spoils its own input."""
    for target, value, _, reduction, _ in statements:
        shape = target.shape if reduction is None else reduction.shape
        _require(_spreads(value.shape, shape) and value.dtype == target.dtype, "it misfits", value)
        for node in reached([value]):
            _verify_node(node)
            _require(isinstance(node, _LOWERED), "it is not elementwise", node)
            if memory and isinstance(node, nodes.Read):
                _require(not target.clashes(memory.read_by(node)), "it is overwritten", node)


def verify_kernels(kernels: Iterable[Kernel], forms: Sequence[Form]) -> None:
    for kernel in kernels:
        steps, results = kernel.program
        loads = [step for step in steps if step.name in INPUTS]
        _require(all(arg < n for n, x in enumerate(steps) for arg in x.args), "a step is early")
        _require([x.dtype for x in loads] == [r.dtype for r in kernel.inputs], "an input misfits")
        scalars = sum(step.name == "scalar" for step in steps)
        _require(scalars == len(kernel.scalars), "a scalar is missing")
        made = [steps[n].dtype for n in results[: 1 if kernel.reduction else None]]
        _require(made == [r.dtype for r in kernel.outputs], "an output misfits")
        unmasked = [r for r, x in zip(kernel.inputs, loads, strict=True) if x.name != "masked"]
        for access in (r.access for r in unmasked + kernel.outputs if r.space != COUNTER):
            form = forms[access.slot]
            low, high = extent(form.shape, form.strides, form.dtype.itemsize)
            first, end = extent(access.shape, access.strides, access.dtype.itemsize)
            is_inside = low <= access.offset + first and access.offset + end <= high
            _require(is_inside, f"{text.place(access)} lies outside its buffer")


def verify_batches(batches: Sequence[Batch], forms: Sequence[Form], first_temporary: int) -> None:
    live = {COUNTER, *range(first_temporary)}
    for made, kernels, spent in batches:
        verify_kernels(kernels, forms)
        live |= {slot for slot, _ in made}
        used = {r.access.slot for kernel in kernels for r in kernel.inputs + kernel.outputs}
        _require(used <= live, f"the buffers {used - live} have no memory")
        live -= set(spent)


def _verify_node(node: Node) -> None:
    dtypes = [arg.dtype for arg in node.args]
    if isinstance(node, nodes.Apply | nodes.Cast | nodes.Select):
        is_spread = all(_spreads(arg.shape, node.shape) for arg in node.args)
        _require(is_spread, "an argument has another shape", node)
    match node:
        case nodes.Apply(operation=operation):
            _require(len(dtypes) == operation.arity, "it has the wrong count of arguments", node)
            is_mixed = operation.arity > 2 or operation.name in COMPARISONS
            _require(is_mixed or len(set(dtypes)) == 1, "its arguments have two dtypes", node)
        case nodes.Read(access=access):
            own = {nodes.Masked: [BOOL], nodes.Gather: [INDEX]}.get(type(node), [])
            _require(access.dtype == node.dtype and dtypes == own, "a dtype is wrong", node)
        case nodes.Select():
            _require(dtypes == [node.dtype, BOOL], "a dtype is wrong", node)
        case nodes.View() | nodes.Reduce() | nodes.Choice():
            sides = dtypes[isinstance(node, nodes.Choice) :]
            _require(set(sides) == {node.dtype}, "it changes the dtype", node)


def _spreads(shape: Shape, wider: Shape) -> bool:
    try:
        return np.broadcast_shapes(shape, wider) == wider
    except ValueError:
        return False


def _require(holds: bool, fault: str, node: Node | None = None) -> None:
    if not holds:
        raise InvalidError(fault if node is None else f"{text.line(node)}: {fault}")
