import re
import runpy
from collections import Counter
from functools import partial

import pytest

import prismo

from fusing import breaks, launches, need_compiler
from support import ROOT, assert_same, namespace_or_skip, run_python

FDTD = ROOT / "docs" / "examples" / "fdtd.py"
SPOTS = FDTD.with_name("spots.py")
DIGITS = FDTD.with_name("digits.py")


def resonance(*arguments):
    output = run_python(FDTD, *arguments).stdout
    assert re.search(r"device: +(cpu|mps:0|cuda:\d|rocm:\d)", output)
    assert re.search(r"\d cell updates per second", output)
    return float(re.search(r"resonance: (\S+) GHz", output)[1])


@pytest.mark.parametrize("target", ["mlx", "strict", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_the_cavity_rings_at_one_frequency_on_every_backend(target):
    namespace_or_skip(target)
    found = resonance("--target", target, "--size", 12)
    assert found == resonance("--target", "numpy", "--size", 12)
    # TM110 of a box with sides of 10 cm and 7.5 cm.
    assert found == pytest.approx(0.299792458 / 2 * (0.1**-2 + 0.075**-2) ** 0.5, rel=0.01)


def test_the_cavity_rings_alike_in_fused_cuda_kernels(activity, monkeypatch, capsys):
    monkeypatch.setattr(prismo, "fuse", partial(prismo.fuse, min_size=0))
    monkeypatch.setattr("sys.argv", [FDTD.name, "--target", "cuda", "--size", "8"])
    runpy.run_path(str(FDTD), run_name="__main__")
    output = capsys.readouterr().out
    assert "cuda:0" in output
    assert f"resonance: {resonance('--target', 'numpy', '--size', 8):.4f} GHz" in output
    launched = Counter(launch.name for launch in activity.launches)
    assert launched["kernel"] >= int(re.search(r"(\d+) steps", output)[1])
    assert not any("subtract" in name and count > 5 for name, count in launched.items())


@pytest.mark.parametrize("target", ["numpy", "mlx", "strict"])
def test_absorbing_walls_end_the_ringing(target):
    def ringing(*options):
        output = run_python(FDTD, "--target", target, "--size", 10, *options).stdout
        return float(re.search(r"ringing: +(\S+)", output)[1])

    namespace_or_skip(target)
    assert ringing("--absorbing") < 1e-3 < 0.1 < ringing()


@pytest.mark.parametrize("absorbing", [False, True])
def test_the_cavity_s_whole_step_is_fused_and_gives_the_same_bits(absorbing, monkeypatch):
    need_compiler()
    example, xp = runpy.run_path(str(FDTD)), prismo.namespace("numpy")

    def cavity():
        source, probe = example["Pulse"]((9, 9, 5), 2), example["Probe"](xp, (11, 9, 6), 21)
        made = example["Cavity"](xp, (40, 30, 20), source, probe, absorbing)
        made.run(20)
        return made

    fused = cavity()
    report = fused.step.explain()
    assert launches(report)
    assert not breaks(report)
    monkeypatch.setenv("PRISMO_FUSE", "0")
    plain = cavity()
    plain.step()
    assert plain.monitor.record.any()
    assert_same((fused.ez, fused.monitor.record), (plain.ez, plain.monitor.record))


def test_the_cavity_is_drawn(tmp_path):
    pytest.importorskip("matplotlib")
    resonance("--size", 8, "--plot", tmp_path / "a cavity.PNG")
    assert (tmp_path / "a cavity.PNG").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("target", ["auto", "mlx", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_the_plain_script_gives_its_own_answer_under_prismo_run(target, tmp_path):
    def concentrations(*command, plot=()):
        output = run_python(*command, SPOTS, "--size", 96, "--steps", 100, *plot).stdout
        return [*map(float, re.search(r"concentrations: (\S+) and (\S+)", output).groups())]

    namespace_or_skip(target)
    pytest.importorskip("matplotlib")
    assert "prismo" not in SPOTS.read_text(encoding="utf-8")
    picture = tmp_path / "spots.png"
    found = concentrations("-m", "prismo", "run", "--target", target, plot=("--plot", picture))
    assert found == pytest.approx(concentrations(), abs=2e-5)
    assert picture.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("target", ["numpy", "mlx", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_the_network_reads_95_percent_of_the_held_out_digits(target):
    xp = namespace_or_skip(target)
    pytest.importorskip("sklearn")
    output = run_python(DIGITS, "--target", target).stdout
    assert xp.__name__ in output
    right, total = map(int, re.search(r"(\d+) of (\d+) held-out", output).groups())
    assert right >= 0.95 * total > 400


@pytest.mark.parametrize(
    ("script", "arguments", "message"),
    [
        (FDTD, ["--size", "3"], "at least 8"),
        (FDTD, ["--target", "metl"], "valid forms"),
        (FDTD, ["--target", "cuda:99"], "no CUDA device 99"),
        (FDTD, ["--plot", "no/such/folder.png"], "--plot"),
        (FDTD, ["--plot", "cavity.txt"], "--plot"),
        (DIGITS, ["--epochs", "0"], "at least 1"),
        (DIGITS, ["--seed", "-1"], "seed must be"),
        (DIGITS, ["--target", "metl"], "valid forms"),
    ],
)
def test_bad_arguments_are_refused_before_the_run(script, arguments, message):
    done = run_python(script, *arguments, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
