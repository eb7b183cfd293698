"""The operators and constructors of a user's class, and generators that are used up at once."""

import traceback
import warnings

import numpy as np
import pytest

import prismo

from fusing import breaks, compare, defined, launches, ramp

pytestmark = pytest.mark.usefixtures("interpreted")


class Pair:
    def __init__(self, x, y, name="pair"):
        """It only stores them."""
        self.x, self.y = x, y
        self.name: str = name
        self.count = 0

    def __add__(self, other):
        return Pair(self.x + other.x, self.y + other.y)

    def __mul__(self, factor):
        return Pair(self.x * factor, self.y * factor)

    __rmul__ = __mul__

    def __isub__(self, other):
        self.x -= other.x
        self.y -= other.y
        return self

    def __neg__(self):
        return Pair(-self.x, -self.y)

    def __pow__(self, power):
        return self.x**power + self.y**power

    def __abs__(self):
        return np.sqrt(self**2)


@pytest.mark.parametrize(
    "statement",
    "p = p + q;p = p * (x + 1);p = 2.5 * q;p += q;p -= q;p = -p;x = abs(p);box[0] *= 3".split(";"),
)
def test_an_operator_s_method_is_fused(statement):
    source = f"""def f(x, y):
 p, q = Pair(x * 2, y + 1), Pair(y, x)
 box = [q]
 {statement}
 return p.x + p.y + box[0].x + x"""
    report = compare(defined(source, "f", {"Pair": Pair}), lambda: [ramp(), ramp() / 3])
    assert not breaks(report)
    assert launches(report) > 0


class Declining:
    def __init__(self, x, log):
        self.x, self.log = x, log

    def _decline(self, *others):
        self.x += 1
        self.log.append((type(self).__name__, float(self.x[0])))
        self.x += 1
        return NotImplemented

    __add__ = __radd__ = __isub__ = __sub__ = __pow__ = __rmul__ = __mul__ = _decline


class Derived(Declining):
    def __radd__(self, other):
        return "derived"


class Accepting:
    def __radd__(self, other):
        return float(other.x[0])

    __rsub__ = __radd__


class Aloof(Declining):
    __array_ufunc__ = None


@pytest.mark.parametrize(
    "statement",
    [
        *"r = a + a;r = a + 1;r = 1 + a;r = a + b;r = b + a;r = a + Derived(x, log)".split(";"),
        *"a += 1;a -= 1;a -= b;a += b;r = 1.5\n  r *= a;r = a**2;r = a * [1];r = a / 2".split(";"),
        *"r = a + np.float32(1);r = a + (x + 1);r = Aloof(x, log) + (x + 1);r = -a".split(";"),
    ],
)
def test_a_method_that_declines_leaves_python_s_order_and_error(statement):
    source = f"""def f(x, log):
 a, b, r = Declining(x, log), Accepting(), None
 try:
  {statement}
 except TypeError as error:
  return str(error), log, x.tolist()
 return r, a if type(a) is float else type(a), log, x.tolist()"""
    f = defined(source, "f", dict(globals()))
    assert prismo.fuse(f, min_size=0)(ramp(), []) == f(ramp(), [])


def test_no_frame_comes_between_an_operator_and_its_method():
    class Loud:
        def __add__(self, other):
            warnings.warn("old", FutureWarning, stacklevel=2)
            raise StopIteration

    def f(x):
        return Loud() + x

    with pytest.warns(FutureWarning) as caught, pytest.raises(StopIteration) as error:
        prismo.fuse(f, min_size=0)(ramp())
    assert caught[0].lineno == f.__code__.co_firstlineno + 1
    assert [x.name for x in traceback.extract_tb(error.tb)][-2:] == ["f", "__add__"]


class Mortal:
    def __init__(self, x, log):
        self.x, self.log = x, log

    def __del__(self):
        self.log.append(float(self.x[0]))


class Holder:
    def __init__(self, x, held):
        self.x, self.held = x, held

    def __add__(self, other):
        self.x += 1
        return 0

    def __neg__(self):
        return self + 1


class Forgetful:
    def __init__(self, x, unused):
        self.x = x


class Twice:
    def __init__(self, x, first):
        self.x = first
        self.x = x


class Reading:
    def __init__(self, x, log):
        self.log = log
        self.x = x

    x = property(None, lambda self, x: self.log.append(float(x[0])))


@pytest.mark.parametrize(
    "statement",
    [
        "Holder(x, Mortal(x, log)) + 1",
        "-Holder(x, Mortal(x, log))",
        "h = Holder(x, Mortal(x, log)); h += 1",
        "Forgetful(unused=Mortal(x, log), x=np.add(x, 1, out=x))",
        "Twice(first=Mortal(x, log), x=np.add(x, 1, out=x))",
        "x += 1; Reading(x, log)",
        "a = Mortal(x, log); a, b = (np.add(x, n, out=x) for n in (1, 2))",
        "log.append(max(Comparing(np.add(x, n, out=x), log) for n in (1, 2)).x[0])",
    ],
)
def test_other_code_sees_finished_arrays(statement):
    f = defined(f"def f(x, log):\n {statement}\n x += 1\n return log", "f", dict(globals()))
    assert prismo.fuse(f, min_size=0)(ramp(), []) == f(ramp(), []) != []


class Comparing:
    def __init__(self, x, log):
        self.x, self.log = x, log

    def __gt__(self, other):
        self.log.append(float(self.x[0]))


@pytest.mark.parametrize(
    "statement",
    [
        "a, b = (u * u + 1 for u in (x, y)); r = a + b",
        "r = np.add(*(u * u + 1 for u in (x, y)))",
        "r = np.stack([x, *(u * u + 1 for u in (x, y))])",
        "r = max((u * u + 1).sum() for u in (x, y))",
        "r = all((u * u + 1 > 0).all() for u in (x, y))",
        "r = dict((n, u * u + 1) for n, u in enumerate((x, y)))[1]",
    ],
)
def test_a_generator_that_is_used_up_at_once_is_fused(statement):
    f = defined(f"def f(x, y):\n {statement}\n return r", "f", {"np": np})
    assert compare(f, lambda: [ramp(), ramp() * 3]).report.operations >= 4


@pytest.mark.parametrize("count", [1, 3, 9])
def test_a_generator_of_the_wrong_length_runs_as_far_as_it_would(count):
    def f(x):
        try:
            _, _ = (np.add(x, 1, out=x) for _ in range(count))
        except ValueError:
            return x + 1

    compare(f, lambda: [ramp()])
