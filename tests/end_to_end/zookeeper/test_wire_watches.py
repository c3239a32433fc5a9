"""Watches on the raw wire. Each test also runs on ZooKeeper, as a long one."""

from harness import zookeeper as zk
from harness.zookeeper import Error, Event, children, create, delete, exists, get, put, request


def test_a_watch_fires_once_and_before_the_reply_that_shows_its_change(link, top):
    heard = link.converse(get(top, True), exists(top, True), put(top), put(top), get(top))
    assert [each for each in heard if isinstance(each, Event)] == [heard[2]] == [("changed", top)]


def test_no_read_shows_anothers_change_before_its_event(link, connect, top):
    writer = connect()
    for _ in range(100):
        version = link.call(get(top, True))[1].version
        writer.send(put(top))
        while link.call(exists(top)).version == version:
            pass
        assert link.events == [("changed", top)]
        link.events.clear()
        writer.receive()


def test_only_exists_can_watch_an_absent_node(link, top):
    node = f"{top}/a"
    link.converse(get(node, True), children(node, True))
    link.call(create(node))
    link.call(delete(node))
    assert link.heard() == []
    link.call(exists(node, True))
    link.call(create(node))
    assert link.heard() == [("created", node)]


def test_a_delete_is_one_event_for_the_node_and_then_one_for_its_parent(link, top):
    node = link.call(create(f"{top}/a"))
    link.converse(children(top, True), children(node, True), get(node, True))
    assert link.converse(delete(node)) == [("deleted", node), ("children", top), None]


def test_a_watch_is_deaf_to_changes_of_other_kinds(link, top):
    node = link.call(create(f"{top}/a"))
    link.converse(children(top, True), get(node, True))
    for change in put(top), create(f"{node}/b"), put(f"{node}/b"), zk.set_acl(node, zk.OPEN):
        link.call(change)
    assert link.heard() == []


def test_persistent_watches_report_every_change_in_order_until_they_are_removed(connect, top):
    writer, flat, deep = connect(), connect(), connect()
    assert flat.call(request("add_watch", top, zk.PERSISTENT)) == 0
    assert deep.call(request("add_watch", top, zk.RECURSIVE)) == 0
    node = f"{top}/a"
    changes = zk.multi(create(node), put(top), put(node), put(node), delete(node))
    writer.call(changes)
    assert flat.heard() == [("children", top), ("changed", top), ("children", top)]
    assert deep.heard() == [
        ("created", node),
        ("changed", top),
        ("changed", node),
        ("changed", node),
        ("deleted", node),
    ]

    find, remove = (
        request(each, top, zk.ANY_WATCH) for each in ("check_watches", "remove_watches")
    )
    for link in flat, deep:
        assert link.converse(find, remove, remove) == [None, None, Error.NO_WATCHER]
    writer.call(changes)
    assert flat.heard() == deep.heard() == []


def test_removing_one_kind_of_watch_leaves_the_other(link, top):
    link.converse(get(top, True), children(top, True))
    assert link.call(request("remove_watches", top, zk.DATA_WATCH)) is None
    link.call(zk.multi(put(top), create(f"{top}/a")))
    assert link.heard() == [("children", top)]


def test_watches_that_are_set_again_report_what_was_missed_and_then_go_on(link, connect, top):
    changed, gone, same, again, parent, lasting, born, brief = (f"{top}/{n}" for n in "abcdefgh")
    link.converse(*map(create, (changed, gone, same, again, parent, lasting)))
    seen = link.zxid
    link.converse(put(changed), delete(gone), delete(again), create(again), create(f"{parent}/x"))
    link.converse(put(lasting), create(born), create(brief), delete(brief))

    returned = connect()
    assert returned.converse(
        zk.set_watches(seen, [changed, gone, same, again], [born, brief], [parent], [lasting])
    ) == [
        ("changed", changed),
        ("deleted", gone),
        ("changed", again),
        ("created", born),
        ("children", parent),
        None,
    ]
    link.converse(put(changed), put(same), create(brief), put(lasting))
    assert returned.heard() == [("changed", same), ("created", brief), ("changed", lasting)]


def test_a_watch_tells_nothing_of_a_node_that_its_client_may_not_read(link, connect, top):
    link.call(request("add_watch", top, zk.RECURSIVE))
    secret = [(zk.ALL, "digest", zk.digest_id("ann:secret"))]
    connect().converse(zk.log_in("ann:secret"), create(f"{top}/a", acl=secret), put(f"{top}/a"))
    link.call(put(top))
    assert link.heard() == [("changed", top)]
