"""A fused `clip` promotes, and refuses a bound, as each namespace's own does."""

import itertools

import numpy as np
import pytest

from fusing import assert_identical, explained, launches
from support import namespace_or_skip, quietly

SCALARS = [None, True, 2, -1, 300, 0.5, 1e300, np.nan, 1j]
SCALARS += [np.uint8(2), np.int64(300), np.float32(0.5), np.float64(0.1)]
FORMS = {
    "function": lambda xp, x, low, high: xp.clip(x + x, low, high),
    "method": lambda xp, x, low, high: (x + x).clip(low, high),
}


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dtype", ["uint8", "int64", "float32", "float64"])
@pytest.mark.parametrize("target", ["numpy", "mlx"])
def test_bounds_of_every_kind(target, dtype, form, request):
    xp, f = namespace_or_skip(target), FORMS[form]
    if target == "mlx":
        request.getfixturevalue("uncompiled")
    x = xp.asarray(np.array([0, 1, 3, 100], dtype))
    arrays = [xp.asarray(np.array([1, 0, 300, 2]).astype(t)) for t in ("?", "i2", "f4", "f8")]
    for bound, other in itertools.product(SCALARS + arrays, [None, 2, 2.5]):
        for pair in ((bound, other), (other, bound)):
            try:
                expected = quietly(f, xp, x, *pair)
            except (TypeError, ValueError, OverflowError) as error:
                with pytest.raises(type(error)):
                    quietly(explained, f, xp, x, *pair)
                continue
            actual, report = quietly(explained, f, xp, x, *pair)
            assert_identical(actual, expected, label=repr(pair))
            assert launches(report) >= 1
