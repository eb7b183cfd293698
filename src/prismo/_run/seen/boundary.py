"""What the user's code asks before each call and subscript, and after an import of NumPy.

``f(x)`` has become ``call(f, x)()``. The result of `call` has no frame of its own, so a library
finds the user's line where it looks for its caller.
"""

from __future__ import annotations

import builtins
import importlib
import operator
import sys
import types
from collections.abc import Callable
from enum import Enum, auto
from functools import partial, singledispatch, wraps
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from . import backend, doubles, host, singles
from .backend import DTYPES, Options
from .functions import Errors, Ufunc
from .host import NUMBERS, PLAIN, Handover
from .modules import mirrored
from .uncompiled import TREES, plain


class _Home(Enum):
    """Whose a callable is."""

    OWN = auto()
    """The user's, or of a package that takes any object."""
    DEVICE = auto()
    """Of one that knows the device's arrays, and may work on them."""
    NUMPY = auto()
    """NumPy's, though the mirror does not have it."""
    PLAIN = auto()
    """Of a package that needs NumPy's arrays, and whose callbacks may be the program itself."""
    LIBRARY = auto()
    """The same, but a callback that comes with an array is taken to be asked for numbers."""
    SOLVER = auto()
    """The same, and any callback is."""
    COMPILER = auto()
    """Of a package that needs NumPy's arrays, and reads the bytecode of functions."""


_PACKAGES = (
    dict.fromkeys(
        """__main__ __mp_main__ _abc _asyncio _bisect _collections _functools _heapq _operator
        _queue _random _thread _weakref abc asyncio atexit bisect builtins cmath collections
        concurrent contextlib contextvars copy dataclasses enum functools gc heapq inspect itertools
        math multiprocessing operator pprint queue random sys threading timeit types typing weakref
        attr attrs joblib tqdm""".split(),
        _Home.OWN,
    )
    | dict.fromkeys("array_api_compat array_api_extra cupy cupyx mlx prismo".split(), _Home.DEVICE)
    | dict.fromkeys("matplotlib mpl_toolkits pylab".split(), _Home.PLAIN)
    | dict.fromkeys("cma emcee iminuit lmfit nlopt scipy sklearn statsmodels".split(), _Home.SOLVER)
    | dict.fromkeys("PIL h5py pandas skimage xarray".split(), _Home.SOLVER)
    | {"numpy": _Home.NUMPY, "numba": _Home.COMPILER}
)
_DIFFERENCING = "scipy.differentiate", "scipy.integrate", "scipy.optimize"
"""These take steps and tolerances that only doubles resolve, and write to no argument."""
_SEARCHING = "iminuit", "lmfit", "nlopt", "scipy.differentiate", "scipy.optimize", "statsmodels"
"""These would find a callback in singles to be flat, and stop where they began."""
_MAKING_ARRAYS = "prismo._selection", "prismo.namespaces", "prismo.nn", "prismo.random"
_DISPATCHING = singledispatch(print).__code__  # type: ignore[attr-defined]
_NUMPY_S = "NumPy alone has it"
_BUFFERS = bytes, bytearray, memoryview
_PYTHON_S = {x for home in (builtins, types) for x in vars(home).values() if isinstance(x, type)}
_EXTENSION = "a C extension"
_homes: dict[Any, _Home] = dict.fromkeys(("array", _EXTENSION), _Home.PLAIN)
_is_library_s: dict[type, bool] = {}


def call(f: Any, /, *args: Any, **options: Any) -> Callable[[], Any]:
    cls = type(f)
    if cls is FunctionType:
        module = f.__module__
        if f.__code__ is _DISPATCHING and args:
            f = f.dispatch(host.likeness(args[0]).__class__)
            return call(f, *args, **options)
    elif cls is Ufunc:
        is_plain = not options and NUMBERS.issuperset(map(type, args))
        return partial(f.__wrapped__ if is_plain else f, *args, **options)
    elif cls is partial:
        return call(f.func, *f.args, *args, **f.keywords | options)
    elif not callable(f):
        return partial(operator.call, f)
    elif id(f) in host.REAL or (
        cls is MethodType and type(f.__self__) is backend.chosen.array_class
    ):
        return partial(f, *args, **options)
    else:
        module = _module_of(f)
    home = _homes.get(module) or _home_of(module)
    if (special := _SPECIAL.get(id(f))) is not None:
        return special(f, args, options)
    if home is _Home.OWN:
        return partial(f, *args, **options)
    if home is _Home.DEVICE:
        backend.chosen.settle()
        if module.startswith(_MAKING_ARRAYS) and not backend.chosen.has_doubles:
            return partial(host.unseen, _declaring, f, args, options)
        return partial(f, *args, **options)
    if home is _Home.COMPILER:
        args = tuple(map(plain, args))
    elif home is _Home.NUMPY and not _is_method_of_array(f):
        return _of_numpy(f, args, options)
    return _of_library(f, args, options, module, home)


