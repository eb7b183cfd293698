"""`einsum`, as a series of matrix products. MLX's own takes no integers, and gives no views."""

from __future__ import annotations

import math
import string
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from .._core._convert import common_dtype, to_array
from .._core._dtypes import DOUBLES, as_dtype
from .._core._on_host import in_doubles
from .._manipulation import restrided
from .arguments import together
from .common import check_cast, check_order, routed, stored, writable, xp
from .shaping import in_order, is_contiguous

__all__ = """einsum einsum_path""".split()

_LETTERS = string.ascii_uppercase + string.ascii_lowercase
Label = str | int
"""A letter, or the place from the end of an axis that an ellipsis stands for."""


class _Term(NamedTuple):
    array: Any
    labels: list[Label]

    def ordered(self, *groups: list[Label]) -> Any:
        return xp.permute_dims(
            self.array, tuple(self.labels.index(x) for group in groups for x in group)
        )


def einsum(
    *operands: Any,
    out: Any = None,
    dtype: Any = None,
    order: str = "K",
    casting: str = "safe",
    optimize: Any = False,
) -> Any:
    """A sum of products, in Einstein's notation. In MLX, their order is always optimised.

    One array of which nothing is summed gives a view, in its own dtype and order, as in NumPy.
    """
    word, dtype = check_order(order), None if dtype is None else as_dtype(dtype)
    subscripts, given = _spelt_out(operands)
    arrays = together(given, dtype)
    terms, labels = _parsed(subscripts, arrays)
    path = _path(subscripts, arrays, optimize)
    check_cast(bool, bool, casting)
    if out is None and len(terms) == 1 and set(terms[0].labels) == set(labels):
        if arrays[0]._dtype in DOUBLES:
            return in_doubles("einsum", np.einsum, subscripts, *arrays)
        view = _contracted(terms, labels, path)
        return view if labels else view[()]

    outputs = [] if out is None else [writable("out", out)]
    is_checked = dtype is not None or casting in ("no", "equiv")
    dtype = common_dtype(*arrays, *outputs) if dtype is None else dtype
    for x in arrays if is_checked else ():
        check_cast(x.dtype, dtype, casting)
    terms = [_Term(to_array(x.array, dtype), x.labels) for x in terms]
    if dtype in DOUBLES:
        values = (x.array for x in terms)
        result = in_doubles("einsum", np.einsum, subscripts, *values, optimize=optimize)
    else:
        result = _contracted(terms, labels, path)
    if out is not None:
        return stored(out, result, casting)
    if word == "A":
        word = "F" if all(is_contiguous(x.T) for x in arrays) else "C"
    return in_order(result, word) if labels else result[()]


def einsum_path(*operands: Any, optimize: Any = "greedy") -> Any:
    """The order of products that NumPy would choose, and its report on that."""
    subscripts, given = _spelt_out(operands)
    return np.einsum_path(subscripts, *_outlines(together(given)), optimize=optimize)


def _outlines(arrays: list[Any]) -> list[Any]:
    return [np.broadcast_to(0, x.shape) for x in arrays]


def _path(subscripts: str, arrays: list[Any], optimize: Any) -> list[tuple[int, ...]]:
    """The terms to multiply at each step."""
    if optimize is None or isinstance(optimize, bool):
        optimize = ("greedy", 2**62)
    return np.einsum_path(subscripts, *_outlines(arrays), optimize=optimize)[0][1:]


@routed
def _contracted(terms: list[_Term], result: list[Label], path: list[tuple[int, ...]]) -> Any:
    stretched = {
        label for x in terms for label, n in zip(x.labels, x.array.shape, strict=True) if n != 1
    }
    terms = [_simplified(x.array, x.labels, stretched) for x in terms]
    for places in path:
        taken = [terms.pop(n) for n in sorted(places, reverse=True)]
        while len(taken) > 1:
            first, second = taken.pop(), taken.pop()
            needed = {*result, *(label for x in terms + taken for label in x.labels)}
            taken.append(_product(first, second, needed))
        terms += taken
    return _summed(terms[0], set(result)).ordered(result)


