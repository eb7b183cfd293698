"""Imports point one way, and no folder reaches into another's private modules."""

import ast
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name

import pytest

from support import ROOT

SOURCE = ROOT / "src" / "prismo"
# From the lowest up. What is not named lies in the layer marked "".
LAYERS = {
    (): [
        ["_values", "typing"],
        ["namespaces", "_runtimes", "_pickles"],
        ["_selection"],
        ["_native", "_cuda"],
        [""],
        ["__init__", "__main__", "_tools"],
    ],
    ("_fusion",): [
        *(
            ["ir", "stack", "callables", "lazy"],
            ["late"],
            ["costs"],
            ["plan"],
            ["emit", "report"],
            ["targets"],
        ),
        *(["trace"], ["rules"], ["capture"], ["loops", "guards", "tasks"], ["graphs"]),
        *(
            ["bypass", "importlib_bootstrap_like"],
            ["running"],
            ["decorator", "entrances"],
            ["__init__"],
        ),
    ],
}
# Only inside a function: `Device("gpu")` asks the machine, a pickle can hold anything, and the MLX
# namespace's `random` draws from prismo's stream.
LATE = {
    ("namespaces", "random"),
    ("_values", "_selection"),
    ("_pickles", "_selection"),
    ("_pickles", "random"),
}
# What the rest of prismo may use of a folder that has an interface.
INTERFACES = {
    ("_fusion",): [()],
    ("namespaces", "cupy", "_gpus"): [()],
    ("namespaces", "dask", "_fused"): [()],
    ("namespaces", "mlx", "_core"): [("fusion",), ("interop",), ("convolution",), ("custom",)],
}
LIBRARIES = {"numpy", "cupy", "cupyx", "mlx", "dask", "array_api_compat", "array_api_strict"}
LIBRARIES |= {"torch", "jax"}


def imports(node, package, late=False):
    """Each name that is imported at run time, and whether that is inside a function."""
    if isinstance(node, ast.Import):
        yield from ((alias.name, late) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        module = resolve_name("." * node.level + (node.module or ""), package)
        yield from ((f"{module}.{alias.name}", late) for alias in node.names)
    for_types = isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")
    for_types = for_types and "late.bind" not in ast.unparse(node)  # That imports the same.
    for child in node.orelse if for_types else ast.iter_child_nodes(node):
        yield from imports(child, package, late or isinstance(node, ast.FunctionDef))


def module_of(parts):
    """Without the name that is taken from it."""
    path = SOURCE.joinpath(*parts)
    return parts if path.is_dir() or path.with_suffix(".py").exists() else module_of(parts[:-1])


def layer(folder, parts):
    name = (*parts, "__init__")[len(folder)]
    found = [n for wanted in (name, "") for n, row in enumerate(LAYERS[folder]) if wanted in row]
    return found[0]


def is_inside(folder, parts):
    return parts[: len(folder)] == folder


def is_allowed(own, other, late):
    for folder in LAYERS:
        is_among = is_inside(folder, own) and is_inside(folder, other)
        if is_among and layer(folder, other) > layer(folder, own):
            return late and (own[0], *other[:1]) in LATE
    for folder, doors in INTERFACES.items():
        is_outside = not is_inside(folder[:-1] or folder, own)
        if is_outside and is_inside(folder, other):
            return other[len(folder) :] in doors
    # Below the top, an underscore keeps a module to its own folder and the folders around that.
    hidden = [n for n, part in enumerate(other) if n and part.startswith("_")]
    return not hidden or is_inside(other[: hidden[0]], own)


def faults(path, source):
    """The imports against the grain in a file, whose path starts at the package's folder."""
    own = tuple(path.removesuffix(".py").split("/"))
    for name, late in imports(ast.parse(source), ".".join(["prismo", *own[:-1]])):
        top, *parts = name.split(".")
        if top == "prismo":
            if not is_allowed(own, module_of(tuple(parts)), late):
                yield f"{path} imports {name}"
        elif top in LIBRARIES and layer((), own) == 0:
            yield f"{path} imports {name}"


def test_no_module_imports_against_the_grain():
    files = {file.relative_to(SOURCE).as_posix(): file for file in SOURCE.rglob("*.py")}
    found = (faults(name, file.read_text(encoding="utf-8")) for name, file in files.items())
    assert [fault for some in found for fault in some] == []


def test_the_layers_name_what_is_there():
    for folder, rows in LAYERS.items():
        present = {path.stem for path in SOURCE.joinpath(*folder).iterdir()}
        assert {name for row in rows for name in row} - {""} <= present


@pytest.mark.parametrize(
    ("path", "source", "allowed"),
    [
        ("_values/device.py", "import numpy as np", False),
        ("_values/device.py", "from .._selection.selector import devices", False),
        ("_values/device.py", "def f():\n from .._selection.selector import devices", True),
        ("namespaces/mlx/_set.py", "from ..._selection import selector", False),
        ("namespaces/mlx/__init__.py", "from ..._values.device import Device", True),
        ("_runtimes/cupy.py", "def f():\n import prismo", False),
        ("_runtimes/cupy.py", "from ..namespaces.cupy._binding import bound_namespace", False),
        ("_selection/selector.py", "from ..random import bits", False),
        ("_selection/selector.py", "if TYPE_CHECKING:\n from ..random import bits", True),
        ("nn.py", "import prismo._tools.cli", False),
        ("random.py", "from ._fusion.targets import base", False),
        ("random.py", "from ._fusion import fuse", True),
        ("_fusion/plan/layout.py", "from ..trace import recorder", False),
        ("_fusion/trace/tree.py", "from ..ir.graph import Graph", True),
        ("_fusion/targets/metal/meaning.py", "from ....namespaces.mlx._core import _engine", False),
        ("_fusion/targets/metal/meaning.py", "from ....namespaces.mlx._core import fusion", True),
    ],
)
def test_the_rule_notices_each_form_of_import(path, source, allowed):
    assert (not list(faults(path, source))) == allowed


def circle(edges):
    try:
        TopologicalSorter(edges).prepare()
    except CycleError as error:
        return error.args[1]
    return None


@pytest.mark.parametrize(
    ("folder", "low", "high"),
    [("_fusion", "ir/maps", "running"), ("namespaces/mlx", "_core/_array", "_core/_convert")],
)
def test_there_is_no_circle_of_imports(folder, low, high):
    """Not even inside functions."""
    edges = {}
    for file in (SOURCE / folder).rglob("*.py"):
        own = file.relative_to(SOURCE).with_suffix("").parts
        names = imports(ast.parse(file.read_bytes()), ".".join(["prismo", *own[:-1]]))
        inner = (name.split(".")[1:] for name, _ in names if name.startswith("prismo."))
        edges[own[:-1] if own[-1] == "__init__" else own] = set(map(module_of, map(tuple, inner)))
    assert circle(edges) is None
    low, high = (tuple(f"{folder}/{name}".split("/")) for name in (low, high))
    assert circle(edges | {low: {high}})
