"""``--report``: where a script's time went, by line, and why.

`sampling` looks at the main thread's stack every few milliseconds, and `activities` says what
such a stack is doing. The `ledger` charges the time to lines, and deferred work to those that asked
for it. At exit, `reasons` joins that with what `fuse` has found, and `text` lays it out.
"""

import atexit
import os
import sys
from collections.abc import Collection
from contextlib import suppress

from ..._values import findings
from ..seen import events
from .ledger import Ledger
from .sampling import Sampler
from .text import text


def start(files: Collection[str], *, is_on_device: bool) -> None:
    """Report at exit. `files` has the names of the user's files, and may grow."""
    findings.current = found = findings.Findings()
    ledger = Ledger(files, found, is_on_device)
    events.listeners.append(ledger.hear)
    atexit.register(_finish, Sampler(found, ledger.add), ledger, os.getpid())


def _finish(sampler: Sampler, ledger: Ledger, process: int) -> None:
    if os.getpid() != process:
        return
    sampler.stop()  # Nothing is imported from here on, or Python would forget a Ctrl-C's status.
    with suppress(AttributeError, OSError, ValueError):  # The script may have closed it.
        sys.stdout.flush()
    with suppress(OSError, ValueError):
        if (stream := sys.__stderr__) is not None:
            print(text(ledger), file=stream, flush=True)
