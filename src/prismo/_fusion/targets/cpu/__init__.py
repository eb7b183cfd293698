"""NumPy: C from the system's compiler."""
