/* What every compiled loop begins with. */

#include <fenv.h>
#include <time.h>

/* By the usual odds, a loop that follows some dozens of checks would be too cold to vectorise. */
#if __GNUC__ >= 9 || __clang_major__ >= 12
#define RARELY(x) __builtin_expect_with_probability(!!(x), 0, 0.999)
#else
#define RARELY(x) __builtin_expect(!!(x), 0)
#endif
#define APART static __attribute__((noinline, unused))
#define USUALLY(x) __builtin_expect(!!(x), 1)
#define LEAVE(number) { why = number; goto leave; }
/* For rare paths. It takes no register, and gives the compiler no cause to copy a loop. */
#define WATCHED (((volatile Head *)head)->watched)
#define AT(T, p) (*(T *)(p))
#ifdef __clang__
#define ROW(i, n) _Pragma("clang loop vectorize(assume_safety) unroll(disable)") for (i64 i = 0; i < n; i++)
#define LANES(i, n) for (i64 i = 0; i < n; i++)
#else
/* If it were unrolled first, it would not be vectorised. */
#define LANES(i, n) _Pragma("GCC unroll 1") for (i64 i = 0; i < n; i++)
#define ROW(i, n) _Pragma("GCC ivdep") for (i64 i = 0; i < n; i++)
#endif

/* Through a pointer, so that the compiler puts nothing of its own in the library's place. */
#define LIBM(T, name, ...) T name(__VA_ARGS__); static T (*volatile libm_##name)(__VA_ARGS__) = name;
LIBM(f64, pow, f64, f64)
void *malloc(__SIZE_TYPE__), free(void *);

enum { ENDED = -1, BROKEN = -2, FUEL = 1 << 17, STRIP = 512, MAX_BYTES = 16 << 20 };
enum { MOST_TURNS = 1 << 15 }; /* In a strip, with those of its inner loops. */
enum { PATIENCE = 20000000 }; /* Nanoseconds between two questions to Python. */
enum { MOST_LAPS = 12 }; /* Of those, after which a share that cannot ask simply leaves. */

typedef void (*Loop)(char **, const i64 *, const i64 *, void *);
typedef struct Block {
    struct Block *next;
    i64 capacity, birth; /* The serial number when it was last handed out. Those go down. */
    int site, axes;
    i64 shape[8];
    _Alignas(16) char data[];
} Block;
/* The words that begin a unit's state. */
typedef struct {
    i64 watched; /* The errors that NumPy would report. */
    int (*is_disturbed)(void);
    const i64 *loops; /* The address and the data of each of NumPy's loops. */
    Block **sites;
    i64 due, laps;
} Head;

INLINE int errors_in(int flags) {
    return !!(flags & FE_DIVBYZERO) * DIVIDE | !!(flags & FE_OVERFLOW) * OVERFLOW |
           !!(flags & FE_INVALID) * INVALID;
}

/* The errors flagged since the unit was entered. With a call, no sum would stay in a register. */
INLINE int flagged(f64 after) {
#if defined(__x86_64__)
    u32 flags;
    __asm__ volatile("stmxcsr %0" : "=m"(flags) : "x"(after));
#elif defined(__aarch64__)
    u64 flags;
    __asm__ volatile("mrs %0, fpsr" : "=r"(flags) : "w"(after));
#else
    volatile f64 kept = after;
    const int flags = fetestexcept(FE_ALL_EXCEPT);
#endif
    return errors_in(flags);
}

/* The same, once all that goes to memory has been computed. */
INLINE int flagged_in(const void *data) {
    __asm__ volatile("" : : "r"(data) : "memory");
    return flagged(0);
}

/* By the bits, since comparing a NaN would flag an error. */
INLINE int wild64(f64 x) { u64 u; __builtin_memcpy(&u, &x, 8); return u << 1 >= 0xffeull << 52; }
INLINE int wild32(f32 x) { u32 u; __builtin_memcpy(&u, &x, 4); return u << 1 >= 0xffu << 24; }
INLINE f64 hide(f64 x) { volatile f64 kept = x; return kept; }
INLINE int is_long(i64 n) { return (u64)n + (1ull << 53) > 1ull << 54; }

