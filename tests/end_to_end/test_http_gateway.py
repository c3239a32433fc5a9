"""pawl-gateway http and pawl ui as programs: whom they let in, and what they do with bad input."""

import contextlib
import http.client
import json
import resource
import shutil
import signal
import socket
import ssl
from urllib.parse import urlsplit

import psutil
import pytest

from harness import PAWL, ROOT, wait_until
from harness.cell import host_and_port
from harness.gateway import GATEWAY
from harness.http_gateway import HttpGateway, start_ui
from harness.monitoring import fetch
from harness.principals import config_of, issue
from harness.waiting import PATIENCE_S

MIB = 1 << 20
OUTSTANDING = "pawl_gateway_outstanding_requests"


class Caller:
    """One connection, on which anything can be said."""

    def __init__(self, link, headers):
        self.link, self.headers = link, headers
        self.file = link.makefile("rb")

    def head(self, line, **changes):
        """In a header's name, _ stands for -. None leaves it out."""
        headers = self.headers | {name.replace("_", "-"): each for name, each in changes.items()}
        lines = [f"{name}: {value}" for name, value in headers.items() if value is not None]
        return "\r\n".join([f"{line} HTTP/1.1", *lines, "", ""]).encode()

    def send(self, line, body=b"", **changes):
        length = {"Content_Length": len(body)} if body else {}
        return self.say(self.head(line, **length | changes) + body)

    def say(self, data):
        self.link.sendall(data)
        return self

    def answer(self):
        """The status. It leaves the headers in `fields`, and a body of known length in `body`."""
        status = int(self.file.readline().split()[1])
        self.fields = http.client.parse_headers(self.file)
        self.body = self.file.read(int(self.fields.get("Content-Length", 0)))
        return status

    def refusal(self):
        """The status of an answer that explains itself and ends the connection."""
        status = self.answer()
        assert {"error", "message"} <= set(json.loads(self.body))
        assert self.fields["Connection"] == "close" and self.file.read() == b""
        return status

    def close(self):
        self.file.close()
        self.link.close()


def call(gateway):
    """Not through Gateway.dial, whose search for a source port is slow among thousands."""
    link = socket.create_connection(host_and_port(gateway.address), PATIENCE_S)
    return Caller(link, {"Host": gateway.address, **gateway.headers})


def status(gateway, line, body=b"", **changes):
    with contextlib.closing(call(gateway)) as caller:
        return caller.send(line, body, **changes).answer()


def wait_for_metric(gateway, name, value):
    wait_until(lambda: gateway.metrics()[name] == value, f"{name} to be {value}")


def open_session(caller):
    assert caller.send("POST /v1/sessions", b'{"lease": "60s"}').answer() == 200
    return json.loads(caller.body)["session"]


@pytest.fixture
def start(shared_cell, path):
    shared_cell.pawl("mkdir", path)
    return lambda *options, **more: HttpGateway(
        shared_cell, "--root", path, *options, **more
    ).start()


@pytest.fixture
def gateway(start):
    return start()


def test_wrong_usage_is_explained(shared_cell, tmp_path):
    (tmp_path / "empty").write_text("\n")
    (tmp_path / "words").write_text("two secrets\n")
    for line, complaint in [
        ("", "give --token-file FILE"),
        ("--token-file absent/token", "cannot make the token file absent/token"),
        ("--token-file .", "cannot read the token file"),
        ("--token-file empty", "must hold one word"),
        ("--token-file words", "must hold one word"),
        ("--token-file /dev/zero", "must hold one word"),
        ("--token-file new --host https://a.example", "with no scheme, path or wildcard"),
        ("--token-file new --host *.example", "with no scheme, path or wildcard"),
    ]:
        words = GATEWAY, "http", "--listen", "127.0.0.1:1", *line.split()
        errors = shared_cell.run(*words, status=2, cwd=tmp_path).stderr
        assert complaint in errors and "secrets" not in errors


def test_gateways_that_start_together_make_one_token_for_its_owner_alone(shared_cell, tmp_path):
    file = tmp_path / "tokens" / "token"
    file.parent.mkdir()
    gateways = [HttpGateway(shared_cell, token_file=file).spawn(umask=0) for _ in range(3)]
    for gateway in gateways:
        wait_until(gateway.is_ready)
        assert status(gateway, "GET /v1/whoami") == 200
    assert file.stat().st_mode & 0o777 == 0o600 and len(gateways[0].token) == 64
    assert list(file.parent.iterdir()) == [file]


