/* Quicker ways to the very bits of two of NumPy's loops, for compiled loops.

   Each takes a loop's arguments and that loop itself, and says whether it has done the work. */

#include <stdatomic.h>
#include <string.h>

typedef long long i64;
typedef unsigned long long u64;
typedef struct {
    void (*run)(char **, const i64 *, const i64 *, void *);
    void *data;
} Loop;

#define INLINE static inline __attribute__((always_inline))
#define AT(p) (*(double *)(p))
#define FMA __builtin_fma
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
enum { HAS_FMA = 1 };
#else
enum { HAS_FMA = 0 };
#endif
/* With AVX-512, NumPy has a `pow` of its own. */
#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 28 && !defined(__AVX512F__)
enum { KNOWS_POW = HAS_FMA };
#else
enum { KNOWS_POW = 0 };
#endif

INLINE u64 bits_of(double x) {
    u64 bits;
    memcpy(&bits, &x, 8);
    return bits;
}

INLINE double value_of(u64 bits) {
    double x;
    memcpy(&x, &bits, 8);
    return x;
}

/* Powers with a small whole or half exponent.

   glibc's `pow` is within 0.52 ulp for results between 2^-200 and 2^200. So it gives the nearest
   double unless the exact power, here the sum of two, lies near the middle between that and the
   next. Those few elements go to NumPy. */

enum { BLOCK = 256, MAX_EXPONENT = 16, FEWEST_POWERS = 8 };

static void some_powers(const double *x, double y, double *restrict out, i64 n, const Loop *loop) {
    double base[BLOCK], high[BLOCK], low[BLOCK];
    i64 doubts[BLOCK];
    const int halves = 2 * __builtin_fabs(y);
    const i64 reach = 400 / halves - 1;
    const u64 kept = halves & 1 ? -1ull : -1ull >> 1; /* A negative number has no root. */
    for (i64 i = 0; i < n; i++) {
        const i64 exponent = ((bits_of(x[i]) & kept) >> 52) - 1023;
        doubts[i] = -((exponent < -reach) | (exponent > reach));
        base[i] = value_of((bits_of(x[i]) & ~doubts[i]) | (bits_of(1) & doubts[i]));
    }
    if (halves & 1)
        for (i64 i = 0; i < n; i++) {
            high[i] = __builtin_sqrt(base[i]);
            low[i] = FMA(-high[i], high[i], base[i]) / (high[i] + high[i]);
        }
    else
        for (i64 i = 0; i < n; i++) high[i] = base[i], low[i] = 0;
    for (int factors = (halves - 1) / 2; factors--;) {
        __asm__ volatile("" ::: "memory"); /* GCC would swap the two loops, and vectorise neither. */
        for (i64 i = 0; i < n; i++) {
            const double product = high[i] * base[i];
            low[i] = FMA(low[i], base[i], FMA(high[i], base[i], -product));
            high[i] = product;
        }
    }
    if (y < 0)
        for (i64 i = 0; i < n; i++) {
            const double inverse = 1 / high[i];
            low[i] = inverse * FMA(-inverse, low[i], FMA(-inverse, high[i], 1));
            high[i] = inverse;
        }
    for (i64 i = 0; i < n; i++) {
        const double nearest = out[i] = high[i] + low[i], lost = high[i] - nearest + low[i];
        const double unit = value_of((bits_of(nearest) - 1) & 0x7ffull << 52);
        doubts[i] |= -(__builtin_fabs(lost) > unit * (0.48 * 0x1p-52));
    }
    i64 places[BLOCK], count = 0;
    for (i64 i = 0; i < n; i++) places[count] = i, count -= doubts[i];
    for (i64 i = 0; i < count; i++) base[i] = x[places[i]];
    char *data[] = {(char *)base, (char *)&y, (char *)high};
    loop->run(data, &count, (i64[]){8, 0, 8}, loop->data);
    for (i64 i = 0; i < count; i++) out[places[i]] = high[i];
}

int powers(char **data, const i64 *shape, const i64 *steps, const Loop *loop) {
    const double y = AT(data[1]), size = __builtin_fabs(y);
    if (!KNOWS_POW || shape[0] < FEWEST_POWERS || steps[0] != 8 || steps[1] || steps[2] != 8) return 0;
    if (!__builtin_islessequal(size, MAX_EXPONENT) || 2 * y != (int)(2 * y)) return 0;
    if (y == -1 || y == 0 || y == 0.5 || y == 1 || y == 2) return 0;
    for (i64 i = 0; i < shape[0]; i += BLOCK) {
        const i64 count = shape[0] - i < BLOCK ? shape[0] - i : BLOCK;
        some_powers((double *)data[0] + i, y, (double *)data[2] + i, count, loop);
    }
    return 1;
}

/* Products of small matrices, for which OpenBLAS takes longer to get ready than to multiply.

   Most of its kernels add the terms in order, with fused multiply-adds. Whether they do depends on
   the processor and the shape, so each shape is first tried on numbers that show any other way. */

enum { SIDE = 8, TRIALS = 160, UNKNOWN = 0, ALIKE, UNLIKE };

INLINE void add_multiple(double *sums, double x, const double *y, int width) {
    int j = 0;
    for (; j + 4 <= width; j += 4) {
#pragma GCC unroll 1 /* If it were unrolled first, it would not be vectorised. */
        for (int lane = 0; lane < 4; lane++) sums[j + lane] = FMA(x, y[j + lane], sums[j + lane]);
    }
    for (; j < width; j++) sums[j] = FMA(x, y[j], sums[j]);
}

