"""The repaired elementwise functions, each as one kernel that also casts its operands."""

from functools import cache
from typing import Any, TypeAlias

import cupy as cp
import numpy as np

from .. import _repairs
from . import _complex

DType: TypeAlias = np.dtype[Any]

# Each sets `out` from the floats z and, if it is binary, w.
_REAL = {
    "floor_divide": """
        const T ratio = z / w, rest = fmod(z, w);
        // The quotient is a whole number but for rounding.
        const T quotient = (z - rest) / w - T(rest != 0 && (rest < 0) != (w < 0));
        const T below = floor(quotient), whole = below + T(quotient - below > T(0.5));
        out = !isfinite(ratio) ? ratio : whole == 0 || isinf(w) ? ratio * T(0) : whole;
    """,
    "remainder": """
        const T rest = fmod(z, w);
        out = copysign(rest != 0 && (rest < 0) != (w < 0) ? rest + w : rest, w);
    """,
    "sign": "out = z > 0 ? T(1) : z < 0 ? T(-1) : z == 0 ? T(0) : z;",
}
_PARTS = {"e": "float", "f": "float", "d": "double", "F": "float", "D": "double"}
_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long long"}


def kinds(name: str) -> str:
    """Those of the dtypes for which a function has a kernel here."""
    return "f" * (name in _REAL) + "c" * (name in _complex.BODIES)


def takes(name: str, dtype: DType) -> bool:
    return dtype.char in _PARTS and dtype.kind in kinds(name)


def compute(name: str, dtype: DType, operands: tuple[Any, ...], out: Any) -> Any:
    """A function of arrays and scalars, whose common dtype it `takes`."""
    given = [x if isinstance(x, cp.ndarray) else dtype.type(x) for x in operands]
    if not any(isinstance(x, cp.ndarray) for x in given):
        given[0] = _repairs.zero_d(cp, given[0], dtype)
    return _launch(_kernel(name, dtype, *(x.dtype for x in given)), given, dtype, out)


def clip(dtype: DType, x: Any, low: Any, high: Any, out: Any) -> Any:
    """Each bound is None, a CuPy array of no higher kind than `dtype`, or a scalar of `dtype`."""
    kernel = _clip_kernel(dtype, *(b if b is None else b.dtype for b in (x, low, high)))
    return _launch(kernel, [b for b in (x, low, high) if b is not None], dtype, out)


def _launch(kernel: Any, operands: list[Any], dtype: DType, out: Any) -> Any:
    if out is None:
        return kernel(*operands)
    # Unlike a ufunc, such a kernel neither casts its result nor looks for overlap.
    is_direct = isinstance(out, cp.ndarray) and out.dtype == dtype
    if is_direct and not any(isinstance(x, cp.ndarray) and _spoils(out, x) for x in operands):
        return kernel(*operands, out)
    return cp.positive(kernel(*operands), out=out)


def _spoils(out: Any, x: Any) -> bool:
    places = ((a.data.ptr, a.shape, a.strides) for a in (out, x))
    return len(set(places)) > 1 and bool(cp.may_share_memory(out, x))


@cache
def _kernel(name: str, dtype: DType, *given: DType) -> Any:
    is_complex = dtype.kind == "c"
    lines = [
        f"typedef {_PARTS[dtype.char]} R;",
        f"typedef {'complex<R>' if is_complex else 'R'} T;",
    ]
    for variable, own in zip("zw", given, strict=False):
        value = f"given_{variable}" if own.kind == "c" else f"R(given_{variable})"
        lines.append(f"const T {variable} = T({value});")
    lines += ["const R a = z.real(), b = z.imag();"] * is_complex
    return cp.ElementwiseKernel(
        ", ".join(f"{own.name} given_{x}" for x, own in zip("zw", given, strict=False)),
        f"{dtype.name} out",
        "\n".join([*lines, (_complex.BODIES if is_complex else _REAL)[name]]),
        f"prismo_{name}_of_{dtype}",
        preamble=_complex.PREAMBLE * is_complex,
    )


@cache
def _clip_kernel(dtype: DType, x: DType, low: DType | None, high: DType | None) -> Any:
    parameters = [f"{x.name} x"]
    lines = [f"typedef {_c_type(dtype)} T;", "T value = T(x), bound;"]
    for name, own, sign in (("low", low, "<"), ("high", high, ">")):
        if own is not None:
            parameters.append(f"{own.name} {name}")
            lines.append(f"bound = {_fitted(name, own, dtype)};")
            lines.append(f"if (value {sign} bound || bound != bound) value = bound;")
    body = "\n".join([*lines, "out = value;"])
    return cp.ElementwiseKernel(", ".join(parameters), f"{dtype.name} out", body, "prismo_clip")


def _c_type(dtype: DType) -> str:
    if dtype.kind in "bf":
        return {"?": "bool", "e": "float16"}.get(dtype.char) or _PARTS[dtype.char]
    sign = "unsigned" if dtype.kind == "u" else "signed"
    return f"{sign} {_INTEGERS[dtype.itemsize]}"


def _fitted(name: str, own: DType, dtype: DType) -> str:
    """A bound as a T. Beyond the range of an integer T, it is the nearest value in that range."""
    if dtype.kind == "f" or np.can_cast(own, dtype):
        return f"T({name})"
    least, greatest = np.iinfo(dtype).min, np.iinfo(dtype).max
    below = f"{name} < 0 && (long long){name} < {least + 1}ll"
    above = f"{name} > 0 && (unsigned long long){name} > {greatest}ull"
    return f"{below} ? T({least % 2**64}ull) : {above} ? T({greatest}ull) : T({name})"
