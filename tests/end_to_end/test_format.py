"""pawld's offline modes make a whole data folder, or nothing."""

import json
import signal

import pytest

from harness import PAWLD

MEMBERS = "1=a:1,2=b:1,3=c:1"


def format_folder(processes, folder, *extra, status=0, **changed):
    flags = {"cell": "abc", "replica": "1", "members": MEMBERS, **changed}
    arguments = [word for name, value in flags.items() for word in (f"--{name}", value)]
    return processes.run(PAWLD, "--format", folder, *arguments, *extra, status=status)


@pytest.mark.parametrize(
    "flag, value, phrase",
    [
        ("cell", "xyz", "hex digits"),
        ("cell", "0", "zero"),
        ("replica", "-1", "--replica"),
        ("replica", "4", "not among the members"),
        ("members", "a:1", "1=HOST:PORT"),
        ("members", "1=a", '"a"'),
        ("members", "1=a:1,1=b:1", "one number"),
        ("members", "1=a:1,2=a:1", "one address"),
        ("members", ",".join(f"{n}=a:{n}" for n in range(1, 10)), "at most 7"),
        ("first-revision", str(2**63), "below 2^63"),
        ("restore", "backup", "--revision-floor"),
    ],
)
def test_a_bad_flag_is_named_and_nothing_is_made(processes, tmp_path, flag, value, phrase):
    assert phrase in format_folder(processes, tmp_path / "data", status=2, **{flag: value}).stderr
    assert not (tmp_path / "data").exists()


def test_a_folder_that_is_not_empty_is_left_alone(processes, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "mark").write_text("mine")
    assert "not empty" in format_folder(processes, tmp_path / "data", status=2).stderr
    assert [file.read_text() for file in (tmp_path / "data").iterdir()] == ["mine"]


def test_only_a_sound_backup_or_a_stopped_replica_is_restored(make_cell, processes, tmp_path):
    cell = make_cell(replicas=1)
    cell.pawl("set", "/kept", "x")
    backup, cut, data = tmp_path / "backup", tmp_path / "cut", cell.replica_folder(1) / "data"
    cell.pawl("backup", backup)
    cut.write_bytes(backup.read_bytes()[:-1])
    header = json.loads(processes.run(PAWLD, "--check-backup", backup).stdout)
    processes.run(PAWLD, "--check-backup", cut, status=1)
    processes.run(PAWLD, "--check-backup", tmp_path / "absent", status=2)

    def restore(source, folder, status):
        flags = ["--restore", source, "--revision-floor", "1000"]
        result = format_folder(processes, tmp_path / folder, *flags, status=status)
        assert (tmp_path / folder).exists() == (status == 0)
        return result.stderr

    assert "cut short" in restore(cut, "new", 2)
    assert "in use" in restore(data, "new", 2)
    cell.kill(1, how=signal.SIGTERM)
    for source in backup, data:
        restore(source, f"from-{source.name}", 0)
        assert processes.run(PAWLD, "--lineage-of", source).stdout == header["lineage"] + "\n"
