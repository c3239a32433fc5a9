"""Python's watches that resume, and its views."""

import asyncio
import subprocess
import threading

import pytest

from harness import wait_until
from harness.python import load_pawl, spawn_python
from harness.recipes import pause_past_lease, resume

pawl = load_pawl()
Do = pawl.Do


@pytest.fixture
def s(shared_cell):
    with pawl.connect(shared_cell.config, label="follower") as session:
        yield session


@pytest.fixture
def writer(shared_cell):
    with pawl.connect(shared_cell.config) as session:
        yield session


def live_followers(session):
    listed = session.sessions()
    return [each.session for each in listed if each.label == "follower" and not each.evicted]


def test_watches_go_on_through_many_sessions_with_each_change_once(s, writer, path):
    watches = [s.watch(path, recursive=True, resume=True) for _ in range(3)]
    plain, leaders = s.watch(path), s.follow_leader(f"{path}-leader")
    assert next(leaders) is None
    for turn in range(3):
        before = writer.transact(
            then=[Do.set(f"{path}/{name}", "x", parents=True) for name in "ab"]
        )
        read = [[next(each)] for each in watches]  # Each stops in the middle of a revision.
        assert watches[0].position == before.revision
        (only,) = live_followers(writer)
        writer.evict(only)
        after = writer.set(f"{path}/a", "y")
        for watch, changes in zip(watches, read):
            while changes[-1].revision != after:
                changes.append(next(watch))
            assert [each.path for each in changes] == [path] * (turn == 0) + [
                f"{path}/{name}" for name in "aba"
            ]
            pytest.raises(pawl.TimedOut, watch.next, 0)
    pytest.raises(pawl.SessionEvicted, list, plain)
    with writer.elect(f"{path}-leader", "me"):
        assert next(leaders).value == b"me"
    assert next(leaders) is None
    s.close()
    assert live_followers(writer) == [] and list(watches[0]) == []


def test_after_an_expiry_a_watch_resumes_or_says_it_cannot_and_a_view_reads_afresh(make_cell):
    script = """
        s = pawl.connect(lease=1)
        quiet, busy = s.watch("/quiet", resume=True), s.watch("/app", recursive=True, resume=True)
        view = s.view("/app")
        edits = view.changes()
        print(sorted(next(edits)))
        sys.stdin.read()
        print(quiet.next().value)
        for _ in range(2):
            try:
                busy.next()
            except pawl.HistoryGone:
                print("too far behind")
        view.sync()
        print(sorted(next(edits).items()), view.is_connected)
        """
    cell = make_cell(replicas=1, settings={"history_size": "1MiB"})
    with pawl.connect(cell.config) as writer:
        writer.transact(then=[Do.set(f"/app/{name}", "old", parents=True) for name in "abc"])
        program = spawn_python(cell, script, stdin=subprocess.PIPE)
        program.wait_for_lines()
        pause_past_lease(cell, program)
        writer.transact(then=[Do.delete("/app/a"), Do.set("/app/b", "new")])
        for _ in range(8):
            writer.set("/flood", bytes(2**19))
        writer.set("/quiet", "meanwhile")
    resume(program)
    program.stdin.close()
    assert (program.finish(), program.errors()) == (0, "")
    assert program.lines() == [
        "['/app', '/app/a', '/app/b', '/app/c']",
        "b'meanwhile'",
        *["too far behind"] * 2,
        "[('/app/a', None), ('/app/b', b'new')] True",
    ]


def test_a_view_follows_a_subtree_from_before_it_exists(s, writer, path):
    with s.view(path) as view, view.changes() as edits:
        assert view == {} and next(edits) == {}
        view.sync()
        revision = writer.set(f"{path}/a/b", "1", parents=True)
        assert next(edits) == {path: b"", f"{path}/a": b"", f"{path}/a/b": b"1"}
        assert (view[f"{path}/a/b"], len(view), view.revision) == (b"1", 3, revision)
        kept = view.snapshot()
        for turn in range(20):
            writer.set(f"{path}/c", str(turn))
            view.sync()
            assert view.get(f"{path}/c") == str(turn).encode()
        writer.transact(then=[Do.delete(f"{path}/c"), Do.delete(f"{path}/a/b")])
        view.sync()
        assert next(edits) == {f"{path}/a/b": None} and list(view) == [path, f"{path}/a"]
        pytest.raises(pawl.TimedOut, edits.next, 0)
        assert len(kept) == 3 and kept.revision == revision
    pytest.raises(pawl.Closed, view.get, path)
    assert not view.is_connected


def test_a_view_of_many_pages_never_shows_half_a_transaction(s, writer, path):
    names = [f"{path}/{number:04}" for number in range(1500)]
    writer.transact(then=[Do.set(name, "0", parents=True) for name in names])

    def rewrite():
        for turn in "12345":
            writer.transact(then=[Do.set(name, turn) for name in names[::5]])

    (thread := threading.Thread(target=rewrite)).start()
    with s.view(path) as view:
        for _ in view.changes():
            state = view.snapshot()
            (value,) = {state[name] for name in names[::5]}
            assert len(state) == 1501
            if value == b"5":
                break
    thread.join()


def test_a_view_that_may_no_longer_read_raises_rather_than_go_stale(shared_cell, ada, writer, path):
    with pawl.connect(ada.config) as s, s.view(path) as view:
        edits = view.changes()
        next(edits)
        shared_cell.pawl("acl", "revoke", "ada", path)
        writer.set(path, "hidden")
        pytest.raises(pawl.Denied, next, edits)
        pytest.raises(pawl.Denied, view.get, path)
        pytest.raises(pawl.Denied, s.view, path)


