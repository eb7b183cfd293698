"""For a function with no source: stand-ins take the place of its array arguments.

That covers arrays inside tuples, lists and dicts, if one of them has 768 KiB. Only elementwise work
is fused, and these can differ from the plain function:

- `type` and `isinstance` of a stand-in, and the buffer protocol. Other libraries test these too:
  `aslinearoperator(x)` raises, and `rng.shuffle(x)` duplicates rows. Pass them `prismo.native(x)`,
  which is the real array.
- Reaching an argument's memory by another name, such as a global, during the call.
- The identity of a list or dict that holds arrays. The function gets a copy, and the caller's gets
  its changes when the function returns.
- The identity of `xp.asarray` on NumPy, and of the functions of `namespace("cupy")`. They are
  wrapped during the call.
- A stand-in that is stored anywhere but in the result, the arguments or their attributes stays one.
  It holds its final value, acts like the array, and `xp.asarray` gives the array itself.
"""
