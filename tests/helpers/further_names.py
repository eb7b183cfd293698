"""Print the manual's table of the MLX namespace's names beyond the standard."""

import importlib

import prismo
from prismo.typing import Array

TOPICS = {
    "Creation": "creating ranges grids",
    "Shapes": "shaping joining padding",
    "Elementwise": "elementwise floats integers ufuncs",
    "Reductions": "reductions",
    "Statistics and sets": "statistics counting",
    "Sorting and indexing": "ordering picking",
    "Products": "products einstein",
    "Sampled functions": "calculus",
    "Polynomials": "polynomials",
    "Applying functions": "functional",
    "Files": "files",
    "Memory": "memory flatiter",
    "Floating-point errors": "errors",
    "Printing": "printing",
    "Dtypes": "dtypes scalars",
    "Constants and helpers": "environment",
    "NumPy 1's, which CuPy keeps": "former",
}


def table():
    xp = prismo.namespace("mlx")

    def further(*modules):
        found = (importlib.import_module(f"{xp.__name__}._numpy.{name}") for name in modules)
        return {name for module in found for name in module.__all__} - set(xp.__all__)

    def public(thing):
        return {name for name in dir(thing) if name[0] != "_"}

    rows = {topic: further(*modules.split()) for topic, modules in TOPICS.items()}
    assert set().union(
        *rows.values(), xp.__all__, ["lib", "polynomial", "random", "testing"]
    ) == set(dir(xp))
    for name in ("fft", "linalg"):
        rows[f"`{name}`"] = public(getattr(xp, name)) - set(getattr(xp, name).__all__)
    rows["`lib.stride_tricks`"] = set(xp.lib.stride_tricks.__all__)
    for name in xp.polynomial.__all__:
        rows[f"`polynomial.{name}`"] = set(getattr(xp.polynomial, name).__all__)
    rows["`testing`, with the rest of NumPy's"] = public(xp.testing) & vars(xp.testing).keys()
    rows["`random`"] = set(xp.random.__all__)
    rows["Also on a `Generator`"] = public(xp.random.Generator) - rows["`random`"]
    rows["On a binary elementwise function"] = public(xp.add)
    rows["On an array"] = public(xp.ndarray) - public(Array)
    lines = [
        f"| {topic} | {', '.join(f'`{name}`' for name in sorted(names))} |"
        for topic, names in rows.items()
    ]
    return "\n".join(["| Topic | Names |", "|---|---|", *lines, ""])


if __name__ == "__main__":
    print(table(), end="")
