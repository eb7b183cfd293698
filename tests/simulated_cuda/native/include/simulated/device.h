// What the kernels share: memory.cpp and threads.cpp define it.
#pragma once
#include <stddef.h>

struct sim_index { unsigned x, y, z; };
enum { SIM_ALL_IS_WELL = -1 };

#pragma GCC visibility push(default)
extern "C" {
extern sim_index threadIdx, blockIdx, blockDim, gridDim;
extern char sim_shared[];

// The device whose memory one of these words points to, if that is another than `device`.
int sim_foreign(const void *words, size_t count, int device);
// Call `thread(context)` once for each thread. `sizes` are the grid, the block and shared bytes.
void sim_run(void (*thread)(void *), void *context, const unsigned *sizes);
void sim_wait_for_block();
void sim_wait_for_warp();
int sim_lane();
// Offer a word to the warp, and get that of `lane`, or one's own if there is no such lane.
unsigned long long sim_exchange(unsigned long long word, int lane);
unsigned sim_ballot(bool vote);
}
#pragma GCC visibility pop
