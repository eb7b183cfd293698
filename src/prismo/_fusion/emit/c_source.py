"""A program as a C function over rows. `c_rows.py` walks them, and `loops.c` deals with the rest.

Most programs are one loop. A function from the system's vector library cannot be called from
inside a loop that the compiler vectorises, so a program that needs one works through blocks
that fit the fastest cache, in stages, with the calls between them. So does a long program;
see `pieces.py`.

A kernel leaves in the processor's flags the errors that NumPy would report, and no others. So it
compares floats quietly, flags what the processor does not, and keeps each value that can fail from
being optimised away.
"""

import platform
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..ir.maps import DType
from ..ir.operations import DIVIDE, INVALID, OPERATIONS, OVERFLOW, is_inline
from ..plan.kernels import INPUTS, Kernel, Program
from ..plan.layout import Layout
from ..plan.nests import PLAIN, REPEATED, Nest, is_light
from . import dividing, moduli, pieces
from .c_rows import Rows
from .expressions import Dialect, Expressions, c_type
from .helpers import HELPERS, ON_CPU, QUIET
from .vector_math import FLOAT32_SOURCE, FLOAT64_SOURCE, SINE_LIMIT

DIALECT = Dialect(
    "__builtin_",
    "__builtin_inff()",
    platform.machine(),
    helpers=HELPERS | ON_CPU | dividing.HELPERS | moduli.HELPERS,
)

PRELUDE = f"""\
enum {{ DIVIDE = {DIVIDE}, OVERFLOW = {OVERFLOW}, INVALID = {INVALID} }};
#define INLINE static inline __attribute__((always_inline))
/* An output is an input's very elements or none of them, so iterations are independent. */
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed" /* A call of libm keeps a loop scalar. */
#define EACH(i, n) _Pragma("clang loop vectorize(assume_safety)") for (i64 i = 0; i < n; i++)
#define INTERLEAVED(i, n) _Pragma("clang loop interleave_count(4)") EACH(i, n)
#else
#define EACH(i, n) _Pragma("GCC ivdep") for (i64 i = 0; i < n; i++)
/* GCC takes as many elements at once as fill a register with the loop's narrowest type. */
#define INTERLEAVED(i, n) _Pragma("GCC ivdep") for (i64 i = 0; i < n; seen16 |= i++)
#endif
"""
_FLAG = """\
static void flag(int faults) {
    volatile float zero = 0, large = 3e38f, result;
    if (faults & DIVIDE) result = large / zero;
    if (faults & OVERFLOW) result = large * large;
    if (faults & INVALID) result = zero / zero;
}
"""
_FENV = """\
#include <fenv.h>
#ifdef __x86_64__ /* The library's function also asks the x87, which is slow. */
#define fetestexcept(flags) (__builtin_ia32_stmxcsr() & (flags))
#endif
"""
_BLOCKS = """\
#if defined(__AVX512F__)
#define VECTOR 64
#elif defined(__AVX2__)
#define VECTOR 32
#else
#define VECTOR 16
#endif
#define BUFFER(T, name) _Alignas(64) T name[BLOCK]
"""
# Libraries flag too much or too little, so their errors are read off the values.
_LIBRARY_CALL = """\
static int {name}_block_{T}(void *function, i64 n, const {T} *a, const {T} *b, {T} *out) {{
    typedef {T} Vector __attribute__((vector_size(VECTOR)));
    const int watched = FE_DIVBYZERO | FE_OVERFLOW | FE_INVALID, before = fetestexcept(watched);
    if (function)
        for (i64 i = 0; i < n; i += VECTOR / sizeof *a)
            *(Vector *)(out + i) = ((Vector (*)({types}))function)({vectors});
    else
        for (i64 i = 0; i < n; i++) out[i] = __builtin_{name}{f}({scalars});
    int faults = fetestexcept(watched) & ~before;
    if (faults) feclearexcept(faults), faults = 0;
    const u{bits} infinite = bits_{T}(__builtin_inff()) << 1;
    u{bits} any_odd = 0;
    EACH(i, n) any_odd |= (bits_{T}(out[i]) << 1) >= infinite;
    _Pragma("GCC unroll 1") for (i64 i = 0; {errors} && any_odd && i < n; i++) {{
        const u{bits} x = bits_{T}(a[i]) << 1, y = bits_{T}(b[i]) << 1, z = bits_{T}(out[i]) << 1;
        if (z > infinite && x <= infinite && y <= infinite) faults |= INVALID;
        if (z == infinite && x < infinite && y < infinite)
            faults |= x && {errors} & OVERFLOW ? OVERFLOW : DIVIDE;
    }}
    return faults;
}}
"""
_SINE_CALL = """\
static void {name}_block_f32(i64 n, const f32 *a, f32 *out) {{
    u32 any_large = 0;
    EACH(i, n) {{
        const u32 is_large = (bits_of(a[i]) & 0x7fffffff) > {limit};
        out[i] = {name}_f32(from_bits(bits_of(a[i]) & (is_large - 1))), any_large |= is_large;
    }}
    for (i64 i = 0; any_large && i < n; i++)
        if ((bits_of(a[i]) & 0x7fffffff) > {limit}) out[i] = __builtin_{name}f(a[i]);
}}
"""
_STRICT = frozenset("add subtract multiply divide reciprocal square sqrt negative".split())
_STRICT |= {"blend", "spare"}
"""If their result is needed for an element, so are all their arguments."""
_EXTREMES = "minimum", "maximum"


