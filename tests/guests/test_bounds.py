"""`clip` meets its bounds on PyTorch and JAX too."""

import math

import pytest


@pytest.mark.parametrize(
    ("dtype", "low", "high", "expected"),
    [
        ("int64", 0.5, 2.5, [0.5, 2.5]),
        ("int64", 0.5, [2, 2], [0.5, 2]),
        ("int64", [0.5, 0.5], 2.5, [0.5, 2.5]),
        ("int64", [1, 1], 2.5, [1, 2.5]),
        ("int8", 0, 256, [0, 3]),
        ("int8", -(2**70), 2**70, [0, 3]),
        ("uint8", -1, None, [0, 3]),
        ("int8", 300, [400, 400], [300, 300]),
        ("float32", 1, 2.5, [1, 2.5]),
    ],
)
def test_bounds_are_neither_truncated_nor_wrapped(guest, dtype, low, high, expected):
    low, high = (guest.asarray(v) if isinstance(v, list) else v for v in (low, high))
    x = guest.asarray([0, 3], dtype=getattr(guest, dtype))
    assert guest.clip(x, low, high).tolist() == expected


def test_0_d_bounds_nans_and_the_dtype(guest):
    x = guest.asarray([0, 3], dtype=guest.int8)
    assert guest.clip(x, max=guest.asarray(256, dtype=guest.int32)).tolist() == [0, 3]
    assert all(map(math.isnan, guest.clip(x, math.nan, 2).tolist()))
    assert guest.clip(x, 1, 1000).dtype == guest.clip(x).dtype == guest.int8


@pytest.mark.parametrize(("low", "high"), [(256, None), (None, -1)])
def test_a_bound_that_cannot_be_met_is_refused(guest, low, high):
    with pytest.raises(OverflowError, match="no value of uint8"):
        guest.clip(guest.asarray([0, 3], dtype=guest.uint8), low, high)
