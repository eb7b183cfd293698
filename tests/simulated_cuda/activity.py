"""What the devices were asked to do, for tests that count it."""

from collections import namedtuple
from contextlib import contextmanager

Launch = namedtuple(
    "Launch", "name device grid block shared_memory source options", defaults=[None] * 5
)
Launch.__doc__ = "A kernel, or a call of a library, which has only a name and a device."

_watching = []


class Activity:
    def __init__(self):
        self.launches = []
        self.loads = []
        """The device of each module that was loaded."""
        self.waits = []
        """The device of each synchronisation, and of each copy to the host."""


@contextmanager
def watch():
    """Record what any thread does on the devices within this block."""
    _watching.append(activity := Activity())
    try:
        yield activity
    finally:
        _watching.remove(activity)


def note(kind, event):
    for activity in _watching:
        getattr(activity, kind).append(event)
