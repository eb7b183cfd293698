"""The C toolchain, its disk cache and the thread pool, for `fuse` and the random stream.

Flags in `CC` change no result: fast-math flags are overruled, as are its language, warnings and
visibility. Each library passes a probe of its arithmetic before it is used. Apple's stubs for a
compiler are not run, since they would open an install dialog. No text from a user's program reaches
the source or the command.

The cache keeps the 1,024 kernels last used, under a key of the source, compiler, flags and CPU, and
builds a damaged file again. If its folder is full or read-only, or other users can write to it,
kernels are built in the temporary folder, or else in /dev/shm, and not kept.

`toolchain.load` waits for a library, and `background` has one built meanwhile. `installed` has
those that are the same for every program.

Kernels release the GIL. The threads are as many as the CPU affinity and `OMP_NUM_THREADS` allow,
and survive `fork`. After their work they spin for at most a millisecond and then block. While
spinning does not pay, as on a busy machine, they block at once.
"""
