"""The plugin, on small projects. They run in this process unless imports are the point."""

import json

import pytest

import prismo
from prismo import Device, _runtimes
from prismo._runtimes._probing import Probe
from prismo._tools import pytest_plugin

from support import namespace_or_skip, run_python

ANY_TEST = "def test(xp): assert float(xp.sum(xp.ones(2))) == 2"


@pytest.fixture(scope="module")
def libraries():
    """pytester unloads what a run imports, which extensions do not survive, so they go first."""
    for target in ("numpy", "strict", "mlx"):
        with prismo.use(namespace_or_skip(target)) as xp:
            prismo.device_of(xp.sum(xp.ones(2)))


@pytest.fixture
def run(libraries, pytester, monkeypatch):
    """Run a test file, and give the result and the outcome of each test by its name."""
    monkeypatch.setattr(_runtimes.cupy, "probe", lambda: Probe((), "no driver, says the test"))
    monkeypatch.setattr(_runtimes.mlx, "probe", lambda: Probe((), "no Metal, says the test"))
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def run(source, *options, first=()):
        pytester.makepyfile(test_it="import prismo, pytest\n" + source)
        outcomes = {}

        class Recorder:
            def pytest_runtest_logreport(self, report):
                if report.when == "call" or not report.passed:
                    word = "xfailed" if hasattr(report, "wasxfail") else report.outcome
                    outcomes[report.nodeid.partition("::")[2]] = word

        plugins = [*first, pytest_plugin, Recorder()]
        options = ("--strict-markers", "--import-mode=importlib", "-Werror", "-ra", *options)
        result = pytester.runpytest_inprocess(*options, plugins=plugins)
        return result, outcomes

    return run


def test_a_test_runs_once_for_each_backend_and_a_missing_one_says_why(run):
    result, outcomes = run(
        "def test(xp, request):\n"
        "    assert xp is prismo.namespace(request.node.callspec.id) is prismo.namespace()\n"
        "def test_after(): assert prismo.namespace() is prismo.namespace('numpy')"
    )
    assert list(outcomes.items()) == [
        *(("test[numpy]", "passed"), ("test[strict]", "passed"), ("test[mlx]", "passed")),
        *(("test[cupy]", "skipped"), ("test_after", "passed")),
    ]
    assert "cupy: no driver, says the test" in result.stdout.str()
    assert result.ret == 0


def test_a_fixture_that_takes_xp_multiplies_its_tests(run):
    source = "@pytest.fixture\ndef x(xp): return xp.ones(2)\ndef test(x): assert x.ndim == 1"
    assert list(run(source, "--prismo-targets=numpy,mlx")[1]) == ["test[numpy]", "test[mlx]"]


@pytest.mark.parametrize("text", ["mlx,cpu", " MLX , cpu,mlx, ", "mlx cpu"])
def test_the_option_replaces_the_list_of_backends(run, pytester, text):
    pytester.makeini("[pytest]\nprismo_targets = cupy")
    _, outcomes = run(ANY_TEST, f"--prismo-targets={text}")
    assert outcomes == {"test[mlx]": "passed", "test[cpu]": "passed"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("tox.ini", "[pytest]\nprismo_targets = numpy, cuda:1"),
        ("tox.ini", "[pytest]\nprismo_targets =\n  numpy\n  CUDA : 1"),
        ("pyproject.toml", '[tool.pytest.ini_options]\nprismo_targets = ["numpy", "cuda:1"]'),
        ("pyproject.toml", '[tool.pytest.ini_options]\nprismo_targets = "numpy,cuda:1"'),
    ],
)
def test_the_ini_file_names_targets_too(run, pytester, name, text):
    (pytester.path / name).write_text(text)
    assert run(ANY_TEST)[1] == {"test[numpy]": "passed", "test[cuda:1]": "failed"}


@pytest.mark.parametrize("mark", ["", "prismo_skip", "prismo_xfail"])
@pytest.mark.parametrize("target", ["metal", "cupy", "gpu"])
def test_a_named_target_that_is_missing_fails_in_spite_of_fallback_and_markers(
    run, monkeypatch, target, mark
):
    monkeypatch.setenv("PRISMO_FALLBACK", "1")
    line = mark and f"@pytest.mark.{mark}({target!r}, reason='no')\n"
    result, outcomes = run(line + ANY_TEST, f"--prismo-targets=numpy,{target}")
    assert outcomes == {"test[numpy]": "passed", f"test[{target}]": "failed"}
    assert "says the test" in result.stdout.str()
    assert result.ret == 1


