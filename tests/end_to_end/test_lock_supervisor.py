"""The command never outlives its lock."""

import os
import signal

import psutil
import pytest

from harness import is_running, wait_until
from harness.locks import (
    await_grant,
    claims,
    start_holder,
    start_waiter,
    supervisor_of,
    survivors_among,
)

QUICK = ["--lease", "2s", "--kill-after", "300ms"]

# A shell with two children. They ignore SIGTERM, and one leaves the session and its parent.
FAMILY = """
for name in INT TERM HUP QUIT; do trap "echo got $name; exit 3" $name; done
(trap '' TERM; echo $BASHPID; exec sleep 120) &
(trap '' TERM; setsid bash -c 'echo $$; exec sleep 120' &)
echo $$
wait
"""

# Appends its name to a file, without pause for SIGTERM.
WRITER = 'trap "" TERM; while :; do echo "$0" >>"$1"; sleep 0.02; done'


def start_family_and_rival(cell, path, *options):
    holder = cell.spawn_pawl("lock", path, *options, "--", "bash", "-c", FAMILY)
    pids = holder.wait_for_lines(3)
    return holder, start_waiter(cell, path, command=survivors_among(pids))


def assert_rival_found_nobody(rival):
    assert rival.finish() == 0
    assert rival.lines() == ["checked"]


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "QUIT"])
def test_a_signal_is_forwarded_and_the_children_go_before_the_lock(shared_cell, path, name):
    holder, rival = start_family_and_rival(shared_cell, path, "--kill-after", "300ms")
    holder.send_signal(signal.Signals[f"SIG{name}"])
    assert holder.finish() == 3
    assert holder.lines()[3:] == [f"got {name}"]
    assert_rival_found_nobody(rival)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_the_children_go_before_the_lock_when_pawl_is_killed(shared_cell, path, send):
    holder, rival = start_family_and_rival(shared_cell, path, *QUICK)
    send(holder.pid, signal.SIGKILL)
    assert_rival_found_nobody(rival)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_the_children_go_before_the_lock_when_pawl_is_stopped(shared_cell, path, send):
    holder, rival = start_family_and_rival(shared_cell, path, *QUICK)
    send(holder.pid, signal.SIGSTOP)
    assert_rival_found_nobody(rival)
    holder.send_signal(signal.SIGCONT)
    assert holder.finish() == 79


def test_a_short_lock_delay_brings_the_kill_forward(shared_cell, path):
    options = ["--lease", "2s", "--kill-after", "50s", "--lock-delay", "500ms"]
    holder, rival = start_family_and_rival(shared_cell, path, *options)
    holder.kill()
    assert_rival_found_nobody(rival)


def test_pawl_kills_the_children_if_the_supervisor_is_killed(shared_cell, path):
    holder, rival = start_family_and_rival(shared_cell, path)
    supervisor_of(holder).kill()
    assert holder.finish() == 137
    assert "supervisor" in holder.errors()
    assert_rival_found_nobody(rival)


def test_pawl_kills_the_children_if_the_supervisor_is_stopped(shared_cell, path):
    holder, rival = start_family_and_rival(shared_cell, path, *QUICK)
    supervisor_of(holder).suspend()
    shared_cell.pawl("evict", claims(shared_cell, path, "holding")[0]["session"])
    assert holder.finish() == 79
    assert_rival_found_nobody(rival)


def test_the_supervisor_does_not_go_by_pawls_name(shared_cell, path):
    supervisor = supervisor_of(start_holder(shared_cell, path))
    assert supervisor.name() == "".join(supervisor.cmdline()) == "lock-supervisor"


def test_pawl_spares_children_that_it_was_born_with(shared_cell, path):
    script = f"sleep 120 & echo $!; exec pawl lock {path} -- sh -c 'echo $PPID; exec sleep 120'"
    holder = shared_cell.spawn("sh", "-c", script)
    bystander, supervisor = map(int, holder.wait_for_lines(2))
    os.kill(supervisor, signal.SIGKILL)
    assert holder.finish() == 137
    assert is_running(bystander)


def test_the_command_dies_even_if_pawl_and_the_supervisor_are_killed_together(shared_cell, path):
    holder = start_holder(shared_cell, path)
    supervisor = supervisor_of(holder)
    holder.send_signal(signal.SIGSTOP)
    supervisor.kill()
    holder.kill()
    wait_until(lambda: not is_running(holder.command_pid))


def test_an_evicted_holder_that_is_deaf_dies_before_its_lock_passes_on(shared_cell, path):
    holder, rival = start_family_and_rival(shared_cell, path, "--lease", "2s", "--kill-after", "2s")
    session = claims(shared_cell, path, "holding")[0]["session"]
    holder.send_signal(signal.SIGSTOP)
    shared_cell.pawl("evict", session)
    assert_rival_found_nobody(rival)


def test_a_short_stop_is_harmless(shared_cell, path):
    holder = start_holder(shared_cell, path)
    os.killpg(holder.pid, signal.SIGSTOP)
    wait_until(lambda: psutil.Process(holder.command_pid).status() == psutil.STATUS_STOPPED)
    os.killpg(holder.pid, signal.SIGCONT)
    holder.terminate()
    assert holder.finish() == 143


def test_a_waiter_that_slept_through_its_grant_queues_again(shared_cell, path):
    first = start_holder(shared_cell, path)
    sleeper = start_waiter(shared_cell, path, *QUICK)
    third = start_waiter(shared_cell, path)
    sleeper.send_signal(signal.SIGSTOP)
    first.terminate()
    await_grant(third)
    sleeper.send_signal(signal.SIGCONT)
    wait_until(lambda: claims(shared_cell, path, "waiting"))
    assert sleeper.output() == ""
    third.terminate()
    assert await_grant(sleeper).token > third.token


def test_a_holder_that_is_cut_off_falls_silent_before_its_rival_starts(make_cell, tmp_path):
    cell = make_cell(proxied=True)
    log = tmp_path / "log"
    holder = cell.spawn_pawl("lock", "/a", *QUICK, "--", "sh", "-c", WRITER, "first", log)
    wait_until(log.exists)
    start_waiter(cell, "/a", command=["sh", "-c", WRITER, "second", log])
    cell.cut_off(holder)
    assert holder.finish() == 79
    assert "/a" in holder.errors()
    wait_until(lambda: log.read_text().count("second") > 10)
    names = log.read_text().split()
    assert names == sorted(names)


def test_on_doubt_continue_runs_on_until_the_session_expires(make_cell):
    cell = make_cell(replicas=3, proxied=True)
    holder = start_holder(cell, "/a", *QUICK, "--on-doubt", "continue")
    rival = start_waiter(cell, "/a")
    cell.cut_off(holder)
    await_grant(rival)
    assert is_running(holder.command_pid)
    cell.heal()
    assert holder.finish() == 79
    assert not is_running(holder.command_pid)
