"""`pawl elect` and `pawl leader`."""

import json
import time

import pytest

from harness import is_running, wait_until
from harness.locks import await_grant, claims, start_holder, start_waiter


def start_leader(cell, path, name, *options):
    return start_holder(cell, path, "--as", name, *options, verb="elect")


def start_standby(cell, path, name, *options, **more):
    return start_waiter(cell, path, "--as", name, *options, verb="elect", **more)


def leader(cell, path):
    result = cell.pawl("leader", path, status=None)
    assert result.returncode == 0 or (result.returncode, result.stdout) == (1, ""), result.stderr
    return result.stdout.rstrip("\n") if result.returncode == 0 else None


def test_one_of_three_runs_and_the_next_needs_no_lease_to_run_out(shared_cell, path):
    slow = ["--lease", "60s", "--lock-delay", "60s"]
    red = start_leader(shared_cell, path, "red", *slow)
    green = start_standby(shared_cell, path, "green", *slow, command=["pawl", "leader", path])
    blue = start_standby(shared_cell, path, "blue", *slow)
    found = shared_cell.pawl_json("leader", path)
    assert (found["value"], found["token"]) == ("red", red.token)
    assert green.output() + blue.output() == ""
    red.terminate()
    assert (green.finish(), green.lines()) == (0, ["green"])
    await_grant(blue)
    assert leader(shared_cell, path) == "blue"


def test_a_killed_leader_is_not_named_during_the_lock_delay(shared_cell, path):
    shared_cell.pawl("mkdir", path)
    start_leader(shared_cell, path, "red", "--lease", "2s", "--lock-delay", "60s").kill_tree()
    (delay,) = wait_until(lambda: claims(shared_cell, path, "delayed"))
    assert 0 < delay["delay_left_ms"] <= 61_000
    assert leader(shared_cell, path) is None
    assert "lock-delay" in shared_cell.pawl("lock", path, "--try", "--", "id", status=75).stderr


@pytest.mark.long
def test_a_standby_starts_within_lease_plus_lock_delay_plus_a_second(cell):
    red = start_leader(cell, "/a", "red")
    green = start_standby(cell, "/a", "green")
    red.kill_tree()
    began = time.monotonic()
    await_grant(green)
    assert 6 <= time.monotonic() - began <= 12 + 6 + 1


def test_the_value_is_published_only_once_the_command_is_ready(shared_cell, path, tmp_path):
    ready = f"touch {tmp_path}/asked; test -e {tmp_path}/ready"
    start_leader(shared_cell, path, "red", "--ready", ready)
    wait_until((tmp_path / "asked").exists)
    assert leader(shared_cell, path) is None
    (tmp_path / "ready").touch()
    wait_until(lambda: leader(shared_cell, path) == "red")


def test_a_leader_that_is_never_ready_gives_way(shared_cell, path):
    options = ["--as", "red", "--ready", "false", "--ready-within", "200ms"]
    result = shared_cell.pawl("elect", path, *options, "--", "sleep", "120", status=79)
    assert "--ready" in result.stderr


@pytest.mark.parametrize("illness", ["exit 1", "sleep 120"])
def test_a_leader_that_fails_its_health_check_gives_way(shared_cell, path, tmp_path, illness):
    health = f"echo >>{tmp_path}/asked; test ! -e {tmp_path}/ill || {illness}"
    (tmp_path / "asked").touch()
    options = ["--health", health, "--probe-every", "50ms", "--probe-timeout", "500ms"]
    red = start_leader(shared_cell, path, "red", *options)
    green = start_standby(shared_cell, path, "green")
    wait_until(lambda: len((tmp_path / "asked").read_text()) > 4)
    assert leader(shared_cell, path) == "red"
    (tmp_path / "ill").touch()
    await_grant(green)
    assert not is_running(red.command_pid)
    assert red.finish() == 79 and "--health" in red.errors()


def test_follow_reports_each_leader_and_vacancy_through_a_fail_over(cell):
    follower = cell.spawn_pawl("leader", "/a/b", "--follow", "--json")
    follower.wait_for_lines(1)
    red = start_leader(cell, "/a/b", "red")
    follower.wait_for_lines(2)
    green = start_standby(cell, "/a/b", "green")
    cell.kill(cell.master())
    red.terminate()
    follower.wait_for_lines(4)
    await_grant(green).terminate()
    seen = [json.loads(line) for line in follower.wait_for_lines(5)]
    assert [each["value"] for each in seen] == [None, "red", None, "green", None]
    assert [each["token"] for each in seen] == [None, red.token, None, green.token, None]


def test_a_standby_outlasts_an_outage_longer_than_lease_and_grace(make_cell):
    cell = make_cell(replicas=3)
    quick = ["--lease", "2s", "--grace", "1s", "--kill-after", "300ms", "--timeout", "1s"]
    red = start_leader(cell, "/a", "red", *quick)
    green = start_standby(cell, "/a", "green", *quick)
    (old,) = claims(cell, "/a", "waiting")
    follower = cell.spawn_pawl("leader", "/a", "--follow", "--timeout", "1s")
    follower.wait_for_lines(1)
    cell.kill_all()
    assert red.finish() == 79
    time.sleep(3)  # The outage itself: with red's exit, well past lease plus grace.
    cell.start_all()
    await_grant(green)
    assert claims(cell, "/a", "holding")[0]["session"] != old["session"]
    assert follower.wait_for_lines(3) == ["red", "", "green"]
