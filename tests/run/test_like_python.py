"""A script does under `prismo run` what it does under `python`.

A loop through `iter(...)` is fused however short it is, since its length cannot be told.
"""

import signal
import zipapp
from importlib.util import find_spec

import pytest

from running import TARGETS, Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


WHOLE = '''
"""The script's own text."""
import atexit, functools, inspect, pickle, sys, traceback, warnings
print(sys.argv, __name__, __file__, __doc__, __spec__, __package__, type(__loader__), sys.path)
print(sys.stdin.read(), [*globals()], sys.modules["__main__"].__dict__ is globals(), __builtins__)
import numpy as np
import beside
from parts import inner

def blend(u, v=2, /, w=3, *rest, k=4, **more):
    """Its own text."""
    for _ in iter(range(2)):
        u = u * v + w * k - sum(rest) - len(more)
    return u

class Base:
    def step(self, u):
        for _ in iter(range(2)):
            u = u * 2 + self.__rate
        return u
    __rate = 1

class State(Base):
    def step(self, u):
        for _ in iter(range(2)):
            u = super().step(u) * 2 - 1
        return u

def counter():
    n = 0
    def count(k):
        nonlocal n
        for _ in iter(range(k)):
            n = n * 2 + 1
        return n
    return count

def old(u):
    for _ in iter(range(2)):
        u = u * 2 + 1
    warnings.warn("old", stacklevel=2)

def depth(n):
    for _ in iter(range(1)):
        n = n * 1 - 1
    return depth(n) + 1 if n else 0

def failing(u):
    for n in iter(range(50)):
        u = u * 1 + 1
        beside.check(n)

def importing():
    import broken

u = np.ones(20_000, dtype=np.int32)
print(blend(u)[0], blend(u, 1, 2, 3, k=5, z=6)[0], State().step(u)[0], depth(900))
print(inspect.signature(blend), blend.__doc__, blend.__qualname__, vars(blend), type(blend))
print(inspect.getsource(blend), inspect.getsource(State.step), inspect.getsource(inner.triple))
print(pickle.loads(pickle.dumps(blend)) is blend, type(pickle.loads(pickle.dumps(State()))))
print(b"prismo._run" in pickle.dumps(sys.path))
print([f(n) for f in (counter(), counter()) for n in (1, 2)])
old(u)
for call in (blend, functools.partial(failing, u), importing):
    try:
        call()
    except Exception:
        traceback.print_exc()
unclosed = open("unclosed.txt", "w")
unclosed.write("written")
atexit.register(lambda: print("at exit", __name__, int(blend(u)[0])))
print(sorted(globals()))
for turn in iter(range(200)):
    u = (u * 3 + turn) % 7
    if turn == 150:
        failing(u)
'''


@pytest.mark.parametrize("target", TARGETS)
def test_a_script_sees_and_shows_what_it_does_under_python(project, target):
    project.write(
        {
            "whole.py": WHOLE,
            "beside.py": "def check(n):\n    if n == 40:\n        raise ValueError(n)\n",
            "broken.py": "def f(:\n",
            "parts/__init__.py": "",
            "parts/inner.py": "def triple(x):\n    return x * 3 + x * 0 - x * 0\n",
        }
    )
    done = project.alike("whole.py", "--target", "-m", "--", "-h", target=target, input="typed")
    assert "'--target', '-m', '--', '-h'" in done.stdout
    assert (done.returncode, done.stderr.count("ValueError: 40")) == (1, 2)
    assert (project.root / "unclosed.txt").read_text() == "written"


def test_errors_and_warnings_of_fused_statements_have_their_own_lines(project):
    source = """
        import numpy as np, traceback
        def relax(x, n):
            for i in range(n):
                x[i] = x[i - 1] * 0.5 + 1
        u = np.zeros(50_000)
        for turn in iter(range(100)):
            v = u * 2 + turn
            w = 1 / v
        print(w[0], 1 is 1)
        try:
            for i in range(300_000):
                u[i // 5] = u[i // 5 - 1] * 0.5 + 1
        except IndexError:
            traceback.print_exc()
        print(i, u[-1])
        try:
            for turn in iter(range(100)):
                u = u * 2 + (never if turn == 50 else 1)
                never_read = 1
        except NameError as error:
            print(type(error), error, turn, u[0])
        relax(np.zeros(200_000), 300_000)
        """
    project.write({"lines.py": source})
    assert "lines.py:8: RuntimeWarning: divide by zero" in project.alike("lines.py").stderr


