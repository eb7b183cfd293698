"""The cost model: every judgement of whether recording, a kernel or a temporary pays.

It uses counts and sizes alone. The clock and the number of CPUs play no part, so a program makes
the same choices on every run. A time is in nanoseconds on one core of a fast machine, where there
is least to gain. Arithmetic is left out, since both sides do the same. Each constant has its unit,
and each group the script in `tests/benchmarks/` that a change to it must be measured with.
"""

import math
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple

from .ir.maps import DType, Form, Shape, broadcast_strides

# Recording (fused_calls.py)
SMALL = 8192  # elements: with fewer, recording an operation costs more than a kernel can save
CALL = 5000  # ns: entering a twin
HOOK = 800  # ns: anything that a twin does, on the average of whole programs (programs.py)
HOOK_WEIGHTS = {"call": 4, "joining": 4, "spread": 8, "getitem": 2, "setitem": 2}  # hooks
HELPER = 6  # hooks: finding a helper's twin
OPERATION = 1100  # ns: recording an operation, or taking in an array
CHECK = 2000  # ns: finding that an array is apart from the pending work
VIEW = 700  # ns: a view that a formula makes anew each time
REFUSAL = 3000  # ns: an operation that turns out not to be recorded
FLUSH = 13_000  # ns
MISS = 40_000  # ns: recording an operation for the first time, with its share of planning

# Reporting: these decide nothing about a run
_PRODUCTS = "dot", "einsum", "matmul", "tensordot"
_PRODUCT_SPEED = 32  # multiplications a ns: what BLAS does in float32 on one core with AVX2

# Memory (fusion.py sizes)
_BANDWIDTH = 70  # bytes in a nanosecond, from the cache
_BEYOND_THE_CACHE = 4 << 20  # bytes: from here on, a third of that
_ROW = 14  # ns: beginning a row in the library
_GATHERED_ELEMENT = 1.0  # ns
_BUFFERED_ELEMENT = 0.5  # ns: a strided one from the cache, by way of a buffer
_COMPLEX_ELEMENT = 0.2  # ns: taking its parts apart, which NumPy's own loops avoid
_CACHE_LINE = 2.5  # ns
_PAGE = 40  # ns: a fault takes twenty times that, but the C library mostly has the page already
_FAULTS_FROM = 256 << 10  # bytes: it seldom gives back the memory of smaller arrays
LAZY_ZEROS = 4 << 20  # bytes: from here on NumPy asks for huge pages, whose faults are few
POPULATED_FROM = 256 << 10  # bytes: between this and that, a new array gets all its pages at once
# Results and temporaries that take the memory of earlier ones (programs.py)
RECYCLED_FROM = 64 << 10  # bytes: the C library seldom gives back the memory of smaller ones
RECYCLED_BYTES = 64 << 20  # the most that is kept for them, which is also glibc's own limit


class Overheads(NamedTuple):
    call: int  # ns: one of the library's operations on tiny arrays
    launch: int  # ns: one kernel among others


ON_CPU = Overheads(600, 200)  # fused_calls.py
# A call takes ten times this. But with more, small loops plan kernels that a first call loses by.
ON_DOUBLES = Overheads(1500, 200)  # fused_doubles.py
ON_CUDA, ON_MLX = Overheads(10_000, 10_000), Overheads(8000, 10_000)  # Estimates, for gpu.py

# Planning (npbench.py: hdiff, softmax; gpu.py), in plain operations for each element
STORING, STORING_ON_A_GPU = 48, 96  # storing a value and reading it again
FUNCTION, FUNCTION_ON_A_GPU = 50, 16  # a transcendental function
COEFFICIENT = 4  # the most for a single value that is not stored, such as the cast of `table[k]`
MASKED_WASTE = 40  # the most for the sides of a choice that a GPU computes in vain
LOOP_DEPTH = 640  # operations in a row, after which a loop's next turn begins a new kernel
LONG_PROGRAM = 256  # steps: a longer one is computed in pieces, over blocks (long_formulas.py)
PIECE = 32  # steps: the processor overlaps the turns of so short a loop
BLOCK_BYTES = 32 << 10  # bytes: the most for a kernel's buffers, which the fastest cache holds
WORTH_FREEING = 1 << 18  # elements: so large a dropped array counts, beside arrays of any size
SPARE = 1 << 16  # elements: a smaller result is not worth a search for dropped memory
STENCIL = 1 << 19  # elements: views so large are worth a new plan for each way that they overlap
STENCIL_VIEWS, STENCIL_WRITES = 8, 2  # at least and at most, for that; more writes suggest a loop

