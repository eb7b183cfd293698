/* Several kernels in one pass over memory. This follows `selections.c`.

   Row r of a launch depends on the positions r + behind to r + ahead. The launches take turns,
   each as far as a front allows that moves on by `tile` positions, so that they find their input
   in the cache. Threads take `parts` of the positions. The rows that depend on both sides of the
   seam between two parts are left until all parts are done. */

typedef struct {
    i64 words; /* The length of this record, with what follows it. */
    i64 launches, positions, parts, tile, threads;
    i64 has_seams;
    i64 is_shared; /* Whether it is one reduction, whose parts are not rows. */
    i64 records[];
} Sweep;

typedef struct {
    const Sweep *sweep;
    Call call;
} Job;

static void run_some(const Launch *launch, const Call *call, i64 begin, i64 end) {
    begin = most(begin, 0) * launch->row_size, end = least(end, launch->rows) * launch->row_size;
    if (begin >= end) return;
    const i64 width = launch->sink.width, unit = launch->sink.repeats * width;
    if (launch->way == ROWS) run_rows(launch, call, begin, end);
    else if (launch->way == BLOCKS) run_blocks(launch, call, begin, end);
    else reduce(launch, call, quotient(begin, unit), quotient(end, unit), 0, width);
}

static i64 seam(const Sweep *sweep, i64 part) { return sweep->positions * part / sweep->parts; }

static void run_part(const void *context, i64 number) {
    const Job *job = context;
    const Sweep *sweep = job->sweep;
    const i64 far = 1ll << 60, parts = sweep->parts;
    /* Threads that keep pace each take adjoining parts, and so do not fault in the same pages. */
    const i64 each = parts % sweep->threads ? 0 : parts / sweep->threads;
    const i64 part = each ? number % sweep->threads * each + number / sweep->threads : number;
    const i64 begin = seam(sweep, part), end = seam(sweep, part + 1);
    const i64 low = part ? begin : -far, high = part + 1 < parts ? end : far;
    for (i64 front = begin; front < end; front += sweep->tile) {
        const i64 from = front == begin ? -far : front;
        const i64 to = front + sweep->tile < end ? front + sweep->tile : high;
        const i64 *record = sweep->records;
        for (i64 k = 0; k < sweep->launches; k++, record += record[0]) {
            const Launch *launch = (const Launch *)record;
            run_some(launch, &job->call, most(low - launch->behind, from - launch->ahead),
                     to - launch->ahead);
        }
    }
}

static void run_seam(const void *context, i64 number) {
    const Job *job = context;
    const i64 *record = job->sweep->records, middle = seam(job->sweep, number + 1);
    for (i64 k = 0; k < job->sweep->launches; k++, record += record[0]) {
        const Launch *launch = (const Launch *)record;
        run_some(launch, &job->call, middle - launch->ahead, middle - launch->behind);
    }
}

/* The first word is the pool's `run_tasks`. Then the sweeps follow one another, and end with a 0.
   The result is whether memory ran out. */
int run_sweeps(const i64 *record, char *const *addresses, const char *scalars) {
    const Call call = {addresses, scalars, (void *)*record++};
    int failed = 0;
    for (; *record; record += *record) {
        const Sweep *sweep = (const Sweep *)record;
        const Job job = {sweep, call};
        const Launch *first = (const Launch *)sweep->records;
        if (first->way == SELECTED) {
            failed |= run_selections(sweep->records, sweep->launches, &call, sweep->parts,
                                     sweep->threads);
        } else if (sweep->is_shared) {
            share_reduction(first, &call, sweep->parts, sweep->threads);
        } else {
            call.run_tasks(run_part, &job, sweep->parts, sweep->threads);
            if (sweep->has_seams) call.run_tasks(run_seam, &job, sweep->parts - 1, sweep->threads);
        }
    }
    return failed;
}
