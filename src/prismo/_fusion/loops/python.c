/* Calling Python's own functions, in a unit that holds the interpreter's lock. */

typedef struct Object Object;
typedef struct { void *data; Object *owner; i64 bytes, unused[3], *shape, rest[3]; } Buffer;
/* Its functions are in the order of `objects.API`. */
typedef struct {
    Object *(*call)(Object *, Object *const *, __SIZE_TYPE__, Object *);
    Object *(*of_double)(f64), *(*of_integer)(i64), *(*of_truth)(long), *(*of_complex)(f64, f64);
    f64 (*as_double)(Object *);
    i64 (*as_integer)(Object *, int *);
    int (*is_true)(Object *);
    Object *(*new_tuple)(i64), *(*new_list)(i64);
    int (*set_in_tuple)(Object *, i64, Object *), (*set_in_list)(Object *, i64, Object *);
    Object *(*item_at)(Object *, i64), *(*item)(Object *, Object *);
    int (*set_item_at)(Object *, i64, Object *), (*set_item)(Object *, Object *, Object *);
    int (*contains)(Object *, Object *);
    i64 (*length)(Object *);
    int (*get_buffer)(Object *, Buffer *, int);
    void (*release_buffer)(Buffer *), (*hold)(Object *), (*drop)(Object *), (*clear_error)(void);
    Object *slots; /* A list, which owns every object that an expression has made. */
    i64 made; /* A bit for each call of the present statement that must not be made again. */
    i64 class_at;
    Object *given[];
} Python;

/* An error is forgotten, since Python runs the statement again and gets it too. */
INLINE int has_failed(Python *py, int is_so) {
    if (RARELY(is_so)) py->clear_error();
    return is_so;
}

INLINE Object *slotted(Python *py, int slot, Object *x) {
    if (!has_failed(py, !x)) py->set_in_list(py->slots, slot, x);
    return x;
}

INLINE Object *class_of(Python *py, Object *x) { return ((Object **)x)[py->class_at]; }

APART Object *gathered(Python *py, int is_list, int count, Object *const *items) {
    Object *const whole = is_list ? py->new_list(count) : py->new_tuple(count);
    for (int n = 0; whole && n < count; n++) {
        py->hold(items[n]);
        (is_list ? py->set_in_list : py->set_in_tuple)(whole, n, items[n]);
    }
    return whole;
}

/* To or from an array in C order. It fails if that has another size. */
APART int copy_fails(Python *py, Object *array, char *data, i64 bytes, int is_inward) {
    Buffer buffer;
    if (has_failed(py, py->get_buffer(array, &buffer, 0))) return 1;
    const int fits = buffer.bytes == bytes;
    if (fits) __builtin_memcpy(is_inward ? data : buffer.data, is_inward ? buffer.data : data, bytes);
    py->release_buffer(&buffer);
    return !fits;
}

/* It fails unless the array is in C order. */
APART int shape_fails(Python *py, Object *array, i64 *shape, int axes) {
    enum { WITH_SHAPE = 8 };
    Buffer buffer;
    if (has_failed(py, py->get_buffer(array, &buffer, WITH_SHAPE))) return 1;
    __builtin_memcpy(shape, buffer.shape, axes * sizeof(i64));
    py->release_buffer(&buffer);
    return 0;
}
