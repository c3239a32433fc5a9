"""Locks and files on a cell whose replicas fail."""

import os
import signal
import time

import pytest

from harness import is_running, wait_until
from harness.locks import await_grant, claims, start_holder, start_waiter


def test_a_lock_and_a_file_survive_two_masters_and_then_all_five(cell):
    holder = start_holder(cell, "/lock")
    cell.pawl("set", "/file", "kept")

    def assert_intact():
        cell.pawl("check", holder.sequencer)
        cell.pawl("lock", "/lock", "--try", "--", "true", status=75)
        assert cell.pawl("get", "/file").stdout == "kept"
        assert is_running(holder.command_pid)

    for _ in range(2):
        cell.kill(cell.master())
        assert_intact()
    cell.start_all()
    cell.kill_all()
    cell.start_all()
    assert_intact()
    holder.terminate()
    assert (holder.finish(), holder.errors()) == (143, "")


def test_with_three_replicas_down_commands_exit_69_but_a_lock_waits(cell):
    cell.pawl("set", "/file", "kept")
    lost = [cell.master(), *cell.followers()[:2]]
    cell.kill(*lost)
    patient = cell.spawn_pawl("lock", "/a", "--timeout", "1s", "--", "echo", "ran")
    commands = ["get /file", "set /file new", "leader /a", "locks", "sessions", "status"]
    hasty = [cell.spawn_pawl(*command.split(), "--timeout", "1s") for command in commands]
    hasty.append(cell.spawn_pawl("lock", "/a", "--try", "--timeout", "1s", "--", "true"))
    assert [process.finish() for process in hasty] == [69] * len(hasty)
    assert patient.poll() is None
    cell.start(lost[0])
    assert (patient.finish(), patient.output(), patient.errors()) == (0, "ran\n", "")
    assert cell.pawl("get", "/file").stdout == "kept"


def test_a_killed_holder_is_succeeded_after_the_delay_and_then_fenced_off(shared_cell, path):
    cell = shared_cell
    holder = start_holder(cell, f"{path}/lock", "--lease", "2s", "--lock-delay", "2s")
    first, second = (start_waiter(cell, f"{path}/lock") for _ in range(2))
    cell.pawl("set", f"{path}/file", "old", "--sequencer", holder.sequencer)
    killed_at = time.monotonic()
    holder.kill_tree()
    assert await_grant(first).token > holder.token
    assert time.monotonic() - killed_at >= 2
    assert second.output() == ""
    cell.pawl("check", holder.sequencer, status=1)
    cell.pawl("set", f"{path}/file", "late", "--sequencer", holder.sequencer, status=1)
    assert cell.pawl("get", f"{path}/file").stdout == "old"


def test_holders_and_waiters_notice_neither_a_fail_over_nor_a_rolling_restart(cell):
    def standing():
        return [(each["pid"], each["state"], each["token"]) for each in claims(cell, "/")]

    holders = [start_holder(cell, "/pool", "--limit", 20) for _ in range(20)]
    waiters = [start_waiter(cell, "/pool", "--limit", 20) for _ in range(20)]
    before = standing()
    for number in [cell.master(), 1, 2, 3, 4, 5]:
        cell.restart(number)
        cell.wait_until_whole()
    assert standing() == before
    for holder, waiter in zip(holders, waiters):
        cell.pawl("check", holder.sequencer)
        assert waiter.output() == ""
        holder.terminate()
        assert (holder.finish(), holder.errors()) == (143, "")
        await_grant(waiter)


def config_naming_only(cell, number):
    others = [address for each, address in cell.addresses.items() if each != number]
    text = cell.config.read_text()
    lines = [line for line in text.splitlines() if not any(other in line for other in others)]
    assert any(cell.addresses[number] in line for line in lines)
    file = cell.config.with_name(f"only-{number}.conf")
    file.write_text("\n".join(lines) + "\n")
    return file


@pytest.mark.parametrize("fault", ["pause", "isolate"])
def test_a_deposed_master_never_gives_an_old_answer(make_cell, fault):
    cell = make_cell(proxied=True)
    cell.pawl("set", "/file", "old")
    holder = start_holder(cell, "/lock")
    old = cell.master()
    getattr(cell, fault)(old)
    cell.master(other_than=old)
    cell.pawl("set", "/file", "new")
    holder.terminate()
    holder.finish()
    wait_until(lambda: cell.pawl("check", holder.sequencer, status=None).returncode == 1)

    at_old = ["--config", config_naming_only(cell, old), "--timeout", "2s"]
    read = cell.spawn_pawl("get", "/file", *at_old)
    check = cell.spawn_pawl("check", holder.sequencer, *at_old)
    cell.resume(old)
    assert (read.finish(), read.output()) in [(0, "new"), (69, "")]
    assert check.finish() in (1, 69)


def test_an_outage_shorter_than_the_lease_disturbs_nobody(cell):
    holder = start_holder(cell, "/a", "--lease", "30s")
    cell.kill_all()
    cell.pawl("get", "/a", "--timeout", "1s", status=69)
    cell.start_all()
    cell.pawl("check", holder.sequencer)
    holder.terminate()
    assert (holder.finish(), holder.errors()) == (143, "")


def test_a_longer_outage_stops_the_wary_and_spares_the_fenced_until_their_grace_ends(cell):
    fenced = ["--lease", "2s", "--on-doubt", "continue"]
    patient = start_holder(cell, "/patient", *fenced)
    hasty = start_holder(cell, "/hasty", *fenced, "--grace", "2s")
    wary = start_holder(cell, "/wary", "--lease", "2s")
    cell.kill_all()
    assert (wary.finish(), hasty.finish()) == (79, 79)
    cell.start_all()
    wait_until(lambda: cell.pawl("check", hasty.sequencer, status=None).returncode == 1)
    cell.pawl("check", patient.sequencer)
    os.kill(patient.command_pid, signal.SIGINT)
    assert patient.finish() == 130
