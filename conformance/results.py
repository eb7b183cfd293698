"""Recorded runs, and the table that docs/conformance.md makes of them.

Run this file to rewrite that table.
"""

import json
import os
import platform
import re
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any

import prismo

FOLDER = Path(__file__).parent / "results"
PAGE = Path(__file__).parents[1] / "docs" / "conformance.md"
_TABLE = re.compile(r"(?<=<!-- results -->\n).*?(?=<!-- end -->)", re.DOTALL)

# The rows that are always shown, by the name of their file.
ROWS = {
    "mlx": 'prismo `"mlx"`, CPU build',
    "mlx-without-doubles": 'prismo `"mlx"`, CPU build, without doubles',
    "metal": 'prismo `"metal"`',
    "metal-without-doubles": 'prismo `"metal"`, without doubles',
    "numpy": 'prismo `"numpy"`',
    "cuda": 'prismo `"cuda"`',
    "cuda-simulated": 'prismo `"cuda"`, simulated device',
    "rocm": 'prismo `"rocm"`',
    "dask": 'prismo `"dask"`',
    "torch": 'prismo `"torch"`',
    "jax": 'prismo `"jax"`, with `jax_enable_x64`',
}
_DISTRIBUTIONS = ("prismo-xp", "numpy", "array-api-compat", "hypothesis", "pytest")
_LIBRARIES = ("mlx", "cupy", "dask", "jax", "torch", "array_api_strict")


def processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    found = cpuinfo.exists() and re.search(r"model name\s*: (.+)", cpuinfo.read_text())
    return f"{found[1] if found else platform.machine()}, {os.cpu_count()} cores"


def hardware(xp: ModuleType, is_prismo: bool) -> dict[str, str]:
    """What the namespace really computes on."""
    device = prismo.device_of(xp) if is_prismo else getattr(xp.asarray(0), "device", "not stated")
    name = prismo.device_info(xp).name if is_prismo and device.is_gpu else processor()
    return {"device": str(device), "name": name, "system": platform.system()}


def versions(module: str) -> dict[str, str]:
    providers = metadata.packages_distributions()
    libraries = [name for name in _LIBRARIES if name in re.findall(r"\w+", module)]
    names = [*_DISTRIBUTIONS, *(dist for name in libraries for dist in providers.get(name, []))]
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in names}


def save(folder: Path, name: str, record: dict[str, Any]) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}.json"
    path.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    return path


def table(folder: Path = FOLDER) -> str:
    records = {
        path.stem: json.loads(path.read_text(encoding="utf-8")) for path in folder.glob("*.json")
    }
    peers = sorted(records.keys() - ROWS.keys(), key=lambda n: (records[n]["counts"]["failed"], n))
    lines = [
        "| Namespace | Passed | Failed | Skipped | Examples | Library | Ran on |",
        "|---|--:|--:|--:|--:|---|---|",
    ]
    for name in [*ROWS, *peers]:
        cells = _cells(records[name]) if name in records else ["not run", *[""] * 5]
        lines.append(f"| {ROWS.get(name, f'`{name}`')} | {' | '.join(map(str, cells))} |")
    return "\n".join(lines) + "\n"


def _cells(record: dict[str, Any]) -> list[object]:
    counts, found = record["counts"], record["versions"]
    library = min(found.keys() - {"python", *_DISTRIBUTIONS}, default="numpy")
    return [
        counts["passed"],
        counts["failed"],
        counts["skipped"],
        record["max_examples"],
        f"{library} {found[library]}",
        record["hardware"]["name"],
    ]


def page_with_table() -> str:
    return _TABLE.sub(lambda _: table(), PAGE.read_text(encoding="utf-8"))


if __name__ == "__main__":
    PAGE.write_text(page_with_table(), encoding="utf-8")
