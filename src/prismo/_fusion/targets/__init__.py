"""What each array library's kernels can do, and running them."""
