"""CUDA C to PTX, through CuPy's binding of NVRTC. None of it needs a GPU or a driver."""

import re
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from .._runtimes import cupy
from .._values.errors import BackendUnavailableError

_ARCH = re.compile(r"(?:(sm|compute)_?)?([0-9]{1,2})\.?([0-9])([af]?)")


class CompileError(RuntimeError):
    """NVRTC refused the source. The message holds its log."""


class Compiled(NamedTuple):
    ptx: str
    symbol: str | None
    """The name in the PTX of the kernel that was asked for."""


def to_ptx(source: str, *, arch: object, options: Iterable[str] = ()) -> str:
    """Compile for an architecture such as ``"sm_80"``, with the options and headers of CuPy.

    Raises `CompileError` with the log, or `BackendUnavailableError` if NVRTC is not installed.
    """
    return compile_program(source, None, arch=arch, options=options).ptx


def compile_program(
    source: str, kernel: str | None, *, arch: object, options: Iterable[str] = ()
) -> Compiled:
    """`to_ptx`, which also instantiates and looks up a kernel by its C++ name."""
    nvrtc, flags = _library(), list(options)
    # What `cupy.RawKernel` adds, so that this is the code that a launch would run.
    if not any(flag.startswith(("-std", "--std")) for flag in flags):
        flags.append("--std=c++17")
    flags += ["-ftz=true", "--device-as-default-execution-space", f"-arch={_architecture(arch)}"]
    flags += [f"-I{folder}" for folder in _header_folders()]
    program = nvrtc.createProgram(source, "kernel.cu", (), ())
    try:
        if kernel is not None:
            nvrtc.addNameExpression(program, kernel)
        nvrtc.compileProgram(program, flags)
        symbol = None if kernel is None else nvrtc.getLoweredName(program, kernel)
        return Compiled(nvrtc.getPTX(program).decode(), symbol)
    except nvrtc.NVRTCError as error:
        log = nvrtc.getProgramLog(program).strip()
        raise CompileError(f"NVRTC cannot compile the source ({error}):\n{log}") from None
    finally:
        nvrtc.destroyProgram(program)


def nearest_architecture(capability: tuple[int, int]) -> str:
    """The newest architecture that this NVRTC knows and a GPU of this capability runs."""
    own, known = 10 * capability[0] + capability[1], _library().getSupportedArchs()
    return f"compute_{max((number for number in known if number <= own), default=own)}"


def _architecture(arch: object) -> str:
    text = ".".join(map(str, arch)) if isinstance(arch, tuple) else str(arch)
    match, known = _ARCH.fullmatch(text.strip().lower()), _library().getSupportedArchs()
    if match is None or int(match[2] + match[3]) not in known:
        names = ", ".join(f"sm_{number}" for number in known)
        raise ValueError(f"NVRTC has no architecture {arch!r}; it has {names}")
    return f"{match[1] or 'sm'}_{match[2]}{match[3]}{match[4]}"


@cache
def _library() -> ModuleType:
    try:
        if cupy.library().cuda.runtime.is_hip:
            raise BackendUnavailableError("the installed CuPy is built for ROCm, which has no PTX")
        nvrtc = import_module("cupy_backends.cuda.libs.nvrtc")
        nvrtc.getVersion()  # CuPy loads the shared library only now.
    except (BackendUnavailableError, ImportError, OSError, RuntimeError) as error:
        raise BackendUnavailableError(
            "compiling CUDA C needs CuPy and NVRTC, which 'pip install cupy-cuda12x "
            f"nvidia-cuda-nvrtc-cu12' brings: {error}"
        ) from error
    return nvrtc


@cache
def _header_folders() -> tuple[str, ...]:
    # CuPy's own helper for this is private, and differs between its versions.
    own = Path(cupy.library().__path__[0], "_core", "include")
    folders = [own / "cupy" / "_cccl" / name for name in ("cub", "thrust", "libcudacxx")] + [own]
    toolkit = import_module("cuda.pathfinder").find_nvidia_header_directory("cudart")
    return tuple(str(folder) for folder in (*folders, toolkit) if folder is not None)
