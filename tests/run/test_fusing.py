"""Which code `prismo run` fuses, and which it leaves alone."""

import re
import textwrap

import pytest

from fusing import need_compiler
from running import TARGETS, Project


@pytest.fixture
def project(tmp_path):
    need_compiler()
    return Project(tmp_path)


MODULE = """
import numpy as np, probe
def run(label):
    u = np.ones(20_000, dtype=np.int32)
    for _ in iter(range(3)):
        u = (u * 2 + 1) % 5
        probe.note(label, True)
    return int(u[0])
"""
EVERYTHING = """
import sys, threading
sys.path += ["lib", ".venv/lib/site-packages"]
import numpy as np
import probe, caller, beside, added, in_venv, included.part, left_alone
from package import inner

print([module.run(module.__name__) for module in (beside, inner, added, in_venv)])
print(included.part.run("included"), left_alone.run("left_alone"))

class Model:
    def __init__(self):
        self.u = np.ones(100_000, dtype=np.int32)

    def update(self, frame):
        self.u = (self.u * 3 + frame) % 7 + self.u % 2
        probe.note("method")

def solve(rate):
    def slope(t, y):
        new = (y * rate + t) % 7 + y % 2
        probe.note("closure")
        return new
    return caller.integrate(slope, np.ones(100_000, dtype=np.int32))

caller.animate((model := Model()).update)
print(int(model.u[0]), int(solve(2)[0]), int(solve(3)[0]))
if __name__ == "__main__":
    u = np.ones(20_000, dtype=np.int32)
    for turn in range(400):
        v = u * 2 + turn
        u = v % 5
        probe.note("loop")
print(int(u[0]), turn)
big = np.ones(2_000_000, dtype=np.int32)
big = (big * 2 + 1) * (big - 3) + big
probe.note("statements")
print(int(big[0] + 1))
"""
CALLER = """
def animate(update):
    for frame in range(60):
        update(frame)

def integrate(slope, y):
    for t in range(40):
        y = slope(t, y)
    return y
"""


@pytest.mark.parametrize("target", TARGETS)
def test_the_user_s_code_is_fused_and_other_packages_are_left_alone(project, target):
    own = ["beside.py", "package/inner.py", "lib/added.py", "../installed/included/part.py"]
    others = [".venv/lib/site-packages/in_venv.py", "../installed/left_alone.py"]
    project.write(dict.fromkeys(own + others, MODULE) | {"../installed/caller.py": CALLER})
    project.write({"script.py": EVERYTHING, "../installed/included/__init__.py": ""})
    done = project.prismo("--include", "included", "script.py", target=target)
    notes = project.notes()
    assert (done.returncode, done.stdout) == (0, project.python("script.py").stdout), done.stderr
    line = {"numpy": "", "mlx": r"prismo: MLX on .*; floats default to float32\n"}
    assert re.fullmatch(line.get(target, r"prismo: CuPy on cuda:0 \([^;]*\n"), done.stderr)
    modules = ["beside", "package.inner", "added", "included"]
    assert notes == (
        dict.fromkeys(modules, f"kernels {target == 'numpy'}")
        | dict.fromkeys(["in_venv", "left_alone"], "plain True")
        | dict.fromkeys(["method", "closure", "loop", "statements"], "kernels")
    )


def test_loops_at_the_top_are_compiled_and_leave_their_variables(project):
    source = """
        import numpy as np, probe
        class Noisy:
            def __del__(self):
                print("gone")
        def peek():
            return shared
        x, total, shared, held = np.zeros(350), 0.0, 0, Noisy()
        for turn in range(3000):
            for i in range(1, 350):
                x[i] = 0.5 * x[i - 1] + 1
                total += x[i]
            shared += 2
            if turn == 2900:
                probe.note("numbers")
                print(peek())
        else:
            print("else", turn)
        print(total, i, shared)
        u, n, functions = np.ones(30_000), 0, []
        while n < 50:
            half = u / 2 + 1
            view = half[1:]
            mask = np.where(u > 1)
            u[mask] = u[mask] * 0.5
            u = u + half * 0.25
            functions.append(lambda: n)
            def last(k=n):
                return k
            n += 1
            if n == 30:
                held = None
                print("after")
            if n > 100:
                unbound = 1
        print(view.base is half, view[0], mask[0][:2], u[0], functions[0](), last())
        print(functions[0].__qualname__, last.__qualname__)
        try:
            unbound
        except NameError as error:
            print(error)
        for n in iter(range(50)):
            late = u * n + 1
            u = late - u * n
        import reader
        """
    project.write({"script.py": source, "reader.py": "from __main__ import late; print(late[0])"})
    assert project.alike("script.py").returncode == 0
    assert project.notes() == {"numbers": "compiled"}
    project.write({"script.py": source.replace("import reader", "")})
    assert project.alike("script.py").returncode == 0
    assert project.notes() == {"numbers": "compiled"}


