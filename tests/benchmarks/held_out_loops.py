"""Loop programs that the compiler is not tuned to, in the styles of many fields.

They were written without sight of the compiler's source. One that guides a change to the compiler
belongs in `loop_programs.py`.
"""

import cmath
import math
from math import exp, sqrt

import numpy as np

from loop_programs import helper, program


@program(lambda r: (r.normal(size=(5000, 252)), r.normal(size=(5000, 252)), 100.0, 105.0, -0.7))
def asian_option(z1, z2, spot, strike, rho, kappa=1.5, theta=0.04, xi=0.3, rate=0.02):
    n_paths, n_steps = z1.shape
    dt = 1.0 / n_steps
    payoffs = np.empty(n_paths)
    for p in range(n_paths):
        s, v, total = spot, theta, 0.0
        for t in range(n_steps):
            w = rho * z1[p, t] + sqrt(1 - rho**2) * z2[p, t]
            v_plus = max(v, 0.0)
            s *= exp((rate - 0.5 * v_plus) * dt + sqrt(v_plus * dt) * z1[p, t])
            v += kappa * (theta - v_plus) * dt + xi * sqrt(v_plus * dt) * w
            total += s
        payoffs[p] = exp(-rate) * max(total / n_steps - strike, 0.0)
    return payoffs


def quotes(r, n=200_000):
    close = 100 * np.exp(np.cumsum(r.normal(0, 0.002, n)))
    close[r.random(n) < 0.01] = np.nan
    return close, 12, 48, 0.02


