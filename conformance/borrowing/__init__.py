"""The parts of borrowed.py, which runs CuPy's and NumPy's tests on the MLX namespace."""
