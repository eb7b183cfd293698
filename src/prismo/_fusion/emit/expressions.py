"""A program's steps as C that is also CUDA C and Metal. The emitters put the loops around it."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..ir.maps import DType
from ..ir.operations import CHOICES, COMPARISONS, OPERATIONS
from ..plan.kernels import Program, Step
from .helpers import HELPERS

TYPES = """\
typedef unsigned char b8, u8; typedef unsigned short u16; typedef unsigned u32;
typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64;
typedef unsigned long long u64; typedef float f32; typedef double f64;
"""

_ARM = "aarch64", "arm64"
_CALL = re.compile(r"\b([a-z_]+)_([fciu])(\d+)\(")


class Dialect(NamedTuple):
    math_prefix: str
    infinity: str
    machine: str = ""
    """The processor whose way of wrapping a float into an integer, in NumPy's loops, it follows."""
    types: str = TYPES
    helpers: Mapping[tuple[str, str], str] = HELPERS


def c_type(dtype: DType) -> str:
    return f"{dtype.kind}{8 * dtype.itemsize}"


def combining(name: str, dtype: DType) -> Program:
    """Its last step combines the values ``v0`` and ``v1``."""
    load = Step("load", dtype, ())
    return Program((load, load, Step(name, dtype, (0, 1))), (2,))


class Expressions:
    """The C for each step of a program, in which step `n` is the variable ``vn``."""

    def __init__(self, program: Program, dialect: Dialect) -> None:
        self._steps, self._dialect = program.steps, dialect
        self._definitions: dict[str, None] = {}
        self.called: set[str] = set()
        """The names of the helpers."""
        for _, dtype, _ in program.steps:
            self.define(f"pair_{c_type(dtype)}(")

    def define(self, text: str) -> str:
        """Add the helpers that some C calls, and return it."""
        for name, kind, bits in dict.fromkeys(_CALL.findall(text)):
            if helper := self._dialect.helpers.get((kind, name)):
                helper = helper.format(**self._fields(np.dtype(f"{kind}{int(bits) // 8}")))
                self.define(helper.replace(f"{name}_{kind}{bits}(", ""))
                self._definitions[helper] = None
                self.called.add(name)
        return text

    def definitions(self) -> list[str]:
        """The types, and the functions that the expressions so far have called."""
        return [self._dialect.types, *self._definitions]

    def scalars(self, base: str, copy: str) -> tuple[list[str], int]:
        """Statements that unpack the scalars from the bytes at `base`, and how many those are."""
        lines, offset = [], 0
        for n, (op, dtype, _) in enumerate(self._steps):
            if op == "scalar":
                size = dtype.itemsize
                lines.append(f"{c_type(dtype)} v{n}; {copy}(&v{n}, {base} + {offset}, {size});")
                offset += size
        return lines, offset

    def load(self, number: int, place: str) -> str:
        dtype = self._steps[number][1]
        # A view can put any byte in a boolean array.
        return f"const {c_type(dtype)} v{number} = {place}{' != 0' * (dtype.kind == 'b')};"

    def statement(self, number: int) -> str:
        dtype = self._steps[number][1]
        return f"const {c_type(dtype)} v{number} = {self.expression(number)};"

    def expression(self, number: int) -> str:
        op, dtype, args = self._steps[number]
        names, given = [f"v{arg}" for arg in args], [self._steps[arg][1] for arg in args]
        if op == "astype":
            return self._cast(names[0], given[0], dtype)
        if op in COMPARISONS and given[0] != given[1]:  # int64 and uint64
            sign, signed = COMPARISONS[op], given[1].kind == "i"
            known = f"{int(signed)} {sign} {int(not signed)}"
            return f"{names[signed]} < 0 ? {known} : (u64){names[0]} {sign} (u64){names[1]}"
        working = given[op in CHOICES]
        formula = OPERATIONS[op].formulas[working.kind]
        return self.define(formula.format(*names, **self._fields(working)))

    def faults(self, number: int) -> str | None:
        """The errors of a step that the processor does not flag."""
        op, dtype, args = self._steps[number]
        if formula := op in OPERATIONS and OPERATIONS[op].faults.get(dtype.kind):
            return self.define(formula.format(*(f"v{n}" for n in args), **self._fields(dtype)))
        return None

    def _cast(self, name: str, source: DType, target: DType) -> str:
        if source.kind == "c":
            if target.kind == "b":
                return f"({name}.re != 0) | ({name}.im != 0)"
            return f"pair_{c_type(target)}({name}.re, {name}.im)"
        if source.kind == "b" and target.kind in "fc" and self._dialect.machine:
            # GCC makes a branch of a plain cast, and then keeps the loop scalar.
            real = c_type(np.finfo(target).dtype)
            name = self.define(f"pick_{real}({name}, 1, 0)")
        if target.kind == "c":
            return f"pair_{c_type(target)}({name}, 0)"
        if target.kind == "b":
            return f"{name} != 0"
        if self._dialect.machine == "x86_64" and np.int64 in (source, target):
            if target == np.float64:
                return self.define(f"from_whole_f64({name})")
            if source.kind == "f":
                return self.define(f"to_whole_f64({name})")
        if source.kind == "f" and target.kind in "iu" and self._dialect.machine in _ARM:
            if target.itemsize < source.itemsize:  # It saturates at the float's own width.
                name = f"(i{8 * source.itemsize}){name}"
        elif source.kind == "f" and target.kind in "iu" and self._dialect.machine == "x86_64":
            if target == np.uint64:
                is_high, T = f"{name} >= 0x1p63f", c_type(source)
                low = f"(i64)({name} - pick_{T}({is_high}, 0x1p63f, 0))"
                return self.define(f"(u64){low} ^ (u64)({is_high}) << 63")
            name = f"({'i32' if np.can_cast(target, np.int32) else 'i64'}){name}"
        return f"({c_type(target)}){name}"

    def _fields(self, dtype: DType) -> dict[str, object]:
        is_single = dtype.char in "fF"
        return {
            "T": c_type(dtype),
            "U": "u64" if dtype.itemsize == 8 else "u32",
            "R": "f32" if is_single else "f64",
            "S": "i32" if is_single else "i64",
            "bits": 8 * dtype.itemsize,
            "m": self._dialect.math_prefix,
            "f": "f" * is_single,
            "infinity": f"({'f32' if is_single else 'f64'}){self._dialect.infinity}",
            "largest": "3.40282347e38f" if is_single else "1.7976931348623157e308",
        }
