"""The representation: immutable, and free of arrays and addresses."""
