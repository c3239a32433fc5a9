"""A replica notices when its data folder goes, bounds its size, and knows damage from bad luck."""

import os
import shutil
import signal

import pytest

from harness import PAWLD, wait_until

MIB = 1 << 20


@pytest.fixture
def lone(make_cell):
    """One replica, which has been restarted so that LevelDB has a table."""
    cell = make_cell(replicas=1, settings={"history_size": "1MiB"})
    cell.pawl("set", "/a", "kept")
    cell.kill(1, how=signal.SIGTERM)
    cell.start_all()
    return cell


def data_of(cell):
    return cell.replica_folder(1) / "data"


@pytest.mark.parametrize("lost", ["journal-1", "mark", "leveldb/*.log", "leveldb/*.ldb"])
def test_an_idle_replica_stops_when_one_of_its_files_is_deleted(lone, lost):
    max(data_of(lone).glob(lost)).unlink()
    assert lone.replicas[1].finish() == 1
    assert "deleted" in lone.log(1)


def test_a_replica_stops_when_its_folder_is_deleted(lone):
    shutil.rmtree(data_of(lone))
    assert lone.replicas[1].finish() == 1
    assert str(data_of(lone)) in lone.log(1)


def test_a_folder_that_was_moved_stops_the_replica_and_works_once_it_is_back(lone):
    moved = data_of(lone).rename(lone.folder / "moved")
    assert lone.replicas[1].finish() == 1
    moved.rename(data_of(lone))
    lone.start_all()
    assert lone.pawl("get", "/a").stdout == "kept"


@pytest.mark.parametrize("blocked", ["leveldb", "leveldb/*.ldb", "leveldb/CURRENT", "journal-0"])
def test_a_file_that_cannot_be_read_just_now_is_not_called_damaged(lone, blocked):
    lone.kill(1, how=signal.SIGTERM)
    file = max(data_of(lone).glob(blocked))
    mode = file.stat().st_mode
    file.chmod(0)
    bound = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    config = lone.replica_folder(1) / "pawld.conf"
    refusal = lone.servers.run(*bound, PAWLD, "--config", config, status=1).stderr
    assert "Permission denied" in refusal and "cell replace" not in refusal
    file.chmod(mode)
    lone.start_all()
    assert lone.pawl("get", "/a").stdout == "kept"


def test_large_saves_survive_a_kill_and_reach_leveldb_once_writes_pause(lone):
    def spooled():
        return any(data_of(lone).glob("spool-*"))

    written = []

    def write_until_spooled():
        written.append(os.urandom(MIB // 2).hex())
        lone.pawl("set", f"/large-{len(written)}", "-", input=written[-1].encode())
        os.kill(lone.replicas[1].pid, signal.SIGSTOP)
        if spooled():
            return True
        os.kill(lone.replicas[1].pid, signal.SIGCONT)
        return False

    wait_until(write_until_spooled)
    lone.kill(1)
    for _ in range(2):
        lone.start_all()
        wait_until(lambda: not spooled(), "the spool to be merged")
        for number, contents in enumerate(written, 1):
            assert lone.pawl("get", f"/large-{number}").stdout == contents
        lone.kill(1)


def test_the_disk_of_deleted_files_is_given_back(make_cell):
    cell = make_cell(replicas=3, settings={"history_size": "1MiB"})

    def sizes():
        folders = [cell.replica_folder(number) / "data" for number in cell.addresses]
        # A table may go while du reads the folder.
        lines = cell.run("du", "-sb", *folders, status=None).stdout.splitlines()
        assert len(lines) == len(folders)
        return [int(line.split()[0]) for line in lines]

    cell.pawl("mkdir", "/bulk")
    for number in range(64):
        cell.pawl("set", f"/bulk/{number}", "-", input=os.urandom(MIB))
    wait_until(lambda: min(sizes()) > 64 * MIB)
    cell.pawl("rm", "-r", "/bulk")
    cell.pawl("set", "/after", "x")
    wait_until(lambda: max(sizes()) < 32 * MIB, "the folders to shrink")
