"""A cheap look at a tensor's values, which spares most calls a repair."""

import math
from typing import Any

import torch


def is_surely_finite(x: Any) -> bool:
    """False also where there is no looking: a GPU would wait for it, and a trace has no values."""
    if not x.is_cpu or torch.compiler.is_compiling() or torch.jit.is_tracing():
        return False
    try:
        return math.isfinite(x.detach().sum())
    except RuntimeError:  # As under `vmap`.
        return False
