"""The recipes of docs/use/lock-recipes.md, run as they are printed."""

import re
import signal
import socket
import sqlite3

import pytest

from harness import ROOT, wait_until
from harness.locks import claims, held_still, supervisor_of


def printed(words):
    """The one block of code on the page that has these words."""
    page = (ROOT / "docs" / "use" / "lock-recipes.md").read_text()
    (block,) = [each for each in re.findall(r"(?ms)^```\w+\n(.*?)^```", page) if words in each]
    return block


@pytest.fixture
def host(shared_cell, tmp_path):
    """Starts lines of shell in a folder of the test's own, whose programs are on the PATH."""
    environment = {"PATH": f"{tmp_path}:{shared_cell.clients.environment['PATH']}", "USER": "ci"}

    def start(line, **more):
        return shared_cell.spawn("sh", "-c", line, cwd=tmp_path, env={**environment, **more})

    return start


def install(file, script):
    file.write_text(f"#!/bin/sh\n{script}\n")
    file.chmod(0o755)


def test_the_units_command_runs_one_scheduler_at_a_time(host, shared_cell, tmp_path):
    install(tmp_path / "scheduler", '[ "$1" = --ping ] || { echo serving; exec sleep 120; }')
    line = re.search(r"(?s)ExecStart=(.*?[^\\])\n", printed("ExecStart"))[1]
    line = "exec " + line.replace("%H", socket.gethostname())
    first = host(line)
    first.wait_for_lines()
    second = host(line)
    wait_until(lambda: claims(shared_cell, "/services/scheduler", "waiting"))
    found = wait_until(
        lambda: shared_cell.pawl("leader", "/services/scheduler", status=None).stdout
    )
    assert (found, second.output()) == (f"{socket.gethostname()}:8080\n", "")
    first.terminate()
    assert first.finish() == 143
    assert second.wait_for_lines() == ["serving"]


def test_a_deploy_shows_its_label_and_records_its_release(host, shared_cell, tmp_path):
    install(tmp_path / "deploy.sh", "pawl locks /deploy\n" + printed("/releases/web"))
    deploy = host(printed("pawl lock /deploy/web"), RELEASE="v2")
    assert deploy.finish() == 0 and "ci: v2" in deploy.output()
    assert shared_cell.pawl("get", "/releases/web").stdout == "v2"


def test_sqlite_refuses_a_holder_that_was_frozen_past_its_lease(host, tmp_path):
    assert host(printed("CREATE TABLE")).finish() == 0
    (tmp_path / "write-entry.sh").write_text(printed("BEGIN IMMEDIATE"))
    late = "echo held; until [ -e thawed ]; do sleep 0.05; done; sh write-entry.sh; echo $?"
    frozen = host(f"exec pawl lock /ledger --lease 2s --lock-delay 1s -- sh -c '{late}'")
    frozen.wait_for_lines()
    # With neither of these running, nothing kills the command: it is as if the machine had frozen.
    with held_still(supervisor_of(frozen).pid):
        frozen.send_signal(signal.SIGSTOP)
        assert host(printed("pawl lock /ledger")).finish() == 0
        (tmp_path / "thawed").touch()
        assert frozen.wait_for_lines(2)[1] != "0"
    assert "a later holder has written" in frozen.errors()
    assert (
        len(sqlite3.connect(tmp_path / "ledger.db").execute("SELECT * FROM entries").fetchall())
        == 1
    )
    frozen.kill_tree()
