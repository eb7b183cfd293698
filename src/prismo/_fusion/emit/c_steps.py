"""A C function for each step that a program can have, for `bytecode.c` to call.

Each is the source of a kernel with that one step, so it has a kernel's bits and flags its errors.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..ir.maps import BOOL, DTYPES, INDEX, DType
from ..ir.operations import CHOICES, COMPARISONS, OPERATIONS, Operation
from ..plan.kernels import Program, Step
from . import c_source
from .expressions import c_type

_COMMON = frozenset((*"add subtract multiply divide maximum minimum".split(), *COMPARISONS))
"""On floats, these also have forms with a single value for one operand."""


class Signature(NamedTuple):
    name: str
    """That of an operation, "astype" or "gather"."""
    operands: tuple[DType, ...]
    result: DType
    singles: tuple[int, ...] = ()
    """The operands that are one value for all elements."""

    def symbol(self) -> str:
        types = [c_type(x) + "s" * (n in self.singles) for n, x in enumerate(self.operands)]
        return "_".join(["step", self.name, *types, c_type(self.result)])

    def home(self) -> DType:
        """The dtype in whose library it is."""
        return self.operands[self.name in CHOICES]

    def program(self) -> Program:
        kinds = ["uniform" if n in self.singles else "load" for n in range(len(self.operands))]
        steps = [Step(kind, dtype, ()) for kind, dtype in zip(kinds, self.operands, strict=True)]
        if self.name != "astype" or self.operands[0] != self.result:
            steps.append(Step(self.name, self.result, tuple(range(len(steps)))))
        return Program(tuple(steps), (len(steps) - 1,))


def copying(dtype: DType, *, is_single: bool) -> Signature:
    return Signature("astype", (dtype,), dtype, (0,) * is_single)


def signatures(dtype: DType) -> Iterator[Signature]:
    yield copying(dtype, is_single=True)
    for result in sorted(DTYPES, key=c_type):
        if dtype.kind != "c" or result.kind in "bc":
            yield Signature("astype", (dtype,), result)
        if dtype == INDEX:
            yield Signature("gather", (dtype,), result)
    for operation in OPERATIONS.values():
        if dtype.kind in operation.formulas:
            yield from _forms(operation, dtype)


def _forms(operation: Operation, dtype: DType) -> Iterator[Signature]:
    name, operands, result = operation.name, (dtype,) * operation.arity, dtype
    real = np.finfo(dtype).dtype if dtype.kind == "c" else dtype
    if name in COMPARISONS or name.startswith(("logical_", "is", "signbit")):
        result = BOOL
    elif name in ("abs", "real", "imag"):
        result = real
    elif name in CHOICES:
        operands = BOOL, dtype, dtype
    elif name == "complex_exp":
        operands = dtype, real, real, real, real
    elif name == "scalar_pow":
        yield Signature(name, (dtype, dtype, BOOL), dtype, (1, 2))
        return
    yield Signature(name, operands, result)
    if name in _COMMON and dtype.kind == "f":
        yield from (Signature(name, operands, result, (n,)) for n in range(2))
    if name in COMPARISONS and dtype.kind in "iu" and dtype.itemsize == 8:
        yield Signature(name, (dtype, np.dtype("u8" if dtype.kind == "i" else "i8")), result)


def source(dtype: DType) -> str:
    """The library for one dtype."""
    parts = (c_source.as_step(x.program(), x.symbol()) for x in signatures(dtype))
    return "".join(dict.fromkeys(part for own in parts for part in own))
