"""Choosing a namespace, moving data, and asking about devices."""
