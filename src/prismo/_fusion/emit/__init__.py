"""From a kernel to its source."""
