"""The compiler, the disk cache and the threads, each in processes of their own.

These build all that they need, and wait for it. `test_background.py` has the usual way.
"""

import os
import shlex
import shutil
import stat
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

from prismo._native import disk_cache, toolchain
from prismo._native import pool as _pool

from fusing import need_compiler
from support import run_source

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these use Linux's own variables")

START = """
import numpy as np, prismo
from prismo._fusion.targets.cpu import handover
from prismo._native import installed
handover.always_waits, installed.FOLDER = True, installed.Path("/dev/null")
f = prismo.fuse(lambda x: x * 2 + 1)
def check():
    x = np.arange(3_000_000.0)
    assert np.array_equal(f(x), x * 2 + 1)
"""


@pytest.fixture
def machine(tmp_path):
    """Runs a program with a new cache, and a compiler that counts its calls."""
    need_compiler()
    log, compiler = tmp_path / "log", tmp_path / "odd; name" / "cc"
    compiler.parent.mkdir()
    compiler.write_text(f'#!/bin/sh\necho >> "{log}"\nexec {shlex.join(toolchain.compiler())} "$@"')
    compiler.chmod(0o700)

    def run(source="check()", **variables):
        log.write_text("")
        own = {"XDG_CACHE_HOME": str(tmp_path / "$(my cache)"), "CC": shlex.quote(str(compiler))}
        run_source(
            START + textwrap.dedent(source), **(own | {"PYTHONWARNINGS": "error"} | variables)
        )
        return log.read_text().count("\n")

    run.folder = tmp_path / "$(my cache)" / "prismo" / "kernels"
    return run


def test_a_second_process_compiles_nothing_unless_a_file_is_damaged(machine):
    assert machine() == 3  # The kernel, the loops around it, and the thread pool.
    assert machine() == 0
    assert stat.S_IMODE(machine.folder.stat().st_mode) == 0o700
    for library in machine.folder.glob("*.so"):
        os.truncate(library, library.stat().st_size // 2)
    assert machine() == 3
    assert machine() == 0


def test_processes_that_race(machine):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(machine, ["check()"] * 3))
    assert sorted(file.suffix for file in machine.folder.iterdir()) == [".sha256"] * 3 + [".so"] * 3
    assert machine() == 0


def test_a_cache_that_cannot_be_made_or_written(machine, tmp_path):
    (tmp_path / "file").touch()
    assert machine(XDG_CACHE_HOME=str(tmp_path / "file")) == 3
    # Permissions would not stop the superuser.
    refuse = """
        import os, sys
        def refuse(event, args):
            if event == "tempfile.mkdtemp" and "my cache" in args[0]:
                raise PermissionError(args[0])
        sys.addaudithook(refuse)
        check()
    """
    assert machine(refuse) == 3
    assert not list(machine.folder.iterdir())


def test_a_folder_that_others_can_write_to_is_not_used(machine):
    machine.folder.mkdir(parents=True)
    machine.folder.chmod(0o777)
    assert machine() == 3
    assert not list(machine.folder.iterdir())


def test_the_key_covers_the_compiler_the_flags_and_the_cpu(monkeypatch):
    need_compiler()
    seen, command = {toolchain._fingerprint.__wrapped__()}, toolchain.compiler()
    for owner, name, value in [
        (toolchain, "compiler", lambda: (*command, "-g")),
        (toolchain, "FLAGS", ("-O1",)),
        (toolchain, "machine", toolchain.machine.__wrapped__),
        (toolchain.Path, "read_text", lambda path: "flags : sse2"),
    ]:
        monkeypatch.setattr(owner, name, value)
        seen.add(toolchain._fingerprint.__wrapped__())
    assert len(seen) == 4


def test_the_cache_drops_its_oldest_files(monkeypatch, tmp_path):
    monkeypatch.setattr(disk_cache, "MAX_LIBRARIES", 8)
    (scratch := tmp_path / "scratch").mkdir()
    for n in range(20):
        (built := scratch / "kernel.so").write_text(str(n))
        os.utime(built, (n, n))
        disk_cache.store(tmp_path, str(n), built)
        assert disk_cache.find(tmp_path, "0")  # In use, so it stays.
    kept = {int(file.stem) for file in tmp_path.glob("*.so")}
    assert len(kept) <= 8
    assert kept > {0, 18, 19}