# Masks (fused_breaks.py)
MASK_SAMPLE = 512  # elements that are counted
SAMPLED_NODES = 48  # operations: a pending mask with more is not sampled
_SPARSE = 1 / 64  # of the elements: NumPy goes to fewer sooner than a kernel passes over all
SHORT_PASS = 1 << 17  # elements: a pass over so few costs less than a break in the pending work
SIEVED = 4  # selections by bounds on one array, which repay a pass that narrows it (azimint_naive)
LOCATED = 1 / 16  # of the elements: indices that have been found lead to fewer sooner than a pass
_FREE_WORK = 8  # plain operations on each element, which that pass hides
_WORK_FOR_ALL = 100  # plain operations on each element, for which all would have to be selected
_DENSE = 0.3  # of the elements: with more, any work pays
_DENSE_ROWS = 0.6  # of long rows, which NumPy copies as fast as a kernel reads them

# Slabs (fused_memory.py), in which a temporary is computed if only reductions read it
SLABS_FROM = 512 << 10  # bytes: a smaller temporary stays in the cache as it is
FEWEST_SLABS = 4  # with fewer, little memory is saved
SLAB_ROW = 256  # bytes side by side: with fewer, each slab would read the same cache lines
_SLAB = 4 << 20  # bytes: the most for one, unless that makes too many kernels
_SLAB_KERNELS = 256  # that may write the slabs of one reduction, which bounds the planning

# Kernels that know their loops (short_axes.py)
_WALKED_ROW = 0.3  # ns: for each array
_WALKED_ELEMENT = 0.2  # ns: a strided one from the cache
NESTED = 2048  # elements: with fewer, buffers cost less than another kernel to compile
SHORT_ROW = 48  # elements: a call for fewer costs more than packing rows together
COPIED_ARRAYS = 2  # with fewer to copy, short rows are quicker packed together
IDLE_LANES = 0.25  # for each element of a short row: a kernel that divides loses by more
RAGGED = 0.125  # idle lanes for each element of a row, from which a kernel takes fewer at once
NEAR_STRIDE = 256  # bytes: along a longer one, each element waits for memory
WALKED_STRIDE = 2048  # bytes: no processor prefetches along a longer one, and a buffer's loop does
LIGHT_STEPS = 48  # of a program whose loop is compiled twice, so that a row needs no call
UNROLLED_STEPS = 128  # of a program; beside more, a copy through a buffer is small
PACKED_FROM = 1 << 14  # elements of a kernel, from which it gets a copy of a strided column
PACKED_USES = 16  # times that it must read each element of that
TURNED_ROWS = 16  # of a transposed array, at least, for a panel of them to be read together
TURNED_WIDTH = 1 << 14  # elements in each, at most: the panel takes 128 bytes for each

# Plain loops in place of NumPy's (fused_breaks.py). With fewer, getting ready takes the saving.
ROUTINE_SAVING = 3  # ns for each element
SCATTERED = 4096  # indices
SCATTERED_ROW = 16  # elements for each index, at most
MASKED = 8192  # elements of a mask
_MIXED = 1024  # of those that are true, and that are false: NumPy is quick through long runs
NONZERO_ROW = 16  # elements along a mask's last axis
_SEARCHED = 4  # elements of a table for each key, at most, since its order is checked first
BINS, VALUES_IN_A_BIN = 1 << 14, 4  # of a histogram, at most; and for each of them, at least
# Terms of one product in a stack (npbench.py: doitgen). With fewer, threads wait for a lock of
# BLAS's; with more, it has threads of its own. And terms of the whole stack, at least.
_STACKED_FROM, _STACKED_UP_TO, _SHARED_STACK = 1 << 14, 1 << 18, 1 << 23
STACKED_TERMS = 64  # that sharing makes quicker by `ROUTINE_SAVING`
DRAWN, DRAWN_UNIFORMLY = 10_000, 1 << 15  # random numbers, which repay copying the state