UNUSUAL = """
import collections, contextlib, copy, dataclasses, functools, logging, pickle, threading, types
import numpy as np
logging.basicConfig(format="%(funcName)s:%(lineno)s %(message)s")
scale = 2

def scaled(u):
    for _ in iter(range(2)):
        u = u * scale + 1
    logging.warning("scaled")
    return int(u[0])

def bump():
    global shared
    shared += 1

def dive(n):
    return dive(n - 1) if n else untried(1)

def untried(x):
    for _ in iter(range(2)):
        x = x * 2 + 1
    return x

@dataclasses.dataclass
class Cell:
    u: object

    @functools.cached_property
    def energy(self):
        for _ in iter(range(2)):
            self.u = self.u * 2 + 1
        return self.u.sum()

print(dive(950))
u, shared, sum = np.ones(20_000), 0, 0
print(scaled(u), types.FunctionType(scaled.__code__, {"scale": 5, "logging": logging})(u))
print(copy.deepcopy(Cell(u)).energy)
(thread := threading.Thread(target=scaled, args=[None], name="failing")).start(), thread.join()
with contextlib.suppress(ZeroDivisionError):
    for turn in iter(range(100)):
        half = u / 2
        u = half + turn
        1 / (60 - turn)
print(half[0], u[0], turn)
for turn in iter(range(40)):
    class Inner:
        made = turn
    import math as maths
    Pair = collections.namedtuple("Pair", "a b")
    untried = functools.wraps(untried)(lambda: 0)
    pickle.dumps((Pair(1, 2), untried))
    squares = [(last := n * n + turn) for n in range(3)]
    first, *others = u[:3] * 2
    shared += 1
    bump()
    sum += turn
    match turn, squares:
        case (39, [head, *tail]):
            print(head, tail)
    try:
        temporary = u * 2 + 1
        del temporary
        raise KeyError(turn)
    except KeyError as error:
        caught = error
print(Inner.__qualname__, Inner.made, maths.e, last, first, others, shared, sum, repr(caught))
for never in iter(()):
    u = u * 2 + 1
else:
    print("empty")
big = np.ones(3_000_000)
kept = big * 2 + 1
view = kept[1:]
dropped = view * view - 3
kept[1] = dropped[0] * 2
print(view[0] + 1, view.base is kept)
print(never)
"""


def test_unusual_code_keeps_its_meaning(project):
    long = f"import numpy as np\nfor x in iter([1]):\n    print({' + '.join(['x'] * 1500)})\n"
    project.write({"unusual.py": f"import long\n{UNUSUAL}", "long.py": long})
    assert "NameError: name 'never'" in project.alike("unusual.py").stderr


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("sys.exit(3)", 3),
        ("sys.exit('a message')", 1),
        ("signal.raise_signal(signal.SIGINT)", -signal.SIGINT),
        ("sys.excepthook = lambda *error: traceback.print_exception(*error); 1 / 0", 1),
    ],
)
def test_a_script_ends_as_under_python(project, ending, status):
    source = f"""
        import atexit, numpy as np, signal, sys, traceback
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
        @atexit.register
        def last():
            for n in iter(range(3)):
                shown = u * n / 2
            print(shown[0], turn)
        u = np.zeros(20_000)
        for turn in iter(range(1000)):
            u = u * 1 + 2
            if turn == 100:
                {ending}
        """
    project.write({"ending.py": source})
    done = project.alike("ending.py")
    assert (done.returncode, done.stdout) == (status, "202.0 100\n")


def test_modules_directories_and_zip_files_run_as_under_python(project):
    main = """
        import sys, helper
        print(sys.argv, __name__, __file__, __package__, __spec__.name, sys.path[0], [*globals()])
        helper.fail()
        """
    files = {"__main__.py": main, "helper.py": "def fail():\n    1 / 0\n"}
    project.write({f"app/{name}": text for name, text in files.items()})
    project.write({"helper.py": files["helper.py"], "empty/data.txt": ""})
    zipapp.create_archive(project.root / "app", project.root / "app.pyz")
    for arguments in (["-m", "app", "-m", "x"], ["-mapp"], ["app", "x"], ["app.pyz"]):
        assert "ZeroDivisionError" in project.alike(*arguments).stderr
    assert "No module named absent" in project.alike("-m", "absent").stderr
    assert "can't find '__main__'" in project.alike("empty").stderr


