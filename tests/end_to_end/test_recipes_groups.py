"""`pawl register`, `pawl members` and `pawl wait`, and following through faults."""

import json
import signal

import pytest

from harness import wait_until
from harness.recipes import (
    STAY,
    await_sessions,
    fail_over,
    names,
    pause_past_lease,
    resume,
    session_of,
    watch_count,
)


def members(cell, path):
    return cell.pawl("members", path, status=None).stdout.splitlines()


def lists_of(follower):
    return [[each["value"] for each in json.loads(line)["members"]] for line in follower.lines()]


def await_list(follower, values):
    wait_until(lambda: lists_of(follower)[-1:] == [values], f"the members {values}")


def test_a_member_is_listed_while_its_command_lives(shared_cell, path):
    shared_cell.pawl("members", path, status=1)
    script = f"pawl members {path}; exit 7"
    inside = shared_cell.pawl("register", path, "a\nb", "--", "sh", "-c", script, status=7)
    assert len(inside.stdout.splitlines()) == 1
    assert shared_cell.pawl("members", path).stdout == ""


def test_a_member_is_listed_only_once_it_is_ready(shared_cell, path, tmp_path):
    probe = "touch asked; test -e ready"
    member = shared_cell.spawn_pawl(
        "register", path, "a", "--ready", probe, "--", *STAY, cwd=tmp_path
    )
    wait_until((tmp_path / "asked").exists)
    assert members(shared_cell, path) == []
    (tmp_path / "ready").touch()
    wait_until(lambda: members(shared_cell, path) == ["a"])
    member.terminate()
    assert member.finish() == 128 + signal.SIGTERM
    assert members(shared_cell, path) == []


def test_a_refused_member_does_not_start(shared_cell):
    group = "/pawl/acl/admin"
    refused = shared_cell.pawl("register", group, "a", "--", "echo", "started", status=None)
    assert refused.returncode != 0 and refused.stdout == ""
    assert f"not listed in {group}" in refused.stderr


def test_a_member_that_is_deleted_comes_back(shared_cell, path):
    shared_cell.spawn_pawl("register", path, "a", "--", *STAY)
    (name,) = wait_until(lambda: names(shared_cell, path))
    shared_cell.pawl("rm", f"{path}/{name}")
    shared_cell.pawl("wait", f"{path}/{name}")


def test_a_follower_prints_the_whole_list_at_each_change(shared_cell, path):
    follower = shared_cell.spawn_pawl("members", path, "--follow")
    follower.wait_for_lines(1)
    first = shared_cell.spawn_pawl("register", path, "b", "--", *STAY)
    follower.wait_for_lines(3)
    shared_cell.spawn_pawl("register", path, "a", "--", *STAY)
    follower.wait_for_lines(6)
    first.terminate()
    assert follower.wait_for_lines(8) == ["", "b", "", "a", "b", "", "a", ""]


def test_a_wait_ends_only_when_its_condition_holds(shared_cell, path):
    def holds(*condition):
        status = shared_cell.pawl("wait", path, *condition, "--try", status=None).returncode
        return {0: True, 75: False}[status]

    assert [holds(), holds("--absent"), holds("--children", 0)] == [False, True, False]
    shared_cell.pawl("create", "-p", f"{path}/a")
    assert [holds(), holds("--absent"), holds("--children", 1)] == [True, False, True]
    shared_cell.pawl("wait", path, "--children", 2, "--wait", "1s", status=75)
    shared_cell.pawl("wait", f"{path}/a", "--children", 1, "--try", status=75)
    shared_cell.pawl("wait", path, "--children", 1, "--absent", status=2)


def test_a_barrier_that_opened_while_a_waiter_was_away_lets_it_through(make_cell):
    cell = make_cell(replicas=1)
    cell.pawl("create", "-p", "/barrier/a")
    waiter = cell.spawn_pawl("wait", "/barrier", "--children", 2, "--lease", "2s", "--json")
    wait_until(lambda: watch_count(cell))
    cell.pawl("set", "/barrier/a", "a change is no arrival")
    pause_past_lease(cell, waiter)
    opened = cell.pawl_json("create", "/barrier/b")["revision"]
    cell.pawl("rm", "-r", "/barrier")
    resume(waiter)
    assert (waiter.finish(), json.loads(waiter.output())) == (0, {"revision": opened})


def test_groups_and_waits_stay_right_through_a_fail_over_and_an_expiry(make_cell):
    cell = make_cell(replicas=3)
    cell.pawl("create", "/gate")
    member = cell.spawn_pawl("register", "/g", "a", "--lease", "3s", "--", *STAY)
    follower = cell.spawn_pawl("members", "/g", "--follow", "--json", "--lease", "3s")
    waiters = [
        cell.spawn_pawl("wait", *condition, "--lease", "3s")
        for condition in [["/ready"], ["/gate", "--absent"], ["/g", "--children", 3]]
    ]
    await_list(follower, ["a"])
    await_sessions(cell, *waiters)
    fail_over(cell)
    cell.spawn_pawl("register", "/g", "b", "--", *STAY)
    await_list(follower, ["a", "b"])
    assert lists_of(follower)[-2:] == [["a"], ["a", "b"]]

    pause_past_lease(cell, member, follower, *waiters)
    resume(follower, *waiters)
    await_list(follower, ["b"])
    resume(member)
    await_list(follower, ["a", "b"])
    await_sessions(cell, *waiters)
    assert [each.poll() for each in [member, *waiters]] == [None] * 4
    for change in [["create", "/ready"], ["rm", "/gate"], ["create", "/g/c"]]:
        cell.pawl(*change)
    assert [waiter.finish() for waiter in waiters] == [0] * 3


@pytest.mark.long
def test_following_a_leader_stays_right_through_a_fail_over_and_an_expiry(cell):
    follower = cell.spawn_pawl("leader", "/l", "--follow")
    follower.wait_for_lines(1)
    leader = cell.spawn_pawl("elect", "/l", "--as", "a", "--", *STAY)
    follower.wait_for_lines(2)
    fail_over(cell)
    leader.terminate()
    follower.wait_for_lines(3)
    pause_past_lease(cell, follower)
    cell.pawl("elect", "/l", "--as", "missed", "--", "true")
    cell.spawn_pawl("elect", "/l", "--as", "b", "--", *STAY)
    wait_until(lambda: cell.pawl("leader", "/l", status=None).stdout == "b\n")
    resume(follower)
    assert follower.wait_for_lines(4) == ["", "a", "", "b"]


@pytest.mark.long
def test_an_outage_past_the_grace_period_never_lists_a_member_twice(make_cell):
    cell = make_cell(replicas=1)
    member = cell.spawn_pawl("register", "/g", "a", "--lease", "5s", "--", *STAY)
    follower = cell.spawn_pawl("members", "/g", "--follow", "--json", "--lease", "1s")
    waiter = cell.spawn_pawl("wait", "/ready", "--lease", "1s")
    await_list(follower, ["a"])
    (name,) = names(cell, "/g")
    instance = cell.pawl_json("stat", f"/g/{name}")["instance"]
    await_sessions(cell, waiter)
    cell.kill_all()
    cell.pawl("wait", "/ready", "--wait", "53s", status=69)
    cell.start_all()
    wait_until(lambda: session_of(cell, member) and names(cell, "/g") == [name])
    wait_until(lambda: cell.pawl_json("stat", f"/g/{name}")["instance"] != instance)
    cell.pawl("create", "/ready")
    assert waiter.finish() == 0
    cell.pawl("create", "/g/other", "b")
    await_list(follower, ["a", "b"])
    assert ["a", "a"] not in lists_of(follower) and member.poll() is None
