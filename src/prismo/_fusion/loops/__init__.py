"""Hot loops over numbers and small arrays, compiled to C with Python's and NumPy's very bits.

A twin hands such a loop to the `driver` between two turns. The driver runs it as Python, in the
`pieces` of its `outline`, until its `unit` is built, and from then on as C. A unit *leaves* at any
statement that it cannot do exactly, before that has changed anything. Python goes on from there, so
every exception and warning is Python's own, and enters again at the next turn of a loop.

- `kinds` and `inputs`: the types that a unit is made for, and where its values come from.
- `statements`, `control`, `expressions` and `calls` go through the syntax once for each guess at
  the `variables`' kinds, until those settle. They write C as they go, into `code`.
- `numbers`, `views`, `indexing`, `elementwise` and `reductions` hold the meaning of operations on
  `values`. `nests` and `writes` loop over elements, mostly in functions `apart`. What has no
  formula calls one of `numpy_loops`.
- `calls`, `mathematics`, `creation`, `manipulation`, `grids`, `products` and `summaries` fill the
  table of `rules`. Some of those functions take `comprehensions`.
- Variables are C's own, and go to the unit's `state` when it leaves. The innermost `for` loops try
  a quicker way first, in `strips`, for which `lines` checks integers and indices beforehand.
- `calling`, `library` and `containers` write calls of Python's own `objects`, through `boxing`.
- Where `independence` can be shown, `sharing` runs the turns on all cores.
- `hosting` runs loops over the elements of a device's arrays.
"""
