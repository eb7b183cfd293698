"""Whatever is broken, probing is silent and the error has the reason. Each case is a process."""

import sys
import textwrap

import pytest

from support import namespace_or_skip, run_python, run_source

NOISE = """
import os, sys, warnings
def noise():
    print("noise"), print("noise", file=sys.stderr), os.write(1, b"noise"), os.write(2, b"noise")
"""
PROBE = """
import prismo
print("before", end=" ")
for _ in range(2):
    assert not prismo.Device(TARGET).is_available()
    assert prismo.devices()[-1] == prismo.Device.CPU
    assert BACKEND not in prismo.backends.list_available_backends()
    prismo.namespace("auto")
try:
    prismo.namespace(TARGET)
except prismo.BackendUnavailableError as error:
    print(error, end="")
"""


def reason(target, backend, **variables):
    done = run_source(f"TARGET, BACKEND = {target!r}, {backend!r}{PROBE}", **variables)
    assert done.stdout.startswith("before ")
    assert "noise" not in done.stdout
    assert not done.stderr
    return done.stdout


def install(folder, module, source):
    path = folder.joinpath(*module.split(".")).with_suffix(".py")
    path.parent.mkdir(exist_ok=True)
    if path.parent != folder:
        (path.parent / "__init__.py").touch()
    path.write_text(NOISE + textwrap.dedent(source))
    return str(folder)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("noise(); warnings.warn('noise'); raise ImportError('no libcuda')", "no libcuda"),
        ("noise(); sys.exit('gave up')", "SystemExit: gave up"),
        ("import a_missing_dependency", "fails to import (ModuleNotFoundError"),
        ("def __getattr__(name): noise(); raise AttributeError('hollow')", "hollow"),
    ],
    ids=["import error", "exit", "missing dependency", "broken after import"],
)
@pytest.mark.parametrize(
    ("module", "target", "backend"), [("cupy", "cuda", "cupy"), ("mlx.core", "metal", "metal")]
)
def test_a_broken_library(tmp_path, module, target, backend, source, expected):
    other = "mlx.core" if module == "cupy" else "cupy"
    install(tmp_path, other, "raise ImportError")
    assert expected in reason(target, backend, PYTHONPATH=install(tmp_path, module, source))


@pytest.mark.parametrize(("bindings", "is_cause"), [("13.0.3", True), ("12.9.1", False)])
def test_cuda_bindings_that_cupy_was_not_built_for_are_named(tmp_path, bindings, is_cause):
    for name, version in (("cupy_cuda12x", "14.3.0"), ("cuda_bindings", bindings)):
        (folder := tmp_path / f"{name}-{version}.dist-info").mkdir()
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    path = install(tmp_path, "cupy", "raise TypeError('cudaMemAdvise has wrong signature')")
    info = run_python("-m", "prismo", "info", PYTHONPATH=path).stdout
    for text in (reason("cuda", "cupy", PYTHONPATH=path), info):
        assert "cudaMemAdvise has wrong signature" in text
        assert (f"cuda-bindings 12, and {bindings} is installed" in text) == is_cause
        assert ("cuda13 extra" in text) == is_cause


def test_cupy_without_a_driver_or_a_gpu():
    pytest.importorskip("cupy", reason="CuPy is not installed")
    assert "CuPy cannot reach a GPU" in reason("cuda", "cupy", CUDA_VISIBLE_DEVICES="")


@pytest.mark.skipif(sys.platform == "darwin", reason="MLX is built with Metal here")
def test_mlx_built_for_the_cpu():
    namespace_or_skip("mlx")
    assert "this build of MLX has no Metal" in reason("metal", "metal")


def test_a_metal_build_without_a_gpu(tmp_path):
    source = """
        from types import SimpleNamespace
        metal, gpu, device_count = SimpleNamespace(is_available=lambda: True), 1, lambda device: 0
    """
    path = install(tmp_path, "mlx.core", source)
    assert "no usable Metal GPU" in reason("metal", "metal", PYTHONPATH=path)


def test_an_mlx_that_is_too_old_is_unavailable():
    namespace_or_skip("mlx")
    run_source("""
        import mlx.core, prismo, pytest
        del mlx.core.new_thread_unsafe_stream
        with pytest.raises(prismo.BackendUnavailableError, match="upgrade mlx"):
            prismo.namespace("mlx")
    """)


def test_other_threads_and_later_output_are_not_muted(tmp_path):
    source = """
        import threading
        sys.kept = sys.stdout
        print("noise")
        thread = threading.Thread(target=print, args=["thread"])
        thread.start(), thread.join()
        raise ImportError
    """
    program = """
        import sys, threading, prismo
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        prismo.Device.CUDA.is_available()
        assert sys.stdout is sys.__stdout__
        print("later", file=sys.kept)
    """
    done = run_source(program, PYTHONPATH=install(tmp_path, "cupy", source))
    assert done.stdout == "thread\nlater\n"
