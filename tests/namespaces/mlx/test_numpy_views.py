"""``np.asarray(x)`` is a view: each side sees what the other writes, and nothing else changes."""

import ctypes
import gc
import threading
import weakref

import numpy as np
import pytest
from scipy import ndimage

import prismo

from support import assert_same, namespace_or_skip, sample

xp = namespace_or_skip("mlx")
mx = pytest.importorskip("mlx.core")
loans = pytest.importorskip("prismo.namespaces.mlx._core._loans")

VIEWS = [
    *("x", "x[1]", "x[::-1, 1::2]", "x.T", "x.reshape(2, -1)[1]", "x[1:].T[::2]", "x[2, 1, ...]"),
    *("x.real", "x[:, None]", "x.ravel()[5::3]", "x[1:].view('uint8')[:, ::8]"),
]


@pytest.mark.parametrize("dtype", ["bool", "int16", "float32", "complex64", "float64"])
@pytest.mark.parametrize("view", VIEWS)
def test_writes_go_both_ways(view, dtype):
    def program(xp):
        x = xp.asarray(sample((4, 6), dtype))
        row, before, pending = x[2], x.copy(), x + x
        theirs = np.asarray(eval(view))
        theirs[...] = 1
        seen = [x.copy(), row.copy(), x + x, x[[2, 0]]]
        x[1:3] = 0
        x[[3, 3], [1, 1]] = [0, 1]
        x[0] *= x[3]
        return before, pending, *seen, theirs.copy(), np.array(theirs.strides), x, row

    assert_same(program(xp), program(np), rtol=1e-6)


@pytest.mark.parametrize("per_visit", [0, 1 << 20])
@pytest.mark.parametrize("seed", range(40))
def test_random_programs_that_take_and_drop_views(seed, per_visit, monkeypatch):
    monkeypatch.setattr(loans, "_PER_VISIT", per_visit)
    steps = """
        held.append(np.asarray(v)); held.clear(); del held[:1]; np.asarray(v)[...] = n
        for h in held[:1]: h += 1
        v[...] = n; v += 1; x *= -1; x[[1, 1], n % 6] = [n, -n]; x[x.real > 3] = 0; x[0] = x[1]
        seen.append(v.copy()); seen.append(x.sum()); seen.append(x[[3, 0]]); x.imag[1] = n
        seen.append(prismo.to_numpy(v) if xp is not np else v.copy()); seen.append(x[1, 2])
        seen += [h.copy() for h in held]; seen.append(xp.broadcast_to(x[1], (2, 6)) * 1)"""
    steps = [step.strip() for step in steps.strip().replace("\n", ";").split(";")]

    def program(xp):
        rng, x = np.random.default_rng(seed), xp.asarray(np.arange(24, dtype="c8").reshape(4, 6))
        views = [eval(view, {"x": x}) for view in VIEWS[:-1]]
        names = {"xp": xp, "np": np, "prismo": prismo, "x": x, "held": [], "seen": []}
        for n in range(40):
            names |= {"n": n, "v": views[rng.integers(len(views))]}
            exec(rng.choice(steps), names)
        return x, *names["seen"], *views

    assert_same(program(xp), program(np))


def test_scipy_writes_to_an_output():
    a, x = sample((5, 5), "float32"), xp.zeros((5, 5))
    ndimage.uniform_filter(xp.asarray(a), output=x)
    assert_same(x, ndimage.uniform_filter(a))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "line",
    [
        *("np.add(x, 1, out=x) is x", "np.add.at(x, [0, 0], 1)", "np.modf(x, x, None)[0] is x"),
        *("np.copyto(x, 2)", "np.cumsum(x, 0, out=x) is x", "np.cumsum(x, 0, None, x).shape"),
        *("np.putmask(x, x > 0, 0)", "np.place(x, x > 0, [1, 2])", "np.put(x, [1], 5)"),
        *("np.fill_diagonal(x, 9)", "np.transpose(x)[0].fill(1)", "np.real(x).fill(1)"),
        *("np.ravel(x).fill(3)", "np.dot(x + 0, x + 0, out=x) is x", "np.from_dlpack(x).shape"),
        *("np.asarray(x.data).fill(4)", "np.array(x).fill(1)", "np.asarray(x, 'c16').fill(1)"),
    ],
)
def test_numpy_s_functions_write_where_they_would_to_numpy_s_arrays(line, dtype):
    theirs = sample((3, 3), dtype)
    ours = xp.asarray(theirs)
    assert eval(line, {"np": np, "x": ours}) == eval(line, {"np": np, "x": theirs})
    assert_same(ours, theirs)


def test_a_dlpack_consumer_sees_later_writes():
    x = xp.zeros(3)
    twin, theirs = x.copy(), np.from_dlpack(x, device="cpu")
    x[1] = 5
    assert (theirs.tolist(), twin.tolist()) == ([0, 5, 0], [0, 0, 0])