def test_a_token_file_from_an_editor_works_and_is_read_again_on_sighup(start, tmp_path):
    file = tmp_path / "token"
    file.write_bytes(b"\xef\xbb\xbf first/token+== \r\n\r\n")
    file.chmod(0o644)
    gateway = start(token_file=file)

    def opens(token):
        return status(gateway, "GET /v1/whoami", Authorization=f"bearer  {token} ") == 200

    file.write_text("")
    assert opens("first/token+==")
    gateway.wait_for_log("chmod 600")
    gateway.process.send_signal(signal.SIGHUP)
    gateway.wait_for_log("the token stays as it was")
    assert opens("first/token+==") and not opens("")
    file.write_text("second-token")
    gateway.process.send_signal(signal.SIGHUP)
    wait_until(lambda: opens("second-token"))
    assert not opens("first/token+==")
    assert gateway.kill(signal.SIGTERM) == 0
    assert "first/token" not in gateway.log() and "second-token" not in gateway.log()


REQUESTS = [
    "GET /",
    "GET /console/index.html",
    "GET /openapi.json",
    "GET /v1/nodes/?list",
    "GET /v1/watch/a",
    "GET /v1/leader/a?is=b",
    "PUT /v1/nodes/a",
    "POST /v1/sessions",
    "OPTIONS /v1/nodes/a",
    "GET /absent",
]


def test_every_request_is_refused_without_the_token_or_from_elsewhere(gateway, path):
    token, (host, port) = gateway.token, host_and_port(gateway.address)
    for expected, header, values in [
        (401, "Authorization", [None, "Bearer", f"Bearer {token[:-1]}", f"Bearer {token}0"]),
        (401, "Authorization", [token, f"Basic {token}", f"Bearer {token[:-1]}x"]),
        (403, "Host", [f"other.example:{port}", f"{host}.example", "localhost.example", ""]),
        (403, "Host", ["10.1.2.3", f"localhost:{port}@other.example", "[::2]"]),
        (403, "Origin", ["null", "http://other.example", f"http://{host}:1", f"http://{host}"]),
    ]:
        for line, value in ((line, value) for line in REQUESTS for value in values):
            caller = call(gateway).send(line, **{header: value})
            assert caller.refusal() == expected, (line, header, value)
            assert ("WWW-Authenticate" in caller.fields) == (expected == 401)
            caller.close()
    assert status(gateway, f"GET /v1/whoami?token={token}", Authorization=None) == 401
    assert status(gateway, "GET /v1/whoami", Sec_Fetch_Site="same-site") == 403
    assert gateway.metrics()["pawl_gateway_requests_total"] == 0
    assert gateway.cell.pawl("ls", path).stdout == "" and token[:-1] not in gateway.log()


def test_its_own_names_and_origin_are_served(start):
    gateway = start("--host", "Pawl.Example", "--host", "10.1.2.3,[fd00::1]:8080")
    for host in gateway.address, "localhost:9", "[::1]", "pawl.example.", "10.1.2.3", "[FD00::1]":
        for origin in None, f"http://{host}", f"https://{host}":
            assert status(gateway, "GET /v1/whoami", Host=host, Origin=origin) == 200
    assert status(gateway, "GET /v1/whoami", Host="www.pawl.example") == 403


