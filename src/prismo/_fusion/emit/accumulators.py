"""The C that combines a block of values, for one reduction in one dtype. See `reductions.c`."""

import numpy as np

from ..ir.maps import DType
from ..ir.operations import Combiner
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
void runs(T *restrict out, const T *restrict values, i64 rows, i64 n, i64 step) {{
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
typedef {R} Eight __attribute__((vector_size(8 * sizeof({R})), aligned(sizeof({R}))));
enum {{ EIGHT = sizeof(Eight) / sizeof(T) }};

INLINE T short_sum(const T *values, i64 n) {{
    T total = values[0];
    i64 i = 1;
    if (n >= EIGHT) {{
        Eight r = *(const Eight *)values;
        for (i = EIGHT; i + EIGHT <= n; i += EIGHT) r += *(const Eight *)(values + i);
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
_JOINED = {
    "f": "((r[0] + r[1]) + (r[2] + r[3])) + ((r[4] + r[5]) + (r[6] + r[7]))",
    "c": "pair_{T}((r[0] + r[2]) + (r[4] + r[6]), (r[1] + r[3]) + (r[5] + r[7]))",
}


def emit(combiner: Combiner, dtype: DType) -> str:
    expressions, T = Expressions(combining(combiner.operation.name, dtype), DIALECT), c_type(dtype)
    formula, fold = expressions.expression(2), _IN_ANY_ORDER
    if dtype.kind in "fc" and combiner.order == "pairs":
        real = c_type(np.finfo(dtype).dtype)
        fold = _IN_PAIRS.format(R=real, joined=_JOINED[dtype.kind].format(T=T))
    elif dtype.kind in "fc" and combiner.order == "sequence":
        fold = _IN_SEQUENCE
    neutral = combiner.neutral(dtype).item()
    if dtype.kind in "fc":
        start = str(neutral.real).replace("inf", DIALECT.infinity)
        start = f"pair_{T}({start}, 0)" if dtype.kind == "c" else start
    else:
        start = f"(T){neutral % 2**64}ull"
    body = _COMMON.format(T=T, formula=formula, start=start, fold=fold)
    return "".join([PRELUDE, *expressions.definitions(), body])
