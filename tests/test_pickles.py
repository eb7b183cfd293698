"""What users have stored must open in every later release, on any machine."""

import base64
import copy
import pickle

import numpy as np
import pytest

import prismo

from support import DTYPES, assert_same, namespace_or_skip, run_source, sample

# A device, a transposed int64 array, a float64 array and a dtype, as version 0.1.0 wrote them.
STORED = base64.b64decode(
    "gASVUAEAAAAAAABdlCiMBnByaXNtb5SMBkRldmljZZSTlIwGY3VkYToxlIWUUpSMD3ByaXNtby5fcGlja2xlc5SM"
    "CmxvYWRfYXJyYXmUk5SMFm51bXB5Ll9jb3JlLm11bHRpYXJyYXmUjAxfcmVjb25zdHJ1Y3SUk5SMBW51bXB5lIwH"
    "bmRhcnJheZSTlEsAhZRDAWKUh5RSlChLAUsCSwGGlGgNjAVkdHlwZZSTlIwCaTiUiYiHlFKUKEsDjAE8lE5OTkr/"
    "////Sv////9LAHSUYolDEAEAAAAAAAAAAAAAAAABAACUdJRihZRSlGgJaAxoD0sAhZRoEYeUUpQoSwFLAYWUaBaM"
    "AmY4lImIh5RSlChLA2gaTk5OSv////9K/////0sAdJRiiUMImpmZmZmZuT+UdJRihZRSlGgHjApsb2FkX2R0eXBl"
    "lJOUjAV1aW50OJSFlFKUZS4="
)


def test_stored_values_open():
    xp = namespace_or_skip("mlx")
    device, integers, doubles, dtype = pickle.loads(STORED)
    assert dtype is xp.uint8
    assert device == prismo.Device("cuda:1")
    assert prismo.namespace_of(integers, doubles) is xp
    assert_same((integers, doubles), (np.array([[1], [2**40]]), np.array([0.1])))


def test_without_mlx_they_open_as_numpy_arrays():
    run_source(f"""
        import pickle, sys
        sys.modules["mlx"] = None
        _, integers, doubles, dtype = pickle.loads({STORED!r})
        assert (type(integers).__module__, dtype) == ("numpy", "uint8")
        assert (integers.tolist(), doubles.tolist()) == ([[1], [2**40]], [0.1])
    """)


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_clone_is_whole_and_independent(dtype, clone):
    xp = namespace_or_skip("mlx")
    expected = sample((3, 4), dtype)
    x = xp.asarray(expected)
    twin = clone(x[::-1, 1:])
    assert twin.dtype is x.dtype
    assert_same(twin, expected[::-1, 1:])
    twin[...] = 1
    assert_same(x, expected)


def test_dtypes_and_errors_pickle():
    xp = namespace_or_skip("mlx")
    dtype, error = pickle.loads(pickle.dumps((xp.int8, prismo.BackendUnavailableError("why"))))
    assert xp.ones(1, dtype=dtype).dtype is xp.int8
    assert (type(error), str(error)) == (prismo.BackendUnavailableError, "why")
