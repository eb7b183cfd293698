/* The threads that run kernels, and the loops that hand a kernel contiguous elements. */

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

typedef long long i64;
typedef void (*Task)(const void *context, i64 number);
typedef void (*Kernel)(i64 rows, i64 n, char *const *arrays, const i64 *steps,
                       const char *scalars, i64 ahead);

enum { MAX_THREADS = 1024, STACK_BYTES = 4 << 20, BLOCK = 256, SHORT_ROW = 16, LONG_ROW = 4096 };

#if defined(__AVX512F__)
const int vector_bytes = 64;
#elif defined(__AVX2__)
const int vector_bytes = 32;
#else
const int vector_bytes = 16;
#endif

/* ---- Threads ---- */

static pthread_mutex_t owner = PTHREAD_MUTEX_INITIALIZER; /* Held for the whole of a job. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;  /* Guards what follows. */
static pthread_cond_t wake = PTHREAD_COND_INITIALIZER, idle = PTHREAD_COND_INITIALIZER;
static pthread_t workers[MAX_THREADS];
static int started, stopping, wanted, working;
static struct {
    Task task;
    const void *context;
    i64 count;
    atomic_llong next;
} job;

static void take_tasks(void) {
    for (i64 number; (number = atomic_fetch_add(&job.next, 1)) < job.count;)
        job.task(job.context, number);
}

