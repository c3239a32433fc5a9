"""Metrics, health checks, alert rules and the systemd unit."""

import contextlib
import json
import re
import signal
import socket

import psutil
import pytest

from harness import PAWLD, ROOT, wait_until
from harness.cell import host_and_port
from harness.locks import start_holder, start_waiter
from harness.monitoring import fetch, metrics, start_monitored

PACKAGING = ROOT / "tools" / "packaging"
ALERTS = PACKAGING / "alerts.yml"
MANUAL = ROOT / "docs" / "operate" / "monitoring.md"


def test_there_is_no_http_port_unless_asked_for(make_cell):
    cell = make_cell(replicas=1)
    sockets = psutil.Process(cell.replicas[1].pid).connections()
    listening = [tuple(each.laddr) for each in sockets if each.status == psutil.CONN_LISTEN]
    assert listening == [host_and_port(cell.addresses[1])]


def test_the_page_is_well_formed_documented_and_shows_no_data(make_cell):
    cell = start_monitored(make_cell, replicas=1)
    cell.pawl("set", "/secret-path", "secret-contents")
    _, page = fetch(cell.metrics_addresses[1], "/metrics")

    cell.run("promtool", "check", "metrics", input=page)
    assert "secret" not in page and "admin" not in page
    served = set(re.findall(r"(?m)^# TYPE (\w+)", page))
    assert served == set(re.findall(r"`((?:pawl(?!_gateway)|process)_\w+)`", MANUAL.read_text()))
    assert set(re.findall(r"(pawl_(?!gateway)\w+?)(?:_bucket)?\b", ALERTS.read_text())) <= served


def test_metrics_follow_writes_locks_expiries_and_a_fail_over(make_cell):
    cell = start_monitored(make_cell, replicas=3)
    master = cell.master()
    before = metrics(cell, master)
    cell.pawl("set", "/a", "x")
    holder = start_holder(cell, "/a", "--lease", "2s")
    start_waiter(cell, "/a")
    after = metrics(cell, master)
    assert after["pawl_nodes"] == before["pawl_nodes"] + 1
    assert after["pawl_lock_waiters"] == after["pawl_lock_waits_total"] == 1
    assert after["pawl_live_voters"] == after["pawl_voters"] == 3
    for name in ["pawl_fsync_duration_seconds_count", "pawl_request_duration_seconds_count"]:
        assert after[name] > before[name]

    holder.kill_tree()
    wait_until(lambda: metrics(cell, master)["pawl_sessions_expired_total"] == 1)

    cell.kill(master)
    successor = metrics(cell, cell.master())
    assert successor["pawl_epoch"] > before["pawl_epoch"]
    assert successor["pawl_elections_total"] >= 1
    assert successor[f'pawl_member_linked{{member="{master}"}}'] == 0


def test_a_replica_without_a_quorum_is_alive_but_not_ready(make_cell):
    cell = make_cell(start=False, replicas=3)
    address = cell.new_address()
    cell.configure(1, metrics=address)
    cell.start(1)
    wait_until(lambda: fetch(address, "/livez") == (200, "alive\n"))
    assert fetch(address, "/readyz") == (503, "not voting yet\n")

    cell.start(2, 3)
    wait_until(lambda: fetch(address, "/readyz") == (200, "ready\n"))
    cell.kill(2, 3)
    wait_until(lambda: fetch(address, "/readyz") == (503, "no master\n"))
    assert fetch(address, "/livez")[0] == 200


def test_bad_http_requests_harm_nothing(make_cell):
    cell = start_monitored(make_cell, replicas=1)
    address = cell.metrics_addresses[1]
    assert fetch(address, "/../pawld.conf")[0] == 404
    assert fetch(address, "/metrics", "POST")[0] == 405
    with contextlib.ExitStack() as connections:
        for _ in range(40):
            stray = connections.enter_context(socket.create_connection(host_and_port(address)))
            with contextlib.suppress(ConnectionError):
                stray.sendall(b"GET /\xff\x00 unfinished")
        cell.pawl("set", "/a", "x")
        assert fetch(address, "/readyz")[0] == 200


