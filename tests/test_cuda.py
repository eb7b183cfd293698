"""`prismo.cuda` before a launch: declarations, arguments, and NVRTC, which needs no GPU."""

import copy
import pickle
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from prismo.cuda import Kernel

from gpus import array_on, need_cupy, need_nvrtc, upload
from support import namespace_or_skip, run_source

SAXPY = """
extern "C" __global__ void saxpy(float* y, const float* __restrict__ x, float a, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}
"""
PARAMS = "float32* y, const float32* x, float32 a, int32 n"
PTX = """
// .entry decoy(.param .u32 n)
.visible .entry saxpy(
    .param .u64 .ptr .align 1 y, /* the result, in place */
    .param .u64 x,
    .param .f32 a,
    .param .u32 n
) { ret; }
.entry bare { ret; }
"""
ONE = {"grid": 1, "block": 1}


def saxpy_reference(y, x, a, n):
    y[:n] += a * x[:n]


def saxpy(**options):
    return Kernel(SAXPY, "saxpy", PARAMS, **options)


def received(params, *args, **launch):
    """What `cpu` gets for a call with a NumPy array and then these arguments."""
    calls = []
    kernel = Kernel("", "k", f"bool* first, {params}", cpu=lambda *args: calls.append(args[1:]))
    kernel(np.ones(1, bool), *args, **(ONE | launch))
    return calls


@pytest.fixture
def nvrtc():
    need_nvrtc()


@pytest.fixture(params=["numpy", pytest.param("cupy", marks=pytest.mark.gpu)])
def make(request):
    """Makes arrays of each library that a kernel takes."""
    namespace_or_skip(request.param)
    return np.array if request.param == "numpy" else upload


@pytest.mark.parametrize(
    ("spelling", "meaning"),
    [
        ("  float32  *y ", "float32* y"),
        ("Const Float64 * x,", "const float64* x"),
        ("float const* __restrict__ x", "const float32* x"),
        ("double* const y", "float64* y"),
        ("const int x[]", "const int32* x"),
        ("const unsigned n", "uint32 n"),
        ("unsigned long long int n", "uint64 n"),
        ("short int", "int16"),
        ("unsigned char *", "uint8*"),
        ("std::size_t n /* rows, all told */,\n uint16_t half // odd", "uint64 n, uint16 half"),
        ("thrust::complex< double > z, cuFloatComplex* w", "complex128 z, complex64* w"),
        ("half h, bool b", "float16 h, bool b"),
        (" void ", ""),
    ],
)
def test_parameters_may_be_spelt_as_in_c(spelling, meaning):
    assert repr(Kernel("", " k ", spelling)) == f"<Kernel k({meaning})>"


@pytest.mark.parametrize(
    "params",
    [
        *("flaot x", "float** x", "float* x[]", "void* x", "x", "float x y", "float& x", "*x"),
        *("int a,, int b", "long double", "signed unsigned n", "const", "float 2x", "int n = 1"),
    ],
)
def test_a_parameter_that_cannot_be_read_is_named(params):
    with pytest.raises(ValueError, match="cannot read the parameter"):
        Kernel("", "k", params)


def test_other_mistakes_in_the_constructor():
    for error, match, args, options in [
        (ValueError, "appears twice", ("", "k", "int a, float a"), {}),
        (ValueError, "no kernel name", ("", "k); int x(", ""), {}),
        (ValueError, "NUL", ("a\0b", "k", ""), {}),
        (TypeError, "source must be a string", (Path("k.cu"), "k", ""), {}),
        (TypeError, "each option", ("", "k", ""), {"options": [3]}),
        (TypeError, "cpu is a function", ("", "k", ""), {"cpu": True}),
    ]:
        with pytest.raises(error, match=match):
            Kernel(*args, **options)


def test_numpy_arrays_go_to_the_cpu_function():
    y, x = np.ones(4, "f4"), np.arange(4, dtype="f4")
    x.flags.writeable = False
    assert saxpy(cpu=saxpy_reference)(y, x, 2.0, 3, grid=1, block=256) is None
    assert y.tolist() == [1, 3, 5, 1]
    with pytest.raises(ValueError, match=r"argument 1 .* read-only"):
        saxpy(cpu=saxpy_reference)(x, y, 2.0, 3, **ONE)


