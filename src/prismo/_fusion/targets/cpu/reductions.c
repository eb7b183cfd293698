/* Reductions, which follow `loops.c`. The values come a block at a time, in the order of three
   levels: kept axes, `repeats` that are reduced in sequence, and `width`. Those last are a run that
   is added in pairs, or else columns that are kept. The result is contiguous. */

enum { MAX_PARTS = 64 };
static const i64 no_steps[1024];

/* After the kernel's inputs comes the array of the values, if they need no computing, and last the
   output, whose buffer takes computed values. */
static int passes_values(const Launch *launch) { return launch->operands == launch->inputs + 2; }
static char *output(Worker *worker) { return worker->lanes[worker->launch->operands - 1].start; }

static void run_kernel(Worker *worker, i64 begin, i64 n) {
    const Launch *launch = worker->launch;
    char **results = worker->given + launch->inputs;
    for (i64 k = 0; k < launch->inputs; k++) worker->given[k] = fetch(worker->lanes + k, begin, n);
    if (!passes_values(launch)) *results++ = worker->lanes[launch->operands - 1].buffer;
    *results = worker->lanes[launch->operands].buffer;
    QUIETLY(launch->is_noisy && !worker->is_quieted,
            launch->kernel(1, most(n, LEAST), worker->given, no_steps, worker->scalars, 0));
}

static const char *produce(Worker *worker, i64 begin, i64 n) {
    if (passes_values(worker->launch))
        return fetch(worker->lanes + worker->launch->inputs, begin, n);
    run_kernel(worker, begin, n);
    return worker->lanes[worker->launch->operands - 1].buffer;
}

/* Where NumPy divides a run. It counts the parts of complex numbers. */
static i64 half(const Accumulator *acc, i64 n) {
    return acc->is_complex ? (n - n % 8) / 2 : n / 2 - n / 2 % 8;
}

/* Combine `out` with the result of a run. */
static void fold(Worker *worker, char *out, i64 begin, i64 n) {
    const Accumulator *acc = &worker->launch->acc;
    if (n <= worker->launch->block) {
        add_runs(acc, out, produce(worker, begin, n), 1, n, 0);
    } else if (n > acc->piece) {
        for (i64 i = 0; i < n; i += acc->piece)
            fold(worker, out, begin + i, least(acc->piece, n - i));
    } else {
        _Alignas(16) char pair[32];
        acc->clear(pair, 2);
        fold(worker, pair, begin, half(acc, n));
        fold(worker, pair + acc->size, begin + half(acc, n), n - half(acc, n));
        add_runs(acc, out, pair, 1, 2, 0);
    }
}

/* Finish the results `first` to `last` - 1 of the outer level, and of columns only `low` to `high`.
 */
static void reduce(const Launch *launch, const Call *call, i64 first, i64 last, i64 low, i64 high) {
    const Accumulator *acc = &launch->acc;
    WITH_WORKER(worker, launch, call, last * acc->repeats * acc->width);
    const i64 repeats = acc->repeats, width = acc->width, unit = repeats * width,
              size = acc->size;
    const i64 block = launch->block, each = launch->way == RUNS ? 1 : width;
    const int is_narrow = width <= block && high - low == width;
    for (i64 number = first, count; number < last; number += count) {
        char *out = output(&worker) + number * each * size;
        count = is_narrow && unit <= block ? least(quotient(block, unit), last - number) : 1;
        if (!is_narrow && launch->way == COLUMNS) {
            for (i64 column = low, n; column < high; column += n) {
                n = least(8 * block, high - column);
                acc->clear(out + column * size, n);
                for (i64 k = 0; k < launch->operands; k++) lanes[k].panel.room = n;
                for (i64 row = 0; row < repeats; row++)
                    for (i64 i = column, m; i < column + n; i += m) {
                        m = least(block, column + n - i);
                        add_columns(acc, out + i * size,
                                      produce(&worker, number * unit + row * width + i, m), 1, m);
                    }
            }
            continue;
        }
        acc->clear(out, count * each);
        if (!is_narrow) {
            for (i64 row = 0; row < repeats; row++)
                fold(&worker, out, number * unit + row * width, width);
            continue;
        }
        for (i64 row = 0, rows; row < repeats; row += rows) {
            rows = least(quotient(block, width), repeats - row);
            const char *values =
                produce(&worker, number * unit + row * width, count * rows * width);
            if (launch->way == RUNS && repeats == 1) add_runs(acc, out, values, count, width, 1);
            else
                for (i64 k = 0; k < count; k++, values += unit * size)
                    if (launch->way == RUNS) add_runs(acc, out + k * size, values, rows, width, 0);
                    else add_columns(acc, out + k * width * size, values, rows, width);
        }
    }
}

