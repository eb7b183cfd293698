"""Next to no work, which shows what starting costs."""

import numpy as np

print(np.arange(5) ** 2)
