"""The pytest plugin: the `xp` fixture, `--prismo-targets`, and two markers.

pytest loads it for every project in the environment, so it imports array libraries only inside
the functions that need them.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pytest

import prismo

if TYPE_CHECKING:
    from ..typing import Namespace

_BACKENDS = ["numpy", "strict", "mlx", "cupy"]
_MARKERS = {"prismo_skip": "skip the test", "prismo_xfail": "expect the test to fail"}
_PLACEHOLDER = object()


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    text = (
        "run tests that take xp on these targets, such as numpy,metal, and fail if one is missing "
        f"(default: whichever of {', '.join(_BACKENDS)} are here)"
    )
    parser.getgroup("prismo").addoption(
        "--prismo-targets", action="append", metavar="TARGETS", help=text
    )
    parser.addini("prismo_targets", text, type="linelist")
    # Of two fixtures with one name, the later wins. So this one is registered now, ahead of every
    # conftest.py, and not at all if it would hide that of an earlier plugin.
    if not any(map(_defines_xp, pluginmanager.get_plugins())):
        pluginmanager.register(_Probe(), "prismo-xp-probe")
        pluginmanager.register(_Fixture(), "prismo-xp-fixture")


def pytest_configure(config: pytest.Config) -> None:
    for name, effect in _MARKERS.items():
        config.addinivalue_line("markers", f"{name}(*targets, reason): {effect} on these targets")
    # An unset variable in a CI script must not turn a GPU job into one that may skip.
    if not all(map(_split, config.getoption("prismo_targets") or ())):
        raise pytest.UsageError("--prismo-targets needs at least one target, such as numpy,metal")


def pytest_sessionfinish(session: pytest.Session, exitstatus: int) -> None:
    """Fail a run that named a missing target, even if no test noticed."""
    config = session.config
    if exitstatus != pytest.ExitCode.OK or config.option.collectonly:
        return
    for target in _required(config):
        try:
            prismo.namespace(target, fallback=False)
        except ValueError as error:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
            if (reporter := config.pluginmanager.get_plugin("terminalreporter")) is not None:
                reporter.write_line(f"\nERROR: {_missing(target, error)}", red=True)


class _Parametrize:
    """Stands in for one test's `Metafunc.parametrize`, and notes what is asked of `xp`."""

    def __init__(self, original: Callable[..., None]) -> None:
        self.original = original
        self.reaches_prismo = self.has_parameters = False

    def __call__(
        self, argnames: str | Sequence[str], argvalues: Any, *args: Any, **options: Any
    ) -> None:
        names = argnames.split(",") if isinstance(argnames, str) else argnames
        if "xp" in map(str.strip, names):
            if isinstance(argvalues, list | tuple) and any(v is _PLACEHOLDER for v in argvalues):
                self.reaches_prismo = True
                return
            self.has_parameters = True
        self.original(argnames, argvalues, *args, **options)


