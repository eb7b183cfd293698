"""Kernels are built while the program goes on, and after it has ended."""

import shlex
import sys
import textwrap
import time

import pytest

from prismo._native import toolchain

from fusing import need_compiler
from support import run_source

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these use Linux's own variables")

START = """
import os, signal, threading, numpy as np, prismo, psutil
from prismo._fusion.targets.cpu import launcher
from prismo._native import background, toolchain
x, f = np.arange(2e6), prismo.fuse(lambda x: x * 2 + 1)
def check():
    assert np.array_equal(f(x), x * 2 + 1)
def has_kernel():
    return launcher._compiled.cache_info().currsize > 0
def source(n):
    return f"int answer{n}(void) {{ return {n}; }}"
def open_gate():
    open(os.environ["GATE"], "w").close()
"""


def until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def machine(tmp_path):
    """Runs a program with a new cache, and a compiler that logs its runs and waits at a gate."""
    need_compiler()
    log, gate, compiler = tmp_path / "log", tmp_path / "gate", tmp_path / "odd; name"
    compiler.write_text(
        f'#!/bin/sh\necho >> "{log}"\nwhile [ ! -e "{gate}" ]; do sleep 0.05; done\n'
        f'exec {shlex.join(toolchain.compiler())} "$@" -O0'
    )
    compiler.chmod(0o700)
    log.touch()
    (tmp_path / "temporary").mkdir()

    def run(source, **variables):
        own = {"XDG_CACHE_HOME": str(tmp_path / "$(my cache)"), "CC": shlex.quote(str(compiler))}
        own |= {"GATE": str(gate), "TMPDIR": str(tmp_path / "temporary"), "PYTHONWARNINGS": "error"}
        run_source(START + textwrap.dedent(source), **(own | variables))

    run.gate, run.builds = gate, lambda: log.read_text().count("\n")
    yield run
    gate.touch()


def test_a_process_that_ends_before_the_compiler_leaves_its_kernels(machine):
    machine("""
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        check(), check()
        assert not has_kernel()
        assert not psutil.Process().children() and threading.active_count() == 1
        os._exit(0)
    """)
    machine.gate.touch()
    until(lambda: len(list(machine.gate.parent.glob("*/prismo/kernels/*.sha256"))) == 4)
    until(lambda: not list(machine.gate.parent.glob("*/prismo/kernels/prismo-builder-*")))
    machine("check(); assert has_kernel()")
    assert machine.builds() == 4  # The kernel, its loops, the threads and a probe.


@pytest.mark.parametrize("has_cache", [True, False])
def test_sources_share_a_run_of_the_compiler_and_a_fork_shares_no_builder(machine, has_cache):
    machine(
        """
        builds = [background.Build(source(n), is_shared=True) for n in range(6)]
        assert not any(build.is_over() for build in builds)
        if not (child := os.fork()):
            os._exit(bool(background._builders))
        assert os.waitpid(child, 0)[1] == 0
        open_gate()
        for n, build in enumerate(builds):
            while not build.is_over():
                build.wait()
            assert toolchain.load(source(n))[f"answer{n}"]() == n
        """,
        PYTHONWARNINGS="error,ignore::DeprecationWarning",
        **({} if has_cache else {"XDG_CACHE_HOME": "/dev/null"}),
    )
    assert machine.builds() <= 2
    root = machine.gate.parent
    until(lambda: not [*root.glob("temporary/*"), *root.glob("*/prismo/kernels/prismo-*")])


def test_a_compiler_that_fails_in_the_background_gives_one_warning(machine):
    machine(
        """
        import warnings
        with warnings.catch_warnings(record=True, action="always") as caught:
            check(), prismo.synchronize(), check()
        assert len(caught) == 1 and "status 1" in str(caught[0].message), caught
        assert "bypass" in f.explain(x)
        """,
        CC="false",
    )


def test_a_cache_that_is_deleted_gets_a_new_builder(machine):
    machine("""
        import shutil
        from prismo._native import disk_cache
        open_gate()
        for n in range(2):
            build = background.Build(source(n))
            while not build.is_over():
                build.wait()
            assert toolchain.cached(toolchain.key_of(source(n)))
            shutil.rmtree(disk_cache.location())
    """)
