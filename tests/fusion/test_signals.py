"""A signal's handler finds a state that the plain function could be in, and loses no write."""

import gc
import os
import random
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import prismo
from prismo._fusion.targets.cpu import launcher

from fusing import assert_identical, launches, need_compiler, ramp

pytestmark = [
    pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="it needs an interval timer"),
    # With warnings as errors, each side effect would finish the pending work anyway.
    pytest.mark.filterwarnings("default::RuntimeWarning"),
]
fuse = prismo.fuse(min_size=0)


@pytest.fixture(autouse=True)
def _alone(monkeypatch):
    need_compiler()
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("only the main thread gets signals")
    monkeypatch.setattr(threading, "active_count", lambda: 1)
    before = signal.getsignal(signal.SIGALRM), signal.getsignal(signal.SIGINT)
    yield
    # A handler that is already due could start the timer again, whose signal would end the process.
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, before[0])
    assert signal.getsignal(signal.SIGINT) is before[1]
    assert gc.isenabled()


class Model:
    def __init__(self):
        self.u, self.v, self.step = np.zeros(300), np.zeros(300), 0
        self.log, self.counter = [], np.zeros(1, object)

    def count(self):
        return self.step + len(self.log) + self.counter[0]

    def by_attribute(self, turns):
        for _ in range(turns):
            self.u += 1
            self.v[1:] = self.u[:-1] * 1
            self.step += 1

    def by_list(self, turns):
        while turns := turns - 1:
            self.u = self.u + 1
            self.v[1:] = self.u[:-1]
            self.log.append(0)

    def by_array(self, turns):
        for _ in [0] * turns:
            self.u[:] = (self.u[::-1] + 2) - 1
            self.v[1:] = self.u[1:]
            self.counter[0] += 1

    def by_variable(self, turns):
        done = 0
        try:
            for _ in range(turns):
                self.u += 1
                self.v[1:] = self.u[1:]
                done += 1
        finally:
            self.step += done

    def without_a_loop(self, turns):
        self.u += 1
        self.v[1:] = self.u[1:]
        self.step += 1

    def is_consistent(self):
        u, v, count = np.unique(self.u), np.unique(self.v[1:]), self.count()
        return len(u) == len(v) == 1 and count <= v[0] <= u[0] <= count + 1


LOOPS = ["by_attribute", "by_list", "by_array", "without_a_loop"]


@pytest.mark.parametrize("name", LOOPS)
def test_a_handler_sees_the_field_and_its_counter_agree(name):
    model, seen, step = Model(), [], fuse(getattr(Model, name))
    assert launches(step.explain(model, 200))

    def handle(*_):
        seen.append(model.is_consistent())
        signal.setitimer(signal.ITIMER_REAL, 0.0005)

    signal.signal(signal.SIGALRM, handle)
    handle()
    while len(seen) < 200:
        step(model, 200)
    assert all(seen)


@pytest.mark.parametrize("name", [*LOOPS, "by_variable"])
def test_an_interrupt_at_any_time_loses_no_finished_write(name):
    step, rng = fuse(getattr(Model, name)), random.Random(0)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    step(Model(), 200)
    for _ in range(300):
        model = Model()
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            signal.setitimer(signal.ITIMER_REAL, rng.uniform(1e-5, 2e-3))
            while True:
                step(model, 10**4)
        assert model.is_consistent()
    assert signal.getsignal(signal.SIGALRM) is signal.default_int_handler


def test_an_interrupt_leaves_a_call_with_no_other_effect_done_or_not_begun():
    @fuse
    def step(u, v):
        u[1:] += 1
        v[:] = u[::-1] * 2 - u[::-1]

    signal.signal(signal.SIGALRM, signal.default_int_handler)
    u, v, rng = np.zeros(300), np.zeros(300), random.Random(0)
    for _ in range(1000):
        u[:] = v[:] = 0
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            signal.setitimer(signal.ITIMER_REAL, rng.uniform(1e-5, 3e-4))
            while True:
                step(u, v)
        assert np.ptp(u[1:]) == np.ptp(v[:-1]) == 0
        assert u[1] - v[0] in (0, 1)


