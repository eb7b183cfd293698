"""Objects that NumPy reads as arrays, and objects that must be left to their own class."""

import array
import collections
import ctypes
import operator

import numpy as np
import pytest

import prismo

from support import assert_same, namespace_or_skip, quietly

xp = namespace_or_skip("mlx")
npx = prismo.namespace("numpy")

ARITHMETIC = "add sub mul floordiv mod pow and or xor lshift rshift matmul".split()
COMPARISONS = "eq ne lt le gt ge".split()


class WithArrayMethod:
    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return np.array(self.values, dtype)


class WithInterface:
    def __init__(self, values):
        self.values, self.__array_interface__ = values, values.__array_interface__


class WithStruct:
    def __init__(self, values):
        self.values, self.__array_struct__ = values, values.__array_struct__


class UnregisteredSequence:
    def __init__(self, values):
        self.items = values.tolist()

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        return self.items[index]


LIKES = {
    "flat": lambda a: a.flat,
    "__array__": WithArrayMethod,
    "__array_interface__": WithInterface,
    "__array_struct__": WithStruct,
    "memoryview": memoryview,
    "array.array": lambda a: array.array("i", a),
    "bytearray": lambda a: bytearray(a.tolist()),
    "ctypes": lambda a: (ctypes.c_int * a.size)(*a.tolist()),
    "deque": lambda a: collections.deque(a.tolist()),
    "sequence": UnregisteredSequence,
}


@pytest.fixture(params=LIKES)
def like(request):
    return LIKES[request.param](np.array([2, 0, 1], "i4"))


def test_an_operator_takes_it_on_either_side(like):
    a, b = np.array([7, 2, 3], "i4"), np.asarray(like)
    x = xp.asarray(a)
    for name in ARITHMETIC + COMPARISONS:
        apply = getattr(operator, f"__{name}__")
        results, expected = [apply(x, like)], [quietly(apply, a, b)]
        if not (name == "mod" and isinstance(like, bytearray)):  # That formats a string.
            results, expected = [*results, apply(like, x)], [*expected, apply(b, a)]
        assert {type(result) for result in results} == {type(x)}
        assert_same(tuple(results), tuple(expected))
    assert_same(divmod(like, x), divmod(b, a))


@pytest.mark.parametrize("name", ARITHMETIC[:-1])
def test_an_in_place_operator_takes_it(like, name):
    apply = getattr(operator, f"__i{name}__")
    expected = np.array([7, 2, 3])
    x = xp.asarray(expected)
    assert apply(x, like) is x
    assert_same(x, quietly(apply, expected, like))


@pytest.mark.parametrize("dtype", ["int64", "float64"])
def test_functions_assignments_and_indices_take_it(like, dtype):
    def program(xp):
        x, y = xp.asarray([7, 2, 3], dtype=dtype), xp.zeros((2, 3), dtype=dtype)
        y[0] = like
        y[1, like] = x
        return (
            *(y, x[like], y[:, like], x - like, xp.maximum(like, x), xp.where(like, x, like)),
            *(xp.take(x, like), xp.concat([x, like]), xp.repeat(x, like), xp.full((2, 3), like)),
        )

    assert_same(program(xp), program(npx))


def test_a_flat_iterator_of_floats_booleans_or_lengths():
    x = xp.asarray([1.0, 2.0])
    assert_same(x + np.ones(2, "f4").flat, np.array([2, 3], "f4"))
    assert_same(x / np.full(2, 0.1).flat, np.array([1, 2]) / 0.1)
    assert_same(x[np.array([False, True]).flat], np.array([2], "f4"))
    assert xp.zeros(np.array([2, 3]).flat).shape == (2, 3)
    assert x[collections.deque()].shape == (0,)
    with pytest.raises(IndexError):
        x[np.ones(1).flat]


@pytest.mark.parametrize(
    "marks",
    [
        {"__array_ufunc__": None},
        {"__array_ufunc__": lambda *args, **options: NotImplemented},
        {"__array_namespace__": lambda self: np},
        {"__array_priority__": 100},
        {"__rmul__": lambda self, other: "theirs"},
    ],
)
def test_another_librarys_array_is_left_to_its_class(marks):
    other, x = type("Other", (WithArrayMethod,), marks)([1, 2]), xp.ones(2)
    for name in ("add", "radd", "iadd", "mul", "matmul", "rmatmul", "imatmul", "eq", "lt"):
        assert getattr(x, f"__{name}__")(other) is NotImplemented


@pytest.mark.parametrize(
    "other", [None, "12", b"12", {0: 1}, {1, 2}, object(), iter([1]), collections.deque("ab"), list]
)
def test_what_holds_no_numbers_is_unequal_and_no_operand(other):
    x = xp.ones(2)
    if not isinstance(other, collections.deque):
        assert_same((x == other, other != x), (np.ones(2) == other, other != np.ones(2)))
    assert not np.any(x == other)
    with pytest.raises(TypeError):
        x - other
    if other is not None:
        with pytest.raises(IndexError):
            x[other]
