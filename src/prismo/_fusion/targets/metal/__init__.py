"""The MLX namespace: prismo's own Metal kernels, where they save `mx.compile` a pass."""
