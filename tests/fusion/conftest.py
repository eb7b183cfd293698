import pytest

from prismo._fusion.targets import interpreting
from prismo._fusion.targets.cpu import launcher
from prismo._native import disk_cache

from fusing import need_compiler


@pytest.fixture(scope="session")
def kernel_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("kernels")


@pytest.fixture(autouse=True)
def _own_cache_and_no_failed_build(kernel_folder, monkeypatch):
    # These tests' kernels would push the developer's own out of the cache.
    monkeypatch.setattr(disk_cache, "location", lambda: kernel_folder)
    # A kernel that does not compile still gives the right result, and so must be noticed here.
    monkeypatch.setattr(interpreting, "_warned", set())
    yield
    assert not interpreting._warned


@pytest.fixture
def interpreted(monkeypatch):
    """The same plans, carried out by NumPy, which allows for many more programs."""
    need_compiler()
    monkeypatch.setattr(launcher, "_compiled", lambda program: None)
