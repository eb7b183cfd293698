// The table of allocations.
#include <stdlib.h>
#include <string.h>

#include <map>

#include "include/simulated/device.h"

namespace {
const int UNKNOWN = -3;
// As a float it is NaN, which no arithmetic can hide.
const int POISON = 0xff;

struct Block { size_t size; int owner; };
// Never destroyed, since CuPy frees memory until the process ends.
auto &blocks = *new std::map<size_t, Block>;
auto &used = *new std::map<int, size_t>;
}

extern "C" size_t sim_allocate(size_t size, int owner) {
    void *start = aligned_alloc(512, size / 512 * 512 + 512);
    if (!start) return 0;
    memset(start, POISON, size);
    blocks[(size_t)start] = {size, owner};
    used[owner] += size;
    return (size_t)start;
}

extern "C" void sim_release(size_t address) {
    auto found = blocks.find(address);
    if (found == blocks.end()) return;
    used[found->second.owner] -= found->second.size;
    blocks.erase(found);
    free((void *)address);
}

extern "C" size_t sim_used(int owner) { return used[owner]; }

extern "C" int sim_owner(size_t address) {
    auto found = blocks.upper_bound(address);
    if (found == blocks.begin()) return UNKNOWN;
    --found;
    return address - found->first < found->second.size ? found->second.owner : UNKNOWN;
}

int sim_foreign(const void *words, size_t count, int device) {
    for (size_t n = 0; n < count; n++) {
        int owner = sim_owner(((const size_t *)words)[n]);
        if (owner >= 0 && owner != device) return owner;
    }
    return SIM_ALL_IS_WELL;
}
