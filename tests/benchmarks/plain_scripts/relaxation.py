"""Gauss-Seidel sweeps, element by element."""

import numpy as np

n = 60
potential = np.zeros((n, n))
potential[0] = 1

for _ in range(400):
    for i in range(1, n - 1):
        for j in range(1, n - 1):
            above, below = potential[i - 1, j], potential[i + 1, j]
            potential[i, j] = (above + below + potential[i, j - 1] + potential[i, j + 1]) / 4

print(f"in the middle: {potential[n // 2, n // 2]:.6f}")
