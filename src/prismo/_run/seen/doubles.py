"""Where a device's singles cannot stand in for the doubles that the program means.

A solver's tiny steps vanish in them, their bytes are not those that a reader expects, and making
doubles of them would give a copy where NumPy gives the array itself.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from . import backend, extremes, singles
from .backend import Options
from .extremes import Extremes
from .singles import is_stand_in, widened

_CONVERTING = frozenset(
    "asanyarray asarray asarray_chkfinite ascontiguousarray asfortranarray asmatrix require".split()
)
_SAVING = frozenset(("save", "savez", "savez_compressed"))
_REINTERPRETING = frozenset((".byteswap", ".getfield", ".setfield", "frombuffer"))
_STRIDING = "lib.stride_tricks.as_strided"
CONCERNED = _CONVERTING | _SAVING | _REINTERPRETING
CONCERNED |= {"array", "astype", ".astype", ".tobytes", ".tofile", ".view", _STRIDING}
"""The functions and methods for which `arguments` may have something to do."""

_TAKING_BYTES = frozenset(
    """_blake2 _bz2 _hashlib _io _lzma _socket _struct array base64 binascii bz2 gzip hashlib lzma
    mmap posix socket wave zipfile zlib""".split()
)
_WRITING_BYTES = frozenset("send_bytes write write_bytes writestr".split())
_TAKING_MEMORY = frozenset("memoryview ndarray pack_into readinto readinto1 recv_into".split())
_ABOUT_BYTES = (_TAKING_BYTES | _TAKING_MEMORY) - {"array", "ndarray"} | frozenset(
    """ab bytearray bytes ctypes frombuffer fromfile memmap r+b send_bytes shared_memory
    tobytes tofile w+b wb write_bytes xb""".split()
)
A_VIEW = object()


def note(tree: ast.AST) -> None:
    """Code that handles raw bytes may describe them by the dtype's name, which must then fit."""
    for node in ast.walk(tree):
        words = map(vars(node).get, ("attr", "id", "name", "module", "value"))
        if any(type(word) is str and word in _ABOUT_BYTES for word in words):
            backend.chosen.name_doubles()
            return


def make_exact(x: Any, use: str) -> None:
    """Before its memory is read as that of doubles."""
    if is_stand_in(x) and not backend.chosen.widen(x):
        raise TypeError(
            f"{use} needs the doubles that NumPy would have, and this array has the device's "
            "singles, which something else shares; make it with dtype=float"
        )


def for_bytes(x: Any) -> Any:
    """The same, or for singles that stand for doubles a copy that has those."""
    if type(x) is not backend.chosen.array_class or not singles.stands_for_doubles(x):
        return x
    return x.astype(singles.seen_dtype(x))


def _for_file(value: Any) -> Any:
    """The same for anything that NumPy would make an array of."""
    if type(value) in (list, tuple):
        return type(value)(map(_for_file, value))
    if type(value) in singles.CLASSES and singles.Elements.are_out:
        return value.astype(widened(value.dtype))
    return for_bytes(value)


def handed(f: Any, module: str, args: tuple[Any, ...], options: Options) -> tuple[Any, ...]:
    """The arguments for a function that reads raw memory, or refuses to mix precisions."""
    name = getattr(f, "__name__", None)
    if module == "ctypes" or name in _TAKING_MEMORY:
        for x in (*args, *options.values()):
            make_exact(x, "a function that takes its memory")
    elif module in _TAKING_BYTES or name in _WRITING_BYTES:
        return tuple(map(for_bytes, args))
    elif module.startswith("scipy.sparse.linalg"):
        # The factors of a matrix of singles take no doubles.
        return tuple(x.astype(widened(x.dtype)) if _is_narrow_matrix(x) else x for x in args)
    return args


def _is_narrow_matrix(x: Any) -> bool:
    is_sparse = type(x).__module__.startswith("scipy.sparse._") and hasattr(x, "astype")
    return is_sparse and x.dtype.char in "fF"


def may_widen(name: str, args: tuple[Any, ...], options: Options) -> bool:
    """Whether NumPy would share memory where the device would copy, or the other way round."""
    device = backend.chosen
    if not (args and type(x := args[0]) is device.array_class and device.has_singles(x)):
        return False
    if not _REINTERPRETING.isdisjoint((name, f".{name}")):
        return True
    if (dtype := _dtype_among(args, options)) is None:
        return False
    own, wanted = singles.seen_dtype(x), singles.seen_dtype(dtype)
    if (name := name.lstrip(".")) == "view":
        return wanted != own
    copies = options.get("copy", name not in _CONVERTING)
    return not copies and (wanted == own) != (np.dtype(dtype) == np.dtype(x.dtype))


def arguments(
    name: str, args: tuple[Any, ...], options: Options
) -> tuple[tuple[Any, ...], Options]:
    """Those with which a call means what it would under NumPy."""
    if name in _SAVING:
        return _for_file(args), {key: _for_file(x) for key, x in options.items()}
    if not args:
        return args, options
    (x, *others), device = args, backend.chosen
    if name in (".tobytes", ".tofile"):
        is_text = args[2] if args[2:] else options.get("sep")
        return (x if is_text else for_bytes(x), *others), options
    if name == _STRIDING:
        return _with_own_strides(x, *others, **options) if is_stand_in(x) else (args, options)
    if name in _REINTERPRETING:
        make_exact(x, name.lstrip("."))
    elif name == ".view":
        return _for_view(args, options)
    elif may_widen(name, args, options):
        if singles.seen_dtype(x) != singles.seen_dtype(_dtype_among(args, options)):
            device.declare(copy := x.copy("K"), singles.stands_for_doubles(x))
            return (copy, *others), options
        if not (is_stand_in(x) and device.widen(x)):  # It can still be shared as it is.
            return _with_dtype(x.dtype, args, options)
    return args, options


