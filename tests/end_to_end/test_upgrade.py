"""A release one cell version ahead rolls through a cell that is in use."""

import signal

from harness import program, wait_until
from harness.locks import start_holder

WRITER = "n=0; while n=$((n + 1)); pawl set /count $n; do echo $n; done"


def versions(cell):
    return {replica.get("cell_version") for replica in cell.status()["replicas"]}


def test_the_version_rises_after_the_last_member_and_then_bars_the_old_release(make_cell):
    cell = make_cell(replicas=3)
    holder = start_holder(cell, "/lock")
    writer = cell.spawn("sh", "-c", WRITER)
    for number in cell.addresses:
        writer.wait_for_lines(len(writer.lines()) + 2)
        assert versions(cell) == {1}
        cell.kill(number, how=signal.SIGTERM)
        config = cell.replica_folder(number) / "pawld.conf"
        cell.replicas[number] = cell.servers.spawn(program("pawld-next"), "--config", config)
        cell.wait_until_whole()
    wait_until(lambda: versions(cell) == {2}, "the version to rise")

    cell.kill(1, how=signal.SIGTERM)
    cell.start(1)
    assert cell.replicas[1].finish() == 2
    assert "version" in cell.log(1)
    assert "pawl cell replace" not in cell.log(1)
    cell.pawl("check", holder.sequencer)
    assert (writer.poll(), writer.errors()) == (None, "")
