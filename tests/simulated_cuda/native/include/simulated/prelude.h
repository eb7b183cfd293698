// All that a kernel finds declared. It is precompiled.
#include <assert.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <type_traits>
#include <utility>

#define __global__
#define __device__
#define __host__
#define __constant__
#define __shared__ static
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(n) __attribute__((aligned(n)))
#define __CUDACC_VER_MAJOR__ 12

#include <simulated/device.h>
#include <simulated/arithmetic.h>
#include <simulated/cooperation.h>

#include <cupy/complex.cuh>
// x86 traps on the least integer divided by -1, where a GPU wraps.
#define _floor_divide sim_trapping_floor_divide
#include <cupy/carray.cuh>
#undef _floor_divide
template <class A, class B> auto _floor_divide(A x, B y) {
    typedef decltype(x + y) T;
    if constexpr (std::is_integral_v<T> && std::is_signed_v<T>)
        if (y == -1) return (T)(0 - (std::make_unsigned_t<T>)x);
    return sim_trapping_floor_divide((T)x, (T)y);
}
#include <cupy/atomics.cuh>
#include <cupy/math_constants.h>

#include <simulated/launcher.h>
