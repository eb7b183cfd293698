"""Kernels, carried out by NumPy's own functions.

This does the work while kernels are built, so it should be no slower than the plain function. It
goes through blocks that stay in the cache, and writes over values that are no longer needed.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import cache, cached_property, lru_cache, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ....namespaces import numpy as namespace
from ...emit import c_source
from ...ir.maps import COUNTER, Access, DType, Shape, extent, in_memory_order, packed
from ...ir.nodes import Reduction
from ...ir.operations import EMPTY, OPERATIONS, Errors
from ...plan.kernels import INPUTS, Kernel, Program
from ...plan.layout import axis_order
from ...plan.regions import Region
from ..base import Launch, Listing
from ..interpreting import applied
from .addresses import reached

_BLOCK = 1 << 15
"""Elements. With fewer, calling NumPy takes a large share of the time."""
_ALL = slice(None)
_PLAIN = 0x501
"""NumPy's flags for an array that is aligned, writable and in C order."""


class Noted:
    """Inside ``with noted.errors():``, NumPy reports its floating-point errors here."""

    bits: Errors = 0

    def __call__(self, kind: str, bits: Errors) -> None:
        self.bits |= bits

    def errors(self) -> np.errstate:
        return np.errstate(all="call", under="ignore", call=self)


class Interpreted(Launch):
    def __init__(self, kernels: list[Kernel]) -> None:
        self._kernels = kernels

    @cached_property
    def _routines(self) -> list[_Routine]:
        return list(map(_Routine, self._kernels))

    def run(self, arrays: list[Any], addresses: list[int], scalars: list[bytes]) -> Errors:
        with (noted := Noted()).errors():
            for routine in self._routines:
                routine.run(arrays, scalars)
        return noted.bits

    def listing(self) -> Iterable[Listing]:
        return [([kernel], c_source.listed(kernel)) for kernel in self._kernels]


class _Operand(NamedTuple):
    place: int
    """In the list of values, where the outputs follow the steps."""
    access: Access
    axes: int
    """A bit for each of the kernel's axes along which it varies."""


class Instruction(NamedTuple):
    place: int
    function: Callable[..., Any]
    args: tuple[int, ...]
    """A ufunc's may end with its output."""
    spent: tuple[int, ...]


class _Routine:
    """One kernel."""

    def __init__(self, kernel: Kernel) -> None:
        steps, self._results = kernel.program
        self._reduction, self._shape = kernel.reduction, kernel.shape
        self._size = len(steps) + len(kernel.outputs)
        places = [n for n, step in enumerate(steps) if step.name in INPUTS]
        inputs = list(zip(places, kernel.inputs, strict=True))
        outputs = list(enumerate(kernel.outputs, len(steps)))
        self._operands = [_operand(*pair, len(kernel.shape)) for pair in inputs + outputs]
        numbers = [(n, step.dtype) for n, step in enumerate(steps) if step.name == "scalar"]
        self._scalars = [(*pair, x) for pair, x in zip(numbers, kernel.scalars, strict=True)]
        replaced = tuple(
            tuple(n for n, region in inputs if region.overlaps(output))
            for output in (kernel.outputs if kernel.reduction is None else ())
        )
        axes = tuple((operand.place, operand.axes) for operand in self._operands)
        self._instructions, self._stores = _instructions(kernel.program, axes, replaced)
        self._cuts = _cuts(kernel)

    def run(self, arrays: list[Any], scalars: list[bytes]) -> None:
        values: list[Any] = [None] * self._size
        for place, access, _ in self._operands:
            values[place] = view(access, arrays)
        for place, dtype, x in self._scalars:
            values[place] = np.ndarray((), dtype, x if isinstance(x, bytes) else scalars[x])
        if not self._cuts:
            self._compute(values, self._shape)
            return
        for block in product(*self._cuts):
            own = values.copy()
            for place, _, axes in self._operands:
                if axes:
                    index = [cut if axes >> n & 1 else _ALL for n, cut in enumerate(block)]
                    own[place] = values[place][tuple(index)]
            self._compute(own, tuple([cut.stop - cut.start for cut in block]))

    def _compute(self, values: list[Any], shape: Shape) -> None:
        execute(self._instructions, values)
        for output, place in self._stores:
            values[output][...] = values[place]
        if (reduction := self._reduction) is not None:
            given = [values[n] for n in self._results]
            values[-1][...] = reduced(reduction._replace(shape=shape), *given)


