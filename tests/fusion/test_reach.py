"""Arrays are recorded wherever a function finds them, and only real ones are left behind."""

import collections
import dataclasses
import functools
import json
import queue
import threading
import types

import numpy as np
import pytest
import scipy.ndimage
import scipy.sparse.linalg

import prismo

from fusing import (
    assert_identical,
    breaks,
    compare,
    defined,
    explained,
    launches,
    need_compiler,
    ramp,
)

fuse = prismo.fuse(min_size=0)
FIELD = None


@pytest.fixture(autouse=True)
def _compiler():
    need_compiler()


class Plain:
    def __init__(self, u):
        self.u = u


class Slotted:
    __slots__ = ("u",)
    __init__ = Plain.__init__


@dataclasses.dataclass(frozen=True)
class Frozen:
    u: object


class WithProperty:
    def __init__(self, u):
        self.__u = u

    @property
    def u(self):
        return self.__u[...]


class WithFallback(Plain):
    def __getattr__(self, name):
        return self.u.sum()


Record = collections.namedtuple("Record", "u")
OWNERS = [Plain, Slotted, Frozen, WithProperty, WithFallback, Record]


@pytest.mark.parametrize("cls", OWNERS)
def test_two_names_for_one_memory_see_each_other_s_writes(cls):
    def advance(self, u):
        u += 1
        self.grid.u[5] = 7
        u *= 2

    solver = types.SimpleNamespace(grid=cls(u := ramp(8)))
    _, report = explained(advance, solver, u)
    assert u.tolist() == [4, 6, 8, 10, 12, 14, 16, 18]
    assert not breaks(report)
    assert report.startswith("call: 3 operations fused")


def in_global(u):
    global FIELD
    FIELD = u
    return lambda: FIELD


def in_containers(u):
    table = {"fields": [(collections.deque([u]),)]}
    return lambda: table["fields"][0][0][-1]


class Callable(Plain):
    def __call__(self):
        return self.u


WAYS = {
    "closure": lambda u: lambda: u,
    "global": in_global,
    "containers": in_containers,
    "default": lambda u: lambda u=u: u,
    "partial": lambda u: functools.partial(lambda box, key: box.get(key), {1: u}, key=1),
    "callable object": Callable,
    "method": lambda u: Callable(u).__call__,
    "getattr": lambda u: lambda box=Plain(u), name="u": getattr(box, name),  # noqa: B008
}


@pytest.mark.parametrize("way", WAYS)
def test_what_a_callback_reaches_joins_the_kernel(way):
    def f(x, find):
        x += 1
        find()[...] *= 2
        return find() - x / 2

    x = ramp()
    result, report = explained(f, x, WAYS[way](x))
    assert_identical((x, result), (2 * ramp() + 2, ramp() + 1))
    assert (launches(report), breaks(report)) == (1, [])


class Solver:
    def __init__(self):
        self.u, self.new, self.history, self.time = ramp(9) ** 2, np.zeros(9), [], 0.0
        self.monitor = Plain(self.u[2:4])

    def _laplacian(self):
        return self.u[2:] - 2 * self.u[1:-1] + self.u[:-2]

    def step(self, fails=False):
        self.new[1:-1] = self.u[1:-1] + 0.25 * self._laplacian()
        self.u, self.new = self.new, self.u
        self.time += 0.5
        self.history.append(self.u * 3)
        self.seen = {"probe": self.monitor.u + 0}
        if fails:
            raise LookupError


@pytest.mark.parametrize("fails", [False, True])
def test_a_method_is_fused_whole_and_leaves_the_very_arrays(fails):
    plain, solver, step = Solver(), Solver(), fuse(Solver.step)
    for _ in range(3):
        u, new = solver.u, solver.new
        plain.step()
        if fails:
            with pytest.raises(LookupError):
                step(solver, True)
        else:
            assert not breaks(step.explain(solver))
        assert solver.u is new
        assert solver.new is u
    assert_identical(
        *([s.u, s.new, s.history, s.seen["probe"], s.monitor.u] for s in (solver, plain))
    )


