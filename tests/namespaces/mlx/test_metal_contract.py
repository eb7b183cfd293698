"""Metal's limits, enforced on any machine.

The MLX namespace builds one graph on every device. These tests list that graph for each function,
operator and form of index in each dtype, and look for anything that Metal refuses or gets wrong.
"""

import contextlib
import io
import itertools
import math
import operator
import re

import numpy as np
import pytest

import prismo

import numpy_calls
from calls import BINARY, CALLS, UNARY, assign
from support import MLX_DTYPES, assert_same, can_compile, namespace_or_skip, quietly, sample

xp = namespace_or_skip("mlx")
mx = pytest.importorskip("mlx.core")
engine = pytest.importorskip("prismo.namespaces.mlx._core._engine")
compiler = pytest.importorskip("prismo.namespaces.mlx._core._compiler")
fusion = pytest.importorskip("prismo.namespaces.mlx._core.fusion")

FACTORISATIONS = {"QRF", "SVD", "Inverse", "Cholesky", "Eig", "Eigh", "LUF"}
SCATTERS = {"Scatter", "ScatterAxis"}
# Metal has no kernel for these, or one that overflows, cancels or lacks the special cases.
NOT_FOR_COMPLEX = {
    *("ArcCos", "ArcCosh", "ArcSin", "ArcSinh", "ArcTan", "ArcTanh", "Cos", "Cosh", "Sin", "Sinh"),
    *("Tan", "Tanh", "Exp", "Expm1", "Log", "Log1p", "Sqrt", "Abs", "Sign", "Power", "Divide"),
    *("ArgReduce", "Arange"),
}
# These may hand on their input's memory with other strides, where the rest write new arrays.
VIEWS = {
    *("Slice", "Transpose", "Reshape", "Flatten", "Unflatten", "Squeeze", "ExpandDims"),
    *("Broadcast", "StopGradient", "View", "AsStrided", "Split"),
}


@pytest.fixture(autouse=True)
def _metal_form(monkeypatch):
    monkeypatch.setattr(engine, "cpu_repairs", False)


def raw_graph(function, *inputs):
    records = []
    mx.export_function(records.append, function, *inputs)
    return [record for record in records if record["type"] == "primitive"]


def graph(call, *operands):
    """The operations that a call builds. MLX raises if the call reads a value."""

    def traced(*inputs):
        with prismo.no_host_fallback():
            result = quietly(call, xp, *map(xp.asarray, inputs))
        return [prismo.native(x) for x in (result if isinstance(result, tuple) else [result])]

    return raw_graph(traced, *map(mx.array, operands))


def long_axes(shape):
    return sum(n > 1 for n in shape)


def has_unsigned_offsets(product):
    """Whether one of Metal's matrix-vector kernels would step through several axes of a stack."""
    _, (*stack, rows, columns), dtype = product["outputs"][0]
    return long_axes(stack) > 1 and (columns == 1 or rows <= (15 if dtype == mx.float16 else 1))


