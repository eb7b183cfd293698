"""The command line, its checks, and the pytest plugin."""
