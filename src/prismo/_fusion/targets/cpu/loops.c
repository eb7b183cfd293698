/* The loops around a kernel, which hand it rows. An array that its nest does not walk is made
   contiguous, whatever its strides are. `records.py` packs the records. */

#include <fenv.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

typedef long long i64;
typedef void (*Task)(const void *context, i64 number);
/* `steps` has the bytes from each array's row to its next, and then those along each one's row. */
typedef void (*Kernel)(i64 rows, i64 n, char *const *arrays, const i64 *steps,
                       const char *scalars, i64 ahead);

/* Every kernel can take LEAST elements. A buffer may be written SLACK bytes past its end. */
enum { LEAST = 16, SLACK = 64, LONG_ROW = 4096, PREFETCHED = 256, SHORT_COPY = 384 };
enum { MEMORY, FIXED, COUNTER, WALKED, TURNED }; /* Kinds of operand. */
enum { ROWS, BLOCKS, RUNS, COLUMNS, SELECTED }; /* Ways to run. */

typedef struct {
    i64 slot, offset, size, kind, ndim; /* ndim is at least 2. */
    i64 axes[];                         /* The shape, and then the strides. */
} Operand;

/* The functions of one reduction in one dtype; see `accumulators.py`. */
typedef struct {
    void (*clear)(char *out, i64 n);
    void (*runs)(char *out, const char *values, i64 rows, i64 n, i64 step);
    void (*columns)(char *out, const char *values, i64 rows, i64 n);
    i64 size, is_complex, is_mean, is_noisy;
    i64 repeats, width; /* The lengths of the two inner levels. */
    i64 piece;          /* A run is added in pairs within pieces of this length. */
} Accumulator;

typedef struct {
    i64 words; /* The length of this record, with what follows it. */
    Kernel kernel;
    i64 is_noisy; /* Whether it flags an invalid value when it only compares a NaN. */
    i64 scalars; /* Where its own begin among the call's. */
    i64 way, block; /* A buffer holds `block` elements. */
    i64 lanes;      /* The shortest row that the kernel takes. */
    i64 inputs, operands;  /* The outputs follow the inputs. See `produce` for a reduction's. */
    i64 rows, row_size, ahead, behind; /* See `Wavefront`. */
    i64 prefetch;                      /* How many bytes past its first output, or 0. */
    Accumulator acc;
    i64 rest[];
} Launch;

/* What changes from one call to the next. The records do not. */
typedef struct {
    char *const *addresses; /* Of the buffer in each slot. */
    const char *scalars;
    void (*run_tasks)(Task task, const void *context, i64 count, i64 threads);
    pthread_t caller;
    atomic_int *flags; /* The floating-point errors of the other threads. */
} Call;

/* ---- Floating-point errors, which each thread's processor keeps ---- */

enum { WATCHED = FE_DIVBYZERO | FE_OVERFLOW | FE_INVALID, EMPTY = 1 << 16 };

static int take_flags(void) {
    const int flags = fetestexcept(WATCHED);
    if (flags) feclearexcept(flags);
    return flags;
}

typedef struct {
    const Call *call;
    Task task;
    const void *context;
} Watched;

static void run_watched(const void *context, i64 number) {
    const Watched *watched = context;
    const int is_other = !pthread_equal(pthread_self(), watched->call->caller);
    if (is_other) take_flags();
    watched->task(watched->context, number);
    if (is_other) *watched->call->flags |= take_flags();
}

static void share(const Call *call, Task task, const void *context, i64 count, i64 threads) {
    call->run_tasks(run_watched, &(Watched){call, task, context}, count, threads);
}

#ifdef __x86_64__ /* The library's function also asks the x87, which is slow. */
#define HAS_INVALID (__builtin_ia32_stmxcsr() & FE_INVALID)
#else
#define HAS_INVALID fetestexcept(FE_INVALID)
#endif
#define QUIETLY(is_noisy, work)                    \
    const int is_clear = is_noisy && !HAS_INVALID; \
    work;                                          \
    if (is_clear && HAS_INVALID) feclearexcept(FE_INVALID)
#define ONCE static __attribute__((noinline))

ONCE void call_kernel(const Launch *launch, i64 rows, i64 n, char *const *arrays, const i64 *steps,
                      const char *scalars, i64 ahead) {
    QUIETLY(launch->is_noisy, launch->kernel(rows, n, arrays, steps, scalars, ahead));
}

ONCE void add_runs(const Accumulator *acc, char *out, const char *from, i64 rows, i64 n, i64 step) {
    QUIETLY(acc->is_noisy, acc->runs(out, from, rows, n, step));
}

