import pytest

from prismo._fusion.targets import strided
from prismo._native import disk_cache


@pytest.fixture(scope="session")
def kernel_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("kernels")


@pytest.fixture(autouse=True)
def _own_cache_and_no_failed_build(kernel_folder, monkeypatch):
    # These tests' kernels would push the developer's own out of the cache.
    monkeypatch.setattr(disk_cache, "location", lambda: kernel_folder)
    # A kernel that does not compile still gives the right result, and so must be noticed here.
    monkeypatch.setattr(strided, "_warned", set())
    yield
    assert not strided._warned
