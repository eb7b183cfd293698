"""Each module adds to the tables of `numpy_calls`. Here is what their calls are made of."""


def v(x):
    """Some of the elements, as a vector."""
    return x.ravel()[:7]


def m(x):
    """As a matrix, without a copy if that can be."""
    return x.reshape(x.shape[0], x.size // max(x.shape[0], 1)) if x.ndim else x.reshape(1, 1)


def other(xp, x):
    return xp.flip(x)


def picks(x):
    """Indices for the first axis, with repeats."""
    return [0, -1, 0, len(x) // 2, 0]


def after(change):
    """For a call that writes: the array, once that is done."""

    def call(xp, x):
        change(xp, x)
        return x

    return call


def assign(x, name, value):
    setattr(x, name, value)


def ramp(xp, n):
    return xp.arange(n, dtype=xp.float32) * xp.arange(1, n + 1, dtype=xp.float32) / 4
