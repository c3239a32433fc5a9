"""Real replicas whose disks fail, fill up or hang."""

import subprocess
import time

import pytest

from harness import program, wait_until
from harness.locks import start_holder
from runner import disks

LEASE_MS = 2000


def start_cell(make_cell, **options):
    cell = make_cell(start=False, **options)
    disks.start_replicas(cell, *cell.addresses)
    cell.wait_until_whole()
    return cell


def assert_stops_naming_its_folder(cell, number):
    assert cell.replicas[number].finish() == 1
    assert str(disks.data_folder(cell, number)) in cell.log(number).splitlines()[-1]


@pytest.mark.parametrize("fault", ["write-error", "sync-error", "full 100"])
def test_a_write_that_only_a_minority_stored_is_not_acknowledged(make_cell, fault):
    cell = start_cell(make_cell, replicas=3)
    cell.pawl("set", "/kept", "x")
    start_holder(cell, "/held")
    followers = cell.followers()
    for number in followers:
        disks.spoil(cell, number, fault)

    written = cell.pawl("set", "/unsure", "y" * 1000, "--timeout", "2s", status=None)
    assert written.returncode in (69, 74)
    for number in followers:
        assert_stops_naming_its_folder(cell, number)
        disks.mend(cell, number)

    cell.start_all()
    assert cell.pawl("get", "/kept").stdout == "x"
    cell.pawl("lock", "/held", "--try", "--", "true", status=75)
    cell.pawl("cell", "verify")


def test_a_lone_replica_keeps_all_that_it_acknowledged_before_its_disk_filled(make_cell):
    cell = start_cell(make_cell, replicas=1)
    disks.spoil(cell, 1, "full 20000")
    contents = "x" * 3000
    written = 0
    while not cell.pawl("set", f"/{written}", contents, "--timeout", "3s", status=None).returncode:
        written += 1
        assert written < 7
    assert_stops_naming_its_folder(cell, 1)
    assert "No space left" in cell.log(1)

    cell.start_all()
    assert written > 0
    for number in range(written):
        assert cell.pawl("get", f"/{number}").stdout == contents


def test_a_replica_rejoins_after_its_disk_filled_in_a_snapshot_install(make_cell):
    cell = start_cell(make_cell, replicas=3, settings={"log_keep": "16KiB", "log_retain": "64KiB"})
    follower = cell.followers()[0]
    cell.kill(follower)
    for number in range(8):
        cell.pawl("set", f"/{number}", "-", input="x" * 800_000)
    disks.spoil(cell, follower, "full 2000000")
    disks.start_replicas(cell, follower)
    assert_stops_naming_its_folder(cell, follower)
    assert "receiving a snapshot" in cell.log(follower)
    assert "installed a snapshot" not in cell.log(follower)

    cell.start_all()
    wait_until(lambda: "installed a snapshot" in cell.log(follower))
    cell.pawl("cell", "verify")


def test_a_master_whose_sync_hangs_is_replaced_and_no_live_session_expires(make_cell):
    cell = start_cell(make_cell, settings={"disk_stall": "1s"})
    holders = cell.spawn(program("hold_locks"), 100, LEASE_MS, stdin=subprocess.PIPE)
    holders.wait_for_lines()
    master = cell.master()
    disks.spoil(cell, master, "stall")
    three_leases = time.monotonic() + 3 * LEASE_MS / 1000
    cell.pawl("set", "/a", "x", "--timeout", "30s")
    cell.master(other_than=master)
    wait_until(lambda: time.monotonic() > three_leases)

    disks.mend(cell, master)
    cell.wait_until_whole()
    cell.pawl("cell", "verify")
    holders.stdin.close()
    assert holders.finish() == 0
