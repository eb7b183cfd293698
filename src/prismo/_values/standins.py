"""What `fuse` has to know of the code that `prismo run` puts in the place of a function's own."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from types import CodeType

_MARK = ".stands in"

steady: list[int] = []
"""The threads that are in a compiled loop, where the clock chooses between C and Python.

A function that is called there must not begin to fuse, since kernels may round otherwise.
"""
texts: dict[str, list[str]] = {}
"""The lines of a program that has no file, by the name that its code has for one."""
is_sparing = False
"""Whether `fuse` is to put off importing the modules that it may never need."""
apart: Callable[[], AbstractContextManager[None]] = nullcontext
"""Around such an import, which must not find a module of the program's for one of Python's."""


def standing_in(new: CodeType, code: CodeType) -> CodeType:
    """Among its constants, the other code also shows `cloudpickle` which globals it uses."""
    return new.replace(co_consts=(*new.co_consts, code, _MARK))


def _stands_in(code: CodeType) -> bool:
    return bool(code.co_consts) and type(last := code.co_consts[-1]) is str and last == _MARK


def original(code: CodeType) -> CodeType:
    while _stands_in(code):
        code = code.co_consts[-2]
    return code


def inner(code: CodeType) -> dict[int, CodeType]:
    """By the `id` of an inner function's or class's own code, what stands in for that."""
    found: dict[int, CodeType] = {}
    while _stands_in(code):
        *constants, code, _ = code.co_consts
        found |= {id(original(x)): x for x in constants if type(x) is CodeType}
    return found
