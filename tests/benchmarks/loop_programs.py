"""Programs that are loops over numbers and small arrays, written so that Numba takes them too."""

import math

import numpy as np

PROGRAMS = {}
"""By name: the function, and what makes its arguments."""
HELPERS = []


def program(make):
    def register(function):
        PROGRAMS[function.__name__] = function, lambda: make(np.random.default_rng(0))
        return function

    return register


def helper(function):
    HELPERS.append(function)
    return function


@program(lambda r: (r.random(n := 400_000), 4 + r.random(n), r.random(n), r.random(n)))
def tridiagonal(a, b, c, d):
    for i in range(1, len(d)):
        w = a[i] / b[i - 1]
        b[i] -= w * c[i - 1]
        d[i] -= w * d[i - 1]
    d[-1] /= b[-1]
    for i in range(len(d) - 2, -1, -1):
        d[i] = (d[i] - c[i] * d[i + 1]) / b[i]
    return d


@program(lambda r: (r.integers(0, 4, 700), r.integers(0, 4, 700)))
def edit_distance(a, b):
    d = np.zeros((len(a) + 1, len(b) + 1), np.int64)
    d[:, 0], d[0, :] = np.arange(len(a) + 1), np.arange(len(b) + 1)
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            cost = 0 if a[i - 1] == b[j - 1] else 1
            d[i, j] = min(d[i - 1, j] + 1, d[i, j - 1] + 1, d[i - 1, j - 1] + cost)
    return d[-1, -1]


@program(lambda r: (r.random((100, 100)), 50))
def gauss_seidel(u, sweeps):
    for _ in range(sweeps):
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                u[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])
    return u


@program(lambda r: (r.random((100, 100)), np.zeros((100, 100)), 50))
def jacobi(u, v, sweeps):
    for _ in range(sweeps):
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                v[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])
        u, v = v, u
    return u


@program(lambda r: (300, 200))
def mandelbrot(n, most):
    counts = np.zeros((n, n), np.int32)
    for i in range(n):
        for j in range(n):
            c, z, k = complex(3 * j / n - 2, 3 * i / n - 1.5), 0j, 0
            while k < most and z.real * z.real + z.imag * z.imag <= 4:
                z = z * z + c
                k += 1
            counts[i, j] = k
    return counts


@program(lambda r: (r.random((400, 3)),))
def pair_forces(x):
    f = np.zeros_like(x)
    for i in range(len(x)):
        for j in range(i):
            dx, dy, dz = x[i, 0] - x[j, 0], x[i, 1] - x[j, 1], x[i, 2] - x[j, 2]
            r2 = dx**2 + dy**2 + dz**2 + 0.01
            s = 1 / (r2 * math.sqrt(r2))
            f[i, 0] += s * dx
            f[i, 1] += s * dy
            f[i, 2] += s * dz
            f[j, 0] -= s * dx
            f[j, 1] -= s * dy
            f[j, 2] -= s * dz
    return f


@program(lambda r: (r.random((300, 3)),))
def pair_vectors(x):
    f = np.zeros_like(x)
    for i in range(len(x)):
        for j in range(i):
            r = x[i] - x[j]
            pull = r / (np.sum(r * r) + 0.01) ** 1.5
            f[i] += pull
            f[j] -= pull
    return f


@program(lambda r: (r.random((90, 90)), r.random((90, 90))))
def matrix_product(a, b):
    c = np.zeros((a.shape[0], b.shape[1]))
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            s = 0.0
            for k in range(a.shape[1]):
                s += a[i, k] * b[k, j]
            c[i, j] = s
    return c


@program(lambda r: (r.random(1500),))
def insertion_sort(a):
    for i in range(1, len(a)):
        j = i
        while j > 0 and a[j - 1] > a[j]:
            a[j - 1], a[j] = a[j], a[j - 1]
            j -= 1
    return a


