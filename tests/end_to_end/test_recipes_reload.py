"""The line that `pawl fetch --exec` runs never holds a host back in silence."""

import os
import signal

import pytest

from harness import is_running, wait_until
from harness.recipes import write_folder

HANG_ONCE = "[ -e stuck ] || { sleep 120 & echo $! >pid; mv pid stuck; wait; }"


def publish(cell, path, folder, contents):
    cell.pawl("publish", path, write_folder(folder / contents, {"file": contents.encode()}))


def start_hung_follower(cell, path, folder, *options, line=HANG_ONCE):
    publish(cell, path, folder, "old")
    arguments = ["fetch", path, "live", "--follow", "--exec", line, *options]
    follower = cell.spawn_pawl(*arguments, cwd=folder)
    wait_until((folder / "stuck").exists)
    return follower, int((folder / "stuck").read_text())


@pytest.mark.parametrize(
    "options, said",
    [
        (["--exec-timeout", "1s"], ["--exec-timeout"]),
        pytest.param([], ["still running", "newer version"], marks=pytest.mark.long),
    ],
)
def test_a_hung_line_is_stopped_and_the_next_version_comes(
    shared_cell, path, tmp_path, options, said
):
    follower, pid = start_hung_follower(shared_cell, path, tmp_path, *options)
    publish(shared_cell, path, tmp_path, "new")
    follower.wait_for_lines(2)
    assert (tmp_path / "live/file").read_text() == "new"
    assert not is_running(pid)
    assert [words for words in said if words not in follower.errors()] == []


def test_a_line_that_times_out_fails_a_single_fetch(shared_cell, path, tmp_path):
    publish(shared_cell, path, tmp_path, "old")
    options = ["--exec", "sleep 120", "--exec-timeout", "100ms"]
    result = shared_cell.pawl("fetch", path, tmp_path / "live", *options, status=1)
    assert "--exec-timeout" in result.stderr


def test_a_daemon_that_the_line_starts_runs_on(shared_cell, path, tmp_path):
    publish(shared_cell, path, tmp_path, "old")
    line = "sleep 120 >&- 2>&- & echo $!"
    daemon = int(
        shared_cell.pawl("fetch", path, tmp_path / "live", "--exec", line).stdout.split()[1]
    )
    assert is_running(daemon)
    os.kill(daemon, signal.SIGKILL)


def test_sigterm_ends_the_line_and_then_fetch(shared_cell, path, tmp_path):
    line = "echo $$ >pid; mv pid stuck; exec sleep 120"
    follower, pid = start_hung_follower(shared_cell, path, tmp_path, line=line)
    follower.terminate()
    assert follower.finish() == -signal.SIGTERM
    assert not is_running(pid)
