import threading
from importlib import import_module

import pytest

from prismo._fusion.targets import interpreting
from prismo._fusion.targets.cpu import bytecode, launcher
from prismo._native import disk_cache

from fusing import need_compiler
from support import namespace_or_skip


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


@pytest.fixture(autouse=True)
def _no_wait_where_the_c_is_not_in_question(request):
    """These are about what is recorded, and would spend most of their time in the compiler."""
    topics = """bypass calls dropped_arrays explain function_object library_calls no_source
        numpy_spellings overloads python reach resting shortcuts signals unseen_code"""
    if request.path.stem.removeprefix("test_") in topics.split():
        request.getfixturevalue("as_bytecode")


@pytest.fixture(autouse=True)
def _no_threads_of_earlier_tests(request, monkeypatch):
    """Dask keeps its pool, beside which a loop that assigns attributes is left to Python."""
    if request.path.stem.endswith("_loops"):
        alive = threading.enumerate
        earlier = {*alive()} - {threading.main_thread()}
        monkeypatch.setattr(threading, "enumerate", lambda: [*{*alive()} - earlier])


@pytest.fixture
def interpreted(monkeypatch):
    """The same plans, carried out by NumPy, which allows for many more programs."""
    need_compiler()
    monkeypatch.setattr(launcher, "_compiled", lambda program: None)


@pytest.fixture
def as_bytecode(monkeypatch):
    """Each kernel runs as it does until it has been built."""
    need_compiler()

    def assembled(routine):
        code = bytecode.assembled(routine.program) if routine.program.results else launcher.NO_CODE
        assert code is not None, routine
        return code

    monkeypatch.setattr(launcher, "_compiled", assembled)


@pytest.fixture
def uncompiled():
    """The same graphs without `mx.compile`, which takes most of a second for each."""
    namespace_or_skip("mlx")
    compiled = import_module("prismo.namespaces.mlx._core.fusion")._compiled
    compiled.cache_clear()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mlx.core.compile", lambda function: function)
        yield
    compiled.cache_clear()


@pytest.fixture(params=["mlx", "metal", "doubles"])
def mlx_dtype(request, uncompiled, monkeypatch):
    """A floating dtype for each of the MLX namespace's targets, which is then in use."""
    # It is given once in a process, also on the simulated GPU.
    monkeypatch.setattr("prismo.namespaces.mlx._core._host_route._warned", True)
    if request.param != "mlx":
        request.getfixturevalue("metal" if request.param == "metal" else "interpreted")
    xp = namespace_or_skip("mlx")
    return xp.float64 if request.param == "doubles" else xp.float32
