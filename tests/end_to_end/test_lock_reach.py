"""Whatever hides a command or holds its guards still, nobody else gets its lock or its item while
any of its processes lives. Each test runs for `lock`, `elect` and `queue take`."""

import os
import signal
import sys

import psutil
import pytest

from harness import PAWL, is_running, wait_until
from harness.locks import needs_namespaces, supervisor_of, survivors_among
from harness.recipes import fail_over, session_of

# Prints the pid of a grandchild that ignores SIGTERM, in a session of its own.
STUBBORN = ["sh", "-c", "(trap '' TERM; setsid sh -c 'echo $$; exec sleep 120' &); exec sleep 120"]
AS_NOBODY = ["setpriv", "--reuid=65534"]
# With these, root may signal no other user's process, as an ordinary user may not.
WITHOUT_KILL = ["setpriv", "--bounding-set=-kill"]

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can run as another user")


class Wrapper:
    """The command line of one of the commands that promise a single holder."""

    def __init__(self, verb, path):
        self.verb, self.path = verb, path

    def words(self):
        quick = [self.path, "--lease", "2s", "--kill-after", "300ms"]
        if self.verb == "queue take":
            return [PAWL, "queue", "take", *quick]
        value = ["--as", "me"] if self.verb == "elect" else []
        return [PAWL, self.verb, *quick, "--lock-delay", "800ms", *value]

    def start(self, cell, command, prefix=()):
        """Returns the holder, the pid that its command prints, and a rival that checks on that."""
        if self.verb == "queue take":
            cell.pawl("queue", "put", self.path, "item")
        holder = cell.spawn(*prefix, *self.words(), "--", *command)
        pid = int(holder.wait_for_lines()[0])
        return holder, pid, cell.spawn(*self.words(), "--", *survivors_among([pid]))


@pytest.fixture(params=["lock", "elect", "queue take"])
def wrapper(request, path):
    return Wrapper(request.param, path)


def assert_found_nobody(rival):
    assert (rival.finish(), rival.lines()) == (0, ["checked"])


def await_renewals(cell, session, count):
    """Waits until the cell has heard that many more renewals of the session."""

    def lease_left_ms():
        listed = {each["session"]: each for each in cell.pawl_json("sessions")["sessions"]}
        assert session in listed, "the session has expired"
        return listed[session]["lease_left_ms"]

    seen = [lease_left_ms()]

    def were_heard():
        seen.append(lease_left_ms())
        return sum(later > earlier for earlier, later in zip(seen, seen[1:])) >= count

    wait_until(were_heard)


def test_the_command_is_killed_when_pawl_and_the_supervisor_are_both_stopped(shared_cell, wrapper):
    holder, _, rival = wrapper.start(shared_cell, STUBBORN)
    supervisor = supervisor_of(holder)
    holder.send_signal(signal.SIGSTOP)
    supervisor.suspend()
    assert_found_nobody(rival)
    holder.send_signal(signal.SIGCONT)
    assert holder.finish() == 79


def test_a_stopped_pawl_wakes_to_kill_the_command_when_the_supervisor_is_killed(
    shared_cell, wrapper
):
    holder, _, rival = wrapper.start(shared_cell, STUBBORN)
    holder.send_signal(signal.SIGSTOP)
    wait_until(lambda: psutil.Process(holder.pid).status() == psutil.STATUS_STOPPED)
    supervisor_of(holder).kill()
    assert_found_nobody(rival)
    assert holder.finish() == 137


@needs_namespaces
def test_a_command_that_proc_hides_is_killed(shared_cell, wrapper):
    hide = 'mount -t proc -o hidepid=2,gid=12345 proc /proc && exec "$@"'
    prefix = ["unshare", "-m", "sh", "-c", hide, "sh", "setpriv", "--bounding-set=-sys_ptrace"]
    holder, _, rival = wrapper.start(shared_cell, [*AS_NOBODY, *STUBBORN], prefix)
    shared_cell.pawl("evict", session_of(shared_cell, holder))
    assert holder.finish() == 79
    assert_found_nobody(rival)


@as_root
@pytest.mark.parametrize(
    "verb, how",
    [("lock", signal.SIGKILL), ("elect", signal.SIGSTOP), ("queue take", signal.SIGKILL)],
)
def test_the_lock_is_kept_for_a_process_that_cannot_be_killed(shared_cell, path, verb, how):
    command = [*AS_NOBODY, "sh", "-c", "echo $$; exec sleep 120"]
    holder, pid, rival = Wrapper(verb, path).start(shared_cell, command, WITHOUT_KILL)
    session = session_of(shared_cell, holder)
    holder.send_signal(how)
    await_renewals(shared_cell, session, 7)
    assert rival.output() == ""
    holder.send_signal(signal.SIGCONT)
    await_renewals(shared_cell, session, 2)
    assert "stopped" not in holder.errors()
    os.kill(pid, signal.SIGKILL)
    assert_found_nobody(rival)
    assert holder.finish() == (79 if how == signal.SIGSTOP else -how)


@as_root
@pytest.mark.long
def test_a_kept_lock_outlasts_a_fail_over(cell):
    command = [*AS_NOBODY, "sh", "-c", "echo $$; exec sleep 120"]
    holder, pid, rival = Wrapper("lock", "/a").start(cell, command, WITHOUT_KILL)
    session = session_of(cell, holder)
    holder.kill()
    await_renewals(cell, session, 3)
    fail_over(cell)
    await_renewals(cell, session, 12)
    os.kill(pid, signal.SIGKILL)
    assert_found_nobody(rival)


@pytest.mark.parametrize("options, stays", [([], False), (["--leave-daemons"], True)])
def test_an_item_is_done_only_when_the_last_descendant_has_gone(shared_cell, path, options, stays):
    shared_cell.pawl("queue", "put", path, "item")
    script = "sleep 120 & echo $! $$"
    worker = shared_cell.spawn_pawl("queue", "take", path, *options, "--", "sh", "-c", script)
    daemon, shell = map(int, worker.wait_for_lines()[0].split())
    wait_until(lambda: not is_running(shell))
    if not stays:
        assert "claim" in shared_cell.pawl("tree", path).stdout
        os.kill(daemon, signal.SIGKILL)
    assert worker.finish() == 0
    assert (shared_cell.pawl("ls", f"{path}/items").stdout, is_running(daemon)) == ("", stays)


# Runs its arguments under a seccomp filter that gives close_range, number 436, ENOSYS.
WITHOUT_CLOSE_RANGE = """
import ctypes, os, struct, sys
rules = [(0x20, 0, 0, 0), (0x15, 0, 1, 436), (6, 0, 0, 0x50026), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
assert prctl(38, word(1), word(0), word(0), word(0)) == 0
assert prctl(22, word(2), struct.pack("HP", len(rules), ctypes.addressof(code))) == 0
os.execv(sys.argv[1], sys.argv[1:])
"""


def test_the_supervisor_drops_pawls_descriptors_without_close_range(shared_cell, path):
    script = "echo $PPID; exec sleep 120"
    launcher = [sys.executable, "-c", WITHOUT_CLOSE_RANGE]
    holder = shared_cell.spawn(*launcher, PAWL, "lock", path, "--", "sh", "-c", script)
    supervisor = psutil.Process(int(holder.wait_for_lines()[0]))
    assert (supervisor.connections(), supervisor.open_files()) == ([], [])
