/* Plain loops for work that NumPy does slowly: scans, scatters, masks and searches. Each element
   meets NumPy's operations in NumPy's order. This follows `loops.c`; `routines.py` calls them. */

enum { ADDING, SUBTRACTING, MULTIPLYING, RAISING, LOWERING, ASSIGNING };
enum { OF_FLOATS, OF_DOUBLES, OF_INTS, OF_LONGS };

/* It defines NAME_floats and its kin. Integers wrap around in the last type. */
#define FOR_EACH_TYPE(DEFINE)                                                                     \
    DEFINE(floats, float, float) DEFINE(doubles, double, double)                                  \
    DEFINE(ints, int, unsigned) DEFINE(longs, i64, unsigned long long)
#define BY_TYPE(name, job)                                                                        \
    ((void (*[])(__typeof__(job))){name##_floats, name##_doubles, name##_ints,                    \
                                   name##_longs})[job->type](job)
/* LOOP is given the result for `a` and `b`. */
#define BY_OPERATION(operation, U, LOOP)                                                          \
    switch (operation) {                                                                          \
    case ADDING: LOOP((U)a + (U)b) break;                                                         \
    case SUBTRACTING: LOOP((U)a - (U)b) break;                                                    \
    case MULTIPLYING: LOOP((U)a * (U)b) break;                                                    \
    case RAISING: LOOP(a > b || a != a ? a : b) break;                                            \
    case LOWERING: LOOP(a < b || a != a ? a : b) break;                                           \
    default: LOOP(b)                                                                              \
    }

/* NumPy's bits for the errors since `take_flags`. It reports none for an extreme. */
static int errors_of(i64 operation) {
    const int flags = take_flags();
    if (operation >= RAISING) return 0;
    return (flags & FE_OVERFLOW ? 2 : 0) | (flags & FE_INVALID ? 8 : 0);
}

/* ---- Scans along the middle one of three packed axes ---- */

typedef struct {
    i64 operation, type, outer, length, inner;
    const void *in;
    void *out;
} ScanJob;

#define SCAN_LOOP(result)                                                                         \
    if (inner == 1) {                                                                             \
        Element a = in[0];                                                                        \
        for (i64 i = 1; i < size; i++) { const Element b = in[i]; out[i] = a = result; }          \
    } else {                                                                                      \
        for (i64 i = inner; i < size; i++) {                                                      \
            const Element a = out[i - inner], b = in[i];                                          \
            out[i] = result;                                                                      \
        }                                                                                         \
    }
#define DEFINE_SCAN(name, T, U)                                                                   \
    static void scan_##name(const ScanJob *job) {                                                 \
        typedef T Element;                                                                        \
        const i64 inner = job->inner, size = job->length * inner;                                 \
        const T *in = job->in;                                                                    \
        T *out = job->out;                                                                        \
        for (i64 left = job->outer; left--; in += size, out += size) {                            \
            memcpy(out, in, inner * sizeof *in);                                                  \
            BY_OPERATION(job->operation, U, SCAN_LOOP)                                            \
        }                                                                                         \
    }
FOR_EACH_TYPE(DEFINE_SCAN)

int run_scan(const ScanJob *job) {
    take_flags();
    BY_TYPE(scan, job);
    return errors_of(job->operation);
}

/* ---- Scatters. All steps are in bytes. ---- */

enum { SCATTER_BLOCK = 512 };

typedef struct {
    const char *places;
    i64 step, length, stride; /* The last two are those of the axis that it indexes. */
} ScatterKey;

typedef struct {
    i64 operation, type, count, width;
    char *table;
    i64 table_column;
    const char *values;
    i64 values_row, values_column, axes;
    ScatterKey keys[];
} ScatterJob;

/* The result is whether all of these indices are in range. */
static int find_offsets(const ScatterJob *job, i64 first, i64 n, i64 *offsets) {
    int fit = 1;
    memset(offsets, 0, n * sizeof *offsets);
    for (i64 axis = 0; axis < job->axes; axis++) {
        const ScatterKey key = job->keys[axis];
        for (i64 i = 0; i < n; i++) {
            const i64 given = *(const i64 *)(key.places + (first + i) * key.step);
            const unsigned long long place = given + (given >> 63 & key.length);
            fit &= place < key.length, offsets[i] += place * key.stride;
        }
    }
    return fit;
}

#define SCATTER_LOOP(result)                                                                      \
    for (i64 column = 0; column < own.width; column++)                                            \
        for (i64 i = 0; i < n; i++) {                                                             \
            Element *place = (Element *)(own.table + offsets[i] + column * own.table_column);     \
            const char *value = own.values + (first + i) * own.values_row;                        \
            const Element a = *place, b = *(const Element *)(value + column * own.values_column); \
            *place = result;                                                                      \
        }
/* Indices are checked again as they are used, since another thread may change them. */
#define DEFINE_SCATTER(name, T, U)                                                                \
    static void scatter_##name(const ScatterJob *job) {                                           \
        typedef T Element;                                                                        \
        const ScatterJob own = *job;                                                              \
        i64 offsets[SCATTER_BLOCK];                                                               \
        for (i64 first = 0, n; first < own.count; first += n) {                                   \
            n = least(SCATTER_BLOCK / own.width, own.count - first);                              \
            if (find_offsets(job, first, n, offsets))                                             \
                BY_OPERATION(own.operation, U, SCATTER_LOOP)                                      \
        }                                                                                         \
    }