ONCE void add_columns(const Accumulator *acc, char *out, const char *from, i64 rows, i64 n) {
    QUIETLY(acc->is_noisy, acc->columns(out, from, rows, n));
}

static i64 least(i64 a, i64 b) { return a < b ? a : b; }
static i64 most(i64 a, i64 b) { return a > b ? a : b; }
static i64 quotient(i64 a, i64 b) { return (a | b) >> 32 ? a / b : (unsigned)a / (unsigned)b; }

static const Operand *after(const Operand *x) { return (const Operand *)(x->axes + 2 * x->ndim); }

static char *start(const Operand *x, const Call *call) {
    return (char *)((x->kind == COUNTER ? 0 : (i64)call->addresses[x->slot]) + x->offset);
}

/* The address and the indices of an element, counted in C order. */
static char *locate(const Operand *x, char *at, i64 number, i64 *index) {
    for (i64 axis = x->ndim - 1; axis >= 0; axis--) {
        const i64 length = x->axes[axis], outer = number < length ? 0 : quotient(number, length);
        index[axis] = number - outer * length, number = outer;
        at += index[axis] * x->axes[x->ndim + axis];
    }
    return at;
}

/* ---- What is not contiguous goes through a buffer ---- */

#ifdef __AVX512F__
#define WIDE 64
#else
#define WIDE 32
#endif
#define EACH_ROW for (; rows--; packed += n * size, spread += row_step)
#define COPY(bytes) \
    EACH_ROW memcpy(packed, spread, bytes), \
        memcpy(packed + n * size - bytes, spread + n * size - bytes, bytes)
/* For rows of 32 bytes or more. The empty statement keeps the loop from becoming a call. */
#define COPY_SHORT(to, from)                                                  \
    EACH_ROW {                                                                \
        for (i64 i = 0; i < n * size - 32; i += 32) {                         \
            memcpy(to + i, from + i, 32);                                     \
            __asm__ volatile("");                                             \
        }                                                                     \
        memcpy(to + n * size - 32, from + n * size - 32, 32);                 \
    }
#define REPEAT(T)                                                        \
    EACH_ROW {                                                           \
        typedef T Vector __attribute__((vector_size(WIDE), aligned(1)));   \
        T value;                                                         \
        memcpy(&value, spread, sizeof value);                            \
        const Vector all = (Vector){0} + value;                          \
        for (i64 i = 0; i < n * size; i += WIDE) *(Vector *)(packed + i) = all; \
    }
/* A loop over the next index along another axis will soon want the next cache line. */
#define STRIDED(bytes)                                                                    \
    case bytes:                                                                           \
        EACH_ROW {                                                                        \
            if (outwards) {                                                               \
                _Pragma("GCC unroll 4") for (i64 i = 0; i < n; i++)                       \
                    memcpy(spread + i * step, packed + i * bytes, bytes);                 \
            } else {                                                                      \
                _Pragma("GCC unroll 4") for (i64 i = 0; i < n; i++)                       \
                    __builtin_prefetch(spread + i * step + 64, 0, 2),                     \
                    memcpy(packed + i * bytes, spread + i * step, bytes);                 \
            }                                                                             \
        }                                                                                 \
        break;

__attribute__((noinline)) static void
move(int outwards, const Operand *x, char *restrict packed, char *restrict spread, i64 rows,
     i64 n) {
    const i64 size = x->size, step = x->axes[2 * x->ndim - 1], row_step = x->axes[2 * x->ndim - 2];
    if (x->kind == COUNTER) {
        EACH_ROW for (i64 i = 0; i < n; i++) ((i64 *)packed)[i] = (i64)spread + i * step;
    } else if (step == size && outwards && n * size > 32) {
        if (n * size <= SHORT_COPY) COPY_SHORT(spread, packed)
        else EACH_ROW memcpy(spread, packed, n * size);
    } else if (step == size && !outwards && n * size >= 8) {
        if (n * size <= 16) COPY(8);
        else if (n * size <= 32) COPY(16);
        else if (n * size <= 64) COPY(32);
        else if (n * size <= SHORT_COPY) COPY_SHORT(packed, spread)
        else EACH_ROW memcpy(packed, spread, n * size);
    } else if (!step && !outwards && size <= 8) {
        if (size == 8) REPEAT(unsigned long long)
        else if (size == 4) REPEAT(unsigned)
        else if (size == 2) REPEAT(unsigned short)
        else REPEAT(unsigned char)
    } else {
        switch (size) { STRIDED(1) STRIDED(2) STRIDED(4) STRIDED(8) STRIDED(16) }
    }
}

