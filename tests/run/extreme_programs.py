"""Plain NumPy code with numbers that singles cannot hold, for `test_doubles.py`."""

import sys

import numpy as np

TINY, FAR = 1e-300, 1e300


def chances():
    return np.arange(3) / 2


def guards_keep_zero_away():
    p = chances()
    clipped = np.clip(p, 1e-15, 1 - 1e-15)
    return (
        *(np.log(p + TINY), p / (p + TINY), np.log(np.maximum(p, np.finfo(float).tiny))),
        *(np.log(p.clip(TINY, None)), np.log(p.min() + TINY), np.log(p[0] + TINY), p < TINY),
        *(np.log(1 - clipped), np.log(np.where(p > 0, p, sys.float_info.min))),
        *(p > 1 - 1e-9, p < 1 + 1e-9, np.greater_equal(p, 1 + 1e-9), np.log(1 + 1e-12 - p)[2]),
    )


def large_numbers_stay_finite():
    p = chances()
    nearest = np.minimum(np.where(p > 0.7, p, FAR), np.full(3, FAR))
    return (
        *(nearest, nearest != FAR, np.ones(2) * FAR, p * 10**40 / 1e39, np.array([TINY, 1])),
        *(np.full_like(p, -FAR), np.logspace(-60, 0, 3), np.append(p, [FAR]), (p > 0) * FAR),
    )


def quantities_in_si_units_can_be_multiplied():
    masses, stars, planets = np.array([1.989e30, 5.97e24]), np.ones(2) * 2e30, np.zeros(2)
    planets[0] = 1.9e27
    action, waves = 1.05e-34, np.linspace(1e9, 2e9, 2)
    energies = (action * waves) ** 2 / 9.1e-31
    return masses * masses[::-1], stars**2, planets * planets, energies, action**2 * waves[0]


def writes_make_room():
    a, b, c, d, e, f, g = (chances() for _ in range(7))
    view = a[1:]
    a[a > 0.7] = FAR
    b.fill(FAR)
    c += TINY
    np.maximum(d, TINY, out=d)
    e[0] = -FAR
    f[:] = np.where(f > 0, f, TINY)
    g += np.full(3, FAR)
    return a, view, b, c, d, e, f, g


def fused_code_has_them_too():
    totals = []
    for turn in range(8):
        p = np.arange(400_000) % 2 * 0.5
        q, r = p * 2 + 1, p * p
        other = q[2:] * q[2:]
        q[:2] = FAR
        r += TINY
        heavy, light = (p * 2e30) ** 2, np.ones(p.size)
        light[p > 0] = 2e30
        totals += heavy[1], (light * light)[1], np.log(1 - np.clip(p * 2, 0, 1 - 1e-12))[1]
        totals += (p * 2 > 1 - 1e-9).sum(), np.log(1 + 1e-12 - p * 2)[1]
        entropy = p * np.log(p + TINY) + np.log(r)
        far = np.where(p * 2 > 0, p + turn, FAR)
        totals += entropy[0], entropy[1], far[0], far[1], q[0], other[1]
    return totals[:11], totals[-11:]


def loops_over_elements_do():
    p, logs = np.arange(30_000) % 2 * 0.5, np.zeros(30_000)
    for i in range(len(p)):
        logs[i] = np.log(p[i] + TINY)
    return (logs[-2:],)


for case in (
    guards_keep_zero_away,
    large_numbers_stay_finite,
    quantities_in_si_units_can_be_multiplied,
    writes_make_room,
    fused_code_has_them_too,
    loops_over_elements_do,
):
    print(case.__name__)
    for result in case():
        print(*(f"{x:.3e}" for x in np.ravel(result).tolist()))