def _declaring(f: Any, args: Any, options: Options) -> Any:
    result, name = f(*args, **options), getattr(f, "__name__", "")
    return singles.declared(
        result, name, args, {"dtype": f} if isinstance(f, np.dtype) else options
    )


def decorating(decorator: Any) -> Any:
    module = decorator.__module__ if type(decorator) is FunctionType else _module_of(decorator)
    is_compiler = (_homes.get(module) or _home_of(module)) is _Home.COMPILER
    return (lambda f: decorator(plain(f))) if is_compiler else decorator


def _module_of(f: Any) -> Any:
    cls = type(f)
    if cls is MethodType:
        return getattr(f.__func__, "__module__", None) or type(f.__self__).__module__
    if cls is BuiltinFunctionType:
        owner = f.__self__
        if owner is None or type(owner) is ModuleType:
            return f.__module__ or getattr(owner, "__name__", None)
        if isinstance(owner, np.ndarray):
            return "numpy"
        cls = owner if isinstance(owner, type) else type(owner)
        return _module_of_class(cls)
    if isinstance(f, type):
        return _module_of_class(f)
    if cls.__module__ == "builtins":
        return getattr(getattr(f, "__objclass__", f), "__module__", None)
    # A function that Cython has compiled, or one of `scipy.fft`, is of a class that no module has.
    is_homeless = str(cls.__module__).startswith(("_cython", "uarray"))
    return f.__module__ if is_homeless else cls.__module__


def _module_of_class(cls: type) -> str:
    """A class of a C extension that names no module, such as SciPy's `SuperLU`, seems Python's."""
    if cls.__module__ != "builtins":
        return cls.__module__
    return "array" if cls in _BUFFERS else "builtins" if cls in _PYTHON_S else _EXTENSION


def _home_of(module: Any) -> _Home:
    package = str(module).partition(".")[0]
    if (found := sys.modules.get(module)) is None and package not in sys.modules:
        return _Home.OWN  # It may be imported later.
    if getattr(found, "__file__", None) in TREES:
        home = _Home.OWN
    else:
        is_standard = package in sys.stdlib_module_names
        home = _PACKAGES.get(package, _Home.PLAIN if is_standard else _Home.LIBRARY)
    _homes[module] = home
    return home


def _is_method_of_array(f: Any) -> bool:
    return isinstance(getattr(f, "__self__", None), np.ndarray) or hasattr(f, "__objclass__")


def _of_numpy(f: Any, args: Any, options: Options) -> Callable[[], Any]:
    if isinstance(f, type) and f in NUMBERS and len(args) == 1 and not options:
        (x,), device = args, backend.chosen
        if type(x) in PLAIN and type(x) is not range:
            return partial(f, x)
        if type(x) is device.array_class and x.ndim and np.dtype(f) in DTYPES:
            return call(x.astype, f, copy=False)
    name = getattr(f, "__name__", None) or type(f).__name__
    Errors.may_be_set |= f is np.errstate or f is np.seterr
    if f is np.finfo:  # A tolerance or a guard has to suit the precision that there is.
        args = tuple(np.dtype(x) if isinstance(x, np.dtype) else x for x in args)
    elif f is np.ndarray and not backend.chosen.has_doubles:
        args = doubles.handed(f, "numpy", args, options)
    if name == "__new__":
        return _of_library(f, args, options, "numpy", _Home.PLAIN)
    is_draw = isinstance(getattr(f, "__self__", None), np.random.Generator)
    if is_draw and _has_single_output(options):
        return partial(host.unseen, _drawn_into, f, name, *args, **options)
    if isinstance(f, np.vectorize):
        f = partial(_solved, f)
    return partial(host.unseen, host.called, name, f, args, options, _NUMPY_S)


def _has_single_output(options: Options) -> bool:
    dtype = options.get("dtype")
    is_default = dtype is None or host.likeness(dtype) in (float, np.float64)
    return is_default and singles.is_stand_in(options.get("out"))


def _drawn_into(f: Any, name: str, /, *args: Any, out: Any, **options: Any) -> Any:
    """The program takes its array for one of doubles, and the generator would refuse it."""
    out[...] = host.called(name, partial(f, out=np.empty(out.shape)), args, options, _NUMPY_S)
    return out


def _solved(f: Any, /, *args: Any, **options: Any) -> Any:
    return host.solving(partial(f, *args, **options))()


def _of_library(f: Any, args: Any, options: Options, module: str, home: _Home) -> Callable[[], Any]:
    if not options and host.EXACT.issuperset(map(type, args)):
        ready, is_asking, is_answering = partial(f, *args), False, False
    else:
        args = args if backend.chosen.has_doubles else doubles.handed(f, module, args, options)
        given = Handover(module, args, options)
        if module.startswith(_DIFFERENCING):
            given.widen()
        if given.has_callback and module.startswith(_SEARCHING):
            given.take_back_tuples()
        ready, is_asking = given.call(f), given.has_callback and bool(given.arrays)
        is_program_s = not (given.has_callback or host.is_solving())
        is_answering = is_program_s and _may_answer_in_singles(f, args, options, home)
    if module.startswith((*_DIFFERENCING, *_SEARCHING)):
        return host.differencing(ready)
    is_solving = home is _Home.SOLVER or (is_asking and home is _Home.LIBRARY)
    ready = host.solving(ready) if is_solving else ready
    return host.taking_back(ready, given, module) if is_answering else ready


