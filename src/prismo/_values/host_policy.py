"""Whether the MLX namespace may use the host. It is kept apart so that it imports no MLX."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

host_allowed: ContextVar[bool] = ContextVar("prismo.host_allowed", default=True)
conversion_allowed: ContextVar[bool] = ContextVar("prismo.conversion_allowed", default=True)


@contextmanager
def no_host_fallback(*, allow_conversion: bool = True) -> Iterator[None]:
    """Make the MLX namespace raise `HostFallbackError` instead of computing on the host.

    It holds for this thread or task. Explicit reads (``float(x)``, `to_numpy`) and bounds
    checks are still allowed. Other namespaces are not affected.

    Parameters
    ----------
    allow_conversion
        With False, another library's conversion to NumPy raises too, as ``np.asarray(x)`` and
        ``np.sum(x)`` do. A block inside such a one cannot allow it again.
    """
    if allow_conversion not in (False, True):
        raise TypeError(f"allow_conversion is True or False, not {allow_conversion!r}")
    is_allowed = bool(allow_conversion) and conversion_allowed.get()
    with _setting(host_allowed, False), _setting(conversion_allowed, is_allowed):
        yield


def reading() -> AbstractContextManager[None]:
    """For a conversion that is an explicit read."""
    return _setting(conversion_allowed, True)


@contextmanager
def _setting(variable: ContextVar[bool], value: bool) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
