"""The elementwise functions that PyTorch or array-api-compat get wrong."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import array_api_compat.torch as compat
import torch

from .. import _clip, _complex, _repairs
from ._data_type import is_integer, with_number
from ._peeking import is_surely_finite

__all__ = [
    "acos",
    "add",
    "arccos",
    "atan2",
    "clip",
    "conj",
    "copysign",
    "equal",
    "expm1",
    "floor_divide",
    "greater",
    "greater_equal",
    "hypot",
    "less",
    "less_equal",
    "log1p",
    "logaddexp",
    "logical_and",
    "logical_or",
    "logical_xor",
    "maximum",
    "minimum",
    "negative",
    "nextafter",
    "not_equal",
    "positive",
    "remainder",
    "round",
    "sign",
    "subtract",
    "tan",
    "tanh",
]

Function = Callable[..., Any]
_NUMBERS = (int, float, complex)
# Half of the range of a dtype's exponents.
_LEAPS = {torch.bfloat16: 2.0**127, torch.float32: 2.0**127, torch.float64: 2.0**1023}


def _is_complex(x: Any) -> bool:
    return x.is_complex() if isinstance(x, torch.Tensor) else isinstance(x, complex)


def _is_float(x: Any) -> bool:
    return x.is_floating_point() if isinstance(x, torch.Tensor) else isinstance(x, float)


def _is_plain(operands: tuple[Any, ...]) -> bool:
    """Whether these are dense tensors and numbers, and not numbers alone."""
    has_tensor = False
    for x in operands:
        if isinstance(x, torch.Tensor) and x.layout == torch.strided and not x.is_nested:
            has_tensor = True
        elif not isinstance(x, _NUMBERS):
            return False
    return has_tensor


def _repaired(name: str, needs: Callable[[Any], bool], repair: Function, arity: int = 1) -> Any:
    own = getattr(compat, name)

    def call(*args: Any, **options: Any) -> Any:
        # `alpha=` and its like are no part of the standard, and get PyTorch's own behaviour.
        if (
            len(args) == arity
            and (needs(args[0]) or needs(args[-1]))
            and len(options) == ("out" in options)
            and _is_plain(args)
        ):
            return _into(options.get("out"), repair(*args))
        return own(*args, **options)

    call.__name__ = call.__qualname__ = name
    call.__doc__ = f"PyTorch's `{name}`, with the standard's special cases."
    return call


def _into(out: Any, result: Any) -> Any:
    if out is None:
        return result
    if not torch.can_cast(result.dtype, out.dtype):
        raise RuntimeError(f"a result of {result.dtype} cannot be cast to out's {out.dtype}")
    return (out if out.shape == result.shape else out.resize_(result.shape)).copy_(result)


def _overwritten(result: Any, values: Any) -> Any:
    """A new `result` with other values and the same gradient. Its `backward` must not read it."""
    result.detach().copy_(values.detach())
    return result


def _mended(name: str) -> Any:
    own, mend = getattr(torch, name), getattr(_complex, name)

    def repair(z: Any) -> Any:
        return _overwritten(own(z).clone(), torch.complex(*mend(torch, z.detach())))

    return _repaired(name, _is_complex, repair)


def _promoted(x1: Any, x2: Any) -> list[Any]:
    """Two tensors of one dtype. PyTorch leaves a 0-d tensor out of promotion."""
    if isinstance(x1, torch.Tensor) and isinstance(x2, torch.Tensor):
        dtype = torch.promote_types(x1.dtype, x2.dtype)
        return [x1.to(dtype), x2.to(dtype)]
    x, number = (x1, x2) if isinstance(x1, torch.Tensor) else (x2, x1)
    dtype = with_number(x.dtype, number)
    both = [x.to(dtype), torch.tensor(number, dtype=dtype, device=x.device)]
    return both if x is x1 else both[::-1]


def _taking_numbers(name: str, is_second_taken: bool = False) -> Any:
    """array-api-compat makes a tensor of a number in a way that `torch.compile` cannot trace."""
    own = getattr(compat, name)

    def call(x1: Any, x2: Any, /, **options: Any) -> Any:
        if isinstance(x1, _NUMBERS):
            if isinstance(x2, torch.Tensor):
                x1, x2 = _promoted(x1, x2)
        elif not is_second_taken and isinstance(x2, _NUMBERS) and isinstance(x1, torch.Tensor):
            x1, x2 = _promoted(x1, x2)
        return own(x1, x2, **options)

    call.__name__ = call.__qualname__ = name
    call.__doc__ = own.__doc__
    return call


def _by_parts(function: Function, *operands: Any) -> Any:
    """PyTorch multiplies by ``1 + 0j`` as it adds, which turns an infinity's other part to NaN."""
    z = _promoted(*operands) if len(operands) == 2 else operands
    return torch.complex(function(*[x.real for x in z]), function(*[x.imag for x in z]))


