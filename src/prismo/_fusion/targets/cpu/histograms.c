/* Histograms with even bins. Each task takes one block of the values. This follows `loops.c`;
   `histograms.py` calls it. */

enum { GUESSES = 256, EXTREME_LANES = 8, FRACTION = 16 };

typedef struct {
    const void *values;
    i64 size, count, block; /* The first is that of a value, in bytes. */
    double *out;            /* It has a row for each block. */
    const double *weights, *edges;
    i64 bins;
    double scale, margin; /* Bins in a unit; and in bins, how far an edge may be out of place. */
} HistogramJob;

static const double *as_doubles(const HistogramJob *job, i64 first, i64 n, double *buffer) {
    if (job->size == 8) return (const double *)job->values + first;
    for (i64 i = 0; i < n; i++) buffer[i] = ((const float *)job->values)[first + i];
    return buffer;
}

/* A row has the least value, the greatest, and a NaN if one is not finite. */
void find_extremes(const HistogramJob *job, i64 number) {
    const i64 end = least(job->count, (number + 1) * job->block);
    double low[EXTREME_LANES], high[EXTREME_LANES], odd[EXTREME_LANES], buffer[GUESSES];
    for (int k = 0; k < EXTREME_LANES; k++) low[k] = __builtin_inf(), high[k] = -low[k], odd[k] = 0;
#define TAKE(k, x) \
    low[k] = low[k] < x ? low[k] : x, high[k] = high[k] > x ? high[k] : x, odd[k] += x - x
    for (i64 first = number * job->block, n, i; first < end; first += n) {
        const double *x = as_doubles(job, first, n = least(GUESSES, end - first), buffer);
        for (i = 0; i + EXTREME_LANES <= n; i += EXTREME_LANES)
            _Pragma("GCC unroll 1") for (int k = 0; k < EXTREME_LANES; k++) TAKE(k, x[i + k]);
        for (; i < n; i++) TAKE(0, x[i]);
    }
    for (int k = 1; k < EXTREME_LANES; k++) TAKE(0, low[k]), TAKE(0, high[k]), odd[0] += odd[k];
#undef TAKE
    double *out = job->out + 3 * number;
    out[0] = low[0], out[1] = high[0], out[2] = odd[0];
}

/* A row has the sum or the count for each bin, between those for the values below and above. */
void fill_bins(const HistogramJob *job, i64 number) {
    const i64 end = least(job->count, (number + 1) * job->block), bins = job->bins;
    const double *edges = job->edges, low = edges[0];
    /* A guess is a fixed-point number. */
    const double one = 1 << FRACTION, scale = job->scale * one, top = (bins + 1.5) * one;
    const int margin = job->margin * one + 2;
    double *restrict sums = job->out + number * (bins + 2), buffer[GUESSES];
    for (i64 first = number * job->block, n; first < end; first += n) {
        const double *x = as_doubles(job, first, n = least(GUESSES, end - first), buffer);
        int places[GUESSES], any_near = 0;
        for (i64 i = 0; i < n; i++) {
            const double guess = (x[i] - low) * scale + one, lowered = guess < top ? guess : top;
            const int rounded = lowered > one / 2 ? lowered : one / 2;
            const int before = (rounded - margin) >> FRACTION;
            const int after = (rounded + margin) >> FRACTION;
            /* The place after an edge is negated if the value is near that edge. */
            places[i] = before == after ? after : -after, any_near |= before ^ after;
        }
        for (i64 i = 0; any_near && i < n; i++) {
            const i64 edge = -places[i] - 1;
            if (edge < 0) continue;
            places[i] = edge + (edge < bins ? x[i] >= edges[edge] : x[i] > edges[edge]);
        }
        const double *weights = job->weights ? job->weights + first : 0;
        if (weights)
            _Pragma("GCC unroll 4") for (i64 i = 0; i < n; i++) sums[places[i]] += weights[i];
        else
            _Pragma("GCC unroll 4") for (i64 i = 0; i < n; i++) ((i64 *)sums)[places[i]]++;
    }
}
