"""In a fused call, the MLX namespace's 0-d results are scalars just where they are unfused."""

import numbers
import operator

import numpy as np
import pytest

from fusing import assert_identical, breaks, defined, explained, launches
from support import namespace_or_skip

xp = namespace_or_skip("mlx")


def kinds(value):
    if isinstance(value, tuple | list):
        return [kinds(item) for item in value]
    return xp.isscalar(value)


def check(body, dtype):
    lines = "".join(f"\n    {line}" for line in f"x += 1; {body}".split("; "))
    scope = {"xp": xp, "np": np, "numbers": numbers, "operator": operator}
    f = defined(f"def f(x, s, t):{lines}", "f", scope)

    def arguments():
        x = xp.arange(6, dtype=dtype)
        return [x, x.sum(), xp.asarray(2, dtype=dtype)]

    plain, given = arguments(), arguments()
    expected, (actual, report) = f(*plain), explained(f, *given)
    assert_identical([actual, given], [expected, plain], label=body)
    assert kinds([actual, given]) == kinds([expected, plain]), body
    assert launches(report) >= 1
    return report


SOURCES = """s; t; xp.sum(x); x.max() + 1; x[1]; (x + 1)[1]; x[1, ...]; (x + 1)[1, ...]; t * 2;
    s ** 2; -t; xp.where(s > 0, x.max(), t); xp.astype(x.max(), x.dtype); xp.astype(t + 1, xp.int8);
    xp.asarray(x.max()); xp.asarray(s); xp.asarray(t, copy=True); x.max().copy(); x.max()[...];
    x.max()[()]; xp.reshape(x[:1] + 1, ()); xp.squeeze(x[:1] + 1, axis=0); xp.clip(x.max(), 0, 3);
    xp.real(x.max()); xp.vecdot(x, x); xp.zeros_like(x.max()); xp.argmax(x); xp.sum(x > 2)"""


@pytest.mark.parametrize("source", [text.strip() for text in SOURCES.split(";")])
def test_adding_in_place_changes_only_an_array(source, mlx_dtype):
    check(f"new = old = {source}; new += 1; return old, new, x * old", mlx_dtype)
    check(f"box = [{source}]; old = box[0]; box[0] *= 2; x += old; return old, box", mlx_dtype)


USES = [
    "m = x.max(); v = m[None]; v += 1; w = m.reshape(1); w[0] = 0; return m, v, w",
    "m = x.max(); y = x * m; m[...] = 0; old = m; m += 1; return y, m, old",
    "y = x * s; s[...] = x.max(); return y, x * s",
    "s[()] += x.max()",
    "m = x.max(); m[m > 0] = 7; return m",
    "xp.add(x.max(), 1, out=s); xp.add(x.max(), 1, out=t)",
    "return operator.iadd(s, x.max()), operator.iadd(t, x.max())",
    "s += x; t -= x.max(); return s",
    "k = xp.sum(x > 2); k /= 8; return k",
    "i = xp.argmin(x); x[i] += 5; x[1] *= x[2]; return x[i]",
    "n = xp.sum(x > 3); return xp.zeros((2,) * n), xp.zeros(n * [1])",
    "assert len({x.max(), x[-1], 6}) == 1 and hash(x.min()) == hash(1)",
    "assert {x.max(): 1}[x[5]] and x.max().is_integer()",
    "assert xp.isscalar(x.max()) and isinstance(x.max() + 1, numbers.Real)",
    "assert not xp.isscalar((x + 1)[0, ...])",
]


@pytest.mark.parametrize("body", USES)
def test_uses_of_a_scalar(body, mlx_dtype):
    check(body, mlx_dtype)


def test_a_running_total_keeps_its_history(mlx_dtype):
    def f(x):
        x += 1
        total, history = 0.0, []
        for i in range(3):
            total += x[i]
            history.append(total)
        return history

    history, _ = explained(f, xp.zeros(3, dtype=mlx_dtype))
    assert list(map(float, history)) == [1, 2, 3]


@pytest.mark.parametrize("mlx_dtype", ["metal", "doubles"], indirect=True)
def test_arithmetic_on_scalars_stays_pending(mlx_dtype):
    assert not breaks(check("m = xp.sum(x); m += 1; s *= m; x /= m - s", mlx_dtype))
