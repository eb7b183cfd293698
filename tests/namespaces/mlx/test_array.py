"""The array class: operators, Python habits, and exchange with NumPy, MLX and DLPack."""

import itertools
import math
import operator

import array_api_compat
import numpy as np
import pytest

import prismo

from support import DTYPES, assert_same, namespace_or_skip, sample

xp = namespace_or_skip("mlx")
mx = pytest.importorskip("mlx.core")
engine = pytest.importorskip("prismo.namespaces.mlx._core._engine")

ARITHMETIC = ["add", "sub", "mul", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift"]
COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]


@pytest.mark.parametrize("name", [*ARITHMETIC, *COMPARISONS, "matmul"])
def test_an_operator_takes_any_operand_on_either_side(name):
    apply = getattr(operator, f"__{name}__")
    a, b = np.array([7, 2, 3], "i4"), np.array([2, 2, 5], "i4")
    x = xp.asarray(a)
    scalars = [] if name == "matmul" else [(2, 2), (np.int64(2), np.int64(2))]
    for given, meant in [(xp.asarray(b), b), (b, b), (b.tolist(), b.astype("i8")), *scalars]:
        for result, expected in [
            (apply(x, given), apply(a, meant)),
            (apply(given, x), apply(meant, a)),
        ]:
            assert type(result) is type(x)
            assert_same(result, expected)
    assert_same(apply(x, mx.array(b)), apply(a, b))


@pytest.mark.parametrize("name", [*ARITHMETIC, "matmul"])
def test_an_in_place_operator_changes_the_array_itself(name):
    apply = getattr(operator, f"__i{name}__")
    expected = np.array([[7, 2], [3, 1]])
    x = xp.asarray(expected)
    row = x[0]
    assert apply(x, xp.asarray([[2, 1], [1, 3]])) is x
    assert_same(row, apply(expected, np.array([[2, 1], [1, 3]]))[0])


@pytest.mark.parametrize(
    ("dtype", "other", "error"),
    [
        ("float32", np.ones(3, "f4"), ValueError),
        ("float64", np.ones(3), ValueError),
        ("int32", 0.5, TypeError),
        ("float32", 1j, TypeError),
        ("uint8", 300, OverflowError),
        ("uint64", -1, OverflowError),
        ("float32", "1", TypeError),
    ],
)
def test_an_in_place_operator_keeps_shape_and_dtype_or_raises(dtype, other, error):
    x = xp.ones(1, dtype=dtype)
    with pytest.raises(error):
        x += other
    assert_same(x, np.ones(1, dtype))


def test_a_double_operand_does_not_widen_the_target_of_an_in_place_operator():
    x = xp.ones(1)
    x *= np.array([0.5])
    assert_same(x, np.array([0.5], "f4"))


def test_a_double_appears_only_where_the_caller_brought_one():
    integers, singles = xp.arange(3), xp.ones(3)
    results = [
        *(integers / 2, integers / (integers + 1), xp.mean(integers), xp.var(integers)),
        *(integers * singles, integers * 0.5, xp.sqrt(integers), xp.concat([integers, singles])),
        *(
            singles * np.float64(2),
            np.float64(2) * singles,
            xp.linalg.det(xp.eye(2, dtype=xp.int8)),
        ),
        *(xp.full(1, np.float64(2)), xp.where(integers > 1, np.float64(2), singles)),
    ]
    assert {x.dtype for x in results} == {xp.float32}
    assert (xp.asarray(1j).dtype, (integers * 1j).dtype) == (xp.complex64, xp.complex64)
    assert_same(singles * np.array([0.1]), np.full(3, 0.1))
    assert (np.float64(0.1) == xp.asarray(0.1)).item()


def test_integers_compare_exactly_across_dtypes():
    unsigned, signed = np.array([0, 2**63, 2**53 + 1], "u8"), np.array([-1, 2**63 - 1, 2**53])
    with prismo.no_host_fallback():
        for name in COMPARISONS:
            apply = getattr(operator, name)
            for a, b in [(unsigned, signed), (signed, unsigned), (unsigned, -1), (signed, 2**70)]:
                assert_same(apply(xp.asarray(a), b), apply(a, b))
                assert_same(apply(b, xp.asarray(a)), apply(b, a))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_python_habits(dtype):
    x = xp.asarray([[1.5, 2], [3, 4]], dtype=dtype)
    assert (len(x), x.ndim, x.size, x.shape) == (2, 2, 4, (2, 2))
    assert [row.tolist() for row in x] == x.tolist() == [[1.5, 2], [3, 4]]
    assert (3 in x, 5 in x) == (True, False)
    first = x[0, 0]
    assert (float(first), int(first), complex(first), first.item()) == (1.5, 1, 1.5, 1.5)
    assert (f"{first:.3f}", f"{first}", str(x[1])) == ("1.500", "1.5", "[3. 4.]")
    assert repr(x) == f"Array([[1.5, 2. ],\n       [3. , 4. ]], dtype={dtype})"
    assert (math.floor(first), round(first), round(first, 1)) == (1, 2, 1.5)
    assert_same(divmod(x, 2), divmod(prismo.to_numpy(x), 2))
    assert [10, 20][xp.asarray(1)] == 20
    for refused, error in [
        (lambda: bool(x), ValueError),
        (lambda: float(x), TypeError),
        (lambda: len(first), TypeError),
        (lambda: iter(first), TypeError),
        (lambda: operator.index(first), TypeError),
        (lambda: hash(x), TypeError),
    ]:
        with pytest.raises(error):
            refused()


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_has_one_device_and_one_namespace(dtype):
    x = xp.ones(1, dtype=dtype)
    assert x.device == prismo.device_of(xp)
    assert x.to_device(x.device) is x
    assert x.__array_namespace__(api_version="2023.12") is array_api_compat.array_namespace(x) is xp


