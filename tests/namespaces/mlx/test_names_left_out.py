"""Every public name of NumPy's or CuPy's is on the namespace, or is listed here with a reason."""

from operator import attrgetter

import numpy as np
import pytest

from support import namespace_or_skip

xp = namespace_or_skip("mlx")

HOMES = ["", "fft", "linalg", "random", "random.Generator", "random.RandomState", "ndarray"]
HOMES += ["exceptions", "lib.stride_tricks"]
HOMES_IN_PART = ["lib", "polynomial", "polynomial.polynomial", "polynomial.polyutils", "testing"]
"""Of these, the namespace has what NumPy and CuPy share."""

NUMPY_S = {
    "MLX holds numbers of up to 64 bits a part, and no strings, dates, records or objects": """
        ScalarType busday_count busday_offset busdaycalendar bytes_ char character clongdouble
        complex256 datetime64 datetime_as_string datetime_data flexible float128 is_busday isnat
        longdouble object_ rec recarray record sctypeDict str_
        strings timedelta64 typecodes void""",
    "The namespace has one array class": "asmatrix bmat ma matrix memmap",
    "It hands out or rearranges host memory": """ctypeslib getbufsize nditer nested_iters
        setbufsize""",
    "Its dtype depends on the values, and a cast to complex does the same on the device": "emath",
    "It is about NumPy's own package": """core f2py fft.test get_include info linalg.test
        random.bit_generator random.mtrand random.test show_runtime test""",
    "NumPy has removed it": """fft.helper linalg.linalg ndarray.itemset ndarray.newbyteorder
        ndarray.ptp ndarray.tostring""",
    "It is new in NumPy 2.6, and CuPy lacks it": "minmax top_k",
}
CUPY_S = {
    "It is about CUDA": """ElementwiseKernel RawKernel RawModule ReductionKernel byte_bounds
        clear_memo cuda disable_experimental_feature_warning fft.config get_default_memory_pool
        get_default_pinned_memory_pool is_available make_aligned_dtype memoize ndarray.cstruct
        ndarray.mdspan ndarray.reduced_view random.MRG32k3a random.Philox4x3210
        random.XORWOW random.get_random_state random.reset_states random.set_random_state""",
    "prismo.fuse, asnumpy, assignment, ufunc.at and the standard's DLPack do this": """fromDlpack
        fuse ndarray.get ndarray.scatter_add ndarray.scatter_max ndarray.scatter_min ndarray.set
        ndarray.toDlpack""",
    "In CuPy it only raises an error": """disp find_common_type get_array_wrap safe_eval
        set_string_function""",
    "NumPy has removed it from there, and it computes no array": """DataSource format_parser
        issctype issubclass_ issubsctype obj2sctype sctype2char who""",
    "NumPy has removed it, for the function": "ndarray.ptp",
}


def names(library, homes):
    """Without what a module merely imports for its own use."""
    found = set()
    for home in homes:
        owner = attrgetter(home)(library) if home else library
        own = {name for name in dir(owner) if name[0] != "_"}
        own -= {"annotations", "cupy", "np", "numpy", "operator"}
        found |= {f"{home}.{name}".lstrip(".") for name in own}
    return found


def listed(reasons):
    return {name for some in reasons.values() for name in some.split()}


def test_numpy_s_names():
    assert names(np, HOMES) - names(xp, HOMES) <= listed(NUMPY_S)


def test_cupy_s_names():
    cupy = pytest.importorskip("cupy")
    theirs = names(cupy, HOMES) | (names(cupy, HOMES_IN_PART) & names(np, HOMES_IN_PART))
    assert theirs - names(xp, HOMES + HOMES_IN_PART) <= listed(CUPY_S)


def test_no_name_is_listed_that_is_there():
    assert not names(xp, HOMES) & (listed(NUMPY_S) | listed(CUPY_S))
