"""The namespaces as importable modules, one for each backend."""
