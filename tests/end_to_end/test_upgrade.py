"""A release one cell version ahead rolls through a cell that is in use."""

import signal

from harness import program, wait_until
from harness.load import Load


def versions(cell):
    return {replica.get("cell_version") for replica in cell.status()["replicas"]}


def test_the_version_rises_after_the_last_member_and_then_bars_the_old_release(cell):
    load = Load(cell, locks=2)
    for number in cell.addresses:
        load.keep_going()
        assert versions(cell) == {1}
        cell.kill(number, how=signal.SIGTERM)
        config = cell.replica_folder(number) / "pawld.conf"
        cell.replicas[number] = cell.servers.spawn(program("pawld-next"), "--config", config)
        cell.wait_until_whole()
    wait_until(lambda: versions(cell) == {2}, "the version to rise")
    assert cell.pawl_json("cell", "verify")["agree"]

    cell.kill(1, how=signal.SIGTERM)
    cell.start(1)
    assert cell.replicas[1].finish() == 2
    assert "version" in cell.log(1)
    assert "pawl cell replace" not in cell.log(1)
    load.finish()
