"""Comparing a declaration with the kernel that it describes."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from .. import _nvrtc
from .declaration import Parameter

_TEXT_OR_COMMENT = re.compile(r'"[^"\n]*"|//[^\n]*|/\*.*?\*/', re.DOTALL)
_ENTRY = re.compile(r"\.entry\s+([\w$%]+)\s*(?:\(([^)]*)\))?")
_PTX_TYPE = re.compile(r"\.([busf])(8|16|32|64|128)\b")
_PTX_LENGTH = re.compile(r"\[\s*([0-9]+)\s*\]")

# PTX shows neither what a pointer leads to nor, always, that it is one. The compiler knows both.
# Only built-in types are judged, since `void*`, `float4*` or a struct may stand for any dtype.
# This goes before the source, out of reach of its macros, and leaves nothing in the PTX.
_ASSERTIONS = """\
namespace prismo_declaration {
template <class T> struct kind { enum { code = 0 }; };
template <class T> struct kind<const T> : kind<T> {};
template <class T> struct kind<volatile T> : kind<T> {};
template <class T> struct kind<const volatile T> : kind<T> {};
template <class T> struct kind<T*> {
    enum { code = 1000 + kind<T>::code * (kind<T>::code < 1000) };
};
template <class T> struct kind<T* __restrict__> : kind<T*> {};
#define PRISMO_KIND(T, base) template <> struct kind<T> { enum { code = base + sizeof(T) }; };
PRISMO_KIND(bool, 100) PRISMO_KIND(char, 100) PRISMO_KIND(signed char, 100)
PRISMO_KIND(unsigned char, 100) PRISMO_KIND(short, 100) PRISMO_KIND(unsigned short, 100)
PRISMO_KIND(int, 100) PRISMO_KIND(unsigned, 100) PRISMO_KIND(long, 100)
PRISMO_KIND(unsigned long, 100) PRISMO_KIND(long long, 100) PRISMO_KIND(unsigned long long, 100)
PRISMO_KIND(float, 200) PRISMO_KIND(double, 200)
template <int Position, class Actual, int Code> struct one {
    static_assert(kind<Actual>::code == Code || kind<Actual>::code == Code / 1000 * 1000, "");
};
template <int Position, class... A> struct rest { template <int...> struct prismo_codes {}; };
template <int Position, class A, class... B> struct rest<Position, A, B...> {
    template <int Code = 0, int... More> struct prismo_codes {
        one<Position, A, Code> first;
        typename rest<Position + 1, B...>::template prismo_codes<More...> others;
    };
};
template <class... A> rest<0, A...> prismo_parameters(void (*)(A...));
}
#line 1
"""
_FAILED_ASSERTION = re.compile(r"Position=([0-9]+), Actual=(.*?), Code=")


class _Slot(NamedTuple):
    """A parameter as PTX has it."""

    text: str
    kind: str
    """``b`` for untyped bits, ``s`` or ``u`` for an integer, ``f`` for a float."""
    size: int


def checked_source(
    source: str, name: str, parameters: Sequence[Parameter], arch: object, options: Sequence[str]
) -> tuple[str, str]:
    """Compile, check the declaration, and return the PTX and the kernel's symbol in it."""
    codes = ", ".join(str(_type_code(parameter)) for parameter in parameters)
    of_kernel = f"decltype(prismo_declaration::prismo_parameters({name}))::prismo_codes<{codes}>"
    checked = f'{_ASSERTIONS}{source}\n\nstatic_assert(sizeof({of_kernel}), "");\n'
    try:
        ptx, symbol = _nvrtc.compile_program(checked, name, arch=arch, options=options)
        mismatch = None
    except _nvrtc.CompileError as error:
        # The user's text alone gives a log with only the user's mistakes in it.
        ptx, symbol = _compile_alone(source, name, arch, options)
        mismatch = _FAILED_ASSERTION.search(str(error))
    check_ptx(ptx, symbol or name, parameters, name)
    if mismatch:
        position = int(mismatch[1])
        raise _disagreement(name, position, parameters[position], f"the source has {mismatch[2]!r}")
    return ptx, symbol or name


def _compile_alone(source: str, name: str, arch: object, options: Sequence[str]) -> _nvrtc.Compiled:
    try:
        return _nvrtc.compile_program(source, name, arch=arch, options=options)
    except _nvrtc.CompileError as error:
        of_name = error
    compiled = _nvrtc.compile_program(source, None, arch=arch, options=options)
    if "<" in name:  # The mistake may be in the body of a template, which only this name compiles.
        raise of_name
    return compiled


def _type_code(parameter: Parameter) -> int:
    dtype = parameter.dtype
    # Complex numbers are often read as pairs of floats, and halves as 16 bits.
    size = dtype.itemsize // 2 if dtype.kind == "c" else dtype.itemsize
    return 1000 * parameter.is_pointer + (200 if dtype.kind in "fc" and size > 2 else 100) + size


def check_ptx(ptx: str, symbol: str, parameters: Sequence[Parameter], name: str) -> None:
    """Check the number of the parameters, and the width and the kind of each."""
    entries = dict(_ENTRY.findall(_TEXT_OR_COMMENT.sub(" ", ptx)))
    if symbol not in entries:
        raise ValueError(
            f"there is no kernel named {name!r}; the PTX has {', '.join(entries) or 'none'}. "
            "A kernel is __global__ and not overloaded, and a template needs its arguments, "
            "as in 'scale<float>'"
        )
    slots = [_slot(text) for text in entries[symbol].split(",") if text.strip()]
    if len(slots) != len(parameters):
        raise ValueError(
            f"{name} is declared with {len(parameters)} parameters "
            f"({', '.join(map(str, parameters))}), but its PTX has {len(slots)} "
            f"({', '.join(slot.text for slot in slots)})"
        )
    for position, (parameter, slot) in enumerate(zip(parameters, slots, strict=True)):
        if not _fits(parameter, slot):
            raise _disagreement(name, position, parameter, f"its PTX has {slot.text!r}")


def _slot(text: str) -> _Slot:
    text = " ".join(text.split())
    kind, length = _PTX_TYPE.search(text), _PTX_LENGTH.search(text)
    size = int(kind[2]) // 8 * (int(length[1]) if length else 1) if kind else 0
    return _Slot(text, kind[1] if kind else "b", size)


def _fits(parameter: Parameter, slot: _Slot) -> bool:
    if parameter.is_pointer:
        return slot.size == 8 and slot.kind != "f" and "[" not in slot.text
    # PTX writes signed integers as unsigned ones, and structs such as complex numbers as bits.
    kinds = {"f": "bf", "c": "b"}.get(parameter.dtype.kind, "bsu")
    return slot.size == parameter.dtype.itemsize and slot.kind in kinds and ".ptr" not in slot.text


def _disagreement(name: str, position: int, parameter: Parameter, actual: str) -> ValueError:
    return ValueError(
        f"parameter {position + 1} of {name} is declared as '{parameter}', but {actual}; "
        "make the two agree"
    )
