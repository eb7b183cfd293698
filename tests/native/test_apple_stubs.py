"""Finding a compiler on a mock of a Mac, whose stubs would offer to install Xcode's tools."""

import platform
import sys

import pytest

from prismo._native import compiler

from support import run_source

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the mocks are shell scripts")


def program(path, body=""):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o700)
    return str(path)


@pytest.fixture
def mac(monkeypatch, tmp_path):
    """Gives the compiler for a value of CC. The path is the folders first, system and last."""
    system, dialog = tmp_path / "system", tmp_path / "dialog"
    for name in ("cc", "gcc", "clang", "g++", "xcrun"):
        program(system / name, f': > "{dialog}"; exit 1')
    program(system / "xcode-select", "exit 2")
    program(system / "env")
    (tmp_path / "first").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path / 'first'}:{system}:{tmp_path / 'last'}")
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setattr(compiler, "APPLE_FOLDER", str(system))
    monkeypatch.setattr(compiler, "_has_xcode_tools", compiler._has_xcode_tools.__wrapped__)

    def find(command=""):
        monkeypatch.setenv("CC", command.format(system=system))
        return compiler.compiler.__wrapped__()

    yield find
    assert not dialog.exists()


@pytest.mark.parametrize("command", ["", "gcc -O2", "g++", "{system}/cc", "env cc", "xcrun clang"])
def test_a_stub_is_no_compiler(command, mac):
    with pytest.raises(compiler.CompileError, match="xcode-select --install"):
        mac(command)


@pytest.mark.parametrize("target", ["system/clang", "ccache"])
def test_nor_is_a_link_that_leads_to_one(target, mac, tmp_path):
    program(tmp_path / "ccache")
    (tmp_path / "first" / "cc").symlink_to(tmp_path / target)
    with pytest.raises(compiler.CompileError, match="xcode-select --install"):
        mac()


@pytest.mark.parametrize("folder", ["first", "last"])
def test_a_real_compiler_anywhere_on_the_path_is_used(folder, mac, tmp_path):
    clang = program(tmp_path / folder / "clang")
    assert mac() == mac("clang") == mac(clang) == (clang,)
    launcher, name = mac("env clang")
    assert launcher == str(tmp_path / "system" / "env")
    assert name == ("clang" if folder == "first" else clang)


def test_the_stubs_are_used_while_the_tools_are_there(mac, tmp_path):
    (tools := tmp_path / "tools").mkdir()
    program(tmp_path / "system" / "xcode-select", f'echo "{tools}"')
    assert mac() == (str(tmp_path / "system" / "cc"),)
    tools.rmdir()
    with pytest.raises(compiler.CompileError, match="xcode-select --install"):
        mac()


@pytest.mark.usefixtures("mac")
def test_fuse_warns_once_and_nothing_else_runs_a_stub(tmp_path):
    source = f"""
        import platform, warnings, numpy as np, prismo
        from prismo._fusion import toolchain_summary
        from prismo._native import compiler

        platform.system = lambda: "Darwin"
        compiler.APPLE_FOLDER = {str(tmp_path / "system")!r}
        f, x = prismo.fuse(lambda x: x * 2 + 1), np.arange(1_000_000.0)
        with warnings.catch_warnings(record=True, action="always") as caught:
            assert np.array_equal(f(x), x * 2 + 1) and np.array_equal(f(x), x * 2 + 1)
            prismo.random.normal(1000, seed=0, xp="numpy")
        (warning,) = caught
        assert "xcode-select --install" in str(warning.message)
        assert toolchain_summary()["compiler"] is None
    """
    run_source(source, CC="", XDG_CACHE_HOME=str(tmp_path))
