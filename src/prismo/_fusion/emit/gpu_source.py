"""The body of a launch on a GPU, in the C++ that CUDA and Metal have in common.

It is specialised on the number of axes, on which strides are 0, 1 or alike, and on the width of
the indices. Array `k` is the pointer ``pk``, size `k` is ``nk``, and scalar `k` is ``sk``.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from ..ir.maps import COUNTER, DType, Shape
from ..ir.operations import weight
from ..plan.grids import Member
from ..plan.kernels import INPUTS, Kernel, Program
from ..plan.regions import Region
from .expressions import Dialect, Expressions, c_type

_NARROW = 2**31 - 2**16
"""Indices below this fit in 32 bits, with room for the threads that lie past the end."""
_PACK_BYTES, _MAX_PACK, _MIN_ROW = 16, 4, 16
# A longer program is not bound by memory, and copies of it would only be slow to compile.
_MAX_PACKED_COST = 120


class Language(NamedTuple):
    """In a template, {0} is x, y or z."""

    dialect: Dialect
    position: str
    block: str
    thread: str
    extent: str
    """How many threads the grid has along an axis."""
    most_blocks: Shape
    has_packs: bool
    """Whether neighbouring elements are read as one aligned struct."""
    complex_parts: tuple[str, str]
    renamed: Mapping[tuple[str, str], str]
    """The formula to take for an operation and a kind of dtype, if not its own."""


class Array(NamedTuple):
    region: Region
    offset: int
    """From the first element of the slot's array to the pointer, in bytes."""
    is_written: bool
    """Whether this launch writes it, by now."""
    alignment: int


class Body(NamedTuple):
    definitions: list[str]
    lines: list[str]
    index_type: str
    """The type of the sizes, and of all indices."""
    arrays: list[Array]
    sizes: list[int]
    scalars: list[tuple[DType, int | bytes]]
    blocks: Shape
    threads: Shape


