"""Products of matrices, which are BLAS's work. It gains nothing."""

import numpy as np

matrix = np.random.default_rng(1).random((700, 700))
power = np.eye(700)
for _ in range(50):
    power = power @ matrix
    power /= np.linalg.norm(power)

print(f"trace: {np.trace(power):.4f}")
