"""Time prismo.nn on NumPy beside PyTorch, and on MLX beside raw mlx.core.

    python tests/benchmarks/convolution.py [numpy] [mlx]

x is (32, 64, 56, 56) and w is (64, 64, 3, 3), in float32, with padding 1. Each figure is prismo's
time over the other's: the median of pairs that run back to back, each side as the best of the calls
that fill 0.6 s. The rows for NumPy need torch. MLX's CPU build takes a few minutes.

To spare PyTorch its page faults, set MALLOC_MMAP_THRESHOLD_ and MALLOC_TRIM_THRESHOLD_ to 2**30.
One core copies NumPy's patches, so expect a higher ratio on many cores. Raw MLX is given its own
layout, and prismo pays for the transposes, which may show on Metal.
"""

import statistics
import sys
import time

import prismo
from prismo import nn, random

X, W = (32, 64, 56, 56), (64, 64, 3, 3)
NAMES = ("conv2d", "conv2d_grad_input", "conv2d_grad_weight")


def ratio(ours, theirs, pairs=5):
    def seconds(work):
        # The other library's threads spin for a while after its call, and slow the first of these.
        times = []
        while sum(times) < 0.6:
            start = time.perf_counter()
            work()
            times.append(time.perf_counter() - start)
        return min(times)

    times = [(seconds(ours), seconds(theirs)) for _ in range(pairs)]
    return statistics.median(a / b for a, b in times), statistics.median(b for _, b in times)


def with_prismo(x, w, upstream):
    return (
        lambda: prismo.synchronize(nn.conv2d(x, w, padding=1)),
        lambda: prismo.synchronize(nn.conv2d_grad_input(upstream, w, X, padding=1)),
        lambda: prismo.synchronize(nn.conv2d_grad_weight(x, upstream, W, padding=1)),
    )


def with_torch(*arrays):
    import torch

    x, w, upstream = map(torch.from_numpy, arrays)
    print(f"NumPy beside PyTorch {torch.__version__} with {torch.get_num_threads()} threads")
    return (
        lambda: torch.nn.functional.conv2d(x, w, padding=1),
        lambda: torch.nn.grad.conv2d_input(X, w, upstream, padding=1),
        lambda: torch.nn.grad.conv2d_weight(x, W, upstream, padding=1),
    )


def with_raw_mlx(*arrays):
    import mlx.core as mx

    # Raw MLX gets its own layout, channels last, for free.
    x, w, upstream = (mx.array(prismo.to_numpy(a).transpose(0, 2, 3, 1).copy()) for a in arrays)
    print(f"MLX beside raw MLX {mx.__version__} on {prismo.device_of('mlx')}")
    return (
        lambda: mx.eval(mx.conv2d(x, w, padding=1)),
        lambda: mx.eval(mx.vjp(lambda x: mx.conv2d(x, w, padding=1), [x], [upstream])[1]),
        lambda: mx.eval(mx.vjp(lambda w: mx.conv2d(x, w, padding=1), [w], [upstream])[1]),
    )


PEERS = {"numpy": with_torch, "mlx": with_raw_mlx}


def main(targets):
    if not PEERS.keys() >= set(targets):
        sys.exit(__doc__)
    for target in targets:
        xp = prismo.namespace(target)
        rng = random.Generator(0)
        arrays = [xp.asarray(rng.normal(shape)) for shape in (X, W, X)]
        peers = PEERS[target](*arrays)
        print(f"{'':24}{'ratio':>7}{'other (ms)':>12}")
        for name, ours, theirs in zip(NAMES, with_prismo(*arrays), peers, strict=True):
            factor, seconds = ratio(ours, theirs)
            print(f"{name:24}{factor:7.2f}{seconds * 1e3:12.1f}", flush=True)


if __name__ == "__main__":
    main([word.strip().lower() for word in sys.argv[1:]] or list(PEERS))
