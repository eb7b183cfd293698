"""A fused function gives NumPy's floating-point warnings, and no others."""

import contextlib
import itertools
import shutil
import types
import warnings

import numpy as np
import pytest

import prismo
from prismo._fusion.ir.operations import STANDARD
from prismo._fusion.targets.cpu import launcher, wavefronts
from prismo._native import toolchain

from fusing import assert_identical, defined, edge_values, launches, need_compiler, ramp
from whole_programs import SHAPES, Program, arguments

fuse = prismo.fuse(min_size=0)


@pytest.fixture(autouse=True)
def _compiler():
    need_compiler()


@contextlib.contextmanager
def recorded():
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield caught


def kinds(function, *args):
    with recorded() as caught:
        function(*args)
    assert {warning.category for warning in caught} <= {RuntimeWarning}
    texts = (str(warning.message) for warning in caught)
    return {text.split()[0] for text in texts if "encountered" in text}


def check(function, *args):
    """Both get copies of the arrays. The result is the kinds of warning."""
    expected = kinds(function, *(x.copy() for x in args))
    assert kinds(fuse(function), *(x.copy() for x in args)) == expected
    return expected


@pytest.fixture(params=["default", "clang"])
def compiler(request, monkeypatch):
    if request.param == "clang":
        if not (clang := shutil.which("clang")):
            pytest.skip("there is no clang for this machine")
        monkeypatch.setattr(toolchain, "compiler", lambda: (clang,))
        monkeypatch.setattr(toolchain, "_fingerprint", lambda: "clang")
    launcher._compiled.cache_clear()
    yield
    launcher._compiled.cache_clear()


def few_values(dtype):
    if np.dtype(dtype).kind not in "fc":
        return edge_values(dtype)
    real = np.finfo(dtype)
    if np.dtype(dtype).kind == "f":
        sizes = np.array([0, real.smallest_subnormal, 0.5, 1, 3, 95, 800, real.max, np.inf], dtype)
        return np.array([*sizes, *-sizes, np.nan], dtype)
    parts = np.array([0, -1.5, real.max, np.inf, np.nan], real.dtype)
    return np.stack(np.meshgrid(parts, parts), axis=-1).view(dtype).ravel()


FALLIBLE = [name for name, op in STANDARD.items() if op.errors]
COMPARING = (
    "less greater_equal equal maximum minimum sign isnan isinf isfinite signbit floor".split()
)
NAMES = {
    "float64": [*FALLIBLE, *COMPARING, "tanh", "atan2", "fmod", "fmin", "heaviside"],
    "float32": [*"exp log sin cos pow divide floor_divide less maximum isfinite".split()],
    "int32": ["floor_divide", "remainder", "add"],
    "uint8": ["floor_divide", "remainder"],
    "complex128": ["add", "multiply", "divide", "reciprocal", "abs", "exp"],
}


@pytest.mark.usefixtures("compiler")
@pytest.mark.parametrize(("dtype", "name"), [(t, x) for t, some in NAMES.items() for x in some])
def test_each_function_on_awkward_values(dtype, name):
    ufunc, wrong = getattr(np, name), []

    def f(zero, *operands):
        # No element of the value is stored, and the kernel has arithmetic of its own.
        return np.where(zero > 1, ufunc(*operands), False) != zero + zero

    fused, zero = fuse(f), np.zeros(67)
    for values in itertools.product(few_values(dtype), repeat=ufunc.nin):
        operands = [np.full(67, x, dtype) for x in values]
        expected, actual = kinds(f, zero, *operands), kinds(fused, zero, *operands)
        # For these, whether NumPy warns of a given NaN or infinity depends on its build.
        is_loose = name in ("pow", "logaddexp") or "complex" in dtype
        is_loose &= not np.isfinite(values).all()
        if not (actual <= expected if is_loose else actual == expected):
            wrong.append(f"{[x.item() for x in values]}: {actual} for {expected}")
    assert not wrong, "\n".join(wrong)


