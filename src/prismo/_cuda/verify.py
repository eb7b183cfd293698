"""Comparing a declaration with the kernel that it describes."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from . import nvrtc
from .declaration import Parameter

_TEXT_OR_COMMENT = re.compile(r'"[^"\n]*"|//[^\n]*|/\*.*?\*/', re.DOTALL)
_ENTRY = re.compile(r"\.entry\s+([\w$%]+)\s*(?:\(([^)]*)\))?")
_PTX_TYPE = re.compile(r"\.([busf])(8|16|32|64|128)\b")
_PTX_LENGTH = re.compile(r"\[\s*([0-9]+)\s*\]")

# PTX shows neither what a pointer leads to nor, always, that it is one. The compiler knows both.
# Only numbers are judged, since `void*`, `float4*` or a struct may stand for any dtype. A complex
# number counts as its real part. This goes before the source, out of reach of its macros, and
# leaves nothing in the PTX. Each `$` becomes a prefix, which keeps the names from `-D` options.
_ASSERTIONS = """\
template <class $T, class = void> struct $kind { enum { $code = 0 }; };
template <class $T> struct $kind<$T, decltype(void((($T*)0)->imag()))>
    : $kind<typename $T::value_type> {};
#define $KIND(T, code) template <> struct $kind<T> { enum { $code = code }; };
#define $INTEGER(T) $KIND(T, 100 + sizeof(T))
$INTEGER(bool) $INTEGER(char) $INTEGER(signed char) $INTEGER(unsigned char)
$INTEGER(short) $INTEGER(unsigned short) $INTEGER(int) $INTEGER(unsigned)
$INTEGER(long) $INTEGER(unsigned long) $INTEGER(long long) $INTEGER(unsigned long long)
$KIND(float, 204) $KIND(float2, 204) $KIND(double, 208) $KIND(double2, 208)
template <class $T> $kind<$T> $pointee(const volatile $T*);
$kind<void> $pointee(...);
template <class $T> struct $parameter : $kind<$T> {};
template <class $T> struct $parameter<$T*> {
    enum { $code = 1000 + decltype($pointee(($T*)0))::$code };
};
template <class $T> struct $parameter<$T* __restrict__> : $parameter<$T*> {};
template <int $Position, class $Actual, int $Code> struct $one {
    enum { $actual = $parameter<$Actual>::$code };
    static_assert($actual == $Code || $actual == $Code / 1000 * 1000, "");
};
template <int $Position, class... $A> struct $rest { template <int...> struct $codes {}; };
template <int $Position, class $A, class... $B> struct $rest<$Position, $A, $B...> {
    template <int $Code = 0, int... $More> struct $codes {
        $one<$Position, $A, $Code> $first;
        typename $rest<$Position + 1, $B...>::template $codes<$More...> $others;
    };
};
template <class... $A> $rest<0, $A...> $parameters(void (*)($A...));
#line 1
""".replace("$", "prismo_check_")
_FAILED_ASSERTION = re.compile(r"Position=([0-9]+), \w+Actual=(.*?), \w+Code=")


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
    of_kernel = f"decltype(prismo_check_parameters({name}))::prismo_check_codes<{codes}>"
    checked = f'{_ASSERTIONS}{source}\n\nstatic_assert(sizeof({of_kernel}), "");\n'
    try:
        ptx, symbol = nvrtc.compile_program(checked, name, arch=arch, options=options)
        mismatch = None
    except nvrtc.CompileError as error:
        # The user's text alone gives a log with only the user's mistakes in it.
        ptx, symbol = _compile_alone(source, name, arch, options)
        mismatch = _FAILED_ASSERTION.search(str(error))
    hint = (
        "A kernel is __global__ and not overloaded, and a template needs its arguments, "
        "as in 'scale<float>'"
    )
    _check_ptx(ptx, symbol or name, parameters, name, hint)
    if mismatch:
        position = int(mismatch[1])
        raise _disagreement(name, position, parameters[position], f"the source has {mismatch[2]!r}")
    return ptx, symbol or name


def _compile_alone(source: str, name: str, arch: object, options: Sequence[str]) -> nvrtc.Compiled:
    try:
        return nvrtc.compile_program(source, name, arch=arch, options=options)
    except nvrtc.CompileError as error:
        of_name = error
    compiled = nvrtc.compile_program(source, None, arch=arch, options=options)
    if "<" in name:  # The mistake may be in the body of a template, which only this name compiles.
        raise of_name
    return compiled


def _type_code(parameter: Parameter) -> int:
    dtype = parameter.dtype
    # Complex numbers are often read as pairs of floats, and halves as 16 bits.
    size = dtype.itemsize // 2 if dtype.kind == "c" else dtype.itemsize
    return 1000 * parameter.is_pointer + (200 if dtype.kind in "fc" and size > 2 else 100) + size


def check_assembly(ptx: str, name: str, parameters: Sequence[Parameter]) -> None:
    """Check the declaration against PTX alone."""
    hint = "from_ptx takes the text of a .ptx file, and the name that follows .entry there"
    _check_ptx(ptx, name, parameters, name, hint)


def _check_ptx(
    ptx: str, symbol: str, parameters: Sequence[Parameter], name: str, hint: str
) -> None:
    """Check the number of the parameters, and the width and the kind of each."""
    entries = dict(_ENTRY.findall(_TEXT_OR_COMMENT.sub(" ", ptx)))
    if symbol not in entries:
        raise ValueError(
            f"there is no kernel named {name!r}; the PTX has {', '.join(entries) or 'none'}. {hint}"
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
