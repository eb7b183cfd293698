"""The rules for the elementwise functions that are no ufuncs: `real`, `astype` and `clip`."""

from __future__ import annotations

from types import NoneType
from typing import Any

import numpy as np

from ..costs import Price
from ..ir.maps import DType, Move
from ..ir.nodes import Node, Scalar
from ..targets import target_for
from ..trace.classes import ARRAYS, SCALAR_KINDS
from ..trace.pending import Pending
from ..trace.recorder import Recorder
from ..trace.step import Break, Step, packer
from .assigning import check_cast
from .base import ANOTHER_S, Rule, accepts
from .elementwise import Elementwise
from .registry import Role, register


@register("real imag", Role.RULE)
class Part(Elementwise):
    """`real` and `imag`, which are views, as functions and as attributes."""

    is_positional = is_elementwise = False

    def call(self, recorder: Recorder, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if len(args) != 1 or options:
            return self._refuse(recorder)
        x = args[0]
        if type(x) is Pending and not (x.node and x.node.is_array):
            x = recorder.keep(x)
        array = x.array if type(x) is Pending else x
        if self._is_named:
            target = recorder.target_of(x)
            if target is None or not accepts(target, self.function, target.device()):
                return self._refuse(recorder, ANOTHER_S)
        if type(x) is Pending and x.node is not None:
            if x.node.dtype.kind == "c":
                if (view := recorder.view(x, Move("attribute", self.name))) is not None:
                    return view
            else:
                return x if self.name == "real" else recorder.example(x).imag
            array = recorder.keep(x)
        if type(array) not in ARRAYS and type(array) not in SCALAR_KINDS:
            return self._refuse(recorder)
        return getattr(array, self.name)


@register("astype asarray", Role.RULE)
class Cast(Rule):
    """`astype` and `asarray`."""

    is_elementwise = True

    def call(self, recorder: Recorder, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        is_astype = self.name == "astype"
        given: dict[str, Any] = {"copy": is_astype or None, "dtype": None} | options
        if (
            self.function is not None
            and given.pop("device", None) is not None
            and (
                not args or options["device"] != getattr(recorder.example(args[0]), "device", None)
            )
        ):
            return self._refuse(recorder, "it names another device")
        if len(args) == 2 and "dtype" not in options and (is_astype or self.function is np.asarray):
            given["dtype"] = args[1]
        elif len(args) != 1 or (is_astype and self.function is not None):
            return self._refuse(recorder)
        x, copy, wanted = args[0], given["copy"], given["dtype"]
        if len(given) > 2 or type(copy) not in (bool, NoneType) or (is_astype and wanted is None):
            return self._refuse(recorder)
        try:
            dtype = None if wanted is None else np.dtype(wanted)
        except (TypeError, ValueError):
            return self._refuse(recorder)
        if not copy and self._is_same(recorder, x, dtype):
            return x
        if not is_astype and copy is False:
            return self._refuse(recorder, "it needs a copy")
        return recorder.record(self, (x, *_anchors(recorder, x, dtype)), dtype)

    def _is_same(self, recorder: Recorder, x: Any, dtype: DType | None) -> bool:
        if type(x) is Pending and x.node is not None and x.node.is_array:
            target, own = recorder.target, x.node.dtype
        else:
            cls: Any = type(array := recorder.keep(x))
            found = target_for(cls)
            if found is None or cls is not found.array_class:
                return False
            target, own = found, array.dtype
            if target.objects_to_views(array):
                return False
        if dtype is not None and (own != dtype or dtype.metadata):
            return False
        return not self._is_named or accepts(target, self.function, target.device())

    def _build(self, step: Step, dtype: Any) -> Node:
        _check_plain(step)
        step.check_copy_is_in_c_order(0)
        return _cast(step, step.operands[0].dtype if dtype is None else dtype)


def _anchors(recorder: Recorder, x: Any, dtype: DType | None) -> tuple[Any, ...]:
    """A further operand, if the dtype is for another of the library's targets than the array."""
    if (target := recorder.target_of(x)) is None or (type(x) is Pending and target.own_dtypes):
        return ()
    other = ARRAYS[target.array_class].current(dtype)
    return (other.anchor(),) if other.own_dtypes and other is not target else ()


def _cast(step: Step, dtype: DType) -> Node:
    check_cast(step.operands[0].dtype, dtype)
    if dtype.metadata or step.target.signature("astype", _cast, (dtype,)) is None:
        raise Break(f"no kernel computes in {dtype}")
    step.shape([0])
    return step.graph.cast(step.node(0), dtype, copy=True)


def _check_plain(step: Step) -> None:
    if step.is_scalar(0) or not all(map(step.is_plain, range(len(step.operands)))):
        raise Break("it is given a scalar, or an array of a subclass")


@register("clip", Role.RULE)
class Clip(Rule):
    """The standard's `clip`, where it keeps the dtype. A bound of a higher kind is a break."""

    promotes, is_elementwise, price = False, True, Price(3000)

    def call(self, recorder: Recorder, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        given = dict(zip(("x", "min", "max"), args, strict=False))
        if not 1 <= len(args) <= 3 or options.keys() - ({"min", "max"} - given.keys()):
            return self._refuse(recorder)
        if self.promotes and (len(args) == 2 or (self.function is not None and options)):
            return self._refuse(recorder)
        given |= options
        sides = tuple([side for side in ("min", "max") if given.get(side) is not None])
        return recorder.record(self, (args[0], *[given[side] for side in sides]), sides)

    def _build(self, step: Step, sides: Any) -> Node:
        _check_plain(step)
        dtype, graph = step.operands[0].dtype, step.graph
        if dtype.kind in "bc":
            raise Break(f"no kernel computes it for {dtype}")
        if not sides:
            step.check_copy_is_in_c_order(0)
            return _cast(step, dtype)
        shape, node = step.shape(range(len(step.operands))), step.node(0)
        limits = [self._limit(step, place, side, dtype) for place, side in enumerate(sides, 1)]
        in_steps = step.target.clips_in_steps
        if len(limits) == 2 and not in_steps and all(isinstance(x, Scalar) for x in limits):
            node = graph.apply("clip", dtype, shape, (node, *limits))
        else:
            for side, limit in zip(sides, limits, strict=True):
                op = "maximum" if side == "min" else "minimum"
                node = graph.apply(op, dtype, shape, (node, limit))
        return node if self.promotes or in_steps or not node.order else graph.laid_out(node, ())

    def _limit(self, step: Step, place: int, side: str, dtype: DType) -> Node:
        kind = step.kind(place)
        like = kind(0) if isinstance(kind, type) else kind
        common = np.result_type(dtype, like)
        if common != dtype and (self.promotes or dtype.kind != "f" or common.kind == "c"):
            raise Break(f"a bound does not fit in {dtype}")
        if self.promotes and not step.target.clips_as_numpy:
            return _ordinary_limit(step, place, dtype)
        if kind is not int or dtype.kind == "f":
            return step.node(place, dtype)
        pack, span = packer(int, dtype), np.iinfo(dtype)
        nearer, end = (max, span.min) if side == "min" else (min, span.max)
        return step.scalar(place, dtype, lambda limit: pack(nearer(limit, end)))


def _ordinary_limit(step: Step, place: int, dtype: DType) -> Node:
    """One that is not NaN, and that fits the dtype."""
    if not step.is_scalar(place):
        if step.operands[place].dtype.kind == "f":
            raise Break("a bound may be NaN, which this library's own clip ignores")
        return step.node(place, dtype)
    pack = packer(step.operands[place], dtype)

    def convert(limit: Any) -> bytes:
        if limit != limit:
            raise Break("a bound is NaN, which this library's own clip ignores")
        return pack(limit)

    return step.scalar(place, dtype, convert)


class PromotingClip(Clip):
    """NumPy's own."""

    promotes = True


PARTS = {name: Part(name, None) for name in ("real", "imag")}  # type: ignore[arg-type]
METHODS = {
    "astype": Cast("astype"),
    "clip": PromotingClip("clip"),
    "round": Elementwise("round", np.round),
}
COMPLEX_METHODS = dict.fromkeys(["conj", "conjugate"], Elementwise("conj", np.ndarray.conj))
"""For any other dtype, these methods give the array itself."""
