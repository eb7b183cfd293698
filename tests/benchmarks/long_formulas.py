"""Long formulas: their kernels, their speed over NumPy's, and the time to record and plan them.

python tests/benchmarks/long_formulas.py [OPERATIONS]
"""

import itertools
import linecache
import sys
import time

import numpy as np

import prismo

from workloads import wait_for_kernels


def horner(operations):
    return ["p = x", *(f"p = p * x + {1 / (n + 2)}" for n in range(operations // 2)), "return p"]


def exponents(count):
    triples = sorted(itertools.product(range(12), repeat=3), key=sum)
    return triples[1 : count + 1]


def monomials(operations):
    """Each is named, and made from an earlier one, so that many values are alive at once."""
    lines, triples = ["m0_0_0 = 1.0"], exponents(operations // 3)
    for triple in triples:
        axis = next(k for k, n in enumerate(triple) if n)
        lower = [n - (k == axis) for k, n in enumerate(triple)]
        lines.append("m{}_{}_{} = m{}_{}_{} * {}".format(*triple, *lower, "xyz"[axis]))
    lines.append("p = x")
    lines += ["p = p + {} * m{}_{}_{}".format(1 / (n + 2), *x) for n, x in enumerate(triples)]
    return [*lines, "return p"]


def powers(operations):
    """As a computer algebra system prints it."""
    terms = [
        " * ".join([str(1 / (n + 2)), *(f"{x}**{k}" for x, k in zip("xyz", own, strict=True) if k)])
        for n, own in enumerate(exponents(operations // 5))
    ]
    return [f"return {' + '.join(terms)}"]


def defined(name, lines):
    source = "def f(x, y, z):\n" + "".join(f"    {line}\n" for line in lines)
    linecache.cache[name] = len(source), None, source.splitlines(True), name
    exec(compile(source, name, "exec"), scope := {})
    return scope["f"]


def seconds(function, arrays):
    start = time.process_time()
    function(*arrays)
    return time.process_time() - start


def main():
    operations = int(sys.argv[1]) if len(sys.argv) > 1 else 363
    arrays, others = (list(np.random.default_rng(0).random((3, n))) for n in (200_000, 10_000))
    print("| Formula | Operations | Kernels | Stored | Speed | A new size, ms |")
    print("|---|--:|--:|--:|--:|--:|")
    for make in (horner, monomials, powers):
        plain = defined(f"<{make.__name__}>", make(operations))
        report = (fused := prismo.fuse(plain, min_size=0)).explain(*arrays).report
        stored = sum(x.outputs * x.runs for x in report.kernels.values())
        fused(*arrays)
        slow, fast = (min(seconds(f, arrays) for _ in range(3)) for f in (plain, fused))
        figures = report.operations, report.runs(), stored, f"{slow / fast:.1f}"
        planning = f"{1000 * seconds(fused, others):.0f}"
        print("|", " | ".join(map(str, (make.__name__, *figures, planning))), "|")


if __name__ == "__main__":
    wait_for_kernels()
    main()
