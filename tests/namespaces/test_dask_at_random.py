"""Random programs give NumPy's results over any chunks, lazily, and in new arrays."""

import os

import pytest

pytest.importorskip("dask.array")

import dask_programs

FIRST, COUNT = map(int, os.environ.get("PRISMO_TEST_DASK", "0 4").split())


@pytest.mark.parametrize("name", dask_programs.NAMES)
def test_a_function_agrees_with_numpy(name):
    start, compared = 1000 * dask_programs.NAMES.index(name) + FIRST, 0
    for seed in range(start, start + 10 * COUNT):
        compared += len(dask_programs.run(seed, steps=1, names=[name]))
        if compared == COUNT:
            return
    pytest.fail(f"only {compared} of the calls were ones that NumPy takes")


@pytest.mark.parametrize("batch", range(FIRST, FIRST + COUNT))
def test_chains_of_functions_agree_with_numpy(batch):
    assert sum(len(dask_programs.run(40 * batch + i)) for i in range(40)) > 100
