"""`prismo run --report`, in whole processes. `test_report_ledger.py` has what it says of a line."""

import os
import re
import signal
import subprocess
import sys
import textwrap

import pytest

from support import namespace_or_skip, run_python

TITLE = "prismo: where the time went"
SLEEPING = "import time\ndef rest():\n    time.sleep(0.3)\n"


def run(folder, source, *options):
    (folder / "script.py").write_text(textwrap.dedent(source))
    return run_python("-m", "prismo", "run", *options, "script.py", cwd=folder, check=False)


def test_it_follows_the_script_s_own_words_and_changes_nothing_else(tmp_path):
    source = """
        import atexit, gc, hashlib, sys, threading, time
        import numpy as np
        atexit.register(print, "the last words", file=sys.stderr)
        atexit.register(time.sleep, 0.05)  # The main thread has no frame then.
        np.random.seed(1)
        u = np.random.rand(200, 200)
        for step in range(150):
            u[1:-1] += 0.1 * np.sin(u[2:] - 2 * u[1:-1] + u[:-2])
            u /= u[::2, ::3].mean()
        print(hashlib.sha256(u).hexdigest(), threading.active_count(), gc.isenabled())
        print("prismo._run.report" in sys.modules, file=sys.stderr)
    """
    plain, reported = run(tmp_path, source), run(tmp_path, source, "--report")
    assert (plain.returncode, plain.stderr) == (0, "False\nthe last words\n")
    assert (reported.returncode, reported.stdout) == (0, plain.stdout)
    assert reported.stderr.startswith(f"True\nthe last words\n\n{TITLE}\n")
    assert re.search(r"100% .* in all\n", reported.stderr)


@pytest.mark.parametrize(
    ("ending", "status", "words"),
    [
        ("1 / 0", 1, "ZeroDivisionError: division by zero\n"),
        ("import sys; sys.stdout.close(); sys.stderr = None; sys.exit(7)", 7, ""),
    ],
)
def test_it_comes_however_the_script_ends(tmp_path, ending, status, words):
    (tmp_path / "beside.py").write_text(SLEEPING)
    done = run(tmp_path, f"import beside\nbeside.rest()\n{ending}", "--report")
    before, _, report = done.stderr.partition(f"\n{TITLE}")
    assert (done.returncode, done.stdout) == (status, "")
    assert before.endswith(words)
    assert "Why: It is not fused: the file imports nothing that has arrays." in report
    assert re.search(
        r"\nbeside\.py:3  time\.sleep\(0\.3\)\n(.+\n)*    Why: .*\n(.+\n)*    Try: ", report
    )


def test_it_comes_after_ctrl_c(tmp_path):
    source = "import time\nprint('begun', flush=True)\nwhile True: time.sleep(0.05)"
    (tmp_path / "script.py").write_text(source)
    with subprocess.Popen(
        [sys.executable, "-m", "prismo", "run", "--report", tmp_path / "script.py"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert process.stdout.readline() == "begun\n"
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == -signal.SIGINT
    assert f"KeyboardInterrupt\n\n{TITLE}" in errors


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_children_and_workers_do_not_report(tmp_path):
    source = """
        import multiprocessing, os, sys
        if __name__ == "__main__":
            if not os.fork():
                sys.exit(sys.getswitchinterval() < 0.004)
            print(os.wait()[1])
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.map(abs, [-1]))
    """
    done = run(tmp_path, source, "--report")
    assert (done.returncode, done.stdout, done.stderr.count(TITLE)) == (0, "0\n[1]\n", 1)


def test_finalizers_stay_in_the_main_thread_and_settings_stay_the_script_s(tmp_path):
    source = """
        import gc, sys, threading
        class Window:
            def __del__(self):
                threads.add(threading.get_ident())
        threads = set()
        sys.setswitchinterval(0.001)
        for _ in range(200_000):
            window = Window()
            window.itself = window
        print(threads == {threading.get_ident()}, sys.getswitchinterval())
    """
    assert run(tmp_path, source, "--report").stdout == "True 0.001\n"


@pytest.mark.parametrize("target", ["mlx", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_it_names_what_numpy_does_in_a_device_s_place(tmp_path, target):
    namespace_or_skip(target)
    source = """
        import sys
        import numpy as np
        from prismo._run.report.activities import Kind
        from prismo._run.report.ledger import Item
        from prismo._run.report.reasons import reason
        from prismo._run.seen import events
        days = np.busday_count(np.datetime64("2020-01-01") + np.arange(500_000), "2020-01-01")
        for kind in Kind.ROUTE, Kind.TRANSFER:
            print(reason(events.listeners[0].__self__, Item((__file__, 8), kind)).why)
    """
    done = run(tmp_path, source, "--report", "--target", target)
    assert re.fullmatch(r"NumPy does `.+` on the host: .+\n.+ \d+\.\d MB, .+\n", done.stdout), done
    assert TITLE in done.stderr
