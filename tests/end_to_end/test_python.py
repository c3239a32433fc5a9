"""The Python package against a healthy cell."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from harness.python import load_pawl

pawl = load_pawl()
If, Do = pawl.If, pawl.Do


@pytest.fixture
def s(shared_cell):
    with pawl.connect(shared_cell.config) as session:
        yield session


@pytest.fixture
def rival(shared_cell):
    with pawl.connect(shared_cell.config) as session:
        yield session


def waiters(cell, path):
    return cell.pawl("locks", path, "--json", status=None).stdout.count("waiting")


def test_files_are_written_read_listed_and_deleted(s, path):
    first = s.set(f"{path}/a", b"\0\xff", parents=True)
    second = s.set(f"{path}/a", "é", if_revision=first)
    assert (s.get(f"{path}/a").value, s.get(f"{path}/a").revision) == ("é".encode(), second)
    assert s.get(f"{path}/a", at=first).value == b"\0\xff"
    with pytest.raises(pawl.WrongRevision) as refusal:
        s.set(f"{path}/a", "x", if_revision=first)
    assert refusal.value.detail == second
    numbered = s.create(f"{path}/n-", bytearray(b"1"), sequential=True)
    listed = [(node.path, node.value) for node in s.children(path, values=True)]
    assert listed == [(f"{path}/a", "é".encode()), (numbered, b"1")]
    assert s.stat(path).is_directory and s.stat(path).child_count == 2
    for error, call in [
        (pawl.Exists, lambda: s.create(f"{path}/a")),
        (pawl.NotEmpty, lambda: s.delete(path)),
        (pawl.NotDirectory, lambda: s.children(f"{path}/a")),
        (pawl.NotFound, lambda: s.get(f"{path}/b")),
        (pawl.OverLimit, lambda: s.set(f"{path}/a", bytes(2**20 + 1))),
    ]:
        pytest.raises(error, call)
    s.delete(numbered)
    assert [node.name for node in s.children(path)] == ["a"]


def test_a_listing_of_many_pages_is_whole(s, path):
    names = [f"{path}/{number:05}" for number in range(2500)]
    s.transact(then=[Do.set(name, bytes(1000), parents=True) for name in names])
    assert [node.path for node in s.children(path, values=True)] == names


def test_an_argument_that_c_would_misread_is_refused(s, path):
    s.set(path, "kept")
    for options in [{"if_revision": 0}, {"if_revision": 2**64}, {"sequencer": ""}]:
        pytest.raises(pawl.Invalid, s.set, path, "lost", **options)
    for timeout in [-1, 0, float("nan")]:
        pytest.raises(pawl.Invalid, s.set, path, "lost", timeout=timeout)
    pytest.raises(pawl.Invalid, s.set, f"{path}\0/other", "lost")
    pytest.raises(pawl.Invalid, s.lock, "relative")
    pytest.raises(TypeError, s.set, path, 7)
    pytest.raises(TypeError, s.elect, path, None)
    pytest.raises(TypeError, s.transact, when=[Do.delete(path)])
    assert s.get(path).value == b"kept"


def test_a_wrong_config_or_lease_is_named(shared_cell, tmp_path):
    with pytest.raises(pawl.BadConfig, match="absent.conf"):
        pawl.connect(tmp_path / "absent.conf")
    for lease in (0, 0.5, 61):
        with pytest.raises(pawl.Invalid, match="lease"):
            pawl.connect(shared_cell.config, lease=lease)


def test_a_transaction_takes_one_branch_or_changes_nothing(s, path):
    revision = s.set(path, "1")
    plan = {
        "when": [If.exists(path), If.revision(path, revision), If.absent(f"{path}-x")],
        "then": [Do.set(path, "2")],
        "otherwise": [Do.get(path), Do.get(f"{path}-x")],
    }
    assert s.transact(**plan)
    again = s.transact(**plan)
    assert not again and again.failed_condition == 2
    assert again.nodes[0].value == b"2" and again.nodes[1] is None
    with pytest.raises(pawl.Exists) as refusal:
        s.transact(when=[If.value(path, "2")], then=[Do.set(path, "3"), Do.create(path)])
    assert (refusal.value.detail, s.get(path).value) == (2, b"2")


def test_a_lock_excludes_rivals_and_fences_writes(s, rival, path):
    with s.lock(path) as held:
        assert held.holding and not held.wait_for_doubt(0.01)
        pytest.raises(pawl.LockHeld, rival.lock, path, timeout=0)
        pytest.raises(pawl.TimedOut, rival.lock, path, timeout=0.2)
        rival.set(f"{path}-data", "x", sequencer=held.sequencer)
    pytest.raises(pawl.NotHolder, held.check)
    assert not rival.check_sequencer(held.sequencer)
    pytest.raises(pawl.StaleSequencer, s.set, f"{path}-data", "y", sequencer=held.sequencer)
    assert s.lock(path, timeout=0).token > held.token


def test_a_semaphore_admits_its_limit(s, path):
    held = [s.lock(path, limit=2) for _ in range(2)]
    pytest.raises(pawl.LockHeld, s.lock, path, limit=2, timeout=0)
    held[0].release()
    s.lock(path, limit=2, timeout=0)


def test_an_election_is_seen_by_leader_and_by_a_watch(s, rival, path):
    with rival.watch(path, leaders=True) as changes:
        with s.elect(path, "a:1") as held:
            assert rival.leader(path) == pawl.Leader(
                value=b"a:1", token=held.token, sequencer=held.sequencer
            )
            held.publish("a:2")
        pytest.raises(pawl.NoLeader, rival.leader, path)
        seen = [next(changes) for _ in range(3)]
    assert [change.type.name for change in seen] == ["ELECTED", "ELECTED", "VACATED"]
    assert seen[1].value == b"a:2"


def test_a_watch_goes_on_from_a_listing_and_ends_when_closed(s, path):
    s.create(path, directory=True)
    listing = s.children(path)
    s.set(f"{path}/a", "1")
    changes = s.watch(path, children=True, start=listing.cell_revision + 1)
    assert changes.next().value == b"1"
    pytest.raises(pawl.TimedOut, changes.next, 0)
    pytest.raises(pawl.TimedOut, changes.next, 0.05)
    s.delete(f"{path}/a")
    assert changes.next().type == pawl.ChangeType.DELETED
    with ThreadPoolExecutor() as pool:
        rest = pool.submit(list, changes)
        changes.close()
        assert rest.result() == []


def test_threads_share_a_session_and_lose_no_update(s, path):
    s.set(path, "0")

    def add(_):
        with s.lock(f"{path}-lock"):
            s.set(path, str(int(s.get(path).value) + 1))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(40)))
    assert s.get(path).value == b"40"


def test_closing_ends_every_wait_and_leaves_no_thread(shared_cell, rival, path):
    rival.lock(path)
    before = set(threading.enumerate())
    s = pawl.connect(shared_cell.config, on_event=print)
    held, changes = s.lock(f"{path}-own"), s.watch(f"{path}-x")
    s.register(f"{path}-group", "me")
    with ThreadPoolExecutor(6) as pool:
        failing = [pool.submit(s.wait, f"{path}-x"), pool.submit(s.queue_take, f"{path}-queue")]
        failing.append(pool.submit(s.lock, path))
        ending = [pool.submit(list, each) for each in (changes, s.follow_versions(f"{path}-v"))]
        doubt = pool.submit(held.wait_for_doubt)
        wait_until(lambda: waiters(shared_cell, path))
        s.close()
        assert [type(each.exception()) for each in failing] == [pawl.Closed] * 3
        assert [each.result() for each in ending] == [[], []] and doubt.result()
    pytest.raises(pawl.Closed, s.get, path)
    held.release()
    s.close()
    rival.lock(f"{path}-own", timeout=0)
    assert rival.follow_members(f"{path}-group").next() == []
    rival.close()
    wait_until(lambda: set(threading.enumerate()) <= before)


def test_an_evicted_holder_is_told_and_an_unnoticed_loss_raises(shared_cell, s, path):
    watched = s.lock(f"{path}-watched")
    with pytest.raises(pawl.SessionEvicted), s.lock(path):
        shared_cell.pawl("evict", s.id)
        assert watched.wait_for_doubt()


def test_versions_are_published_fetched_and_followed(s, rival, path):
    pytest.raises(pawl.NotFound, s.fetch, path)
    with rival.follow_versions(path) as versions:
        first = s.publish(path, {"a.conf": "1", "tls/ca": b"\0"})
        assert next(versions).files == {"a.conf": b"1", "tls/ca": b"\0"}
        pytest.raises(pawl.TimedOut, versions.next, 1)
        second = s.publish(path, {"a.conf": "2"}, if_revision=first)
        assert next(versions) == pawl.Version(revision=second, files={"a.conf": b"2"})
    assert s.fetch(path, at=first).files["a.conf"] == b"1"


def test_a_group_lists_those_who_are_registered(s, rival, path):
    members = rival.follow_members(path)
    assert next(members) == []
    with s.register(path, "host:1"):
        assert next(members) == rival.members(path) == [b"host:1"]
        assert rival.wait(path, children=1)
    assert next(members) == []
    pytest.raises(pawl.TimedOut, s.wait, f"{path}-never", timeout=0)
    assert s.wait(f"{path}-never", absent=True)


def test_a_queue_item_is_removed_only_by_work_that_succeeds(s, path):
    s.queue_put(path, "one")
    s.queue_put(path, "two")
    pytest.raises(pawl.TimedOut, s.queue_put, path, "three", limit=2, timeout=0)
    with pytest.raises(ZeroDivisionError), s.queue_take(path):
        raise ZeroDivisionError
    with s.queue_take(path) as first, s.queue_take(path) as second:
        assert (first.value, first.attempt, first.holding) == (b"one", 2, True)
        second.move(f"{path}-dead")
    pytest.raises(pawl.NotHolder, first.finish)
    pytest.raises(pawl.TimedOut, s.queue_take, path, timeout=0)
    s.queue_take(f"{path}-dead").release()
    s.queue_take(f"{path}-dead").finish([Do.set(f"{path}-result", "done")])
    assert s.get(f"{path}-result").value == b"done"


def test_tasks_share_a_session_and_lose_no_update(shared_cell, path):
    async def add(s):
        async with s.lock(f"{path}-lock"):
            await s.set(path, str(int((await s.get(path)).value) + 1))

    async def main():
        async with pawl.aio.connect(shared_cell.config) as s, s.watch(path) as changes:
            await s.set(path, "0")
            await asyncio.gather(*(add(s) for _ in range(30)))
            async for change in changes:
                if change.value == b"30":
                    changes.close()
            await s.queue_put(f"{path}-queue", "x")
            async with s.queue_take(f"{path}-queue") as item:
                return item.value, (await s.get(path)).value

    assert asyncio.run(main()) == (b"x", b"30")


def test_a_cancelled_task_leaves_no_waiter_and_no_claim(shared_cell, rival, path):
    async def main():
        held = rival.lock(path)
        async with pawl.aio.connect(shared_cell.config) as s:
            tasks = [asyncio.create_task(each) for each in (s.lock(path), s.queue_take(f"{path}q"))]
            await asyncio.to_thread(wait_until, lambda: waiters(shared_cell, path))
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            assert all(task.cancelled() for task in tasks)
            held.release()
            rival.lock(path, timeout=30)
            rival.queue_put(f"{path}q", "x")
            assert rival.queue_take(f"{path}q", timeout=30).value == b"x"

    asyncio.run(main())
