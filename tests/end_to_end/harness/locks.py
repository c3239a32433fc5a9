"""Holders and waiters for the tests of `pawl lock` and `pawl elect`."""

import contextlib
import ctypes
import os
import subprocess

import psutil
import pytest

from .waiting import wait_until

# Prints its pid, token and sequencer, and stays.
HOLD = ["sh", "-c", 'echo $$; echo "$PAWL_TOKEN"; echo "$PAWL_SEQUENCER"; exec sleep 600']

_trial = subprocess.run(["unshare", "-pf", "--mount-proc", "true"], stderr=subprocess.DEVNULL)
needs_namespaces = pytest.mark.skipif(_trial.returncode != 0, reason="may not make namespaces")


def claims(cell, path, state=None):
    listed = cell.pawl_json("locks", path)["locks"]
    return [claim for claim in listed if state in (None, claim["state"])]


def await_grant(process):
    """Waits until a process that runs HOLD has started it, and notes what it printed."""
    pid, token, process.sequencer = process.wait_for_lines(3)[:3]
    process.command_pid, process.token = int(pid), int(token)
    return process


def start_holder(cell, path, *options, verb="lock"):
    return await_grant(cell.spawn_pawl(verb, path, *options, "--", *HOLD))


def start_waiter(cell, path, *options, command=HOLD, verb="lock"):
    """Returns once it has its place in the queue."""
    process = cell.spawn_pawl(verb, path, *options, "--", *command)
    wait_until(lambda: process.pid in [claim["pid"] for claim in claims(cell, path, "waiting")])
    return process


def supervisor_of(process):
    (supervisor,) = psutil.Process(process.pid).children()
    return supervisor


@contextlib.contextmanager
def held_still(pid):
    """Holds a descendant as a debugger does, so that no SIGCONT wakes it."""
    attach, detach = 16, 17
    ptrace = ctypes.CDLL(None, use_errno=True).ptrace
    assert ptrace(attach, pid, None, None) == 0, os.strerror(ctypes.get_errno())
    os.waitpid(pid, 0)
    try:
        yield
    finally:
        ptrace(detach, pid, None, None)


def survivors_among(pids):
    """A command that prints which of these processes exist, and then "checked"."""
    script = 'for pid; do [ ! -e "/proc/$pid" ] || echo "$pid"; done; echo checked'
    return ["sh", "-c", script, "sh", *pids]


def assert_still_held(cell, holder):
    cell.pawl("check", holder.sequencer)
    assert holder.poll() is None


def await_renewal(cell, holder):
    left_ms = []

    def has_risen():
        sessions = cell.pawl_json("sessions")["sessions"]
        left_ms.extend(each["lease_left_ms"] for each in sessions if each["pid"] == holder.pid)
        return left_ms[-1] > min(left_ms)

    wait_until(has_risen, "a renewal")
