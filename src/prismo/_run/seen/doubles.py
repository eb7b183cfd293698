"""Where a device's singles cannot stand in for the doubles that the program means.

A solver's tiny steps vanish in them, their bytes are not those that a reader expects, and making
doubles of them would give a copy where NumPy gives the array itself.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

import numpy as np

from . import backend, host
from .backend import Options

_NAMING_SINGLES = frozenset(
    "c_float complex64 csingle float32 single f F f4 <f4 >f4 =f4 c8 <c8 >c8 =c8".split()
)
_CONVERTING = frozenset("asanyarray asarray ascontiguousarray asfortranarray require".split())
CONCERNED = _CONVERTING | {"array", "astype", ".astype", ".tofile", ".view"}
"""The functions and methods for which `arguments` may have something to do."""

_TAKING_BYTES = "_io", "array", "wave"
A_VIEW = object()


def note(tree: ast.AST) -> None:
    """Look for signs that the program has singles under NumPy too."""
    if backend.chosen.has_doubles or host.Singles.are_meant:
        return
    for node in ast.walk(tree):
        if type(node) is ast.Call:
            words = (getattr(x, "value", None) for x in _dtypes_in(node))
        else:
            words = (x for x in map(vars(node).get, ("id", "attr", "name")) if x not in ("f", "F"))
        if any(type(word) is str and word in _NAMING_SINGLES for word in words):
            host.Singles.are_meant = True
            return


def _dtypes_in(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords if keyword.arg == "dtype")]


def is_single(value: Any) -> bool:
    device = backend.chosen
    is_array = type(value) is device.array_class and not device.has_doubles
    return is_array and value.dtype.char in "fF" and not device.is_scalar(value)


def stands_for_doubles(value: Any) -> bool:
    return not host.Singles.are_meant and is_single(value)


def make_exact(x: Any, use: str) -> None:
    """Before its memory is read as that of doubles."""
    if stands_for_doubles(x) and not backend.chosen.widen(x):
        raise TypeError(
            f"{use} needs the doubles that NumPy would have, and this array has the device's "
            "singles, which something else shares; make it with dtype=float"
        )


def for_bytes(x: Any) -> Any:
    return x.astype(host.widened(np.dtype(x.dtype))) if stands_for_doubles(x) else x


def handed(f: Any, module: str, args: tuple[Any, ...]) -> tuple[Any, ...]:
    """The arguments for a function that reads raw memory, or refuses to mix precisions."""
    name = getattr(f, "__name__", None)
    if module == "ctypes" or name in ("memoryview", "readinto", "readinto1"):
        for x in args:
            make_exact(x, "a function that takes its memory")
    elif module in _TAKING_BYTES:
        return tuple(map(for_bytes, args))
    elif module.startswith("scipy.sparse.linalg"):
        # The factors of a matrix of singles take no doubles.
        return tuple(x.astype(host.widened(x.dtype)) if _is_narrow_matrix(x) else x for x in args)
    return args


def _is_narrow_matrix(x: Any) -> bool:
    is_sparse = type(x).__module__.startswith("scipy.sparse._") and hasattr(x, "astype")
    return is_sparse and x.dtype.char in "fF"


def may_widen(name: str, args: tuple[Any, ...], options: Options) -> bool:
    """Whether under NumPy the call would share the memory of its doubles, and here could not."""
    if not (args and stands_for_doubles(x := args[0])):
        return False
    if (dtype := _dtype_among(args, options)) is None:
        return False
    if (name := name.lstrip(".")) == "view":
        return dtype.char not in "dD" and dtype != x.dtype
    copies = options.get("copy", name not in _CONVERTING)
    return not copies and dtype == host.widened(np.dtype(x.dtype))


def arguments(
    name: str, args: tuple[Any, ...], options: Options
) -> tuple[tuple[Any, ...], Options]:
    """Those with which a call means what it would under NumPy."""
    if not (args and stands_for_doubles(x := args[0])):
        return args, options
    if name == ".tofile":
        is_text = args[2] if args[2:] else options.get("sep")
        return (x if is_text else for_bytes(x), *args[1:]), options
    if name != ".view":
        if may_widen(name, args, options):
            backend.chosen.widen(x)
    elif may_widen(name, args, options):
        make_exact(x, "a view in another dtype")
    elif (dtype := _dtype_among(args, options)) is not None and dtype.char in "dD":
        others = {key: value for key, value in options.items() if key != "dtype"}
        return (x, np.dtype("f" if dtype.char == "d" else "F"), *args[2:]), others
    return args, options


def _dtype_among(args: tuple[Any, ...], options: Options) -> np.dtype[Any] | None:
    value = args[1] if args[1:] else options.get("dtype")
    if value is None or (isinstance(value, type) and issubclass(value, np.ndarray)):
        return None
    try:
        return np.dtype(value)  # type: ignore[no-any-return]
    except (TypeError, ValueError):  # The call itself will say so.
        return None


def computed(call: Callable[[Any, Options], Any], args: Any, options: Options) -> Any:
    """The result of a call on doubles, or `A_VIEW` if that would only show one of its arguments."""
    copies: dict[int, tuple[Any, Any]] = {}

    def doubled(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(doubled, value))
        if type(value) in host.SINGLES:
            return value.astype(host.widened(value.dtype))
        if not is_single(value):
            return value
        if id(value) not in copies:
            copies[id(value)] = value, np.array(value, host.widened(np.dtype(value.dtype)))
        return copies[id(value)][1]

    given = doubled(tuple(args)), {key: doubled(value) for key, value in options.items()}
    before = [copy.tobytes() for _, copy in copies.values()]
    result = call(*given)
    for (x, copy), old in zip(copies.values(), before, strict=True):
        if copy.tobytes() != old:
            x[...] = copy
    originals = {id(copy): x for x, copy in copies.values()}
    parts: Any = result if type(result) in (list, tuple) else (result,)
    new = (x for x in parts if type(x) is np.ndarray and id(x) not in originals)
    if any(np.may_share_memory(x, copy) for x in new for _, copy in copies.values()):
        return A_VIEW
    kept = [originals.get(id(x), x) for x in parts]
    return type(parts)(kept) if parts is result else kept[0]
