"""Puts the MLX namespace where CuPy's tests import `cupy`, for the rest of this process."""

import sys
import unittest
import warnings
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from math import prod
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import pytest

from .comparing import NARROWED, Difference, is_close, lenient, notes, on_host, xp
from .findings import Finding

_SKIPS = (unittest.SkipTest, pytest.skip.Exception, pytest.xfail.Exception)
_ERRORS = (AttributeError, IndexError, TypeError, ValueError, np.linalg.LinAlgError, Warning)
_EXCEPTIONS = [name for name in dir(np.exceptions) if name[0].isupper()]
# These choose between CuPy's own ways to one result, and do nothing here.
_SWITCHES = """_default_fft_func allow_synchronize errstate free_all_blocks get_batched_gesv_limit
    get_compute_type get_default_memory_pool set_batched_gesv_limit set_compute_type""".split()
_LOOPS = ("for_dtypes", "for_dtypes_combination", "for_orders", "for_contiguous_axes")

_is_running = False
"""False while the tests are being collected."""


class Absent(ModuleType):
    """A part of CuPy that NumPy lacks. A file can import it, and a test that calls it stops."""

    __path__ = ()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "pytestmark":
            raise AttributeError(name)
        return Absent(f"{self.__name__}.{name}")

    def __call__(self, *args: Any, **options: Any) -> Any:
        if _is_running and self.__name__.rpartition(".")[2] not in _SWITCHES:
            raise Difference("cupy", f"calls {self.__name__}")
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: Any) -> None:
        pass

    def __bool__(self) -> bool:
        return False

    def __lt__(self, other: Any) -> bool:
        return False

    __le__ = __gt__ = __ge__ = __lt__

    def __mro_entries__(self, bases: Any) -> tuple[type, ...]:
        return ()


class StandIn(ModuleType):
    """`cupy` or one of the modules that it shares with NumPy."""

    __path__ = ()

    def __getattr__(self, name: str) -> Any:
        # prismo looks for `cupy.ndarray`, and must not take its own arrays for CuPy's.
        if name.startswith("__") or sys._getframe(1).f_globals["__name__"].startswith("prismo."):
            raise AttributeError(name)
        ours, numpys = xp, np
        for part in self.__name__.split(".")[1:]:
            ours, numpys = getattr(ours, part, None), getattr(numpys, part)
        if name.startswith("_") or not (hasattr(numpys, name) or hasattr(ours, name)):
            return Absent(f"{self.__name__}.{name}")
        theirs = getattr(numpys, name, None)
        if isinstance(theirs, ModuleType):
            return import_module(f"{self.__name__}.{name}")
        # Decorators take CuPy's scalar types for NumPy's, which they are.
        if not _is_running and isinstance(theirs, type) and issubclass(theirs, np.generic):
            return theirs
        if not _is_running and not hasattr(ours, name):
            return lambda *args, **options: getattr(ours, name)(*args, **options)
        return getattr(ours, name)


class _Settings:
    """`cupy.fft.config`. Most tests of transforms set this switch, and expect a warning."""

    def _warn(self, value: Any = None) -> None:
        warnings.warn("enable_nd_planning", DeprecationWarning, stacklevel=2)

    enable_nd_planning = property(_warn, _warn)

    def __getattr__(self, name: str) -> Any:
        return getattr(Absent("cupy.fft.config"), name)


