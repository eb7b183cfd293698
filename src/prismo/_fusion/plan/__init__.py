"""From recorded values and writes to kernels."""
