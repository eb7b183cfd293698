"""`prismo.cuda` with the real compiler and real CuPy arrays, but no GPU.

Launches go to the CPU harness, which reads the arguments as bytes just as the driver does.
"""

import copy
import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import cuda_harness as harness
import numpy as np
import pytest
from cuda_harness import array_on, host_view, upload

import prismo
from prismo.cuda import Kernel, unified_empty

from support import DTYPES, assert_same, namespace_or_skip, run_source, sample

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
    harness.need_nvrtc()


@pytest.fixture
def gpus(monkeypatch, nvrtc):
    """Three GPUs, on which CuPy's kernels run in the harness. `loads` and `launches` say where."""
    cp = harness.need_cupy()
    with harness.three_gpus(monkeypatch) as machine:
        machine.loads, machine.launches = [], []
        machine.attributes = {"MaxSharedMemoryPerBlockOptin": 100_000}

        class Function:
            max_dynamic_shared_size_bytes, shared_size_bytes = 48 << 10, 1000

            def __init__(self, code, name, options=()):
                self.code, self.name, self.options = code, name, options
                machine.loads.append(machine.stack[-1])

            def compile(self):
                assert self.code.read_text() == PTX
                self.code = SAXPY

            def __call__(self, grid, block, args, *, shared_mem):
                assert type(grid) is type(block) is type(args) is tuple
                assert shared_mem <= self.max_dynamic_shared_size_bytes
                machine.launches.append((machine.stack[-1], grid, block, shared_mem))
                harness.launch(self.code, self.name, grid, block, args, self.options)

        def module(*, code=None, path=None, options=(), name_expressions=()):
            def get_function(name):
                assert path or name in name_expressions
                return Function(code or Path(path), name, options)

            return SimpleNamespace(get_function=get_function)

        def raw_kernel(code, name, options):
            assert 'extern "C"' in code
            return Function(code, name, options)

        monkeypatch.setattr(cp, "RawKernel", raw_kernel)
        monkeypatch.setattr(cp, "RawModule", module)
        yield machine


@pytest.fixture(params=["numpy", "cupy"])
def make(request):
    """Makes arrays of each library that a kernel takes."""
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


def test_arrays_share_one_device_and_are_aligned():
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
    harness.need_cupy()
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


@pytest.mark.parametrize("from_ptx", [False, True])
def test_a_launch_runs_on_the_gpu_of_its_arrays_and_loads_once_there(gpus, from_ptx):
    kernel = Kernel.from_ptx(PTX, "saxpy", PARAMS) if from_ptx else saxpy(cpu=pytest.fail)
    for number in (2, 0, 2):
        y, x = upload(np.ones(6, "f4"), number), upload(np.arange(5, dtype="f4"), number)
        kernel(y[1:], x, 0.5, 5, grid=2, block=[4])
        assert host_view(y).tolist() == [1, 1, 1.5, 2, 2.5, 3]
    assert gpus.loads == [2, 0]
    assert gpus.launches == [(number, (2,), (4,), 0) for number in (2, 0, 2)]


def test_the_harness_shows_the_wrong_answer_that_an_unconverted_float_gives():
    y, x = np.zeros(1, "f4"), np.ones(1, "f4")
    harness.launch(SAXPY, "saxpy", 1, 1, (y, x, 0.1, 1))
    assert y[0] == np.array([0.1]).view("f4")[0]  # Half of the double's bytes: -1.6e-23.


def test_every_dtype_arrives_as_a_scalar_and_as_an_array(gpus):
    special = {"bool": "bool", "float32": "float", "float64": "double"}
    special |= {"complex64": "complex<float>", "complex128": "complex<double>"}
    types = [special.get(dtype, f"cuda::std::{dtype}_t") for dtype in DTYPES]
    params = ", ".join(f"{name} s{i}, {name}* p{i}" for i, name in enumerate(types))
    body = "".join(f"*p{i} = s{i};" for i in range(len(types)))
    headers = "#include <cupy/complex.cuh>\n#include <cuda/std/cstdint>\n"
    kernel = Kernel(f"{headers}__global__ void k({params}) {{ {body} }}", "k", params)
    values = [np.ones((), "?"), *(sample((), dtype, 4) for dtype in DTYPES[1:])]
    arrays = [array_on(0, (), dtype) for dtype in DTYPES]
    kernel(*(arg for v, x in zip(values, arrays, strict=True) for arg in (v.item(), x)), **ONE)
    assert_same(tuple(map(host_view, arrays)), tuple(values))


def test_templates_namespaces_options_and_three_dimensions(gpus):
    source = """
    namespace grid { template <class T> __global__ void number(T* out) {
        out[(blockIdx.z * blockDim.y + threadIdx.y) * gridDim.x + blockIdx.x] += STEP;
    } }
    """
    out = array_on(1, (2, 3, 4), "f8")
    kernel = Kernel(source, "grid::number<double>", "double* out", options="-DSTEP=7 -DUNUSED")
    kernel(out, grid=(4, 1, 2), block=(1, 3))
    assert (host_view(out) == 7).all()