def objections(operations):
    found = []
    computed = set()  # Only these surely have no negative stride: an input may be reversed too.
    for operation in operations:
        name, arguments = operation["name"], operation["arguments"]
        arrays = operation["inputs"] + operation["outputs"]
        dtypes = {dtype for _, _, dtype in arrays}
        _, shape, dtype = arrays[0]
        rules = {
            "float64": mx.float64 in dtypes,
            "factorisation": name in FACTORISATIONS,
            "64-bit scatter": name in SCATTERS and dtype.size == 8,
            "too many indices": name in ("Gather", "Scatter")
            and len(operation["inputs"]) > 21 + (name == "Scatter"),
            "complex formula": name in NOT_FOR_COMPLEX and mx.complex64 in dtypes,
            "boolean sort": name in ("Sort", "ArgSort") and dtype == mx.bool_,
            "empty input": name in ("Sort", "ArgSort", "Scan", "FFT") and 0 in shape,
            "unchecked mask": name == "MaskedScatter",
        }
        is_forwards = all(array[0] in computed for array in operation["inputs"])
        is_reversing = name == "Slice" and min(arguments[2]) < 0
        # A transform of one point hands on its input too.
        is_new = name not in VIEWS and not (name == "FFT" and shape[arguments[0][0]] == 1)
        made = {array[0] for array in operation["outputs"]}
        computed -= made  # Each listing names its arrays afresh.
        computed |= made if is_new or (is_forwards and not is_reversing) else set()
        if name == "Matmul":
            rules["reversed stack"] = has_unsigned_offsets(operation) and not is_forwards
        if name in ("Sort", "ArgSort", "Partition", "ArgPartition"):
            rules["rows out of order"] = long_axes(np.delete(shape, arguments[-1])) > 1
        if name == "Scan":
            rules["scan of one element"] = shape[arguments[1]] == 1
        if name == "FFT":
            axes, is_real = arguments[0], arguments[2]
            sizes = [max(array[1][axis] for array in arrays) for axis in axes]
            rules["real transform of one point"] = is_real and sizes[-1] == 1
            rules["long transform"] = any(n > (2**23 if n & (n - 1) else 2**24) for n in sizes)
        found += [rule for rule, broken in rules.items() if broken]
    return found


def walk(call, *operand_lists):
    """Check a call on each list of operands that it takes, and count those."""
    accepted = 0
    for operands in operand_lists:
        try:
            quietly(lambda: call(xp, *map(xp.asarray, operands)))  # noqa: B023
        except (TypeError, ValueError, IndexError, ZeroDivisionError):
            continue
        assert not objections(graph(call, *operands)), [(x.dtype, x.shape) for x in operands]
        accepted += 1
    return accepted


def put(x, key, value):
    x = mx.array(x)
    x[key] = value
    return x


@pytest.mark.parametrize(
    ("objection", "build"),
    [
        ("float64", lambda x: x.astype(mx.float64, stream=mx.cpu)),
        ("factorisation", lambda x: mx.linalg.inv(x, stream=mx.cpu)),
        ("64-bit scatter", lambda x: put(x.astype(mx.int64), mx.array([0]), 1)),
        ("64-bit scatter", lambda x: mx.eye(2, dtype=mx.complex64) + x),
        ("too many indices", lambda x: x.reshape((1,) * 20 + (4,))[(mx.array([0]),) * 21]),
        ("complex formula", lambda x: mx.sqrt(x * 1j)),
        ("boolean sort", lambda x: mx.sort(x > 0)),
        ("empty input", lambda x: mx.sort(x[:0])),
        ("unchecked mask", lambda x: put(x, x > 0, mx.ones(4))),
        ("reversed stack", lambda x: mx.tile(x, (2, 3, 2, 2))[::-1] @ mx.ones((2, 3, 4, 1))),
        (
            "reversed stack",
            lambda x: mx.ones((1, 2)) @ mx.tile(x, (2, 3, 1, 1))[:, ::-1].swapaxes(2, 3),
        ),
        ("reversed stack", lambda x: (y := mx.tile(x, (2, 3, 2, 2)).astype(mx.float16))[::-1] @ y),
        ("rows out of order", lambda x: mx.sort(mx.tile(x, (3, 1, 1)).swapaxes(0, 1))),
        ("scan of one element", lambda x: mx.cumsum(x[::-1][:1], axis=0)),
        ("real transform of one point", lambda x: mx.fft.rfft(x, n=1)),
        ("long transform", lambda x: mx.fft.fft(x, n=2**23 + 1)),
    ],
)
def test_the_check_objects_to_raw_mlx(objection, build):
    with mx.stream(mx.cpu):
        assert objection in objections(raw_graph(build, mx.ones((2, 2))))


