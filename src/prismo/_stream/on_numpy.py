"""The stream on NumPy."""

from typing import Any

from .draw import Draw, Shape, Source


def generate(xp: Any, draw: Draw, shape: Shape, start: int = 0) -> Any:
    return draw.fill(xp, Source(1 << 14), shape, start)