def test_loops_are_found_wherever_they_stand_and_however_their_arrays_are_made(project):
    loop = "for turn in range(2000):\n u = u * 0.5 + 1\n probe.note('{}')\n if turn == 3: break"
    places = {
        "cube": "def f():\n n = 2**6\n u = np.zeros((n, n, n))",
        "float": "def f():\n u = np.random.normal(size=int(3e5))",
        "spacing": "def f(dx=0.002):\n x = np.arange(0, 1, dx)\n u = np.outer(x, x)",
        "distance": "def f():\n dis = u = np.ones(300_000)\n np.dis = dis",
        "sweep": "for n in [10, 60]:\n u = np.zeros((n, n, n))",
        "handler": "u = np.ones(300_000)\ntry: open('cache')\nexcept OSError:",
        "case": "u = np.ones(300_000)\nmatch 1:\n case 1:",
    }
    for label, start in places.items():
        body = textwrap.indent(loop.format(label), " " * (1 + (label == "case")))
        end = "f()" if start.startswith("def") else "print(turn, u.max())"
        project.write({f"in_{label}.py": f"import numpy as np, probe, pdb\n{start}\n{body}\n{end}"})
    project.write({"script.py": "\n".join(f"import in_{label}" for label in places)})
    assert project.alike("script.py").returncode == 0
    assert project.notes() == dict.fromkeys(places, "kernels")


def test_a_temporary_of_a_loop_at_the_top_takes_no_memory(project):
    source = """
        import numpy as np, tracemalloc
        u = np.ones(1_000_000)
        for turn in iter(range(6)):
            if turn == 3:
                tracemalloc.start()
            a = u * 2
            b = a + 1
            c = b * a
            u[:] = c / 6
            if turn > 2:
                print(u[0])
        print(tracemalloc.get_traced_memory()[1] < u.nbytes)
        """
    project.write({"script.py": source})
    assert project.prismo("script.py").stdout.split() == ["1.0", "1.0", "1.0", "True"]


def test_nothing_is_imported_or_left_in_the_way_that_cannot_pay(project):
    source = """
        import sys, types
        print("numpy" in sys.modules)
        import numpy as np
        def tiny(a, b):
            return a * b + a / b - 1
        def maker():
            return lambda a, b: a * b + a / b - 1
        def small(u):
            return u * u + u / 2 - 1
        class Point:
            @property
            def size(self, a=1, b=2):
                return a * b + a / b - 1
        def brief(u, parts):
            rows, _ = u.shape
            for i in range(1, rows - 1):
                for j, part in enumerate(parts):
                    u[i] = u[i - 1] * part + j
        for n in range(3):
            u = np.ones(10) * n + 1
            brief(np.ones((20, 30)), [1, 2])
        counts = {}
        for n in range(100_000):
            counts[n % 7] = counts.get(n % 7, 0) + 1
        closure, numbers = maker(), range(1, 25_000)
        sum(map(tiny, numbers, numbers)), sum(map(closure, numbers, numbers))
        [*map(small, [u] * 10_000)], [*map(getattr, [Point()] * 1000, ["size"] * 1000)]
        functions = tiny, closure, small, Point.size.fget
        print([len(f.__code__.co_names) for f in functions])
        print(sys.modules.keys() & {"prismo._fusion"})
        """
    project.write({"script.py": source})
    assert project.alike("script.py").stdout == "False\n[0, 0, 0, 0]\nset()\n"