INLINE f64 least(f64 x, f64 best) { return x < best ? x : best; }
INLINE f64 greatest(f64 x, f64 best) { return x > best ? x : best; }

/* The same with fewer instructions, where nothing is vectorised. */
#if defined(__AVX__) && defined(__GCC_ASM_FLAG_OUTPUTS__)
#define HAS_ALL(x, bits) ({ \
    static const u64 mask[2] = {bits}; \
    int found; \
    __asm__("vptest %2, %1" : "=@ccc"(found) : "x"(x), "m"(mask)); \
    found; })
INLINE int lone_wild64(f64 x) { return __builtin_constant_p(x) ? wild64(x) : HAS_ALL(x, 0x7ffull << 52); }
INLINE int lone_wild32(f32 x) { return __builtin_constant_p(x) ? wild32(x) : HAS_ALL(x, 0xffull << 23); }
#else
#define lone_wild64 wild64
#define lone_wild32 wild32
#endif

/* Whether NumPy may report how this infinity or NaN came about. The compiler's own set no flag. */
#define IS_HEARD(x) (__builtin_constant_p(x) || flagged(x) & WATCHED)

/* A batch's marks have the top bit set after an infinity or a NaN, and the lowest if the compiler
   has computed that. Where nothing is vectorised, the greatest exponent takes less to keep. */
#define BATCH(scalar)                        \
    const int is_scalar = scalar && HAS_PEAKS; \
    u64 marks64 = 0, doubts = 0;             \
    u32 marks32 = 0;                         \
    f64 peak64 = 0;                          \
    f32 peak32 = 0