def _may_answer_in_singles(f: Any, args: Any, options: Options, home: _Home) -> bool:
    """Whether any singles that a package gives are only because the device has no doubles."""
    if backend.chosen.has_doubles or home not in (_Home.LIBRARY, _Home.SOLVER):
        return False
    name = str(getattr(f, "__name__", ""))
    has_stand_in = any(map(singles.is_stand_in, (*args, *options.values())))
    return has_stand_in and not name.endswith("32") and singles.named(name, args, options) is None


# Functions of Python's that have to take the device's arrays for NumPy's


def _is_instance(f: Any, args: Any, options: Options) -> Callable[[], Any]:
    if len(args) == 2 and (forms := _forms(args[0]))[1:]:
        return partial(any, [isinstance(form, args[1]) for form in forms])
    return partial(f, *args, **options)


def _forms(value: Any) -> list[Any]:
    """It, and what may have stood in its place under NumPy."""
    forms = [value] if (like := host.likeness(value)) is value else [value, like]
    if type(value) in singles.CLASSES and singles.Elements.are_out:
        forms.append(singles.widened(value.dtype).type())
    return forms


def _is_subclass(f: Any, args: Any, options: Options) -> Callable[[], Any]:
    if len(args) == 2 and args[0] is backend.chosen.array_class:
        return partial(any, [issubclass(cls, args[1]) for cls in (args[0], np.ndarray)])
    return partial(f, *args, **options)


def _class_of(f: Any, args: Any, options: Options) -> Callable[[], Any]:
    device = backend.chosen
    if len(args) == 1 and type(args[0]) is device.array_class and device.is_scalar(args[0]):
        return partial(f, host.likeness(args[0]))
    return partial(f, *args, **options)


def _importing(f: Any, args: Any, options: Options) -> Callable[[], Any]:
    return partial(host.unseen, lambda: mirrored(f(*args, **options)))


def _binding(f: Any, args: Any, options: Options) -> Callable[[], Any]:
    """One `partial` would take the other's placeholders for its own."""
    return partial(host.unseen, lambda: f(*args, **options))


_SPECIAL = {
    id(isinstance): _is_instance,
    id(issubclass): _is_subclass,
    id(type): _class_of,
    id(builtins.__import__): _importing,
    id(importlib.import_module): _importing,
    id(partial): _binding,
}


def classed(value: Any) -> Any:
    """For an operand of a comparison such as ``type(x) is np.ndarray``, or ``is np.True_``."""
    device = backend.chosen
    if type(value) is device.array_class and device.is_scalar(value) and value.dtype == np.bool:
        return np.bool(value.item())
    return np.ndarray if value is device.array_class else value


def answering(method: Any) -> Any:
    """For a class's `__array__`, which has to give NumPy's array."""

    @wraps(method)
    def answer(*args: Any, **options: Any) -> Any:
        return matched(host.unseen(method, *args, **options))

    return answer


def overriding(method: Any) -> Any:
    """For its `__array_ufunc__` or `__array_function__`, which knows the mirror's functions."""

    @wraps(method)
    def override(self: Any, f: Any, /, *args: Any, **options: Any) -> Any:
        return host.unseen(method, self, mirrored(f), *args, **options)

    return override


def matched(subject: Any) -> Any:
    """For a `match` with the pattern ``np.ndarray()``, which asks no hook of the class."""
    return Handover("match", (subject,), {}).args[0]


def starred() -> None:
    """After ``from numpy import *``."""
    scope = sys._getframe(1).f_locals
    scope.update({name: mirrored(value) for name, value in scope.items()})


def subscribed(owner: Any) -> Any:
    """The same, or for another package's object one that hands it NumPy's arrays."""
    if (is_library_s := _is_library_s.get(cls := type(owner))) is None:
        home = _home_of(cls.__module__)
        is_library_s = _is_library_s[cls] = home not in (_Home.OWN, _Home.DEVICE, _Home.NUMPY)
    return _Subscribed(owner) if is_library_s else owner


class _Subscribed:
    __slots__ = ("_owner",)

    def __init__(self, owner: Any) -> None:
        self._owner = owner

    def _done(self, operation: Any, *args: Any) -> Any:
        given = Handover(type(self._owner).__module__, args, {})
        return operation(self._owner, *given.args)

    def _hook(self, operation: Any) -> Callable[..., Any]:
        return partial(host.unseen, self._done, operation)

    __getitem__ = property(lambda self: self._hook(operator.getitem))
    __setitem__ = property(lambda self: self._hook(operator.setitem))
    __delitem__ = property(lambda self: self._hook(operator.delitem))