# What is left to the library (npbench.py: the programs that are not whole-array code)
SHIFTED_ROW = 16  # elements for each index, which repay a look at whether the indices are a shift
LONG_ROW = 24  # elements: NumPy gathers such rows faster
SHORT_AXIS = 32  # elements: lists of indices for a longer one may never repeat
WRITTEN_OUT_TERMS = 9  # of an `einsum`: with more, only the work that feeds it gains
SMALL_MATRIX = 32  # elements: a `dot` with so small a factor is cheap to write out
SCALAR_CHAIN = 40  # operations on single values, past which a loop is no work for a kernel
SMALL_WRITES = 24  # in a row, that may be recorded so as not to end the pending work
CUT_KERNELS = (
    24  # sets of them that long chains may make in one call; a loop with more never repeats
)
PARTIAL_FLUSHES = 3  # before a whole one, so that a loop comes to the same states again
FREE_MISSES = 30_000  # new operations in one call, before they count as a cost
FREE_NEW_CALLS = 8  # calls in a row that may have those
_MAX_LOSS = 400_000  # ns beyond its savings: after that, a call records only larger arrays
_HOT_WORK = 2_000_000  # ns in the library, after which a small formula may get a kernel
HOT_RUNS = 32  # runs that it needs too
_HOT_GAIN = 1.2  # times as fast that the kernel must be
_FREE_DECLINES = 6  # times in a row that a formula may be too small before it rests
WARY_DECLINES = 7  # more that one counts as, before `prismo run` has seen a function warm
_MAX_REST = 1024  # runs
_PATIENCE = 16  # entries with nothing recorded, after which a helper is simply called
_RETRY = 64  # entries, of which one is recorded all the same

# Runs of statements (fused_runs.py)
NOTICED = 512  # elements: no run pays for fewer
RUN_REST = 16  # times that a statement runs before it is looked at
_WARM, _LUKEWARM = 400_000_000, 20_000_000  # ns of work before runs are looked at: the most, least
_WARM_BYTE = 200_000  # ns of that for each byte of the code, with which the planning grows
_UNFUSED_HOOK = 500  # ns: the work that a hook stands for, if that is not recorded
_OVERHEAD = 0.08  # of that time must have gone on hooks and recording, or would have
_REPLANNING = 15_000  # ns more of those for each miss so far
_LOOKING = 5_000_000  # ns more, before they are specialized
EARLY_WRITES = 12  # until then, a loop over small arrays is planned so many at a time
EARLY_SIZE = 20_000  # elements: with more, the turns gain by sharing the cache and the threads
RUN_MEMORY = 1 << 20  # bytes: the most for the small arrays that one run makes
RUN_ARRAYS = 3  # large ones that it may make, since it frees none
RUN_BUILDS = 8  # specializations of one run, after which each further one has to wait
REPEATED_TURNS = 8  # that are recorded together, beside which recording the first costs little
_RUN, _LINE = 1500, 50  # ns: a run, and a line of its function
_STATEMENT, _RESULT = 150, 500  # ns: a statement that the twin skips, and a value that it binds
_SMALL_KERNEL = 300  # ns
_RUN_GAIN = 1.1  # times as fast that a small run must be

# Loops that rest (fused_loops.py)
WINDOW = 4  # turns between two looks at a loop's account
LONG_WINDOW = 32  # the same while it has savings
NOVELTY = 200_000  # ns: recording and planning an operation on a shape that it has not had
FREE_NOVEL_WINDOWS = 2  # in a row, that may have such operations before those count as a cost
FREE_MISSING_WINDOWS = 6  # the same for any new step of the tree, in windows that have a flush
_LEAST_TURNS = 12  # before a loop rests; one with fewer may be going through sizes or phases
_MAX_DEBT = 1_000_000  # ns: a loop that has lost this much rests
_MAX_SAVINGS = 20_000_000  # ns: what earlier turns have saved pays for later ones up to this
_SWITCH = 10_000  # ns: beginning and ending a rest
_PLAIN_HOOK = 25  # ns: the least that Python takes for what a hook prepares
_REST_RATIO = 128  # times as long as the loss before it, that a rest may last
_MAX_TURNS = 1 << 24  # that it may last in any case
_GROWTH, _GROWTH_IF_NEW = 2, 16  # times the turns so far, that it may last

