"""The work that a fused function does only once, by counts."""

import pytest

from fusing import need_compiler
from support import run_source


def test_a_call_on_numpy_imports_no_large_package():
    need_compiler()
    run_source("""
        import sys, numpy as np, prismo

        @prismo.fuse
        def f(x, n):
            x[x > 0] = np.exp(x[x > 0])
            return x.sum(), n**n

        f(np.linspace(-1, 1, 20_000), np.ones(20_000, int))
        assert not {"array_api_compat.numpy", "psutil"} & {*sys.modules}
    """)


@pytest.mark.parametrize("module", ["array_api_compat.numpy", "prismo.namespaces.numpy"])
def test_a_namespace_that_is_imported_during_a_call_is_fused(module):
    need_compiler()
    run_source(f"""
        import numpy as np, prismo

        @prismo.fuse
        def f(x):
            import {module} as xp

            return xp.clip(x * 2, 1, 3) + xp.ones(x.shape)

        report = f.explain(np.ones(20_000)).report
        assert report.operations == 4 and not report.breaks, report
    """)
