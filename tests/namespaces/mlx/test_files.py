"""Reading and writing files and buffers, beside NumPy's own readers and writers."""

import io
import pickle

import numpy as np
import pytest

import prismo

from support import DTYPES, assert_same, namespace_or_skip, sample

xp = namespace_or_skip("mlx")


def assert_ours(actual, expected):
    assert isinstance(actual, xp.ndarray)
    assert_same(actual, expected)


def written(write, *args, **options):
    file = io.BytesIO()
    write(file, *args, **options)
    file.seek(0)
    return file


@pytest.mark.parametrize("dtype", [*DTYPES, "float16"])
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 4)])
def test_each_library_loads_what_the_other_saved(shape, dtype):
    values = sample(shape, dtype)
    assert_same(np.load(written(xp.save, xp.flip(xp.asarray(values)).T)), np.flip(values).T)
    assert_ours(xp.load(written(np.save, values)), values)


def test_stored_doubles_keep_every_digit_in_either_byte_order():
    values = np.array([1 + 2**-40, 1e300])
    assert_ours(xp.load(written(np.save, values)), values)
    assert_ours(xp.load(written(np.save, values.astype(">f8"))), values)
    assert_ours(xp.load(written(np.save, np.arange(3, dtype=">i4"))), np.arange(3, dtype="i4"))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_stored_fortran_order_is_kept(dtype):
    values = np.asfortranarray(sample((2, 3), dtype))
    x = xp.load(written(np.save, values))
    x.T.reshape(-1)[1] = values.T.reshape(-1)[1] = 99
    assert_ours(x, values)


@pytest.mark.parametrize("name", ["savez", "savez_compressed"])
def test_an_archive_gives_the_namespace_s_arrays_by_every_way_in(name, tmp_path):
    a, b = sample((2, 3), "float32"), sample(4, "int8")
    getattr(xp, name)(tmp_path / "some", xp.asarray(a), b=xp.asarray(b))
    with xp.load(tmp_path / "some.npz") as archive:
        assert sorted(archive.files) == sorted(archive) == ["arr_0", "b"]
        assert_ours(archive["arr_0"], a)
        for found in (archive.f.b, archive.get("b"), dict(archive.items())["b"]):
            assert_ours(found, b)
        assert all(isinstance(x, xp.ndarray) for x in archive.values())
        with pytest.raises(KeyError):
            archive["c"]
    assert archive.zip is None


@pytest.mark.parametrize(
    "values",
    [np.array(["a", "bc"]), np.array(["2020-01"], "M8"), np.ones(2, "i4,f8"), np.array([{}, 1])],
)
def test_what_the_namespace_cannot_hold_stays_a_numpy_array(values):
    archive = xp.load(written(xp.savez, other=values, x=xp.ones(1)), allow_pickle=True)
    assert type(archive["other"]) is np.ndarray
    assert archive["other"].tolist() == values.tolist()


def test_pickles_load_only_when_they_are_allowed():
    stored = pickle.dumps(np.arange(3))
    assert_ours(xp.load(io.BytesIO(stored), allow_pickle=True), np.arange(3))
    for file in (io.BytesIO(stored), written(xp.save, {"a": 1})):
        with pytest.raises(ValueError, match="pickle"):
            xp.load(file)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_mapped_file_is_read_and_written_as_its_mode_says(dtype, order, tmp_path):
    values, path = sample((3, 4), dtype).copy(order), tmp_path / "x.npy"
    np.save(path, values)
    reader, private, writer = (xp.load(path, mode) for mode in ("r", "c", "r+"))
    with pytest.raises(ValueError, match="read-only"):
        reader[0] = 99
    before = reader + 0
    private[0] = 99
    assert private[0, 1] == 99
    assert_same((np.load(path), before), (values, values))
    writer[1] += 1
    values[1] += 1
    assert_ours(reader, values)
    assert_same(np.load(path), values)


