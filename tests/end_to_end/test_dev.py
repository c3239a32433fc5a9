"""`pawl dev -- COMMAND`."""

import re
import signal
import subprocess

import psutil
import pytest

from harness import PAWL, ROOT, is_running, wait_until

ONE = [PAWL, "dev", "--replicas", "1"]


@pytest.fixture
def temporary(tmp_path):
    """An environment with a TMPDIR that must be empty again after the test."""
    folder = tmp_path / "temporary"
    folder.mkdir()
    yield {"TMPDIR": folder}
    assert list(folder.iterdir()) == []


def test_the_manuals_line_gives_each_suite_a_cell_of_its_own(processes, temporary, tmp_path):
    (line,) = re.findall(r"(?m)^pawl dev .* -- .*", (ROOT / "docs/use/commands.md").read_text())
    (tmp_path / "make").write_text("#!/bin/sh\ncd / && pawl create /mine && exit 7\n")
    (tmp_path / "make").chmod(0o755)
    env = {**temporary, "PATH": f"{tmp_path}:{processes.environment['PATH']}", "PAWL_CONFIG": "/no"}
    for suite in [processes.spawn("sh", "-c", line, env=env) for _ in range(3)]:
        assert (suite.finish(), suite.output(), suite.errors()) == (7, "/mine\n", "")


def test_a_folder_that_was_named_keeps_its_cell(processes, tmp_path):
    processes.run(*ONE, "cell", "--", "pawl", "set", "/a", "kept", cwd=tmp_path)
    again = processes.run(PAWL, "dev", "cell", "--", "sh", "-c", "cd /; pawl get /a", cwd=tmp_path)
    assert again.stdout == "kept"
    other = processes.run(PAWL, "dev", tmp_path / "cell", "--replicas", "3", status=2)
    assert "--replicas 1" in other.stderr


def test_a_signal_reaches_the_command_while_the_cell_still_serves(processes, temporary):
    line = "trap 'kill $!; pawl create /last; exit 5' TERM; sleep 120 & echo; wait"
    dev = processes.spawn(*ONE, "--", "sh", "-c", line, env=temporary)
    dev.wait_for_lines()
    started = [each.pid for each in psutil.Process(dev.pid).children(True)]
    dev.terminate()
    assert (dev.finish(), dev.lines()) == (5, ["", "/last"])
    assert not any(map(is_running, started))


def test_a_command_that_never_ran_is_no_success(processes, temporary):
    processes.run(*ONE, "--", "no-such-program", env=temporary, status=127)
    dev = processes.spawn(*ONE, "--", "sleep", "120", env=temporary)
    wait_until(lambda: list(temporary["TMPDIR"].iterdir()))
    dev.terminate()
    assert dev.finish() in (-signal.SIGTERM, 143)


@pytest.mark.long
def test_the_command_may_kill_the_master(processes, temporary):
    line = "pawl set /a x && pawl status --json && read -r _ && pawl get /a"
    dev = processes.spawn(PAWL, "dev", "--", "sh", "-c", line, env=temporary, stdin=subprocess.PIPE)
    master = re.search(r'"master": ?(\d+)', dev.wait_for_lines()[0])[1]
    replicas = psutil.Process(dev.pid).children()
    (victim,) = [each for each in replicas if f"/replica-{master}/" in each.cmdline()[-1]]
    victim.kill()
    dev.communicate(b"\n")
    assert (dev.finish(), dev.output()[-1]) == (0, "x")


def test_zookeeper_takes_a_port_alone(processes, temporary):
    result = processes.run(*ONE, "--zookeeper", "127.0.0.1:2181", env=temporary, status=2)
    assert "takes a port alone" in result.stderr
