"""What only a real GPU can show. test_special_cases.py covers the elementwise repairs."""

import numpy as np
import pytest

import prismo

from support import assert_same, namespace_or_skip, sample

pytestmark = pytest.mark.gpu


@pytest.fixture
def xp():
    return namespace_or_skip("cupy")


def test_negative_zero_survives_creation(xp):
    for x in (xp.asarray(-0.0), xp.full(2, -0.0), xp.full_like(xp.ones(2), -0.0)):
        assert np.signbit(prismo.to_numpy(x)).all()


def test_solve_broadcasts(xp):
    a, b = sample((2, 1, 3, 3), "f8") + 10 * np.eye(3), sample((4, 3, 2), "f8")
    assert_same(xp.linalg.solve(xp.asarray(a), xp.asarray(b)), np.linalg.solve(a, b), rtol=1e-10)


@pytest.mark.parametrize("name", ["cholesky", "inv"])
def test_a_singular_matrix_raises(xp, name):
    with pytest.raises(np.linalg.LinAlgError):
        getattr(xp.linalg, name)(xp.zeros((2, 2)))


def test_from_dlpack_uploads_and_copies(xp):
    x = xp.from_dlpack(np.arange(3))
    xp.from_dlpack(x, copy=True)[0] = 7
    xp.from_dlpack(x, copy=False)[1] = 8
    assert_same(x, np.array([0, 8, 2]))


def test_the_second_gpu_does_its_own_work():
    xp = namespace_or_skip("cuda:1")
    x = xp.arange(4.0)
    for result in (x, xp.sin(x), xp.sum(x), xp.sort(x), xp.fft.fft(x), xp.linalg.inv(xp.eye(2))):
        assert result.device.id == 1
    with prismo.use(xp):
        assert_same(x + x, np.arange(0.0, 8, 2))