def test_another_device_or_version_is_refused():
    x = xp.ones(1)
    for call in (
        x.to_device,
        lambda device: xp.zeros(1, device=device),
        lambda device: xp.eye(1, device=device),
    ):
        with pytest.raises(ValueError, match="its only device"):
            call(prismo.Device("cuda:1"))
    with pytest.raises(ValueError, match="api_version"):
        x.__array_namespace__(api_version="1999.12")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_numpy_gets_a_writable_view_and_to_numpy_a_read_only_view(dtype):
    x = xp.zeros(2, dtype=dtype)
    np.asarray(x)[0] = 9
    assert x.tolist() == [9, 0]
    x[0] = 0
    assert not prismo.to_numpy(x).flags.writeable
    assert np.asarray(x, dtype="i2").dtype == np.int16
    total = np.ones(2)
    total += x + 1
    assert_same((total, np.cos(x)), (np.full(2, 2.0), np.ones(2, dtype)))
    assert np.add(total, 1, out=x) is x
    assert x.tolist() == [3, 3]


def test_mlx_arrays_go_in_and_out_without_sharing_writes():
    raw = mx.arange(4)
    x = xp.asarray(raw, copy=False)
    out = prismo.native(x[::2])
    raw[0], out[1], x[3] = 7, 8, 9
    assert type(out) is mx.array
    assert (raw.tolist(), out.tolist(), x.tolist()) == ([7, 1, 2, 3], [0, 8], [0, 1, 2, 9])
    assert prismo.native(raw) is raw
    assert_same(prismo.to_numpy(raw), np.array([7, 1, 2, 3], "i4"))
    assert_same(xp.asarray(mx.array([0.1], dtype=mx.float64)), np.array([0.1]))
    assert type(prismo.native(xp.ones(1, dtype=xp.float64))) is np.ndarray


@pytest.mark.parametrize("dtype", DTYPES)
def test_dlpack_both_ways(dtype):
    expected = sample((3, 4), dtype)
    x = xp.from_dlpack(expected[::-1])
    assert_same(np.from_dlpack(x[:, 1:], device="cpu"), expected[::-1, 1:])
    copy = np.from_dlpack(x, device="cpu", copy=True)
    assert not np.shares_memory(copy, prismo.to_numpy(x))
    xp.from_dlpack(x, copy=True)[...] = 0
    assert_same(x, expected[::-1])
    xp.from_dlpack(x)[...] = 0
    assert_same(x, np.zeros_like(expected))
    with pytest.raises(BufferError):
        x.__dlpack__(dl_device=(2, 0))
    with pytest.raises(ValueError, match="always copied"):
        xp.from_dlpack(expected, copy=False)


class ExportsLikeAMac:
    """MLX on a Mac names Metal as its DLPack device, and gives host memory only when asked to."""

    def __init__(self, values):
        self.values = values

    def __dlpack_device__(self):
        return 8, 0

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        if dl_device != (1, 0):
            raise BufferError("NumPy cannot read a Metal buffer")
        return self.values.__dlpack__()


def test_a_host_view_works_with_a_macs_export():
    source = ExportsLikeAMac(np.arange(3.0))
    with pytest.raises(BufferError):
        np.from_dlpack(source)
    assert np.shares_memory(engine.host_view(source), source.values)
    assert_same(xp.from_dlpack(source), source.values)


def test_every_read_goes_through_the_one_host_view(monkeypatch):
    x = xp.ones((1, 1))
    monkeypatch.setattr(engine, "host_view", lambda data: np.full(data.shape, 5, "f4"))
    reads = [prismo.to_numpy(x), np.asarray(x), x.tolist(), x.item(), float(x[0, 0]), np.sum(x)]
    reads += [x.__reduce__()[1][0], prismo.to_numpy(mx.ones(1))]
    assert [np.sum(value) for value in reads] == [5] * len(reads)
    assert "5." in repr(x)


@pytest.mark.parametrize("name", DTYPES)
def test_a_dtype_hashes_compares_with_anything_and_serves_numpy(name):
    dtype = getattr(xp, name)
    assert xp.ones(1, dtype=name).dtype is xp.result_type(dtype) is dtype
    assert xp.__array_namespace_info__().dtypes()[name] is dtype
    assert {dtype, np.dtype(name)} == {dtype}
    assert dtype == np.dtype(name).type == np.ones(1, dtype).dtype == dtype == str(dtype)
    for other in (None, 0, "a,b(", object, xp.ones(2), np.ones(2), mx.float16, np.floating):
        assert (dtype == other) is False
    assert sum(dtype == getattr(xp, other) for other in DTYPES) == 1


def test_limits_name_the_namespaces_own_dtypes():
    assert xp.finfo(xp.complex128).dtype is xp.float64
    assert xp.iinfo(xp.ones(1, dtype=xp.uint8)).dtype is xp.uint8


def test_can_cast_and_result_type_follow_the_standards_table():
    strict = namespace_or_skip("strict")
    for a, b in itertools.product(DTYPES, repeat=2):
        try:
            expected = strict.result_type(getattr(strict, a), getattr(strict, b))
        except TypeError:
            continue
        assert getattr(strict, xp.result_type(getattr(xp, a), getattr(xp, b)).name) == expected
        assert xp.can_cast(getattr(xp, a), getattr(xp, b)) == (expected == getattr(strict, b))
