"""A program for each SciPy function that is tagged as supporting the Array API.

The arguments come from the function's own documentation: its examples are run on NumPy until they
call it, and that call is then repeated with another namespace's arrays.
"""

import contextlib
import copy
import doctest
import importlib
import inspect
import io
import sys
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np
from scipy._lib._array_api import xp_capabilities_table
from scipy.ndimage import sobel
from scipy.special import ndtr

MODULES = """
cluster.hierarchy cluster.vq constants differentiate fft integrate interpolate linalg ndimage
optimize optimize.elementwise signal signal.windows spatial.distance special stats
""".split()


_DATA = ("weights", "index")  # Keywords for which a list stands for an array.

_rng = np.random.default_rng(0)
_IMAGE = _rng.integers(0, 256, (48, 48)).astype(float)
_X = np.linspace(0.1, 0.9, 9)
_Y = np.sin(5 * _X)
_BAND = (np.array([0.2, 0.4, 0.2]), np.array([1, -0.4, 0.2]))
_SECTIONS = np.concatenate(_BAND)[None]

# The arguments for functions whose documentation has no call that can be repeated.
GIVEN: dict[str, tuple[Any, ...]] = {
    **dict.fromkeys(["fftshift", "ifftshift", "idst", "ihfft2", "irfft2", "medfilt"], (_IMAGE,)),
    **dict.fromkeys(["cspline2d", "iqr", "kstatvar", "sum", "digamma", "entr", "sinc"], (_IMAGE,)),
    **dict.fromkeys(["ellipk", "ellipkm1"], (_X,)),
    **dict.fromkeys(["kl_div", "rel_entr", "epps_singleton_2samp"], (_X, _X[::-1] ** 2)),
    **dict.fromkeys(["PchipInterpolator", "make_splrep"], (_X, _Y)),
    **dict.fromkeys(["bdtr", "bdtrc", "bdtri"], (np.arange(9), 12, _X)),
    **dict.fromkeys(["besselap", "buttap"], (4,)),
    **dict.fromkeys(["cheb1ap", "cheb2ap"], (4, 3.0)),
    **dict.fromkeys(["sos2zpk", "sosfreqz"], (_SECTIONS,)),
    "CubicHermiteSpline": (_X, _Y, _Y),
    "PPoly": (_IMAGE[:3, :8], _X),
    "ellipap": (4, 1.0, 40.0),
    "get_window": ("hann", 16),
    "ifht": (_Y, 0.1, 0.5),
    "lfiltic": (*_BAND, _Y[:2]),
    "lpmv": (1, 3, _X),
    "vectorstrength": (_Y, 0.3),
    "affine_transform": (_IMAGE, np.array([[0.9, 0.1], [0.0, 1.1]])),
    "cramervonmises": (_Y, ndtr),
    "make_splprep": (np.stack([_X, _Y]),),
    **dict.fromkeys(["ks_1samp", "kstest"], (_Y, ndtr)),
    **dict.fromkeys(["generic_laplace", "generic_gradient_magnitude"], (_IMAGE, sobel)),
    "morphological_laplace": (_IMAGE, 3),
}
# SciPy's examples would download these.
_DATASETS = SimpleNamespace(
    ascent=_IMAGE.copy,
    face=lambda gray=False: _IMAGE.copy() if gray else np.dstack([_IMAGE] * 3),
    electrocardiogram=lambda: _rng.normal(size=20_000),
)


class _Called(BaseException):
    """Stops an example. It is no `Exception`, so that nothing on the way catches it."""


def programs() -> Iterator[tuple[str, Callable[..., Any] | None]]:
    """Each function's name and program; None if its documentation never calls it."""
    plt.switch_backend("agg")
    sys.modules["scipy.datasets"] = sys.modules["scipy"].datasets = _DATASETS
    for short in MODULES:
        module = importlib.import_module(f"scipy.{short}")
        for name in sorted(module.__all__):
            function = getattr(module, name)
            tags = xp_capabilities_table.get(function) if callable(function) else None
            if tags and not tags["np_only"] and not tags["out_of_scope"]:
                call = (GIVEN[name], {}) if name in GIVEN else _first_call(module, name)
                plt.close("all")
                yield f"scipy.{short}.{name}", call and _program(function, *call)


def _first_call(module: Any, name: str) -> tuple[Any, ...] | None:
    def stop(*args: Any, **options: Any) -> None:
        raise _Called(args, options)

    examples = doctest.DocTestParser().get_examples(getattr(module, name).__doc__ or "")
    names = {"np": np}
    default_rng = np.random.default_rng
    with (
        mock.patch.object(module, name, stop),
        mock.patch.object(np.random, "default_rng", lambda seed=0: default_rng(seed)),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        for example in examples:
            try:
                exec(example.source, names)
            except _Called as call:
                return call.args
            except Exception:
                continue
    return None


def _program(function: Callable[..., Any], args: Any, options: Any) -> Callable[..., Any]:
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:
        parameters = {}
    is_elementwise = function.__module__.startswith("scipy.special") if parameters else True

    def program(xp: Any, array: Callable[[Any], Any]) -> Any:
        def convert(value: Any, is_data: bool = False) -> Any:
            if isinstance(value, np.ndarray) or (is_data and _is_numeric(value)):
                return array(value)
            if isinstance(value, list | tuple):
                return type(value)(map(convert, value))
            return copy.deepcopy(value)

        given = [
            convert(x, isinstance(x, list) or (is_elementwise and "xp" not in parameters))
            for x in args
        ]
        keywords = {
            key: convert(x, isinstance(x, list) and key in _DATA) for key, x in options.items()
        }
        for key, value in (("xp", xp), ("rng", 0)):
            if key in parameters and parameters[key].default is None:
                keywords[key] = value
        result = function(*given, **keywords)
        # An interpolator shows itself by its values.
        if inspect.isclass(function) and callable(result) and hasattr(given[0], "ndim"):
            return result(given[0])
        return result

    return program


def _is_numeric(value: Any) -> bool:
    try:
        return np.asarray(value).dtype.kind in "biufc"
    except ValueError:
        return False
