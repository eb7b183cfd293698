/* An allocator for NumPy that keeps the blocks of dropped arrays for the next ones. Its functions
   are those of a `PyDataMem_Handler`, and `recycling.py` has the reasons.
   This follows `loops.c`. */

#include <stdint.h>

typedef struct {
    char name[127];
    uint8_t version;
    void *context;
    void *(*allocate)(void *context, size_t size);
    void *(*allocate_zeros)(void *context, size_t count, size_t size);
    void *(*resize)(void *context, void *data, size_t size);
    void (*release)(void *context, void *data, size_t size);
} Handler;

/* It lies just before an array's data. */
typedef struct {
    void *start; /* What NumPy's own allocator gave. */
    size_t room;
    size_t call; /* The number of the fused call in which, or before which, it was dropped. */
} Block;

enum { LINE = 64, PAGE = 4096, MARGIN = PAGE + LINE, MAX_KEPT = 1024 };
/* A call that has taken so many times what is kept would gain little by finding that next time. */
enum { LONG_CALL = 16 };

static const Handler *usual;
static size_t most_bytes, kept_bytes, kept_count;
static size_t calls, taken_in_call, peak_bytes;
static atomic_size_t live_bytes;
static Block *kept[MAX_KEPT]; /* The newest is last. */
/* Nobody waits for it, so a child that inherits it taken only goes without recycling. */
static atomic_flag is_busy = ATOMIC_FLAG_INIT;

static void give_back(const Block *block) {
    usual->release(usual->context, block->start, block->room + MARGIN);
}

static Block *take_kept(size_t number) {
    Block *block = kept[number];
    kept_bytes -= block->room;
    memmove(kept + number, kept + number + 1, (--kept_count - number) * sizeof *kept);
    return block;
}

/* The newest that fits is the likeliest to be in the cache. If none fits, old ones make way, so
   that arrays and blocks together never take more than the arrays alone have done. */
static Block *recycled(size_t size) {
    taken_in_call += size;
    for (size_t n = kept_count; n--;)
        if (size <= kept[n]->room && kept[n]->room - size <= size / 8) return take_kept(n);
    while (kept_count && live_bytes + size + kept_bytes > peak_bytes) give_back(take_kept(0));
    return 0;
}

static void *allocate(void *context, size_t size) {
    static atomic_uint made;
    Block *block = 0;
    if (size > SIZE_MAX / 2) return 0;
    if (!atomic_flag_test_and_set(&is_busy)) block = recycled(size), atomic_flag_clear(&is_busy);
    if (!block) {
        char *start = usual->allocate(usual->context, size + MARGIN);
        if (!start) return 0;
        /* Arrays that begin at one place in their pages compete for the same sets of the cache. */
        char *first = start + sizeof *block;
        block = (Block *)(first + ((made++ * 11 * LINE - (uintptr_t)first) & (PAGE - 1))) - 1;
        *block = (Block){start, size};
    }
    live_bytes += block->room;
    return block + 1;
}

static void recycle(void *context, void *data, size_t size) {
    if (!data) return;
    Block *block = (Block *)data - 1;
    const size_t live = atomic_fetch_sub(&live_bytes, block->room);
    if (block->room > most_bytes || atomic_flag_test_and_set(&is_busy)) {
        give_back(block);
        return;
    }
    if (live > peak_bytes) peak_bytes = live;
    block->call = calls;
    while (kept_count == MAX_KEPT || kept_bytes + block->room > most_bytes) give_back(take_kept(0));
    kept[kept_count++] = block, kept_bytes += block->room;
    atomic_flag_clear(&is_busy);
}

static void *allocate_zeros(void *context, size_t count, size_t size) {
    void *data = __builtin_mul_overflow(count, size, &size) ? 0 : allocate(context, size);
    return data ? memset(data, 0, size) : 0;
}

static void *resize(void *context, void *data, size_t size) {
    void *moved = allocate(context, size);
    if (moved && data) {
        const size_t room = ((Block *)data - 1)->room;
        memcpy(moved, data, size < room ? size : room);
        recycle(context, data, room);
    }
    return moved;
}

/* After a fused call, give back what it has had no use for. */
void end_recycling_call(void) {
    if (atomic_flag_test_and_set(&is_busy)) return;
    const int is_long = taken_in_call / LONG_CALL > kept_bytes;
    while (kept_count && (is_long || kept[0]->call < calls)) give_back(take_kept(0));
    calls++, taken_in_call = 0;
    atomic_flag_clear(&is_busy);
}

void free_recycled(void) {
    if (atomic_flag_test_and_set(&is_busy)) return;
    while (kept_count) give_back(take_kept(0));
    peak_bytes = 0;
    atomic_flag_clear(&is_busy);
}

const char capsule_name[] = "mem_handler";

const Handler *recycling_handler(const Handler *numpy_s, size_t limit) {
    static const Handler own = {"prismo", 1, 0, allocate, allocate_zeros, resize, recycle};
    usual = numpy_s, most_bytes = limit;
    return &own;
}

size_t recycled_bytes(void) { return kept_bytes; }

#ifdef __GLIBC__
/* At first glibc returns any 128 KB that are free at the top of its heap, so whether NumPy's own
   temporaries fault anew at every turn depends on what lies above them, which fusing changes.
   Freeing one large block raises that limit, as mallopt(3) says, and as any large array does. */
__attribute__((constructor)) static void steady_the_heap(void) {
    void *volatile block = malloc(4 << 20);
    free(block);
}
#endif