@pytest.mark.parametrize("variables", [{"PATH": "", "CC": ""}, {"CC": "false"}, {"CC": "nothing"}])
def test_with_no_compiler_it_runs_eagerly_and_warns_once(variables, tmp_path):
    source = """
        import warnings
        with warnings.catch_warnings(record=True, action="always") as caught:
            check(), check()
        assert [w.filename for w in caught] == ["<source>"], caught
        assert "eagerly" in str(caught[0].message)
        assert "bypass" in f.explain(np.ones(1_000_000))
    """
    run_source(START + textwrap.dedent(source), XDG_CACHE_HOME=str(tmp_path), **variables)


def test_a_compiler_that_fails_later_costs_only_speed(machine):
    machine("""
        import pytest
        from prismo._native import toolchain
        check()
        toolchain.FLAGS = ("--nonsense",)
        x = np.arange(1_000_000.0)
        with pytest.warns(RuntimeWarning, match="nonsense"):
            assert np.array_equal(prismo.fuse(lambda x: x * x - x)(x), x * x - x)
    """)


def test_threads_follow_the_environment_and_survive_a_fork(machine):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("this needs two CPUs")
    machine(
        """
        import os, psutil
        def started():
            before = psutil.Process().num_threads()
            check()
            return psutil.Process().num_threads() - before
        os.environ["OMP_NUM_THREADS"] = "1"
        assert started() == 0
        os.environ["OMP_NUM_THREADS"] = "2"
        cpus = os.sched_getaffinity(0)
        os.sched_setaffinity(0, [min(cpus)])
        assert started() == 0
        os.sched_setaffinity(0, cpus)
        assert started() == 1
        if not (child := os.fork()):
            os._exit(started() != 1)
        assert os.waitpid(child, 0)[1] == 0
        check()
    """,
        OPENBLAS_NUM_THREADS="1",
    )


COUNTER = """
void count(int *runs, long long number) {
    for (volatile int turn = 0; turn < 2000; turn++) continue;
    runs[number]++;
}
"""


@pytest.mark.parametrize("threads", [2, 9])
def test_each_task_runs_once_however_the_threads_wait_and_then_they_rest(machine, threads):
    machine(
        f"""
        import ctypes, time
        from prismo._native import pool, toolchain
        library, runs = toolchain.load({COUNTER!r}, ["count"]), (ctypes.c_int * 40)()
        for job in range(1, 3001):
            pool.library().run_tasks(library.count, runs, len(runs), {threads})
            assert set(runs) == {{job}}
            if job % 50 == 0:
                time.sleep(0.002)  # Longer than a thread spins.
        time.sleep(0.05)
        before = time.process_time()
        time.sleep(0.3)
        assert time.process_time() - before < 0.05
    """,
        OPENBLAS_NUM_THREADS="1",
    )


def test_a_library_is_unloaded_once_nothing_refers_to_it(machine):
    machine(f"""
        import gc, pathlib
        from prismo._native import toolchain
        def mapped():
            return pathlib.Path("/proc/self/maps").read_text().count("/prismo/kernels/")
        library = toolchain.load({COUNTER!r}, ["count"])
        assert mapped()
        del library
        gc.collect()
        assert not mapped()
    """)


@pytest.mark.parametrize(("text", "count"), [(" 1 ", 1), ("1,4", 1), ("0", 3), ("x", 3), ("9", 3)])
def test_the_forms_of_omp_num_threads(text, count, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", text)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 1, 2})
    assert _pool.thread_count() == count


def test_clang_builds_the_pool_too(machine):
    if not shutil.which("clang"):
        pytest.skip("clang is not installed")
    machine(CC="clang -Werror")
    assert len(list(machine.folder.glob("*.so"))) == 3
