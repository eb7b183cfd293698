/* The threads that run kernels. */

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

typedef long long i64;
typedef void (*Task)(const void *context, i64 number);

enum { MAX_THREADS = 1024, STACK_BYTES = 4 << 20 };
/* Waking a thread takes as long as a small kernel, so one that has just worked stays awake. */
enum { WAKEFUL_NANOSECONDS = 1000000, MAX_SKIPS = 256 };

#if defined(__AVX512F__)
const int vector_bytes = 64;
#elif defined(__AVX2__)
const int vector_bytes = 32;
#else
const int vector_bytes = 16;
#endif

static pthread_mutex_t owner = PTHREAD_MUTEX_INITIALIZER; /* Held for the whole of a job. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;  /* For going to sleep. */
static pthread_cond_t wake = PTHREAD_COND_INITIALIZER, idle = PTHREAD_COND_INITIALIZER;
static pthread_t workers[MAX_THREADS];
static int started;
static atomic_int stopping, wanted, working;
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

static i64 now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ll + time.tv_nsec;
}

/* Not sched_yield: macOS answers that by lowering the thread's priority for a whole quantum. */
static void relax(void) {
#if defined(__x86_64__) || defined(__i386__)
    __asm__ volatile("pause");
#elif defined(__aarch64__)
    __asm__ volatile("isb"); /* `yield` takes no time on a core that runs one thread. */
#endif
}

/* With more threads than free cores, a thread that spins may hold up the one that it waits for.
   So a spin that comes to nothing makes the next waits block at once, and more of them each time.
 */
typedef struct {
    int skips, skips_after_failure;
} Patience;

/* Spin a short while for a count to be 0, or not to be, and say whether it came to that. */
static int await(atomic_int *count, int is_zero, Patience *patience) {
    if (!*count == is_zero) return 1;
    if (patience->skips) {
        patience->skips--;
        return 0;
    }
    /* A spin that ends late has failed even if the count has come: the thread lost its core. */
    for (const i64 end = now() + WAKEFUL_NANOSECONDS; !stopping; relax()) {
        const int has_come = !*count == is_zero;
        if (now() > end) break;
        if (has_come) {
            patience->skips_after_failure /= 2;
            return 1;
        }
    }
    patience->skips = patience->skips_after_failure;
    patience->skips_after_failure =
        patience->skips < MAX_SKIPS / 4 ? 4 * patience->skips + 1 : MAX_SKIPS;
    return 0;
}

/* Take one of the places that a job offers. A worker counts as working before it looks. */
static int join(void) {
    int places = wanted;
    while (places && !atomic_compare_exchange_weak(&wanted, &places, places - 1)) continue;
    return places;
}

static void *work(void *unused) {
    Patience patience = {0};
    while (!stopping) {
        if (!await(&wanted, 0, &patience)) {
            pthread_mutex_lock(&lock);
            /* Not a loop: a worker that wakes too late for one job should be awake for the next. */
            if (!wanted && !stopping) pthread_cond_wait(&wake, &lock);
            pthread_mutex_unlock(&lock);
        }
        working++;
        if (join()) take_tasks();
        if (!--working) {
            pthread_mutex_lock(&lock);
            pthread_mutex_unlock(&lock);
            pthread_cond_signal(&idle);
        }
    }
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

static Patience owners_patience;

/* Run tasks 0 to count - 1. The caller works too, and alone if another thread has the pool. */
void run_tasks(Task task, const void *context, i64 count, i64 threads) {
    if (threads > count) threads = count;
    if (threads < 2 || pthread_mutex_trylock(&owner)) {
        for (i64 number = 0; number < count; number++) task(context, number);
        return;
    }
    if (started < threads - 1) start_workers(threads - 1);
    job.task = task, job.context = context, job.count = count, job.next = 0;
    wanted = threads - 1;
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    pthread_cond_broadcast(&wake);
    take_tasks();
    wanted = 0;
    if (!await(&working, 1, &owners_patience)) {
        pthread_mutex_lock(&lock);
        while (working) pthread_cond_wait(&idle, &lock);
        pthread_mutex_unlock(&lock);
    }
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
