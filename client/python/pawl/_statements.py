"""Seeing a `with` statement end, however it ends.

A signal's handler can raise at the start of any Python function, so `__enter__` and `__exit__` can
fail before their first line, and no `try` in them helps. But the statement keeps the callable that
it found for `__exit__`, and drops it when it is left. So each statement is given a callable of its
own, a guard, and a weak reference to that sees the statement end."""

import _thread
import ctypes
import dis
import functools
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

from ._host import run_as_own_thread

# The instructions that look up `__exit__` or `__aexit__`, from Python 3.10 on.
_WITH = {"SETUP_WITH", "BEFORE_WITH", "BEFORE_ASYNC_WITH", "LOAD_SPECIAL"}
_FILLERS = {"CACHE", "EXTENDED_ARG"}
_LOOK_AHEAD = 16  # More than a call, its fillers and the next two.

_untrack = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("PyObject_GC_UnTrack", ctypes.pythonapi))


def make_guard(leave: Callable[..., Any], subject: object) -> Callable[..., Any]:
    """A partial, because no frame refers to one that is being called, so no traceback keeps it."""
    guard = functools.partial(leave, subject)
    # The cycle collector clears weak references before it closes a generator, whose block would
    # then run its last lines unlocked. An untracked object dies only when it is dropped.
    _untrack(guard)
    return guard


def on_drop(guard: object, work: Callable[[], object]) -> weakref.ref[Any]:
    """Runs `work` on a new thread if `guard` is dropped while the result is kept. The callback is
    made of built-ins, so no signal handler can run in it: `next` takes the reference as its
    default, and the map's one step starts the thread."""
    start = map(_thread.start_new_thread, [run_as_own_thread], [(work,)])
    return weakref.ref(guard, functools.partial(next, start))


def _instructions(frame: FrameType) -> list[str]:
    """The present one and a few more. Not a generator: closing one can swallow an interrupt."""
    ahead = frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 2 * _LOOK_AHEAD : 2]
    return [dis.opname[code] for code in ahead] + ["", ""]


def is_starting_with(frame: FrameType | None) -> bool:
    return frame is not None and _instructions(frame)[0] in _WITH


def passes_result_to_with(frame: FrameType | None) -> bool:
    """Whether the result of the frame's present call goes straight to a `with` statement, there or
    in a caller to which it is returned."""
    while frame is not None:
        first, second, *_ = [name for name in _instructions(frame)[1:] if name not in _FILLERS]
        if first != "RETURN_VALUE":
            return first in _WITH or (first, second) == ("COPY", "LOAD_SPECIAL")
        frame = frame.f_back
    return False
