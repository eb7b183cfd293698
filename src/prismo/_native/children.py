"""Running the compiler without the program's handler of SIGCHLD hearing of it."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def unnoticed() -> Iterator[None]:
    """Around a whole child's life. Blocking the signal would only send it to another thread."""
    handler = signal.getsignal(signal.SIGCHLD)
    is_main = threading.current_thread() is threading.main_thread()
    if not (callable(handler) and is_main and hasattr(os, "waitid")):
        yield
        return
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        yield
    finally:
        signal.signal(signal.SIGCHLD, handler)
        with suppress(ChildProcessError):  # One of the program's own may have ended meanwhile.
            if os.waitid(os.P_ALL, 0, os.WEXITED | os.WSTOPPED | os.WNOHANG | os.WNOWAIT):
                os.kill(os.getpid(), signal.SIGCHLD)
