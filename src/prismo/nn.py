"""Convolution and the gradients that a small network needs, on every backend.

Results are arrays of the operands' own namespace and device.

>>> import prismo
>>> xp = prismo.namespace("numpy")
>>> prismo.nn.conv2d(xp.ones((8, 3, 32, 32)), xp.ones((16, 3, 3, 3)), padding=1).shape
(8, 16, 32, 32)
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any, SupportsIndex, cast

import array_api_compat
import numpy as np

from . import _runtimes
from ._convolution import method_for
from ._convolution.geometry import Geometry, measure
from ._selection.data import to_numpy, transfer
from ._selection.selector import namespace_of
from ._values.whole_numbers import Integers, as_shape, integers
from .typing import Array

__all__ = ["conv2d", "conv2d_grad_input", "conv2d_grad_weight", "max_backward", "relu_backward"]

_PLAIN = (list, tuple, int, float, np.integer, np.floating)


def conv2d(
    x: Any,
    w: Any,
    *,
    stride: Integers = 1,
    padding: Integers = 0,
    dilation: Integers = 1,
    groups: SupportsIndex = 1,
) -> Array:
    """Cross-correlate a batch of images with a set of filters, as PyTorch's ``conv2d`` does.

    Parameters
    ----------
    x
        The images, of shape (N, C, H, W).
    w
        The filters, of shape (O, C / groups, KH, KW).
    stride, padding, dilation
        The step between windows, the zeros added on each side, and the step between the kernel's
        elements. Each is an integer, or a pair for the height and the width.
    groups
        The channels and the filters are split into this many groups, which do not mix.

    Returns
    -------
    array
        Of shape (N, O, OH, OW), where
        ``OH = (H + 2 * padding - dilation * (KH - 1) - 1) // stride + 1``.

    Examples
    --------
    >>> import numpy as np
    >>> conv2d(np.arange(9.0).reshape(1, 1, 3, 3), np.ones((1, 1, 2, 2)))[0, 0]
    array([[ 8., 12.],
           [20., 24.]])
    """
    with _arrays(x=x, w=w) as (xp, x, w):
        geometry = measure(x.shape, w.shape, stride, padding, dilation, groups)
        x, w = _promoted(xp, x, w)
        if _is_empty(geometry):
            return _zeros(xp, geometry.output_shape, x)
        return method_for(xp, x.dtype).forward(xp, geometry, x, w)


def conv2d_grad_input(
    upstream: Any,
    w: Any,
    input_shape: Integers,
    *,
    stride: Integers = 1,
    padding: Integers = 0,
    dilation: Integers = 1,
    groups: SupportsIndex = 1,
) -> Array:
    """Return the gradient with respect to the images of `conv2d`.

    Parameters
    ----------
    upstream
        The gradient with respect to the result of `conv2d`, and of its shape.
    w, stride, padding, dilation, groups
        As they were given to `conv2d`.
    input_shape
        The shape of the images, which the other shapes leave open if there is a stride.

    Examples
    --------
    >>> import numpy as np
    >>> conv2d_grad_input(np.ones((1, 1, 1, 2)), np.ones((1, 1, 1, 2)), (1, 1, 1, 3))[0, 0]
    array([[1., 2., 1.]])
    """
    shape = as_shape("input_shape", input_shape)
    with _arrays(upstream=upstream, w=w) as (xp, upstream, w):
        geometry = measure(shape, w.shape, stride, padding, dilation, groups, upstream.shape)
        upstream, w = _promoted(xp, upstream, w)
        if _is_empty(geometry):
            return _zeros(xp, shape, w)
        return method_for(xp, w.dtype).grad_input(xp, geometry, upstream, _conjugate(xp, w))


def conv2d_grad_weight(
    x: Any,
    upstream: Any,
    weight_shape: Integers,
    *,
    stride: Integers = 1,
    padding: Integers = 0,
    dilation: Integers = 1,
    groups: SupportsIndex = 1,
) -> Array:
    """Return the gradient with respect to the filters of `conv2d`, summed over the batch.

    Parameters
    ----------
    x, stride, padding, dilation, groups
        As they were given to `conv2d`.
    upstream
        The gradient with respect to the result of `conv2d`, and of its shape.
    weight_shape
        The shape of the filters.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.arange(3.0).reshape(1, 1, 1, 3)
    >>> conv2d_grad_weight(x, np.ones((1, 1, 1, 2)), (1, 1, 1, 2))[0, 0]
    array([[1., 3.]])
    """
    shape = as_shape("weight_shape", weight_shape)
    with _arrays(x=x, upstream=upstream) as (xp, x, upstream):
        geometry = measure(x.shape, shape, stride, padding, dilation, groups, upstream.shape)
        x, upstream = _promoted(xp, x, upstream)
        if _is_empty(geometry):
            return _zeros(xp, shape, x)
        return method_for(xp, x.dtype).grad_weight(xp, geometry, _conjugate(xp, x), upstream)


def relu_backward(upstream: Any, x: Any) -> Array:
    """Return the gradient with respect to `x` of ``maximum(x, 0)``.

    Parameters
    ----------
    upstream
        The gradient with respect to the result: an array of the shape of `x`, or a scalar.

    Returns
    -------
    array
        `upstream` where ``x > 0``, and 0 elsewhere.

    Examples
    --------
    >>> import numpy as np
    >>> relu_backward(np.array([5.0, 6.0, 7.0]), np.array([-1.0, 0.0, 2.0]))
    array([0., 0., 7.])
    """
    with _arrays(upstream=upstream, x=x) as (xp, upstream, x):
        if upstream.shape not in (x.shape, ()):
            raise ValueError(
                f"upstream has shape {upstream.shape}, but must have that of x, {x.shape}"
            )
        is_positive = xp.greater(_ordered(xp, x), 0)  # Dask's operator mishandles empty chunks.
        return cast(Array, xp.where(is_positive, upstream, _zeros(xp, (), upstream)))


def max_backward(upstream: Any, x: Any, *, axis: Integers | None) -> Array:
    """Return the gradient with respect to `x` of ``max(x, axis=axis)``.

    The first maximum gets all of the gradient. A NaN counts as the largest value, as in ``max``.

    Parameters
    ----------
    upstream
        The gradient with respect to the result: an array of its shape, with or without
        ``keepdims``, or a scalar.
    axis
        An axis, several, or None for all. Among several, "first" means in C order.

    Examples
    --------
    >>> import numpy as np
    >>> max_backward(np.array([5.0, 6.0]), np.array([[1, 3, 3], [2, 0, 1]]), axis=1)
    array([[0., 5., 0.],
           [6., 0., 0.]])
    """
    with _arrays(upstream=upstream, x=x) as (xp, upstream, x):
        axes = _axes(axis, x.shape)
        others = [i for i in range(x.ndim) if i not in axes]
        dropped = tuple(x.shape[i] for i in others)
        kept = tuple(1 if i in axes else length for i, length in enumerate(x.shape))
        if upstream.shape not in (dropped, kept, ()):
            raise ValueError(
                f"upstream has shape {upstream.shape}, but the maximum of shape {x.shape} over "
                f"axis {axis} has shape {dropped}, or {kept} with keepdims"
            )
        count = math.prod([x.shape[i] for i in axes])
        if not count:
            raise ValueError(f"there is no maximum of shape {x.shape} over the empty axis {axis}")
        x = _ordered(xp, x)
        if 0 in x.shape:
            return _zeros(xp, x.shape, upstream)
        candidates = xp.reshape(xp.permute_dims(x, (*others, *axes)), (*dropped, count))
        first = xp.reshape(xp.argmax(candidates, axis=-1), kept)
        places = xp.arange(count, dtype=first.dtype, device=_device(x))
        places = transfer(places, x)  # Dask ignores ``device=``, though its chunks have one.
        places = xp.reshape(places, tuple(n if i in axes else 1 for i, n in enumerate(x.shape)))
        spread = xp.reshape(upstream, kept) if upstream.ndim else upstream
        return cast(Array, xp.where(places == first, spread, _zeros(xp, (), upstream)))


@contextmanager
def _arrays(**operands: Any) -> Iterator[tuple[Any, ...]]:
    """Yield the namespace and the operands as its arrays, with their GPU as the current one."""
    arrays = {name: x for name, x in operands.items() if not isinstance(x, _PLAIN)}
    if not arrays:
        raise TypeError(f"{' or '.join(operands)} must be an array, to say which backend computes")
    for name, operand in arrays.items():
        if not hasattr(operand, "shape"):
            raise TypeError(
                f"{name} must be an array, not {type(operand).__name__!r}; use xp.asarray"
            )
        if any(map(math.isnan, operand.shape)):
            raise ValueError(
                f"{name} has the unknown shape {operand.shape}; call compute_chunk_sizes() first"
            )
    xp = namespace_of(*arrays.values())
    if (runtime := _runtimes.for_module(xp) if isinstance(xp, ModuleType) else None) is None:
        raise TypeError(
            f"prismo.nn takes arrays of prismo's backends ({', '.join(_runtimes.BY_NAME)}); "
            "move these to one with prismo.transfer(x, target)"
        )
    with runtime.activate(xp):
        # PyTorch's `asarray` may move a tensor to the default device, or drop its gradient.
        is_guest = runtime in _runtimes.GUESTS
        ready = {name: x if is_guest else xp.asarray(x) for name, x in arrays.items()}
        like = next(iter(ready.values()))
        yield xp, *(ready[n] if n in ready else _beside(xp, x, like) for n, x in operands.items())


def _beside(xp: Any, numbers: Any, x: Any) -> Any:
    """A scalar or a list as an array on the device of `x`, whose precision it takes."""
    is_complex = False
    # A plain number needs no NumPy, which `torch.compile` cannot trace here.
    if type(numbers) not in (int, float) or abs(numbers) >= 2**63:
        values = to_numpy(numbers)
        numbers, is_complex = values.tolist(), values.dtype.kind == "c"
    kinds = ("complex floating", *["real floating"] * (not is_complex))
    dtype = x.dtype if xp.isdtype(x.dtype, kinds) else None
    return transfer(xp.asarray(numbers, dtype=dtype, device=_device(x)), x)


def _promoted(xp: Any, *operands: Any) -> list[Any]:
    """The operands in one dtype. Integers never widen a float, so that all backends agree."""
    for kind in (("real floating", "complex floating"), "integral"):
        if dtypes := [x.dtype for x in operands if xp.isdtype(x.dtype, kind)]:
            dtype = xp.result_type(*dtypes)
            return [xp.astype(x, dtype, copy=False) for x in operands]
    names = " and ".join(str(x.dtype) for x in operands)
    raise TypeError(f"a convolution needs numbers, not {names}; cast with xp.astype")


def _conjugate(xp: Any, x: Any) -> Any:
    return xp.conj(x) if xp.isdtype(x.dtype, "complex floating") else x


def _ordered(xp: Any, x: Any) -> Any:
    if xp.isdtype(x.dtype, "complex floating"):
        raise TypeError(f"x is {x.dtype}, which has no order; take xp.abs or xp.real first")
    return xp.astype(x, xp.uint8) if xp.isdtype(x.dtype, "bool") else x


def _axes(axis: Integers | None, shape: tuple[int, ...]) -> list[int]:
    ndim = len(shape)
    given = range(ndim) if axis is None else integers("axis", axis)
    axes = sorted({i % ndim for i in given if -ndim <= i < ndim})
    if len(axes) < len(given):
        raise ValueError(f"axis {axis} is out of range, or repeated, for the shape {shape}")
    return axes


def _is_empty(geometry: Geometry) -> bool:
    return 0 in geometry.input_shape or 0 in geometry.weight_shape


def _device(x: Any) -> Any:
    # `torch.compile` warns about the caches in array-api-compat's function.
    return x.device if _runtimes.for_array(x) is _runtimes.torch else array_api_compat.device(x)


def _zeros(xp: Any, shape: tuple[int, ...], like: Any) -> Array:
    return transfer(xp.zeros(shape, dtype=like.dtype, device=_device(like)), like)
