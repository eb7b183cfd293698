"""Reading a parameter list such as ``"float32* y, const float32* x, int32 n"``."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np

_DTYPE_NAMES = (
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 "
    "float16 float32 float64 complex64 complex128"
).split()

# C's own words keep C's meaning: `float` and `int` have 32 bits, unlike NumPy's.
_TYPES: dict[str, Any] = {
    **{name: name for name in _DTYPE_NAMES},
    **{f"{name}_t": name for name in _DTYPE_NAMES if "int" in name},
    **dict.fromkeys(("half", "__half"), "float16"),
    "float": "float32",
    "double": "float64",
    **dict.fromkeys(("complex<float>", "cucomplex", "cufloatcomplex"), "complex64"),
    **dict.fromkeys(("complex<double>", "cudoublecomplex"), "complex128"),
    **dict.fromkeys(("size_t", "uintptr_t"), "uint64"),
    **dict.fromkeys(("ssize_t", "ptrdiff_t", "intptr_t"), "int64"),
}
_INTEGER_BITS = {
    "": 32,
    "char": 8,
    "short": 16,
    "long": 8 * np.dtype("long").itemsize,  # CUDA follows the host, and Windows has 32.
    "long long": 64,
}
_KEYWORDS = frozenset("signed unsigned char short int long float double bool".split())
_QUALIFIERS = frozenset(
    ("const", "volatile", "restrict", "__restrict", "__restrict__", "__grid_constant__")
)
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_TOKEN = re.compile(r"\w+(?:\s*<\s*\w+\s*>)?|\[\s*[0-9]*\s*\]|\S")


class Parameter(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    is_pointer: bool
    is_const: bool
    """Whether the kernel only reads what the pointer leads to."""

    def __str__(self) -> str:
        return f"{'const ' * self.is_const}{self.dtype}{'*' * self.is_pointer} {self.name}".strip()


def parse(params: str) -> tuple[Parameter, ...]:
    text = _COMMENT.sub(" ", params).strip().removesuffix(",")
    if text in ("", "void"):
        return ()
    parameters = tuple(map(_parameter, text.split(",")))
    names = [parameter.name for parameter in parameters if parameter.name]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"the parameter name {repeated[0]!r} appears twice in {params!r}")
    return parameters


def _parameter(text: str) -> Parameter:
    tokens = ["".join(token.split()) for token in _TOKEN.findall(re.sub(r"\w+\s*::", "", text))]
    words = [token for token in tokens if token.lower() not in _QUALIFIERS]
    is_array = bool(words) and words[-1].startswith("[") and words[-1].endswith("]")
    words = words[: len(words) - is_array]
    has_name = len(words) > 1 and words[-1].isidentifier() and words[-1] not in _KEYWORDS
    name = words.pop() if has_name else ""
    has_star = not is_array and words[-1:] == ["*"]
    dtype = _dtype([word.lower() for word in words[: len(words) - has_star]])
    if dtype is None:
        raise ValueError(
            f"cannot read the parameter {text.strip()!r}; write it like 'float32 a', 'int32* y' or "
            f"'const float64* x', with one of {', '.join(_DTYPE_NAMES)} or C's name for it"
        )
    # In `float* const y` it is the pointer that is constant, and not the array.
    pointee = tokens[: tokens.index("*")] if has_star else tokens
    is_pointer = is_array or has_star
    return Parameter(name, dtype, is_pointer, is_pointer and "const" in map(str.lower, pointee))


def _dtype(words: list[str]) -> np.dtype[Any] | None:
    if len(words) == 1 and words[0] in _TYPES:
        return np.dtype(_TYPES[words[0]])  # type: ignore[no-any-return]
    signs = [word for word in words if word in ("signed", "unsigned")]
    size = " ".join(word for word in words if word not in (*signs, "int"))
    if not words or len(signs) > 1 or words.count("int") > 1 or size not in _INTEGER_BITS:
        return None
    return np.dtype(f"{'u' * (signs == ['unsigned'])}int{_INTEGER_BITS[size]}")