def test_requests_are_understood_as_probes_and_people_send_them(make_cell):
    cell = start_monitored(make_cell, replicas=1)

    def exchange(*pieces):
        with socket.create_connection(host_and_port(cell.metrics_addresses[1])) as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with contextlib.suppress(ConnectionError):
                for piece in pieces:
                    connection.sendall(piece)
                return connection.makefile("rb").read()
        return b""

    bytewise = [bytes([byte]) for byte in b"GET /livez?verbose=1 HTTP/1.1\r\nHost: a\r\n\r\n"]
    for pieces in bytewise, [b"GET /livez HTTP/1.0\n\n"]:
        assert re.fullmatch(rb"(?s)HTTP/1.1 200 .*\r\n\r\nalive\n", exchange(*pieces))
    head = exchange(b"HEAD /livez HTTP/1.1\r\n\r\n")
    assert b"Content-Length: 6\r\n" in head and head.endswith(b"\r\n\r\n")
    assert exchange(b"GET /metrics" + b"s" * 100 + b" HTTP/1.1\r\n\r\n").startswith(b"HTTP/1.1 404")
    assert exchange(b"GET /livez HTTP/1.1\r\nLong: " + b"x" * 30_000 + b"\r\n\r\n") == b""


def test_a_real_prometheus_scrapes_a_cell(make_cell, tmp_path):
    cell = start_monitored(make_cell, replicas=3)
    targets = [{"targets": list(cell.metrics_addresses.values())}]
    job = {"job_name": "pawl", "scrape_interval": "1s", "static_configs": targets}
    config = tmp_path / "prometheus.yml"
    config.write_text(json.dumps({"rule_files": [str(ALERTS)], "scrape_configs": [job]}))
    address = cell.new_address()
    cell.spawn(
        "prometheus",
        f"--config.file={config}",
        f"--storage.tsdb.path={tmp_path / 'samples'}",
        f"--web.listen-address={address}",
    )

    def query(expression):
        status, answer = fetch(address, f"/api/v1/query?query={expression}")
        return status == 200 and [each["value"][1] for each in json.loads(answer)["data"]["result"]]

    wait_until(lambda: query("sum(pawl_ready)") == ["3"] and query("sum(pawl_is_master)") == ["1"])


def test_every_alert_is_tested_and_explained(processes):
    cases = PACKAGING / "alerts-test.yml"
    processes.run("promtool", "test", "rules", cases)
    alerts = set(re.findall(r"alert: (\w+)", ALERTS.read_text()))
    assert alerts == set(re.findall(r'alertname="(\w+)"', cases.read_text()))
    for page in MANUAL, ROOT / "docs" / "operate" / "operations.md":
        assert alerts == set(re.findall(r"`(Pawl\w+)`", page.read_text()))


@pytest.mark.parametrize("name", ["pawld", "pawl-gateway", "pawl-gateway-http"])
def test_systemd_accepts_the_unit(processes, tmp_path, name):
    unit = tmp_path / f"{name}.service"
    text = (PACKAGING / unit.name).read_text()
    unit.write_text(re.sub(r"ExecStart=(\S+)", rf'ExecStart="{PAWLD.parent}/\1"', text))
    assert unit.name not in processes.run("systemd-analyze", "verify", "--man=no", unit).stderr


def test_systemd_is_told_of_the_start_and_the_stop(make_cell):
    cell = make_cell(start=False, replicas=3)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.settimeout(60)
        manager.bind(f"\0pawl-{cell.host}")
        cell.start(1, env={"NOTIFY_SOCKET": f"@pawl-{cell.host}"})
        assert manager.recv(100) == b"READY=1"
        socket.create_connection(host_and_port(cell.addresses[1])).close()
        cell.kill(1, how=signal.SIGTERM)
        assert manager.recv(100) == b"STOPPING=1"