def test_a_view_of_what_is_read_only_is_read_only():
    for x in (xp.broadcast_to(xp.ones(3), (2, 3)), xp.diagonal(xp.eye(2)), xp.ones(2).imag):
        with pytest.raises(ValueError, match="read-only"):
            np.asarray(x)[...] = 0


def test_indices_that_numpy_changed_are_checked_again():
    x, places = xp.ones(3), xp.arange(3)
    np.asarray(places)[0] = 7
    with pytest.raises(IndexError, match="index 7"):
        x[places]


def test_the_contents_go_back_to_mlx_once_numpy_lets_go():
    x = xp.ones(5)
    part = np.asarray(x)[1:]
    assert (x + 1).shape == (5,)
    memory = weakref.ref(x._loan.memory)
    gc.disable()
    try:
        del part
        assert xp.sum(x) == 5
        assert memory() is None
    finally:
        gc.enable()


def test_converting_one_row_at_a_time_does_not_move_the_whole_each_time(monkeypatch):
    moves, lend = [], loans._lend
    monkeypatch.setattr(loans, "_lend", lambda *args: moves.append(lend(*args)))
    x = xp.zeros((512, 4096))
    for n in range(1, 512):
        x[n] = x[n - 1] + 1
        assert np.asarray(x[n])[0] == n
    assert len(moves) < 16


def test_a_traced_value_cannot_be_written_where_numpy_looks():
    x = xp.zeros(2)

    def total(raw):
        x[...] = xp.asarray(raw) * 2
        return prismo.native(xp.sum(x))

    theirs = np.asarray(x)
    with pytest.raises(prismo.HostFallbackError, match="NumPy has a view"):
        mx.grad(total)(mx.ones(2))
    del theirs
    assert mx.grad(total)(mx.ones(2)).tolist() == [2, 2]


def test_threads_that_convert_while_others_write():
    x = xp.zeros((4, 8), dtype=xp.int32)

    def count(row):
        for n in range(100):
            part = np.asarray(x[row]) if (n + row) % 2 else x[row]
            part += 1

    threads = [threading.Thread(target=count, args=(row,)) for row in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_same(x, np.full((4, 8), 100, "int32"))


@pytest.mark.parametrize(
    ("dtype", "other"), [("float64", "int64"), ("uint64", "float64"), ("complex128", "uint8")]
)
def test_views_between_doubles_and_other_dtypes(dtype, other):
    def program(xp):
        x = xp.arange(12, dtype=dtype).reshape(4, 3)
        bits = x[::-2].view(other)
        before = bits.copy()
        bits[0] = bits[1]
        x[1] *= 2
        return before, bits, x

    assert_same(program(xp), program(np))


@pytest.mark.parametrize("dtype", ["int16", "float64"])
def test_an_array_over_a_buffer(dtype):
    def program(xp):
        buffer = bytearray(128)
        x = xp.ndarray((2, 3), dtype, buffer, 32, (-32, 8))
        x[...] = xp.arange(6).reshape(2, 3)
        buffer[:8] = bytes(8)
        return x + 1, np.array(buffer)

    assert_same(program(xp), program(np))
    with pytest.raises(ValueError, match="read-only"):
        xp.ndarray(2, dtype, bytes(16))[0] = 1
    with pytest.raises(TypeError, match="cannot be subclassed"):
        type("Field", (xp.ndarray,), {})(3)


def test_a_wider_view_of_rows_that_lie_apart():
    def program(xp):
        x = xp.arange(48, dtype="int16").reshape(2, 4, 6)
        wide = x.transpose(1, 0, 2)[::-2, :, 2:].view("int32")
        wide[0] += 1 << 16
        return wide, x

    assert_same(program(xp), program(np))


@pytest.mark.parametrize("dtype", ["int32", "float64"])
def test_an_address_holds_for_as_long_as_the_array(dtype):
    x = xp.ones(4, dtype=dtype)
    address = x.ctypes.data
    x += 1
    ctypes.memset(address, 0, x.itemsize)
    assert x.tolist() == [0, 2, 2, 2]


def test_a_field_is_a_view():
    x = xp.asarray([1 + 2j, 3 + 4j])
    x.setfield(5, xp.float32, 4)
    x.getfield(xp.float32)[0] = 7
    assert x.tolist() == [7 + 5j, 3 + 5j]


@pytest.mark.parametrize("dtype", ["int32", "float64"])
@pytest.mark.parametrize("shape", [(2, 2), (3,), (2, 3)])
def test_resize_works_in_place(dtype, shape):
    x, expected = xp.arange(4, dtype=dtype), np.arange(4, dtype=dtype)
    np.asarray(x)[0] = expected[0] = 9
    x.resize(shape)
    expected.resize(shape, refcheck=False)
    assert_same(x + 1, expected + 1)
    with pytest.raises(ValueError, match="does not own"):
        x[1:].resize(9)


def test_a_masked_array_takes_it_as_an_operand():
    assert (np.ma.array([1, 2], mask=[0, 1]) + xp.arange(3)[1:]).tolist() == [2, None]
