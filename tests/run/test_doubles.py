"""On MLX, floats default to singles. A script that counts on doubles still gets its results."""

from pathlib import Path

import pytest

from running import Project


@pytest.mark.parametrize("name", ["doubles", "extreme", "singles"])
def test_programs_that_count_on_their_precision_are_as_under_python(tmp_path, name):
    pytest.importorskip("scipy")
    source = Path(__file__).with_name(f"{name}_programs.py").read_bytes()
    (project := Project(tmp_path)).write({"programs.py": source})
    assert project.alike("programs.py", "data", target="mlx").returncode == 0


@pytest.mark.parametrize(
    ("statement", "hbar"),
    [
        ("from scipy.constants import hbar, pi", "hbar"),
        ("from scipy import constants", "constants.hbar"),
        ("import scipy.constants as si", "si.hbar"),
        ("import scipy as sp", "sp.constants.hbar"),
    ],
)
def test_elements_do_not_round_imported_constants_away(tmp_path, statement, hbar):
    pytest.importorskip("scipy")
    source = f"""
        import numpy as np
        {statement}
        x = np.linspace(0, 1e-9, 5)
        print(format({hbar} ** 2 / (x[1] - x[0]) ** 2, ".3e"))
    """
    (project := Project(tmp_path)).write({"script.py": source})
    assert project.prismo("script.py", target="mlx").stdout == "1.779e-49\n"


def test_both_kinds_of_singles_are_fused_on_the_device(tmp_path):
    source = """
        import numpy as np
        import prismo

        @prismo.fuse
        def formula(u):
            return np.where(u > 0.5, np.exp(-u), np.sqrt(u) * 2)

        for u in np.ones(50_000, np.float32), np.ones(50_000):
            with prismo.no_host_fallback():
                report, v = str(formula.explain(u)), formula(u)
            print("1 kernel" in report, "break:" in report, v.dtype, v.dtype == float)
        print((v + 1e-300).dtype, (v * 1e-300).dtype, np.finfo(v.dtype).bits)
    """
    (project := Project(tmp_path)).write({"script.py": source})
    lines = ["True False float32 False", "True False float32 True", "float32 float64 32"]
    assert project.prismo("script.py", target="mlx").stdout.splitlines() == lines


@pytest.mark.parametrize(
    "written", ["x.tofile('raw')", "Path('raw').write_bytes(x)", "open('raw', 'wb', 0).write(x)"]
)
def test_the_name_of_a_dtype_describes_the_bytes_that_a_script_takes(tmp_path, written):
    source = f"""
        import json
        from pathlib import Path
        import numpy as np
        for x in np.linspace(0, 1, 5), np.ones(2) * 1j, np.ones(3, "f"):
            names = json.dumps([str(x.dtype), x.dtype.name, f"{{x.dtype}}", "%s" % x.dtype])
            print(names, repr(x.dtype))
            {written}
            print(*(np.frombuffer(Path("raw").read_bytes(), name) for name in json.loads(names)))
    """
    (project := Project(tmp_path)).write({"script.py": source})
    assert project.alike("script.py", target="mlx").returncode == 0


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
