"""Which operations a target takes, where it is for only some of a library's dtypes.

It takes those that have such an operand. Between them, it takes exact work on the booleans and
integers that it has pending, so that ``where((x > 0) & (x < 1), x, 0)`` is one kernel. The rest
belongs to the library's other target, which begins once the pending work is done.

Under a script's `numpy`, one target has the singles that stand for doubles, and another those that
the script means. So each knows what kind its results are.
"""

from functools import partial
from typing import Any

from ..ir.maps import Access, DType
from ..ir.nodes import Node
from ..targets.facade import FACADES
from .step import Break, Builds, Convert, Retry, Step


def built(rule: Builds, step: Step, params: Any, own: frozenset[DType]) -> Node | None:
    """`rule.build`, for such a target."""
    arrays = [x for x in step.operands if not isinstance(x, type)]
    has_own = any(x.dtype in own for x in arrays)
    if not has_own and not (
        any(isinstance(x, Node) for x in arrays) and all(x.dtype.kind in "biu" for x in arrays)
    ):
        raise Retry
    if rule.writes and isinstance(arrays[0], Access) and arrays[0].dtype not in own:
        raise Break(f"a kernel for doubles does not write to an array of {arrays[0].dtype}")
    node = rule.build(step, params)
    if node is None or node.dtype in own:
        return node
    is_exact = node.dtype.kind in "biu" or node.name in ("where", "astype")
    if not (has_own or is_exact):
        raise Retry
    return node


def check_singles(rule: Any, step: Step, params: Any, node: Node | None) -> None:
    """After an operation has been built for a target that `poses`."""
    kinds = [x if isinstance(x, type) else x.dtype for x in step.operands]
    gives_singles = node is not None and not rule.writes and node.dtype.char in "fF"
    if gives_singles and (reason := step.target.why_not_singles(rule.name, kinds, params)):
        raise Break(reason)
    if not any(x.char in "dD" for x in kinds if not isinstance(x, type)):
        step.scalars[:] = [(n, partial(_if_held, rule.name, pack)) for n, pack in step.scalars]


def _if_held(name: str, convert: Convert, value: Any) -> bytes:
    if FACADES[0].is_extreme(value, name):
        raise Break("a scalar needs double precision")
    return convert(value)