def test_arrays_that_it_makes_are_recorded():
    xp = prismo.namespace("numpy")

    def f():
        a, b, c = np.zeros(6), np.empty(6), xp.asarray([1.0, 2, 3, 4, 5, 6])
        b[...] = a + c
        return b * 2

    report = compare(f, list)
    assert (launches(report), breaks(report)) == (1, [])


def test_a_mapped_file_is_recorded_also_when_it_is_mapped_twice(tmp_path):
    def run(call):
        a = np.memmap(tmp_path / "field", "f8", "w+", shape=6)
        return a, call(a, np.memmap(tmp_path / "field", "f8", "r+"))

    def once(a, b):
        a += ramp()
        return a[1:] * 2

    def twice(a, b):
        a += ramp()
        b[1:] += a[:-1] * 2
        return a + 0

    result, report = run(functools.partial(explained, once))[1]
    assert_identical(result, ramp()[1:] * 2)
    assert not breaks(report)
    assert_identical(run(fuse(twice))[1], run(twice)[1])


def test_it_does_not_look_at_what_it_does_not_touch():
    class Trap(list):
        def __iter__(self):
            raise AssertionError

        __len__ = __getitem__ = __iter__

    link = dataclasses.make_dataclass("Link", ["value", "rest"])

    def f(self):
        chain = link(self.u * 2, None)
        for n in range(1000):
            chain = link(n, chain)
        return chain

    owner = Plain(ramp())
    owner.items = Trap()
    for decorate in (fuse, prismo.fuse):
        chain = decorate(f)(owner)
        while chain.rest is not None:
            chain = chain.rest
        assert_identical(chain.value, ramp() * 2)


def written(function):
    def call(x):
        out = np.zeros_like(x)
        function(x, out)
        return out

    return call


TABLE = np.arange(16.0).reshape(4, 4)
FOREIGN = {
    "output": written(lambda x, out: scipy.ndimage.binary_dilation(x > 30, output=out)),
    "polyval": lambda x: np.polynomial.polynomial.polyval(x, TABLE),
    "shuffle": lambda x: np.random.default_rng(0).shuffle(x),
    "bytes": lambda x: np.array(list(bytes(x))),
    "out": written(lambda x, out: TABLE.dot(x, out=out)),
    "memoryview": lambda x: np.array(memoryview(x).tolist()),
    "json": lambda x: np.array(json.loads(json.dumps([x.sum(), float(np.zeros(3)[0])]))),
    "hash": lambda x: np.array(hash(x.sum())),
    "classes": lambda x: np.array([isinstance(x + 1, np.ndarray), type(x * 2) is np.ndarray]),
    "operator": lambda x: scipy.sparse.linalg.aslinearoperator(x).matvec(x[0]),
    "sparse": lambda x: x * 2 + scipy.sparse.eye_array(4) @ x,
    "key": lambda x: np.array(max(range(4), key=lambda n: -x[n, 0])),
    "map": lambda x: np.array(list(map(np.sum, x * 2))),
}


@pytest.mark.parametrize("name", FOREIGN)
def test_another_library_gives_its_plain_result(name):
    def f(x):
        y = x * 2 + 1
        x += 1
        return FOREIGN[name](y), FOREIGN[name](x), y + x

    compare(f, lambda: [ramp(4, 4)])


class Spy:
    """Each of its special methods reads the array."""

    def __init__(self, u):
        vars(self).update(u=u, seen=[])

    def look(self, *args):
        self.seen.append(float(self.u[0]))
        return self

    __add__ = __radd__ = __iadd__ = __neg__ = __lt__ = __gt__ = __eq__ = __matmul__ = look
    __getitem__ = __setitem__ = __delitem__ = __setattr__ = __delattr__ = __getattr__ = look
    __enter__ = __contains__ = __iter__ = look
    __array_ufunc__ = None

    def __exit__(self, *args):
        self.look()

    def __hash__(self):
        return len(self.look().seen)

    def __bool__(self):
        return bool(self.look().seen)

    def __index__(self):
        return len(self.look().seen) % 2

    __len__ = __index__

    def __format__(self, spec):
        return str(self.look().seen)

    def __next__(self):
        if len(self.look().seen) % 3 == 0:
            raise StopIteration
        return 1


