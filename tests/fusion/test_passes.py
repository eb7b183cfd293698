"""Each pass on graphs that are made by hand, and the verifier on faults that are put in."""

import dataclasses
import re
import shutil

import numpy as np
import pytest

from prismo._fusion.ir import nodes, text
from prismo._fusion.ir.graph import Graph
from prismo._fusion.ir.maps import Access, index, packed
from prismo._fusion.plan import verifier
from prismo._fusion.plan.coverage import checks
from prismo._fusion.plan.kernels import grouped
from prismo._fusion.plan.lowering import lowered
from prismo._fusion.plan.ordering import ordered
from prismo._fusion.plan.plans import plan
from prismo._fusion.plan.regions import Memory, aliasing
from prismo._fusion.plan.storing import stored
from prismo._fusion.targets.cpu.meaning import TARGET

from fusing import need_compiler
from support import ROOT, run_python

DOUBLE, N = np.dtype(np.float64), 1000
APART = (0, 0), (1, 0)


def two_buffers():
    graph = Graph(TARGET.traits)
    return graph, *(graph.buffer(packed(DOUBLE, (N,))) for _ in range(2))


def part(access, start, stop):
    return Access(access.slot, DOUBLE, (stop - start,), (8,), 8 * start)


def cut(graph, node, start, stop):
    return graph.view(node, index((slice(start, stop),)))


def statements_of(graph, placed=APART):
    memory = Memory(graph.buffers, placed)
    return *lowered(graph, [], memory, {}), memory


def shifted():
    """``a[1:] = -a[:-1]``"""
    graph, a, _ = two_buffers()
    graph.write(part(a, 1, N), graph.compute("negative", graph.load(part(a, 0, N - 1))))
    return graph


def names(value):
    return [node.name for node in nodes.in_order([value])]


def test_a_node_cannot_be_changed():
    graph, a, _ = two_buffers()
    with pytest.raises(dataclasses.FrozenInstanceError):
        graph.load(a).shape = ()


def test_the_text_of_a_graph():
    graph, a, b = two_buffers()
    graph.write(b, graph.compute("add", graph.load(a), graph.scalar(DOUBLE)))
    total = graph.reduce("add", graph.load(b), (0,))
    assert text.dump(graph, [total]).splitlines() == [
        "%1: float64[1000] = load b0+0 by (8,)",
        "%2: float64[] = scalar s0",
        "%3: float64[1000] = add %1 %2",
        "b1+0 by (8,) <- %3",
        "%4: float64[1000] = load b1+0 by (8,)",
        "%5: float64[1] = reduce %4 sum over (0,)",
        "return %5",
    ]


def test_only_buffers_that_meet_a_written_one_are_placed():
    graph, a, b = two_buffers()
    assert aliasing(graph, [0, 16]) == APART
    graph.write(a, graph.load(b))
    assert aliasing(graph, [0, 16]) == ((0, 0), (0, 16))
    assert aliasing(graph, [0, 8 * N]) == APART


@pytest.mark.parametrize(("name", "sizes"), [("sqrt", [3]), ("negative", [])])
def test_unneeded_elements_are_checked_if_they_can_fail(name, sizes):
    graph, a, _ = two_buffers()
    wanted = cut(graph, graph.compute(name, graph.load(a)), 3, N)
    assert [check.size for check in checks(graph, [wanted])] == sizes


@pytest.mark.parametrize(("name", "is_stored"), [("exp", True), ("negative", False)])
def test_only_a_costly_value_is_stored_for_its_shifted_uses(name, is_stored):
    graph, a, _ = two_buffers()
    value = graph.compute(name, graph.load(a))
    left, middle, right = (cut(graph, value, n, N - 2 + n) for n in range(3))
    wanted = graph.compute("add", graph.compute("add", left, middle), right)
    assert (value in stored(graph, [wanted], Memory(graph.buffers, APART), set())) == is_stored


