"""A dispatch as one Metal kernel, whose outputs have to be whole new arrays.

A write to much of an array comes with kernels that copy the rest of it. A write to a small part
goes to an array of its own, which MLX then puts in place.
"""

from __future__ import annotations

import math
import struct
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from typing import Any, NamedTuple

from ....namespaces.mlx._core import custom, fusion
from ...emit import metal_source
from ...emit.gpu_source import Body
from ...ir.maps import COUNTER, Access, Form, Shape, packed
from ...ir.operations import EVERYWHERE, OPERATIONS
from ...plan.dispatches import Dispatch, copying, shares_a_grid
from ...plan.kernels import Kernel
from ...plan.regions import Region
from ...plan.remainders import Part, remainder
from ..base import Launch, Listing
from .compiled import viewed

# Below this share of an array, a part is quicker to update in place than the rest is to copy.
_SHARE = 4
# `mx.compile` ends a kernel at a depth of 11, and adds broadcasts of its own.
_MAX_DEPTH = 9
# MLX's namespace builds these from several operations, or keeps them out of compiled kernels.
_COMPOSITE = frozenset(
    "copysign floor_divide hypot log1p logaddexp nextafter pow remainder sign signbit".split()
)
_BASES, _PARTS = 1 << 20, 1 << 21
"""Added to a slot, the first gives its array's base. From the second on, slots are new arrays."""


