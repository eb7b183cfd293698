/* A stack of products, whose parts NumPy's own loop for `matmul` does side by side. This follows
   `loops.c`; `stacks.py` calls it. */

typedef struct {
    void (*loop)(char **arrays, const i64 *lengths, const i64 *steps, void *data);
    void *data;
    char *arrays[3];
    i64 parts, lengths[4], steps[9]; /* The first length and three steps are along the stack. */
    unsigned char *has_failed;       /* For each part. */
} StackJob;

void multiply_stack(const StackJob *job, i64 part) {
    const i64 *all = job->lengths, first = all[0] * part / job->parts;
    const i64 lengths[] = {all[0] * (part + 1) / job->parts - first, all[1], all[2], all[3]};
    char *arrays[3];
    for (int k = 0; k < 3; k++) arrays[k] = job->arrays[k] + first * job->steps[k];
    take_flags();
    job->loop(arrays, lengths, job->steps, job->data);
    job->has_failed[part] = take_flags() != 0;
}
