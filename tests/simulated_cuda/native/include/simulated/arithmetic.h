// CUDA's built-in arithmetic that the C library lacks.
#pragma once

template <class To, class From> To sim_bits(From from) {
    To to{};
    memcpy(&to, &from, sizeof from < sizeof to ? sizeof from : sizeof to);
    return to;
}
inline float __int_as_float(int x) { return sim_bits<float>(x); }
inline float __uint_as_float(unsigned x) { return sim_bits<float>(x); }
inline int __float_as_int(float x) { return sim_bits<int>(x); }
inline unsigned __float_as_uint(float x) { return sim_bits<unsigned>(x); }
inline double __longlong_as_double(long long x) { return sim_bits<double>(x); }
inline long long __double_as_longlong(double x) { return sim_bits<long long>(x); }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return (unsigned __int128)a * b >> 64;
}

template <class A, class B, class T = decltype(A() + B()),
          class = std::enable_if_t<std::is_arithmetic_v<A> && std::is_arithmetic_v<B>>>
using sim_common = T;
template <class A, class B> sim_common<A, B> min(A a, B b) { return a < b || b != b ? a : b; }
template <class A, class B> sim_common<A, B> max(A a, B b) { return a > b || b != b ? a : b; }

template <class A, class B> A sim_shift_left(A x, B count) {
    return (unsigned long long)count < 8 * sizeof x ? x << count : 0;
}
template <class A, class B> A sim_shift_right(A x, B count) {
    return (unsigned long long)count < 8 * sizeof x ? x >> count : x < 0 ? -1 : 0;
}
