"""`prismo info`, and the command line. test_checks.py has what `prismo check` finds."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from prismo import Device, _runtimes
from prismo._runtimes._probing import Probe
from prismo._tools import checks, cli
from prismo._values.records import DeviceInfo, MemoryInfo

from support import namespace_or_skip, run_python

pytestmark = pytest.mark.usefixtures("no_gpu")


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setattr(_runtimes.cupy, "probe", lambda: Probe((), "no driver; run: fix it"))
    monkeypatch.setattr(_runtimes.mlx, "probe", lambda: Probe((), "no Metal"))


@pytest.fixture
def info(capsys):
    def info():
        """The text with single spaces, and the JSON."""
        assert cli.main(["info"]) == 0
        text = " ".join(capsys.readouterr().out.split())
        assert cli.main(["info", "--json"]) == 0
        return text, json.loads(capsys.readouterr().out)

    return info


def test_it_shows_each_backend_and_why_one_is_missing(info):
    namespace_or_skip("mlx")
    text, data = info()
    assert list(data["backends"]) == ["numpy", "cupy", "mlx", "strict", "dask", "torch", "jax"]
    numpy, cupy, mlx = (data["backends"][name] for name in ("numpy", "cupy", "mlx"))
    assert (numpy["available"], numpy["version"], numpy["problem"]) == (True, np.__version__, None)
    (cpu,) = numpy["devices"]
    assert 0 < cpu["free_memory"] < cpu["total_memory"]
    assert f"numpy {np.__version__} cpu {' '.join(cpu['name'].split())}" in text
    assert f"{cpu['total_memory'] / 2**30:.1f} GiB" in text
    assert (cupy["available"], cupy["devices"]) == (False, [])
    assert "cupy: no driver; run: fix it" in text
    assert (mlx["available"], mlx["problem"]) == (True, "no Metal")


def test_it_lists_every_gpu_and_survives_one_that_cannot_be_asked(info, monkeypatch):
    gpus = (Device("cuda:0"), Device("cuda:1"), Device("cuda:2"))

    def device_info(xp):
        if xp.device.id == 2:
            raise RuntimeError("it fell off the bus")
        return DeviceInfo(xp.device, f"Card {xp.device.id}", 2**33, (8, 6))

    cupy = _runtimes.cupy
    monkeypatch.setattr(cupy, "probe", lambda: Probe(gpus))
    monkeypatch.setattr(cupy, "namespace", lambda device: SimpleNamespace(device=device))
    monkeypatch.setattr(cupy, "device_info", device_info)
    monkeypatch.setattr(cupy, "memory_info", lambda xp: MemoryInfo(2**33, 2**32, 0, 0))
    monkeypatch.setattr(_runtimes, "for_array", lambda x: cupy)
    text, data = info()
    assert "cuda:0 Card 0 8.0 GiB, 4.0 free" in text
    assert "cuda:1 Card 1 8.0 GiB, 4.0 free" in text
    assert "cupy: RuntimeError: it fell off the bus" in text
    assert data["best_device"] == "cuda:0"
    assert data["backends"]["cupy"]["devices"][1]["compute_capability"] == [8, 6]


@pytest.mark.parametrize(
    ("variables", "backend", "reason"),
    [
        ({}, "numpy", "PRISMO_DEVICE is not set"),
        ({"PRISMO_DEVICE": "strict"}, "strict", "PRISMO_DEVICE is 'strict'"),
        ({"PRISMO_DEVICE": "cuda"}, None, "no CUDA device 0: no driver"),
        ({"PRISMO_DEVICE": "cuda", "PRISMO_FALLBACK": "1"}, "numpy", "NumPy in place of 'cuda'"),
        ({"PRISMO_DEVICE": "cuda", "PRISMO_FALLBACK": "2"}, None, "PRISMO_FALLBACK must be"),
        ({"PRISMO_DEVICE": "cdua"}, None, "unknown target 'cdua'"),
    ],
)
def test_it_says_which_is_the_default_and_why(info, monkeypatch, variables, backend, reason):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    text, data = info()
    assert data["default"]["backend"] == backend
    assert f"default: {backend or 'none'}" in text
    assert reason in text
    assert data["environment"].items() >= variables.items()
    assert not data["backends"]["cupy"]["available"]


def test_the_report_holds_no_variable_that_it_does_not_know(info, monkeypatch):
    monkeypatch.setenv("MLX_HUB_TOKEN", "secret")
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    _, data = info()
    assert data["environment"]["OMP_NUM_THREADS"] == "3"
    assert "secret" not in json.dumps(data)


@pytest.mark.parametrize(
    ("compiler", "problem", "shown"),
    [("cc 1.0", None, "fuse: compiles with cc 1.0"), (None, "install one", "unfused: install one")],
)
def test_it_says_whether_fuse_has_a_compiler(info, monkeypatch, compiler, problem, shown):
    summary = {"compiler": compiler, "problem": problem, "cache": "folder"}
    monkeypatch.setattr("prismo._fusion.toolchain_summary", lambda: summary)
    text, data = info()
    assert shown in text
    assert data["fuse"] == summary


def test_it_exits_0_with_only_numpy_and_no_compiler(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "sys.modules.update(dict.fromkeys('cupy mlx dask array_api_strict torch jax'.split()))"
    )
    done = run_python("-m", "prismo", "info", "--json", PYTHONPATH=str(tmp_path), PATH="", CC="")
    data = json.loads(done.stdout)
    missing = {name: entry for name, entry in data["backends"].items() if not entry["available"]}
    assert list(missing) == ["cupy", "mlx", "strict", "dask", "torch", "jax"]
    assert all("pip install" in entry["problem"] for entry in missing.values())
    assert data["fuse"]["compiler"] is None
    assert done.stderr == ""


@pytest.mark.parametrize(("target", "message"), [("cuda", "no driver"), ("metl", "valid forms")])
def test_check_never_takes_a_stand_in(capsys, monkeypatch, target, message):
    monkeypatch.setenv("PRISMO_FALLBACK", "1")
    assert cli.main(["check", target]) == 2
    out, err = capsys.readouterr()
    assert out == ""
    assert message in err


@pytest.mark.parametrize(
    ("variable", "arguments", "shown"),
    [
        ("", [], "auto (prismo.namespaces.numpy)"),
        ("strict", [], "strict (array_api_strict)"),
        ("strict", [" CPU"], "CPU (prismo.namespaces.numpy)"),
    ],
)
def test_check_chooses_its_target(capsys, monkeypatch, variable, arguments, shown):
    monkeypatch.setenv("PRISMO_DEVICE", variable)
    monkeypatch.setattr(checks, "run", lambda xp: checks.Outcome())
    assert cli.main(["check", *arguments]) == 0
    assert shown in capsys.readouterr().out


def test_no_command_shows_the_usage(capsys):
    with pytest.raises(SystemExit, match="2"):
        cli.main([])
    assert "{run,info,check}" in capsys.readouterr().err


@pytest.mark.parametrize("words", [["-u"], ["--report", "-W", "ignore"]])
def test_run_says_where_python_s_own_options_go(capsys, words):
    with pytest.raises(SystemExit, match="2"):
        cli.main(["run", *words, "script.py"])
    assert "is Python's option, so it goes first" in capsys.readouterr().err
