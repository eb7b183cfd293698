// As much of CUDA's half type as CuPy's float16 is built on.
#pragma once

struct __half_raw { unsigned short x; };
struct half {
    _Float16 value;
    half() = default;
    half(__half_raw raw) : value(sim_bits<_Float16>(raw)) {}
    template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>> half(T x) : value(x) {}
    operator float() const { return value; }
    operator __half_raw() const { return sim_bits<__half_raw>(value); }
};
typedef half __half;
inline unsigned short __half_as_ushort(half x) { return sim_bits<unsigned short>(x); }
inline half __ushort_as_half(unsigned short x) { return sim_bits<half>(x); }