NOBODY, ANYONE = [pawl.Allow("digest", "nobody:x")], [pawl.Allow("world", "anyone")]


def test_a_view_has_what_a_fresh_one_has_after_each_change_of_access(
    shared_cell, ada, writer, path
):
    group = f"group{writer.id}"
    file, inner, leaf = f"/pawl/acl/{group}", f"{path}/a", f"{path}/a/b"
    writer.set(leaf, "1", parents=True)
    writer.set(closed := f"{path}-closed", "")
    writer.set_acl(closed, read="admin")
    replace = [Do.delete(leaf), Do.restrict(closed), Do.create(leaf, "2")]
    with pawl.connect(ada.config) as s, s.view(path) as view, view.changes() as edits:
        known = next(edits)
        for step, shown in [
            (lambda: writer.set_acl(inner, read=group), []),
            (lambda: writer.set(file, "ada"), [inner, leaf]),
            (lambda: writer.set(file, "bob"), []),
            (lambda: writer.set(file, "*"), [inner, leaf]),
            (lambda: writer.delete(file), []),
            (lambda: shared_cell.pawl("acl", "grant", "ada", inner), [inner, leaf]),
            (lambda: writer.set_acl_list(inner, NOBODY), []),
            (lambda: writer.set(leaf, "beneath a hidden node"), []),
            (lambda: writer.set_acl_list(inner, ANYONE), [inner, leaf]),
            (lambda: writer.transact(then=replace), [inner]),
        ]:
            step()
            view.sync()
            with s.view(path) as fresh:
                assert view == fresh and sorted(view) == [path, *shown]
            if known != view:
                known = {
                    key: got for key, got in (known | edits.next(0)).items() if got is not None
                }
            assert known == view


def test_a_view_learns_of_access_that_changed_while_it_had_no_session(make_cell):
    script = """
        with pawl.connect(lease=1, login="a:b") as s, s.view("/app") as view:
            print(sorted(view))
            sys.stdin.read()
            view.sync()
            print(sorted(view))
        """
    cell = make_cell(replicas=1, settings={"history_size": "1MiB"})
    with pawl.connect(cell.config) as writer:
        writer.set("/app/a", "", parents=True)
        program = spawn_python(cell, script, stdin=subprocess.PIPE)
        program.wait_for_lines()
        pause_past_lease(cell, program)
        writer.set_acl_list("/app/a", NOBODY)
        for _ in range(8):
            writer.set("/flood", bytes(2**19))
    resume(program)
    program.stdin.close()
    assert (program.finish(), program.errors()) == (0, "")
    assert program.lines() == ["['/app', '/app/a']", "['/app']"]


def test_a_view_says_when_the_history_outruns_its_reading(make_cell, monkeypatch):
    cell = make_cell(replicas=1, settings={"history_size": "1MiB"})
    read_pages, connected = pawl._views.read_pages, []

    def read_slowly(*arguments, **options):
        connected.append(view.is_connected)
        for _ in range(4 * (len(connected) == 1)):
            s.set("/flood", bytes(2**19))
        return read_pages(*arguments, **options)

    with pawl.connect(cell.config) as s, s.view("/app") as view:
        monkeypatch.setattr(pawl._views, "read_pages", read_slowly)
        s.transact(then=[Do.set("/app/a", "1", parents=True), Do.set("/pawl/acl/new", "admin")])
        view.sync()
        assert connected == [True, False] and view.is_connected and view["/app/a"] == b"1"


def test_a_view_does_not_take_a_top_that_a_list_hides_for_absent(shared_cell, writer, path):
    with pawl.connect(shared_cell.config, login="a:b") as s, s.view(path) as view:
        edits = view.changes()
        next(edits)
        writer.create(path, acl_list=NOBODY)
        pytest.raises(pawl.Denied, edits.next, 10)


def test_a_view_or_a_watch_is_of_no_use_to_a_forked_child(shared_cell, path):
    script = """
        with pawl.connect() as s, s.view(sys.argv[1]) as view:
            watch = s.watch(other := sys.argv[1] + "-other")
            s.transact(then=[pawl.Do.set(other, "1"), pawl.Do.set(other, "2")])
            watch.next()
            if os.fork() == 0:
                for call in view.__len__, watch.next:
                    try:
                        call()
                    except pawl.Forked:
                        print("forked")
            else:
                os.wait()
                s.set(sys.argv[1], "x"), view.sync()
                print(len(view))
        """
    program = spawn_python(shared_cell, script, path)
    assert (program.finish(), program.errors()) == (0, "")
    assert program.lines() == ["forked", "forked", "1"]


def test_a_view_says_when_it_is_cut_off_and_ends_with_its_event_loop(make_cell):
    cell = make_cell(replicas=1)

    async def main():
        s = await pawl.aio.connect(cell.config, lease=1, grace=0)
        await s.set("/a", "1")
        view = await s.view("/a")
        cell.kill(1)
        await asyncio.to_thread(wait_until, lambda: not view.is_connected)
        with pytest.raises(pawl.NotSent):
            await view.sync(0.05)
        assert view["/a"] == b"1"
        cell.start(1)
        cell.pawl("set", "/a", "2")
        await view.sync()
        assert view["/a"] == b"2" and view.is_connected
        return s, view

    s, view = asyncio.run(main())
    pytest.raises(pawl.Closed, len, view)
    asyncio.run(s.close())