static void *work(void *unused) {
    pthread_mutex_lock(&lock);
    while (!stopping) {
        if (!wanted) {
            pthread_cond_wait(&wake, &lock);
            continue;
        }
        wanted--, working++;
        pthread_mutex_unlock(&lock);
        take_tasks();
        pthread_mutex_lock(&lock);
        if (!--working) pthread_cond_signal(&idle);
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

static void start_workers(i64 count) {
    pthread_attr_t options;
    pthread_attr_init(&options);
    pthread_attr_setstacksize(&options, STACK_BYTES);
    while (started < count && started < MAX_THREADS &&
           !pthread_create(&workers[started], &options, work, 0))
        started++;
    pthread_attr_destroy(&options);
}

/* Run tasks 0 to count - 1. The caller works too, and alone if another thread has the pool. */
void run_tasks(Task task, const void *context, i64 count, i64 threads) {
    if (threads > count) threads = count;
    if (threads < 2 || pthread_mutex_trylock(&owner)) {
        for (i64 number = 0; number < count; number++) task(context, number);
        return;
    }
    pthread_mutex_lock(&lock);
    if (started < threads - 1) start_workers(threads - 1);
    job.task = task, job.context = context, job.count = count, job.next = 0;
    wanted = threads - 1;
    pthread_mutex_unlock(&lock);
    pthread_cond_broadcast(&wake);
    take_tasks();
    pthread_mutex_lock(&lock);
    wanted = 0;
    while (working) pthread_cond_wait(&idle, &lock);
    pthread_mutex_unlock(&lock);
    pthread_mutex_unlock(&owner);
}

/* A child inherits no threads, so the workers end before a fork and start again when needed. */
static void before_fork(void) {
    pthread_mutex_lock(&owner);
    pthread_mutex_lock(&lock);
    stopping = 1;
    pthread_cond_broadcast(&wake);
    pthread_mutex_unlock(&lock);
    while (started) pthread_join(workers[--started], 0);
    stopping = 0;
}

static void after_fork(void) { pthread_mutex_unlock(&owner); }

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(before_fork, after_fork, after_fork);
}

/* ---- One kernel over strided arrays ---- */

typedef struct {
    i64 words; /* The length of this record, with what follows it. */
    Kernel kernel;
    i64 scalars; /* Where its own begin among the call's. */
    i64 inputs, arrays, ndim; /* ndim is at least 2. */
    i64 rows, row_size, lag;  /* See `Sweep`. */
    i64 ahead;                /* How many bytes past its first output to prefetch, or 0. */
    i64 rest[];               /* The shape; then each array's slot, offset, item size, strides. */
} Launch;

/* What changes from one call to the next. The records do not. */
typedef struct {
    char *const *addresses; /* Of the buffer in each slot. */
    const char *scalars;
} Call;

static i64 least(i64 a, i64 b) { return a < b ? a : b; }
static i64 most(i64 a, i64 b) { return a > b ? a : b; }

#define MOVE(size)                                                                             \
    case size:                                                                                 \
        for (; rows--; packed += n * size, spread += row_step) {                               \
            if (outwards)                                                                      \
                for (i64 i = 0; i < n; i++) memcpy(spread + i * step, packed + i * size, size); \
            else if (step)                                                                     \
                for (i64 i = 0; i < n; i++) memcpy(packed + i * size, spread + i * step, size); \
            else                                                                               \
                for (i64 i = 0; i < n; i++) memcpy(packed + i * size, spread, size);           \
        }                                                                                      \
        break;

__attribute__((noinline)) static void move(int outwards, char *restrict packed,
                                           char *restrict spread, i64 size, i64 rows, i64 n,
                                           i64 row_step, i64 step) {
    switch (size) { MOVE(1) MOVE(2) MOVE(4) MOVE(8) MOVE(16) }
}

/* Run elements begin to end - 1, counted in C order. What is not contiguous goes through a small
   buffer, so that one compiled kernel serves every shape and layout. */
static void run_elements(const Launch *launch, Call call, i64 begin, i64 end) {
    const char *scalars = call.scalars + launch->scalars;
    const i64 arrays = launch->arrays, last = launch->ndim - 1, *shape = launch->rest;
    const i64 width = shape[last], *strides[arrays];
    i64 index[last + 1], sizes[arrays], steps[arrays], block_steps[arrays];
    i64 bytes = 0, buffered = width < SHORT_ROW;
    char *row[arrays], *given[arrays], *buffers[arrays];

    for (i64 axis = last, rest = begin; axis >= 0; rest /= shape[axis--])
        index[axis] = rest % shape[axis];
    for (i64 k = 0; k < arrays; k++) {
        const i64 *array = shape + last + 1 + k * (last + 4);
        row[k] = call.addresses[array[0]] + array[1], sizes[k] = array[2], strides[k] = array + 3;
        for (i64 axis = 0; axis < last; axis++) row[k] += index[axis] * strides[k][axis];
        steps[k] = strides[k][last - 1];
        buffered |= strides[k][last] != sizes[k];
        bytes += block_steps[k] = BLOCK * sizes[k];
    }
    _Alignas(64) char space[buffered ? bytes : 1];
    for (i64 k = 0; k < arrays; k++)
        buffers[k] = k && buffered ? buffers[k - 1] + block_steps[k - 1] : space;

    while (begin < end) {
        i64 n = least(width - index[last], end - begin), rows = 1;
        if (n == width) rows = least((end - begin) / width, shape[last - 1] - index[last - 1]);
        if (buffered) n = least(n, BLOCK), rows = least(rows, BLOCK / n);
        if (!buffered && rows == 1 && n >= LONG_ROW) {
            /* Start at a cache line. Large NumPy arrays all begin the same way into one. */
            const i64 k = launch->inputs, address = (i64)row[k] + index[last] * sizes[k];
            if ((-address & 63) >= sizes[k]) n = (-address & 63) / sizes[k];
        }
        if (n < width) rows = 1;

        for (i64 k = 0; k < arrays; k++) {
            const i64 step = strides[k][last], row_step = strides[k][last - 1];
            given[k] = row[k] + index[last] * step;
            if (!buffered || (step == sizes[k] && (rows == 1 || row_step == n * step))) continue;
            if (k < launch->inputs) move(0, buffers[k], given[k], sizes[k], rows, n, row_step, step);
            given[k] = buffers[k];
        }
        if (buffered) {
            launch->kernel(1, rows * n, given, steps, scalars, 0);
        } else if (launch->ahead && rows == 1 && n >= 2 * BLOCK) {
            /* A kernel prefetches a row at a time, which should alternate with its work. */
            n -= n % BLOCK;
            launch->kernel(n / BLOCK, BLOCK, given, block_steps, scalars, launch->ahead);
        } else {
            launch->kernel(rows, n, given, steps, scalars, launch->ahead);
        }
        for (i64 k = launch->inputs; k < arrays; k++)
            if (buffered && given[k] == buffers[k])
                move(1, buffers[k], row[k] + index[last] * strides[k][last], sizes[k], rows, n,
                     strides[k][last - 1], strides[k][last]);

        begin += rows * n;
        if ((index[last] += n) < width) continue;
        index[last] = 0;
        for (i64 axis = last - 1; axis >= 0; axis--, rows = 1) {
            const i64 change = index[axis] + rows < shape[axis] ? rows : -index[axis];
            index[axis] += change;
            for (i64 k = 0; k < arrays; k++) row[k] += change * strides[k][axis];
            if (change > 0) break;
        }
    }
}

/* ---- Several kernels in one pass over memory ----

   The kernels take turns, `tile` rows at a time, each trailing the first by its `lag`, so that it
   finds its input in the cache. Threads take `parts` of the rows. Rows within a kernel's lag of
   the seam between two parts depend on both, and are left until all parts are done. */

typedef struct {
    i64 words; /* The length of this record, with what follows it. */
    i64 launches, rows, parts, tile, lag, threads; /* `rows` and `lag` are the launches' largest. */
    i64 records[];
} Sweep;

typedef struct {
    const Sweep *sweep;
    Call call;
} Job;

static void run_rows(const Job *context, const Launch *launch, i64 begin, i64 end) {
    end = least(end, launch->rows);
    if (begin < end)
        run_elements(launch, context->call, begin * launch->row_size, end * launch->row_size);
}

static i64 seam(const Sweep *sweep, i64 part) { return sweep->rows * part / sweep->parts; }

static void run_part(const void *context, i64 number) {
    const Sweep *sweep = ((const Job *)context)->sweep;
    /* Threads that keep pace each take adjoining parts, and so do not fault in the same pages. */
    const i64 each = sweep->parts % sweep->threads ? 0 : sweep->parts / sweep->threads;
    const i64 part = each ? number % sweep->threads * each + number / sweep->threads : number;
    const i64 begin = seam(sweep, part), end = seam(sweep, part + 1);
    for (i64 front = begin; front < end + sweep->lag; front += sweep->tile) {
        const i64 *record = sweep->records;
        for (i64 k = 0; k < sweep->launches; k++, record += record[0]) {
            const i64 lag = ((const Launch *)record)->lag;
            const i64 low = part ? begin + lag : 0, high = part + 1 < sweep->parts ? end - lag : end;
            run_rows(context, (const Launch *)record, most(low, front - lag),
                     least(high, front + sweep->tile - lag));
        }
    }
}

static void run_seam(const void *context, i64 number) {
    const Sweep *sweep = ((const Job *)context)->sweep;
    const i64 *record = sweep->records, middle = seam(sweep, number + 1);
    for (i64 k = 0; k < sweep->launches; k++, record += record[0]) {
        const Launch *launch = (const Launch *)record;
        run_rows(context, launch, middle - launch->lag, middle + launch->lag);
    }
}

/* The records of the sweeps follow one another, and end with a 0. */
void run_sweeps(const i64 *record, char *const *addresses, const char *scalars) {
    for (; *record; record += *record) {
        const Sweep *sweep = (const Sweep *)record;
        const Job context = {sweep, {addresses, scalars}};
        run_tasks(run_part, &context, sweep->parts, sweep->threads);
        if (sweep->lag) run_tasks(run_seam, &context, sweep->parts - 1, sweep->threads);
    }
}
