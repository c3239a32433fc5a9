"""What the package needs of the interpreter: threads, and to know where it cannot wait."""

import _thread
import sys
import threading
from collections.abc import Callable

from ._errors import Unsupported

# Once this is true, no thread but the caller runs Python again, and none can be started.
is_finalizing = sys.is_finalizing

_own_thread = threading.local()


def spawn(work: Callable[[], object]) -> bool:
    """Runs `work` on a daemon thread, or returns False if there can be none. Thread.start will not
    do: it waits for the new thread, so a KeyboardInterrupt can leave that stuck."""
    try:
        if not is_finalizing():
            _thread.start_new_thread(run_as_own_thread, (work,))
            return True
    except RuntimeError:
        pass
    return False


def run_as_own_thread(work: Callable[[], object]) -> None:
    _own_thread.is_ours = True
    work()


def is_own_thread() -> bool:
    """The garbage collector may run a program's cleanup on one of our threads. That cleanup must
    not wait for the work that it has interrupted."""
    return hasattr(_own_thread, "is_ours")


def _loaded(module: str, name: str) -> object:
    return getattr(sys.modules.get(module), name, None)


def refuse_green_threads() -> None:
    """A wait in libpawl stops every greenlet of its thread, including the one it waits for."""
    current = _loaded("greenlet", "getcurrent")
    if not callable(current):
        return
    for library, patched, green_thread in [
        ("gevent", _loaded("gevent.monkey", "saved"), _loaded("gevent.greenlet", "Greenlet")),
        (
            "eventlet",
            _loaded("eventlet.patcher", "already_patched"),
            _loaded("eventlet.greenthread", "GreenThread"),
        ),
    ]:
        if patched or (isinstance(green_thread, type) and isinstance(current(), green_thread)):
            raise Unsupported(
                f"pawl cannot run under {library}, because a wait would stop every greenlet: "
                "use threads or pawl.aio in a process that is not monkey-patched"
            )
