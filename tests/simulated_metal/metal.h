// As much of Metal's language and of MLX's header as prismo's kernels use. It is no more lenient
// than Metal about functions: each takes floats and nothing else, and only those named here exist.
#include <simulated/device.h>

typedef signed char int8_t; typedef short int16_t; typedef int int32_t; typedef long int64_t;
typedef unsigned char uint8_t; typedef unsigned short uint16_t; typedef unsigned uint32_t, uint;
typedef unsigned long uint64_t;
struct uint3 { uint x, y, z; };
struct complex64_t { float real, imag; };

template <class To, class From> To as_type(From value) {
    static_assert(sizeof(To) == sizeof(From));
    return __builtin_bit_cast(To, value);
}

#define UNARY(name) \
    inline float name(float x) { return __builtin_##name##f(x); } \
    template <class A> void name(A) = delete;
#define BINARY(name) \
    inline float name(float x, float y) { return __builtin_##name##f(x, y); } \
    template <class A, class B> void name(A, B) = delete;

namespace metal {
UNARY(ceil) UNARY(fabs) UNARY(floor) UNARY(rint) UNARY(trunc) BINARY(copysign)
namespace precise {
UNARY(acos) UNARY(acosh) UNARY(asin) UNARY(asinh) UNARY(atan) UNARY(atanh) UNARY(cos) UNARY(cosh)
UNARY(exp) UNARY(log) UNARY(log2) UNARY(log10) UNARY(sin) UNARY(sinh) UNARY(sqrt) UNARY(tan)
UNARY(tanh) BINARY(atan2) BINARY(fmod) BINARY(pow)
}

enum class mem_flags { mem_threadgroup };
inline void threadgroup_barrier(mem_flags) { sim_wait_for_block(); }
// Metal shuffles no 64-bit values.
template <class T> T simd_shuffle_xor(T value, unsigned short bit) {
    return as_type<T>((uint)sim_exchange(as_type<uint>(value), sim_lane() ^ bit));
}
}
using namespace metal;

#define SIM_thread_position_in_grid uint3{blockIdx.x * blockDim.x + threadIdx.x, \
    blockIdx.y * blockDim.y + threadIdx.y, blockIdx.z * blockDim.z + threadIdx.z}
#define SIM_threadgroup_position_in_grid uint3{blockIdx.x, blockIdx.y, blockIdx.z}
#define SIM_threads_per_grid \
    uint3{gridDim.x * blockDim.x, gridDim.y * blockDim.y, gridDim.z * blockDim.z}
#define SIM_thread_index_in_threadgroup \
    (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z))

#define device
#define constant
#define threadgroup static
// Metal lacks these, or keeps their names for itself.
#pragma GCC poison double half thread vertex fragment
