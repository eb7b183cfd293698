"""One loop, for one set of kinds: its C, and the build of that."""

from __future__ import annotations

import ast
import ctypes
import pkgutil
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import costs, late
from ..ir.operations import DIVIDE, INVALID, OVERFLOW
from ..report import place
from . import independence, inputs
from .code import Code, Exit, Position, TooLongError
from .expressions import Scope
from .inputs import Location, Variable
from .kinds import Array, Things, UnfitError
from .outline import Loop
from .pieces import Frame
from .reading import Reader
from .variables import Kinds, Layout, Variables

if TYPE_CHECKING:
    import hashlib

    from ..._native import background, toolchain
    from ..targets.cpu import handover
else:
    late.bind(
        globals(),
        "hashlib",
        "..._native.background",
        "..._native.toolchain",
        "..targets.cpu.handover",
    )

RAISES = 1 << 16
"""Among the errors that are watched, it says that reporting one may raise."""

TOO_LONG = "it is too long"
_MAX_PASSES = 12
_MOSTLY = 0.7
_LITTLE = 120  # nodes of syntax
_START = f"""\
/* GCC 12 fuses products that look like a complex one, whatever it is told about contraction. */
#if !defined(__clang__) && defined(__x86_64__) && defined(__FMA__)
#define HAS_HIDDEN_FMA
#pragma GCC target("no-fma,no-fma4,no-avx512f")
#undef __FMA__
#elif !defined(__clang__) && !defined(__x86_64__) && __GNUC__ < 13
#pragma GCC optimize("no-tree-vectorize", "fp-contract=off")
#endif
enum {{ DIVIDE = {DIVIDE}, OVERFLOW = {OVERFLOW}, INVALID = {INVALID}, RAISES = {RAISES} }};
#define INLINE static inline __attribute__((always_inline, unused))
"""
_PRELUDE = (pkgutil.get_data(__name__, "prelude.c") or b"").decode()
_ENTRY = """
int NAME(Head *head) {
    feclearexcept(FE_ALL_EXCEPT);
    return turns(ARGUMENTS);
}
void NAME_task(i64 *tasks, i64 number) {
    i64 *const task = tasks + 1 + number * tasks[0];
    for (const i64 *save = task + 3; save < task + 3 + 3 * task[2]; save += 3)
        __builtin_memcpy((void *)save[0], (void *)save[1], save[2]);
    task[1] = NAME((Head *)task[0]);
}
void NAME_release(Block **sites, int count) { release(sites, count); }
"""