# Loops that are compiled (loops.py)
HOT_LOOP = 20_000_000  # ns that C would have saved, after which a loop is translated
DOUBT = (
    80_000_000  # ns more if `prismo run` began on a guess: a load and a translation (scripts.py)
)
COMPILED_HOOK = 100  # ns: what Python takes for what a hook prepares, and C does not
TAKEOVER = 60_000  # ns: handing a loop's variables to C and back
_OVERRATED = 10  # times: a hook on numbers takes Python a fifth of that, and an entry takes twice
UNDERRATED = 2  # times: a hook on small arrays takes NumPy three to five times that (scripts.py)
_SMALL_WORK = 8000  # ns for each recorded operation: with more, kernels do as well as C
COOLING = 4  # times as much heat, for each further look at a loop
LONG_UNIT = 100  # times `HOT_LOOP` for thousands of lines of C: 12,000 took gcc a minute
_LONG_TURN = 128  # operations: the C for more may take gcc many seconds, with no kernels meanwhile
_SMALL_IN_LONG_TURN = 5000  # ns, in place of `_SMALL_WORK` (a finite-volume step on 128 by 128)
_SMALL_CONTRACTION = (
    40_000  # the same if kernels would store the terms of a sum (npbench.py: resnet)
)
_SHORT_VECTOR, _SMALL_VECTORS = 4, 1 << 16  # elements in a row, and in all: C keeps up with kernels
SLOW_CALL = 50  # hooks: what C saves on one of NumPy's functions that are written in Python
SMALL_ELEMENTS = 800  # of operands that are not recorded, on which C saves as much as on a hook
BESIDE_HOT = 8  # times as soon that a loop is translated, if it follows a hot one in its call
_LEAST_GROWN = 1 << 14  # elements: arrays may always grow to this size in a loop that is compiled
SMALL_STEPS = 40  # passes over arrays in a turn, which pay for ending each turn in Python
# These choose between C and Python with the same bits, and so go by the clock.
STRETCH = 0.002  # s in Python between two looks for C
WHILE_BUILT = 4  # times that, while the C is being built
WORTH_A_UNIT = 0.02  # s in Python, after which other types or an inner loop get C of their own
LONG_RUN = 50e-6  # s in C, which pay for a handover; a call that does nothing can take 15e-6
SHORT_ENTRY = 60e-6  # s: an inner loop that ends so soon is simply run for the next times
PLAIN_ENTRIES = 64  # such times, at most
FIRST_SHARE = 1024  # turns, at most, that show how long an independent one takes
SHARED_RUN = 1e-3  # s: a shorter loop stays on one core
ROUND = 0.02  # s for each thread between two looks for signals
LONGEST_SHARED_TURN = 0.1  # s: with longer ones, signals would wait
SHARED_INNER = 8e7  # lines of C run, 3 ms or more: such an independent loop is entered by itself
SHARED_ELEMENT = 200  # such lines for each element that it writes, which has to be saved first
SAVED_BYTE = 5e-10  # s of work that pay for saving one byte which it may overwrite

# Loops on a device's arrays that go to the host (hosted_loops.py)
VISIT = 20_000  # ns: an element's read or write there, with the operations on it
HOSTED_SIZE = 1 << 14  # elements: an operation on more is the device's
TRIP, TRIP_ARRAY, TRIP_BYTE = 100_000, 50_000, 1  # ns: going to the host and back
_FREE_TRIPS = 2  # for statements that only the device can run
_SMALL_LAUNCH = 15_000  # ns for each recorded operation: with more, its arrays are large
# These only decide how soon other threads see its writes, and so go by the clock.
LEAST_STAY = 0.04  # s
STAY = 40  # times as long as writing back took

# Dask's graphs (fused_dask.py)
SENT_WHOLE = 4096  # elements: cutting a halo from a smaller chunk costs more than sending it all
HALO_SHARE = 4  # a task that needs under one part in so many of a chunk gets only a halo of it
HALO_DEPTH = 4  # elements, at least, so that the tasks near one edge share a halo
JOINED_PARTS = 8  # of a concatenation: each task looks at all of them
TILE_CHOICES = (
    16  # assignments and joints in one program, each of which cuts a task into more parts
)
LAZY_WORK = 1_000_000  # ns: the least that a hook saves, if it assigns to an array or fuses one

# Bytecode (programs.py), in steps of a program for one element
WORTH_BUILDING = 1 << 24  # after which a kernel is built or looked for: about a millisecond
_SLOW_TO_BUILD = 64  # steps in a program: for every so many, that much work again
_BYTECODE_CALL = 32  # elements that beginning a kernel is worth

# Bypassing (fused_calls.py: poly; npbench.py)
LONG_CALL = 2000  # hooks: beside so many, building a guard before the call costs little
_CLEAR_LOSS = 100_000  # ns: a call with large arrays that loses less may be an early return
_MAX_CREDIT = 2_000_000  # ns: what earlier calls have saved pays for later ones up to this
# Calls for which a guard is believed. It may miss what matters, so one is then recorded again.
_USES_IF_SMALL, _USES_IF_LARGE, _USES_IF_COSTLY, _USES_IF_PARTIAL = 1024, 64, 256, 2
_MAX_USES = 1 << 20
FREE_SHAPES = 2  # new ones with which calls may lose, before most are taken never to repeat
MOST_SIGHTINGS = 4  # calls with some shapes that are simply made, if most shapes never repeat
# Guards, after which floats, flags and strings stop counting as sizes, then integers, then all.
GUARDS_WITH_SETTINGS, GUARDS_WITH_INTEGERS, GUARDS_WITH_ANYTHING = 64, 256, 512