class _Probe:
    """Gives the targets to each test whose `xp` is prismo's, or builds on it.

    pytest has no public query for that. But this fixture lies under the real one, so pytest
    parametrizes a test with the placeholder exactly when the test reaches prismo's.
    """

    @pytest.hookimpl(hookwrapper=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> Iterator[None]:
        if "xp" not in metafunc.fixturenames:
            yield
            return
        asked = vars(metafunc)["parametrize"] = _Parametrize(metafunc.parametrize)
        yield
        # Markers, fixtures with parameters and the project's own hooks have all had their turn.
        if asked.reaches_prismo and not asked.has_parameters:
            asked.original("xp", _required(metafunc.config) or _BACKENDS, indirect=True)

    @pytest.fixture(params=[_PLACEHOLDER])
    def xp(self) -> None:
        """A part of prismo's `xp`."""


class _Fixture:
    """The part of the plugin that gives way to any other `xp`."""

    @pytest.fixture
    def _prismo_target(self, request: pytest.FixtureRequest) -> object:
        """It comes before the probe's fixture, of which pytest would complain less helpfully."""
        if not hasattr(request.node, "callspec") or "xp" not in request.node.callspec.params:
            pytest.fail("xp runs a test once for each backend, so it must be an argument", False)
        return request.node.callspec.params["xp"]

    @pytest.fixture
    def xp(
        self, request: pytest.FixtureRequest, _prismo_target: Any, xp: Any
    ) -> Iterator[Namespace]:
        """Each of prismo's backends in turn, which is also `prismo.namespace()` for the test."""
        target = _prismo_target
        try:
            xp = prismo.namespace(target, fallback=False)
        except ValueError as error:
            absent = isinstance(error, prismo.BackendUnavailableError)
            if absent and str(target).strip().lower() not in _required(request.config):
                pytest.skip(f"{target}: {error}")
            raise pytest.fail.Exception(_missing(target, error), pytrace=False) from None
        # The markers come second, so that they cannot excuse a missing target.
        for options in _marked(request.node, "prismo_skip", xp):
            pytest.skip(options["reason"])
        for options in _marked(request.node, "prismo_xfail", xp):
            request.applymarker(pytest.mark.xfail(**options))
        with prismo.use(xp):
            yield xp


def _defines_xp(plugin: object) -> bool:
    # What the decorator returns, and where it keeps its arguments, depend on pytest's version.
    kind_of_fixture, kind_of_arguments = type(vars(_Probe)["xp"]), type(pytest.fixture())
    for holder in (plugin, *(plugin if isinstance(plugin, type) else type(plugin)).__mro__):
        for name, member in getattr(holder, "__dict__", {}).items():
            if type(member) is kind_of_fixture and any(
                type(part) is kind_of_arguments and (part.name or name) == "xp"
                for part in vars(member).values()
            ):
                return True
    return False


def _required(config: pytest.Config) -> list[str]:
    return _split(",".join(config.getoption("prismo_targets") or config.getini("prismo_targets")))


def _split(text: str) -> list[str]:
    """The targets in a list that is separated by commas or spaces, each once."""
    words = re.sub(r"\s*:\s*", ":", text).lower().replace(",", " ").split()
    return list(dict.fromkeys(words))


def _joined(targets: object) -> str:
    return ",".join(map(_joined, targets)) if isinstance(targets, list | tuple) else str(targets)


def _missing(target: object, error: Exception) -> str:
    return f"this run needs the prismo target {target!r}: {error}"


def _marked(item: pytest.Item, name: str, xp: Namespace) -> list[dict[str, Any]]:
    """The keyword arguments of each of a test's markers of this name that applies to `xp`."""
    found = []
    for marker in item.iter_markers(name):
        try:
            # A list, so that a misspelt target is noticed after one that matches.
            matches = [_covers(target, xp) for target in _split(_joined(marker.args))]
        except ValueError as error:
            raise pytest.fail.Exception(f"{name}: {error}", pytrace=False) from None
        if not matches:
            pytest.fail(f"{name} needs a target, as in {name}('metal', reason='...')", False)
        if name == "prismo_skip" and (unknown := marker.kwargs.keys() - {"reason"}):
            pytest.fail(f"{name} takes reason=, and not {min(unknown)}=", False)
        if any(matches):
            found.append({"reason": f"{name}{marker.args}", **marker.kwargs})
    return found


def _covers(target: str, xp: Namespace) -> bool:
    """Whether a marker's target means this namespace, under whichever name the run has for it."""
    from .._selection import targets as _targets

    request = _targets.parse(target)
    if request == "gpu":
        return prismo.device_of(xp).is_gpu
    if request == "auto":
        request = _targets.for_device(prismo.default_device())
    if request.runtime is not _targets.runtime_of(xp):
        return False
    if request.device is None:
        return True
    device = prismo.device_of(xp)
    return request.device == device if ":" in target else request.device.name == device.name
