"""The runner, on a stand-in suite of a few tests."""

import json

import pytest
import run

import prismo

import expectations
import results
import suite
from support import namespace_or_skip

TESTS = """
import importlib, os, pytest
xp = importlib.import_module(os.environ["ARRAY_API_TESTS_MODULE"])
def test_good(): assert xp.ones(1)
def test_bad(): assert "float64" in os.environ["ARRAY_API_TESTS_SKIP_DTYPES"], "doubles are on"
def test_skipped(): pytest.skip("for everyone")
"""
CONFTEST = """
def pytest_addoption(parser):
    parser.addoption("--max-examples")
    parser.addoption("--disable-deadline", action="store_true")
"""


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    for plugin in ("xdist", "pytest_jsonreport"):
        pytest.importorskip(plugin)
    folder = tmp_path / "a suite"
    (folder / "array_api_tests").mkdir(parents=True)
    (folder / "array-api" / "src").mkdir(parents=True)
    (folder / "conftest.py").write_text(CONFTEST)
    (folder / "array_api_tests" / "test_it.py").write_text(TESTS)
    monkeypatch.setenv("PRISMO_ARRAY_API_TESTS", str(folder))
    monkeypatch.setattr(suite, "FINGERPRINT", suite.fingerprint(folder))
    monkeypatch.setattr(expectations, "FOLDER", tmp_path)
    return folder


def main(*arguments):
    return run.main([*map(str, arguments), "--workers=1"])


def test_a_missing_suite_gives_the_commands_that_create_it(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PRISMO_ARRAY_API_TESTS", str(tmp_path / "a; b"))
    assert main("numpy") == 2
    message = capsys.readouterr().err
    assert f"git -C '{tmp_path.resolve()}/a; b' checkout {suite.COMMIT}" in message
    assert suite.STANDARD_COMMIT in message


def test_an_unexpected_failure_fails_the_run(checkout, capsys):
    assert main("numpy") == 1
    assert (
        "FAILED test_it.py::test_bad\n    AssertionError: doubles are on" in capsys.readouterr().out
    )


def test_an_expected_failure_is_recorded_and_reported_once_it_passes(checkout, tmp_path, capsys):
    (tmp_path / "numpy.txt").write_text("fails: a reason\ntest_it.py::test_bad\n")
    assert main(" CPU", "--record", "--results", tmp_path, "--max-examples", 7) == 0
    assert "1 expected to fail: a reason" in capsys.readouterr().out
    record = json.loads((tmp_path / "numpy.json").read_text())
    assert record["counts"] == {
        "total": 3,
        "passed": 1,
        "failed": 1,
        "expected_failures": 1,
        "skipped": 1,
    }
    assert (record["max_examples"], record["hardware"]["device"]) == (7, "cpu")
    table = results.table(tmp_path)
    assert '| prismo `"numpy"` | 1 | 1 | 1 | 7 |' in table
    assert '| prismo `"metal"` | not run |' in table

    assert main("numpy", "--skip-dtypes", "Float64, complex128") == 1
    assert "NOW PASSES" in capsys.readouterr().out


def test_another_module_gets_no_excuses(checkout, tmp_path):
    (tmp_path / "numpy.txt").write_text("fails: a reason\ntest_it.py::test_bad\n")
    assert main("array_api_compat.numpy") == 1


def test_a_patched_suite_cannot_be_recorded(checkout, tmp_path, capsys):
    (checkout / "skips.txt").write_text("array_api_tests/test_it.py::test_bad")
    assert main("numpy", "--record", "--results", tmp_path) == 2
    assert "differs" in capsys.readouterr().err
    assert not list(tmp_path.glob("*.json"))


def test_a_run_with_no_tests_is_no_success(checkout):
    assert main("numpy", "-k", "no_such_test") == 2


@pytest.mark.parametrize("target", ["cuda:99", "metl", "", "os; rm", "os"])
def test_there_is_no_fallback_and_no_guessing(checkout, monkeypatch, target):
    monkeypatch.setenv("PRISMO_FALLBACK", "1")
    assert main(target) == 2


def test_a_result_is_named_after_what_it_ran_on():
    namespace_or_skip("mlx")
    name = run.result_name(run.resolve("prismo.namespaces.mlx"), ["complex128", "float64"])
    assert name == f"{'metal' if prismo.Device.MPS.is_available() else 'mlx'}-without-doubles"


def test_a_flaky_test_may_pass_or_fail_and_a_stale_entry_is_noticed():
    expected = expectations.parse("flaky: luck\na\nb\n\nfails: a fault\nc\n")
    verdict = expectations.judge({"a": "passed", "b": "failed", "d": "error"}, expected)
    assert verdict == (["d"], ["b"], [], ["c"])


@pytest.mark.parametrize("text", ["a", "fails:\na", "fails: why\na\n\nb"])
def test_an_expected_failure_needs_a_reason(text):
    with pytest.raises(ValueError, match="no reason"):
        expectations.parse(text)


def test_what_prismo_is_allowed_to_fail():
    assert not expectations.load("mlx", [])
    assert [e.flaky for e in expectations.load("mlx", ["float64"]).values()] == [True] * 4
    numpy = expectations.load("numpy", [])
    assert len(numpy) == 18
    assert all("floor" in test and "infinity" in test for test in numpy)


def test_the_docs_show_the_recorded_results():
    assert results.table() in results.PAGE.read_text(encoding="utf-8")
