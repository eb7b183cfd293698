"""A program as the words that `bytecode.c` runs. They give a compiled kernel's bits."""

import struct
from array import array
from functools import cache

from ... import costs
from ...emit import c_source, c_steps, vector_math
from ...emit.c_steps import Signature
from ...ir.maps import DType
from ...plan.kernels import INPUTS, Program
from ...plan.nests import LANES
from . import runtime
from .records import Code, cost_of

_LONGEST_BLOCK, _USUAL_BLOCK = 512, 128


def assembled(program: Program) -> Code | None:
    """None if it has a step for which there is no function."""
    try:
        words = array("q", _Assembler(program).words())
    except _MissingError:
        return None
    address = runtime.address_of(runtime.loops(), "run_bytecode")
    heading = struct.pack("P", words.buffer_info()[0])
    return Code(address, b"", cost_of(program), False, words, heading=heading)


class _MissingError(Exception):
    pass


@cache
def _functions(signature: Signature) -> tuple[int, int] | None:
    """The addresses of a step, and of the vector function that it calls, or 0."""
    name, dtype = signature.name, signature.home()
    try:
        address = runtime.address_of(runtime.loaded_steps(dtype), signature.symbol())
    except AttributeError:
        return None
    if not (function := c_source.vector_function(name, dtype)):
        return address, 0
    return address, vector_math.find(function, dtype) or 0


class _Assembler:
    def __init__(self, program: Program) -> None:
        self._steps, self._results = steps, results = program
        inputs = [n for n, step in enumerate(steps) if step.name in INPUTS]
        scalars = [n for n, step in enumerate(steps) if step.name == "scalar"]
        self._counts = len(inputs), len(inputs) + len(results), len(scalars)
        self._sizes = [steps[n].dtype.itemsize * (steps[n].name == "load") for n in inputs]
        self._sizes += [steps[n].dtype.itemsize for n in (*results, *scalars)]
        self._first_buffer = len(self._sizes)
        self._places = {n: place for place, n in enumerate(inputs)}
        self._places |= {n: place for place, n in enumerate(scalars, self._counts[1])}
        self._singles = {*scalars, *(n for n in inputs if steps[n].name == "uniform")}
        self._free: dict[int, list[int]] = {}
        """The buffers that hold nothing, by the size of their elements."""
        self._instructions: list[int] = []

    def words(self) -> list[int]:
        self._translate()
        each = sum(self._sizes[self._first_buffer :])
        fitting = costs.BLOCK_BYTES // max(each + sum(self._sizes[: self._counts[1]]), 1)
        fitting = max(fitting, min(4 * costs.BLOCK_BYTES // max(each, 1), _USUAL_BLOCK))
        block = min(max(fitting // LANES * LANES, LANES), _LONGEST_BLOCK)
        head = *self._counts, len(self._sizes), block, block * each
        return [*head, *self._sizes, *self._instructions, 0]

    def _translate(self) -> None:
        steps, places, results = self._steps, self._places, self._results
        last_use = {arg: n for n, step in enumerate(steps) for arg in step.args}
        # An output may be an input's very elements, so none is written while an input is needed.
        loads = [n for n, step in enumerate(steps) if step.name == "load"]
        last_read = max([last_use.get(n, n) for n in loads], default=0)
        outputs = {n: place for place, n in enumerate(results, self._counts[0])}
        if len(results) > 1:
            for n in outputs.keys() & loads:
                source, places[n] = places[n], self._buffer(steps[n].dtype)
                self._copy(steps[n].dtype, source, places[n], is_single=False)
        for n, (name, dtype, args) in enumerate(steps):
            if not args:
                continue
            signature, given, filled = self._operands(n)
            spent = [places[x] for x in {*args} if last_use[x] == n and x not in outputs]
            self._release(*spent, *filled)
            if name == "gather":
                given.append(places[n])
            is_direct = n in outputs and n >= last_read
            places[n] = outputs[n] if is_direct else self._buffer(dtype)
            self._add(signature, *given, places[n])
            if n not in last_use and n not in outputs:
                self._release(places[n])
        for place, n in enumerate(results, self._counts[0]):
            if places[n] != place:
                self._copy(steps[n].dtype, places[n], place, is_single=n in self._singles)

    def _operands(self, n: int) -> tuple[Signature, list[int], list[int]]:
        """A step's function, its operands, and the buffers that were filled with single values."""
        name, dtype, args = self._steps[n]
        dtypes = tuple([self._steps[arg].dtype for arg in args])
        given, filled = [self._places[arg] for arg in args], []
        singles = tuple([k for k, arg in enumerate(args) if arg in self._singles])
        signature = Signature(name, dtypes, dtype, singles)
        if singles and not _functions(signature):
            kept = (1, 2) if name == "scalar_pow" else ()
            if not {*kept} <= {*singles}:
                raise _MissingError
            for k in singles:
                if k not in kept:
                    filled.append(buffer := self._buffer(dtypes[k]))
                    self._copy(dtypes[k], given[k], buffer, is_single=True)
                    given[k] = buffer
            signature = signature._replace(singles=kept)
        return signature, given, filled

    def _copy(self, dtype: DType, source: int, target: int, *, is_single: bool) -> None:
        self._add(c_steps.copying(dtype, is_single=is_single), source, target)

    def _add(self, signature: Signature, *places: int) -> None:
        if (addresses := _functions(signature)) is None:
            raise _MissingError
        self._instructions += 3 + len(places), *addresses, *places

    def _buffer(self, dtype: DType) -> int:
        if free := self._free.get(dtype.itemsize):
            return free.pop()
        self._sizes.append(dtype.itemsize)
        return len(self._sizes) - 1

    def _release(self, *places: int) -> None:
        for place in places:
            if place >= self._first_buffer:
                self._free.setdefault(self._sizes[place], []).append(place)
