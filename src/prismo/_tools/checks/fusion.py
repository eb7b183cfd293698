"""The functions that the cases fuse, and how they are fused."""

import warnings
from collections.abc import Callable
from typing import Any

import prismo

from ... import _runtimes


def fuse(function: Callable[..., Any]) -> Callable[..., Any]:
    """Fuse at any size. A call that makes no kernel agrees with NumPy trivially, so it warns."""
    fused = prismo.fuse(function, min_size=0)

    def call(*arrays: Any) -> Any:
        if _runtimes.for_array(arrays[0]) in _runtimes.GUESTS:
            return fused(*arrays)  # The report's header says that they get no kernels.
        xp = prismo.namespace_of(*arrays)
        explanation: Any = fused.explain(*(xp.asarray(x, copy=True) for x in arrays))
        report = explanation.report
        # Metal has no doubles, so a sound machine may make no kernel for them.
        if arrays[0].dtype != xp.float64 and not (report.kernels or report.layers):
            reasons = [report.bypass] if report.bypass else [x.reason for x in report.breaks]
            warnings.warn("; ".join(["a check of fusion ran unfused", *reasons[:1]]), stacklevel=1)
        return fused(*arrays)

    return call


def programs(xp: Any) -> dict[str, Callable[..., Any]]:
    def polynomial(x: Any, y: Any) -> Any:
        return (3 * x + y * y) * (x - 2 * y) + x * x

    def wave(x: Any, y: Any) -> Any:
        return xp.exp(-x * x) * xp.sin(3 * y + x) + xp.sqrt(xp.abs(y))

    def choice(x: Any, y: Any) -> Any:
        return xp.where(x > y, x // y, xp.clip(x % y, 1, 3))

    def stencil(x: Any, y: Any) -> None:
        x[1:-1, 1:] -= 0.25 * ((y[2:, 1:] - y[:-2, 1:]) - (y[1:-1, 1:] - y[1:-1, :-1]))

    def overlap(x: Any) -> None:
        x[1:, :] += 2 * x[:-1, :]

    def centred(x: Any) -> Any:
        squares = x * x + 1
        return (squares - xp.mean(squares)) * 2

    return {f.__name__: f for f in (polynomial, wave, choice, stencil, overlap, centred)}
