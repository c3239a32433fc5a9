"""`pawl locks`, `pawl sessions`, `pawl evict` and `pawl check`."""

import socket

from harness import is_running, wait_until
from harness.locks import await_grant, claims, start_holder, start_waiter


def test_holders_and_waiters_are_listed_in_order_with_their_origins(shared_cell, path):
    processes = [start_holder(shared_cell, f"{path}/a", "--label", "first")]
    processes += [start_waiter(shared_cell, f"{path}/a", "--label", name) for name in "yx"]
    listed = claims(shared_cell, path)
    assert [(each["state"], each["label"], each["pid"]) for each in listed] == list(
        zip(["holding", "waiting", "waiting"], ["first", "y", "x"], [p.pid for p in processes])
    )
    assert {(each["principal"], each["host"]) for each in listed} == {
        ("admin", socket.gethostname())
    }
    sessions = {each["session"]: each for each in shared_cell.pawl_json("sessions")["sessions"]}
    assert [sessions[each["session"]]["label"] for each in listed] == ["first", "y", "x"]


def test_a_label_cannot_disturb_a_terminal_or_forge_a_row(shared_cell, path):
    label = "a\x1b[2J\tb\nc"
    start_holder(shared_cell, path, "--label", label)
    assert claims(shared_cell, path)[0]["label"] == label
    assert len(shared_cell.pawl("locks", path).stdout.splitlines()) == 2
    for command in (["locks", path], ["sessions"]):
        assert r"a\x1b[2J\tb\nc" in shared_cell.pawl(*command).stdout


def test_the_default_label_does_not_publish_arguments(shared_cell, path):
    start_holder(shared_cell, path)
    assert claims(shared_cell, path)[0]["label"] == "sh"


def test_an_evicted_holder_is_stopped_before_the_next_starts(shared_cell, path):
    holder = start_holder(shared_cell, path, "--lease", "60s", "--lock-delay", "60s")
    waiter = start_waiter(shared_cell, path)
    shared_cell.pawl("evict", claims(shared_cell, path, "holding")[0]["session"])
    await_grant(waiter)
    assert not is_running(holder.command_pid)
    assert holder.finish() == 79 and "evicted" in holder.errors()


def test_an_evicted_waiter_gives_up(shared_cell, path):
    start_holder(shared_cell, path)
    waiter = start_waiter(shared_cell, path)
    session = claims(shared_cell, path, "waiting")[0]["session"]
    assert shared_cell.pawl_json("evict", session) == {"session": session}
    assert waiter.finish() == 75 and "evicted" in waiter.errors()
    wait_until(lambda: not claims(shared_cell, path, "waiting"))


def test_what_does_not_exist_is_answered_with_no(shared_cell, path):
    shared_cell.pawl("evict", 1 << 60, status=1)
    shared_cell.pawl("leader", path, status=1)
    shared_cell.pawl("check", "nonsense", status=2)
    assert shared_cell.pawl("locks", path).stdout == ""
