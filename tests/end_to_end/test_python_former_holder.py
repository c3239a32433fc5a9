"""What a Python session may still do once it has lost its locks."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from harness.locks import claims
from harness.python import load_pawl, spawn_python

pawl = load_pawl()


def test_a_recipe_that_began_before_the_doubt_never_lands_after_a_rival_has_the_lock(make_cell):
    script = """
        from concurrent.futures import ThreadPoolExecutor
        s = pawl.connect(lease=2)
        s.lock("/job", lock_delay=0)
        s.queue_put("/full", "first")
        calls = [
            lambda: s.queue_put("/full", "late", limit=1),
            lambda: s.queue_take("/work"),
            lambda: s.publish("/config", {"file": "late"}),
            lambda: s.queue_put("/full", "late"),
            lambda: s.register("/group", "late"),
        ]
        with ThreadPoolExecutor(len(calls)) as pool:
            begun = [pool.submit(call) for call in calls[:2]]
            print("begun")
            sys.stdin.read()
            begun += [pool.submit(call) for call in calls[2:]]
        for future in begun:
            print(type(future.exception()).__name__)
        for call in calls:
            try:
                call()
            except pawl.SessionExpired:
                print("SessionExpired")
        """
    cell = make_cell(replicas=1, proxied=True)
    holder = spawn_python(cell, script, stdin=subprocess.PIPE)
    holder.wait_for_lines()
    wait_until(lambda: cell.pawl("locks", "--json").stdout.count("/producers"))
    with pawl.connect(cell.config) as rival:
        cell.cut_off(holder)
        holder.stdin.close()
        rival.lock("/job")
        rival.queue_take("/full").finish()
        rival.queue_put("/work", "for the rival")
        cell.heal()
        assert holder.finish() == 0
        assert set(holder.lines()[1:6]) <= {"SessionExpired", "OutcomeUnknown"}
        assert holder.lines()[6:] == ["SessionExpired"] * 5
        pytest.raises(pawl.NotFound, rival.fetch, "/config")
        pytest.raises(pawl.TimedOut, rival.queue_take, "/full", timeout=0)
        assert rival.queue_take("/work", timeout=0).attempt == 1


def test_a_former_holder_settles_no_item_but_a_plain_worker_outlasts_its_session(shared_cell, path):
    with pawl.connect(shared_cell.config) as holder, pawl.connect(shared_cell.config) as worker:
        holder.lock(f"{path}-lock")
        for value in "ab":
            holder.queue_put(path, value)
        first, second = holder.queue_take(path), holder.queue_take(path)
        for session in holder, worker:
            shared_cell.pawl("evict", session.id)
        pytest.raises(pawl.SessionEvicted, first.finish, [pawl.Do.set(f"{path}-result", "x")])
        pytest.raises(pawl.SessionEvicted, second.move, f"{path}-moved")
        pytest.raises(pawl.SessionEvicted, worker.queue_put, path, "c")
        for _ in range(2):
            with worker.queue_take(path, timeout=10) as item:
                assert item.attempt == 2


def test_a_recipes_write_waits_out_a_doubt_and_a_timeout_or_a_close_withdraws_it(make_cell):
    cell = make_cell(replicas=1)
    with pawl.connect(cell.config, lease=2) as s, pawl.connect(cell.config, lease=2) as closed:
        held = [s.lock("/job"), closed.lock("/other")]
        with ThreadPoolExecutor() as pool:
            cell.pause(1)
            assert all(each.wait_for_doubt() for each in held)
            kept = pool.submit(s.queue_put, "/queue", "kept")
            withdrawn = pool.submit(closed.queue_put, "/queue", "closed")
            pytest.raises(pawl.NotSent, s.queue_put, "/queue", "timed out", timeout=0.1)
            closed.close()
            pytest.raises(pawl.Closed, withdrawn.result)
            cell.restart(1)
            kept.result()
        assert [node.value for node in s.children("/queue/items", values=True)] == [b"kept"]


def test_the_lock_delay_is_the_commands_unless_it_is_given(shared_cell, path):
    script = """
        s, path = pawl.connect(lease=2), sys.argv[1]
        s.lock(path + "/lock"), s.elect(path + "/election", "me")
        s.lock(path + "/none", lock_delay=0)
        """
    assert spawn_python(shared_cell, script, path).finish() == 0
    delayed = wait_until(lambda: claims(shared_cell, path, "delayed"))
    assert {each["path"] for each in delayed} == {f"{path}/lock", f"{path}/election"}
    assert all(0 < each["delay_left_ms"] <= 6_200 for each in delayed)
    with pawl.connect(shared_cell.config) as s:
        s.lock(f"{path}/none", timeout=0)
        pytest.raises(pawl.Invalid, s.lock, path, lock_delay=(2**32 - 1) / 1000)