#define MARK(bits, x)                                                          \
    (marks##bits |= (is_scalar ? 0 : mark##bits(x)) | (__builtin_constant_p(x) && wild##bits(x)), \
     peak##bits = is_scalar ? higher##bits(peak##bits, x) : 0)
#ifdef __AVX__
enum { HAS_PEAKS = 1 };
#define HIGHER(peak, x, exponent)                             \
    static const u64 mask[2] = {exponent};                    \
    __asm__("vandps %2, %1, %0" : "=x"(x) : "x"(x), "m"(mask)); \
    __asm__("vpmaxud %1, %0, %0" : "+x"(peak) : "x"(x));
#else
enum { HAS_PEAKS = 0 };
#define HIGHER(peak, x, exponent)
#endif
INLINE f64 higher64(f64 peak, f64 x) { HIGHER(peak, x, 0x7ffull << 52) return peak; }
INLINE f32 higher32(f32 peak, f32 x) { HIGHER(peak, x, 0xffull << 23) return peak; }
INLINE u64 mark64(f64 x) { u64 u; __builtin_memcpy(&u, &x, 8); return (u & 0x7ffull << 52) + (1ull << 52); }
INLINE u32 mark32(f32 x) { u32 u; __builtin_memcpy(&u, &x, 4); return (u & 0xffu << 23) + (1u << 23); }

#define IS_AMISS                                                                          \
    (doubts || ((marks64 >> 63 | marks32 >> 31 || lone_wild64(peak64) || lone_wild32(peak32)) && \
                flagged(peak64 + peak32 + (marks64 | marks32)) & WATCHED) || (marks64 | marks32) & 1)

/* A structure, so that C does no arithmetic on its bits. */
typedef struct { u16 bits; } f16;
INLINE f32 of_half(f16 x) {
    const u32 rest = x.bits & 0x7fff;
    u32 bits = (rest << 13) + (rest < 0x7c00 ? 112u << 23 : 224u << 23);
    f32 size = (f32)(i32)rest * 0x1p-24f;
    if (rest < 0x400) __builtin_memcpy(&bits, &size, 4);
    bits |= (u32)(x.bits >> 15) << 31;
    __builtin_memcpy(&size, &bits, 4);
    return size;
}
INLINE int fits_half(f64 x) { return __builtin_isless(__builtin_fabs(x), 65520); }
INLINE f16 half_of(f64 x) {
    u64 bits;
    __builtin_memcpy(&bits, &x, 8);
    const u64 size = (bits << 1 >> 1) - (1008ull << 52);
    const u16 rest = __builtin_fabs(x) < 0x1p-14 ? (u16)__builtin_rint(__builtin_fabs(x) * 0x1p24)
                                                 : (size + (1ull << 41) - 1 + (size >> 42 & 1)) >> 42;
    return (f16){bits >> 63 << 15 | rest};
}

/* A double's whole part, or the least integer if that does not fit. */
INLINE i64 whole_of(f64 x) {
    i64 n = -0x7fffffffffffffffll - 1;
#if defined(__AVX__)
    __asm__("vcvttsd2si %1, %0" : "=r"(n) : "x"(x));
#else
    if (__builtin_isless(__builtin_fabs(x), 0x1p63)) n = x;
    __asm__("" : "+r"(n)); /* GCC would make `trunc` of a cast and its reverse, and keep -0.0. */
#endif
    return n;
}

/* What a store has overwritten. The size is in the low byte of the place. */
typedef struct { u64 place, old; } Note;
INLINE void note(Note *entry, char *place, int size) {
    entry->place = (u64)place << 8 | size;
    __builtin_memcpy(&entry->old, place, size);
}
APART void undo(const Note *first, const Note *end) {
    while (end-- > first) __builtin_memcpy((char *)(end->place >> 8), &end->old, end->place & 15);
}

INLINE i64 smaller(i64 a, i64 b) { return a < b ? a : b; }
INLINE i64 larger(i64 a, i64 b) { return a > b ? a : b; }

/* With its inner loops a strip has less than twice `most` turns. */
INLINE i64 strip_end(i64 first, i64 stop, i64 most, i64 inner_turns) {
    return smaller(stop, first + (most >> (63 - __builtin_clzll(inner_turns))));
}

/* In this convention a call keeps most registers, as it does on Arm. */
#ifdef __x86_64__
__attribute__((ms_abi))
#endif
APART int poll(Head *head) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    const i64 now = time.tv_sec * 1000000000ll + time.tv_nsec, due = head->due;
    if (due && now < due) return 0;
    head->due = now + PATIENCE;
    fexcept_t flags; /* The compiler may have moved an operation that fails to before the loop. */
    fegetexceptflag(&flags, FE_ALL_EXCEPT);
    if (due && (head->is_disturbed ? head->is_disturbed() : ++head->laps > MOST_LAPS)) return 1;
    fesetexceptflag(&flags, FE_ALL_EXCEPT);
    return 0;
}

/* Some of NumPy's loops clear the flags, so those from before are read first. */
APART int numpy_loop(Head *head, int number, char **data, const i64 *shape, const i64 *steps) {
    const int before = flagged(0);
    ((Loop)head->loops[2 * number])(data, shape, steps, (void *)head->loops[2 * number + 1]);
    return (before | errors_in(fetestexcept(FE_ALL_EXCEPT))) & head->watched;
}

/* Memory for a new array: the first of its site's blocks that no variable refers to. */
APART Block *block_for(Head *head, int site, i64 bytes, const int *roots) {
    Block **link = head->sites + site;
    for (; *link; link = &(*link)->next) {
        const int *root = roots;
        while (*root && ((volatile i64 *)head)[*root] != (i64)*link) root++;
        if (!*root) break;
    }
    Block *const old = *link;
    if (old && old->capacity >= bytes) return old;
    Block *const block = malloc(sizeof(Block) + (bytes += bytes / 4));
    if (!block) return 0;
    block->next = old ? old->next : 0, block->capacity = bytes, block->site = site;
    free(old);
    return *link = block;
}

INLINE void release(Block **sites, int count) {
    for (int site = 0; site < count; site++)
        for (Block *block; (block = sites[site]); free(block)) sites[site] = block->next;
}

INLINE i64 range_length(i64 start, i64 stop, i64 step) {
    if (step > 0) return start < stop ? ((u64)stop - start - 1) / step + 1 : 0;
    return step && stop < start ? ((u64)start - stop - 1) / -(u64)step + 1 : 0;
}

