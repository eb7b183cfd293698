"""What a superstep leaves behind beside its state: its scalars' bytes, and the program's values."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any
from weakref import ref

from ..ir.maps import Access, Form, Move, moved
from ..ir.nodes import Node
from .classes import SCALAR_KINDS
from .pending import Pending

if TYPE_CHECKING:
    from .step import Convert
    from .tree import State


class Outcome:
    """Its *objects* are numbered: the arrays that it is given, those that it makes, new `Pending`
    values, and views of any of these.
    """

    stop = 0
    """If it cannot be recorded, how many of its statements could."""
    is_lasting = False
    """Whether that is so whatever else is pending."""
    is_hot = False
    """Whether it is recorded however small it is."""
    key: Hashable = None
    """The key that leads to it, if it has been taken as one of a loop's many turns."""
    again: State | None = None
    """The state to which that key leads from here, if that needs only its scalars and views."""
    large = 0
    """How many of the arrays that it makes are large."""
    is_plain = True
    """Whether its results are just the new `Pending` values."""

    def __init__(self) -> None:
        self.packed: tuple[Any, list[bytes]] = None, []
        """Some scalars that it has been given, and the bytes of those and of its constants."""
        self.converts: list[tuple[int, int, Convert]] = []
        """A place among those bytes, the scalar for it, and the way from one to the other."""
        self.arrays: list[tuple[Form, Access, bool]] = []
        """The arrays that it makes. Each holds zeros, or else is written by the pending work."""
        self.born: tuple[int, ...] = ()
        """The slots of the second kind."""
        self.nodes: list[Node] = []
        self.views: list[tuple[int, Move, Node | None]] = []
        """Each has a node if the object that it is a view of has no memory."""
        self.changed: list[tuple[int, Node | int]] = []
        """The given `Pending` values that get another node, or an object as their memory."""
        self.results: list[int] = []

    def repacked(self, scalars: tuple[Any, ...]) -> list[bytes]:
        last, packed = self.packed
        packed = packed.copy()
        for place, number, convert in self.converts:
            packed[place] = convert(scalars[number])
        if last is None:
            self.packed = scalars if all(map(_is_unique, scalars)) else (), packed
        return packed

    def is_safe(self, given: Sequence[Any]) -> bool:
        """A value that shares its elements with a view cannot change without memory."""
        return not any(given[n].views or given[n].parent for n, _ in self.changed)

    def values(self, objects: list[Any]) -> list[Any]:
        """The results, given all the objects but the views."""
        for number, new in self.changed:
            if type(new) is int:
                objects[number].become(objects[new])
            else:
                objects[number].node = new
        for number, move, node in self.views:
            if node is None:
                view = moved(objects[number], move)
            else:
                view, parent = Pending(), objects[number]
                view.node, view.parent, view.move = node, parent, move
                parent.views += (ref(view),)
            objects.append(view)
        return [objects[number] for number in self.results]


def _is_unique(x: Any) -> bool:
    """Whether an equal scalar of its class has the same bytes. Zeros have two signs."""
    kind = SCALAR_KINDS[type(x)]
    return kind in "biu" or (kind == "f" and x != 0)
