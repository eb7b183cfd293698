"""What has to be known of some of NumPy's functions, by their names. Methods begin with a dot."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


CREATING = _names(
    """arange empty eye full identity indices linspace ones tri zeros
    fft.fftfreq fft.rfftfreq"""
)
"""These run on the device though they are given no array."""

DESCRIBING = _names(
    """can_cast common_type iscomplexobj isrealobj isscalar iterable ndim result_type shape size"""
)
"""These look at shapes and dtypes, and at no values."""

NUMPY_S = _names(
    """array2string array_repr array_str base_repr binary_repr format_float_positional
    format_float_scientific from_dlpack frombuffer isfortran min_scalar_type require save savetxt
    savez savez_compressed einsum_path poly polyadd polyder polydiv polyint polymul polysub roots
    linalg.eig linalg.eigvals .dump .dumps .tofile"""
)
"""These belong on the host, or mean something else on a device."""

WRITING = _names("copyto fill_diagonal nan_to_num place put put_along_axis putmask at")
VIEWING = _names("array_split dsplit hsplit split vsplit")
"""With both these, an array on the host that is the first argument has to stay where it is."""

KEEPING_ALL = _names(
    "atleast_1d atleast_2d atleast_3d broadcast_arrays may_share_memory shares_memory"
)
"""With these, each has to."""

WITHOUT_OUT = _names(
    """average bincount broadcast_arrays einsum gradient histogram histogram2d insert interp ix_
    meshgrid piecewise put putmask place put_along_axis select where"""
)
"""In other functions, an array from the third place on may be the output."""

READING_TEXT = _names("fromiter fromstring genfromtxt loadtxt")
"""Their floats are Python's, and get the default dtype."""
READING_DATA = _names("fromfile frombuffer load")
"""Their numbers keep the dtype that they were stored in."""
COPYING = _names("array copy") | READING_TEXT | READING_DATA - {"frombuffer"}
"""Their results share no memory with an argument, whatever kind of object that is."""

MOVING = _names(
    """as_strided broadcast_to diagonal expand_dims flip item may_share_memory moveaxis ravel
    reshape searchsorted shares_memory sliding_window_view squeeze swapaxes take transpose"""
)
"""By the last part of their names, those that compute no float and may read only a few."""

GIVING_BOOLEANS = _names("allclose array_equal array_equiv")
UNIT_DRAWS = _names("rand random random_sample ranf sample")
"""Their numbers are below 1."""

# These are for a device with no doubles, and go by the last part of a name.

GIVING_DOUBLES = _names(
    "bincount corrcoef cov float_power histogram2d histogramdd interp polyfit sort_complex vander"
)
PROMOTING = (
    dict.fromkeys(_names("array average block c_ column_stack concat concatenate"), slice(1))
    | dict.fromkeys(_names("dstack hstack multi_dot r_ stack vstack"), slice(1))
    | dict.fromkeys(
        """append convolve correlate cross dot inner kron linspace lstsq nanpercentile nanquantile
        outer percentile polyval quantile solve tensordot trapezoid vdot""".split(),
        slice(2),
    )
    | dict.fromkeys(("choose", "einsum", "select", "where"), slice(1, None))
    | {"clip": slice(3)}
)
"""The arguments in these places decide the dtype together. Of most others, the first does."""
TAKING_NUMBERS_FOR_ARRAYS = _names("append convolve correlate dot inner kron outer tensordot vdot")
"""To these, one of Python's numbers has 64 bits."""
FOLLOWING_THE_SECOND = _names("extract full") | {"compress"}
SCALING = _names("assignment divide fill full full_like linspace multiply setitem")
BOUNDING = _names("clip fmax fmin maximum minimum")
TELLING_FROM_ONE = BOUNDING | _names("greater greater_equal less less_equal subtract")

# The rest are for CuPy, which takes no list for an array, and gives arrays for scalars.

JOINING = _names(
    """column_stack concat concatenate dstack hstack linalg.multi_dot ravel_multi_index
    stack vstack"""
)
"""Their first argument is a sequence of arrays."""

ARRAY_COUNTS = (
    dict.fromkeys(CREATING | _names("array asanyarray asarray block c_ histogramdd r_ select"), 0)
    | dict.fromkeys(
        """allclose append array_equal choose convolve copyto correlate cross digitize dot inner
        isclose isin kron linalg.lstsq linalg.solve matmul outer polyfit polyval searchsorted
        take tensordot vdot .choose .dot .searchsorted .take""".split(),
        2,
    )
    | dict.fromkeys(("interp", "putmask", "where"), 3)
    | dict.fromkeys(("broadcast_arrays", "einsum", "ix_", "meshgrid"), 64)
)
"""How many of the first arguments are arrays, where that is not one."""

KEEPING_AXES = CREATING | _names(
    """array asanyarray asarray astype broadcast_to copy empty_like full_like ones_like reshape
    squeeze transpose zeros_like .astype .copy .reshape .squeeze .transpose .view .real .imag"""
)
"""A result of theirs with no axes is an array, and no scalar."""

IN_PLACE = _names(".fill .partition .sort")
GIVING_READ_ONLY = _names(
    "broadcast_to diag diagonal lib.stride_tricks.sliding_window_view linalg.diagonal .diagonal"
)
"""A result of theirs that is a view cannot be written to."""

GIVING_TUPLES = _names("atleast_1d atleast_2d atleast_3d broadcast_arrays gradient meshgrid")