def test_a_mapped_file_is_read_only_where_it_is_used(tmp_path):
    mx = pytest.importorskip("mlx.core")
    np.save(tmp_path / "x.npy", np.ones((1024, 1024), "f4"))
    prismo.synchronize()
    mx.reset_peak_memory()
    start = mx.get_active_memory()
    assert xp.load(tmp_path / "x.npy", "r")[5].sum() == 1024
    assert mx.get_peak_memory() - start < 2**20


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("dtype", ["uint8", "float32", "complex64", "float64"])
def test_an_array_and_its_buffer_see_each_other_s_writes(dtype, fused):
    def step(x):
        before = x * 2
        x[1:] += x[:-1]
        return before

    values = sample(6, dtype)
    buffer = bytearray(b"?" + values.tobytes())
    x, theirs = (library.frombuffer(buffer, dtype, 5, 1) for library in (xp, np))
    values = values[:5]
    theirs[0] = values[0] = 9
    before = (prismo.fuse(step, min_size=0) if fused else step)(x)
    assert_same((before, theirs), (step(values), values))
    assert_ours(x, values)


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [
        *[(bytes, dtype) for dtype in ("u1", "f4", "f8")],
        (lambda data: memoryview(bytearray(data)).toreadonly(), "f4"),
        *[(bytearray, dtype) for dtype in (">i2", ">f8")],
    ],
)
def test_a_write_that_cannot_reach_the_buffer_raises(kind, dtype):
    values = sample(6, dtype)
    x = xp.frombuffer(kind(values.tobytes()), dtype)
    for write in (lambda: x.__iadd__(1), lambda: x[1:].fill(0), lambda: x.reshape(3, 2).sort()):
        with pytest.raises(ValueError, match="read-only"):
            write()
    with pytest.raises(ValueError, match=r"writable|WRITEABLE"):
        x.setflags(write=True)
    assert x.tolist() == values.tolist()
    assert x.copy().__iadd__(1)[0] == values[0] + 1


def test_raw_bytes_mean_what_they_do_to_numpy(tmp_path):
    values = np.array([0.1, 1e300, 3])
    values.tofile(tmp_path / "raw")
    assert_ours(xp.frombuffer(values.tobytes()), values)
    assert_ours(xp.fromfile(tmp_path / "raw"), values)
    assert_ours(xp.fromfile(tmp_path / "raw", xp.int32, 2, offset=4), values.view("i4")[1:3])
    assert_ours(xp.frombuffer(xp.asarray(values), "u1"), values.view("u1"))
    assert xp.frombuffer(b"\0\xff\2", bool).sum() == 2
    with pytest.raises(ValueError, match="multiple"):
        xp.frombuffer(b"abc", "i2")


def test_text_gives_float32_unless_a_dtype_is_asked_for(tmp_path):
    path, values = tmp_path / "text", np.array([0.1, 1_700_000_001])
    path.write_text("0.1 1700000001")
    readers = [
        lambda *dtype: xp.loadtxt(path, *dtype),
        lambda *dtype: xp.genfromtxt(path, *dtype),
        lambda *dtype: xp.fromfile(path, *dtype, sep=" "),
        lambda *dtype: xp.fromstring(path.read_text(), *dtype, sep=" "),
    ]
    for read in readers:
        with prismo.no_host_fallback(allow_conversion=False):
            x = read()
        assert_ours(x, values.astype("f4"))
        assert_ours(read(xp.float64), values)
        assert_ours(read(float), values)


def test_the_options_of_the_text_readers_are_numpy_s():
    lines = ["a,b,c", "1,2,3", "# no data", "4,,6"]
    a, c = xp.loadtxt(
        lines, int, delimiter=",", skiprows=1, usecols=xp.asarray([0, 2]), unpack=True
    )
    assert_same((a, c), (np.array([1, 4]), np.array([3, 6])))
    table = xp.genfromtxt(lines, delimiter=",", skip_header=1, converters={0: lambda s: -float(s)})
    assert_ours(table, np.float32([[-1, 2, 3], [-4, np.nan, 6]]))
    assert_ours(xp.genfromtxt(["1 2"], dtype=None), np.array([1, 2]))
    assert_ours(xp.genfromtxt(["1.5 2.5"], dtype=None), np.float32([1.5, 2.5]))
    records = xp.genfromtxt(lines, delimiter=",", names=True)
    assert (type(records), records["c"].tolist()) == (np.ndarray, [3, 6])
    assert xp.genfromtxt(lines[1:], delimiter=",", usemask=True).count() == 5
    with pytest.raises(ValueError, match="convert"):
        xp.loadtxt(lines, delimiter=",")


def test_text_is_written_as_numpy_writes_it():
    values, options = sample((2, 3), "float32"), {"fmt": "%.2f", "delimiter": ";", "header": "h"}
    ours = written(xp.savetxt, tuple(xp.asarray(values)), **options)
    assert ours.read() == written(np.savetxt, values, **options).read()


def test_files_are_explicit_reads_and_need_no_host_route():
    with prismo.no_host_fallback(allow_conversion=False):
        x = xp.arange(3.0)
        assert xp.load(written(xp.save, x)).tolist() == [0, 1, 2]
        assert xp.load(written(xp.savez, x=[x, x]))["x"].shape == (2, 3)
        assert xp.loadtxt(written(xp.savetxt, x)).tolist() == [0, 1, 2]
        with pytest.raises(prismo.HostFallbackError, match="float64"):
            xp.load(written(np.save, np.ones(2)))