def _for_view(args: tuple[Any, ...], options: Options) -> tuple[tuple[Any, ...], Options]:
    if (dtype := _dtype_among(args, options)) is None:
        return args, options
    wanted = singles.seen_dtype(dtype)
    if singles.stands_for_doubles(x := args[0]) and wanted.char in "dD":
        return _with_dtype(np.dtype("f" if wanted.char == "d" else "F"), args, options)
    make_exact(x, "a view in another dtype")
    return _with_dtype(wanted, (for_bytes(x), *args[1:]), options)


def _with_dtype(dtype: Any, args: Any, options: Options) -> tuple[tuple[Any, ...], Options]:
    if args[1:]:
        return (args[0], dtype, *args[2:]), options
    return args, options | {"dtype": dtype}


def _with_own_strides(
    x: Any, shape: Any = None, strides: Any = None, *others: Any, **options: Any
) -> tuple[tuple[Any, ...], Options]:
    """The program counts in the bytes of doubles."""
    return (x, shape, None if strides is None else [n // 2 for n in strides], *others), options


def _dtype_among(args: tuple[Any, ...], options: Options) -> Any:
    value = args[1] if args[1:] else options.get("dtype")
    if value is None or (isinstance(value, type) and issubclass(value, np.ndarray)):
        return None
    try:
        np.dtype(value)
    except (TypeError, ValueError):  # The call itself will say so.
        return None
    return value


def holds_doubles(value: Any) -> bool:
    """Whether it is an array of them, and no scalar."""
    device = backend.chosen
    if type(value) is device.array_class:
        return value.dtype.char in "dD" and not device.is_scalar(value)
    return type(value) is np.ndarray and value.dtype.char in "dD"


def are_mixed(values: Sequence[Any]) -> bool:
    """Whether there are both doubles, and singles that stand for them."""
    return any(map(is_stand_in, values)) and any(map(holds_doubles, values))


def make_room(x: Any, value: Any) -> None:
    """Before a value is assigned to an array whose singles may not hold it."""
    if not is_stand_in(x):
        return
    if type(value) is backend.chosen.array_class or type(value) is np.ndarray:
        is_double = value.dtype.char in "dD"
    else:
        is_double = extremes.are_among((value,), "assignment")
    if is_double:
        values = np.asarray(value, None if hasattr(value, "dtype") else singles.seen_dtype(x))
        if extremes.are_in(values):
            make_exact(x, "a number beyond the range of singles")


def may_overflow(values: Sequence[Any]) -> bool:
    array_class = backend.chosen.array_class
    arrays = [x for x in values if type(x) is array_class or type(x) is np.ndarray]
    has_extreme = any(extremes.are_among(values, name) for name in ("assignment", "clip"))
    has_wide = has_extreme or any(x.dtype.char in "dD" for x in arrays)
    return has_wide and any(map(is_stand_in, arrays))


def has_wide_elements(x: Any) -> bool:
    """NumPy's single scalars would round the program's extreme constants."""
    return Extremes.are_written and singles.stands_for_doubles(x)


def means_singles(name: str, operands: Sequence[Any], constants: Sequence[Any]) -> bool | None:
    """For kernels, which do not know what kind of singles a dtype or a scalar of NumPy's is."""
    for value in _leaves(constants):
        dtype = singles.named(name, (), {"dtype": value})
        is_hex = type(value) is str and value.lstrip("-").startswith("0x")
        if singles.stands_for_doubles(value) or (dtype is not None and dtype.char in "fF"):
            return None
        if extremes.is_extreme(float.fromhex(value) if is_hex else value, name):
            return None
    has_floats = any(type(x) is np.ndarray and x.dtype.kind in "fc" for x in operands)
    if not has_floats and not singles.CLASSES.isdisjoint(map(type, operands)):
        return None
    return singles.are_meant(name, operands, {})


def _leaves(values: Sequence[Any]) -> Iterator[Any]:
    for value in values:
        yield from _leaves(value) if isinstance(value, tuple | list) else (value,)


def computed(call: Callable[[Any, Options], Any], args: Any, options: Options, name: str) -> Any:
    """The result of a call on doubles, or `A_VIEW` if that would only show one of its arguments."""
    copies: dict[int, tuple[Any, Any]] = {}

    def doubled(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(doubled, value))
        if type(value) in singles.CLASSES and singles.Elements.are_out:
            return value.astype(widened(value.dtype))
        if not is_stand_in(value):
            return value
        if id(value) not in copies:
            copies[id(value)] = value, np.array(value, singles.seen_dtype(value))
        return copies[id(value)][1]

    given = doubled(tuple(args)), {key: doubled(value) for key, value in options.items()}
    before = [copy.tobytes() for _, copy in copies.values()]
    try:
        result = call(*given)
    finally:  # NumPy raises a floating-point error after it has written.
        for (x, copy), old in zip(copies.values(), before, strict=True):
            if copy.tobytes() != old:
                if extremes.are_in(copy, name):
                    make_exact(x, "a number beyond the range of singles")
                x[...] = copy
    originals = {id(copy): x for x, copy in copies.values()}
    parts: Any = result if type(result) in (list, tuple) else (result,)
    new = (x for x in parts if type(x) is np.ndarray and id(x) not in originals)
    if any(np.may_share_memory(x, copy) for x in new for _, copy in copies.values()):
        return A_VIEW
    kept = [originals.get(id(x), x) for x in parts]
    return type(parts)(kept) if parts is result else kept[0]
