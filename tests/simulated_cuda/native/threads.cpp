// The threads of a block, run one at a time.
//
// A fiber runs threads in turn until one has to wait; the next fiber then takes up the rest. So a
// kernel without barriers needs one fiber. Fibers switch with _longjmp, since swapcontext makes a
// system call each time.
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "include/simulated/device.h"

sim_index threadIdx, blockIdx, blockDim, gridDim;
alignas(16) char sim_shared[128 << 10];

namespace {
const int MOST_THREADS = 1024, WARP = 32, STACK = 256 << 10;
enum State { IDLE, AT_WARP_BARRIER, AT_BLOCK_BARRIER };

struct Fiber { jmp_buf place; bool exists; State state; int thread; sim_index index; };
Fiber fibers[MOST_THREADS], *running;
jmp_buf scheduler;

void (*body)(void *);
void *body_context;
int threads, next_thread;
sim_index next_index;
unsigned long long offers[MOST_THREADS];

void pause_fiber(State state) {
    Fiber *self = running;
    self->state = state;
    self->index = threadIdx;
    if (!_setjmp(self->place)) _longjmp(scheduler, 1);
    threadIdx = self->index;
}

void fiber_main() {
    for (;;) {
        while (next_thread < threads) {
            running->thread = next_thread++;
            threadIdx = next_index;
            if (++next_index.x == blockDim.x) {
                next_index.x = 0;
                if (++next_index.y == blockDim.y) next_index.y = 0, next_index.z++;
            }
            body(body_context);
        }
        pause_fiber(IDLE);
    }
}

__attribute__((noinline)) void resume(Fiber *fiber) {
    running = fiber;
    if (_setjmp(scheduler)) return;
    if (fiber->exists) _longjmp(fiber->place, 1);
    static ucontext_t start;
    fiber->exists = true;
    getcontext(&start);
    start.uc_stack.ss_sp = malloc(STACK);
    start.uc_stack.ss_size = STACK;
    makecontext(&start, fiber_main, 0);
    setcontext(&start);
}

bool resume_all(int count, State state) {
    bool any = false;
    for (int n = 0; n < count; n++)
        if (fibers[n].state == state) resume(&fibers[n]), any = true;
    return any;
}

void run_block() {
    int count = 0;
    next_thread = 0;
    next_index = {0, 0, 0};
    while (next_thread < threads) resume(&fibers[count++]);
    // A block's barrier opens once every thread is there or has ended.
    while (resume_all(count, AT_WARP_BARRIER) || resume_all(count, AT_BLOCK_BARRIER)) {}
}
}

void sim_run(void (*thread)(void *), void *context, const unsigned *sizes) {
    body = thread;
    body_context = context;
    gridDim = {sizes[0], sizes[1], sizes[2]};
    blockDim = {sizes[3], sizes[4], sizes[5]};
    threads = blockDim.x * blockDim.y * blockDim.z;
    for (blockIdx.z = 0; blockIdx.z < gridDim.z; blockIdx.z++)
        for (blockIdx.y = 0; blockIdx.y < gridDim.y; blockIdx.y++)
            for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++) {
                memset(sim_shared, 0xff, sizes[6]);
                run_block();
            }
}

void sim_wait_for_block() { pause_fiber(AT_BLOCK_BARRIER); }
void sim_wait_for_warp() { pause_fiber(AT_WARP_BARRIER); }
int sim_lane() { return running->thread % WARP; }

unsigned long long sim_exchange(unsigned long long word, int lane) {
    int self = running->thread, other = self / WARP * WARP + lane;
    offers[self] = word;
    sim_wait_for_warp();
    if (lane >= 0 && lane < WARP && other < threads) word = offers[other];
    sim_wait_for_warp();
    return word;
}

unsigned sim_ballot(bool vote) {
    int first = running->thread / WARP * WARP;
    unsigned votes = 0;
    offers[running->thread] = vote;
    sim_wait_for_warp();
    for (int lane = 0; lane < WARP && first + lane < threads; lane++)
        votes |= (unsigned)(offers[first + lane] == 1) << lane;
    sim_wait_for_warp();
    return votes;
}
