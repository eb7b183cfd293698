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

# Two generators: seed 2**64 - 1 on MLX after two draws, and seed 7 on cuda:99 after 2**40.
STORED_GENERATORS = base64.b64decode(
    "gASVZgAAAAAAAABdlCiMD3ByaXNtby5fcGlja2xlc5SMDmxvYWRfZ2VuZXJhdG9ylJOUign//////////wBLAowD"
    "bWx4lIWUh5RSlGgDSweKBgAAAAAAAYwHY3VkYTo5OZSMBGN1cHmUhpSHlFKUZS4="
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


def test_stored_generators_go_on_where_they_stopped():
    xp = namespace_or_skip("mlx")
    on_mlx, on_cuda = pickle.loads(STORED_GENERATORS)
    values = on_mlx.bits(5)
    assert prismo.namespace_of(values) is xp
    assert_same(values, prismo.random.bits(5, seed=2**64 - 1, counter=2))
    assert_same(on_cuda.bits(5), prismo.random.bits(5, seed=7, counter=2**40))


def test_without_their_backends_generators_go_on_with_numpy():
    run_source(
        f"""
        import pickle, sys
        sys.modules["mlx"] = sys.modules["cupy"] = None
        generators = pickle.loads({STORED_GENERATORS!r})
        import prismo
        for rng, seed, counter in zip(generators, (2**64 - 1, 7), (2, 2**40), strict=True):
            values, expected = rng.bits(5), prismo.random.bits(5, seed=seed, counter=counter)
            assert (type(values).__module__, values.tolist()) == ("numpy", expected.tolist())
        """,
        PYTHONWARNINGS="error",
    )


def test_a_generator_on_a_gpu_names_it_and_then_its_library(two_gpus, monkeypatch):
    stored = pickle.dumps(prismo.random.Generator(1, xp="cuda:1"))
    assert "'cuda:1'" in repr(pickle.loads(stored))
    monkeypatch.setattr("cupy.cuda.runtime.getDeviceCount", lambda: 1)
    assert "'cupy'" in repr(pickle.loads(stored))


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