def test_lowering_moves_a_view_into_the_load():
    graph, a, b = two_buffers()
    graph.write(part(b, 0, 5), cut(graph, graph.compute("negative", graph.load(a)), 2, 7))
    (statement,) = statements_of(graph)[1]
    assert names(statement.value) == ["load", "negative"]
    assert statement.value.args[0].access.key == part(a, 2, 7).key


def test_lowering_splits_a_concatenation_into_boxes():
    graph, a, b = two_buffers()
    graph.write(b, graph.joined([graph.load(part(a, 400, N)), graph.load(part(a, 0, 400))], 0))
    found = [
        (s.target.shape, s.target.start, s.value.access.offset) for s in statements_of(graph)[1]
    ]
    assert sorted(found) == [((400,), 8 * 600, 0), ((600,), 0, 8 * 400)]


def test_ordering_saves_a_value_that_would_spoil_its_own_input():
    flat, statements, memory = statements_of(shifted())
    with pytest.raises(verifier.InvalidError, match="overwritten"):
        verifier.verify_statements(statements, memory)
    saving, writing = statements = ordered(flat, statements, memory)
    verifier.verify_statements(statements, memory)
    assert (saving.target.space, writing.value.access.slot, writing.target.space) == (2, 2, 0)


@pytest.mark.parametrize(("start", "count"), [(0, 1), (1, 2)])
def test_statements_share_a_kernel_unless_one_reads_the_other_s_neighbours(start, count):
    graph, a, b = two_buffers()
    graph.write(part(a, 0, N - 1), graph.scalar(DOUBLE))
    graph.write(part(b, 0, N - 1), graph.load(part(a, start, start + N - 1)))
    flat, statements, memory = statements_of(graph)
    assert len(grouped(flat, ordered(flat, statements, memory), memory, set())) == count


def test_temporaries_that_are_never_alive_together_share_memory():
    graph, a, _ = two_buffers()
    for _ in range(3):
        graph.write(part(a, 1, N), graph.compute("negative", graph.load(part(a, 0, N - 1))))
    found = plan(graph, [], APART, (), {})
    assert sum(len(batch.kernels) for batch in found.batches) >= 4
    assert sum(len(batch.made) for batch in found.batches) < 3


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda x: {"args": x.args * 2}, "count of arguments"),
        (lambda x: {"dtype": np.dtype(np.int8)}, "another dtype"),
        (lambda x: {"shape": (1,)}, "an argument has another shape"),
        (lambda x: {"serial": 0}, "before an argument"),
    ],
)
def test_the_verifier_notices_a_bad_node(change, fault):
    graph = shifted()
    verifier.verify_graph(graph, [])
    ((target, value, _),), graph.writes = graph.writes, ()
    graph.write(target, value.changed(**change(value)))
    with pytest.raises(verifier.InvalidError, match=fault):
        verifier.verify_graph(graph, [])


def test_the_verifier_notices_an_access_outside_its_buffer():
    graph, a, b = two_buffers()
    graph.write(b, graph.load(part(a, 1, N + 1)))
    with pytest.raises(verifier.InvalidError, match="outside its buffer"):
        plan(graph, [], APART, (), {})


def test_the_recipe_for_a_reduction_works(tmp_path):
    need_compiler()
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    shutil.copytree(ROOT / "src" / "prismo", tmp_path / "prismo")
    with (tmp_path / "prismo" / "_fusion" / "rules" / "reducing.py").open("a") as file:
        file.write(re.search(r"```py\n(@register.*?)```", page, re.DOTALL)[1])
    (tmp_path / "use.py").write_text("""\
import numpy as np, prismo
def spread(x):
    return np.ptp(x * x, axis=1)
x, fused = np.sin(np.arange(40_000.0)).reshape(200, 200), prismo.fuse(spread)
assert np.array_equal(fused(x), spread(x))
report = fused.explain(x).report
assert report.operations == 2 and not report.breaks, report
""")
    run_python("use.py", cwd=tmp_path)
