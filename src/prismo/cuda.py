"""Custom CUDA kernels whose arguments are checked, and managed memory.

This module imports on any machine. CuPy is loaded only to compile or to launch.

The declaration
---------------

A C parameter list can usually be pasted in; names are optional. A type is one of the standard's
dtypes, float16, or C's name for one, with C's meaning. Declare a ``void*``, a ``float4*`` or a
pointer to a struct with the dtype of the array that you pass. A struct cannot be passed by value.

A declaration that does not fit raises `ValueError`. PTX is checked at once, for the number and
width of the parameters, and for float against integer. Source is checked when it is compiled, also
for pointer against scalar and for what a pointer leads to; on ROCm, which has no PTX, it is never
checked. Signed and unsigned integers of one width pass for each other, and so do a complex array
and an array of its real parts. Names and ``const`` are not compared.

Launching
---------

A launch goes to CuPy's current stream on the arrays' GPU, or with no arrays to the default
target's. Shared memory may go past 48 KiB, up to the GPU's limit. These are raised first:

- `TypeError`: a wrong number of arguments; an array of another dtype; a list or `None` for an
  array; a float for an integer, or a complex number for a float; CuPy and NumPy arrays together.
- `ValueError`: an array that is not C-contiguous, or is misaligned; arrays on two GPUs; a grid or
  block outside CUDA's limits; at a launch, more shared memory than the GPU has.
- `OverflowError`: a scalar that its declared type cannot hold.

On the CPU the same checks are made, and a read-only array is taken only for a ``const`` pointer. A
kernel can be pickled if its `cpu` can.

The language
------------

- The language is C++17, unless `options` says otherwise.
- NVRTC has no `<stdint.h>` and no `INFINITY`. Use `<cuda/std/cstdint>`, and `CUDART_INF_F` from
  `<cupy/math_constants.h>`. `<cupy/complex.cuh>` has `complex<float>`.
- Subnormal float32 numbers are flushed to zero, whatever `options` says.
- `a * b + c` is rounded once unless you pass `--fmad=false`, so the last bit can differ from
  `cpu`'s.
"""

from __future__ import annotations

import math as _math
import shlex as _shlex
import threading as _threading
from collections.abc import Callable, Iterable, Sequence
from functools import partial as _partial
from typing import Any, Self, SupportsIndex

from . import _runtimes
from ._cuda import arguments as _arguments
from ._cuda import declaration as _declaration
from ._cuda import programs as _programs
from ._selection import selector as _selector
from ._values import whole_numbers as _whole_numbers
from ._values.device import Device as _Device

__all__ = ["Kernel", "unified_empty"]


