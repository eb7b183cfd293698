"""Cutting a program into loops over one block, which hand values on through small buffers.

One loop for a long formula would be slow to compile and to run: its scalars outnumber the
registers, and the processor cannot see far enough ahead to overlap its turns.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

from .. import costs
from ..ir.maps import DType
from ..plan.kernels import Program, Step

_SHORTEST_BLOCK, _USUAL_BLOCK, _LONGEST_BLOCK = 16, 64, 256


def stages(program: Program, calls: Collection[int]) -> list[int]:
    """For each step, the first loop in which its value is there. Calls lie between loops."""
    found: list[int] = []
    is_long, floor = len(program.steps) > costs.LONG_PROGRAM, 0
    for n, step in enumerate(program.steps):
        if is_long and n and not n % costs.PIECE:
            floor = max(found[-costs.PIECE :]) + 1
        found.append(max([floor, *(found[arg] for arg in step.args)]) + (n in calls))
    return found


def buffers(
    steps: Sequence[Step], results: Sequence[int], stage: list[int], kept: Collection[int]
) -> dict[int, int]:
    """For each step that is kept, the one whose buffer it has. That comes before the others."""
    ends = {n: stage[n] for n in kept}
    for n, step in enumerate(steps):
        ends.update((arg, max(ends[arg], stage[n])) for arg in step.args if arg in ends)
    ends.update((n, max(stage)) for n in results if n in ends)
    owners: dict[int, int] = {}
    busy: defaultdict[DType, dict[int, int]] = defaultdict(dict)  # By owner, until which loop.
    for n in sorted(kept, key=lambda n: (stage[n], n)):
        own = busy[steps[n].dtype]
        owner = owners[n] = next((x for x, end in own.items() if end < stage[n]), n)
        own[owner] = ends[n]
    return owners


def block(dtypes: Sequence[DType]) -> int:
    """How many elements, with a buffer of each of these. Very many must still fit on the stack."""
    each = sum(dtype.itemsize for dtype in dtypes) or 1
    fitting = max(costs.BLOCK_BYTES // each, min(4 * costs.BLOCK_BYTES // each, _USUAL_BLOCK))
    return min(max(fitting // _SHORTEST_BLOCK * _SHORTEST_BLOCK, _SHORTEST_BLOCK), _LONGEST_BLOCK)
