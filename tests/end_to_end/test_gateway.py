"""pawl-gateway as a program: its options, whom it lets in, and how it starts and stops."""

import re
import signal
import socket

import psutil
import pytest

from harness import PAWL, ROOT, is_running
from harness.cell import host_and_port
from harness.gateway import GATEWAY, Gateway, free_port
from harness.monitoring import fetch
from harness.principals import config_of, issue
from harness.zookeeper import (
    ALL,
    CLOSE,
    EPHEMERAL,
    PING,
    Error,
    Event,
    Link,
    create,
    exists,
    four_letter_word,
    get,
    request,
)

LISTEN = "zookeeper --listen 127.0.0.1:1"


@pytest.mark.parametrize(
    "line, complaint",
    [
        ("zookeper", 'did you mean "pawl-gateway zookeeper"?'),
        ("zookeeper", '--listen HOST:PORT is missing (see "pawl-gateway zookeeper --help")'),
        ("zookeeper --listen 2181", "the host is missing"),
        (f"{LISTEN} --metrics http://a:1", "--metrics"),
        (f"{LISTEN} --allow-plain 10.0.0.0/8", "there is no option --allow-plain"),
        (f"{LISTEN} --allow-plaintext 10.0.0.0/33", "0 to 32 for IPv4"),
        (f"{LISTEN} --allow-plaintext 10.0.0.0/", "0 to 32 for IPv4"),
        (f"{LISTEN} --allow-plaintext intranet", "expected a network such as"),
        (f"{LISTEN} --allow-plaintext=", "expected a network such as"),
        (f"{LISTEN} --root zk", 'the path "zk"'),
        (f"{LISTEN} --max-session-timeout 2m", "is at most 57s"),
        (f"{LISTEN} --min-session-timeout 9s --max-session-timeout 8s", "9s is above"),
        (f"{LISTEN} --memory 1KiB", "--memory is at least"),
        (f"{LISTEN} --tls-cert a.crt", "--tls-cert and --tls-key go together"),
        (f"{LISTEN} --tls-ca absent.crt", "cannot read the CA file absent.crt"),
        (f"{LISTEN} --config absent.conf", "absent.conf"),
        ("zookeeper --listen 0.0.0.0:1", "--allow-plaintext 10.0.0.0/8"),
        ("zookeeper --listen :1", "plain text is served only on loopback"),
        ("zookeeper --listen 192.0.2.1:1", "plain text is served only on loopback"),
    ],
)
def test_wrong_usage_is_explained(shared_cell, line, complaint):
    assert complaint in shared_cell.run(GATEWAY, *line.split(), status=2).stderr


def test_help_has_an_example_and_the_version_is_the_commands(processes):
    assert "Example:\n  pawl-gateway zookeeper" in processes.run(GATEWAY, "zookeeper", "-h").stdout
    release = processes.run(PAWL, "--version").stdout.split()[1]
    assert processes.run(GATEWAY, "--version").stdout == f"pawl-gateway {release}\n"


def test_a_port_in_use_stops_it_before_it_touches_the_cell(shared_cell, path):
    gateway = Gateway(shared_cell, "--root", path)
    with socket.create_server(host_and_port(gateway.address)):
        assert gateway.spawn().process.finish() == 1
    assert f"cannot listen on {gateway.address}" in gateway.log()
    shared_cell.pawl("stat", path, status=1)


def test_plain_text_is_served_to_the_named_networks_alone(shared_cell, path):
    networks = "--allow-plaintext", "127.0.0.9/29, ::/0", "--allow-plaintext", "127.0.1.1"
    gateway = Gateway(shared_cell, "--root", path, *networks).start()
    for source in "127.0.0.8", "127.0.0.15", "127.0.1.1":
        assert Link(gateway.dial(source)).call(PING) is None
    for source in "127.0.0.1", "127.0.0.7", "127.0.0.16", "127.0.1.2":
        assert Link(gateway.dial(source)).greeting is None
        gateway.wait_for_log(f"refused {source}:")
    assert "name its network with --allow-plaintext" in gateway.log()
    assert gateway.metrics()["pawl_gateway_connections_unverified_total"] == 4


