"""`fuse`: record a call, plan its kernels, emit their source, and run them.

Each folder imports only from those after it here. docs/architecture.md has the glossary.

- The top: `running` makes a call. `bypass` and `guards` find the calls that recording does not
  help. `costs` has every estimate of what pays, and `report` what `explain` found. `entrances`
  serves `prismo run`.
- `loops/`: Hot loops over numbers and small arrays become C. It is imported only once
  `capture/heat` has found one.
- `capture/`: The function's syntax tree is rewritten once into a twin. Before each operator,
  subscript, attribute and call, one of the `hooks` records it or finishes what it could observe. A
  `Pending` value lives only in the twin's private variables, until `liveness` finds its last use:
  one that is stored becomes a real array, whose write may still be pending.
- `rules/`: The `registry` of the libraries' functions, and how each becomes nodes.
- `trace/`: The `recorder`, and the `tree` of the sequences recorded so far, keyed by operations,
  dtypes, shapes and strides. A repeated operation, formula or run is one lookup, and the
  `backlog`'s flush finds its schedule ready. `signals` and `errors` see to handlers and warnings.
- `targets/`: On the CPU, `loops.c` deals with the strides that a kernel's nest does not walk,
  `reductions.c` and `selections.c` keep NumPy's order of additions, and `wavefronts` interleaves
  kernels for the cache and shares their rows among threads. A kernel runs as `bytecode` until its
  `handover`. The MLX namespace has a target for what MLX holds, and one that gives its doubles the
  CPU's kernels; `trace/sharing` divides the work.
- `emit/`: One table of formulas serves C, CUDA C and Metal. Sizes, strides and scalars are
  arguments.
- `plan/`: Passes, in the order of `plans`: add checks; choose the values to store; move views into
  the loads, and split concatenations into boxes; save a value before a write spoils its input;
  group statements into kernels; let temporaries share memory. For a GPU, `dispatches` and `grids`
  group kernels into launches.
- `ir/`: Frozen nodes, free of arrays and addresses. A load stands for what memory held at its time.

A repeated subexpression is computed once, and a value that is not read again is never stored. Only
a write that overlaps its own input, a value that outlives its input, and a costly value with
several users take a temporary. A reduction of fewer than ten elements is written out, and so has a
kernel for each length. A loop that never repeats itself goes on eagerly after 24 kernels.

Work stays with NumPy where that alone is faster: `any`, `all`, `argmin`, `argmax`, `count_nonzero`
and a vector's norm on an array that nothing pending feeds, and gathers of long rows. While the
process has other threads, storing an array in an object finishes the pending work, so that a thread
which takes a lock sees the plain function's values.
"""

from typing import TYPE_CHECKING, Any

from . import late
from .capture.functions import adopt
from .capture.liveness import bindings
from .capture.source import Dialect
from .decorator import fuse
from .entrances import Entrance, run_statements
from .targets import target_for
from .targets.facade import Facade
from .trace.errors import may_raise

if TYPE_CHECKING:
    from .._native import disk_cache, pool, toolchain
    from .targets.cpu import runtime
else:
    late.bind(
        globals(),
        ".._native.disk_cache",
        ".._native.pool",
        ".._native.toolchain",
        ".targets.cpu.runtime",
    )

__all__ = [
    "Dialect",
    "Entrance",
    "Facade",
    "adopt",
    "bindings",
    "fuse",
    "libraries",
    "may_raise",
    "run_statements",
    "toolchain_summary",
    "way",
]


def libraries() -> list[Any]:
    """Those that are the same for every program."""
    return runtime.libraries()


def toolchain_summary() -> dict[str, str | None]:
    """The compiler that builds kernels for NumPy, or why there is none, and where they are kept."""
    problem = pool.problem()
    return {
        "compiler": None if problem else " ".join(toolchain.compiler()),
        "problem": problem,
        "cache": str(disk_cache.location()),
    }


def way(xp: Any) -> str | None:
    """What runs a namespace's kernels, if there is a choice."""
    cls: Any = type(xp.empty(0))
    return target.way() if (target := target_for(cls)) else None
