"""C for a statement such as `stack = [(y, x)]`.

Each has one list for each entry, which it refills. That is as good as a new list, as long as
nothing but the variable that it assigns can still refer to the last.
"""

from __future__ import annotations

import ast
import operator

from . import inputs
from .kinds import Fixed, UnfitError
from .library import Library
from .values import Number, Parts, Value

_ALL = Fixed(slice(None))


class Worklists(Library):
    def _Assign(self, node: ast.Assign) -> None:
        match node:
            case ast.Assign(targets=[ast.Name() as target], value=ast.List(elts=items)):
                if self._is_worklist(target, node):
                    self._refill(target, [*map(self.value, items)], node)
                    return
        super()._Assign(node)

    def _is_worklist(self, target: ast.Name, node: ast.stmt) -> bool:
        outline = self.scope.outline
        if not (self.scope.is_resumable and outline.is_private(target)):
            return False
        while node := outline.places[node].parent:
            # A condition is written once, and so for one list.
            if isinstance(node, ast.While) and any(
                isinstance(x, ast.Name) and x.id == target.id for x in ast.walk(node.test)
            ):
                return False
        return any(
            isinstance(x, ast.Attribute)
            and x.attr in ("append", "pop")
            and getattr(x.value, "id", "") == target.id
            for statement in outline.body
            for x in ast.walk(statement)
        )

    def _refill(self, target: ast.Name, items: list[Value], node: ast.stmt) -> None:
        for x in items:
            parts = x.items if isinstance(x, Parts) and x.cls is tuple else [x]
            if not all(isinstance(part, Number) for part in parts):
                raise UnfitError("it keeps a list of something other than numbers")
        variable = self._target(target)
        own = self.fetch(inputs.new_list, 0, (self.scope, node))
        if any(own in kinds for x, kinds in self.variables.now().items() if x != variable):
            raise UnfitError("it makes a list while another variable holds the last")
        self._needs.refilled.add(own)
        for value in items or [None]:  # type: ignore[list-item]
            self._change(own.number, None, value)
        content = self._boxed(Parts(tuple, tuple(items)))
        self._result(
            self._given(Fixed(operator.setitem)), [self._given(own), self._given(_ALL), content]
        )
        self.variables.write(variable, own)
