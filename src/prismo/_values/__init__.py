"""Devices, records, errors and whole numbers. Nothing here imports an array library."""
