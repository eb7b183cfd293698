"""`fuse`: record a call, plan its kernels, emit their source, and run them."""

from . import _disk_cache, _pool, _toolchain
from ._decorator import fuse

__all__ = ["fuse", "toolchain_summary"]


def toolchain_summary() -> dict[str, str | None]:
    """The compiler that builds kernels for NumPy, or why there is none, and where they are kept."""
    problem = _pool.problem()
    return {
        "compiler": None if problem else " ".join(_toolchain.compiler()),
        "problem": problem,
        "cache": str(_disk_cache.location()),
    }
