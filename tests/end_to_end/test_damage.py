"""A replica whose files were harmed starts with all that it acknowledged, or refuses to start.

These cells have one replica, so that no peer can hide a loss by repairing it.
"""

import resource
import shutil
import signal

import pytest

from harness import Cell, wait_until

FILES = {f"/file-{number}": str(number) * 12000 for number in range(10, 16)}
KINDS = ["mark", "journal-0", "journal-1"]
KINDS += ["leveldb/CURRENT", "leveldb/MANIFEST-*", "leveldb/*.log", "leveldb/*.ldb"]
SPARE_KINDS = ["leveldb/LOCK", "leveldb/LOG"]


def splice(contents, start, replacement):
    return contents[:start] + replacement + contents[start + len(replacement) :]


def flip(contents, place):
    return splice(contents, place, bytes(byte ^ 0x10 for byte in contents[place : place + 1]))


def end_of_frames(journal):
    end = 0
    while size := int.from_bytes(journal[end + 32 : end + 40], "big"):
        end += 40 + size
    return end


HARMS = {
    "delete": lambda contents: None,
    "empty": lambda contents: b"",
    "cut-half": lambda contents: contents[: len(contents) // 2],
    "cut-a-byte": lambda contents: contents[:-1],
    "flip-first": lambda contents: flip(contents, 0),
    "flip-early": lambda contents: flip(contents, len(contents) // 20),
    "flip-middle": lambda contents: flip(contents, len(contents) // 2),
    "flip-last": lambda contents: flip(contents, len(contents) - 1),
    "zero-all": lambda contents: bytes(len(contents)),
    "zero-middle": lambda contents: splice(contents, len(contents) // 3, bytes(len(contents) // 3)),
    "zero-end": lambda contents: contents[: len(contents) // 2].ljust(len(contents), b"\0"),
}


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    """A dead replica's data. A third of FILES is in a table, a third in LevelDB's log, and the rest
    is in the journal, both of whose files are in use."""
    folder = tmp_path_factory.mktemp("damage")
    with Cell(folder, replicas=1) as cell:
        cell.init()
        cell.start_all()
        for _ in range(3):
            cell.pawl("set", "/filler", "-", input="x" * 750_000)
        write(cell, list(FILES)[0::3])
        cell.kill(1, how=signal.SIGTERM)
        cell.start_all()
        write(cell, list(FILES)[1::3])
        cell.pawl("cell", "verify")  # Which saves the state.
        write(cell, list(FILES)[2::3])
        cell.kill(1)
        shutil.copytree(data_of(cell), folder / "pristine")
        yield cell, folder / "pristine"


@pytest.fixture
def stopped(killed):
    cell, pristine = killed
    shutil.rmtree(data_of(cell), ignore_errors=True)
    shutil.copytree(pristine, data_of(cell))
    yield cell
    cell.kill_all()


def data_of(cell):
    return cell.replica_folder(1) / "data"


def write(cell, paths):
    for path in paths:
        cell.pawl("set", path, FILES[path])


def harm(cell, kind, how):
    file = max(data_of(cell).glob(kind))
    contents = how(file.read_bytes())
    if contents is None:
        file.unlink()
    else:
        file.write_bytes(contents)


def starts(cell):
    cell.start(1)
    wait_until(
        lambda: not cell.running() or "now the master" in cell.log(1), "a start or a refusal"
    )
    return bool(cell.running())


def assert_holds(cell, files):
    for path, contents in files.items():
        assert cell.pawl("get", path).stdout == contents


def assert_refused_with_the_remedy(cell):
    assert cell.replicas[1].finish() == 2
    assert str(data_of(cell)) in cell.log(1)
    assert "pawl cell replace" in cell.log(1)


@pytest.mark.parametrize("how", HARMS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_harmed_file_loses_nothing_or_is_refused_for_good(stopped, kind, how):
    harm(stopped, kind, HARMS[how])
    if starts(stopped):
        assert_holds(stopped, FILES)
    else:
        assert_refused_with_the_remedy(stopped)
        assert not starts(stopped)
        assert_refused_with_the_remedy(stopped)


@pytest.mark.parametrize("how", [HARMS["delete"], lambda _: b"junk"], ids=["delete", "overwrite"])
def test_files_that_hold_no_state_may_be_harmed(stopped, how):
    for kind in SPARE_KINDS:
        harm(stopped, kind, how)
    assert starts(stopped)
    assert_holds(stopped, FILES)


@pytest.mark.parametrize(
    "tail",
    [
        b"\x12\x34",
        b"\x12\x34\x56\x78\x64\x00\x01cut",
        b"\x12\x34\x56\x78\x03\x00\x01bad",
        bytes(99),
    ],
    ids=["cut-header", "cut-record", "wrong-bytes", "zeros"],
)
def test_a_torn_tail_starts(stopped, tail):
    harm(stopped, "leveldb/*.log", lambda contents: contents + tail)
    harm(stopped, "journal-1", lambda contents: splice(contents, end_of_frames(contents), tail))
    assert starts(stopped)
    assert_holds(stopped, FILES)


@pytest.mark.parametrize(
    "tail",
    [b"\x12\x34", b"\x12\x34\x56\x78\x64\x00\x01cut", bytes(99)],
    ids=["cut-header", "cut-record", "zeros"],
)
def test_a_manifest_whose_last_record_was_cut_short_starts(stopped, tail):
    harm(stopped, "leveldb/MANIFEST-*", lambda contents: contents + tail)
    assert starts(stopped)
    assert_holds(stopped, FILES)


@pytest.mark.parametrize("lost", [".", "leveldb"])
def test_a_lost_folder_is_refused_and_not_made_anew(stopped, lost):
    shutil.rmtree(data_of(stopped) / lost)
    for _ in range(2):
        assert not starts(stopped)
        assert_refused_with_the_remedy(stopped)


def test_a_write_that_does_not_fit_ends_the_process_and_a_restart_loses_nothing(stopped):
    assert starts(stopped)
    size = (data_of(stopped) / "journal-1").stat().st_size
    resource.prlimit(stopped.replicas[1].pid, resource.RLIMIT_FSIZE, (size + 400_000,) * 2)
    stopped.pawl("set", "/fits", "x")
    writer = stopped.pawl("set", "/big", "-", "--timeout", "1s", input="x" * 900_000, status=None)
    assert writer.returncode == 74
    assert stopped.replicas[1].finish() == 1
    assert str(data_of(stopped)) in stopped.log(1)
    assert "Free some space" in stopped.log(1)
    assert starts(stopped)
    assert_holds(stopped, {**FILES, "/fits": "x"})
