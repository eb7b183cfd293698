"""The namespaces as importable modules: ``numpy``, ``cupy``, ``mlx`` and ``dask``."""
