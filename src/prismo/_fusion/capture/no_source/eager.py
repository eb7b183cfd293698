"""Operations that no kernel does: they run at once, on real arrays, and recording goes on."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ...._values.deferred import real
from ...ir.operations import STANDARD
from .containers import PLAIN, mapped
from .stand_in import StandIn

if TYPE_CHECKING:
    from .recording import Recording

# Pending work can stay pending during these, if they get only the one array. The first read no
# values, the second usually give views, and the third write to nothing.
_DESCRIBE = frozenset(
    """can_cast empty_like finfo full_like iinfo iscomplexobj isrealobj ndim ones_like result_type
    shape size zeros_like""".split()
)
_VIEW = frozenset(
    """T broadcast_to expand_dims flip mT matrix_transpose moveaxis permute_dims ravel reshape
    squeeze swapaxes transpose view""".split()
)
_READ = frozenset(
    """all any argmax argmin bool complex copy count_nonzero float format getitem imag index int
    item max mean min prod repr std str sum tolist var""".split()
)
INERT = (np.generic, np.dtype, type, np.finfo, np.iinfo, type(np.empty(0).flags))


def forward(function: Callable[..., Any], args: tuple[Any, ...], options: Any) -> Any:
    """Make a call that involves a stand-in whose recording is over."""
    args, options = mapped((args, options or {}), real, {})
    return function(*args, **options)


def run(
    recording: Recording,
    name: str,
    function: Callable[..., Any],
    args: tuple[Any, ...],
    options: dict[str, Any],
    reason: str,
) -> Any:
    call = _Call(recording, function, args, options)
    plain_name = name.lstrip(".")
    is_alone = len(call.own) == 1 and not call.others and args and args[0] is call.own[0]
    with recording.lock:
        if plain_name in _DESCRIBE and (is_alone or plain_name == "result_type"):
            result = call.make(StandIn._example)
            return call.adopted(result) if plain_name.endswith("_like") else result
        if plain_name in _VIEW and is_alone and not recording.finished:
            recording.keep(args[0]._value)
            result = call.make(_array_of)
            if recording.takes(result) and call.shares_own(result):
                return args[0] if result is args[0]._array else type(args[0])(recording, result)
        arity = STANDARD[name].arity if name in STANDARD else None
        is_elementwise = len(args) == arity and not call.others
        only_reads = is_elementwise or (plain_name in _READ and is_alone)
        is_ready = all(recording.can_read(x._value) for x in call.own)
        if not (only_reads and "out" not in options and is_ready):
            recording.flush()
        if recording.report is not None:
            recording.report.interruption(name, reason)
    # Without the lock, since this may wait for a thread that uses a stand-in.
    result = call.make(_array_of)
    with recording.lock:
        return result if recording.finished else call.adopted(result)


def _array_of(x: StandIn) -> Any:
    return x._array


class _Call:
    def __init__(
        self, recording: Recording, function: Callable[..., Any], args: Any, options: Any
    ) -> None:
        self._recording, self._function, self._arguments = recording, function, (args, options)
        self.own: list[StandIn] = []
        self.others: list[Any] = []
        """Whatever else may hold an array."""
        mapped(self._arguments, self._note, {})

    def _note(self, value: Any) -> Any:
        if self._recording.owns(value):
            self.own.append(value)
        elif not self._is_inert(value):
            self.others.append(real(value))
        return value

    def _is_inert(self, value: Any) -> bool:
        inert = self._recording.target.inert_classes
        return type(value) in PLAIN or isinstance(value, (*INERT, *inert))

    def make(self, array_for: Callable[[StandIn], Any]) -> Any:
        def convert(value: Any) -> Any:
            return array_for(value) if self._recording.owns(value) else real(value)

        args, options = mapped(self._arguments, convert, {})
        return self._function(*args, **options)

    def adopted(self, result: Any) -> Any:
        """The result, with a stand-in for each array that only the fused function can reach."""
        return mapped(result, self._adopt, {})

    def _adopt(self, value: Any) -> Any:
        recording = self._recording
        if self._is_inert(value):
            return value
        if isinstance(value, recording.target.array_class):
            for x in self.own:
                if x._array is value:
                    return x
            if recording.takes(value) and not self._shares_other(value):
                return recording.adopt(value)
            if not self.shares_own(value):
                return value
        elif isinstance(value, np.ndarray):
            return value  # A copy on the host, or a view of memory that never changes.
        recording.flush()
        for x in self.own:
            recording.expose(x._array)
        return value

    def shares_own(self, array: Any) -> bool:
        return any(x._array is not None and self._recording.meet(array, x._array) for x in self.own)

    def _shares_other(self, array: Any) -> bool:
        return any(
            self._recording.meet(array, other)
            if isinstance(other, self._recording.target.array_class)
            else not isinstance(other, np.ndarray)
            for other in self.others
        )
