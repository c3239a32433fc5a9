"""Nodes, multis and ACLs on the raw wire. Each test also runs on ZooKeeper, as a long one."""

import time

import pytest

from harness import wait_until
from harness import zookeeper as zk
from harness.zookeeper import Error, check, children, create, delete, exists, get, multi, put
from harness.zookeeper import request


def test_a_stat_follows_its_nodes_life(link, top):
    before_ms = time.time() * 1000
    made, born = link.call(create(f"{top}/a", b"abc", name="create2"))
    assert made == f"{top}/a" and before_ms - 1 <= born.ctime <= time.time() * 1000
    assert born == (link.zxid, link.zxid, born.ctime, born.ctime, 0, 0, 0, 0, 3, 0, link.zxid)

    written = link.call(put(made, b"abc"))  # The same bytes count too.
    assert written == born._replace(mzxid=link.zxid, mtime=written.mtime, version=1)
    assert written.mzxid > born.mzxid

    link.converse(create(f"{made}/x"), create(f"{made}/y"), delete(f"{made}/x"))
    parent = written._replace(cversion=3, children=1, pzxid=link.zxid)
    assert link.call(request("children2", made, False)) == (["y"], parent)
    assert link.call(zk.set_acl(made, zk.OPEN)) == parent._replace(aversion=1)


def test_null_data_is_not_empty_data(link, top):
    for first, then in (None, b""), (b"", None):
        made = link.call(create(f"{top}/", first, zk.SEQUENTIAL))
        assert link.call(get(made))[0] == first
        assert link.call(put(made, then)).length == 0
        assert link.call(get(made))[0] == then


def test_a_sequential_name_counts_the_parents_creates_in_ten_digits(link, top):
    numbered, plain = create(f"{top}/q-", flags=zk.SEQUENTIAL), f"{top}/plain"
    bare = create(f"{top}/", flags=zk.SEQUENTIAL | zk.EPHEMERAL)
    assert link.converse(numbered, create(plain), delete(plain), numbered, bare) == [
        f"{top}/q-0000000000",
        plain,
        None,
        f"{top}/q-0000000002",
        f"{top}/0000000003",
    ]


def test_each_refusal_has_zookeepers_code(link, top):
    link.converse(create(f"{top}/a"), create(f"{top}/a/b"), create(f"{top}/e", flags=zk.EPHEMERAL))
    refusals = [
        (create(f"{top}/a"), Error.NODE_EXISTS),
        (create("/"), Error.NODE_EXISTS),
        (create(f"{top}/no/b"), Error.NO_NODE),
        (create(f"{top}/e/b"), Error.EPHEMERAL_PARENT),
        (create(f"{top}/b", flags=7), Error.BAD_ARGUMENTS),
        (create("relative"), Error.BAD_ARGUMENTS),
        (zk.create_ttl(f"{top}/b", 0), Error.BAD_ARGUMENTS),
        (delete(f"{top}/a"), Error.NOT_EMPTY),
        (delete(f"{top}/a", 1), Error.BAD_VERSION),
        (delete(f"{top}/no", 1), Error.NO_NODE),
        (delete("/"), Error.BAD_ARGUMENTS),
        (delete("/zookeeper"), Error.BAD_ARGUMENTS),
        (put(f"{top}/a", version=1), Error.BAD_VERSION),
        (put(f"{top}/no"), Error.NO_NODE),
        (zk.set_acl(f"{top}/a", zk.OPEN, 1), Error.BAD_VERSION),
        (get(f"{top}/no"), Error.NO_NODE),
        (get(f"{top}/a/.."), Error.NO_NODE),
        (children(f"{top}/no"), Error.NO_NODE),
        (request("count", f"{top}/no"), Error.NO_NODE),
    ]
    assert [(asked, link.call(asked)) for asked, _ in refusals] == refusals


def test_names_follow_zookeepers_rules(link, top):
    for name in ".", "..", "a\0", "\x1f", "\x7f", "\x80", "\ue000", "\ufff0", "\U0001f600":
        assert link.call(create(f"{top}/{name}")) == Error.BAD_ARGUMENTS, ascii(name)
    good = sorted(["a b", "...", ".a", "é", "\ud7ff", "*", "a\\b", "%2f", "n" * 300])
    assert link.converse(*(create(f"{top}/{name}") for name in good)) == [
        f"{top}/{name}" for name in good
    ]
    assert link.call(children(top)) == good


def test_nearly_a_mebibyte_is_stored_and_more_closes_the_connection(link, connect, top):
    data = bytes(range(250)) * 4192
    assert link.call(put(top, data)).length == len(data)
    assert connect().call(put(top, bytes(1 << 20))) == Error.CLOSED
    assert link.call(get(top))[0] == data


def test_pipelined_reads_and_writes_keep_one_order(link, top):
    values = [b"%d" % number for number in range(300)]
    replies = link.converse(*(each for value in values for each in (put(top, value), get(top))))
    assert replies[1::2] == list(zip(values, replies[::2]))


