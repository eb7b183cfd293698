"""SciPy, scikit-learn, array-api-extra and matplotlib, on arrays of the MLX namespace."""

import io
import json

import numpy as np
import pytest

import libraries
from support import ROOT, namespace_or_skip, quietly

xp = namespace_or_skip("mlx")
for library in ("scipy", "sklearn", "array_api_extra"):
    pytest.importorskip(library)
programs = quietly(__import__, "programs")


@pytest.mark.parametrize("precision", libraries.TOLERANCES)
@pytest.mark.parametrize("name", programs.PROGRAMS)
def test_it_gives_numpys_answer(name, precision):
    libraries.check(programs.PROGRAMS[name], xp, precision)


def test_a_wrong_answer_is_noticed():
    def program(namespace, array):
        return {"x": [array([1.0, 1.0001 if namespace is xp else 1.0])]}

    assert libraries.verdict(program, xp, "float64").startswith("fail: AssertionError")
    assert libraries.verdict(lambda *_: None, xp, "float64").startswith("not tried")


def test_the_docs_show_the_recorded_counts():
    counts = json.loads((libraries.RECORD / "mlx.json").read_text(encoding="utf-8"))["counts"]
    page = (ROOT / "docs" / "conformance.md").read_text(encoding="utf-8")
    for library in ("scipy", "sklearn", "array_api_extra"):
        passed = [counts[f"{library}, {dtype}: pass"] for dtype in libraries.TOLERANCES]
        assert f"| {passed[0]} | {passed[1]} |" in page


def test_matplotlib_draws_arrays():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    axes, x = figure.subplots(), xp.linspace(0, 1, 20)
    (line,) = axes.plot(x, xp.sin(x))
    axes.scatter(x, x, c=x)
    axes.imshow(x[:, None] * x)
    axes.contour(x, x, x[:, None] * x)
    counts, _, _ = axes.hist(x, bins=4)
    axes.bar(xp.arange(3), xp.ones(3))
    figure.savefig(io.BytesIO())
    np.testing.assert_allclose(line.get_xydata()[:, 1], np.sin(np.linspace(0, 1, 20)), rtol=1e-6)
    assert counts.tolist() == [5] * 4
