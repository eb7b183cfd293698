/* Several kernels in one pass over memory. This follows `selections.c`.

   Row r of a launch depends on the positions r + behind to r + ahead. The launches take turns,
   each as far as a front allows that moves on by `tile` positions, so that they find their input
   in the cache. Threads take `parts` of the positions. The rows that depend on both sides of the
   seam between two parts are left until all parts are done. */

typedef struct {
    i64 words; /* The length of this record, with what follows it. */
    i64 launches, positions, parts, tile, threads;
    i64 has_seams;
    i64 is_shared; /* Whether it is one reduction, whose parts are not rows; or has a sieve. */
    i64 records[]; /* With no launches, a `Stretch` for each part. */
} Wavefront;

typedef struct {
    const Wavefront *wave;
    Call call;
} Job;

static void run_some(const Launch *launch, const Call *call, i64 begin, i64 end) {
    begin = most(begin, 0) * launch->row_size, end = least(end, launch->rows) * launch->row_size;
    if (begin >= end) return;
    const i64 width = launch->acc.width, unit = launch->acc.repeats * width;
    if (launch->way == ROWS) run_rows(launch, call, begin, end);
    else if (launch->way == BLOCKS) run_blocks(launch, call, begin, end);
    else reduce(launch, call, quotient(begin, unit), quotient(end, unit), 0, width);
}

static i64 seam(const Wavefront *wave, i64 part) { return wave->positions * part / wave->parts; }

static void run_part(const void *context, i64 number) {
    const Job *job = context;
    const Wavefront *wave = job->wave;
    const i64 far = 1ll << 60, parts = wave->parts;
    /* Threads that keep pace each take adjoining parts, and so do not fault in the same pages. */
    const i64 each = parts % wave->threads ? 0 : parts / wave->threads;
    const i64 part = each ? number % wave->threads * each + number / wave->threads : number;
    const i64 begin = seam(wave, part), end = seam(wave, part + 1);
    const i64 low = part ? begin : -far, high = part + 1 < parts ? end : far;
    for (i64 front = begin; front < end; front += wave->tile) {
        const i64 from = front == begin ? -far : front;
        const i64 to = front + wave->tile < end ? front + wave->tile : high;
        const i64 *record = wave->records;
        for (i64 k = 0; k < wave->launches; k++, record += record[0]) {
            const Launch *launch = (const Launch *)record;
            run_some(launch, &job->call, most(low - launch->behind, from - launch->ahead),
                     to - launch->ahead);
        }
    }
}

static void run_seam(const void *context, i64 number) {
    const Job *job = context;
    const i64 *record = job->wave->records, middle = seam(job->wave, number + 1);
    for (i64 k = 0; k < job->wave->launches; k++, record += record[0]) {
        const Launch *launch = (const Launch *)record;
        run_some(launch, &job->call, middle - launch->ahead, middle - launch->behind);
    }
}

/* The first word is the pool's `run_tasks`. Then the wavefronts follow one another, and end with a 0.
   The result has NumPy's bits for floating-point errors, or is -1 if memory ran out. */
int run_wavefronts(const i64 *record, char *const *addresses, const char *scalars) {
    atomic_int others = 0;
    const Call call = {addresses, scalars, (void *)*record++, pthread_self(), &others};
    int failed = 0;
    take_flags();
    for (; *record; record += *record) {
        const Wavefront *wave = (const Wavefront *)record;
        const Job job = {wave, call};
        const Launch *first = (const Launch *)wave->records;
        if (!wave->launches) {
            bring_in(&call, (const Stretch *)wave->records, wave->parts, wave->threads);
        } else if (first->way == SELECTED) {
            failed |= run_selections(wave->records, wave->launches, &call, wave->parts,
                                     wave->threads, wave->is_shared);
        } else if (wave->is_shared) {
            share_reduction(first, &call, wave->parts, wave->threads);
        } else {
            share(&call, run_part, &job, wave->parts, wave->threads);
            if (wave->has_seams) share(&call, run_seam, &job, wave->parts - 1, wave->threads);
        }
    }
    const int flags = take_flags() | others;
    if (failed) return -1;
    return !!(flags & FE_DIVBYZERO) | !!(flags & FE_OVERFLOW) << 1 | !!(flags & FE_INVALID) << 3
         | !!(flags & EMPTY) << 4;
}
