"""Time prismo's kernels on a GPU, beside the eager library and the compilers that are installed.

    python tests/benchmarks/gpu.py cuda|metal [--size ELEMENTS]

Each workload has a least number of bytes that it must move: its inputs once, and its outputs once.
Those bytes over its time are given as a share of what a plain copy moves in the same run.
Contenders take turns, after their results are checked against NumPy's, and the median counts.

On the simulated CUDA device it prints launches and PTX instructions, and no time.
"""

import argparse
import math
import os
import sys
from functools import partial
from pathlib import Path

import numpy as np

import prismo

from workloads import functional_yee, median_times, poly, softmax, squares, wave, yee

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("", "helpers")]
import simulated_cuda
from gpus import instructions

ROW, CALLS = 4096, 10


def draw(xp, like):
    return prismo.random.uniform(like.shape, seed=0, xp=xp)


# How many arrays each takes and how many it moves, and its goal as a share of the copy's speed.
# A Yee step reads six fields and writes three, twice.
WORKLOADS = {
    poly: (3, 4, 0.85),
    wave: (3, 4, None),
    yee: (6, 18, 0.70),
    softmax: (1, 2, 0.85),
    squares: (1, 1, 0.85),
    draw: (1, 1, None),
}


def shape_of(workload, size):
    shapes = {yee: (round((size / 4) ** (1 / 3)),) * 3, softmax: (max(size // ROW, 1), ROW)}
    return shapes.get(workload, (size,))


def inputs(workload, size):
    shape, rng = shape_of(workload, size), np.random.default_rng(0)
    return [rng.standard_normal(shape, dtype=np.float32) for _ in range(WORKLOADS[workload][0])]


# Each contender takes the target, a workload and its inputs. It gives a call, a function that waits
# for that call's result, and one that brings an array to the host; or None if it cannot do it.


def with_prismo(target, workload, arrays):
    xp = prismo.namespace(target)
    function = workload if workload is draw else prismo.fuse(workload)
    call = partial(function, xp, *map(xp.asarray, arrays))
    return partial(started, call), partial(finish, target), prismo.to_numpy


def started(call):
    """MLX never computes a result that is dropped. Asking for its own array starts it."""
    result = call()
    for x in result if isinstance(result, tuple) else [result]:
        prismo.native(x)
    return result


def finish(target, result):
    prismo.synchronize(target)


def with_eager_library(target, workload, arrays):
    if target == "metal":
        return with_mlx(target, workload, arrays, compiler=lambda function: function)
    import cupy as cp

    call = partial(workload, cp, *map(cp.asarray, arrays))
    if workload is draw:
        if simulated_cuda.is_on():  # It has no cuRAND.
            return None
        call = partial(cp.random.default_rng(0).random, arrays[0].shape, cp.float32)
    return call, partial(finish, target), cp.asnumpy


def with_cupy_fuse(target, workload, arrays):
    # It takes no slice update, and no reduction whose result is used.
    if target != "cuda" or workload not in (poly, wave, squares):
        return None
    import cupy as cp

    function = cp.fuse(kernel_name=workload.__name__)(lambda *given: workload(cp, *given))
    return partial(function, *map(cp.asarray, arrays)), partial(finish, target), cp.asnumpy


def with_mlx(target, workload, arrays, compiler=None):
    if target != "metal":
        return None
    import mlx.core as mx

    state = list(map(mx.array, arrays))
    function = (compiler or mx.compile)(partial(workload, mx))

    def call():
        result = mx.random.uniform(shape=state[0].shape) if workload is draw else function(*state)
        if workload is yee:
            state[:] = result  # This frees the old fields, so MLX can update in place.
        mx.async_eval(result)
        return result

    return None if workload is draw and compiler is None else (call, mx.eval, np.array)


def with_torch(target, workload, arrays):
    import torch

    backend, device = (torch.cuda, "cuda") if target == "cuda" else (torch.mps, "mps")
    if not backend.is_available():
        raise ImportError(f"PyTorch has no {device} device")
    own = {
        softmax: lambda x: torch.softmax(x, -1),
        draw: torch.rand_like,
    }.get(workload, partial(workload, torch))
    given = [torch.tensor(x, device=device) for x in arrays]
    call = partial(torch.compile(own, dynamic=False), *given)
    return call, lambda result: backend.synchronize(), lambda x: x.cpu().numpy()


def with_jax(target, workload, arrays):
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # It shares the GPU.
    import jax

    if jax.default_backend() == "cpu":
        raise ImportError("JAX has no GPU")

    def add(x, key, change):
        return x + jax.numpy.pad(change, [(part.start or 0, -(part.stop or 0)) for part in key])

    state = [jax.numpy.array(x) for x in arrays]
    if workload is yee:
        function = jax.jit(partial(functional_yee, add), donate_argnums=range(6))
    elif workload is draw:
        function = jax.jit(partial(jax.random.uniform, shape=arrays[0].shape))
        state = [jax.random.key(0)]
    else:
        function = jax.jit(partial(workload, jax.numpy))

    def call():
        result = function(*state)
        if workload is yee:
            state[:] = result
        return result

    return call, jax.block_until_ready, np.asarray


CONTENDERS = {
    "prismo": with_prismo,
    "eager": with_eager_library,
    "cupy.fuse": with_cupy_fuse,
    "mx.compile": with_mlx,
    "torch.compile": with_torch,
    "jax.jit": with_jax,
}


def ready(target, workload, size):
    """The contenders that run here, and that give the right result."""
    found, expected = {}, np.asarray(workload(np, *inputs(workload, size)))
    for name, contender in CONTENDERS.items():
        try:
            if (entry := contender(target, workload, inputs(workload, size))) is None:
                continue
            call, wait, fetch = entry
            result = call()
            actual = np.asarray(list(map(fetch, result)) if workload is yee else fetch(result))
            if workload is not draw or name == "prismo":
                np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-4)
        except Exception as error:
            if name == "prismo":
                raise
            reason = str(error).strip()[:80]
            print(f"{name} is left out of {workload.__name__}: {reason}", file=sys.stderr)
        else:
            found[name] = call, wait
    return found


def several(call, wait):
    """So that the host's share of one call hides behind the device's work on the one before."""

    def run():
        for _ in range(CALLS):
            result = call()
        wait(result)

    return run


def timed(target, size):
    xp = prismo.namespace(target)
    source = xp.asarray(inputs(squares, size)[0])
    copy = several(partial(started, lambda: source + 0), partial(finish, target))
    print(f"{'':8}{'':14}{'ms':>9}{'of copy':>9}{'goal':>6}{'over prismo':>13}")
    for workload, (_, moved, goal) in WORKLOADS.items():
        calls = {name: several(*pair) for name, pair in ready(target, workload, size).items()}
        times = median_times(calls | {"copy": copy}, rounds=7, repeats=1)
        speed = 2 * source.size / times.pop("copy")
        elements = moved * math.prod(shape_of(workload, size))
        for name, seconds in times.items():
            share = elements / seconds / speed
            wanted = f"{goal:6.0%}" if goal and name == "prismo" else " " * 6
            ratio, taken = seconds / times["prismo"], 1e3 * seconds / CALLS
            print(f"{workload.__name__:8}{name:14}{taken:9.3f}{share:9.0%}{wanted}{ratio:13.2f}")


def counted(size):
    print(f"{'':8}{'':14}{'launches':>9}{'waits':>7}  PTX instructions of each kernel")
    for workload in WORKLOADS:
        for name, (call, _) in ready("cuda", workload, size).items():
            with simulated_cuda.watch() as activity:
                call()
            own = [len(instructions(x)) for x in activity.launches if name == "prismo"]
            counts = f"{len(activity.launches):9}{len(activity.waits):7}"
            print(f"{workload.__name__:8}{name:14}{counts}  {', '.join(map(str, own))}".rstrip())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("target", choices=["cuda", "metal"], type=lambda x: x.strip().lower())
    parser.add_argument("--size", type=int, metavar="ELEMENTS", help="of an array; 2**26 on a GPU")
    options = parser.parse_args()
    if options.size is not None and options.size < 2**18:
        parser.error("--size must be at least 262144, or fusing would not pay")
    try:
        print("on", prismo.device_info(options.target).name)
    except prismo.BackendUnavailableError as error:
        sys.exit(str(error))
    if options.target == "cuda" and simulated_cuda.is_on():
        counted(options.size or 2**18)
    else:
        timed(options.target, options.size or 2**26)


if __name__ == "__main__":
    main()
