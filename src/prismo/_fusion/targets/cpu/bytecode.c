/* A kernel that takes any program as bytecode, and calls a ready function for each step of it, over
   blocks that stay in the fastest cache. This follows `loops.c`, and `bytecode.py` packs the words.

   A step finds each operand in a numbered place: the arrays, then the scalars, then the buffers. */

typedef void (*Step)(i64 n, const char *function, char *const *places, const i64 *operands);

typedef struct {
    i64 words; /* The length of this instruction, with its operands. The last one has 0. */
    Step step;
    void *function; /* From the system's vector library, if the step takes one. */
    i64 operands[]; /* The result's place follows them. */
} Instruction;

typedef struct {
    i64 inputs, arrays, scalars, places;
    i64 block, bytes; /* A buffer's length, and how much all of them take. */
    /* For each place, the size of an element, which is 0 for an array that stays where it is. The
       instructions follow. */
    i64 sizes[];
} Bytecode;

static void run_instructions(const Bytecode *code, i64 n, char *const *places) {
    const i64 *word = code->sizes + code->places;
    for (; *word; word += *word) {
        const Instruction *next = (const Instruction *)word;
        next->step(n, (const char *)&next->function, places, next->operands);
    }
}

/* The bytecode's address comes before the scalars. */
void run_bytecode(i64 rows, i64 n, char *const *arrays, const i64 *steps, const char *scalars,
                  i64 ahead) {
    const Bytecode *code;
    memcpy(&code, scalars, sizeof code), scalars += sizeof code;
    const i64 *sizes = code->sizes, inputs = code->inputs, count = code->arrays;
    const i64 rest = n & (LEAST - 1), block = code->block;
    _Alignas(64) char space[code->bytes + 1], values[code->scalars + 1][16];
    _Alignas(64) char ends[count - inputs + 1][LEAST * 16];
    char *places[code->places], **place = places + count, *buffer = space;
    for (i64 k = 0; k < code->scalars; scalars += sizes[count + k++]) {
        const i64 size = sizes[count + k];
        *place++ = size == 8 ? memcpy(values[k], scalars, 8) : memcpy(values[k], scalars, size);
    }
    for (; place < places + code->places; buffer += block * sizes[place++ - places])
        *place = buffer;
    for (i64 row = 0; row < rows; row++) {
#define ELEMENT(k, i) (arrays[k] + row * steps[k] * !!sizes[k] + (i) * sizes[k])
        /* As in a compiled kernel, the last lanes go first, before their inputs are overwritten. */
        if (rest) {
            for (i64 k = 0; k < count; k++)
                places[k] = k < inputs ? ELEMENT(k, n - LEAST) : ends[k - inputs];
            run_instructions(code, LEAST, places);
        }
        for (i64 i = 0; i < n - rest; i += block) {
            for (i64 k = 0; k < count; k++) places[k] = ELEMENT(k, i);
            run_instructions(code, least(block, n - rest - i), places);
        }
        for (i64 k = inputs; rest && k < count; k++)
            memcpy(ELEMENT(k, n - LEAST), ends[k - inputs], LEAST * sizes[k]);
    }
}