class Placing(NamedTuple):
    """How a dispatch's arrays lie in their bases."""

    bases: dict[int, int]
    """For each slot, the first one with the same base."""
    written: dict[int, tuple[Shape, int]]
    """For each slot that is written, the shape of its base and its offset there, in bytes."""
    recast: frozenset[int]
    """Those of these whose base is another array in a new dtype, which a kernel cannot replace."""

    @classmethod
    def of(cls, arrays: list[Any], slots: Iterable[int], written: Collection[int]) -> Placing:
        first: dict[int, int] = {}
        return cls(
            {n: first.setdefault(id(fusion.root(arrays[n])), n) for n in slots},
            {n: (fusion.root(arrays[n]).shape, fusion.offset(arrays[n])) for n in written},
            frozenset(n for n in written if fusion.root(arrays[n]) is not fusion.memory(arrays[n])),
        )

    def key(self) -> Hashable:
        return tuple(self.bases.values()), tuple(self.written.values()), self.recast

    def outputs(self, kernels: Dispatch) -> dict[int, list[Region]]:
        """The distinct regions that are written, by their base."""
        found: defaultdict[int, dict[Hashable, Region]] = defaultdict(dict)
        for region in (region for kernel in kernels for region in kernel.outputs):
            found[self.bases[region.access.slot]][region.key] = region
        return {base: list(regions.values()) for base, regions in found.items()}

    def share(self, regions: list[Region]) -> float:
        """How much of one base these are."""
        if (slot := regions[0].access.slot) in self.recast:
            return 0
        shape, _ = self.written[slot]
        return sum(math.prod(region.shape) for region in regions) / math.prod(shape)

    def part(self, region: Region) -> Part:
        size, (_, offset) = region.dtype.itemsize, self.written[region.access.slot]
        strides = tuple(step // size for step in region.strides)
        return (offset + region.access.offset) // size, region.shape, strides


class Arrangement(NamedTuple):
    kernels: Dispatch
    body: Body
    parts: list[str]
    inputs: list[int]
    outputs: list[int]
    """A slot for each buffer, which is its array's base."""
    detached: list[tuple[Form, Access]]
    """The new arrays, and where each belongs."""


def arranged(kernels: Dispatch, placing: Placing) -> Arrangement | None:
    """None if these cannot be one launch."""
    copies: list[Kernel] = []
    apart: dict[Hashable, Region] = {}
    for regions in placing.outputs(kernels).values():
        is_whole = placing.share(regions) == 1
        if kernels[0].reduction and len(kernels) > 1 and not (is_whole and len(regions) == 1):
            return None
        if is_whole:
            continue
        rest = None if kernels[0].reduction else _copies(regions, placing)
        if rest is None or not shares_a_grid([*kernels, *copies, *rest]):
            apart |= {region.key: region for region in regions}
        else:
            copies += rest
    detached = [(packed(region.dtype, region.shape), region.access) for region in apart.values()]
    new = {
        key: Region(Access(slot, form.dtype, form.shape, form.strides), slot)
        for slot, (key, (form, _)) in enumerate(zip(apart, detached, strict=True), _PARTS)
    }
    members = [k._replace(outputs=[new.get(r.key, r) for r in k.outputs]) for k in kernels]
    if not all(map(metal_source.has_formulas, members)):
        return None
    body = metal_source.body_of(members + copies)
    buffers: tuple[dict[int, int], dict[int, int]] = {}, {}
    names = []
    for array in body.arrays:
        slot, own = array.region.access.slot, buffers[array.is_written]
        number = own.setdefault(slot if slot >= _PARTS else placing.bases[slot % _BASES], len(own))
        names.append(f"{'out' if array.is_written else 'in'}{number}")
    if body.index_type != "i32" or sum(map(len, buffers)) > custom.MAX_BUFFERS:
        return None
    parts = metal_source.emit(body, names)
    return Arrangement(kernels, body, parts, list(buffers[0]), list(buffers[1]), detached)


def _copies(regions: list[Region], placing: Placing) -> list[Kernel] | None:
    """Kernels that carry over what these regions leave of their base."""
    slot, dtype = regions[0].access.slot, regions[0].dtype
    if placing.share(regions) * _SHARE < 1:
        return None
    if (left := remainder(placing.written[slot][0], list(map(placing.part, regions)))) is None:
        return None
    kernels = []
    for offset, shape, steps in left:
        strides = tuple(step * dtype.itemsize for step in steps)
        access = Access(_BASES + slot, dtype, shape, strides, offset * dtype.itemsize)
        both = [Region(access, access.slot)]
        kernels.append(Kernel(copying(dtype), shape, both, both, []))
    return kernels


class Own(Launch):
    def __init__(self, arrangement: Arrangement, otherwise: Launch) -> None:
        self._arrangement, self._otherwise, self._has_run = arrangement, otherwise, False
        *header, body = arrangement.parts
        self._source = custom.Source("".join(header), body)

    def run(self, arrays: list[Any], addresses: list[int], scalars: list[bytes]) -> None:
        _, body, _, inputs, outputs, detached = self._arrangement
        new = [fusion.empty(form.shape, form.dtype) for form, _ in detached]
        words = []
        for region, offset, *_ in body.arrays:
            start = fusion.offset(arrays[slot]) if (slot := region.access.slot) < _BASES else 0
            words.append((start + offset) // region.dtype.itemsize)
        words += body.sizes
        values = [n if isinstance(n, bytes) else scalars[n] for _, n in body.scalars]
        given, made = (
            [new[n - _PARTS] if n >= _PARTS else fusion.root(arrays[n]) for n in slots]
            for slots in (inputs, outputs)
        )
        self._has_run = all(x.size < 2**31 for x in given + made) and custom.run(
            self._source,
            struct.pack(f"={len(words)}i", *words) + b"".join(x.ljust(4, b"\0") for x in values),
            given,
            made,
            body.blocks,
            body.threads,
        )
        if not self._has_run:
            self._otherwise.run(arrays, addresses, scalars)
            return
        for part, (_, access) in zip(new, detached, strict=True):
            viewed(access, arrays)[...] = part

    def listing(self) -> Iterable[Listing]:
        if not self._has_run:
            return self._otherwise.listing()
        return [(self._arrangement.kernels, self._arrangement.parts)]


def needs_no_kernel(kernels: Dispatch, placing: Placing) -> bool:
    """Whether these are one pass each under `mx.compile` too."""
    shares = list(map(placing.share, placing.outputs(kernels).values()))
    is_apart = len(shares) == len(kernels) and all(n == 1 or n * _SHARE < 1 for n in shares)
    return is_apart and all(map(_is_plain, kernels))


def _is_plain(kernel: Kernel) -> bool:
    if kernel.reduction or len(kernel.outputs) > 1:
        return False
    for region in kernel.inputs:
        if region.space == COUNTER or any(move.kind == "extend" for _, move in region.access.path):
            return False
    steps, depths = kernel.program.steps, []  # type: Any, list[int]
    for op, _, args in steps:
        is_complex = any(steps[arg][1].kind == "c" for arg in args)
        if op in _COMPOSITE or op in ("masked", "gather"):
            return False
        if op in OPERATIONS and is_complex and op not in EVERYWHERE:
            return False
        depths.append(max((1 + depths[arg] for arg in args), default=0))
    return max(depths) <= _MAX_DEPTH