def test_fallback_does_not_replace_a_skip(run, monkeypatch):
    monkeypatch.setenv("PRISMO_FALLBACK", "1")
    assert run(ANY_TEST)[1]["test[cupy]"] == "skipped"


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("def test(): pass", []),
        (ANY_TEST, ["-k", "numpy"]),
        ("@pytest.mark.xfail\n" + ANY_TEST, []),
    ],
)
def test_a_gpu_job_fails_even_if_no_test_notices(run, source, options):
    result, _ = run(source, "--prismo-targets=numpy,metal", *options)
    assert result.ret == 1
    assert "needs the prismo target 'metal': no Metal" in result.stdout.str()


def test_the_ini_file_and_a_repeated_option_fail_a_run_that_no_test_notices(run, pytester):
    plain = "def test(): pass"
    assert run(plain, "--prismo-targets=metal", "--prismo-targets=numpy")[0].ret == 1
    pytester.makeini("[pytest]\nprismo_targets = numpy metal")
    assert run(plain)[0].ret == 1
    assert run(plain, "--prismo-targets=numpy")[0].ret == 0


@pytest.mark.parametrize(
    ("arguments", "outcome"),
    [("'mlx, numpy'", "skipped"), ("['mlx', 'numpy']", "skipped"), ("'numpy', reasn=''", "failed")],
)
def test_the_forms_of_a_marker_s_arguments(run, arguments, outcome):
    source = f"@pytest.mark.prismo_skip({arguments})\ndef test(xp): pass"
    assert run(source, "--prismo-targets=numpy")[1] == {"test[numpy]": outcome}


def test_a_misspelt_or_empty_list_fails(run):
    result, outcomes = run(ANY_TEST, "--prismo-targets=metl")
    assert outcomes == {"test[metl]": "failed"}
    assert "unknown target 'metl'; the valid forms are" in result.stdout.str()
    assert run(ANY_TEST, "--prismo-targets= ,")[0].ret == pytest.ExitCode.USAGE_ERROR


def test_markers_apply_to_their_targets_only(run):
    result, outcomes = run(
        "pytestmark = pytest.mark.prismo_skip(' Strict', reason='too strict')\n"
        "@pytest.mark.prismo_xfail('cupy', 'mlx', reason='no doubles')\n"
        "def test(xp): assert xp.ones(1).dtype == xp.float64\n"
        "def test_without_xp(): pass"
    )
    assert list(outcomes.values()) == ["passed", "skipped", "xfailed", "skipped", "passed"]
    assert "too strict" in result.stdout.str()
    assert "no doubles" in result.stdout.str()


def test_a_strict_xfail_that_passes_fails(run):
    source = "@pytest.mark.prismo_xfail('numpy', reason='no', strict=True)\n" + ANY_TEST
    assert run(source, "--prismo-targets=numpy")[1] == {"test[numpy]": "failed"}


@pytest.mark.parametrize(
    ("backend", "device", "covering"),
    [
        ("numpy", "cpu", {"numpy", "cpu"}),
        ("mlx", "cpu", {"mlx"}),
        ("mlx", "metal", {"mlx", "metal", "mps:0", "gpu"}),
        ("cupy", "cuda:1", {"cupy", "cuda", "cuda:1", "gpu"}),
        ("cupy", "rocm", {"cupy", "rocm", "gpu"}),
    ],
)
def test_a_marker_goes_by_what_runs_and_not_by_its_id(monkeypatch, backend, device, covering):
    monkeypatch.setattr(prismo, "device_of", lambda xp: Device(device))
    monkeypatch.setattr("prismo._selection.targets.runtime_of", _runtimes.BY_NAME.get)
    names = "numpy cpu strict mlx metal mps:0 gpu cupy cuda cuda:0 cuda:1 rocm".split()
    assert {name for name in names if pytest_plugin._covers(name, backend)} == covering


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("'numpy', 'mlz', reason='no'", "unknown target 'mlz'"), ("reason='no'", "needs a target")],
)
def test_a_marker_that_could_never_apply_fails(run, arguments, message):
    source = f"@pytest.mark.prismo_skip({arguments})\n{ANY_TEST}"
    result, outcomes = run(source, "--prismo-targets=numpy")
    assert outcomes == {"test[numpy]": "failed"}
    assert message in result.stdout.str()


OWN = "@pytest.fixture\ndef xp(): return 'own'\n"
OWN_TEST = "def test(xp): assert xp == 'own'\n"
BY_HOOK = "def pytest_generate_tests(metafunc): metafunc.parametrize('xp', ['own'])\n"
ECHO = "def xp(request): return request.param\n"


