"""`prismo check` passes on what is right, and fails on faults that are planted here."""

import inspect
import re
import sys

import numpy as np
import pytest

import prismo
from prismo._fusion import toolchain_summary
from prismo._tools import checks, cli
from prismo._tools.checks import cases, stream
from prismo._tools.checks.comparison import difference

from support import can_compile, namespace_or_skip, run_python


@pytest.fixture
def check(capsys, monkeypatch):
    def check(target, *chapters):
        """The status and the report, for some chapters or for all."""
        if chapters:
            monkeypatch.setattr(cases, "CHAPTERS", {c: cases.CHAPTERS[c] for c in chapters})
        return cli.main(["check", target]), capsys.readouterr().out

    return check


def test_every_backend_passes_every_chapter(xp, request, check, monkeypatch):
    monkeypatch.setattr(checks, "SECONDS", float("inf"))
    status, report = check(request.node.callspec.id)
    assert status == 0, report
    for chapter in cases.CHAPTERS:
        assert re.search(rf"^{chapter} +[1-9]\d* +0$", report, re.MULTILINE)
    assert f"device:     {prismo.device_of(xp)}, " in report
    assert f"numpy {np.__version__}" in report
    total = len(list(cases.all_cases()))
    assert f"OK: {total} of {total} checks" in report


def test_every_function_of_the_standard_is_called():
    xp = namespace_or_skip("mlx")
    text = "\n".join(case.source for case in cases.all_cases())
    for prefix, module in (("xp", xp), ("xp.fft", xp.fft), ("xp.linalg", xp.linalg)):
        functions = [name for name in module.__all__ if inspect.isfunction(getattr(module, name))]
        assert [name for name in functions if f"{prefix}.{name}(" not in text] == []


def crash(*args, **options):
    raise RuntimeError("the kernel did not build")


@pytest.mark.parametrize("target", ["numpy", "mlx"])
@pytest.mark.parametrize(
    ("chapter", "name", "plant", "shown"),
    [
        ("elementwise", "sin", lambda f: lambda x: f(x) * 1.0001, "differs in"),
        ("sorting", "sort", lambda f: lambda x, **options: f(x), "differs in"),
        ("statistics", "std", lambda f: lambda x, axis: f(x), "has shape (); NumPy gives (33,)"),
        ("sets", "isin", lambda f: lambda x, y: f(x, y) * 1, "has dtype int64; NumPy gives bool"),
        ("utilities", "diff", lambda f: crash, "raised RuntimeError: the kernel did not build"),
        ("utilities", "any", lambda f: lambda x, **options: sys.exit(0), "raised SystemExit"),
        ("searching", "where", lambda f: lambda *x: f(*x).tolist(), "not the target's array"),
    ],
)
def test_a_planted_fault_fails_its_checks_and_no_others(
    check, monkeypatch, target, chapter, name, plant, shown
):
    xp = namespace_or_skip(target)
    monkeypatch.setattr(xp, name, plant(getattr(xp, name)))
    status, report = check(target, chapter, "data types")
    failures = re.findall(r"^FAILED (\w.*)", report, re.MULTILINE)
    assert status == 1
    assert failures
    assert all(f"xp.{name}(" in line for line in failures)
    assert shown in report
    assert re.search(r"^data types +[1-9]\d* +0$", report, re.MULTILINE)


def test_one_fault_in_many_dtypes_is_shown_once(check, monkeypatch):
    monkeypatch.setattr(prismo.namespace("numpy"), "argsort", crash)
    _, report = check("numpy", "sorting")
    assert report.count("the kernel did not build") == 1
    assert f"FAILED sorting, {' '.join(cases.ORDERED)}: xp.argsort(k)" in report


def test_a_matmul_in_reduced_precision_is_noticed(check, monkeypatch):
    xp = prismo.namespace("numpy")

    def matmul(x, y):
        if x.dtype == np.float32:  # Ten bits of mantissa, as on recent matrix units.
            x, y = (z.astype(np.float16).astype(np.float32) for z in (x, y))
        return x @ y

    monkeypatch.setattr(xp, "matmul", matmul)
    status, report = check("numpy", "linear algebra")
    assert status == 1
    assert re.findall(r"^FAILED linear algebra, (\w+)", report, re.MULTILINE) == ["float32"]


def test_a_fault_in_fusion_is_noticed(check, monkeypatch):
    fuse = prismo.fuse
    monkeypatch.setattr(
        prismo, "fuse", lambda f, **options: fuse(lambda *x: f(*(v * 2 for v in x)), **options)
    )
    status, report = check("numpy", "fusion")
    assert status == 1
    assert re.search(r"^fusion +0 +[1-9]", report, re.MULTILINE)
    assert "raised" not in report


@pytest.mark.parametrize("target", ["numpy", "mlx", "strict"])
def test_the_report_says_if_fusion_made_no_kernel(check, target):
    namespace_or_skip(target)
    fuses = {"numpy": toolchain_summary()["compiler"], "mlx": can_compile(), "strict": False}
    if target == "mlx" and not fuses[target]:
        pytest.skip("mx.compile needs g++")
    status, report = check(target, "fusion")
    assert status == 0, report
    assert ("a check of fusion ran unfused; " in report) == (not fuses[target]), report


def test_a_fault_in_the_random_stream_is_noticed_on_numpy_too(check, monkeypatch):
    uniform = prismo.random.uniform
    monkeypatch.setattr(
        prismo.random, "uniform", lambda n, **options: np.nextafter(uniform(n, **options), 1)
    )
    status, report = check("numpy", "random")
    assert status == 1
    assert "FAILED random, float32: random.uniform(" in report


def test_the_reference_stream_begins_with_the_published_words():
    assert stream.bits(4, seed=0).tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]


@pytest.mark.parametrize(
    ("actual", "expected", "agree"),
    [
        ([np.nan, np.inf, 1.0], [np.nan, np.inf, 1.0], True),
        ([np.nan, 1.0], [2.0, 1.0], False),
        ([2.0, 1.0], [np.nan, 1.0], False),
        ([-np.inf, 1.0], [np.inf, 1.0], False),
        ([1e-16, 1.0], [0.0, 1.0], True),
        ([1e30, 1.0, 1.001], [1e30, 1.0, 1.0], False),
        ([2**62 + 1], [2**62], False),
    ],
)
def test_what_counts_as_agreement(actual, expected, agree):
    found = difference(np.array(actual), np.array(expected), prismo.namespace("numpy"), 100)
    assert (found is None) == agree


def test_a_slow_device_still_runs_every_program_once_and_the_report_says_so(check, monkeypatch):
    monkeypatch.setattr(checks, "SECONDS", -1)
    status, report = check("numpy", "sorting")
    assert status == 0
    assert "OK: 2 of 2 checks" in report
    assert "18 repeats in further dtypes were left out" in report


def test_a_crash_of_the_process_leaves_the_header_and_the_case():
    source = (
        "import os, resource, prismo, prismo._tools.cli\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "prismo.namespace('numpy').tril = lambda *args, **options: os.abort()\n"
        "prismo._tools.cli.main(['check', 'numpy'])"
    )
    done = run_python("-c", source, check=False)
    assert done.returncode != 0
    assert "device:     cpu" in done.stdout
    assert "creation, float32: xp.eye(4, 5, k=1, dtype=dtype), xp.tril(" in done.stderr