@pytest.mark.parametrize("name", UNARY)
def test_unary_functions(name):
    operands = [[sample(3, dtype)] for dtype in MLX_DTYPES]
    assert walk(lambda xp, x: getattr(xp, name)(x), *operands)


def pairs_of_dtypes():
    signed = {"int8", "int16", "int32", "int64"}
    for pair in itertools.product(MLX_DTYPES, repeat=2):
        if not ("uint64" in pair and signed & set(pair)):  # These promote to float64.
            yield [abs(sample((2, 2), dtype)).astype(dtype) for dtype in pair]


@pytest.mark.parametrize("name", BINARY)
def test_binary_functions(name):
    assert walk(lambda xp, a, b: getattr(xp, name)(a, b), *pairs_of_dtypes())
    for scalar in (True, 2, 0.5, 1j):
        operands = [[abs(sample(3, dtype)).astype(dtype)] for dtype in MLX_DTYPES]
        walk(lambda xp, x, s=scalar: (getattr(xp, name)(x, s), getattr(xp, name)(s, x)), *operands)


OPERATORS = """
add sub mul truediv floordiv mod pow and or xor lshift rshift matmul
""".split()


@pytest.mark.parametrize(
    "name", [*OPERATORS, *(f"i{name}" for name in OPERATORS), "eq", "ne", "lt", "le", "gt", "ge"]
)
def test_binary_operators(name):
    assert walk(lambda xp, a, b: getattr(operator, f"__{name}__")(a.T, b), *pairs_of_dtypes())


@pytest.mark.parametrize("name", ["abs", "neg", "pos", "invert"])
def test_unary_operators(name):
    assert walk(lambda xp, x: getattr(operator, name)(x), *([sample(3, d)] for d in MLX_DTYPES))


@pytest.mark.parametrize("name", CALLS)
def test_other_functions(name):
    shapes = [(2, 3, 3), (0, 3, 3), (2, 0, 0), (1, 1, 1)]
    assert walk(CALLS[name], *([sample(s, dtype)] for s in shapes for dtype in MLX_DTYPES)) >= 9


@pytest.mark.parametrize("name", numpy_calls.CALLS)
def test_names_beyond_the_standard(name):
    def call(xp, x):
        results = numpy_calls.leaves(numpy_calls.CALLS[name](xp, x))
        return x, *(y for y in results if isinstance(y, xp.ndarray))

    shapes = [(3, 3), (6,), (2, 2, 4), (0, 3)]
    dtypes = ["bool", "uint8", "int64", "float16", "float32", "complex64"]
    assert walk(call, *([sample(shape, dtype)] for shape in shapes for dtype in dtypes))


@pytest.fixture
def computed(monkeypatch):
    """The operations behind each array that is evaluated, for calls that read values."""
    operations = []

    def listing(evaluate):
        def call(*arrays):
            flat = [x for x in numpy_calls.leaves(arrays) if isinstance(x, mx.array)]
            operations.extend(raw_graph(lambda x: [x, *flat], mx.array(0)))
            return evaluate(*arrays)

        return call

    prismo.synchronize()
    for name in ("eval", "async_eval"):
        monkeypatch.setattr(mx, name, listing(getattr(mx, name)))
    return operations


EVERY_CALL = CALLS | {f"numpy {name}": call for name, call in numpy_calls.CALLS.items()}


@pytest.mark.parametrize("call", EVERY_CALL.values(), ids=EVERY_CALL)
def test_every_call_on_reversed_arrays(call):
    def on_reversed(xp, x):
        results = numpy_calls.leaves(call(xp, x[::-1]))
        return x, *(y for y in results if isinstance(y, xp.ndarray))

    shapes = [(2, 3, 3, 3), (3, 2, 1, 1), (2, 2, 4), (3, 3), (6,)]
    dtypes = ["uint8", "int64", "float16", "float32", "complex64"]
    assert walk(on_reversed, *([sample(shape, dtype)] for shape in shapes for dtype in dtypes))


