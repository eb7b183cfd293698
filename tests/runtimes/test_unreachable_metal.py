"""A Mac whose GPU is out of reach, where MLX imports and can do nothing else."""

import json
import os
import pickle
import textwrap

import pytest

import prismo

from support import namespace_or_skip, run_python, run_source

METAL_BUILD = """
from types import SimpleNamespace
metal, gpu, device_count = SimpleNamespace(is_available=lambda: True), 1, lambda device: 0
"""
REAL_MLX_WITHOUT_MEMORY = """
import mlx.core as mx
def fail(*args, **options):
    raise RuntimeError("No Metal device available")
mx.metal.is_available, mx.device_count = lambda: True, lambda device: 0
mx.eval = mx.async_eval = mx.synchronize = mx.zeros = mx.get_active_memory = fail
import pickle, numpy as np, prismo, pytest
numpy = prismo.namespace("numpy")
"""


def run(source, **variables):
    namespace_or_skip("mlx")
    run_source(REAL_MLX_WITHOUT_MEMORY + textwrap.dedent(source), **variables)


def test_every_name_for_mlx_is_refused_with_advice_that_works():
    run("""
        from prismo import backends
        asks = [prismo.namespace, backends.get_backend, lambda t: prismo.transfer(np.ones(1), t)]
        for target in ["mlx", "metal", "gpu", mx]:
            for ask in asks:
                with pytest.raises(prismo.BackendUnavailableError, match="'numpy'") as caught:
                    ask(target)
                assert "'mlx'" not in str(caught.value)
        assert prismo.namespace("auto") is backends.get_backend().xp is numpy
        assert "metal" not in backends.list_available_backends()
        prismo.synchronize()
    """)


def test_the_fallback_is_numpy():
    run(
        """
        for ask in [
            lambda: prismo.namespace("mlx", fallback=True),
            lambda: prismo.namespace("metal"),
            lambda: prismo.backends.MetalBackend().xp,
            prismo.namespace,
        ]:
            with pytest.warns(prismo.DeviceFallbackWarning, match="using NumPy"):
                assert ask() is numpy
        """,
        PRISMO_FALLBACK="1",
        PRISMO_DEVICE="mlx",
    )


def test_pickles_open_on_numpy():
    xp = namespace_or_skip("mlx")
    stored = pickle.dumps((xp.arange(3), xp.float32, prismo.random.Generator(1, xp=xp)))
    run(f"""
        x, dtype, generator = pickle.loads({stored!r})
        assert type(x) is type(generator.permutation(3)) is np.ndarray
        assert x.tolist() == [0, 1, 2] and dtype is np.dtype("float32")
    """)


@pytest.fixture
def metal_build(tmp_path):
    (tmp_path / "mlx").mkdir()
    (tmp_path / "mlx" / "__init__.py").touch()
    (tmp_path / "mlx" / "core.py").write_text(METAL_BUILD)
    folders = filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")])
    return {"PYTHONPATH": os.pathsep.join(folders), "cwd": tmp_path}


def test_the_commands_say_why(metal_build):
    report = run_python("-m", "prismo", "info", "--json", **metal_build).stdout
    entry = json.loads(report)["backends"]["mlx"]
    assert not entry["available"]
    assert "no usable Metal GPU" in entry["problem"]
    done = run_python("-m", "prismo", "check", "mlx", check=False, **metal_build)
    assert done.returncode == 2
    assert "no usable Metal GPU" in done.stderr


def test_the_plugin_skips_mlx(metal_build):
    (metal_build["cwd"] / "test_it.py").write_text("def test(xp): xp.ones(1)")
    done = run_python("-m", "pytest", "-rs", "test_it.py::test[mlx]", **metal_build)
    assert "mlx: MLX finds no usable Metal GPU" in done.stdout
