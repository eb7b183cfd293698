"""The benchmark of whole scripts has to notice a script that behaves differently."""

import numpy as np
import pytest

import scripts
from support import ROOT, run_python

SOURCES = {
    "same": "import numpy as np; print(np.random.rand()); np.save('x', np.random.rand(3))",
    "status": "sys.exit(3 * other)",
    "printed": "print(1 + 1e-15 * other)",
    "saved": "import numpy as np; np.save('x', [1, 1 + 1e-6 * other])",
    "plotted": "import matplotlib.pyplot as plt; plt.plot([1, 2 + other])",
}


def test_it_compares_the_status_the_output_the_files_and_the_figures(tmp_path):
    for name, source in SOURCES.items():
        (tmp_path / f"{name}.py").write_text(
            f"import sys; other = 'prismo' in sys.modules\n{source}"
        )
    tables = (f"[{name}]\nfolder = '.'\nscript = '{name}.py'\nseed = true" for name in SOURCES)
    (tmp_path / "scripts.toml").write_text("\n".join(tables))
    done = run_python(ROOT / "tests/benchmarks/scripts.py", tmp_path, "--rounds", 0, check=False)
    assert [" ".join(row.split()) for row in done.stdout.splitlines()[1:]] == [
        "same the same (status 0, 1 lines, 1 arrays)",
        "status status 3 for 0:",
        "printed differs in the output, with '1.000000000000001' for '1.0'",
        "saved differs by 1e-06 in array 1 of x.npy",
        "plotted differs by 5e-01 in array 2 of plot 1 (figure 1)",
    ]
    assert done.returncode == 1
    assert not list(tmp_path.glob("*.npy"))


@pytest.mark.parametrize(
    ("actual", "expected", "distance"),
    [
        ("E = 0.125", "E = 0.126", 0),
        ("[ 1.5 -2.5 ]", "[1.50000001 -2.5]", 1e-8),
        ("step 1000: 2.000000", "step 1000: 2.500000", 0.2),
        ("7 cycles", "8 cycles", 1),
        ("E = nan", "E = 0.126", np.inf),
    ],
)
def test_printed_numbers_may_differ_by_their_rounding(actual, expected, distance):
    assert scripts.line_distance(actual, expected) == pytest.approx(distance, rel=1e-4, abs=1e-8)
