"""A backend for matplotlib that draws as Agg does, and also keeps the data behind each figure.

`scripts.py` selects it with `MPLBACKEND`. A figure counts when it is saved, and if it is still open
at exit. Each goes into the file that `PLOTTED_DATA` names, as a pickle of its name and its arrays.
"""

import atexit
import os
import pickle
from pathlib import Path

import numpy as np
from matplotlib import collections, image, lines, patches, pyplot, quiver
from matplotlib.backends.backend_agg import FigureCanvasAgg


class FigureCanvas(FigureCanvasAgg):
    def print_figure(self, filename, *args, **options):
        keep(self.figure, Path(filename).name if isinstance(filename, str | Path) else "a frame")
        return super().print_figure(filename, *args, **options)


def data_of(artist):
    if isinstance(artist, lines.Line2D):
        return list(artist.get_xydata().T)
    if isinstance(artist, image.AxesImage):
        return [artist.get_array()]
    if isinstance(artist, quiver.Quiver):
        return [artist.XY, artist.U, artist.V]
    if isinstance(artist, collections.Collection):
        return [artist.get_offsets(), *[artist.get_array()] * (artist.get_array() is not None)]
    return [artist.get_bbox().get_points()] if isinstance(artist, patches.Rectangle) else []


def keep(figure, name):
    artists = [x for a in figure.axes for x in (*a.lines, *a.images, *a.collections, *a.patches)]
    arrays = [np.ma.asarray(data) for artist in artists for data in data_of(artist)]
    with open(os.environ["PLOTTED_DATA"], "ab") as file:
        pickle.dump((name, [x.astype(float).filled(np.nan) for x in arrays]), file)


def keep_open_figures():
    for number in pyplot.get_fignums():
        keep(pyplot.figure(number), f"figure {number}")


atexit.register(keep_open_figures)  # After pyplot's own, which closes them, so it runs before that.
