"""The body of a launch that reduces, and that goes on with the results.

A team of threads has one result. Each thread combines its share in turn, and the team then joins
those in a fixed tree: by shuffles within a warp, and through shared memory between warps. There
are no atomics, so a run repeats. Every thread ends with the total, for the members that follow.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence

from ..ir.maps import DType
from ..plan import grids
from ..plan.dispatches import place
from ..plan.grids import THREADS, WARP, Member, power_of_two
from ..plan.kernels import Kernel
from .expressions import c_type, combining
from .gpu_source import Body, Language, Writer, block

_COMBINE = "INLINE {T} {op}_of_{T}(const {T} v0, const {T} v1) {{ return {formula}; }}\n"
_JOIN = f"""\
for (u32 step = spacing; step < span && step < {WARP}; step *= 2)
    {{total}} = {{combine}}({{total}}, {{shuffled}});
if (span > {WARP}) {{{{
    held_{{T}}[own] = {{total}};
    BARRIER;
    const u32 first = (own & ~(span - 1)) | (own & {WARP - 1});
    {{total}} = held_{{T}}[first];
    for (u32 step = {WARP}; step < span; step += {WARP})
        {{total}} = {{combine}}({{total}}, held_{{T}}[first + step]);
}}}}"""


class _Writer(Writer):
    def is_packable(self, member: Member) -> bool:
        return not self.is_of_results(member)

    def is_of_results(self, member: Member) -> bool:
        return member.shape != self.members[0].shape


def reducing(kernels: Sequence[Kernel], language: Language, may_pack: bool) -> Body:
    (members, kept), teams = grids.in_turn(kernels), grids.teams(kernels[0])
    writer = _Writer(members, language, may_pack and teams.spacing == 1)
    size, shape, parts = writer.size, members[0].shape, grids.parts_of(kernels[0])
    results, rows, row = math.prod(shape[:kept]), math.prod(shape[kept:-1]), shape[-1]
    names = [f"j{axis}" for axis in range(len(shape))]

    # A team's lanes, and a result's blocks, lie along the last reduced axis and across the others.
    along = min(teams.lanes, power_of_two(-(-row // writer.pack)))
    across = teams.lanes // along
    parts_across = min(parts, power_of_two(max(rows // across, 1) + 1) // 2)
    bits = {
        name: size(name, value.bit_length() - 1)
        for name, value in {
            "spacing": teams.spacing,
            "span": teams.spacing * teams.lanes,
            "along": along,
            "parts": parts // parts_across,
        }.items()
    }
    lines = [
        f"const u32 own = {language.thread}, part = {language.block.format('y')};",
        f"const u32 spacing = 1u << {bits['spacing']}, span = 1u << {bits['span']};",
        f"const u32 rank = (own & (span - 1)) >> {bits['spacing']};",
        f"const I team = ((I){language.block.format('x')} * {THREADS} + own) >> {bits['span']};",
        f"const I result = (team << {bits['spacing']}) + (own & (spacing - 1));",
        f"const bool is_live = result < {size('results', results)};",
        f"const I first_x = (part & ((1u << {bits['parts']}) - 1)) << {bits['along']}"
        f" | (rank & ((1u << {bits['along']}) - 1));",
        *writer.unravelled("result", names[:kept], shape[:kept]),
    ]
    step = size("step", parts // parts_across * along)

    def walk(m: int, first: list[str], uses: list[str] | None, last: list[str]) -> list[str]:
        """The loops over a thread's share of the reduced axes."""
        pack, end, found = writer.pack, size("row", row), []
        start = "first_x"
        if pack > 1:
            work = [*first, *writer.elements(m, [*names[:-1], f"x * {pack}"], pack, uses), *last]
            packs = size("packs", row // pack)
            found = block(f"ROLLED for (I x = first_x; x < {packs}; x += {step})", work)
            start = f"{packs} * {pack} + first_x"
        work = [*first, *writer.elements(m, [*names[:-1], "x"], 1, uses), *last]
        found += block(f"ROLLED for (I x = {start}; x < {end}; x += {step})", work)
        if len(shape) - kept > 1:
            start = (
                f"(part >> {bits['parts']}) * {size('across', across)} + (rank >> {bits['along']})"
            )
            test = f"y < {size('rows', rows)}; y += {size('rows step', parts_across * across)}"
            indices = writer.unravelled("y", names[kept:-1], shape[kept:-1])
            found = block(f"ROLLED for (I y = {start}; {test})", indices + found)
            return block("if (is_live)", found)
        return block(f"if (is_live && !(rank >> {bits['along']}))", found)

    written: dict[Hashable, str | None] = {}
    shared: dict[str, None] = {}
    for m, member in enumerate(members):
        kernel, count = member.kernel, len(member.kernel.inputs)
        for number in range(count):
            if (key := place(member, number)) in written:
                if (name := written[key]) is None:
                    writer.rereads.add((m, number))
                else:
                    writer.known[m, number] = name
        held = [f"r{m}_{k}" for k in range(len(kernel.outputs))]
        if kernel.reduction is not None:
            combiner, dtype = kernel.reduction.combiner, kernel.outputs[0].dtype
            T, start = c_type(dtype), writer.scalar(dtype, combiner.neutral(dtype).tobytes())
            combine, (total,) = _combining(writer, combiner.operation.name, dtype), held
            shared[f"SHARED {T} held_{T}[{THREADS}];"] = None
            lines.append(f"{T} {total} = {start};")
            uses = [f"some = {combine}(some, {{}});"]
            lines += walk(
                m, [f"{T} some = {start};"], uses, [f"{total} = {combine}({total}, some);"]
            )
            shuffled = _shuffled(total, dtype)
            lines += _JOIN.format(T=T, total=total, combine=combine, shuffled=shuffled).split("\n")
        elif writer.is_of_results(member):
            pairs = zip(held, kernel.outputs, strict=True)
            lines += [f"{c_type(out.dtype)} {name} = {{}};" for name, out in pairs]
            uses = [f"{name} = {{}};" for name in held]
            lines += block("if (is_live)", writer.elements(m, names, 1, uses))
        else:
            lines += walk(m, [], None, [])
            written |= {place(member, count + k): None for k in range(len(held))}
            continue
        stores = []
        for k, (name, out) in enumerate(zip(held, kernel.outputs, strict=True)):
            pointer, index = writer.place(m, count + k, names)
            if parts > 1:
                index += f" + (I)part * {size(('part', m), _part_stride(kernel))}"
            stores.append(writer.write(out.dtype, f"{pointer}[{index}]", name))
            written[place(member, count + k)] = name
        # All of a team must have read what was there, and what is in shared memory.
        lines += ["BARRIER;", *block("if (is_live && !rank)", stores)]
    blocks = -(-results * teams.lanes // THREADS)
    threads = max(blocks * THREADS, 2 * rows, row + 4 * parts * THREADS)
    return writer.body([*shared, *lines], threads, (blocks, parts, 1), (THREADS, 1, 1))


def _part_stride(kernel: Kernel) -> int:
    """How many elements lie from one partial result to the next."""
    assert kernel.reduction is not None
    (out,) = kernel.outputs
    axis = max(kernel.reduction.axes, key=out.shape.__getitem__)
    return out.strides[axis] // out.dtype.itemsize


def _combining(writer: Writer, op: str, dtype: DType) -> str:
    expressions, T = writer.expressions(combining(op, dtype)), c_type(dtype)
    function = _COMBINE.format(T=T, op=op, formula=expressions.expression(2))
    writer.definitions |= dict.fromkeys([*expressions.definitions(), function])
    return f"{op}_of_{T}"


def _shuffled(name: str, dtype: DType) -> str:
    """A variable as it is in the thread whose number differs by the bit `step`."""
    if dtype.kind == "c":
        return f"pair_{c_type(dtype)}(SHUFFLE({name}.re, step), SHUFFLE({name}.im, step))"
    if dtype.kind == "f":
        return f"SHUFFLE({name}, step)"
    low = f"SHUFFLE((u32){name}, step)"
    wide = f"(u64)SHUFFLE((u32)({name} >> 32), step) << 32 | {low}"
    return f"({c_type(dtype)})({wide if dtype.itemsize == 8 else low})"
