"""Running scripts under `python` and under `prismo run`."""

import difflib
import os
import textwrap

import pytest

from support import namespace_or_skip, run_python

TARGETS = ["numpy", "mlx", pytest.param("cuda", marks=pytest.mark.gpu)]
# An installed package. It notes how its caller is being run, where the output does not show that.
PROBE = """
import os, sys
import numpy

def note(label, asks_for_numpy=False):
    frame, way = sys._getframe(1), "plain"
    while f"{os.sep}prismo{os.sep}" in frame.f_code.co_filename:
        frame = frame.f_back
    if frame.f_code.co_varnames[:1] == (".frame",):
        way = "compiled"
    elif frame.f_code.co_freevars[:1] == (".fuse",):
        way = "kernels" if frame.f_locals[".fuse"].recorder.ledger.fused else "twin"
    values = [frame.f_globals["np"] is numpy] * asks_for_numpy
    with open(os.environ["NOTES"], "a") as file:
        print(label, way, *values, file=file)
"""


class Project:
    """A folder of scripts, and beside it one of installed packages."""

    def __init__(self, folder):
        self.root, self._notes = folder / "project", folder / "notes"
        self._installed = folder / "installed"
        self.write({"../installed/probe.py": PROBE})

    def write(self, files):
        for name, text in files.items():
            (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
            data = text if isinstance(text, bytes) else textwrap.dedent(text).lstrip().encode()
            path.write_bytes(data)

    def python(self, *arguments, **options):
        self._notes.write_text("")
        path = os.pathsep.join([str(self._installed), *filter(None, [os.getenv("PYTHONPATH")])])
        settings = {"PYTHONPATH": path, "NOTES": str(self._notes), "PYTHONDONTWRITEBYTECODE": ""}
        return run_python(*arguments, check=False, cwd=self.root, **settings | options)

    def prismo(self, *arguments, target="numpy", **options):
        namespace_or_skip(target)
        chosen = ["--target", target] * (target != "numpy")
        return self.python("-m", "prismo", "run", *chosen, *arguments, **options)

    def alike(self, *arguments, target="numpy", **options):
        """Run it both ways, and compare all that comes out, apart from the device's line."""
        plain = self.python(*arguments, **options)
        done = self.prismo(*arguments, target=target, **options)
        errors = done.stderr if target == "numpy" else done.stderr.partition("\n")[2]
        found = f"{done.stdout}\n{errors}\n{done.returncode}".splitlines()
        wanted = f"{plain.stdout}\n{plain.stderr}\n{plain.returncode}".splitlines()
        assert found == wanted, "\n".join(difflib.unified_diff(wanted, found))
        assert done.stdout == plain.stdout
        return done

    def notes(self):
        """By its label, the furthest way that each place has come to."""
        lines = [line.split(" ", 1) for line in self._notes.read_text().splitlines()]
        ways = ["plain", "twin", "kernels", "compiled"]
        return dict(sorted(lines, key=lambda line: ways.index(line[1].split()[0])))