@pytest.mark.parametrize(
    "statement",
    [
        *"s + 1;1 + s;x + s;s += 1;-s;s < 1;s == 1;[s] == [1];s @ x;1 in s;1 in [s]".split(";"),
        *"s[0];s[1:];s[0] = 1;s[0] += 1;del s[0];s.a;s.a = 1;del s.a;hasattr(s, 'a')".split(";"),
        *"{s};{s: 1};{}.get(s);s in {};d = {}\n d[s] = 1;f'{s}';'{}'.format(s);len(s)".split(";"),
        *"not s;s and 1;1 if s else 0;assert s;[1, 2][s];x[s:];x[s] = 1;range(s)".split(";"),
        *"[*s];list(s);zip(s);[0 for _ in s];sum(n for n in s);a, *b = s;print(*s)".split(";"),
        *"[1, 2] * s;[].extend(s);(a, *b), c = s, 1;0 < s < 1;np.zeros(s);abs(x)[:s]".split(";"),
        *"for _ in s: x += 1;for n, _ in enumerate(s): x += 1;with s: x += 1".split(";"),
        "for a, *b in [s, s]: x += 1",
        "match [s]:\n  case [1]: pass",
        "class A:\n  a = -s",
    ],
)
def test_code_that_python_calls_unasked_sees_finished_arrays(statement):
    f = defined(f"def f(x, s):\n x += 1\n {statement}\n x += 1", "f", {"np": np})
    spies = Spy(ramp()), Spy(ramp())
    for function, spy in zip((f, fuse(f)), spies, strict=True):
        function(spy.u, spy)
    assert spies[0].seen == spies[1].seen != []
    assert_identical(spies[1].u, spies[0].u)


def test_a_generator_sees_each_step_and_so_does_its_clean_up():
    def watch(x, seen):
        try:
            while True:
                yield seen.append(x[0])
        finally:
            seen.append(x[0])

    def f(x):
        seen = []
        for _ in watch(x, seen):
            x += 1
            if len(seen) == 3:
                break
        return seen

    compare(f, lambda: [ramp()])


def test_a_loop_over_a_vector_sees_writes_to_it_and_needs_no_break_otherwise():
    def f(x, weights):
        for n, weight in enumerate(weights):
            x[n:] += weight

    assert not breaks(compare(f, lambda: [ramp(), ramp()]))
    compare(f, lambda: [ramp()] * 2)


@pytest.mark.parametrize("kind", ["lock", "attribute", "list", "queue"])
def test_another_thread_meets_only_finished_arrays(kind):
    shared = types.SimpleNamespace(u=np.zeros(50_000), items=[np.zeros(2)], lock=threading.Lock())
    handed, seen, is_done = queue.SimpleQueue(), set(), threading.Event()

    def watch():
        while not is_done.is_set():
            with shared.lock:
                arrays = shared.u, shared.items[-1], np.zeros(1) if handed.empty() else handed.get()
                seen.update((type(x), bool(np.ptp(x) == 0), bool(x[0] % 2)) for x in arrays)

    @fuse
    def step(n):
        if kind == "lock":
            with shared.lock:
                shared.u += 1
                shared.u += 1
        elif kind == "attribute":
            new = np.full(50_000, 1.0)
            new += 1
            shared.u = new
        elif kind == "list":
            shared.items[0] = np.full(50_000, 1.0) + 1
        else:
            handed.put(np.full(500, 1.0) + 1)
        for _ in range(3000):  # Time for the other thread to get a turn.
            n += 1

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        for n in range(150):
            step(n)
    finally:
        is_done.set()
        watcher.join()
    assert seen == {(np.ndarray, True, False)}