INLINE i64 wrapped(i64 index, i64 length) { return index < 0 ? index + length : index; }

/* Python's `//` and `%`. They never trap. */
INLINE i64 floor_of(i64 a, i64 b) {
    if (USUALLY(a >= 0 && b > 0)) return (u64)a / b;
    return b == 0 || b == -1 ? -(u64)a : a / b - (a % b && (a ^ b) < 0);
}
INLINE i64 rest_of(i64 a, i64 b) {
    if (USUALLY(a >= 0 && b > 0)) return (u64)a % b;
    const i64 rest = b == 0 || b == -1 ? 0 : a % b;
    return rest && (rest ^ b) < 0 ? rest + b : rest;
}
/* A neighbour on a ring, or a sum of two residues, needs no division. */
INLINE i64 ring_rest_of(i64 a, i64 b) {
    return (u64)a < 2 * (u64)larger(b, 0) && a >= 0 ? (a < b ? a : a - b) : rest_of(a, b);
}

INLINE i64 slice_end(i64 end, i64 length, int is_backwards) {
    if (end < 0) return end + length < 0 ? -is_backwards : end + length;
    return end >= length ? length - is_backwards : end;
}

/* Whether Python's integer power is negative or outgrows 64 bits. */
INLINE int power_fails(i64 base, i64 exponent) {
    if (exponent < 0) return 1;
    for (i64 result = 1; exponent;) {
        if (exponent & 1 && __builtin_mul_overflow(result, base, &result)) return 1;
        exponent >>= 1;
        if (exponent && __builtin_mul_overflow(base, base, &base)) return 1;
    }
    return 0;
}

/* For powers: a number as the sum of two doubles. */
typedef struct { f64 high, low; } Fine;
#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 28 && \
    (defined(__FMA__) || defined(__ARM_FEATURE_FMA) || defined(HAS_HIDDEN_FMA))
enum { KNOWS_POW = 1 };
#else
enum { KNOWS_POW = 0 };
#endif
INLINE f64 fused(f64 a, f64 b, f64 c) {
#ifdef HAS_HIDDEN_FMA
    __asm__("vfmadd231sd %1, %2, %0" : "+x"(c) : "x"(a), "x"(b));
    return c;
#else
    return KNOWS_POW ? __builtin_fma(a, b, c) : 0;
#endif
}
INLINE f64 fused_less(f64 a, f64 b, f64 c) {
#ifdef HAS_HIDDEN_FMA
    __asm__("vfmsub213sd %2, %1, %0" : "+x"(a) : "x"(b), "x"(c));
    return a;
#else
    return fused(a, b, -c);
#endif
}
INLINE Fine exact_product(f64 a, f64 b) { return (Fine){a * b, fused_less(a, b, a * b)}; }
INLINE Fine fine_product(Fine a, Fine b) {
    const Fine p = exact_product(a.high, b.high);
    return (Fine){p.high, fused(a.high, b.low, fused(a.low, b.high, p.low))};
}
INLINE Fine fine_root(f64 x) {
    if (RARELY(!__builtin_isgreater(x, 0x1p-200))) return (Fine){0, 0};
    const f64 root = __builtin_sqrt(x);
    return (Fine){root, fused_less(root, root, x) / (-2 * root)};
}
INLINE Fine fine_inverse(Fine x) {
    if (RARELY(x.high == 0)) return (Fine){0, 0};
    const f64 q = 1 / x.high;
    return (Fine){q, fused(q, x.low, fused_less(q, x.high, 1)) * -q};
}
INLINE Fine fine_rounded(Fine x) {
    const f64 sum = x.high + x.low;
    return (Fine){sum, x.low - (sum - x.high)};
}
/* Whether it is far from 1, or would round otherwise if it were moved a little further off. */
INLINE int is_doubtful(Fine x) {
    u64 bits;
    __builtin_memcpy(&bits, &x.high, 8);
    if (!KNOWS_POW || RARELY((bits << 1 >> 53) - 923 > 200)) return 1;
    return __builtin_islessgreater(fused(x.low, 1.03, x.high), x.high);
}
