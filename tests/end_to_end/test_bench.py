"""The benchmark runs and reports. How fast it goes is not a test's business."""

import json

from harness.processes import PAWL

BENCH = PAWL.with_name("pawl-bench")
LOADS = ["write", "write-serial", "read", "read-cached", "lock", "lock-serial", "handoff"]


def test_each_load_reports_a_line_and_leaves_a_users_cell_as_it_was(make_cell):
    cell = make_cell(replicas=1)
    output = cell.run(BENCH, *LOADS, "--seconds", "1", "--warmup", "0", "--config", cell.config)
    lines = [json.loads(line) for line in output.stdout.splitlines()]
    assert [line["workload"] for line in lines] == LOADS
    assert all(line["ops_per_s"] > 0 and line["p50_ms"] <= line["p99_ms"] for line in lines)
    assert cell.pawl("ls", "/").stdout == "pawl\n"


def test_idle_is_measured_before_any_load(processes):
    output = processes.run(BENCH, "write-serial", "idle", "--seconds", "0.2", "--warmup", "0")
    lines = [json.loads(line) for line in output.stdout.splitlines()]
    assert [line["workload"] for line in lines] == ["idle", "write-serial"]


def test_it_will_not_kill_a_users_replicas(processes):
    refusal = processes.run(BENCH, "failover-kill", "--config", "client.conf", status=2)
    assert "cannot be run with --config" in refusal.stderr


def test_a_small_crowd_keeps_its_locks_through_a_fail_over(processes):
    size = ["--sessions", "200", "--connections", "20", "--seconds", "0.1", "--warmup", "0"]
    line = json.loads(processes.run(BENCH, "crowd", *size).stdout)
    assert (line["sessions"], line["connections"]) == (200, 20)