class Unit:
    def __init__(self, frame: Frame, node: Loop, may_be_long: bool = True) -> None:
        self._may_be_long = may_be_long
        self.layout, self.where = Layout(), where(Position(Scope(frame.outline), node))
        self.obstacle: str | None = None
        """Why it is not worth building."""
        self.exits: list[Exit] = []
        self.function: Any = None
        self._build: background.Build | None = None
        self.has_arrays = False
        """Whether it works on whole arrays."""
        self.items, self.turns = (
            Location(inputs.variable, 0, x) for x in frame.outline.cursor(node)
        )
        self.independence: independence.Independence | None = None
        """If its turns are independent."""
        self.turn = 0.0
        """Seconds for one of those, when last seen."""
        self._apart: list[tuple[Variable, Variable]] = []
        self._least: dict[Variable, int] = {}
        things, given = Things(frame), dict[Variable, Any]()
        try:
            with np.errstate(all="ignore"):  # NumPy is asked for types, with numbers of no meaning.
                self._translate(things, given, node)
        except UnfitError as error:
            self.obstacle = str(error)
        except (TooLongError, RecursionError):
            self.obstacle = TOO_LONG
        finally:  # The translators refer to each other, and so outlive this.
            things.objects.clear()
            given.clear()

    def _translate(self, things: Things, given: dict[Variable, Any], node: Loop) -> None:
        frame = things.objects[0]
        scope = Scope(frame.outline)
        heads: dict[Any, Kinds] = {}
        package = str(frame.__globals__.get("__name__")).partition(".")[0]
        for _ in range(_MAX_PASSES):
            code = Code(self.layout.tags, self._may_be_long)
            variables = Variables(code, self.layout, things, given)
            (statements := frame.driver.translator(code, variables, scope, heads, package)).unit(
                node
            )
            if not variables.widened(heads[scope, node]) and statements.has_settled:
                break
        else:
            raise UnfitError("the types of its variables do not settle")
        for position, reason in statements.obstacles:
            if code.work >= costs.SMALL_STEPS and _ends_turn(position, node):
                continue
            raise UnfitError(f"every turn needs Python for {where(position)}: {reason}")
        self.exits, self.dtypes, self.has_arrays = list(code.exits), code.sites, code.work > 0
        self.kinds = [None, *self.layout.tags]
        """By their tags."""
        written = variables.inputs_behind(code.written_roots)
        # BLAS has threads of its own.
        if not (code.multiplies or frame.remote):
            self.independence = independence.shown(frame.outline, node, self.layout, written)
            effort = statements.effort
            if not self.independence and effort.shared > _MOSTLY * effort.run:
                sizes = ((x, _size(value)) for x, value in given.items())
                self._least = {x: size // 2 for x, size in sizes if size > 1 and x != self.turns}
                raise UnfitError("a long loop inside it runs on all cores by itself")
        self.numpy_loops = (ctypes.c_int64 * (2 * len(code.numpy_loops)))(
            *(word for loop in code.numpy_loops for word in loop)
        )
        lone = variables.lone_arrays() if written else []
        arrays = [x for x, kinds in self.layout.inputs.items() if Array in map(type, kinds)]
        pairs = ((x, y) for x in lone for y in (arrays if x in written else written) if x != y)
        self._apart = [*{frozenset(pair): pair for pair in pairs}.values()]
        ending = ["leave:", *variables.leaving(), "return why;"]
        declared = [
            "i64 fuel = FUEL, serial = 0, room = -1, faults = 0;",
            "const int watched = head->watched;",
            "Block *passing = 0; int why;",
            *(f"const f64 {name} = hide({text});" for text, name in code.constants.items()),
            *variables.declarations(lone),
            # Other threads may write to them, which the compiler must expect of any call.
            *(f'__asm__ volatile("" : : "r"(lone{n}) : "memory");' for n in range(len(lone))),
        ]
        pointers = "".join(f", char *restrict lone{n}" for n in range(len(lone)))
        lines = [f"APART int turns(Head *head, i64 *restrict state{pointers}) {{"]
        lines += *(f"    {line}" for line in declared), *code.lines, *(f"    {x}" for x in ending)
        nests = (f"APART i64 {name}{text}" for text, name in code.functions.items())
        self.body = "\n".join([*nests, *lines, "}\n"])
        types, *helpers = code.helpers()
        text = "".join([_START, types, _PRELUDE, *helpers, *code.definitions, self.body])
        data = "".join(f", ((char **)head)[{self.layout.word(x, 'data')}]" for x in lone)
        text += f"#define ARGUMENTS head, (i64 *)head{data}\n"
        self._symbol = f"loop_{hashlib.sha256(text.encode()).hexdigest()[:24]}"
        self._source = text + _ENTRY.replace("NAME", self._symbol)

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.layout.inputs)

    def has_shrunk(self, values: dict[Variable, Any]) -> bool:
        """Whether the sizes for which its obstacle holds are a thing of the past."""
        return any(_size(values[x]) < least for x, least in self._least.items())

    def keeps_apart(self, values: dict[Variable, Any]) -> bool:
        """Whether what it writes overlaps nothing that the compiler was told lies elsewhere."""
        for x, y in self._apart:
            if type(other := values[y]) is np.ndarray and np.may_share_memory(values[x], other):
                return False
        return True

    def is_worth_sharing(self, turns: int, row: int = 0) -> bool:
        """`row` is how many bytes each turn has to save."""
        is_long = self.turn * turns > costs.SHARED_RUN and self.turn > row * costs.SAVED_BYTE
        return turns > 1 and (not self.turn or (is_long and self.turn < costs.LONGEST_SHARED_TURN))

    def is_ready(self, waits: bool) -> bool:
        """The first call sets its build going."""
        if self.function is not None or self.obstacle:
            return self.function is not None
        symbols = self._symbol, f"{self._symbol}_release", f"{self._symbol}_task"
        try:
            if waits or handover.always_waits:
                library: Any = toolchain.load(self._source, symbols)
            else:
                self._build = self._build or background.Build(self._source, symbols)
                library = self._build.library()
        except toolchain.CompileError as error:
            self.obstacle, library = str(error), None
        if library is not None:
            function, self.release, self.task = (library[name] for name in symbols)
            self._library, self.function = library, function
        return library is not None


def _size(value: Any) -> int:
    return value.size if type(value) is np.ndarray else value if type(value) is int else 0


def _ends_turn(position: Position, loop: Loop) -> bool:
    """Whether Python has little more to do in a turn than this statement."""
    parent, block, number = position.scope.outline.places[position.node]
    rest = [x for node in block[number:] for x in ast.walk(node)]
    return parent is loop and len(rest) <= _LITTLE and not any(isinstance(x, Loop) for x in rest)


def where(position: Position) -> str:
    return place(position.scope.outline.code.co_filename, position.node.lineno)
