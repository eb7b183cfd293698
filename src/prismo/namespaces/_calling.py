"""Taking a call in NumPy's style too, where the standard's function has a narrower signature."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from types import ModuleType
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

# array-api-compat passes any other keyword on to the library. It misreads these, or their results.
_MISREAD = frozenset(("M", "a_max", "a_min", "compute_uv", "ddof", "rcond", "tol"))


def also_called_as(
    standard: Callable[P, R], numpy_form: Callable[..., Any], to_array: Any = None
) -> Callable[P, R]:
    """A call that `standard` does not take goes to `numpy_form`. The signature stays.

    `to_array` converts a first argument, such as a list, that `standard` takes for an array.
    """
    fewest, most = 1 << 30, 0
    required: list[str] = []
    keywords: set[str] = set()
    takes_any = False

    def is_standard(count: int, options: dict[str, Any]) -> bool:
        nonlocal fewest, most, takes_any
        if not most:  # Reading every signature at once would slow the import down.
            given = inspect.signature(standard).parameters.values()
            placed = [p for p in given if p.kind < p.VAR_POSITIONAL]
            required[:] = [p.name for p in placed if p.default is p.empty]
            keywords.update(
                p.name for p in given if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
            )
            takes_any = any(p.kind is p.VAR_KEYWORD for p in given)
            fewest = len(required)
            most = 1 << 30 if any(p.kind is p.VAR_POSITIONAL for p in given) else len(placed)
        if count > most or not all(x in keywords and x in options for x in required[count:]):
            return False
        return _MISREAD.isdisjoint(options) if takes_any else keywords.issuperset(options)

    @wraps(standard)
    def call(*args: Any, **options: Any) -> Any:
        is_plain = fewest <= len(args) <= most and (not options or keywords.issuperset(options))
        if is_plain or is_standard(len(args), options):
            try:
                return standard(*args, **options)
            except AttributeError as error:
                if not (to_array and args and error.obj is args[0]):
                    raise
            return standard(to_array(args[0]), *args[1:], **options)
        return numpy_form(*args, **options)

    return call


def in_both_styles(
    scope: dict[str, Any], library: ModuleType, names: Iterable[str], to_array: Any = None
) -> None:
    """Let a namespace's functions of these names hand NumPy's style of call to the library's."""
    for name in names:
        if inspect.isfunction(standard := scope[name]) and standard is not getattr(library, name):
            scope[name] = call = like_ufunc(
                also_called_as(standard, own := getattr(library, name), to_array), own
            )
            call.__module__, call.__qualname__ = scope["__name__"], name  # For pickle.


def like_ufunc(function: Callable[P, R], ufunc: Any) -> Callable[P, R]:
    """Give a function the attributes and methods of the ufunc that it replaces, if that is one."""
    if hasattr(ufunc, "nout"):
        vars(function).update((key, getattr(ufunc, key)) for key in dir(ufunc) if key[0] != "_")
    return function


# The functions that array-api-compat gives the standard's signature, for NumPy or for CuPy.
CREATING = """arange asarray empty empty_like eye full full_like linspace ones ones_like zeros
    zeros_like""".split()
OTHERS = """argsort ceil count_nonzero floor searchsorted sort std take_along_axis tensordot trunc
    var""".split()
LINALG = "eigh matrix_rank pinv qr svd".split()
FFT = """fft fftfreq fftn fftshift hfft ifft ifftn ifftshift ihfft irfft irfftn rfft rfftfreq
    rfftn""".split()


def with_any_mode(standard: Callable[P, R], own: Callable[..., Any]) -> Callable[P, R]:
    """`qr` with NumPy's further modes, whose results array-api-compat takes for two factors."""

    @wraps(standard)
    def qr(*args: Any, **options: Any) -> Any:
        return (own if options.get("mode") in ("r", "raw") else standard)(*args, **options)

    return qr