def test_a_script_is_read_and_refused_as_under_python(project):
    project.write(
        {
            "latin.py": b"# coding: latin-1\r\nfor x in '\xe9':\r\n    print(ascii(x))\r\n",
            "undeclared.py": b"print('\xe9')\n",
            "wrong.py": "print('ran')\nfor x in (1, 2:\n",
        }
    )
    assert project.alike("latin.py").stdout == "'\\xe9'\n"
    for name in ("undeclared.py", "wrong.py"):
        done = project.alike(name)
        assert (done.stdout, "SyntaxError" in done.stderr) == ("", True)
    plain, done = project.python("absent.py"), project.prismo("absent.py")
    assert (done.returncode, done.stdout) == (plain.returncode, "")
    assert done.stderr == f"prismo run: {plain.stderr.partition(': ')[2]}"


@pytest.mark.parametrize(
    ("options", "variables", "message"),
    [
        (["--target", "metl"], {}, "unknown target 'metl'; the valid forms are"),
        (["--target", "cuda:99"], {}, "no CUDA device 99"),
        ([], {"PRISMO_DEVICE": "metl"}, "PRISMO_DEVICE: unknown target"),
        ([], {"PRISMO_FUSE": "maybe"}, "PRISMO_FUSE must be 1 or 0"),
        (["--include", "absent"], {}, "No module named 'absent'"),
        (["--include", "numpy"], {}, "prismo itself runs on that package"),
    ],
)
def test_bad_settings_are_refused_before_anything_runs(project, options, variables, message):
    project.write({"script.py": "print('ran')"})
    done = project.prismo(*options, "script.py", **variables)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_neighbours_may_have_the_names_of_modules_that_prismo_uses(project):
    source = """
        import numpy as np, argparse, dataclasses, probe
        u = np.ones(50_000)
        for turn in iter(range(100)):
            u = u * 2 % 5
            probe.note("loop")
        import subprocess
        print(argparse.MINE, dataclasses.MINE, subprocess.MINE, u[0])
        """
    names = "argparse", "dataclasses", "subprocess"
    project.write({f"own/{name}.py": "MINE = 1" for name in names} | {"own/script.py": source})
    assert project.alike("own/script.py").stdout == "1 1 1 1.0\n"
    assert project.notes() == {"loop": "kernels"}


@pytest.mark.parametrize("first", ["", "work(9)"])
def test_so_may_those_in_a_folder_that_the_script_adds_to_the_path(project, first):
    source = f"""
        import sys, numpy as np, probe
        def work(size):
            u = np.ones(size)
            for turn in iter(range(100)):
                u = u * 2 % 5
                probe.note("loop")
            return u[0]
        {first}
        sys.path.insert(0, "./lib")
        import signal
        print(work(50_000), signal is sys.modules["signal"])
    """
    modules = {f"lib/{name}.py": "" for name in ("hashlib", "signal", "subprocess", "tempfile")}
    project.write(modules | {"script.py": source})
    assert project.alike("script.py").stdout == "1.0 True\n"
    assert project.notes() == {"loop": "kernels"}


def test_the_cache_of_bytecode_holds_only_what_python_would_write(project):
    module = "import numpy as np\nu = np.ones(9)\nfor _ in range({}):\n    u = u * 2 + 1\n"
    project.write({"script.py": "import model; print(model.u[0])", "model.py": module.format(2)})
    assert project.prismo("script.py").stdout == "7.0\n"
    (cached,) = (project.root / "__pycache__").iterdir()
    ours = cached.read_bytes()
    cached.unlink()
    project.python("script.py")
    assert cached.read_bytes() == ours
    project.write({"model.py": module.format(10)})
    assert project.prismo("script.py").stdout == "2047.0\n"


WORKERS = """
import concurrent.futures, multiprocessing, os, sys
import numpy as np
import probe, model

class Result:
    def __init__(self, value):
        self.value = value

def work(label):
    u = np.ones(20_000, dtype=np.int32)
    for turn in iter(range(10)):
        u = model.step(u) * 3 % 11
        probe.note(label, True)
    return Result((int(u[0]), __name__, __spec__, sys.argv, sys.path[0], len(sys.path)))

if __name__ == "__main__":
    for method in sys.argv[1:]:
        if method == "joblib":
            import joblib
            print(joblib.Parallel(2)([joblib.delayed(work)(method)])[0].value[:2])
            continue
        context = multiprocessing.get_context(method)
        with concurrent.futures.ProcessPoolExecutor(1, context) as pool:
            print(pool.submit(work, method).result().value)
"""


