"""The work that a fused function does only once, by counts."""

import runpy
import sys

import numpy as np
import pytest

import prismo
from prismo._fusion.capture import source
from prismo._fusion.capture.frames import HOOKS

from fusing import need_compiler
from support import run_source


def test_a_call_on_numpy_imports_no_large_package():
    need_compiler()
    run_source("""
        import sys, numpy as np, prismo

        @prismo.fuse
        def f(x, n):
            x[x > 0] = np.exp(x[x > 0])
            return x.sum(), n**n

        f(np.linspace(-1, 1, 20_000), np.ones(20_000, int))
        assert not {"array_api_compat.numpy", "psutil"} & {*sys.modules}
    """)


@pytest.mark.parametrize("module", ["array_api_compat.numpy", "prismo.namespaces.numpy"])
def test_a_namespace_that_is_imported_during_a_call_is_fused(module):
    need_compiler()
    run_source(f"""
        import numpy as np, prismo

        @prismo.fuse
        def f(x):
            import {module} as xp

            return xp.clip(x * 2, 1, 3) + xp.ones(x.shape)

        report = f.explain(np.ones(20_000)).report
        assert report.operations == 4 and not report.breaks, report
    """)


LONG_FILE = """\
import functools
from numpy import (
    fft,
)
import numpy as np
{padding}
def plain(x):
    return np.sqrt(x * 2) + 1

class Plate:
    __rate = 2

    @functools.wraps(plain)
    def method(self, x):
        # A comment.

        return super().__getattribute__("twice")(np.sqrt(x * self.__rate)) + (
            1
        )

    def twice(self, x):
        text = '''
at the margin'''
        return x

if True:
    def indented(x):
        return np.sqrt(x * 2) + 1

def late(x):
    return numpy.sqrt(x * 2) + 1

import numpy
"""


@pytest.mark.usefixtures("as_bytecode")
@pytest.mark.parametrize(
    ("name", "is_parsed_alone"),
    [("plain", True), ("Plate().method", True), ("indented", False), ("late", False)],
)
def test_a_function_in_a_long_file(name, is_parsed_alone, tmp_path, monkeypatch):
    (path := tmp_path / "long.py").write_text(LONG_FILE.format(padding="padding = 0\n" * 200))
    f, parsed, x = eval(name, runpy.run_path(str(path))), [], np.arange(20_000.0)
    parse = source._parsed
    monkeypatch.setattr(source, "_parsed", lambda text: parsed.append(text) or parse(text))
    assert prismo.fuse(f).explain(x).report.operations == 3
    assert np.array_equal(prismo.fuse(f)(x), f(x))
    assert all("padding" not in text for text in parsed) == is_parsed_alone


def is_recorded():
    return HOOKS in sys._getframe(1).f_code.co_freevars


@pytest.mark.usefixtures("as_bytecode")
def test_new_shapes_are_planned_only_once_they_repeat_or_grow():
    @prismo.fuse
    def f(x):
        y = x * x + 1
        return np.sqrt(y) * x - y / (y + 2) + x * 3 - y * y, is_recorded()

    x = np.linspace(0, 1, 500_000)
    assert sum(f(x[: 20_000 + n])[1] for n in range(400)) < 40
    assert f(x)[1]
    assert all([f(x[:30_000])[1] for _ in range(20)][4:])
