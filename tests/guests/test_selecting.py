import importlib
import json

import numpy as np
import pytest

import prismo
from prismo._tools import checks, cli

from support import assert_same, namespace_or_skip, run_python, run_source


def name_of(guest):
    return guest.__name__.rpartition(".")[2]


def energy(e, h):
    xp = prismo.namespace_of(e, h)
    return xp.sum(e * e + h * h)


def test_portable_code_runs_on_their_arrays(guest):
    e = guest.asarray([1.0, 2.0])
    assert prismo.namespace_of(energy(e, e), 1, None) is guest
    assert float(energy(e, 2 * e)) == 25
    assert prismo.native(e) is e


@pytest.mark.parametrize(
    ("target", "module"), [("torch", "array_api_compat.torch"), ("jax", "jax.numpy")]
)
def test_the_namespace_has_all_of_the_librarys_names(target, module):
    xp, own = namespace_or_skip(target), importlib.import_module(module)
    assert xp is importlib.import_module(f"prismo.namespaces.{target}") is prismo.namespace(own)
    assert {"sum", "fft", "linalg", "__array_namespace_info__"} <= set(xp.__all__)
    for ours, theirs in ((xp, own), (xp.fft, own.fft), (xp.linalg, own.linalg)):
        assert {name for name in dir(theirs) if name[0] != "_"} <= set(ours.__all__) <= {*dir(ours)}
    assert (xp.sum, xp.einsum, xp.linalg.svd) == (own.sum, own.einsum, own.linalg.svd)
    assert xp.__array_api_version__ == own.__array_api_version__


def test_mixed_libraries_are_refused(torch, jax):
    for other in (np.ones(1), jax.numpy.ones(1)):
        with pytest.raises(TypeError, match=r"both prismo\.namespaces\.torch and"):
            prismo.namespace_of(torch.nn.Parameter(torch.ones(1)), other)


def test_tracers_have_the_namespace_but_no_device(jax):
    def traced(x):
        prismo.synchronize(x)
        assert prismo.transfer(x, "jax") is x
        with pytest.raises(ValueError, match="tracing has no device"):
            prismo.device_of(x)
        with prismo.use(x):
            return energy(x, prismo.transfer(np.ones(2, "f4"), x))

    x = jax.numpy.asarray([1.0, 2.0])
    assert jax.jit(traced)(x) == jax.vmap(traced)(x[None])[0] == 7
    assert jax.grad(traced)(x).tolist() == [2, 4]


def test_the_functions_that_take_a_target(guest):
    x = guest.ones(2)
    for target in (name_of(guest), guest, x):
        with prismo.use(target) as xp:
            assert xp is prismo.namespace() is prismo.backends.get_backend().xp is guest
        assert prismo.device_of(target) == prismo.Device.CPU
        assert prismo.device_info(target) == prismo.device_info("cpu")
        assert 0 < prismo.memory_info(target).used < prismo.memory_info(target).total
        prismo.synchronize(target)
        prismo.free_memory(target)
    assert guest is not prismo.namespace("auto")


def test_the_class_api_takes_any_array(guest):
    backend, values = prismo.backends.get_backend(name_of(guest)), np.arange(3.0)[::-1]
    assert_same(backend.array(values), values)
    assert_same(backend.array(values, dtype="float32"), values.astype("f4"))


@pytest.mark.parametrize("how", ["everything", "name", "array"])
def test_synchronize_waits_for_jax(jax, how):
    gone, x = jax.numpy.ones(3), jax.numpy.ones((900, 900))
    gone.delete()
    y = x @ x @ x @ x
    prismo.synchronize(*{"everything": [], "name": ["jax"], "array": [y]}[how])
    assert y.is_ready()


def test_synchronize_leaves_jax_s_settings_alone_and_outlives_its_caches(jax):
    run_source("""
        import jax, prismo

        jax.config.update("jax_num_cpu_devices", 3)
        prismo.synchronize()
        assert jax.config.jax_num_cpu_devices == len(jax.devices("cpu")) == 3
        x = jax.numpy.ones((1500, 1500))
        y = x @ x @ x @ x
        jax.clear_caches()
        prismo.synchronize()
        assert y.is_ready() and jax.config.jax_num_cpu_devices == 3
    """)


def test_neither_is_imported_or_started_unasked(torch, jax):
    run_source("""
        import sys
        import numpy as np, prismo

        class Other:
            def __array_namespace__(self):
                return sys

        prismo.namespace_of(np.ones(1)), prismo.namespace_of(Other()), prismo.namespace("auto")
        prismo.transfer([1], "numpy"), prismo.random.bits(1, seed=0), prismo.synchronize()
        assert not {"torch", "jax"} & sys.modules.keys()

        import jax
        prismo.synchronize()
        jax.config.update("jax_num_cpu_devices", 2)  # It raises once a backend has started.
        assert "torch" not in sys.modules
    """)


def test_info_lists_them(torch, jax):
    backends = json.loads(run_python("-m", "prismo", "info", "--json").stdout)["backends"]
    for library in (torch, jax):
        entry = backends[library.__name__]
        assert library.__version__.startswith(entry["version"])
        assert [device["device"] for device in entry["devices"]] == ["cpu"]


def test_check_passes_on_pytorch(torch, capsys):
    assert cli.main(["check", "torch"]) == 0
    report = capsys.readouterr().out
    assert "do not apply: dtypes() leaves out uint64, uint16, uint32" in report
    assert "do not apply: its slices take no negative step" in report
    assert "simply calls the function" in report


@pytest.mark.parametrize("has_64_bits", [False, True])
def test_check_fits_its_cases_to_jax(jax, has_64_bits, capsys, monkeypatch):
    """All of the cases would take a minute to compile."""
    words = ("fuse(overlap)", "fuse(choice)", "argmax", "xp.take", "permutation")
    cases = [c for c in checks.all_cases() if c.turn < 2 and any(w in c.source for w in words)]
    monkeypatch.setattr(checks, "all_cases", lambda: cases)
    with jax.enable_x64(has_64_bits):
        assert cli.main(["check", "jax"]) == 0
    report = capsys.readouterr().out
    assert "do not apply: its arrays cannot be assigned to" in report
    assert ("dtypes() leaves out int64" in report) != has_64_bits


def test_check_still_finds_a_fault_in_a_guest(torch, capsys, monkeypatch):
    cases = [case for case in checks.all_cases() if "xp.equal" in case.source]
    monkeypatch.setattr(checks, "all_cases", lambda: cases)
    monkeypatch.setattr(prismo.namespace("torch"), "equal", torch.ge)
    assert cli.main(["check", "torch"]) == 1
    assert "xp.equal(k, xp.flip(k, axis=0))" in capsys.readouterr().out


def test_the_fixture_takes_them_only_when_they_are_named(torch, jax, tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import prismo, pytest\n"
        "@pytest.mark.prismo_xfail('jax', reason='immutable', strict=True)\n"
        "def test_it(xp):\n"
        "    assert prismo.namespace() is xp\n"
        "    xp.ones(2)[0] = 0\n"
    )
    named = run_python("-m", "pytest", "--prismo-targets=torch,jax", cwd=tmp_path).stdout
    assert "1 passed, 1 xfailed" in named
    listed = run_python("-m", "pytest", "--collect-only", "-q", cwd=tmp_path).stdout.split()
    assert [word.partition("[")[2] for word in listed[:5]] == [
        *("numpy]", "strict]", "mlx]", "cupy]", "")
    ]
