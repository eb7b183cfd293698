"""`fuse`: record a call, plan its kernels, emit their source, and run them."""

from typing import Any

from .._native import disk_cache, pool, toolchain
from .decorator import fuse
from .targets import target_for

__all__ = ["fuse", "toolchain_summary", "way"]


def toolchain_summary() -> dict[str, str | None]:
    """The compiler that builds kernels for NumPy, or why there is none, and where they are kept."""
    problem = pool.problem()
    return {
        "compiler": None if problem else " ".join(toolchain.compiler()),
        "problem": problem,
        "cache": str(disk_cache.location()),
    }


def way(xp: Any) -> str | None:
    """What runs a namespace's kernels, if there is a choice."""
    cls: Any = type(xp.empty(0))
    return target.way() if (target := target_for(cls)) else None