SOURCES = {
    "(x + 1) / (x - x) * 2": {"divide"},
    "np.sqrt(x - 5) * 2 + 1": {"invalid"},
    "np.where(x > 1, 1 / (x - 1), 0)": {"divide"},
    "(x * 1e300).astype('float32')": {"overflow"},
    "(x * np.inf).astype('int64')": {"invalid"},
    "(x * 0 + 1e308).sum()": {"overflow"},
    "(x * 1e200).prod()": {"overflow"},
    "np.var(x * 1e200)": {"overflow"},
    "(x - 1) ** -1.5 + 1": {"divide"},
    "(x - 9) ** 0.5 + 1": {"invalid"},
    "x[x < 0].mean()": {"invalid"},
    "x.astype('int64').sum() * 2**62": {"overflow"},
    # Elements that no result needs
    "(1 / (x - 1))[1:] * 2": {"divide"},
    "(1 / (x - 2))[::2] * 2": {"divide"},
    "np.abs(np.log(x - 1))[5] * x": {"divide"},
    "[np.sqrt(-x), x + 1][1]": {"invalid"},
    "len(np.sqrt(-x))": {"invalid"},
    "np.log(x - 1)[x > 1].sum()": {"divide"},
    # Elements that NumPy does not compute
    "1 / (x - 1)[1:]": set(),
    "np.log((x - 3)[x > 3]).sum()": set(),
    "(x[x > 1] / (x - 1)[x > 1]).sum()": set(),
    "np.arctanh((1 / x)[x > 1]).sum()": set(),
    "(x[x < 0] / 0).sum()": set(),
    "(x * 1e300)[x < 0].sum(dtype='float32')": set(),
    "np.log(x[:5]) / x[:5]": set(),
    "np.concatenate([1 / x[:3], np.log(x[3:] - 3)])": set(),
    # NaNs and infinities that were there already
    "(x * np.nan).max() + np.minimum(x * np.nan, 1)": set(),
    "np.clip(x * np.nan, 0, 1) + 1": set(),
    "(x * np.nan > 0).sum() + np.argmax(x * np.nan)": set(),
    "(x * np.inf).reshape(-1, 3).prod(axis=0)": set(),
    "np.exp(x * -np.inf) + np.exp(x * np.inf)": set(),
}


@pytest.mark.parametrize("size", [9, 300])
@pytest.mark.parametrize("source", SOURCES)
def test_a_formula(source, size):
    f = defined(f"def f(x):\n    return {source}", "f", {"np": np})
    assert check(f, ramp(size)) == SOURCES[source]
    with recorded():
        assert fuse(f).explain(ramp(size)).report.operations


