"""How each operation that fuses is recorded.

A rule raises `Break` before it changes anything. That covers mistakes too: the operation then
runs eagerly, and the library raises its own error.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache
from types import EllipsisType, NoneType
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import psutil

from ..._selection.selector import namespace_of
from ..capture.no_source.stand_in import StandIn
from ..ir.graph import BINARY, COSTLY_WEIGHT, DTYPES, UNARY, DType, Node, Shape, outline
from ..report import Break
from ..targets.base import Signature

if TYPE_CHECKING:
    from .recorder import Recording

Function: TypeAlias = Callable[..., Any]

_SCALAR_KINDS = {bool: "b", int: "i", float: "f", complex: "c"} | {
    dtype.type: dtype.kind for dtype in (*DTYPES, np.dtype("q"), np.dtype("Q"))
}
_ARITIES = dict.fromkeys(UNARY, 1) | dict.fromkeys(BINARY, 2) | {"where": 3}
_COMPLEX = frozenset(
    "add subtract multiply negative positive square conj real imag where equal not_equal".split()
)
_INTEGERS = frozenset(cls for cls, kind in _SCALAR_KINDS.items() if kind in "iu")
_BOUNDS = _INTEGERS | {NoneType}
_MEMORY = psutil.virtual_memory().total
_UNUSUAL_FORM = "kernels do not take these arguments"


def record(
    recording: Recording, name: str, function: Function, args: tuple[Any, ...], options: Any
) -> Any:
    if name == "getitem":
        return _getitem(recording, *args)
    if name not in _RULES and name.removesuffix("=") not in _ARITIES:
        raise Break("it is not elementwise")
    if obstacle := recording.backend.obstacle():
        raise Break(obstacle)
    if name in _RULES:
        return _RULES[name](recording, name, function, args, options or {})
    if name not in _ARITIES:
        return _into(recording, args[0], name[:-1], function, args)
    if not options:
        return recording.defer(_elementwise(recording, name, function, args))
    if options.keys() == {"out"} and type(out := options["out"]) is tuple and len(out) == 1:
        return _into(recording, out[0], name, function, args)
    raise Break(_UNUSUAL_FORM)


# Operands


def _own(recording: Recording, value: Any) -> StandIn:
    if isinstance(value, StandIn) and value._recording is recording:
        return value
    if hasattr(value, "shape") and not isinstance(value, np.generic):
        raise Break(
            "one of its arrays is not recorded: it was not passed as an argument, "
            "or has an unusual class, dtype or alignment"
        )
    raise Break(f"it has an operand of the class {type(value).__name__}")


def _operands(recording: Recording, args: tuple[Any, ...]) -> tuple[list[Any], Shape]:
    """A node for each array, the scalars as they are, and the shape that they broadcast to."""
    operands, shape, members, stretched = [], None, 0, False
    for arg in args:
        if type(arg) not in _SCALAR_KINDS:
            arg = recording.value(_own(recording, arg))
            members |= arg.members
            if shape is None:
                shape = arg.shape
            elif arg.shape != shape:
                shape, stretched = _broadcast(shape, arg.shape), True
        operands.append(arg)
    if not shape or 0 in shape:
        raise Break("its result is empty or 0-d")
    if recording.cut_if_long(members):
        return _operands(recording, args)
    if stretched:
        if math.prod(shape) > _MEMORY:
            raise Break("its result is larger than this machine's memory")
        for place, (arg, node) in enumerate(zip(args, operands, strict=True)):
            # Left pending, it would be computed again for each element that it is broadcast to.
            is_costly = type(node) is Node and recording.graph.cost(node.members) > COSTLY_WEIGHT
            if is_costly and 2 * math.prod(node.shape) <= math.prod(shape):
                recording.settle(arg)
                operands[place] = recording.value(arg)
    return operands, shape


@lru_cache(maxsize=256)
def _broadcast(a: Shape, b: Shape) -> Shape:
    try:
        return np.broadcast_shapes(a, b)
    except (ValueError, RuntimeError):
        raise Break(f"the shapes {a} and {b} do not broadcast") from None


def _as_node(recording: Recording, operand: Any, dtype: DType) -> Node:
    if type(operand) is Node:
        return recording.graph.cast(operand, dtype)
    if dtype.kind in "iu":
        operand = int(operand)  # NumPy checks the range of Python's integers, but not of its own.
    elif type(operand) is int and abs(operand) > 2**53:
        raise Break("NumPy's functions differ in how they round or refuse so large an integer")
    try:
        if dtype.kind in "fc" and not -1e38 < operand.real < 1e38:
            with np.errstate(over="ignore"):
                return recording.graph.scalar(dtype.type(operand))
        return recording.graph.scalar(dtype.type(operand))
    except OverflowError:
        raise Break(f"a scalar does not fit in {dtype}") from None


# Functions


def _elementwise(
    recording: Recording, name: str, function: Function, args: tuple[Any, ...]
) -> Node:
    if len(args) != _ARITIES[name]:
        raise Break(_UNUSUAL_FORM)
    operands, shape = _operands(recording, args)
    kinds = tuple([x.dtype if type(x) is Node else type(x) for x in operands])
    signature = recording.backend.signature(name, function, kinds)
    if signature is None or (signature.inputs[-1].kind == "c" and name not in _COMPLEX):
        names = (kind.__name__ if isinstance(kind, type) else kind.name for kind in kinds)
        raise Break(f"no kernel computes it for {' and '.join(names)}")
    if name == "pow":
        return _power(recording, function, args, signature)
    for place, dtype in enumerate(signature.inputs):
        if kinds[place] is not dtype:
            operands[place] = _as_node(recording, operands[place], dtype)
    return recording.graph.node(signature.op, signature.output, shape, tuple(operands))


def _power(
    recording: Recording, function: Function, args: tuple[Any, ...], signature: Signature
) -> Node:
    """Libraries refuse negative powers of integers, and have shortcuts for some exponents."""
    op, dtype, exponent, is_root = "pow", signature.output, args[1], None
    if not isinstance(exponent, StandIn):
        is_negative = dtype.kind == "i" and exponent < 0
        op, is_root = recording.backend.power(function, dtype, exponent)
    elif exponent.size == 1:
        raise Break("the exponent is an array of one element, which may count as a scalar")
    else:
        is_negative = dtype.kind == exponent._dtype.kind == "i"
        if is_negative:
            if not recording.is_current(exponent):
                recording.flush()
            is_negative = bool(namespace_of(exponent).min(exponent._array) < 0)
    if is_negative:
        raise Break("an integer has a negative exponent")
    operands, shape = _operands(recording, args)
    nodes = [_as_node(recording, operand, dtype) for operand in operands]
    if is_root is not None:
        nodes.append(recording.graph.scalar(np.bool(is_root)))
    return recording.graph.node(op, dtype, shape, tuple(nodes))


def _part(
    recording: Recording, name: str, function: Function, args: tuple[Any, ...], options: Any
) -> StandIn:
    """`real` and `imag`."""
    if options or len(args) != 1:
        raise Break(_UNUSUAL_FORM)
    if not recording.backend.parts_are_views:
        return recording.defer(_elementwise(recording, name, function, args))
    x = _own(recording, args[0])
    if x._dtype.kind != "c":
        if name == "real":
            return x
        raise Break("the array is real")
    if x._array is not None:
        return recording.backend.stand_in_class(recording, getattr(x._array, name))
    return recording.view(x, name, x._shape, np.finfo(x._dtype).dtype)


def _astype(
    recording: Recording, name: str, function: Function, args: tuple[Any, ...], options: Any
) -> StandIn:
    """`astype` and `asarray`."""
    given = {"copy": True if name == "astype" else None, "dtype": None, "device": None} | options
    if len(args) == 2 and name == "astype" and "dtype" not in options:
        given["dtype"] = args[1]
    elif len(args) != 1 or (name == "astype" and "dtype" not in options):
        raise Break(_UNUSUAL_FORM)
    x, copy, wanted = _own(recording, args[0]), given["copy"], given["dtype"]
    is_dtype = isinstance(wanted, (np.dtype, type, str, *recording.backend.inert_classes))
    if len(given) > 3 or type(copy) not in (bool, NoneType) or not (is_dtype or name == "asarray"):
        raise Break(_UNUSUAL_FORM)
    if given["device"] is not None and given["device"] != x.device:
        raise Break("it names another device")
    try:
        dtype = x._dtype if wanted is None else np.dtype(wanted)
    except (TypeError, ValueError):
        raise Break(_UNUSUAL_FORM) from None
    if dtype == x._dtype and not copy:
        return x
    if name == "asarray" and copy is False:
        raise Break("it needs a copy")
    return recording.defer(_cast(recording, x, dtype))


def _cast(recording: Recording, x: StandIn, dtype: DType) -> Node:
    _check_cast(x._dtype, dtype)
    if recording.backend.signature("astype", _cast, (dtype,)) is None:
        raise Break(f"no kernel computes in {dtype}")
    (node,), shape = _operands(recording, (x,))
    return recording.graph.node("astype", dtype, shape, (node,))


def _check_cast(source: DType, target: DType) -> None:
    if source.kind == "c" and target.kind not in "cb":
        raise Break("it discards an imaginary part")


def _clip(
    recording: Recording, name: str, function: Function, args: tuple[Any, ...], options: Any
) -> StandIn:
    """The standard's `clip`, which keeps the dtype, and NumPy's ("promoting clip")."""
    given = dict(zip(("x", "min", "max"), args, strict=False))
    if not 1 <= len(args) <= 3 or options.keys() - ({"min", "max"} - given.keys()):
        raise Break(_UNUSUAL_FORM)
    if name != "clip" and len(args) == 2:
        raise Break(_UNUSUAL_FORM)
    x = _own(recording, args[0])
    dtype, given = x._dtype, given | options
    bounds = {side: given[side] for side in ("min", "max") if given.get(side) is not None}
    if dtype.kind in "bc":
        raise Break(f"no kernel computes it for {dtype}")
    if not bounds:
        return recording.defer(_cast(recording, x, dtype))
    (node, *limits), shape = _operands(recording, (x, *bounds.values()))
    for place, (side, limit) in enumerate(zip(bounds, limits, strict=True)):
        kind = limit.dtype.kind if type(limit) is Node else _SCALAR_KINDS[type(limit)]
        widens = np.result_type(dtype, getattr(limit, "dtype", limit)) != dtype
        if widens and not (name == "clip" and dtype.kind == "f" and kind != "c"):
            raise Break(f"a bound does not fit in {dtype}")
        if type(limit) is int and dtype.kind in "iu":
            span = np.iinfo(dtype)
            limit = max(limit, span.min) if side == "min" else min(limit, span.max)
        limits[place] = _as_node(recording, limit, dtype)
    if len(limits) == 2 and limits[0].op == limits[1].op == "scalar":
        node = recording.graph.node("clip", dtype, shape, (node, *limits))
    else:
        for side, limit in zip(bounds, limits, strict=True):
            op = "maximum" if side == "min" else "minimum"
            node = recording.graph.node(op, dtype, shape, (node, limit))
    return recording.defer(recording.graph.lay_out(node, ()) if name == "clip" else node)


# Indexing and assignment


def _basic(key: Any) -> tuple[Any, ...]:
    parts = key if type(key) is tuple else (key,)
    for part in parts:
        cls = type(part)
        if cls is slice:
            if {type(part.start), type(part.stop), type(part.step)} <= _BOUNDS:
                continue
        elif cls in _BOUNDS or cls is EllipsisType:
            continue
        raise Break("the index is not made of integers and slices")
    return parts


def _getitem(recording: Recording, x: StandIn, key: Any) -> StandIn:
    key = _basic(key)
    if len(key) == len(x._shape) and _INTEGERS.issuperset(map(type, key)):
        raise Break("it reads one element")
    if x._array is not None:
        return type(x)(recording, x._array[key])
    try:
        shape = outline(x._shape)[key].shape
    except (IndexError, ValueError, OverflowError):
        raise Break("the index does not fit") from None
    return recording.view(x, key, shape, x._dtype)


def _setitem(
    recording: Recording, name: str, function: Function, args: tuple[Any, ...], options: Any
) -> None:
    x, key, value = args
    key = _basic(key)
    # With an ellipsis, even one element is a view.
    target = _getitem(recording, x, key if Ellipsis in key else (*key, Ellipsis))
    if 0 in target._shape:
        raise Break("it assigns to no elements")
    if type(value) in _SCALAR_KINDS:
        kind = _SCALAR_KINDS[type(value)]
        if x._dtype.kind in {"c": "iuf", "f": "iu"}.get(kind, "") and not (
            type(value) is float and value.is_integer()
        ):
            raise Break(f"it rounds a scalar to {x._dtype}")
        _store(recording, target, _as_node(recording, value, x._dtype))
        return
    _check_cast(_own(recording, value)._dtype, x._dtype)
    if value._shape != target._shape and _broadcast(value._shape, target._shape) != target._shape:
        raise Break(f"the shape {value._shape} does not broadcast to {target._shape}")
    if target.ndim == value.ndim == 1 and value._array is not None and target._array is not None:
        source, place = recording.region(value), recording.region(target)
        is_uneven = len({*map(abs, source.strides + place.strides)}) > 1
        if is_uneven and source.overlaps(place):
            raise Break("NumPy copies between such overlapping views without a buffer")
    recording.cut_if_long(recording.value(value).members)
    _store(recording, target, recording.value(value))


def _into(
    recording: Recording, out: Any, name: str, function: Function, args: tuple[Any, ...]
) -> StandIn:
    """An in-place operator, or a function with ``out=``."""
    target = _own(recording, out)
    node = _elementwise(recording, name, function, args)
    if node.shape != target._shape:
        raise Break(f"its result does not have the shape {target._shape}")
    if node.dtype != target._dtype and not np.can_cast(node.dtype, target._dtype, "same_kind"):
        raise Break(f"its result does not fit in {target._dtype}")
    _store(recording, target, node)
    return target


def _store(recording: Recording, target: StandIn, node: Node) -> None:
    node = recording.graph.cast(node, target._dtype)
    if target._array is None and target._parent is None:
        # It has no memory yet, so it can simply be the new value.
        target._node = recording.graph.lay_out(node, target._node.strides)
        return
    recording.settle(target)
    region = recording.value(target).source
    if not recording.backend.is_writable(region):
        raise Break("the array is read-only, or its elements overlap")
    if node.op == "load" and node.source.key == region.key:
        spoilt = (place for place, _ in recording.graph.writes[node.time :])
        if not any(map(region.overlaps, spoilt)):
            return  # ``x[key] += y`` has already written through the view.
    recording.write(region, node)


_RULES: dict[str, Callable[[Recording, str, Function, tuple[Any, ...], Any], Any]] = {
    "asarray": _astype,
    "astype": _astype,
    "clip": _clip,
    "imag": _part,
    "promoting clip": _clip,
    "real": _part,
    "setitem": _setitem,
}
