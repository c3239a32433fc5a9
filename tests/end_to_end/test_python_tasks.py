"""Many tasks on one session of pawl.aio: what they cost, and what cancelling them leaves."""

import asyncio
import random
import re
import sys

import psutil
import pytest

from harness import ROOT, wait_until
from harness.python import ENVIRONMENT, load_pawl
from harness.recipes import pause_past_lease, resume

pawl = load_pawl()


@pytest.fixture
def rival(shared_cell):
    with pawl.connect(shared_cell.config) as session:
        yield session


def until(condition):
    return asyncio.to_thread(wait_until, condition)


def run(cell, main, **options):
    async def in_session():
        async with pawl.aio.connect(cell.config, label="tasks", **options) as s:
            await asyncio.wait_for(main(s), 60)

    asyncio.run(in_session())


def own_sessions(rival):
    return [each for each in rival.sessions() if each.label == "tasks" and not each.evicted]


def waiting(rival, path):
    return sum(each.state == pawl.ClaimState.WAITING for each in rival.locks(path))


def test_hundreds_of_waiters_of_every_kind_share_a_few_threads_and_sessions(
    shared_cell, rival, path
):
    count, queue = 100, f"{path}/queue"
    held = rival.lock(f"{path}/lock")
    rival.queue_put(f"{path}/full", "first")

    async def main(s):
        all_claimed, claimed = asyncio.Event(), []

        async def take():
            async with s.queue_take(queue) as item:
                claimed.append(item.value)
                if len(claimed) == count:
                    all_claimed.set()
                await all_claimed.wait()

        async def lead():
            async with s.elect(f"{path}/lock", "me"):
                pass

        async def watch():
            async with s.watch(f"{path}/flag", resume=True) as changes:
                await changes.next()

        async def follow(stream):
            while not await stream.next():
                pass

        kinds = {
            take: count,
            lead: count,
            watch: count,
            lambda: s.wait(f"{path}/flag"): 30,
            lambda: follow(s.follow_members(f"{path}/group")): 30,
            lambda: follow(s.follow_versions(f"{path}/config")): 30,
            lambda: s.queue_put(f"{path}/full", "x", limit=1): 30,
        }
        threads, watches = psutil.Process().num_threads(), rival.quotas("admin")[0].used.watches
        tasks = [asyncio.create_task(kind()) for kind, many in kinds.items() for _ in range(many)]
        await until(lambda: waiting(rival, queue) == waiting(rival, f"{path}/lock") == count)
        await until(lambda: rival.quotas("admin")[0].used.watches > watches + count + 90)
        assert psutil.Process().num_threads() - threads < 10 and len(own_sessions(rival)) < 9

        held.release()
        rival.set(f"{path}/flag", "x"), rival.set(f"{path}/group/a", "x", parents=True)
        rival.publish(f"{path}/config", {"a": "x"})
        await asyncio.gather(*(s.queue_put(queue, str(number)) for number in range(count)))
        for _ in range(30):
            await (await s.queue_take(f"{path}/full")).finish()
        await asyncio.gather(*tasks)
        assert sorted(map(int, claimed)) == list(range(count)) and not rival.queue_items(queue)
        assert len(own_sessions(rival)) < 9

    run(shared_cell, main)
    assert own_sessions(rival) == []


