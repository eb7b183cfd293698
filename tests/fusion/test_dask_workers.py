"""`fuse` on Dask's other processes. Each test has its own, since these leave threads behind."""

import textwrap

import pytest

from fusing import need_compiler
from support import run_python

pytest.importorskip("dask.array")

PROGRAM = """
import os, signal, time
import dask, dask.array as da, numpy as np, prismo

def work(u):
    u = u.copy()
    for _ in range(2):
        u[1:-1, 1:-1] += 0.1 * (u[2:, 1:-1] + u[:-2, 1:-1] - 2 * u[1:-1, 1:-1])
    return u, ((u - u.mean(0)) / u.std(0) + da.roll(u, 1, 1)).sum(1)

def check(got):
    np.testing.assert_array_equal(got[0], expected[0])
    np.testing.assert_allclose(got[1], expected[1], rtol=1e-10)

if __name__ == "__main__":
    x = da.random.default_rng(0).random((400, 400), chunks=(100, 200))
    expected = dask.compute(*work(x), scheduler="synchronous")
    results = prismo.fuse(work)(x)
"""


def run(folder, main, **variables):
    (script := folder / "program.py").write_text(
        PROGRAM + textwrap.indent(textwrap.dedent(main), "    ")
    )
    done = run_python(script, check=False, timeout=300, **variables)
    assert done.returncode == 0, done.stderr
    return done


def test_a_pool_of_processes_gives_the_same_values_and_names(tmp_path):
    main = """
        check(dask.compute(*results, scheduler="processes", num_workers=1))
        print(*(y.name for y in results))
    """
    first = run(tmp_path, main, PYTHONHASHSEED="1").stdout
    assert first.startswith("fused")
    assert run(tmp_path, "print(*(y.name for y in results))", PYTHONHASHSEED="2").stdout == first


def test_a_cluster_outlasts_a_lost_worker_and_one_with_no_compiler(tmp_path):
    pytest.importorskip("distributed")
    need_compiler()
    done = run(
        tmp_path,
        """
        import distributed

        def state():
            from prismo._fusion import toolchain_summary
            from prismo._fusion.trace.tree import TREE
            return toolchain_summary()["problem"] is None, bool(TREE.root.next)

        def slowly(block):
            time.sleep(0.2)
            return block

        def worker(**env):
            options = {"nthreads": 2, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
            return {"cls": distributed.Nanny, "options": options | {"env": env}}

        options = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
        with (
            distributed.SpecCluster(
                {"able": worker(), "unable": worker(CC="no-such-compiler")},
                {"cls": distributed.Scheduler, "options": options},
            ) as cluster,
            distributed.Client(cluster) as client,
        ):
            names = client.run(lambda dask_worker: dask_worker.name)
            able, unable = sorted(names, key=names.get)
            for address in (able, unable):
                check(client.gather(client.compute(results, workers=[address])))
                while client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)):
                    time.sleep(0.01)
            assert client.run(state) == {able: (True, True), unable: (False, False)}

            def shuffled(x):
                return (x * 2 + 1).rechunk((400, 50), method="p2p") * 3 - 1

            np.testing.assert_array_equal(prismo.fuse(shuffled)(x), (x * 2 + 1) * 3 - 1)

            victim = client.run(os.getpid)[able]
            held = x.map_blocks(slowly, meta=x._meta).persist()
            futures = client.compute(prismo.fuse(work)(held))
            while not client.has_what()[able]:
                time.sleep(0.01)
            os.kill(victim, signal.SIGKILL)
            check(client.gather(futures))
        """,
    )
    assert done.stderr.count("fuse runs eagerly") == 1
    assert "different `run_spec`" not in done.stderr