STACKS = [
    ((2, 3, 4, 4), (2, 3, 4, 1)),
    ((2, 3, 1, 4), (2, 3, 4, 4)),
    ((2, 3, 1, 4), (2, 3, 4, 1)),
    ((2, 3, 4, 1), (2, 3, 1, 4)),
    ((2, 3, 4, 4), (2, 3, 4, 4)),
    ((2, 3, 4, 4), (3, 4, 1)),
    ((3, 4, 4), (2, 3, 4, 1)),
    ((2, 1, 4, 4), (3, 4, 1)),
    ((2, 3, 4, 4), (4,)),
    ((4,), (2, 3, 4, 4)),
    ((2, 1, 3, 2, 4, 4), (3, 1, 4, 1)),
]


def pending(x):
    """The operations behind an array that was built outside any trace."""
    return raw_graph(lambda unused: [unused, x._held], mx.array(0))


@pytest.mark.parametrize("dtype", ["bool", "int32", "float16", "float32", "complex64"])
@pytest.mark.parametrize("shapes", STACKS, ids=str)
def test_products_of_reversed_stacks(shapes, dtype):
    a, b = (sample(shape, dtype, seed) for seed, shape in enumerate(shapes))
    assert walk(lambda xp, a, b: a[::-1] @ b[::-1], [a, b])
    views = xp.asarray(a)[::-1], xp.asarray(b)[::-1]
    for left, right in (views, [xp.asarray(mx.array(x)[::-1]) for x in (a, b)]):
        prismo.synchronize()
        product = left @ right
        assert not objections(pending(product))
        assert_same(product, a[::-1] @ b[::-1])


@pytest.mark.parametrize("shapes", STACKS[:2] + STACKS[4:6], ids=str)
def test_a_stack_in_order_is_multiplied_without_a_copy(shapes):
    a, b = (xp.asarray(sample(shape, "float32")) for shape in shapes)
    prismo.synchronize()
    assert {operation["name"] for operation in pending(a @ b)} - VIEWS == {"Matmul"}


@pytest.mark.parametrize("shapes", STACKS[:4], ids=str)
@pytest.mark.parametrize("transformation", ["grad", "vmap"])
def test_transformed_products_of_reversed_stacks(shapes, transformation):
    def total(a, b):
        return prismo.native(xp.sum((xp.asarray(a)[::-1] @ xp.asarray(b)[::-1]) ** 2))

    function = mx.grad(total, (0, 1)) if transformation == "grad" else mx.vmap(total)
    operations = raw_graph(function, *map(mx.ones, shapes))
    assert "Matmul" in {operation["name"] for operation in operations}
    assert not objections(operations)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_sorts_of_transposed_arrays(order, axis):
    x = sample((2, 3, 4), "float32")

    def sorts(xp, x):
        x = xp.permute_dims(x, order)
        return xp.sort(x, axis=axis), xp.argsort(x, axis=axis, stable=True)

    assert walk(sorts, [x])
    assert_same(sorts(xp, xp.asarray(x)), sorts(np, x))


def test_scans_of_one_element_of_a_reversed_axis():
    x = sample((3, 4), "float32")

    def scans(xp, x):
        return tuple(scan(x[::-1][:1], axis=0) for scan in (xp.cumulative_sum, xp.cumulative_prod))

    assert walk(scans, [x])
    assert_same(scans(xp, xp.asarray(x)), scans(np, x))


def test_that_check_objects_to_raw_mlx(computed):
    prismo.to_numpy(xp.asarray(mx.sort(mx.arange(3) > 0)))
    assert "boolean sort" in objections(computed)


