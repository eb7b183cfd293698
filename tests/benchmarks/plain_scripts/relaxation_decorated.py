"""`relaxation.py`, with its loop in a decorated function."""

import numpy as np

import prismo

n = 60
potential = np.zeros((n, n))
potential[0] = 1


@prismo.fuse
def advance(potential, n):
    for _ in range(400):
        for i in range(1, n - 1):
            for j in range(1, n - 1):
                above, below = potential[i - 1, j], potential[i + 1, j]
                potential[i, j] = (above + below + potential[i, j - 1] + potential[i, j + 1]) / 4


advance(potential, n)
print(f"in the middle: {potential[n // 2, n // 2]:.6f}")
