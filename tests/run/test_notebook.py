"""``%load_ext prismo``, in a real IPython."""

import pytest

from fusing import need_compiler
from running import TARGETS, Project
from support import namespace_or_skip

LOOP = """\
u = np.ones(20_000, dtype=np.int32)
for turn in iter(range(100)):
    v = u * 2 + turn
    u = v % 5
    probe.note({!r}, True)
"""
CELLS = [
    "import numpy as np, probe",
    LOOP.format("before"),
    "%load_ext prismo",
    "import numpy as np",
    LOOP.format("loop") + "int(u[0] + v[0])",
    "%%time\n" + LOOP.format("timed"),
    "def run(u):\n    for _ in iter(range(3)):\n        u = u * 2 + 1\n"
    "        probe.note('function')\n"
    "    return u",
    "int(run(u)[0])",
    "for turn in iter(range(100)):\n    v = u * 2 + turn\n    u = v % 5\n    1 / (50 - turn)",
    "print('interrupted', turn, int(v[0]))",
    "%unload_ext prismo",
    "import numpy as np",
    LOOP.format("after") + "run.__code__.co_names",
]
SESSION = """
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance(colors="nocolor", xmode="Plain")
for cell in {!r}:
    shell.run_cell(cell, store_history=True)
"""


@pytest.mark.parametrize("target", TARGETS)
def test_the_cells_that_follow_are_fused_on_the_default_target(tmp_path, target):
    pytest.importorskip("IPython")
    need_compiler()
    namespace_or_skip(target)
    project = Project(tmp_path)
    project.write({"session.py": SESSION.format(CELLS)})
    done = project.python("session.py", PRISMO_DEVICE=target, IPYTHONDIR=str(tmp_path / "profile"))
    assert done.stderr.count("prismo: ") == done.stderr.count("\n") == (target != "numpy")
    fused = f"kernels {target == 'numpy'}"
    assert project.notes() == {
        "before": "plain True",
        "loop": fused,
        "timed": fused,
        "function": "kernels",
        "after": "plain True",
    }
    u = 1
    for turn in range(100):
        u = (v := u * 2 + turn) % 5
    assert f"Out[5]: {u + v}\n" in done.stdout
    assert f"Out[8]: {8 * u + 7}\n" in done.stdout
    for turn in range(51):
        u = (v := u * 2 + turn) % 5
    assert f"interrupted 50 {v}\n" in done.stdout
    error = done.stdout.partition("Traceback")[2].partition("ZeroDivisionError")[0]
    assert ("1 / (50 - turn)" in error, "prismo" in error) == (True, False)
    assert "'way'" not in done.stdout