class Writer:
    """What the two kinds of launch share: arguments, and the code for a member's elements."""

    def __init__(self, members: list[Member], language: Language, may_pack: bool) -> None:
        self.members, self.language = members, language
        self.definitions: dict[str, None] = {}
        self._arrays: dict[Hashable, tuple[int, Array]] = {}
        self._sizes: dict[Hashable, tuple[int, int]] = {}
        self._scalars: dict[tuple[DType, int | bytes], int] = {}
        self.known: dict[tuple[int, int], str] = {}
        """By member and region, the inputs that a variable holds."""
        self.rereads: set[tuple[int, int]] = set()
        """The same for those that an earlier member has written."""
        self.pack = self._pack() if may_pack else 1

    def is_packable(self, member: Member) -> bool:
        return True

    def _pack(self) -> int:
        """How many neighbouring elements a thread takes at once."""
        members = list(filter(self.is_packable, self.members))
        largest = max(r.dtype.itemsize for x in members for r in _regions(x) if _is_walked(r))
        pack = min(_PACK_BYTES // largest, _MAX_PACK)
        for member in members:
            ops = [op for op, _, _ in member.kernel.program.steps]
            is_light = sum(map(weight, ops)) <= _MAX_PACKED_COST and "masked" not in ops
            if member.shape[-1] < _MIN_ROW or not is_light:
                return 1
            for number, region in enumerate(_regions(member)):
                *outer, inner = strides_of(member, number)
                is_aligned = not (self.language.has_packs and any(n % pack for n in outer))
                if _is_walked(region) and inner and not (inner == 1 and is_aligned):
                    return 1
        return pack

    def body(self, lines: list[str], threads: int, blocks: Shape, block: Shape) -> Body:
        """`threads` is the largest number that a thread's own index can come to."""
        reaches = [
            abs(region.access.offset) * (region.space == COUNTER)
            + (region.high - region.low + 2 * abs(region.access.offset) * is_masked)
            // (1 if region.space == COUNTER else region.dtype.itemsize)
            for member in self.members
            for region, is_masked in zip(_regions(member), _masks(member.kernel), strict=True)
        ]
        return Body(
            list(self.definitions),
            lines,
            "i32" if max(threads, *reaches) < _NARROW else "i64",
            [array for _, array in self._arrays.values()],
            [value for _, value in self._sizes.values()],
            list(self._scalars),
            blocks,
            block,
        )

    def size(self, key: Hashable, value: int) -> str:
        return f"n{self._sizes.setdefault(key, (len(self._sizes), value))[0]}"

    def scalar(self, dtype: DType, source: int | bytes) -> str:
        return f"s{self._scalars.setdefault((dtype, source), len(self._scalars))}"

    def expressions(self, program: Program) -> Expressions:
        renamed = self.language.renamed
        steps = tuple(
            x._replace(name=renamed.get((x.name, x.dtype.kind), x.name)) for x in program.steps
        )
        return Expressions(program._replace(steps=steps), self.language.dialect)

    def place(self, m: int, number: int, indices: Sequence[str]) -> tuple[str, str]:
        """A region's pointer, and its index there."""
        member = self.members[m]
        region, strides = _regions(member)[number], strides_of(member, number)
        terms = [
            name if step == 1 else f"{name} * {self.size((strides, axis), step)}"
            for axis, (name, step) in enumerate(zip(indices, strides, strict=True))
            if step
        ]
        offset = region.access.offset
        if region.space == COUNTER:
            return "", " + ".join([self.size(("start", m, number), offset), *terms])
        if _masks(member.kernel)[number]:  # Its first element may lie outside its array.
            terms.append(self.size(("start", m, number), offset // region.dtype.itemsize))
            offset = 0
        is_written = number >= len(member.kernel.inputs) or (m, number) in self.rereads
        is_packed = self.language.has_packs and self.is_packable(member) and strides[-1]
        alignment = region.dtype.itemsize * self.pack if is_packed and self.pack > 1 else 1
        key = region.access.slot, offset, region.dtype, is_written, alignment
        new = len(self._arrays), Array(region, offset, is_written, alignment)
        return f"p{self._arrays.setdefault(key, new)[0]}", " + ".join(terms) or "0"

    def read(self, dtype: DType, element: str) -> str:
        if dtype.kind != "c":
            return element
        re, im = self.language.complex_parts
        return f"pair_{c_type(dtype)}({element}.{re}, {element}.{im})"

    def write(self, dtype: DType, element: str, value: str) -> str:
        if dtype.kind != "c":
            return f"{element} = {value};"
        re, im = self.language.complex_parts
        return f"{element}.{re} = {value}.re, {element}.{im} = {value}.im;"

    def elements(
        self, m: int, indices: Sequence[str], count: int, uses: Sequence[str] | None = None
    ) -> list[str]:
        """A member's work on `count` elements from these indices on.

        Its results go to its outputs, or else into the statements `uses`, in the place of {}.
        """
        member = self.members[m]
        kernel, before, lines, after = member.kernel, [], [], []
        expressions, (steps, results) = self.expressions(kernel.program), kernel.program
        lanes = [*indices[:-1], f"({indices[-1]} + lane)"] if count > 1 else indices

        def element(number: int) -> str:
            region = _regions(member)[number]
            is_moving = _is_walked(region) and strides_of(member, number)[-1]
            if not (count > 1 and is_moving and self.language.has_packs):
                pointer, index = self.place(m, number, lanes)
                return f"{pointer}[{index}]" if pointer else index
            pointer, index = self.place(m, number, indices)
            pack = f"Pack<{c_type(region.dtype)}, {count}>"
            if number < len(kernel.inputs):
                before.append(f"const {pack} w{number} = *(const {pack} *)({pointer} + ({index}));")
            else:
                before.append(f"{pack} w{number};")
                after.append(f"*({pack} *)({pointer} + ({index})) = w{number};")
            return f"w{number}.at[lane]"

        inputs, scalars = iter(range(len(kernel.inputs))), iter(kernel.scalars)
        for n, (op, dtype, args) in enumerate(steps):
            T = c_type(dtype)
            if op == "scalar":
                lines.append(f"const {T} v{n} = {self.scalar(dtype, next(scalars))};")
            elif op not in INPUTS:
                lines.append(expressions.statement(n))
            elif (m, number := next(inputs)) in self.known:
                lines.append(f"const {T} v{n} = {self.known[m, number]};")
            elif op == "gather":
                index = f"v{args[0]} >> {dtype.itemsize.bit_length() - 1}"
                place = f"{self.place(m, number, indices)[0]}[{index}]"
                lines.append(expressions.load(n, self.read(dtype, place)))
            elif op == "masked":
                nothing = f"pair_{T}(0, 0)" if dtype.kind == "c" else "0"
                place = f"(v{args[0]} ? {self.read(dtype, element(number))} : {nothing})"
                lines.append(expressions.load(n, place))
            else:
                lines.append(expressions.load(n, self.read(dtype, element(number))))
        for k, n in enumerate(results):
            if uses is None:
                lines.append(self.write(steps[n][1], element(len(kernel.inputs) + k), f"v{n}"))
            else:
                lines.append(uses[k].replace("{}", f"v{n}"))
        self.definitions |= dict.fromkeys(expressions.definitions())
        if count == 1:
            return lines
        return [
            *before,
            *block(f"UNROLL for (int lane = 0; lane < {count}; lane++)", lines),
            *after,
        ]

    def unravelled(self, whole: str, names: Sequence[str], shape: Sequence[int]) -> list[str]:
        """Indices for axes that have to share one number."""
        lines = []
        for name, length in list(zip(names, shape, strict=True))[:0:-1]:
            size = self.size(name, length)
            lines.append(f"const I past_{name} = {whole} / {size};")
            lines.append(f"const I {name} = {whole} - past_{name} * {size};")
            whole = f"past_{name}"
        return lines + [f"const I {name} = {whole};" for name in names[:1]]


def block(head: str, lines: Sequence[str]) -> list[str]:
    return [f"{head} {{".lstrip(), *(f"    {line}" for line in lines), "}"]


def strides_of(member: Member, number: int) -> Shape:
    """A region's, in elements."""
    region = _regions(member)[number]
    unit = 1 if region.space == COUNTER else region.dtype.itemsize
    return tuple(steps[number] // unit for steps in member.steps)


def _regions(member: Member) -> list[Region]:
    return member.kernel.inputs + member.kernel.outputs


def _masks(kernel: Kernel) -> list[bool]:
    ops = [op for op, _, _ in kernel.program.steps if op in INPUTS]
    return [op == "masked" for op in ops] + [False] * len(kernel.outputs)


def _is_walked(region: Region) -> bool:
    return region.space != COUNTER and not region.is_table
