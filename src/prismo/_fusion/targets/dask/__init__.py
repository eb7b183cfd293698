"""Dask's arrays are recipes. So a function works on the real ones, and their graph is rewritten.

Shapes, dtypes, chunks and exceptions are then Dask's own, whoever has made the calls: a namespace,
NumPy's dispatch or xarray.

- `reading` says what each new layer of the graph does, with `reducing` for a chunk's part of a
  reduction and `repairs` for the namespace's own functions. Only an assignment cannot be read
  afterwards, so `assigning` makes that layer.
- `grouping` chooses the layers that are stored, and gives each one of the `programs`.
- `rewriting` makes the new layers. One that has halos is from `tiling`. All that follows a new
  layer gets new keys from `renaming`, so that no key ever stands for two tasks.
- `evaluating` is what a task does, on a worker, with a `machine`. `_fusion/tasks.py` has the one
  that runs kernels.
"""
