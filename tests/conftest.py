import os
import shutil
import warnings

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import prismo
from prismo._fusion.plan import plans
from prismo._fusion.targets.cpu import handover
from prismo._fusion.trace.tree import TREE

import simulated_cuda
from support import ROOT, namespace_or_skip

os.environ["SCIPY_ARRAY_API"] = "1"  # SciPy reads it once, when it is imported.
plans.verifies = handover.always_waits = True

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=300,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch):
    for name in ("PRISMO_DEVICE", "PRISMO_FALLBACK", "PRISMO_FUSE", "PRISMO_METAL_KERNELS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.delenv("ARRAY_API_TESTS_SKIP_DTYPES", raising=False)


@pytest.fixture(autouse=True)
def _no_recorded_sequences():
    """They hold ready kernels, and tests change how kernels are built."""
    TREE.clear()


@pytest.fixture(scope="session", autouse=True)
def _spend_the_warning_about_doubles():
    """On a Mac it comes once a process, and would fail whichever test met it."""
    if prismo.Device.MPS.is_available():
        with warnings.catch_warnings(action="ignore"):
            prismo.namespace("metal").asarray(np.ones(1)) + 1


def pytest_itemcollected(item):
    """`xp` comes from prismo's own plugin."""
    target = item.callspec.params.get("xp") if hasattr(item, "callspec") else None
    on_cpu = ("numpy", "strict", "mlx", "dask", "torch", "jax", "cpu")
    if isinstance(target, str) and target not in on_cpu:
        item.add_marker(pytest.mark.gpu)
    if {"gpu", "two_gpus", "activity"} & set(getattr(item, "fixturenames", ())):
        item.add_marker(pytest.mark.gpu)
    if item.path.is_relative_to(ROOT / "tests" / "namespaces"):
        item.add_marker(pytest.mark.prismo_skip("strict", reason="prismo does not repair it"))


@pytest.fixture(
    params=["numpy", "strict", "mlx", "dask", pytest.param("cupy", marks=pytest.mark.gpu)]
)
def any_xp(request):
    return namespace_or_skip(request.param)


@pytest.fixture
def gpu():
    """The CuPy namespace, on a real device or a simulated one."""
    return namespace_or_skip("cupy")


@pytest.fixture
def two_gpus():
    return namespace_or_skip("cuda:0"), namespace_or_skip("cuda:1")


@pytest.fixture
def activity():
    """The test's launches and waits, which only the simulated devices record."""
    if not simulated_cuda.is_on():
        pytest.skip("it needs the simulated CUDA devices, which tests/simulate switches on")
    namespace_or_skip("cuda:1")
    with simulated_cuda.watch() as activity:
        yield activity


@pytest.fixture
def metal(request):
    """The MLX namespace with prismo's Metal kernels, and the list of their launches.

    Away from a Mac they are built as C++, by g++ or by the compiler that the test names.
    """
    xp, compiler = namespace_or_skip("mlx"), getattr(request, "param", "g++")
    if not (prismo.Device.MPS.is_available() or shutil.which(compiler)):
        pytest.skip(f"there is no {compiler}")
    import simulated_metal

    with simulated_metal.kernels(compiler) as launches:
        yield xp, launches
