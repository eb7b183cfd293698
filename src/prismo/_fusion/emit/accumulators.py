"""The C that combines a block of values, for one reduction in one dtype. See `reductions.c`."""

import numpy as np

from ..ir.maps import DType
from ..ir.operations import Combiner
from .c_rows import LANE_LOOPS
from .c_source import DIALECT, PRELUDE
from .expressions import Expressions, c_type, combining

_COMMON = """\
typedef {T} T;
INLINE T combine(const T v0, const T v1) {{ return {formula}; }}
#define START {start}
enum {{ LANES = 64 / sizeof(T) }};

void clear(T *out, i64 n) {{ for (i64 i = 0; i < n; i++) out[i] = START; }}

/* A narrow row stays in registers. It is read past its end as long as other rows lie there. */
#define NARROW(lanes) \\
    if (n <= lanes && rows > 2) {{ \\
        T held[lanes]; \
        for (int i = 0; i < lanes; i++) held[i] = START; \\
        __builtin_memcpy(held, out, n * sizeof(T)); \\
        for (const i64 spare = (lanes + n - 1) / n; rows >= spare; rows--, values += n) \\
            {{ _Pragma("GCC unroll 1") EACH(i, lanes) held[i] = combine(held[i], values[i]); }} \\
        __builtin_memcpy(out, held, n * sizeof(T)); \\
    }} else

void columns(T *restrict out, const T *restrict values, i64 rows, i64 n) {{
    NARROW(LANES / 2) NARROW(LANES) NARROW(2 * LANES) {{}}
    for (; rows--; values += n) EACH(i, n) out[i] = combine(out[i], values[i]);
}}
{fold}
void runs(T *restrict out, const T *restrict values, i64 rows, i64 n, i64 step) {{{abreast}
    for (; rows--; values += n, out += step) *out = fold(*out, values, n);
}}
"""
_IN_SEQUENCE = """
INLINE T fold(T total, const T *values, i64 n) {
    for (i64 i = 0; i < n; i++) total = combine(total, values[i]);
    return total;
}
"""
_IN_ANY_ORDER = """
INLINE T fold(T total, const T *values, i64 n) {
    i64 i = 0;
    if (n >= 2 * LANES) {
        T held[2 * LANES];
        __builtin_memcpy(held, values, sizeof held);
        for (i = 2 * LANES; i + 2 * LANES <= n; i += 2 * LANES)
            _Pragma("GCC unroll 1") EACH(k, 2 * LANES) held[k] = combine(held[k], values[i + k]);
        _Pragma("GCC unroll 1") EACH(k, LANES) held[k] = combine(held[k], held[k + LANES]);
        _Pragma("GCC unroll 1") EACH(k, LANES / 2) held[k] = combine(held[k], held[k + LANES / 2]);
        _Pragma("GCC unroll 1") EACH(k, LANES / 4) held[k] = combine(held[k], held[k + LANES / 4]);
        for (i64 k = 0; k < LANES / 4; k++) total = combine(total, held[k]);
    }
    for (; i < n; i++) total = combine(total, values[i]);
    return total;
}
"""
# NumPy's order: eight running sums over at most 128 numbers, and halves above that.
_IN_PAIRS = """
/* GCC would keep a vector that is wider than the registers in memory. */
typedef {R} Four __attribute__((vector_size(4 * sizeof({R})), aligned(sizeof({R}))));
enum {{ FOUR = sizeof(Four) / sizeof(T), EIGHT = 2 * FOUR }};

INLINE T short_sum(const T *values, i64 n) {{
    T total = values[0];
    i64 i = 1;
    if (n >= EIGHT) {{
        Four r = *(const Four *)values, s = *(const Four *)(values + FOUR);
        for (i = EIGHT; i + EIGHT <= n; i += EIGHT)
            r += *(const Four *)(values + i), s += *(const Four *)(values + i + FOUR);
        total = {joined};
    }}
    for (; i < n; i++) total = combine(total, values[i]);
    return total;
}}

static T long_sum(const T *values, i64 n) {{
    if (n <= 16 * EIGHT) return short_sum(values, n);
    const i64 half = n / 2 - n / 2 % EIGHT;
    return combine(long_sum(values, half), long_sum(values + half, n - half));
}}

INLINE T fold(T total, const T *values, i64 n) {{
    return combine(total, n <= 16 * EIGHT ? short_sum(values, n) : long_sum(values, n));
}}
"""
# A short run would make the processor wait for each step. So several go side by side, each in the
# order that `fold` has.
_ABREAST = """
enum {{ ABREAST = 8, PART = 32 / sizeof(T) }};
typedef T Part __attribute__((vector_size(32), aligned(sizeof(T))));

INLINE void take(T *to, const T *from, i64 n) {{
    _Pragma("GCC unroll 2") for (int i = 0; i < ABREAST; i += PART, from += PART * n)
        *(Part *)(to + i) = (Part){{{elements}}};
}}
{lanes}{fold}"""
_ABREAST_IN_SEQUENCE = """
#define IS_SHORT(n) (n < 2 * LANES && n < 24)
INLINE void fold_abreast(T *out, const T *values, i64 n) {
    T held[ABREAST], next[ABREAST];
    __builtin_memcpy(held, out, sizeof held);
    ROLLED for (i64 k = 0; k < n; k++) {
        take(next, values + k, n);
        EACH_LANE(i) held[i] = combine(held[i], next[i]);
    }
    __builtin_memcpy(out, held, sizeof held);
}
"""
_ABREAST_IN_PAIRS = """
#define IS_SHORT(n) (n < 16)
#define AT(k) ((Part){{{elements}}})
INLINE void fold_abreast(T *out, const T *values, i64 n) {{
    ROLLED for (int i = 0; i < ABREAST; i += PART, values += PART * n) {{
        Part total = AT(0);
        if (n >= 8)
            total = ((total + AT(1)) + (AT(2) + AT(3))) + ((AT(4) + AT(5)) + (AT(6) + AT(7)));
        ROLLED for (i64 k = n >= 8 ? 8 : 1; k < n; k++) total += AT(k);
        *(Part *)(out + i) += total;
    }}
}}
"""
_RUNS_ABREAST = """
    if (step == 1 && IS_SHORT(n))
        ROLLED for (; rows >= ABREAST; rows -= ABREAST, values += ABREAST * n, out += ABREAST)
            fold_abreast(out, values, n);"""
