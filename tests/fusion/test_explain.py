"""The report, and fused methods, which have one too."""

import abc
import copy
import inspect
import pickle
import weakref

import numpy as np
import pytest

import prismo

from fusing import assert_identical, launches, need_compiler, ramp

fuse = prismo.fuse(min_size=0)


@pytest.fixture(autouse=True)
def _compiler():
    need_compiler()


def test_the_summary_comes_first_and_has_each_break_once():
    @fuse
    def normalise(x):
        for _ in range(3):
            x = np.sort(x * x + 1)
        return x / 2

    lines = normalise.explain(ramp()).splitlines()
    place = f"test_explain.py:{normalise.__wrapped__.__code__.co_firstlineno + 3}"
    reason = "no kernel does it"
    assert lines[:3] == [
        "normalise: 7 operations fused, 4 kernels run, 3 breaks",
        f"break: sort at {place} ran eagerly: {reason} (3 times)",
        "kernel 1: shape (6,), 1 input, 1 output (3 times)",
    ]
    assert sum("void kernel(" in line for line in lines) == 2
    assert "normalise" not in "".join(line for line in lines if line.startswith(" "))


class Model:
    def __init__(self):
        self.u = ramp()

    @fuse
    def step(self, by=1.0):
        """Its docstring."""
        self.u += by

    @fuse
    @classmethod
    def doubled(cls, x):
        return x * 2

    @fuse
    @staticmethod
    def halved(x):
        return x / 2

    @property
    @fuse
    def energy(self):
        return self.u * self.u


def test_a_bound_method_explains_itself():
    model = Model()
    reports = [
        *(model.step.explain(), model.step.explain(2), model.step.explain(by=3)),
        *(Model.step.explain(model), model.step.explain(model, 4)),
        *(owner.doubled.explain(ramp()) for owner in (model, Model)),
        model.halved.explain(ramp()),
    ]
    assert list(map(launches, reports)) == [1] * 8
    assert_identical(model.energy, (ramp() + 11) ** 2)


def test_a_fused_method_passes_for_an_ordinary_one():
    model = Model()
    step = model.step
    assert inspect.ismethod(step)
    assert inspect.isfunction(Model.step)
    assert inspect.isfunction(vars(Model)["step"])
    assert (step.__self__, step.__func__) == (model, Model.step)
    assert (step.__name__, step.__doc__, step.__module__) == ("step", "Its docstring.", __name__)
    assert str(inspect.signature(step)) == "(by=1.0)"
    assert step == model.step != Model().step
    assert len({step, model.step}) == 1
    assert weakref.WeakMethod(step)() == step
    assert pickle.loads(pickle.dumps(Model.step)) is Model.step
    for other in (pickle.loads(pickle.dumps(step)), copy.deepcopy(step)):
        other()
        assert_identical((other.__self__.u, model.u), (ramp() + 1, ramp()))


def test_a_fused_method_may_be_abstract():
    class Base(abc.ABC):
        @abc.abstractmethod
        @fuse
        def step(self): ...

    with pytest.raises(TypeError, match="abstract"):
        Base()