class _Importer:
    def __init__(self, helpers: Path) -> None:
        self._helpers = helpers

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        top, *rest = name.split(".")
        if top not in ("cupy", "cupyx", "cupy_backends") or (rest[1:] and rest[0] == "testing"):
            return None
        if name == "cupy.testing":
            return PathFinder.find_spec(name, [str(self._helpers)])
        return ModuleSpec(name, self, is_package=True)

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        shared = ("", ".fft", ".linalg", ".random", ".lib", ".polynomial")
        is_shared = spec.name.removeprefix("cupy") in shared or spec.name.startswith(
            ("cupy.lib.", "cupy.polynomial.")
        )
        return (StandIn if is_shared else Absent)(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ == "cupy.exceptions":
            vars(module).update({name: getattr(np.exceptions, name) for name in _EXCEPTIONS})


def install(checkout: Path) -> None:
    """`cupy.testing` is the checkout's, which needs no CUDA, or else the installed one."""
    helpers = checkout / "cupy"
    if not (helpers / "testing").is_dir():
        helpers = Path(find_spec("cupy").origin).parent
    sys.path.append(str(checkout / "tests"))
    sys.meta_path.insert(0, _Importer(helpers))
    cupy = import_module("cupy")
    cupy.asnumpy = lambda x, order="C": np.array(on_host(x), order=order)
    cupy.get_array_module = lambda *xs: cupy if any(isinstance(x, xp.ndarray) for x in xs) else np
    xp.ndarray.get = cupy.asnumpy
    import_module("cupy._core").internal = SimpleNamespace(prod=prod)
    import_module("cupy.fft").config = _Settings()
    import_module("cupyx.cusolver").check_availability = lambda name: True
    import_module("cupyx.scipy.sparse").issparse = lambda x: False

    testing, loops = import_module("cupy.testing"), import_module("cupy.testing._loops")
    for name in dir(testing._array):
        if name.startswith("assert_") and name != "assert_array_less":
            check = lenient(getattr(testing._array, name), "rounding")
            setattr(testing, name, _with_strides(check))
    for name in _LOOPS:
        loop = _to_the_end(getattr(loops, name))
        setattr(loops, name, loop)
        setattr(testing, name, loop)
    loops._make_decorator = _comparison
    loops._check_cupy_numpy_error = _compare_errors
    import_module("cupy.testing._condition").repeat_with_success_at_least = _repeating
    # Every test is seeded.
    testing._random._setup_random = testing._random._teardown_random = lambda: None
    testing.generate_seed = lambda: np.random.randint(2**31 - 1)


def start() -> None:
    """End the collection."""
    global _is_running
    _is_running = True


def _with_strides(check: Callable[..., None]) -> Callable[..., None]:
    def checked(*args: Any, strides_check: bool = False, **options: Any) -> None:
        check(*args, **options)
        if strides_check and args[0].strides != args[1].strides:
            raise Difference("value", f"layout: strides {args[0].strides}, not {args[1].strides}")

    return checked


def _repeating(times: int, successes: int) -> Callable[..., Any]:
    """For statistical tests. CuPy's own decorator would keep only the text of an error."""

    def decorate(test: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(test)
        def run(*args: Any, **options: Any) -> None:
            passed = 0
            for attempt in range(1, times + 1):
                try:
                    test(*args, **options)
                except Exception:
                    if attempt - passed > times - successes:
                        raise
                else:
                    passed += 1
                if passed == successes:
                    return

        return run

    return decorate


def _to_the_end(loop: Callable[..., Any]) -> Callable[..., Any]:
    """A decorator that loops over dtypes or orders, made to go on after a failure."""

    def make(*loop_args: Any, **loop_options: Any) -> Any:
        def decorate(test: Callable[..., Any]) -> Callable[..., Any]:
            errors: list[BaseException] = []

            @wraps(test)
            def once(*args: Any, **options: Any) -> None:
                try:
                    test(*args, **options)
                except _SKIPS:
                    pass
                except (Exception, pytest.fail.Exception) as error:
                    for name, value in options.items():
                        if isinstance(value, type | str):
                            error.add_note(f"{name}={getattr(value, '__name__', value)}")
                    errors.append(error)

            looping = loop(*loop_args, **loop_options)(once)

            @wraps(looping)
            def run(*args: Any, **options: Any) -> None:
                errors.clear()
                looping(*args, **options)
                if errors:
                    raise BaseExceptionGroup("some cases failed", errors)

            return run

        return decorate

    return make


def _comparison(
    check: Callable[..., None],
    name: str,
    type_check: bool,
    contiguous_check: bool,
    accept_error: Any,
    *sparse: Any,
    **more_sparse: Any,
) -> Callable[..., Any]:
    """What is behind each ``numpy_cupy_*`` decorator: run a test with both, and compare."""
    loops = sys.modules["cupy.testing._loops"]

    def decorate(test: Callable[..., Any]) -> Callable[..., Any]:
        @loops._wraps_partial(test, name)
        def compare(*args: Any, **options: Any) -> None:
            ours, our_error, theirs, their_error = loops._call_func_numpy_cupy(
                test, args, options, name, None, None
            )
            if our_error or their_error:
                _compare_errors(our_error, their_error, accept_error)
                return
            ours, theirs = (x if isinstance(x, list | tuple) else [x] for x in (ours, theirs))
            if len(ours) != len(theirs):
                raise Difference("value", f"{len(ours)} results, not {len(theirs)}")
            given = {np.dtype(x) for x in options.values() if _is_scalar_type(x)}
            for got, expected in zip(ours, theirs, strict=True):
                _compare(got, expected, check, given if type_check else None)
                if contiguous_check and isinstance(expected, np.ndarray):
                    _compare_layouts(got, expected)

        return compare

    return decorate


def _is_scalar_type(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, np.generic)


def _compare(got: Any, expected: Any, check: Any, given: set[np.dtype] | None) -> None:
    """`given` has the dtypes that the test was called with, and is None if dtypes do not count."""
    if isinstance(expected, np.poly1d):
        got, expected = got.coeffs, expected.coeffs
    if isinstance(expected, np.ndarray) and not isinstance(got, xp.ndarray):
        raise Difference("value", f"a {type(got).__name__}, not an array of the namespace")
    own, got, expected = got, np.asarray(on_host(got)), np.asarray(expected)
    if got.shape != expected.shape:
        raise Difference("value", f"shape {got.shape}, not {expected.shape}")
    is_default = _is_default(got.dtype, expected.dtype, given or set())
    if given is not None and got.dtype != expected.dtype:
        if not is_default:
            raise Difference("dtype", f"{got.dtype}, not {expected.dtype}")
        notes.add(Finding("float32", ""))
    try:
        check(own if isinstance(own, xp.ndarray) else got, expected)  # It may read the strides.
    except (AssertionError, TypeError):  # A test may have no tolerance for float32.
        precision = "e" if expected.dtype.char == "e" else got.dtype.char
        if got.dtype.kind not in "fc" or not is_close(got, expected, precision):
            raise
        notes.add(Finding("float32" if is_default else "rounding", ""))


def _is_default(got: np.dtype, expected: np.dtype, given: set[np.dtype]) -> bool:
    """Whether float32 stands for a float that NumPy chose, and the test did not ask for."""
    if expected == np.float16:  # NumPy's choice for bytes and booleans.
        return got == np.float32 and expected not in given
    is_asked = bool(given) and given <= NARROWED.keys()
    return (expected, got) in NARROWED.items() and not is_asked


def _compare_layouts(got: Any, expected: np.ndarray) -> None:
    for flag in ("c_contiguous", "f_contiguous"):
        if getattr(expected.flags, flag) and not getattr(getattr(got, "flags", None), flag, True):
            raise Difference("value", f"layout: not {flag}")


def _compare_errors(ours: Any, theirs: Any, accept_error: Any = False) -> None:
    if isinstance(theirs, _SKIPS):
        raise theirs
    if ours is None:
        raise Difference("accepts", f"NumPy raises {theirs!r}") from theirs
    if theirs is None or isinstance(ours, Difference):
        raise ours
    if any(isinstance(ours, cls) != isinstance(theirs, cls) for cls in _ERRORS):
        ours.add_note(f"NumPy raises {theirs!r}")
        raise ours
    if not isinstance(theirs, Exception if accept_error is True else accept_error or ()):
        pytest.skip(f"NumPy fails this test too: {theirs!r}")