class Source(NamedTuple):
    parts: list[str]
    """Definitions, and last the kernel."""
    functions: list[tuple[str, DType]]
    """The vector functions whose addresses, or 0, follow the scalars."""
    is_noisy: bool
    """Whether it may flag an invalid value, though none of its operations can meet one."""


def emit(program: Program, nest: Nest = PLAIN) -> Source:
    return _Emitter(program, nest).source()


def as_step(program: Program, name: str) -> list[str]:
    """Definitions, and last a function of this name that `bytecode.c` can call."""
    return _Emitter(program, PLAIN, is_quiet=True).source(name).parts


def vector_function(op: str, dtype: DType) -> str | None:
    """The function of the system's vector library that a step calls, if it calls one."""
    if not _is_call(op, dtype) or _is_own(op, dtype):
        return None
    return "pow" if op == "scalar_pow" else op


def listed(kernel: Kernel) -> list[str]:
    """The source that a report shows."""
    return emit(kernel.program, Layout(kernel).nest()).parts


def _is_own(op: str, dtype: DType) -> bool:
    """Whether it is in `vector_math.py`."""
    return is_inline(op, dtype) or (dtype.char == "f" and op in ("sin", "cos"))


def _is_call(op: str, dtype: DType) -> bool:
    if op in dividing.NAMES:
        return True
    if dtype.kind != "f" or is_inline(op, dtype):
        return False
    return op == "scalar_pow" or (op in OPERATIONS and OPERATIONS[op].is_transcendental)


def _step(name: str, arrays: dict[str, str], body: list[str]) -> str:
    lines = [f"{T} *{x} = ({T} *)places[operands[{k}]];" for k, (x, T) in enumerate(arrays.items())]
    text = "".join(f"    {line}\n" for line in (*lines, f"n &= -{PLAIN.lanes};", *body))
    parameters = "i64 n, const char *scalars, char *const *places, const i64 *operands"
    return f"void {name}({parameters}) {{\n{text}}}\n"


