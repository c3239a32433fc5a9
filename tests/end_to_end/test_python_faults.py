"""The Python package under cut links, signals, forks and very large numbers."""

import signal
import threading
import time

import psutil
import pytest

from harness import wait_until
from harness.python import load_pawl, spawn_python

pawl = load_pawl()

# Each prints its token, and then a time that must precede the rival's grant. `holding` needs no
# lock-delay, since it reads the clock; a thread that is to be woken needs time to run.
HOLDERS = {
    "polling": """
        with pawl.connect(lease=3) as s, s.lock("/job", lock_delay=0) as held:
            now = time.monotonic()
            print(held.token)
            while held.holding:
                last_held = now
                time.sleep(0.002)
                now = time.monotonic()
            print(last_held, held.holding)
        """,
    "blocking": """
        with pawl.connect(lease=3) as s, s.lock("/job", lock_delay=1) as held:
            print(held.token)
            held.wait_for_doubt()
            print(time.monotonic(), held.holding)
        """,
    "asyncio": """
        async def main():
            async with pawl.aio.connect(lease=3) as s, s.lock("/job", lock_delay=1) as held:
                print(held.token)
                await held.wait_for_doubt()
                print(time.monotonic(), held.holding)
        asyncio.run(main())
        """,
}


@pytest.mark.parametrize("style", HOLDERS)
def test_a_holder_that_is_cut_off_learns_before_a_rival_gets_the_lock(make_cell, style):
    cell = make_cell(replicas=1, proxied=True)
    holder = spawn_python(cell, "        import asyncio, time" + HOLDERS[style])
    token = int(holder.wait_for_lines()[0])
    with pawl.connect(cell.config) as rival:
        cell.cut_off(holder)
        successor = rival.lock("/job")
        granted = time.monotonic()
    assert holder.finish() == 0
    learned, holding = holder.lines()[1].split()
    assert float(learned) < granted and holding == "False" and successor.token > token


def test_an_outage_brings_doubt_then_safety_and_timeouts_say_what_happened(make_cell):
    cell, events = make_cell(replicas=1), []
    with pawl.connect(cell.config, lease=2, on_event=events.append) as s, s.lock("/job") as held:
        cell.pause(1)
        pytest.raises(pawl.OutcomeUnknown, s.set, "/a", "x", timeout=0.3)
        pytest.raises(pawl.NotSent, s.get, "/a", timeout=0.1)
        pytest.raises(pawl.NotSent, pawl.connect, cell.config, timeout=0.1)
        assert held.wait_for_doubt()
        pytest.raises(pawl.InDoubt, held.check)
        cell.resume(1)
        wait_until(lambda: pawl.Event.SAFE in events)
        assert events[0] == pawl.Event.JEOPARDY
        assert s.get("/a").value == b"x" and s.check_sequencer(held.sequencer)


def test_an_expired_session_says_so_and_still_closes(make_cell):
    cell, events = make_cell(replicas=1), []
    with pawl.connect(cell.config, lease=2, grace=0.1, on_event=events.append) as s:
        changes = s.watch("/a")
        with pytest.raises(pawl.SessionExpired), s.lock("/job"):
            cell.kill(1)
            wait_until(lambda: pawl.Event.EXPIRED in events)
        pytest.raises(pawl.SessionExpired, next, changes)


@pytest.mark.parametrize("edge", [2**31, 2**32, 2**53])
def test_revisions_stay_exact_across(make_cell, edge):
    cell = make_cell(replicas=1, init_options=["--first-revision", edge - 10])
    with pawl.connect(cell.config) as s, s.watch("/a") as changes:
        written = [s.set("/a", "first")]
        while written[-1] < edge + 3:
            written.append(s.set("/a", str(written[-1]), if_revision=written[-1]))
        assert written[0] < edge and written == list(range(written[0], edge + 4))
        assert [next(changes).revision for _ in written] == written
        assert s.get("/a", at=edge + 1).value == str(edge).encode()
        pytest.raises(pawl.WrongRevision, s.set, "/a", "x", if_revision=edge + 2)
        assert cell.pawl_json("stat", "/a")["revision"] == s.get("/a").revision == edge + 3
        assert s.lock("/job").token > edge + 3