@program(lambda r: (30_000,))
def collatz(n):
    longest = 0
    for start in range(1, n):
        x, steps = start, 0
        while x != 1:
            x = x // 2 if x % 2 == 0 else 3 * x + 1
            steps += 1
        longest = max(longest, steps)
    return longest


@helper
def lorenz_rates(x, y, z):
    return 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z


@program(lambda r: (200_000, 1e-3))
def lorenz(steps, dt):
    path = np.empty((steps, 3))
    x, y, z = 1.0, 1.0, 1.0
    for n in range(steps):
        a, b, c = lorenz_rates(x, y, z)
        a, b, c = lorenz_rates(x + dt / 2 * a, y + dt / 2 * b, z + dt / 2 * c)
        x, y, z = x + dt * a, y + dt * b, z + dt * c
        path[n, 0], path[n, 1], path[n, 2] = x, y, z
    return path


@program(lambda r: (r.random((250, 250)) + 250 * np.eye(250),))
def elimination(a):
    for k in range(len(a)):
        for i in range(k + 1, len(a)):
            f = a[i, k] / a[k, k]
            a[i, k:] -= f * a[k, k:]
    return a


@program(lambda r: (r.integers(1, 50, 200), r.random(200), 3000))
def knapsack(weights, values, room):
    best = np.zeros(room + 1)
    for weight, value in zip(weights, values):  # noqa: B905
        for c in range(room, weight - 1, -1):
            best[c] = max(best[c], best[c - weight] + value)
    return best


@program(lambda r: (r.random((300, 20)),))
def distances(x):
    n = len(x)
    d = np.empty((n, n))
    for i in range(n):
        for j in range(n):
            s = 0.0
            for k in range(x.shape[1]):
                t = x[i, k] - x[j, k]
                s += t * t
            d[i, j] = math.sqrt(s)
    return d


@program(lambda r: (1_500_000,))
def sieve(n):
    is_prime, count = np.ones(n, np.bool_), 0
    for p in range(2, n):
        if is_prime[p]:
            count += 1
            for multiple in range(p * p, n, p):
                is_prime[multiple] = False
    return count


@program(lambda r: (r.normal(size=600), r.normal(size=600)))
def time_warping(a, b):
    d = np.full((len(a) + 1, len(b) + 1), np.inf)
    d[0, 0] = 0
    for i in range(len(a)):
        for j in range(len(b)):
            d[i + 1, j + 1] = abs(a[i] - b[j]) + min(d[i, j], d[i + 1, j], d[i, j + 1])
    return d[-1, -1]


@program(lambda r: (r.choice([-1, 1], (48, 48)), r.random((100, 48, 48)), 0.4))
def ising(spins, draws, beta):
    n = len(spins)
    for draw in draws:
        for i in range(n):
            for j in range(n):
                near = spins[i - 1, j] + spins[(i + 1) % n, j]
                near += spins[i, j - 1] + spins[i, (j + 1) % n]
                cost = 2 * spins[i, j] * near
                if cost <= 0 or draw[i, j] < math.exp(-beta * cost):
                    spins[i, j] = -spins[i, j]
    return spins


@program(lambda r: (r.random((20, 20)), r.random((20, 6)), r.integers(0, 6, 2000)))
def viterbi(move, emit, seen):
    score = np.zeros((len(seen), len(move)))
    for t in range(1, len(seen)):
        for s in range(len(move)):
            best = -np.inf
            for before in range(len(move)):
                candidate = score[t - 1, before] + move[before, s]
                if candidate > best:
                    best = candidate
            score[t, s] = best + emit[s, seen[t]]
    return score


@program(lambda r: (r.random(400_000) * 255, r.random(400_000)))
def deposit(x, charge):
    grid = np.zeros(257)
    for p in range(len(x)):
        cell = int(x[p])
        part = x[p] - cell
        grid[cell] += charge[p] * (1 - part)
        grid[cell + 1] += charge[p] * part
    return grid


