"""Calls that make, join, pad, pick and multiply arrays."""

import warnings

import numpy as np

from more_calls import after, m, other, v


def laid_out(x):
    """An array, and its elements as they lie in memory."""
    return x, x.ravel("K")


def turned(x):
    """A view that is in neither C nor Fortran order, if it has three axes."""
    return x.swapaxes(0, 1) if x.ndim > 1 else x


def row_stack(xp, x):
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return getattr(xp, "row_stack", np.vstack)((x, other(xp, x)))


def fill_ends(vector, widths, axis, options):
    vector[: widths[0]] = options["value"]
    vector[len(vector) - widths[1] :] = vector[widths[0]]


def every_other(xp, x):
    whole = m(x).copy()
    rows, columns = whole.shape
    strides = (2 * columns * x.itemsize, x.itemsize)
    return xp.lib.stride_tricks.as_strided(whole, ((rows + 1) // 2, columns), strides)


CALLS = {
    **{
        f"{name} {order}": lambda xp, x, name=name, order=order: laid_out(
            getattr(xp, name)(turned(x), order=order)
        )
        for name in ("array", "asarray", "copy")
        for order in "CFAK"
    },
    "asfortranarray": lambda xp, x: laid_out(xp.asfortranarray(x)),
    "block F": lambda xp, x: laid_out(xp.block([xp.asfortranarray(m(x))] * 2)),
    "broadcast_arrays": lambda xp, x: xp.broadcast_arrays(x, x[None], subok=True),
    "c_ stacks": lambda xp, x: xp.c_[x, other(xp, x)],
    "choose from a vector": lambda xp, x: xp.choose(xp.asarray([1, 9, 0]), v(x), mode="wrap"),
    "einsum view": lambda xp, x: xp.einsum("ij->ji", m(x), dtype="complex64"),
    "einsum F": lambda xp, x: laid_out(xp.einsum("ij,kj", m(x), m(x)[:2], order="F")),
    "fft.fftn repeated": lambda xp, x: xp.fft.fftn(m(x).astype("c8"), (3, 2, 4), (0, 1, 0)),
    "fft.irfftn repeated": lambda xp, x: xp.fft.irfftn(m(x).astype("c8"), (3, 2, 4), (0, 1, 0)),
    "fft.fftshift repeated": lambda xp, x: xp.fft.fftshift(m(x), (0, 0)),
    "kaiser": lambda xp, x: (xp.kaiser(x.size, 4), xp.kaiser(5, 200)),
    "lib as_strided": every_other,
    "linalg.diagonal": lambda xp, x: xp.linalg.diagonal(m(x), offset=-1),
    "linalg.matrix_power": lambda xp, x: xp.linalg.matrix_power(a=m(x)[:2, :2], n=2),
    "matmul axes": lambda xp, x: xp.matmul(x, x, axes=[(0, -1), (-1, 0), (1, 0)]),
    "meshgrid views": lambda xp, x: xp.meshgrid(m(x)[:, 0], m(x)[0], copy=False),
    "pad function": lambda xp, x: xp.pad(m(x), (1, 2), fill_ends, value=1),
    "place": after(lambda xp, x: xp.place(x, xp.arange(x.size) % 3 != 1, v(x)[:3].copy())),
    "r_ settings": lambda xp, x: (xp.r_["-1", m(x), m(x)], xp.r_["0,3,1", v(x), v(x)]),
    "ravel broadcast": lambda xp, x: xp.ravel(xp.broadcast_to(x[None], (2, *x.shape)).T, "K"),
    "repeat booleans": lambda xp, x: xp.repeat(x, True),
    "row_stack": row_stack,
}

READING = {
    "asarray_chkfinite": lambda xp, x: xp.asarray_chkfinite(x),
    "ndenumerate": lambda xp, x: list(xp.ndenumerate(x)),
    "trim_zeros": lambda xp, x: [xp.trim_zeros(xp.pad(v(x), 2), ends) for ends in ("f", "b", "FB")],
}

ON_HOST = {"mask_indices": lambda xp, x: xp.mask_indices(x.size, xp.triu, 1)}

FACTORISATIONS = {
    "linalg.matrix_rank vector": lambda xp, x: xp.asarray(xp.linalg.matrix_rank(x[0])),
    "linalg.qr raw": lambda xp, x: xp.linalg.qr(x, "raw"),
    "linalg.solve": lambda xp, x: xp.linalg.solve(a=x, b=xp.linalg.inv(a=x)),
    "linalg.svd hermitian": lambda xp, x: xp.linalg.svd(xp.tril(x), hermitian=True).S,
    "linalg.tensorinv": lambda xp, x: xp.linalg.tensorinv(x.reshape(4, 2, 2), 1),
    "linalg.tensorsolve": lambda xp, x: xp.linalg.tensorsolve(x.reshape(2, 4, 2), x[0], (0, 2)),
}

# In test_shapes.py. The first computes nothing, and NumPy 2.1 lacks the others.
TESTED_APART = {"einsum_path", "matvec", "vecmat"}
