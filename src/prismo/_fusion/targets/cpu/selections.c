/* The sum or mean of what a mask selects. This follows `reductions.c`.

   The order of the additions depends on how many elements that is, so they are collected first.
   Several selections from the same arrays are collected in one pass over them, as long as that
   takes less memory than one of the arrays.

   If each mask keeps one array, the key, between two bounds, as in a loop over bins or labels, a
   *sieve* first copies out the elements that lie within the widest bounds. The kernels see only
   those. `sieves.py` finds the bounds. */

enum { MAX_SELECTIONS = 48, STRETCH = 8192, MAX_STREAMS = 6, SIEVED = 1024, SIEVE_BLOCK = 512 };

typedef struct {
    i64 size, is_float; /* Of the key. */
    struct {
        i64 key;       /* The number of the operand. */
        i64 low, high; /* An offset among the scalars, or the complement of an operand's number. */
    } bounds[];        /* For each selection. */
} Sieve;

/* The elements that have passed, of each contiguous array that the selections read. */
typedef struct {
    i64 *places, count, streams;
    struct {
        const char *start;
        i64 size;
        char *values;
    } each[MAX_STREAMS];
} Passed;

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
    const Sieve *sieve; /* Or null. */
    List (*lists)[MAX_PARTS];
} Selections;

static char *passed_values(const Passed *passed, const char *start, i64 size) {
    for (i64 k = 0; k < passed->streams; k++)
        if (passed->each[k].start == start && passed->each[k].size == size)
            return passed->each[k].values;
    return 0;
}

/* The multiplication gathers the low bit of each byte. */
static unsigned long long low_bits(const unsigned long long *words) {
    unsigned long long bits = 0;
    for (int k = 0; k < 8; k++) bits |= words[k] * 0x0102040810204080ull >> 56 << 8 * k;
    return bits;
}

/* It takes the arrays' own elements, unless others have `passed`. No more than `last` - `begin` are
   still to come. The result is whether memory ran out. */
static int collect(const Launch *launch, const Call *call, const Passed *passed, List *list,
                   i64 begin, i64 end, i64 last) {
    WITH_WORKER(worker, launch, call, end);
    for (i64 k = 0; passed && k < launch->operands - 1; k++)
        if (lanes[k].operand->kind != FIXED)
            lanes[k].start = passed_values(passed, lanes[k].start, lanes[k].operand->size);
    unsigned char *mask = (unsigned char *)lanes[launch->operands].buffer;
    const i64 size = launch->acc.size;
    List own = *list;
    worker.is_quieted = 1;
    for (i64 n; begin < end; begin += n) {
        run_kernel(&worker, begin, n = least(launch->block, end - begin));
        memset(mask + n, 0, SLACK);
        const char *values = passes_values(launch) ? 0 : lanes[launch->operands - 1].buffer;
        for (i64 group = 0; group < n; group += 64) {
            unsigned long long words[8], any = 0;
            memcpy(words, mask + group, 64);
            for (int k = 0; k < 8; k++) any |= words[k];
            if (!any) continue;
            if (!values) values = fetch(lanes + launch->inputs, begin, n);
            if (own.count + 64 > own.room) {
                own.room = least(2 * own.room + 1024, own.count + last - begin + 64);
                if (!(own.values = realloc(own.values, own.room * size))) return 1;
                list->values = own.values;
            }
            for (unsigned long long bits = low_bits(words); bits; bits &= bits - 1, own.count++) {
                const char *from = values + (group + __builtin_ctzll(bits)) * size;
                if (size == 4) memcpy(own.values + own.count * 4, from, 4);
                else memcpy(own.values + own.count * 8, from, 8);
            }
        }
    }
    *list = own;
    return 0;
}