@pytest.mark.parametrize("target", TARGETS)
def test_worker_processes_run_the_script_s_code_fused_and_on_the_target(project, target):
    methods = ["fork", "spawn", "forkserver"] if target == "numpy" else ["spawn", "forkserver"]
    methods += ["joblib"] * (target == "numpy" and find_spec("joblib") is not None)
    project.write({"pool.py": WORKERS, "model.py": "def step(u):\n    return u * 2 + 1\n"})
    project.alike("pool.py", *methods, target=target)
    assert project.notes() == dict.fromkeys(methods, f"kernels {target == 'numpy'}")


def test_fusing_does_not_begin_where_the_stack_has_no_room_for_it(project):
    script = """
        import sys
        import numpy as np
        sys.setrecursionlimit(60)
        u = np.ones(500_000)
        for _ in range(200):
            u = u * 0.5 + 1
        print(u.sum())
    """
    project.write({"shallow.py": script})
    assert project.alike("shallow.py").returncode == 0


TYPED = """
import sys, numpy as np, probe, beside
print(sys.argv, repr(sys.path[0]), __loader__, __spec__, sorted(x for x in dir() if x[0] == "_"))
print(repr(sys.stdin.read()), beside.NAME)
def relax(u):
    for _ in iter(range(5)):
        u = u * 0.5 + 1
        print(u[0]), probe.note("function")
relax(u := np.ones(50_000))
for turn in iter(range(5)):
    u = u * 0.5 + 1
    print(u[0]), probe.note("loop")
"""


@pytest.mark.parametrize("way", ["-c", "-"])
def test_code_may_come_from_the_command_line_or_a_pipe(project, way):
    def alike(code, *arguments):
        if way == "-":
            return project.alike("-", *arguments, input=code)
        return project.alike("-c", code, *arguments, input="given")

    project.write({"beside.py": "NAME = 'beside'"})
    assert alike(TYPED, "--report", "-c").returncode == 0
    assert project.notes() == {"function": "kernels", "loop": "kernels"}
    assert alike("-1 / 0").returncode == 1
    assert "SyntaxError" in alike("print(1").stderr


def test_a_loop_with_annotations_is_fused_unless_they_may_be_missed(project):
    source = """
        import numpy as np, probe
        u = np.ones(50_000)
        for turn in iter(range(5)):
            half: np.ndarray | None = u / 2
            later: float
            if turn:
                u: np.ndarray = half + 1
            class Point:
                x: int = 0
            print(u[0]), probe.note("loop")
        print(half[0])
        """
    endings = {"": "kernels", "print(globals().get('__annotations__'))": "plain"}
    for ending, way in endings.items():
        project.write({"script.py": source + ending})
        assert project.alike("script.py").returncode == 0
        assert project.notes() == {"loop": way}
    project.write({"script.py": source.replace("later: float", "later: unknown")})
    project.alike("script.py")


def test_a_recursion_has_the_room_that_it_has_under_python(project):
    source = """
        import numpy as np
        def room():
            try:
                return room() + 1
            except RecursionError:
                return 1
        def leaf(u):
            return u * u + u / 2 - 1
        def down(n, u):
            return down(n - 1, u * 1 + 0 - 0) if n else leaf(u)[0]
        print(room(), down(990, np.ones(3)))
        u = np.ones(50_000)
        for turn in iter(range(3)):
            u = u * 0.5 + down(990, np.ones(3))
        print(u[0])
        """
    project.write({"script.py": source})
    assert project.alike("script.py").returncode == 0
    assert project.alike("-m", "script").returncode == 0


def test_a_handler_of_sigchld_hears_only_of_the_script_s_own_children(project, tmp_path):
    source = """
        import signal, subprocess, sys, time, numpy as np
        heard = []
        signal.signal(signal.SIGCHLD, lambda *_: heard.append(1))
        u = np.ones(200_000)
        for turn in iter(range(100)):
            u = np.sqrt(u * 0.5 + 1)
            total = float(u[0])
        print(len(heard))
        subprocess.run([sys.executable, "-S", "-c", ""])
        while not heard:
            time.sleep(0.01)
        print(len(heard))
        """
    project.write({"script.py": source})
    assert project.prismo("script.py", XDG_CACHE_HOME=str(tmp_path / "cache")).stdout == "0\n1\n"