BRIEF = """
import math, sys
import numpy as np

def tally(words):
    counts, k, seen = {}, 0, []
    for word in words.split():
        counts[word] = counts.get(word, 0) + len(word)
    while k < len(counts):
        k += 1
        seen.append(k % 7)
    return np.sqrt(k)

def walk(count, steps):
    draws, sums = np.random.normal(0, 1, [count, steps]), np.zeros((count, steps + 1))
    for i in range(draws.shape[1]):
        sums[:, i + 1] = sums[:, i] * 0.5 + draws[:, i]

class Levels:
    def __init__(self, n):
        self.count, self.grids, self.most = int(math.log(n) / math.log(2)), [], 50
        for level in range(self.count):
            self.grids.append(np.ones(2**level + 1))

    def finest(self):
        return self.grids[-1]

    def solve(self):
        u, error, cycle = self.finest(), 1.0, 0
        while error > 1e-9 and cycle < self.most:
            error = abs(u - u / 2).max()
            u /= 2
            cycle += 1

    def dot(self, other):
        return self.x * other.x + self.x * other.x * 2

tally("a b a"), walk(2000, 250), (levels := Levels(64)).solve()
x, paths = np.ones(400_000), np.ones((400, 1000))
levels.x = np.ones(1000)
[*map(levels.dot, [levels] * 100)]
for t in range(1, len(paths)):
    paths[t] = paths[t - 1] * 0.5 + 1
for i in range(100):
    for j in range(100):
        paths[i, j] = paths[i, j + 1] * 0.5 + 1
t = 0.0
while t < 0.1:
    x = x * 0.5 + 1
    t += 0.02
while 0.2 >= t:
    x = x * 0.5 + 1
    t = t + 0.02
levels.time = 0
while levels.time < 5:
    x = x * 0.5 + 1
    levels.time += 1
def fit(rounds=None, count=3000):
    rounds, total = rounds or 5, 0.0
    for _ in range(rounds):
        for i in range(len(paths[:, 0])):
            total += np.random.normal(0, 1) * count + np.random.rand()
        for name in dir(levels)[:2]:
            len(name)
fit()
print("prismo._fusion" in sys.modules)
"""
OBSTRUCTED = """
import csv, json, sys
import numpy as np

class Body:
    def __init__(self):
        self.x = np.ones(3)
    def move(self):
        self.x = self.x * 0.5 + 1

def slope(y):
    return -y * 0.5 + 1

def kept(start):
    ys = [start]
    for _ in range(60_000):
        y = ys[-1]
        ys.append(y + slope(y + slope(y) * 0.05) * 0.1)
        if sys.argv:
            break

kept(u := np.ones(3))
bodies = [Body(), Body()]
for _ in range(60_000):
    for body in bodies:
        body.move(), slope(u * 2 + 1)
    if sys.argv:
        break
for n in range(200_000):
    u = u * 0.5 + len(set(u)) * n
    if sys.argv:
        break
for n in range(200_000):
    json.dumps(float((u * 0.5 + n)[0]))
    if sys.argv:
        break
def differences(a, b):
    count = 0
    for x, y in zip(a, b):
        count += x != y
    return count
words, table = ["word"] * 100, np.zeros((100, 100))
for i in range(100):
    for j in range(100):
        table[i, j] = differences(words[i], words[j]) / 4 * 100
weights = np.ones(2500)
for n in range(100_000):
    weights = weights * 0.5 + len(sorted(u))
    if sys.argv:
        break
for row in csv.reader(["1,2,3"]):
    u = u * 0.5 + np.array(row, dtype=float) * 0.5
print("prismo._fusion" in sys.modules)
"""
LONG = {
    "a closure": """
        u = np.ones(100_000)
        def step():
            u[1:] = u[:-1] * 0.5 + 1
        for _ in range(1000):
            step()
            if sys.argv:
                return
        """,
    "an array from a list": """
        arrays = []
        arrays.append(np.ones(100_000))
        while arrays:
            arrays[0] = arrays[0] * 0.5 + 1
            if sys.argv:
                return
        """,
    "a step that changes": """
        u, t, step = np.ones(1000), 0.0, 0.5
        while t < 1:
            u, step = u * 0.5 + 1, 1e-9
            t += step
            if sys.argv:
                return
        """,
    "short rows": """
        for t in range(1, len(track)):
            track[t] = track[t - 1] * 0.99 + np.sqrt(track[t - 1]) * 0.01
            if sys.argv:
                return
        """,
    "numbers in a list": """
        sums = [0.0] * 1_000_000
        for i in range(1, 1_000_000):
            sums[i] = sums[i - 1] * 0.5 + i % 7
            if sys.argv:
                return
        np.mean(sums)
        """,
    "rows and the whole": """
        for i in range(1000):
            paths[i] = paths.sum(0) * 0.5 + 1
            if sys.argv:
                return
        """,
}