def test_a_multi_runs_in_order_at_one_zxid(link, top):
    node = f"{top}/m"
    child = create(f"{node}/q-", flags=zk.SEQUENTIAL)
    results = link.call(
        multi(create(node), check(node, 0), put(node, version=0), check(node, 1), child)
    )
    written = results.pop(2)
    assert results == [node, None, None, f"{node}/q-0000000000"]
    assert (written.version, written.children) == (1, 0)
    assert written.czxid == written.mzxid == link.call(exists(results[-1])).czxid
    assert link.call(multi()) == []


def test_a_multi_that_fails_names_the_cause_and_leaves_no_trace(link, top):
    before = link.call(request("children2", top, True))
    numbered = create(f"{top}/", flags=zk.SEQUENTIAL)
    assert link.call(multi(numbered, check(top, 9), create(f"{top}/b"))) == [
        Error.ROLLED_BACK,
        Error.BAD_VERSION,
        Error.NOT_TRIED,
    ]
    assert link.call(request("children2", top, False)) == before
    assert link.heard() == []
    assert link.call(numbered) == f"{top}/0000000000"


def test_each_read_of_a_multi_has_its_own_result(link, top):
    link.call(create(f"{top}/a"))
    reads = get(top), get(f"{top}/no"), children(top)
    assert link.call(request("multi_read", reads)) == link.converse(*reads)


def test_descendants_are_counted_and_a_sessions_nodes_found_by_prefix(link, connect, top):
    mine = [f"{top}/a/e", f"{top}/ab", f"{top}/b"]
    link.converse(create(f"{top}/a"), *(create(each, flags=zk.EPHEMERAL) for each in mine))
    connect().call(create(f"{top}/another", flags=zk.EPHEMERAL))
    assert link.call(request("count", top)) == 5
    assert link.call(request("ephemerals", "/")) == mine
    assert link.call(request("ephemerals", f"{top}/a")) == mine[:2]


def test_an_emptied_container_and_a_node_past_its_time_go(link, top):
    used, unused, full, brief, lasting = [f"{top}/{name}" for name in "abcde"]
    link.converse(*map(zk.create_container, (unused, full, used)), create(f"{full}/x"))
    link.converse(zk.create_ttl(lasting, 3_600_000), create(f"{used}/x"))
    assert [link.call(exists(each, True)).owner for each in (used, lasting)] == [0, 0]
    link.converse(zk.create_ttl(brief, 500), delete(f"{used}/x"))
    wait_until(lambda: link.converse(exists(used), exists(brief))[-2:] == [Error.NO_NODE] * 2)
    assert link.call(children(top)) == ["b", "c", "e"]


def test_the_nodes_under_zookeeper_are_there_and_name_no_servers(link):
    assert link.call(children("/zookeeper")) == ["config", "quota"]
    assert link.call(get("/zookeeper/config"))[0] == b""


@pytest.mark.parametrize(
    "acl",
    [(), [(31, "auth", "")], [(31, "none", "x")], [(31, "world", "x")], [(31, "digest", "x")]],
)
def test_a_list_that_means_nothing_is_refused(link, top, acl):
    assert link.converse(create(f"{top}/a", acl=acl), zk.set_acl(top, acl)) == [
        Error.INVALID_ACL,
        Error.INVALID_ACL,
    ]


def test_a_list_keeps_strangers_out_of_its_own_node_only(link, connect, top):
    owner, closed = connect(), f"{top}/closed"
    assert owner.call(zk.log_in("ann:secret")) is None
    owner.converse(create(closed, acl=[(zk.ALL, "auth", "")]), create(f"{closed}/open", b"x"))
    assert owner.call(request("get_acl", closed))[0] == (
        (zk.ALL, "digest", zk.digest_id("ann:secret")),
    )
    assert owner.call(request("who_am_i")) == [("digest", "ann"), ("ip", "127.0.0.1")]

    link.call(zk.log_in("ann:guess"))
    denied = [get(closed), children(closed), put(closed), request("get_acl", closed)]
    denied += [create(f"{closed}/a"), delete(f"{closed}/open"), zk.set_acl(closed, zk.OPEN)]
    assert link.converse(*denied) == [Error.NO_AUTH] * len(denied)
    assert link.call(get(f"{closed}/open"))[0] == b"x"
    owner.call(delete(f"{closed}/open"))
    assert link.call(delete(closed)) is None


def test_a_reader_of_a_list_does_not_get_its_hashes(link, top):
    everyone = (zk.READ, "world", "anyone")
    link.call(zk.set_acl(top, [(zk.ALL, "digest", zk.digest_id("ann:secret")), everyone]))
    assert link.call(request("get_acl", top))[0] == ((zk.ALL, "digest", "ann:x"), everyone)


def test_a_list_can_name_the_clients_address(link, top):
    for name, network in ("near", "127.0.0.0/8"), ("far", "192.0.2.0/24"):
        link.call(create(f"{top}/{name}", acl=[(zk.ALL, "ip", network)]))
    assert link.call(get(f"{top}/near"))[0] == b""
    assert link.call(get(f"{top}/far")) == Error.NO_AUTH