@pytest.mark.usefixtures("compiler")
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128", "int64"])
def test_an_update_through_a_mask(dtype):
    def f(x, y):
        m = y != 0
        x[m] = (x[m] // y[m] if x.dtype.kind == "i" else x[m] / y[m]) + x[m] * x[m]

    x = np.resize([1, 0, 1e300 if dtype == "float64" else 5], 300).astype(dtype)
    assert check(f, x, np.resize([2, 0, 0], 300).astype(dtype)) == set()


def test_a_value_that_is_overwritten():
    def f(x, out):
        out[:] = 1 / (x - 1)
        out[:] = x

    assert check(f, ramp(), ramp()) == {"divide"}


@pytest.mark.parametrize("place", [0, 150_000, 399_999])
def test_whichever_thread_meets_it(place, monkeypatch):
    monkeypatch.setattr(launcher.pool, "thread_count", lambda: 4)
    monkeypatch.setattr(wavefronts, "_GRAIN", 1000)
    x = np.ones(400_000)
    x[place] = 0
    for _ in range(5):
        assert check(lambda x: (1 / x + 1).max(), x) == {"divide"}
        assert check(lambda x: (x + 1).max(), x) == set()


def test_it_names_the_operation_and_its_line():
    def helper(y):
        return y * 2

    def f(x):
        y = helper(x) + 1
        z = helper(y) + np.log(y - 3)
        return z * 2 + 1 / (np.float64(1e308) * 10) * x

    seen = []
    for function in (f, fuse(f), fuse(f)):
        with recorded() as caught:
            function(ramp())
        seen.append({(str(x.message), x.filename, x.lineno) for x in caught})
    assert seen[0] == seen[1] == seen[2]
    assert len(seen[0]) == 2


def test_the_error_state_and_the_filters_are_heeded():
    f = fuse(lambda x: np.sqrt(-x) + x / 0)
    with np.errstate(invalid="ignore"):
        assert kinds(f, ramp()) == {"divide"}
    with np.errstate(under="warn"):
        assert kinds(fuse(lambda x: x * 1e-200 * 1e-200), ramp()) == {"underflow"}
    with warnings.catch_warnings(record=True, action="default") as caught:
        warnings.filterwarnings("ignore", "invalid value encountered in sqrt")
        warnings.filterwarnings("error", module="another")
        assert_identical(f(ramp()), f(ramp()))
    assert [str(x.message) for x in caught] == ["divide by zero encountered in divide"]


STATEMENTS = [
    "y = np.sqrt(x - 5) * 2 + 1",
    "x[1:] = np.sqrt(x[1:] - 5) * 2",
    "x /= x - 3",
    "np.log(x - 3, out=x)",
    "x[x > 2] = 1 / (x[x > 2] - 4)",
    "s.narrow[:] = x * 1e300",
    "s.u = 1 / (x - 3)",
    "y = y.sum() / (x - 3).min() / 0",
    "y = np.roll(1 / (x - 3), 2)[np.array([0, 0])]",
    "for n in range(9):\n   x -= 1\n   s.count += 1\n   s.u += 1 / x",
]


@pytest.mark.parametrize("is_caught", [False, True])
@pytest.mark.parametrize("statement", STATEMENTS)
def test_as_an_error_it_stops_the_function_where_numpy_does(statement, is_caught):
    text = f"""
def f(x, s):
 x += 1
 y = x * 2
 {"try" if is_caught else "if s"}:
  s.u *= 3
  {statement}
  x += 100
  s.log.append(y)
  s.count += 1
 {"except RuntimeWarning as error" if is_caught else "else"}:
  s.log.append(y + 1)
  return str(error)
"""
    f, outcomes = defined(text, "f", {"np": np}), []
    for function in (f, fuse(f)):
        x, s = ramp(), types.SimpleNamespace(u=ramp(), narrow=np.ones(6, "f4"), log=[], count=0)
        try:
            message = function(x, s)
        except RuntimeWarning as error:
            message = str(error)
        outcomes.append((message.replace("scalar ", ""), s.count, [x, s.u, s.narrow, *s.log]))
    assert outcomes[1][:2] == outcomes[0][:2]
    assert_identical(outcomes[1][2], outcomes[0][2])


def test_an_error_is_not_caught_by_a_later_block():
    @fuse
    def f(x, log):
        y = np.sqrt(-x)
        try:
            log.append(y)
        except RuntimeWarning:
            log.append("caught")
        finally:
            log.append("finally")

    with pytest.raises(RuntimeWarning):
        f(ramp(), log := [])
    assert log == []


def test_work_that_may_raise_is_still_fused():
    def f(u):
        for _ in range(4):
            u[1:-1] += 0.1 * (u[2:] - u[:-2])

    assert launches(fuse(f).explain(ramp(50))) >= 1


@pytest.mark.usefixtures("interpreted")
def test_random_programs_are_undone_and_done_again():
    for seed in range(150):
        program, outcomes = Program(seed, SHAPES[seed % 5], "int64", 5).function, []

        def f(a, b, c, program=program):
            a, b, c = program(a, b, c)[:3]
            a //= 0
            b += 1

        for function in (f, fuse(f)):
            outcomes.append(given := arguments(np, seed, SHAPES[seed % 5], "int64"))
            with pytest.raises(RuntimeWarning):
                function(*given)
        assert_identical(*outcomes, label=str(seed))


def test_a_filter_for_one_operation_s_message_still_matches():
    f = fuse(lambda x: (1 / (1 + np.exp(x * 3000)), np.sqrt(x) + (x - x) / (x - x)))
    with recorded() as caught:
        warnings.filterwarnings("ignore", "invalid value encountered in divide")
        f(ramp())
        assert [str(x.message).split(" or ")[0] for x in caught] == ["overflow encountered in exp"]
        warnings.filterwarnings("ignore", "overflow encountered in exp$")
        f(ramp())
    assert len(caught) == 1


def test_a_function_that_records_warnings_finds_them_at_once():
    def f(x):
        with warnings.catch_warnings(record=True, action="always") as caught:
            y = 1 / (x - x) * 2
            count = len(caught)
        return count, y * 2 + 1

    assert fuse(f)(ramp())[0] == 1
    assert launches(fuse(f).explain(ramp())) == 1


@pytest.mark.parametrize("state", [{}, {"invalid": "ignore"}, {"all": "ignore"}])
def test_the_mean_of_an_empty_selection(state):
    @fuse
    def f(x, limit):
        mean = (x * 2)[x > limit].mean()
        x[:] = 0
        return mean

    with np.errstate(**state):
        with recorded() as caught:
            assert launches(f.explain(ramp(), -1e9))
            assert not caught
            assert np.isnan(f(ramp(), 1e9))
        assert str(caught[0].message) == "Mean of empty slice"
        assert len(caught) == 1 + (not state)
        with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning, match="empty"):
            f(x := ramp(), 1e9)
    assert_identical(x, ramp())


def test_a_call_that_raises_is_no_reason_to_bypass_the_next():
    f, x = prismo.fuse(lambda x: 1 / (x * 2) + 1), np.zeros(200_000)
    for _ in range(20):
        with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning):
            f(x)
    assert launches(f.explain(x + 1)) == 1
