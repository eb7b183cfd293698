/* The sum or mean of what a mask selects. This follows `reductions.c`.

   The order of the additions depends on how many elements that is, so they are collected first.
   Several selections from the same arrays are collected in one pass over them, as long as that
   takes less memory than one of the arrays.

   If each mask keeps one array, the key, between two bounds, as in a loop over bins or labels, a
   *sieve* first copies out the elements that lie within the widest bounds. The kernels see only
   those. Many selections share one sieve, and then have another for every FEW.
   `sieves.py` finds the bounds. */

enum { MAX_SELECTIONS = 48, STRETCH = 8192, MAX_STREAMS = 6 };
enum { FEW = 8, SIEVED = 2048, SIEVE_BLOCK = 512, ROOM = (SIEVED + SIEVE_BLOCK) * 16 + SLACK };

typedef struct {
    i64 size, is_float; /* Of the key. */
    struct {
        i64 key;       /* The number of the operand. */
        i64 low, high; /* An offset among the scalars, or the complement of an operand's number. */
    } bounds[];        /* For each selection. */
} Sieve;

/* Some elements of each contiguous array that the selections read. */
typedef struct {
    i64 count;
    struct {
        const char *start; /* That of the array itself. */
        i64 size;
        char *values;
    } each[MAX_STREAMS];
} Streams;

typedef struct {
    char *values;
    i64 count, room;
} List;

typedef struct {
    const Call *call;
    const Launch *launches[MAX_SELECTIONS];
    i64 parts, count;
    atomic_int active; /* How many of them are still being collected. */
    atomic_int failed;
    const Sieve *sieve; /* Or null. */
    List (*lists)[MAX_PARTS];
} Selections;

/* One task. */
typedef struct {
    Selections *all;
    i64 number, size;
    char *memory; /* For its sieves; or null. */
} Part;

static char *values_in(const Streams *streams, const char *start, i64 size) {
    for (i64 k = 0; k < streams->count; k++)
        if (streams->each[k].start == start && streams->each[k].size == size)
            return streams->each[k].values;
    return 0;
}

/* The multiplication gathers the low bit of each byte. */
static unsigned long long low_bits(const unsigned long long *words) {
    unsigned long long bits = 0;
    for (int k = 0; k < 8; k++) bits |= words[k] * 0x0102040810204080ull >> 56 << 8 * k;
    return bits;
}

/* It reads the arrays themselves if there are no `streams`. The list will have at most `limit`
   elements. The result is whether memory ran out. */
