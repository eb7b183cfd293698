"""Whether other threads may be running the program's own code."""

import queue
import sys
import threading

from ..capture.frames import is_installed


def only_serve() -> bool:
    """Whether this is the main thread, and the others are daemons, a package's, or idle."""
    if (own := threading.current_thread()) is not threading.main_thread():
        return False
    others = [thread for thread in threading.enumerate() if thread is not own and not thread.daemon]
    return all(_is_a_package_s(thread) or _is_idle(thread) for thread in others)


def are_idle() -> bool:
    """Whether no other thread can do anything until this one gives it a task."""
    own = threading.current_thread()
    return all(thread is own or _is_idle(thread) for thread in threading.enumerate())


def _is_a_package_s(thread: threading.Thread) -> bool:
    """Such as the one that saves IPython's history."""
    module = type(thread).__module__
    package, filename = module.partition(".")[0], getattr(sys.modules.get(module), "__file__", "")
    if package in sys.stdlib_module_names or not is_installed(package, str(filename)):
        return False
    frame = sys._current_frames().get(thread.ident or 0)
    while frame is not None:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if not is_installed(package, frame.f_code.co_filename):
            return False
        frame = frame.f_back
    return True


def _is_idle(thread: threading.Thread) -> bool:
    """Whether it is an executor's, and waits at a queue that is empty."""
    frame = sys._current_frames().get(thread.ident or 0)
    if frame is None or frame.f_globals.get("__name__") != "concurrent.futures.thread":
        return False
    values = [*frame.f_locals.values()]
    queues = [x for x in values if type(x) is queue.SimpleQueue]
    has_task = any(hasattr(type(x), "run") and hasattr(x, "future") for x in values)
    return bool(queues) and not has_task and all(x.empty() for x in queues)
