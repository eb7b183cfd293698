"""`pow` for small constant exponents, mostly without calling it.

The power is worked out to about twice a double's precision. glibc's is within 0.514 ulp at usual
sizes, so it is the nearest double unless the power lies close to the middle between two.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .code import Code

_MOST = 16


def is_small(exponent: Any) -> bool:
    is_real = type(exponent) in (int, float)
    return is_real and 0 < abs(exponent) <= _MOST and (2 * exponent) % 1 == 0


def raised(code: Code, x: str, exponent: float, check: Callable[[str], None]) -> str:
    """The name of the result. `check` sees to the library's, which may be an infinity or a NaN."""

    def fine(text: str) -> str:
        return code.let("Fine", text)

    whole, base = int(abs(exponent)), fine(f"{{{x}, 0}}")
    found = fine(f"fine_root({x})") if exponent % 1 else ""
    for bit in range(whole.bit_length()):
        if bit:
            base = fine(f"exact_product({x}, {x})" if bit == 1 else f"fine_product({base}, {base})")
        if whole >> bit & 1:
            found = fine(f"fine_product({found}, {base})") if found else base
    if exponent < 0:
        found = fine(f"fine_inverse({found})")
    if exponent not in (0.5, 1, 2):
        found = fine(f"fine_rounded({found})")
    code.add(f"f64 {(name := code.name())} = {found}.high;")
    with code.block(f"if (RARELY(is_doubtful({found})))"):
        call = f"libm_pow({x}, {exponent})"
        code.add(f"{name} = {f'{x} == 0 ? 0 : {call}' if exponent == 2 else call};")
        check(name)
    return name
