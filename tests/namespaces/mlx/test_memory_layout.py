"""Strides, flags, bases and flat iterators, beside NumPy's."""

import io
import itertools
import pickle

import numpy as np
import pytest

from support import assert_same, namespace_or_skip, sample

xp = namespace_or_skip("mlx")
VIEWS = [
    *("x", "x[...]", "x.T", "x[1]", "x[:, ::-2]", "x[:1]", "x[:, :1]", "x[:, None]", "x.ravel()"),
    *("x.reshape(2, 12)[:, 3:]", "x[::2].T", "x[1, 2, ...]", "x.real", "x.imag[1:]", "x[1:, 1::2]"),
    *("xp.broadcast_to(x[0], (2, 6))", "x.diagonal()", "x.view('uint8')[:, 3::8]"),
]
FLAGS = "C F W A O X FNC FORC B CA C_CONTIGUOUS WRITEABLE".split()
pytestmark = pytest.mark.parametrize("dtype", ["complex64", "complex128"])


def views(xp, dtype):
    x = xp.array(sample((4, 6), dtype))
    # A view of doubles in another dtype has a base of its own.
    lines = VIEWS[: -1 if dtype == "complex128" else None]
    return x, [eval(view, {"x": x, "xp": xp}) for view in lines]


@pytest.mark.filterwarnings("ignore:numpy.isfortran is deprecated")
def test_strides_flags_and_bases(dtype):
    def program(xp):
        x, arrays = views(xp, dtype)
        flags = [[y.flags[name] for name in FLAGS] for y in arrays]
        words = [(repr(y.flags), y.flags.c_contiguous, xp.isfortran(y)) for y in arrays]
        return [y.strides for y in arrays], flags, words, [y.base is x for y in arrays], x.base

    for ours, theirs in zip(program(xp), program(np), strict=True):
        assert ours == theirs


@pytest.mark.parametrize("name", ["shares_memory", "may_share_memory"])
def test_which_arrays_share_memory(name, dtype):
    def program(xp, shares):
        x, arrays = views(xp, dtype)
        arrays += [x.copy(), x[:0], x[0, 0], [1], np.ones(2)]
        found = [shares(a, b) for a, b in itertools.permutations(arrays, 2)]
        host = np.asarray(x[1:, ::2])
        return found + [shares(y, host) for y in arrays]

    expected = program(np, getattr(np, name))
    assert program(xp, getattr(xp, name)) == program(xp, getattr(np, name)) == expected


@pytest.mark.parametrize("index", range(len(VIEWS) - 1))
@pytest.mark.filterwarnings("ignore:Setting the shape:DeprecationWarning")
def test_setting_the_shape(index, dtype):
    def program(xp):
        x, arrays = views(xp, dtype)
        try:
            arrays[index].shape = (1, -1)
        except AttributeError:
            return (np.False_,)
        x[...] = xp.arange(24).reshape(x.shape)
        arrays[3][1:] = 0
        return x, *arrays

    assert_same(program(xp), program(np))


def test_an_array_that_is_made_read_only(dtype):
    x = xp.ones((2, 3), dtype=dtype)
    earlier = x[0]
    x.flags.writeable = False
    for line in (
        *("x[0] = 2", "x += 1", "x.T[0] = 2", "x.fill(2)", "x.sort()", "xp.add(x, 1, out=x)"),
        *("np.asarray(x)[0] = 2", "x.real[0] = 2", "x.flat[0] = 2", "x[0].setflags(write=True)"),
    ):
        with pytest.raises(ValueError, match=r"read-only|(?i:writ)"):
            exec(line, {"x": x, "xp": xp, "np": np})
    assert xp.all(x == 1)
    earlier[0], later = 5, x[1]
    x.setflags(write=True)
    later.flags["W"] = True
    later[0] = x.copy()[0, 0] + 1
    assert x[:, 0].tolist() == [5, 6]
    with pytest.raises(KeyError, match="no flag"):
        x.flags["c"]


@pytest.mark.parametrize(
    "wanted", [None, "C", "F", "W", "O", ["c", "owndata"], ["F", "W"], ["A", "E"]]
)
def test_require_copies_only_if_it_must(wanted, dtype):
    def program(xp):
        x, arrays = views(xp, dtype)
        found = [xp.require(y, None, wanted) for y in arrays]
        return [(xp.shares_memory(x, y), y.flags.c_contiguous, y.tolist()) for y in found]

    assert program(xp) == program(np)
    with pytest.raises(ValueError, match="both"):
        xp.require(xp.ones(2), dtype, "CF")


def test_flat_iterators_and_broadcast(dtype):
    def program(xp):
        x, _ = views(xp, dtype)
        flat, pairs = x.T.flat, xp.broadcast(x[:2, :1], x[0, :3])
        seen = [isinstance(flat, xp.flatiter), next(flat), next(flat), flat.index, flat.coords]
        seen += [len(list(flat))]
        flat[-1], flat[[1, 2]] = 7, 8
        seen += [flat[5], (x.T.flat == 8).tolist(), flat[2:5].tolist()]
        seen += [pairs.shape, pairs.nd, pairs.size, pairs.numiter, list(pairs), pairs.index]
        pairs.reset()
        return [*seen, next(pairs), x.tolist()]

    assert program(xp) == program(np)


def test_bytes_and_files(dtype, tmp_path):
    for own in (dtype, "int16", "float32"):
        theirs = sample((2, 3), own)
        x = xp.asarray(theirs)
        assert x.T.byteswap().tobytes() == theirs.T.byteswap().tobytes()
        assert x[0, 0].byteswap().tobytes() == theirs[0, 0].byteswap().tobytes()
        with pytest.raises(TypeError, match="byteswap"):
            x.view(theirs.dtype.newbyteorder())
        assert xp.asarray(theirs.T).strides == theirs.T.strides
        assert bytes(x.T) == bytes(theirs.T)
        x.T.tofile(tmp_path / "raw")
        assert (tmp_path / "raw").read_bytes() == theirs.T.tobytes()
        assert pickle.loads(x.T.dumps()).strides == pickle.loads(theirs.T.dumps()).strides
        x.dump(tmp_path / "pickle")
        x.dump(file := io.BytesIO())
        for stored in (x.dumps(), file.getvalue(), (tmp_path / "pickle").read_bytes()):
            assert_same(pickle.loads(stored), theirs)
        assert x.byteswap(inplace=True) is x
        assert x.tobytes() == theirs.byteswap().tobytes()


def test_a_new_array_in_fortran_s_order_owns_its_memory(dtype):
    x = xp.ones((2, 3), dtype="complex64")
    for new in (x.copy("F"), x.T * 2, xp.zeros((2, 3), order="F"), xp.random.randn(2, 3)):
        assert new.flags.owndata
        assert new.T[0].base is new
    x = xp.ones((2, 3), dtype=dtype)
    assert xp.einsum("ij->ji", x).base is x
