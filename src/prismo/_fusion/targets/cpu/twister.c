/* The numbers of NumPy's legacy generator, a Mersenne Twister, made a block at a time. NumPy has
   frozen that stream, and makes it with a call for each word. This follows `loops.c`. */

enum { TWISTER_WORDS = 624, TWISTER_SHIFT = 397 };
enum { DRAW_UNIFORM, DRAW_NORMAL, DRAW_INTEGER };

typedef struct {
    unsigned key[TWISTER_WORDS];
    int place;
} Twister;

typedef struct {
    Twister *twister;
    i64 kind, count; /* Normal numbers come in pairs. */
    void *out;
    double start, scale;
    i64 low, span; /* An integer is from `low` to `low + span`, and the span fits in a word. */
} DrawJob;

static inline unsigned twisted(unsigned word, unsigned next, unsigned far) {
    return far ^ (word & 0x80000000u | next & 0x7fffffffu) >> 1 ^ (-(next & 1) & 0x9908b0dfu);
}

static void next_words(Twister *twister, unsigned *restrict words, i64 count) {
    unsigned *key = twister->key;
    for (i64 n; count; count -= n, words += n, twister->place += n) {
        if (twister->place >= TWISTER_WORDS) {
            enum { LAST = TWISTER_WORDS - 1, GAP = TWISTER_WORDS - TWISTER_SHIFT };
            for (int i = 0; i < GAP; i++)
                key[i] = twisted(key[i], key[i + 1], key[i + TWISTER_SHIFT]);
            for (int i = GAP; i < LAST; i++) key[i] = twisted(key[i], key[i + 1], key[i - GAP]);
            key[LAST] = twisted(key[LAST], key[0], key[LAST - GAP]);
            twister->place = 0;
        }
        const unsigned *given = key + twister->place;
        n = least(count, TWISTER_WORDS - twister->place);
        for (i64 i = 0; i < n; i++) {
            unsigned word = given[i] ^ given[i] >> 11;
            word ^= word << 7 & 0x9d2c5680u, word ^= word << 15 & 0xefc60000u;
            words[i] = word ^ word >> 18;
        }
    }
}

/* At most TWISTER_WORDS of them. */
static void next_doubles(Twister *twister, double *restrict out, i64 n, double start,
                         double scale) {
    unsigned words[2 * TWISTER_WORDS];
    next_words(twister, words, 2 * n);
    for (i64 i = 0; i < n; i++) {
        const int high = words[2 * i] >> 5, low = words[2 * i + 1] >> 6;
        out[i] = start + scale * ((high * 0x1p26 + low) * 0x1p-53);
    }
}

/* Marsaglia's polar method. It makes no more tries than it has numbers left to give, and so takes
   no word that NumPy would not. The result is how many it gave. */
static i64 next_normals(const DrawJob *job, double *out, i64 n) {
    double points[TWISTER_WORDS], squares[TWISTER_WORDS / 2], logs[TWISTER_WORDS / 2];
    const double start = job->start, scale = job->scale;
    i64 kept = 0;
    next_doubles(job->twister, points, n, -1, 2);
    for (i64 i = 0; i < n; i += 2) {
        const double x = points[i], y = points[i + 1], square = x * x + y * y;
        points[2 * kept] = y, points[2 * kept + 1] = x, squares[kept] = square;
        kept += (square < 1) & (square > 0);
    }
    for (i64 i = 0; i < kept; i++) logs[i] = __builtin_log(squares[i]);
    for (i64 i = 0; i < kept; i++) {
        const double factor = __builtin_sqrt(-2 * logs[i] / squares[i]);
        out[2 * i] = start + scale * (factor * points[2 * i]);
        out[2 * i + 1] = start + scale * (factor * points[2 * i + 1]);
    }
    return 2 * kept;
}

static i64 next_integers(const DrawJob *job, i64 *out, i64 n) {
    const unsigned span = job->span, mask = ~0u >> __builtin_clz(span);
    const i64 low = job->low;
    unsigned words[TWISTER_WORDS];
    i64 kept = 0;
    next_words(job->twister, words, n);
    for (i64 i = 0; i < n; i++)
        out[kept] = low + (words[i] & mask), kept += (words[i] & mask) <= span;
    return kept;
}

void run_draw(const DrawJob *job) {
    for (i64 done = 0, n; (n = least(TWISTER_WORDS, job->count - done));) {
        double *out = (double *)job->out + done;
        if (job->kind == DRAW_UNIFORM) next_doubles(job->twister, out, n, job->start, job->scale);
        else if (job->kind == DRAW_NORMAL) n = next_normals(job, out, n);
        else n = next_integers(job, (i64 *)out, n);
        done += n;
    }
}
