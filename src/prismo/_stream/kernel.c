/* A whole draw in one pass over memory. It has the bits that philox.py, distributions.py and
   series.py give, so each step here mirrors one there. on_numpy.py puts the series in front. */

#include <stdint.h>
#include <string.h>

typedef uint32_t u32;
typedef uint64_t u64;

#define INLINE static inline __attribute__((always_inline))
#define LENGTH(array) (int)(sizeof array / sizeof *array)
#define UNROLLED _Pragma("GCC unroll 16")

enum { BLOCKS = 64, WORDS = 4 * BLOCKS, ROUNDS = 10 }; /* Made at once, in the first cache. */

typedef struct {
    char *out;
    u64 start, size, per_task; /* In elements. */
    u64 seed, counter;
    u64 low, span_low, span_high;          /* For integers. */
    double scale, shift, greatest, factor; /* For floats. */
} Draw;

INLINE void philox(const Draw *draw, u64 first, u32 *restrict words) {
    const u64 seed = draw->seed, counter = draw->counter;
    /* `first` is a multiple of BLOCKS, so adding `i` never carries into the high word. */
    for (int i = 0; i < BLOCKS; i++) {
        u32 a = (u32)first + i, b = first >> 32, c = counter, d = counter >> 32;
        u32 first_key = seed, second_key = seed >> 32;
        UNROLLED for (int round = 0; round < ROUNDS; round++) {
            const u64 p = (u64)a * 0xD2511F53u, q = (u64)c * 0xCD9E8D57u;
            a = (u32)(q >> 32) ^ b ^ first_key, b = q;
            c = (u32)(p >> 32) ^ d ^ second_key, d = p;
            first_key += 0x9E3779B9u, second_key += 0xBB67AE85u;
        }
        words[4 * i] = a, words[4 * i + 1] = b, words[4 * i + 2] = c, words[4 * i + 3] = d;
    }
}

/* Defines the task `name`, whose body turns WORDS `words` into `count` `values` of the type T. */
#define TASK(name, T, count)                                                                 \
    INLINE void name##_values(const Draw *, const u32 *restrict, T *restrict);               \
    void name(const Draw *draw, long long number) {                                          \
        const u64 done = number * draw->per_task, left = draw->size - done;                  \
        u64 next = draw->start + done;                                                       \
        const u64 end = next + (left < draw->per_task ? left : draw->per_task);              \
        _Alignas(64) u32 words[WORDS];                                                       \
        _Alignas(64) T values[count];                                                        \
        while (next < end) {                                                                 \
            const u64 skipped = next % (count), rest = (count) - skipped;                    \
            const u64 n = end - next < rest ? end - next : rest;                             \
            T *out = (T *)draw->out + (next - draw->start);                                  \
            philox(draw, next / (count) * BLOCKS, words);                                    \
            name##_values(draw, words, n == (count) ? out : values);                         \
            if (n < (count)) memcpy(out, values + skipped, n * sizeof(T));                   \
            next += n;                                                                       \
        }                                                                                    \
    }                                                                                        \
    INLINE void name##_values(const Draw *draw, const u32 *restrict words, T *restrict values)

INLINE u64 wide(const u32 *words, int i) { return words[2 * i] | (u64)words[2 * i + 1] << 32; }

TASK(bits32, u32, WORDS) { memcpy(values, words, WORDS * sizeof *words); }

TASK(bits64, u64, WORDS / 2) {
    for (int i = 0; i < WORDS / 2; i++) values[i] = wide(words, i);
}

#define INTEGERS(bits)                                                                       \
    TASK(integers##bits, uint##bits##_t, WORDS / 2) {                                        \
        const u64 least = draw->low, span_low = draw->span_low, span_high = draw->span_high; \
        for (int i = 0; i < WORDS / 2; i++) {                                                \
            const u64 low = words[2 * i], high = words[2 * i + 1];                           \
            const u64 middle = (low * span_low >> 32) + high * span_low;                     \
            const u64 carry = ((u32)middle + low * span_high) >> 32;                         \
            values[i] = least + (middle >> 32) + high * span_high + carry;                   \
        }                                                                                    \
    }
INTEGERS(8) INTEGERS(16) INTEGERS(32) INTEGERS(64)

INLINE float unit32(const u32 *words, int i) { return (int)(words[i] >> 8) * 0x1p-24f; }
INLINE double unit64(const u32 *words, int i) { return (int64_t)(wide(words, i) >> 11) * 0x1p-53; }

#define HORNER(T, series, z)                                                                 \
    ({                                                                                       \
        T total = series[0];                                                                 \
        UNROLLED for (int k = 1; k < LENGTH(series); k++) total = total * (z) + (T)series[k]; \
        total;                                                                               \
    })

/* `fraction` is the number of stored digits, and `f` the suffix of the type's functions. */
#define FLOATS(bits, T, fraction, f)                                                         \
    TASK(uniform##bits, T, WORDS * 32 / bits) {                                              \
        const T scale = draw->scale, shift = draw->shift;                                    \
        const T greatest = draw->greatest, factor = draw->factor;                            \
        for (int i = 0; i < WORDS * 32 / bits; i++) {                                        \
            const T value = unit##bits(words, i) * scale + shift;                            \
            values[i] = (value < greatest ? value : greatest) * factor;                      \
        }                                                                                    \
    }                                                                                        \
    TASK(normal##bits, T, WORDS * 32 / bits) {                                               \
        const T scale = draw->scale, shift = draw->shift;                                    \
        const union { T value; u##bits word; } half = {0.5};                                 \
        for (int i = 0; i < WORDS * 32 / bits; i += 2) {                                     \
            union { T value; u##bits word; } rest = {1 - unit##bits(words, i)};              \
            const int exponent = (int)(rest.word >> fraction) - (int)(half.word >> fraction); \
            rest.word = (rest.word & (((u##bits)1 << fraction) - 1)) | half.word;            \
            const T small = rest.value < (T)ROOT_OF_HALF ? 1 : 0;                            \
            const T m = rest.value + rest.value * small, n = small - (T)exponent;            \
            const T s = (1 - m) / (1 + m);                                                   \
            const T radius =                                                                 \
                __builtin_sqrt##f(n * (T)LOG_OF_4 + 4 * s * HORNER(T, atanh##bits, s * s));  \
                                                                                             \
            /* Adding and taking away `rounder` is rint, which not every vector unit has. */ \
            const T b = unit##bits(words, i + 1), rounder = (u##bits)1 << fraction;          \
            const T quarters = (4 * b + rounder) - rounder;                                  \
            const T x = (4 * b - quarters) * (T)QUARTER_TURN;                                \
            const T cosine = HORNER(T, cosine##bits, x * x);                                 \
            const T sine = x * HORNER(T, sine##bits, x * x);                                 \
            const int turns = quarters;                                                      \
            const T first = radius * (turns & 1 ? sine : cosine) * (1 - ((turns + 1) & 2));  \
            const T second = radius * (turns & 1 ? cosine : sine) * (1 - (turns & 2));       \
            values[i] = first * scale + shift, values[i + 1] = second * scale + shift;       \
        }                                                                                    \
    }
FLOATS(32, float, 23, f)
FLOATS(64, double, 52, )