@pytest.mark.parametrize("min_size", [0, None])
def test_a_handler_s_exception_is_never_swallowed(min_size):
    def handle(*_):
        raised.append(True)
        raise TimeoutError

    f, x = prismo.fuse(lambda x, c: (x[1:] * c + 1) * x[:-1], min_size=min_size), ramp()
    f(x, 2.0)
    signal.signal(signal.SIGALRM, handle)
    for n in range(500):
        raised = []
        with pytest.raises(TimeoutError):  # noqa: PT012
            signal.setitimer(signal.ITIMER_REAL, 1e-5 + n * 1e-7)
            while not raised:
                f(x, 2.0)


def test_a_wait_is_interrupted_and_other_code_sees_the_user_s_handlers():
    def handle(*_):
        raise TimeoutError

    @fuse
    def f(model, seen):
        model.by_attribute(3)
        seen.append(signal.signal(signal.SIGALRM, handle))
        seen.append(signal.getsignal(signal.SIGINT))
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        model.by_attribute(10**9 if seen[0] is handle else 3)
        time.sleep(600)

    signal.signal(signal.SIGALRM, signal.SIG_IGN)
    for before in (signal.SIG_IGN, handle):
        with pytest.raises(TimeoutError):
            f(model := Model(), seen := [])
        assert seen == [before, signal.getsignal(signal.SIGINT)]
        assert model.is_consistent()


def test_ctrl_c_ends_the_wait_for_a_compiler(monkeypatch):
    def slow(program):
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(600)

    monkeypatch.setattr(launcher, "_compiled", slow)
    previous, model = signal.signal(signal.SIGINT, signal.default_int_handler), Model()
    try:
        with pytest.raises(KeyboardInterrupt):
            fuse(Model.without_a_loop)(model, 1)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert (model.u[0], model.v[1], model.step) == (1, 1, 1)


def test_a_handler_written_in_c_stays_in_place(tmp_path):
    (script := tmp_path / "script.py").write_text("""
import faulthandler, signal, numpy as np, prismo
signal.signal(signal.SIGUSR1, lambda *_: print("handled"))
faulthandler.register(signal.SIGUSR1, chain=True)
@prismo.fuse(min_size=0)
def f(x):
    for _ in range(3):
        x += 1
f(np.ones(3))
signal.raise_signal(signal.SIGUSR1)
""")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert ("most recent call first" in done.stderr, done.stdout) == (True, "handled\n")


def test_the_collector_s_finalizers_see_finished_work():
    model, seen = Model(), []

    class Cycle:
        def __init__(self):
            self.me = self

        def __del__(self):
            seen.append(model.is_consistent())
            len(seen) < 50 and Cycle()

    step, thresholds = fuse(Model.by_attribute), gc.get_threshold()
    Cycle()
    gc.set_threshold(5, 1, 1)
    try:
        while len(seen) < 50:
            step(model, 100)
            gc.collect()
    finally:
        gc.set_threshold(*thresholds)
    assert all(seen)
    assert_identical(fuse(lambda x: x + 1)(ramp()), ramp() + 1)


class Log(list):
    def note(self):
        self.append("cleaned up")


def with_finally(u, log):
    try:
        u[1:] = u[1:] * 2 + 1
    finally:
        log.note()


def with_except(u, log):
    try:
        u[1:] = u[1:] * 2 + 1
    except KeyboardInterrupt:
        log.note()
        raise


def with_a_narrow_except(u, log):
    try:
        u[1:] = u[1:] * 2 + 1
        float(u[1:].sum())
    except ValueError:
        log.note()
        raise


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (with_finally, TimeoutError),
        (with_except, KeyboardInterrupt),
        (with_a_narrow_except, ValueError),
    ],
)
def test_a_signal_during_a_try_block_s_work_is_raised_inside_it(function, error, monkeypatch):
    def handle(*_):
        raise error

    def interrupted(*args, run=launcher.Compiled.run):
        signal.raise_signal(signal.SIGALRM)
        return run(*args)

    step, u, log = fuse(function), np.zeros(300), Log()
    step(np.zeros(300), Log())
    signal.signal(signal.SIGALRM, handle)
    monkeypatch.setattr(launcher.Compiled, "run", interrupted)
    with pytest.raises(error):
        step(u, log)
    assert (log, u.sum()) == (["cleaned up"], 299)