@program(quotes)
def backtest(close, fast_span, slow_span, stop_loss):
    equity = np.full(close.size, np.nan)
    position = np.zeros(close.size, dtype=np.int8)
    fast = slow = peak = close[0]
    cash, shares = 10_000.0, 0
    for i, price in enumerate(close):
        if np.isnan(price):
            continue
        fast += 2 / (fast_span + 1) * (price - fast)
        slow += 2 / (slow_span + 1) * (price - slow)
        if shares == 0 and fast > slow:
            shares = int(cash // price)
            cash -= shares * price
            peak = price
        elif shares > 0:
            peak = max(peak, price)
            if fast < slow or price < peak * (1 - stop_loss):
                cash += shares * price
                shares = 0
        position[i] = 1 if shares else 0
        equity[i] = cash + shares * price
    return equity, position


def audio(r):
    sections = np.tile(np.float32([0.2, 0.4, 0.2, 1, -0.4, 0.2]), (4, 1))
    return sections, r.normal(size=(2, 22_050)).astype(np.float32)


@program(audio)
def biquad_cascade(sos, x):
    y = np.empty_like(x)
    for channel in range(x.shape[0]):
        zi = np.zeros((sos.shape[0], 2), dtype=x.dtype)
        for n in range(x.shape[1]):
            sample = x[channel, n]
            for s in range(sos.shape[0]):
                b0, b1, b2, _, a1, a2 = sos[s]
                out = b0 * sample + zi[s, 0]
                zi[s, 0] = b1 * sample - a1 * out + zi[s, 1]
                zi[s, 1] = b2 * sample - a2 * out
                sample = out
            y[channel, n] = sample
    return y


@helper
def dot3(a, b):
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def unit_vector(v):
    length = math.sqrt(dot3(v, v))
    return v[0] / length, v[1] / length, v[2] / length


@helper
def hit_sphere(direction, sphere):
    centre = (sphere[0], sphere[1], sphere[2])
    b = dot3(direction, centre)
    discriminant = b * b - dot3(centre, centre) + sphere[3] ** 2
    if discriminant < 0:
        return math.inf
    return b - math.sqrt(discriminant)


@program(lambda r: (r.random((10, 4)) * [6, 6, 3, 1] + [-3, -3, 5, 0.3], 160, 120))
def ray_tracer(spheres, width, height):
    picture = np.zeros((height, width), dtype=np.uint8)
    light = unit_vector((1.0, 1.0, -1.0))
    for row in range(height):
        for col in range(width):
            ray = unit_vector(((col - width / 2) / height, (height / 2 - row) / height, 1.0))
            closest, which = math.inf, -1
            for k in range(len(spheres)):
                t = hit_sphere(ray, spheres[k])
                if 0 < t < closest:
                    closest, which = t, k
            if which >= 0:
                cx, cy, cz, _ = spheres[which]
                normal = (closest * ray[0] - cx, closest * ray[1] - cy, closest * ray[2] - cz)
                picture[row, col] = int(255 * max(0.1, dot3(unit_vector(normal), light)))
    return picture


EX = np.array([0, 1, 0, -1, 0, 1, -1, -1, 1])
EY = np.array([0, 0, 1, 0, -1, 1, 1, -1, -1])
W = np.array([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4)


@program(lambda r: (W * (1 + 0.05 * r.random((40, 30, 9))), 1.2, 8))
def lattice_boltzmann(f, omega, nsteps):
    nx, ny, nq = f.shape
    fnew = np.empty_like(f)
    for _ in range(nsteps):
        for x in range(nx):
            for y in range(ny):
                rho = ux = uy = 0.0
                for q in range(nq):
                    rho += f[x, y, q]
                    ux += f[x, y, q] * EX[q]
                    uy += f[x, y, q] * EY[q]
                ux /= rho
                uy /= rho
                usq = ux * ux + uy * uy
                for q in range(nq):
                    eu = EX[q] * ux + EY[q] * uy
                    feq = W[q] * rho * (1.0 + 3.0 * eu + 4.5 * eu * eu - 1.5 * usq)
                    relaxed = f[x, y, q] + omega * (feq - f[x, y, q])
                    fnew[(x + EX[q]) % nx, (y + EY[q]) % ny, q] = relaxed
        f[:] = fnew
    return f


@helper
def heap_push(keys, items, size, key, item):
    pos = size
    while pos > 0:
        parent = (pos - 1) >> 1
        if keys[parent] <= key:
            break
        keys[pos] = keys[parent]
        items[pos] = items[parent]
        pos = parent
    keys[pos] = key
    items[pos] = item
    return size + 1


@helper
def heap_drop_first(keys, items, size):
    size -= 1
    pos = 0
    while True:
        child = 2 * pos + 1
        if child + 1 < size and keys[child + 1] < keys[child]:
            child += 1
        if child >= size or keys[size] <= keys[child]:
            break
        keys[pos], items[pos] = keys[child], items[child]
        pos = child
    keys[pos], items[pos] = keys[size], items[size]
    return size


def road_network(r, n=20_000, degree=6):
    indptr = np.arange(0, n * degree + 1, degree, dtype=np.int32)
    return indptr, r.integers(0, n, n * degree, dtype=np.int32), r.random(n * degree), 0


@program(road_network)
def dijkstra(indptr, indices, data, source):
    dist = np.full(indptr.shape[0] - 1, np.inf)
    keys = np.empty(data.shape[0] + 1)
    items = np.empty(data.shape[0] + 1, dtype=np.int32)
    dist[source] = 0.0
    size = heap_push(keys, items, 0, 0.0, source)
    while size:
        d, u = keys[0], items[0]
        size = heap_drop_first(keys, items, size)
        if d > dist[u]:
            continue
        for edge in range(indptr[u], indptr[u + 1]):
            v = indices[edge]
            if d + data[edge] < dist[v]:
                dist[v] = d + data[edge]
                size = heap_push(keys, items, size, dist[v], v)
    return dist


@program(lambda r: (r.integers(0, 256, 250_000, dtype=np.uint8),))
def checksums(buf):
    crc, lo, hi = 0xFFFFFFFF, 1, 0
    for byte in buf:
        crc ^= int(byte)
        for _ in range(8):
            if crc & 1:
                crc = (crc >> 1) ^ 0xEDB88320
            else:
                crc >>= 1
        lo = (lo + int(byte)) % 65521
        hi = (hi + lo) % 65521
    return crc ^ 0xFFFFFFFF, hi << 16 | lo


@program(lambda r: (r.integers(0, 2, (64, 64), dtype=np.uint8), 30))
def game_of_life(board, generations):
    rows, cols = board.shape
    for _ in range(generations):
        following = np.zeros_like(board)
        for r in range(rows):
            for c in range(cols):
                alive = 0
                for dr in (-1, 0, 1):
                    for dc in (-1, 0, 1):
                        if (dr != 0 or dc != 0) and 0 <= r + dr < rows and 0 <= c + dc < cols:
                            alive += board[r + dr][c + dc]
                if alive == 3 or (alive == 2 and board[r][c] == 1):
                    following[r][c] = 1
        board = following
    return board


@helper
def is_inside(x, y, polygon):
    inside = False
    j = len(polygon) - 1
    for i in range(len(polygon)):
        xi, yi = polygon[i, 0], polygon[i, 1]
        xj, yj = polygon[j, 0], polygon[j, 1]
        if (yi > y) != (yj > y) and x < (xj - xi) * (y - yi) / (yj - yi) + xi:
            inside = not inside
        j = i
    return inside


def coastline(r, n=120):
    angle, radius = np.linspace(0, 2 * np.pi, n, endpoint=False), 0.6 + 0.4 * r.random(n)
    polygon = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
    return r.uniform(-1, 1, (13_000, 2)), polygon


@program(coastline)
def points_in_polygon(points, polygon):
    found = np.empty(len(points), dtype=np.bool_)
    for i in range(len(points)):
        found[i] = is_inside(points[i, 0], points[i, 1], polygon)
    return found


def epidemic(r):
    changes = np.array([[-1, 1, 0, 0], [0, -1, 1, 0], [0, 0, -1, 1], [1, 0, 0, -1]])
    return np.array([9000, 500, 500, 0]), changes, r.random((18_000, 2)), 1e6


@program(epidemic)
def gillespie(state, stoichiometry, uniforms, t_end):
    times = np.zeros(len(uniforms))
    history = np.zeros((len(uniforms), len(state)), dtype=np.int64)
    t, n = 0.0, 0
    while t < t_end and n < len(uniforms):
        susceptible, exposed, infected, recovered = state
        rates = np.array(
            [4e-5 * susceptible * infected, 0.2 * exposed, 0.1 * infected, 0.02 * recovered]
        )
        total = rates.sum()
        if total == 0:
            break
        t += -np.log(uniforms[n, 0]) / total
        reaction = np.searchsorted(np.cumsum(rates), uniforms[n, 1] * total)
        state += stoichiometry[reaction]
        times[n] = t
        history[n, :] = state
        n += 1
    return times[:n], history[:n]


def track(r):
    motion = np.eye(4) + 0.1 * np.eye(4, k=2)
    seen = np.cumsum(r.normal(size=(11_000, 2)), axis=0)
    return seen, motion, np.eye(2, 4), 0.01 * np.eye(4), np.eye(2)


@program(track)
def kalman_filter(zs, F, H, Q, R):
    x = np.zeros(F.shape[0])
    P = np.eye(F.shape[0])
    estimates = np.empty((len(zs), len(x)))
    for k, z in enumerate(zs):
        x = F @ x
        P = F @ P @ F.T + Q
        S = H @ P @ H.T + R
        K = P @ H.T @ np.linalg.inv(S)
        x = x + K @ (z - H @ x)
        P = (np.eye(len(x)) - K @ H) @ P
        estimates[k] = x
    return estimates


def ratings(r, n=4000):
    factors = r.normal(0, 0.1, (300, 16)), r.normal(0, 0.1, (200, 16))
    return r.integers(0, 300, n), r.integers(0, 200, n), r.integers(1, 6, n) * 1.0, *factors


@program(ratings)
def recommender(users, items, stars, pu, qi, n_epochs=3, lr=0.005, reg=0.02):
    bu, bi = np.zeros(pu.shape[0]), np.zeros(qi.shape[0])
    losses = []
    for _ in range(n_epochs):
        loss = 0
        for u, i, rating in zip(users, items, stars):  # noqa: B905
            guess = 3.0 + bu[u] + bi[i]
            for f in range(pu.shape[1]):
                guess += pu[u, f] * qi[i, f]
            err = rating - guess
            loss += err**2
            bu[u] += lr * (err - reg * bu[u])
            bi[i] += lr * (err - reg * bi[i])
            for f in range(pu.shape[1]):
                puf, qif = pu[u, f], qi[i, f]
                pu[u, f] += lr * (err * qif - reg * puf)
                qi[i, f] += lr * (err * puf - reg * qif)
        losses.append(loss / len(stars))
    return np.array(losses), pu, qi


def weather(r, days=3650):
    season = np.sin(np.arange(days) * 2 * np.pi / 365)
    rain = r.exponential(6, days) * (r.random(days) < 0.4)
    sets = np.array([0.5, 3.0, 250.0, 2.0, 0.1, 0.02]) * r.uniform(0.5, 1.5, (32, 6))
    return rain, 6 + 12 * season + r.normal(0, 3, days), 1.5 + 1.4 * season, sets


@program(weather)
def rainfall_runoff(prec, temp, pet, parameter_sets):
    qsim = np.zeros((len(prec), len(parameter_sets)))
    for m in range(len(parameter_sets)):
        t_melt, degree_day, capacity, beta, k_fast, k_slow = parameter_sets[m, :]
        snow, soil, upper, lower = 0, 100, 0, 0
        for t in range(len(prec)):
            if temp[t] < t_melt:
                snow += prec[t]
                water = 0
            else:
                melt = min(snow, degree_day * (temp[t] - t_melt))
                snow -= melt
                water = prec[t] + melt
            recharge = water * (soil / capacity) ** beta
            soil = max(0, soil + water - recharge - pet[t] * min(1, soil / (0.7 * capacity)))
            percolation = min(upper + recharge, 1.5)
            upper = (upper + recharge - percolation) * (1 - k_fast)
            lower = (lower + percolation) * (1 - k_slow)
            qsim[t, m] = k_fast * upper + k_slow * lower
    return qsim


@program(lambda r: (r.random((600, 600)) < 0.55,))
def label_regions(mask):
    h, w = mask.shape
    labels = np.zeros((h, w), np.int32)
    count = 0
    for y0 in range(h):
        for x0 in range(w):
            if not mask[y0, x0] or labels[y0, x0]:
                continue
            count += 1
            labels[y0, x0] = count
            stack = [(y0, x0)]
            while len(stack) > 0:
                y, x = stack.pop()
                for dy, dx in ((0, 1), (1, 0), (0, -1), (-1, 0)):
                    yy, xx = y + dy, x + dx
                    if yy < 0 or yy >= h or xx < 0 or xx >= w:
                        continue
                    if mask[yy, xx] and labels[yy, xx] == 0:
                        labels[yy, xx] = count
                        stack.append((yy, xx))
    return labels


@program(lambda r: (r.normal(size=2**16) + 1j * r.normal(size=2**16),))
def radix_two_fft(signal):
    a = signal.copy()
    n = a.size
    j = 0
    for i in range(1, n):
        bit = n >> 1
        while j & bit:
            j ^= bit
            bit >>= 1
        j |= bit
        if i < j:
            a[i], a[j] = a[j], a[i]
    length = 2
    while length <= n:
        root = cmath.exp(-2j * cmath.pi / length)
        for start in range(0, n, length):
            w = 1 + 0j
            for k in range(start, start + length // 2):
                even, odd = a[k], a[k + length // 2] * w
                a[k] = even + odd
                a[k + length // 2] = even - odd
                w *= root
        length *= 2
    return a


def cities(r, n=300):
    x, y = r.random((2, n))
    return np.arange(n), np.hypot(x[:, None] - x, y[:, None] - y)


@program(cities)
def two_opt(tour, dist):
    n = len(tour)
    improved = True
    while improved:
        improved = False
        for i in range(1, n - 1):
            for j in range(i + 1, n):
                a, b, c, d = tour[i - 1], tour[i], tour[j], tour[(j + 1) % n]
                gain = dist[a, b] + dist[c, d] - dist[a, c] - dist[b, d]
                if gain > 1e-10:
                    tour[i : j + 1] = tour[i : j + 1][::-1].copy()
                    improved = True
    return tour


@helper
def gini(counts, n):
    return 1.0 - np.sum((counts / n) ** 2)


@program(lambda r: (r.normal(size=(2500, 10)), r.integers(0, 3, 2500), 3))
def best_split(X, y, n_classes):
    n_samples, n_features = X.shape
    best_score, best_feature, best_threshold = np.inf, -1, 0.0
    for feature in range(n_features):
        order = np.argsort(X[:, feature])
        values, classes = X[order, feature], y[order]
        left = np.zeros(n_classes)
        right = np.bincount(classes).astype(np.float64)
        for i in range(1, n_samples):
            left[classes[i - 1]] += 1
            right[classes[i - 1]] -= 1
            if values[i] == values[i - 1]:
                continue
            score = i * gini(left, i) + (n_samples - i) * gini(right, n_samples - i)
            if score < best_score:
                best_score, best_feature = score, feature
                best_threshold = (values[i] + values[i - 1]) / 2
    return best_score, best_feature, best_threshold


@program(lambda r: (np.sort(r.random(600)) * 90, r.normal(size=600), np.linspace(0.1, 9, 1800)))
def periodogram(t, mag, freqs):
    power = np.zeros_like(freqs)
    for k in range(freqs.size):
        xc = xs = cc = ss = cs = 0.0
        for j in range(t.size):
            c = np.cos(2 * np.pi * freqs[k] * t[j])
            s = np.sin(2 * np.pi * freqs[k] * t[j])
            xc += mag[j] * c
            xs += mag[j] * s
            cc += c * c
            ss += s * s
            cs += c * s
        power[k] = (ss * xc**2 - 2 * cs * xc * xs + cc * xs**2) / (2 * (cc * ss - cs**2))
    return power


def triangles(r, n=95):
    nodes = np.indices((n, n)).reshape(2, -1).T + 0.2 * r.random((n * n, 2))
    corners = np.arange(n * n).reshape(n, n)[:-1, :-1].reshape(-1, 1)
    return nodes, np.vstack([corners + np.array([0, n, 1]), corners + np.array([1, n, n + 1])])


@program(triangles)
def stiffness_matrix(nodes, elements):
    rows = np.empty(9 * len(elements), dtype=np.int64)
    cols = np.empty_like(rows)
    vals = np.empty(rows.shape, dtype=np.float64)
    ptr = 0
    for element in elements:
        x = nodes[element, 0]
        y = nodes[element, 1]
        b = np.array([y[1] - y[2], y[2] - y[0], y[0] - y[1]])
        c = np.array([x[2] - x[1], x[0] - x[2], x[1] - x[0]])
        area = 0.5 * abs(b[0] * c[1] - b[1] * c[0])
        ke = (np.outer(b, b) + np.outer(c, c)) / (4.0 * area)
        for i in range(3):
            for j in range(3):
                rows[ptr] = element[i]
                cols[ptr] = element[j]
                vals[ptr] = ke[i, j]
                ptr += 1
    return rows, cols, vals


@program(lambda r: (r.random((60, 96)).astype(np.float32), np.linspace(0, np.pi, 60), 64))
def back_projection(sinogram, angles, size):
    n_angles, n_detectors = sinogram.shape
    cos_a, sin_a = np.cos(angles), np.sin(angles)
    recon = np.zeros((size, size), dtype=np.float32)
    half = (size - 1) / 2
    for iy in range(size):
        for ix in range(size):
            acc = 0.0
            for ia in range(n_angles):
                u = (ix - half) * cos_a[ia] + (iy - half) * sin_a[ia] + n_detectors / 2
                i0 = int(np.floor(u))
                if 0 <= i0 < n_detectors - 1:
                    frac = u - i0
                    acc += (1 - frac) * sinogram[ia, i0] + frac * sinogram[ia, i0 + 1]
            recon[iy, ix] = acc * np.pi / n_angles
    return recon
