"""As much of CUDA as a machine with no GPU has.

`launch` builds CUDA C with g++ and runs its threads one after another. That checks indexing,
formulas and arguments. It says nothing about barriers, shared memory, races, a GPU's rounding or
speed. The arrays are real ``cupy.ndarray`` objects over host memory: they have a device, a shape
and views, but CuPy cannot compute on them.
"""

import ctypes
import importlib
import importlib.util
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import prismo
from prismo import _nvrtc

_PRELUDE = """
#include <math.h>
#include <string.h>
#include <type_traits>
#include <utility>
#define __global__
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
struct harness_dim3 { unsigned x, y, z; };
static thread_local harness_dim3 threadIdx, blockIdx, blockDim, gridDim;
template <class To, class From> To harness_bits(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}
inline float __int_as_float(int x) { return harness_bits<float>(x); }
inline float __uint_as_float(unsigned x) { return harness_bits<float>(x); }
inline int __float_as_int(float x) { return harness_bits<int>(x); }
inline unsigned __float_as_uint(float x) { return harness_bits<unsigned>(x); }
inline double __longlong_as_double(long long x) { return harness_bits<double>(x); }
inline long long __double_as_longlong(double x) { return harness_bits<long long>(x); }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
template <class T, class U> T atomicAdd(T* at, U step) { T old = *at; *at += step; return old; }
#line 1 "kernel.cu"
"""

# Like the driver, this reads each argument's bytes as whatever type the kernel has there.
_LAUNCHER = """
template <class... A, size_t... I>
void harness_call(void (*kernel)(A...), char** args, std::index_sequence<I...>) {
    kernel(*reinterpret_cast<A*>(args[I])...);
}
template <class... A> int harness_run(void (*kernel)(A...), unsigned* n, char** args, int count) {
    if (count != sizeof...(A)) return sizeof...(A);
    gridDim = {n[0], n[1], n[2]};
    blockDim = {n[3], n[4], n[5]};
#define HARNESS_EACH(i, size) \\
    for (i.z = 0; i.z < size.z; ++i.z) \\
        for (i.y = 0; i.y < size.y; ++i.y) \\
            for (i.x = 0; i.x < size.x; ++i.x)
    HARNESS_EACH(blockIdx, gridDim) HARNESS_EACH(threadIdx, blockDim)
        harness_call(kernel, args, std::index_sequence_for<A...>());
    return count;
}
extern "C" int harness_launch(unsigned* n, char** args, int count) {
    return harness_run(HARNESS_KERNEL, n, args, count);
}
"""


def need_cupy():
    return pytest.importorskip("cupy", reason="CuPy is not installed")


def need_nvrtc():
    try:
        _nvrtc.nearest_architecture((8, 0))
    except prismo.BackendUnavailableError as error:
        pytest.skip(str(error))


def launch(source, name, grid, block, args, options=()):
    """Run a kernel, or skip the test if there is no g++.

    Arrays, CuPy's or NumPy's, go as pointers. Scalars go as CuPy sends them, unchecked: a NumPy
    scalar in its own type, a Python int as int64 and a Python float as float64.
    """
    if shutil.which("g++") is None:
        pytest.skip("there is no g++ to build CUDA C for the CPU")
    run = _build(source, name, tuple(flag for flag in options if flag.startswith(("-D", "-I"))))
    sizes = [max(n, 1) for dims in (grid, block) for n in (*np.atleast_1d(dims).tolist(), 1, 1)[:3]]
    # The padding keeps a kernel that reads a wider type than it was sent inside the buffer.
    buffers = [ctypes.create_string_buffer(_bytes_of(arg) + bytes(32)) for arg in args]
    pointers = (ctypes.c_void_p * len(args))(*map(ctypes.addressof, buffers))
    count = run((ctypes.c_uint * 6)(*sizes), pointers, len(args))
    assert count == len(args), f"{name} has {count} parameters, and got {len(args)} arguments"


