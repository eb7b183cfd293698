"""`prismo run` and the IPython extension: the user's code, fused and on a target, with no edit.

`command` starts the program, and `importing` tells the user's modules from the installed ones.
`preparing` gives their functions `gates`, and their other statements `regions`. Those import
`fuse` through `engine`, only once `prospects`, `foresight` and `obstacles` show work to repay it.
`workers` does the same in a spawned process, and `notebook` for cells. On a device, `seen` is
the user's `numpy`.
"""