def test_tasks_that_are_cancelled_at_random_lose_no_item_and_leave_nothing(
    shared_cell, rival, path
):
    chance = random.Random(1)
    rival.transact(then=[pawl.Do.queue_put(path, str(number)) for number in range(40)])

    async def main(s):
        handle = await s.open(f"{path}/handle", write=True, create=True)

        async def work():
            async with s.lock(f"{path}/lock", limit=4), s.watch(path), s.view(f"{path}/view"):
                async with s.queue_take(path) as item:
                    done = pawl.Do.create(f"{path}-done/{int(item.value)}", parents=True)
                    await item.finish([done])

        async def take_and_keep():
            item = await s.queue_take(path)
            await item.release(untried=True)

        longest, left = 0.005, None
        while items := rival.queue_items(path):
            # On a slow machine, the tasks need longer to get anywhere.
            longest, left = longest * (2 if len(items) == left else 1), len(items)
            tasks = [asyncio.create_task(each()) for each in [work] * 8 + [take_and_keep]]
            tasks.append(acquiring := asyncio.create_task(handle.acquire()))
            chance.shuffle(tasks)
            for task in tasks:
                await asyncio.sleep(chance.random() ** 3 * longest)
                task.cancel()
            for outcome in await asyncio.gather(*tasks, return_exceptions=True):
                assert not isinstance(outcome, Exception)
            assert handle.holding != acquiring.cancelled()
            if handle.holding:
                await handle.release()
            await until(lambda: not any(each.session for each in rival.queue_items(path)))
        await until(lambda: not rival.locks(path))
        assert len(rival.children(f"{path}-done")) == 40

    run(shared_cell, main)


def test_closing_the_session_ends_every_kind_of_task(shared_cell, rival, path):
    rival.queue_put(f"{path}/full", "x")

    async def main(s):
        edits = (await s.view(f"{path}/view")).changes()
        events = (await s.open(path, events=pawl.On.CONFLICT)).events()
        streams = [edits, s.follow_members(f"{path}/group"), s.follow_leader(f"{path}/leader")]
        for stream in streams:
            await stream.next()
        streams += [events, await s.watch(f"{path}/a", resume=True)]
        streams.append(s.audit(f"{path}/a", follow=True))
        waits = [each.next() for each in streams] + [s.wait(f"{path}/a")]
        waits += [s.queue_put(f"{path}/full", "x", limit=1) for _ in range(3)]
        waits.append(s.queue_take(f"{path}/queue"))
        tasks = [asyncio.create_task(each) for each in waits]
        await until(lambda: waiting(rival, f"{path}/queue"))
        await s.close()
        outcomes = await asyncio.gather(*tasks, return_exceptions=True)
        assert [type(each) for each in outcomes] == [pawl.Closed] * len(tasks)

    run(shared_cell, main)
    assert own_sessions(rival) == []


def test_a_claim_that_wins_after_its_task_gave_up_is_taken_back(make_cell):
    cell = make_cell(replicas=1)

    async def main(s):
        await s.queue_put("/queue", "x")
        await (await s.queue_take("/queue")).release()
        cell.pause(1)
        cancelled = asyncio.create_task(s.queue_take("/queue"))
        with pytest.raises(pawl.TimedOut):
            await s.queue_take("/queue", timeout=0.1)
        cancelled.cancel()
        cell.resume(1)
        async with s.queue_take("/queue") as item:
            assert item.attempt == 2

    run(cell, main)


def test_takers_outlast_their_sessions_unless_they_have_a_lock(shared_cell, rival, path):
    rival.queue_put(path, "x")

    async def main(s):
        lost, waiter = await s.queue_take(path), asyncio.create_task(s.queue_take(path))
        await until(lambda: waiting(rival, path))
        rival.evict(rival.queue_items(path)[0].session)
        await until(lambda: not lost.holding)
        with pytest.raises(pawl.NotHolder):
            await lost.finish()
        await (await waiter).release()

        await s.lock(f"{path}-lock")
        fenced = await s.queue_take(path)
        rival.evict(s.id)
        for call in fenced.finish(), s.queue_take(path):
            with pytest.raises(pawl.SessionEvicted):
                await call
        assert (await asyncio.to_thread(rival.queue_take, path, timeout=5)).attempt == 4

    run(shared_cell, main)


def test_a_taker_that_may_not_read_the_first_item_takes_the_next(shared_cell, ada, rival, path):
    for value in "hidden", "open":
        rival.queue_put(path, value)
    rival.set_acl(rival.queue_items(path)[0].path, read="admin", write="admin")

    async def main(s):
        async with s.queue_take(path) as item:
            assert item.value == b"open"
        with pytest.raises(pawl.TimedOut):
            await s.queue_take(path, timeout=0)

    run(ada, main)


