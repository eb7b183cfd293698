"""PyTorch and JAX. `.ci/guests` runs these tests, and fails if either is missing."""

import importlib

import pytest

from support import namespace_or_skip


@pytest.fixture
def torch():
    namespace_or_skip("torch")
    return importlib.import_module("torch")


@pytest.fixture
def jax():
    """JAX as it is by default, without 64-bit dtypes."""
    namespace_or_skip("jax")
    jax = importlib.import_module("jax")
    with jax.enable_x64(False):
        yield jax


@pytest.fixture(params=["torch", "jax"])
def guest(request):
    """Each of the two namespaces, with all of the standard's dtypes."""
    library = request.getfixturevalue(request.param)
    if request.param == "torch":
        yield namespace_or_skip("torch")
        return
    with library.enable_x64(True):
        yield namespace_or_skip("jax")
