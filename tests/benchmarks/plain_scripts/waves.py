"""A drum's skin, with its time loop at the top level."""

import sys

import numpy as np

steps = int(sys.argv[1]) if sys.argv[1:] else 1500
x = np.linspace(-1, 1, 400)
u = np.exp(-60 * (x[:, None] ** 2 + (x - 0.3) ** 2))
v = np.zeros_like(u)

for _ in range(steps):
    around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
    v[1:-1, 1:-1] += 0.2 * (around - 4 * u[1:-1, 1:-1])
    u += v

print(f"highest point: {u.max():.6f}")
np.save("skin.npy", u)
