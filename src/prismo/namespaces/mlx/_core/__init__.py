"""The array, its views, the engine and conversion. Other packages use the modules with no `_`.

`mx.array` has no device, views, mask reads or bounds checks, and its `__array_namespace__` leads to
`mlx.core`. So it gets a wrapper, which holds an `mx.array`, a window on another wrapper, or for
doubles a NumPy array.

- `_dtypes`, `_convert`: promotion; scalars, lists and host data.
- `_scalars`: 0-d results that act as NumPy's scalars.
- `_dispatch`, `_operate`, `_outputs`: converting arguments, choosing MLX or the host, and ``out=``.
- `_exact`: integers beside floats, without rounding them.
- `_float_errors`: whether `errstate` is watching.
- `_kernels`: which code computes each elementwise function; `_real`, `_complex` and `_integer` have
  the repairs.
- `_host_route`, `_on_host`: the table of what runs in NumPy, and running it.
- `_loans`: arrays that NumPy has a view of.
- `_elements`: single elements as NumPy's scalars, for ``prismo run``.
- `_window`: views. A view holds no values: it slices its base when read, so it is never stale.
- `_orders`: results whose axes lie in the order of their operands'.
- `_places`, `_writes`: views whose chain of windows would be too long; writes that cost only their
  part.
- `_layouts`: products and sorts that Metal gets right for any strides.
- `_reinterpreting`, `_parts`: views in another dtype, such as `real` and `imag`.
- `_keys`, `_subscript`, `_scatter`: checking indices; gathering and scattering.
- `_sizes`: refusing arrays that cannot exist, before MLX's counts wrap around or it crashes.
- `_compiler`, `_wrapping`: the one way to `mx.compile`, what is kept out of its kernels, and
  integers that wrap there.
- `_engine`: the stream and the lock that all threads share; every host view of MLX memory.
- `fusion`, `custom`, `convolution`, `interop`: what the rest of prismo may use.
- `_pending`: weak references to lazy arrays, which bound the graph and serve `synchronize()`.

The modules import one way. `_array` lies below those that do its methods' work, and reaches them
through its `work` table, which the package's `_operators` fills in.

Every device runs the same graph, so that Linux tests what a Mac runs. The exception is
`_engine.cpu_repairs`, for faults of MLX's CPU kernels alone; tests turn it off to build the Metal
form. `test_mlx_faults.py` shows each fault of raw MLX, and skips once a later MLX has mended it.

Metal's limits
--------------

These come from MLX's source and its macOS wheel. Each is followed by what prismo does and what
checks that. "Graph" is `test_metal_contract.py`, which lists the operations that each call builds.

- No float64, and MLX has no complex128. Host route. (Graph)
- No factorisations. Host route. (Graph)
- No scatter or `put_along_axis` into 64-bit elements. Scatters pairs of uint32; `eye` compares
  indices. (Graph)
- A scatter's threads write in any order. Gives every repeat of an index the last value.
  (`test_repeated_indices.py`, with a stand-in)
- At most 20 index arrays. Merges them into one. (Graph)
- No complex `acosh`, `asinh`, `atanh`, `expm1`, `argmax` or `arange`; other complex kernels
  overflow, cancel or lack special cases. Builds them from real kernels.
  (Graph; `test_special_cases.py`)
- No sort of booleans. Sorts uint8. (Graph)
- FFTs of at most 2²⁴ or 2²³ points. Host route. (Graph)
- A real FFT of one point is wrong. Slices instead. (Graph)
- Sorts, scans and FFTs have no guard for empty input. Returns early. (Graph)
- A matrix-vector product over several axes of a stack has unsigned offsets, so a reversed axis
  reads outside the buffer. Merges those axes, or copies. (Graph)
- A sort takes the rows of a transposed or broadcast array in the wrong order. Sorts a matrix.
  (Graph)
- A scan along an axis of length 1 uses that axis's stride, unsigned. Copies instead. (Graph)
- Mask assignment does not count its values. Counts them, and uses `where`. (Graph)
- float32 `matmul` is in reduced precision on recent GPUs. Sets `MLX_ENABLE_TF32=0` around its own
  evaluations. For a graph that you evaluate, after `mx.grad` or `mx.compile`, set that variable
  yourself. (`test_metal_contract.py` for the setting; only a Mac for its effect)
- Integer division by 0, or of the lowest value by -1, is undefined. Replaces the divisor.
  (`test_mlx_faults.py`)
- Indices are not checked. Checks them, or in a trace clamps them. (`test_views.py`,
  `test_transformations.py`)
- A compiled kernel has at most 28 inputs and outputs. Counts them in the compiled graph, and splits
  the kernel. (Graph)
- From macOS 15, compiled `pow`, `remainder`, `logaddexp` and `log1p` are inexact. Keeps them out of
  compiled kernels. (Graph)
- Sums and matrix products add up to 32 parts in series. Tolerances allow for it.
  (`test_metal_order.py`, with a model of that order)
- No integer `matmul`. Exact float32 products of bytes. (`test_engine.py`)
- `mx.asarray` keeps host memory, and can reinterpret its bits. Uploads with `mx.array` only.
  (`test_metal_contract.py`)
- DLPack names Metal as the device. Asks for the CPU in every host view. (`test_array.py`, with a
  stand-in)
- An array has no device, indexing takes no stream, the default device is process-wide, and streams
  belong to threads. One stream, set around each call, and one lock. (`test_engine.py`)
- `metal.is_available()` is true without a GPU, and no array can be made then. Also counts devices,
  and falls back to NumPy. (`runtimes/test_unreachable_metal.py`)
- `mx.synchronize` ignores lazy arrays. Tracks them. (`test_engine.py`)
- An axis holds at most 2³¹ - 1 elements. `ValueError`. (`test_creation.py`)
- A forked child cannot use the GPU. `RuntimeError`. (Only a Mac)
- Buffers are limited in size and number. `MemoryError`. (`test_impossible_sizes.py`, with a
  stand-in)
- NaN, infinity and signed zero follow IEEE 754. Relies on it. (Only a Mac)
- FFT twiddles use approximate sines; subnormal numbers are flushed to zero. Leaves them. (Only a
  Mac)
- A Mac's CPU kernels differ from Linux's, and compiled kernels may fuse multiplications and
  additions. Leaves them. (Only a Mac)
"""
