"""Loops over the elements of a device's arrays, run on the host with the device's promotion.

During a `visit`, each array is a NumPy view of one of the `mirrors`, and each of the device's
scalars is one of NumPy's. The program's variables keep their real values, and *shadows* have those
for the host. Real NumPy data is opaque there, so that it cannot be taken for the device's.

A statement that `meaning` does not cover, or that fails, *leaves*: all is written back, and the
device runs the statement as it stands. So every error is the library's own.

`lowering` makes pieces of Python that call `operations`, and `translation` makes C. Both give the
same bits, and C does nothing for which Python would leave. So the clock may choose between them.
The choice between host and device goes by counts alone.
"""
