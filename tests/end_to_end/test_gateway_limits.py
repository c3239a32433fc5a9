"""A client that misbehaves is dropped, with a log line, and costs the others nothing."""

import concurrent.futures
import contextlib
import fcntl
import os
import resource
import select
import struct

import psutil
import pytest

from harness import BUILD, wait_until
from harness.gateway import Gateway
from harness.processes import PLAIN_BUILD
from harness.zookeeper import Error, Event, Link, body, create, exists, get, pack, put, set_watches

MIB = 2**20


@pytest.fixture
def start(shared_cell, path):
    """Starts a gateway, whose `bystander` must keep its connection to the end of the test."""
    started = []

    def start_gateway(*options, **spawn_options):
        gateway = Gateway(shared_cell, "--root", path, "--min-session-timeout", "1s", *options)
        gateway.bystander = Link(gateway.start(**spawn_options).dial(), timeout_ms=40000)
        assert gateway.bystander.call(create("/a")) == "/a"
        gateway.idle_bytes = gateway.peak_bytes()
        started.append(gateway)
        return gateway

    yield start_gateway
    for gateway in started:
        assert_serves(gateway)


def assert_serves(gateway):
    assert not isinstance(gateway.bystander.call(get("/a")), Error)


def assert_grew_less_than(gateway, size):
    if BUILD == PLAIN_BUILD:  # A sanitizer keeps what is freed.
        assert gateway.peak_bytes() - gateway.idle_bytes < size


def is_closed(connection):
    """Whether the other end has closed it, whatever is still unread."""
    watch = select.poll()
    watch.register(connection, select.POLLRDHUP)
    return bool(watch.poll(0))