static void transfer(int outwards, const Operand *x, char *packed, char *at, i64 *index, i64 n) {
    const i64 last = x->ndim - 1, *shape = x->axes, *strides = shape + x->ndim, width = shape[last];
    while (n) {
        const i64 count = least(n, width - index[last]);
        i64 rows = count < width ? 1 : shape[last - 1] - index[last - 1];
        if (rows * count > n) rows = quotient(n, width);
        move(outwards, x, packed, at, rows, count);
        packed += rows * count * x->size, n -= rows * count;
        at -= index[last] * strides[last], index[last] = 0;
        for (i64 axis = last - 1; axis >= 0; axis--, rows = 1) {
            const i64 change = index[axis] + rows < shape[axis] ? rows : -index[axis];
            index[axis] += change, at += change * strides[axis];
            if (change > 0) break;
        }
    }
}

/* ---- A transposed array is read a panel of rows at a time, which uses whole cache lines ---- */

enum { PANEL_BYTES = 128, SQUARE = 8, COLUMNS_AHEAD = 2 * SQUARE };

typedef struct {
    char *values;
    i64 first, rows;   /* The rows that it holds, counted through all outer axes. */
    i64 column, width; /* The part of each. */
    i64 room;          /* The most elements of a row that it takes. */
} Panel;

/* Some columns are copied first, since with a round stride their lines would evict one another. */
#define TURN(bytes)                                                                        \
    case bytes:                                                                            \
        for (i64 next = 0; next < width; next += SQUARE) {                                 \
            const i64 i = least(next, width - SQUARE);                                     \
            _Alignas(64) char square[SQUARE][PANEL_BYTES];                                 \
            for (i64 k = 0; k < SQUARE; k++) {                                             \
                const char *column = from + (i + k) * step;                                \
                for (int b = 0; b <= PANEL_BYTES; b += 64)                                 \
                    __builtin_prefetch(column + COLUMNS_AHEAD * step + b, 0, 2);           \
                if (rows * bytes == PANEL_BYTES) memcpy(square[k], column, PANEL_BYTES);   \
                else memcpy(square[k], column, rows * bytes);                              \
            }                                                                              \
            for (i64 row = 0; row < rows; row++)                                           \
                _Pragma("GCC unroll 8") for (i64 k = 0; k < SQUARE; k++)                   \
                    memcpy(to + (row * width + i + k) * bytes, square[k] + row * bytes, bytes); \
        }                                                                                  \
        break;

ONCE void turn(char *restrict to, const char *restrict from, i64 rows, i64 width, i64 step,
               i64 size) {
    switch (size) { TURN(1) TURN(2) TURN(4) TURN(8) TURN(16) }
}

/* Where an element is in the panel, and how many follow it there. None do if it cannot be had.
   Nothing is read from the row after that of element `end` - 1, which may not be ready. */
static char *in_panel(Panel *panel, const Operand *x, char *start, i64 number, i64 end,
                      i64 *count) {
    const i64 last = x->ndim - 1, length = x->axes[last], size = x->size;
    const i64 row = quotient(number, length), column = number - row * length;
    if (row < panel->first || row >= panel->first + panel->rows || column < panel->column ||
        column >= panel->column + panel->width) {
        const i64 room = least(panel->room, length);
        i64 index[x->ndim];
        panel->first = row, panel->rows = 0, panel->column = room < length ? column : 0;
        panel->width = least(room, length - panel->column);
        if (!panel->values) panel->values = malloc(PANEL_BYTES * length);
        if (!panel->values || panel->width < SQUARE) return *count = 0, start;
        const char *from = locate(x, start, row * length + panel->column, index);
        panel->rows = least(PANEL_BYTES / size, x->axes[last - 1] - index[last - 1]);
        panel->rows = least(panel->rows, quotient(end - 1, length) + 1 - row);
        turn(panel->values, from, panel->rows, panel->width, x->axes[2 * last + 1], size);
    }
    const i64 at = (row - panel->first) * panel->width + column - panel->column;
    *count = (panel->width == length ? panel->rows : row - panel->first + 1) * panel->width - at;
    return panel->values + at * size;
}

/* One thread's place for an operand. */
typedef struct {
    const Operand *operand;
    char *start, *buffer;
    char *held; /* The buffer has `count` elements from here on, which this address determines. */
    i64 count;
    i64 end; /* No element from here on is asked for. */
    Panel panel;
} Lane;

typedef struct {
    const Launch *launch;
    const char *scalars;
    Lane *lanes;
    char **given;
    int is_quieted; /* Whether the caller clears what a noisy kernel flags. */
} Worker;

