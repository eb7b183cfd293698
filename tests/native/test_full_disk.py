"""A kernel is built wherever there is room."""

import errno
import shlex
import sys
import tempfile

import pytest

from prismo._native import disk_cache, toolchain

from fusing import need_compiler

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="no kernels are built on Windows")

SOURCE = "int answer(void) { return 42; }"
PLACES = ["cache", "temporary", "memory"]


@pytest.fixture
def fill(monkeypatch, tmp_path):
    """Makes one step of a build fail in the folders that are named."""
    need_compiler()
    for place in PLACES:
        (tmp_path / place).mkdir()
    monkeypatch.setattr(disk_cache, "location", lambda: tmp_path / "cache" / "kernels")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    monkeypatch.setattr(toolchain, "MEMORY_FOLDER", tmp_path / "memory")

    def fill(step, places):
        full = tuple(str(tmp_path / place) for place in places)
        if step == "compiler":
            patterns = "|".join(f"*{shlex.quote(folder)}*" for folder in full)
            script = f'case "$TMPDIR $*" in {patterns}) echo No space left >&2; exit 1;; esac'
            command = ("/bin/sh", "-c", f'{script}; exec "$@"', "sh", *toolchain.compiler())
            monkeypatch.setattr(toolchain, "compiler", lambda: command)
            monkeypatch.setattr(toolchain, "_fingerprint", lambda: "a full disk")
            return
        module = "os" if step == "mkdir" else "pathlib.Path"
        real = getattr(toolchain.os if step == "mkdir" else toolchain.Path, step)

        def refusing(path, *args, **options):
            if str(path).startswith(full):
                raise OSError(errno.ENOSPC, "No space left")
            return real(path, *args, **options)

        monkeypatch.setattr(f"{module}.{step}", refusing)

    return fill


@pytest.mark.parametrize("step", ["mkdir", "write_text", "compiler", "write_bytes", "replace"])
@pytest.mark.parametrize("full", [["cache", "memory"], ["cache", "temporary"]])
def test_with_no_room_in_the_cache_a_kernel_runs_and_leaves_nothing(step, full, fill, tmp_path):
    fill(step, full)
    assert toolchain.load(SOURCE).answer() == 42
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.mark.parametrize("step", ["mkdir", "compiler"])
def test_room_in_the_cache_is_enough(step, fill):
    fill(step, ["temporary", "memory"])
    assert toolchain.load(SOURCE).answer() == 42
    assert len(list(disk_cache.location().glob("*.so"))) == 1


@pytest.mark.parametrize("step", ["mkdir", "write_text", "compiler"])
def test_with_no_room_anywhere_the_error_says_so(step, fill):
    fill(step, PLACES)
    with pytest.raises(toolchain.CompileError, match="No space left"):
        toolchain.load(SOURCE)
