"""Trimming the log, and replicas that have to catch up without it."""

import resource
import time

import psutil
import pytest

from harness import BUILD, wait_until

SHORT_LOG = {"log_keep": "64KiB", "log_replay": "256KiB", "history_size": "1MiB"}
FILE_BYTES = 300_000
MIB = 1 << 20

# Prints each number once it has been acknowledged, and stops at the first error.
WRITER = """
n=0
while n=$((n + 1)); printf '%050000d' $n | pawl set /busy -; do echo $n; done
"""


@pytest.fixture
def left_behind(make_cell):
    """A cell of three, and a stopped follower whose place in the log has been trimmed away."""
    cell = make_cell(replicas=3, settings=SHORT_LOG)
    follower = cell.followers()[0]
    cell.kill(follower)
    wait_until(lambda: not is_live(cell, follower), "the master to miss the follower")
    for number in range(12):
        cell.pawl("set", f"/file-{number}", "-", input=str(number % 10) * FILE_BYTES)
    return cell, follower


def is_live(cell, number):
    return next(each["reachable"] for each in cell.status()["replicas"] if each["id"] == number)


def await_snapshot(cell, follower):
    wait_until(lambda: "installed a snapshot" in cell.log(follower), "a snapshot")


def test_a_replica_catches_up_by_snapshot_under_load_and_then_serves(left_behind):
    cell, follower = left_behind
    epoch = cell.status()["epoch"]
    writer = cell.spawn("sh", "-c", WRITER)
    writer.wait_for_lines(3)
    cell.start(follower)
    await_snapshot(cell, follower)
    cell.pawl("cell", "verify")
    assert cell.status()["epoch"] == epoch

    cell.pawl("cell", "handover", follower)
    written = len(writer.wait_for_lines(len(writer.lines()) + 3))
    assert (writer.poll(), writer.errors()) == (None, "")
    assert int(cell.pawl("get", "/busy").stdout.lstrip("0")) >= written
    assert cell.pawl("get", "/file-7").stdout == "7" * FILE_BYTES


def test_a_disk_that_fills_during_a_snapshot_is_named_and_the_replica_rejoins(left_behind):
    cell, follower = left_behind
    cell.start(follower, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (MIB, MIB)))
    assert cell.replicas[follower].finish() == 1
    assert "receiving a snapshot" in cell.log(follower)
    assert str(cell.replica_folder(follower) / "data") in cell.log(follower)
    cell.start(follower)
    await_snapshot(cell, follower)
    cell.pawl("cell", "verify")


def folder_bytes(folder):
    total = 0
    for file in folder.rglob("*"):
        try:
            total += file.stat().st_size
        except FileNotFoundError:
            continue
    return total


@pytest.mark.long
def test_memory_and_disk_level_off_under_two_minutes_of_writes(cell):
    bench = BUILD / "bin" / "pawl-bench"
    load = cell.spawn(bench, "write", "--seconds", "120", "--config", cell.config)
    samples = []
    while load.poll() is None:
        memory = max(psutil.Process(each.pid).memory_info().rss for each in cell.replicas.values())
        disk = max(folder_bytes(cell.replica_folder(number)) for number in cell.replicas)
        samples.append((memory, disk))
        time.sleep(0.5)
    assert load.returncode == 0
    print(load.output())
    half = len(samples) // 2
    for name, series in zip(["memory", "disk"], zip(*samples)):
        quarters = (series[len(series) * n // 4 : len(series) * (n + 1) // 4] for n in range(4))
        print(f"peak {name} in MiB, by quarter:", [max(each) // MIB for each in quarters])
        assert max(series[half:]) < max(series[:half]) + 32 * MIB