def execute(instructions: list[Instruction], values: list[Any]) -> None:
    value_at = values.__getitem__
    for place, function, args, spent in instructions:
        values[place] = function(*map(value_at, args))
        for n in spent:
            values[n] = None


def _operand(place: int, region: Region, ndim: int) -> _Operand:
    """With the kernel's number of axes, or with none, and without repeating an element."""
    access = region.access
    if region.is_table:
        return _Operand(place, access, 0)
    missing = ndim - len(access.shape)
    strides = (0,) * missing + access.strides
    shape = (1,) * missing + access.shape
    shape = tuple([n if step else 1 for n, step in zip(shape, strides, strict=True)])
    if not (axes := sum([1 << axis for axis, n in enumerate(shape) if n > 1])):
        shape = strides = ()
    if shape != access.shape:
        access = Access(access.slot, access.dtype, shape, strides, access.offset)
    return _Operand(place, access, axes)


def view(access: Access, arrays: list[Any]) -> Any:
    """`reached` takes five times as long."""
    if access.slot != COUNTER and (owner := arrays[access.slot]).flags.num & _PLAIN == _PLAIN:
        try:
            return np.ndarray(access.shape, access.dtype, owner, access.offset, access.strides)
        except (TypeError, ValueError):  # It reaches past this array, into its base.
            pass
    return reached(access, arrays)


