"""`pawl status` tells one story, in its summary, table, JSON and exit status."""

import json
import re
from typing import Any

from harness import wait_until
from harness.cell import Cell, host_and_port
from harness.processes import PAWL


def ask(cell: Cell, *options: str, silent: int = 0) -> tuple[int, str]:
    """Runs it once. Replica `silent` cannot be reached from that process alone."""
    gate = 'while [ ! -e "$0" ]; do sleep 0.01; done; rm "$0"; exec "$@"'
    go = cell.folder / "go"
    process = cell.spawn("sh", "-c", gate, go, PAWL, "status", "--check", *options)
    if silent:
        cell.proxy.cut(process.pid, [host_and_port(cell.addresses[silent])])
    go.touch()
    return process.finish(), process.output()


def consistent_status(cell: Cell, silent: int = 0) -> tuple[dict[str, Any], str]:
    """The JSON and the summary, each checked against the rest of its own output."""
    code, output = ask(cell, "--json", silent=silent)
    report = json.loads(output)
    replicas = report["replicas"]
    masters = [each["id"] for each in replicas if each["role"] == "master"]
    assert masters == ([report["master"]] if report["master"] else [])
    assert code == (0 if report["healthy"] else 1 if masters else 69)
    assert report["healthy"] == (not report["problems"])
    voters = [each for each in replicas if each["voting"]]
    fit = sum(each.get("caught_up", False) for each in voters)
    assert report["failures_tolerated"] == max(0, fit - (len(voters) // 2 + 1))

    code, output = ask(cell, silent=silent)
    summary = output.splitlines()[0]
    assert code == (69 if "NO MASTER" in summary else 0 if "healthy" in summary else 1)
    assert len(re.findall(r"(?m)^\d+ +\S+ +master ", output)) == (code != 69)
    assert ("Problem: " in output) == (code != 0)
    if shortfall := re.search(r"(\d+) of its \d+ voters answer, and it needs (\d+)", summary):
        assert int(shortfall[1]) < int(shortfall[2])
    return report, summary


def test_a_cell_that_is_forming_says_so_though_a_majority_answers(make_cell):
    cell = make_cell(replicas=3, start=False)
    cell.start(1, 2)
    wait_until(lambda: sum(r["reachable"] for r in cell.status()["replicas"]) == 2, "two replicas")
    report, summary = consistent_status(cell)
    assert "it is forming" in summary
    assert "restore" not in "".join(report["problems"])


def test_a_master_that_only_the_asker_cannot_reach_is_not_called_lost(make_cell):
    cell = make_cell(replicas=3, proxied=True)
    master = cell.master()
    report, summary = consistent_status(cell, silent=master)
    assert f"reached from here: replica {master} was" in summary
    assert "restore" not in "".join(report["problems"])


def test_a_majority_that_answers_without_a_master_is_a_problem(make_cell):
    cell = make_cell(replicas=3, proxied=True)
    cell.isolate(1)
    cell.isolate(2)
    wait_until(lambda: cell.status()["master"] is None, "the master to resign")
    report, summary = consistent_status(cell)
    assert "3 of its 3 voters answer, but have not elected one" in summary
    assert report["problems"]


def test_a_follower_cut_off_from_the_master_is_no_failure_to_spare(make_cell):
    cell = make_cell(replicas=3, proxied=True)
    follower = cell.followers()[0]
    cell.isolate(follower)
    wait_until(lambda: "no longer following" in cell.log(follower), "it to miss the master")
    report, summary = consistent_status(cell)
    assert report["failures_tolerated"] == 0
    assert "DEGRADED, and one more failure would stop it" in summary


def test_every_answer_during_changes_of_master_and_members_is_consistent(make_cell):
    cell = make_cell(replicas=3)
    handovers = cell.spawn("sh", "-c", f"for i in 1 2 3 4 5 6 7 8; do {PAWL} cell handover; done")
    while handovers.poll() is None:
        consistent_status(cell)
    folders = ("--ca", cell.folder / "ca", "--out", cell.replica_folder(4))
    cell.pawl("cell", "add", cell.new_address(), *folders)
    report, _ = consistent_status(cell)
    assert report["changing"] and not report["healthy"]
    cell.kill(*cell.followers())
    wait_until(lambda: consistent_status(cell)[0]["master"] is None, "the master to be missed")