@pytest.mark.parametrize("name", numpy_calls.READING | numpy_calls.ON_HOST)
def test_names_that_read_values(name, computed):
    call = (numpy_calls.READING | numpy_calls.ON_HOST)[name]
    dtypes = ["bool", "uint8", "int64", "float16", "float32", "complex64"]
    for shape, dtype in [*(((3, 3), dtype) for dtype in dtypes), ((3, 3, 3, 2), "float32")]:
        with contextlib.suppress(TypeError, ValueError, IndexError):
            results = call(xp, xp.asarray(abs(sample(shape, dtype)).astype(dtype)).T[::-1])
            prismo.synchronize([x for x in numpy_calls.leaves(results) if hasattr(x, "device")])
    assert computed
    assert not objections(computed)


def test_random_draws(computed):
    rng, x = xp.random.default_rng(0), xp.full(4, 0.25)
    for name in "beta gamma laplace lognormal normal uniform".split():
        prismo.synchronize(getattr(rng, name)(x, 2), getattr(rng, name)(1, 2))
    for name in "chisquare exponential permutation permuted poisson rayleigh standard_t".split():
        prismo.synchronize(getattr(rng, name)(x))
    prismo.synchronize(rng.binomial(3, x), rng.binomial(3, 0.5), rng.poisson(3), rng.integers(9))
    prismo.synchronize(rng.choice(4, 2, p=x), rng.choice(x, 2, False, x), rng.integers([1, 2]))
    assert computed
    assert not objections(computed)


@pytest.mark.parametrize("dtype", MLX_DTYPES)
def test_casts(dtype):
    assert walk(lambda xp, x: xp.astype(x, dtype), *([sample(3, d)] for d in MLX_DTYPES)) == 11


KEYS = {
    "int": lambda i, mask: 1,
    "element": lambda i, mask: (1, -1, 0),
    "slices": lambda i, mask: (None, slice(None, None, -2), ..., slice(1, None)),
    "list": lambda i, mask: [0, 1],
    "0-d array": lambda i, mask: i[0],
    "array": lambda i, mask: (..., i),
    "arrays apart": lambda i, mask: (i, slice(None), i[:, None]),
    "host mask": lambda i, mask: (np.array([True, False]), i),
    "True": lambda i, mask: True,
}
MASKS = {
    "mask": lambda i, mask: mask,
    "inner mask": lambda i, mask: (0, slice(None), mask[0]),
    "0-d mask": lambda i, mask: mask[0, 0],
}


@pytest.mark.parametrize("name", KEYS | MASKS)
def test_forms_of_index(name):
    key = (KEYS | MASKS)[name]
    mask = np.array([[True, False, True], [False, False, True]])
    operands = [[sample((2, 3, 3), dtype), np.array([1, 0]), mask] for dtype in MLX_DTYPES]
    assert walk(lambda xp, x, *parts: assign(xp, x, key(*parts), 1), *operands) == 11
    if name in KEYS:
        assert walk(lambda xp, x, *parts: x[key(*parts)], *operands) == 11
    elif name == "mask":
        assert walk(lambda xp, x, i, mask: assign(xp, x, mask, x[0]), *operands) == 11


def test_float16():
    x = sample((2, 3, 3), "float16")
    calls = [lambda xp, x, n=n: getattr(xp, n)(x) for n in UNARY]
    calls += [lambda xp, x, n=n: getattr(xp, n)(x, x) for n in BINARY]
    assert sum(walk(call, [x]) for call in (*calls, *CALLS.values())) > 100


def test_very_many_index_arrays():
    def call(xp, x, i):
        return assign(xp, x, (i,) * 22, 1)[(i,) * 22]

    assert walk(call, [np.zeros((1,) * 22, "i8"), np.array([0])]) == 1


def test_a_large_integer_matmul():
    assert walk(lambda xp, x: x @ x, [sample((200, 200), "int64")]) == 1


