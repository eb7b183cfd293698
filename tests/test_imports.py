"""Imports point one way: values, backends, the selector, what is built on it, and the tools."""

import ast
from importlib.util import resolve_name

import pytest

from support import ROOT

LAYERS = {
    **dict.fromkeys(["_deferred", "_device", "_errors", "_host_policy", "_records", "typing"], 0),
    **dict.fromkeys(["namespaces", "_runtimes", "_pickles"], 1),
    **dict.fromkeys(["_targets", "_selector"], 2),
    **dict.fromkeys(["__main__", "_checks", "_cli", "_pytest_plugin", "_survey"], 4),
}
OTHERS = 3
# Only inside a function: `Device("gpu")` asks the machine, and a pickle can hold anything.
LATE = {("_device", "_selector"), ("_pickles", "_selector"), ("_pickles", "random")}
LIBRARIES = {"numpy", "cupy", "cupyx", "mlx", "dask", "array_api_compat", "array_api_strict"}


def imports(node, package, late=False):
    """Each name that is imported at run time, and whether that is inside a function."""
    if isinstance(node, ast.Import):
        yield from ((alias.name, late) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        module = resolve_name("." * node.level + (node.module or ""), package)
        yield from ((f"{module}.{alias.name}", late) for alias in node.names)
    for_types = isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")
    for child in node.orelse if for_types else ast.iter_child_nodes(node):
        yield from imports(child, package, late or isinstance(node, ast.FunctionDef))


def faults(path, source):
    """The imports against the grain in a file, whose path starts at the package's folder."""
    *folders, _ = parts = path.removesuffix(".py").split("/")
    own = parts[0]
    layer = LAYERS.get(own, OTHERS)
    for name, late in imports(ast.parse(source), ".".join(["prismo", *folders])):
        top, part, *_ = (*name.split("."), "")
        if top == "prismo":
            if LAYERS.get(part, OTHERS) > layer and not (late and (own, part) in LATE):
                yield f"{path} imports {name}"
        elif top in LIBRARIES and layer == 0:
            yield f"{path} imports {name}"


def test_no_module_imports_from_a_layer_above_it():
    folder = ROOT / "src" / "prismo"
    files = {file.relative_to(folder).as_posix(): file for file in folder.rglob("*.py")}
    assert {name.split("/")[0].removesuffix(".py") for name in files} > LAYERS.keys()
    found = (faults(name, file.read_text(encoding="utf-8")) for name, file in files.items())
    assert [fault for some in found for fault in some] == []


@pytest.mark.parametrize(
    ("path", "source", "allowed"),
    [
        ("_device.py", "import numpy as np", False),
        ("_device.py", "from ._selector import devices", False),
        ("_device.py", "def f():\n from ._selector import devices", True),
        ("_errors.py", "def f():\n from ._selector import devices", False),
        ("namespaces/mlx/_set.py", "from ... import _selector", False),
        ("namespaces/mlx/__init__.py", "from ..._device import Device", True),
        ("_runtimes/cupy.py", "def f():\n import prismo", False),
        ("_selector.py", "from .random import bits", False),
        ("_selector.py", "if TYPE_CHECKING:\n from .random import bits", True),
        ("nn.py", "import prismo._tools.cli", False),
    ],
)
def test_the_rule_notices_each_form_of_import(path, source, allowed):
    assert (not list(faults(path, source))) == allowed