@pytest.mark.parametrize("source", [BRIEF, OBSTRUCTED], ids=["brief", "obstructed"])
def test_work_that_is_seen_not_to_gain_does_not_load_the_compiler(project, source):
    project.write({"script.py": source})
    assert project.alike("script.py").stdout == "False\n"


@pytest.mark.parametrize("name", LONG)
def test_a_loop_that_may_be_long_is_fused_from_its_first_turn(project, name):
    arrays = "paths, track = np.ones((1000, 1000)), np.ones((150_000, 8))"
    start = f"import sys, numpy as np\n{arrays}\ndef main():"
    end = "\nmain()\nprint('prismo._fusion' in sys.modules)"
    project.write({"script.py": start + LONG[name] + end})
    assert project.prismo("script.py").stdout == "True\n"


PARTS = """
import sys
names = "_fusion", "_fusion.loops", "_fusion.plan.plans", "_native.background"
print(*(name for name in names if f"prismo.{name}" in sys.modules))
"""
STAGES = {
    "a short loop of unknown length": ("while u[0] < 1500:", "_fusion"),
    "a loop through a generator": ("for _ in (n for n in range(40_000)):", "_fusion"),
    "a long loop of unknown length": (
        "while u[0] < 80_000:",
        "_fusion _fusion.loops _native.background",
    ),
}


@pytest.mark.parametrize("name", STAGES)
def test_each_part_of_the_compiler_is_loaded_only_when_it_may_pay(project, name):
    head, parts = STAGES[name]
    body = "    u[0] += 1\n" + "    u[1] = u[1] * 0.5 + u[0] - u[2] * u[2]\n" * 12
    project.write({"script.py": f"import numpy as np\nu = np.zeros(3)\n{head}\n{body}{PARTS}"})
    assert project.prismo("script.py").stdout.split() == parts.split()


def test_a_short_loop_is_compiled_inside_one_that_cannot_be(project):
    source = """
        import numpy as np, probe
        u = np.zeros(60)
        for step in (n for n in range(700)):
            for i in range(60):
                v = np.zeros_like(u)
                v[1:-1] = (u[2:] + u[:-2]) * 0.25 + u[1:-1] * 0.125 + step
                v[0], v[-1] = v[1], v[-2]
                u = v
                if step == 650 and i == 30:
                    probe.note("inner")
        print(u.sum())
        """
    project.write({"script.py": source})
    assert project.alike("script.py").returncode == 0
    assert project.notes() == {"inner": "compiled"}


def test_shifts_to_all_neighbours_are_planned_once(project):
    source = """
        import numpy as np
        from prismo._fusion.trace import schedules
        plans, plan = [], schedules.plans.plan
        schedules.plans.plan = lambda *given: plans.append(step) or plan(*given)
        u = np.ones((120, 120))
        for step in iter(range(8)):
            new = np.zeros_like(u)
            for dx in range(-1, 2):
                for dy in range(-1, 2):
                    new += np.roll(np.roll(u * 0.125, dy, axis=0), dx, axis=1)
            u = new
            print(u[0, 0])
        print(0 < len(plans), max(plans) < 3)
        """
    project.write({"script.py": source})
    assert project.prismo("script.py").stdout.splitlines()[-1] == "True True"


def test_functions_keep_their_own_code_for_those_who_read_it(project):
    source = """
        import numpy as np, marshal, model, wrapping
        print(len(marshal.dumps(model.step.__code__)) > 0)
        """
    model = "def step(u):\n    return u * u + u / 2 - 1\n"
    files = {"script.py": source, "model.py": model, "wrapping.py": "import numba"}
    project.write(files | {"../installed/numba.py": ""})
    assert project.alike("script.py").stdout == "True\n"


def test_the_switch_turns_it_all_off(project):
    project.write({"script.py": f"{MODULE}\nrun('off')"})
    assert project.prismo("script.py", PRISMO_FUSE="0").returncode == 0
    assert project.notes() == {"off": "plain True"}