def _spelt_out(operands: tuple[Any, ...]) -> tuple[str, list[Any]]:
    """From either way to call it."""
    if len(operands) < 2:
        raise ValueError("einsum takes subscripts and at least one array")
    if isinstance(operands[0], str):
        return operands[0].replace(" ", ""), list(operands[1:])

    def spelt(numbers: Any) -> str:
        if not all(n is ... or 0 <= n < len(_LETTERS) for n in numbers):
            raise ValueError(
                f"a subscript is from 0 to {len(_LETTERS) - 1}, and these are {numbers}"
            )
        return "".join("..." if n is ... else _LETTERS[n] for n in numbers)

    output = f"->{spelt(operands[-1])}" if len(operands) % 2 else ""
    return ",".join(map(spelt, operands[1::2])) + output, list(operands[:-1:2])


def _parsed(subscripts: str, arrays: list[Any]) -> tuple[list[_Term], list[Label]]:
    def labels(text: str, count: int) -> list[Label]:
        before, dots, after = text.partition("...")
        if not set(before + after) <= set(_LETTERS):
            raise ValueError(
                f"{subscripts!r} has something other than letters and one '...' in a term"
            )
        return [*before, *range(-count * bool(dots), 0), *after]

    inputs, arrow, output = subscripts.partition("->")
    if len(texts := inputs.split(",")) != len(arrays):
        raise ValueError(f"{subscripts!r} is for {len(texts)} arrays, and there are {len(arrays)}")
    terms = [
        _Term(x, labels(text, x.ndim - len(text.replace("...", ""))))
        for x, text in zip(arrays, texts, strict=True)
    ]
    for x, text in zip(terms, texts, strict=True):
        lengths = set(zip(x.labels, x.array.shape, strict=False))
        if len(x.labels) != x.array.ndim or len(lengths) != len(set(x.labels)):
            raise ValueError(f"the subscripts {text!r} do not fit the shape {x.array.shape}")
    counts = Counter(label for x in terms for label in x.labels)
    dotted = sum(isinstance(label, int) for label in counts)
    if not arrow:
        output = "..." + "".join(
            sorted(x for x, n in counts.items() if n == 1 and isinstance(x, str))
        )
    result = labels(output, dotted)
    if (
        len(set(result)) < len(result)
        or not counts.keys() >= set(result)
        or (dotted and "..." not in output)
    ):
        raise ValueError(
            f"the output of {subscripts!r} repeats a subscript, has a new one, or lacks the '...'"
        )
    return terms, result


def _simplified(x: Any, labels: list[Label], stretched: set[Label]) -> _Term:
    """With a diagonal for each label that repeats, and without the axes that only broadcast."""
    kept = [
        label
        for label in dict.fromkeys(labels)
        if label not in stretched or x.shape[labels.index(label)] != 1
    ]
    if len(set(labels)) == len(labels):
        return _Term(x[(*(slice(None) if label in kept else 0 for label in labels), ...)], kept)
    sources = [tuple(n for n, own in enumerate(labels) if own == label) for label in kept]
    return _Term(restrided(x, tuple(x.shape[own[0]] for own in sources), sources, True), kept)


def _summed(term: _Term, needed: set[Label]) -> _Term:
    x, labels = term
    if not (axes := tuple(n for n, label in enumerate(labels) if label not in needed)):
        return term
    return _Term(
        xp.sum(x, axis=axes, dtype=x.dtype), [label for label in labels if label in needed]
    )


def _product(a: _Term, b: _Term, needed: set[Label]) -> _Term:
    a, b = _summed(a, needed | {*b.labels}), _summed(b, needed | {*a.labels})
    lengths = {label: n for x in (a, b) for label, n in zip(x.labels, x.array.shape, strict=True)}
    stack, inner = (
        [x for x in a.labels if x in b.labels and (x in needed) == flag] for flag in (True, False)
    )
    rows, columns = (
        [x for x in a.labels if x not in b.labels],
        [x for x in b.labels if x not in a.labels],
    )

    def stacked(term: _Term, *groups: list[Label]) -> Any:
        sizes = tuple(math.prod(lengths[x] for x in group) for group in groups)
        return xp.reshape(term.ordered(*groups), sizes)

    left, right = stacked(a, stack, rows, inner), stacked(b, stack, inner, columns)
    labels = stack + rows + columns
    return _Term(
        xp.reshape(
            left @ right if inner else left * right, tuple(map(lengths.__getitem__, labels))
        ),
        labels,
    )
