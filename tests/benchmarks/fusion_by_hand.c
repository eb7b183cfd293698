/* The three workloads of fusion.py, as fast as we could write them by hand. */

#include <math.h>
#include <omp.h>

#pragma omp declare simd notinbranch
float expf(float);
#pragma omp declare simd notinbranch
float sinf(float);

void poly(long n, const float *x, const float *y, const float *z, float *restrict out) {
#pragma omp parallel for simd
    for (long i = 0; i < n; i++)
        out[i] = (2.5f * x[i] + y[i] * z[i]) * (x[i] - 0.5f * y[i]) +
                 z[i] * z[i] / (1 + x[i] * x[i]);
}

void wave(long n, const float *x, const float *y, const float *z, float *restrict out) {
#pragma omp parallel for simd
    for (long i = 0; i < n; i++)
        out[i] = expf(-x[i] * x[i]) * sinf(3 * y[i] + z[i]) + sqrtf(fabsf(z[i]));
}

#define FIELDS float *restrict ex, float *restrict ey, float *restrict ez, \
               float *restrict hx, float *restrict hy, float *restrict hz
#define ROW(from, to) _Pragma("omp simd") for (long p = row + (from); p < row + (to); p++)

static void plane_of_h(long n, long i, float c, FIELDS) {
    const long X = n * n, Y = n;
    for (long j = 0, row = i * X; j < n; j++, row += Y) {
        if (j < n - 1) ROW(0, n - 1) hx[p] -= c * ((ez[p + Y] - ez[p]) - (ey[p + 1] - ey[p]));
        if (i == n - 1) continue;
        ROW(0, n - 1) hy[p] -= c * ((ex[p + 1] - ex[p]) - (ez[p + X] - ez[p]));
        if (j < n - 1) ROW(0, n) hz[p] -= c * ((ey[p + X] - ey[p]) - (ex[p + Y] - ex[p]));
    }
}

static void plane_of_e(long n, long i, float c, FIELDS) {
    const long X = n * n, Y = n;
    for (long j = 0, row = i * X; j < n; j++, row += Y) {
        if (j) ROW(1, n) ex[p] += c * ((hz[p] - hz[p - Y]) - (hy[p] - hy[p - 1]));
        if (!i) continue;
        ROW(1, n) ey[p] += c * ((hx[p] - hx[p - 1]) - (hz[p] - hz[p - X]));
        if (j) ROW(0, n) ez[p] += c * ((hy[p] - hy[p - X]) - (hx[p] - hx[p - Y]));
    }
}

/* One pass over memory: each plane of E follows that of H while the two are in the cache. The
   first plane of a thread's share needs its neighbour's last, and so waits. */
void yee(long n, float c, FIELDS) {
#pragma omp parallel
    {
        const long first = n * omp_get_thread_num() / omp_get_num_threads();
        const long end = n * (omp_get_thread_num() + 1) / omp_get_num_threads();
        for (long i = first; i < end; i++) {
            plane_of_h(n, i, c, ex, ey, ez, hx, hy, hz);
            if (i > first) plane_of_e(n, i, c, ex, ey, ez, hx, hy, hz);
        }
#pragma omp barrier
        if (first < end) plane_of_e(n, first, c, ex, ey, ez, hx, hy, hz);
    }
}