def _bytes_of(arg):
    if arg is None:
        return np.uintp(0).tobytes()
    if isinstance(arg, np.generic | int | float | complex):
        return np.asarray(arg).tobytes()
    if isinstance(arg, np.ndarray):
        # A record in a NumPy array is how CuPy takes a struct by value.
        return arg.tobytes() if arg.dtype.names else np.uintp(arg.ctypes.data).tobytes()
    return np.uintp(arg.data.ptr).tobytes()


@cache
def _build(source, name, options):
    command = ["g++", "-std=c++17", "-O1", "-ffp-contract=off", "-fno-strict-aliasing", "-w"]
    if (cupy := importlib.util.find_spec("cupy")) is not None:
        headers = Path(cupy.origin).parent / "_core" / "include"
        command += [f"-I{headers}"]
        command += [f"-I{headers}/cupy/_cccl/{part}" for part in ("cub", "thrust", "libcudacxx")]
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/kernel.so"
        done = subprocess.run(
            [*command, *options, "-shared", "-fPIC", "-x", "c++", "-", "-o", library],
            input=f"{_PRELUDE}{source}\n{_LAUNCHER.replace('HARNESS_KERNEL', name)}",
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return ctypes.CDLL(library).harness_launch


def memory(nbytes, number):
    """Zeroed host memory that CuPy takes for that of GPU `number`."""
    cp, host = need_cupy(), np.zeros(max(nbytes, 1), "u1")
    return cp.cuda.MemoryPointer(cp.cuda.UnownedMemory(host.ctypes.data, nbytes, host, number), 0)


def array_on(number, shape=(2, 3), dtype="float32"):
    nbytes = np.empty(shape, dtype).nbytes
    return need_cupy().ndarray(shape, dtype, memptr=memory(nbytes, number))


def upload(values, number=0):
    """A C-contiguous CuPy array with these values."""
    values = np.asarray(values)
    x = array_on(number, values.shape, values.dtype)
    host_view(x)[...] = values
    return x


def host_view(x):
    """A writable NumPy view of a CuPy array over host memory, valid while that is alive."""
    if not x.size:
        return np.empty(x.shape, x.dtype)
    block = x.data.mem
    raw = (ctypes.c_char * block.size).from_address(block.ptr)
    raw.owner = x
    return np.ndarray(x.shape, x.dtype, raw, x.data.ptr - block.ptr, x.strides)


@contextmanager
def three_gpus(monkeypatch):
    """Three GPUs. `stack[-1]` of the result is the current one, where new memory is allocated."""
    cp = need_cupy()
    real_device = cp.cuda.Device

    class AnyDevice(type):
        def __instancecheck__(cls, instance):
            return isinstance(instance, real_device)

    class Machine(real_device, metaclass=AnyDevice):
        stack, synchronized = [0], []

        def __init__(self, device=None):
            super().__init__(self.stack[-1] if device is None else device)

        def __enter__(self):
            self.stack.append(self.id)

        def __exit__(self, *details):
            self.stack.pop()

        def synchronize(self):
            self.synchronized.append(self.id)

    def properties(number):
        name = f"Model {number}".encode()
        return {"name": name, "totalGlobalMem": 1000 + number, "major": 8, "minor": 3 * number}

    binding = importlib.import_module("prismo.namespaces.cupy._binding")
    monkeypatch.setattr(cp.cuda, "Device", Machine)
    monkeypatch.setattr(cp.cuda.runtime, "getDeviceCount", lambda: 3)
    monkeypatch.setattr(cp.cuda.runtime, "getDeviceProperties", properties)
    monkeypatch.setattr(cp.cuda.runtime, "is_hip", False)
    monkeypatch.setattr(binding, "_namespaces", {})
    used = importlib.import_module("prismo.namespaces.cupy._placement").devices_used
    before = set(used)
    used.clear()
    try:
        with cp.cuda.using_allocator(lambda nbytes: memory(nbytes, Machine.stack[-1])):
            yield Machine
    finally:
        used.intersection_update(before)
        used.update(before)
    assert Machine.stack == [0]