def test_a_forked_child_fails_at_once_and_the_parent_keeps_its_lock(shared_cell, path):
    script = """
        with pawl.connect() as s, s.lock(sys.argv[1]) as held, s.watch("/") as changes:
            if (child := os.fork()) == 0:
                for call in held.check, changes.next, lambda: s.get("/"), lambda: s.wait("/"):
                    try:
                        call()
                    except pawl.Forked:
                        print("forked")
                with pawl.connect() as own:
                    print(own.check_sequencer(held.sequencer))
            else:
                print(os.waitpid(child, 0)[1], held.holding, s.check_sequencer(held.sequencer))
        """
    parent = spawn_python(shared_cell, script, path)
    assert (parent.finish(), parent.errors()) == (0, "")
    assert parent.lines() == ["forked"] * 4 + ["True", "0 True True"]


def test_a_callback_may_call_the_library_and_block_for_two_leases(make_cell):
    cell, seen, finished = make_cell(replicas=1), [], threading.Event()

    def on_event(event):
        if not seen:
            seen.append(s.get("/a").value)
            time.sleep(4)
            seen.append(s.check_sequencer(held.sequencer))
            s.close()
            finished.set()

    s = pawl.connect(cell.config, lease=2, on_event=on_event)
    held = s.lock("/job")
    s.set("/a", "x")
    cell.restart(1)
    wait_until(finished.is_set)
    assert seen == [b"x", True]


def test_ctrl_c_interrupts_every_kind_of_wait(make_cell):
    script = """
        def attempt(wait):
            try:
                print("waiting")
                wait()
            except KeyboardInterrupt:
                print("interrupted")

        s = pawl.connect(lease=60)
        held, changes, rival = s.lock("/job"), s.watch("/a"), pawl.connect(lease=60)
        attempt(lambda: rival.lock("/job"))
        attempt(held.wait_for_doubt)
        attempt(changes.next)
        attempt(lambda: s.queue_take("/queue"))
        attempt(lambda: s.wait("/a"))
        attempt(s.follow_versions("/a").next)
        attempt(lambda: s.get("/"))
        attempt(lambda: s.register("/group", "x"))
        attempt(lambda: pawl.connect(timeout=None))
        attempt(held.release)
        attempt(s.close)
        """
    cell = make_cell(replicas=1)
    waiter = spawn_python(cell, script)
    for done in range(11):
        waiter.wait_for_lines(2 * done + 1)
        wait_until(lambda: psutil.Process(waiter.pid).status() == psutil.STATUS_SLEEPING)
        if done == 5:
            cell.pause(1)
        waiter.send_signal(signal.SIGINT)
    assert (waiter.finish(), waiter.errors()) == (0, "")
    assert waiter.lines() == ["waiting", "interrupted"] * 11


def test_a_signal_handler_may_close_the_session_in_the_middle_of_calls(shared_cell, path):
    script = """
        import signal
        for turn in range(20):
            s = pawl.connect()
            signal.signal(signal.SIGALRM, lambda *_: s.close())
            held = s.lock(sys.argv[1])
            signal.setitimer(signal.ITIMER_REAL, 0.001 * (turn + 1))
            while held.holding:
                pass
        """
    holder = spawn_python(shared_cell, script, path)
    assert (holder.finish(), holder.errors()) == (0, "")


def test_a_program_may_exit_with_everything_still_open(shared_cell, path):
    script = """
        import asyncio, threading

        async def read_for_ever():
            s = await pawl.aio.connect()
            while True:
                await asyncio.gather(*(s.get("/") for _ in range(20)))
                busy.set()

        busy, s = threading.Event(), pawl.connect(on_event=print)
        s.lock(sys.argv[1]), s.register(sys.argv[1] + "-group", "me")
        for work in lambda: asyncio.run(read_for_ever()), lambda: s.wait(sys.argv[1] + "-never"):
            threading.Thread(target=work, daemon=True).start()
        busy.wait()
        """
    program = spawn_python(shared_cell, script, path)
    assert (program.finish(), program.errors()) == (0, "")