FOR_EACH_TYPE(DEFINE_SCATTER)

/* The errors; or -1, with nothing written, if an index is out of range. */
int run_scatter(const ScatterJob *job) {
    int fit = 1;
    for (const ScatterKey *key = job->keys; key < job->keys + job->axes; key++)
        for (i64 i = 0; i < job->count; i++)
            fit &= *(const unsigned long long *)(key->places + i * key->step) + key->length
                   < 2ull * key->length;
    if (!fit) return -1;
    take_flags();
    BY_TYPE(scatter, job);
    return errors_of(job->operation);
}

/* ---- Masks. NumPy's branch for each element is a guess, and these have one for 64. ---- */

static unsigned long long mask_bits(const unsigned char *mask, i64 left) {
    unsigned long long words[8] = {0}, bits = 0;
    const unsigned long long low = 0x7f7f7f7f7f7f7f7f;
    if (left >= 64) memcpy(words, mask, 64);
    else memcpy(words, mask, left);
    for (int k = 0; k < 8; k++) {
        const unsigned long long ones = (((words[k] & low) + low | words[k]) & ~low) >> 7;
        bits |= ones * 0x0102040810204080ull >> 56 << 8 * k;
    }
    return bits;
}

typedef struct {
    const unsigned char *mask;
    i64 length, count; /* The second is how many it selects. */
    char *whole;
    i64 whole_step;
    char *chosen;
    i64 chosen_step, size, is_assigning;
} MaskJob;

static inline __attribute__((always_inline)) void move_chosen(MaskJob job, i64 size) {
    for (i64 group = 0; group < job.length; group += 64) {
        unsigned long long bits = mask_bits(job.mask + group, job.length - group);
        if ((job.count -= __builtin_popcountll(bits)) < 0) return; /* A thread has changed it. */
        char *whole = job.whole + group * job.whole_step;
        if (!~bits && job.whole_step == size && job.chosen_step == size) {
            if (job.is_assigning) memcpy(whole, job.chosen, 64 * size);
            else memcpy(job.chosen, whole, 64 * size);
            job.chosen += 64 * size;
            continue;
        }
        for (; bits; bits &= bits - 1, job.chosen += job.chosen_step) {
            char *own = whole + __builtin_ctzll(bits) * job.whole_step;
            memcpy(job.is_assigning ? own : job.chosen, job.is_assigning ? job.chosen : own, size);
        }
    }
}

