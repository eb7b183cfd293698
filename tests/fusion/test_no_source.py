"""A function whose source is not to be had is fused with stand-ins for its arguments."""

import dataclasses
import importlib.util

import numpy as np
import pytest

import prismo

from fusing import assert_identical, breaks, compare, launches, need_compiler, ramp

fuse = prismo.fuse(min_size=0)


@pytest.fixture(autouse=True)
def _compiler():
    need_compiler()


def made(text, **scope):
    exec(text, scope)
    return scope["f"]


def test_it_is_fused_and_the_report_says_how():
    f = fuse(made("def f(x): return x * 2 + 1"))
    report = f.explain(ramp())
    assert (launches(report), breaks(report)) == (1, [])
    assert "source is not available" in report
    assert_identical(f(ramp()), 2 * ramp() + 1)


def test_a_small_call_does_not_turn_a_large_one_off():
    f = prismo.fuse(made("def f(x): return x * 2 + x * x"))
    for _ in range(5):
        assert "small" in breaks(f.explain(ramp(1000)))[0]
    assert launches(f.explain(ramp(500_000))) == 1


def test_a_file_that_was_edited_since_its_import_is_not_believed(tmp_path):
    path = tmp_path / "edited.py"
    path.write_text("def f(x):\n    return x * 2 + 1\n")
    spec = importlib.util.spec_from_file_location("edited", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    path.write_text("def f(x):\n    return x * 3 + 1\n")
    assert_identical(fuse(module.f)(ramp()), 2 * ramp() + 1)


def test_a_helper_that_does_only_array_work_is_fused():
    helper = made("def f(x):\n x += 1\n return np.sqrt(x[1:]) * scale", np=np, scale=2)
    report = compare(lambda x: helper(x * 2), lambda: [ramp()])
    assert not breaks(report)
    assert "sqrt" in report


@pytest.mark.parametrize(
    "body", ["outside[0] = 7", "assert type(x) is np.ndarray", "x += len(bytes(x))"]
)
def test_any_other_helper_gets_real_arrays(body):
    def run(decorate):
        x = ramp()
        helper = made(f"def f(x):\n x += 1\n {body}\n x *= 2", np=np, outside=x)
        decorate(lambda x: helper(x))(x)
        return x

    assert_identical(run(fuse), run(lambda f: f))


@pytest.mark.usefixtures("without_source")
def test_a_long_chain_of_records_gets_real_arrays():
    link = dataclasses.make_dataclass("Link", ["value", "rest"])

    def f(x):
        chain = link(x + 1, None)
        for n in range(3000):
            chain = link(n, chain)
        return chain

    chain = fuse(f)(ramp())
    while chain.rest is not None:
        chain = chain.rest
    assert_identical(chain.value, ramp() + 1)


@pytest.mark.usefixtures("without_source")
def test_the_caller_s_containers_never_hold_stand_ins():
    fields, seen = [ramp()], []
    fields.append(fields)
    fuse(lambda given: seen.append((type(fields[0]), type(given[0]))))(fields)
    assert seen[0][0] is np.ndarray
    assert seen[0][1] is not np.ndarray
