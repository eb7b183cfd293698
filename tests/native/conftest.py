import pytest

from prismo._native import disk_cache


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(disk_cache, "location", lambda: tmp_path_factory.getbasetemp() / "kernels")
