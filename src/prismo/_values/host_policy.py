"""Whether the MLX namespace may use the host. It is kept apart so that it imports no MLX."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

host_allowed: ContextVar[bool] = ContextVar("prismo.host_allowed", default=True)


@contextmanager
def no_host_fallback() -> Iterator[None]:
    """Make the MLX namespace raise `HostFallbackError` instead of computing on the host.

    It holds for this thread or task. Explicit reads (``float(x)``, `to_numpy`) and bounds
    checks are still allowed. Other namespaces are not affected.
    """
    token = host_allowed.set(False)
    try:
        yield
    finally:
        host_allowed.reset(token)
