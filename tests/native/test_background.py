"""Nobody waits for the compiler: kernels are built while the program goes on, and after its end."""

import gc
import shlex
import shutil
import sys
import textwrap
import time
import weakref

import numpy as np
import pytest

from prismo._fusion.emit import vector_math
from prismo._fusion.targets.cpu import runtime
from prismo._native import installed, pool, toolchain

from fusing import need_compiler
from support import run_source

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these use Linux's own variables")

START = """
import os, signal, threading, time, numpy as np, prismo, psutil
from prismo._fusion.targets.cpu import handover, launcher
from prismo._native import background
x, f = np.arange(2e6), prismo.fuse(lambda x: x * 2 + 1)
loaded, code_in = [], launcher.code_in
launcher.code_in = lambda *args: loaded.append(args) or code_in(*args)
def check():
    assert np.array_equal(f(x), x * 2 + 1)
def build(n):
    return background.Build(f"int answer{n}(void) {{ return {n}; }}", [f"answer{n}"])
def open_gate():
    open(os.environ["GATE"], "w").close()
def until(condition):
    deadline = time.monotonic() + 300
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result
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
    for library in runtime.shared_loops(), runtime.steps(np.dtype(float)), pool.LIBRARY:
        library.install()
    vector_math.probe().install()
    log, gate, compiler = tmp_path / "log", tmp_path / "gate", tmp_path / "odd; name"
    compiler.write_text(
        f'#!/bin/sh\necho >> "{log}"\nwhile [ ! -e "{gate}" ]; do sleep 0.05; done\n'
        f'exec {shlex.join(toolchain.compiler())} "$@" $LAST'
    )
    compiler.chmod(0o700)
    log.touch()
    (tmp_path / "temporary").mkdir()

    def run(source, **variables):
        own = {"XDG_CACHE_HOME": str(tmp_path / "$(my cache)"), "CC": shlex.quote(str(compiler))}
        own |= {"GATE": str(gate), "TMPDIR": str(tmp_path / "temporary"), "PYTHONWARNINGS": "error"}
        return run_source(START + textwrap.dedent(source), **(own | variables)).stdout

    run.gate, run.builds = gate, lambda: log.read_text().count("\n")
    run.is_idle = lambda: not list(tmp_path.glob("temporary/*"))
    run.kernels = lambda: len(list(tmp_path.glob("*/prismo/kernels/*.so")))
    yield run
    gate.touch()
    until(run.is_idle)


def test_a_process_that_ends_before_the_compiler_leaves_its_kernels(machine):
    machine("""
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        check(), check()
        assert not loaded and not psutil.Process().children() and threading.active_count() == 1
        os._exit(0)
    """)
    machine.gate.touch()
    until(machine.is_idle)
    machine("check(); assert loaded")
    assert machine.builds() == machine.kernels() == 1


def test_a_kernel_with_little_work_is_built_only_for_the_next_process(machine):
    machine.gate.touch()
    machine("x = x[:20_000]; check(); assert not background._builders")
    until(machine.is_idle)
    machine("check(); assert loaded")
    assert machine.builds() == 1


def test_a_kernel_takes_over_with_the_same_bits(machine):
    machine("""
        f = prismo.fuse(lambda x: np.exp(np.sin(x) ** 3) / (x + 1))
        first = f(x).tobytes()
        assert not loaded
        open_gate()
        until(lambda: f(x).tobytes() != first or loaded)
        assert loaded and f(x).tobytes() == first
    """)


@pytest.mark.parametrize("has_cache", [True, False])
def test_sources_share_a_run_of_the_compiler_and_a_fork_shares_no_builder(machine, has_cache):
    machine(
        """
        builds = list(map(build, range(5)))
        assert not any(x.library() for x in builds)
        if not (child := os.fork()):
            os._exit(bool(background._builders))
        assert os.waitpid(child, 0)[1] == 0
        open_gate()
        assert [until(x.library)[f"answer{n}"]() for n, x in enumerate(builds)] == [0, 1, 2, 3, 4]
        """,
        PYTHONWARNINGS="error,ignore::DeprecationWarning",
        OMP_NUM_THREADS="2",
        **({} if has_cache else {"XDG_CACHE_HOME": "/dev/null"}),
    )
    assert (machine.builds(), machine.kernels()) == (2, 5 * has_cache)


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"CC": "false"}, "status 1"),
        ({"LAST": "-ffast-math"}, "arithmetic"),
    ],
)
def test_a_compiler_that_fails_gives_one_warning_and_the_work_goes_on(machine, variables, words):
    machine.gate.touch()
    machine(
        f"""
        import warnings
        with warnings.catch_warnings(record=True, action="always") as caught:
            until(lambda: check() or caught)
            check()
        (message,) = [str(x.message) for x in caught]
        assert {words!r} in message, message
        assert not loaded and caught[0].filename == "<source>"
        """,
        **variables,
    )


def test_a_builder_whose_folder_is_deleted_is_replaced(machine):
    machine("""
        import shutil
        assert not (first := build(7)).library()
        shutil.rmtree(background._builders[0].scratch)
        open_gate()
        assert until(first.library).answer7() == 7
    """)


def test_files_that_get_the_numbers_of_a_builder_s_pipes_are_left_alone(machine):
    machine("""
        import tempfile
        assert not (first := build(7)).library()
        os.closerange(3, 100)
        files = [tempfile.TemporaryFile(buffering=0) for _ in range(9)]
        for file in files:
            file.write(b"mine"), file.seek(0)
        open_gate()
        assert until(first.library).answer7() == 7 and until(build(8).library).answer8() == 8
        for file in files:
            with file:
                assert file.read() == b"mine"
    """)


def test_a_fork_fuses_whatever_another_thread_was_doing(machine):
    machine(
        """
        from prismo._fusion import stack
        thread = threading.Thread(target=stack._lock.acquire)
        thread.start(), thread.join()
        if not (child := os.fork()):
            signal.alarm(120)
            check()
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
        """,
        PYTHONWARNINGS="error,ignore::DeprecationWarning",
    )


def test_a_shared_library_is_built_once_and_then_needs_no_compiler(tmp_path, monkeypatch):
    need_compiler()
    monkeypatch.setattr(installed, "FOLDER", tmp_path / "built")
    library = installed.of_text("int answer(void) { return 42; }", ["answer"])
    with monkeypatch.context() as patch:
        patch.setenv("CC", "cc")
        assert library.load().answer() == 42
        assert not installed.FOLDER.exists()
        patch.delenv("CC")
        library.load()
    kept = weakref.ref(library._replace(source=None).load())
    gc.collect()
    assert kept().answer() == 42
    monkeypatch.setattr(toolchain, "machine", lambda: "another")
    with pytest.raises(TypeError):
        library._replace(source=None).load()
    # In a package that cannot be written to, it goes to the cache.
    shutil.rmtree(installed.FOLDER)
    installed.FOLDER.touch()
    assert library.load().answer() == 42