class Kernel:
    """A CUDA C kernel, with a declaration against which each call is checked.

    It is compiled at the first launch on each GPU, or by `compile`. Any thread may launch it.

    Parameters
    ----------
    source
        CUDA C++.
    name
        The ``__global__`` function. It need not be ``extern "C"``, and may be an instance of a
        template, such as ``"scale<float>"``.
    params
        Its parameters in order, such as ``"float32* y, const float32* x, int32 n"``. A type is a
        dtype's name or C's name for it. A pointer takes an array, and anything else a scalar.
    cpu
        What a call with NumPy arrays runs instead. It gets the checked arguments, with the
        scalars as NumPy scalars, and writes to the arrays as the kernel does.
    options
        For NVRTC, such as ``("-DTILE=16", "--use_fast_math")``.

    Examples
    --------
    >>> import numpy as np
    >>> source = '__global__ void fill(float* y, float a) { y[threadIdx.x] = a; }'
    >>> fill = Kernel(source, "fill", "float32* y, float32 a", cpu=np.ndarray.fill)
    >>> y = np.empty(3, np.float32)
    >>> fill(y, 2, grid=1, block=3)
    >>> y
    array([2., 2., 2.], dtype=float32)
    """

    def __init__(
        self,
        source: str,
        name: str,
        params: str,
        *,
        cpu: Callable[..., object] | None = None,
        options: Iterable[str] = (),
    ) -> None:
        flags = _shlex.split(options) if isinstance(options, str) else options or ()
        program = _programs.Source(
            _text("source", source).removeprefix("\N{BYTE ORDER MARK}"),
            _text("name", name).strip(),
            _declaration.parse(_text("params", params)),
            tuple(filter(None, (_text("each option", flag).strip() for flag in flags))),
        )
        self._start(program, cpu)

    @classmethod
    def from_ptx(
        cls, ptx: str | bytes, name: str, params: str, *, cpu: Callable[..., object] | None = None
    ) -> Self:
        """Make a kernel from PTX text, against which `params` is checked at once.

        `name` is that of the ``.entry``. The other arguments are as for `Kernel`.

        Examples
        --------
        >>> Kernel.from_ptx(".entry idle(.param .f32 a) { ret; }", "idle", "float a")
        <Kernel idle(float32 a)>
        """
        # NVRTC's own output is bytes that end in a NUL.
        text = ptx.decode().rstrip("\0") if isinstance(ptx, bytes) else ptx
        program = _programs.Assembly(
            _text("ptx", text),
            _text("name", name).strip(),
            _declaration.parse(_text("params", params)),
        )
        kernel = cls.__new__(cls)
        kernel._start(program, cpu)
        return kernel

    def _start(
        self, program: _programs.Source | _programs.Assembly, cpu: Callable[..., object] | None
    ) -> None:
        if cpu is not None and not callable(cpu):
            raise TypeError(f"cpu is a function that takes the kernel's arguments, not {cpu!r}")
        self._program, self._cpu = program, cpu
        self._signature = _arguments.Signature(program.name, program.parameters)
        self._loaded: dict[_Device, Any] = {}
        self._lock = _threading.Lock()

    def compile(self, arch: str = "sm_80") -> str:
        """Compile for an architecture, check the declaration, and return the PTX.

        This needs CuPy and NVRTC, but no GPU. A kernel made by `from_ptx` returns its own text.

        Raises
        ------
        RuntimeError
            With NVRTC's log, if the source does not compile.
        ValueError
            If the source has no such kernel, or `params` does not describe it.
        BackendUnavailableError
            If CuPy or NVRTC is not installed.
        """
        return self._program.ptx(arch)

    def __call__(
        self,
        *args: Any,
        grid: _arguments.Dimensions,
        block: _arguments.Dimensions,
        shared_memory: SupportsIndex = 0,
    ) -> None:
        """Check the arguments, and launch on the arrays' GPU without waiting, or call `cpu`.

        Parameters
        ----------
        *args
            A C-contiguous array of the declared dtype for each pointer, all on one device, and a
            number for each scalar.
        grid, block
            The number of blocks, and of threads in each: an int or up to three. A grid with a 0
            in it launches nothing.
        shared_memory
            Bytes of dynamic shared memory for each block.
        """
        values, device = _arguments.convert(self._signature, args)
        blocks, threads = _arguments.launch_shape(grid, block)
        shared = _whole_numbers.count("shared_memory", shared_memory)
        if device is None:
            on_gpu = self._cpu is None or _runtimes.cupy.probe().gpus
            device = _selector.device_of(_default_gpu()) if on_gpu else _Device.CPU
        if device.is_gpu:
            if 0 not in blocks:
                self._launch(device, blocks, threads, values, shared)
        elif self._cpu is None:
            raise TypeError(
                f"{self._program.name} got NumPy arrays and has no cpu= function; give it one, "
                "or move the arrays with prismo.transfer(x, 'cuda')"
            )
        elif 0 not in blocks:
            self._cpu(*values)

    def _launch(
        self,
        device: _Device,
        grid: tuple[int, ...],
        block: tuple[int, ...],
        values: tuple[Any, ...],
        shared: int,
    ) -> None:
        with _runtimes.cupy.make_current(device):
            with self._lock:
                if device not in self._loaded:
                    self._loaded[device] = self._program.load(device)
                function = self._loaded[device]
                if shared:
                    _allow_shared_memory(function, shared, device)
            function(grid, block, values, shared_mem=shared)

    def __reduce__(self) -> tuple[Any, ...]:
        program = self._program
        given = (program.text, program.name, ", ".join(map(str, program.parameters)))
        if isinstance(program, _programs.Source):
            return _partial(type(self), cpu=self._cpu, options=program.options), given
        return _partial(type(self).from_ptx, cpu=self._cpu), given

    def __repr__(self) -> str:
        return f"<Kernel {self._signature.text}>"


def unified_empty(shape: SupportsIndex | Sequence[SupportsIndex], dtype: Any) -> Any:
    """Return an uninitialised CuPy array in managed memory, which the host can use too.

    `prismo.to_numpy` of it, or of a view of it, waits for the GPU and gives a writable view.
    Results computed from it are in ordinary GPU memory. It belongs to the default target's GPU
    if that is CuPy, and otherwise to CuPy's current one.

    Only `to_numpy` waits, so call `prismo.synchronize` before you touch a view that you kept. The
    memory is outside CuPy's pool: it is freed with its last view, and `memory_info` does not count
    it as used.

    Examples
    --------
    >>> x = unified_empty((2, 3), "float32")  # doctest: +SKIP
    >>> prismo.to_numpy(x)[...] = 1  # doctest: +SKIP
    """
    lengths = _whole_numbers.as_shape("shape", shape)
    dtype = _runtimes.numpy.as_dtype(dtype)
    if dtype.kind not in "biufc" or not dtype.isnative:
        raise TypeError(f"unified_empty takes a numeric dtype in native byte order, not {dtype}")
    xp = _default_gpu()
    cp = _runtimes.cupy.library()
    with _runtimes.cupy.activate(xp):
        memory = cp.cuda.malloc_managed(_math.prod(lengths) * dtype.itemsize)
        return cp.ndarray(lengths, dtype, memptr=memory)


def _default_gpu() -> Any:
    """The default namespace if that is CuPy's, and otherwise the one for CuPy's current GPU."""
    current = _runtimes.cupy.namespace(None)
    xp = _selector.namespace()
    return xp if _runtimes.for_module(xp) is _runtimes.cupy else current


def _allow_shared_memory(function: Any, size: int, device: _Device) -> None:
    """A kernel gets 48 KiB unless it asks for more."""
    if size <= function.max_dynamic_shared_size_bytes:
        return
    limits = _runtimes.cupy.library().cuda.Device(device.id).attributes
    most = limits.get("MaxSharedMemoryPerBlockOptin") or limits["MaxSharedMemoryPerBlock"]
    if size > (room := most - function.shared_size_bytes):
        raise ValueError(f"shared_memory={size} is too large; on {device} this kernel has {room}")
    function.max_dynamic_shared_size_bytes = size


def _text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a string, not a {type(value).__name__!r}")
    if "\0" in value:
        raise ValueError(f"{name} holds a NUL character, where the compiler would stop reading")
    return value
