"""Plain NumPy code, which `test_seen.py` runs under `python` and on each device.

    python numpy_programs.py OUTPUT

It pickles the result of each case, or the traceback. On a device the arrays come out as NumPy's.
"""

import collections
import copy
import ctypes
import datetime
import fractions
import functools
import hashlib
import heapq
import importlib
import io
import json
import os
import pickle
import random
import struct
import sys
import traceback
import types
import warnings

import numpy as np
import numpy.linalg as la
from numpy.fft import fft

CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def ramp(*shape):
    return np.arange(float(np.prod(shape))).reshape(shape)


def raised(function, *args):
    try:
        function(*args)
    except Exception as error:
        return type(error).__name__, str(error)
    return None


@case
def every_way_to_import_gives_the_same_functions():
    import numpy
    import numpy.fft as transforms
    from numpy import linalg, zeros
    from numpy.lib.stride_tricks import sliding_window_view

    by_name = importlib.import_module("numpy"), __import__("numpy.linalg")
    assert all(module is np for module in (numpy, *by_name))
    assert (zeros, linalg, la, transforms.fft) == (np.zeros, np.linalg, np.linalg, fft)
    assert sliding_window_view is np.lib.stride_tricks.sliding_window_view
    return (
        np.abs is np.absolute,
        np.__name__,
        np.__version__,
        np.sum.__name__,
        np.add.nin,
        repr(np.sin),
    )


@case
def no_name_is_missing():
    modules = np, np.linalg, np.fft, np.random, np.lib
    x = np.ones((2, 2))
    lacking = [name for name in dir(np.ndarray) if name[0] != "_" and not hasattr(x, name)]
    names = [sorted(name for name in m.__all__ if hasattr(m, name)) for m in modules]
    return names, sorted(set(lacking) - {"itemset", "newbyteorder", "ptp", "tostring"})


@case
def arrays_are_of_numpy_s_class():
    x = np.ones(3)
    match x:
        case np.ndarray():
            matches = True
        case _:
            matches = False
    tests = isinstance(x, np.ndarray), isinstance(x, (list, np.ndarray)), isinstance(x, list)
    classes = type(x) is np.ndarray, type(x) in (list, np.ndarray), issubclass(type(x), np.ndarray)
    return matches, tests, classes, isinstance(np.sin, np.ufunc), isinstance(x.dtype, np.dtype)


@case
def single_dispatch_takes_them_for_numpy_s():
    describe = functools.singledispatch(lambda x: "other")
    describe.register(np.ndarray, lambda x: "array")
    return describe(np.ones(2)), describe(1)


@case
def scalars_are_numbers():
    x, n = ramp(4), np.arange(4)
    total, count = x.sum(), n.sum()
    kinds = isinstance(total, float), isinstance(total, np.floating), isinstance(total, np.ndarray)
    texts = "%d %.2f %s" % (count, total, x[1]), f"{total:6.1f} {count:03d}", str(x.max())  # noqa: UP031
    uses = list(range(count)), "abcd"[n[2]], {2: "two"}[n[2]], [0] * n[3], round(total), x[n[1] :]
    through = json.dumps({"total": total}), str(datetime.timedelta(seconds=total))
    assert type(x.argmax()) is np.int64
    return kinds, texts, uses, through, np.isscalar(total), np.ndim(count), np.sqrt(2), total


@case
def an_element_is_a_copy():
    x = ramp(3)
    x[0], x[2] = x[2], x[0]
    total = first = x[0]
    total += 1
    x[0] = 7
    return x, first, total, [v for v in x], 7 in x, sorted(x)  # noqa: C416


@case
def loops_over_elements_mix_with_work_on_arrays():
    grid, counts = np.zeros((6, 7)), np.arange(7)
    for turn in range(3):
        inner = grid[1:, 1:]
        for i in range(5):
            for j in range(6):
                inner[i, j] = grid[i, j + 1] / 2 + grid[i + 1][j] + counts[j] * turn
        grid += 1
        grid[0, 0] = -turn
    return grid, isinstance(grid[1, 1], float), json.dumps([grid[0, 1]]), raised(lambda: grid[6, 0])


