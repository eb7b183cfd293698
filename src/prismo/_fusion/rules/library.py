"""The functions that the library always carries out itself, and what each reads and writes.

None runs other code or touches other arrays, so work that has nothing to do with its arguments
stays pending. A call that passes anything but arrays, numbers, texts and short lists of them
finishes all work.
"""

from .registry import ANY_NUMBER, Role, declare

# These take an output only by keyword, if at all.
declare(
    """append argpartition argsort argwhere array_equal ascontiguousarray average bincount convolve
    corrcoef correlate cov cumulative_prod cumulative_sum delete diag digitize extract flatnonzero
    histogram histogram2d histogramdd identity indices inner insert interp isin ix_ kron lexsort
    nonzero partition ravel_multi_index searchsorted sinc sort trapezoid
    block ediff1d logspace polyfit tri tril_indices triu_indices unwrap vander
    unique unique_all unique_counts unique_inverse unique_values unravel_index vdot
    fft.fftfreq fft.fftshift fft.ifftshift fft.rfftfreq
    linalg.cholesky linalg.det linalg.eig linalg.eigh linalg.eigvals linalg.eigvalsh
    linalg.inv linalg.lstsq linalg.matmul linalg.matrix_power linalg.matrix_rank linalg.multi_dot
    linalg.pinv linalg.qr linalg.slogdet linalg.solve linalg.svd linalg.svdvals linalg.tensordot""",
    Role.COMPUTE,
)
declare("around median nanargmax nanargmin nanmax nanmedian nanmin", Role.COMPUTE, 2)
declare("compress cumprod cumsum nanmean nanstd nansum nanvar percentile quantile", Role.COMPUTE, 3)
declare(
    """fft.fft fft.fft2 fft.fftn fft.hfft fft.ifft fft.ifft2 fft.ifftn fft.ihfft fft.irfft
    fft.irfft2 fft.irfftn fft.rfft fft.rfft2 fft.rfftn""",
    Role.COMPUTE,
    4,
)
declare("trace", Role.COMPUTE, 5)
declare("copyto fill fill_diagonal place put put_along_axis putmask", Role.WRITE)
declare("array_split diagonal dsplit hsplit rot90 split unstack vsplit", Role.VIEW)

IN_PLACE_METHODS = frozenset(("partition", "sort"))
"""Unlike the functions of these names, they write to their array."""
OF_UFUNCS = {
    "accumulate": (Role.COMPUTE, 3),
    "at": (Role.WRITE, 3),
    "outer": (Role.COMPUTE, 2),
    "reduce": (Role.COMPUTE, 3),
    "reduceat": (Role.COMPUTE, 4),
}
"""The role and the inputs of each method of a ufunc that has no rule for it."""
DRAWING = {"random": 2, "standard_normal": 2} | dict.fromkeys(
    """binomial choice exponential integers lognormal normal poisson rand randint randn
    random_sample uniform""".split(),
    ANY_NUMBER,
)
"""The inputs of a generator's methods that give new random numbers."""
OVERWRITING = frozenset(("out", "overwrite_input"))
"""The keywords with which a function writes to an argument."""


def is_generator(cls: type) -> bool:
    """Whether it is one of `numpy.random`'s, which is not imported to find that out."""
    is_named = cls.__name__ in ("Generator", "RandomState")
    return is_named and cls.__module__.startswith("numpy.random.")