def test_an_ipv6_socket_knows_ipv4_clients_by_their_own_addresses(shared_cell, path):
    host, port = host_and_port(shared_cell.new_address())
    options = "--root", path, "--allow-plaintext", "127.0.0.2"
    gateway = Gateway(shared_cell, *options, address=f"[::ffff:{host}]:{port}").start()
    gateway.address = f"{host}:{port}"
    assert Link(gateway.dial("127.0.0.2")).call(request("who_am_i")) == [("ip", "127.0.0.2")]
    assert Link(gateway.dial("127.0.0.3")).greeting is None


@pytest.mark.parametrize(
    "options, least_ms, most_ms",
    [
        ("", 4000, 40000),
        ("--min-session-timeout 1s --max-session-timeout 50", 1000, 50000),
        ("--max-session-timeout 3s", 3000, 3000),
        ("--min-session-timeout 45s", 45000, 45000),
    ],
)
def test_timeouts_are_kept_within_the_bounds(shared_cell, path, options, least_ms, most_ms):
    gateway = Gateway(shared_cell, "--root", path, *options.split()).start()
    assert Link(gateway.address, timeout_ms=1).timeout_ms == least_ms
    assert Link(gateway.address, timeout_ms=10**6).timeout_ms == most_ms


def test_it_is_one_tree_with_the_command(shared_cell, path):
    gateway = Gateway(shared_cell, "--root", path).start()
    link = Link(gateway.dial("127.0.0.5"))
    link.call(create("/a", b"from zookeeper"))
    assert shared_cell.pawl("get", f"{path}/a").stdout == "from zookeeper"
    link.call(get("/a", watch=True))
    shared_cell.pawl("set", f"{path}/a", "from pawl")
    assert link.receive() == Event("changed", "/a")
    assert link.call(get("/a"))[0] == b"from pawl"
    assert "127.0.0.5:%d" % link.socket.getsockname()[1] in shared_cell.pawl("sessions").stdout


def test_an_ordinary_principal_needs_a_grant_and_for_ip_entries_the_role(make_cell):
    cell = make_cell(replicas=1)
    gateway = Gateway(cell, *config_of(issue(cell, "zk")))
    assert gateway.spawn().process.finish() == 77
    assert "pawl acl grant zk /zk" in gateway.log()

    cell.pawl("acl", "grant", "zk", "/zk")
    link = Link(gateway.start().dial())
    assert link.call(create("/a", b"x", acl=[(ALL, "ip", "127.0.0.1")])) == "/a"
    assert link.call(get("/a")) == Error.NO_AUTH
    gateway.wait_for_log("pawl role grant")
    cell.pawl("role", "grant", "zk", "gateway")
    assert Link(gateway.dial()).call(get("/a"))[0] == b"x"
    assert Link(gateway.dial("127.0.0.2")).call(get("/a")) == Error.NO_AUTH


def test_gateways_with_different_principals_say_why_a_session_cannot_move(make_cell):
    cell = make_cell(replicas=1)
    cell.pawl("acl", "grant", "zk", "/zk")
    link = Link(Gateway(cell).start().address)
    other = Gateway(cell, *config_of(issue(cell, "zk"))).start()
    assert not Link(other.address, session=link.session, password=link.password).greeting
    other.wait_for_log("give all gateways of one root certificates with one name")
    assert link.call(PING) is None


def test_it_waits_for_a_cell_that_is_down_and_tells_systemd(make_cell):
    cell = make_cell(replicas=1, start=False)
    gateway = Gateway(cell)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.settimeout(60)
        manager.bind(f"\0pawl-{cell.host}")
        gateway.spawn(env={"NOTIFY_SOCKET": f"@pawl-{cell.host}"})
        assert manager.recv(100) == b"READY=1"
        assert manager.recv(100) == b"STATUS=Waiting for the cell"
        assert fetch(gateway.metrics_address, "/readyz") == (503, "waiting for the cell\n")
        assert fetch(gateway.metrics_address, "/livez")[0] == 200
        assert four_letter_word(gateway.address, "ruok") == "imok"
        cell.start_all()
        assert manager.recv(100) == b"STATUS=Serving"
        assert gateway.is_ready() and Link(gateway.address).call(create("/a")) == "/a"

        cell.kill_all()
        assert manager.recv(100) == b"STATUS=Waiting for the cell"
        assert gateway.kill(signal.SIGINT) == 0
        assert manager.recv(100) == b"STOPPING=1"


