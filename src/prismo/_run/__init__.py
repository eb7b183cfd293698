"""`prismo run` and the IPython extension: the user's code, fused and on a target, with no edit.

Nothing here imports NumPy or `fuse` until the program has shown work that may repay it.
"""
