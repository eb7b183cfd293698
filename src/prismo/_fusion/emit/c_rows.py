"""The loops of a kernel for the CPU, which bring each row to its program as its nest says.

The program's own loop always sees whole registers of contiguous elements. Those of a strided array
are put together just before it, and taken apart just after. Left to find that out for itself, a
compiler may keep the loop scalar, or fill part of a register and flag errors in the rest.
"""

from ..plan.nests import CONTIGUOUS, REPEATED, Nest

# The compiler would finish a row one element at a time, which on short rows is most of the work.
# So the last lanes are computed whole, before the rest overwrites their inputs.
_KERNEL = """\
void kernel(i64 rows, i64 n, char *const *restrict arrays, const i64 *restrict steps,
            const char *restrict scalars, i64 ahead) {{
    {places}
    for (const i64 last = n - {lanes}, rest = n & ({lanes} - 1); rows--; {next}) {{
        {before}
        if (rest) span({lanes}, scalars, {ends});
        span(n - rest, scalars, {whole});
        {copies}
    }}
}}
"""
_PREFETCH = """\
for (i64 i = 0; ahead && i < n; i += 64 / sizeof *out0)
            __builtin_prefetch((char *)(out0 + i) + ahead, 0, 2);"""
# Unrolled before it is vectorised, the loop over the lanes would stay scalar.
LANE_LOOPS = """\
#ifdef __clang__
#define EACH_LANE(i) _Pragma("clang loop unroll(disable) vectorize_width({lanes})") EACH(i, {lanes})
#define ROLLED _Pragma("clang loop unroll(disable) vectorize(disable)")
#else
#define EACH_LANE(i) _Pragma("GCC unroll 1") EACH(i, {lanes})
#define ROLLED _Pragma("GCC unroll 1")
#endif
"""
_STRIDED = """\
INLINE void take_{T}({T} *to, const {T} *from, i64 stride) {{
    typedef {T} Vector __attribute__((vector_size({count} * sizeof({T}))));
    _Pragma("GCC unroll 4") for (i64 i = 0; i < {lanes}; i += {count})
        *(Vector *)(to + i) = (Vector){{{elements}}};
}}
INLINE void put_{T}({T} *to, const {T} *from, i64 stride) {{
    _Pragma("GCC unroll 16") for (i64 i = 0; i < {lanes}; i++) *AT(to, i * stride) = from[i];
}}
"""
_AT = "#define AT(x, bytes) ((__typeof__(x))((char *)(x) + (bytes)))\n"


class Rows:
    def __init__(self, nest: Nest, types: dict[str, str], inputs: int, fixed: set[str]) -> None:
        """`types` has each array's name, the outputs last. The `fixed` ones stay where they are."""
        self._nest, self._types, self._fixed = nest, types, fixed
        self._outputs = list(types)[inputs:]
        self._walks = {name: nest.walk(k) for k, name in enumerate(types)}
        self.moving = [x for x, walk in self._walks.items() if walk != REPEATED and x not in fixed]
        """The arrays that have an element for each of a row's."""
        self._strides = {
            x: f"{'put' if x in self._outputs else 'take'}{walk}"
            for x, walk in self._walks.items()
            if walk >= 0
        }

    def definitions(self) -> list[str]:
        lanes = self._nest.lanes
        found = [_AT, LANE_LOOPS.format(lanes=lanes) * self._nest.is_unrolled]
        for T in dict.fromkeys(map(self._plain_type, self._strides)):
            count = min(lanes, 256 // int(T[1:]))
            elements = ", ".join(f"*AT(from, (i + {k}) * stride)" for k in range(count))
            found.append(_STRIDED.format(T=T, lanes=lanes, count=count, elements=elements))
        return found

    def around(self, loop: list[str]) -> list[str]:
        """The statements that run a program's loop over `n` elements."""
        if not self._nest.is_unrolled:
            return loop
        lanes, before, after = self._nest.lanes, [], []
        for name, stride in self._strides.items():
            T = self._plain_type(name)
            before.append(f"_Alignas(32) {T} {name}[{lanes}];")
            if name in self._outputs:
                after.append(f"put_{T}({name}_row, {name}, {stride});")
            else:
                before.append(f"take_{T}({name}, {name}_row, {stride});")
        for name in self.moving:
            row = self._parameter(name)
            after.append(f"{row} = {self._further(row, str(lanes), self._strides.get(name))};")
        lines = (f"    {line}" for line in (*before, *loop, *after))
        return ["ROLLED do {", *lines, f"}} while (n -= {lanes});"]

    def kernel(self, body: list[str], *, is_inlined: bool) -> str:
        """The function that `loops.c` calls, after `span`, which does part of a row."""
        lanes, types = self._nest.lanes, self._types
        strides = {stride: name for name, stride in self._strides.items()}
        parameters = [f"{T} *{self._parameter(name)}" for name, T in types.items()]
        parameters += [f"i64 {stride}" for stride in strides]
        kind = "INLINE" if is_inlined else "static __attribute__((noinline))"
        span = f"{kind} void span(i64 n, const char *scalars, {', '.join(parameters)}) {{\n"
        span += "".join(f"    {line}\n" for line in (f"n &= -{lanes};", *body)) + "}\n"

        places = [f"{T} *{x} = ({T} *)arrays[{k}];" for k, (x, T) in enumerate(types.items())]
        places += [
            f"const i64 {stride} = steps[{len(types) + self._walks[x]}];"
            for stride, x in strides.items()
        ]
        tails = [f"{types[name]} last_{name}[{lanes}];" for name in self._outputs]
        ends = [f"last_{x}" if x in self._outputs else self._last(x) for x in types]
        ends += [f"sizeof *{x}" if x in self._outputs else own for own, x in strides.items()]
        moves = (f"{x} = AT({x}, steps[{k}])" for k, x in enumerate(types) if x not in self._fixed)
        return span + _KERNEL.format(
            lanes=lanes,
            places="\n    ".join(places),
            next=", ".join(moves),
            before="\n        ".join([_PREFETCH] * (not self._nest.is_unrolled) + tails),
            ends=", ".join(ends),
            whole=", ".join([*types, *strides]),
            copies="\n        ".join(f"if (rest) {self._copy(x)};" for x in self._outputs),
        )

    def _copy(self, name: str) -> str:
        if self._walks[name] == CONTIGUOUS:
            return f"__builtin_memcpy({self._last(name)}, last_{name}, sizeof last_{name})"
        return f"put_{self._types[name]}({self._last(name)}, last_{name}, {self._strides[name]})"

    def _last(self, name: str) -> str:
        return self._further(name, "last", self._strides.get(name)) if name in self.moving else name

    @staticmethod
    def _further(place: str, count: str, stride: str | None) -> str:
        return f"AT({place}, {count} * {stride})" if stride else f"{place} + {count}"

    def _parameter(self, name: str) -> str:
        """A strided array's own name is that of its lanes."""
        return f"{name}_row" if name in self._strides else name

    def _plain_type(self, name: str) -> str:
        return self._types[name].removeprefix("const ")