@pytest.mark.parametrize("grid", [1, 0])
def test_numpy_arrays_without_a_cpu_function_raise(grid):
    with pytest.raises(TypeError, match="no cpu= function"):
        saxpy()(np.ones(1, "f4"), np.ones(1, "f4"), 2.0, 1, grid=grid, block=1)


@pytest.mark.parametrize(
    ("dtype", "given", "expected"),
    [
        *[("float32", value, 2) for value in (2, 2.0, np.float64(2), np.int8(2), np.array(2.0))],
        *[("int32", value, 1) for value in (1, True, np.True_, np.uint64(1), np.array(1))],
        ("float32", Fraction(1, 4), 0.25),
        ("float32", -np.inf, -np.inf),
        ("float32", 1e-60, 0),
        ("float64", 10**30, 1e30),
        ("uint64", 2**64 - 1, 2**64 - 1),
        ("int8", -128, -128),
        ("bool", 1, True),
        ("complex64", 2, 2),
        ("complex128", np.complex64(1j), 1j),
    ],
)
def test_scalars_are_converted_to_the_declared_type(dtype, given, expected):
    [(value,)] = received(f"{dtype} v", given)
    assert (type(value), value) == (np.dtype(dtype).type, expected)


@pytest.mark.parametrize(
    ("dtype", "given", "error"),
    [
        *[("int32", value, TypeError) for value in (2.0, np.float32(2), "2", None, 1j, [1])],
        *[("float32", value, TypeError) for value in (1j, "2.0", None, np.ones(1, "f4"))],
        *[("int32", value, OverflowError) for value in (2**31, -(2**31) - 1, np.int64(2**40))],
        *[("float32", value, OverflowError) for value in (1e39, 10**50, 10**400)],
        ("uint32", np.int8(-1), OverflowError),
        ("uint64", 2**64, OverflowError),
        ("bool", 2, OverflowError),
        ("complex64", 1e39j, OverflowError),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_scalar_that_does_not_fit_is_refused(dtype, given, error):
    with pytest.raises(error, match=rf"argument 2 of k \({dtype} v\)"):
        received(f"{dtype} v", given)


def test_wrong_arrays_are_refused_before_anything_runs(make):
    good, matrix = make(np.ones(4, "f4")), make(np.ones((2, 2), "f4"))
    for error, match, args in [
        (TypeError, "takes 4 arguments, and got 3", (good, good, 2.0)),
        (TypeError, "takes 4 arguments, and got 5", (good, good, 2.0, 1, 1)),
        (TypeError, "argument 2 .* dtype float64", (good, make(np.ones(4)), 2.0, 1)),
        (TypeError, "argument 1 .* not a 'list'", ([1.0], good, 2.0, 1)),
        (TypeError, "argument 2 .* not None", (good, None, 2.0, 1)),
        (TypeError, "argument 2 .* takes a CuPy or a NumPy array", (good, np.float32(1), 2.0, 1)),
        (TypeError, "argument 3 .* not an array", (good, good, good, 1)),
        (ValueError, "not C-contiguous", (good[::2], good, 2.0, 1)),
        (ValueError, "not C-contiguous", (good, good[::-1], 2.0, 1)),
        (ValueError, "not C-contiguous", (matrix.T, good, 2.0, 1)),
    ]:
        for grid in (1, 0):
            with pytest.raises(error, match=match):
                saxpy(cpu=pytest.fail)(*args, grid=grid, block=1)


def test_big_endian_and_mlx_arrays_are_refused():
    with pytest.raises(TypeError, match="dtype >f4"):
        received("float* x", np.ones(1, ">f4"))
    with pytest.raises(TypeError, match="not an array of the mlx backend"):
        received("float* x", namespace_or_skip("mlx").ones(1))


def test_arrays_share_one_device_and_are_aligned(two_gpus):
    with pytest.raises(ValueError, match=r"argument 1 .* cuda:0, but argument 2 .* cuda:1"):
        saxpy()(array_on(0), array_on(1), 2.0, 1, **ONE)
    with pytest.raises(TypeError, match=r"cuda:0, but argument 2 .* cpu"):
        saxpy(cpu=pytest.fail)(array_on(0), np.ones(1, "f4"), 2.0, 1, **ONE)
    with pytest.raises(ValueError, match="not aligned"):
        saxpy()(array_on(0, 9, "u1")[1:].view("f4"), array_on(0), 2.0, 1, **ONE)


@pytest.mark.parametrize(
    ("launch", "error"),
    [
        *[({"grid": n}, ValueError) for n in (-1, 2**31, (1, 65536), (), (1, 1, 1, 1), (0, -1))],
        *[({"block": n}, ValueError) for n in (0, 1025, (32, 33), (1, 1, 65), (8, 0))],
        *[({"grid": n}, TypeError) for n in (2.0, "2", None, True, (1, 2.5))],
        *[({"block": n}, TypeError) for n in (np.True_, np.array(2.0), np.ones((1, 2), int))],
        ({"shared_memory": -1}, ValueError),
        ({"shared_memory": 1.5}, TypeError),
    ],
    ids=str,
)
def test_a_launch_outside_cudas_limits_is_refused(launch, error):
    with pytest.raises(error, match=next(iter(launch))):
        received("int n", 1, **launch)


def test_launches_at_the_limits_run_and_empty_ones_do_not():
    assert received("int n", 1, grid=[2**31 - 1, np.int64(65535)], block=np.array([16, 1, 64]))
    assert not received("int n", 1, grid=(4, 0), block=256)
    assert not received("int n", 1, grid=0, block=0)


@pytest.mark.parametrize("arch", ["sm_80", " SM_90 ", "compute_75", 86, (8, 9), "sm_90a"])
def test_compile_gives_ptx_for_the_architecture(nvrtc, arch):
    ptx = saxpy().compile(arch=arch)
    assert f".target sm_{''.join(filter(str.isdigit, str(arch)))}" in ptx
    assert ".entry saxpy(" in ptx
    assert "prismo" not in ptx
    assert Kernel.from_ptx(ptx.encode() + b"\0", "saxpy", PARAMS).compile() == ptx


def test_compile_errors_carry_the_log_with_the_users_line_numbers(nvrtc):
    with pytest.raises(RuntimeError, match=r'kernel.cu\(4\): error: identifier "b"') as caught:
        Kernel(SAXPY.replace("a * x", "b * x"), "saxpy", PARAMS).compile()
    assert "prismo" not in str(caught.value)
    with pytest.raises(RuntimeError, match="must have class type"):
        Kernel("template <class T> __global__ void k(T y) { y.z; }", "k<int>", "int y").compile()
    with pytest.raises(RuntimeError, match="unrecognized option --bogus"):
        saxpy(options=["--bogus"]).compile()
    with pytest.raises(ValueError, match=r"no architecture 'sm_8'.*sm_80"):
        saxpy().compile("sm_8")
    with pytest.raises(ValueError, match="no kernel named 'saxby'; the PTX has saxpy"):
        Kernel(SAXPY, "saxby", PARAMS).compile()


WRONG_FOR_PTX = [
    "float32* y, const float32* x, float32 a",
    "float32* y, const float32* x, float32 a, int32 n, int32 m",
    "float32* y, const float32* x, float64 a, int32 n",
    "float32* y, const float32* x, int32 a, int32 n",
    "float32* y, const float32* x, float32 a, float32 n",
    "float32* y, const float32* x, float32 a, int64 n",
    "float32* y, const float32* x, float32* a, int32 n",
    "float32* y, float64 x, float32 a, int32 n",
    "float32* y, complex64 x, float32 a, int32 n",
    "int64 y, const float32* x, float32 a, int32 n",
]


@pytest.mark.parametrize("params", WRONG_FOR_PTX)
def test_the_declaration_is_checked_against_ptx(params):
    with pytest.raises(ValueError, match=r"declared .* but its PTX has"):
        Kernel.from_ptx(PTX, "saxpy", params)


def test_ptx_is_read_without_its_comments():
    assert Kernel.from_ptx(PTX, "bare", "").compile() == PTX
    with pytest.raises(ValueError, match="the PTX has saxpy, bare"):
        Kernel.from_ptx(PTX, "decoy", "int n")
    with pytest.raises(ValueError, match="from_ptx takes the text"):
        Kernel.from_ptx("saxpy.ptx", "saxpy", PARAMS)


@pytest.mark.parametrize(
    "params",
    [
        *WRONG_FOR_PTX,
        PARAMS.replace("float32* y", "float64* y"),
        PARAMS.replace("t float", "t int"),
    ],
)
def test_the_declaration_is_checked_against_the_source(nvrtc, params):
    with pytest.raises(ValueError, match=r"declared .* but"):
        Kernel(f"#define T 1\n#define A 2\n{SAXPY}", "saxpy", params).compile()


def test_pointers_to_other_types_than_numbers_take_any_dtype(nvrtc):
    source = "__global__ void k(void* a, float4* b, float* c, unsigned char* d, float** e) {}"
    params = "int8* a, float32* b, complex64* c, bool* d, uint64* e"
    assert ".entry" in Kernel(source, "k", params).compile()


@pytest.mark.parametrize(
    ("actual", "right", "wrong"),
    [
        ("const complex<float>* __restrict__", "complex64*", "complex128*"),
        ("complex<double>*", "float64*", "float32*"),
        ("volatile double2* const", "complex128*", "complex64*"),
        ("complex<float>", "complex64", "float64"),
        ("const float2", "complex64", "int64"),
    ],
)
def test_the_precision_of_complex_numbers_is_checked(nvrtc, actual, right, wrong):
    source = f"#include <cupy/complex.cuh>\n__global__ void k({actual} z) {{}}"
    assert ".entry" in Kernel(source, "k", right).compile()
    with pytest.raises(ValueError, match=r"parameter 1 .* but the source has '.*(float|double)"):
        Kernel(source, "k", wrong).compile()


@pytest.mark.parametrize(
    ("start", "options"),
    [("", "-DA=1 -DB=2 -Dcode=3 -Dfirst=4"), ("\ufeff", None), ("", [" ", "--std=c++11"])],
)
def test_options_and_a_byte_order_mark_leave_the_check_on(nvrtc, start, options):
    assert ".entry" in Kernel(start + SAXPY, "saxpy", PARAMS, options=options).compile()
    with pytest.raises(ValueError, match=r"the source has 'float \*'"):
        Kernel(start + SAXPY, "saxpy", PARAMS.replace("32*", "64*", 1), options=options).compile()


def test_an_installed_nvrtc_is_found():
    """Otherwise every test that compiles would skip, and CI would pass without compiling."""
    pytest.importorskip("nvidia.cuda_nvrtc", reason="the NVRTC wheel is not installed")
    need_cupy()
    assert ".entry saxpy(" in saxpy().compile()


def test_without_cupy_the_cpu_function_works_and_compile_says_what_to_install():
    run_source("""
        import sys
        sys.modules["cupy"] = None
        import numpy as np, prismo, pytest
        kernel = prismo.cuda.Kernel("", "k", "float* y, float a", cpu=np.ndarray.fill)
        kernel(y := np.empty(1, "f4"), 3, grid=1, block=1)
        assert y[0] == 3
        prismo.cuda.Kernel("", "k", "int n", cpu=y.fill)(4, grid=1, block=1)
        assert y[0] == 4
        for call in (
            kernel.compile,
            lambda: prismo.cuda.unified_empty(1, "f4"),
            lambda: prismo.cuda.Kernel("", "k", "")(grid=1, block=1),
        ):
            with pytest.raises(prismo.BackendUnavailableError, match="not installed"):
                call()
    """)


def test_kernels_can_be_pickled_and_copied():
    from_ptx = Kernel.from_ptx(PTX, "saxpy", PARAMS, cpu=saxpy_reference)
    for kernel in (saxpy(cpu=saxpy_reference, options=["-DA"]), from_ptx):
        for twin in (pickle.loads(pickle.dumps(kernel)), copy.deepcopy(kernel)):
            twin(y := np.ones(1, "f4"), y, 2, 1, **ONE)
            assert (repr(twin), y[0]) == (repr(kernel), 3)