#define WITH_WORKER(worker, launch, call, end)                              \
    Lane lanes[launch->operands + 1];                                       \
    char *given[launch->operands + 2];                                      \
    _Alignas(64) char space[buffer_bytes(launch)];                          \
    __attribute__((cleanup(free_panels)))                                   \
    Worker worker = {launch, (call)->scalars + launch->scalars, lanes, given}; \
    prepare(&worker, call, space, end)

static void free_panels(Worker *worker) {
    for (i64 k = 0; k < worker->launch->operands; k++)
        if (worker->lanes[k].panel.values) free(worker->lanes[k].panel.values);
}

static i64 buffer_bytes(const Launch *launch) {
    const Operand *x = (const Operand *)launch->rest;
    i64 bytes = launch->block * 16 + SLACK;
    for (i64 k = 0; k < launch->operands; k++, x = after(x))
        bytes += x->kind == FIXED ? 0 : launch->block * x->size + SLACK;
    return bytes;
}

/* The last lane is a spare one, for a reduction's mask. */
static void prepare(Worker *worker, const Call *call, char *space, i64 end) {
    const Launch *launch = worker->launch;
    const Operand *x = (const Operand *)launch->rest;
    for (i64 k = 0; k < launch->operands; k++, x = after(x)) {
        worker->lanes[k] = (Lane){x, start(x, call), space, 0, 0, end, {.room = end}};
        space += x->kind == FIXED ? 0 : launch->block * x->size + SLACK;
    }
    worker->lanes[launch->operands].buffer = space;
}

static int is_in_a_row(const Operand *x, const i64 *index, i64 n) {
    return index[x->ndim - 1] + n <= x->axes[x->ndim - 1];
}

static int is_contiguous(const Operand *x, const i64 *index, i64 n) {
    return x->kind == MEMORY && x->axes[2 * x->ndim - 1] == x->size && is_in_a_row(x, index, n);
}

#define PAD(bytes)                                                                          \
    case bytes:                                                                             \
        for (i64 i = 0; i < LEAST; i++) memcpy(buffer + (n + i) * bytes, first, bytes);     \
        break;

/* A buffer has room for twice LEAST elements. */
static void pad(char *restrict buffer, i64 n, i64 size) {
    char first[16];
    memcpy(first, buffer, 16);
    switch (size) { PAD(1) PAD(2) PAD(4) PAD(8) PAD(16) }
}

/* The same as `fetch`, by way of the panel; or null. */
ONCE char *fetch_turned(Lane *lane, i64 begin, i64 n) {
    const Operand *x = lane->operand;
    for (i64 done = 0, count; done < n; done += count) {
        char *at = in_panel(&lane->panel, x, lane->start, begin + done, lane->end, &count);
        if (!count) return 0;
        if (!done && count >= n) return at;
        lane->count = 0, count = least(count, n - done);
        memcpy(lane->buffer + done * x->size, at, count * x->size);
    }
    return lane->buffer;
}

/* Where `n` elements are, side by side. Fewer than LEAST are followed by copies of the first, which
   can meet no error of their own. */
static char *fetch(Lane *lane, i64 begin, i64 n) {
    const Operand *x = lane->operand;
    if (x->kind == FIXED) return lane->start;
    char *at;
    if (x->kind == TURNED && n >= LEAST && (at = fetch_turned(lane, begin, n))) return at;
    i64 index[x->ndim];
    at = locate(x, lane->start, begin, index);
    if (n >= LEAST && is_contiguous(x, index, n)) return at;
    const int is_periodic = x->ndim == 2 && !x->axes[2]; /* All its rows are the same. */
    const int is_known = is_periodic || is_in_a_row(x, index, n);
    if (is_known && at == lane->held && n >= LEAST && n <= lane->count) return lane->buffer;
    transfer(0, x, lane->buffer, at, index, n);
    if (n < LEAST) pad(lane->buffer, n, x->size);
    lane->held = at, lane->count = is_known ? n : 0;
    return lane->buffer;
}

/* ---- Short rows, which a block packs together ---- */

