/* Bringing in the pages of a new array all at once. That takes half as long as a fault for each,
   and zeros that are read before they are written would fault twice. This follows `loops.c`. */

#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* Some bytes of a buffer, all of whose pages the launches write to. */
typedef struct {
    i64 slot, offset, bytes;
} Stretch;

#ifdef __linux__

enum { POPULATE_WRITE = 23 }; /* Advice that Linux takes from 5.14 on, and refuses before. */
enum { FAULT_NANOSECONDS = 400 };

/* A wrong answer costs only a little time. A system call would cost more than that on every run. */
static int faults(const volatile char *at) {
    struct timespec before, after;
    clock_gettime(CLOCK_MONOTONIC, &before);
    (void)*at;
    clock_gettime(CLOCK_MONOTONIC, &after);
    return after.tv_sec != before.tv_sec || after.tv_nsec - before.tv_nsec > FAULT_NANOSECONDS;
}

typedef struct {
    char *start;
    i64 bytes;
} Fresh;

static void populate(const void *context, i64 number) {
    const Fresh *fresh = (const Fresh *)context + number;
    const i64 page = sysconf(_SC_PAGESIZE), head = -(i64)fresh->start & (page - 1);
    madvise(fresh->start + head, (fresh->bytes - head) & -page, POPULATE_WRITE);
}

static void bring_in(const Call *call, const Stretch *stretches, i64 count, i64 threads) {
    Fresh fresh[2 * count];
    i64 found = 0;
    for (const Stretch *x = stretches; x < stretches + count; x++) {
        char *start = call->addresses[x->slot] + x->offset;
        const i64 half = x->bytes / 2;
        if (faults(start + half + half / 2) && faults(start + half))
            fresh[found++] = (Fresh){start, half}, fresh[found++] = (Fresh){start + half, half};
    }
    if (found) call->run_tasks(populate, fresh, found, threads);
}

#else
static void bring_in(const Call *call, const Stretch *stretches, i64 count, i64 threads) {}
#endif
