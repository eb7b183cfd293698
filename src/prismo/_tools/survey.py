"""What ``prismo info`` reports. It is for broken machines, so a failure becomes an entry."""

import os
import platform
import textwrap
import warnings
from collections.abc import Sequence
from functools import cache
from importlib import metadata
from typing import Any

from .. import __version__, _runtimes
from .._selection import targets
from .._selection.hardware import device_info, memory_info
from .._selection.selector import default_device, default_target, device_of, namespace
from .._values.errors import BackendUnavailableError, DeviceFallbackWarning

# Whole names and no prefixes, because the report gets published and a variable can hold a secret.
_VARIABLES = (
    "PRISMO_DEVICE PRISMO_FALLBACK CC OMP_NUM_THREADS CUDA_PATH CUDA_VISIBLE_DEVICES ROCM_HOME "
    "HIP_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES CUPY_ACCELERATORS CUPY_TF32 MLX_DISABLE_COMPILE "
    "MLX_ENABLE_TF32 JAX_ENABLE_X64 JAX_PLATFORMS"
).split()
_providers = cache(metadata.packages_distributions)


def take() -> dict[str, Any]:
    """Everything that the command knows, as plain data."""
    return {
        **software(),
        "backends": {name: _backend(name) for name in _runtimes.BY_NAME},
        "default": _default(),
        "best_device": str(default_device()),
        "fuse": compiler(),
        "environment": {name: os.environ[name] for name in _VARIABLES if name in os.environ},
    }


def software() -> dict[str, str]:
    return {
        "prismo": __version__,
        "array_api_compat": _version("array-api-compat"),
        "python": platform.python_version(),
        "platform": platform.platform(),
    }


def packages(backend: str) -> dict[str, str]:
    """The versions of the distributions that hold a backend's library, working or not."""
    top = _runtimes.BY_NAME[backend].MODULES[-1].partition(".")[0]
    return {name: _version(name) for name in sorted(_providers().get(top, ()))}


def compiler() -> dict[str, Any]:
    try:
        from .._fusion import toolchain_summary

        return dict(toolchain_summary())
    except Exception as error:
        return {"compiler": None, "problem": reason(error), "cache": None}


def reason(error: BaseException) -> str:
    if isinstance(error, BackendUnavailableError):
        return str(error)
    return f"{type(error).__name__}: {error}"


def _version(distribution: str) -> str:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return "unknown"


def _backend(name: str) -> dict[str, Any]:
    found = packages(name)
    entry: dict[str, Any] = {
        "available": False,
        "version": next(iter(found.values()), None),
        "packages": found,
        "devices": [],
        "problem": None,
    }
    try:
        xp = namespace(name, fallback=False)
        entry["available"] = True
        gpus = ()
        if probe := getattr(_runtimes.BY_NAME[name], "probe", None):
            gpus, problem = probe()
            entry["problem"] = problem or None
        for target in gpus or [xp]:
            entry["devices"].append(_device(target))
    except Exception as error:
        entry["problem"] = reason(error)
    return entry


def _device(target: object) -> dict[str, Any]:
    device, memory = device_info(target), memory_info(target)
    return {
        "device": str(device.device),
        "name": device.name,
        "compute_capability": device.compute_capability,
        "total_memory": device.total_memory,
        "free_memory": memory.free,
    }


def _default() -> dict[str, Any]:
    entry: dict[str, Any] = {"backend": None, "device": None}
    try:
        target, chosen_by = default_target()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", DeviceFallbackWarning)
            xp = namespace()
        entry = {
            "backend": _runtimes.name_of(targets.runtime_of(xp)),
            "device": str(device_of(xp)),
        }
    except Exception as error:
        setting = os.environ.get("PRISMO_DEVICE", "")
        return entry | {"reason": f"PRISMO_DEVICE is {setting!r}, which fails: {reason(error)}"}
    if chosen_by is None:
        return entry | {"reason": "PRISMO_DEVICE is not set, and no GPU is used unasked"}
    why = f"PRISMO_DEVICE is {target!r}" if isinstance(target, str) else f"{chosen_by} chose it"
    for warning in caught:
        if warning.category is DeviceFallbackWarning:
            why += f" and PRISMO_FALLBACK is on, so prismo is {warning.message}"
    return entry | {"reason": why}


def describe(survey: dict[str, Any]) -> str:
    rows = [("backend", "version", "device", "hardware", "memory")]
    problems = []
    for name, backend in survey["backends"].items():
        start = (name, backend["version"] or "-")
        for device in backend["devices"]:
            free, total = (device[key] / 2**30 for key in ("free_memory", "total_memory"))
            memory = f"{total:.1f} GiB, {free:.1f} free"
            rows.append((*start, device["device"], device["name"], memory))
        if not backend["devices"]:
            rows.append((*start, "unknown" if backend["available"] else "missing", "", ""))
        if backend["problem"]:
            problems.append((f"{name}:", backend["problem"]))

    default = survey["default"]
    choice = f"{default['backend']} on {default['device']}" if default["backend"] else "none"
    facts = [
        ("default:", f"{choice}, because {default['reason']}"),
        ("best:", f"{survey['best_device']}, which the target 'auto' takes"),
        ("fuse:", describe_compiler(survey["fuse"])),
    ]
    sections = (describe_software(survey), table(rows), table(problems), table(facts))
    return "\n\n".join(filter(None, sections))


def describe_software(versions: dict[str, Any]) -> str:
    return "prismo {prismo}, Python {python}, {platform}".format_map(versions)


def describe_compiler(summary: dict[str, Any]) -> str:
    if summary["compiler"] is None:
        return f"no compiler, so it runs NumPy code unfused: {summary['problem']}"
    return f"compiles with {summary['compiler']}"


def table(rows: Sequence[Sequence[object]]) -> str:
    """Aligned columns. No line is wrapped, so that a command in one can be copied."""
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    lines = []
    for *cells, last in rows:
        start = "".join(f"{cell!s:{width + 2}}" for cell, width in zip(cells, widths, strict=False))
        lines.append(start + textwrap.indent(str(last), " " * len(start)).lstrip())
    return "\n".join(line.rstrip() for line in lines)
