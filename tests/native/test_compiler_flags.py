"""Whatever flags CC has or adds, a library is either sound or not used."""

import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from prismo._native import disk_cache, loader, toolchain

from support import run_source

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"),
    reason="these are the flags of gcc and clang on x86-64 Linux",
)

# It is C11 with GNU's extensions, is not C++, and draws warnings, as the real sources do.
SOURCE = """
int answer(int unused) {
    _Alignas(64) int values[2] = {40, 2};
    void *address = values;
    int *restrict first = address, total = 0;
    for (int i = 0; i < 2; i++) total += ({ first[i]; });
    return total;
}
"""

UNSAFE_IN_BOTH = [
    "-ffast-math",
    "-funsafe-math-optimizations",
    "-ffinite-math-only",
    "-fassociative-math -fno-signed-zeros -fno-trapping-math",
    "-freciprocal-math",
    "-fno-signed-zeros",
]
UNSAFE = [
    *((name, flags) for name in ("gcc", "clang") for flags in UNSAFE_IN_BOTH),
    ("gcc", "-fsingle-precision-constant"),
    ("gcc", "-mfpmath=387"),
    ("gcc", "-mfpmath=both"),
    ("clang", "-Ofast"),
    ("clang", "-ffp-model=fast"),
    ("clang", "-fno-honor-nans"),
    ("clang", "-fno-honor-infinities"),
]
HARMLESS = [
    "-fvisibility=hidden",
    "-std=c99 -pedantic-errors",
    "-Werror -Wall -Wextra -pedantic",
    "-flto -static-libgcc",
]


def need(name):
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")


@pytest.fixture
def script(tmp_path):
    """Makes a compiler that puts flags before and after those that it is given."""

    def make(name, before="", after=""):
        need(name)
        path = tmp_path / "wrapper"
        path.write_text(f'#!/bin/sh\nexec {name} {before} "$@" {after}\n')
        path.chmod(0o700)
        return str(path)

    return make


@pytest.fixture
def load(monkeypatch, tmp_path):
    """Loads SOURCE as a new process would, with this CC."""

    def forget():
        toolchain.compiler.cache_clear()
        toolchain._fingerprint.cache_clear()

    def load(command, symbols=("answer",)):
        forget()
        monkeypatch.setenv("CC", command)
        return toolchain.load(SOURCE, symbols)

    monkeypatch.setattr(disk_cache, "location", lambda: tmp_path / "kernels")
    yield load
    forget()


@pytest.mark.parametrize(("name", "flags"), UNSAFE)
def test_unsafe_flags_are_overruled_or_else_the_build_is_refused(name, flags, script, load):
    with pytest.raises(toolchain.CompileError, match=r"its arithmetic|builds code that"):
        load(script(name, after=flags))
    assert not list(disk_cache.location().iterdir())
    assert load(f"{name} {flags}").answer(0) == 42


@pytest.mark.parametrize("name", ["gcc", "clang"])
def test_a_fused_multiply_and_add_is_refused(name, script, load):
    if "fma" not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip("this CPU has no fused multiply-add")
    with pytest.raises(toolchain.CompileError, match="skips roundings"):
        load(script(name, after="-ffp-contract=fast"))


@pytest.mark.parametrize("name", ["gcc", "clang"])
@pytest.mark.parametrize("flags", HARMLESS)
def test_flags_that_change_no_value_may_stand_anywhere(name, flags, script, load):
    assert load(script(name, before=f"-std=c89 {flags}", after=flags)).answer(0) == 42


@pytest.mark.parametrize(
    "command",
    [
        "g++ -std=c++17",
        "clang++ -Werror",
        "c99",
        "gcc -ansi -Ofast -fcx-limited-range",
        "gcc -static -fwhole-program --coverage",
        "gcc -fsanitize=address,undefined",
        "env gcc -pie -fPIE",
    ],
)
def test_other_commands_that_people_keep_in_cc(command, load):
    need(command.removeprefix("env ").split()[0])
    assert load(command).answer(0) == 42


def test_a_library_with_other_vector_instructions_is_refused(script, load):
    if "avx2" not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip("this CPU has no AVX2")
    load(script("gcc"))
    with pytest.raises(toolchain.CompileError, match="other vector instructions"):
        load(script("gcc", after="-mno-avx2"))


def test_a_missing_symbol_is_a_failed_build(load):
    need("gcc")
    with pytest.raises(toolchain.CompileError, match="does not export 'question'"):
        load("gcc", ["answer", "question"])


def test_the_key_covers_the_compiler_behind_a_launcher(script, load):
    load(f"env {script('gcc')}")
    load(f"env {script('gcc', before='-g')}")
    assert len(list(disk_cache.location().glob("*.so"))) == 2


def test_an_unsound_library_in_the_cache_is_replaced(load, monkeypatch, tmp_path):
    need("gcc")
    with monkeypatch.context() as patch:
        # Loading it here would make the system reuse it for the same path.
        patch.setattr(loader, "opened", lambda path, symbols: None)
        load("gcc")
    (cached,) = disk_cache.location().glob("*.so")
    code, built = tmp_path / "unsound.c", tmp_path / "unsound.so"
    code.write_text(loader.PREAMBLE.replace("five / 3", "five / 4") + SOURCE.replace("40", "0"))
    subprocess.run(["gcc", "-shared", "-fPIC", code, "-o", built], check=True)
    unsound = built.read_bytes()
    disk_cache.store(cached.parent, cached.stem, built)
    assert load("gcc").answer(0) == 42
    assert cached.read_bytes() != unsound


PROGRAM = """
    import hashlib, warnings, numpy as np, prismo
    from prismo._fusion.targets.cpu import handover
    from prismo._native import installed
    handover.always_waits, installed.FOLDER = True, installed.Path("/dev/null")
    from prismo._stream import on_numpy

    def formula(x):
        return (x + 1e16) - 1e16, x / 3 * 0.1, x + 0.0, np.isnan(x), x * 0.5

    x = np.tile([1.0, 5.0, -0.0, np.nan, np.inf, 1e-320], 100_000)
    expected = [y.tobytes() for y in formula(x)]
    with warnings.catch_warnings(record=True, action="always") as caught:
        for _ in range(2):
            assert [y.tobytes() for y in prismo.fuse(formula)(x)] == expected
        draw = prismo.random.normal(1000, seed=0, xp="numpy")
    assert [y.tobytes() for y in formula(x)] == expected
    assert np.longdouble(1) + 2.0**-60 > 1
    print(hashlib.sha256(draw).hexdigest(), len(caught), on_numpy.library() is not None)
"""


@pytest.fixture(scope="module")
def digest():
    return run_source(PROGRAM, CC="no-such-compiler").stdout.split()[0]


@pytest.mark.parametrize(
    ("name", "before", "after", "is_used"),
    [
        # The flags at the end link in code that changes the floating-point state.
        ("g++", "-ffast-math -fvisibility=hidden -std=c89 -Wall -Werror", "-Ofast -mpc32", True),
        ("clang", "", "-funsafe-math-optimizations", False),
        ("gcc", "", "-fwhole-program", False),
        ("gcc", "", "-fsanitize=address", False),
    ],
)
def test_results_and_the_process_are_unharmed(
    name, before, after, is_used, script, digest, tmp_path
):
    done = run_source(PROGRAM, CC=script(name, before, after), XDG_CACHE_HOME=str(tmp_path))
    assert done.stdout.split() == [digest, str(int(not is_used)), str(is_used)]
