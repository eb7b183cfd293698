"""All that a twin can call. Each hook is a function of the session, in the module for its topic."""

from . import (
    attributes,
    calls,
    control,
    dropping,
    formulas,
    heat,
    loops,
    operators,
    runs,
    subscripts,
)
from .session import Session


class Hooks(Session):
    """`keep`, `take`, `publish` and `showing` are the session's own. `running` adds `taken`."""

    __slots__ = ()

    # A whole formula, or a run of statements
    replay, run, found = formulas.replay, runs.run, runs.found

    # Operators. Each of the others is added below, under the name of its special method.
    matmul, imatmul, contains = operators.matmul, operators.imatmul, operators.contains

    # Attributes and subscripts
    attribute, method, settable = attributes.attribute, attributes.method, attributes.settable
    sliced, getitem = subscripts.sliced, subscripts.getitem
    setitem, put_back = subscripts.setitem, subscripts.put_back

    # Calls
    call, spread, joining = calls.call, calls.spread, calls.joining
    is_builtin, total, locating = calls.is_builtin, calls.total, calls.locating

    # Values that Python itself looks at
    now, read, truth, visible = control.now, control.read, control.truth, control.visible
    whole, unpacked, settling = control.whole, control.unpacked, control.settling

    # Control flow
    enter, lap, at = control.enter, control.lap, control.at
    looping, stepping, each = control.looping, control.stepping, control.each
    loop, turn, opening, rests = loops.begin, loops.turn, loops.opening, loops.rests
    counting, stretch, ended = loops.counting, loops.stretch, loops.ended
    opened = heat.opened
    careful, trying, tried = control.careful, control.trying, control.tried
    entering, importing, delivering = control.entering, control.importing, control.delivering

    # Variables
    first, spent, replacing = control.first, dropping.spent, dropping.replacing
    dropping, returning = dropping.dropping, dropping.returning
    variables, unbound = locals, NameError


for _name, _hook in operators.HOOKS.items():
    setattr(Hooks, _name, _hook)