def flood(gateway, link, frame, most_bytes):
    """Sends the frame again and again, reading nothing, until the gateway drops the connection."""
    block = pack("buffer", frame) * (65536 // len(frame) + 1)
    link.socket.setblocking(False)
    sent = 0

    def is_dropped():
        nonlocal sent
        assert_serves(gateway)
        with contextlib.suppress(BlockingIOError, ConnectionError):
            while sent < most_bytes:
                sent += link.socket.send(block[sent % len(block) :])
        return gateway.metrics()["pawl_gateway_connections_dropped_total"] > 0

    wait_until(is_dropped)


def test_malformed_and_oversized_frames_end_their_connection(start):
    gateway = start()
    for opening, reason in [
        (b"GET / HTTP/1.1\r\n\r\n", 'it began with "GET "'),
        (b"\x1b[2J", r'it began with "\x1b[2J"'),
        (b"\x16\x03\x01\x02\x00", "it speaks TLS"),
        (pack("buffer", b"short"), "malformed connect request"),
    ]:
        with gateway.dial() as connection:
            connection.sendall(opening)
            wait_until(lambda: is_closed(connection))
            gateway.wait_for_log(reason)
    for sent, reason in [
        (struct.pack(">i", MIB), "a request of 1048576 bytes"),
        (struct.pack(">i", -1), "a request of 4294967295 bytes"),
        (
            pack("buffer", pack("int int int", 1, 4, 2**31 - 1)),
            "malformed request, with opcode 4",
        ),
    ]:
        link = Link(gateway.address)
        link.socket.sendall(sent)
        assert link.receive() is None
        gateway.wait_for_log(reason)
    assert gateway.metrics()["pawl_gateway_connections"] == 1


def test_a_request_that_only_trickles_in_does_not_keep_its_connection(start):
    gateway = start()
    link = Link(gateway.address, timeout_ms=1000)
    link.socket.sendall(struct.pack(">i", 100_000))

    def trickle():
        assert_serves(gateway)
        with contextlib.suppress(ConnectionError):
            link.socket.sendall(b"x")
        return is_closed(link.socket)

    wait_until(trickle)
    gateway.wait_for_log("sent no complete request")


@pytest.mark.parametrize("size", [0, 250_000])
def test_a_client_that_floods_and_never_reads_is_dropped(start, size):
    gateway = start()
    assert gateway.bystander.call(create("/b", bytes(size))) == "/b"
    link = Link(gateway.address, timeout_ms=2000)
    flood(gateway, link, pack("int int", 1, 4) + body(get("/b")), 256 * MIB)
    gateway.wait_for_log("too slow to read its replies")
    assert_grew_less_than(gateway, 8 * MIB + 200 * size)


def test_a_long_pipeline_is_taken_no_faster_than_it_is_answered(start):
    gateway = start()
    link = Link(gateway.address)
    frames = pack("buffer", pack("int int", 1, 3) + body(get("/" + "a" * 500))) * 40_000
    with concurrent.futures.ThreadPoolExecutor() as pool:
        pool.submit(link.socket.sendall, frames)
        replies = link.socket.makefile("rb").read(20 * 40_000)
    assert replies[-4:] == pack("int", Error.NO_NODE.value) and len(replies) == 20 * 40_000
    assert_grew_less_than(gateway, len(frames) // 4)


def test_many_unfinished_requests_stay_within_the_memory_limit(start):
    gateway = start("--memory", "16MiB")
    links = [Link(gateway.address) for _ in range(100)]
    for link in links:
        with contextlib.suppress(ConnectionError):
            link.socket.sendall(struct.pack(">i", 1_000_000) + bytes(999_999))
    wait_until(lambda: sum(is_closed(link.socket) for link in links) >= 100 - 16)
    gateway.wait_for_log("see --memory")
    assert_grew_less_than(gateway, 3 * 16 * MIB)


def test_connections_are_limited_in_all_and_for_each_address(start):
    gateway = start("--max-connections", 4, "--max-connections-per-address", 2)
    links = [Link(gateway.dial(f"127.0.0.{last}")) for last in (2, 2, 2, 3, 4)]
    assert [bool(link.greeting) for link in links] == [True, True, False, True, False]
    gateway.wait_for_log("see --max-connections-per-address")
    gateway.wait_for_log("see --max-connections\n")
    links[0].drop()
    wait_until(lambda: Link(gateway.dial("127.0.0.4")).greeting)


def test_a_watch_over_the_quota_is_refused_and_never_silently_lost(make_cell):
    cell = make_cell(replicas=1)
    cell.pawl("quota", "set", "admin", "--watches", 2)
    gateway = Gateway(cell).start()
    greedy, other = Link(gateway.address), Link(gateway.address)
    assert greedy.converse(exists("/a", True), exists("/b", True)) == [Error.NO_NODE] * 2
    assert other.call(exists("/c", watch=True)) == Error.BAD_ARGUMENTS
    gateway.wait_for_log("pawl quota get")

    assert Link(gateway.address).call(set_watches(0, absent=["/c"])) == Error.CLOSED
    assert other.call(create("/a")) == "/a"
    assert greedy.heard() == [Event("created", "/a")]
    assert greedy.call(exists("/b")) == Error.NO_NODE
    assert other.call(exists("/c", watch=True)) == Error.NO_NODE
    assert greedy.call(create("/c")) == "/c" and other.heard() == [Event("created", "/c")]


def limit_descriptors(soft, hard):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))}


def test_it_raises_its_limit_on_descriptors_and_keeps_some_for_the_cell(start):
    gateway = start(**limit_descriptors(32, 200))
    room = gateway.metrics()["pawl_gateway_max_connections"]
    crowd = [gateway.dial() for _ in range(250)]
    wait_until(lambda: sum(map(is_closed, crowd)) == 250 - (room - 1))
    assert 32 < room < 200 and gateway.is_ready() and "cannot accept" not in gateway.log()

    starved = Gateway(gateway.cell).spawn(**limit_descriptors(64, 64))
    assert starved.process.finish() == 2 and "ulimit -n" in starved.log()


def test_it_outlasts_running_out_of_descriptors(start):
    gateway = start()
    process = psutil.Process(gateway.process.pid)
    before = process.rlimit(psutil.RLIMIT_NOFILE)
    process.rlimit(psutil.RLIMIT_NOFILE, (process.num_fds() + 4, before[1]))
    crowd = [gateway.dial() for _ in range(30)]
    gateway.wait_for_log("cannot accept connections for now")
    assert_serves(gateway)
    for connection in crowd:
        connection.close()
    assert Link(gateway.address).call(put("/a")).version == 1


def test_a_log_that_nobody_reads_stops_nothing(start):
    reader, writer = os.pipe()
    with open(reader), open(writer):
        os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
        gateway = start(stderr=writer)
        with gateway.dial() as connection:
            connection.sendall(b"junk")
            wait_until(lambda: is_closed(connection))
        assert_serves(gateway)