_JOINED = {
    "f": "((r[0] + r[1]) + (r[2] + r[3])) + ((s[0] + s[1]) + (s[2] + s[3]))",
    "c": "pair_{T}((r[0] + r[2]) + (s[0] + s[2]), (r[1] + r[3]) + (s[1] + s[3]))",
}


def emit(combiner: Combiner, dtype: DType) -> str:
    expressions, T = Expressions(combining(combiner.operation.name, dtype), DIALECT), c_type(dtype)
    formula, fold = expressions.expression(2), _IN_ANY_ORDER
    if dtype.kind in "fc" and combiner.order == "pairs":
        real = c_type(np.finfo(dtype).dtype)
        fold = _IN_PAIRS.format(R=real, joined=_JOINED[dtype.kind].format(T=T))
    elif dtype.kind in "fc" and combiner.order == "sequence":
        fold = _IN_SEQUENCE
    if has_abreast := dtype.kind != "c" and dtype.itemsize >= 4:
        rows, own = range(32 // dtype.itemsize), _ABREAST_IN_SEQUENCE
        if dtype.kind == "f" and combiner.order == "pairs":
            own = _ABREAST_IN_PAIRS.format(elements=", ".join(f"values[{r} * n + k]" for r in rows))
        elements = ", ".join(f"from[{r} * n]" for r in rows)
        fold += _ABREAST.format(elements=elements, lanes=LANE_LOOPS.format(lanes=8), fold=own)
    neutral = combiner.neutral(dtype).item()
    if dtype.kind in "fc":
        start = str(neutral.real).replace("inf", DIALECT.infinity)
        start = f"pair_{T}({start}, 0)" if dtype.kind == "c" else start
    else:
        start = f"(T){neutral % 2**64}ull"
    abreast = _RUNS_ABREAST * has_abreast
    body = _COMMON.format(T=T, formula=formula, start=start, fold=fold, abreast=abreast)
    return "".join([PRELUDE, *expressions.definitions(), body])
