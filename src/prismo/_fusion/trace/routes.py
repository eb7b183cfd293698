"""Finding the kernels for a flush, and running them."""

from __future__ import annotations

from typing import Any

from ..plan import repeats
from ..plan.plans import plan
from ..plan.regions import aliasing
from ..targets.base import Target
from . import costs, memory
from .tree import TREE, Route, State

_MAX_ADDRESSES, _MAX_ROUTES = 256, 256


def find(
    state: State,
    target: Target,
    arrays: list[Any],
    addresses: list[int],
    wanted: tuple[Any, ...],
    born: tuple[int, ...],
    scalars: list[bytes],
) -> tuple[Route, bool, BaseException | None]:
    """The route, whether it is new, and what interrupted its compiling, to be raised later."""
    # A time step meets the same memory call after call.
    if (known := state.aliasings.get(places := tuple(addresses))) is None:
        if len(state.aliasings) >= _MAX_ADDRESSES:
            state.aliasings.clear()
        found = aliasing(state.graph, addresses)
        known = state.aliasings[places] = found, repr(found)
    overlaps, name = known
    unread = memory.dropped(arrays, target, born) if born else ()
    if state.twins is None:
        state.twins = repeats.candidates(state.graph, wanted)
    same = repeats.equal_scalars(state.twins, scalars) if state.twins else ()
    if (route := state.routes.get(key := (name, wanted, unread, same))) is not None:
        return route, False, None

    planned = plan(state.graph, wanted, overlaps, unread, dict(same))
    batches = [batch.kernels for batch in planned.batches]
    cost = sum(costs.kernels(batch) + target.launch_cost * target.count(batch) for batch in batches)
    try:
        route = Route(planned, list(map(target.compiled, batches)), cost)
    except BaseException as error:
        # The function may already have stored arrays that only these kernels fill.
        return Route(planned, list(map(target.interpreted, batches)), cost), True, error
    if len(state.routes) >= _MAX_ROUTES:
        state.routes.clear()
    state.routes[key] = route
    TREE.grow(sum(map(len, batches)))
    return route, True, None


def run(
    route: Route, target: Target, arrays: list[Any], addresses: list[int], scalars: list[bytes]
) -> None:
    if not (count := route.plan.temporaries):
        for launch in route.launches:
            launch(arrays, addresses, scalars)
        return
    arrays += [None] * count
    addresses += [0] * count
    for batch, launch in zip(route.plan.batches, route.launches, strict=True):
        for slot, form in batch.made:
            arrays[slot] = target.empty(form)
            addresses[slot] = target.address(arrays[slot])
        launch(arrays, addresses, scalars)
        for slot in batch.spent:
            arrays[slot] = None