def test_nothing_is_launched_for_an_empty_grid_or_a_wrong_declaration(gpus):
    x = array_on(0)
    saxpy()(x, x, 1, 0, grid=(3, 0), block=32)
    with pytest.raises(ValueError, match="declared as 'float64 a'"):
        Kernel(SAXPY, "saxpy", WRONG_FOR_PTX[2])(x, x, 1, 1, **ONE)
    assert gpus.loads == gpus.launches == []


def test_large_shared_memory_is_asked_for_and_too_large_is_refused(gpus):
    kernel, x = saxpy(), array_on(0)
    kernel(x, x, 1, 1, **ONE, shared_memory=99_000)
    with pytest.raises(ValueError, match=r"shared_memory=99001 .* has 99000"):
        kernel(x, x, 1, 1, **ONE, shared_memory=99_001)
    assert gpus.launches == [(0, (1,), (1,), 99_000)]


def test_a_kernel_without_arrays_runs_on_the_default_gpu(gpus):
    kernel = Kernel("__global__ void k() {}", "k", "", cpu=pytest.fail)
    kernel(**ONE)
    with prismo.use("cuda:2"):
        kernel(**ONE)
    assert [launch[0] for launch in gpus.launches] == [0, 2]


def test_rocm_runs_source_and_refuses_ptx(gpus, monkeypatch):
    monkeypatch.setattr("cupy.cuda.runtime.is_hip", True)
    y = upload(np.ones(1, "f4"))
    saxpy()(y, y, 2, 1, **ONE)
    assert host_view(y)[0] == 3
    with pytest.raises(prismo.BackendUnavailableError, match="PTX runs only on CUDA"):
        Kernel.from_ptx(PTX, "saxpy", PARAMS)(y, y, 2, 1, **ONE)


def test_threads_share_one_compilation(gpus):
    harness.launch(SAXPY, "saxpy", 1, 1, (None, None, 0, 0))  # Without g++, skip in this thread.
    kernel, arrays = saxpy(), [upload(np.ones(1, "f4")) for _ in range(8)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda y: kernel(y, y, 2, 1, **ONE), arrays))
    assert [host_view(y)[0] for y in arrays] == [3] * 8
    assert gpus.loads == [0]


def test_kernels_can_be_pickled_and_copied():
    from_ptx = Kernel.from_ptx(PTX, "saxpy", PARAMS, cpu=saxpy_reference)
    for kernel in (saxpy(cpu=saxpy_reference, options=["-DA"]), from_ptx):
        for twin in (pickle.loads(pickle.dumps(kernel)), copy.deepcopy(kernel)):
            twin(y := np.ones(1, "f4"), y, 2, 1, **ONE)
            assert (repr(twin), y[0]) == (repr(kernel), 3)


@pytest.fixture
def managed(monkeypatch):
    """Managed memory that is the host's. The result holds weak references to its blocks."""
    cp = harness.need_cupy()
    with harness.three_gpus(monkeypatch) as machine:
        machine.blocks = []

        class Block(cp.cuda.ManagedMemory):
            def __init__(self, size):
                self.host = np.zeros(size, "u1")
                self.ptr, self.size, self.device_id = self.host.ctypes.data, size, machine.stack[-1]
                machine.blocks.append(weakref.ref(self))

            def __del__(self):
                self.ptr = 0  # Otherwise CuPy would ask the driver to free it.

        monkeypatch.setattr(cp.cuda, "malloc_managed", lambda n: cp.cuda.MemoryPointer(Block(n), 0))
        yield machine


def test_to_numpy_of_managed_memory_is_a_view_after_a_wait(managed):
    with prismo.use("cuda:1"):
        x = unified_empty([2, np.int64(3)], " Float32")
    assert (x.shape, x.dtype, x.device.id) == ((2, 3), np.float32, 1)
    prismo.to_numpy(x, copy=False)[...] = np.arange(6).reshape(2, 3)
    assert managed.synchronized == [1]
    prismo.to_numpy(x, copy=True)[...] = prismo.transfer(x, "cpu")[...] = -1
    view = prismo.to_numpy(x.T[::-1, 1])
    assert np.shares_memory(view, host_view(x))
    del x
    gc.collect()
    assert managed.blocks[0]() is not None
    assert view.tolist() == [5, 4, 3]
    del view
    assert managed.blocks[0]() is None


@pytest.mark.parametrize("shape", [(), 4, (0, 2)], ids=str)
def test_managed_arrays_of_any_shape(managed, shape):
    assert_same(unified_empty(shape, np.complex64), np.zeros(shape, "c8"))


def test_unified_empty_checks_before_it_allocates(managed):
    for error, args in [
        (ValueError, ((-2, -3), "f4")),
        (TypeError, (2.5, "f4")),
        (TypeError, (1, "O")),
    ]:
        with pytest.raises(error):
            unified_empty(*args)
    assert not managed.blocks
