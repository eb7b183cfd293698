import inspect
import re
import typing

import pytest

import prismo.typing
from prismo.typing import Array, Namespace

from support import ROOT, namespace_or_skip, run_python

# A line that mypy must refuse ends in the code of its error.
SAMPLE = """
from typing import Any, assert_type

import array_api_extra as xpx
import array_api_strict
import numpy as np
from numpy.typing import NDArray

import prismo
from prismo.namespaces import mlx
from prismo.typing import Array, Namespace

xp = prismo.namespace("numpy")
x = xp.ones((2, 3), dtype=xp.float32)
assert_type(xp, Namespace)
assert_type(prismo.namespace_of(x), Namespace)
with prismo.use("numpy") as current:
    assert_type(current, Namespace)
xpx.default_dtype(xp)  # It asks for a module.

xp.summ(x)  # attr-defined
xp.sum(x, axes=0)  # call-arg
xp.zeros("3")  # arg-type
xp.sum(x, 0)  # call-arg
xp.sin([1.0])  # arg-type
xp.concatenate([x, x])  # attr-defined
xp.linalg.norm(x)  # attr-defined
xp.fft.fft(x, norm="orto")  # arg-type
xp.linalg.svd(x).V  # attr-defined
xp.finfo(x.dtype).tiny  # attr-defined
x.sum()  # attr-defined
len(x)  # arg-type

x[0, :] += 1
x *= 2
assert_type(-(2 * x + x[0, ...]) @ x.mT / 3, Array)
assert_type(xp.where(~(x > 0) & (x == x), 0.0, x), Array)
assert_type(xp.zeros(x.shape, dtype=xp.bool, device=x.device), Array)
assert_type(xp.sum(x, axis=(0, 1), keepdims=True), Array)
assert_type(xp.finfo(x.dtype).eps * xp.pi * float(x[0, 0]), float)
assert_type(prismo.transfer([1.0], xp), Array)
assert_type(prismo.nn.conv2d(x, prismo.random.normal((1, 1, 3, 3), seed=0)), Array)
assert_type(prismo.random.Generator(0).permutation(3), Array)
q, r = xp.linalg.qr(x)
assert_type(r, Array)


def real_arrays(
    a: NDArray[Any], b: NDArray[np.float32], c: NDArray[np.int8], d: NDArray[np.bool], e: Any
) -> list[Array]:
    others: list[Array] = [mlx.ones(2), array_api_strict.ones(2), xpx.atleast_nd(e, ndim=1)]
    return [a, b, c, d, np.zeros(3), np.ones(3, dtype=np.complex64), xp.sin(b), *others]


@prismo.fuse
def bare(x: Array, *, scale: float = 1.0) -> tuple[Array, int]:
    return x * scale, 1


@prismo.fuse(min_size=0)
def with_options(x: Array) -> Array:
    return -x


assert_type(bare(x, scale=2), tuple[Array, int])
assert_type(with_options(x), Array)
bare(x, scal=2)  # call-arg
bare("x")  # arg-type
with_options(x, x)  # call-arg
with_options.explain(x)
"""


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    """One run, as a user's: outside the checkout, so that the types come through py.typed."""
    pytest.importorskip("mypy")
    namespace_or_skip("mlx")
    folder = tmp_path_factory.mktemp("types")
    (folder / "sample.py").write_text(SAMPLE)
    page = (ROOT / "docs" / "portable.md").read_text(encoding="utf-8")
    (folder / "page.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)))
    # scikit-learn has no types, and reading matplotlib's would double the time.
    (folder / "mypy.ini").write_text(
        "[mypy]\ncheck_untyped_defs = True\n"
        "[mypy-sklearn.*,scipy.*,matplotlib.*,dask.*,cupy.*]\n"
        "ignore_missing_imports = True\nfollow_imports = skip\nfollow_imports_for_stubs = True\n"
    )
    examples = sorted((ROOT / "docs" / "examples").glob("*.py"))
    done = run_python("-m", "mypy", "sample.py", "page.py", *examples, cwd=folder, check=False)
    assert f"checked {len(examples) + 2} source files" in done.stdout, done.stdout + done.stderr
    return [line for line in done.stdout.splitlines() if ": error: " in line]


def test_mypy_finds_each_mistake_and_nothing_else(errors):
    marked = (re.search(r"  # ([a-z-]+)$", line) for line in SAMPLE.splitlines())
    expected = {(number, match[1]) for number, match in enumerate(marked, 1) if match}
    found = (re.match(r"sample.py:(\d+):.*\[([a-z-]+)\]$", line) for line in errors)
    assert {(int(match[1]), match[2]) for match in found if match} == expected, "\n".join(errors)


def test_the_examples_pass_mypy(errors):
    assert [line for line in errors if not line.startswith("sample.py")] == []


def members(protocol):
    """The names that a protocol declares, in its bases too."""
    bases = [base for base in protocol.__mro__ if base.__module__ == "prismo.typing"]
    ours = (types for base in bases for types in vars(base).items())
    methods = {
        name
        for name, value in ours
        if isinstance(value, property) or getattr(value, "__module__", "") == "prismo.typing"
    }
    return methods | set(typing.get_type_hints(protocol))


# How the two modules spell one type.
SPELLINGS = {
    "Selector": "Array",
    "Scalar": "complex",
    "DataType": "DType",
    r"(DType|Device) \| None": r"\1",
    r"\b_(?=[A-Z])": "",
    "FloatInfo|IntegerInfo": "Any",
}


def signature(function, *, method):
    found = inspect.signature(function)
    text = str(found.replace(parameters=list(found.parameters.values())[method:]))
    for pattern, replacement in SPELLINGS.items():
        text = re.sub(pattern, replacement, text)
    return text


@pytest.mark.parametrize("extension", [None, "fft", "linalg"])
def test_the_protocol_has_the_names_and_signatures_of_the_mlx_namespace(extension):
    module, protocol = namespace_or_skip("mlx"), Namespace
    if extension:
        module, protocol = getattr(module, extension), typing.get_type_hints(protocol)[extension]
    assert members(protocol) - {"__name__", "__hash__"} == set(module.__all__) - {"LinAlgError"}
    for name in members(protocol):
        if inspect.isfunction(function := getattr(module, name)):
            declared = signature(getattr(protocol, name), method=True)
            assert declared == signature(function, method=False), name


def test_the_inspection_api_and_the_named_results_match_too():
    xp = namespace_or_skip("mlx")
    real = type(xp.__array_namespace_info__())
    assert members(prismo.typing._Info) == {name for name in vars(real) if name[0] != "_"}
    for name in members(prismo.typing._Info):
        declared = signature(getattr(prismo.typing._Info, name), method=True)
        assert declared == signature(getattr(real, name), method=True)
    factorisations = (xp.linalg.eig, xp.linalg.qr, xp.linalg.slogdet, xp.linalg.svd)
    for function in (xp.unique_all, xp.unique_counts, xp.unique_inverse, *factorisations):
        result = function(xp.eye(2))
        assert getattr(prismo.typing, f"_{type(result).__name__}")._fields == result._fields


def test_an_array_declares_what_the_strict_library_has():
    real = type(namespace_or_skip("strict").ones(1))
    # These belong to Python or to NumPy, and not to the standard.
    beyond = {"__array__", "__buffer__", "__iter__", "__release_buffer__"}
    beyond |= {"__new__", "__reduce__", "__repr__", "__str__"}
    offered = {
        name
        for name, value in vars(real).items()
        if (inspect.isfunction(value) or isinstance(value, property))
        and not re.match("_[a-z]", name)
    }
    assert members(Array) == offered - beyond
    assert all(hasattr(namespace_or_skip("mlx").ones((1, 1)), name) for name in members(Array))