class Price(NamedTuple):
    """What the library takes for a function, beyond a plain elementwise one."""

    call: int = 0  # ns
    passes: int = 1
    element: float = 0.0  # ns


CALLING_LIBM = Price(element=3)  # fused_breaks.py: NumPy does so for each element, and no kernel


@lru_cache(maxsize=1024)
def eager(call: int, price: Price, operands: tuple[tuple[Shape, Shape, int], ...]) -> int:
    """One operation of the library's. Each array, the result too, is shape, strides, item size."""
    shape = max((own for own, _, _ in operands), key=math.prod)
    size, cost, rows = math.prod(shape), 0.0, 0
    for own, strides, item in operands:
        is_spread = len(own) <= len(shape) and all(
            n in (1, m) for n, m in zip(own[::-1], shape[::-1], strict=False)
        )
        steps = (
            zip(shape, broadcast_strides(own, strides, shape), strict=True)
            if is_spread
            else zip(own, strides, strict=True)
        )
        run, step = _innermost_run(steps)
        count = math.prod(own)
        rows = max(rows, (size if is_spread else count) // run)
        cost += _traffic(count * item) + count * _scattering(step, item)
    if 1 < math.prod(operands[-1][0]) < size:  # A reduction goes row by row.
        rows = max(rows, size // shape[-1])
    return int(call + price.call + price.passes * (cost + rows * _ROW) + size * price.element)


def unfused(name: str, size: int) -> int:
    """A guess at a library's call, from its largest operand, for sharing out a device's time."""
    return size * max(math.isqrt(size) // _PRODUCT_SPEED, 1) if name in _PRODUCTS else size


def faults(size: int) -> int:
    """What the library takes, on the average, to get the pages for a result of so many bytes."""
    return size // 4096 * _PAGE if _FAULTS_FROM <= size < LAZY_ZEROS else 0


class Stream(NamedTuple):
    """An array as a kernel goes through it."""

    space: int
    start: int
    shape: Shape
    dtype: DType
    step: int | None
    """In bytes along a row; None for a table that is gathered from."""
    is_walked: bool
    """Whether the kernel's own loops follow that step."""


def kernel(size: int, width: int, streams: list[Stream], lines: set[tuple[int, int]]) -> int:
    """Leaving out its launch. `lines` has the cache lines in which earlier strided arrays began."""
    # Shifted views of one array are read from memory once.
    sizes = {x.space: math.prod(x.shape) * x.dtype.itemsize for x in streams if x.space >= 0}
    cost, is_waiting = sum(map(_traffic, sizes.values())), False
    for space, start, shape, dtype, step, is_walked in streams:
        item = dtype.itemsize
        cost += size / width * (_WALKED_ROW if is_walked else _ROW / 12) + size * item / 400
        cost += size * _COMPLEX_ELEMENT * (dtype.kind == "c" and space >= 0)
        if step is None:
            cost += size * _GATHERED_ELEMENT
        elif step != item and shape and (step or not is_walked):
            scattering = _scattering(abs(step), item)
            # Short strides into one array go through the same lines, wherever they begin.
            line = space, -abs(step) if is_walked else start // 64
            # A column that is broadcast over all rows is in the cache after the first.
            if line in lines or math.prod(shape) <= min(size // 8, _BEYOND_THE_CACHE // 64):
                scattering = min(scattering, _WALKED_ELEMENT if is_walked else _BUFFERED_ELEMENT)
            elif is_walked:  # One loop waits for the lines of all its arrays at once.
                scattering, is_waiting = scattering / (1 + is_waiting), True
            lines.add(line)
            cost += size * (scattering if is_walked else item / 100 + scattering)
    # So large a kernel is shared between threads.
    return int(cost * (0.7 if max(sizes.values()) >= 4 * _BEYOND_THE_CACHE else 1))


def slabs(size: int, writers: int) -> int:
    """How many for a temporary of so many bytes, which so many kernels write: a power of two."""
    wanted = max(size // _SLAB, 16) if size >= _BEYOND_THE_CACHE else 8
    return 1 << max(min(wanted, _SLAB_KERNELS // writers), 8).bit_length() - 1


def worth_building(steps: int) -> int:
    return WORTH_BUILDING * (1 + steps // _SLOW_TO_BUILD)


def as_bytecode(size: int, steps: int) -> int:
    """The work of one run of a kernel."""
    return (size + _BYTECODE_CALL) * steps


def is_hot(runs: int, work: int) -> bool:
    """Whether the library has spent long enough on a small formula."""
    return runs >= HOT_RUNS and runs * work >= _HOT_WORK


def formula_pays(work: int, size: int, arrays: Sequence[Form], views: int) -> bool:
    """Whether recording a small formula in one step, and running it, beats the library's `work`."""
    cost = 2000 + VIEW * views + size * (len(arrays) + 1) / 12
    for form in arrays:
        step = _innermost_run(zip(form.shape, form.strides, strict=True))[1]
        cost += min(size, math.prod(form.shape)) * _scattering(step, form.dtype.itemsize)
    return size > 1 and work >= _HOT_GAIN * int(cost)


def run_steps(statements: int, lines: int, results: int) -> int:
    """What a run costs beside its arrays, counted in recorded operations."""
    return (_RUN + statements * _STATEMENT + lines * _LINE + results * _RESULT) // OPERATION


def run_pays(work: int, operations: int, steps: int, kernels: int, flushes: float) -> bool:
    """Whether recording a small run, and its kernels, beat the library's `work`."""
    passes = 0.3 * max(work - operations * ON_CPU.call, 0)
    cost = steps * OPERATION + kernels * _SMALL_KERNEL + passes + flushes * FLUSH
    return work >= _RUN_GAIN * cost


def run_rest(declines: int) -> int:
    """For how many times a run is not tried again. Each try goes through all its helpers."""
    return 1 << 3 * min(declines - 1, 7) if declines > 2 else 0


def share_needed(work: int) -> float:
    """How much a mask must select, for so much work on every element to beat NumPy's on those."""
    return min(work / _WORK_FOR_ALL, _DENSE) if work > _FREE_WORK else 0


def sparse_share(row: int) -> float:
    """The same for one pass, where each of the mask's elements stands for so many."""
    return min(row * _SPARSE, _DENSE_ROWS)


def is_mixed(count: int, size: int) -> bool:
    """Whether NumPy may often guess wrong, as it goes through a mask that selects so many."""
    return min(count, size - count) >= max(_MIXED, size // 64)


def sharing_pays(products: int, terms: int) -> bool:
    return _STACKED_FROM <= terms <= _STACKED_UP_TO and products * terms >= _SHARED_STACK


def search_pays(table: int, keys: int) -> bool:
    return table > 1 and keys >= max(SMALL, table // _SEARCHED)


def rest(declines: int) -> int:
    """For how many runs a formula is not tried again."""
    return min(1 << min(declines, 40) // 2 >> _FREE_DECLINES // 2, _MAX_REST)


def debt(before: int, gain: int) -> int:
    """What a loop has lost, after some more turns."""
    return min(max(before - gain, -_MAX_SAVINGS), _MAX_DEBT)


def has_saved(debt: int) -> bool:
    return debt <= -_MAX_DEBT // 10


def has_lost(debt: int, turns: int) -> bool:
    return debt >= _MAX_DEBT and turns >= _LEAST_TURNS


def loop_rest(so_far: int, turns: int, loss: int, work: int, hooks: int, is_new: bool) -> int:
    """For how many turns a loop rests, after so many with this loss, work and number of hooks.

    It is long enough to make the loss small, but the arrays may grow meanwhile. So it keeps in
    proportion to the turns so far.
    """
    enough = _REST_RATIO * (loss + _SWITCH) * turns // max(work + hooks * _PLAIN_HOOK, 1)
    most = so_far * (_GROWTH_IF_NEW if is_new else _GROWTH)
    return min(max(enough, so_far // 2), most, _MAX_TURNS)


def has_short_rows(work: int, size: int, arrays: Iterable[tuple[Shape, Shape, int]]) -> bool:
    """Whether the library's work on a small array goes on beginning rows, as those of 3-vectors."""
    rows = (shape[-1] for shape, _, _ in arrays if shape[1:] and math.prod(shape) == size)
    return size <= min(work, _SMALL_VECTORS) and min(rows, default=size) <= _SHORT_VECTOR


def compiled_saving(
    work: int, operations: int, turns: int, hooks: int, contracts: bool, rows: int
) -> int:
    """What C would save on some turns of a loop. Large arrays are left to kernels.

    `rows` is the part of the work that goes on short rows.
    """
    most = _SMALL_WORK if operations <= turns * _LONG_TURN else _SMALL_IN_LONG_TURN
    most = _SMALL_CONTRACTION if contracts or 2 * rows > work else most
    return 0 if work - rows > operations * most else work // 2 + hooks * COMPILED_HOOK


def takeover(has_arrays: bool) -> int:
    """In the terms of `compiled_saving`, which overrates a turn that works on single numbers."""
    return TAKEOVER * (1 if has_arrays else _OVERRATED)


def hosted_saving(work: int, operations: int, visits: int) -> int:
    """What the host would save on some turns of a loop over a device's arrays."""
    return 0 if work > operations * _SMALL_LAUNCH else visits * VISIT


def trip(sizes: Iterable[int]) -> int:
    """Bringing blocks of so many bytes to the host, and writing them back."""
    return TRIP + sum(TRIP_ARRAY + size * TRIP_BYTE for size in sizes)


def trips_pay(trips: int, each: int, saving: int) -> bool:
    return (trips - _FREE_TRIPS) * each <= saving


def cooled(needed: int) -> int:
    """The heat at which a loop is looked at again, after it was not compiled or did not pay."""
    return max(COOLING * needed, 1_000_000)


def grown(size: int) -> int:
    """For how many elements a loop's C is still used, if it was made for so many."""
    return max(4 * size, _LEAST_GROWN)


def is_idle(entries: int) -> bool:
    """Whether a helper is simply called, after so many entries with nothing recorded."""
    return entries > _PATIENCE and entries % _RETRY > 0


def _traffic(count: int) -> float:
    return count / _BANDWIDTH * (3 if count >= _BEYOND_THE_CACHE else 1)


def _scattering(step: int, item: int) -> float:
    return min(step, 64) / 64 * _CACHE_LINE if step > item else 0


def _innermost_run(axes: Iterable[tuple[int, int]]) -> tuple[int, int]:
    """How many elements are evenly spaced, and by how many bytes."""
    pairs = [(abs(step), n) for n, step in axes if n > 1]
    if not (ordered := sorted(pair for pair in pairs if pair[0])):
        return 1 << 62, 0
    if not pairs[-1][0]:  # It repeats along the last axis.
        return pairs[-1][1], 0
    (step, run), *others = ordered
    for outer, n in others:
        if outer != run * step:
            break
        run *= n
    return run, step


class Ledger:
    """One call's account."""

    __slots__ = """_losing balance flushes free_misses fused kinds misses passed short_rows small
        steps wide work""".split()

    def reset(self) -> None:
        self.balance = 0
        """What it has saved so far, less what it has cost."""
        self.work = 0
        """What the library would have taken for the operations that were fused."""
        self.fused = self.misses = self.flushes = self.steps = self._losing = 0
        self.passed = 0
        """Elements of the large arrays that were not recorded, since that had not paid."""
        self.short_rows = self.small = 0
        """What of that work goes on short rows, and the elements of NumPy's small operands."""
        self.wide = 0
        """How many flushes have had an operation on more than one element."""
        self.free_misses = FREE_MISSES
        self.kinds: set[Hashable] = set()
        """The new operations by their line, settings and size, of which most loops have few."""

    def flushed(self, operations: int, work: int, steps: int, cost: int) -> bool:
        """Enter a flush, and say whether recording at this size has now lost too much."""
        saving = work - steps * OPERATION - cost - FLUSH
        self.flushes += 1
        self.steps += steps
        self.work += work
        self.fused += operations
        if self.misses > self.free_misses:
            saving -= (self.misses - self.free_misses) * MISS
            self.free_misses = self.misses
        self.balance += saving
        if saving < 0 or self._losing:
            self._losing = max(self._losing - saving, 0)
            if self._losing > _MAX_LOSS + min(max(self.balance, 0), _MAX_SAVINGS):
                self._losing = 0
                return True
        return False

    def is_near(self) -> bool:
        """Whether the call has lost little but to hooks and recording, which runs may spare."""
        return self.balance > -self.work - 10 * _CLEAR_LOSS

    def gain(self, hooks: int) -> int:
        """What the call has saved, beside the plain function."""
        margin = self.work // 5  # The estimates are no better than that.
        return self.balance - margin - CALL - hooks * HOOK


COLD, LOOKING, HOT = range(3)


class Warmth:
    """How long a function has worked, and what of that went on hooks and recording, or would have.

    Runs would save most of the second, but their work has to be planned anew. So they wait until
    that is a small part of the whole, and then all begin together.
    """

    stage = COLD
    is_wary = False
    """Whether small formulas wait with the runs, since nobody has asked for this function."""
    doubt = 0
    """How much more heat each of its loops needs, unless that is seen to be long."""

    def __init__(self) -> None:
        self.covered: dict[tuple[str, int], Any] = {}
        """By file and line, the site whose run would take in the statement there."""
        self._codes: set[int] = set()
        self._bytes = 0
        self._work = self._spent = self._misses = self._since = 0
        self._last = 0, 0

    def meet(self, code: CodeType) -> None:
        if self.stage == COLD and id(code) not in self._codes and self._needed() < _WARM:
            self._codes.add(id(code))
            self._bytes += len(code.co_code)

    def look(self, hooks: int, ledger: Ledger) -> None:
        """In the middle of a call that has had so many hooks."""
        work, spent = _times(hooks, ledger)
        if self.stage == LOOKING:
            self.stage += self._spent + spent >= self._since + _LOOKING
        elif self.stage == COLD and self._work + work >= (needed := self._needed()):
            misses = self._misses + ledger.misses
            if self._spent + spent >= _OVERHEAD * needed + misses * _REPLANNING:
                self.stage, self._since = LOOKING, self._spent + spent

    def _needed(self) -> int:
        return min(_LUKEWARM + self._bytes * _WARM_BYTE, _WARM)

    def called(self, hooks: int, ledger: Ledger) -> bool:
        """Enter a call, and say whether the next one is needed to tell what runs will save."""
        is_looking = self.stage == LOOKING
        if is_looking and self._since <= self._spent:  # It has had a whole call.
            self.stage = HOT
        self.look(hooks, ledger)
        self._last = _times(hooks, ledger)
        self._misses += ledger.misses
        self.repeated(1)
        is_due = self.stage == COLD and 0 < self._needed() - self._work < self._last[0]
        return is_looking or is_due or self.stage == LOOKING

    def repeated(self, calls: int) -> None:
        self._work += calls * self._last[0]
        self._spent += calls * self._last[1]

    def may_heat(self) -> bool:
        return self.stage == LOOKING or self.calls_left() < _MAX_USES

    def calls_left(self) -> int:
        """How many more like the last one may be bypassed before it has to look."""
        if self.stage != COLD or (left := self._needed() - self._work) <= 0:
            return _MAX_USES
        return max(left // max(self._last[0], 1), 1)


def _times(hooks: int, ledger: Ledger) -> tuple[int, int]:
    return max(ledger.work, hooks * _UNFUSED_HOOK), hooks * HOOK + ledger.steps * OPERATION


class Credit:
    """One function's account, over its calls."""

    def __init__(self) -> None:
        self._credit, self._has_strike = 0, False

    def covers(self, gain: int, has_fused: bool) -> bool:
        """Enter a call, and say whether it gained or earlier ones pay for it."""
        if gain < 0 and not (has_fused and self._credit + gain > 0):
            return False
        self._credit = min(self._credit + gain, _MAX_CREDIT)
        self._has_strike &= gain < 0
        return True

    def uses(self, gain: int, has_fused: bool, is_large: bool, is_partial: bool) -> int:
        """After a call that lost, how many like it are simply made; perhaps none."""
        if has_fused or is_large:
            self._credit = max(self._credit + gain - _CLEAR_LOSS * (not has_fused), -1)
            if self._credit > 0 or (gain > -_CLEAR_LOSS and not self._has_strike):
                self._has_strike = True
                return 0
        if gain < -10 * _CLEAR_LOSS:
            return _USES_IF_COSTLY
        if is_partial:
            return _USES_IF_PARTIAL
        return _USES_IF_LARGE if has_fused or is_large else _USES_IF_SMALL


def is_counting(guards: int, has_fused: bool, floor: int) -> bool:
    """Whether the numbers that moved are counters, after so many guards for calls that were alike.

    Small operations leave no trace of their size. But even an exponent would have shown by now.
    """
    return guards >= (2 if has_fused else floor.bit_length())


def sightings(ledger: Ledger) -> int:
    """How often shapes like this call's go unplanned: more, the less work a plan is for."""
    return min(ledger.misses * MISS // max(4 * ledger.work, 1) + 1, MOST_SIGHTINGS)


def renewed(uses: int) -> int:
    """For a guard that has run out, and that the next call has confirmed."""
    return min(4 * uses, _MAX_USES)
