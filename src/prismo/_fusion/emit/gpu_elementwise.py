"""The body of a launch in which each thread has one place, in one kernel or in several."""

import math
from collections.abc import Sequence

from ..plan import grids
from ..plan.kernels import Kernel
from .gpu_source import Body, Language, Writer, block


def elementwise(kernels: Sequence[Kernel], language: Language, may_pack: bool) -> Body:
    """Each of the last two axes has an axis of the grid, and the others share the third."""
    writer = Writer(members := grids.side_by_side(kernels), language, may_pack)
    pack, (*outer, row) = writer.pack, grids.frame_of(members)
    names = [f"j{axis}" for axis in range(len(outer))]
    frame = math.prod(outer[:-1]), math.prod(outer[-1:]), row // pack
    threads = grids.block_for(frame)
    needed = [-(-length // n) for length, n in zip(frame[::-1], threads, strict=True)]
    blocks = tuple(map(min, needed, language.most_blocks))

    lines = writer.unravelled("z", names[:-1], outer[:-1]) + [
        f"const I {x} = y;" for x in names[-1:]
    ]
    for m, member in enumerate(members):
        tests = [
            f"{name} < {writer.size(('length', axis, n), n)}" if n > 1 else f"{name} == 0"
            for axis, (name, n) in enumerate(zip(names, member.shape, strict=False))
        ]
        packs, rest = divmod(member.shape[-1], pack)
        test = " && ".join([*tests, f"x < {writer.size(('packs', member.shape[-1]), packs)}"])
        first = f"x * {pack}" if pack > 1 else "x"
        lines += block(f"if ({test})", writer.elements(m, [*names, first], pack))
        if pack > 1:
            test = " && ".join([*tests, f"x < {writer.size(('rest', member.shape[-1]), rest)}"])
            first = f"({writer.size(('packs', member.shape[-1]), packs)} * {pack} + x)"
            lines += block(f"if ({test})", writer.elements(m, [*names, first], 1))
    for number, axis in enumerate("xyz"[: 1 + len(outer)]):
        start = f"I {axis} = {language.position.format(axis)}"
        if needed[number] > blocks[number]:
            end, step = writer.size(axis, frame[2 - number]), language.extent.format(axis)
            lines = block(f"ROLLED for ({start}; {axis} < {end}; {axis} += {step})", lines)
        else:
            lines = [f"const {start};", *lines]
    return writer.body(lines, 2 * max(frame[0], frame[1], row), blocks, threads)