@pytest.mark.parametrize(
    "name", ["add", "multiply", "matmul", "exp", "sin", "sqrt", "where", "sum"]
)
def test_common_functions_are_one_operation(name):
    x = sample((100, 100), "float32")
    operands = {"where": [x > 0, x, x]}.get(
        name, [x] * (1 + (name in ("add", "multiply", "matmul")))
    )
    built = [op["name"] for op in graph(lambda xp, *arrays: getattr(xp, name)(*arrays), *operands)]
    assert len([op for op in built if op != "Squeeze"]) == 1, built


def test_the_metal_form_gives_the_same_values():
    x = sample((70, 3), "float32")
    for name in ("exp", "sin", "sum", "var"):
        assert_same(getattr(xp, name)(xp.asarray(x)), getattr(np, name)(x), rtol=1e-5)
    assert_same(xp.logaddexp(xp.asarray(x), 1), np.logaddexp(x, 1), rtol=1e-5)


def test_matrices_are_multiplied_in_full_precision(monkeypatch):
    settings, evaluate = [], mx.eval
    monkeypatch.setattr(
        mx, "eval", lambda x: (settings.append(mx.config.get("MLX_ENABLE_TF32", 1)), evaluate(x))
    )
    x = xp.full((64, 64), 1 + 2**-20)
    assert (x @ xp.eye(64))[0, 0].item() == 1 + 2**-20
    assert settings == [0]


def test_host_data_enters_by_the_call_that_always_copies(monkeypatch):
    for name in ("asarray", "from_dlpack"):  # On a Mac these keep the caller's memory.
        monkeypatch.delattr(mx, name)
    source = np.arange(3, dtype="i4")
    assert_same(xp.from_dlpack(source) + source, 2 * source)


def test_transforms_of_one_point():
    x = sample((2, 3), "float32")
    assert_same(xp.fft.rfft(xp.asarray(x), n=1), np.fft.rfft(x, n=1))
    assert_same(xp.fft.irfft(xp.asarray(x + 1j), n=1), np.fft.irfft(x + 1j, n=1))
    assert math.prod(xp.fft.fft(xp.ones((0, 4))).shape) == 0


# Compiled kernels. Their graphs are only built, so nothing waits for a compiler.

FAST_VARIANTS = re.compile("Power|Remainder|LogAddExp|Log1p")


@pytest.fixture
def compiling(monkeypatch):
    if not can_compile():
        pytest.skip("mx.compile needs g++ on the CPU")
    monkeypatch.setattr(engine, "FUSE_FROM", 1)
    prismo.synchronize()  # This ends the traces of other tests, and any batch that was due.
    caches = (compiler._fused_for, fusion._compiled)
    for cache in caches:
        cache.cache_clear()
    yield
    for cache in caches:
        cache.cache_clear()


def kernels(results):
    """The name of each compiled kernel behind lazy results, and its inputs and outputs, counted."""
    results, picture = results if isinstance(results, tuple) else [results], io.StringIO()
    mx.export_to_dot(picture, *(x._mlx() if hasattr(x, "_mlx") else x for x in results))
    lines = [line.split() for line in picture.getvalue().splitlines()]
    names = {words[1]: words[3] for words in lines if "[label" in words and "Compiled" in words[3]}
    return [(name, sum("->" in w and node in w for w in lines)) for node, name in names.items()]


def widest(found):
    return max(count for _, count in found)


def balanced(terms):
    half = len(terms) // 2
    return balanced(terms[:half]) + balanced(terms[half:]) if half else terms[0]


def lopsided(terms, last=6):
    """MLX stops fusing at 24 arguments, and then adds each later operand unchecked."""
    return math.prod(terms[-last:], start=balanced(terms[:-last]))


def with_outputs(*arrays):
    sums = [a + b for a, b in zip(arrays[:8], arrays[8:16], strict=True)]
    return *sums, lopsided([*sums, *arrays[16:22]])


