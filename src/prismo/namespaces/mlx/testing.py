"""`numpy.testing`, whose comparisons read arrays of the MLX namespace as `to_numpy` does."""

from typing import Any

import numpy.testing as _numpy_s

from ._numpy.host import on_values as _on_values

__all__ = list(_numpy_s.__all__)

assert_allclose = _on_values(_numpy_s.assert_allclose, __name__)
assert_almost_equal = _on_values(_numpy_s.assert_almost_equal, __name__)
assert_approx_equal = _on_values(_numpy_s.assert_approx_equal, __name__)
assert_array_almost_equal = _on_values(_numpy_s.assert_array_almost_equal, __name__)
assert_array_almost_equal_nulp = _on_values(_numpy_s.assert_array_almost_equal_nulp, __name__)
assert_array_compare = _on_values(_numpy_s.assert_array_compare, __name__)
assert_array_equal = _on_values(_numpy_s.assert_array_equal, __name__)
assert_array_less = _on_values(_numpy_s.assert_array_less, __name__)
assert_array_max_ulp = _on_values(_numpy_s.assert_array_max_ulp, __name__)
assert_equal = _on_values(_numpy_s.assert_equal, __name__)


def __getattr__(name: str) -> Any:
    """The rest take no arrays, and are NumPy's own."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_numpy_s, name)


def __dir__() -> list[str]:
    return sorted(__all__)
