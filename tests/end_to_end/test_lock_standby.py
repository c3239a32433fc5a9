"""Which standby may lead, how a leader is asked to stop, and how soon the next one starts."""

import os
import signal
import subprocess
import time

import pytest

from harness import wait_until
from harness.locks import HOLD, await_grant, claims, start_holder, start_waiter

SLOW = ["--lease", "60s", "--lock-delay", "60s"]
OFTEN = ["--probe-every", "30ms"]


def test_a_candidate_stands_and_leads_only_while_it_is_eligible(shared_cell, path, tmp_path):
    current = tmp_path / "current"
    first = start_holder(shared_cell, path)
    options = ["--as", "me", "--eligible", f"test -e {current}", *OFTEN]
    candidate = shared_cell.spawn_pawl("elect", path, *options, "--", *HOLD)
    wait_until(lambda: "--eligible" in candidate.errors())
    assert claims(shared_cell, path, "waiting") == []
    current.touch()
    wait_until(lambda: claims(shared_cell, path, "waiting"))
    current.unlink()
    wait_until(lambda: not claims(shared_cell, path, "waiting"))
    first.terminate()
    first.finish()
    assert claims(shared_cell, path) == [] and candidate.output() == ""
    current.touch()
    await_grant(candidate)
    assert shared_cell.pawl("leader", path).stdout == "me\n"
    current.unlink()
    assert candidate.finish() == 79 and "giving way" in candidate.errors()


def test_a_standby_that_went_stale_since_its_last_probe_is_never_named(shared_cell, path, tmp_path):
    follower = shared_cell.spawn_pawl("leader", path, "--follow")
    follower.wait_for_lines()
    first = start_holder(shared_cell, path)
    options = ["--as", "stale", "--eligible", f"test ! -e {tmp_path}/stale", "--probe-every", "1h"]
    stale = start_waiter(shared_cell, path, *options, verb="elect")
    current = start_waiter(shared_cell, path, "--as", "current", "--eligible", "true", verb="elect")
    (tmp_path / "stale").touch()
    first.terminate()
    await_grant(current)
    assert follower.wait_for_lines(2) == ["", "current"] and stale.output() == ""


def test_an_eligible_candidate_whose_value_is_refused_runs_nothing(make_cell):
    cell = make_cell(replicas=1)
    cell.pawl("create", "/primary", "")
    cell.pawl("quota", "set", "admin", "--bytes", "1")
    options = ["--as", "x" * 1000, "--eligible", "true"]
    result = cell.pawl("elect", "/primary", *options, "--", "echo", "ran", status=1)
    assert result.stdout == "" and "quota" in result.stderr


@pytest.mark.parametrize("limit", [["--try"], ["--wait", "100ms"]])
def test_a_limited_wait_ends_for_a_candidate_that_is_not_eligible(shared_cell, path, limit):
    options = ["--as", "me", "--eligible", "false", *limit]
    result = shared_cell.pawl("elect", path, *options, "--", "echo", "ran", status=75)
    assert result.stdout == "" and "--eligible" in result.stderr


@pytest.mark.parametrize(
    "verb, name, cause",
    [("elect", "SIGUSR1", "term"), ("lock", "usr1", "kill"), ("lock", 10, "term")],
)
def test_the_stop_signal_takes_the_place_of_sigterm(shared_cell, path, verb, name, cause):
    line = "trap 'echo TERM' TERM; trap 'kill $!; echo USR1; exit' USR1; sleep 120 & echo up; wait"
    value = ["--as", "me"] if verb == "elect" else []
    holder = shared_cell.spawn_pawl(verb, path, *value, "--stop-signal", name, "-c", line)
    holder.wait_for_lines()
    holder.send_signal(signal.Signals[f"SIG{cause.upper()}"])
    assert holder.wait_for_lines(2) == ["up", "USR1"]


@pytest.mark.parametrize("name", ["INT", "QUIT"])
def test_the_stop_signal_works_in_a_scripts_background_job(shared_cell, path, name):
    # A shell without job control starts such a job with both signals ignored.
    line = f"trap 'echo stopped; exit' {name}; echo up; while :; do sleep 0.02; done"
    script = f'pawl lock {path} --stop-signal {name} -c "{line}" & read -r _; kill $!; wait $!'
    shell = shared_cell.spawn("sh", "-c", script, stdin=subprocess.PIPE)
    shell.wait_for_lines()
    shell.stdin.close()
    assert (shell.finish(), shell.lines()) == (0, ["up", "stopped"])


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("options", [[], ["--ready", "true"]])
def test_a_killed_pawls_lock_passes_on_without_its_lease(shared_cell, path, send, options):
    leader = start_holder(shared_cell, path, "--as", "me", *SLOW, *options, verb="elect")
    wait_until(lambda: shared_cell.pawl("leader", path, status=None).stdout)
    standby = start_waiter(shared_cell, path, "--wait", "30s", command=["true"])
    send(leader.pid, signal.SIGKILL)
    assert standby.finish() == 0


def test_a_leader_that_is_killed_while_it_stops_passes_its_lock_on_too(shared_cell, path):
    options = ["--as", "me", "--ready", "true", "--kill-after", "50s", *SLOW]
    leader = shared_cell.spawn_pawl(
        "elect", path, *options, "-c", "trap '' TERM; echo $$; exec sleep 120"
    )
    command = int(leader.wait_for_lines()[0])
    wait_until(lambda: shared_cell.pawl("leader", path, status=None).stdout)
    leader.terminate()
    wait_until(lambda: not shared_cell.pawl("leader", path, status=None).stdout)
    leader.kill()
    os.kill(command, signal.SIGKILL)
    shared_cell.pawl("lock", path, "--wait", "20s", "--", "true")


def test_a_killed_pawls_lock_stays_until_its_last_descendant_has_gone(shared_cell, path):
    line = "(trap '' TERM; exec setsid sh -c 'echo $$; exec sleep 120') & wait"
    holder = shared_cell.spawn_pawl("lock", path, *SLOW, "--kill-after", "50s", "-c", line)
    descendant = int(holder.wait_for_lines()[0])
    holder.kill()
    shared_cell.pawl("lock", path, "--wait", "500ms", "--", "true", status=75)
    os.kill(descendant, signal.SIGKILL)
    shared_cell.pawl("lock", path, "--wait", "30s", "--", "true")


def test_a_killed_pawls_lock_passes_on_when_its_hold_ends(shared_cell, path):
    began = time.monotonic()
    start_holder(shared_cell, path, *SLOW, "--hold", "1s").kill()
    shared_cell.pawl("lock", path, "--wait", "30s", "--", "true")
    assert time.monotonic() - began >= 0.99