WIDE = {
    "inputs": lambda *arrays: lopsided(arrays),
    "scalars": lambda x, *_: lopsided([x * (n + 2.5) for n in range(30)]),
    "outputs": with_outputs,
    # Few inputs, but many products at the depth at which MLX ends a kernel.
    "values between kernels": lambda *arrays: lopsided(
        [a * b for a, b in itertools.combinations(arrays[:10], 2)][:38]
    ),
}


@pytest.mark.usefixtures("compiling")
@pytest.mark.parametrize("name", WIDE)
def test_a_fused_kernel_has_at_most_28_arguments(name):
    operands = [sample(3, "float32", seed) for seed in range(30)]
    by_hand = widest(kernels(mx.compile(WIDE[name])(*map(mx.array, operands))))
    by_fuse = widest(kernels(prismo.fuse(WIDE[name], min_size=0)(*map(xp.asarray, operands))))
    assert 8 < by_fuse <= 28 < by_hand


@pytest.mark.usefixtures("compiling")
@pytest.mark.parametrize("cpu_repairs", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_every_function_compiles_within_the_limit_and_without_fast_math(
    monkeypatch, dtype, cpu_repairs
):
    monkeypatch.setattr(engine, "cpu_repairs", cpu_repairs)
    x, y = xp.asarray(sample((2, 3), dtype)), xp.asarray(sample(3, dtype, seed=1))
    calls = [(name, (x,)) for name in UNARY]
    calls += [(name, pair) for name in BINARY for pair in [(x, y), (x, 1.5), (1.5, x)]]
    compiled = set()
    for name, operands in calls:
        prismo.synchronize()
        try:
            found = kernels(getattr(xp, name)(*operands))
        except TypeError:
            continue
        compiled |= {name} if found else set()
        if dtype == "float32":

            def between_others(*operands, name=name):
                return getattr(xp, name)(*(-x for x in operands)) * 2 + 1

            more = kernels(prismo.fuse(between_others, min_size=0)(*operands))
            assert more, name
            found += more
        for kernel, count in found:
            assert count <= 28, name
            assert not FAST_VARIANTS.search(kernel), name
    assert compiled >= (
        {"remainder", "floor_divide"} if dtype == "float32" else {"acos", "acosh", "log1p", "pow"}
    )


@pytest.mark.usefixtures("compiling")
@pytest.mark.parametrize("name", ["power", "remainder", "logaddexp", "log1p"])
def test_a_callers_mx_compile_gets_no_fast_math_either(name):
    def names(function, wrap, unwrap):
        def f(x):
            return unwrap(function(*[wrap(-x), 1.5][: 1 if name == "log1p" else 2])) * 2 + 1

        return " ".join(kernel for kernel, _ in kernels(mx.compile(f)(mx.ones(3))))

    assert FAST_VARIANTS.search(names(getattr(mx, name), mx.array, mx.array))
    ours = getattr(xp, name.replace("power", "pow"))
    assert not FAST_VARIANTS.search(names(ours, xp.asarray, prismo.native))


@pytest.mark.parametrize("dtype", ["uint16", "int32", "int64"])
def test_compiled_integer_arithmetic_cannot_overflow_a_signed_type(dtype):
    def call(xp, x, y):
        f = prismo.fuse(lambda x, y: xp.abs(-x * y - x**3) // (x**2 + (x << y)), min_size=0)
        return f(x, y)

    names = {"Add", "Subtract", "Multiply", "Negative", "Square", "Power", "Abs"}
    operations = graph(call, *[abs(sample(3, dtype))] * 2)
    dtypes = {op["inputs"][0][2] for op in operations if op["name"] in names}
    assert dtypes == {mx.uint64 if dtype == "int64" else mx.uint32}


@pytest.mark.usefixtures("compiling")
def test_a_chain_of_integer_arithmetic_is_one_kernel():
    f = prismo.fuse(lambda x, y: ((((x * y + x) * y + x) * y) ^ x) * y - x, min_size=0)
    assert len(kernels(f(xp.arange(3), xp.arange(3)))) == 1