@case
def index_arrays_are_checked_and_the_last_value_stays():
    x, picks = ramp(4), np.array([1, 3, 1])
    x[picks] = np.array([7, 8, 9])
    many = raised(lambda: x[np.arange(20_000) // 4000])
    return (
        x,
        many,
        raised(lambda: x[picks + 1]),
        raised(x.__setitem__, [-5], 0),
        np.c_[x, x][picks, 1],
    )


@case
def fits_to_many_points_keep_their_rank():
    x = np.linspace(20, 60, 25_000)
    tall = np.stack([x, x + (x > 59) / 4], 1)
    return np.polyval(np.polyfit(x, np.maximum(40 - x, 0), 3), 25.0), la.matrix_rank(tall)


@case
def printing_is_numpy_s():
    x = np.arange(6).reshape(2, 3)
    with np.printoptions(precision=2):
        short = str(np.linspace(0, 1, 4))
    return repr(x), str(x / 2), repr([x[0], x.sum()]), repr(x.dtype), str(x.dtype), short


@case
def lists_are_arrays():
    x = ramp(3)
    joined = np.concatenate((x, [5, 6])), np.vstack([x, [1, 2, 3]]), np.array([x, [1, 2, 3]])
    ufuncs = x + [1, 2, 3], (1, 2, 3) * x, np.maximum(x, [1, 1, 1]), np.sin([0.0, 1.0])  # noqa: RUF005
    others = (
        np.dot([1, 2, 3], x),
        np.sum([x, x], axis=0),
        np.where([1, 0, 1], x, -1),
        np.mean([1, 2]),
    )
    x[:2] = [8, 9]
    return (
        joined,
        ufuncs,
        others,
        x[[2, 0]],
        np.allclose(x, [8, 9, 2]),
        np.r_[x, 1],
        np.mgrid[:2, :2],
    )


@case
def python_s_classes_are_doubles():
    arrays = np.zeros(2, dtype=float), np.array([0.1], float), np.ones(2).astype(complex)
    return (
        [x.dtype.name for x in arrays],
        float(arrays[1][0]) == 0.1,
        np.uint8(ramp(3)),
        np.array([1e300]),
    )


@case
def operators_have_numpy_s_meaning():
    x, n = np.array([0.75, -2.5]), np.array([7, -7])
    y = ramp(6)
    y[1:] = y[:-1]
    return x % 2, n // 2, divmod(n, 3), 2**x, -n, x == None, y, np.clip(n, -1, 0.5)  # noqa: E711


@case
def mistakes_get_numpy_s_words():
    x = np.arange(3)

    def add_in_place():
        y = np.arange(3)
        y += 0.5

    return (
        raised(np.concatenate, (x, np.ones((2, 2)))),
        raised(lambda: x[5]),
        raised(lambda: x.reshape(2, 2)),
        raised(add_in_place)[0],
        raised(lambda: x**-x)[0],
        raised(lambda: bool(x))[0],
        raised(la.inv, np.zeros((2, 2))),
        raised(lambda: np.no_such_name),
        raised(lambda: np.pi(x)),
    )


@case
def a_traceback_has_only_the_user_s_lines():
    files = set()
    for mistake in lambda: np.reshape(np.ones(3), (2, 2)), lambda: __import__("no_such_module"):
        try:
            mistake()
        except (ValueError, ImportError) as error:
            files |= {x.filename for x in traceback.extract_tb(error.__traceback__)}
    return [name for name in files if name != __file__ and "numpy" not in name.split(os.sep)]


@case
def other_dtypes_are_on_the_host():
    x = ramp(3)
    records = np.zeros(3, dtype=[("a", "f4"), ("b", "i4")])
    records["a"] = x
    days = np.datetime64("2020-01-01") + np.arange(3) * np.timedelta64(1, "D")
    words = np.array(["b", "c", "a"])
    thirds = np.arange(3) * fractions.Fraction(1, 3)
    return (
        (records["a"] + x, records.tolist(), days.astype(str).tolist(), days[x > 0].size),
        (words[np.argsort(words)].tolist(), np.where(x > 0, "y", "n").tolist(), x[words == "c"]),
        (np.arange(2).astype(str).tolist(), np.full(2, None).tolist(), thirds.tolist()),
        (x.astype(">f4").tobytes(), np.zeros(2, np.longdouble).dtype.name),
    )


@case
def masked_arrays_share_their_data():
    x = ramp(4)
    masked = np.ma.array(x, mask=x > 1)
    masked[0] = 5
    x[1] = 3
    mixed = masked + x, x * masked, np.sqrt(masked)
    return x, masked.mean(), np.sum(masked), [m.filled(-1) for m in mixed]


@case
def matrices_and_subclasses_are_numpy_s():
    class Tagged(np.ndarray):
        def __new__(cls, values, tag):
            new = np.asarray(values).view(cls)
            new.tag = tag
            return new

        def __array_finalize__(self, source):
            self.tag = getattr(source, "tag", None)

    x = ramp(2, 2)
    tagged, matrix = Tagged(x, "m"), np.matrix(x)
    tagged[0, 0] = 4
    products = np.asarray(matrix * x), np.asarray(x * matrix)
    return x, (x + tagged).tag, np.exp(tagged).tag, products


@case
def what_numpy_writes_in_place_lands():
    x, y, z, host = ramp(6), ramp(2, 2), np.zeros(3), np.frombuffer(bytearray(24))
    np.place(x, x > 3, [-1, -2])
    np.putmask(x, x == 2, 9)
    np.fill_diagonal(y, 7)
    y.flat[1] = 5
    np.einsum("ii->i", y)[1] = 8
    np.add.at(z, [0, 0, 2], 1)
    np.copyto(host, z)
    np.add(host, z, out=host)
    host += z
    np.asarray(host)[1] = 4
    with np.nditer(z, op_flags=["readwrite"]) as items:
        for item in items:
            item[...] = 2 * item
    return x, y, z, host, np.multiply(z, 2, out=z) is z


@case
def rare_methods_and_arguments_work():
    x, y = np.arange(4), np.arange(3)
    x.resize((2, 3), refcheck=False)
    y.flags.writeable = False
    refused = raised(y.__setitem__, 0, 1)[0]
    return x, refused, np.zeros(2, like=y), y.sum(where=y > 0, initial=3), y.take([5], mode="clip")


@case
def functions_are_called_with_numbers():
    x = ramp(2, 3)
    halved = np.vectorize(lambda v: v / 2 if v > 2 else float(np.sqrt(v)))(x)
    rows = np.apply_along_axis(lambda row: row - np.mean(row), 1, x)
    try:
        np.apply_along_axis(lambda row: row[7], 1, x)
    except IndexError:
        assert type(np.zeros(1)).__module__ == type(x).__module__
    return halved, rows, np.fromfunction(lambda i, j: i + j, (2, 2)), np.poly1d([1, 2])(x)


@case
def files_and_buffers_take_arrays():
    x, file, text = np.arange(6).reshape(2, 3), io.BytesIO(), io.StringIO()
    np.savez(file, x=x)
    np.savetxt(text, x)
    file.seek(0), text.seek(0)
    raw, y = io.BytesIO(), np.zeros(6, int)
    raw.write(x)
    io.BytesIO(raw.getvalue()).readinto(y)
    ctypes.memset(y.ctypes.data + 8, 0, 8)
    read = np.load(file)["x"] + x, np.loadtxt(text), y, struct.unpack("q", x[1, :1])
    return read, hashlib.md5(x).hexdigest(), memoryview(x).shape, copy.deepcopy({"x": x})


@case
def pickles_name_only_numpy():
    x = ramp(2, 2)
    data = pickle.dumps(collections.deque([x, x.sum(), x.dtype, np.sin]))
    return b"prismo" in data or b"cupy" in data, pickle.loads(data)[0] + x


@case
def seeds_give_numpy_s_numbers():
    np.random.seed(3)
    x, rows, out = np.arange(8), ramp(4, 2), np.empty(3)
    pairs = [(np.ones(1) * n, n) for n in range(5)]
    np.random.shuffle(x), np.random.shuffle(rows), np.random.shuffle(pairs)
    legacy = np.random.rand(3), np.random.randn(), np.random.normal(ramp(3)), np.random.choice(x, 2)
    rng, state = np.random.default_rng(4), np.random.RandomState(5)
    rng.shuffle(x), rng.random(out=out)
    drawn = rng.normal(size=3), rng.integers(9, size=3), rng.permutation(x), state.rand(20000)[-3:]
    votes = rng.multinomial(9, np.array([0.2, 0.2, 0.2, 0.2, 0.2, 0]))
    return x, rows, pairs, out, legacy, drawn, votes.sum()


@case
def containers_keep_their_arrays():
    arrays, heap = [np.ones(1) * n for n in range(4)], []
    first = arrays[0]
    random.Random(1).shuffle(arrays)
    heapq.heappush(heap, (first.sum(), 0, first))
    return arrays, any(x is first for x in arrays), heap[0][2] is first


@case
def a_warning_has_the_user_s_line():
    x = ramp(2)
    with warnings.catch_warnings(record=True) as found:
        warnings.simplefilter("always")
        warnings.warn(f"{x}", stacklevel=1)
        np.log(0.0)
    return [each.filename == __file__ for each in found]


@case
def scipy_reads_writes_and_calls_back():
    from scipy import integrate, ndimage, optimize, sparse, special

    x, smooth = ramp(5), np.zeros(5)
    ndimage.uniform_filter(x, 3, output=smooth)
    calls = []

    def misfit(p, calls):
        calls.append(x.sum())
        return np.sum((p[0] * x + p[1] - np.array([1, 3, 5, 7, 9])) ** 2)

    fit = optimize.minimize(misfit, np.zeros(2), args=(calls,)).x
    path = integrate.solve_ivp(lambda t, y: np.array([y[1], -y[0]]), (0, 1), np.ones(2), rtol=1e-9)
    return smooth, fit, len(calls) > 3, path.y[:, -1], sparse.eye(5) @ x + x, special.erf(x) * x


@case
def sparse_matrices_are_indexed_and_factored():
    from scipy import linalg, sparse
    from scipy.sparse.linalg import factorized, splu

    matrix, places = sparse.lil_matrix((3, 3)), np.arange(3)
    matrix[places, places] = ramp(3) + 1
    diagonal = sparse.csc_matrix(np.diag(ramp(3) + 1))
    factors, doubles = splu(diagonal), linalg.hilbert(3)[0]
    return (
        matrix.toarray(),
        factors.solve(ramp(3)),
        factors.solve(doubles),
        factorized(diagonal)(ramp(3)),
    )


@case
def a_table_s_operators_take_matrices():
    import pandas as pd

    table = pd.DataFrame(x := ramp(2, 3))
    column = table[0].copy()
    column += x[:, 1]
    return [
        each.to_numpy() for each in (table * x, table - x[0], table < 2 * x, table @ x.T, column)
    ]


@case
def a_table_takes_matrices_in_place():
    import pandas as pd

    table, held = pd.DataFrame(np.ones((2, 2), float)), types.SimpleNamespace(count=1)
    held.table = same = table
    tables, x = {"a": table}, ramp(2, 2)
    table += x
    held.table *= x
    tables["a"] -= x
    table[[0, 1]] += x
    table.iloc[:1] /= x[1:]
    held.count += len(x)
    return same.to_numpy(), table is held.table is tables["a"] is same, held.count


@case
def functions_check_their_indices():
    x, grid, far = ramp(4), ramp(2, 2), np.array([0, 4])
    calls = [
        *(lambda: np.take(x, far), lambda: x.take([-5]), lambda: grid.take(2, axis=1)),
        *(lambda: np.put(x, far[1:], 9), lambda: x.put([4], 9), lambda: np.add.at(x, far, 1)),
        lambda: np.take_along_axis(grid, far[None], 1),
        lambda: np.put_along_axis(grid, far[None, 1:], 9, 1),
        *(lambda: np.delete(x, far), lambda: np.delete(grid, [2], 1)),
        *(lambda: np.add.reduceat(x, far), lambda: np.add.reduceat(x, -far // 4)),
        *(lambda: np.compress(np.ones(5, bool), x), lambda: grid.compress([1, 1, 1], 0)),
        *(lambda: np.extract(ramp(5), x), lambda: np.ravel_multi_index((far, far), (4, 4))),
        lambda: np.digitize(x, x[[1, 0, 2]]),
    ]
    errors = [raised(call) for call in calls]
    np.put(x, [1, 1, -1], [7, 8, 9])
    return errors, x, grid, np.take(grid, [-4, 3]), x.take(far, mode="wrap"), bytes(far.data)


@case
def views_and_copies_are_where_numpy_has_them():
    x, row = ramp(3, 3), ramp(3)
    found = np.diag(x), np.diag(x, 1), np.diag(row), *np.meshgrid(row), np.delete(row, [-1])
    x += 1
    row += 1
    with np.errstate(all="raise"):
        shares = bool(np.shares_memory(x, x.ravel())), bool(np.may_share_memory(x, x[0]))
    with warnings.catch_warnings(record=True, action="always") as heard:
        longer = np.append(np.ones(2, "f"), 0.1)
    return found, found[0].flags.writeable, shares, longer, len(heard)


@case
def nothing_writes_to_a_read_only_array():
    x = ramp(2, 2)
    x.flags.writeable = False
    views = x.T, x.reshape(4), x.view(), x.real, np.ravel(x), *np.split(x, 2)
    views += np.broadcast_to(ramp(2), (2, 2)), ramp(2, 2).diagonal()
    calls = [
        *(lambda: x.fill(1), x.sort, lambda: np.add(x, 1, x), lambda: np.sin(x, out=x)),
        *(lambda: np.copyto(x, 1), lambda: np.fill_diagonal(x, 1)),
        *(functools.partial(view.__setitem__, ..., 1) for view in views),
    ]
    large = np.ones(600_000)
    large.setflags(write=False)
    failures = 0
    for _ in range(12):
        try:
            large[1:] = np.exp(large[1:] * 2) + large[:-1]
        except ValueError:
            failures += 1
    errors = [raised(call) for call in calls]
    return [error and error[0] for error in errors], x, (x + 1).flags.writeable, failures


@case
def floating_point_errors_are_raised_when_asked_for():
    x, large, found = ramp(3), ramp(600_000), []
    calls = [
        *(lambda: 1 / x, lambda: x / x, lambda: np.log(x), lambda: np.exp(x * 400)),
        *(lambda: x.__itruediv__(x), lambda: np.arange(2) // 0, lambda: np.ones(2).sum() / 0),
    ]
    with np.errstate(all="raise"):
        found += [raised(call) for call in calls]
        harmless = np.exp(ramp(2) * 100), np.exp(ramp(2) * -200), large.reshape(-1, 2)[0]
    for turn in range(12):
        before = np.seterr(divide="raise" if turn > 9 else "ignore")
        try:
            found.append((np.log(large * 2) + large * large).shape)
        except FloatingPointError as error:
            found.append(str(error))
        np.seterr(**before)
    with np.errstate(divide="call", call=lambda *args: found.append(args)):
        np.log(ramp(2))
    with warnings.catch_warnings(action="error"):
        found.append(raised(lambda: np.sqrt(-ramp(2))))
    return found, x, harmless


@case
def views_of_a_library_s_array_stay_views():
    host = np.frombuffer(bytearray(16))
    np.atleast_2d(host, ramp(2))[0][0, 1] = 5
    with warnings.catch_warnings(action="error"):
        np.broadcast_arrays(host, ramp(3, 1))
    return host


@case
def classes_take_part_in_numpy_s_protocols():
    class Boxed(np.lib.mixins.NDArrayOperatorsMixin):
        def __init__(self, values):
            self.values = values

        def __array__(self, dtype=None, copy=None):
            return self.values

        def __array_ufunc__(self, ufunc, method, *inputs):
            chosen = {np.add: np.subtract, np.sin: np.cos}[ufunc]
            return Boxed(chosen(*(getattr(x, "values", x) for x in inputs)))

        def __array_function__(self, function, types, args, options):
            return function is np.sum

    class Logged(np.ndarray):
        def __array_ufunc__(self, ufunc, method, *inputs):
            plain = [x.view(np.ndarray) if isinstance(x, Logged) else x for x in inputs]
            both = super().__array_ufunc__(ufunc, method, *plain), getattr(ufunc, method)(*plain)
            return [x.view(Logged).tolist() for x in both]

    box = Boxed(ramp(3))
    return np.asarray(np.sin(box + 2 * ramp(3))), np.sum(box), ramp(2).view(Logged) + ramp(2)


@case
def rounding_spoils_no_chances_and_no_serial_numbers():
    thirds = list(np.ones(3) / 3)
    drawn = (
        np.random.default_rng(1).choice(3, p=thirds),
        np.random.RandomState(1).choice(3, 2, True, thirds),
    )
    read = np.loadtxt(["123456789 2459000.125"])
    return int(drawn[0]), drawn[1], int(read[0]), str(float(read[1]))


@case
def pandas_takes_arrays_and_scalars():
    import pandas as pd

    x = ramp(4)
    table = pd.DataFrame({"a": x})
    table["b"] = 2 * x
    table.loc[x > 2, "b"] = x.sum()
    limit = 1  # noqa: F841
    picked = table.iloc[x > 1].to_numpy(), table.query("a > @limit").shape, table[x > 0].shape
    sums = (x + table["a"]).tolist(), (table["a"] * x).tolist(), np.mean(table["b"])
    spread = table.groupby(x > 1)["a"].apply(lambda part: np.ones(2) * len(part))
    assert all(type(each).__module__ == "numpy" for each in spread)
    return picked, sums, pd.Series([x.sum()]).dtype.name, table["a"].apply(np.sqrt).to_numpy()


@case
def images_are_drawn():
    from matplotlib.figure import Figure
    from PIL import Image

    x, axes = ramp(3, 3), Figure().add_subplot()
    lines, image = axes.plot(x[0], [row.sum() for row in x]), axes.imshow(x)
    picture = Image.fromarray((x * 20).astype(np.uint8))
    return lines[0].get_xydata(), image.get_array().data, np.array(picture) + x


if __name__ == "__main__":
    results = {}
    for name, function in CASES.items():
        try:
            results[name] = pickle.dumps(function())
        except Exception:
            results[name] = traceback.format_exc()
    with open(sys.argv[1], "wb") as file:
        pickle.dump(results, file)