@program(lambda r: (r.random((200, 200)), r.random((5, 5))))
def convolution(image, weights):
    out = np.zeros((image.shape[0] - 4, image.shape[1] - 4))
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            for p in range(5):
                for q in range(5):
                    out[i, j] += image[i + p, j + q] * weights[p, q]
    return out


@helper
def root_of(parent, x):
    while parent[x] != x:
        parent[x] = parent[parent[x]]
        x = parent[x]
    return x


@program(lambda r: (r.integers(0, 100_000, (150_000, 2)), 100_000))
def union_find(edges, n):
    parent = np.arange(n)
    for e in range(len(edges)):
        a = root_of(parent, edges[e, 0])
        b = root_of(parent, edges[e, 1])
        if a != b:
            parent[a] = b
    return parent


@program(lambda r: (r.random(100_000) * 6, 0.6))
def kepler(mean, e):
    out = np.empty_like(mean)
    for i, m in enumerate(mean):
        x, step = m, 1.0
        while abs(step) > 1e-12:
            step = (x - e * math.sin(x) - m) / (1 - e * math.cos(x))
            x -= step
        out[i] = x
    return out


@program(lambda r: (r.random(100), 30_000))
def burgers(u, steps):
    for _ in range(steps):
        flux = 0.5 * u * u
        u[1:-1] = 0.5 * (u[2:] + u[:-2]) - 0.2 * (flux[2:] - flux[:-2])
        u[0], u[-1] = u[-2], u[1]
    return u


@program(lambda r: (r.random((8000, 4)), r.random((16, 4))))
def nearest(points, centres):
    labels = np.empty(len(points), np.int64)
    for i in range(len(points)):
        least = np.inf
        for c in range(len(centres)):
            d = 0.0
            for k in range(points.shape[1]):
                d += (points[i, k] - centres[c, k]) ** 2
            if d < least:
                least, labels[i] = d, c
    return labels


@program(lambda r: (1200, 100.0, 1.006, 0.5))
def american_put(steps, strike, up, chance):
    worth = np.zeros(steps + 1)
    for level in range(steps, -1, -1):
        price = strike / up**level
        for node in range(level + 1):
            held = chance * worth[node + 1] + (1 - chance) * worth[node] if level < steps else 0.0
            worth[node] = max(0.9999 * held, strike - price)
            price *= up * up
    return worth[0]


@program(lambda r: (np.arange(0, 80_001, 8), r.integers(0, 10_000, 80_000), 10))
def page_rank(starts, links, rounds):
    n = len(starts) - 1
    rank = np.ones(n) / n
    for _ in range(rounds):
        new = np.zeros(n)
        for page in range(n):
            share = rank[page] / (starts[page + 1] - starts[page])
            for link in range(starts[page], starts[page + 1]):
                new[links[link]] += share
        rank = 0.15 / n + 0.85 * new
    return rank


@program(lambda r: (r.random((450, 450)),))
def dithering(image):
    for y in range(image.shape[0] - 1):
        for x in range(1, image.shape[1] - 1):
            old = image[y, x]
            image[y, x] = 1.0 if old > 0.5 else 0.0
            error = old - image[y, x]
            image[y, x + 1] += error * 7 / 16
            image[y + 1, x - 1] += error * 3 / 16
            image[y + 1, x] += error * 5 / 16
            image[y + 1, x + 1] += error / 16
    return image


@program(lambda r: (r.random(300) * 2, 2000, 0.1))
def spiking(current, steps, dt):
    voltage, spikes = np.zeros(len(current)), np.zeros(len(current), np.int64)
    for _ in range(steps):
        for cell in range(len(current)):
            voltage[cell] += dt * (current[cell] - voltage[cell])
            if voltage[cell] > 1:
                voltage[cell] = 0
                spikes[cell] += 1
    return spikes


@program(lambda r: (r.integers(0, 4, 400_000), r.integers(0, 4, 8)))
def motif_search(genome, motif):
    found = 0
    for start in range(len(genome) - len(motif)):
        k = 0
        while k < len(motif) and genome[start + k] == motif[k]:
            k += 1
        found += k >= 6
    return found
