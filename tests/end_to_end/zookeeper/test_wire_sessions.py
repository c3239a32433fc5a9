"""Connections and sessions on the raw wire. Each test also runs on ZooKeeper, as a long one."""

import re
import time

import pytest

from harness import wait_until
from harness import zookeeper as zk
from harness.zookeeper import CLOSE, PING, Error, create, exists, get, request


def resume(connect, link, **options):
    return connect(**{"session": link.session, "password": link.password, **options})


def test_a_greeting_has_the_read_only_flag_if_the_connect_had(connect):
    assert len(connect(read_only=None).greeting) == 36
    assert connect(read_only=True).greeting[36:] == b"\0"


def test_a_timeout_is_brought_within_bounds(connect):
    granted = [connect(timeout_ms=asked).timeout_ms for asked in (-1, 1, 12345, 10**6)]
    assert granted == [4000, 4000, 12345, 40000]


def test_a_client_that_has_seen_a_later_zxid_is_turned_away(link, connect, top):
    assert connect(zxid=link.zxid + (1 << 40)).greeting is None
    assert connect(zxid=link.zxid).greeting


def test_a_resume_keeps_the_nodes_and_closes_the_old_connection(link, connect, top):
    node = link.call(create(f"{top}/a", flags=zk.EPHEMERAL))
    resumed = resume(connect, link, timeout_ms=10000)
    assert (resumed.session, resumed.timeout_ms) == (link.session, 10000)
    assert link.receive() is None
    assert resumed.call(exists(node)).owner == link.session


def test_a_resume_forgets_logins_and_watches(link, connect, top):
    link.call(zk.log_in("ann:secret"))
    node = link.call(create(f"{top}/a", acl=[(zk.ALL, "auth", "")]))
    link.call(get(top, True))
    resumed = resume(connect, link)
    assert resumed.call(get(node)) == Error.NO_AUTH
    resumed.call(zk.put(top))
    assert resumed.heard() == []


def test_a_wrong_password_and_a_closed_session_look_expired(link, connect):
    refused = resume(connect, link, password=b"x" * 16)
    assert (refused.timeout_ms, refused.session) == (0, 0)
    assert resume(connect, link).converse(CLOSE, PING) == [None, Error.CLOSED]
    refused = resume(connect, link)
    assert (refused.timeout_ms, refused.session) == (0, 0)


def test_a_sessions_nodes_are_gone_together_once_its_close_is_answered(link, connect, top):
    owner = connect()
    owner.converse(*(create(f"{top}/{number}", flags=zk.EPHEMERAL) for number in range(300)))
    owner.call(CLOSE)
    parent = link.call(exists(top))
    assert (parent.children, parent.cversion) == (0, 600)


def test_a_silent_session_expires_at_one_zxid_and_a_busy_one_needs_no_pings(connect, top):
    silent, busy = connect(timeout_ms=4000), connect(timeout_ms=4000)
    began = time.monotonic()
    silent.converse(*(create(f"{top}/{number}", flags=zk.EPHEMERAL) for number in range(300)))
    while count := busy.call(exists(top)).children:
        assert count == 300 and time.monotonic() < began + 30
        time.sleep(0.005)
    assert time.monotonic() > began + 4
    assert silent.receive() is None
    assert resume(connect, silent).timeout_ms == 0
    assert busy.call(PING) is None


@pytest.mark.parametrize(
    "asked, error",
    [(request("unknown"), Error.UNIMPLEMENTED), (zk.log_in("x", "none"), Error.AUTH_FAILED)],
)
def test_an_unknown_opcode_or_scheme_is_refused_and_ends_the_connection(link, asked, error):
    assert link.call(asked) == error
    assert link.call(PING) == Error.CLOSED


@pytest.mark.parametrize(
    "word, part",
    [
        ("ruok", "imok"),
        ("isro", "rw"),
        ("srvr", "\nMode: "),
        ("stat", "\nClients:\n"),
        ("envi", "\nzookeeper.version=3."),
        ("mntr", "\nzk_znode_count\t"),
        ("conf", "\nmaxSessionTimeout=40000\n"),
    ],
)
def test_a_four_letter_word_has_what_monitors_look_for(server, word, part):
    assert part in zk.four_letter_word(server, word)


def test_stat_counts_each_clients_requests_as_zktop_reads_them(server, link):
    link.converse(*[PING] * 10)
    client = re.escape("/%s:%d" % link.socket.getsockname())
    # ZooKeeper counts the connect too.
    line = rf"\n {client}\[\d\]\(queued=0,recved=1[01],sent=1[01]\)\n"
    wait_until(lambda: re.search(line, zk.four_letter_word(server, "stat")))
