"""An array that cannot exist is refused at once, however its size comes about."""

import sys

import numpy as np
import pytest

from support import assert_same, namespace_or_skip, run_source

xp = namespace_or_skip("mlx")

# 2**64 elements, which MLX counts as 0, or else 2**64 bytes, or just more than any memory.
IMPOSSIBLE = """
xp.ones((N,) * 4)
xp.zeros((N, N, N, N // 4))
xp.empty((N,) * 5, dtype=xp.bool)
xp.full((N,) * 4, xp.ones(N))
xp.ones((N,) * 4, dtype=xp.float64)
xp.zeros((0, N, N, N, N))
xp.reshape(xp.zeros(0), (0, N, N, N, N))
xp.eye(2**31 - 1, dtype=xp.int64)
xp.asarray(mx.ones((N,) * 4))
xp.asarray(np.broadcast_to(np.float32(1), (N,) * 3))
xp.ones_like(wide)
xp.broadcast_to(v, (N,) * 4)
xp.broadcast_to(v, (N // 4, N, N, N))
xp.broadcast_arrays(*grid)
xp.meshgrid(v, v, v, v)
xp.tile(v, (N, N, N, 1))
xp.repeat(xp.reshape(v, (N, 1)), 2**30, axis=1)
xp.repeat(v[:4], xp.full(4, 2**62))
xp.repeat(v, xp.asarray([2**48]))
xp.concat([wide, wide])
xp.stack([wide, wide])
xp.where(grid[0] > 0, square[:, :, None], grid[3])
xp.clip(square[:, :, None], grid[0], grid[3])
square[:, :, None, None] + square
square[:, :, None, None] < square
xp.hypot(square[:, :, None, None], square)
operator.and_(*whole_arrays())
operator.eq(*whole_arrays())
operator.iand(*whole_arrays())
wide + 1
-wide
xp.sum(wide)
xp.max(wide, axis=0)
xp.sort(wide)
xp.astype(wide, xp.int8)
xp.sum(xp.zeros((0, N, N, N)), axis=0)
xp.linalg.outer(long, long)
long[:, None] @ long[None]
integers[:, None] @ integers[None]
xp.zeros((N, N // 2, 0)) @ xp.zeros((N // 2, 1, 0, N))
xp.tensordot(square, square, axes=0)
xp.tensordot(integers, integers, axes=0)
xp.vecdot(xp.ones((2**13, 1, 2**13)), xp.ones((2**14, 2**13)))
xp.linalg.cross(xp.ones((2**22, 1, 3)), xp.ones((2**22, 3)))
xp.tril(long)
xp.zeros((1,) * 4)[picks]
xp.zeros((1, 1, 1, N))[picks[:3]]
xp.zeros((1,) * 4).__setitem__(picks, 1)
xp.zeros((1, 1, 1, N)).__setitem__(picks[:3], 1)
xp.take(long[None], integers, axis=0)
xp.take_along_axis(long[:, None], integers[None], axis=1)
xp.fft.fftn(xp.ones((1,) * 4), s=(N,) * 4, axes=(0, 1, 2, 3))
xp.fft.irfftn(xp.ones((1,) * 4) + 0j, s=(N,) * 4, axes=(0, 1, 2, 3))
xp.fft.rfft(long[:, None], n=2**25)
xp.fft.fftn(xp.ones((1, 1)), s=(2**25, 2**25), axes=(0, 1))
prismo.random.Generator(0, xp=xp).normal((2**30, 2**30))
prismo.nn.conv2d(*[xp.ones((N, 1, 1, 1))] * 2, padding=N // 2)
prismo.fuse(lambda a, b: a & b | b)(square[:, :, None, None], square)
""".strip().splitlines()


def test_an_impossible_array_is_refused_before_anything_is_computed():
    # In a process of its own, since MLX would end it.
    done = run_source(f"""
        import operator, prismo, numpy as np, mlx.core as mx
        xp, N = prismo.namespace("mlx"), 2**16
        v, long, integers = xp.ones(N), xp.ones(2**22), xp.zeros(2**22, dtype=xp.int32)
        square = xp.broadcast_to(xp.ones((), dtype=xp.bool), (N, N))
        wide = xp.broadcast_to(v, (N,) * 3)
        grid = [xp.reshape(v, (N,) + (1,) * (3 - axis)) for axis in range(4)]
        picks = tuple(xp.zeros(x.shape, dtype=xp.int32) for x in grid)

        def whole_arrays():
            # Broadcast inside MLX, so that they are no views and yet take no memory.
            shapes = (N, N, 1, 1), (N, N)
            return [xp.asarray(mx.broadcast_to(mx.array(True), shape)) for shape in shapes]

        for source in {IMPOSSIBLE!r}:
            try:
                eval(source)
            except (MemoryError, ValueError) as error:
                assert any(word in str(error) for word in ("GiB", "too large", "too big")), error
            else:
                print(source, flush=True)
        prismo.synchronize()
    """)
    assert done.stdout == ""


def test_a_broadcast_view_larger_than_memory_can_be_looked_at():
    values = np.arange(2**16, dtype="f4")
    shape, rows = (2**16,) * 3, np.array([5, 7])
    x, expected = xp.broadcast_to(xp.asarray(values), shape), np.broadcast_to(values, shape)
    assert_same(x[3, :2, 5:9] * 2, expected[3, :2, 5:9] * 2)
    assert_same(x[rows, rows], expected[rows, rows])
    assert repr(x).endswith("dtype=float32)")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce these limits")
@pytest.mark.parametrize(("limit", "used"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_an_array_beyond_the_limit_of_the_process_is_refused(limit, used):
    run_source(
        f"""
        import resource, numpy as np, prismo, psutil, pytest
        xp = prismo.namespace("mlx")
        v = xp.ones(2**14)
        assert xp.sum(xp.sort(v)) == 2**14
        most = psutil.Process().memory_info().{used} + 600 * 2**20
        resource.setrlimit(resource.{limit}, (most, resource.RLIM_INFINITY))
        wide, column = xp.broadcast_to(v, (2**14, 2**14)), v[:, None].copy()
        for line in [
            "v[:, None] + v", "column * v", "wide + 1", "wide.copy()", "wide.max()",
            "xp.zeros(2**28)", "xp.outer(v, v)", "column @ column.T", "np.asarray(wide + 0)",
            "xp.asarray(np.ones(100 * 2**20, 'f4'))", "[xp.ones(2**25) for _ in range(9)]",
            "[x := xp.ones(2**25), -x, -x, -x, -x, -x]", "xp.sum(xp.ones(2**27, dtype=xp.int8))",
        ]:
            with pytest.raises(MemoryError):
                eval(line, globals().copy())
                prismo.synchronize()
        x = xp.ones(40 * 2**20)
        for _ in range(5):
            x += 1
        assert x[-1] == 6
        with pytest.raises(MemoryError):
            [v + n for n in range(2**14)]
        """
    )


def test_a_refusal_of_metal_s_allocator_is_a_memory_error(monkeypatch):
    def refuse(arrays):
        raise RuntimeError("[metal::malloc] Resource limit (499000) exceeded.")

    x = xp.ones(2) + 1
    monkeypatch.setattr("mlx.core.eval", refuse)
    with pytest.raises(MemoryError, match="Resource limit"):
        x.tolist()
