"""What `linalg`, `fft` and the products are made of.

Dask's own functions each take some chunkings only, and pair blocks of unknown length blindly.
These write their graphs themselves, so that they take any:

    graphs        tasks, and the arrays that they make
    cutting       other chunks for an array, and the same chunks for several
    mapping       a function of each block or matrix, and sums over blocks
    products, norms, diagonals, tall, triangular, fourier      the blocked algorithms
    further       the functions that Dask has beyond the standard
"""
