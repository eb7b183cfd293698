"""How often each function of the standard launches a kernel and waits, beside CuPy's own."""

import contextlib
import importlib
import re

import numpy as np
import pytest

import simulated_cuda
from calls import BINARY, CALLS, DATA_DEPENDENT, FACTORISATIONS, UNARY
from gpus import check_with_nvrtc, need_cupy, upload
from support import ROOT, quietly, sample

cp = need_cupy()
raw = importlib.import_module("array_api_compat.cupy")
pytestmark = pytest.mark.usefixtures("activity")

# The launches that a repair adds to CuPy's.
EXTRA = {
    "argmax": 4,
    "argmin": 4,
    "linalg.inv": 4,
    "linalg.inv for matrix_power": 4,
    "linalg.cholesky": 2,
    "linalg.solve": 2,
}
WAITING = {*DATA_DEPENDENT, "__setitem__ mask"}
WAITING |= {f"linalg.{name}" for name in ("cholesky", "inv", "inv for matrix_power", "solve")}


def counted(function, *args, **options):
    with simulated_cuda.watch() as seen:
        quietly(function, *args, **options)
    check_with_nvrtc(x for x in seen.launches if x.name.startswith("prismo_"))
    return len(seen.launches), len(seen.waits)


def operand(dtype):
    return upload(abs(sample((3, 4), dtype)).astype(dtype))


@pytest.mark.parametrize("name", UNARY)
def test_a_unary_function_is_one_launch(gpu, name):
    found = []
    for dtype in ("bool", "int32", "float32", "complex64"):
        with contextlib.suppress(TypeError):
            found.append(counted(getattr(gpu, name), operand(dtype)))
    assert set(found) == {(0, 0) if name in ("real", "imag") else (1, 0)}


@pytest.mark.parametrize("name", BINARY)
def test_a_binary_function_is_one_launch(gpu, name):
    pairs = [("int32", "int32"), ("float32", "float32"), ("float32", 2.0)]
    if name in ("divide", "pow", "floor_divide", "remainder"):
        pairs += [("int32", "float64"), (3, "float32"), ("float16", "bool")]
        pairs += [("complex64", "float64"), ("int8", 1j)] * (name in ("divide", "pow"))
    found = []
    for pair in pairs:
        with contextlib.suppress(TypeError):
            given = [operand(x) if isinstance(x, str) else x for x in pair]
            found.append(counted(getattr(gpu, name), *given))
    assert set(found) == {(1, 0)}


@pytest.mark.parametrize("dtype", ["int8", "uint64", "float32"])
def test_clip_is_one_launch_with_any_bounds(gpu, dtype):
    x = operand(dtype)
    bounds = [(0, 1), (None, 2.5), (np.int64(-1), None), (None, None), ([1, 2, 3, 4], 7)]
    for low, high in [*bounds, (operand("int64")[0], operand("float64"))]:
        assert counted(gpu.clip, x, low, high) == (1, 0)


def test_clip_waits_only_for_a_bound_that_might_exclude_every_value(gpu):
    narrow, wide = operand("int8"), operand("int64")
    assert counted(gpu.clip, wide, narrow, narrow) == (1, 0)
    assert counted(gpu.clip, narrow, gpu.zeros_like(wide), None)[1] > 0


def test_a_result_goes_straight_to_out(gpu):
    x = operand("float32")
    for function, args in [(gpu.remainder, [2.0]), (gpu.sign, []), (gpu.clip, [0, 1])]:
        assert counted(function, x, *args, out=x) == (1, 0)


@pytest.mark.parametrize("name", CALLS | FACTORISATIONS | DATA_DEPENDENT)
def test_any_other_function_costs_what_cupy_s_does(gpu, name):
    call, x = (CALLS | FACTORISATIONS | DATA_DEPENDENT)[name], sample((2, 3, 3), "f4")
    x = upload(x @ x.mT + np.eye(3, dtype="f4") if name in FACTORISATIONS else x)
    launches, waits = counted(call, gpu, x)
    assert bool(waits) == (name in WAITING)
    if name == "clip":
        assert launches < counted(call, raw, x)[0]
    else:
        assert launches == counted(call, raw, x)[0] + EXTRA.get(name, 0)


def test_the_docs_list_each_wait():
    page = (ROOT / "docs" / "cuda.md").read_text(encoding="utf-8")
    section = page.partition("## Launches and waits")[2].partition("\n## ")[0]
    listed = set(re.findall(r"`([^`]+)`", "".join(re.findall(r"^\| `.*?\|", section, re.M))))
    names = {"x[mask] = value" if "mask" in x[4:] else x.rpartition(" for ")[2] for x in WAITING}
    assert {name.removeprefix("linalg.") for name in listed} == {
        name.removeprefix("linalg.") for name in names
    }