void run_mask(const MaskJob *job) {
    switch (job->size) {
    case 1: return move_chosen(*job, 1);
    case 4: return move_chosen(*job, 4);
    case 8: return move_chosen(*job, 8);
    case 16: return move_chosen(*job, 16);
    case 24: return move_chosen(*job, 24);
    default: return move_chosen(*job, job->size);
    }
}

typedef struct {
    const unsigned char *mask;
    i64 count, *out, planes, rows, columns, axes; /* There are two axes or three. */
} NonzeroJob;

void run_nonzero(const NonzeroJob *given) {
    NonzeroJob job = *given;
    for (i64 plane = 0; plane < job.planes; plane++)
        for (i64 row = 0; row < job.rows; row++, job.mask += job.columns)
            for (i64 group = 0; group < job.columns; group += 64) {
                unsigned long long bits = mask_bits(job.mask + group, job.columns - group);
                if ((job.count -= __builtin_popcountll(bits)) < 0) return;
                for (; bits; bits &= bits - 1) {
                    if (job.axes == 3) *job.out++ = plane;
                    *job.out++ = row, *job.out++ = group + __builtin_ctzll(bits);
                }
            }
}

/* ---- Searches in a rising table of doubles ---- */

enum { SEARCH_BLOCK = 64 };

typedef struct {
    const double *table, *keys, *heights; /* The last are those of `interp`, or null. */
    i64 length, count, is_right;
    void *out;
} SearchJob;

/* For each key, how many of the table's elements come before it, of those from `low` to `high`.
   The keys go in step, so no search waits for its last comparison, nor guesses it. */
static void search_keys(const SearchJob *job, const double *keys, i64 n, i64 low, i64 high,
                        i64 *restrict found) {
    const double *table = job->table;
    for (i64 i = 0; i < n; i++) found[i] = low;
    for (i64 left = high - low + 1, half; (half = left / 2); left -= half)
        if (job->is_right)
            for (i64 i = 0; i < n; i++)
                found[i] += half & -(i64)(table[found[i] + half - 1] <= keys[i]);
        else
            for (i64 i = 0; i < n; i++)
                found[i] += half & -(i64)(table[found[i] + half - 1] < keys[i]);
}

static double interpolated(const SearchJob *job, double x, i64 after) {
    const double *xs = job->table + after, *ys = job->heights + after;
    if (!after) return ys[0];
    if (after == job->length || xs[-1] == x) return ys[-1];
    return (ys[0] - ys[-1]) / (xs[0] - xs[-1]) * (x - xs[-1]) + ys[-1];
}

/* The result is whether it met what it leaves to NumPy: a table that does not rise, or a NaN. */
int run_search(const SearchJob *job) {
    int is_odd = 0;
    for (i64 i = 1; i < job->length; i++) is_odd |= !(job->table[i - 1] <= job->table[i]);
    for (i64 first = 0, n; first < job->count && !is_odd; first += n) {
        const double *keys = job->keys + first;
        double ends[2] = {keys[0], keys[0]};
        i64 bounds[2], found[SEARCH_BLOCK];
        n = least(SEARCH_BLOCK, job->count - first);
        for (i64 i = 0; i < n; i++) {
            is_odd |= keys[i] != keys[i];
            ends[0] = keys[i] < ends[0] ? keys[i] : ends[0];
            ends[1] = keys[i] > ends[1] ? keys[i] : ends[1];
        }
        /* Keys that lie close together need only a part of the table. */
        search_keys(job, ends, 2, 0, job->length, bounds);
        search_keys(job, keys, n, bounds[0], bounds[1], found);
        if (!job->heights) memcpy((i64 *)job->out + first, found, n * sizeof *found);
        for (i64 i = 0; job->heights && i < n; i++) {
            const double y = ((double *)job->out)[first + i] = interpolated(job, keys[i], found[i]);
            is_odd |= y != y;
        }
    }
    return is_odd;
}
