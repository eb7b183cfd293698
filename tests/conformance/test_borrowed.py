"""The runner of CuPy's and NumPy's tests tells each kind of difference from the others."""

import json
import re
from importlib.util import find_spec

import pytest

import borrowed
from borrowing import findings
from borrowing.findings import Finding
from support import namespace_or_skip

namespace_or_skip("mlx")

IN_CUPY_S_STYLE = """
import cupy, numpy, pytest
from cupy import testing

compared = testing.numpy_cupy_array_equal(accept_error=ValueError)

@compared
def test_pass(xp):
    return xp.arange(3)

@compared
def test_float32(xp):
    return xp.arange(3) / 3

@compared
def test_rounding(xp):
    return xp.asarray([1 + 2**-22 * (xp is cupy)], dtype="f4")

@compared
def test_value(xp):
    return xp.arange(3) / (3 if xp is cupy else 3.001)

@compared
def test_dtype(xp):
    return xp.ones(1, "i2" if xp is cupy else "i4")

@compared
def test_accepts(xp):
    return xp.ones(1 if xp is cupy else -1)

@compared
def test_raises(xp):
    return xp.ones(-1 if xp is cupy else 1)

def test_missing():
    cupy.busday_count

def test_cupy():
    cupy.cuda.Stream()

@testing.for_dtypes("ifd")
@compared
def test_value_after_a_difference_by_default(xp, dtype):
    return xp.ones(1, dtype) / (2 if xp is cupy and dtype is numpy.float64 else 1)

def test_without_the_namespace():
    assert numpy.ones(1) == 1
"""


@pytest.mark.skipif(find_spec("cupy") is None, reason="cupy.testing comes with CuPy")
def test_each_kind_of_difference_is_told_apart(tmp_path, capsys):
    folder = tmp_path / "tests" / "cupy_tests" / "math_tests"
    folder.mkdir(parents=True)
    (folder / "test_kinds.py").write_text(IN_CUPY_S_STYLE)
    assert borrowed.main(["cupy/", "--cupy", str(tmp_path), "--keep", str(tmp_path)]) == 1
    assert "| All | 10 |" in capsys.readouterr().out
    kept = json.loads((tmp_path / "cupy.math_tests.test_kinds.py.json").read_text())
    for test, found in kept.items():
        gravest, *_ = findings.judge(test, [Finding(*finding) for finding in found], [])
        assert gravest.kind == test.partition("::")[2].split("_")[1]


def test_numpy_s_tests_of_frequencies_pass_on_the_namespace(capsys):
    if "numpy/fft/test_helper.py" not in borrowed.files(None):
        pytest.skip("this NumPy was installed without its tests")
    assert borrowed.main(["numpy/fft/test_helper", "-k", "FFTFreq"]) == 0
    assert re.search(r"test_helper.py: [1-9]\d* pass\n", capsys.readouterr().out)


def test_a_reason_excuses_only_the_fault_that_it_names():
    rules = findings.parse("cupy: It needs a stream\nTest*::test_copy ~ stream")
    named, other = Finding("missing", "no stream"), Finding("missing", "no order")
    assert findings.judge("TestA::test_copy", [named], rules)[0].kind == "cupy"
    assert findings.judge("TestA::test_copy", [named, other], rules)[0] == other
    assert findings.judge("TestA::test_move", [named], rules) == [named]


@pytest.mark.parametrize(
    "text", ["test_copy", "value: It is wrong\ntest_copy", "cupy: \ntest_copy"]
)
def test_a_rule_needs_a_reason(text):
    with pytest.raises(ValueError, match="no reason"):
        findings.parse(text)


def test_the_written_reasons_can_be_read():
    assert findings.load()