/* Some elements, for each selection that is still active. Their part has `size` in all. */
static void collect_each(Selections *all, i64 part, i64 size, const Passed *passed, i64 begin,
                         i64 end, i64 last) {
    i64 held = 0;
    for (int k = 0; k < all->active; held += all->lists[k++][part].count) {
        if (k && 2 * held > size) all->active = 1;
        else {
            const Launch *launch = all->launches[k];
            QUIETLY(launch->is_noisy, const int failed = collect(
                        launch, all->call, passed, &all->lists[k][part], begin, end, last));
            if (failed) all->failed = 1;
        }
    }
}

static const Operand *operand_of(const Launch *launch, i64 number) {
    const Operand *x = (const Operand *)launch->rest;
    while (number--) x = after(x);
    return x;
}

static const char *bound(const Selections *all, int number, i64 place) {
    const Launch *launch = all->launches[number];
    if (place < 0) return start(operand_of(launch, ~place), all->call);
    return all->call->scalars + launch->scalars + place;
}

/* Mark the keys that lie within the widest bounds. A bound of NaN selects nothing. */
#define DEFINE_SIFT(name, T)                                                                      \
    static void widest_##name(const Selections *all, T *ends) {                                   \
        for (int k = 0; k < MAX_SELECTIONS && all->launches[k]; k++) {                            \
            T low, high;                                                                          \
            memcpy(&low, bound(all, k, all->sieve->bounds[k].low), sizeof low);                   \
            memcpy(&high, bound(all, k, all->sieve->bounds[k].high), sizeof high);                \
            if (!k || low < ends[0] || ends[0] != ends[0]) ends[0] = low;                         \
            if (!k || high > ends[1] || ends[1] != ends[1]) ends[1] = high;                       \
        }                                                                                         \
    }                                                                                             \
    ONCE void sift_##name(const T *keys, i64 n, const T *ends, unsigned char *restrict marks) {   \
        const T low = ends[0], high = ends[1];                                                    \
        for (i64 i = 0; i < n; i++) marks[i] = (low <= keys[i]) & (keys[i] <= high);              \
    }
