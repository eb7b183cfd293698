// Barriers, shuffles, votes and atomics. One thread runs at a time, so every update is atomic.
#pragma once

const int warpSize = 32;

inline void __syncthreads() { sim_wait_for_block(); }
inline void __syncwarp(unsigned = ~0u) { sim_wait_for_warp(); }
inline void __threadfence() {}

// The lanes form groups of `width`, and none reads outside its own.
template <class T> T sim_shuffle(T value, int lane, int width) {
    static_assert(sizeof value <= 8);
    int source = lane >= 0 && lane < width ? sim_lane() / width * width + lane : -1;
    return sim_bits<T>(sim_exchange(sim_bits<unsigned long long>(value), source));
}
template <class T> T __shfl_sync(unsigned, T value, int lane, int width = 32) {
    return sim_shuffle(value, lane % width, width);
}
template <class T> T __shfl_up_sync(unsigned, T value, int step, int width = 32) {
    return sim_shuffle(value, sim_lane() % width - step, width);
}
template <class T> T __shfl_down_sync(unsigned, T value, int step, int width = 32) {
    return sim_shuffle(value, sim_lane() % width + step, width);
}
template <class T> T __shfl_xor_sync(unsigned, T value, int mask, int width = 32) {
    return sim_shuffle(value, sim_lane() % width ^ mask, width);
}
inline unsigned __ballot_sync(unsigned lanes, int vote) { return sim_ballot(vote) & lanes; }
inline int __any_sync(unsigned lanes, int vote) { return __ballot_sync(lanes, vote) != 0; }
inline int __all_sync(unsigned lanes, int vote) { return !__any_sync(lanes, !vote); }

// Only for the types that CUDA has them for. CuPy's header builds the others from these.
#define SIM_ATOMIC(name, T, update) \
    inline T name(T *at, T value) { T old = *at; *at = update; return old; }
#define SIM_INTEGER_ATOMICS(T) \
    SIM_ATOMIC(atomicAdd, T, old + value) \
    SIM_ATOMIC(atomicExch, T, value) \
    SIM_ATOMIC(atomicMin, T, min(old, value)) \
    SIM_ATOMIC(atomicMax, T, max(old, value)) \
    SIM_ATOMIC(atomicAnd, T, old & value) \
    SIM_ATOMIC(atomicOr, T, old | value) \
    SIM_ATOMIC(atomicXor, T, old ^ value) \
    inline T atomicCAS(T *at, T expected, T value) { \
        T old = *at; \
        if (old == expected) *at = value; \
        return old; \
    }
SIM_INTEGER_ATOMICS(int)
SIM_INTEGER_ATOMICS(unsigned)
SIM_INTEGER_ATOMICS(unsigned long long)
SIM_ATOMIC(atomicSub, int, old - value)
SIM_ATOMIC(atomicSub, unsigned, old - value)
SIM_ATOMIC(atomicMin, long long, min(old, value))
SIM_ATOMIC(atomicMax, long long, max(old, value))
SIM_ATOMIC(atomicAdd, float, old + value)
SIM_ATOMIC(atomicAdd, double, old + value)
SIM_ATOMIC(atomicExch, float, value)