static void run_blocks(const Launch *launch, const Call *call, i64 begin, i64 end) {
    WITH_WORKER(worker, launch, call, end);
    const i64 count = launch->operands;
    i64 steps[2 * count];
    for (i64 k = 0; k < count; k++) steps[k] = 0, steps[count + k] = lanes[k].operand->size;
    for (i64 n; begin < end; begin += n) {
        n = least(launch->block, end - begin);
        for (i64 k = 0; k < launch->inputs; k++) given[k] = fetch(lanes + k, begin, n);
        for (i64 k = launch->inputs; k < launch->operands; k++) {
            i64 index[lanes[k].operand->ndim];
            char *at = locate(lanes[k].operand, lanes[k].start, begin, index);
            const int is_direct = n >= LEAST && is_contiguous(lanes[k].operand, index, n);
            given[k] = is_direct ? at : lanes[k].buffer;
        }
        call_kernel(launch, 1, most(n, LEAST), given, steps, worker.scalars, 0);
        for (i64 k = launch->inputs; k < launch->operands; k++) {
            if (given[k] != lanes[k].buffer) continue;
            i64 index[lanes[k].operand->ndim];
            char *at = locate(lanes[k].operand, lanes[k].start, begin, index);
            transfer(1, lanes[k].operand, given[k], at, index, n);
        }
    }
}

/* ---- Rows that the kernel takes, for which all arrays have one shape ---- */

static void run_rows(const Launch *launch, const Call *call, i64 begin, i64 end) {
    WITH_WORKER(worker, launch, call, end);
    const Operand *first = lanes[0].operand;
    const i64 count = launch->operands, last = first->ndim - 1, *shape = first->axes;
    const i64 width = shape[last], out = launch->inputs, *strides[count];
    i64 index[last + 1], steps[2 * count], buffered[count], buffers = 0;
    char *at[count];
    locate(first, 0, begin, index);
    for (i64 k = 0; k < count; k++) {
        const Operand *x = lanes[k].operand;
        at[k] = lanes[k].start, strides[k] = x->axes + last + 1;
        for (i64 axis = 0; axis <= last; axis++) at[k] += index[axis] * strides[k][axis];
        steps[k] = strides[k][last - 1], steps[count + k] = strides[k][last];
        if (x->kind == COUNTER || (x->kind == MEMORY && strides[k][last] != x->size))
            buffered[buffers++] = k;
    }
    const i64 most_rows = buffers ? most(quotient(launch->block, width), 1) : end;
    while (begin < end) {
        i64 n = least(width - index[last], end - begin), rows = 1;
        if (n == width) rows = least(most_rows, shape[last - 1] - index[last - 1]);
        if (rows * n > end - begin) rows = quotient(end - begin, width);
        if (buffers && n > launch->block) {
            n = n < launch->block + LEAST ? launch->block - LEAST : launch->block;
        } else if (!buffers && rows == 1 && n >= LONG_ROW &&
                   strides[out][last] == lanes[out].operand->size) {
            /* Start at a cache line. Large NumPy arrays all begin the same way into one. */
            const i64 size = strides[out][last], head = (-(i64)at[out] & 63) / size;
            if (head) n = head < LEAST ? head + 64 / size * LEAST : head;
        }
        if (n < launch->lanes) {
            run_blocks(launch, call, begin, begin + n);
        } else if (buffers) {
            memcpy(given, at, sizeof at);
            for (i64 b = 0; b < buffers; b++) {
                const i64 k = buffered[b];
                given[k] = lanes[k].buffer, steps[k] = n * lanes[k].operand->size;
                if (k < out) move(0, lanes[k].operand, given[k], at[k], rows, n);
            }
            call_kernel(launch, rows, n, given, steps, worker.scalars, 0);
            for (i64 b = buffers - 1; b >= 0 && buffered[b] >= out; b--)
                move(1, lanes[buffered[b]].operand, given[buffered[b]], at[buffered[b]], rows, n);
        } else if (launch->prefetch && rows == 1 && n >= 2 * PREFETCHED) {
            /* A kernel prefetches a row at a time, which should alternate with its work. */
            i64 short_steps[count];
            for (i64 k = 0; k < count; k++) short_steps[k] = PREFETCHED * strides[k][last];
            n -= n % PREFETCHED + (n % PREFETCHED && n % PREFETCHED < LEAST) * PREFETCHED;
            call_kernel(launch, n / PREFETCHED, PREFETCHED, at, short_steps, worker.scalars,
                        launch->prefetch);
        } else {
            call_kernel(launch, rows, n, at, steps, worker.scalars, launch->prefetch);
        }
        begin += rows * n;
        for (i64 axis = last; axis >= 0 && begin < end; axis--) {
            const i64 step = axis == last ? n : axis == last - 1 ? rows : 1;
            const i64 change = index[axis] + step < shape[axis] ? step : -index[axis];
            index[axis] += change;
            for (i64 k = 0; k < count; k++) at[k] += change * strides[k][axis];
            if (change > 0) break;
        }
    }
}
