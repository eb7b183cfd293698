"""Building with g++. Each library is kept on disk under a hash of all that went into it."""

import ctypes
import fcntl
import hashlib
import os
import re
import subprocess
import threading
from functools import cache
from pathlib import Path

import cupy_backends
import platformdirs

NATIVE = Path(__file__).parent / "native"
_CUPY = Path(cupy_backends.__file__).parents[1] / "cupy"
_HEADERS = _CUPY / "_core" / "include"

_COMMON = ("g++", "-std=c++17", "-fPIC", "-pipe", "-U_FORTIFY_SOURCE", "-fno-stack-protector")
# Building takes far longer than running, so nothing is optimised and no library is searched.
_KERNEL = (
    *(*_COMMON, "-O0", "-w", "-fpermissive", "-fno-exceptions", "-fno-rtti"),
    *("-fno-asynchronous-unwind-tables", "-fvisibility=hidden", "-ffp-contract=off"),
    *(f"-I{NATIVE / 'include'}", f"-I{_HEADERS}"),
    *(f"-I{_HEADERS}/cupy/_cccl/{part}" for part in ("cub", "thrust", "libcudacxx")),
)
_REWRITES = {
    r"extern\s+__shared__\s+([^;\[]+?)\s*\b(\w+)\[\]": r"\1 *const \2 = (\1 *)sim_shared",
    # A GPU shifts everything out when the count is too large, and x86 takes it modulo the width.
    r"out0 = in0 << in1": "out0 = sim_shift_left(in0, in1)",
    r"out0 = in0 >> in1": "out0 = sim_shift_right(in0, in1)",
}
_LAUNCHER = """
extern "C" __attribute__((visibility("default")))
int sim_launch(const unsigned *sizes, char **args, int device) {{
    return sim_launcher<decltype(&{name})>::launch(&{name}, sizes, args, device);
}}
"""


class BuildError(Exception):
    """g++ refused the source. It is no error of CuPy's, so that prismo cannot catch it as one."""


def kernel(source, name, options):
    """The function that launches this kernel."""
    if re.search(r"^\s*(\.visible\s+)?\.entry\b", source, re.MULTILINE):
        raise BuildError("the simulated device runs CUDA C, and not PTX")
    for pattern, replacement in _REWRITES.items():
        source = re.sub(pattern, replacement, source)
    # The precompiled header holds these, and g++ is slow to see that it has them.
    source = re.sub(
        r"#include <cupy/((complex|carray|atomics)\.cuh|math_constants\.h)>", "", source
    )
    # As options, definitions could keep g++ from using the precompiled header.
    definitions = "".join(
        f"#define {macro} {value if given else 1}\n"
        for macro, given, value in (o[2:].partition("=") for o in options if o.startswith("-D"))
    )
    folders = [option for option in options if option.startswith("-I")]
    command = [*_KERNEL, *folders, "-include", str(_prelude()), "-nostdlib"]
    return _library(command, definitions + source + _LAUNCHER.format(name=name)).sim_launch


def host_library(source):
    return _library([*_COMMON, "-O1"], source)


@cache
def device_library():
    """What all kernels share. Their references to it, and to libm, are resolved as they load."""
    ctypes.CDLL("libm.so.6", ctypes.RTLD_GLOBAL)
    source = "".join(f'#include "{name}.cpp"\n' for name in ("memory", "threads"))
    return _library([*_COMMON, "-O2", f"-I{NATIVE}"], source, ctypes.RTLD_GLOBAL)


def _library(command, source, mode=ctypes.RTLD_LOCAL):
    path = _folder() / f"{hashlib.sha256(source.encode()).hexdigest()[:32]}.so"
    if not path.exists():
        _compile([*command, "-shared", "-x", "c++", "-"], source, path)
    # With the GIL held, one kernel runs at a time.
    return ctypes.PyDLL(str(path), mode)


@cache
def _prelude():
    header = _folder() / "prelude.h"
    precompiled = header.with_suffix(".h.gch")
    with header.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not precompiled.exists():
            header.write_text("#include <simulated/prelude.h>\n")
            _compile([*_KERNEL, "-x", "c++-header", str(header)], "", precompiled)
    return header


def _compile(command, source, path):
    draft = path.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
    done = subprocess.run([*command, "-o", draft], input=source, text=True, capture_output=True)
    if done.returncode:
        raise BuildError(f"g++ cannot build this for the simulated device:\n{done.stderr[:4000]}")
    draft.replace(path)


@cache
def _folder():
    compiler = subprocess.run(["g++", "--version"], capture_output=True, check=True).stdout
    # Paths do not count, since each CI run has a new environment.
    flags = [flag for flag in _KERNEL if not flag.startswith("-I")]
    digest = hashlib.sha256(compiler + " ".join(flags).encode())
    for file in (_CUPY / "_version.py", *sorted(NATIVE.rglob("*.*"))):
        digest.update(file.read_bytes())
    folder = platformdirs.user_cache_path("prismo") / "simulated-cuda" / digest.hexdigest()[:16]
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
