"""Runs one file of borrowed tests under pytest. It changes its process, and so needs its own."""

import contextlib
import os
import random
import signal
import sys
import tempfile
import unittest
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import prismo

from . import as_cupy, as_numpy
from .comparing import BY_DEFAULT, findings_in, is_narrowed, notes, xp
from .findings import Finding

SECONDS = 120
"""For one test."""
_UNMARKED_SLOW = "TestMayShareMemory::test_combination"  # It makes millions of calls.
_SKIPS = (unittest.SkipTest, pytest.skip.Exception, pytest.xfail.Exception)
_PRODUCT = str(Path(prismo.__file__).parent)


class Recorder:
    """A pytest plugin. It keeps the findings of each test that reached the namespace."""

    def __init__(self, name: str, only: set[str] | None) -> None:
        self.findings: dict[str, list[Finding]] = {}
        self._name, self._only = name, only
        self._is_numpys = name.startswith("numpy/")
        self._has_reached = False
        # Kept alive: it removes itself, and Python 3.11 may then still call it once more.
        self._watcher = self._watch

    def _id(self, item: pytest.Item) -> str:
        return f"{self._name}::{item.nodeid.partition('::')[2]}"

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.findings[self._name] = [Finding("raises", report.longreprtext[-600:])]

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if self._is_wanted(item)]
        as_cupy.start()
        if self._is_numpys and items:
            as_numpy.install(items[0].module)
            for item in items:
                if hasattr(item, "callspec"):
                    item.callspec.params.update(as_numpy.exchanged(item.callspec.params))

    def _is_wanted(self, item: pytest.Item) -> bool:
        if item.nodeid.endswith(_UNMARKED_SLOW):
            return False
        for mark in item.iter_markers():
            is_expected_to_fail = mark.name == "xfail" and all(mark.args)
            if is_expected_to_fail or mark.name in ("slow", "multi_gpu"):
                return False
        return self._only is None or self._id(item) in self._only

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Iterator[None]:
        for generator in (random, np.random, xp.random):
            generator.seed(0)
        notes.clear()
        self.findings[self._id(item)] = []
        self._has_reached = False
        signal.alarm(SECONDS)
        sys.setprofile(self._watcher)
        try:
            return (yield)
        finally:
            sys.setprofile(None)
            signal.alarm(0)
            if self._has_reached and self._id(item) in self.findings:
                self.findings[self._id(item)] += sorted(notes)
            elif not self.findings.get(self._id(item)):
                self.findings.pop(self._id(item), None)

    def _watch(self, frame: Any, event: str, argument: Any) -> None:
        if frame.f_code.co_filename.startswith(_PRODUCT):
            self._has_reached = True
            sys.setprofile(None)

    def pytest_assertrepr_compare(self, op: str, left: Any, right: Any) -> list[str] | None:
        return [BY_DEFAULT] if op in ("==", "is") and is_narrowed(left, right) else None

    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> pytest.TestReport:
        """A report without a traceback, which pytest would take long to format."""
        error = call.excinfo and call.excinfo.value
        if isinstance(error, _SKIPS):
            self.findings.pop(self._id(item), None)
        elif error is not None:
            self.findings.setdefault(self._id(item), []).extend(findings_in(error))
        outcome = "passed" if error is None else "failed"
        return pytest.TestReport(item.nodeid, item.location, {}, outcome, None, call.when)


def _in_any_words(expecting: Any) -> Any:
    """`pytest.raises` or `pytest.warns`, for the class alone: the messages are prismo's own."""
    return lambda *args, match=None, **options: expecting(*args, **options)


def _give_up(number: int, frame: Any) -> None:
    raise TimeoutError(f"the test took more than {SECONDS} seconds")


def run(
    name: str, file: Path, checkout: Path | None, keyword: str, only: set[str] | None
) -> dict[str, list[Finding]]:
    """The findings of each test in a file, which for one that passes are none."""
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    sys.dont_write_bytecode = True  # The files are other people's.
    signal.signal(signal.SIGALRM, _give_up)
    os.fork = lambda: pytest.skip("a child that failed would run the remaining tests too")
    pytest.raises, pytest.warns = _in_any_words(pytest.raises), _in_any_words(pytest.warns)
    if name.startswith("cupy/"):
        as_cupy.install(checkout)
    elif find_spec("hypothesis"):  # Every run is to draw the same examples.
        settings = import_module("hypothesis").settings
        settings.register_profile("borrowed", derandomize=True, database=None, deadline=None)
        settings.load_profile("borrowed")
    recorder = Recorder(name, only)
    options = "--noconftest --import-mode=importlib --capture=no --tb=no --disable-warnings -qq"
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        open(os.devnull, "w") as nowhere,
        contextlib.redirect_stdout(nowhere),
        contextlib.redirect_stderr(nowhere),
    ):
        Path("pytest.ini").touch()
        further = ["-c", "pytest.ini", f"--rootdir={file.parent}", "-p", "no:cacheprovider"]
        status = pytest.main([str(file), "-k", keyword, *options.split(), *further], [recorder])
    if status in (pytest.ExitCode.INTERNAL_ERROR, pytest.ExitCode.USAGE_ERROR):
        recorder.findings[name] = [Finding("raises", f"pytest ended with {status!r}")]
    return recorder.findings