def _cuts(kernel: Kernel) -> list[list[slice]]:
    """For each axis, the parts that blocks have; none if there is one block."""
    shape, size = kernel.shape, math.prod(kernel.shape)
    if size <= 2 * _BLOCK:
        return []
    if (reduction := kernel.reduction) is None:
        order, whole = axis_order(kernel.outputs[0]), tuple[int, ...]()
    elif reduction.selects:
        return []
    else:
        order = [n for n in in_memory_order(len(shape), reduction.order) if shape[n] > 1]
        whole = reduction.axes
    cuts = [[slice(0, length)] for length in shape]
    for axis in order:
        if axis in whole:
            break
        size //= (length := shape[axis])
        step = max(_BLOCK // size, 1)
        cuts[axis] = [slice(n, min(n + step, length)) for n in range(0, length, step)]
        if size <= 2 * _BLOCK:
            break
    return cuts


def block_size(kernel: Kernel) -> int:
    """How many elements are computed at a time."""
    return math.prod([parts[0].stop for parts in _cuts(kernel)] or kernel.shape)


@lru_cache(maxsize=512)
def _instructions(
    program: Program, given: tuple[tuple[int, int], ...], replaced: tuple[tuple[int, ...], ...]
) -> tuple[list[Instruction], list[tuple[int, int]]]:
    """Also each output that they leave to be stored, and its value.

    `given` has each operand's place and axes, and `replaced` the inputs under each output.
    """
    steps, results = program
    axes, end = dict(given), len(steps)
    last_use = {arg: n for n, step in enumerate(steps) for arg in step.args}
    last_use |= dict.fromkeys(results, end)
    stores = {end + k: results[k] for k in range(len(replaced))}
    found, own = [], set()
    for n, (name, dtype, args) in enumerate(steps):
        if not args:
            axes.setdefault(n, 0)
            continue
        axes[n] = 0
        for arg in args:
            axes[n] |= axes[arg]
        spent = [x for x in (*args, n) if last_use.get(x, n) == n]
        if name == "gather":
            found.append(Instruction(n, gathered, (n, *args), tuple(spent)))
            continue
        function = function_for(name, dtype, tuple([steps[x].dtype for x in args]))
        if isinstance(function, np.ufunc) and axes[n]:
            homes = [
                output
                for output, result in (stores.items() if n in results else ())
                if result == n and all(last_use.get(x, n) <= n for x in replaced[output - end])
            ]
            homes += [x for x in spent if x in own and steps[x].dtype == dtype]
            if (home := next((x for x in homes if axes[x] == axes[n]), None)) is not None:
                function, args = with_output(function), (*args, home)
                stores.pop(home, None)
        own.add(n)
        found.append(Instruction(n, function, args, tuple(spent)))
    # A result may be an input that another result is about to overwrite.
    at_risk = {n for inputs in replaced for n in inputs}.intersection(results)
    found += [Instruction(n, np.array, (n,), ()) for n in sorted(at_risk)]
    return found, list(stores.items())


@cache
def function_for(name: str, dtype: DType, given: tuple[DType, ...]) -> Callable[..., Any]:
    """Its result is never a view of an operand."""
    if name == "astype":
        return lambda x: x.astype(dtype)
    if name in ("where", "blend"):
        return np.where
    if name == "clip" and dtype.kind == "f":  # NumPy's own has no one rule for 0 and -0.
        return lambda x, low, high: np.minimum(high, np.maximum(low, x))
    if name == "scalar_pow":
        return _scalar_pow
    if not OPERATIONS[name].eager:
        ufunc = getattr(namespace if given[0].kind == "c" else np, name, None)
        loop = f"{''.join(x.char for x in given)}->{dtype.char}"
        if isinstance(ufunc, np.ufunc) and loop in ufunc.types:
            return ufunc
    return partial(_applied_anew, name)


def with_output(ufunc: np.ufunc) -> Callable[..., Any]:
    """It takes its output as its last argument, which NumPy deprecates for these two."""
    return (lambda a, b, out: ufunc(a, b, out=out)) if ufunc in (np.maximum, np.minimum) else ufunc


def _scalar_pow(x: Any, exponent: Any, is_root: Any) -> Any:
    return np.sqrt(x) if is_root else np.square(x) if exponent == 2 else np.pow(x, exponent)


def _applied_anew(name: str, *operands: Any) -> Any:
    result = np.asarray(applied(namespace, name, list(operands)))
    is_shared = not result.flags.owndata or any(result is x for x in operands)
    return result.copy("K") if is_shared else result


def reduced(reduction: Reduction, values: Any, mask: Any = None) -> Any:
    form, whole = packed(values.dtype, reduction.shape, reduction.order), values
    pairs = zip(form.shape, form.strides, values.strides, strict=False)
    if values.shape != form.shape or any(n > 1 and a != b for n, a, b in pairs):
        whole = np.ndarray(form.shape, form.dtype, strides=form.strides)
        whole[...] = values
    if mask is None:
        ufunc = getattr(np, reduction.combiner.operation.name)
        return ufunc.reduce(whole, reduction.axes, whole.dtype, keepdims=True)
    chosen = whole[np.broadcast_to(mask, whole.shape)]
    if reduction.is_mean and not chosen.size:
        noted: Any = np.geterrcall()
        noted.bits |= EMPTY
    return chosen.sum() / np.intp(chosen.size) if reduction.is_mean else chosen.sum()


def gathered(table: Any, offsets: Any) -> Any:
    if table.flags.c_contiguous:
        return table.reshape(-1).take(offsets >> table.itemsize.bit_length() - 1)
    low, high = extent(table.shape, table.strides, table.itemsize)
    lowest = table[tuple(slice(-1, None) if step < 0 else slice(1) for step in table.strides)]
    everywhere = np.lib.stride_tricks.as_strided(lowest, (high - low - table.itemsize + 1,), (1,))
    return everywhere[offsets - low]
