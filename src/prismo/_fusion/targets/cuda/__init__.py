"""CuPy: CUDA C, which CuPy compiles with NVRTC and keeps in its own cache."""