DEFINE_SIFT(floats, float) DEFINE_SIFT(doubles, double)
DEFINE_SIFT(ints, int) DEFINE_SIFT(longs, i64)
#define BY_KEY(sieve, name, ...)                                                                  \
    (sieve->is_float ? sieve->size == 4 ? name##_floats(__VA_ARGS__) : name##_doubles(__VA_ARGS__) \
                     : sieve->size == 4 ? name##_ints(__VA_ARGS__) : name##_longs(__VA_ARGS__))

/* Note the marked ones of some elements, and say how many they are. By the time that they are
   copied, their memory has come. */
static i64 note(Passed *passed, unsigned char *marks, i64 begin, i64 n) {
    i64 *places = passed->places + passed->count, count = 0;
    memset(marks + n, 0, SLACK);
    for (i64 group = 0; group < n; group += 64) {
        unsigned long long words[8];
        memcpy(words, marks + group, 64);
        for (unsigned long long bits = low_bits(words); bits; bits &= bits - 1)
            places[count++] = begin + group + __builtin_ctzll(bits);
    }
    for (i64 k = 0; k < passed->streams; k++)
        for (i64 i = 0; i < count; i++)
            __builtin_prefetch(passed->each[k].start + places[i] * passed->each[k].size, 0, 2);
    return passed->count += count, count;
}

#define COPY_PASSED(bytes)                                                                        \
    case bytes:                                                                                   \
        for (i64 i = 0; i < count; i++) memcpy(to + i * bytes, from + places[i] * bytes, bytes);  \
        break;

static void copy_passed(const Passed *passed) {
    const i64 *places = passed->places, count = passed->count;
    for (i64 k = 0; k < passed->streams; k++) {
        const char *from = passed->each[k].start;
        char *to = passed->each[k].values;
        switch (passed->each[k].size) {
            COPY_PASSED(1) COPY_PASSED(2) COPY_PASSED(4) COPY_PASSED(8) COPY_PASSED(16)
        }
    }
}

/* Collect a part's elements through the sieve for as long as few pass, and say how far that is. */
static i64 collect_sieved(Selections *all, i64 part, i64 first, i64 last) {
    enum { ROOM = (SIEVED + SIEVE_BLOCK) * 16 + SLACK };
    const Sieve *sieve = all->sieve;
    char *memory = malloc((MAX_STREAMS + 1) * ROOM);
    if (!memory) return first;
    Passed passed = {(i64 *)(memory + MAX_STREAMS * ROOM)};
    for (int k = 0; k < MAX_SELECTIONS && all->launches[k]; k++)
        for (i64 number = 0; number < all->launches[k]->operands - 1; number++) {
            const Operand *x = operand_of(all->launches[k], number);
            const char *at = start(x, all->call);
            if (x->kind == FIXED || passed_values(&passed, at, x->size)) continue;
            passed.each[passed.streams].start = at, passed.each[passed.streams].size = x->size;
            passed.each[passed.streams].values = memory + passed.streams * ROOM, passed.streams++;
        }
    const char *keys = start(operand_of(all->launches[0], sieve->bounds[0].key), all->call);
    _Alignas(16) char ends[16];
    unsigned char marks[SIEVE_BLOCK + SLACK];
    /* No operation of these kernels can fail, and the comparisons here must not seem to. */
    const int is_clear = !HAS_INVALID;
    BY_KEY(sieve, widest, all, (void *)ends);
    i64 begin = first, total = 0;
    for (int is_done = 0; !is_done;) {
        const i64 n = least(SIEVE_BLOCK, last - begin);
        BY_KEY(sieve, sift, (const void *)(keys + begin * sieve->size), n, (void *)ends, marks);
        if (is_clear && HAS_INVALID) feclearexcept(FE_INVALID);
        total += note(&passed, marks, begin, n), begin += n;
        is_done = begin == last || all->failed || 2 * total > begin - first + 2 * STRETCH;
        if (passed.count < SIEVED && !is_done) continue;
        copy_passed(&passed);
        const i64 count = passed.count;
        collect_each(all, part, last - first, &passed, 0, count, count + last - begin);
        passed.count = 0;
    }
    free(memory);
    return begin;
}

static void collect_task(const void *context, i64 part) {
    Selections *all = (Selections *)context;
    const i64 total = all->launches[0]->rows * all->launches[0]->row_size;
    const i64 first = total * part / all->parts, last = total * (part + 1) / all->parts;
    i64 begin = all->sieve ? collect_sieved(all, part, first, last) : first;
    for (; begin < last && !all->failed; begin += STRETCH)
        collect_each(all, part, last - first, 0, begin, least(begin + STRETCH, last), last);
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
   A sieve may follow them. The result is whether memory ran out. */
static int run_selections(const i64 *first, i64 launches, const Call *call, i64 parts, i64 threads,
                          int has_sieve) {
    Selections all = {call, {0}, least(parts, MAX_PARTS)};
    const i64 *record = first;
    int count = 0, number = 0, failed = 0;
    for (i64 k = 0; k < launches; k++, record += record[0])
        if (((const Launch *)record)->way == SELECTED)
            all.launches[count++] = (const Launch *)record;
    all.active = count, all.sieve = has_sieve ? (const Sieve *)record : 0;
    if (!(all.lists = calloc(count, sizeof *all.lists))) return 1;
    share(call, collect_task, &all, all.parts, threads);
    release(&all, all.active, count);
    for (record = first; launches--; record += record[0]) {
        const Launch *launch = (const Launch *)record;
        if (launch->way != SELECTED) {
            run_some(launch, call, 0, launch->rows);
        } else if (number >= all.active) {
            failed |= run_selections(record, 1, call, parts, threads, 0);
        } else {
            if (!all.failed) finish(&all, number);
            release(&all, number, number + 1), number++;
        }
    }
    free(all.lists);
    return failed | all.failed;
}
