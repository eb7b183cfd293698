"""`torch.compile` makes one graph of code that calls prismo."""

import numpy as np
import pytest

import prismo

from support import run_source


@pytest.fixture
def compiled(torch):
    """Compile a function as one graph, and check that further calls do not make another."""

    def call(function, *args):
        graphs = []
        torch.compiler.reset()
        whole = torch.compile(function, fullgraph=True, backend=lambda g, _: graphs.append(g) or g)
        whole(*args)
        prismo.namespace_of(np.ones(1).view(type("New", (np.ndarray,), {})))
        result = whole(*args)
        assert len(graphs) == 1
        torch.testing.assert_close(result, function(*args))

    return call


def test_the_first_call_in_a_process_is_one_graph(torch):
    run_source("""
        import warnings
        import prismo, torch

        def energy(e):
            xp = prismo.namespace_of(e, 2.0, None)
            return xp.sum(e * e) + prismo.namespace("torch").finfo(e.dtype).eps * 2**23

        graphs = []
        whole = torch.compile(energy, fullgraph=True, backend=lambda g, _: graphs.append(g) or g)
        with warnings.catch_warnings(record=True) as caught:
            assert whole(torch.ones(3)) == energy(torch.ones(3)) == whole(torch.ones(3)) == 4
        assert len(graphs) == 1 and not caught, (graphs, [str(w.message) for w in caught])
    """)


def test_any_tensors_and_scalars_have_a_namespace(torch, compiled):
    class Tagged(torch.Tensor):
        pass

    def total(x, w, scale, nothing):
        xp = prismo.namespace_of(nothing, scale, x, 1j, True, w, x * w)
        assert xp is prismo.namespace(x) is prismo.namespace(xp) is prismo.namespace("torch")
        return xp.sum(x * w) * scale

    for x in (torch.ones(2), torch.ones(2).as_subclass(Tagged)):
        compiled(total, x, torch.nn.Parameter(torch.ones(2)), 2.5, None)


def test_questions_about_dtypes_and_devices(torch, compiled):
    def filled(x):
        xp = prismo.namespace_of(x)
        info = xp.__array_namespace_info__()
        assert xp.can_cast(xp.int8, xp.int16)
        assert info.capabilities()["boolean indexing"]
        assert info.default_dtypes()["real floating"] == xp.finfo(x).dtype
        dtype = xp.result_type(x, info.dtypes(kind="integral")["int8"], 1j)
        value = xp.finfo(dtype).eps + xp.iinfo(xp.int8).max
        return xp.full((2,), value, dtype=dtype, device=info.default_device()) + x

    compiled(filled, torch.ones(2))


def test_numbers_as_operands(torch, compiled):
    def bounded(x, k):
        xp = prismo.namespace_of(x, k)
        return xp.maximum(x, 0), xp.less(1.5, k), xp.clip(k, -500, 2), xp.cumulative_sum(x)

    compiled(bounded, torch.tensor([-1.0, 2.0]), torch.tensor([1, 3], dtype=torch.int8))


def test_numbers_that_vary_and_searches(torch):
    def divided(x, k):
        xp = prismo.namespace_of(x)
        found = xp.searchsorted(x, x, side="right"), xp.isin(x, k), xp.isin(x * 1j, x)
        return xp.remainder(x, k), xp.floor_divide(k, x), *found

    x = torch.tensor([0.0, 2.5, torch.nan])
    whole = torch.compile(divided, fullgraph=True, dynamic=True, backend="eager")
    for k in (2.5, -2.0):
        torch.testing.assert_close(whole(x, k), divided(x, k), equal_nan=True)


def test_nn(torch, compiled):
    def layers(x, w):
        y = prismo.nn.conv2d(x, w, stride=2, padding=(1, 0))
        return (
            prismo.nn.conv2d_grad_input(y, w, x.shape, stride=2, padding=(1, 0)),
            prismo.nn.conv2d_grad_weight(x, y, w.shape, stride=2, padding=(1, 0)),
            prismo.nn.relu_backward(y, y),
            prismo.nn.max_backward(1.5, y, axis=(2, 3)),
        )

    compiled(layers, torch.arange(50.0).reshape(1, 2, 5, 5) - 20, torch.ones(3, 2, 2, 2))


@prismo.fuse
def wave(x):
    return prismo.namespace_of(x).sin(x) * x


class Scaler:
    @prismo.fuse(min_size=0)
    def doubled(self, x):
        return 2 * x


def test_fused_functions(torch, compiled):
    scaler, x = Scaler(), torch.ones(3)
    compiled(wave, x)
    compiled(prismo.fuse(wave.__wrapped__), x)
    compiled(scaler.doubled, x)
    compiled(lambda x: wave(x) + 1, x)
    compiled(lambda x: scaler.doubled(x), x)