def _fmod(x1: Any, x2: Any) -> Any:
    """On the CPU, PyTorch gives NaN if the quotient overflows, so multiples of `x2` go first."""
    if x1.is_cpu and x1.dtype in _LEAPS:
        multiple = x2 * _LEAPS[x1.dtype]
        x1 = torch.fmod(torch.fmod(x1, multiple * _LEAPS[x1.dtype]), multiple)
    return torch.fmod(x1, x2)


def _remainder(x1: Any, x2: Any) -> Any:
    """PyTorch gives a zero the sign of `x1`, and Inductor subtracts a rounded multiple of `x2`."""
    x1, x2 = _promoted(x1, x2)
    rest = torch.remainder(x1, x2)
    if torch.compiler.is_compiling() or (rest.is_cpu and not is_surely_finite(rest)):
        exact = _fmod(x1.detach(), x2.detach())
        size = torch.where((exact != 0) & ((exact < 0) != (x2 < 0)), exact + x2, exact)
        return _overwritten(rest, torch.copysign(size, x2))
    return _overwritten(rest, torch.copysign(rest, x2))


def _floor_divide(x1: Any, x2: Any) -> Any:
    """PyTorch follows Python where an operand is infinite, and Inductor rounds before it floors."""
    x1, x2 = _promoted(x1, x2)
    whole = torch.div(x1, x2, rounding_mode="floor")  # `floor_divide` has no gradient.
    if torch.compiler.is_compiling():
        size = _repairs.floor_divide(torch, x1.detach(), x2.detach(), _fmod)
        return _overwritten(whole, torch.copysign(size, x1 / x2))  # It takes any `x * 0` for +0.
    if is_surely_finite(x1) and is_surely_finite(x2):
        return whole
    return _overwritten(whole, torch.where(x1.isinf() | x2.isinf(), x1 / x2, whole))


acos = arccos = _mended("acos")
expm1 = _mended("expm1")
log1p = _mended("log1p")
tan = _mended("tan")
tanh = _mended("tanh")
add = _repaired("add", _is_complex, partial(_by_parts, torch.add), 2)
subtract = _repaired("subtract", _is_complex, partial(_by_parts, torch.subtract), 2)
negative = _repaired("negative", _is_complex, partial(_by_parts, torch.negative))
round = _repaired("round", _is_complex, partial(_by_parts, torch.round))
remainder = _repaired("remainder", _is_float, _remainder, 2)
floor_divide = _repaired("floor_divide", _is_float, _floor_divide, 2)

atan2 = _taking_numbers("atan2")
hypot = _taking_numbers("hypot")
logaddexp = _taking_numbers("logaddexp")
logical_and = _taking_numbers("logical_and")
logical_or = _taking_numbers("logical_or")
logical_xor = _taking_numbers("logical_xor")
maximum = _taking_numbers("maximum")
minimum = _taking_numbers("minimum")
nextafter = _taking_numbers("nextafter")
copysign = _taking_numbers("copysign", is_second_taken=True)
equal = _taking_numbers("equal", is_second_taken=True)
greater = _taking_numbers("greater", is_second_taken=True)
greater_equal = _taking_numbers("greater_equal", is_second_taken=True)
less = _taking_numbers("less", is_second_taken=True)
less_equal = _taking_numbers("less_equal", is_second_taken=True)
not_equal = _taking_numbers("not_equal", is_second_taken=True)


def sign(x: Any, /, *, out: Any = None) -> Any:
    """The sign. array-api-compat's writes through a mask, and has a gradient of NaN at 0j."""
    if x.is_complex():
        return _into(out, torch.sgn(x))
    if x.is_floating_point():  # PyTorch's zeros are right, and it takes NaN for one.
        return _into(out, torch.where(x.isnan(), math.nan, torch.sign(x)))
    return torch.sign(x, out=out)


def positive(x: Any = None, /, *, input: Any = None) -> Any:
    """A copy of `x`, which PyTorch calls `input`, and returns itself."""
    return torch.positive(input if x is None else x).clone()


def conj(x: Any = None, /, *, input: Any = None, out: Any = None) -> Any:
    """The complex conjugate. PyTorch returns a real `x` itself."""
    x = input if x is None else x
    return _into(out, torch.conj_physical(x) if x.is_complex() else x.clone())


def clip(x: Any, /, min: Any = None, max: Any = None, **options: Any) -> Any:
    """Clamp each element to ``[min, max]``. Integers promote with the bounds."""
    if x.is_floating_point():
        return compat.clip(x, min, max, **options)
    # array-api-compat casts a scalar bound to the dtype of `x`, and PyTorch a 0-d one.
    dtype = x.dtype
    for bound in (min, max):
        if isinstance(bound, torch.Tensor):
            dtype = torch.promote_types(dtype, bound.dtype)
    if not dtype.is_floating_point and any(isinstance(bound, float) for bound in (min, max)):
        dtype = torch.get_default_dtype()
    if is_integer(dtype):
        min, max = _clip.within(torch.iinfo(dtype), min, max)
    return compat.clip(x.to(dtype), min, max, **options)