@pytest.mark.parametrize(
    ("conftest", "source", "name"),
    [
        (OWN, OWN_TEST, "test"),
        ("", OWN + OWN_TEST, "test"),
        ("@pytest.fixture(name='xp', scope='session')\ndef f(): return 'own'", OWN_TEST, "test"),
        ("@pytest.fixture(params=['own'])\n" + ECHO, OWN_TEST, "test[own]"),
        (OWN, "@pytest.fixture\ndef xp(xp): return xp\n" + OWN_TEST, "test"),
        (BY_HOOK, OWN_TEST, "test[own]"),
        ("", BY_HOOK + OWN_TEST, "test[own]"),
        ("", "@pytest.mark.parametrize('xp', ['own'])\n" + OWN_TEST, "test[own]"),
        ("", "@pytest.mark.parametrize('n, xp', [(1, 2)])\ndef test(n, xp): pass", "test[1-2]"),
        (
            "@pytest.fixture\n" + ECHO,
            "@pytest.mark.parametrize('xp', ['own'], indirect=True)\n" + OWN_TEST,
            "test[own]",
        ),
        (
            "",
            "class Test:\n @pytest.fixture\n def xp(self): return 'own'\n"
            " def test(self, xp): assert xp == 'own'",
            "Test::test",
        ),
    ],
)
def test_a_projects_own_xp_is_left_alone(run, pytester, conftest, source, name):
    pytester.makeconftest("import pytest\n" + conftest)
    assert run(source)[1] == {name: "passed"}


def test_the_xp_of_a_plugin_that_loaded_first_is_left_alone(run):
    class Other:
        @pytest.fixture(params=["own"])
        def xp(self, request):
            return request.param

    assert run(OWN_TEST, first=[Other()])[1] == {"test[own]": "passed"}


def test_an_earlier_plugin_may_inherit_its_xp_and_name_it_in_the_decorator(run):
    class Base:
        @pytest.fixture(name="xp")
        def namespace(self):
            return "own"

    class Other(Base):
        pass

    assert run(OWN_TEST, first=[Other()])[1] == {"test": "passed"}


def test_an_earlier_plugin_s_xp_that_is_no_fixture_hides_nothing(run):
    class Other:
        def xp(self):
            pass

    assert run(ANY_TEST, "--prismo-targets=numpy", first=[Other()])[1] == {"test[numpy]": "passed"}


@pytest.mark.parametrize("order", ["tryfirst", "trylast"])
def test_a_project_s_hook_chooses_the_targets_whenever_it_runs(run, pytester, order):
    pytester.makeconftest(
        f"import pytest\n@pytest.hookimpl({order}=True)\n"
        "def pytest_generate_tests(metafunc):\n"
        "    metafunc.parametrize(argnames=['xp'], argvalues=[['cpu']], indirect=True)"
    )
    assert run(ANY_TEST)[1] == {"test[cpu]": "passed"}


def test_the_target_comes_last_in_a_test_s_id(run):
    source = "@pytest.mark.parametrize('n', [1])\ndef test(xp, n): pass"
    assert run(source, "--prismo-targets=numpy")[1] == {"test[1-numpy]": "passed"}


def test_an_own_xp_in_one_class_leaves_the_fixture_to_the_rest(run):
    source = "class Test:\n @pytest.fixture\n def xp(self): pass\n def test(self, xp): pass\n"
    assert list(run(source + ANY_TEST, "--prismo-targets=mlx")[1]) == ["Test::test", "test[mlx]"]


def test_a_project_can_build_on_the_fixture(run, pytester):
    pytester.makeconftest("import pytest\n@pytest.fixture\ndef xp(xp): return xp.__name__")
    _, outcomes = run("def test(xp): assert xp.endswith('.mlx')", "--prismo-targets=mlx")
    assert outcomes == {"test[mlx]": "passed"}


def test_indirect_parameters_choose_the_targets_of_one_test(run):
    _, outcomes = run(
        "@pytest.mark.parametrize('xp', ['cpu', 'metal'], indirect=True)\n" + ANY_TEST
    )
    assert outcomes == {"test[cpu]": "passed", "test[metal]": "skipped"}


def test_asking_for_xp_too_late_says_so(run):
    result, _ = run("def test(request): request.getfixturevalue('xp')")
    assert "must be an argument" in result.stdout.str()


def test_it_is_installed_and_imports_no_array_library_until_a_test_asks(tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\nprismo_targets = numpy")
    (tmp_path / "test_it.py").write_text(
        "import json, sys\n"
        "def show():\n"
        "    names = {'numpy', 'array_api_compat', 'array_api_strict', 'mlx', 'cupy', 'dask'}\n"
        "    print('\\nloaded', json.dumps(sorted(names & sys.modules.keys())))\n"
        "def test_first(): show()\n"
        "def test_second(xp): show()\n"
    )
    output = run_python("-m", "pytest", "-s", "-Werror", cwd=tmp_path).stdout
    loaded = [json.loads(line[7:]) for line in output.splitlines() if line.startswith("loaded ")]
    assert loaded == [[], ["array_api_compat", "numpy"]]