static int collect(const Launch *launch, const Call *call, const Streams *streams, List *list,
                   i64 begin, i64 end, i64 limit) {
    WITH_WORKER(worker, launch, call, end);
    for (i64 k = 0; streams && k < launch->operands - 1; k++)
        if (lanes[k].operand->kind != FIXED)
            lanes[k].start = values_in(streams, lanes[k].start, lanes[k].operand->size);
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
                own.room = least(2 * own.room + 1024, limit + 64);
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

/* Some elements, for those of the selections `low` to `high` - 1 that are still active. */
static void collect_each(const Part *part, int low, int high, const Streams *streams, i64 begin,
                         i64 end) {
    Selections *all = part->all;
    i64 held = 0;
    for (int k = 0; k < high && k < all->active; held += all->lists[k++][part->number].count) {
        if (k && 2 * held > part->size) all->active = 1;
        else if (k >= low) {
            const Launch *launch = all->launches[k];
            List *list = &all->lists[k][part->number];
            QUIETLY(launch->is_noisy, const int failed = collect(
                        launch, all->call, streams, list, begin, end, part->size));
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
    ONCE void widest_##name(const Selections *all, int first, int last, T *ends) {                \
        for (int k = first; k < last; k++) {                                                      \
            T low, high;                                                                          \
            memcpy(&low, bound(all, k, all->sieve->bounds[k].low), sizeof low);                   \
            memcpy(&high, bound(all, k, all->sieve->bounds[k].high), sizeof high);                \
            if (k == first || low < ends[0] || ends[0] != ends[0]) ends[0] = low;                 \
            if (k == first || high > ends[1] || ends[1] != ends[1]) ends[1] = high;               \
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

/* List the marked ones of some elements, and say how many they are. By the time that they are
   copied, their memory has come. */
static i64 note(const Streams *from, unsigned char *marks, i64 begin, i64 n, i64 *places) {
    i64 count = 0;
    memset(marks + n, 0, SLACK);
    for (i64 group = 0; group < n; group += 64) {
        unsigned long long words[8];
        memcpy(words, marks + group, 64);
        for (unsigned long long bits = low_bits(words); bits; bits &= bits - 1)
            places[count++] = begin + group + __builtin_ctzll(bits);
    }
    for (i64 k = 0; k < from->count; k++)
        for (i64 i = 0; from->each[k].values == from->each[k].start && i < count; i++)
            __builtin_prefetch(from->each[k].start + places[i] * from->each[k].size, 0, 2);
    return count;
}

#define COPY_NOTED(bytes)                                                                         \
    case bytes:                                                                                   \
        for (i64 i = 0; i < count; i++) memcpy(to + i * bytes, from + places[i] * bytes, bytes);  \
        break;

static void copy_noted(char *to, const char *from, i64 size, const i64 *places, i64 count) {
    switch (size) { COPY_NOTED(1) COPY_NOTED(2) COPY_NOTED(4) COPY_NOTED(8) COPY_NOTED(16) }
}

static void collect_sieved(Part part, int low, int high, const Streams *from, i64 first, i64 last);

static void hand_on(const Part *part, int low, int high, const Streams *from, i64 begin, i64 end) {
    if (high - low < 2 * FEW) return collect_each(part, low, high, from, begin, end);
    for (int k = low; k < high && k < part->all->active; k += FEW)
        collect_sieved(*part, k, least(k + FEW, high), from, begin, end);
}

/* The sieve is used for as long as few elements pass it. */
static void collect_sieved(Part part, int low, int high, const Streams *from, i64 first, i64 last) {
    const Selections *all = part.all;
    const Sieve *sieve = all->sieve;
    const char *key = start(operand_of(all->launches[low], sieve->bounds[low].key), all->call);
    const char *keys = values_in(from, key, sieve->size);
    i64 *places = (i64 *)part.memory, begin = first;
    Streams passed = *from;
    for (i64 k = 0; k < passed.count; k++) passed.each[k].values = part.memory + (k + 1) * ROOM;
    part.memory += (passed.count + 1) * ROOM;
    _Alignas(16) char ends[16];
    unsigned char marks[SIEVE_BLOCK + SLACK];
    BY_KEY(sieve, widest, all, low, high, (void *)ends);
    for (i64 total = 0, count = 0, is_done = 0; !is_done;) {
        const i64 n = least(SIEVE_BLOCK, last - begin);
        BY_KEY(sieve, sift, (const void *)(keys + begin * sieve->size), n, (void *)ends, marks);
        count += note(from, marks, begin, n, places + count), begin += n;
        const int is_dense = 2 * (total + count) > begin - first + least(last - first, STRETCH) / 2;
        if (!(is_done = begin == last || is_dense || all->failed) && count < SIEVED) continue;
        for (i64 k = 0; k < passed.count; k++)
            copy_noted(passed.each[k].values, from->each[k].values, from->each[k].size, places,
                       count);
        hand_on(&part, low, high, &passed, 0, count);
        total += count, count = 0;
    }
    for (; begin < last && !all->failed; begin += STRETCH)
        hand_on(&part, low, high, from, begin, least(begin + STRETCH, last));
}

static void find_streams(const Selections *all, Streams *found) {
    for (int k = 0; k < all->count; k++)
        for (i64 number = 0; number < all->launches[k]->operands - 1; number++) {
            const Operand *x = operand_of(all->launches[k], number);
            char *at = start(x, all->call);
            if (x->kind == FIXED || values_in(found, at, x->size)) continue;
            found->each[found->count].start = found->each[found->count].values = at;
            found->each[found->count++].size = x->size;
        }
}

static void collect_task(const void *context, i64 number) {
    Selections *all = (Selections *)context;
    const i64 total = all->launches[0]->rows * all->launches[0]->row_size;
    const i64 first = total * number / all->parts, last = total * (number + 1) / all->parts;
    Part part = {all, number, last - first};
    Streams streams = {0};
    if (all->sieve) find_streams(all, &streams);
    if (all->sieve) part.memory = malloc(2 * (streams.count + 1) * ROOM);
    if (part.memory) {
        /* No operation of these kernels can fail, and the sieve's comparisons must not seem to. */
        QUIETLY(1, collect_sieved(part, 0, all->count, &streams, first, last));
        free(part.memory);
    } else {
        for (i64 begin = first; begin < last && !all->failed; begin += STRETCH)
            collect_each(&part, 0, all->count, 0, begin, least(begin + STRETCH, last));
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
   A sieve may follow them. The result is whether memory ran out. */
static int run_selections(const i64 *first, i64 launches, const Call *call, i64 parts, i64 threads,
                          int has_sieve) {
    Selections all = {call, {0}, least(parts, MAX_PARTS)};
    const i64 *record = first;
    int count = 0, number = 0, failed = 0;
    for (i64 k = 0; k < launches; k++, record += record[0])
        if (((const Launch *)record)->way == SELECTED)
            all.launches[count++] = (const Launch *)record;
    all.active = all.count = count, all.sieve = has_sieve ? (const Sieve *)record : 0;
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
