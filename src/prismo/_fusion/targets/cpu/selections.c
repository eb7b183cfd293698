/* The sum or mean of what a mask selects. This follows `reductions.c`.

   The order of the additions depends on how many elements that is, so they are collected first.
   Several selections from the same arrays are collected in one pass over them, as long as that
   takes less memory than one of the arrays. */

enum { MAX_SELECTIONS = 16, STRETCH = 8192 };

typedef struct {
    char *values;
    i64 count, room;
} List;

typedef struct {
    const Call *call;
    const Launch *launches[MAX_SELECTIONS];
    i64 parts;
    atomic_int active; /* How many of them are still being collected. */
    atomic_int failed;
    List lists[MAX_SELECTIONS][MAX_PARTS];
} Selections;

/* The result is whether memory ran out. */
static int collect(const Launch *launch, const Call *call, List *list, i64 begin, i64 end,
                   i64 last) {
    WITH_WORKER(worker, launch, call, end);
    unsigned char *mask = (unsigned char *)lanes[launch->operands].buffer;
    const i64 size = launch->acc.size;
    List own = *list;
    worker.is_quieted = 1;
    for (i64 n; begin < end; begin += n) {
        run_kernel(&worker, begin, n = least(launch->block, end - begin));
        memset(mask + n, 0, SLACK);
        const char *values = passes_values(launch) ? 0 : lanes[launch->operands - 1].buffer;
        for (i64 group = 0; group < n; group += 64) {
            unsigned long long words[8], any = 0, bits = 0;
            memcpy(words, mask + group, 64);
            for (int k = 0; k < 8; k++) any |= words[k];
            if (!any) continue;
            if (!values) values = fetch(lanes + launch->inputs, begin, n);
            if (own.count + 64 > own.room) {
                own.room = least(2 * own.room + 1024, own.count + last - begin + 64);
                if (!(own.values = realloc(own.values, own.room * size))) return 1;
                list->values = own.values;
            }
            /* The multiplication gathers the low bit of each byte. */
            for (int k = 0; k < 8; k++) bits |= words[k] * 0x0102040810204080ull >> 56 << 8 * k;
            for (; bits; bits &= bits - 1, own.count++) {
                const char *from = values + (group + __builtin_ctzll(bits)) * size;
                if (size == 4) memcpy(own.values + own.count * 4, from, 4);
                else memcpy(own.values + own.count * 8, from, 8);
            }
        }
    }
    *list = own;
    return 0;
}

static void collect_task(const void *context, i64 part) {
    Selections *all = (Selections *)context;
    const i64 total = all->launches[0]->rows * all->launches[0]->row_size;
    const i64 first = total * part / all->parts, last = total * (part + 1) / all->parts;
    for (i64 begin = first; begin < last && !all->failed; begin += STRETCH) {
        i64 held = 0;
        for (int k = 0; k < all->active; held += all->lists[k++][part].count) {
            const i64 end = least(begin + STRETCH, last);
            if (k && 2 * held > last - first) all->active = 1;
            else {
                const Launch *launch = all->launches[k];
                QUIETLY(launch->is_noisy, const int failed = collect(
                            launch, all->call, &all->lists[k][part], begin, end, last));
                if (failed) all->failed = 1;
            }
        }
    }
}

/* Combine `out` with a run of the lists' elements, which are counted as if they were one list. */
static void fold_lists(const Accumulator *acc, const List *lists, char *out, i64 begin, i64 n) {
    const List *list = lists;
    i64 at = begin;
    while (at >= list->count) at -= list++->count;
    _Alignas(16) char few[128 * 8];
    if (n > acc->piece) {
        for (i64 i = 0; i < n; i += acc->piece)
            fold_lists(acc, lists, out, begin + i, least(acc->piece, n - i));
    } else if (at + n <= list->count) {
        add_runs(acc, out, list->values + at * acc->size, 1, n, 0);
    } else if (n > 128) {
        acc->clear(few, 2);
        fold_lists(acc, lists, few, begin, half(acc, n));
        fold_lists(acc, lists, few + acc->size, begin + half(acc, n), n - half(acc, n));
        add_runs(acc, out, few, 1, 2, 0);
    } else {
        for (i64 i = 0; i < n; i++, at++) {
            while (at >= list->count) at = 0, list++;
            memcpy(few + i * acc->size, list->values + at * acc->size, acc->size);
        }
        add_runs(acc, out, few, 1, n, 0);
    }
}

static void finish(const Selections *all, int number) {
    const Accumulator *acc = &all->launches[number]->acc;
    char *out = result_of(all->launches[number], all->call);
    i64 count = 0;
    for (i64 part = 0; part < all->parts; part++) count += all->lists[number][part].count;
    acc->clear(out, 1);
    if (count) fold_lists(acc, all->lists[number], out, 0, count);
    else if (acc->is_mean) *all->call->flags |= EMPTY;
    if (acc->is_mean && acc->size == 4) *(float *)out = (double)*(float *)out / count;
    else if (acc->is_mean) *(double *)out /= count;
}

static void release(Selections *all, int first, int last) {
    for (int k = first; k < last; k++)
        for (i64 part = 0; part < all->parts; part++) free(all->lists[k][part].values);
}

static void run_some(const Launch *launch, const Call *call, i64 begin, i64 end);

/* The first launch is a selection. No selection reads what an earlier one of these launches writes.
   The result is whether memory ran out. */
static int run_selections(const i64 *first, i64 launches, const Call *call, i64 parts,
                          i64 threads) {
    Selections all = {call, {0}, least(parts, MAX_PARTS)};
    const i64 *record = first;
    int count = 0, number = 0, failed = 0;
    for (i64 k = 0; k < launches; k++, record += record[0])
        if (((const Launch *)record)->way == SELECTED)
            all.launches[count++] = (const Launch *)record;
    all.active = count;
    share(call, collect_task, &all, all.parts, threads);
    release(&all, all.active, count);
    for (record = first; launches--; record += record[0]) {
        const Launch *launch = (const Launch *)record;
        if (launch->way != SELECTED) {
            run_some(launch, call, 0, launch->rows);
        } else if (number >= all.active) {
            failed |= run_selections(record, 1, call, parts, threads);
        } else {
            if (!all.failed) finish(&all, number);
            release(&all, number, number + 1), number++;
        }
    }
    return failed | all.failed;
}
