/* The start of every library. A script named in CC can add flags after prismo's own, so each
   build has to show for itself that its arithmetic is NumPy's. */

#pragma GCC visibility push(default)

#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ || (defined(__GCC_IEC_559) && !__GCC_IEC_559)
#error "its arithmetic is not IEEE 754's; take the fast-math flags out of the command in CC"
#endif

#if __FLT_EVAL_METHOD__ == 2 || __FLT_EVAL_METHOD__ < 0
#error "its arithmetic has the x87's extra digits; take -mfpmath out of the command in CC"
#endif

/* AddressSanitizer ends the process if a library brings it in late. */
#ifdef __SANITIZE_ADDRESS__
#error "Python cannot load sanitized code; take -fsanitize out of the command in CC"
#endif

/* Libraries pass vectors to one another and stand in for one another, so they must agree on it. */
const int instruction_set = 0
#ifdef __AVX512F__
    | 4
#endif
#ifdef __AVX2__
    | 2
#endif
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
    | 1
#endif
    ;

/* Bits, because a compiler that assumes there is no NaN or -0.0 also compares as if so. */
__attribute__((noinline)) static int probe_differs(double found, unsigned long long expected) {
    unsigned long long bits;
    __builtin_memcpy(&bits, &found, sizeof bits);
    return *(volatile unsigned long long *)&bits != expected;
}

/* What this build gets wrong, or null. Not every flag that changes values defines a macro. */
const char *arithmetic_flaw(void) {
    static volatile union {
        unsigned long long bits;
        double value;
    } given[] = {
        {0x4014000000000000}, {0x43b0000000000000}, {0x3ff0000000400000},
        {0x8000000000000000}, {0x7ff8000000000000}, {0x7ff0000000000000},
    };
    const double five = given[0].value, two_to_60 = given[1].value, near_one = given[2].value;
    const double minus_zero = given[3].value, nan = given[4].value, infinity = given[5].value;

    if (sizeof 0.1 != sizeof(double)) return "gives constants single precision";
    if (probe_differs((five + two_to_60) - two_to_60, 0)) return "reorders or widens sums";
    if (probe_differs(near_one * near_one - 1, 0x3e20000000000000)) return "skips roundings";
    if (probe_differs(five / 3, 0x3ffaaaaaaaaaaaab)) return "divides by way of a reciprocal";
    if (probe_differs(minus_zero + 0.0, 0)) return "ignores the sign of zero";
    if (nan == nan) return "assumes that there is no NaN";
    if (!__builtin_isinf(infinity)) return "assumes that there is no infinity";
    return 0;
}

