"""Comparing the modulus of a complex number with a bound, without its division and square root.

A quick loop takes the sum of the squares, which gives the same answer unless it is very near the
square of the bound. It also does plain arithmetic on the elements that a mask would spare. A block
with a near element or a new floating-point error is computed again in the exact way, so the quick
loop's outputs wait in buffers.
"""

from collections.abc import Collection
from typing import NamedTuple

from ..plan.kernels import Program

_BLOCK = 256
_PLAIN = "add", "subtract", "multiply", "square"
# A bound must be far from where squares overflow or vanish. Sizes compare as their bits do, and
# a NaN counts as large.
HELPERS = {
    ("f", "odd_bound"): """\
INLINE int odd_bound_{T}({T} x) {{
    const {U} least = bits_{T}({bits} == 32 ? 0x1p-40 : 0x1p-400);
    return bits_{T}(x) - least > bits_{T}({bits} == 32 ? 0x1p40 : 0x1p400) - least;
}}
""",
    ("c", "excess"): """\
INLINE {S} excess_{T}({T} z, {R} bound) {{
    bound = pick_{R}(odd_bound_{R}(bound), 1, bound);
    return bits_{R}({m}fabs{f}(z.re * z.re + z.im * z.im)) - bits_{R}(bound * bound);
}}
""",
    ("c", "has_modulus"): """\
INLINE int has_modulus_{T}({T} z) {{
    const {R} x = {m}fabs{f}(z.re), y = {m}fabs{f}(z.im);
    const {S} far = bits_{R}({infinity}), a = bits_{R}(x), b = bits_{R}(y);
    return (a <= far) & (b <= far) | (a == far) | (b == far);
}}
""",
}
_NEAR = 64
"""In units of the last place of the square. Both ways together err by less than a third of that."""


class Comparison(NamedTuple):
    number: int
    bound: int
    is_less: bool
    """Whether it is true for a small modulus."""


def comparisons(program: Program, uniform: Collection[int]) -> dict[int, Comparison]:
    """By step, those of a modulus that nothing else needs with a value that is the same for all."""
    steps, varying, found = program.steps, _varying(program, uniform), {}
    for n, (name, _, args) in enumerate(steps):
        for side in range(2 * name.startswith(("less", "greater"))):
            size, bound = steps[args[side]], args[1 - side]
            is_modulus = size.name == "abs" and steps[size.args[0]].dtype.kind == "c"
            if (
                is_modulus
                and args[side] in varying
                and (steps[bound].name == "scalar" or bound in uniform)
            ):
                found[n] = Comparison(size.args[0], bound, name.startswith("less") != side)
    needed = {arg for n, step in enumerate(steps) if n not in found for arg in step.args}
    needed.update(program.results)
    return {n: x for n, x in found.items() if needed.isdisjoint({*steps[n].args} - {x.bound})}


def needless(program: Program, uniform: Collection[int]) -> set[int]:
    """The steps that spare elements only arithmetic on floats, which seldom fails."""
    steps, varying = program.steps, _varying(program, uniform)
    others = {arg for step in steps if step.name not in _PLAIN for arg in step.args}
    return {
        n
        for n, (name, dtype, args) in enumerate(steps)
        if name == "spare" and dtype.kind in "fc" and args[1] in varying and n not in others
    }


def _varying(program: Program, uniform: Collection[int]) -> set[int]:
    """A compiler may move the other steps out of the quick loop, and their errors with them."""
    found: set[int] = set()
    for n, (name, _, args) in enumerate(program.steps):
        # What is spared varies only as its value does, since the quick loop may leave that out.
        sources = args[1:2] if name == "spare" else args
        if (name == "load" and n not in uniform) or not found.isdisjoint(sources):
            found.add(n)
    return found


def statement(n: int, comparison: Comparison, bits: int) -> str:
    """`bits` is the width of a part. If the two are near, it sets the sign of ``near``."""
    (z, bound, is_less), T = comparison, f"c{2 * bits}"
    test = f"excess{n} < 0" if is_less else f"(excess{n} > 0) & has_modulus_{T}(v{z})"
    return (
        f"const i{bits} excess{n} = excess_{T}(v{z}, v{bound}); const b8 v{n} = {test}; "
        f"near{bits} |= ((u{bits})excess{n} + {_NEAR}) / {2 * _NEAR} - 1;"
    )


def blocks(
    bounds: dict[int, int],
    outputs: dict[str, str],
    moving: list[str],
    quick: list[str],
    exact: list[str],
) -> list[str]:
    """Given each bound's width and each output's type. The `quick` loop fills ``early_`` arrays."""
    is_odd = " | ".join(f"odd_bound_f{bits}(v{n})" for n, bits in bounds.items())
    copies = [f"    EACH(i, n) {x}[i] = early_{x}[i];" for x in outputs]
    buffers = ", ".join(f'"m"(early_{x})' for x in outputs)
    has_faults = any("faults |=" in line for line in quick)
    body = [
        f"n = left < {_BLOCK} ? left & -16 : {_BLOCK};",
        *(f"_Alignas(64) {T} early_{x}[{_BLOCK}];" for x, T in outputs.items()),
        f"i32 near32 = -({is_odd}); i64 near64 = 0;",
        "const int before = fetestexcept(FE_ALL_EXCEPT);",
        '__asm__ volatile("" : : : "memory");',
        *(["const i32 faults_before = faults;"] * has_faults),
        "if (!near32)",
        *(f"    {line}" for line in quick),
        # It holds the loop between the two looks at the flags, and lets Clang vectorise that.
        f'__asm__ volatile("" : "+r"(near32), "+r"(near64) : {buffers} : "memory");',
        "const int flagged = fetestexcept(FE_DIVBYZERO | FE_OVERFLOW | FE_INVALID) & ~before;",
        *(["if (faults != faults_before) near32 = -1, faults = faults_before;"] * has_faults),
        "if ((near32 | near64) < 0 || flagged) {",
        "    if (flagged) feclearexcept(flagged);",
        *(f"    {line}" for line in exact),
        "} else {",
        *copies,
        "}",
        f"{', '.join(f'{name} += n' for name in moving)};",
    ]
    return [f"for (i64 left = n; left > 0; left -= {_BLOCK}) {{", *(f"    {x}" for x in body), "}"]