class _Emitter:
    def __init__(self, program: Program, nest: Nest, *, is_quiet: bool = False) -> None:
        self._nest, self._is_light = nest, is_light(program)
        self._steps, self._results = self._program = program
        self._errors = list(map(program.errors, range(len(self._steps))))
        self._is_quiet = is_quiet or any(errors & INVALID for errors in self._errors)
        helpers = {**DIALECT.helpers, **(QUIET if self._is_quiet else {})}
        self._expressions = Expressions(program, DIALECT._replace(helpers=helpers))
        self._inputs = [n for n, step in enumerate(self._steps) if step[0] in INPUTS]
        self._uniform = {
            n
            for k, n in enumerate(self._inputs)
            if self._steps[n][0] == "uniform" or nest.walk(k) == REPEATED
        }
        self._calls = [n for n, (op, dtype, _) in enumerate(self._steps) if _is_call(op, dtype)]
        self._extremes = {
            n for n, x in enumerate(self._steps) if x.name in _EXTREMES and x.dtype.kind == "f"
        }
        self._stage = pieces.stages(program, {*self._calls})
        self._buffered = set(self._calls)
        self._block = 0
        self._seen_in: defaultdict[int, list[int]] = defaultdict(list)
        for n in self._unforced():
            self._seen_in[self._stage[n]].append(n)
        self._functions: list[tuple[str, DType]] = []
        self._helpers: dict[str, None] = {}

    def _unforced(self) -> list[int]:
        """The steps that can fail, and that a compiler might skip where nothing uses them."""
        forced, found = set(self._results), []
        for n, (op, _, args) in reversed(list(enumerate(self._steps))):
            if n not in forced and n not in self._calls:
                if not self._errors[n]:
                    continue
                found.append(n)
            if n in self._calls or op in _STRICT:
                forced.update(args)
        return found

    def source(self, step: str = "") -> Source:
        head, size = self._expressions.scalars("scalars", "__builtin_memcpy")
        arrays = {f"in{k}": f"const {self._type(n)}" for k, n in enumerate(self._inputs)}
        outputs = {f"out{k}": self._type(n) for k, n in enumerate(self._results)}
        arrays |= outputs
        kinds = {f"in{k}": (n, self._steps[n][0]) for k, n in enumerate(self._inputs)}
        fixed = {name for name, (_, op) in kinds.items() if op != "load"}
        head += [
            self._expressions.load(n, f"*{x}") for x, (n, _) in kinds.items() if n in self._uniform
        ]
        rows = Rows(self._nest, arrays, len(self._inputs), fixed)
        is_staged = max(self._stage) > 0
        if is_staged:
            body = self._blocks(rows.moving)
        elif comparisons := moduli.comparisons(self._program, self._uniform):
            body = self._quickly(comparisons, outputs, rows.moving)
        else:
            body = rows.around(self._last_loop())
        if any(self._seen_in.values()):
            head.append("u16 seen16 = 0; u32 seen32 = 0; u64 seen64 = 0;")
            body.append('__asm__ volatile("" : : "r"(seen16), "r"(seen32), "r"(seen64));')
        if any("faults |=" in line for line in body):
            head.append("i32 faults = 0;")
            # Without the first statement, Clang does not vectorise the loop.
            body.append('__asm__("" : "+r"(faults)); if (faults) flag(faults);')
            self._helpers[_FLAG] = None
        if self._functions:
            head.append(f"void *functions[{len(self._functions)}];")
            head.append(f"__builtin_memcpy(functions, scalars + {size}, sizeof functions);")
        if step:
            function = _step(step, arrays, [*head, *body])
        else:
            function = rows.kernel([*head, *body], is_inlined=self._is_light)
        parts = [
            PRELUDE,
            *self._expressions.definitions(),
            FLOAT32_SOURCE * any(x.dtype.char == "f" and _is_own(*x[:2]) for x in self._steps),
            FLOAT64_SOURCE * any(x.dtype.char == "d" and _is_own(*x[:2]) for x in self._steps),
            (_FENV + _BLOCKS + f"#define BLOCK {self._block}\n") if is_staged else "",
            *self._helpers,
            *rows.definitions(),
            function,
        ]
        compares = not self._expressions.called.isdisjoint(("less", "at_most", "nan"))
        return Source(parts, self._functions, compares and not self._is_quiet)

    def _blocks(self, arrays: list[str]) -> list[str]:
        # From the last loop to the first, since each says which values the earlier ones must keep.
        last = max(self._stage)
        stages = self._last_loop()
        for stage in reversed(range(last)):
            calls = [self._call(n) for n in self._calls if self._stage[n] == stage + 1]
            kept = [
                n
                for n in sorted(self._buffered)
                if self._stage[n] == stage and n not in self._calls
            ]
            seen = self._seen_in[stage]
            loop = self._loop(stage, {f"kept{n}[i]": n for n in kept}, seen) if kept or seen else []
            stages = [*loop, *(line for call in calls for line in call), *stages]
        owners = pieces.buffers(self._steps, self._results, self._stage, self._buffered)
        self._block = pieces.block([self._steps[n].dtype for n in {*owners.values()}])
        return [
            *(
                f"BUFFER({self._type(n)}, kept{n});"
                if owner == n
                else f"{self._type(n)} *const kept{n} = kept{owner};"
                for n, owner in owners.items()
            ),
            "for (i64 left = n; left > 0; left -= BLOCK) {",
            "    n = left < BLOCK ? left & -16 : BLOCK;",
            *(f"    {line}" for line in stages),
            f"    {', '.join(f'{name} += n' for name in arrays)};",
            "}",
        ]

    def _quickly(
        self, comparisons: dict[int, moduli.Comparison], outputs: dict[str, str], moving: list[str]
    ) -> list[str]:
        exact, self._helpers[_FENV] = self._last_loop(), None
        stores = {f"early_out{k}[i]": n for k, n in enumerate(self._results)}
        quick = self._loop(0, stores, self._seen_in[0], comparisons)
        bounds = {x.bound: 8 * self._steps[x.bound].dtype.itemsize for x in comparisons.values()}
        lines = moduli.blocks(bounds, outputs, moving, quick, exact)
        return list(map(self._expressions.define, lines))

    def _last_loop(self) -> list[str]:
        stores = {f"out{k}[i]": n for k, n in enumerate(self._results)}
        return self._loop(last := max(self._stage), stores, self._seen_in[last])

    def _loop(
        self,
        stage: int,
        stores: dict[str, int],
        seen: Sequence[int] = (),
        quick: Mapping[int, moduli.Comparison] = {},
    ) -> list[str]:
        """A loop that computes some steps and puts each somewhere."""
        needed, lines = {*stores.values(), *seen}, []
        skipped = moduli.needless(self._program, self._uniform) if quick else ()
        for n in reversed(range(len(self._steps))):
            op, dtype, args = self._steps[n]
            if n not in needed or op == "scalar" or n in self._uniform:
                continue
            if op == "load":
                lines.append(self._expressions.load(n, f"in{self._inputs.index(n)}[i]"))
            elif n in self._calls or self._stage[n] < stage:
                self._buffered.add(n)
                lines.append(f"const {c_type(dtype)} v{n} = kept{n}[i];")
            elif n in skipped:
                needed.add(args[1])
                lines.append(f"const {c_type(dtype)} v{n} = v{args[1]};")
            elif n in quick:
                needed.add(quick[n].number)
                lines.append(moduli.statement(n, quick[n], 8 * self._steps[args[0]].dtype.itemsize))
            elif op == "gather":
                needed.update(args)
                place = f"(const char *)in{self._inputs.index(n)} + v{args[0]}"
                lines.append(self._expressions.load(n, f"*(const {c_type(dtype)} *)({place})"))
            else:
                needed.update(args)
                is_own = _is_own(op, dtype)
                own = f"const {self._type(n)} v{n} = {op}_{self._type(n)}(v{args[0]});"
                is_log = is_own and op == "log"
                if faults := f"log_faults(v{args[0]})" if is_log else self._expressions.faults(n):
                    lines.append(f"faults |= {faults};")
                lines.append(own if is_own else self._statement(n))
        lines = [*reversed(lines), *(f"{place} = v{n};" for place, n in stores.items())]
        lines += map(self._seen, seen)
        # Masks that follow from one modulus after another make the processor wait.
        count = sum("= modulus" in line for line in lines) if seen else 0
        each = f"{'INTERLEAVED' if count > 1 else 'EACH'}(i, n)"
        return [
            f"{'EACH_LANE(i)' if self._nest.is_unrolled else each} {{",
            *(f"    {line}" for line in lines),
            "}",
        ]

    def _statement(self, n: int) -> str:
        op, dtype, args = self._steps[n]
        if len(self._extremes) < 2 or n not in self._extremes or not self._is_quiet:
            return self._expressions.statement(n)
        # GCC cannot vectorise one `?:` on a quiet comparison that depends on another.
        T, (a, b) = c_type(dtype), args
        low, high = args if op == "minimum" else args[::-1]
        is_first = f"less_{T}(v{low}, v{high}) | nan_{T}(v{a})"
        return self._expressions.define(f"const {T} v{n} = pick_{T}({is_first}, v{a}, v{b});")

    def _seen(self, n: int) -> str:
        if (dtype := self._steps[n][1]).kind not in "fc":
            return f"seen{max(32, 8 * dtype.itemsize)} |= v{n};"
        bits = 32 if dtype.char in "fF" else 64
        parts = (f"bits_f{bits}(v{n}{x})" for x in ((".re", ".im") if dtype.kind == "c" else [""]))
        return self._expressions.define(f"seen{bits} |= {' | '.join(parts)};")

    def _division(self, n: int) -> list[str]:
        op, dtype, args = self._steps[n]
        rows = [k for k in args if self._steps[k].name != "scalar" and k not in self._uniform]
        self._buffered.update(rows)
        loads = [f"const {self._type(k)} v{k} = kept{k}[i];" for k in dict.fromkeys(rows)]
        mending = [f"kept{n}[i] = {self._expressions.expression(n)};"]
        if faults := self._expressions.faults(n):
            mending.append(f"faults |= {faults};")
        operands = ", ".join(f"v{k}" for k in args)
        lines = dividing.loops(op, c_type(dtype), loads, operands, f"kept{n}", mending)
        return list(map(self._expressions.define, lines))

    def _call(self, n: int) -> list[str]:
        op, dtype, args = self._steps[n]
        if op in dividing.NAMES:
            return self._division(n)
        self._buffered.update(args[:1] if op == "scalar_pow" else args)
        first, last, T = f"kept{args[0]}", f"kept{args[-1]}", c_type(dtype)
        if _is_own(op, dtype):
            self._helpers[_SINE_CALL.format(name=op, limit=hex(SINE_LIMIT))] = None
            return [f"{op}_block_f32(n, {first}, kept{n});"]
        name, count = ("pow", 2) if op == "scalar_pow" else (op, len(args))
        helper = _LIBRARY_CALL.format(
            name=name,
            T=T,
            bits=8 * dtype.itemsize,
            errors=OPERATIONS[name].errors.get("f", 0),
            f="f" * (dtype.char == "f"),
            scalars=", ".join(["a[i]", "b[i]"][:count]),
            types=", ".join(["Vector"] * count),
            vectors=", ".join(["*(Vector *)(a + i)", "*(Vector *)(b + i)"][:count]),
        )
        self._helpers[self._expressions.define(helper)] = None
        if (name, dtype) not in self._functions:
            self._functions.append((name, dtype))
        number = self._functions.index((name, dtype))
        call = f"faults |= {name}_block_{T}(functions[{number}], n, {first}"
        if op != "scalar_pow":
            return [f"{call}, {last}, kept{n});"]
        # The choice is made as the kernel runs, so that a new exponent compiles nothing.
        x, exponent, each = f"{first}[i]", f"v{args[1]}", f"EACH(i, n) kept{n}[i] ="
        return [
            f"if ({exponent} == 2) {{ {each} {x} * {x}; }}",
            f"else if (v{args[2]}) {{ {each} __builtin_sqrt{'f' * (dtype.char == 'f')}({x}); }}",
            f"else if ({exponent} == -1) {{ {each} 1 / {x}; }}",
            f"else {{ BUFFER({T}, e); EACH(i, n) e[i] = {exponent}; {call}, e, kept{n}); }}",
        ]

    def _type(self, n: int) -> str:
        return c_type(self._steps[n][1])
