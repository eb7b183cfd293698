"""`fuse`: record a call, plan its kernels, emit their source, and run them."""

from .._native import disk_cache, pool, toolchain
from .decorator import fuse

__all__ = ["fuse", "toolchain_summary"]


def toolchain_summary() -> dict[str, str | None]:
    """The compiler that builds kernels for NumPy, or why there is none, and where they are kept."""
    problem = pool.problem()
    return {
        "compiler": None if problem else " ".join(toolchain.compiler()),
        "problem": problem,
        "cache": str(disk_cache.location()),
    }
