"""The benchmark runs and reports. How fast it goes is not a test's business."""

import json
import os
import subprocess

import pytest
from harness.processes import PAWL, ROOT

BENCH = PAWL.with_name("pawl-bench")
LOADS = ["write", "write-serial", "read", "read-cached", "lock", "lock-serial", "handoff"]
LOADS += ["queue"]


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


@pytest.mark.parametrize(
    "names", [["once", "heirless", "restart"], pytest.param(["twice"], marks=pytest.mark.long)]
)
def test_a_small_crowd_keeps_its_locks_through_each_scenario(processes, names):
    size = ["--sessions", "200", "--connections", "20", "--seconds", "0.1", "--warmup", "0"]
    chosen = [f"--scenario={name}" for name in names]
    line = json.loads(processes.run(BENCH, "crowd", *size, *chosen).stdout)
    assert list(line["scenarios"]) == names
    assert (line["sessions"], line["connections"]) == (200, 20)


def compare_saved(tmp_path, machine):
    lines = [
        {"system": "Pawl 1", "workload": "write", "ops_per_s": 900},
        {"system": "etcd 3", "workload": "write", "ops_per_s": 100},
        {"system": "machine", "workload": "machine", **machine},
    ]
    saved = tmp_path / "saved"
    saved.write_text("".join(json.dumps(line) + "\n" for line in lines))
    command = [ROOT / "tools" / "compare", "write", "--from", saved]
    environment = os.environ | {"PAWL_BUILD": str(tmp_path)}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


@pytest.mark.parametrize(
    "disturbance, verdict",
    [
        ({}, "A bare sync took 0.25 ms. The machine was quiet."),
        ({"other_work": 0.5}, "not reliable:** other programs used up to 50%"),
        ({"stolen": 0.2}, "not reliable:** its host took up to 20%"),
        ({"syncs_ms": [0.2, 0.9]}, "not reliable:** a sync took from 0.2 to 0.9 ms"),
    ],
)
def test_a_comparison_says_whether_the_machine_was_busy(tmp_path, disturbance, verdict):
    quiet = {"syncs_ms": [0.2, 0.3], "other_work": 0.01, "stolen": 0}
    table = compare_saved(tmp_path, quiet | disturbance).stderr
    assert "9.0×" in table and verdict in table
