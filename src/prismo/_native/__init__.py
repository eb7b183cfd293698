"""The C toolchain, its disk cache and the thread pool, for `fuse` and the random stream."""
