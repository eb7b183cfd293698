"""On MLX, floats default to singles. A script that counts on doubles still gets its results."""

from pathlib import Path

import pytest

from running import Project

PROGRAMS = Path(__file__).with_name("doubles_programs.py")


def test_solvers_bytes_and_conversions_are_as_under_python(tmp_path):
    pytest.importorskip("scipy")
    (project := Project(tmp_path)).write({"programs.py": PROGRAMS.read_bytes()})
    assert project.alike("programs.py", "data", target="mlx").returncode == 0


@pytest.mark.parametrize("singles", ["np.ones(2, 'f4')", "np.load('saved.npy')"])
def test_singles_that_a_script_means_stay_singles(tmp_path, singles):
    source = f"""
        import numpy as np
        a = {singles}
        np.asarray(a, float)[0] = 5
        print(a, a.dtype, len(a.tobytes()), a.view(np.int32))
    """
    (project := Project(tmp_path)).write({"script.py": source})
    project.python("-c", "import numpy; numpy.save('saved', numpy.ones(2, 'f'))")
    assert project.alike("script.py", target="mlx").returncode == 0