/* ---- Sharing a reduction that has few results. The parts follow its own order of additions. ----
 */

typedef struct {
    const Launch *launch;
    const Call *call;
    i64 parts, bounds[MAX_PARTS + 1];
    _Alignas(16) char partial[MAX_PARTS * 16];
} Shared;

static i64 outer_count(const Launch *launch) {
    return launch->rows * launch->row_size / (launch->acc.repeats * launch->acc.width);
}

static void columns_task(const void *context, i64 part) {
    const Shared *shared = context;
    const i64 width = shared->launch->acc.width, parts = shared->parts;
    const i64 low = width * part / parts & -LEAST;
    const i64 high = part + 1 < parts ? width * (part + 1) / parts & -LEAST : width;
    reduce(shared->launch, shared->call, 0, outer_count(shared->launch), low, high);
}

static void run_task(const void *context, i64 part) {
    Shared *shared = (Shared *)context;
    const Launch *launch = shared->launch;
    WITH_WORKER(worker, launch, shared->call, shared->bounds[part + 1]);
    _Alignas(16) char own[16];
    launch->acc.clear(own, 1);
    fold(&worker, own, shared->bounds[part], shared->bounds[part + 1] - shared->bounds[part]);
    memcpy(shared->partial + part * launch->acc.size, own, launch->acc.size);
}

static void share_run(Shared *shared, char *out, i64 begin, i64 n, i64 threads) {
    const Accumulator *acc = &shared->launch->acc;
    i64 *bounds = shared->bounds, parts = 1;
    if (n > acc->piece) {
        for (const i64 end = begin + n; begin < end; begin = bounds[parts]) {
            for (parts = 0; parts < MAX_PARTS && begin + parts * acc->piece < end; parts++)
                bounds[parts] = begin + parts * acc->piece;
            bounds[parts] = least(begin + parts * acc->piece, end);
            share(shared->call, run_task, shared, parts, threads);
            add_columns(acc, out, shared->partial, parts, 1);
        }
        return;
    }
    bounds[0] = begin, bounds[1] = begin + n;
    for (; 2 * parts <= least(shared->parts, MAX_PARTS) && n / parts > 4096; parts *= 2)
        for (i64 k = parts; k > 0; k--) {
            const i64 low = bounds[k - 1], high = bounds[k];
            bounds[2 * k] = high, bounds[2 * k - 1] = low + half(acc, high - low);
        }
    share(shared->call, run_task, shared, parts, threads);
    for (; parts > 1; parts /= 2) {
        _Alignas(16) char sums[MAX_PARTS * 8];
        acc->clear(sums, parts / 2);
        add_runs(acc, sums, shared->partial, parts / 2, 2, 1);
        memcpy(shared->partial, sums, parts / 2 * acc->size);
    }
    add_runs(acc, out, shared->partial, 1, 1, 0);
}

static char *result_of(const Launch *launch, const Call *call) {
    const Operand *last = (const Operand *)launch->rest;
    for (i64 k = 1; k < launch->operands; k++) last = after(last);
    return start(last, call);
}

static void share_reduction(const Launch *launch, const Call *call, i64 parts, i64 threads) {
    Shared shared = {launch, call, parts};
    const Accumulator *acc = &launch->acc;
    if (launch->way == COLUMNS) {
        share(call, columns_task, &shared, parts, threads);
        return;
    }
    char *out = result_of(launch, call);
    acc->clear(out, outer_count(launch));
    for (i64 row = 0; row < outer_count(launch) * acc->repeats; row++) {
        char *own = out + row / acc->repeats * acc->size;
        share_run(&shared, own, row * acc->width, acc->width, threads);
    }
}