def test_the_consoles_cookie_opens_its_files_and_no_data(gateway):
    page = call(gateway).send("GET /", Authorization=None, Accept="text/html")
    assert page.answer() == 401 and b'id="token"' in page.body
    assert "script-src 'sha256-" in page.fields["Content-Security-Policy"]

    page = call(gateway).send(f"GET /?token={gateway.token}", Authorization=None)
    assert page.answer() == 200 and page.fields.get_content_type() == "text/html"
    policy = page.fields["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert page.fields["X-Content-Type-Options"] == "nosniff"
    assert page.fields["Referrer-Policy"] == "no-referrer"
    cookie, *attributes = page.fields["Set-Cookie"].split("; ")
    assert "HttpOnly" in attributes and cookie.split("=")[1] not in gateway.token
    browser = {"Authorization": None, "Cookie": f"a=b; {cookie}"}
    assert status(gateway, "GET /", Sec_Fetch_Site="cross-site", **browser) == 200
    assert status(gateway, "GET /v1/whoami", **browser) == 401
    assert status(gateway, "GET /", Authorization=None, Cookie=cookie[:-1]) == 401


def test_stored_bytes_are_never_a_page(gateway):
    assert status(gateway, "PUT /v1/nodes/a.html", b"<script>alert(1)</script>") < 300
    caller = call(gateway).send("GET /v1/nodes/a.html", Accept="text/html")
    assert caller.answer() == 200 and caller.fields.get_content_type() != "text/html"
    assert caller.fields["X-Content-Type-Options"] == "nosniff"
    assert "sandbox" in caller.fields["Content-Security-Policy"]


def test_a_load_balancer_may_ask_who_leads_and_nothing_else(start):
    gateway = start("--allow-leader-checks")
    assert status(gateway, "POST /v1/locks/a?as=b", Pawl_Session=open_session(call(gateway))) == 200
    assert call(gateway).say(b"GET /v1/leader/a?is=b HTTP/1.0\r\n\r\n").answer() == 200
    assert status(gateway, "GET /v1/leader/a?is=c", Authorization=None) == 503
    assert status(gateway, "GET /v1/leader/a?is=b", Authorization=None, Host="a.example") == 403
    for line in [each for each in REQUESTS if "leader" not in each] + ["PUT /v1/leader/a?is=b"]:
        assert status(gateway, line, Authorization=None) == 401
    assert status(gateway, "GET /v1/leader/../nodes/a", Authorization=None) in (400, 401)


def test_a_certificate_needs_no_token_and_counts_until_it_is_revoked(make_cell):
    cell = make_cell(replicas=1)
    cell.pawl("role", "grant", "web", "gateway")
    gateway = HttpGateway(cell, "--tls", *config_of(issue(cell, "web", "--host", "web.example")))
    stem = issue(cell, "alice")
    context = ssl.create_default_context(cafile=cell.folder / "ca.crt")
    context.load_cert_chain(stem.with_suffix(".crt"), stem.with_suffix(".key"))

    def secure():
        link = context.wrap_socket(gateway.dial(), server_hostname="web.example")
        return Caller(link, {"Host": "web.example"})

    gateway.start()
    assert secure().send("GET /v1/whoami", Host="other.example").refusal() == 403
    assert secure().send("GET /v1/whoami", Origin="http://web.example").refusal() == 403
    alice = secure()
    assert alice.send("GET /v1/whoami").answer() == 200
    assert json.loads(alice.body)["principal"] == "alice"
    cell.pawl("cert", "revoke", "alice")
    assert alice.file.read() == b""
    gateway.wait_for_log("revoked")


def test_malformed_and_oversized_requests_get_a_status_and_change_nothing(gateway, path):
    head = call(gateway).head

    def put(*lines, body=b""):
        return head("PUT /v1/nodes/a")[:-2] + b"\r\n".join([*lines, b"", body])

    chunked = b"Transfer-Encoding: chunked"
    for expected, data in [
        (400, b"hello\r\n"),
        (400, b"\x16\x03\x01\x02\x00"),
        (400, b"GET /\r\n"),
        (400, b"GET / HTTP/1.1 more\r\n\r\n"),
        (400, head("GET /", Host=None)),
        (400, head("GET http://localhost/")),
        (400, head("PUT /v1/nodes/a b")),
        (400, head("PUT /v1/nodes/a\0b")),
        (400, put(b"No colon")),
        (400, put(b"Space : before")),
        (400, put(b"Folded: a", b" b")),
        (400, put(b"Return: a\rIf-Match: 1")),
        (400, put(b"Host: localhost")),
        (400, put(b"If-Match: 1", b"if-match: 2")),
        (400, put(b"Content-Length: -1")),
        (400, put(b"Content-Length: +1", body=b"x")),
        (400, put(b"Content-Length: 1", b"Content-Length: 2", body=b"xy")),
        (400, put(b"Content-Length: 5", chunked, body=b"0\r\n\r\n")),
        (400, put(chunked, body=b"z\r\nx\r\n0\r\n\r\n")),
        (400, put(chunked, body=b"1\r\nxy\r\n0\r\n\r\n")),
        (413, put(b"Content-Length: " + b"9" * 30)),
        (413, put(b"Content-Length: %d" % (8 * MIB + 1), b"Expect: 100-continue")),
        (413, put(b"Content-Length: %d" % (9 * MIB), body=b"x" * 9 * MIB)),
        (413, put(chunked, body=b"900000\r\n" + b"x" * 9 * MIB)),
        (414, b"GET /" + b"a" * 100_000),
        (417, put(b"Expect: wonders")),
        (431, put(b"Long: " + b"a" * 100_000)),
        (431, put(*[b"A: b"] * 100)),
        (431, put(*[b"A:"] * 3000)),
        (501, put(b"Transfer-Encoding: gzip")),
        (505, b"GET / HTTP/2.0\r\nHost: localhost\r\n\r\n"),
    ]:
        assert call(gateway).say(data).refusal() == expected, data[:300]
    assert gateway.cell.pawl("ls", path).stdout == ""
    assert status(gateway, "PUT /v1/nodes/a", b"x" * MIB, Cookie="a=" + "b" * 8000) < 300


def test_slow_requests_get_408_and_hold_nobody_up(gateway):
    silent, started = call(gateway), call(gateway).say(b"GET / HTTP/1.1\r\nHo")
    stalled = call(gateway).send("PUT /v1/nodes/a", b"x" * (MIB - 1), Content_Length=MIB)
    dripping = call(gateway).send("PUT /v1/nodes/a", Content_Length=MIB)
    idle = call(gateway)
    assert idle.send("GET /v1/whoami").say(b"\r\n").answer() == 200
    wait_until(lambda: dripping.say(b"x") and gateway.log().count("with 408") == 3)
    assert [each.answer() for each in (silent, started, stalled, dripping)] == [408] * 4
    assert idle.send("GET /v1/nodes/a").answer() == 404


def test_pipelined_chunked_and_continued_requests_are_answered_in_order(gateway):
    caller = call(gateway)
    assert caller.send("PUT /v1/nodes/a", Content_Length=1, Expect="100-continue").answer() == 100
    assert caller.say(b"x").answer() < 300
    put = caller.head("PUT /v1/nodes/a", Transfer_Encoding="chunked")
    get = caller.head("GET /v1/nodes/a")
    values = [b"%d\r\n\r\n" % number for number in range(100)]
    caller.say(
        b"".join(put + b"%x\r\n%s\r\n0\r\n\r\n" % (len(each), each) + get for each in values)
    )
    for value in values:
        assert caller.answer() < 300 and caller.answer() == 200
        assert json.loads(caller.body)["value"].encode() == value
    caller.say(get * 600)
    assert {caller.answer() for _ in range(600)} == {200}
    assert caller.send("HEAD /v1/nodes/a", Connection="close").answer() == 200
    assert int(caller.fields["Content-Length"]) > 0 and caller.body == b""


def test_a_full_gateway_says_so_and_then_closes_an_idle_connection(start):
    gateway = start("--max-connections", 2)
    watchers = [call(gateway).send("GET /v1/watch/") for _ in range(2)]
    assert [each.answer() for each in watchers] == [200, 200]
    late = call(gateway).send("GET /v1/whoami")
    assert late.refusal() == 503 and "Retry-After" in late.fields
    watchers.pop().close()
    wait_for_metric(gateway, "pawl_gateway_connections", 1)
    idle = call(gateway)
    assert idle.send("GET /v1/whoami").answer() == 200
    wait_until(lambda: status(gateway, "GET /v1/whoami") == 200)
    assert idle.file.read() == b"" and gateway.metrics()["pawl_gateway_watches"] == 1


def test_unfinished_bodies_and_unread_answers_stay_within_the_memory_limit(start):
    gateway = start("--memory", "16MiB")
    assert status(gateway, "PUT /v1/nodes/a", b"x" * MIB) < 300
    uploads = [
        call(gateway).send("PUT /v1/nodes/b", b"x" * (MIB - 1), Content_Length=MIB)
        for _ in range(20)
    ]
    wait_until(lambda: gateway.metrics()["pawl_gateway_requests_refused_total"] >= 4)
    assert status(gateway, "GET /v1/whoami") == 200
    assert {each.say(b"x").answer() // 100 for each in uploads} == {2, 5}

    deaf = []
    while gateway.metrics()["pawl_gateway_connections_dropped_total"] == 0:
        assert len(deaf) < 200
        deaf.append(call(gateway))
        deaf[-1].link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        deaf[-1].say(deaf[-1].head("GET /v1/nodes/a") * 8)
        wait_for_metric(gateway, OUTSTANDING, 0)
    assert gateway.metrics()["pawl_gateway_memory_used_bytes"] <= 16 * MIB
    assert status(gateway, "GET /v1/whoami") == 200


def test_metrics_are_well_formed_and_documented(gateway):
    assert status(gateway, "GET /v1/nodes/absent") == 404
    gateway.cell.run(
        "promtool", "check", "metrics", input=fetch(gateway.metrics_address, "/metrics")[1]
    )
    served = gateway.metrics()
    assert served['pawl_gateway_answers_total{status="4xx"}'] == 1
    pages = [ROOT / "docs" / "operate" / name for name in ("monitoring.md", "http-gateway.md")]
    manual = "".join(page.read_text() for page in pages)
    names = {name.split("{")[0] for name in served if name.startswith("pawl_gateway")}
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_a_stopping_gateway_answers_those_who_wait(gateway):
    assert status(gateway, "POST /v1/locks/a", Pawl_Session=open_session(call(gateway))) == 200
    waiter = call(gateway).send(
        "POST /v1/locks/a?wait=1m", Pawl_Session=open_session(call(gateway))
    )
    watcher = call(gateway).send("GET /v1/watch/a")
    assert watcher.answer() == 200
    wait_for_metric(gateway, OUTSTANDING, 1)
    assert gateway.kill(signal.SIGTERM) == 0
    assert waiter.refusal() in (503, 504) and watcher.file.read().endswith(b"0\r\n\r\n")


@pytest.mark.parametrize("count", [20, pytest.param(5000, marks=pytest.mark.long)])
def test_waiting_locks_and_watches_need_no_thread_and_end_with_their_callers(make_cell, count):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    cell = make_cell(replicas=1)
    gateway = HttpGateway(cell, "--max-connections", 2 * count + 10).start()
    holder = call(gateway)
    session = open_session(holder)
    assert holder.send("POST /v1/locks/a", Pawl_Session=session).answer() == 200
    token = json.loads(holder.body)["token"]
    sessions = [open_session(holder) for _ in range(count)]
    waiters = [
        call(gateway).send("POST /v1/locks/a?shared&wait=1m", Pawl_Session=each)
        for each in sessions
    ]
    watchers = [call(gateway).send("GET /v1/watch/b") for _ in range(count)]
    assert {each.answer() for each in watchers} == {200}
    wait_for_metric(gateway, OUTSTANDING, count)
    process = psutil.Process(gateway.process.pid)
    assert process.num_threads() <= 4 and process.num_fds() < 2 * count + 50
    print(f"the gateway has used {gateway.peak_bytes() / MIB:.0f} MiB")

    for each in waiters[::2] + watchers[::2]:
        each.close()
    wait_for_metric(gateway, OUTSTANDING, count // 2)
    wait_for_metric(gateway, "pawl_gateway_watches", count // 2)
    wait_until(lambda: len(cell.pawl_json("locks", "/a")["locks"]) == 1 + count // 2)
    cell.pawl("set", "/b", "news")
    assert all(any(line.startswith(b"data:") for line in each.file) for each in watchers[1::2])
    assert status(gateway, f"DELETE /v1/locks/a?token={token}", Pawl_Session=session) == 200
    assert {each.answer() for each in waiters[1::2]} == {200}
    for each in waiters + watchers:
        each.close()


def test_ui_prints_an_address_that_opens_the_console_as_the_callers_principal(shared_cell):
    process, address = start_ui(shared_cell, *config_of(issue(shared_cell, "ada")))
    url = urlsplit(address)
    token = url.query.removeprefix("token=")
    assert url.hostname == "127.0.0.1" and len(token) == 64
    caller = Caller(socket.create_connection((url.hostname, url.port)), {"Host": url.netloc})
    assert caller.send(f"GET /?{url.query}").answer() == 200
    assert caller.send("GET /v1/whoami", Authorization=f"Bearer {token}").answer() == 200
    assert json.loads(caller.body)["principal"] == "ada"
    assert caller.send("GET /v1/whoami").refusal() == 401
    process.send_signal(signal.SIGINT)
    assert process.finish() == 0 and token not in process.errors()


def test_ui_says_what_it_needs(processes, tmp_path):
    alone = shutil.copy(PAWL, tmp_path)
    errors = processes.run(alone, "ui", status=2, env={"PATH": tmp_path}).stderr
    assert "cannot run pawl-gateway" in errors and "beside pawl or on PATH" in errors
