"""Where a count may decide how work is done, if that can show in the results.

Only in a program's main thread. Other threads and processes get their tasks in no fixed order.
"""

import os
import sys
import threading

_is_forked = False


def counts() -> bool:
    return threading.get_ident() == threading.main_thread().ident and not is_worker()


def is_worker() -> bool:
    """Whether no thread of this process counts."""
    module = sys.modules.get("multiprocessing.process")
    return _is_forked or getattr(module, "parent_process", lambda: None)() is not None


def _after_fork() -> None:
    global _is_forked
    _is_forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