/* `parts` is 2 for complex numbers. The rows of `b` are dense, and `width` doubles long. */
INLINE void rows(int parts, int width, const char *a, const char *b, i64 b_step, double *out,
                 const i64 *shape, const i64 *steps) {
    for (i64 i = 0; i < shape[1]; i++, out += width) {
        double real[2 * SIDE] = {0}, imaginary[2 * SIDE] = {0};
        for (i64 k = 0; k < shape[2]; k++) {
            const double *x = (double *)(a + i * steps[3] + k * steps[4]);
            const double *y = (double *)(b + k * b_step);
            add_multiple(real, x[0], y, width);
            if (parts == 2) add_multiple(imaginary, x[1], y, width);
        }
        for (int j = 0; j < width; j++)
            out[j] = parts == 1 ? real[j] : real[j] + (j & 1 ? 1 : -1) * imaginary[j ^ 1];
    }
}

INLINE void multiply(int parts, char **data, const i64 *shape, const i64 *steps) {
    double packed[2 * SIDE * SIDE];
    const char *b = data[1];
    i64 b_step = steps[5];
    if (steps[6] != 8 * parts) {
        for (i64 k = 0; k < shape[2]; k++)
            for (i64 j = 0; j < shape[3]; j++)
                memcpy(packed + 2 * SIDE * k + parts * j, b + k * steps[5] + j * steps[6], 8 * parts);
        b = (char *)packed, b_step = 16 * SIDE;
    }
#define CASE(p) \
    case p: rows(parts, parts * p, data[0], b, b_step, (double *)data[2], shape, steps); break;
    switch (shape[3]) { CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7) CASE(8) }
}

static void multiply_real(char **data, const i64 *shape, const i64 *steps) {
    multiply(1, data, shape, steps);
}

static void multiply_complex(char **data, const i64 *shape, const i64 *steps) {
    multiply(2, data, shape, steps);
}

/* BLAS is asked after an overflow, and for the sign of what has underflowed. */
INLINE i64 is_doubtful(double x) {
    return ((i64)(bits_of(x) << 1 >> 53) == 0x7ff) | (bits_of(x) == 1ull << 63);
}

static int tried(int parts, const i64 *shape, int a_turned, int b_turned, const Loop *loop) {
    double given[2][2 * SIDE * SIDE], own[2 * SIDE * SIDE], expected[2 * SIDE * SIDE];
    const i64 item = 8 * parts, m = shape[1], n = shape[2], p = shape[3];
    const i64 steps[] = {
        0, 0, 0, a_turned ? item : n * item, a_turned ? m * item : item,
        b_turned ? item : p * item, b_turned ? n * item : item, p * item, item,
    };
    u64 state = 1;
    for (int trial = 0; trial < TRIALS; trial++) {
        /* The first trials give zeros: from zeros, by underflow, and as terms cancel. */
        const double scale = trial < 8 ? 0 : trial < 24 ? 1e-200 : 1;
        for (int side = 0; side < 2; side++)
            for (i64 i = 0; i < parts * n * (side ? p : m); i++) {
                state = state * 6364136223846793005ull + 1442695040888963407ull;
                const double x = (i64)state * 0x1p-63;
                given[side][i] = trial >= 24 && trial < 40 ? __builtin_rint(x) : x * scale;
            }
        char *data[] = {(char *)given[0], (char *)given[1], (char *)own};
        (parts == 1 ? multiply_real : multiply_complex)(data, shape, steps);
        loop->run((char *[]){data[0], data[1], (char *)expected}, shape, steps, loop->data);
        for (i64 i = 0; i < parts * m * p; i++)
            if (!is_doubtful(own[i]) && bits_of(own[i]) != bits_of(expected[i])) return UNLIKE;
    }
    return ALIKE;
}

/* 0 if BLAS can go along its rows, 1 if along its columns, and else -1. */
INLINE int turning(i64 item, i64 rows, i64 columns, const i64 *steps) {
    if (steps[1] == item && steps[0] >= columns * item && !(steps[0] % item)) return 0;
    return steps[0] == item && steps[1] >= rows * item && !(steps[1] % item) ? 1 : -1;
}

/* The result is contiguous. */
INLINE int product(int parts, char **data, const i64 *shape, const i64 *steps, const Loop *loop) {
    static atomic_char verdicts[2][2][2][SIDE - 1][SIDE - 1][SIDE - 1];
    const u64 m = shape[1] - 2, n = shape[2] - 2, p = shape[3] - 2;
    /* A matrix and its own transpose go to another routine. */
    if (!HAS_FMA || m > SIDE - 2 || n > SIDE - 2 || p > SIDE - 2 || data[0] == data[1]) return 0;
    const int a = turning(8 * parts, shape[1], shape[2], steps + 3);
    const int b = turning(8 * parts, shape[2], shape[3], steps + 5);
    if (a < 0 || b < 0) return 0;
    atomic_char *const verdict = &verdicts[parts - 1][a][b][m][n][p];
    if (*verdict == UNKNOWN) *verdict = tried(parts, shape, a, b, loop);
    if (*verdict == UNLIKE) return 0;
    (parts == 1 ? multiply_real : multiply_complex)(data, shape, steps);
    i64 doubts = 0;
    for (i64 i = 0; i < parts * shape[1] * shape[3]; i++) doubts |= is_doubtful(AT(data[2] + 8 * i));
    return !doubts;
}

int real_product(char **data, const i64 *shape, const i64 *steps, const Loop *loop) {
    return product(1, data, shape, steps, loop);
}

int complex_product(char **data, const i64 *shape, const i64 *steps, const Loop *loop) {
    return product(2, data, shape, steps, loop);
}
