"""A function whose source is not to be had is simply called."""

import importlib.util
import sys
import textwrap

import numpy as np
import pytest

import prismo

from fusing import assert_identical, breaks, compare, launches, need_compiler, ramp
from support import run_python

fuse = prismo.fuse(min_size=0)
MODEL = """
    def doubled(u):
        return u * 2

    def step(self, u):
        u += doubled(u) + 1
        return self.u.sum()
"""


@pytest.fixture(autouse=True)
def _compiler():
    need_compiler()


def made(text, **scope):
    exec(text, scope)
    return scope["f"]


def imported(path, text):
    path.write_text(textwrap.dedent(text))
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


class Holder:
    def __init__(self):
        self.u = ramp()


def test_the_report_says_why():
    f = fuse(made("def f(x): return x * 2 + 1"))
    report = f.explain(ramp())
    assert launches(report) == 0
    assert "source is not available" in breaks(report)[0]
    assert_identical(f(ramp()), 2 * ramp() + 1)


def test_it_gets_and_leaves_real_arrays():
    history, rows = [], ramp(50, 3)
    text = "def f(x):\n history.append(x * 2 + 1)\n np.random.default_rng(0).shuffle(x)"
    fuse(made(text, history=history, np=np))(rows)
    assert_identical(history, [ramp(50, 3) * 2 + 1])
    assert_identical(rows, np.random.default_rng(0).permutation(ramp(50, 3)))


def test_a_script_from_standard_input():
    script = """
        import numpy as np, prismo
        field = np.ones(200_000)
        @prismo.fuse
        def f(x):
            y = x * 2 + 1
            field[:] = 0
            return y
        print(f(field).min())
    """
    assert run_python("-", input=textwrap.dedent(script)).stdout.strip() == "3.0"


@pytest.mark.skipif(sys.version_info < (3, 13), reason="older prompts keep no source")
def test_a_function_typed_at_the_prompt_is_fused():
    typed = "import numpy, prismo\n@prismo.fuse\ndef f(x): return x * 2 + x * x\n\n"
    done = run_python("-i", input=typed + "print(f.explain(numpy.ones(200_000)))\n")
    assert "3 operations fused" in done.stdout


@pytest.mark.parametrize("edit", ["comment", "formula", "removal"])
def test_the_source_is_taken_at_decoration(edit, tmp_path):
    step = fuse(imported(path := tmp_path / "model.py", MODEL).step)
    if edit == "removal":
        path.unlink()
    else:
        text = path.read_text()
        path.write_text(f"# New.\n{text}" if edit == "comment" else text.replace("2", "30"))
    holder = Holder()
    report = step.explain(holder, holder.u)
    assert (report.report.operations, breaks(report)) == (4, [])
    assert step(holder, holder.u) == (9 * ramp() + 4).sum()


@pytest.mark.parametrize("edit", [lambda text: f"# New.\n{text}", lambda t: t.replace("1", "7")])
def test_a_file_that_was_edited_before_the_decoration_is_not_believed(edit, tmp_path):
    module, holder = imported(path := tmp_path / "edited.py", MODEL), Holder()
    path.write_text(edit(path.read_text()))
    assert fuse(module.step)(holder, holder.u) == (3 * ramp() + 1).sum()


@pytest.mark.parametrize(
    "body", ["outside[0] = 7", "assert type(x) is np.ndarray", "x += len(bytes(x))"]
)
def test_a_helper_gets_real_arrays(body):
    def f(x):
        helper = made(f"def f(x):\n x += 1\n {body}\n x *= 2", np=np, outside=x)
        x -= 3
        helper(x)
        return x + 1

    assert breaks(compare(f, lambda: [ramp()]))
