"""`mx.fast.metal_kernel` without Metal.

MLX writes a kernel's complete text when a function is exported. That text is built as C++, and its
threads run on the CPU, at once. This checks a kernel's logic, and not Apple's compiler.
"""

import ctypes
import hashlib
import io
import mmap
import re
import subprocess
import tempfile
from collections import namedtuple
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import mlx.core as mx
import numpy as np
import pytest

import prismo
from prismo._fusion.trace.tree import TREE
from prismo.namespaces.mlx._core import _engine, custom, fusion

Launch = namedtuple("Launch", "source feeds")
Launch.__doc__ = "`feeds` names the operations that MLX had to run for its inputs."

_HERE = Path(__file__).parent
_THREADS = _HERE.parent / "simulated_cuda" / "native" / "threads.cpp"
_FLAGS = [
    "-std=c++17",
    "-shared",
    "-fPIC",
    "-U_FORTIFY_SOURCE",
    "-fsigned-char",
    "-ffp-contract=off",
    "-x",
    "c++",
]
_PARAMETER = re.compile(r"^  (.*?) ?(\w+) \[\[(\w+)(?:\((\d+)\))?\]\]", re.MULTILINE)
_OWN = mx.fast.metal_kernel
_folder = tempfile.TemporaryDirectory(prefix="prismo-metal-")


@contextmanager
def kernels(compiler="g++", edit=lambda source: source):
    """prismo uses its Metal kernels in this block, which yields the list of their launches.

    On a Mac they are the real ones. `edit` may spoil a kernel's source.
    """
    launches, is_real = [], prismo.Device.MPS.is_available()

    def metal_kernel(*, source, **options):
        kernel = _OWN(source=edit(source), **options)

        def call(*, inputs, **settings):
            launches.append(Launch(source, operations(inputs)))
            if is_real:
                return kernel(inputs=inputs, **settings)
            return _run(compiler, kernel, inputs, settings)

        return call

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mx.fast, "metal_kernel", metal_kernel)
        patch.setattr(_engine, "DEVICE", prismo.Device.MPS)
        patch.setattr(custom, "_problem", None)
        if not is_real:  # On the CPU it takes most of a second for each kernel.
            patch.setattr(mx, "compile", lambda function: function)
        _forget()
        try:
            yield launches
        finally:
            _forget()


def _forget():
    custom._built.cache_clear()
    fusion._compiled.cache_clear()
    TREE.clear()


def operations(arrays):
    mx.export_to_dot(picture := io.StringIO(), *arrays)
    return re.findall(r'label ="(\w+)', picture.getvalue())


def _run(compiler, kernel, inputs, settings):
    records = []
    mx.export_function(records.append, lambda *given: kernel(inputs=given, **settings), *inputs)
    (record,) = (record for record in records if record.get("name") == "CustomKernel")
    name, text, _, *sizes = record["arguments"][:9]
    grid, group = sizes[:3], sizes[3:]
    assert np.prod(group) <= 1024
    assert not np.remainder(grid, group).any()

    launch = _launcher(compiler, name, text)
    given = [_engine.host_view(x) for x in inputs]
    dtypes = [np.array(mx.zeros(0, dtype)).dtype for dtype in settings["output_dtypes"]]
    # Each array ends at a page that cannot be touched, or begins after one.
    at_end = int(given[0].sum()) % 2
    buffers = [_fenced(x.shape, x.dtype, at_end) for x in given]
    for buffer, values in zip(buffers, given, strict=True):
        buffer[...] = values
    outputs = [
        _fenced(*pair, at_end) for pair in zip(settings["output_shapes"], dtypes, strict=True)
    ]
    pointers = [x.ctypes.data for x in buffers + outputs]
    launch(
        (ctypes.c_uint * 7)(*np.floor_divide(grid, group), *group, 0),
        (ctypes.c_void_p * len(pointers))(*pointers),
    )
    return [mx.array(x) for x in outputs]


def _fenced(shape, dtype, at_end):
    """It holds rubbish, as a new buffer does."""
    page, size = mmap.PAGESIZE, int(np.prod(shape)) * dtype.itemsize
    inside = -(-size // page) * page
    memory = np.frombuffer(mmap.mmap(-1, inside + 2 * page), np.uint8)
    memory[...] = 0x6B
    for start in (0, page + inside):
        ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + start), page, 0)
    return np.ndarray(shape, dtype, memory, page + at_end * (inside - size))


@cache
def _launcher(compiler, name, text):
    parameters = _PARAMETER.findall(text)
    if "long long" in text or sum(bool(number) for *_, number in parameters) > 31:
        raise RuntimeError("Metal has no long long, and has 31 buffers")
    arguments = ", ".join(
        f"({kind})((void **)buffers)[{number}]" if number else f"SIM_{attribute}"
        for kind, _, attribute, number in parameters
    )
    header, plain = _HERE / "metal.h", re.sub(r"\[\[.*?\]\]", "", text)
    source = f"""#include "{header}"
{plain}
extern "C" void launch(const unsigned *sizes, void *given) {{
    sim_run([](void *buffers) {{ {name}({arguments}); }}, given, sizes);
}}
"""
    _threads()
    return _library(compiler, source, "-nostdlib", f"-I{_THREADS.parent / 'include'}").launch


@cache
def _threads():
    ctypes.CDLL("libm.so.6", ctypes.RTLD_GLOBAL)
    return _library("g++", f'#include "{_THREADS}"', "-O2", mode=ctypes.RTLD_GLOBAL)


def _library(compiler, source, *flags, mode=ctypes.RTLD_LOCAL):
    path = Path(_folder.name, hashlib.sha256((compiler + source).encode()).hexdigest())
    command = [compiler, *flags, *_FLAGS, "-", "-o", path]
    done = subprocess.run(command, input=source, text=True, capture_output=True)
    if done.returncode:
        raise RuntimeError(f"{compiler} cannot build it: {done.stderr[:2000]}")
    return ctypes.PyDLL(str(path), mode)