def test_sigterm_closes_connections_and_leaves_their_sessions(shared_cell, path):
    gateway = Gateway(shared_cell, "--root", path).start()
    link = Link(gateway.address)
    link.call(create("/mine", flags=EPHEMERAL))
    gateway.process.send_signal(signal.SIGHUP)
    assert link.call(PING) is None
    assert gateway.kill(signal.SIGTERM) == 0
    assert link.receive() is None and gateway.log().endswith("info: stopped\n")
    again = Link(gateway.start().address, session=link.session, password=link.password)
    assert again.call(exists("/mine")).owner == link.session


def test_no_backup_or_data_folder_holds_a_sessions_password(make_cell, tmp_path):
    cell = make_cell(replicas=1)
    gateway = Gateway(cell).start()
    first = Link(gateway.address)
    link = Link(gateway.address, session=first.session, password=first.password)
    assert link.session == first.session
    cell.pawl("backup", tmp_path / "backup")
    origin = b"127.0.0.1:%d" % link.socket.getsockname()[1]
    folder = [file for file in cell.replica_folder(1).rglob("*") if file.is_file()]
    for files in [tmp_path / "backup"], folder:
        stored = b"".join(file.read_bytes() for file in files)
        assert origin in stored and link.password not in stored


def test_a_last_reply_arrives_though_input_follows_the_request(shared_cell, path):
    gateway = Gateway(shared_cell, "--root", path).start()
    link = Link(gateway.address)
    link.send(CLOSE)
    link.socket.sendall(bytes(200_000))
    assert link.receive().value is None and link.socket.recv(1) == b""

    with gateway.dial() as asker:
        asker.sendall(b"ruok\n")
        asker.shutdown(socket.SHUT_WR)
        assert asker.makefile().read() == "imok"


def test_metrics_are_well_formed_documented_and_show_no_data(shared_cell, path):
    gateway = Gateway(shared_cell, "--root", path, "--tls", "--allow-plaintext", "127.0.0.1")
    link = Link(gateway.start().dial())
    link.call(exists("/secret", watch=True))
    waiting = gateway.metrics()
    link.call(create("/secret", b"secret"))
    after = gateway.metrics()
    assert waiting["pawl_gateway_watches"] == waiting["pawl_gateway_sessions"] == 1
    assert after["pawl_gateway_watches"] == 0 and after["pawl_gateway_events_total"] == 1
    assert after["pawl_gateway_requests_total"] == waiting["pawl_gateway_requests_total"] + 1

    _, page = fetch(gateway.metrics_address, "/metrics")
    shared_cell.run("promtool", "check", "metrics", input=page)
    assert "secret" not in page
    served = set(re.findall(r"(?m)^# TYPE (pawl_gateway_\w+)", page))
    named = re.compile(r"pawl_gateway_\w+").findall
    assert served == set(named((ROOT / "docs/operate/monitoring.md").read_text()))
    assert served >= set(named((ROOT / "tools/packaging/alerts.yml").read_text()))


def test_dev_runs_a_gateway_and_stops_it(processes, tmp_path):
    port = free_port()
    dev = processes.spawn(PAWL, "dev", tmp_path / "cell", "--zookeeper", port)
    dev.wait_for_lines()
    assert Link(f"127.0.0.1:{port}").call(create("/a")) == "/a"
    second = processes.run(PAWL, "dev", tmp_path / "other", "--zookeeper", port, status=2)
    assert f"port {port}" in second.stderr and not (tmp_path / "other").exists()
    children = [child.pid for child in psutil.Process(dev.pid).children()]
    dev.send_signal(signal.SIGINT)
    assert dev.finish() == 0
    assert len(children) == 6 and not any(map(is_running, children))
