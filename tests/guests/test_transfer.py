import numpy as np
import pytest

import prismo
from prismo import _runtimes

from support import DTYPES, assert_same, namespace_or_skip, sample


def awkward_arrays(dtype):
    values = sample((3, 4), dtype)
    frozen = values.copy()
    frozen.flags.writeable = False
    records = np.zeros(3, [("pad", "u1"), ("value", dtype)])
    records["value"] = values[:, 0]
    return [
        *(values[1, 2, ...], values[1, 2], values[:0], values[::2, 1::2], values[::-1, ::-1]),
        *(values[:1][::-1], values.T, frozen, np.broadcast_to(values[0], (2, 4))),
        *(records["value"], values.astype(values.dtype.newbyteorder(">"))[::-1]),
    ]


@pytest.mark.parametrize("dtype", [*DTYPES, "float16"])
def test_any_numpy_array_goes_there_and_back(guest, dtype):
    for values in awkward_arrays(dtype):
        x = prismo.transfer(values, guest)
        assert (prismo.namespace_of(x), x.dtype) == (guest, getattr(guest, dtype))
        assert_same(prismo.transfer(x, "numpy"), np.array(values, dtype))


@pytest.mark.parametrize("target", ["numpy", "strict", "mlx", "dask", "torch", "jax"])
def test_every_bit_survives_in_both_directions(jax, guest, target):
    xp = namespace_or_skip(target)
    for dtype in DTYPES:
        values = sample((3, 4), dtype)
        if values.dtype.kind in "iu":
            values[0, :2] = np.iinfo(dtype).min, np.iinfo(dtype).max
        elif dtype != "bool":
            values[0] = np.nan, -np.inf, -0.0, 0.1
        for part in (values, values[:0], values[0, 2, ...]):
            with jax.enable_x64(True):
                x = prismo.transfer(part, guest)
                there = prismo.transfer(x, xp)
                back = prismo.transfer(there, guest)
            assert (there is x) == (xp is guest)
            assert (prismo.namespace_of(there), prismo.namespace_of(back)) == (xp, guest)
            assert_same((there, back), (part, part))
            assert prismo.to_numpy(back).tobytes() == part.tobytes()


@pytest.mark.parametrize("target", ["numpy", "strict", "mlx", "dask", "jax"])
def test_any_tensor_can_leave(torch, target):
    xp, values = namespace_or_skip(target), sample((3, 4), "complex64")
    x = torch.asarray(values.copy())
    for tensor, expected in [
        (x.T, values.T),
        (x[1:, 1::2], values[1:, 1::2]),
        (x[0].expand(2, 4), values[[0, 0]]),
        (x[1, 1], values[1, 1]),
        (x[:0], values[:0]),
        (x.conj(), values.conj()),
        (x.conj().imag, -values.imag),
        (x.conj().imag[0, 0], -values.imag[0, 0]),
        (torch.nn.Parameter(x), values),
        (x.clone().requires_grad_() * 2, values * 2),
    ]:
        assert_same(prismo.transfer(tensor, xp), expected)


@pytest.mark.parametrize("source", ["numpy", "strict", "mlx", "torch"])
def test_later_writes_to_the_source_do_not_arrive(guest, source):
    xp = namespace_or_skip(source)
    # JAX keeps only memory that is well aligned, so one size could miss it.
    for size in [*range(1, 20), 1 << 20]:
        x = xp.zeros(size, dtype=xp.float32)
        moved = prismo.transfer(x, guest)
        x[...] = 1
        assert prismo.to_numpy(moved).any() == (xp is guest)


@pytest.mark.parametrize("target", ["numpy", "strict", "mlx", "torch"])
def test_writes_to_the_result_do_not_go_back(guest, target):
    xp, x = namespace_or_skip(target), guest.zeros(64, dtype=guest.float32)
    prismo.transfer(x, xp)[0] = 1
    assert prismo.to_numpy(x).any() == (xp is guest)


def test_between_the_two_the_values_go_by_dlpack(torch, jax, monkeypatch):
    for runtime in _runtimes.GUESTS:
        monkeypatch.setattr(runtime, "to_numpy", lambda *args: pytest.fail("through NumPy"))
    x = prismo.transfer(torch.arange(3, dtype=torch.bfloat16), "jax")
    assert (x.dtype, x.tolist()) == (jax.numpy.bfloat16, [0, 1, 2])
    back = prismo.transfer(x, "torch")
    assert (back.dtype, back.tolist()) == (torch.bfloat16, [0, 1, 2])


@pytest.mark.parametrize("dtype", ["int64", "uint64", "float64", "complex128"])
@pytest.mark.parametrize("source", ["numpy", "mlx", "torch"])
def test_jax_without_64_bits_narrows_nothing(jax, source, dtype):
    x = prismo.transfer(np.ones(2, dtype), namespace_or_skip(source))
    with pytest.raises(TypeError, match=f"{dtype} .* jax_enable_x64"):
        prismo.transfer(x, "jax")


def test_lists_get_the_default_dtype(guest):
    x = prismo.transfer([[0.5, 1]], guest)
    assert (x.dtype, x.tolist()) == (guest.ones(1).dtype, [[0.5, 1]])
    with pytest.raises(TypeError, match="takes an array or numbers"):
        prismo.transfer(["a"], guest)


def test_an_explicit_transfer_is_no_hidden_conversion(guest):
    x = namespace_or_skip("mlx").arange(3)
    with prismo.no_host_fallback(allow_conversion=False):
        assert_same(prismo.transfer(prismo.transfer(x, guest), x), np.arange(3))


def test_to_numpy_shares_memory_unless_it_is_asked_for_a_copy(guest):
    x = guest.ones(3)
    assert np.shares_memory(prismo.to_numpy(x), prismo.to_numpy(x, copy=False))
    prismo.to_numpy(x, copy=True)[0] = 5
    assert x.tolist() == [1, 1, 1]


def test_tensors_that_numpy_cannot_show(torch):
    with pytest.raises(ValueError, match="leave out copy=False"):
        prismo.to_numpy(torch.ones(2, dtype=torch.complex64).conj(), copy=False)
    with pytest.raises(TypeError, match=r"no dtype for torch\.bfloat16"):
        prismo.to_numpy(torch.ones(2, dtype=torch.bfloat16))
    with pytest.raises(ValueError, match="has no values"):
        prismo.transfer(torch.ones(2, device="meta"), "numpy")


def test_jax_arrays_with_no_numbers_are_refused(torch, jax):
    with pytest.raises(TypeError, match="PRNGKey"):
        prismo.transfer(jax.random.key(0), "torch")
    with pytest.raises(jax.errors.TracerArrayConversionError):
        jax.jit(lambda x: prismo.transfer(x, "torch"))(1.0)