def test_an_item_passes_on_if_its_taker_loses_access_and_other_claims_stand(
    shared_cell, ada, rival, path
):
    closing, busy, quiet = (f"{path}/{name}" for name in ("closing", "busy", "quiet"))
    for queue in closing, busy:
        rival.queue_put(queue, "x")

    async def main(s):
        lost, kept = await s.queue_take(closing), await s.queue_take(busy)
        waiter = asyncio.create_task(s.queue_take(quiet))
        await until(lambda: waiting(rival, quiet))
        rival.set_acl(lost.path, write="admin")
        with pytest.raises(pawl.Denied):
            await lost.finish()
        await s.queue_put(busy, "y")
        assert kept.holding
        await kept.finish()
        item = await asyncio.to_thread(rival.queue_take, closing, timeout=5)
        assert item.attempt == 2
        rival.queue_put(quiet, "z")
        assert (await waiter).value == b"z"

    run(ada, main)


def test_a_task_passes_a_barrier_that_stood_for_one_revision(shared_cell, rival, path):
    async def main(s):
        watches = rival.quotas("admin")[0].used.watches
        waits = [asyncio.create_task(s.wait(path, **rule)) for rule in ({}, {"children": 2})]
        await until(lambda: rival.quotas("admin")[0].used.watches == watches + 2)
        made = [rival.set(f"{path}/{name}", "", parents=True) for name in "ab"]
        rival.transact(then=[pawl.Do.delete(each) for each in (f"{path}/a", f"{path}/b", path)])
        assert await asyncio.gather(*waits) == made and await s.wait(path, absent=True)
        with pytest.raises(pawl.TimedOut):
            await s.wait(path, timeout=0.2)
        with pytest.raises(pawl.NotDirectory):
            await s.wait(await s.create(path, with_session=True), children=1)

    run(shared_cell, main)


def test_the_manuals_service_goes_on_through_a_change_of_master_and_a_dead_host(make_cell):
    manual = (ROOT / "docs" / "use" / "python-service.md").read_text()
    (source,) = re.findall(r"(?s)```python\n(.*?)```", manual)
    source = source.replace("LEASE = 12", "LEASE = 2").replace("STOP_TIME = 6", "STOP_TIME = 0")
    cell = make_cell(replicas=3)

    def start(name):
        return cell.spawn(sys.executable, "-u", "-c", source, name, env=ENVIRONMENT)

    with pawl.connect(cell.config) as s:
        s.set("/shop/settings/pause", "3600", parents=True)
        first = start("a:80")
        assert first.wait_for_lines()[0].startswith("leading")
        s.transact(then=[pawl.Do.queue_put("/shop/orders", f"order-{n}") for n in range(30)])
        wait_until(lambda: all(each.session for each in s.queue_items("/shop/orders")))
        second = start("b:80")
        s.wait("/shop/hosts", children=2)

        cell.kill(cell.master())
        s.set("/shop/settings/pause", "0")
        s.set("/shop/settings/price", "7")
        first.kill()
        wait_until(lambda: not s.queue_items("/shop/orders"))

        # The survivor stalls until all its sessions have expired, and then takes up every role.
        wait_until(second.lines)
        pause_past_lease(cell, second)
        s.queue_put("/shop/orders", "order-30")
        resume(second)
        second.wait_for_lines(2)
        wait_until(lambda: not s.queue_items("/shop/orders"))
        receipts = s.children("/shop/receipts", values=True)
        assert sorted(each.value for each in receipts) == sorted(
            b"order-%d 7" % n for n in range(31)
        )
        wait_until(lambda: s.members("/shop/hosts") == [b"b:80"])
        s.wait("/shop/total")
        wait_until(lambda: s.get("/shop/total").value == b"31")
        assert s.leader("/shop/leader").value == b"b:80" and second.errors() == ""
