"""A kernel's code, as CUDA C or as PTX, and how CuPy loads each on the current GPU."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._runtimes import cupy
from .._selection.hardware import device_info
from .._values.device import Device
from .._values.errors import BackendUnavailableError
from . import nvrtc, verify
from .declaration import Parameter

# The name is written into the source, so it must be one name and nothing else.
_CPP_NAME = re.compile(r"(?:::)?[A-Za-z_]\w*(?:::[A-Za-z_]\w*)*(?: *<[\w:<>,* +-]*>)?", re.ASCII)


class Source:
    def __init__(
        self, text: str, name: str, parameters: Sequence[Parameter], options: tuple[str, ...]
    ) -> None:
        if not _CPP_NAME.fullmatch(name):
            raise ValueError(f"{name!r} is no kernel name, as 'saxpy' and 'ns::scale<float>' are")
        self.text, self.name, self.parameters, self.options = text, name, parameters, options
        self._compiled: dict[str, tuple[str, str]] = {}

    def ptx(self, arch: object) -> str:
        return self._compile(arch)[0]

    def load(self, device: Device) -> Any:
        cp, capability = cupy.library(), device_info(device).compute_capability
        # ROCm has no PTX, so there the declaration is taken on trust.
        symbol = self._compile(nvrtc.nearest_architecture(capability))[1] if capability else None
        # CuPy builds the binary, because it keeps that on disk and knows each GPU's needs.
        if symbol is not None and not symbol.startswith("_Z"):
            return cp.RawKernel(self.text, symbol, options=self.options)
        module = cp.RawModule(code=self.text, options=self.options, name_expressions=[self.name])
        return module.get_function(self.name)

    def _compile(self, arch: object) -> tuple[str, str]:
        if (key := str(arch)) not in self._compiled:
            self._compiled[key] = verify.checked_source(
                self.text, self.name, self.parameters, arch, self.options
            )
        return self._compiled[key]


class Assembly:
    def __init__(self, text: str, name: str, parameters: Sequence[Parameter]) -> None:
        verify.check_assembly(text, name, parameters)
        self.text, self.name, self.parameters = text, name, parameters

    def ptx(self, arch: object) -> str:
        return self.text

    def load(self, device: Device) -> Any:
        if device.name != "cuda":
            raise BackendUnavailableError(f"PTX runs only on CUDA, and the arrays are on {device}")
        # CuPy's public interface takes PTX only from a file.
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "kernel.ptx")
            path.write_text(self.text, encoding="utf-8")
            function = cupy.library().RawModule(path=str(path)).get_function(self.name)
            function.compile()  # It reads the file now, and keeps the result.
        return function
